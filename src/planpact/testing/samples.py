"""The payloads and starting contexts that the tests of one machine choose from."""

import ast
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import islice
from random import Random
from typing import Any

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from hypothesis.errors import Unsatisfiable

from planpact.contracts.codegen.types import Types
from planpact.contracts.model import Contract, Fact, Machine
from planpact.documents.schemas import Schema
from planpact.documents.values import MAX_INTEGER, MIN_INTEGER, compact, thaw
from planpact.testing.drawing import Drawing
from planpact.testing.scenarios import Send

MAX_FACT_COMBINATIONS = 64


class CannotDraw(Exception):
    """No value was found for something that a test needs."""


class Samples:
    """Each schema's values are drawn once, `count` at the most, when they are first needed."""

    def __init__(self, contract: Contract, machine: Machine, count: int) -> None:
        self._contract, self._machine, self._count = contract, machine, count
        self._drawn: dict[str, list[Any]] = {}
        self._schemas: dict[str, Schema] = {}
        self.reads_data = bool(machine.builtins & {"context", "payload"})

    def values(self, key: str | None) -> list[Any]:
        """Of the schema with that key, the smallest first."""
        if key is None:
            return [None]
        if key not in self._drawn:
            if not (drawn := _draw(self._drawing.values(f"#/$defs/{key}"), self._count)):
                raise CannotDraw(
                    f"no value could be drawn for the schema {key}: add `examples` to the part "
                    "of it that is hard to fit"
                )
            self._drawn[key] = sorted(drawn, key=size)
        return self._drawn[key]

    def fits(self, key: str, value: Any) -> bool:
        if key not in self._schemas:
            self._schemas[key] = Schema(self._contract.schema(key))
        return self._schemas[key].accepts(value)

    def value(self, key: str | None, random: Random | None) -> Any:
        """The smallest, if there is no `random`."""
        return random.choice(self.values(key)) if random else self.values(key)[0]

    def near_limits(self, key: str | None, random: Random, context: Mapping[str, Any]) -> Any:
        """A value with parts that a guard may well test for, which chance would seldom give.

        They are the constants of the machine's expressions and the values in `context`, their
        differences, and the numbers next to those.
        """
        value = self.value(key, random)
        if key is None or not self.reads_data:
            return value
        known = [*self._constants, *(it for _, it in scalars(context))]
        numbers = [it for it in known if type(it) in (int, float)] or [0]
        texts = [it for it in known if isinstance(it, str)]
        for path, old in scalars(value):
            if type(old) in (int, float):
                less = random.choice((0, random.choice(numbers)))
                new = random.choice(numbers) - less + random.choice((0, 0, 1, -1))
                new = max(MIN_INTEGER, min(MAX_INTEGER, new))
                new = int(new) if type(old) is int and new % 1 == 0 else new
            elif isinstance(old, str) and texts:
                new = random.choice(texts)
            else:
                continue
            if random.random() < 0.8 and self.fits(key, changed := replaced(value, path, new)):
                value = changed
        return value

    def event(self, name: str, random: Random, context: Mapping[str, Any]) -> Send:
        event = self._machine.events[name]
        facts = {fact: random.choice(values) for fact, values in event.facts.items()}
        if (chance := random.random()) < 0.4:
            return Send(name, facts, self.near_limits(event.payload, random, context))
        if chance < 0.6:  # Small values leave room for the events that follow.
            return Send(name, facts, random.choice(self.values(event.payload)[:5]))
        return Send(name, facts, self.value(event.payload, random))

    def facts(self, name: str) -> Iterator[dict[str, Fact]]:
        return islice(self._machine.events[name].fact_combinations(), MAX_FACT_COMBINATIONS)

    @cached_property
    def _drawing(self) -> Drawing:
        return Drawing(self._contract.definitions, Types(self._contract, []).has_fields)

    @cached_property
    def _constants(self) -> list[Any]:
        machine = self._machine
        expressions = [
            *(it.guard for it in machine.transitions),
            *(it.guard for it in machine.refusals),
            *(it.holds for it in machine.invariants),
            *(it.expression for each in machine.events.values() for it in each.derived.values()),
            *(it for each in machine.actions() for it in each.assigns.values()),
        ]
        nodes = (node for each in expressions if each for node in ast.walk(each.tree))
        return [*dict.fromkeys(it.value for it in nodes if isinstance(it, ast.Constant))]


def size(value: Any) -> tuple[int, int]:
    """By which values are compared for how easy they are to read."""
    text = compact(value)
    return len(text.encode(errors="replace")), sum(not each.isalnum() for each in text)


Path = tuple[str | int, ...]


def parts(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """The value itself, and all that is inside it."""
    yield path, value
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from parts(value[key], (*path, key))


def scalars(value: Any) -> list[tuple[Path, Any]]:
    return [(path, it) for path, it in parts(value) if not isinstance(it, dict | list)]


def replaced(value: Any, path: Path, new: Any) -> Any:
    if not path:
        return new
    copy: Any = dict(value) if isinstance(value, dict) else list(value)
    copy[path[0]] = replaced(value[path[0]], path[1:], new)
    return copy


def merged(drawn: Any, needed: Any) -> Any:
    """`needed` may have only some of an object's members."""
    if isinstance(drawn, dict) and isinstance(needed, dict):
        return drawn | {key: merged(drawn.get(key), it) for key, it in needed.items()}
    return thaw(needed)


def _draw(strategy: st.SearchStrategy[Any], count: int) -> list[Any]:
    drawn: list[Any] = []

    @settings(
        max_examples=count,
        derandomize=True,
        database=None,
        phases=[Phase.generate],
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(strategy)
    def collect(value: Any) -> None:
        drawn.append(value)

    try:
        if not strategy.is_empty:
            collect()
    except Unsatisfiable:
        return []
    return drawn
