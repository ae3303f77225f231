"""What a machine can do in one configuration."""

import ast
import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from operator import itemgetter
from typing import Any, NamedTuple

from planpact.contracts.model import Event, Fact, Machine, Transition
from planpact.expressions.evaluation import Evaluator, evaluator
from planpact.expressions.parsing import names_in

Configuration = tuple[str, tuple[int, ...]]
"""A state, and the counters in the order of their declaration."""


class Choice(NamedTuple):
    """An event with its facts, and the transitions whose guards then hold: one, if all is well."""

    event: str
    facts: Mapping[str, Fact]
    transitions: tuple[Transition, ...]


Updates = tuple[tuple[int, int], ...]
"""The positions of counters, with their new values."""


class Move(NamedTuple):
    choice: Choice
    transition: Transition | None
    """One of the choice's; None if it has none."""
    updates: Updates


class Moves:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.initial: Configuration = (
            machine.initial,
            tuple(counter.initial for counter in machine.counters.values()),
        )
        leaving: dict[tuple[str, str], list[Transition]] = {}
        for transition in machine.transitions:
            for state in transition.sources:
                leaving.setdefault((state, transition.event), []).append(transition)
        self.cases: dict[str, dict[str, Case]] = {state: {} for state in machine.states}
        for (state, event), transitions in leaving.items():
            self.cases[state][event] = Case(
                machine.events[event], transitions, list(machine.counters)
            )

    def scope(self, configuration: Configuration) -> dict[str, Any]:
        return dict(zip(self.machine.counters, configuration[1], strict=True))


def updated(counters: tuple[int, ...], updates: Updates) -> tuple[int, ...]:
    values = list(counters)
    for position, value in updates:
        values[position] = value
    return tuple(values)


class Case:
    """The transitions of one event from one state.

    Counters reach a guard only through its parts that read no fact, such as `tries < 3`. Two
    configurations in which those parts agree choose alike, so the facts are gone through once. And
    two that agree in the counters that it reads at all move alike.
    """

    def __init__(self, event: Event, transitions: list[Transition], counters: list[str]) -> None:
        self.transitions = transitions
        self._counters = counters
        self._updates = {
            each.id: [(counters.index(n), evaluator(new.tree)) for n, new in each.updates.items()]
            for each in transitions
        }
        self._event = event
        guards = [each.guard.tree for each in transitions if each.guard]
        updates = [new.tree for each in transitions for new in each.updates.values()]
        self._guards = [evaluator(each.guard.tree) if each.guard else None for each in transitions]
        parts = {ast.dump(part): part for tree in guards for part in _counter_parts(tree, event)}
        self._parts: list[Evaluator] = list(map(evaluator, parts.values()))
        self._counted = [fact for fact in event.facts if any(fact in names_in(t) for t in updates)]
        read = {name for tree in (*guards, *updates) for name in names_in(tree)}
        self._domains = [values if f in read else values[:1] for f, values in event.facts.items()]
        self.combinations = math.prod(map(len, self._domains))
        self.tried = 0
        """How many combinations of facts have been gone through."""
        self._known: dict[tuple[Any, ...], list[Choice]] = {}
        positions = [position for position, name in enumerate(counters) if name in read]
        self._read: Callable[[Any], Any] = itemgetter(*positions) if positions else lambda _: None
        # If it reads them all, no two configurations agree.
        self._worth_keeping = len(positions) < len(counters)
        self._moves: dict[Any, list[Move]] = {}

    def moves(self, values: tuple[int, ...]) -> list[Move]:
        key = self._read(values)
        if (moves := self._moves.get(key)) is None:
            counters = dict(zip(self._counters, values, strict=True))
            moves = [
                Move(choice, each, self.updates(each, counters, choice.facts) if each else ())
                for choice in self._choices(counters)
                for each in choice.transitions or (None,)
            ]
            if self._worth_keeping:
                self._moves[key] = moves
        return moves

    def updates(
        self, transition: Transition, counters: Mapping[str, int], facts: Mapping[str, Fact]
    ) -> Updates:
        """Bounds are not checked."""
        scope = {**counters, **facts} if self._counted else counters
        return tuple([(position, new(scope)) for position, new in self._updates[transition.id]])

    def _choices(self, counters: Mapping[str, int]) -> list[Choice]:
        """One choice for each way in which the facts can make a difference."""
        key = tuple([part(counters) for part in self._parts])
        if (known := self._known.get(key)) is None:
            distinct: dict[tuple[Any, ...], Choice] = {}
            for values in itertools.product(*self._domains):
                choice = self.choose(counters, dict(zip(self._event.facts, values, strict=True)))
                effect = (
                    *(it.id for it in choice.transitions),
                    *map(choice.facts.get, self._counted),
                )
                distinct.setdefault((len(choice.transitions), *effect), choice)
            self.tried += self.combinations
            known = self._known[key] = list(distinct.values())
        return known

    def choose(self, counters: Mapping[str, int], facts: Mapping[str, Fact]) -> Choice:
        scope = {**counters, **facts}
        pairs = zip(self.transitions, self._guards, strict=True)
        holding = tuple(each for each, guard in pairs if guard is None or guard(scope))
        return Choice(self._event.name, facts, holding)


def _counter_parts(node: ast.AST, event: Event) -> Iterator[ast.expr]:
    """The largest parts of an expression that read a counter and no fact."""
    names = names_in(node)
    if (
        isinstance(node, ast.expr)
        and not isinstance(node, ast.List)
        and names
        and names.isdisjoint(event.facts)
    ):
        yield node
    elif names:
        for child in ast.iter_child_nodes(node):
            yield from _counter_parts(child, event)
