"""A generated instance and the reference, moved side by side and compared after each step."""

import asyncio
import inspect
import json
from collections.abc import Awaitable, Callable, Mapping
from functools import cache
from types import ModuleType
from typing import Any

from transitions import MachineError

from planpact.contracts.chart_reference import Configuration, Macrostep, ReferenceChart, Refused
from planpact.contracts.model import Contract, Fact
from planpact.contracts.reference import ReferenceMachine
from planpact.contracts.runtime import IllegalEvent, InvalidEvent, members
from planpact.contracts.runtime.definition import WHOLE_PAYLOAD
from planpact.contracts.runtime.effects import EffectContext, context_parameter
from planpact.documents.values import NotJson, Snapshot, compact, same_value, thaw
from planpact.testing.scenarios import EPOCH_MS, Expected, Send, Step


class Mismatch(Exception):
    """The generated code does not do what the contract says."""

    def __init__(self, what: str, expected: object, found: object) -> None:
        super().__init__(what, expected, found)
        self.what, self.expected, self.found = what, expected, found


def expect(found: object, expected: object, what: str) -> None:
    """They are compared as JSON data."""
    if not same_value(found := thaw(found), expected := thaw(expected)):
        raise Mismatch(what, expected, found)


def event_of(module: ModuleType, step: Send) -> Any:
    is_whole = module.MACHINE.events[step.event].whole
    fields = {WHOLE_PAYLOAD: step.payload} if is_whole else step.payload or {}
    return module.MACHINE.event(step.event, {**fields, **step.facts})


class TypedReference(ReferenceChart):
    """The reference, on the values that an instance is sent and can hold.

    `load` gives the generated module, whose classes fill in a payload's defaults, and make each of
    its numbers an int or a float.
    """

    def __init__(self, contract: Contract, name: str, load: Callable[[], ModuleType]) -> None:
        super().__init__(contract, name)
        self._load = load
        self._payloads: dict[tuple[str, str], Any] = {}

    def send(
        self,
        before: Configuration,
        event: str,
        facts: Mapping[str, Fact] | None = None,
        payload: Any = None,
        *,
        at: int = 0,
    ) -> Macrostep:
        if payload is not None and "payload" in self.machine.builtins:
            if (key := (event, compact(payload))) not in self._payloads:
                self._payloads[key] = self._as_sent(Send(event, facts or {}, payload))
            payload = self._payloads[key]
        return super().send(before, event, facts, payload, at=at)

    def check_schema(self, key: str, value: Any, called: str) -> None:
        """Proofs are about integers of any size, so passing 64 bits does not break the contract."""
        try:
            Snapshot(value)
        except NotJson as error:
            raise Refused(f"{called}{error.path}: {error.reason}") from None
        super().check_schema(key, value, called)

    def _as_sent(self, step: Send) -> Any:
        module = self._load()
        try:
            fields = module.MACHINE.check(event_of(module, step))
        except InvalidEvent:
            return step.payload  # It is reported when the step is played.
        if module.MACHINE.events[step.event].whole:
            return _as_built(step.payload, fields[WHOLE_PAYLOAD])
        return _as_built(step.payload, {k: v for k, v in fields.items() if k not in step.facts})


def _as_built(given: Any, built: Any) -> Any:
    """Only defaults and the types of numbers come from `built`, so a spoilt value is caught."""
    if isinstance(given, dict) and isinstance(built, dict):
        own = {key: _as_built(it, built.get(key)) for key, it in given.items()}
        return {**thaw(built), **own}
    if isinstance(given, list) and isinstance(built, list) and len(given) == len(built):
        return list(map(_as_built, given, built))
    is_retyped = {type(given), type(built)} == {int, float} and float(given) == float(built)
    return built if is_retyped else given


class _Noting:
    """Effects that note each call, and then make it on the user's own effects, if there are any."""

    def __init__(self, own: object) -> None:
        self.__own, self.__calls = own, list[str]()

    @staticmethod
    def calls_of(effects: "_Noting") -> list[str]:
        return effects.__calls

    @staticmethod
    def method(effect: str, name: str) -> Callable[..., object]:
        def call(self: _Noting, event: object, given: EffectContext[Any]) -> object:
            self.__calls.append(effect)
            if self.__own is None:
                return None
            if (parameter := context_parameter(perform := getattr(self.__own, name))) is None:
                return perform(event)
            if parameter.kind is parameter.KEYWORD_ONLY:
                return perform(event, **{parameter.name: given})
            return perform(event, given)

        return call


@cache
def _noting_class(methods: tuple[tuple[str, str], ...]) -> type[_Noting]:
    return type("Effects", (_Noting,), {name: _Noting.method(it, name) for it, name in methods})


