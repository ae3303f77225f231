"""What an expression reads from its scope, known without evaluating it."""

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from planpact.documents.problems import quote
from planpact.expressions.functions import DEFAULT

Path = tuple[str, ...]


class Reference(NamedTuple):
    path: Path
    """A name, and then the keys that are written out after it."""
    has_fallback: bool
    """It lies in the first argument of `default`."""
    tested: frozenset[Path]
    """The paths read by the conditions that decide whether it is evaluated."""


def references(tree: ast.expr) -> list[Reference]:
    return list(_within(tree, frozenset(), False, frozenset()))


def path_of(node: ast.expr) -> Path | None:
    """None unless the tree is a name followed by keys that are written out."""
    match node:
        case ast.Name(name):
            return (name,)
        case ast.Attribute(holder, key) | ast.Subscript(holder, ast.Constant(str(key))):
            start = path_of(holder)
            return start and (*start, key)
    return None


def written(path: Path) -> str:
    keys = (f".{key}" if key.isidentifier() else f"[{quote(key)}]" for key in path[1:])
    return path[0] + "".join(keys)


def _within(
    node: ast.expr, bound: frozenset[str], has_fallback: bool, tested: frozenset[Path]
) -> Iterator[Reference]:
    def read(parts: Iterable[ast.expr]) -> list[Reference]:
        return [it for part in parts for it in _within(part, bound, has_fallback, tested)]

    def condition(part: ast.expr) -> list[Reference]:
        nonlocal tested
        found = read([part])
        tested |= {each.path for each in found}
        return found

    if path := path_of(node):
        if path[0] not in bound:
            yield Reference(path, has_fallback, tested)
        return
    match node:
        case ast.Call(ast.Name(name), [wanted, fallback]) if name == DEFAULT:
            yield from _within(wanted, bound, True, tested)
            yield from read([fallback])
        case ast.Call(_, arguments):
            yield from read(arguments)
        case ast.IfExp(test, chosen, otherwise):
            yield from condition(test)
            yield from read([chosen, otherwise])
        case ast.BoolOp(_, operands):
            for operand in operands:
                yield from condition(operand)
        case ast.ListComp(generators=loops) | ast.DictComp(generators=loops):
            for loop in loops:
                yield from condition(loop.iter)
                bound |= {ast.unparse(loop.target)}
                for test in loop.ifs:
                    yield from condition(test)
            yield from read(_operands(node))
        case _:
            yield from read(_operands(node))


def _operands(node: ast.expr) -> Iterator[ast.expr]:
    return (each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr))
