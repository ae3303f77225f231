"""A series of events for one instance, and what the contract says must come of each.

A scenario is plain data. It is planned and shrunk on the reference, which performs no effect, and
only then played on generated code.
"""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from attrs import evolve

from planpact.contracts.chart_reference import (
    Broken,
    Configuration,
    Macrostep,
    PendingTimer,
    ReferenceChart,
    Refused,
)
from planpact.contracts.model import Fact

EPOCH_MS = 1_700_000_000_000
"""When every instance starts, on the virtual clock."""


class Send(NamedTuple):
    event: str
    facts: Mapping[str, Fact]
    payload: Any = None


Step = Send | Literal["wait", "restore"]
"""To wait is to let the earliest timer come due. To restore is to go on from a save."""


class Scenario(NamedTuple):
    context: Mapping[str, Any]
    """What is given at the start."""
    steps: tuple[Step, ...] = ()

    def then(self, *steps: Step) -> "Scenario":
        return Scenario(self.context, (*self.steps, *steps))


class Reaction(NamedTuple):
    """To one event, to the start, or to one timer."""

    before: Configuration
    macrostep: Macrostep
    """It has no microsteps if the event is refused or ignored."""
    timer: PendingTimer | None = None

    def transitions(self) -> Iterator[tuple[str, str]]:
        """Each that is taken, with each of its sources that is active then."""
        active = set(self.before.active)
        for step in self.macrostep.microsteps:
            for each in step.transitions:
                yield from ((each.id, source) for source in each.sources if source in active)
            active = active.difference(step.left).union(step.entered)


class Expected(NamedTuple):
    """What comes of one step."""

    after: Configuration
    now: int
    reactions: tuple[Reaction, ...] = ()
    """Several, if timers come due together."""
    refusal: Refused | None = None
    """Of the last reaction."""

    @property
    def taken(self) -> tuple[str, ...]:
        return tuple(it for each in self.reactions for it in each.macrostep.taken)

    @property
    def effects(self) -> tuple[str, ...]:
        return tuple(it for each in self.reactions for it in each.macrostep.effects)

    @property
    def signature(self) -> tuple[str, ...]:
        """By which steps count as alike: a faulty effect is the same by any transition."""
        return self.effects or self.taken

    @property
    def has_moved(self) -> bool:
        return any(each.macrostep.microsteps for each in self.reactions)

    @property
    def is_broken(self) -> bool:
        return isinstance(self.refusal, Broken)


def expected_start(chart: ReferenceChart, context: Mapping[str, Any]) -> Expected:
    """Raises Refused."""
    step = chart.start(context, at=EPOCH_MS)
    return Expected(step.after, EPOCH_MS, (Reaction(Configuration(), step),))


def expected_of(chart: ReferenceChart, last: Expected, step: Step) -> Expected:
    """An event comes a millisecond after the last, so a timer that is set again has a new time."""
    if isinstance(step, Send):
        now = last.now + 1
        macrostep, refusal = _sent(chart, last.after, step, now)
        return Expected(macrostep.after, now, (Reaction(last.after, macrostep),), refusal)
    if step == "restore" or not last.after.timers:
        return Expected(last.after, last.now)
    here, now = last.after, max(last.now, last.after.timers[0].due)
    reactions, refusal = [], None
    for timer in [each for each in here.timers if each.due <= now]:
        if refusal is None and any(each is timer for each in here.timers):
            spent = evolve(here, timers=tuple(it for it in here.timers if it is not timer))
            macrostep, refusal = _sent(chart, spent, Send(timer.event, {}), now)
            reactions.append(Reaction(here, macrostep, timer))
            here = macrostep.after
    return Expected(here, now, tuple(reactions), refusal)


def expected_run(chart: ReferenceChart, scenario: Scenario) -> list[Expected]:
    """Of the start, and then of each step. Raises Refused if the start is."""
    run = [expected_start(chart, scenario.context)]
    for step in scenario.steps:
        run.append(expected_of(chart, run[-1], step))
    return run


def _sent(
    chart: ReferenceChart, before: Configuration, step: Send, now: int
) -> tuple[Macrostep, Refused | None]:
    try:
        return chart.send(before, *step, at=now), None
    except Refused as refusal:
        return Macrostep(step.event, {}, (), before), refusal.with_traceback(None)
