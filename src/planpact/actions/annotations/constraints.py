"""The constraints that `Annotated` can carry.

annotated-types, pydantic and msgspec give them the same attributes, such as `gt` and `max_length`.
They are read by those names, so none of the three need be installed.
"""

import operator
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from functools import reduce
from re import search
from typing import Any, NamedTuple

_LIBRARIES = ("annotated_types", "msgspec")
_NUMBERS = ("integer", "number")


class _Rule(NamedTuple):
    holds: Callable[[Any, Any], object]
    wording: str
    keywords: dict[str, str]
    """For each JSON type whose schema can say it."""


def _is_multiple(value: Any, factor: Any) -> bool:
    """As the numbers are written, so that 0.3 is a multiple of 0.1."""
    if isinstance(value, float) or isinstance(factor, float):
        return Fraction(str(value)) % Fraction(str(factor)) == 0
    return not value % factor


def _has_zone(value: Any, zone: Any) -> bool:
    if zone is None or zone is False:
        return value.tzinfo is None
    return value.tzinfo is not None if zone is ... or zone is True else _is_in(value, zone)


def _is_in(value: Any, zone: Any) -> bool:
    """JSON carries only the offset, so that is what is compared."""
    from zoneinfo import ZoneInfo

    there = value.replace(tzinfo=ZoneInfo(zone) if isinstance(zone, str) else zone)
    return value.utcoffset() in (there.replace(fold=fold).utcoffset() for fold in (0, 1))


def _is_made_of(value: Any, flags: Any) -> bool:
    every = reduce(operator.or_, (each.value for each in flags.__members__.values()), 0)
    return not getattr(value, "value", value) & ~every


def _lengths(bound: str) -> dict[str, str]:
    return {"string": f"{bound}Length", "array": f"{bound}Items", "object": f"{bound}Properties"}


_RULES = {
    "gt": _Rule(operator.gt, "must be above {}", dict.fromkeys(_NUMBERS, "exclusiveMinimum")),
    "ge": _Rule(operator.ge, "must be at least {}", dict.fromkeys(_NUMBERS, "minimum")),
    "lt": _Rule(operator.lt, "must be below {}", dict.fromkeys(_NUMBERS, "exclusiveMaximum")),
    "le": _Rule(operator.le, "must be at most {}", dict.fromkeys(_NUMBERS, "maximum")),
    "multiple_of": _Rule(
        _is_multiple, "must be a multiple of {}", dict.fromkeys(_NUMBERS, "multipleOf")
    ),
    "min_length": _Rule(
        lambda it, least: len(it) >= least, "must have a length of at least {}", _lengths("min")
    ),
    "max_length": _Rule(
        lambda it, most: len(it) <= most, "must have a length of at most {}", _lengths("max")
    ),
    "pattern": _Rule(
        lambda it, pattern: search(pattern, it), "must match {}", {"string": "pattern"}
    ),
    "tz": _Rule(_has_zone, "must have {} time zone", {}),
    "of_flags": _Rule(_is_made_of, "must be a sum of the flags of {}", {}),
    "func": _Rule(lambda it, predicate: predicate(it), "must satisfy {}", {}),
}


class Constraint(NamedTuple):
    name: str
    limit: Any

    def keyword(self, json_type: Any) -> str | None:
        """None if a schema of that type cannot say it."""
        is_json = type(self.limit) in (int, str) or (
            type(self.limit) is float and abs(self.limit) < float("inf")
        )
        return _RULES[self.name].keywords.get(str(json_type)) if is_json else None

    def check(self, value: Any, *, must_apply: bool) -> None:
        """Unless it `must_apply`, it passes a value of another type: "all", beside integers."""
        rule, limit = _RULES[self.name], self.limit
        try:
            if rule.holds(value, limit):
                return
        except (TypeError, AttributeError, ArithmeticError):
            if not must_apply:
                return
        if self.name == "tz":
            limit = {None: "no", False: "no", True: "a", ...: "a"}.get(limit, f"the {limit}")
        raise ValueError(rule.wording.format(getattr(limit, "__qualname__", limit)))


def comes_from(item: object, *packages: str) -> bool:
    return any(each.__module__.partition(".")[0] in packages for each in type(item).__mro__)


def flattened(metadata: Iterable[Any]) -> Iterator[Any]:
    """With each group, such as `Interval` or pydantic's `Field`, replaced by what it holds."""
    for item in metadata:
        if getattr(item, "__is_annotated_types_grouped_metadata__", False):
            yield from flattened(item)
        elif is_field_info(item):
            yield from flattened(item.metadata)
        else:
            yield item


def is_field_info(item: object) -> bool:
    """Whether it is what `pydantic.Field` gives."""
    return comes_from(item, "pydantic") and hasattr(item, "default_factory")


def constraints_of(metadata: Iterable[Any]) -> Iterator[Constraint]:
    for item in metadata:
        if type(item).__name__ == "Not" and comes_from(item, "annotated_types"):
            yield Constraint("func", item)
        elif comes_from(item, *_LIBRARIES):
            # In annotated-types, a zone of None is itself a constraint: the time must be naive.
            yield from (
                Constraint(name, limit)
                for name in _RULES
                if (limit := getattr(item, name, None)) is not None
                or (name == "tz" and type(item).__name__ == "Timezone")
            )
