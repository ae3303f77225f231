"""The questions that are put to z3. Only this module imports it.

Work is counted in z3's own units, `rlimit`, and each question has a fresh context. So a verdict
depends neither on the speed of the computer nor on what was asked before.
"""

import heapq
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import partial
from typing import Any

import z3

from planpact.contracts.checking.symbolic import terms as t
from planpact.contracts.checking.symbolic.graphs import GOAL, Automaton, Edge
from planpact.contracts.checking.symbolic.terms import FALSE, ONE, TRUE, ZERO, Term
from planpact.contracts.checking.symbolic.translating import Step
from planpact.documents.values import MAX_INTEGER

Model = dict[Term, Term]
Word = list[Step]
"""The steps of a run after its start."""

_QUICK, _FULL = 300_000, 2_000_000
"""Units of work. A million take about a second."""
_DEPTHS = (*range(1, 13), 16, 24, 32, 48, 64, 96, 128)
_MAX_UNROLLED = 30_000
_MAX_EXPLORED, _MAX_SOLVED = 60_000, 500
_MAX_POLISHED = 40


class OutOfWork(Exception):
    """The solver has reached its limit."""


class Budget:
    """The work that is left for one question."""

    def __init__(self, units: int = 6_000_000) -> None:
        self.left = units


class _Solver:
    """z3's solver, for terms."""

    def __init__(self, limit: int, budget: Budget | None = None) -> None:
        self._context = z3.Context()
        self._solver = z3.SimpleSolver(ctx=self._context)
        self._solver.set(ctrl_c=False)  # Else it takes Ctrl-C for a limit, and the check goes on.
        self._budget = budget or Budget(limit)
        self._limit, self._used = min(limit, self._budget.left), 0
        self._names: dict[Term, str] = {}
        self._model: Any = None

    def _name(self, variable: Term) -> str:
        return self._names.setdefault(variable, f"v{len(self._names)}")

    def _read(self, term: Term) -> Any:
        declared = (f"(declare-const {self._name(it)} {it.sort})" for it in t.variables_of([term]))
        text = f"{''.join(declared)}(assert {t.smtlib(term, self._name)})"
        return z3.parse_smt2_string(text, ctx=self._context)[0]

    def add(self, *terms: Term) -> None:
        self._solver.add(self._read(t.and_(*terms)))

    def allows(self, *assumptions: Term) -> bool:
        if self._used >= self._limit:
            raise OutOfWork
        self._solver.set("rlimit", self._limit - self._used)
        verdict = self._solver.check(*map(self._read, assumptions))
        used = _work_of(self._solver)
        self._budget.left, self._used = self._budget.left - (used - self._used), used
        if verdict == z3.unknown:
            raise OutOfWork
        if verdict == z3.sat:
            self._model = self._solver.model()
        return bool(verdict == z3.sat)

    def prefer(self, wish: Term) -> bool:
        """Adds it, if it can hold with all that is there."""
        if is_possible := self.allows(wish):
            self.add(wish)
        return is_possible

    def value(self, variable: Term) -> Term:
        """In the last model."""
        if variable.is_constant:
            return variable
        make = {"Bool": z3.Bool, "Int": z3.Int, "Real": z3.Real}[variable.sort]
        found = self._model.eval(make(self._name(variable), self._context), model_completion=True)
        if variable.sort == "Bool":
            return t.constant(z3.is_true(found))
        return t.constant(found.as_long() if variable.sort == "Int" else found.as_fraction())

    def blamed(self, assumptions: Iterable[Term]) -> list[Term]:
        """Those of the last assumptions, all variables, that cannot hold together."""
        core = {each.decl().name() for each in self._solver.unsat_core()}
        return [each for each in assumptions if self._name(each) in core]


def _work_of(solver: Any) -> int:
    statistics = solver.statistics()
    is_counted = "rlimit count" in statistics.keys()  # noqa: SIM118  (It is no mapping.)
    return int(statistics.get_key_value("rlimit count")) if is_counted else 0


def may_hold(tests: Sequence[Term]) -> bool:
    solver = _Solver(_QUICK)
    solver.add(*tests)
    try:
        return solver.allows()
    except OutOfWork:
        return True


