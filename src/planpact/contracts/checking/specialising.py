"""A statechart's expressions, with what the search knows put in, so that only data is left."""

import ast
import copy
from collections.abc import Iterable, Mapping
from typing import Any

from planpact.contracts.model import DATA, Machine
from planpact.expressions.evaluation import Evaluator, evaluator
from planpact.expressions.parsing import names_in


class Expressions:
    """What is worked out once for each expression. Equal parts of scripts are one object."""

    def __init__(self, machine: Machine) -> None:
        self._data = machine.builtins & DATA
        self._facts: dict[int, tuple[ast.expr, frozenset[str], Evaluator]] = {}
        self._made: dict[Any, Any] = {}

    def about(self, node: ast.expr) -> tuple[ast.expr, frozenset[str], Evaluator]:
        """Itself, the names that it reads, and its evaluator."""
        if (known := self._facts.get(id(node))) is None:
            known = self._facts[id(node)] = node, _free_names(node), evaluator(node)
        return known

    def reads_data(self, node: ast.expr) -> bool:
        return not self._data.isdisjoint(self.about(node)[1])

    def once(self, key: Any, part: Any) -> Any:
        return self._made.setdefault(key, part)

    def specialised(
        self, node: ast.expr, scope: Mapping[str, Any], kept: Iterable[str]
    ) -> ast.expr:
        """With values in place of its names, but for the data and those that are `kept`."""
        names = sorted(self.about(node)[1].difference(self._data, kept))
        values = {name: scope[name] for name in names}
        if "active" in values and (asked := _asked_of_active(node)) is not None:
            values["active"] = [each for each in values["active"] if each in asked]
        if (key := (id(node), repr(values))) not in self._made:
            tree = _Substitute(values).visit(copy.deepcopy(node))
            self._made[key] = self.once(ast.dump(tree), tree)
        tree_made: ast.expr = self._made[key]
        return tree_made

    def atom(self, node: ast.expr) -> tuple[ast.expr, bool]:
        """One spelling for a comparison and its opposite, and whether this is the opposite."""
        if (key := (id(node), "atom")) not in self._made:
            atom, is_opposite = node, False
            if isinstance(node, ast.Compare) and len(node.ops) == 1:
                sides, (op, is_swapped, is_opposite) = (
                    [node.left, *node.comparators],
                    _FORMS[type(node.ops[0])],
                )
                left, right = (
                    sorted(sides, key=ast.dump)
                    if op is ast.Eq
                    else sides[:: -1 if is_swapped else 1]
                )
                atom = ast.Compare(left, [op()], [right])
            self._made[key] = self.once(ast.dump(atom), atom), is_opposite
        found: tuple[ast.expr, bool] = self._made[key]
        return found


_FORMS: dict[type, tuple[type[ast.cmpop], bool, bool]] = {
    ast.Eq: (ast.Eq, False, False),
    ast.NotEq: (ast.Eq, False, True),
    ast.Lt: (ast.Lt, False, False),
    ast.GtE: (ast.Lt, False, True),
    ast.Gt: (ast.Lt, True, False),
    ast.LtE: (ast.Lt, True, True),
    ast.In: (ast.In, False, False),
    ast.NotIn: (ast.In, False, True),
}
"""Each comparison as another, perhaps with its sides swapped, and perhaps negated."""


def _free_names(node: ast.AST) -> frozenset[str]:
    match node:
        case ast.Name(name):
            return frozenset([name])
        case ast.Call(_, arguments):
            return frozenset().union(*map(_free_names, arguments))
        case ast.ListComp(generators=loops) | ast.DictComp(generators=loops):
            inner = frozenset().union(*map(_free_names, ast.iter_child_nodes(node)))
            bound = {name for each in loops for name in names_in(each.target)}
            return inner - bound | _free_names(loops[0].iter)
    return frozenset().union(*map(_free_names, ast.iter_child_nodes(node)))


def _asked_of_active(node: ast.expr) -> set[Any] | None:
    """The states that it asks about; None if it reads `active` in some other way."""
    asked = []
    for each in ast.walk(node):
        match each:
            case ast.Compare(ast.Constant(name), [ast.In() | ast.NotIn()], [ast.Name("active")]):
                asked.append(name)
    uses = sum(isinstance(each, ast.Name) and each.id == "active" for each in ast.walk(node))
    return set(asked) if len(asked) == uses else None


class _Substitute(ast.NodeTransformer):
    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = values

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id not in self._values:
            return node
        if isinstance(value := self._values[node.id], list):
            return ast.List([*map(ast.Constant, value)], ast.Load())
        return ast.Constant(value)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        node.args = [*map(self.visit, node.args)]
        return node

    def visit_ListComp(self, node: ast.ListComp | ast.DictComp) -> ast.AST:
        first = self.visit(node.generators[0].iter)
        bound = {name for each in node.generators for name in names_in(each.target)}
        _Substitute({k: v for k, v in self._values.items() if k not in bound}).generic_visit(node)
        node.generators[0].iter = first
        return node

    def visit_DictComp(self, node: ast.DictComp) -> ast.AST:
        return self.visit_ListComp(node)
