"""The value of an expression. Nothing is coerced: a condition is a boolean, and true is not 1."""

import ast
import operator
from collections.abc import Callable, Mapping
from typing import Any

from planpact.documents.problems import quote
from planpact.documents.values import same_value
from planpact.expressions.parsing import ExpressionError

Scope = Mapping[str, Any]
Evaluator = Callable[[Scope], Any]

_NUMERIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


def evaluator(node: ast.expr) -> Evaluator:
    """A function from a scope to the tree's value. The tree is walked once, here."""
    match node:
        case ast.Constant(value):
            return lambda scope: value
        case ast.Name(name):
            return _reader(name)
        case ast.List(items):
            parts = list(map(evaluator, items))
            return lambda scope: [part(scope) for part in parts]
        case ast.BoolOp(op, operands):
            return _short_circuit(list(map(evaluator, operands)), stop_at=isinstance(op, ast.Or))
        case ast.UnaryOp(ast.Not(), operand):
            inner = evaluator(operand)
            return lambda scope: not _boolean(inner(scope))
        case ast.UnaryOp(ast.USub(), operand):
            inner = evaluator(operand)
            return lambda scope: -_number(inner(scope))
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
            apply, first, second = _operation(op), evaluator(left), evaluator(right)
            return lambda scope: apply(first(scope), second(scope))
        case ast.Compare(left, ops, rest):
            links = zip(map(_operation, ops), map(evaluator, rest), strict=True)
            return _chain(evaluator(left), list(links))
        case ast.IfExp(condition, chosen, otherwise):
            test, first, second = map(evaluator, (condition, chosen, otherwise))
            return lambda scope: first(scope) if _boolean(test(scope)) else second(scope)
    raise ExpressionError(f"{quote(ast.unparse(node))} is not allowed in an expression")


def _reader(name: str) -> Evaluator:
    def read(scope: Scope) -> Any:
        try:
            return scope[name]
        except KeyError:
            raise ExpressionError(f"{quote(name)} is not known here") from None

    return read


def _short_circuit(operands: list[Evaluator], stop_at: bool) -> Evaluator:
    def combine(scope: Scope) -> bool:
        for operand in operands:
            if _boolean(operand(scope)) is stop_at:
                return stop_at
        return not stop_at

    return combine


def _chain(first: Evaluator, links: list[tuple[Callable[[Any, Any], Any], Evaluator]]) -> Evaluator:
    def compare(scope: Scope) -> bool:
        before = first(scope)
        for holds, operand in links:
            after = operand(scope)
            if not holds(before, after):
                return False
            before = after
        return True

    return compare


def _operation(op: ast.operator | ast.cmpop) -> Callable[[Any, Any], Any]:
    match op:
        case ast.Eq():
            return same_value
        case ast.NotEq():
            return lambda left, right: not same_value(left, right)
        case ast.In():
            return _is_in
        case ast.NotIn():
            return lambda left, right: not _is_in(left, right)
    apply = _NUMERIC[type(op)]
    return lambda left, right: apply(_number(left), _number(right))


def _is_in(value: Any, items: Any) -> bool:
    if not isinstance(items, list):
        raise ExpressionError(f"expected a list after in, found {quote(items)}")
    return any(same_value(value, item) for item in items)


def _boolean(value: Any) -> bool:
    if type(value) is not bool:
        raise ExpressionError(f"expected true or false, found {quote(value)}")
    return value


def _number(value: Any) -> int | float:
    if type(value) is int or type(value) is float:
        return value
    raise ExpressionError(f"expected a number, found {quote(value)}")
