"""Classes and type annotations from JSON Schemas.

An object schema with a title and named properties becomes a frozen class, and a titled enum of
strings a string enum. Types may be wider than their schema, which is what validates.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import unquote

from planpact.contracts.bundling import resolve, same_value_schemas
from planpact.contracts.codegen import source
from planpact.contracts.model import Contract, Event, Origin
from planpact.contracts.runtime.definition import WHOLE_PAYLOAD
from planpact.documents.problems import Problem, pointer
from planpact.documents.subschemas import walk

_SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
_IMPORTED = ("Any", "Factory", "Literal", "Model", "StrEnum")


class Field(NamedTuple):
    key: str
    name: str
    lines: list[str]
    has_default: bool


class Models:
    def __init__(self, contract: Contract, problems: list[Problem]) -> None:
        self._contract = contract
        self._problems = problems
        namespace = source.Namespace(problems, _IMPORTED)
        self._classes = {
            at: namespace.claim(title, _class_name(title, at), contract.origin_of(at) / "title")
            for key, definition in contract.definitions.items()
            for at, schema in walk(definition, f"#/$defs/{key}")
            if (title := schema.get("title")) and (_is_enum(schema) or self.has_fields(at))
        }

    def module(self) -> str:
        enums = [self._enum(at) for at in self._classes if _is_enum(self._schema(at))]
        classes = [self._class(at) for at in self._classes if not _is_enum(self._schema(at))]
        imports = [
            ["from __future__ import annotations"],
            ["from enum import StrEnum", "from typing import Any, Literal"],
            ["from attrs import Factory, field, frozen"],
            ["from planpact.contracts.runtime import Model"],
        ]
        return source.module("The contract's documents.", imports, [*enums, *classes])

    def has_fields(self, at: str) -> bool:
        """Whether the schema at `at` is of an object whose properties name all that it holds."""
        schema = self._schema(at)
        if "properties" not in schema or schema.get("type", "object") != "object":
            return False
        named = {*schema["properties"], *schema.get("required", ())}
        for each in map(self._schema, same_value_schemas(self._contract.definitions, at)):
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
        return _union(self._types(at, prefix, ()))

    def shapes(self) -> dict[str, list[str]]:
        """Each class's name, with those of its fields or members."""
        return {
            name: list(self._schema(at).get("enum") or self._schema(at)["properties"])
            for at, name in self._classes.items()
        }

    def event_shapes(self) -> dict[str, list[str]]:
        """Each event's class, with the names of its payload's fields."""
        return {
            f"{name}.{source.pascal_case(event.name)}": (
                [WHOLE_PAYLOAD]
                if self.is_whole_payload(event)
                else list(
                    self._schema(self.followed(f"#/$defs/{event.payload}")).get("properties", ())
                )
            )
            for name, machine in self._contract.machines.items()
            for event in machine.events.values()
        }

    def followed(self, at: str) -> str:
        """Where the schema at `at` really is, through references that add no properties."""
        seen = set()
        while at not in seen and at not in self._classes:
            seen.add(at)
            schema = self._schema(at)
            if "$ref" in schema and "properties" not in schema:
                at = unquote(schema["$ref"])
        return at

    def fields(self, at: str, names: source.Namespace, prefix: str = "") -> list[Field]:
        """The fields of the object schema at `at`. `prefix` qualifies the models' names."""
        schema = self._schema(at)
        required = schema.get("required", ())
        fields = []
        for key in dict.fromkeys([*schema.get("properties", ()), *required]):
            here = at + pointer(["properties", key])
            name = names.claim(key, source.snake_case(key), self._contract.origin_of(here))
            fields.append(self._field(key, name, here, key in required, prefix))
        return fields

    def _schema(self, at: str) -> Mapping[str, Any]:
        try:
            schema = resolve(self._contract.definitions, at)
        except LookupError:  # A required property or an item that has no schema of its own.
            return {}
        return schema if isinstance(schema, dict) else {}

    def _enum(self, at: str) -> str:
        schema, origin = self._schema(at), self._contract.origin_of(at)
        values = dict.fromkeys(schema["enum"], origin)
        description = schema.get("description", "")
        return enum_block(self._classes[at], description, values, self._problems)

    def _class(self, at: str) -> str:
        fields = self.fields(at, source.Namespace(self._problems))
        heading = f"@frozen\nclass {self._classes[at]}(Model):"
        body = [line for each in sorted(fields, key=lambda f: f.has_default) for line in each.lines]
        return source.class_block(heading, self._schema(at).get("description", ""), body)

    def _field(self, key: str, name: str, at: str, required: bool, prefix: str) -> Field:
        schema = self._schema(at)
        types = self._types(at, prefix, ())
        metadata: dict[str, Any] = {} if name == key else {"key": key}
        default = None
        if "default" in schema and self._contract.validator(at).accepts(schema["default"]):
            default = self._value(at, schema["default"], prefix)
            if isinstance(schema["default"], dict | list):
                empty = {"{}": "dict", "[]": "list"}.get(default)
                default = f"Factory({empty or f'lambda: {default}'})"
        elif not required:
            default, metadata["omit"] = "None", True
            types = [*types, "None"]
        options = [f"metadata={source.literal(metadata, 4)}"] if metadata else []
        options += ["repr=False"] if schema.get("writeOnly") else []
        if options:
            given = [] if default is None else [f"default={default}"]
            assigned = f" = field({', '.join(given + options)})"
        else:
            assigned = "" if default is None else f" = {default}"
        lines = [f"    {name}: {_union(types)}{assigned}"]
        prose = source.docstring(schema.get("description", ""), 4)
        return Field(key, name, lines + prose, default is not None)

    def _types(self, at: str, prefix: str, visiting: tuple[str, ...]) -> list[str]:
        """The alternatives that a value of the schema at `at` can be."""
        at = self.followed(at)
        if at in self._classes:
            return [prefix + self._classes[at]]
        if at in visiting:
            return ["Any"]
        schema, visiting = self._schema(at), (*visiting, at)
        options = [schema["const"]] if "const" in schema else schema.get("enum", ())
        if options and not any(isinstance(each, float | dict | list) for each in options):
            spelt = [source.literal(each) for each in options if each is not None]
            literals = [f"Literal[{', '.join(spelt)}]"] if spelt else []
            return literals + (["None"] if None in options else [])
        if branches := self._branches(at):
            return [each for branch in branches for each in self._types(branch, prefix, visiting)]
        kinds = schema.get("type", ())
        types = []
        for kind in [kinds] if isinstance(kinds, str) else kinds:
            if kind in _SCALARS:
                types.append(_SCALARS[kind])
            else:
                inner = _union(self._types(self._element(at, kind), prefix, visiting))
                types.append(f"list[{inner}]" if kind == "array" else f"dict[str, {inner}]")
        return types or ["Any"]

    def _branches(self, at: str) -> list[str]:
        schema = self._schema(at)
        for keyword in () if "type" in schema else ("anyOf", "oneOf"):
            if keyword in schema:
                return [f"{at}/{keyword}/{index}" for index in range(len(schema[keyword]))]
        return []

    def _element(self, at: str, kind: str) -> str:
        """Where the one schema of all items or members is; a place with none if they differ."""
        if self._schema(at).keys() & {"prefixItems", "properties", "patternProperties"}:
            return f"{at}/mixed"
        return f"{at}/items" if kind == "array" else f"{at}/additionalProperties"

    def _value(self, at: str, value: Any, prefix: str) -> str:
        """A default, spelt with the classes that its annotation names."""
        at = self.followed(at)
        if at in self._classes and isinstance(value, str):
            return f"{prefix}{self._classes[at]}.{source.upper_case(value)}"
        if at in self._classes and isinstance(value, dict):
            declared = self._schema(at).get("properties", {})
            arguments = (
                f"{source.snake_case(key)}="
                + self._value(at + pointer(["properties", key]), member, prefix)
                for key, member in value.items()
                if key in declared
            )
            return f"{prefix}{self._classes[at]}({', '.join(arguments)})"
        for branch in self._branches(at):
            if self._contract.validator(branch).accepts(value):
                return self._value(branch, value, prefix)
        if isinstance(value, list):
            items = (self._value(self._element(at, "array"), item, prefix) for item in value)
            return f"[{', '.join(items)}]"
        if isinstance(value, dict):
            inner = self._element(at, "object")
            pairs = (
                f"{source.literal(key)}: {self._value(inner, member, prefix)}"
                for key, member in value.items()
            )
            return f"{{{', '.join(pairs)}}}"
        whole = (
            isinstance(value, float) and "float" not in self._types(at, "", ()) and value % 1 == 0
        )
        return source.literal(int(value) if whole else value)


def enum_block(
    name: str, description: str, values: Mapping[str, Origin], problems: list[Problem]
) -> str:
    names = source.Namespace(problems)
    body = [
        f"    {names.claim(value, source.upper_case(value), origin)} = {source.literal(value)}"
        for value, origin in values.items()
    ]
    return source.class_block(f"class {name}(StrEnum):", description, body)


def _class_name(title: str, at: str) -> str:
    """From the title; or, where that is in another script, from where the schema stands."""
    return source.pascal_case(title) or source.pascal_case(at.rpartition("/")[2])


def _is_enum(schema: Mapping[str, Any]) -> bool:
    """Whether it lists strings that each make a name of their own. Others stay literals."""
    values = schema.get("enum", ())
    names = {source.upper_case(each) for each in values if isinstance(each, str)} - {""}
    return len(names) == len(values) > 0


def _union(types: list[str]) -> str:
    distinct = sorted(dict.fromkeys(types), key=lambda each: each == "None")
    return "Any" if "Any" in distinct else " | ".join(distinct)
