"""The functions. Each is pure, and its signature serves both the checker and the evaluator."""

import json
import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from planpact.documents.json_text import parse_json
from planpact.documents.problems import quote
from planpact.documents.syntax import BadSyntax
from planpact.documents.values import NotJson, Snapshot
from planpact.expressions.errors import ExpressionError
from planpact.expressions.kinds import BOOLEAN, EVERY, INTEGER, LIST, NUMBER, OBJECT, STRING, Kinds
from planpact.expressions.operations import Meter, expect, number
from planpact.expressions.times import format_time_ms, parse_time_ms

_DECIMAL = re.compile(r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?")
_MAX_DIGITS = 100
_TIME_COST = 10


class Function(NamedTuple):
    apply: Callable[..., Any]
    """Takes the meter, then the arguments, which are of the kinds that it declares."""
    parameters: tuple[Kinds, ...]
    result: Kinds
    optional: int = 0
    """How many of the last parameters may be left out."""
    takes_items: Kinds = EVERY
    """What a list that is its first argument may hold."""
    gives_items: Kinds | None = None
    """What the list that it gives holds. None is what its first argument does."""
    takes_several: bool = False
    """Several arguments stand for a list of them."""


def as_text(meter: Meter, value: Any) -> str:
    """A string as it is, and any other value as JSON."""
    if isinstance(value, str):
        return value
    meter.weigh(value)
    return json.dumps(value, ensure_ascii=False)


def _sum(meter: Meter, items: list[Any]) -> int | float:
    try:
        # Exact, where `sum` rounds differently from one version of Python to the next.
        exact = any(isinstance(each, float) for each in items)
        return meter.number(math.fsum(items) if exact else sum(items))
    except OverflowError:
        raise ExpressionError("the number is too large") from None


def _sorted(meter: Meter, items: list[Any]) -> list[Any]:
    meter.weigh(items)
    if items:
        kinds = STRING if isinstance(items[0], str) else NUMBER
        for each in items:
            expect(each, kinds, " like the first item")
    return sorted(items)


def _extreme(choose: Callable[[list[Any]], Any]) -> Callable[[Meter, list[Any]], Any]:
    def apply(meter: Meter, items: list[Any]) -> Any:
        if not items:
            raise ExpressionError(f"{choose.__name__} is given an empty list")
        return choose(_sorted(meter, items))

    return apply


def _round(meter: Meter, value: float, digits: float | None = None) -> int | float:
    if digits is not None and abs(digits) > _MAX_DIGITS:
        raise ExpressionError(f"round keeps at most {_MAX_DIGITS} digits")
    return meter.number(round(value) if digits is None else round(value, int(digits)))


def _read_number(meter: Meter, value: Any) -> int | float:
    if not isinstance(value, str):
        return number(value)
    meter.scan_text(len(value))
    text = value.strip()
    if len(text) > _MAX_DIGITS or not _DECIMAL.fullmatch(text):
        raise ExpressionError(f"{quote(value)} is not a number")
    return int(text) if text.lstrip("+-").isdigit() else meter.number(float(text))


def _int(meter: Meter, value: Any) -> int | float:
    found = _read_number(meter, value)
    if isinstance(value, str) and isinstance(found, float):
        raise ExpressionError(f"{quote(value)} is not an integer", "Read it with float(...).")
    return meter.number(int(found))


def _range(meter: Meter, first: float, second: float | None = None) -> list[int]:
    start, stop = (0, int(first)) if second is None else (int(first), int(second))
    meter.spend(max(0, stop - start))
    return list(range(start, stop))


def _listed(take: Callable[[Any], Any]) -> Callable[[Meter, dict[str, Any]], list[Any]]:
    def apply(meter: Meter, members: dict[str, Any]) -> list[Any]:
        meter.spend(len(members))
        return list(take(members))

    return apply


def _join(meter: Meter, items: list[str], separator: str = "") -> str:
    meter.make_text(sum(map(len, items)) + len(separator) * len(items))
    return separator.join(items)


def _split(meter: Meter, text: str, separator: str | None = None) -> list[str]:
    if separator == "":
        raise ExpressionError("split is given an empty separator")
    meter.make_text(len(text))
    parts = text.split(separator, int(meter.left) + 1)
    meter.spend(len(parts))
    return parts


def _replace(meter: Meter, text: str, old: str, new: str) -> str:
    meter.make_text(len(text) + text.count(old) * len(new))
    return text.replace(old, new)


def _of_text(method: Callable[..., Any]) -> Callable[..., Any]:
    def apply(meter: Meter, text: str, *others: str) -> Any:
        meter.make_text(len(others[0] if others else text))
        return method(text, *others)

    return apply


def _parse_json(meter: Meter, text: str) -> Any:
    meter.make_text(len(text))
    meter.spend(2 * sum(map(text.count, ",:[{")))  # Each value but the whole follows one of these.
    try:
        return Snapshot(parse_json(text)).value
    except BadSyntax as error:
        reason = error.reason + (f" of line {error.line}" if "column" in error.reason else "")
    except NotJson as error:
        reason = error.reason
    raise ExpressionError(f"parse_json cannot read {quote(text)}: {reason}")


def _parse_time(meter: Meter, text: str) -> int:
    meter.spend(_TIME_COST)
    meter.scan_text(len(text))
    try:
        return parse_time_ms(text)
    except ValueError as error:
        raise ExpressionError(str(error)) from None


def _format_time(meter: Meter, ms: float) -> str:
    meter.spend(_TIME_COST)
    try:
        return format_time_ms(int(ms))
    except ValueError as error:
        raise ExpressionError(str(error)) from None


def _merge(meter: Meter, objects: list[dict[str, Any]]) -> dict[str, Any]:
    meter.spend(sum(map(len, objects)))
    return {key: member for each in objects for key, member in each.items()}


_ORDERED = NUMBER | STRING

FUNCTIONS = {
    "len": Function(lambda _, sized: len(sized), (LIST | STRING | OBJECT,), INTEGER),
    "sum": Function(_sum, (LIST,), NUMBER, takes_items=NUMBER),
    "min": Function(_extreme(min), (LIST,), _ORDERED, takes_items=_ORDERED, takes_several=True),
    "max": Function(_extreme(max), (LIST,), _ORDERED, takes_items=_ORDERED, takes_several=True),
    "any": Function(lambda _, items: any(items), (LIST,), BOOLEAN, takes_items=BOOLEAN),
    "all": Function(lambda _, items: all(items), (LIST,), BOOLEAN, takes_items=BOOLEAN),
    "sorted": Function(_sorted, (LIST,), LIST, takes_items=_ORDERED),
    "range": Function(_range, (INTEGER, INTEGER), LIST, optional=1, gives_items=INTEGER),
    "keys": Function(_listed(dict.keys), (OBJECT,), LIST, gives_items=STRING),
    "values": Function(_listed(dict.values), (OBJECT,), LIST, gives_items=EVERY),
    "abs": Function(lambda _, value: abs(value), (NUMBER,), NUMBER),
    "round": Function(_round, (NUMBER, INTEGER), NUMBER, optional=1),
    "int": Function(_int, (_ORDERED,), INTEGER),
    "float": Function(lambda meter, value: float(_read_number(meter, value)), (_ORDERED,), NUMBER),
    "str": Function(as_text, (EVERY,), STRING),
    "join": Function(_join, (LIST, STRING), STRING, optional=1, takes_items=STRING),
    "split": Function(_split, (STRING, STRING), LIST, optional=1, gives_items=STRING),
    "replace": Function(_replace, (STRING, STRING, STRING), STRING),
    "lower": Function(_of_text(str.lower), (STRING,), STRING),
    "upper": Function(_of_text(str.upper), (STRING,), STRING),
    "strip": Function(_of_text(str.strip), (STRING,), STRING),
    "startswith": Function(_of_text(str.startswith), (STRING, STRING), BOOLEAN),
    "endswith": Function(_of_text(str.endswith), (STRING, STRING), BOOLEAN),
    "merge": Function(_merge, (LIST,), OBJECT, takes_items=OBJECT, takes_several=True),
    "parse_json": Function(_parse_json, (STRING,), EVERY),
    "parse_time": Function(_parse_time, (STRING,), INTEGER),
    "format_time": Function(_format_time, (INTEGER,), STRING),
}
DEFAULT = "default"
"""Not in the table: its first argument may have no value, and its second may not be evaluated."""


def call(name: str, arguments: list[Any], meter: Meter) -> Any:
    function = FUNCTIONS[name]
    for argument, kinds in zip(arguments, function.parameters, strict=False):
        expect(argument, kinds, f" for {name}")
    if function.takes_items is not EVERY:
        meter.spend(len(arguments[0]))
        for item in arguments[0]:
            expect(item, function.takes_items, f" in the list for {name}")
    return function.apply(meter, *arguments)
