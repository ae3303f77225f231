"""Between JSON and the classes that a handler's annotations name."""

import json
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from pathlib import PurePath
from typing import Annotated, Any, ForwardRef, Literal, get_args, get_origin, get_type_hints
from uuid import UUID

from planpact.actions.annotations import (
    Derivation,
    field_names,
    fields_of,
    is_pydantic,
    is_typed_dict,
    is_union,
)
from planpact.actions.outcomes import describe
from planpact.documents.schemas import Schema


def structurer(annotation: Any) -> Callable[[Any], Any]:
    """Builds the annotated value. Its JSON must have passed the schema, or cattrs would coerce."""
    import cattrs
    from cattrs.gen import make_dict_structure_fn, override

    converter = cattrs.Converter(detailed_validation=False, prefer_attrib_converters=True)
    converter.register_structure_hook(datetime, lambda text, _: datetime.fromisoformat(text))
    converter.register_structure_hook(date, lambda text, _: date.fromisoformat(text))
    converter.register_structure_hook(UUID, lambda text, _: UUID(text))
    converter.register_structure_hook(Decimal, lambda text, _: Decimal(text))
    converter.register_structure_hook_func(
        lambda each: each is object or each is type(None), lambda value, _: value
    )
    converter.register_structure_hook_func(
        is_pydantic, lambda value, model: model.model_validate_json(json.dumps(value))
    )

    def union_hook(union: Any) -> Callable[[Any, Any], Any]:
        members = sorted(get_args(union), key=lambda each: each is float)
        schemas = [(each, Schema(Derivation(each).schema)) for each in members]

        def first_that_fits(value: Any, _: Any) -> Any:
            for member, schema in schemas:
                if schema.accepts(value):
                    return converter.structure(value, member)
            raise ValueError(f"the value is none of {union}")

        return first_that_fits

    def typed_dict_hook(cls: Any) -> Callable[[Any, Any], Any]:
        # cattrs' own takes every key for required under postponed annotations.
        hints = get_type_hints(cls)
        return lambda value, _: {
            key: converter.structure(member, hints.get(key, Any)) for key, member in value.items()
        }

    def structure_as(hint: Any, value: Any, _: Any) -> Any:
        return converter.structure(value, hint)

    def class_hook(cls: Any) -> Any:
        # cattrs does not resolve a name inside an annotation, as in list["Tree"].
        hints = get_type_hints(cls, localns={cls.__name__: cls})
        late: Any = {
            name: override(struct_hook=partial(structure_as, hints[name]))
            for name in _with_inner_names(cls)
        }
        return make_dict_structure_fn(cls, converter, _cattrs_prefer_attrib_converters=True, **late)

    converter.register_structure_hook_factory(lambda it: bool(_with_inner_names(it)), class_hook)
    converter.register_structure_hook_factory(is_union, union_hook)
    converter.register_structure_hook_factory(is_typed_dict, typed_dict_hook)
    hook = converter.get_structure_hook(annotation)
    return lambda value: hook(value, annotation)


def _with_inner_names(cls: Any) -> list[str]:
    def has_name(hint: Any) -> bool:
        return get_origin(hint) not in (Literal, Annotated) and any(
            isinstance(each, str | ForwardRef) or has_name(each) for each in get_args(hint)
        )

    return [each.name for each in fields_of(cls) if has_name(each.type)]


def explain_refusal(error: Exception) -> str:
    """Why a payload class would not be built, on one line."""
    if hasattr(error, "errors") and hasattr(error, "error_count"):  # pydantic's
        return "; ".join(
            ": ".join(filter(None, (".".join(map(str, each["loc"])), each["msg"])))
            for each in error.errors()
        )
    first = error.args[0] if isinstance(error, ValueError) and error.args else None
    return first if isinstance(first, str) else describe(error)


def lower(declared: tuple[type, ...], value: Any) -> object:
    """One level of an output as JSON, if the handler's return annotation declares its type."""
    if not issubclass(type(value), declared):
        return NotImplemented
    if isinstance(value, set | frozenset):
        sortable = all(isinstance(each, int | float) for each in value)
        return sorted(value, key=None if sortable else str)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, UUID | Decimal | PurePath):
        return str(value)
    if is_pydantic(type(value)):
        return value.model_dump(mode="json", by_alias=True)
    return {name: getattr(value, name) for name in field_names(type(value))}
