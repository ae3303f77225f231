"""What a driver tells the scheduler, and what it is told to do beside a `Commit`.

Times are Unix milliseconds on a clock that never goes back. A step is its position in the plan,
and those that are made at run time are numbered on from the last step.
"""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from planpact.actions.declaration import Declaration
from planpact.actions.outcomes import Failure, Output
from planpact.generated.models import ExecutionError
from planpact.kernel.inbox import Decision
from planpact.plans.resolving import Resolved
from planpact.plans.result import PlanResult
from planpact.scheduler.precedents import Precedent


class Submitted(NamedTuple):
    """Always the first input."""

    at: float
    has_slot: bool


class SlotGranted(NamedTuple):
    at: float


class AttemptBegan(NamedTuple):
    """The handler is about to be called. The step's timeout counts from here."""

    at: float
    step: int
    attempt: int
    ago_ms: float = 0
    """It was called that much earlier, on a worker that tells of it only afterwards."""


class AttemptEnded(NamedTuple):
    """Nothing of the attempt runs any more. It ended at `ended_at`, which may be before `at`."""

    at: float
    step: int
    attempt: int
    outcome: Output | Failure
    ended_at: float


class AttemptAbandoned(NamedTuple):
    """The attempt was told to stop, and still runs. AttemptEnded may yet follow."""

    at: float
    step: int
    attempt: int


class AttemptLost(NamedTuple):
    """The host that had this one attempt has died. Version 2 only."""

    at: float
    step: int
    attempt: int


class TimerFired(NamedTuple):
    at: float


class SlotFreed(NamedTuple):
    """An attempt has ended in another run of its tree, which this one was waiting for."""

    at: float


class HostCancelled(NamedTuple):
    at: float
    reason: str = "the host cancelled the run"


class ParentHalted(NamedTuple):
    at: float


class ChildBlocked(NamedTuple):
    """The attempt's child plan has come to do nothing but wait, or has ceased to."""

    at: float
    step: int
    attempt: int
    is_blocked: bool


class CostReported(NamedTuple):
    at: float
    step: int
    attempt: int
    amount: Decimal


class UndoSaved(NamedTuple):
    """Answered by Acknowledge, unless the attempt is no longer in flight."""

    at: float
    step: int
    attempt: int
    data: Any


class InnerNoted(NamedTuple):
    """Of a call that the attempt's handler makes. It is answered as UndoSaved is."""

    at: float
    step: int
    attempt: int
    fields: Mapping[str, Any]
    body: Mapping[str, Any]
    estimate: Decimal | None
    """Of a call that asks to start."""


class CallAsked(NamedTuple):
    """By a durable handler. It is answered by Answer, unless the call is dismissed."""

    at: float
    step: int
    attempt: int
    asked: Mapping[str, Any]
    """The payload of `call_made`, less the fingerprint."""


class CallDropped(NamedTuple):
    """The durable handler no longer waits for it."""

    at: float
    step: int
    attempt: int
    key: str


class HandlerWaits(NamedTuple):
    """The durable handler has caught up with its journal, and only waits for its calls."""

    at: float
    step: int
    attempt: int
    answers: int
    """How many times it has been sent an Answer. If there is one more, it may not be waiting."""
    asks: int
    """Likewise, how many times it has sent CallAsked."""
    is_sequential: bool = True
    """Otherwise, another of its tasks or threads may still be at work."""


class PermitAnswered(NamedTuple):
    """To AskForPermit. One that is not granted keeps its place, and is answered again."""

    at: float
    step: int
    is_granted: bool


class Signalled(NamedTuple):
    """There are new signals, which its steps may be able to take."""

    at: float


class Decided(NamedTuple):
    at: float
    decisions: Sequence[Decision]


class RollbackEnded(NamedTuple):
    at: float
    undone: list[str]
    not_undone: list[Any]
    seal: str | None = None
    """The hash of its journal's, unless it had nothing to try."""


class Recovered(NamedTuple):
    """The first input after a replay. What it brings is applied before anything starts."""

    at: float
    decisions: Sequence[Decision] = ()
    orders: Sequence[HostCancelled | ParentHalted] = ()


Input = (
    Submitted
    | SlotGranted
    | AttemptBegan
    | AttemptEnded
    | AttemptAbandoned
    | AttemptLost
    | TimerFired
    | SlotFreed
    | HostCancelled
    | ParentHalted
    | ChildBlocked
    | CostReported
    | UndoSaved
    | InnerNoted
    | CallAsked
    | CallDropped
    | HandlerWaits
    | PermitAnswered
    | Signalled
    | Decided
    | RollbackEnded
    | Recovered
)


class Replay(NamedTuple):
    """What the journal has of a durable handler's calls, each by its key."""

    earlier: Mapping[str, Output | Failure]
    """Those that are not to be made again, and that it need not ask for."""
    asked: Sequence[str]
    """Those that it must ask for before any other, in order."""
    answers: Sequence[tuple[str, Output | Failure, int]]
    """In the order in which they ended, each with how many had been asked for by then."""
    indices: Sequence[int]
    """In the address of each that it must ask for."""
    dropped: Sequence[str]
    """Those that it had ceased to wait for. They are not answered."""
    key_prefix: str
    """Of its calls. A redrive keeps the step's own key, but gives a call that was undone a new one.
    """


class StartAttempt(NamedTuple):
    step: int
    attempt: int
    timeout_ms: int
    address: str
    action: Declaration
    payload: Resolved
    key: str
    undo_data: Any
    child_id: str | None
    """The execution id, where the attempt is a child plan. An earlier owner may have begun it."""
    precedents: Sequence[Precedent]
    resumed_after_ms: int = 0
    """If it replaces an attempt that lost its owner: how long ago that one started."""
    replay: Replay | None = None
    """Of a durable handler. An earlier owner may have begun the attempt."""


class Answer(NamedTuple):
    """To a durable handler: how the call with this key ended, or why it is refused."""

    step: int
    key: str
    outcome: Output | Failure


class AskForPermit(NamedTuple):
    step: int


class ReturnPermit(NamedTuple):
    """Or give up the place in the line for one."""

    step: int


class StartRollback(NamedTuple):
    """Answered by RollbackEnded. An earlier owner may have begun it."""

    child_id: str


class Acknowledge(NamedTuple):
    """What the attempt noted is committed; or the call that it asked to start is refused."""

    step: int
    refusal: str | None = None


class StopAttempt(NamedTuple):
    """Answered by AttemptEnded or AttemptAbandoned, in bounded time."""

    step: int
    attempt: int


class HaltChild(NamedTuple):
    step: int
    attempt: int


class SetTimer(NamedTuple):
    """Replaces the run's one timer."""

    at: float


class Emit(NamedTuple):
    name: str
    at: int
    step: int | None = None
    attempt: int | None = None
    error: ExecutionError | None = None
    wait_ms: int | None = None
    result: PlanResult | None = None
    data: Any = None


class MarkPlan(NamedTuple):
    """Takes effect in the store with the next Commit."""

    state: Literal["completed", "incomplete"]


class Release(NamedTuple):
    """Give back the run's slot and timer."""


class NotifyError(NamedTuple):
    result: PlanResult


class Finish(NamedTuple):
    """Always the last command. Whatever the run still holds is released."""

    result: PlanResult


Command = (
    StartAttempt
    | StopAttempt
    | HaltChild
    | AskForPermit
    | ReturnPermit
    | StartRollback
    | Acknowledge
    | Answer
    | SetTimer
    | Emit
    | MarkPlan
    | Release
    | NotifyError
    | Finish
)
