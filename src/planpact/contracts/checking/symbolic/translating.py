"""A script as tests and assignments on cells, and the slice of them that a question needs."""

import ast
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from planpact.contracts.checking.scripts import Assign, Assume, Breaks, Receive, Script
from planpact.contracts.checking.symbolic import terms as t
from planpact.contracts.checking.symbolic.expressions import evaluate
from planpact.contracts.checking.symbolic.schemas import Schemas
from planpact.contracts.checking.symbolic.terms import FALSE, Term
from planpact.contracts.checking.symbolic.values import Encoder, Free, Record, Value
from planpact.contracts.model import Machine
from planpact.documents.problems import shorten
from planpact.expressions.parsing import spelling

_MAX_DEPTH = 400


class Step(NamedTuple):
    """A move that can be made if its tests hold. The cells that it does not update stay."""

    tests: tuple[Term, ...] = ()
    updates: tuple[tuple[Term, Term], ...] = ()

    def terms(self) -> list[Term]:
        return [*self.tests, *(value for _, value in self.updates)]

    def variables(self) -> list[Term]:
        return t.variables_of(self.terms())

    def size(self) -> int:
        return 1 + sum(len(t.parts_of(each)) for each in self.terms())

    def is_too_deep(self) -> bool:
        """z3 does not count the work that deep terms give it."""
        return any(each.depth > _MAX_DEPTH for each in self.terms())


SKIP = Step()


class Translation:
    """Of a script; or, with none, of the start of a run."""

    def __init__(
        self, machine: Machine, schemas: Schemas, codes: dict[str, int], script: Script | None
    ) -> None:
        self.script, self._machine = script, machine
        self.encoder = Encoder(schemas, codes)
        self._schemas = {n: schemas.definitions[it.schema] for n, it in machine.context.items()}
        self.tests: dict[Term, None] = {}
        self.last_tests: tuple[Term, ...] = ()
        """Those of its last assumption, which is the question if the script leads to a goal."""
        self.payload: Free | None = None
        self.given: dict[str, Free] = {}
        self._assigned: dict[str, Value] = {}
        self._after: dict[Term, Term] = {}
        self._scope: dict[str, Value] = {}
        if script is None:
            self._start()
        elif script:
            self._run(script)
        self.is_impossible = t.and_(*self.tests) is FALSE

    def _start(self) -> None:
        for name, each in self._machine.context.items():
            if each.has_default:
                self._assigned[name] = self.encoder.literal(each.default)
            else:
                given = Free(self.encoder, "input", (name,), [self._schemas[name]])
                self._assigned[name] = self.given[name] = given

    def _run(self, script: Script) -> None:
        before = {n: Free(self.encoder, "cell", (n,), [it]) for n, it in self._schemas.items()}
        self._scope["context"] = Record(before)
        has_received = False
        for instruction in script:
            match instruction:
                case Receive():
                    self._receive(instruction, is_first=not has_received)
                    has_received = True
                case Assume(test, holds):
                    value = self._value(test)
                    self._test(value.is_("boolean"))
                    self.last_tests = self._test(t.eq(value.part("truth"), t.constant(holds)))
                case Breaks(name, tree):
                    self.last_tests = self._test(t.not_(self._fits(name, self._value(tree), tree)))
                case Assign(trees):
                    values = {name: self._value(tree) for name, tree in trees.items()}
                    for name, value in values.items():
                        self._test(self._fits(name, value, trees[name]))
                    self._assigned |= values
                    self._scope["context"] = Record({**before, **self._assigned})

    def _receive(self, received: Receive, is_first: bool) -> None:
        event = self._machine.events[received.event]
        if event.payload and is_first:
            schema = self.encoder.schemas.definitions[event.payload]
            filled = self.encoder.schemas.filled_in(schema)
            self._scope["payload"] = self.payload = Free(
                self.encoder, "input", (), [schema], always=filled
            )
        self._scope |= {name: self.encoder.literal(it) for name, it in received.facts.items()}
        for name, each in event.derived.items():
            self._scope[name] = self._value(each.expression.tree)

    def _value(self, tree: ast.expr) -> Value:
        outcome = evaluate(self.encoder, tree, dict(self._scope))
        self._test(outcome.succeeds)
        return outcome.value

    def _fits(self, name: str, value: Value, tree: ast.expr) -> Term:
        about = f"whether {shorten(spelling(tree), 120)} fits the schema of {name}"
        with self.encoder.working_on(about):
            return self.encoder.fits(value, self._schemas[name])

    def _test(self, test: Term) -> tuple[Term, ...]:
        self.tests |= dict.fromkeys(parts := t.conjuncts(test))
        return parts

    def after(self, cell: Term) -> Term:
        """What a cell holds once the script has run."""
        (name, *path), part = cell.value
        if name not in self._assigned:
            return cell
        if cell not in self._after:
            value = self._assigned[name]
            for key in path:
                value = value.member(key)
            term = value.is_(part[3:]) if part.startswith("is ") else value.part(part)
            if term.sort != cell.sort:
                term = t.real(term) if cell.sort == "Real" else self.encoder.whole(term)[1]
            self._after[cell] = term
        return self._after[cell]

    def slice(self, cells: Collection[Term], wanted: Collection[Term], is_thorough: bool) -> Step:
        """Its updates of `cells`, its `wanted` tests, and all that shares a variable with those.

        If that is nothing, its other tests of the cells count only if it `is_thorough`.
        """
        if not self.tests and not self._assigned:
            return SKIP
        updates = tuple((it, new) for it in cells if (new := self.after(it)) is not it)
        kept = {each for each in self.tests if each in wanted}
        if updates or kept or is_thorough:
            kept |= {each for each in self.tests if not each.variables.isdisjoint(cells)}
        live = set[Term]().union(*(it.variables for it in (*kept, *(new for _, new in updates))))
        candidates = dict.fromkeys((*self.tests, *self.encoder.facts))
        while more := {
            each for each in candidates if each not in kept and not each.variables.isdisjoint(live)
        }:
            kept |= more
            live.update(*(each.variables for each in more))
        return Step(tuple(each for each in candidates if each in kept), updates)


def sliced(
    translations: Iterable[Translation], wanted: Collection[Term], is_thorough: bool = False
) -> tuple[Sequence[Term], Mapping[Translation, Step]]:
    """The cells that some tests depend on, and what each script does to those.

    Tests are only ever dropped, so what cannot happen in the slice cannot happen at all.
    """
    cells: dict[Term, None] = {}
    steps = dict.fromkeys(translations, SKIP)
    while True:
        steps = {each: each.slice(cells, wanted, is_thorough) for each in steps}
        read = (it for step in dict.fromkeys(steps.values()) for it in step.variables())
        if not (more := [it for it in read if it.op == "cell" and it not in cells]):
            return list(cells), steps
        cells |= dict.fromkeys(more)
