"""JSON Schemas from type annotations."""

import dataclasses
import types
import typing
from collections import abc
from collections.abc import Iterator, Mapping
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin
from uuid import UUID

import attrs

from planpact.documents.subschemas import rewrite
from planpact.exceptions import UsageError

_SCALARS: dict[Any, str] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    None: "null",
    type(None): "null",
}
TEXT_TYPES: dict[type, str | None] = {
    datetime: "date-time",
    date: "date",
    UUID: "uuid",
    Decimal: None,
    Path: None,
}
"""Types that travel as strings, each with its `format`."""
_LISTS = (list, abc.Sequence, abc.MutableSequence)
_SETS = (set, frozenset, abc.Set, abc.MutableSet)
_MAPPINGS = (dict, abc.Mapping, abc.MutableMapping)


def is_union(annotation: Any) -> bool:
    return get_origin(annotation) in (typing.Union, types.UnionType)


def is_pydantic(annotation: Any) -> bool:
    return isinstance(annotation, type) and hasattr(annotation, "model_json_schema")


def is_typed_dict(annotation: Any) -> bool:
    return isinstance(annotation, type) and hasattr(annotation, "__required_keys__")


def field_names(cls: type) -> list[str]:
    """Of an attrs class or a dataclass."""
    return [
        each.name for each in (attrs.fields(cls) if attrs.has(cls) else dataclasses.fields(cls))
    ]


class Derivation:
    """The schema of `annotation` in `schema`, and in `classes` those that it names.

    `output` says that the value comes from a handler, so a field with no `init` counts.
    `names` resolves quoted annotations that are not module-level.
    """

    def __init__(
        self, annotation: Any, *, output: bool = False, names: Mapping[str, Any] | None = None
    ) -> None:
        self.classes: set[type] = set()
        self._output = output
        self._names = dict(names or {})
        self._definitions: dict[str, Any] = {}
        self._open: dict[Any, str] = {}
        self._recursive: set[str] = set()
        schema = self._schema(annotation)
        self.schema = {**schema, "$defs": self._definitions} if self._definitions else schema

    def _schema(self, annotation: Any) -> dict[str, Any]:
        origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
        if annotation is Any or annotation is object:
            return {}
        if origin in (Annotated, typing.Required, typing.NotRequired, typing.Final):
            return self._schema(arguments[0])
        if hasattr(annotation, "__supertype__"):
            return self._schema(annotation.__supertype__)
        if annotation in (typing.NoReturn, typing.Never):
            return {"not": {}}
        if is_union(annotation):
            return {"anyOf": [self._schema(each) for each in arguments]}
        if origin is Literal:
            return {"enum": [each.value if isinstance(each, Enum) else each for each in arguments]}
        if origin in _SCALARS:
            return {"type": _SCALARS[origin]}
        if origin in TEXT_TYPES:
            self.classes.add(origin)
            return {"type": "string"} | (
                {"format": TEXT_TYPES[origin]} if TEXT_TYPES[origin] else {}
            )
        if origin in (*_LISTS, *_SETS, tuple):
            return self._array(origin, arguments)
        if origin in _MAPPINGS:
            return self._mapping(annotation, arguments)
        if isinstance(annotation, type) and issubclass(annotation, Enum):
            return {"enum": [member.value for member in annotation]}
        if is_pydantic(annotation):
            return self._pydantic(annotation)
        return self._named(annotation)

    def _array(self, origin: type, arguments: tuple[Any, ...]) -> dict[str, Any]:
        if origin is tuple and arguments and arguments[-1] is not ...:
            items = [self._schema(each) for each in arguments]
            count = len(items)
            return {"type": "array", "prefixItems": items, "minItems": count, "maxItems": count}
        schema = {"type": "array", "items": self._schema(arguments[0] if arguments else Any)}
        if origin in _SETS:
            self.classes |= {set, frozenset}
            return {**schema, "uniqueItems": True}
        return schema

    def _mapping(self, annotation: Any, arguments: tuple[Any, ...]) -> dict[str, Any]:
        keys, values = map(self._schema, arguments or (Any, Any))
        worded = "enum" in keys and all(isinstance(each, str) for each in keys["enum"])
        if keys not in ({}, {"type": "string"}) and not worded:
            raise UsageError(f"the keys of {annotation} are not strings, as JSON's must be")
        schema: dict[str, Any] = {"type": "object"} | ({"propertyNames": keys} if worded else {})
        return {**schema, "additionalProperties": values} if values else schema

    def _pydantic(self, model: Any) -> dict[str, Any]:
        self.classes.add(model)
        prefix = f"{model.__name__}{len(self._definitions)}."
        mode = "serialization" if self._output else "validation"
        schema: dict[str, Any] = rewrite(
            model.model_json_schema(mode=mode, ref_template=f"#/$defs/{prefix}{{model}}"),
            lambda each, _: {key: value for key, value in each.items() if key != "title"},
        )
        self._definitions |= {prefix + name: each for name, each in schema.pop("$defs", {}).items()}
        return schema

    def _named(self, annotation: Any) -> dict[str, Any]:
        """A class with fields, or a type alias. Either may refer to itself."""
        if annotation in self._open:
            self._recursive.add(self._open[annotation])
            return {"$ref": f"#/$defs/{self._open[annotation]}"}
        key = self._open[annotation] = f"type{len(self._open)}-{len(self._definitions)}"
        is_alias = type(annotation).__name__ == "TypeAliasType"
        schema = self._schema(annotation.__value__) if is_alias else self._object(annotation)
        del self._open[annotation]
        if key in self._recursive:
            self._recursive.remove(key)
            self._definitions[key] = schema
        return schema

    def _object(self, cls: Any) -> dict[str, Any]:
        properties, required = {}, []
        for name, annotation, is_required in self._fields(cls):
            properties[name] = self._schema(annotation)
            required += [name] if is_required else []
        return {
            "type": "object",
            "properties": properties,
            "required": required,
            "additionalProperties": False,
        }

    def _fields(self, cls: Any) -> Iterator[tuple[str, Any, bool]]:
        has_fields = attrs.has(cls) or dataclasses.is_dataclass(cls) or is_typed_dict(cls)
        if not (isinstance(cls, type) and has_fields):
            raise UsageError(f"no JSON Schema follows from the annotation {cls!r}")
        try:
            hints = typing.get_type_hints(cls, include_extras=True)
        except NameError:
            names = {**self._names, cls.__name__: cls}
            hints = typing.get_type_hints(cls, localns=names, include_extras=True)
        if is_typed_dict(cls):
            # Under postponed annotations the class's own account misses Required and NotRequired.
            marks = {typing.Required: True, typing.NotRequired: False}
            always = vars(cls)["__required_keys__"]
            for name, hint in hints.items():
                yield name, hint, marks.get(get_origin(hint), name in always)
            return
        self.classes.add(cls)
        for each in fields_of(cls):
            defaults = (each.default, getattr(each, "default_factory", attrs.NOTHING))
            bare = all(it is attrs.NOTHING or it is dataclasses.MISSING for it in defaults)
            if each.init or self._output:
                yield each.name, hints.get(each.name, each.type or Any), bare


def fields_of(cls: Any) -> tuple[Any, ...]:
    """Of an attrs class or a dataclass. Anything else has none."""
    if isinstance(cls, type) and attrs.has(cls):
        return tuple(attrs.fields(cls))
    return (
        dataclasses.fields(cls) if isinstance(cls, type) and dataclasses.is_dataclass(cls) else ()
    )
