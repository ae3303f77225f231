"""Whether some values take a run through a graph of scripts to a goal.

1. Each script becomes tests and assignments in linear arithmetic. What is not modelled is a guess
   that the solver may make either way, so the formulas allow every real run.
2. Only the data that the goal depends on is kept. Most scripts then do nothing, and the graph
   shrinks to a small automaton.
3. z3 proves that no run of the automaton reaches the goal, or gives one that does.
4. That run is tried with all of its tests. If some of them stop it, they are kept too, and the
   question is asked again from step 2.
5. Its scripts are run on real values by the expression evaluator. Only then is it a witness.

So a proof rests on steps 1 to 3, each of which can only add runs. A witness rests on step 5 alone.
"""

import importlib.util
from collections.abc import Mapping, Sequence, Set
from typing import TYPE_CHECKING, Any, NamedTuple

from planpact.contracts.checking.scripts import (
    Answer,
    Arc,
    Assign,
    Assume,
    Breaks,
    Receive,
    Script,
    Unknown,
    Witness,
)
from planpact.contracts.checking.symbolic.arithmetic import correct_products
from planpact.contracts.checking.symbolic.examples import Examples, as_read
from planpact.contracts.checking.symbolic.graphs import MAX_EDGES, Automaton, Graph, Steps, coarsest
from planpact.contracts.checking.symbolic.schemas import Schemas
from planpact.contracts.checking.symbolic.terms import Term
from planpact.contracts.checking.symbolic.translating import SKIP, Translation, sliced
from planpact.contracts.model import Contract, Machine
from planpact.expressions.errors import ExpressionError
from planpact.expressions.evaluation import evaluator

if TYPE_CHECKING:
    from planpact.contracts.checking.symbolic.solving import Budget

MAX_ARCS = 2_000_000
MAX_SCRIPTS = 5000
_LARGE = 2000
"""With more arcs than this, it pays to try for a proof that ignores the states."""
_MAX_TURNS = 16
_MAX_SHORTENED = 12

_NO_SOLVER = Unknown(
    "the solver is not installed", "Install it with: pip install 'planpact[prove]'"
)
_AT_LIMIT = Unknown(
    "the solver reached its limit",
    "An invariant that says how the numbers relate, or tighter bounds in their schemas, may help.",
)
_TOO_LARGE = Unknown(
    f"the data depends on too many moves: the limits are {MAX_EDGES:,} moves that matter to it, "
    f"{MAX_SCRIPTS:,} different ones, and {MAX_ARCS:,} in all",
    "Lower the counters' bounds, or split the machine.",
)
_TOO_DEEP = Unknown("one event changes a value more than a hundred times")
_NO_EXAMPLE = Unknown(
    "the checker could not make up real values for a run that may exist",
    "If a schema has a pattern or alternatives, give it examples.",
)


class _Refinement(NamedTuple):
    """A path is no run, and the solver will see that once it has these tests."""

    tests: list[Term]
    otherwise: Unknown | None = None
    """What to say if that is still not enough."""


