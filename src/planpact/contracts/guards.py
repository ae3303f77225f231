"""Typing a machine's expressions, so that each has a value in every configuration.

A well-typed guard means the same in the expression language as in the Python generated from it.
"""

import ast
from collections.abc import Iterator, Mapping

from planpact.contracts.model import Fact
from planpact.documents.problems import did_you_mean, quote
from planpact.expressions.errors import ExpressionError
from planpact.expressions.parsing import Expression, parse

BOOLEAN, INTEGER, TEXT = "true or false", "an integer", "text"

Domains = Mapping[str, tuple[Fact, ...] | None]
"""Each name that may be read, with a fact's values, or None for a counter."""


def parse_typed(text: str, expected: str, domains: Domains) -> Expression:
    expression = parse(text)
    _expect(expression.tree, expected, domains)
    return expression


def parse_fact(text: str, domains: Domains) -> tuple[Expression, tuple[Fact, ...]]:
    """With the values that it may have. It reads only facts, and so has only so many."""
    expression = parse(text)
    if _type_of(expression.tree, domains) == TEXT:
        return expression, tuple(dict.fromkeys(_texts(expression.tree, domains)))
    _expect(expression.tree, BOOLEAN, domains)
    return expression, (False, True)


def _texts(node: ast.expr, domains: Domains) -> Iterator[Fact]:
    match node:
        case ast.IfExp(_, chosen, otherwise):
            yield from _texts(chosen, domains)
            yield from _texts(otherwise, domains)
        case ast.Name(name):
            yield from domains[name] or ()
        case ast.Constant(str(text)):
            yield text


def _expect(node: ast.expr, expected: str, domains: Domains) -> str:
    found = _type_of(node, domains)
    if found != expected:
        raise ExpressionError(f"{ast.unparse(node)} is {found}, where {expected} is needed")
    return found


def _type_of(node: ast.expr, domains: Domains) -> str:
    match node:
        case ast.Constant(bool()):
            return BOOLEAN
        case ast.Constant(int()):
            return INTEGER
        case ast.Constant(str()):
            return TEXT
        case ast.Name(name) if name in domains:
            values = domains[name]
            return INTEGER if values is None else _type_of(ast.Constant(values[0]), domains)
        case ast.Name(name):
            known = ", ".join(domains) or "nothing"
            advice = did_you_mean(name, domains) or ""
            raise ExpressionError(f"{quote(name)} is not known; this can read {known}. {advice}")
        case ast.BoolOp(_, operands):
            for operand in operands:
                _expect(operand, BOOLEAN, domains)
            return BOOLEAN
        case ast.UnaryOp(op, operand):
            return _expect(operand, BOOLEAN if isinstance(op, ast.Not) else INTEGER, domains)
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult(), right):
            return _expect(right, _expect(left, INTEGER, domains), domains)
        case ast.IfExp(condition, chosen, otherwise):
            _expect(condition, BOOLEAN, domains)
            return _expect(otherwise, _type_of(chosen, domains), domains)
        case ast.Compare(first, ops, rest):
            for left, comparison, right in zip([first, *rest], ops, rest, strict=False):
                _check_comparison(left, comparison, right, domains)
            return BOOLEAN
    raise ExpressionError(f"{ast.unparse(node)} cannot be used here in a machine")


def _check_comparison(left: ast.expr, op: ast.cmpop, right: ast.expr, domains: Domains) -> None:
    if isinstance(op, ast.In | ast.NotIn):
        if not isinstance(right, ast.List):
            raise ExpressionError(f"write out the list after in, in place of {ast.unparse(right)}")
        _type_of(left, domains)
        for item in right.elts:
            _check_comparison(left, ast.Eq(), item, domains)
    elif isinstance(op, ast.Eq | ast.NotEq):
        _expect(right, _type_of(left, domains), domains)
        for name, value in (left, right), (right, left):
            if isinstance(name, ast.Name) and isinstance(value, ast.Constant):
                values = domains[name.id]
                if values is not None and value.value not in values:
                    options = ", ".join(map(quote, values))
                    raise ExpressionError(
                        f"{name.id} is never {quote(value.value)}; it is one of {options}"
                    )
    else:
        _expect(right, _expect(left, INTEGER, domains), domains)
