"""The value of an expression. Nothing is coerced: a condition is a boolean, and true is not 1."""

import ast
import operator
from collections.abc import Callable, Mapping
from typing import Any

from planpact.documents.problems import quote
from planpact.documents.values import same_value
from planpact.expressions.parsing import Expression, ExpressionError

_NUMERIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


def evaluate(expression: Expression, scope: Mapping[str, Any]) -> Any:
    return _value(expression.tree, scope)


def _value(node: ast.expr, scope: Mapping[str, Any]) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.Name(name):
            if name not in scope:
                raise ExpressionError(f"{quote(name)} is not known here")
            return scope[name]
        case ast.List(items):
            return [_value(item, scope) for item in items]
        case ast.BoolOp(op, operands):
            combine = all if isinstance(op, ast.And) else any
            return combine(_boolean(_value(operand, scope)) for operand in operands)
        case ast.UnaryOp(ast.Not(), operand):
            return not _boolean(_value(operand, scope))
        case ast.UnaryOp(ast.USub(), operand):
            return -_number(_value(operand, scope))
        case ast.BinOp(left, op, right):
            return _apply(op, _value(left, scope), _value(right, scope))
        case ast.IfExp(condition, chosen, otherwise):
            return _value(chosen if _boolean(_value(condition, scope)) else otherwise, scope)
        case ast.Compare(first, ops, rest):
            before = _value(first, scope)
            for comparison, operand in zip(ops, rest, strict=True):
                after = _value(operand, scope)
                if not _apply(comparison, before, after):
                    return False
                before = after
            return True
    raise ExpressionError(f"{quote(ast.unparse(node))} is not allowed in an expression")


def _apply(op: ast.operator | ast.cmpop, left: Any, right: Any) -> Any:
    if isinstance(op, ast.Eq | ast.NotEq):
        return same_value(left, right) == isinstance(op, ast.Eq)
    if isinstance(op, ast.In | ast.NotIn):
        if not isinstance(right, list):
            raise ExpressionError(f"expected a list after in, found {quote(right)}")
        return any(same_value(left, item) for item in right) == isinstance(op, ast.In)
    return _NUMERIC[type(op)](_number(left), _number(right))


def _boolean(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ExpressionError(f"expected true or false, found {quote(value)}")
    return value


def _number(value: Any) -> int | float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ExpressionError(f"expected a number, found {quote(value)}")
    return value
