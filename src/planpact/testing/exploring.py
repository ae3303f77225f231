"""Runs of the reference on drawn values: random walks, and a search for what is not yet seen.

The search is for where the checker's graph cannot give a path: it is too large, or z3 is missing or
cannot tell. It goes on only from a configuration that has something new, such as a leaf state. So
it grows with the chart, and not with the number of ways in which the chart's regions can combine.
"""

import ast
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from random import Random
from typing import Any

from planpact.contracts.chart_reference import Configuration, ReferenceChart
from planpact.contracts.model import Transition
from planpact.documents.values import compact
from planpact.testing.samples import Samples
from planpact.testing.scenarios import Expected, Scenario, Send, Step, expected_of, expected_start

MAX_WALK = 30
MAX_SEARCHED = 30_000
"""Events, in the search for what is new."""
WALKS_AFTER_SEARCH = 300
_TRIES = 6
"""How many steps a walk draws, to find one that moves the machine on."""
_VALUES_OF_A_NAME = 12
"""How many values of one name of the context count as new, in one leaf state."""

Goal = tuple[str, ...]
"""One of ("taken", transition, source), ("active", state), ("entered", state) and
("fired", state, event)."""


def goals_in(expected: Expected) -> Iterator[Goal]:
    yield from (("active", state) for state in expected.after.active)
    for each in expected.reactions:
        yield from (("taken", *pair) for pair in each.transitions())
        yield from (("entered", state) for state in each.macrostep.entered)
        if each.timer:
            yield "fired", each.timer.state, each.timer.event


class Explorer:
    def __init__(
        self, chart: ReferenceChart, samples: Samples, contexts: Sequence[Mapping[str, Any]]
    ) -> None:
        self._chart, self._samples, self._contexts = chart, samples, contexts
        self._machine = machine = chart.machine
        self._leaving: dict[str, list[Transition]] = {state: [] for state in machine.states}
        for each in machine.transitions:
            for source in each.sources if each.event in machine.events else ():
                self._leaving[source].append(each)
        guards = (each.guard.tree for each in machine.transitions if each.guard)
        named = {it.value for each in guards for it in ast.walk(each) if type(it) is ast.Constant}
        self._awaited = {n for n, it in machine.states.items() if it.kind == "final" or n in named}
        """The states for which a transition of another region may wait."""
        self._found: dict[Goal, Scenario] = {}
        self._runs = self._search()

    def find(self, goal: Goal) -> Scenario | None:
        """The search goes on only as far as it must. Its order does not depend on what is asked."""
        while goal not in self._found and (run := next(self._runs, None)):
            for each in goals_in(run[1]):
                self._found.setdefault(each, run[0])
        return self._found.get(goal)

    def walk(self, random: Random) -> Iterator[tuple[Scenario, Expected]]:
        """Mostly along transitions, with timers, stray events and saves on the way.

        With even chances, a machine that any state can cancel would end after a few events, and a
        fault that needs four refunds would stay hidden. So each walk has its favourite events, and
        a number of steps for which it avoids an end.
        """
        scenario = Scenario(random.choice(self._contexts))
        last = expected_start(self._chart, scenario.context)
        yield scenario, last
        weights = {name: random.choice((1, 1, 8)) for name in self._machine.events}
        least = random.choice((0, MAX_WALK // 6, MAX_WALK // 2))
        for number in range(MAX_WALK if self._machine.events else 0):
            allowed = self._allowed(last.after)
            is_stray = not allowed or random.random() < 0.2
            names = list(self._machine.events) if is_stray else allowed
            for _ in range(_TRIES):
                step = self._step({it: weights[it] for it in names}, scenario, last, random)
                expected = expected_of(self._chart, last, step)
                is_early = number < least and expected.has_moved and expected.after.outcome
                if not is_early and (is_stray or expected.has_moved or expected.is_broken):
                    break
            scenario, last = scenario.then(step), expected
            yield scenario, last
            scenario = scenario.then("restore") if is_stray else scenario
            if not allowed and not last.after.timers:
                return

    def _step(
        self, weights: Mapping[str, int], so_far: Scenario, last: Expected, random: Random
    ) -> Step:
        """An event is often sent again as it was before, which drawn values would seldom be."""
        if last.after.timers and random.random() < 0.25:
            return "wait"
        [name] = random.choices(list(weights), list(weights.values()))
        sent = [it for it in so_far.steps if isinstance(it, Send) and it.event == name]
        if sent and random.random() < 0.25:
            return random.choice(sent)
        return self._samples.event(name, random, last.after.context)

    def _allowed(self, at: Configuration) -> list[str]:
        return [*dict.fromkeys(it.event for state in at.active for it in self._leaving[state])]

    def _search(self) -> Iterator[tuple[Scenario, Expected]]:
        random, left = Random(0), MAX_SEARCHED
        seen: dict[Any, set[str]] = {}
        queue: deque[tuple[Scenario, Expected]] = deque()
        for context in self._contexts:
            yield (run := (Scenario(context), expected_start(self._chart, context)))
            if self._is_new(run[1].after, seen):
                queue.append(run)
        while queue and left > 0:
            scenario, last = queue.popleft()
            for step in self._steps(last.after, random):
                left -= 1
                expected = expected_of(self._chart, last, step)
                if step == "wait" or expected.has_moved:
                    yield (run := (scenario.then(step), expected))
                    if self._is_new(expected.after, seen):
                        is_nearer = self._progress(expected.after) > self._progress(last.after)
                        (queue.appendleft if is_nearer else queue.append)(run)
        for _ in range(WALKS_AFTER_SEARCH):
            yield from self.walk(random)

    def _steps(self, at: Configuration, random: Random) -> Iterator[Step]:
        samples = self._samples
        for name in self._allowed(at):
            key = self._machine.events[name].payload
            for facts in samples.facts(name):
                yield Send(name, facts, samples.value(key, None))
            if key and samples.reads_data:
                yield from (samples.event(name, random, at.context) for _ in range(12))
        if at.timers:
            yield "wait"

    def _progress(self, at: Configuration) -> int:
        return len(self._awaited.intersection(at.active))

    def _is_new(self, at: Configuration, seen: dict[Any, set[str]]) -> bool:
        """All is new again once more of the awaited states are active together."""
        is_new, progress = False, self._progress(at)
        values = [(name, compact(it)) for name, it in at.context.items()]
        marks = [*at.counters.items(), *at.history.items(), len(at.timers)]
        for leaf in at.leaves:
            for feature, value in *values, *((mark, "") for mark in marks):
                known = seen.setdefault((progress, leaf, feature), set())
                if value not in known and len(known) < _VALUES_OF_A_NAME:
                    known.add(value)
                    is_new = True
        return is_new