class Prover:
    def __init__(self, contract: Contract, machine: Machine) -> None:
        self._machine, self._schemas = machine, Schemas(contract.definitions)
        self._has_solver = importlib.util.find_spec("z3") is not None
        self._codes: dict[str, int] = {}
        self._start = Translation(machine, self._schemas, self._codes, None)
        # By the id of a script. A translation holds its script, so the id is not used again.
        self._translations: dict[int, Translation] = {}
        self._possible: dict[int, bool] = {}

    def find_run(self, arcs: Sequence[Arc], goals: Set[int]) -> Answer:
        try:
            return self._find_run(arcs, goals)
        except RecursionError:
            return _TOO_DEEP

    def _find_run(self, arcs: Sequence[Arc], goals: Set[int]) -> Answer:
        if 0 in goals:
            return self._witness(arcs, [], [{}]) or _NO_EXAMPLE
        last = {id(script): script for _, script, target in arcs if target in goals}
        last = {key: script for key, script in last.items() if self._is_possible(script)}
        if not last:
            return None
        if len(arcs) > MAX_ARCS or len(scripts := {id(it[1]): it[1] for it in arcs}) > MAX_SCRIPTS:
            return _TOO_LARGE
        for name, each in self._machine.context.items():
            if each.has_default and not self._fits(each.schema, each.default):
                return Unknown(f"the default of {name} breaks its schema")
        usable = {
            key: translation
            for key, script in scripts.items()
            if not (translation := self._translated(script)).is_impossible
            and self._possible.get(key, True)
        }
        wanted = {test for key in last for test in self._translations[key].last_tests}
        if len(arcs) > _LARGE and self._holds_in_any_state(arcs, goals, usable, wanted):
            return None
        if not (graph := Graph(arcs, goals, usable.keys())).size:
            return None
        if not self._has_solver:
            path = graph.path([], dict.fromkeys(graph.scripts, SKIP))
            return self._witness(arcs, path, [{}] * (len(path) + 1)) or _NO_SOLVER
        answer = self._search(arcs, graph, wanted)
        if isinstance(answer, Unknown) and answer not in (_AT_LIMIT, _TOO_LARGE, _TOO_DEEP):
            # The run rested on a guess. There may be another that does not.
            exact = {key for key, each in usable.items() if not each.encoder.guesses}
            if len(exact) < len(usable) and (graph := Graph(arcs, goals, exact)).size:
                other = self._search(arcs, graph, wanted)
                return other if isinstance(other, Witness) else answer
        return answer

    def _translated(self, script: Script) -> Translation:
        if id(script) not in self._translations:
            made = Translation(self._machine, self._schemas, self._codes, script)
            self._translations[id(script)] = made
        return self._translations[id(script)]

    def _is_possible(self, script: Script) -> bool:
        """Whether it may run from some context. That settles most questions about guards."""
        if id(script) not in self._possible:
            translation = self._translated(script)
            is_possible = not translation.is_impossible
            if is_possible and translation.tests and self._has_solver:
                from planpact.contracts.checking.symbolic.solving import may_hold

                is_possible = may_hold(translation.slice((), translation.tests, True).tests)
            self._possible[id(script)] = is_possible
        return self._possible[id(script)]

    def _holds_in_any_state(
        self,
        arcs: Sequence[Arc],
        goals: Set[int],
        usable: Mapping[int, Translation],
        wanted: Set[Term],
    ) -> bool:
        if not self._has_solver or not wanted:
            return False
        from planpact.contracts.checking.symbolic.solving import Budget, OutOfWork, horn_clauses

        cells, steps = sliced([self._start, *usable.values()], wanted)
        if any(each.is_too_deep() for each in set(steps.values())):
            return False
        edges = coarsest(arcs, goals, {key: steps[each] for key, each in usable.items()})
        try:
            return horn_clauses(Automaton(steps[self._start], cells, edges), Budget()) is None
        except OutOfWork:
            return False

    def _search(self, arcs: Sequence[Arc], graph: Graph, asked: Set[Term]) -> Answer:
        from planpact.contracts.checking.symbolic import solving

        translations = {key: self._translations[key] for key in graph.scripts}
        budget, wanted, unknown = solving.Budget(), set(asked), _AT_LIMIT
        for turn in range(_MAX_TURNS):
            # On a large graph, the guards of moves that change nothing that matters come later.
            is_thorough = graph.size <= _LARGE or turn >= _MAX_TURNS // 4
            if turn == _MAX_TURNS // 2:
                wanted = {test for each in translations.values() for test in each.tests}
            cells, found = sliced([self._start, *translations.values()], wanted, is_thorough)
            steps = {key: found[each] for key, each in translations.items()}
            if any(each.is_too_deep() for each in set(steps.values())):
                return _TOO_DEEP
            if (edges := graph.reduced(steps)) is None:
                return _TOO_LARGE
            automaton = Automaton(found[self._start], cells, edges)
            try:
                if (word := solving.find_word(automaton, budget)) is None:
                    return None
                answer = self._try(arcs, graph.path(word, steps), budget)
            except solving.OutOfWork:
                break
            if isinstance(answer, Witness):
                return self._shortened(answer, arcs, graph, steps, automaton)
            if isinstance(answer, Unknown):
                return answer
            wanted.update(answer.tests)
            unknown = answer.otherwise or unknown
        return unknown

    def _shortened(
        self, run: Witness, arcs: Sequence[Arc], graph: Graph, steps: Steps, automaton: Automaton
    ) -> Witness:
        """The automaton has no SKIPs, so a run with more of its steps may have fewer arcs."""
        from planpact.contracts.checking.symbolic.solving import Budget, OutOfWork, unroll

        most = sum(steps[id(arcs[each].script)] != SKIP for each in run.arcs)
        if graph.size <= _LARGE:
            automaton, most = automaton._replace(edges=graph.edges(steps)), len(run.arcs)
        try:
            word = unroll(automaton, budget := Budget(), min(most - 1, _MAX_SHORTENED))
            other = self._try(arcs, graph.path(word, steps), budget)
        except OutOfWork:
            return run
        return other if isinstance(other, Witness) and len(other.arcs) < len(run.arcs) else run

    def _try(
        self, arcs: Sequence[Arc], path: list[int], budget: "Budget"
    ) -> Witness | Unknown | _Refinement:
        from planpact.contracts.checking.symbolic.solving import Run

        translations = [self._start, *(self._translated(arcs[each].script) for each in path)]
        _, steps = sliced(translations, {test for each in translations for test in each.tests})
        run = Run([steps[each] for each in translations], budget)
        if obstacles := run.obstacles():
            return _Refinement(obstacles)
        models = run.models([each.encoder.hints for each in translations])
        if witness := self._witness(arcs, path, models):
            return witness
        guesses = (
            about
            for each in reversed(translations)
            for variable in steps[each].variables()
            if (about := each.encoder.guesses.get(variable))
        )
        if about := next(guesses, None):
            advice = "Use integers, booleans and enums for it, or write warnings: [UNPROVED]."
            unknown = Unknown(f"the solver cannot work out {about}", advice)
            pairs = zip(translations, models, strict=True)
            corrected = [each for each, model in pairs if correct_products(each.encoder, model)]
            tests = [test for each in corrected for test in each.tests]
            return _Refinement(tests, unknown) if corrected else unknown
        return _NO_EXAMPLE

    def _witness(
        self, arcs: Sequence[Arc], path: list[int], models: Sequence[Mapping[Term, Term]]
    ) -> Witness | None:
        """If the path is a real run, with the values of the models and examples for the rest."""
        translations = [self._translated(arcs[each].script) for each in path]
        for are_distinct in False, True:
            examples = Examples(self._schemas, self._codes, are_distinct)
            given = {name: examples.of(each, models[0]) for name, each in self._start.given.items()}
            declared = self._machine.context
            if not all(self._fits(declared[name].schema, each) for name, each in given.items()):
                continue
            context = {name: given.get(name, each.default) for name, each in declared.items()}
            payloads, contexts = [], list[Mapping[str, Any]]()
            for position, each, model in zip(path, translations, models[1:], strict=True):
                payload = each.payload and examples.of(each.payload, model)
                if (after := self._replay(arcs[position].script, context, payload)) is None:
                    break
                payloads.append(each.payload and as_read(each.payload, payload))
                contexts.append(context := after)
            else:
                return Witness(given, path, payloads, contexts)
        return None

    def _replay(
        self, script: Script, context: dict[str, Any], payload: Any
    ) -> dict[str, Any] | None:
        """The context after it, if it runs to its end. This uses nothing of the translation."""
        scope: dict[str, Any] = {"context": context}
        declared, has_received = self._machine.context, False
        try:
            for instruction in script:
                match instruction:
                    case Receive(name, facts):
                        event = self._machine.events[name]
                        if event.payload and not has_received:
                            if not self._fits(event.payload, payload):
                                return None
                            scope["payload"] = payload
                        scope, has_received = event.with_derived({**scope, **facts}), True
                    case Assume(test, holds):
                        if evaluator(test)(scope) is not holds:
                            return None
                    case Breaks(name, tree):
                        if self._fits(declared[name].schema, evaluator(tree)(scope)):
                            return None
                    case Assign(trees):
                        values = {name: evaluator(tree)(scope) for name, tree in trees.items()}
                        if not all(self._fits(declared[n].schema, it) for n, it in values.items()):
                            return None
                        scope["context"] = context = context | values
        except ExpressionError:
            return None
        return context

    def _fits(self, key: str, value: Any) -> bool:
        return self._schemas.accepts(self._schemas.definitions[key], value)
