"""What the tests of one machine do."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from importlib import import_module
from random import Random
from types import ModuleType
from typing import Any, NoReturn

import pytest
from attrs import frozen

from planpact.contracts.chart_reference import Configuration, Refused
from planpact.contracts.codegen.package import module_names
from planpact.contracts.model import Contract, Machine
from planpact.contracts.reference import ReferenceMachine
from planpact.contracts.runtime import EffectFailed, InvalidEvent
from planpact.testing.coverage import Coverage
from planpact.testing.failures import Failure, plain, raised, short_path, shown
from planpact.testing.paths import NoPath, Paths
from planpact.testing.payloads import Payloads
from planpact.testing.samples import Samples
from planpact.testing.scenarios import Expected, Scenario, Send, expected_of, expected_run
from planpact.testing.shrinking import Shrinker
from planpact.testing.twins import Mismatch, Twins, TypedReference

_ERRORS = (Exception, pytest.fail.Exception)


@frozen
class Options:
    """What `contract_tests` was given for one machine."""

    make_effects: Callable[[], object] | None
    check: Callable[[Any, Any], object] | None
    context: Mapping[str, Any]
    examples: int
    max_configurations: int


class Failed(Exception):
    """A test fails, with these lines and no traceback."""

    def __init__(self, *lines: str) -> None:
        super().__init__("\n".join(map(plain, lines)))


class Bench:
    """One machine under test. Nothing costly is done until a test asks for it."""

    def __init__(
        self,
        contract: Contract,
        machine: Machine,
        package: ModuleType,
        options: Options,
        coverage: Coverage,
    ) -> None:
        self._contract, self._machine, self._options = contract, machine, options
        self._module_name = f"{package.__name__}.{module_names(contract, [])[machine.name]}"
        self._coverage = coverage
        self._chart = TypedReference(contract, machine.name, lambda: self._module)
        self._flat = None if machine.is_chart else ReferenceMachine(machine)
        self._samples = Samples(contract, machine, max(2 * options.examples, 20))
        self._paths = Paths(
            contract, self._chart, self._samples, options.context, options.max_configurations
        )
        self._examples = max(options.examples // 10, 1)
        self._reported: dict[object, str] = {}
        """Each cause of a failure, with the test that has shown it in full."""
        self.test = ""
        """The name of the one that is running."""
        self.forget_output: Callable[[], None] = lambda: None
        """Drops what has been printed and logged in that test."""
        self._passed: Scenario | None = None

    @cached_property
    def _module(self) -> ModuleType:
        return import_module(self._module_name)

    def take(self, transition: str, source: str) -> None:
        """By the shortest path that leads to it; and once with a save just before it."""
        found = self._paths.to(("taken", transition, source), self._examples)
        if isinstance(found, NoPath):
            self._untaken(transition, source, found)
        context, steps = found[0]
        self._run([*found, Scenario(context, (*steps[:-1], "restore", *steps[-1:]))])

    def fire(self, state: str, event: str) -> None:
        self._path_to(state)
        if (scenario := self._paths.to_timer(state, event)) is None:
            self._skip(f"no run was found that stays in {state} until its timer sends {event}")
        context, steps = scenario
        self._run([scenario, Scenario(context, (*steps[:-1], "restore", *steps[-1:]))])

    def send_the_rest(self, state: str) -> None:
        scenario = self._path_to(state)
        last = expected_run(self._chart, scenario)[-1]
        others = [
            step
            for name, event in self._machine.events.items()
            for facts in self._samples.facts(name)
            for step in [Send(name, facts, self._samples.value(event.payload, None))]
            if not expected_of(self._chart, last, step).has_moved
        ]
        self._run([scenario.then(*others), *self._paths.to_refusals(state)])

    def spoil(self, name: str) -> None:
        event, random = self._machine.events[name], Random(name)
        payloads, generated = Payloads(self._contract, event), self._module.MACHINE
        for number in range(self._examples):
            fields = payloads.fields(self._samples.value(event.payload, random if number else None))
            facts = {fact: random.choice(values) for fact, values in event.facts.items()}
            try:
                generated.check(generated.event(name, fields | facts))
            except InvalidEvent as error:
                said = f"a valid {name} is not accepted: {shown(fields | facts)}"
                raise Failed(
                    f"{self._machine.name}: {said}", *str(error).splitlines()[:4]
                ) from None
            spoilt = [each | facts for each in payloads.spoilt(fields)]
            for wrong in [*spoilt, *(fields | facts | {fact: None} for fact in facts)]:
                try:
                    generated.event(name, wrong)
                except InvalidEvent:
                    continue
                raise Failed(f"{self._machine.name}: an invalid {name} is accepted: {shown(wrong)}")

    def walk(self) -> None:
        random, explorer = Random(self._machine.name), self._paths.explorer
        walks = range(max(self._options.examples, 1))
        self._run([*explorer.walk(random)][-1][0] for _ in walks)

    def _path_to(self, state: str) -> Scenario:
        """Through it, if the machine never rests there."""
        found = self._paths.to(("active", state))
        if isinstance(found, NoPath) and self._machine.is_chart:
            passing = self._paths.to(("entered", state))
            found = found if passing == NoPath() else passing
        if isinstance(found, NoPath):
            self._unreached(f"leads to {state}", found, "UNREACHABLE_STATE")
        return found[0]

    def _untaken(self, name: str, source: str, why: NoPath) -> NoReturn:
        """The checker asks only that some source takes it, unless a flat machine lists them."""
        transition = next(each for each in self._machine.transitions if each.id == name)
        if why == NoPath() and (self._machine.is_chart or transition.is_wildcard):
            others = (self._paths.to(("taken", name, each)) for each in transition.sources)
            if any(not isinstance(each, NoPath) for each in others):
                self._skip(f"no path takes {name} from {source}, only from other states")
        goal = "entered" if self._machine.is_chart else "active", source
        is_reached = not isinstance(self._paths.to(goal), NoPath)
        code = "DEAD_TRANSITION" if is_reached else "UNREACHABLE_STATE"
        self._unreached(f"takes {name} from {source}", why, code)

    def _unreached(self, what: str, why: NoPath, code: str) -> NoReturn:
        lowering = [code, *(("UNPROVED", "INCONCLUSIVE") if why.doubt else ())]
        said = f"no path was found that {what}" if why.doubt else f"no path {what}"
        if lowered := [each for each in lowering if each in self._machine.warnings]:
            self._skip(f"{said} ({lowered[0]} is a warning)")
        lines = [f"{self._machine.name}: {said}"]
        if why.doubt:
            lines.append(f"There may be one, but {why.doubt}, and drawn values did not find it.")
            if self._samples.reads_data:
                lines.append("Add values that lead there to the `examples` of the schemas.")
        if self._options.context:
            lines.append("If it needs another context, leave those names out of context=.")
        raise Failed(*lines)

    def _skip(self, reason: str) -> NoReturn:
        self._coverage.note_skipped(self._machine.name, reason)
        pytest.skip(f"{self._machine.name}: {reason}")

    def _run(self, scenarios: Iterable[Scenario]) -> None:
        for scenario in scenarios:
            if failure := self._play(scenario, is_counted=True):
                raise Failed(*self._told(failure))
            self._passed = scenario

    def _told(self, failure: Failure) -> Iterator[str]:
        """What the user's code printed is kept only for the one run that is shown."""
        name = self._machine.name
        if (first := self._reported.setdefault(failure.cause, self.test)) != self.test:
            self.forget_output()
            place = f" ({failure.place})" if failure.place else ""
            yield f"{name}: {failure.headline}{place}, as in {first}"
            return
        names = self._paths.drawn_names
        shortest = Shrinker(failure, self._play, self._chart, self._samples, names).shrunk()
        is_steady = self._passed is None or self._play(self._passed) is None
        self.forget_output()
        yield from shortest.lines(name)
        if self._play(shortest.scenario) is None or not is_steady:
            yield "The same events pass at one time and fail at another."
            yield "Do your effects share state between instances, or use chance or the clock?"

    def _play(self, scenario: Scenario, is_counted: bool = False) -> Failure | None:
        try:
            run = expected_run(self._chart, scenario)
        except Refused:
            if is_counted:
                raise
            return None  # Shrinking has made a context with which nothing starts.
        try:
            effects = self._options.make_effects() if self._options.make_effects else None
        except _ERRORS as error:
            return Failure(Scenario({}), (), "your effects could not be made", *raised(error))
        methods = self._module.MACHINE.methods.values() if self._options.make_effects else ()
        if lacking := [it for it in methods if not callable(getattr(effects, it, None))]:
            return Failure(Scenario({}), (), f"your effects lack {', '.join(lacking)}", ())
        with Twins(self._module, self._chart, self._flat, effects) as twins:
            for count, expected in enumerate(run):
                if fault := next(self._faults(twins, scenario, count, expected, effects), None):
                    played = Scenario(scenario.context, scenario.steps[:count])
                    return Failure(played, run[: count + 1], *fault)
                if is_counted:
                    self._coverage.note(self._machine.name, expected)
        return None

    def _faults(
        self, twins: Twins, scenario: Scenario, count: int, expected: Expected, effects: object
    ) -> Iterator[tuple[str, tuple[str, ...], str]]:
        """Plays one step. Only the first fault is asked for: a headline, details and a place."""
        try:
            if count:
                twins.step(scenario.steps[count - 1], expected)
            else:
                twins.start(scenario.context, expected)
        except Mismatch as it:
            sides = f"expected: {shown(it.expected)}", f"found:    {shown(it.found)}"
            yield f"in the generated code, {it.what} is not what the contract says", sides, ""
        except EffectFailed as failed:
            yield f"your effect {failed.effect} raised", *raised(failed.__cause__ or failed)
        except Exception as error:
            yield "the generated code raised", *raised(error)
        if expected.is_broken:
            said = f"{expected.reactions[-1].macrostep.event} is refused, but by no rule"
            yield said, (f"The reason: {expected.refusal}", "Guard its transition."), ""
        if expected.has_moved:
            for name in self._broken_invariants(expected.after):
                yield f"the invariant {name} is false", (), ""
            if check := self._options.check:
                try:
                    answer = twins.result_of(check(twins.instance, effects))
                except _ERRORS as error:
                    yield "your check failed", *raised(error)
                if answer is False:
                    code = getattr(check, "__code__", None)
                    place = code and f"{short_path(code.co_filename)}:{code.co_firstlineno}"
                    yield "your check returned False", (f"It is at {place}.",) if place else (), ""

    def _broken_invariants(self, at: Configuration) -> Iterator[str]:
        """Those that read data are kept by the instance itself, which refuses the event."""
        machine = self._machine
        for each in (it for it in machine.invariants if not machine.reads_data(it.holds)):
            known = {"active": list(at.active), **at.counters}
            scopes = (known | machine.states[leaf].scope for leaf in at.leaves)
            if not all(self._chart.evaluate(each.holds, scope) for scope in scopes):
                yield each.id
