"""Draws annotations, each with a strategy for its values."""

import collections
import dataclasses
import enum
import ipaddress
import itertools
import operator
import types
import typing
from collections import abc
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from functools import partial, reduce
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, NamedTuple, NewType, TypeVar
from uuid import UUID

import annotated_types as at
import attrs
import pydantic
import typing_extensions
from hypothesis import strategies as st
from pydantic.alias_generators import to_camel

T = TypeVar("T")


class Drawn(NamedTuple):
    annotation: Any
    values: st.SearchStrategy
    json_type: str
    """Two members of a union that share one cannot always be told apart."""
    hashable: bool = True
    suits_pydantic: bool = True

    def __repr__(self):
        return repr(self.annotation)


class Colour(enum.Enum):
    RED = "red"
    GREEN = "green"


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2


class Corner(enum.Enum):
    TOP = (0, 1)
    END = (1, 1)


class Access(enum.Flag):
    READ = 1
    WRITE = 4


class Sku(str):
    pass


INTEGERS = st.integers(-(2**63), 2**63)
TEXTS = st.text(max_size=4) | st.sampled_from(["${{ x }}", "1", "null"])
ZONES = st.sampled_from([None, UTC, timezone(timedelta(hours=-3, minutes=-30))])
DECIMALS = st.decimals(-(10**9), 10**9, places=3)
DAY = date(2000, 1, 1)

KEYS = [
    Drawn(str, TEXTS, "string"),
    Drawn(int, INTEGERS, "number"),
    Drawn(bool, st.booleans(), "boolean"),
    Drawn(Colour, st.sampled_from(Colour), "string"),
    Drawn(UUID, st.uuids(), "string"),
    Drawn(date, st.dates(), "string"),
    Drawn(NewType("Count", int), INTEGERS, "number"),
    Drawn(Literal["a", "b"], st.sampled_from("ab"), "string"),
    Drawn(pydantic.PositiveInt, st.integers(1, 99), "number"),
    Drawn(Level, st.sampled_from(Level), "number"),
]
LEAVES = [
    *KEYS,
    Drawn(float, st.floats(allow_nan=False, allow_infinity=False), "number"),
    Drawn(type(None), st.none(), "null"),
    Drawn(datetime, st.datetimes(timezones=ZONES), "string"),
    Drawn(time, st.times(timezones=ZONES), "string"),
    Drawn(timedelta, st.timedeltas(timedelta(days=-9999), timedelta(days=9999)), "string"),
    Drawn(Decimal, DECIMALS, "string"),
    Drawn(Path, st.sampled_from([Path("a/b"), Path("/é")]), "string"),
    Drawn(ipaddress.IPv4Address, st.ip_addresses(v=4), "string"),
    Drawn(bytes, st.binary(max_size=5), "string", suits_pydantic=False),
    Drawn(Fraction, st.fractions(), "string", suits_pydantic=False),
    Drawn(Sku, TEXTS.map(Sku), "string", suits_pydantic=False),
    Drawn(Corner, st.sampled_from(Corner), "array", suits_pydantic=False),
    Drawn(Access, st.sampled_from([0, 1, 4, 5]).map(Access), "number", suits_pydantic=False),
    Drawn(Literal[Colour.RED], st.just(Colour.RED), "string", suits_pydantic=False),
    Drawn(Annotated[str, at.Len(1, 3), "a note"], st.text(min_size=1, max_size=3), "string"),
    Drawn(Annotated[date, at.Ge(DAY)], st.dates(DAY), "string"),
    Drawn(Annotated[str, pydantic.Field(pattern="^a")], TEXTS.map("a".__add__), "string"),
    Drawn(pydantic.AwareDatetime, st.datetimes(timezones=st.just(UTC)), "string"),
    Drawn(pydantic.HttpUrl, st.just(pydantic.HttpUrl("https://example.com/a")), "string"),
]
_numbers = itertools.count()


def holding(annotation, values, json_type, parts, hashable=False, suits_pydantic=True):
    return Drawn(
        annotation,
        values,
        json_type,
        hashable and all(each.hashable for each in parts),
        suits_pydantic and all(each.suits_pydantic for each in parts),
    )


@st.composite
def collection(draw, inner):
    item = draw(inner)
    forms = [(list, list), (abc.Sequence, tuple), (tuple, tuple), (abc.Iterable, list)]
    forms += [(collections.deque, collections.deque), (abc.MutableSequence, list)]
    forms += [(set, set), (frozenset, frozenset), (abc.Set, frozenset)] * item.hashable
    origin, make = draw(st.sampled_from(forms))
    annotation = origin[(item.annotation, ...) if origin is tuple else item.annotation]
    values = st.lists(item.values, max_size=3).map(make)
    is_abstract = origin.__module__ == "collections.abc"
    return holding(annotation, values, "array", [item], make in (tuple, frozenset), not is_abstract)


