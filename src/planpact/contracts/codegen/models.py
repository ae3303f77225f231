"""The generated classes: their fields, and their defaults."""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import quote as url_quote
from urllib.parse import unquote

from planpact.contracts.codegen import source
from planpact.contracts.codegen.naming import field_names
from planpact.contracts.codegen.types import Types, union
from planpact.contracts.dialects import ASSERTIONS, TAGS
from planpact.contracts.model import Contract, Origin
from planpact.documents.problems import Problem
from planpact.kernel.models import additional_name

# Under one of these, filling in a default could make a valid object invalid.
_ACROSS_FIELDS = {
    *("allOf", "anyOf", "oneOf", "not", "if", "const", "enum"),
    *("dependentRequired", "dependentSchemas", "maxProperties", "propertyNames"),
}
_EMPTY = {"{}": "dict", "[]": "list"}
_METHODS = ("from_json", "to_json")

_Needs = set[tuple[str, str]]
"""The fields that a default leaves to their own defaults, each as its object's place and key."""


class Field(NamedTuple):
    key: str | None
    """None for the field that holds the properties which have none of their own."""
    annotation: str
    lines: list[str]
    has_default: bool
    name: str


class Models:
    def __init__(self, contract: Contract, problems: list[Problem]) -> None:
        self.types = Types(contract, problems)
        self._contract = contract
        self._problems = problems
        self._validator = cache(contract.validator)
        self._names = cache(self._field_names)
        self._declared = cache(self._declared_default)

    def module(self) -> str:
        enums = [at for at in self.types.classes if self.types.enum_values(at)]
        classes = [at for at in self.types.classes if not self.types.enum_values(at)]
        imports = [
            ["from __future__ import annotations"],
            ["from enum import StrEnum", "from typing import Any, Literal"],
            ["from attrs import Factory, field, frozen"],
            ["from planpact.contracts.runtime import ABSENT, Absent, Model"],
        ]
        tags = self._tags()
        blocks = [*map(self._enum, enums), *(self._class(at, tags.get(at)) for at in classes)]
        return source.module("The contract's documents.", imports, blocks)

    def fields(self, at: str, names: source.Namespace, prefix: str = "") -> list[Field]:
        """Of the object schema at `at`, those with a default last. `prefix` qualifies a model."""
        fields = []
        for key, places in self.types.properties(at).items():
            name = names.claim(key, self._names(at)[key], self._contract.origin_of(places[-1]))
            fields.append(self._field(at, key, name, prefix))
        if wanted := self._additional_name(at):
            name = names.claim(wanted, wanted, self._contract.origin_of(at))
            fields.append(self._additional(at, name, prefix))
        return sorted(fields, key=lambda each: each.has_default)

    def _field_names(self, at: str) -> dict[str, str]:
        reserved = _METHODS if self.types.is_inferred(at) else ()
        return field_names(self.types.properties(at), reserved)

    def _additional_name(self, at: str) -> str | None:
        """That of the field for an open object's other properties, if its class declares one."""
        types = self.types
        if not (types.is_inferred(at) and types.properties(at) and types.is_open(at)):
            return None
        return additional_name(self._names(at).values())

    def _additional_place(self, at: str) -> str:
        parts = self.types.parts(at)
        if any("patternProperties" in self.types.schema(each) for each in parts):
            return f"{at}/mixed"
        return self.types.narrowest([f"{each}/additionalProperties" for each in parts])

    def _additional(self, at: str, name: str, prefix: str) -> Field:
        annotation = f"dict[str, {self.types.annotation(self._additional_place(at), prefix)}]"
        options = 'factory=dict, kw_only=True, hash=False, metadata={"additional": True}'
        lines = [
            f"    {name}: {annotation} = field(",
            f"        {options}",
            "    )",
            f"    _additional = {source.literal(name)}",
        ]
        return Field(None, annotation, lines, True, name)

    def _tags(self) -> dict[str, list[tuple[str, str]]]:
        """For each class, the properties and values by which a discriminator names it."""
        tags: dict[str, list[tuple[str, str]]] = {}
        for at in filter(self.types.is_inferred, self.types.places):
            given = self.types.schema(at).get(TAGS)
            for key, values in given.items() if isinstance(given, dict) else ():
                pairs = [(key, each) for each in values] if isinstance(values, list) else []
                tags.setdefault(self.types.followed(at), []).extend(pairs)
        return tags

    def _enum(self, at: str) -> str:
        values = dict.fromkeys(self.types.enum_values(at), self._contract.origin_of(at))
        description = self.types.schema(at).get("description", "")
        return enum_block(self.types.classes[at], description, values, self._problems)

    def _class(self, at: str, tags: list[tuple[str, str]] | None) -> str:
        decorator = "@frozen" if self._contract.positional_fields else "@frozen(kw_only=True)"
        key = url_quote(at.removeprefix("#/$defs/"), safe="/$:")
        body = [f"    SCHEMA = {source.literal(key)}"]
        if tags:
            pairs = (f"({source.literal(key)}, {source.literal(value)})" for key, value in tags)
            body.append(f"    _tags = {source.bracket('(', list(dict.fromkeys(pairs)), ')', 4)}")
        body += [
            line for it in self.fields(at, source.Namespace(self._problems)) for line in it.lines
        ]
        heading = f"{decorator}\nclass {self.types.classes[at]}(Model):"
        return source.class_block(heading, self.types.schema(at).get("description", ""), body)

    def _field(self, owner: str, key: str, name: str, prefix: str) -> Field:
        places = self.types.properties(owner)[key]
        schema = {k: v for each in places for k, v in self.types.schema(each).items()}
        types = self.types.alternatives(self.types.narrowest(places), prefix)
        metadata: dict[str, Any] = {} if name == key else {"key": key}
        default = self._default(owner, key, prefix)
        if default is None and key not in self.types.required(owner):
            if {"None", "Any"} & {*types}:
                default, types = "ABSENT", [*types, "Absent"]
            else:
                default, types, metadata["omit"] = "None", [*types, "None"], True
                default = None if schema.get("x-no-default") is True else default
        options = [f"metadata={source.literal(metadata, 4)}"] if metadata else []
        options += ["repr=False"] if schema.get("writeOnly") else []
        if options:
            given = [] if default is None else [f"default={default}"]
            assigned = f" = field({', '.join(given + options)})"
        else:
            assigned = "" if default is None else f" = {default}"
        lines = [f"    {name}: {union(types)}{assigned}"]
        if name in _METHODS and union(types) != "Any":  # It had the name before the method did.
            first, *rest = lines[0].split("\n")
            lines = [f"{first}  # type: ignore[assignment]", *rest]
        lines += source.docstring(schema.get("description", ""), 4)
        return Field(key, union(types), lines, default is not None, name)

    def _is_fillable(self, owner: str, key: str) -> bool:
        types = self.types
        if key in types.required(owner):
            return True
        if not types.is_inferred(owner):
            return not types.schema(owner).keys() & _ACROSS_FIELDS
        for part in map(types.schema, types.parts(owner)):
            is_named = key in part.get("properties", ())
            if part.keys() & {*_ACROSS_FIELDS, "patternProperties"} - {"allOf"}:
                return False
            if not is_named and part.get("additionalProperties", True) is not True:
                return False
        return True

    def _default(self, owner: str, key: str, prefix: str) -> str | None:
        """The source of a field's default. None if it has none, or one that would hold itself."""
        text, needs = self._declared(owner, key, prefix)
        waiting, seen = list(needs), set(needs)
        while waiting and (owner, key) not in seen:
            more = self._declared(*waiting.pop(), prefix)[1] - seen
            waiting += more
            seen |= more
        return None if (owner, key) in seen else text

    def _declared_default(self, owner: str, key: str, prefix: str) -> tuple[str | None, _Needs]:
        places = self.types.properties(owner)[key]
        for at in reversed(places) if self._is_fillable(owner, key) else ():
            for schema in map(self.types.schema, (at, self.types.followed(at))):
                value = schema.get("default")
                if "default" in schema and all(self._accepts(each, value) for each in places):
                    here, needs = self.types.narrowest(places), _Needs()
                    try:
                        text = self._value(here, value, prefix, needs)
                    except _Unheld:
                        return None, set()
                    if text in _EMPTY:
                        text = f"Factory({_EMPTY[text]})"
                    elif isinstance(value, dict | list):
                        text = f"Factory(lambda: {self._typed(text, here, value, prefix)})"
                    return text, needs
        return None, set()

    def _typed(self, text: str, at: str, value: Any, prefix: str) -> str:
        """Where a field is a union, mypy infers a factory's list or dict from its items."""
        types, branch = self.types, self._branch(at, value)
        if len(types.alternatives(at)) == 1 or branch in types.classes:
            return text
        is_list = isinstance(value, list)
        item = types.annotation(types.element(branch, "array" if is_list else "object"), prefix)
        if item.removeprefix(prefix).isidentifier():
            return text
        return f"list[{item}]({text})" if is_list else f"dict[str, {item}]({text})"

    def _branch(self, at: str, value: Any) -> str:
        """The place of the first alternative that takes the value."""
        at = self.types.followed(at)
        for branch in () if at in self.types.classes else self.types.branches(at):
            if self._accepts(branch, value):
                return self._branch(branch, value)
        return at

    def _accepts(self, at: str, value: Any) -> bool:
        # References to one large schema share its validator, which is slow to compile.
        while "$ref" in (schema := self.types.schema(at)) and not schema.keys() & ASSERTIONS:
            at = unquote(schema["$ref"])
        return self._validator(at).accepts(value)

    def _value(self, at: str, value: Any, prefix: str, needs: _Needs) -> str:
        """A default, spelt with the classes that its annotation names. It adds to `needs`."""
        types = self.types
        at = self._branch(at, value)
        if at in types.classes and types.enum_values(at):
            member = "" if value is None else source.upper_case(value)
            return f"{prefix}{types.classes[at]}.{member}" if member else "None"
        if at in types.classes and isinstance(value, dict):
            return prefix + self._instance(at, value, prefix, needs)
        if at in types.classes and types.has_fields(at):
            raise _Unheld
        if isinstance(value, list):
            inner = types.element(at, "array")
            return f"[{', '.join(self._value(inner, it, prefix, needs) for it in value)}]"
        if isinstance(value, dict):
            return self._members(types.element(at, "object"), value, prefix, needs)
        if type(value) in (int, float) and "Any" not in (kinds := types.alternatives(at)):
            value = float(value) if "float" in kinds else int(value)
        return source.literal(value)

    def _members(self, at: str, value: dict[str, Any], prefix: str, needs: _Needs) -> str:
        pairs = (
            f"{source.literal(key)}: {self._value(at, member, prefix, needs)}"
            for key, member in value.items()
        )
        return f"{{{', '.join(pairs)}}}"

    def _instance(self, at: str, value: dict[str, Any], prefix: str, needs: _Needs) -> str:
        name, properties = self.types.classes[at], self.types.properties(at)
        needs.update((at, key) for key in properties if key not in value)
        arguments = [
            f"{self._names(at)[key]}="
            + self._value(self.types.narrowest(properties[key]), member, prefix, needs)
            for key, member in value.items()
            if key in properties
        ]
        if others := {key: member for key, member in value.items() if key not in properties}:
            if not (field := self._additional_name(at)):
                return f"{name}.from_json({source.literal(value, 4)})"
            members = self._members(self._additional_place(at), others, prefix, needs)
            arguments.append(f"{field}={members}")
        return f"{name}({', '.join(arguments)})"


class _Unheld(Exception):
    """A default is no object, where its schema has only left out `type: object`."""


def enum_block(
    name: str, description: str, values: Mapping[str, Origin], problems: list[Problem]
) -> str:
    names = source.Namespace(problems)
    body = [
        f"    {names.claim(value, source.upper_case(value), origin)} = {source.literal(value)}"
        for value, origin in values.items()
    ]
    return source.class_block(f"class {name}(StrEnum):", description, body)
