"""The operators, over JSON values. Nothing is coerced: true is not 1, and 1 is not a condition."""

import ast
import math
import operator
from collections.abc import Callable
from itertools import islice
from typing import Any

from planpact.documents.problems import did_you_mean, quote, shorten
from planpact.documents.values import MAX_INTEGER, MIN_INTEGER
from planpact.expressions.errors import ExpressionError, Missing
from planpact.expressions.kinds import INTEGER, LIST, OBJECT, STRING, Kinds, describe_kinds, kind_of

MAX_WORK = 2_000_000
"""About a second. A unit is an operation, an item of a list, or 16 characters of new text."""
_KEYS_COMPARED = 200


class Meter:
    """The work that is left. Whatever is made must be paid for first, so it bounds memory too."""

    __slots__ = ("left",)

    def __init__(self, limit: float = MAX_WORK) -> None:
        self.left = limit

    def spend(self, units: int) -> None:
        self.left -= units
        if self.left < 0:
            raise ExpressionError(f"it takes more than the limit of {MAX_WORK:,} operations")

    def make_text(self, length: int) -> None:
        self.spend(length // 16)

    def scan_text(self, length: int) -> None:
        self.spend(length // 128)

    def weigh(self, value: Any) -> None:
        """Pays for writing a value out. Shared parts count each time that they appear."""
        if isinstance(value, str):
            self.make_text(len(value))
        elif isinstance(value, list | dict):
            self.spend(len(value))
            for part in (*value, *value.values()) if isinstance(value, dict) else value:
                self.weigh(part)

    def number(self, value: int | float) -> int | float:
        if isinstance(value, float):
            if not math.isfinite(value):
                raise ExpressionError("the number is too large")
        elif not MIN_INTEGER <= value <= MAX_INTEGER and self is not UNMETERED:
            raise ExpressionError("the integer does not fit in 64 bits")
        return value


UNMETERED = Meter(math.inf)
"""For a machine's guards, which have no loops, and must agree with the Python made from them."""

Operation = Callable[[Any, Any, Meter], Any]


def expect(value: Any, kinds: Kinds, role: str = "") -> Any:
    if kind_of(value) not in kinds:
        raise ExpressionError(f"expected {describe_kinds(kinds)}{role}, found {quote(value)}")
    return value


def boolean(value: Any) -> bool:
    if type(value) is not bool:
        raise ExpressionError(f"expected true or false, found {quote(value)}")
    return value


def number(value: Any) -> int | float:
    if type(value) is int or type(value) is float:
        return value
    raise ExpressionError(f"expected a number, found {quote(value)}")


def part_of(holder: Any, key: Any, name: object) -> Any:
    """A member or an item of `holder`, which a message calls `name`."""
    if isinstance(key, str):
        if isinstance(holder, dict):
            try:
                return holder[key]
            except KeyError:
                raise _KeyNotFound(f"{name} has no key {quote(key)}", holder, key) from None
    elif isinstance(holder, list | str):
        if -len(holder) <= expect(key, INTEGER, " as an index") < len(holder):
            return holder[int(key)]
        raise Missing(f"{name} has no item {key}; its length is {len(holder)}")
    error = Missing if holder is None else ExpressionError
    raise error(f"{name} is {quote(holder)}, so {quote(key)} cannot be read from it")


class _KeyNotFound(Missing):
    """Its advice is costly, and is worked out only if no `default` catches it."""

    def __init__(self, reason: str, holder: dict[str, Any], key: str) -> None:
        super().__init__(reason)
        self._holder, self._key = holder, key

    def __str__(self) -> str:
        keys = [shorten(name, 80) for name in islice(self._holder, _KEYS_COMPARED)]
        listed = shorten(f"It has {', '.join(keys) or 'none'}.", 300)
        return f"{self.reason}. {did_you_mean(self._key, keys) or listed}"


def equal(left: Any, right: Any, meter: Meter) -> bool:
    if isinstance(left, str):
        meter.scan_text(len(left))
    elif isinstance(left, list):
        if not isinstance(right, list) or len(left) != len(right):
            return False
        meter.spend(2 * len(left))
        return all(equal(one, other, meter) for one, other in zip(left, right, strict=True))
    elif isinstance(left, dict):
        if not isinstance(right, dict) or len(left) != len(right):
            return False
        meter.spend(2 * len(left))
        return all(key in right and equal(left[key], right[key], meter) for key in left)
    return (type(left) is bool) is (type(right) is bool) and bool(left == right)


def _contains(value: Any, holder: Any, meter: Meter) -> bool:
    if isinstance(holder, list):
        meter.spend(len(holder))
        return any(equal(value, item, meter) for item in holder)
    expect(holder, LIST | STRING | OBJECT, " after in")
    meter.scan_text(len(expect(value, STRING, " before in")))
    meter.scan_text(len(holder) if isinstance(holder, str) else 0)
    return value in holder


def _add(left: Any, right: Any, meter: Meter) -> Any:
    if isinstance(left, str):
        meter.make_text(len(left) + len(expect(right, STRING, " to add to a string")))
    elif isinstance(left, list):
        meter.spend(len(left) + len(expect(right, LIST, " to add to a list")))
    else:
        return meter.number(number(left) + number(right))
    return left + right


def _arithmetic(apply: Callable[[Any, Any], Any]) -> Operation:
    def calculate(left: Any, right: Any, meter: Meter) -> Any:
        try:
            return meter.number(apply(number(left), number(right)))
        except ZeroDivisionError:
            raise ExpressionError("it divides by zero") from None

    return calculate


def _ordering(holds: Callable[[Any, Any], Any]) -> Operation:
    def compare(left: Any, right: Any, meter: Meter) -> Any:
        if isinstance(left, str):
            meter.scan_text(len(left))
            return holds(left, expect(right, STRING, " to compare with a string"))
        return holds(number(left), number(right))

    return compare


OPERATIONS: dict[type, Operation] = {
    ast.Add: _add,
    ast.Sub: _arithmetic(operator.sub),
    ast.Mult: _arithmetic(operator.mul),
    ast.Div: _arithmetic(operator.truediv),
    ast.FloorDiv: _arithmetic(operator.floordiv),
    ast.Mod: _arithmetic(operator.mod),
    ast.Eq: equal,
    ast.NotEq: lambda left, right, meter: not equal(left, right, meter),
    ast.Lt: _ordering(operator.lt),
    ast.LtE: _ordering(operator.le),
    ast.Gt: _ordering(operator.gt),
    ast.GtE: _ordering(operator.ge),
    ast.In: _contains,
    ast.NotIn: lambda left, right, meter: not _contains(left, right, meter),
}
