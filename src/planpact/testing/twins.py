"""A generated instance and the `transitions` reading of its machine, moved side by side."""

import asyncio
import inspect
import json
from collections.abc import Callable, Mapping
from typing import Any

from transitions import MachineError

from planpact.contracts.model import Fact
from planpact.contracts.reference import ReferenceMachine
from planpact.contracts.runtime import Definition, IllegalEvent, Instance, members
from planpact.expressions.evaluation import evaluator


def expect(found: object, expected: object, what: str) -> None:
    if found != expected:
        raise AssertionError(f"{what}: expected {expected!r}, found {found!r}")


class _Noting:
    """Effects that note each call, and then make it on the user's own effects, if there are any."""

    def __init__(self, methods: Mapping[str, str], own: object, calls: list[str]) -> None:
        def noting(effect: str, method: str) -> Callable[[Any], object]:
            perform = (lambda event: None) if own is None else getattr(own, method)

            def call(event: Any) -> object:
                calls.append(effect)
                return perform(event)

            return call

        vars(self).update({method: noting(effect, method) for effect, method in methods.items()})


class Twins:
    """Raises AssertionError where the two differ. `on_taken` gets each transition and source."""

    def __init__(
        self,
        generated: Definition[Any, Any, Any],
        reference: ReferenceMachine,
        own_effects: object,
        on_taken: Callable[[str, str], object],
    ) -> None:
        self._generated = generated
        self._declared = reference.declared
        self._on_taken = on_taken
        self._invariants = {it.id: evaluator(it.holds.tree) for it in self._declared.invariants}
        self._calls: list[str] = []
        self._lines: list[str] = []
        self._effects = _Noting(generated.methods, own_effects, self._calls)
        methods = (getattr(own_effects, name, None) for name in generated.methods.values())
        self._runner = asyncio.Runner() if any(map(inspect.iscoroutinefunction, methods)) else None
        self.subject = reference.subject()
        self.instance = Instance.start(generated, self._effects, self._lines.append)

    def __enter__(self) -> "Twins":
        return self

    def __exit__(self, *exception: object) -> None:
        if self._runner:
            self._runner.close()

    def send(self, name: str, facts: Mapping[str, Fact], payload: Mapping[str, Any]) -> str:
        """Gives the id of the transition taken, or "(ignored)" or "(refused)"."""
        event = self._generated.event(name, {**payload, **facts})
        source, called, written = self.subject.state, len(self._calls), len(self._lines)
        try:
            moved = self.subject.trigger(name, **facts)
            expected = self.subject.taken[-1] if moved else "(ignored)"
        except MachineError:
            moved, expected = False, "(refused)"
        try:
            if self._runner:
                taken = self._runner.run(self.instance.send_async(event))
            else:
                taken = self.instance.send(event)
            found = taken.id if taken else "(ignored)"
        except IllegalEvent as refusal:
            found = "(refused)"
            allowed = {each.event for each in self._declared.transitions if source in each.sources}
            named = refusal.state, refusal.event, set(refusal.allowed)
            expect(named, (source, name, allowed), "what the refusal names")
        where = f"{name}({dict(facts)}) in {source}"
        expect(found, expected, f"the transition of {where}")
        expect(self._calls[called:], self.subject.effects[called:], f"the effects of {where}")
        records = [json.loads(line) for line in self._lines[written:]]
        recorded = [it.get("transition") or it["action"] for it in records if it["kind"] != "seal"]
        expect(recorded, [found, *self._calls[called:]] if moved else [], f"the records of {where}")
        self._compare(f"after {where}")
        if moved:
            self._on_taken(found, source)
        return found

    def save_and_restore(self) -> None:
        saved = json.loads(json.dumps(self.instance.save()))
        self.instance = Instance.restore(self._generated, saved, self._effects, self._lines.append)
        self._compare("after a save and a restore")

    def _compare(self, when: str) -> None:
        instance, subject = self.instance, self.subject
        expect(instance.state, subject.state, f"the state {when}")
        expect(members(instance.counters), subject.counters, f"the counters {when}")
        expect(
            instance.outcome, self._declared.states[subject.state].outcome, f"the outcome {when}"
        )
        for name, holds in self._invariants.items():
            scope = self._declared.states[subject.state].scope | subject.counters
            expect(holds(scope), True, f"{name} {when}")