def find_word(automaton: Automaton, budget: Budget) -> Word | None:
    """A short run to the goal, or None for a proof that there is none. It may raise OutOfWork."""
    horn = partial(horn_clauses, automaton, budget)
    attempts = (
        partial(horn, _QUICK),
        partial(horn, _QUICK, is_global=True),
        partial(_explore, automaton, budget),
        partial(_explore, automaton, budget, is_greedy=True),
        partial(horn, _FULL),
        partial(unroll, automaton, budget, _DEPTHS[-1]),
        partial(horn, _FULL, is_global=True),
    )
    for attempt in attempts:
        try:
            return attempt()
        except OutOfWork:
            continue
    raise OutOfWork


def horn_clauses(
    automaton: Automaton,
    budget: Budget,
    limit: int = _QUICK,
    is_global: bool = False,
) -> Word | None:
    """Spacer seeks, for each state, what is always true of the cells there."""
    if (limit := min(limit, budget.left)) <= 0:
        raise OutOfWork
    cells, names = automaton.cells, dict[Term, str]()

    def name(variable: Term) -> str:
        return names.setdefault(variable, f"v{len(names)}")

    def at(state: int, values: Iterable[Term]) -> str:
        if state == GOAL or not cells:
            return "goal" if state == GOAL else f"s{state}"
        return f"(s{state} {' '.join(map(name, values))})"

    def rule(label: str, source: str, step: Step, target: int) -> str:
        new = {cell: _at(cell, 1) for cell, _ in step.updates}
        body = t.and_(*step.tests, *(t.eq(new[cell], value) for cell, value in step.updates))
        head = at(target, (new.get(cell, cell) for cell in cells))
        return f"(rule (=> (and {source} {t.smtlib(body, name)}) {head}) {label})"

    rules = [rule("start", "true", automaton.start, 0)]
    for number, (source, step, target) in enumerate(automaton.edges):
        rules.append(rule(f"e{number}", at(source, cells), step, target))
    states = {0, *(it for edge in automaton.edges for it in (edge.source, edge.target))} - {GOAL}
    sorts = " ".join(each.sort for each in cells)
    lines = [
        "(declare-rel goal ())",
        *(f"(declare-rel s{state} ({sorts}))" for state in sorted(states)),
        *(f"(declare-var {text} {variable.sort})" for variable, text in names.items()),
        *rules,
        "(query goal)",
    ]
    engine = z3.Fixedpoint(ctx=z3.Context(rlimit=limit))
    engine.set(engine="spacer", ctrl_c=False)
    engine.set("spacer.global", is_global)
    for rewriting in "slice", "inline_linear", "inline_eager", "subsumption_checker":
        engine.set(f"xform.{rewriting}", False)  # They would hide which rules a run takes.
    query = engine.parse_string("\n".join(lines))[0]
    try:
        verdict = engine.query(query)
    except z3.Z3Exception:  # That is how this engine says that it has reached its limit.
        verdict = z3.unknown
    budget.left -= _work_of(engine)
    if verdict == z3.unknown:
        raise OutOfWork
    if verdict == z3.unsat:
        return None
    labels = reversed(engine.get_rule_names_along_trace())
    run = [automaton.edges[int(each[1:])] for each in labels if each[1:].isdecimal()]
    if [0, *(each.target for each in run)] != [*(each.source for each in run), GOAL]:
        raise OutOfWork  # Rules were merged, so another method must find the run.
    return [each.step for each in run]


def _at(variable: Term, depth: int) -> Term:
    return t.variable("input", (variable, depth), variable.sort)


def _timed(term: Term, depth: int) -> Term:
    return t.substitute(term, {each: _at(each, depth) for each in term.variables})


def _moved(step: Step, cells: Sequence[Term], depth: int) -> Term:
    """That the cells after `depth` are what the step makes of them."""
    new = dict(step.updates)
    return t.and_(*(t.eq(_at(it, depth + 1), _timed(new.get(it, it), depth)) for it in cells))


