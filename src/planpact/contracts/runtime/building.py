"""Building generated classes from JSON, with nothing coerced and nothing dropped."""

from collections.abc import Callable
from enum import Enum
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import attrs
import cattrs

from planpact.documents.problems import quote
from planpact.documents.schemas import Schema
from planpact.kernel.models import Absent, Model, layout

_origin: Callable[[Any], Any] = get_origin


class Builder:
    """`schema_of` gives a contract's schema by key; a union is decided by its classes' schemas."""

    def __init__(self, schema_of: Callable[[str], Schema]) -> None:
        self._schema_of = schema_of
        self._converter = converter = cattrs.Converter(detailed_validation=False)
        converter.register_structure_hook_func(
            lambda kind: kind in (str, int, float, bool, NoneType) or _origin(kind) is Literal,
            self._scalar,
        )
        converter.register_structure_hook_func(
            lambda kind: _origin(kind) in (Union, UnionType), self._first_that_fits
        )
        converter.register_structure_hook_factory(
            lambda kind: isinstance(kind, type) and issubclass(kind, Model), self._model_hook
        )

    def build(self, document: Any, kind: Any) -> Any:
        """The document has passed its schema. Raises ValueError if `kind` cannot hold it whole."""
        return self._converter.structure(document, kind)

    def _model_hook(self, cls: Any) -> Callable[[Any, Any], Any]:
        types = {field.name: field.type for field in attrs.fields(attrs.resolve_types(cls))}
        names = {key: name for name, key, _ in layout(cls)}
        absent = {name: None for name, _, is_omitted in layout(cls) if is_omitted}

        def build(document: Any, _: Any) -> Any:
            if not isinstance(document, dict):
                raise ValueError(f"a {cls.__name__} is an object, not {quote(document)}")
            if unknown := [key for key in document if key not in names]:
                raise ValueError(f"{cls.__name__} has no field for {quote(unknown[0])}")
            given = {names[key]: member for key, member in document.items()}
            built = {name: self.build(value, types[name]) for name, value in given.items()}
            return cls(**absent | built)

        return build

    def _first_that_fits(self, value: Any, union: Any) -> Any:
        refusal = ValueError(f"{quote(value)} is none of {union}")
        for member in get_args(union):
            try:
                if self._fits(value, member):
                    return self.build(value, member)
            except ValueError as error:
                refusal = error
        raise refusal

    def _scalar(self, value: Any, kind: Any) -> Any:
        if not self._fits(value, kind):
            raise ValueError(f"{quote(value)} is not {kind}")
        whole = kind is not float and isinstance(value, float)  # A schema's integer may be 1.0.
        return int(value) if whole else value

    def _fits(self, value: Any, kind: Any) -> bool:
        origin = _origin(kind) or kind
        if origin is Literal:
            return any(value == it and self._fits(value, type(it)) for it in get_args(kind))
        if origin in (int, float):
            return type(value) in (int, float) and (kind is float or value % 1 == 0)
        if origin in (Union, UnionType):
            return any(self._fits(value, member) for member in get_args(kind))
        if origin in (list, dict):
            parts, inner = value.values() if isinstance(value, dict) else value, get_args(kind)[-1]
            return isinstance(value, origin) and all(self._fits(part, inner) for part in parts)
        if origin in (Any, Absent):
            return origin is Any
        if issubclass(kind, Model):
            return self._schema_of(kind.SCHEMA).accepts(value)
        return value in list(kind) if issubclass(kind, Enum) else isinstance(value, kind)
