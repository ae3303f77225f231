"""Every configuration that a machine can reach, found breadth first so that paths are shortest."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import NamedTuple

from planpact.contracts.checking.findings import TraceStep
from planpact.contracts.checking.moves import Choice, Configuration, Move, Moves, updated
from planpact.contracts.model import Fact, Machine, Transition

MAX_CONFIGURATIONS = 250_000
MAX_FACT_COMBINATIONS = 1_000_000
"""In a whole search."""
MOVES_PER_CONFIGURATION = 20
"""The most that a search makes, on average over the configurations that it may visit."""


class Edge(NamedTuple):
    source: int
    transition: Transition
    facts: Mapping[str, Fact]
    target: int


class Graph:
    """Configurations are numbered in the order found. Of each kind of fault, the first is kept."""

    def __init__(self, machine: Machine, max_configurations: int = MAX_CONFIGURATIONS) -> None:
        self.machine = machine
        self.moves = Moves(machine)
        self.configurations: list[Configuration] = [self.moves.initial]
        self.edges: list[list[Edge]] = []
        self.undecided: dict[tuple[str, ...], tuple[int, Choice]] = {}
        """Where no guard holds, or more than one."""
        self.overflows: dict[tuple[str, str], tuple[int, Choice, int]] = {}
        """By transition and counter, with the value out of bounds. Such a move is not followed."""
        self.cut_short: str | None = None
        """The limit that stopped the search, if one did."""
        self._reached_by: list[Edge | None] = [None]
        self._numbers = {self.moves.initial: 0}
        self._bounds = [(name, c.minimum, c.maximum) for name, c in machine.counters.items()]
        self._search(max_configurations)

    def path_to(self, number: int) -> list[Edge]:
        path = []
        while edge := self._reached_by[number]:
            path.append(edge)
            number = edge.source
        return path[::-1]

    def trace(self, path: Iterable[Edge]) -> tuple[TraceStep, ...]:
        places = {each.id: each.origin for each in self.machine.transitions}
        place = cache(lambda name: str(places[name]))
        return tuple(
            TraceStep(
                source=self.configurations[edge.source][0],
                event=edge.transition.event,
                facts=edge.facts,
                transition=edge.transition.id,
                target=edge.transition.target,
                counters=self.moves.scope(self.configurations[edge.target]),
                effects=edge.transition.effects,
                place=place(edge.transition.id),
            )
            for edge in path
        )

    def _search(self, max_configurations: int) -> None:
        moves_left = MOVES_PER_CONFIGURATION * max(max_configurations, MAX_CONFIGURATIONS)
        combinations_left = MAX_FACT_COMBINATIONS
        for number, configuration in enumerate(self.configurations):
            if number >= max_configurations:
                self.cut_short = f"{max_configurations:,} configurations"
                return
            edges: list[Edge] = []
            for case in self.moves.cases[configuration[0]].values():
                if (
                    case.combinations > combinations_left and not case.tried
                ) or combinations_left < 0:
                    self.cut_short = f"{MAX_FACT_COMBINATIONS:,} combinations of facts"
                    return
                tried = case.tried
                self._follow(number, case.moves(configuration[1]), edges)
                combinations_left -= case.tried - tried
            self.edges.append(edges)
            if (moves_left := moves_left - len(edges)) < 0:
                self.cut_short = f"{sum(map(len, self.edges)):,} moves"
                return

    def _follow(self, number: int, moves: list[Move], edges: list[Edge]) -> None:
        state, counters = self.configurations[number]
        for choice, transition, updates in moves:
            if len(choice.transitions) != 1:
                key = (state, choice.event, *(each.id for each in choice.transitions[:2]))
                self.undecided.setdefault(key, (number, choice))
            if transition is None:
                continue
            after = transition.target, updated(counters, updates) if updates else counters
            if (target := self._numbers.get(after)) is not None:
                edges.append(Edge(number, transition, choice.facts, target))
                continue
            for position, value in updates:
                name, low, high = self._bounds[position]
                if not low <= value <= high:
                    self.overflows.setdefault((transition.id, name), (number, choice, value))
                    break
            else:
                self._numbers[after] = len(self.configurations)
                edges.append(Edge(number, transition, choice.facts, len(self.configurations)))
                self.configurations.append(after)
                self._reached_by.append(edges[-1])
