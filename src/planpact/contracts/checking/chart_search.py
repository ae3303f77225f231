"""Every configuration that a statechart may reach, and which of its paths data allows."""

import ast
import functools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from planpact.contracts.checking.chart_moves import (
    ChartMoves,
    Configuration,
    Move,
    is_certain,
)
from planpact.contracts.checking.findings import TraceStep, spell
from planpact.contracts.checking.proving import Prover
from planpact.contracts.checking.scripts import Arc, Assume, Script, Unknown, Witness
from planpact.contracts.checking.search import MAX_CONFIGURATIONS
from planpact.contracts.model import Contract, Invariant, Machine
from planpact.expressions.references import references
from planpact.kernel.statechart import START

MICROSTEPS_PER_CONFIGURATION = 2
"""The most that a search runs, as a multiple of its limit on configurations."""
FIRST_LOOK = 10
"""A chart whose regions could multiply past the limit gets only this fraction of a search."""
ONE_EVENT = 25
"""One event in one configuration gets only this fraction. A loop with choices in it needs more."""


class Edge(NamedTuple):
    """Its `target` is its `source` unless its move is taken."""

    source: int
    move: Move
    target: int


class Link(NamedTuple):
    """An arc of a graph that is asked about, with the edge that it stands for, if any."""

    source: int
    script: Script
    target: int
    edge: Edge | None


class Run(NamedTuple):
    edges: list[Edge]
    context: Mapping[str, Any]
    """What is given at the start, as far as it matters."""
    payloads: list[Any]
    """For each edge, as much as matters; or None."""
    contexts: list[Mapping[str, Any]]
    """After each edge, as much as is known."""
    end: int
    """The node that it reaches."""