class Twins:
    """Raises Mismatch where the two differ. A flat machine is also run by `transitions`."""

    def __init__(
        self,
        module: ModuleType,
        chart: ReferenceChart,
        flat: ReferenceMachine | None,
        own_effects: object,
    ) -> None:
        self._module, self._generated = module, module.MACHINE
        self._chart, self._machine = chart, chart.machine
        self._subject = flat and flat.subject()
        self._effects = _noting_class(tuple(self._generated.methods.items()))(own_effects)
        self._calls = _Noting.calls_of(self._effects)
        self._lines: list[str] = []
        self._now = EPOCH_MS
        self._options: dict[str, Any] = {"journal": self._lines.append}
        if self._machine.is_chart:  # Half a millisecond on, so that rounding cannot lose one.
            self._options["clock"] = lambda: (self._now + 0.5) / 1000
        methods = (getattr(own_effects, name, None) for name in self._generated.methods.values())
        self._is_async = any(map(inspect.iscoroutinefunction, methods))
        self._runner = asyncio.Runner()
        self.instance: Any = None

    def __enter__(self) -> "Twins":
        return self

    def __exit__(self, *exception: object) -> None:
        self._runner.close()

    def result_of(self, answer: object) -> Any:
        """All that is async runs on one event loop, which is made when it is first needed."""

        async def wait(awaitable: Awaitable[object]) -> object:
            return await awaitable

        return self._runner.run(wait(answer)) if inspect.isawaitable(answer) else answer

    def start(self, context: Mapping[str, Any], expected: Expected) -> None:
        if self._machine.is_chart:
            options = {"context": thaw(dict(context)), **self._options}
            self.instance = self._call(self._module, "start", self._effects, **options)
        else:
            self.instance = self._module.start(self._effects, **self._options)
            expected = expected._replace(reactions=())
        self._compare(expected)

    def step(self, step: Step, expected: Expected) -> None:
        if isinstance(step, Send):
            self._send(step, expected)
        elif step == "wait":
            self._wait(expected)
        else:
            saved = json.loads(json.dumps(self.instance.save()))
            self.instance = self._module.restore(saved, self._effects, **self._options)
        self._compare(expected)

    def _call(self, owner: object, name: str, *arguments: object, **options: object) -> Any:
        function = getattr(owner, f"{name}_async" if self._is_async else name)
        return self.result_of(function(*arguments, **options))

    def _send(self, step: Send, expected: Expected) -> None:
        event = event_of(self._module, step)
        self._now = expected.now
        self._compare_answers(lambda: [self._call(self.instance, "send", event)], expected)
        if self._subject:
            try:
                has_moved = self._subject.trigger(step.event, **step.facts)
                found = _verdict(self._subject.taken[-1:] if has_moved else [], False)
            except MachineError:
                found = _verdict([], True)
            due = _verdict(expected.taken, expected.refusal is not None)
            expect(found, due, "what the transitions library makes of the event")

    def _wait(self, expected: Expected) -> None:
        if expected.now > self._now:
            self._now, timers = expected.now - 1, self.instance.timers
            self._call(self.instance, "send_due")
            expect(len(self._lines), 0, "the number of records before any timer is due")
            expect(self.instance.timers == timers, True, "whether the timers wait until due")
        self._now = expected.now
        self._compare_answers(lambda: self._call(self.instance, "send_due"), expected)

    def _compare_answers(self, send: Callable[[], list[Any]], expected: Expected) -> None:
        due = _verdict(expected.taken, expected.refusal is not None)
        try:
            answers = [each for each in send() if each is not None]
        except IllegalEvent as refusal:
            if expected.refusal is None:
                found = f"refused: {refusal.because}" if refusal.because else "refused"
                raise Mismatch("the answer", due, found) from None
            self._compare_refusals(refusal, expected)
        else:
            taken = [it for each in answers for it in getattr(each, "taken", [each.id])]
            expect(_verdict(taken, False), due, "the answer")

    def _compare_refusals(self, refusal: IllegalEvent, expected: Expected) -> None:
        at, machine = expected.after, self._machine
        leaving = (it for it in machine.transitions if not {*it.sources}.isdisjoint(at.active))
        allowed = sorted({each.event for each in leaving if each.event in machine.events})
        due = [self._chart.holder(at.leaves), expected.reactions[-1].macrostep.event, allowed]
        found = [refusal.state, refusal.event, sorted(refusal.allowed)]
        expect(found, due, "what the refusal names")
        if any(str(expected.refusal) == each.because for each in machine.refusals):
            expect(refusal.because, str(expected.refusal), "the reason for the refusal")

    def _compare(self, expected: Expected) -> None:
        instance, at = self.instance, expected.after
        expect(self._calls, list(expected.effects), "the list of effects")
        expect(sorted(map(str, instance.active)), sorted(at.leaves), "the list of active states")
        expect(str(instance.state), self._chart.holder(at.leaves), "the state")
        expect(members(instance.counters), dict(at.counters), "the value of the counters")
        expect(instance.outcome, at.outcome, "the outcome")
        if self._machine.is_chart:
            self._compare_chart(at)
        self._compare_records(expected)
        self._calls.clear()
        self._lines.clear()

    def _compare_chart(self, at: Configuration) -> None:
        saved = self.instance.save()
        expect(saved["context"], dict(at.context), "the context")
        history = {name: list(states) for name, states in at.history.items()}
        expect(saved["history"], history, "what history states remember")
        found = sorted([it.state, it.event, it.due_at - self._now] for it in self.instance.timers)
        due = sorted([it.state, it.event, it.due - self._now] for it in at.timers)
        expect(found, due, "the list of timers, with the milliseconds that each has left,")

    def _compare_records(self, expected: Expected) -> None:
        due: list[Any] = []
        for _, step, timer in expected.reactions:
            if step.microsteps or timer:
                facts = dict(step.facts) if step.microsteps else {}
                due.append([step.event, facts, list(step.taken), list(step.after.leaves)])
                due += [*step.effects, *(["(seal)"] if step.after.outcome else [])]
        found: list[Any] = []
        for it in map(json.loads, self._lines):
            if it["kind"] == "transition":
                taken, active = it.get("taken", [it["transition"]]), it.get("active", [it["to"]])
                found.append([it["event"], it.get("facts", {}), taken, active])
            elif it["kind"] != "opened":
                found.append(it["action"] if it["kind"] == "action" else f"({it['kind']})")
        expect(found, due, "the journal")


def _verdict(taken: list[str] | tuple[str, ...], is_refused: bool) -> str:
    return "refused" if is_refused else f"takes {', '.join(taken)}" if taken else "ignored"
