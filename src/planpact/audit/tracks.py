"""What the envelopes so far say of a run, and of each of its steps and items."""

from collections import Counter
from typing import TYPE_CHECKING, Any

from attrs import Factory, define

from planpact.audit.links import Record

if TYPE_CHECKING:
    from planpact.audit.plan import Step

IN_FLIGHT = ("running", "stopping", "cancelling")
HAS_OUTPUT = ("succeeded", "partial")
WENT_WELL = ("succeeded", "omitted")
STOPS = ("run_halted", "run_ended")


@define
class Stopwatch:
    """Time that counts toward a timeout, on a clock that stands still while a run has no owner."""

    began: int
    paused_since: int | None = None
    slack: int = 2
    """Records round their times down, so each pause may be out by a millisecond at either end."""

    def elapsed(self, now: int) -> int:
        return (now if self.paused_since is None else self.paused_since) - self.began

    def obey(self, effects: tuple[str, ...], now: int) -> None:
        if "pause_timeout" in effects:
            self.paused_since = now
        elif "resume_timeout" in effects:
            self.began, self.paused_since = now - self.elapsed(now), None
            self.slack += 2


@define(eq=False)
class Track:
    address: str
    state: str
    owner: "Track | None" = None
    """Of an item, its step."""
    index: int = -1
    items: "list[Track] | None" = None
    """Those that have a record so far."""
    attempts: int = 0
    watch: Stopwatch | None = None
    """Of the attempt in flight."""
    due_at: int | None = None
    payload_digest: str | None = None
    child: str | None = None
    is_tolerated: bool = False
    is_approved: bool = False
    unanswered: bool = False
    abandoned: bool = False
    rolled_back: bool = False
    call: Record | None = None
    # The rest is known only from bodies.
    step: "Step | None" = None
    item: Any = None
    listed: Any = ()
    """What its for_each gave."""
    output: Any = None
    error: Any = None

    @property
    def is_paused(self) -> bool:
        return self.watch is not None and self.watch.paused_since is not None


@define
class Course:
    """The run as a whole."""

    opened: Record
    state: str
    steps: dict[str, Track] = Factory(dict)
    states: Counter[str] = Factory(Counter)
    """How many steps and items are in each; "paused" for a child plan that waits for a person."""
    unended: int = 0
    is_failing: bool = False
    absent_ms: int = 0
    resumes: int = 0
    now: int = 0
    """The time of the record in hand, less `absent_ms`."""
    watch: Stopwatch | None = None

    @property
    def in_flight(self) -> int:
        return sum(self.states[each] for each in (*IN_FLIGHT, "paused"))

    def tracks(self) -> list[Track]:
        return [each for step in self.steps.values() for each in (step, *(step.items or ()))]