class ChartGraph:
    """Configurations are numbered in the order found. Number 0 is before the start."""

    def __init__(
        self, contract: Contract, machine: Machine, max_configurations: int = MAX_CONFIGURATIONS
    ) -> None:
        self.machine = machine
        self.moves = ChartMoves(machine)
        self.configurations = [self.moves.unstarted]
        self.edges: list[list[Edge]] = []
        """The moves that are taken."""
        self.others: list[Edge] = []
        """Those that are not: refusals, events that are ignored, and faults."""
        self.cut_short: str | None = None
        """The limit that stopped the search, if one did."""
        self.has_data = False
        self._prover = Prover(contract, machine)
        self._reached_by: list[Edge | None] = [None]
        self._links: list[Link] | None = None
        self._assumed = [it for it in machine.invariants if _reads_what_is_given(machine, it)]
        self._search(max_configurations)

    def _search(self, max_configurations: int) -> None:
        moves, most = self.moves, most_configurations(self.machine)
        budget = MICROSTEPS_PER_CONFIGURATION * max(max_configurations, MAX_CONFIGURATIONS)
        limit, for_one = f"{budget:,} microsteps", budget // ONE_EVENT
        regions = _most_leaves(self.machine)
        if regions > 1 and (most > max_configurations or most * regions > budget):
            budget //= FIRST_LOOK
            limit = f"{max_configurations:,} configurations" if most > max_configurations else limit
            limit += f", as its {regions} regions can combine in {most:,} ways"
        numbers = {self.configurations[0]: 0}
        for number, configuration in enumerate(self.configurations):
            if number > max_configurations:
                self.cut_short = f"{max_configurations:,} configurations"
                return
            edges = []
            for event in moves.events(configuration):
                before = moves.tried
                for move, after in moves.on(configuration, event):
                    if moves.tried > budget:
                        self.cut_short = limit
                        return
                    if moves.tried - before > for_one:
                        self.cut_short = f"{for_one:,} microsteps for one {_event(event)}"
                        return
                    if move.script:
                        self.has_data = True
                    if move.verdict != "taken":
                        self.others.append(Edge(number, move, number))
                        continue
                    if not number:
                        move = self._as_given(move, after)
                    edges.append(
                        edge := Edge(number, move, numbers.setdefault(after, len(numbers)))
                    )
                    if edge.target == len(self.configurations):
                        self.configurations.append(after)
                        self._reached_by.append(edge)
            self.edges.append(edges)

    def _as_given(self, start: Move, after: Configuration) -> Move:
        """An instance does not start with a context that breaks an invariant."""
        tests = [Assume(it, True) for each in self._assumed for it in self.instances(each, after)]
        self.has_data |= bool(tests)
        return start._replace(script=(*start.script, *tests))

    def scopes(self, invariant: Invariant, at: Configuration) -> Iterator[dict[str, Any]]:
        """What it reads there besides data: once for each active leaf, if that can matter."""
        names, chart = self.moves.expressions.about(invariant.holds.tree)[1], self.moves.chart
        shared: dict[str, Any] = self.moves.counters(at)
        if "active" in names and "active" in self.machine.builtins:
            shared["active"] = chart.names(at.states.active)
        if not names.isdisjoint(("state", "outcome", *self.machine.meta)):
            yield from (self.machine.states[it].scope | shared for it in self.moves.leaves(at))
        elif at.states.active:
            yield shared

    def taken_edges(self) -> Iterator[Edge]:
        return (edge for edges in self.edges for edge in edges)

    def instances(self, invariant: Invariant, configuration: Configuration) -> Iterable[ast.expr]:
        """What an invariant says of the data in that configuration."""
        specialised, tree = self.moves.expressions.specialised, invariant.holds.tree
        found = (specialised(tree, scope, ()) for scope in self.scopes(invariant, configuration))
        return {id(each): each for each in found}.values()

    def active(self, number: int) -> int:
        return self.configurations[number].states.active

    def where(self, number: int) -> str:
        configuration = self.configurations[number]
        leaves = " + ".join(self.moves.leaves(configuration))
        return spell(leaves, self.moves.counters(configuration)) if leaves else "the start"

    def path_to(self, number: int) -> list[Edge]:
        """The shortest, which data may not allow."""
        path = []
        while edge := self._reached_by[number]:
            path.append(edge)
            number = edge.source
        return path[::-1]

    def run_to(self, ends: Sequence[tuple[int, Script, Edge | None]]) -> Run | Unknown | None:
        """One that reaches one of these configurations, and then satisfies that script.

        The edge beside it, if there is one, is put at the end of the run. None proves that there is
        no such run. Give the earliest configuration first.
        """
        if not ends:
            return None
        number, script, last = ends[0]
        path = [*self.path_to(number), *filter(None, [last])]
        if is_certain(script) and all(each.move.is_certain for each in path):
            return _without_data(path, number)
        if self._links is None:
            edges = self.taken_edges()
            self._links = [Link(it.source, it.move.script, it.target, it) for it in edges]
        count = len(self.configurations)
        shared = self.moves.shared_script
        finals = [Link(at, shared(script), count, edge) for at, script, edge in ends]
        found = self.run_in([*self._links, *finals], {count})
        if not isinstance(found, Run):
            return found
        ends_by_edge = any(edge is it for it in found.edges[-1:] for _, _, edge in ends)
        return found._replace(
            end=found.edges[-1].source if ends_by_edge else found.edges[-1].target
        )

    def run_in(self, links: Sequence[Link], goals: set[int]) -> Run | Unknown | None:
        """From node 0 of a graph that is built on this one."""
        if (path := _shortest(links, goals, lambda script: True)) is None:
            return None
        if not all(is_certain(each.script) for each in path):
            answer: Any = Unknown("the search did not finish")
            if not self.cut_short:
                answer = self._prover.find_run([Arc(*each[:3]) for each in links], goals)
            if isinstance(answer, Witness):
                steps = [(n, edge) for n, it in enumerate(answer.arcs) if (edge := links[it].edge)]
                return Run(
                    [edge for _, edge in steps],
                    answer.context,
                    [answer.payloads[position] for position, _ in steps],
                    [answer.contexts[position] for position, _ in steps],
                    links[answer.arcs[-1]].target,
                )
            if answer is None or (path := _shortest(links, goals, is_certain)) is None:
                unknown: Unknown | None = answer
                return unknown
        return _without_data([each.edge for each in path if each.edge], path[-1].target)

    def trace(self, run: Run) -> tuple[TraceStep, ...]:
        """A step shows only the states that it leaves and enters, and the data that it changes."""
        context = self.machine.context
        known = {name: it.default for name, it in context.items() if it.has_default} | {
            **run.context
        }
        steps = []
        for edge, payload, after in zip(run.edges, run.payloads, run.contexts, strict=True):
            changed = {name: it for name, it in after.items() if known.get(name, it) != it}
            known |= after
            move, given = edge.move, run.context if edge.move.event == START else as_fields(payload)
            is_silent = move.event == START and not (move.taken or move.effects or given or changed)
            if move.verdict == "taken" and not is_silent:
                steps.append(self._step(edge, given, changed))
        return tuple(steps)

    def _step(self, edge: Edge, given: Mapping[str, Any], changed: Mapping[str, Any]) -> TraceStep:
        move, chart, taken = edge.move, self.moves.chart, edge.move.taken
        entered = functools.reduce(operator.or_, (each.entered for each in move.microsteps))
        before, after = (self.active(it) & chart.leaves for it in (edge.source, edge.target))
        own = [source for _, source in move.microsteps[0].taken]
        source = " + ".join(chart.names(before & (entered | ~after)) or own) or START
        return TraceStep(
            source=source,
            event=_event(move.event),
            facts={**given, **move.facts},
            transition=", ".join(dict.fromkeys(each.id for each in taken)) or "initial",
            target=" + ".join(chart.names(entered & after)) or source,
            counters={**self.moves.counters(self.configurations[edge.target]), **changed},
            effects=move.effects,
            place=str(taken[0].origin if taken else self.machine.origin / "initial"),
        )