def unroll(automaton: Automaton, budget: Budget, most: int) -> Word:
    """The shortest run, if it has few steps, or a longer one of at most `most`."""
    cells = automaton.cells

    def flag(*name: object) -> Term:
        return t.variable("guess", name, "Bool")

    def taken(step: Step, depth: int) -> Term:
        return t.and_(*(_timed(it, depth) for it in step.tests), _moved(step, cells, depth))

    solver, size = _Solver(_FULL // 2, budget), 0
    solver.add(taken(automaton.start, 0))
    layers: list[list[Edge]] = [[]]
    states, ends = {0}, []
    for depth in range(1, most + 1):
        layers.append(edges := [each for each in automaton.edges if each.source in states])
        steps = dict.fromkeys(each.step for each in edges)
        size += len(edges) + sum(each.size() + len(cells) for each in steps)
        if not edges or size > _MAX_UNROLLED:
            break
        ways: dict[int, list[Term]] = {}
        for source, step, target in edges:
            is_there = flag(source, depth - 1) if depth > 1 else TRUE
            ways.setdefault(target, []).append(t.and_(is_there, flag(step, depth)))
        solver.add(
            *(t.implies(flag(step, depth), taken(step, depth)) for step in steps),
            *(t.implies(flag(state, depth), t.or_(*it)) for state, it in ways.items()),
        )
        states = set(ways)
        ends += [depth] if GOAL in states else []
        if depth not in (*_DEPTHS, most) or not ends:
            continue
        if solver.allows(t.or_(*(flag(GOAL, each) for each in ends))):
            word, state = [], GOAL
            last = next(each for each in ends if solver.value(flag(GOAL, each)) is TRUE)
            for back in range(last, 0, -1):
                state, step, _ = next(
                    it
                    for it in layers[back]
                    if it.target == state
                    and solver.value(flag(it.step, back)) is TRUE
                    and (back == 1 or solver.value(flag(it.source, back - 1)) is TRUE)
                )
                word.append(step)
            return word[::-1]
        ends = []
    raise OutOfWork


def _explore(automaton: Automaton, budget: Budget, is_greedy: bool = False) -> Word:
    """Runs the automaton on real values, which finds long runs that only count.

    Breadth first, it goes on from a place only if some cell has a value that is new in that state.
    If it `is_greedy`, it goes on from wherever the tests of a last step are closest to holding.
    """
    solver = _Solver(_FULL // 4, budget)
    models: dict[Term, Model | None] = {TRUE: {}, FALSE: None}

    def result(step: Step, values: Model) -> Model | None:
        test = t.and_(*(t.substitute(each, values) for each in step.tests))
        if test not in models:
            if len(models) > _MAX_SOLVED:
                raise OutOfWork
            models[test] = _highest(solver, test)
        if (model := models[test]) is None:
            return None
        known = {it: _plain(it) for _, new in step.updates for it in new.variables} | values | model
        return values | {cell: t.substitute(new, known) for cell, new in step.updates}

    def distance(values: Model) -> Any:
        return min(sum(_distance(it, values) for it in each.tests) for each in last_steps)

    leaving: dict[int, list[Edge]] = {}
    for edge in automaton.edges:
        leaving.setdefault(edge.source, []).append(edge)
    last_steps = list(dict.fromkeys(it.step for it in automaton.edges if it.target == GOAL))
    sizes = {each.step: each.step.size() for each in automaton.edges}
    first = result(automaton.start, {})
    waiting: list[tuple[Any, int, int, Model, Any]] = (
        [] if first is None else [(0, 0, 0, first, ())]
    )
    seen: set[object] = set()
    work = 0
    while waiting and work < _MAX_EXPLORED:
        _, _, state, values, trail = heapq.heappop(waiting)
        for _, step, target in leaving.get(state, ()):
            work += sizes[step]
            if (after := result(step, values)) is None:
                continue
            if target == GOAL:
                word = [step]
                while trail:
                    step, trail = trail
                    word.append(step)
                return word[::-1]
            parts = [frozenset(after.items())] if is_greedy else [(), *after.items()]
            marks = {(target, each) for each in parts}
            if not marks <= seen and all(abs(it.value) <= MAX_INTEGER for it in after.values()):
                seen |= marks
                work += sum(sizes[each] for each in last_steps) if is_greedy else 0
                rank = distance(after) if is_greedy else 0
                heapq.heappush(waiting, (rank, work, target, after, (step, trail)))
    raise OutOfWork


def _distance(test: Term, values: Model) -> Any:
    """How far a comparison of numbers is from holding."""
    if t.substitute(test, values) is not FALSE:
        return 0
    atom = test.args[0] if test.op == "not" else test
    sides = [t.substitute(each, values) for each in atom.args if atom.op in ("=", "<=")]
    is_known = sides and all(each.is_constant for each in sides)
    return 1 + abs(sides[0].value - sides[1].value) if is_known else 1


def _plain(variable: Term) -> Term:
    return {"Bool": TRUE, "Int": ONE, "Real": t.real(ONE)}[variable.sort]


def _highest(solver: _Solver, test: Term) -> Model | None:
    """A model; if it can be, one whose numbers are at their upper bounds."""
    bounds = (it.args for it in t.conjuncts(test) if it.op == "<=" and it.args[1].is_constant)
    for wanted in dict.fromkeys((t.and_(test, *(t.eq(*each) for each in bounds)), test)):
        if solver.allows(wanted):
            return {each: solver.value(each) for each in t.variables_of([test])}
    return None


class Run:
    """The values along one sequence of steps, the first of which is the start."""

    def __init__(self, steps: Sequence[Step], budget: Budget) -> None:
        budget.left = max(budget.left, _QUICK)  # A run that was found at the limit is still tried.
        self._solver = _Solver(_FULL, budget)
        self._tests: dict[Term, Term] = {}
        self._locals: list[Model] = []
        self._values: list[Model] = []
        values: Model = {}
        formulas = []
        for depth, step in enumerate(steps):
            own = {it: _at(it, depth) for it in step.variables() if it.op != "cell"}
            self._locals.append(own)
            self._values.append(known := values | own)
            for test in step.tests:
                switch = t.variable("guess", ("test", test), "Bool")
                self._tests[switch] = test
                formulas.append(t.implies(switch, t.substitute(test, known)))
            values = dict(values)
            for cell, new in step.updates:
                values[cell] = value = t.substitute(new, known)
                if value.args:
                    values[cell] = _at(cell, depth + 1)
                    formulas.append(t.eq(values[cell], value))
        self._solver.add(*formulas)

    def obstacles(self) -> list[Term]:
        """Tests that cannot all hold. With none, the run is possible."""
        if self._solver.allows(*self._tests):
            self._solver.add(*self._tests)
            return []
        return [self._tests[each] for each in self._solver.blamed(self._tests)]

    def models(self, hints: Sequence[Iterable[Term]]) -> list[Model]:
        """For each step of a possible run, values that follow its hints, and are small."""
        wishes = [
            t.substitute(hint, known)
            for known, own in zip(self._values, hints, strict=True)
            for hint in own
            if hint.variables <= known.keys()
        ]
        numbers = []
        for variable, timed in (pair for own in self._locals for pair in own.items()):
            part = variable.value[-1] if isinstance(variable.value, tuple) else None
            if part == "text":
                wishes.append(t.lt(timed, ZERO))
            elif part in ("number", "size"):
                numbers.append(timed)
        try:
            self._prefer_each(wishes)
            self._make_small(numbers)
        except OutOfWork:
            pass  # The last model is as real, if less tidy.
        return [{it: self._solver.value(each[it]) for it in each} for each in self._values]

    def _prefer_each(self, wishes: Sequence[Term]) -> None:
        if wishes and not self._solver.prefer(t.and_(*wishes)) and len(wishes) > 1:
            self._prefer_each(wishes[: len(wishes) // 2])
            self._prefer_each(wishes[len(wishes) // 2 :])

    def _make_small(self, numbers: Sequence[Term]) -> None:
        solver = self._solver
        if solver.prefer(t.and_(*(t.eq(each, ONE) for each in numbers))):
            return
        self._prefer_each([t.le(ONE, each) for each in numbers])
        for bound in map(t.constant, (2, 10, 100, 1000, 10**6, 2**53)):
            if solver.prefer(t.and_(*(_is_within(each, bound) for each in numbers))):
                break
        for number in numbers[:_MAX_POLISHED]:
            low, high = -1, int(abs(solver.value(number).value)) + 1
            while high - low > 1:
                middle = (low + high) // 2
                is_enough = solver.prefer(_is_within(number, t.constant(middle)))
                low, high = (low, middle) if is_enough else (middle, high)
            tidy = (
                t.constant(it * (high - Fraction(less, 2))) for less in (0, 1) for it in (1, -1)
            )
            any(solver.prefer(t.eq(number, each)) for each in tidy)


def _is_within(number: Term, bound: Term) -> Term:
    return t.and_(t.le(t.neg(bound), number), t.le(number, bound))
