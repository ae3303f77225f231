"""Making a large graph small, while keeping the sequences of steps that lead to a goal."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import NamedTuple

from planpact.contracts.checking.scripts import Arc
from planpact.contracts.checking.symbolic.terms import Term
from planpact.contracts.checking.symbolic.translating import SKIP, Step

GOAL = -1
MAX_EDGES = 5000
_MAX_STATES = 2000
_MAX_VISITS = 5_000_000
_MAX_EXACT_SEARCH = 200_000


class Edge(NamedTuple):
    source: int
    step: Step
    target: int


class Automaton(NamedTuple):
    """A run takes `start` to the state 0, and is sought up to GOAL."""

    start: Step
    cells: Sequence[Term]
    edges: Sequence[Edge]


Steps = Mapping[int, Step]
"""By the id of a script."""


def coarsest(arcs: Sequence[Arc], goals: Set[int], steps: Steps) -> list[Edge]:
    """With all nodes but the first and the goals as one. It has every run, and many more."""
    kinds = dict.fromkeys((it[0] != 0, id(it[1]), it[2] in goals) for it in arcs)
    edges = (
        Edge(int(is_later), steps[script], GOAL if is_last else 1)
        for is_later, script, is_last in kinds
        if script in steps
    )
    return [each for each in dict.fromkeys(edges) if each != Edge(1, SKIP, 1)]


class Graph:
    """Those arcs that lie on a way from node 0 to a goal. The goals are one node, GOAL."""

    def __init__(self, arcs: Sequence[Arc], goals: Set[int], usable: Set[int]) -> None:
        """`usable` has the ids of the scripts that may be run."""
        sources = defaultdict(list)
        leaving = defaultdict(list)
        for position, (source, script, target) in enumerate(arcs):
            if (key := id(script)) in usable and source not in goals:
                target = GOAL if target in goals else target
                sources[target].append(source)
                leaving[source].append((key, target, position))
        useful = _closure([GOAL], sources)
        self.leaving: dict[int, list[tuple[int, int, int]]] = {}
        """For each node: the id of an arc's script, its target and its position."""
        waiting = [0] if 0 in useful else []
        while waiting:
            if (node := waiting.pop()) not in self.leaving:
                self.leaving[node] = kept = [it for it in leaving[node] if it[1] in useful]
                waiting += [it[1] for it in kept]
        self.size = sum(map(len, self.leaving.values()))
        self.scripts = dict.fromkeys(it[0] for kept in self.leaving.values() for it in kept)

    def edges(self, steps: Steps) -> list[Edge]:
        found = (
            Edge(node, steps[script], target)
            for node, leaving in self.leaving.items()
            for script, target, _ in leaving
        )
        return [it for it in dict.fromkeys(found) if it.step != SKIP or it.source != it.target]

    def reduced(self, steps: Steps) -> list[Edge] | None:
        """Few edges with the same sequences of steps, but for SKIP. None if there are too many."""
        edges = self._deterministic(steps)
        if edges is not None and len(edges := _minimal(edges)) <= min(self.size, MAX_EDGES):
            return edges
        return self.edges(steps) if self.size <= MAX_EDGES else None

    def _deterministic(self, steps: Steps) -> list[Edge] | None:
        """The subset construction. What other regions do is SKIP, and so vanishes."""
        labels = list(dict.fromkeys([SKIP, *steps.values()]))
        numbers = {step: number for number, step in enumerate(labels)}
        label_of = {script: numbers[step] for script, step in steps.items()}
        skips, moves = {}, {}
        for node, leaving in self.leaving.items():
            skips[node] = [target for script, target, _ in leaving if not label_of[script]]
            moves[node] = [
                (it, target) for script, target, _ in leaving if (it := label_of[script])
            ]
        subsets = [frozenset(_closure([0], skips))]
        if GOAL in subsets[0]:
            return [Edge(0, SKIP, GOAL)]
        states, edges, visits = {subsets[0]: 0}, [], 0
        for state, subset in enumerate(subsets):
            targets = defaultdict(set)
            for node in subset:
                for label, target in moves[node]:
                    targets[label].add(target)
            for label in sorted(targets):
                if (seeds := frozenset(targets[label])) not in states:
                    closed = frozenset(_closure(seeds, skips))
                    visits += len(closed) * (1 + self.size // len(self.leaving))
                    if GOAL not in closed and closed not in states:
                        states[closed] = len(subsets)
                        subsets.append(closed)
                    states[seeds] = states.get(closed, GOAL)
                visits += len(seeds)
                edges.append(Edge(state, labels[label], states[seeds]))
                if visits > _MAX_VISITS or len(subsets) > _MAX_STATES:
                    return None
        return edges

    def path(self, word: Sequence[Step], steps: Steps) -> list[int]:
        """The positions of arcs that lead to a goal and take these steps, with SKIPs in between.

        It is the shortest, unless that would take long to find. Then it hurries through `word`.
        """
        word = [each for each in word if each != SKIP]
        numbers = {step: number for number, step in enumerate(dict.fromkeys([SKIP, *word]))}
        label_of = {script: numbers.get(steps[script]) for script in self.scripts}
        wanted = [*(numbers[each] for each in word), 0]
        haste = 1 if len(self.leaving) * len(word) <= _MAX_EXACT_SEARCH else len(self.leaving)
        came_by: dict[tuple[int, int], tuple[tuple[int, int], int]] = {}
        waiting = [(0, 0, (0, 0), (0, 0), -1)]
        while True:
            _, length, here, before, position = heapq.heappop(waiting)
            if here in came_by:
                continue
            came_by[here] = before, position
            node, done = here
            if node == GOAL:
                break
            for script, target, position in self.leaving[node]:
                if (label := label_of[script]) in (0, wanted[done]):
                    there = target, done + bool(label)
                    if there not in came_by:
                        cost = length + 1 - haste * there[1]
                        heapq.heappush(waiting, (cost, length + 1, there, here, position))
        positions = []
        while here != (0, 0):
            here, position = came_by[here]
            positions.append(position)
        return positions[::-1]


def _closure(seeds: Iterable[int], neighbours: Mapping[int, list[int]]) -> set[int]:
    found = set(seeds)
    latest = found
    while latest := {it for node in latest for it in neighbours.get(node, ())} - found:
        found |= latest
    return found


def _minimal(edges: Sequence[Edge]) -> list[Edge]:
    """Merges the states that have the same futures, by Moore's algorithm."""
    labels = {step: number for number, step in enumerate(dict.fromkeys(it.step for it in edges))}
    leaving: dict[int, list[tuple[int, int]]] = {0: []}
    for source, step, target in edges:
        leaving.setdefault(source, []).append((labels[step], target))
    group, count = {**dict.fromkeys(leaving, 0), GOAL: GOAL}, 1
    while True:
        groups: dict[tuple[object, ...], int] = {}
        group |= {
            state: groups.setdefault(
                (group[state], *((label, group[target]) for label, target in moves)), len(groups)
            )
            for state, moves in leaving.items()
        }
        if len(groups) == count:
            return list(dict.fromkeys(Edge(group[a], step, group[b]) for a, step, b in edges))
        count = len(groups)
