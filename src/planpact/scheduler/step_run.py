"""One step or item in one run: it turns what happens into events, and performs the effects.

Nothing here chooses a transition. It states facts; `contracts/machines/step.yaml` decides.
"""

import heapq
from typing import Any, Literal, Self
from uuid import UUID

from planpact.actions.declaration import EXECUTE_PLAN
from planpact.actions.outcomes import Failure, Output
from planpact.documents.values import FrozenList, describe_size
from planpact.generated import step as machine
from planpact.generated.errors import RULES, ErrorCode
from planpact.generated.step import MACHINE, State
from planpact.plans.errors import make_error
from planpact.plans.resolving import Resolved
from planpact.scheduler.backoff import backoff_ms
from planpact.scheduler.board import Board
from planpact.scheduler.messages import Emit, HaltChild, StartAttempt, StopAttempt
from planpact.scheduler.step_state import StepState
from planpact.scheduler.turns import Use

_MAX_WAIT_MS = 2**53 - 1
_ANNOUNCED = {
    State.RUNNING: "step_started",
    State.ITERATING: "step_started",
    State.BACKOFF: "step_retrying",
    **{state: f"step_{state}" for state in MACHINE.outcomes},
}
_USES: dict[State, Use] = {
    **dict.fromkeys((State.RUNNING, State.STOPPING, State.CANCELLING), "attempt"),
    **dict.fromkeys((State.BACKOFF, State.DRAINING), "waiting"),
}
_NO_PAYLOAD = Resolved(None)


