"""Reading classes' annotations: quoted names resolved, and type variables filled in."""

import dataclasses
import inspect
import operator
import sys
from collections.abc import Mapping
from types import SimpleNamespace, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import attrs


def evaluated(annotation: Any, module: dict[str, Any], names: Mapping[str, Any]) -> Any:
    holder = SimpleNamespace(__annotations__={"value": annotation})
    return get_type_hints(holder, module, names, include_extras=True)["value"]


def is_typed_dict(cls: Any) -> bool:
    return isinstance(cls, type) and hasattr(cls, "__required_keys__")


def is_named_tuple(cls: Any) -> bool:
    return isinstance(cls, type) and issubclass(cls, tuple) and hasattr(cls, "_fields")


def fields_of(cls: Any) -> tuple[Any, ...]:
    """Of an attrs class or a dataclass. Anything else has none."""
    if isinstance(cls, type) and attrs.has(cls):
        return tuple(attrs.fields(cls))
    is_dataclass = isinstance(cls, type) and dataclasses.is_dataclass(cls)
    return dataclasses.fields(cls) if is_dataclass else ()


def has_fields(cls: Any) -> bool:
    is_record = isinstance(cls, type) and (attrs.has(cls) or dataclasses.is_dataclass(cls))
    return is_record or is_typed_dict(cls) or is_named_tuple(cls)


def is_alias(origin: Any) -> bool:
    """Whether it comes from a `type` statement, or from `TypeAliasType`."""
    return type(origin).__name__ == "TypeAliasType"


def value_of_alias(annotation: Any, names: Mapping[str, Any]) -> Any:
    alias = get_origin(annotation) or annotation
    module = getattr(sys.modules.get(alias.__module__), "__dict__", {})
    value = evaluated(alias.__value__, {**names, **module}, {alias.__name__: alias})
    return _filled(value, dict(zip(alias.__type_params__, get_args(annotation), strict=False)))


def hints_of(annotation: Any, names: Mapping[str, Any]) -> dict[str, Any]:
    """Of a class's fields. `names` resolves quoted annotations that are not module-level."""
    cls = get_origin(annotation) or annotation
    try:
        hints = get_type_hints(cls, include_extras=True)
    except NameError:
        hints = get_type_hints(cls, localns={**names, cls.__name__: cls}, include_extras=True)
    given = dict(zip(getattr(cls, "__parameters__", ()), get_args(annotation), strict=False))
    hints = {name: _filled(hint, given) for name, hint in hints.items()}
    # An inherited field's variables are its own class's, which the list of bases fills in.
    own = {} if is_typed_dict(cls) else inspect.get_annotations(cls)
    for base in reversed(vars(cls).get("__orig_bases__", cls.__bases__)):
        if has_fields(get_origin(base) or base):
            inherited = hints_of(_filled(base, given), names)
            hints |= {name: hint for name, hint in inherited.items() if name not in own}
    return hints


def _filled(hint: Any, given: Mapping[Any, Any]) -> Any:
    """Not by subscripting it, which would pass over pydantic's `Model[T]`: that is a class."""
    if isinstance(hint, TypeVar):
        return given.get(hint, hint)
    origin: Any = get_origin(hint)
    arguments = get_args(hint)
    if not origin and (generic := getattr(hint, "__pydantic_generic_metadata__", None)):
        origin, arguments = hint, generic["parameters"]
    filled = tuple(_filled(each, given) for each in arguments)
    if all(map(operator.is_, filled, arguments)):
        return hint
    origin = Union if origin is UnionType else origin
    return origin[filled if filled[1:] else filled[0]]
