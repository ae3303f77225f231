"""Which schemas become classes, and the type that each schema has.

An object schema with a title and named properties becomes a frozen class, and a titled enum of
strings a string enum. Where classes are *inferred*, so does one that a file or an entry of `$defs`
names, and an `allOf` of objects. Types may be wider than their schema, which is what validates.
"""

from collections.abc import Mapping
from functools import cache
from typing import Any
from urllib.parse import unquote

from planpact.contracts.bundling import META_SCHEMA_KEY, resolve, same_value_schemas
from planpact.contracts.codegen import source
from planpact.contracts.codegen.naming import Wish, class_name, class_names
from planpact.contracts.dialects import ASSERTIONS
from planpact.contracts.model import Contract, Event
from planpact.documents.problems import Problem, pointer, pointer_parts
from planpact.documents.subschemas import walk

_SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
_IMPORTED = ("ABSENT", "Absent", "Any", "Factory", "Literal", "Model", "StrEnum")
_WORDS = {"items": "item", "additionalProperties": "value", "patternProperties": "value"}


class Types:
    """A schema is named by its place, `#/$defs/KEY...`."""

    def __init__(self, contract: Contract, problems: list[Problem]) -> None:
        self._contract = contract
        self.schema = cache(self._schema)
        self.parts = cache(self._parts)
        self.properties = cache(self._properties)
        self.followed = cache(self._followed)
        self._is_object = cache(self._has_properties)
        self._payloads = {
            f"#/$defs/{event.payload}"
            for machine in contract.machines.values()
            for event in machine.events.values()
        }
        self.places = [
            at
            for key, definition in contract.definitions.items()
            if not key.startswith(META_SCHEMA_KEY)
            for at, _ in walk(definition, f"#/$defs/{key}")
        ]
        self._entries = {f"#/$defs/{key}": key for key in contract.definitions if ":" not in key}
        for at in self.places:
            for keyword in "$defs", "definitions":
                entries = self.schema(at).get(keyword, ())
                self._entries |= {at + pointer([keyword, name]): name for name in entries}
        wishes = {at: wish for at in self.places if (wish := self._wish(at))}
        self.classes = class_names(wishes, _IMPORTED)

    def _schema(self, at: str) -> Mapping[str, Any]:
        try:
            schema = resolve(self._contract.definitions, at)
        except LookupError:  # A required property or an item that has no schema of its own.
            return {}
        return schema if isinstance(schema, dict) else {}

    def is_inferred(self, at: str) -> bool:
        return at.split("/", 3)[2] in self._contract.inferred

    # What an object holds

    def has_fields(self, at: str) -> bool:
        """Whether the schema at `at` is of an object, with a field for each named property."""
        return self._is_object(at) and self._kinds(at) in (None, ["object"])

    def is_whole_payload(self, event: Event) -> bool:
        """Whether the event has one field for its payload, rather than one for each property."""
        return bool(event.payload) and not self.has_fields(
            self.followed(f"#/$defs/{event.payload}")
        )

    def is_open(self, at: str) -> bool:
        """Whether an object may have properties that are not named."""
        for each in map(self.schema, self.parts(at)):
            if each.get("additionalProperties") is False and "patternProperties" not in each:
                return False
        return self.schema(at).get("unevaluatedProperties") is not False or self._names_more(at)

    def required(self, at: str) -> list[str]:
        return [key for part in self.parts(at) for key in self.schema(part).get("required", ())]

    def _properties(self, at: str) -> dict[str, list[str]]:
        """Each named property, with the places of the schemas that it must fit."""
        found: dict[str, list[str]] = {}
        for part in self.parts(at):
            for key in self.schema(part).get("properties", ()):
                found.setdefault(key, []).append(part + pointer(["properties", key]))
        for key in self.required(at):
            found.setdefault(key, [at + pointer(["properties", key])])
        return found

    def _parts(self, at: str) -> list[str]:
        """The schemas that a value must all fit, through `$ref` and `allOf`. `at` is last."""
        members = self._members(at) if self.is_inferred(at) else []
        return list(dict.fromkeys([*(it for each in members for it in self.parts(each)), at]))

    def _members(self, at: str) -> list[str]:
        schema = self.schema(at)
        members = [f"{at}/allOf/{index}" for index in range(len(schema.get("allOf", ())))]
        return [unquote(schema["$ref"]), *members] if "$ref" in schema else members

    def _kinds(self, at: str) -> list[str] | None:
        """The JSON types that all of its parts allow. None if no part names any."""
        kinds = None
        for part in self.parts(at):
            if listed := self.schema(part).get("type"):
                listed = [listed] if isinstance(listed, str) else listed
                kinds = [each for each in listed if kinds is None or each in kinds]
        return kinds

    def _has_properties(self, at: str) -> bool:
        if self._is_plain_object(at):
            return True
        if not self.is_inferred(at) or "object" not in (self._kinds(at) or ["object"]):
            return False
        if not any(self.schema(part).get("properties") for part in self.parts(at)):
            return False
        branches = [each for part in self.parts(at) for each in self._alternatives_in(part)]
        if self._kinds(at) is None and any(
            {*(self._kinds(it) or ())} - {"object"} for it in branches
        ):
            return False
        # Where each alternative has a class with all of these fields, those say more.
        return not self._alternatives_in(at) or not all(
            "$ref" in self.schema(each)
            and self._is_object(each)
            and self.properties(each).keys() >= self.properties(at).keys()
            for each in self._alternatives_in(at)
        )

    def _is_plain_object(self, at: str) -> bool:
        """Whether it is an object that names, by itself, every property that it gives a schema."""
        schema = self.schema(at)
        is_object = "properties" in schema and schema.get("type", "object") == "object"
        own = {*schema.get("properties", ()), *schema.get("required", ())}
        return is_object and not self._names_more(at, own)

    def _names_more(self, at: str, named: set[str] | None = None) -> bool:
        named = {*self.properties(at)} if named is None else named
        return any(
            each.get("additionalProperties", False) is not False
            or "patternProperties" in each
            or each.get("properties", {}).keys() - named
            for each in map(self.schema, same_value_schemas(self._contract.definitions, at))
        )

    # Which schemas are classes

    def enum_values(self, at: str) -> list[str]:
        """Its strings, if each makes a name of its own. Any other enum stays a literal."""
        values = self.schema(at).get("enum", ())
        values = [each for each in values if each is not None or not self.is_inferred(at)]
        names = {source.upper_case(each) for each in values if isinstance(each, str)} - {""}
        return values if len(names) == len(values) else []

    def _wish(self, at: str) -> Wish | None:
        """None if the schema is no class."""
        schema = self.schema(at)
        title, last = schema.get("title"), at.rpartition("/")[2]
        if not (title or self.is_inferred(at)) or not (self.enum_values(at) or self._is_object(at)):
            return None
        # Such a class is there without `infer_classes` too, and so keeps its name.
        is_plain = self._is_plain_object(at) or None not in schema.get("enum", [None])
        named = self._namesake(at)
        if title and (is_plain or not self._alias(at)):
            name = class_name(title, last)
        elif at in self._payloads or (self._alias(at) and not (named and "allOf" in schema)):
            return None
        elif named:
            texts = self.schema(named).get("title"), self._entries.get(named)
            name = class_name(*filter(None, texts))
        elif self._is_object(at) and self._members(at) and self._is_a_value(at):
            name = class_name(" ".join(self._context(at)[-2:]))
        else:
            return None
        is_its_key = source.pascal_case(self._entries.get(named or at, "")) == name
        rank = not (title and is_plain), self.is_inferred(at), not is_its_key, not (title or named)
        return Wish(name, rank, self._context(at))

    def _namesake(self, at: str) -> str | None:
        """The entry that it is; or the named schema of whose alternatives it alone is a class."""
        if at in self._entries:
            return at
        outer = at.rsplit("/", 2)[0]
        if not _steps(at) or _steps(at)[-1][0] not in ("anyOf", "oneOf") or self._is_object(outer):
            return None
        branches = self._alternatives_in(outer)
        if [it for it in branches if self.enum_values(it) or self._is_object(it)] != [at]:
            return None
        return outer if outer in self._entries or self.schema(outer).get("title") else None

    def _is_a_value(self, at: str) -> bool:
        """Whether a field can have its type, as opposed to it being a condition or a part."""
        steps = _steps(at)
        conditions = {"if", "then", "else", "not", "contains", "dependentSchemas"}
        is_a_part = bool(steps) and steps[-1][0] == "allOf"
        return not is_a_part and conditions.isdisjoint(keyword for keyword, _ in steps)

    def _context(self, at: str) -> list[str]:
        """The names of the file, the entries and the properties that hold it."""
        context = at.split("/")[2].split(":")
        for keyword, name in _steps(at):
            if keyword in _WORDS:
                context[-1] += f" {_WORDS[keyword]}"
            elif keyword in ("$defs", "definitions", "properties"):
                context.append(name)
        return context

    # Types

    def annotation(self, at: str, prefix: str) -> str:
        return union(self.alternatives(at, prefix, ()))

    def _followed(self, at: str) -> str:
        """Where the schema at `at` really is, through references that add no properties."""
        if at in self.classes:
            return at
        if alias := self._alias(at):
            return self.followed(alias)
        if self.is_inferred(at) and "allOf" in self.schema(at) and not self._is_object(at):
            best = self.narrowest(self._members(at))
            if self._precision(self.followed(best)) > self._precision(at):
                return self.followed(best)
        return at

    def _alias(self, at: str) -> str | None:
        """The one schema that it stands for, if it adds nothing to the fields of that one."""
        schema = self.schema(at)
        if "properties" in schema:
            return None
        if "allOf" not in schema or not self.is_inferred(at):
            return unquote(schema["$ref"]) if "$ref" in schema else None
        rules = (ASSERTIONS - {"type"}) | {"$ref"}
        members = [each for each in self._members(at) if self.schema(each).keys() & rules]
        is_bare = not schema.keys() & rules - {"allOf", "$ref"}
        is_elsewhere = len(members) == 1 and "properties" not in self.schema(members[0])
        return members[0] if is_bare and is_elsewhere and self._is_object(at) else None

    def narrowest(self, places: list[str]) -> str:
        """Of schemas that one value must all fit, the last of those whose type says most."""
        return max(reversed(places), key=lambda each: self._precision(self.followed(each)))

    def _precision(self, at: str) -> int:
        schema = self.schema(at)
        if "const" in schema:
            return 5
        if at in self.classes or "enum" in schema:
            return 4
        if branches := self.branches(at):
            return 3 * all(self._precision(self.followed(each)) for each in branches)
        return (
            1 + bool(schema.keys() & {"items", "additionalProperties"}) if "type" in schema else 0
        )

    def alternatives(self, at: str, prefix: str = "", visiting: tuple[str, ...] = ()) -> list[str]:
        """The alternatives that a value of the schema at `at` can be."""
        at = self.followed(at)
        schema = self.schema(at)
        if at in self.classes and self.enum_values(at):
            return [prefix + self.classes[at], *(["None"] if None in schema["enum"] else [])]
        if at in self.classes:
            others = [kind for kind in self._kinds(at) or () if kind != "object"]
            types = ("list[Any]" if kind == "array" else _SCALARS[kind] for kind in others)
            return [prefix + self.classes[at], *types]
        if at in visiting:
            return ["Any"]
        visiting = (*visiting, at)
        options = [schema["const"]] if "const" in schema else schema.get("enum", ())
        if options and not any(isinstance(each, float | dict | list) for each in options):
            spelt = [source.literal(each) for each in options if each is not None]
            literals = [f"Literal[{', '.join(spelt)}]"] if spelt else []
            return literals + (["None"] if None in options else [])
        if branches := self.branches(at):
            found = (self.alternatives(branch, prefix, visiting) for branch in branches)
            return list(dict.fromkeys(each for types in found for each in types))
        kinds = schema.get("type", ())
        return [
            self._of_kind(at, kind, prefix, visiting)
            for kind in ([kinds] if isinstance(kinds, str) else kinds)
        ] or ["Any"]

    def _of_kind(self, at: str, kind: str, prefix: str, visiting: tuple[str, ...]) -> str:
        if kind in _SCALARS:
            return _SCALARS[kind]
        inner = union(self.alternatives(self.element(at, kind), prefix, visiting))
        return f"list[{inner}]" if kind == "array" else f"dict[str, {inner}]"

    def branches(self, at: str) -> list[str]:
        """The alternatives, where it is they that give its type."""
        branches = self._alternatives_in(at)
        if "type" not in self.schema(at):
            return branches
        are_classes = all(self.followed(each) in self.classes for each in branches)
        return branches if self.is_inferred(at) and are_classes else []

    def _alternatives_in(self, at: str) -> list[str]:
        schema = self.schema(at)
        for keyword in "anyOf", "oneOf":
            if keyword in schema:
                return [f"{at}/{keyword}/{index}" for index in range(len(schema[keyword]))]
        return []

    def element(self, at: str, kind: str) -> str:
        """Where the one schema of all items or members is; a place with none if they differ."""
        if self.schema(at).keys() & {"prefixItems", "properties", "patternProperties"}:
            return f"{at}/mixed"
        return f"{at}/items" if kind == "array" else f"{at}/additionalProperties"


def _steps(at: str) -> list[tuple[str, str]]:
    """The way down to a subschema: each keyword, with the name or index after it if it has one."""
    parts, steps = iter(pointer_parts(at)[2:]), []
    several = ("$defs", "allOf", "anyOf", "definitions", "dependentSchemas", "oneOf", "prefixItems")
    for keyword in parts:
        has_name = keyword in (*several, "patternProperties", "properties")
        steps.append((keyword, next(parts) if has_name else ""))
    return steps


def union(types: list[str]) -> str:
    distinct = sorted(dict.fromkeys(types), key=lambda each: each == "None")
    return "Any" if "Any" in distinct else " | ".join(distinct)