def _event(name: str) -> str:
    return "start" if name == START else name


def as_fields(payload: Any) -> Mapping[str, Any]:
    return payload if isinstance(payload, dict) else {} if payload is None else {"payload": payload}


def _reads_what_is_given(machine: Machine, invariant: Invariant) -> bool:
    """Whether it reads a name of the context that has no default."""
    given = {(name,) for name, each in machine.context.items() if not each.has_default}
    paths = (each.path for each in references(invariant.holds.tree) if each.path[0] == "context")
    return bool(given) and any(path[1:2] in (*given, ()) for path in paths)


def _without_data(path: list[Edge], end: int) -> Run:
    return Run(path, {}, [None] * len(path), [{}] * len(path), end)


def _shortest(
    links: Iterable[Link], goals: set[int], allows: Callable[[Script], bool]
) -> list[Link] | None:
    leaving: dict[int, list[Link]] = {}
    for link in links:
        leaving.setdefault(link.source, []).append(link)
    reached_by: dict[int, Link | None] = {0: None}
    queue = [0]
    for node in queue:
        if node in goals:
            path = []
            while before := reached_by[node]:
                path.append(before)
                node = before.source
            return path[::-1]
        for link in leaving.get(node, ()):
            if link.target not in reached_by and allows(link.script):
                reached_by[link.target] = link
                queue.append(link.target)
    return None


def _most_leaves(machine: Machine) -> int:
    """How many can be active at once."""

    def leaves(name: str) -> int:
        state = machine.states[name]
        counts = [*map(leaves, state.children)] or [1]
        return sum(counts) if state.kind == "parallel" else max(counts)

    return max(leaves(name) for name, state in machine.states.items() if not state.parent)


def most_configurations(machine: Machine) -> int:
    """In how many ways its states can be active together."""

    def ways(name: str) -> int:
        state = machine.states[name]
        combine = math.prod if state.kind == "parallel" else sum
        return combine(map(ways, state.children)) if state.children else 1

    return sum(ways(name) for name, state in machine.states.items() if not state.parent)
