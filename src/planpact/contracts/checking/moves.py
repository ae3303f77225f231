"""What a machine can do in one configuration."""

import ast
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Set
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
        shared: dict[tuple[str, ...], Case] = {}
        for (state, event), transitions in leaving.items():
            if (ids := tuple(each.id for each in transitions)) not in shared:
                shared[ids] = Case(machine.events[event], transitions, list(machine.counters))
            self.cases[state][event] = shared[ids]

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
        self._guards = {it.id: evaluator(it.guard.tree) if it.guard else None for it in transitions}
        parts = {ast.dump(part): part for tree in guards for part in _counter_parts(tree, event)}
        self._parts: list[Evaluator] = list(map(evaluator, parts.values()))
        facts = *event.facts, *event.derived
        self.counted = [fact for fact in facts if any(fact in names_in(t) for t in updates)]
        read = {name for tree in (*guards, *updates) for name in names_in(tree)}
        self.facts_read = read.intersection(facts)
        self.combinations = math.prod(map(len, _domains(event, self.facts_read)))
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
        scope = {**counters, **self._event.with_derived(facts)} if self.counted else counters
        return tuple([(position, new(scope)) for position, new in self._updates[transition.id]])

    def _choices(self, counters: Mapping[str, int]) -> list[Choice]:
        """One choice for each way in which the facts can make a difference."""
        key = tuple([part(counters) for part in self._parts])
        if (known := self._known.get(key)) is None:
            distinct: dict[tuple[Any, ...], Choice] = {}
            for facts, everything in situations(self._event, self.facts_read):
                choice = self.choose(counters, facts)
                effect = (*(it.id for it in choice.transitions), *map(everything.get, self.counted))
                distinct.setdefault((len(choice.transitions), *effect), choice)
            self.tried += self.combinations
            known = self._known[key] = list(distinct.values())
        return known

    def holds(self, transition: Transition, scope: Mapping[str, Any]) -> bool:
        guard = self._guards[transition.id]
        return guard is None or bool(guard(scope))

    def choose(self, counters: Mapping[str, int], facts: Mapping[str, Fact]) -> Choice:
        scope = {**counters, **self._event.with_derived(facts)}
        holding = tuple(each for each in self.transitions if self.holds(each, scope))
        return Choice(self._event.name, facts, holding)


def situations(event: Event, read: Set[str]) -> Iterator[tuple[dict[str, Fact], dict[str, Fact]]]:
    """Facts for each way in which those that are `read` can differ; and with the derived ones."""
    seen, names = set(), sorted(read)
    for values in itertools.product(*_domains(event, read)):
        everything = facts = dict(zip(event.facts, values, strict=True))
        if event.derived:
            everything = event.with_derived(facts)
            if (key := tuple(map(everything.get, names))) in seen:
                continue
            seen.add(key)
        yield facts, everything


def _domains(event: Event, read: Set[str]) -> list[tuple[Fact, ...]]:
    """One value stands for all, of a fact that nothing reads."""
    needed = set(read)
    for name, each in reversed([*event.derived.items()]):
        needed |= names_in(each.expression.tree) if name in needed else set()
    return [values if fact in needed else values[:1] for fact, values in event.facts.items()]


def _counter_parts(node: ast.AST, event: Event) -> Iterator[ast.expr]:
    """The largest parts of an expression that read a counter and no fact."""
    names = names_in(node)
    if (
        isinstance(node, ast.expr)
        and not isinstance(node, ast.List)
        and names
        and names.isdisjoint((*event.facts, *event.derived))
    ):
        yield node
    elif names:
        for child in ast.iter_child_nodes(node):
            yield from _counter_parts(child, event)