class StepRun(StepState):
    __slots__ = (
        *("_began", "_board", "_counters", "_fields", "_items_left", "_queued", "_retry_after_ms"),
        *("_use", "due_at", "failed_dependency", "in_flight", "payload"),
    )

    def __init__(
        self,
        board: Board,
        position: int,
        owner: "StepRun | None" = None,
        index: int = -1,
        item: Any = None,
    ) -> None:
        """It adds itself to the board."""
        step = board.program.steps[position]
        super().__init__(step, (position, index, len(board.runs)), owner, item)
        board.runs.append(self)
        self.in_flight = False
        """Whether anything of the latest attempt may still run."""
        self.due_at: float | None = None
        self.failed_dependency: str | None = None
        self.payload = _NO_PAYLOAD
        self._board = board
        self._counters = MACHINE.initial_counters
        self._fields: dict[str, Any] = {}
        self._retry_after_ms: float | None = None
        self._use: Use = None
        self._items_left = 0
        self._began = self._queued = False

    @property
    def is_child(self) -> bool:
        return self.step.action is EXECUTE_PLAN and self.items is None

    # What happens to it.

    def queue_up(self) -> None:
        if not self._queued:
            self._queued = True
            self._board.turns.offer(self.place, self.is_child)

    def take_turn(self, first: machine.Event | None = None) -> None:
        """The first comes with its event. Any later one ends a wait."""
        self._queued = False
        if first:
            self.fire(first)
        elif self.state is State.DRAINING and not self.in_flight:
            self.fire(machine.AbandonedAttemptEnded())
        else:
            self.fire(
                machine.WaitElapsed(still_running=self.in_flight, policy=self.step.on_failure)
            )

    def _wait_is_over(self) -> None:
        self.due_at = None
        self.take_turn() if self._board.program.version == 1 else self.queue_up()

    def attempt_began(self) -> None:
        if self.state is State.RUNNING and not self._began:
            self._set_timer(self.step.timeout_ms)
        self._began = True

    def timer_fired(self) -> None:
        self.fire(machine.AttemptExpired()) if self.state is State.RUNNING else self._wait_is_over()

    def run_halted(self) -> None:
        kind: Literal["idempotent", "other"] = (
            "idempotent" if self.step.action.idempotent else "other"
        )
        self.fire(machine.RunHalted(action="child" if self.is_child else kind))

    def attempt_ended(self, outcome: Output | Failure) -> None:
        self.in_flight = False
        if self.state is State.RUNNING:
            self._take(outcome)
        elif self.state in (State.STOPPING, State.CANCELLING):
            self.abandoned |= outcome.traces.still_running
            self._stopped()
        elif self.state is State.DRAINING:
            self._wait_is_over()
        else:
            self.fire(machine.AbandonedAttemptEnded())

    def attempt_abandoned(self) -> None:
        if self.state in (State.STOPPING, State.CANCELLING):
            self.abandoned = True
            self._stopped()

    def _take(self, outcome: Output | Failure) -> None:
        traces = outcome.traces
        self.had_effect |= traces.effect and not self.step.action.idempotent
        self.abandoned |= traces.still_running
        extra = self._note_unanswered() if traces.unanswered else {}
        if isinstance(outcome, Failure):
            self.fire(machine.AttemptStopped(), extra) if outcome.halted else self._fail(
                outcome, extra
            )
        elif not self._board.has_room_for(outcome.size_bytes):
            limit = describe_size(self._board.limits.max_result_bytes)
            message = f"the run's outputs together pass the limit of {limit}"
            self._fail(Failure(ErrorCode.RESOURCE_EXHAUSTED, message), extra)
        elif (cause := outcome.shortfall) is None:
            self.fire(machine.AttemptSucceeded(output=outcome.value), extra)
        else:
            code, message = ErrorCode.CHILD_PARTIAL, f"its child plan is partial: {cause.message}"
            if self._board.program.version == 1:  # It has no partial steps.
                self._fail(Failure(code, message, cause=cause), extra)
            else:
                error = make_error(code, message, step_id=self.address, cause=cause)
                event = machine.AttemptPartial(output=outcome.value, error=error)
                self.fire(event, {"error_code": code, **extra})

    def _note_unanswered(self) -> dict[str, Any]:
        """What the record adds. An idempotent action can simply be asked again."""
        if self.step.action.idempotent or not self._began:
            return {}
        self.unanswered = self.had_effect = True
        return {"unanswered": True}

    def _stopped(self) -> None:
        abandoned = {"abandoned": True} if self.in_flight else {}
        extra = abandoned | self._note_unanswered()
        if self.state is State.CANCELLING:
            self.fire(machine.AttemptStopped(), extra)
            return
        message = f"attempt {self.attempts} did not end within {self.step.timeout_ms} ms"
        if self.in_flight:
            message += "; it could not be stopped, and was abandoned"
        context = {"timeout_ms": self.step.timeout_ms, **abandoned}
        self._fail(Failure(ErrorCode.STEP_TIMEOUT, message, context=context), extra)

    def _fail(self, failure: Failure, extra: dict[str, Any]) -> None:
        retry, rule, listed = (
            self.step.retry,
            RULES.get(failure.code),
            self._board.program.listed_codes,
        )
        is_listed = listed is None or failure.code in listed
        error = make_error(
            failure.code,
            failure.message,
            step_id=self.address,
            severity=failure.severity or (rule.severity_if_listed if rule and is_listed else None),
            cause=failure.cause,
            context=failure.context,
        )
        covered: Literal["named", "implied", "never"] = "never"
        # Nothing tells when a thread that a child abandoned ends, so there is no waiting for it.
        if (
            (rule is None or rule.retryable)
            and not (self.is_child and self.abandoned)
            and (retry.codes is None or failure.code in retry.codes)
        ):
            covered = "implied" if retry.codes is None else "named"
        self._retry_after_ms = failure.retry_after_ms
        event = machine.AttemptFailed(
            error=error,
            severity=error.severity.value,
            policy=self.step.on_failure,
            covered=covered,
            safe=not ("unanswered" in extra or failure.traces.effect),
            attempts_remain=self.attempts < retry.max_attempts and self._board.run_error is None,
        )
        self.fire(event, {"error_code": error.error_code, **extra})

    def _items_ended(self) -> None:
        items = self.items or ()
        ending: Literal["all", "some", "none", "halted", "cancelled"]
        if any(each.state is State.FAILED and not each.tolerated for each in items):
            ending = "halted"
        elif any(each.state is State.CANCELLED for each in items):
            ending = "cancelled"
        elif all(each.succeeded for each in items):
            ending = "all"
        else:
            ending = "some" if any(each.has_output for each in items) else "none"
        self.fire(machine.ItemsEnded(ending=ending))

    def fire(self, event: machine.Event, extra: dict[str, Any] | None = None) -> None:
        before = self.state
        taken = MACHINE.step(before, self._counters, event)
        if taken is None:
            return
        transition, self._counters = taken
        fields, body = MACHINE.describe(before, event, transition)
        self._fields, fields["step"] = fields, self.address
        if isinstance(event, machine.NotResolved):
            fields["error_code"] = event.error.error_code
        if transition.target is not before:
            self._enter(transition.target)
        effects: machine.Effects = self
        for effect in transition.effects:
            getattr(effects, MACHINE.methods[effect])(event)
        if self.attempts:
            fields["attempt"] = self.attempts
        outbox = self._board.outbox
        outbox.record("transition", fields | extra if extra else fields, body)
        if self.state is not before and (name := _ANNOUNCED.get(self.state)):
            error = None if self.state is State.RUNNING else self.reported_error
            attempt, wait_ms = self.attempts or None, fields.get("wait_ms")
            outbox.send_once_committed(
                Emit(name, int(outbox.now), self.place[2], attempt, error, wait_ms)
            )
        if self.ended and self.owner:
            self.owner._items_left -= 1
        elif self.ended:
            self._board.unfinished -= 1
        whole = self.owner or self
        if whole.state is State.ITERATING and not whole._items_left:
            whole._items_ended()

    def _enter(self, state: State) -> None:
        use = _USES.get(state)
        use = "child" if use == "attempt" and self.is_child else use
        if use != self._use:
            self._board.turns.change(self._use, use)
        self.state, self._use, self.due_at = state, use, None
        if self.ended:
            self.payload = _NO_PAYLOAD

    def _set_timer(self, delay_ms: float) -> None:
        self.due_at = self._board.outbox.now + delay_ms
        if self.due_at < self._board.limit_at:  # On a tie, the run's limit wins.
            heapq.heappush(self._board.timers, (self.due_at, self.place[2]))

    # The machine's effects.

    def start_attempt(self, event: machine.Event, /) -> None:
        board, step, child_id = self._board, self.step, None
        self.attempts += 1
        self.in_flight, self._began = True, False
        if self.is_child:
            drawn = board.draw("child", self.address, self.attempts)
            child_id = self._fields["child"] = str(UUID(int=drawn, version=4))
        start = self.place[2], self.attempts, step.timeout_ms, board.limit_at
        board.outbox.send_once_committed(
            StartAttempt(*start, self.address, step.action, self.payload, child_id)
        )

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

    def keep_output(self, event: machine.AttemptSucceeded | machine.AttemptPartial, /) -> None:
        self.output = event.output

    def keep_error(
        self, event: machine.NotResolved | machine.AttemptPartial | machine.AttemptFailed, /
    ) -> None:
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
        retry, asked_ms = self.step.retry, round(self._retry_after_ms or 0)
        chance = retry.jitter and self._board.draw("jitter", self.address, self.attempts) / 2**128
        self._wait(max(backoff_ms(retry, self.attempts, chance), asked_ms))

    def await_abandoned_attempt(self, event: machine.Event, /) -> None:
        self._wait((self.step.retry.max_attempts - self.attempts) * self.step.timeout_ms)

    def _wait(self, wait_ms: int) -> None:
        self._fields["wait_ms"] = wait_ms = min(wait_ms, _MAX_WAIT_MS)
        self._set_timer(wait_ms)

    def continue_run(self, event: machine.Event, /) -> None:
        self.tolerated = not self.went_well
        if not self.owner:
            self._board.release_dependents(self.place[0])

    def fail_run(self, event: machine.Event, /) -> None:
        self._board.run_error = self._board.run_error or self.error
