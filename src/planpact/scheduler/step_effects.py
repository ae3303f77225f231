"""Taking a step's transitions, and performing their effects."""

import heapq
from decimal import Decimal
from typing import Any, Self

from planpact.actions.declaration import EXECUTE_PLAN
from planpact.documents.values import FrozenDict, FrozenList, compact
from planpact.generated import step as machine
from planpact.generated.errors import ErrorCode
from planpact.generated.step import MACHINE, State
from planpact.plans.errors import make_error
from planpact.plans.resolving import Resolved
from planpact.recovery.precedents import Precedent
from planpact.scheduler.backoff import backoff_ms
from planpact.scheduler.board import Board
from planpact.scheduler.messages import Emit, HaltChild, StartAttempt, StopAttempt
from planpact.scheduler.step_state import StepState
from planpact.scheduler.turns import Use
from planpact.scheduler.wording import members_of

IN_FLIGHT = frozenset((State.RUNNING, State.STOPPING, State.CANCELLING))
# Reading a member from its enum takes longer than the comparison that it is read for.
RUNNING, _ITERATING, _IN_DOUBT = State.RUNNING, State.ITERATING, State.IN_DOUBT
_WITH_OUTPUT = frozenset((State.SUCCEEDED, State.PARTIAL))

_MAX_WAIT_MS = 2**53 - 1
_ANNOUNCED = {
    State.RUNNING: "step_started",
    State.ITERATING: "step_started",
    State.BACKOFF: "step_retrying",
    State.AWAITING_APPROVAL: "step_waiting",
    State.IN_DOUBT: "step_in_doubt",
    **{state: f"step_{state}" for state in MACHINE.outcomes},
}
_USES: dict[State, Use] = {
    **dict.fromkeys(IN_FLIGHT, "attempt"),
    **dict.fromkeys((State.BACKOFF, State.DRAINING), "backoff"),
    **dict.fromkeys((State.AWAITING_APPROVAL, State.IN_DOUBT), "person"),
}
_NO_PAYLOAD = Resolved(None)
_NOTHING = Decimal(0)
_NO_FIELDS = FrozenDict()


