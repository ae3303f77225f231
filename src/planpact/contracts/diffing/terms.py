"""Terms: expressions over nothing but the context before a macrostep, and its event's payload.

Terms that are written alike are one object. So two machines that hold the same term hold the same
value, whatever the data.
"""

import ast
import copy
from collections.abc import Mapping
from typing import Any

from planpact.contracts.checking.specialising import Expressions
from planpact.contracts.checking.symbolic.schemas import Schemas, named, of_member
from planpact.contracts.model import Contract, Event, Machine
from planpact.documents.values import compact
from planpact.expressions.kinds import BOOLEAN, EVERY, INTEGER, LIST, NUMBER, STRING, Kinds, kind_of
from planpact.expressions.parsing import names_in
from planpact.expressions.references import Path, path_of, references

MAX_TERM_SIZE, MAX_TERM_DEPTH = 1000, 60
"""In nodes. Assignments that feed each other can double a term at each step."""

Term = ast.expr
Context = Mapping[str, Term]


class TooIntricate(Exception):
    """A macrostep does more with its data than can be followed."""


class Terms:
    """What may be taken for granted of the data is what the schemas of `machine` say."""

    def __init__(self, contract: Contract, machine: Machine) -> None:
        self.schemas = Schemas(contract.definitions)
        self.expressions = Expressions(machine)
        self._machine = machine
        self._made: dict[tuple[Any, ...], Term | None] = {}
        self._reads: dict[int, list[str] | None] = {}
        """The names of the context that each node reads; None if it reads the whole."""
        self._constants: dict[str, Term] = {}

    def variable(self, name: str) -> Term:
        return self._shared(ast.Attribute(ast.Name("context", ast.Load()), name, ast.Load()))

    def constant(self, value: Any) -> Term:
        if (text := compact(value)) not in self._constants:
            self._constants[text] = self._shared(_written(value))
        return self._constants[text]

    def of(self, node: ast.expr, context: Context) -> Term:
        """`node` reads only data, and must be kept alive by the caller."""
        if id(node) not in self._reads:
            paths = [each.path for each in references(node) if each.path[0] == "context"]
            self._reads[id(node)] = [it[1] for it in paths] if all(it[1:] for it in paths) else None
        names = context if (read := self._reads[id(node)]) is None else read
        if (key := (id(node), *names, *map(context.get, names))) not in self._made:
            tree = _Substitute(context).visit(copy.deepcopy(node))
            self._made[key] = self._shared(tree) if _is_small(tree) else None
        if (term := self._made[key]) is None:
            raise TooIntricate
        return term

    def is_constant(self, term: Term) -> bool:
        return not self.expressions.about(term)[1]

    def value(self, constant: Term) -> Any:
        """Raises ExpressionError where an instance would."""
        return self.expressions.about(constant)[2]({})

    def equality(self, one: Term, other: Term) -> Term:
        made: Term = self.expressions.once(
            (id(one), "==", id(other)), ast.Compare(one, [ast.Eq()], [other])
        )
        return made

    def may_read_defaults(self, term: Term, event: Event | None) -> bool:
        """Whether it reads a part of the payload that a default could fill in, or add to."""
        paths = (each.path for each in references(term) if each.path[0] == "payload")
        plain = BOOLEAN | NUMBER | STRING
        return any(not (self._at(path, event) or EVERY) <= plain for path in paths)

    def kinds(self, term: Term, event: Event | None) -> Kinds | None:
        """Those that its value may have. None unless it is certain to have a value."""
        if path := path_of(term):
            return self._at(path, event)
        if isinstance(term, ast.Constant):
            return frozenset([kind_of(term.value)])
        operands = (it for it in ast.iter_child_nodes(term) if isinstance(it, ast.expr))
        found = [self.kinds(each, event) for each in operands]
        parts = [each for each in found if each is not None]
        if len(parts) < len(found):
            return None
        kinds: Kinds = frozenset().union(*parts)
        match term:
            case ast.List():
                return LIST
            case ast.BoolOp() | ast.UnaryOp(ast.Not()) if kinds <= BOOLEAN:
                return BOOLEAN
            case ast.IfExp() if parts[0] <= BOOLEAN:
                return parts[1] | parts[2]
            case ast.UnaryOp(ast.USub()) if kinds <= NUMBER:
                return kinds
            case ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult()) if kinds <= INTEGER:
                return INTEGER
            case ast.Compare(ops=[ast.Eq() | ast.NotEq()]):
                return BOOLEAN
            case ast.Compare(ops=[ast.In() | ast.NotIn()]) if parts[1] <= LIST:
                return BOOLEAN
            case ast.Compare(ops=ops) if not any(isinstance(it, ast.In | ast.NotIn) for it in ops):
                return BOOLEAN if kinds <= NUMBER or kinds <= STRING else None
        return None

    def _at(self, path: Path, event: Event | None) -> Kinds | None:
        if path[0] == "context" and path[1:] and path[1] in self._machine.context:
            key, rest = self._machine.context[path[1]].schema, path[2:]
        elif path[0] == "payload" and event and event.payload:
            key, rest = event.payload, path[1:]
        else:
            return None
        schemas = [self.schemas.definitions[key]]
        for name in rest:
            nodes = self.schemas.nodes(schemas)
            if self.schemas.kinds(schemas) != {"object"} or name not in named(nodes, "required"):
                return None
            schemas = [*of_member(nodes, name)]
        return self.schemas.kinds(schemas)

    def _shared(self, tree: ast.expr) -> Term:
        made: Term = self.expressions.once(ast.dump(tree), tree)
        return made


def _written(value: Any) -> ast.expr:
    if isinstance(value, Mapping):
        return ast.Dict([*map(ast.Constant, value)], [*map(_written, value.values())])
    if isinstance(value, list | tuple):
        return ast.List([*map(_written, value)], ast.Load())
    return ast.Constant(value)


def _is_small(tree: ast.AST) -> bool:
    level, size = [tree], 0
    for _ in range(MAX_TERM_DEPTH):
        if (size := size + len(level)) > MAX_TERM_SIZE:
            return False
        if not (level := [child for each in level for child in ast.iter_child_nodes(each)]):
            return True
    return False


class _Substitute(ast.NodeTransformer):
    def __init__(self, context: Context) -> None:
        self._context = context

    def visit(self, node: ast.AST) -> Any:
        match node:
            case ast.Attribute(ast.Name("context"), name) if name in self._context:
                return self._context[name]
            case ast.Subscript(ast.Name("context"), ast.Constant(str(it))) if it in self._context:
                return self._context[it]
            case ast.Name("context"):
                return ast.Dict([*map(ast.Constant, self._context)], [*self._context.values()])
            case ast.comprehension(target) if names_in(target) & {"context", "payload"}:
                raise TooIntricate
        return self.generic_visit(node)