@st.composite
def mapping(draw, inner):
    key, member = draw(st.sampled_from(KEYS)), draw(inner)
    origin = draw(st.sampled_from([dict, abc.Mapping, collections.OrderedDict]))
    values = st.dictionaries(key.values, member.values, max_size=3)
    values = values.map(origin if origin is not abc.Mapping else dict)
    return holding(origin[key.annotation, member.annotation], values, "object", [key, member])


@st.composite
def positions(draw, inner):
    items = draw(st.lists(inner, min_size=1, max_size=3))
    values = st.tuples(*(each.values for each in items))
    if draw(st.booleans()):
        return holding(tuple[*(it.annotation for it in items)], values, "array", items, True)
    cls = NamedTuple("Row", [(f"f{n}", each.annotation) for n, each in enumerate(items)])
    return holding(cls, values.map(cls._make), "array", items, True)


@st.composite
def union(draw, inner):
    single = inner.filter(lambda it: it.json_type != "union")
    members = draw(st.lists(single, min_size=2, max_size=3, unique_by=lambda it: it.json_type))
    annotation = typing.Union[*(each.annotation for each in members)]
    values = reduce(operator.or_, (each.values for each in members))
    # In a set, 1 would be True. And pydantic may take a number for a time or a Decimal.
    is_clear = not {"number", "string"} <= {each.json_type for each in members}
    return holding(annotation, values, "union", members, hashable=False, suits_pydantic=is_clear)


@st.composite
def alias(draw, inner):
    it = draw(inner)
    made = typing_extensions.TypeAliasType(f"Many{next(_numbers)}", list[T], type_params=(T,))
    return holding(made[it.annotation], st.lists(it.values, max_size=2), "array", [it])


def as_dataclass(name, fields):
    return dataclasses.make_dataclass(name, fields.items())


def as_attrs(name, fields):
    return attrs.make_class(name, {key: attrs.field(type=it) for key, it in fields.items()})


def as_generic(name, fields):
    (first, annotation), *rest = fields.items()
    return dataclasses.make_dataclass(name, [(first, T), *rest], bases=(Generic[T],))[annotation]


def as_child_of_generic(name, fields):
    return types.new_class(name, (as_generic(f"Base{name}", fields),))


def as_filled_later(name, fields):
    """Its last field is not an argument of its constructor."""
    *others, (last, annotation) = fields.items()
    late = last, annotation, dataclasses.field(init=False, default=None)
    return dataclasses.make_dataclass(name, [*others, late])


def as_model(name, fields, field=lambda _: ..., computed=False, **config):
    defined = {key: (it, field(key)) for key, it in fields.items()}
    body = {"model_config": pydantic.ConfigDict(**config)}
    if computed:
        body["size"] = pydantic.computed_field(property(lambda _: 1), return_type=int)
    return pydantic.create_model(
        name, __base__=type("Base", (pydantic.BaseModel,), body), **defined
    )


def as_pydantic_dataclass(name, fields):
    return pydantic.dataclasses.dataclass(as_dataclass(name, fields))


def written_as(key):
    return pydantic.Field(serialization_alias=key.upper())


OURS = [as_dataclass, as_attrs, as_generic, as_child_of_generic, as_filled_later, typing.TypedDict]
PYDANTICS = [
    as_model,
    as_pydantic_dataclass,
    partial(as_model, field=written_as),
    partial(as_model, field=written_as, computed=True, extra="forbid"),
    partial(as_model, field=lambda key: pydantic.Field(validation_alias=f"{key}_in")),
    partial(as_model, alias_generator=to_camel),
]


def instance(cls, make, values):
    if make is as_filled_later:
        *others, (last, value) = sorted(values.items())
        made = cls(**dict(others))
        setattr(made, last, value)
        return made
    is_model = isinstance(cls, type) and issubclass(cls, pydantic.BaseModel)
    return cls.model_validate(values, by_name=True) if is_model else cls(**values)


@st.composite
def record(draw, inner):
    parts = draw(st.lists(inner, min_size=1, max_size=3))
    make = draw(st.sampled_from(OURS + PYDANTICS * all(it.suits_pydantic for it in parts)))
    fields = {f"field_{letter}": each for letter, each in zip("abc", parts, strict=False)}
    cls = make(f"Class{next(_numbers)}", {key: each.annotation for key, each in fields.items()})
    values = st.fixed_dictionaries({key: each.values for key, each in fields.items()})
    suits = make in (*PYDANTICS, as_dataclass, as_generic)
    return holding(cls, values.map(partial(instance, cls, make)), "object", parts, False, suits)


@st.composite
def annotations(draw, depth):
    kinds = [None, collection, mapping, positions, union, alias, record, record]
    kind = draw(st.sampled_from(kinds)) if depth else None
    return draw(kind(annotations(depth - 1)) if kind else st.sampled_from(LEAVES))


def payloads():
    """Classes with fields, whose annotations nest up to three deep."""
    return record(annotations(3))
