"""Which schemas become classes, and the type that each schema has.

An object schema with a title and named properties becomes a frozen class, and a titled enum of
strings a string enum. Types may be wider than their schema, which is what validates.
"""

from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from planpact.contracts.bundling import resolve, same_value_schemas
from planpact.contracts.codegen import source
from planpact.contracts.model import Contract, Event
from planpact.documents.problems import Problem
from planpact.documents.subschemas import walk

_SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
_IMPORTED = ("ABSENT", "Absent", "Any", "Factory", "Literal", "Model", "StrEnum")


class Types:
    """A schema is named by its place, `#/$defs/KEY...`."""

    def __init__(self, contract: Contract, problems: list[Problem]) -> None:
        self._contract = contract
        namespace = source.Namespace(problems, _IMPORTED)
        self.classes = {
            at: namespace.claim(title, _class_name(title, at), contract.origin_of(at) / "title")
            for key, definition in contract.definitions.items()
            for at, schema in walk(definition, f"#/$defs/{key}")
            if (title := schema.get("title")) and (is_enum(schema) or self.has_fields(at))
        }

    def has_fields(self, at: str) -> bool:
        """Whether the schema at `at` is of an object whose properties name all that it holds."""
        schema = self.schema(at)
        if "properties" not in schema or schema.get("type", "object") != "object":
            return False
        named = {*schema["properties"], *schema.get("required", ())}
        for each in map(self.schema, same_value_schemas(self._contract.definitions, at)):
            open_ended = each.get("additionalProperties", False) is not False
            if (
                open_ended
                or "patternProperties" in each
                or each.get("properties", {}).keys() - named
            ):
                return False
        return True

    def is_whole_payload(self, event: Event) -> bool:
        """Whether the event has one field for its payload, rather than one for each property."""
        return bool(event.payload) and not self.has_fields(
            self.followed(f"#/$defs/{event.payload}")
        )

    def annotation(self, at: str, prefix: str) -> str:
        return union(self.alternatives(at, prefix, ()))

    def followed(self, at: str) -> str:
        """Where the schema at `at` really is, through references that add no properties."""
        seen = set()
        while at not in seen and at not in self.classes:
            seen.add(at)
            schema = self.schema(at)
            if "$ref" in schema and "properties" not in schema:
                at = unquote(schema["$ref"])
        return at

    def schema(self, at: str) -> Mapping[str, Any]:
        try:
            schema = resolve(self._contract.definitions, at)
        except LookupError:  # A required property or an item that has no schema of its own.
            return {}
        return schema if isinstance(schema, dict) else {}

    def alternatives(self, at: str, prefix: str = "", visiting: tuple[str, ...] = ()) -> list[str]:
        """The alternatives that a value of the schema at `at` can be."""
        at = self.followed(at)
        if at in self.classes:
            return [prefix + self.classes[at]]
        if at in visiting:
            return ["Any"]
        schema, visiting = self.schema(at), (*visiting, at)
        options = [schema["const"]] if "const" in schema else schema.get("enum", ())
        if options and not any(isinstance(each, float | dict | list) for each in options):
            spelt = [source.literal(each) for each in options if each is not None]
            literals = [f"Literal[{', '.join(spelt)}]"] if spelt else []
            return literals + (["None"] if None in options else [])
        if branches := self.branches(at):
            return [
                each for branch in branches for each in self.alternatives(branch, prefix, visiting)
            ]
        kinds = schema.get("type", ())
        types = []
        for kind in [kinds] if isinstance(kinds, str) else kinds:
            if kind in _SCALARS:
                types.append(_SCALARS[kind])
            else:
                inner = union(self.alternatives(self.element(at, kind), prefix, visiting))
                types.append(f"list[{inner}]" if kind == "array" else f"dict[str, {inner}]")
        return types or ["Any"]

    def branches(self, at: str) -> list[str]:
        schema = self.schema(at)
        for keyword in () if "type" in schema else ("anyOf", "oneOf"):
            if keyword in schema:
                return [f"{at}/{keyword}/{index}" for index in range(len(schema[keyword]))]
        return []

    def element(self, at: str, kind: str) -> str:
        """Where the one schema of all items or members is; a place with none if they differ."""
        if self.schema(at).keys() & {"prefixItems", "properties", "patternProperties"}:
            return f"{at}/mixed"
        return f"{at}/items" if kind == "array" else f"{at}/additionalProperties"


def _class_name(title: str, at: str) -> str:
    """From the title; or, where that is in another script, from where the schema stands."""
    return source.pascal_case(title) or source.pascal_case(at.rpartition("/")[2])


def is_enum(schema: Mapping[str, Any]) -> bool:
    """Whether it lists strings that each make a name of their own. Others stay literals."""
    values = schema.get("enum", ())
    names = {source.upper_case(each) for each in values if isinstance(each, str)} - {""}
    return len(names) == len(values) > 0


def union(types: list[str]) -> str:
    distinct = sorted(dict.fromkeys(types), key=lambda each: each == "None")
    return "Any" if "Any" in distinct else " | ".join(distinct)