class StepEffects(StepState):
    __slots__ = (
        *("_board", "_counters", "_delay_ms", "_fields", "_items_left", "_left_ms", "_reserved"),
        *("_started_at", "_stranded", "_use"),
        *("began", "due_at", "failed_dependency", "in_flight", "is_approved", "payload"),
        *(
            "child_seal",
            "is_child",
            "precedent",
            "queued",
            "retry_after_ms",
            "timed_out_at",
            "undo_data",
        ),
    )

    def __init__(
        self,
        board: Board,
        position: int,
        owner: Self | None = None,
        index: int = -1,
        item: Any = None,
    ) -> None:
        """It adds itself to the board."""
        step = board.program.steps[position]
        super().__init__(step, (position, index, len(board.runs)), owner, item)
        runs: list[Any] = board.runs
        runs.append(self)
        self.is_child = step.action is EXECUTE_PLAN and self.items is None
        self.child_seal: str | None = None
        """Of its latest attempt, if that was a child plan and was begun."""
        self.in_flight = False
        """Whether anything of the latest attempt may still run."""
        self.began = self.queued = self.is_approved = False
        self.due_at: float | None = None
        self.failed_dependency: str | None = None
        self.payload = _NO_PAYLOAD
        self.precedent: Precedent | None = None
        self.retry_after_ms: float | None = None
        self.timed_out_at = 0
        """The latest attempt that did."""
        self.undo_data: Any = None
        self._board = board
        self._counters = MACHINE.initial_counters
        self._fields: dict[str, Any] = _NO_FIELDS
        self._use: Use = None
        self._items_left = self._started_at = self._delay_ms = 0
        self._left_ms = 0.0
        self._reserved = self._stranded = _NOTHING

    @property
    def is_blocked(self) -> bool:
        return self._use == "blocked_child"

    @property
    def payload_digest(self) -> str | None:
        return self.payload.digest(self._board.salt) if self.step.approval else None

    def queue_up(self) -> None:
        if not self.queued:
            self.queued = True
            self._board.turns.offer(self.place, self.is_child)

    def fire(self, event: machine.Event, extra: dict[str, Any] | None = None) -> None:
        before, board = self.state, self._board
        taken = MACHINE.step(before, self._counters, event)
        if taken is None:
            return
        transition, self._counters = taken
        members = f'{members_of(before, event, transition)},"step":"{self.address}"'
        body = MACHINE.payload_of(event)
        self._fields = fields = dict(extra) if extra else {}
        if body and "error" in body:
            fields["error_code"] = body["error"]["error_code"]
        if self.step.approval and self.payload is not _NO_PAYLOAD:
            fields["payload_digest"] = self.payload_digest
        if has_moved := transition.target is not before:
            if before is RUNNING and (delay_ms := self._delay_so_far()):
                fields["delay_ms"] = delay_ms
            self._enter(transition.target)
        effects: machine.Effects = self
        for effect in transition.effects:
            getattr(effects, MACHINE.methods[effect])(event)
        if self.attempts:
            members += f',"attempt":{self.attempts}'
        if fields:
            members += f",{compact(fields)[1:-1]}"
        self._fields = _NO_FIELDS
        board.outbox.record_text("transition", members, body)
        if board.is_heard and has_moved and (name := _ANNOUNCED.get(self.state)):
            error = None if self.state is RUNNING else self.reported_error
            details = self.attempts or None, error, fields.get("wait_ms")
            board.outbox.send_once_committed(
                Emit(name, int(board.outbox.now), self.place[2], *details)
            )
        if self.ended and self.owner:
            self.owner._items_left -= 1
        elif self.ended:
            board.unfinished -= 1
        whole = self.owner or self
        if whole.state is _ITERATING and not whole._items_left:
            whole.fire(machine.ItemsEnded(ending=whole.ending_of_items()))

    def _delay_so_far(self) -> int:
        """From the record of its start to the call of its handler, which its timeout leaves out."""
        return self._delay_ms if self.began else int(self._board.outbox.now) - self._started_at

    def _enter(self, state: State) -> None:
        use = _USES.get(state)
        self._set_use("child" if self.is_child and use == "attempt" else use)
        if self.state is _IN_DOUBT and state is not State.CANCELLED:
            self.unanswered = False
        self.state, self.due_at, self.queued = state, None, False
        if self._reserved and state not in IN_FLIGHT:
            left = self._reserved
            self.release(left)
            if self.in_flight:  # It was abandoned, and may yet spend that.
                self._stranded += left
                self._board.ledger.strand(left)
        if state in MACHINE.outcomes:
            self.ended, self.has_output = True, state in _WITH_OUTPUT
            self.payload = _NO_PAYLOAD

    def _set_use(self, use: Use) -> None:
        if use != self._use:
            self._board.turns.change(self._use, use)
            self._use = use

    def release(self, amount: Decimal | None = None) -> None:
        """Takes up to that much of its estimate, or else all of it, out of reserve."""
        reserved, stranded = (
            it if amount is None else min(amount, it) for it in (self._reserved, self._stranded)
        )
        self._reserved -= reserved
        self._stranded -= stranded
        self._board.ledger.reserve(-reserved)
        self._board.ledger.strand(-stranded)

    def set_timer(self, at: float) -> None:
        self.due_at = at
        heapq.heappush(self._board.timers, (at, self.place[2]))

    def attempt_command(self) -> StartAttempt:
        board, step, precedent = self._board, self.step, self.precedent
        # A child's key is never inherited: only those of its steps that match are.
        key = None if self.is_child or not precedent else precedent.key
        return StartAttempt(
            self.place[2],
            self.attempts,
            step.timeout_ms,
            self.address,
            step.action,
            self.payload,
            key or f"{board.key}:{self.address}",
            self.undo_data,
            board.child_id(self.address, self.attempts) if self.is_child else None,
            precedent.inner if precedent else (),
        )

    def _wait(self, wait_ms: int) -> None:
        self._fields["wait_ms"] = wait_ms = min(wait_ms, _MAX_WAIT_MS)
        self.set_timer(self._board.outbox.now + wait_ms)

    # The machine's effects.

    def start_attempt(self, event: machine.Event, /) -> None:
        self.attempts += 1
        self.in_flight, self.began, self.child_seal = True, False, None
        self._started_at = int(self._board.outbox.now)
        if estimate := self.step.action.estimate:
            self._reserved = estimate
            self._board.ledger.reserve(estimate)
        command = self.attempt_command()
        if command.child_id:
            self._fields["child"] = command.child_id
        self._board.outbox.send_once_committed(command)

    def stop_attempt(self, event: machine.Event, /) -> None:
        self._board.outbox.send_once_committed(StopAttempt(self.place[2], self.attempts))

    def halt_child(self, event: machine.Event, /) -> None:
        self._board.outbox.send_once_committed(HaltChild(self.place[2], self.attempts))

    def start_items(self: Self, event: machine.ItemsFound, /) -> None:
        board, listed = self._board, enumerate(event.items)
        self.items = items = [type(self)(board, self.place[0], self, *each) for each in listed]
        self._items_left = len(items)
        board.allowance.steps -= max(0, len(items) - 1)
        for each in items:
            each.queue_up()

    def await_approval(self, event: machine.Event, /) -> None:
        if self.step.approval and self.step.approval.timeout_ms:
            self._wait(self.step.approval.timeout_ms)

    def note_approval(self, event: machine.Event, /) -> None:
        self.is_approved = True
        self.queue_up()

    def raise_doubt(self, event: machine.Event, /) -> None:
        self.unanswered = self.had_effect = self._fields["unanswered"] = True

    def queue_for_slot(self, event: machine.Event, /) -> None:
        self.queue_up()

    def pause_timeout(self, event: machine.Event, /) -> None:
        self._left_ms = (self.due_at or 0) - self._board.outbox.now
        self.due_at = None
        self._set_use("blocked_child")

    def resume_timeout(self, event: machine.Event, /) -> None:
        self.set_timer(self._board.outbox.now + self._left_ms)
        self._set_use("child")

    def keep_output(self, event: Any, /) -> None:
        self.output = event.output
        if self.step.undo:
            just_succeeded: list[Any] = self._board.just_succeeded
            just_succeeded.append(self)

    def keep_error(self, event: Any, /) -> None:
        self.error = event.error

    def gather_outputs(self, event: machine.Event, /) -> None:
        self.output = FrozenList(each.output_or_null for each in self.items or ())

    def gather_errors(self, event: machine.Event, /) -> None:
        faulty = [it for it in self.items or () if it.state in (State.FAILED, State.PARTIAL)]
        self.error = min(faulty, key=lambda each: each.tolerated).error

    def blame_dependency(self, event: machine.Event, /) -> None:
        self.error = make_error(
            ErrorCode.DEPENDENCY_UNRESOLVED,
            f"it depends on step {self.failed_dependency}, which did not succeed",
            step_id=self.address,
            context={"dependency": self.failed_dependency},
        )

    def wrap_as_skipped(self, event: machine.Event, /) -> None:
        reason = f": {self.error.message}" if self.error else ""
        message = f"the run went on without this {'item' if self.owner else 'step'}{reason}"
        self.error = make_error(
            ErrorCode.STEP_SKIPPED, message, step_id=self.address, cause=self.error
        )

    def start_backoff(self, event: machine.Event, /) -> None:
        retry, asked_ms = self.step.retry, round(self.retry_after_ms or 0)
        chance = retry.jitter and self._board.draw("jitter", self.address, self.attempts) / 2**128
        self._wait(max(backoff_ms(retry, self.attempts, chance), asked_ms))

    def await_abandoned_attempt(self, event: machine.Event, /) -> None:
        self._wait((self.step.retry.max_attempts - self.attempts) * self.step.timeout_ms)

    def continue_run(self, event: machine.Event, /) -> None:
        self.tolerated = not self.went_well
        if not self.owner:
            self._board.release_dependents(self.place[0])

    def fail_run(self, event: machine.Event, /) -> None:
        self._board.run_error = self._board.run_error or self.error
