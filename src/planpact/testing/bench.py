"""What the tests of one machine do."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from importlib import import_module
from itertools import islice
from types import ModuleType
from typing import Any

import pytest
from hypothesis import strategies as st

from planpact.contracts.checking.search import Edge, Graph
from planpact.contracts.codegen.package import module_names
from planpact.contracts.model import Contract, Machine
from planpact.contracts.reference import ReferenceMachine
from planpact.contracts.runtime import Definition, InvalidEvent
from planpact.testing.coverage import Coverage
from planpact.testing.payloads import Payloads
from planpact.testing.twins import Twins, expect

_MAX_WALK = 30
_MAX_FACT_COMBINATIONS = 64


class Bench:
    """One machine under test. Nothing costly is done until a test asks for it."""

    def __init__(
        self,
        contract: Contract,
        machine: Machine,
        package: ModuleType,
        make_effects: Callable[[], object] | None,
        coverage: Coverage,
        max_configurations: int,
    ) -> None:
        self._contract = contract
        self._machine = machine
        self._module = f"{package.__name__}.{module_names(contract, [])[machine.name]}"
        self._make_effects = make_effects or (lambda: None)
        self._coverage = coverage
        self._max_configurations = max_configurations
        self._reference = ReferenceMachine(machine)

    @cached_property
    def _generated(self) -> Definition[Any, Any, Any]:
        definition: Definition[Any, Any, Any] = import_module(self._module).MACHINE
        return definition

    @cached_property
    def _graph(self) -> Graph:
        return Graph(self._machine, self._max_configurations)

    @cached_property
    def _payloads(self) -> dict[str, Payloads]:
        return {name: Payloads(self._contract, each) for name, each in self._machine.events.items()}

    def take(self, transition: str, source: str, data: st.DataObject) -> None:
        """By the shortest path that leads to it."""
        edge = next(
            (each for each in self._edges_from(source) if each.transition.id == transition), None
        )
        if edge is None:
            pytest.fail(f"no path takes {transition} from {source}", pytrace=False)
        with self._twins() as twins:
            self._follow(twins, [*self._graph.path_to(edge.source), edge], data)

    def send_the_rest(self, state: str, data: st.DataObject) -> None:
        reached = (n for n, (name, _) in enumerate(self._graph.configurations) if name == state)
        if (number := next(reached, None)) is None:
            pytest.fail(f"no path leads to {state}", pytrace=False)
        with self._twins() as twins:
            self._follow(twins, self._graph.path_to(number), data)
            for name, event in self._machine.events.items():
                if name not in self._graph.moves.cases[state]:
                    payload = self._draw_payload(name, data)
                    expected = (
                        "(ignored)" if (state, name) in self._machine.ignored else "(refused)"
                    )
                    for facts in islice(event.fact_combinations(), _MAX_FACT_COMBINATIONS):
                        expect(twins.send(name, facts, payload), expected, f"{name} in {state}")

    def spoil(self, name: str, data: st.DataObject) -> None:
        payload, facts = self._draw_payload(name, data), self._draw_facts(name, data)
        self._generated.check(self._generated.event(name, payload | facts))
        spoilt = [each | facts for each in self._payloads[name].spoilt(payload)]
        for fields in [*spoilt, *(payload | facts | {fact: None} for fact in facts)]:
            with pytest.raises(InvalidEvent):
                self._generated.event(name, fields)

    def walk(self, data: st.DataObject) -> None:
        """Mostly along transitions, with stray events and saves on the way."""
        with self._twins() as twins:
            for _ in range(_MAX_WALK):
                allowed = twins.instance.allowed
                stray = data.draw(st.integers(0, 4)) == 4
                names = list(self._machine.events) if stray or not allowed else allowed
                name = data.draw(st.sampled_from(names), label="event")
                twins.send(name, self._draw_facts(name, data), self._draw_payload(name, data))
                if stray:
                    twins.save_and_restore()
                if not allowed:
                    break

    def _twins(self) -> Twins:
        note = partial(self._coverage.note, self._machine.name)
        return Twins(self._generated, self._reference, self._make_effects(), note)

    def _edges_from(self, state: str) -> Iterator[Edge]:
        for (name, _), edges in zip(self._graph.configurations, self._graph.edges, strict=False):
            yield from edges if name == state else ()

    def _follow(self, twins: Twins, path: list[Edge], data: st.DataObject) -> None:
        # One payload for each event: Hypothesis could not draw enough for a very long path.
        names = dict.fromkeys(edge.transition.event for edge in path)
        payloads = {name: self._draw_payload(name, data) for name in names}
        for edge in path:
            name = edge.transition.event
            expect(twins.send(name, edge.facts, payloads[name]), edge.transition.id, f"on {name}")

    def _draw_payload(self, name: str, data: st.DataObject) -> dict[str, Any]:
        return data.draw(self._payloads[name].valid, label=f"payload of {name}")

    def _draw_facts(self, name: str, data: st.DataObject) -> dict[str, Any]:
        facts = self._machine.events[name].facts
        return {fact: data.draw(st.sampled_from(facts[fact]), label=fact) for fact in facts}
