"""Scenarios that lead to a transition, a state or a timer.

The checker's graph gives a shortest path, and its prover the values that the path's guards need.
Those are merged into drawn payloads, and the reference confirms each scenario before it is used.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from random import Random
from typing import Any, NamedTuple

from attrs import evolve

from planpact.contracts.chart_reference import ReferenceChart, Refused
from planpact.contracts.checking.chart_search import ChartGraph, Edge, Run
from planpact.contracts.checking.scripts import Script, Unknown
from planpact.contracts.checking.search import Graph
from planpact.contracts.model import Contract, Machine, Transition
from planpact.documents.values import compact
from planpact.testing.exploring import Explorer, Goal, goals_in
from planpact.testing.samples import CannotDraw, Samples, merged
from planpact.testing.scenarios import Expected, Scenario, Send, expected_of, expected_run

_MAX_MEMORIES = 4
"""With how many different memories a transition to a history state is taken."""
_MAX_REFUSALS = 8
"""In how many different ways one entry of `refused` is reached."""
_TRIES = 10
_CONTEXTS_TRIED = 200

End = tuple[int, Script, Edge | None]


class NoPath(NamedTuple):
    doubt: str | None = None
    """Why there may be one all the same. None if it is proved that there is none."""


Answer = Scenario | NoPath
"""Such a scenario has only the values that its guards read."""


class FlatPaths:
    def __init__(self, machine: Machine, max_configurations: int) -> None:
        self._graph = graph = Graph(machine, max_configurations)
        self._first: dict[Goal, tuple[int, tuple[Send, ...]]] = {}
        for number, (state, _) in enumerate(graph.configurations):
            self._first.setdefault(("active", state), (number, ()))
            for edge in graph.edges[number] if number < len(graph.edges) else ():
                if (goal := ("taken", edge.transition.id, state)) not in self._first:
                    self._first[goal] = number, (Send(edge.transition.event, edge.facts),)

    def to(self, goal: Goal) -> list[Answer]:
        if goal not in self._first:
            limit = self._graph.cut_short
            return [NoPath(limit and f"the search stopped at {limit}")]
        number, last = self._first[goal]
        path = (Send(it.transition.event, it.facts) for it in self._graph.path_to(number))
        return [Scenario({}, (*path, *last))]


class ChartPaths:
    def __init__(self, contract: Contract, machine: Machine, max_configurations: int) -> None:
        self._machine = machine
        self._graph = graph = ChartGraph(contract, machine, max_configurations)
        self._chart = graph.moves.chart
        self._transitions = {each.id: each for each in machine.transitions}
        self._moves: dict[int, list[Edge]] = {}
        for edge in graph.taken_edges():
            self._moves.setdefault(id(edge.move), []).append(edge)
        self._using: dict[int | str, list[list[Edge]]] = {}
        for edges in self._moves.values():
            for each in set(edges[0].move.uses()):
                self._using.setdefault(each, []).append(edges)

    def to(self, goal: Goal) -> list[Answer]:
        kind, name, *rest = goal
        if kind == "taken":
            return self._to_transition(self._transitions[name], rest[0])
        if kind == "entered":
            return [self._by(self._edges_using(self._chart.number[name]))]
        state, numbers = self._chart.states([name]), range(len(self._graph.configurations))
        return [self._to([(it, (), None) for it in numbers if self._graph.active(it) & state])]

    def to_start(self) -> Answer:
        return self._by(self._graph.edges[0] if self._graph.edges else [])

    def to_refusals(self, state: str, event: str) -> list[Answer]:
        bit, ways = self._chart.states([state]), dict[int, list[Edge]]()
        for edge in self._graph.others:
            is_refusal = (edge.move.event, edge.move.verdict) == (event, "refused")
            if is_refusal and self._graph.active(edge.source) & bit:
                ways.setdefault(id(edge.move), []).append(edge)
        return [self._by(edges) for edges in [*ways.values()][:_MAX_REFUSALS]]

    def _to_transition(self, transition: Transition, source: str) -> list[Answer]:
        edges = self._edges_using(transition.id)
        if len(transition.sources) > 1:
            edges = [each for each in edges if self._is_from(each, transition, source)]
        histories = self._chart.names(self._chart.histories)
        slots = [n for n, name in enumerate(histories) if self._leads_to(transition, name)]
        by_memory: dict[tuple[int, ...], list[Edge]] = {}
        for edge in edges if slots else ():
            memory = self._graph.configurations[edge.source].states.history
            by_memory.setdefault(tuple(memory[each] for each in slots), []).append(edge)
        return [self._by(each) for each in (edges, *[*by_memory.values()][1:_MAX_MEMORIES])]

    def _leads_to(self, transition: Transition, history: str) -> bool:
        """Directly, or as the `initial` of a state that it may enter."""
        states, found = self._machine.states, list(transition.targets)
        for name in found:
            inner = states[name].children if states[name].kind == "parallel" else ()
            found += (it for it in (*inner, *states[name].initial) if it not in found)
        return history in found

    def _is_from(self, edge: Edge, transition: Transition, source: str) -> bool:
        """Whether `source` is sure to be active when the transition is taken."""
        bit = self._chart.states([source])
        was, stays = (bool(self._graph.active(it) & bit) for it in (edge.source, edge.target))
        stays = stays and not any(each.entered & bit for each in edge.move.microsteps)
        return any(
            (was and (stays or not position)) or source in (found, *self._machine.ancestors(found))
            for position, step in enumerate(edge.move.microsteps)
            for taken, found in step.taken
            if taken is transition
        )

    def _edges_using(self, used: int | str) -> list[Edge]:
        edges = (edge for each in self._using.get(used, ()) for edge in each)
        return sorted(edges, key=lambda each: each.source)

    def _by(self, edges: Iterable[Edge]) -> Answer:
        return self._to([(each.source, each.move.script, each) for each in edges])

    def _to(self, ends: Sequence[End]) -> Answer:
        run = self._graph.run_to(ends)
        if isinstance(run, Run):
            steps = []
            for edge, payload in zip(run.edges[1:], run.payloads[1:], strict=True):
                event = self._machine.events[edge.move.event]
                facts = {name: edge.move.facts[name] for name in event.facts}
                steps.append(Send(event.name, facts, payload))
            return Scenario(run.context, tuple(steps))
        if limit := self._graph.cut_short:
            return NoPath(f"the search stopped at {limit}")
        return NoPath(run.reason if isinstance(run, Unknown) else None)


class Paths:
    """`given` is the user's part of the starting context. The rest of it is drawn."""

    def __init__(
        self,
        contract: Contract,
        chart: ReferenceChart,
        samples: Samples,
        given: Mapping[str, Any],
        max_configurations: int,
    ) -> None:
        self._contract, self._chart, self._samples, self._given = contract, chart, samples, given
        self._machine, self._limit = chart.machine, max_configurations
        self.drawn_names = {
            name: each.schema
            for name, each in chart.machine.context.items()
            if not each.has_default and name not in given
        }
        """The names of the context that are drawn, each with the key of its schema."""
        self._answers: dict[Goal, list[Answer]] = {}

    def to(self, goal: Goal, examples: int = 1) -> list[Scenario] | NoPath:
        """Up to `examples` for each way that is worth taking. The first has the smallest values."""
        if goal not in self._answers:
            self._answers[goal] = self._graph.to(goal)
        answers = self._answers[goal]
        found = self._filled(answers, examples, lambda last: goal in goals_in(last))
        if found:
            return found
        if answers[0] == NoPath():
            return NoPath()
        if explored := self.explorer.find(goal):
            return [explored]
        if isinstance(answers[0], NoPath):
            return answers[0]
        return NoPath("no drawn values fitted the checker's path")

    def to_timer(self, state: str, event: str) -> Scenario | None:
        """It waits in the state until its timers for that event have fired."""
        goal, reaching = ("fired", state, event), self.to(("active", state))
        if isinstance(reaching, NoPath):
            return None
        scenario, last = reaching[0], expected_run(self._chart, reaching[0])[-1]
        awaited = [it for it in last.after.timers if (it.state, it.event) == (state, event)]
        fired = None
        for _ in range(_CONTEXTS_TRIED):
            if not any(each in last.after.timers for each in awaited):
                break
            scenario, last = scenario.then("wait"), expected_of(self._chart, last, "wait")
            fired = scenario if goal in goals_in(last) else fired
        return fired or self.explorer.find(goal)

    def to_refusals(self, state: str) -> list[Scenario]:
        """Those that the state declares, some of which only certain values meet."""
        events = dict.fromkeys(it.event for it in self._machine.refusals if state in it.states)
        if not isinstance(graph := self._graph, ChartPaths):
            return []
        answers = [each for event in events for each in graph.to_refusals(state, event)]
        return self._filled(answers, 1, lambda last: last.refusal is not None)

    @cached_property
    def explorer(self) -> Explorer:
        return Explorer(self._chart, self._samples, self._contexts)

    @cached_property
    def _graph(self) -> FlatPaths | ChartPaths:
        if not self._machine.is_chart:
            return FlatPaths(self._machine, self._limit)
        context = dict(self._machine.context)
        for name, value in self._given.items():
            context[name] = evolve(context[name], has_default=True, default=value)
        return ChartPaths(self._contract, evolve(self._machine, context=context), self._limit)

    @cached_property
    def _contexts(self) -> list[Mapping[str, Any]]:
        """With which an instance starts: they fit the schemas and the invariants."""
        found: dict[str, Mapping[str, Any]] = {}
        refusals: list[Refused] = []

        def consider(context: Mapping[str, Any]) -> None:
            try:
                self._chart.start(context)
                found[compact(context)] = context
            except Refused as refusal:
                refusals.append(refusal)

        random = Random(0)
        consider(self._context(None))
        for _ in range(_CONTEXTS_TRIED if self.drawn_names else 0):
            context = self._context(random)
            for name, key in self.drawn_names.items() if random.random() < 0.5 else ():
                context[name] = self._samples.near_limits(key, random, context)
            consider(context)
        if not found and isinstance(graph := self._graph, ChartPaths):
            start = graph.to_start()
            if isinstance(start, Scenario):
                consider(merged(self._context(None), dict(start.context)))
        if not found:
            advice = f'. Give one as context={{"{self._machine.name}": {{...}}}}'
            raise CannotDraw(
                f"no context was found with which it starts: {refusals[0]}{advice}"
                if self.drawn_names
                else f"it does not start: {refusals[0]}"
            )
        return list(found.values())

    def _context(self, random: Random | None) -> dict[str, Any]:
        drawn = {name: self._samples.value(key, random) for name, key in self.drawn_names.items()}
        return {**self._given, **drawn}

    def _filled(
        self, answers: Iterable[Answer], examples: int, is_reached: Callable[[Expected], bool]
    ) -> list[Scenario]:
        """One that breaks the contract on its way is kept too, at the end, so that it is shown."""
        found: dict[str, Scenario] = {}
        broken: list[Scenario] = []
        for outline in (each for each in answers if isinstance(each, Scenario)):
            random, wanted = Random(repr(outline)), examples
            for attempt in range(examples * _TRIES):
                for scenario in self._fillings(outline, random if attempt else None):
                    with suppress(Refused):
                        run = expected_run(self._chart, scenario)
                        if any(each.is_broken for each in run):
                            broken = broken or [scenario]
                        elif is_reached(run[-1]):
                            found[repr(scenario)], wanted = scenario, wanted - 1
                            break
                if not wanted:
                    break
        return [*found.values(), *broken]

    def _fillings(self, outline: Scenario, random: Random | None) -> Iterator[Scenario]:
        """With values that are all drawn, for variety; then with the prover's merged into them."""
        context = random.choice(self._contexts) if random else self._contexts[0]
        drawn, needed = [], []
        for step in (each for each in outline.steps if isinstance(each, Send)):
            key = self._machine.events[step.event].payload
            drawn.append(step._replace(payload=(value := self._samples.value(key, random))))
            if key and step.payload is not None:
                both = merged(value, step.payload)
                value = next(
                    (it for it in (both, step.payload) if self._samples.fits(key, it)), value
                )
            needed.append(step._replace(payload=value))
        yield Scenario(context, tuple(drawn))
        if outline.context or needed != drawn:
            yield Scenario(merged(dict(context), dict(outline.context)), tuple(needed))
