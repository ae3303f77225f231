"""Generated classes, and the JSON documents that they stand for."""

from collections.abc import Callable
from enum import Enum
from functools import cache, lru_cache
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Union, get_args, get_origin

import attrs

from planpact.documents.problems import quote

if TYPE_CHECKING:
    import cattrs

_Hook = Callable[[Any, Any], Any]
_origin: Callable[[Any], Any] = get_origin


class Model:
    """The base of generated classes. Constructors do not validate."""

    __slots__ = ()


class MachineEvent(Model):
    """The base of generated events, whose fields are the payload's and the facts."""

    __slots__ = ()
    NAME: ClassVar[str]


class Undeclared(ValueError):
    """A document that its class cannot hold whole."""


@lru_cache(maxsize=4096)
def _layout(cls: Any) -> list[tuple[str, str, bool]]:
    """Each field's name, its key in the document, and whether None stands for its absence."""
    return [
        (field.name, field.metadata.get("key", field.name), "omit" in field.metadata)
        for field in attrs.fields(cls)
        if "internal" not in field.metadata
    ]


def members(model: object) -> Any:
    """A generated class's fields under the contract's keys; NotImplemented for anything else."""
    if not isinstance(model, Model):
        return NotImplemented
    kind: Any = type(model)
    return {
        key: value
        for name, key, omit in _layout(kind)
        if (value := getattr(model, name)) is not None or not omit
    }


def to_document(value: Any) -> Any:
    """`value` with its generated classes as dicts. Read-only parts are shared, not walked."""
    if isinstance(value, Model):
        value = members(value)
    if type(value) is dict:
        return {key: to_document(member) for key, member in value.items()}
    return [to_document(item) for item in value] if type(value) is list else value


def from_document(document: Any, cls: Any) -> Any:
    """Builds `cls` from a document that has passed its schema. Raises rather than drop a field."""
    return _converter().structure(document, cls)


@cache
def _converter() -> "cattrs.Converter":
    import cattrs

    converter = cattrs.Converter(detailed_validation=False)

    def model_hook(cls: Any) -> _Hook:
        types = {field.name: field.type for field in attrs.fields(attrs.resolve_types(cls))}
        names = {key: name for name, key, _ in _layout(cls)}

        def build(document: Any, _: Any) -> Any:
            if unknown := [key for key in document if key not in names]:
                raise Undeclared(f"{cls.__name__} has no field for {quote(unknown[0])}")
            given = {names[key]: member for key, member in document.items()}
            return cls(**{name: converter.structure(v, types[name]) for name, v in given.items()})

        return build

    def first_that_fits(value: Any, union: Any) -> Any:
        refusal = ValueError(f"{quote(value)} is none of {union}")
        for member in get_args(union):
            try:
                if _has_shape(value, member):
                    return converter.structure(value, member)
            except (TypeError, ValueError) as error:
                refusal = error if isinstance(error, Undeclared) else refusal
        raise refusal

    def scalar(value: Any, kind: Any) -> Any:
        if not _has_shape(value, kind):
            raise ValueError(f"{quote(value)} is not {kind}")
        whole = kind is not float and isinstance(value, float)  # A schema's integer may be 1.0.
        return int(value) if whole else value

    converter.register_structure_hook_func(
        lambda kind: kind in (str, int, float, bool, NoneType) or _origin(kind) is Literal,
        scalar,
    )
    converter.register_structure_hook_func(
        lambda kind: _origin(kind) in (Union, UnionType), first_that_fits
    )
    converter.register_structure_hook_factory(
        lambda kind: isinstance(kind, type) and issubclass(kind, Model), model_hook
    )
    return converter


def _has_shape(value: Any, kind: Any) -> bool:
    """Whether `value` can become `kind` with no coercion, judging by the outside of both."""
    origin = _origin(kind) or kind
    if origin is Literal:
        return any(value == it and _has_shape(value, type(it)) for it in get_args(kind))
    if origin in (int, float):
        return type(value) is int or (type(value) is float and (kind is float or value % 1 == 0))
    if origin in (Union, UnionType):
        return any(_has_shape(value, member) for member in get_args(kind))
    if origin in (list, dict):
        parts = value.values() if isinstance(value, dict) else value
        return isinstance(value, origin) and all(_has_shape(it, get_args(kind)[-1]) for it in parts)
    if origin is Any:
        return True
    return isinstance(
        value, dict if issubclass(kind, Model) else str if issubclass(kind, Enum) else kind
    )
