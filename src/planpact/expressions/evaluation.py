"""The value of an expression. A tree is walked once, into closures."""

import ast
from collections.abc import Callable, Iterator
from copy import copy
from typing import Any

from planpact.documents.problems import quote, shorten
from planpact.expressions.errors import ExpressionError, Missing
from planpact.expressions.functions import DEFAULT, call
from planpact.expressions.kinds import INTEGER, LIST, STRING
from planpact.expressions.operations import (
    OPERATIONS,
    UNMETERED,
    Meter,
    Operation,
    boolean,
    expect,
    number,
    part_of,
)
from planpact.expressions.parsing import spelling

Scope = dict[str, Any]
Evaluator = Callable[[Any], Any]
Metered = Callable[[Scope, Meter], Any]

_CAUGHT_ERROR_COST = 10


def evaluator(node: ast.expr) -> Evaluator:
    """For a machine's expressions."""
    value_in = metered(node)
    return lambda scope: value_in(scope, UNMETERED)


def metered(node: ast.expr) -> Metered:
    """A function from a scope to the tree's value. It raises ExpressionError, and nothing else."""
    match node:
        case ast.Constant(value):
            return lambda scope, meter: value
        case ast.Name(name):
            return _reader(name)
        case ast.Attribute(holder, name):
            return _part(holder, lambda scope, meter: name)
        case ast.Subscript(holder, ast.Slice(lower, upper)):
            return _slice(holder, lower, upper)
        case ast.Subscript(holder, key):
            return _part(holder, metered(key))
        case ast.List(items):
            parts = list(map(metered, items))
            return lambda scope, meter: [part(scope, meter) for part in parts]
        case ast.Dict(keys, values):
            pairs = [(metered(k), metered(v)) for k, v in zip(keys, values, strict=True) if k]
            return lambda scope, meter: {
                expect(key(scope, meter), STRING, " as a key"): member(scope, meter)
                for key, member in pairs
            }
        case ast.BoolOp(op, operands):
            return _short_circuit(list(map(metered, operands)), stop_at=isinstance(op, ast.Or))
        case ast.UnaryOp(ast.Not(), operand):
            inner = metered(operand)
            return lambda scope, meter: not boolean(inner(scope, meter))
        case ast.UnaryOp(ast.USub(), operand):
            inner = metered(operand)
            return lambda scope, meter: meter.number(-number(inner(scope, meter)))
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
            apply, first, second = OPERATIONS[type(op)], metered(left), metered(right)
            return lambda scope, meter: apply(first(scope, meter), second(scope, meter), meter)
        case ast.Compare(left, ops, rest):
            links = [(OPERATIONS[type(op)], metered(it)) for op, it in zip(ops, rest, strict=True)]
            return _chain(metered(left), links)
        case ast.IfExp(condition, chosen, otherwise):
            test, first, second = map(metered, (condition, chosen, otherwise))
            return lambda scope, meter: (first if boolean(test(scope, meter)) else second)(
                scope, meter
            )
        case ast.Call(ast.Name(name), arguments):
            parts = list(map(metered, arguments))
            if name == DEFAULT:
                return _default(*parts)
            return lambda scope, meter: call(name, [part(scope, meter) for part in parts], meter)
        case ast.ListComp(element):
            each, item = _loops(node), metered(element)
            return lambda scope, meter: [item(it, meter) for it in each(scope, meter)]
        case ast.DictComp(key, element):
            each, label, item = _loops(node), metered(key), metered(element)
            return lambda scope, meter: {
                expect(label(it, meter), STRING, " as a key"): item(it, meter)
                for it in each(scope, meter)
            }
    raise ExpressionError(f"{quote(spelling(node))} is not allowed in an expression")


def _reader(name: str) -> Metered:
    def read(scope: Scope, meter: Meter) -> Any:
        try:
            return scope[name]
        except KeyError:
            raise ExpressionError(f"{quote(name)} is not known here") from None

    return read


def _part(holder: ast.expr, key: Metered) -> Metered:
    whole, name = metered(holder), _Name(holder)
    return lambda scope, meter: part_of(whole(scope, meter), key(scope, meter), name)


class _Name:
    """What a message calls a value. Few are ever needed, so each is spelt on first use."""

    __slots__ = ("_node", "_text")

    def __init__(self, node: ast.expr) -> None:
        self._node, self._text = node, ""

    def __str__(self) -> str:
        self._text = self._text or shorten(spelling(self._node), 200)
        return self._text


def _slice(holder: ast.expr, lower: ast.expr | None, upper: ast.expr | None) -> Metered:
    whole = metered(holder)
    ends = [metered(each) if each else None for each in (lower, upper)]

    def cut(scope: Scope, meter: Meter) -> Any:
        value = expect(whole(scope, meter), LIST | STRING, " to take a part of")
        start, stop = (
            int(expect(end(scope, meter), INTEGER, " as an index")) if end else None for end in ends
        )
        length = len(range(len(value))[start:stop])
        meter.make_text(length) if isinstance(value, str) else meter.spend(length)
        return value[start:stop]

    return cut


def _short_circuit(operands: list[Metered], stop_at: bool) -> Metered:
    def combine(scope: Scope, meter: Meter) -> bool:
        for operand in operands:
            if boolean(operand(scope, meter)) is stop_at:
                return stop_at
        return not stop_at

    return combine


def _chain(first: Metered, links: list[tuple[Operation, Metered]]) -> Metered:
    def compare(scope: Scope, meter: Meter) -> bool:
        before = first(scope, meter)
        for holds, operand in links:
            after = operand(scope, meter)
            if not holds(before, after, meter):
                return False
            before = after
        return True

    return compare


def _default(wanted: Metered, fallback: Metered) -> Metered:
    def choose(scope: Scope, meter: Meter) -> Any:
        try:
            value = wanted(scope, meter)
        except Missing:
            meter.spend(_CAUGHT_ERROR_COST)
            value = None
        return fallback(scope, meter) if value is None else value

    return choose


def _loops(node: ast.ListComp | ast.DictComp) -> Callable[[Scope, Meter], Iterator[Scope]]:
    """The scope of each item that a comprehension keeps. Its variables shadow any other name."""
    loops = [
        (ast.unparse(each.target), metered(each.iter), list(map(metered, each.ifs)))
        for each in node.generators
    ]
    # The source of the first loop is worked out once; all else may be, for each item.
    cost = _operations(node) - _operations(node.generators[0].iter)

    def bindings(level: int, scope: dict[str, Any], meter: Meter) -> Iterator[Scope]:
        name, source, conditions = loops[level]
        items = expect(source(scope, meter), LIST, " after in")
        meter.spend(cost * len(items))
        for scope[name] in items:
            if not all(boolean(holds(scope, meter)) for holds in conditions):
                continue
            if level + 1 < len(loops):
                yield from bindings(level + 1, scope, meter)
            else:
                yield scope

    return lambda scope, meter: bindings(0, copy(scope), meter)


def _operations(tree: ast.expr) -> int:
    return sum(isinstance(each, ast.expr) for each in ast.walk(tree))
