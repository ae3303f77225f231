"""From text to a tree that holds only what the language allows."""

import ast
import math
import warnings

from attrs import frozen

from planpact.documents.problems import quote

MAX_LENGTH = 2000
MAX_NESTING = 32

_LITERALS = {"true": True, "false": False, "null": None}
_ALLOWED = (
    *(ast.Constant, ast.Name, ast.List, ast.Load, ast.IfExp),
    *(ast.BoolOp, ast.And, ast.Or, ast.UnaryOp, ast.Not, ast.USub),
    *(ast.BinOp, ast.Add, ast.Sub, ast.Mult),
    *(ast.Compare, ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.In, ast.NotIn),
)


class ExpressionError(ValueError):
    """An expression cannot be read, or has no value."""


@frozen
class Expression:
    text: str
    tree: ast.expr


def names_in(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def parse(text: str) -> Expression:
    if len(text) > MAX_LENGTH:
        raise ExpressionError(f"an expression may have at most {MAX_LENGTH} characters")
    try:
        with warnings.catch_warnings(action="error"):
            tree = ast.parse(" ".join(text.strip().splitlines()), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        reason = error.msg if isinstance(error, SyntaxError) else "it cannot be parsed"
        raise ExpressionError(f"{quote(text)} is not an expression: {reason}") from None
    _check(tree, tree, 0)
    return Expression(text, _Literals().visit(tree))


def _check(node: ast.AST, nearest: ast.expr, depth: int) -> None:
    nearest = node if isinstance(node, ast.expr) else nearest
    if depth > MAX_NESTING:
        raise ExpressionError(f"an expression may nest at most {MAX_NESTING} levels deep")
    for child in ast.iter_child_nodes(node):
        _check(child, nearest, depth + 1)
    if not isinstance(node, _ALLOWED) or (isinstance(node, ast.Constant) and not _is_json(node)):
        raise ExpressionError(f"{quote(ast.unparse(nearest))} is not allowed in an expression")


def _is_json(constant: ast.Constant) -> bool:
    value = constant.value
    if isinstance(value, float):
        return math.isfinite(value)
    return value is None or isinstance(value, int | str)


class _Literals(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(_LITERALS[node.id]) if node.id in _LITERALS else node
