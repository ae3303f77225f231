"""The generated classes: their fields, and their defaults."""

from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import quote as url_quote

from planpact.contracts.codegen import source
from planpact.contracts.codegen.types import Types, is_enum, union
from planpact.contracts.model import Contract, Origin
from planpact.documents.problems import Problem, pointer, quote

# Under one of these, filling in a default could make a valid object invalid.
_ACROSS_FIELDS = {
    *("allOf", "anyOf", "oneOf", "not", "if", "const", "enum"),
    *("dependentRequired", "dependentSchemas", "maxProperties", "propertyNames"),
}
_EMPTY = {"{}": "dict", "[]": "list"}


class Field(NamedTuple):
    key: str
    annotation: str
    lines: list[str]
    has_default: bool


class Models:
    def __init__(self, contract: Contract, problems: list[Problem]) -> None:
        self.types = Types(contract, problems)
        self._contract = contract
        self._problems = problems

    def module(self) -> str:
        enums = [at for at in self.types.classes if is_enum(self.types.schema(at))]
        classes = [at for at in self.types.classes if at not in enums]
        imports = [
            ["from __future__ import annotations"],
            ["from enum import StrEnum", "from typing import Any, Literal"],
            ["from attrs import Factory, field, frozen"],
            ["from planpact.contracts.runtime import ABSENT, Absent, Model"],
        ]
        blocks = [*map(self._enum, enums), *map(self._class, classes)]
        return source.module("The contract's documents.", imports, blocks)

    def fields(self, at: str, names: source.Namespace, prefix: str = "") -> list[Field]:
        """Of the object schema at `at`, those with a default last. `prefix` qualifies a model."""
        fields = []
        for key in self._keys(at):
            here = at + pointer(["properties", key])
            name = names.claim(key, source.snake_case(key), self._contract.origin_of(here))
            fields.append(self._field(at, key, name, prefix))
        return sorted(fields, key=lambda each: each.has_default)

    def _keys(self, at: str) -> list[str]:
        schema = self.types.schema(at)
        return list(dict.fromkeys([*schema.get("properties", ()), *schema.get("required", ())]))

    def _enum(self, at: str) -> str:
        schema, origin = self.types.schema(at), self._contract.origin_of(at)
        values, description = dict.fromkeys(schema["enum"], origin), schema.get("description", "")
        return enum_block(self.types.classes[at], description, values, self._problems)

    def _class(self, at: str) -> str:
        decorator = "@frozen" if self._contract.positional_fields else "@frozen(kw_only=True)"
        key = url_quote(at.removeprefix("#/$defs/"), safe="/$:")
        body = [f"    SCHEMA = {source.literal(key)}"]
        body += [
            line for it in self.fields(at, source.Namespace(self._problems)) for line in it.lines
        ]
        heading = f"{decorator}\nclass {self.types.classes[at]}(Model):"
        return source.class_block(heading, self.types.schema(at).get("description", ""), body)

    def _field(self, owner: str, key: str, name: str, prefix: str) -> Field:
        at = owner + pointer(["properties", key])
        schema, required = (
            self.types.schema(at),
            key in self.types.schema(owner).get("required", ()),
        )
        types = self.types.alternatives(at, prefix)
        metadata: dict[str, Any] = {} if name == key else {"key": key}
        fillable = required or not self.types.schema(owner).keys() & _ACROSS_FIELDS
        default = self._default(at, prefix) if fillable else None
        if default is None and not required:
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
        prose = source.docstring(schema.get("description", ""), 4)
        lines = [f"    {name}: {union(types)}{assigned}", *prose]
        return Field(key, union(types), lines, default is not None)

    def _default(self, at: str, prefix: str) -> str | None:
        for schema in map(self.types.schema, (at, self.types.followed(at))):
            if "default" in schema and self._contract.validator(at).accepts(schema["default"]):
                text = self._value(at, schema["default"], prefix)
                if not isinstance(schema["default"], dict | list):
                    return text
                return f"Factory({_EMPTY.get(text) or f'lambda: {text}'})"
        return None

    def _value(self, at: str, value: Any, prefix: str) -> str:
        """A default, spelt with the classes that its annotation names."""
        types = self.types
        at = types.followed(at)
        if at in types.classes:
            return prefix + self._instance(at, value, prefix)
        for branch in types.branches(at):
            if self._contract.validator(branch).accepts(value):
                return self._value(branch, value, prefix)
        if isinstance(value, list):
            items = (self._value(types.element(at, "array"), item, prefix) for item in value)
            return f"[{', '.join(items)}]"
        if isinstance(value, dict):
            inner = types.element(at, "object")
            pairs = (
                f"{source.literal(k)}: {self._value(inner, v, prefix)}" for k, v in value.items()
            )
            return f"{{{', '.join(pairs)}}}"
        if type(value) in (int, float) and (kinds := types.alternatives(at)) != ["Any"]:
            value = float(value) if "float" in kinds else int(value)
        return source.literal(value)

    def _instance(self, at: str, value: Any, prefix: str) -> str:
        name = self.types.classes[at]
        if is_enum(self.types.schema(at)):
            return f"{name}.{source.upper_case(value)}"
        if not isinstance(value, dict) or value.keys() - {*self._keys(at)}:
            message = f"a default of {quote(value)} has more than the class {name} can hold"
            self._problems.append(self._contract.origin_of(at).problem("INVALID_SCHEMA", message))
            return name
        arguments = (
            f"{source.snake_case(key)}={self._value(at + pointer(['properties', key]), it, prefix)}"
            for key, it in value.items()
        )
        return f"{name}({', '.join(arguments)})"


def enum_block(
    name: str, description: str, values: Mapping[str, Origin], problems: list[Problem]
) -> str:
    names = source.Namespace(problems)
    body = [
        f"    {names.claim(value, source.upper_case(value), origin)} = {source.literal(value)}"
        for value, origin in values.items()
    ]
    return source.class_block(f"class {name}(StrEnum):", description, body)
