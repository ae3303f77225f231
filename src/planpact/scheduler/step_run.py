"""One step in one run: it turns what happens into its machine's events, and performs the effects.

Nothing here chooses a transition. It states facts; `contracts/machines/step.yaml` decides.
"""

import heapq
from typing import Any, cast

from planpact.actions.outcomes import Failure, Output
from planpact.documents.values import describe_size
from planpact.generated import step as machine
from planpact.generated.errors import RULES, ErrorCode
from planpact.generated.models import ExecutionError
from planpact.generated.step import MACHINE, State
from planpact.plans.errors import make_error
from planpact.plans.result import StepResult, StepStatus
from planpact.scheduler.backoff import backoff_ms
from planpact.scheduler.board import Board
from planpact.scheduler.messages import Emit, StartAttempt, StopAttempt

NO_OUTPUT = object()
"""A step's output until it has one. None is an output."""

_MAX_WAIT_MS = 2**53 - 1
_ANNOUNCED = {
    State.RUNNING: "step_started",
    State.BACKOFF: "step_retrying",
    **{state: f"step_{state}" for state in MACHINE.outcomes},
}


class StepRun:
    __slots__ = (
        "_board",
        "_counters",
        "_fields",
        "_retry_after_ms",
        "abandoned",
        "attempts",
        "due_at",
        "error",
        "failed_dependency",
        "in_flight",
        "index",
        "output",
        "state",
        "step",
        "tolerated",
    )

    def __init__(self, index: int, board: Board) -> None:
        self.index = index
        self.step = board.steps[index]
        self.state = MACHINE.initial
        self.attempts = 0
        self.in_flight = False
        """Whether anything of the latest attempt may still run."""
        self.abandoned = False
        self.due_at: float | None = None
        self.output: Any = NO_OUTPUT
        self.error: ExecutionError | None = None
        self.tolerated = False
        self.failed_dependency: str | None = None
        self._board = board
        self._counters = MACHINE.initial_counters
        self._fields: dict[str, Any] = {}
        self._retry_after_ms: float | None = None

    @property
    def ended(self) -> bool:
        return self.state in MACHINE.outcomes

    @property
    def succeeded(self) -> bool:
        return MACHINE.outcomes.get(self.state) == "success"

    @property
    def timeout_ms(self) -> int:
        return self.step.timeout_ms or self._board.timeout_ms

    def result(self) -> StepResult:
        status = cast(StepStatus, self.state.value if self.ended else "running")
        error = None if self.succeeded else self.error
        return StepResult(status, self.attempts, error, self.abandoned)

    # What happens to it.

    def take_turn(self, failed_dependency: str | None) -> None:
        self.failed_dependency = failed_dependency
        satisfied = failed_dependency is None
        self.fire(machine.TurnCame(dependencies_succeeded=satisfied, policy=self.step.on_failure))

    def attempt_began(self) -> None:
        if self.state is State.RUNNING and self.due_at is None:
            self._set_timer(self.timeout_ms)

    def timer_fired(self) -> None:
        if self.state is State.RUNNING:
            self.fire(machine.AttemptExpired())
        else:
            self.fire(machine.WaitElapsed(still_running=self.in_flight))

    def attempt_ended(self, outcome: Output | Failure) -> None:
        self.in_flight = False
        if self.state is State.RUNNING:
            self._take(outcome)
        elif self.state in (State.STOPPING, State.CANCELLING):
            self._stopped()
        else:
            self.fire(machine.AbandonedAttemptEnded())

    def attempt_abandoned(self) -> None:
        if self.state in (State.STOPPING, State.CANCELLING):
            self.abandoned = True
            self._stopped()

    def _take(self, outcome: Output | Failure) -> None:
        limit = self._board.limits.max_result_bytes
        if isinstance(outcome, Failure):
            self._fail(outcome)
        elif self._board.output_bytes + outcome.size_bytes > limit:
            message = f"the run's outputs together pass the limit of {describe_size(limit)}"
            self._fail(Failure(ErrorCode.RESOURCE_EXHAUSTED, message))
        else:
            self._board.output_bytes += outcome.size_bytes
            self.fire(machine.AttemptSucceeded(output=outcome.value))

    def _stopped(self) -> None:
        extra = {"abandoned": True} if self.in_flight else {}
        if self.state is State.CANCELLING:
            self.fire(machine.AttemptStopped(), extra)
            return
        message = f"attempt {self.attempts} did not end within {self.timeout_ms} ms"
        if self.in_flight:
            message += "; it could not be stopped, and was abandoned"
        context = {"timeout_ms": self.timeout_ms, **extra}
        self._fail(Failure(ErrorCode.STEP_TIMEOUT, message, context=context), extra)

    def _fail(self, failure: Failure, extra: dict[str, Any] | None = None) -> None:
        policy, rule = self._board.policy, RULES.get(failure.code)
        listed = failure.code in policy.retryable_error_codes
        error = make_error(
            failure.code,
            failure.message,
            step_id=self.step.id,
            severity=failure.severity or (rule.severity_if_listed if rule and listed else None),
            context=failure.context,
        )
        self._retry_after_ms = failure.retry_after_ms
        event = machine.AttemptFailed(
            error=error,
            severity=error.severity.value,
            policy=self.step.on_failure,
            retryable=listed and (rule is None or rule.retryable),
            attempts_remain=self.attempts < policy.max_attempts,
        )
        self.fire(event, {"error_code": error.error_code, **(extra or {})})

    def fire(self, event: machine.Event, extra: dict[str, Any] | None = None) -> None:
        taken = MACHINE.step(self.state, self._counters, event)
        if taken is None:
            return
        transition, self._counters = taken
        fields, body = MACHINE.describe(self.state, event, transition)
        self._fields, fields["step"] = fields, self.step.id
        self.state, self.due_at = transition.target, None
        effects: machine.Effects = self
        for effect in transition.effects:
            getattr(effects, MACHINE.methods[effect])(event)
        if self.attempts:
            fields["attempt"] = self.attempts
        if self.ended:
            self._board.unfinished -= 1
        outbox = self._board.outbox
        outbox.record("transition", fields | extra if extra else fields, body)
        if name := _ANNOUNCED.get(self.state):
            error = None if self.succeeded or self.state is State.RUNNING else self.error
            attempt, wait_ms = self.attempts or None, fields.get("wait_ms")
            outbox.send_once_committed(
                Emit(name, int(outbox.now), self.index, attempt, error, wait_ms)
            )

    def _set_timer(self, delay_ms: float) -> None:
        self.due_at = self._board.outbox.now + delay_ms
        if self.due_at < self._board.limit_at:  # On a tie, the run's limit wins.
            heapq.heappush(self._board.timers, (self.due_at, self.index))

    # The machine's effects.

    def start_attempt(self, event: machine.Event, /) -> None:
        self.attempts += 1
        self.in_flight = True
        start = StartAttempt(self.index, self.attempts, self.timeout_ms, self._board.limit_at)
        self._board.outbox.send_once_committed(start)

    def stop_attempt(self, event: machine.Event, /) -> None:
        self._board.outbox.send_once_committed(StopAttempt(self.index, self.attempts))

    def keep_output(self, event: machine.AttemptSucceeded, /) -> None:
        self.output = event.output

    def keep_error(self, event: machine.AttemptFailed, /) -> None:
        self.error = event.error

    def blame_dependency(self, event: machine.Event, /) -> None:
        self.error = make_error(
            ErrorCode.DEPENDENCY_UNRESOLVED,
            f"it depends on step {self.failed_dependency}, which did not succeed",
            step_id=self.step.id,
            context={"dependency": self.failed_dependency},
        )

    def wrap_as_skipped(self, event: machine.Event, /) -> None:
        reason = f": {self.error.message}" if self.error else ""
        message = f"the run went on without this step{reason}"
        self.error = make_error(
            ErrorCode.STEP_SKIPPED, message, step_id=self.step.id, cause=self.error
        )

    def start_backoff(self, event: machine.Event, /) -> None:
        asked_ms = round(self._retry_after_ms or 0)
        self._wait(max(backoff_ms(self._board.policy, self.attempts), asked_ms))

    def await_abandoned_attempt(self, event: machine.Event, /) -> None:
        self._wait((self._board.policy.max_attempts - self.attempts) * self.timeout_ms)

    def _wait(self, wait_ms: int) -> None:
        self._fields["wait_ms"] = wait_ms = min(wait_ms, _MAX_WAIT_MS)
        self._set_timer(wait_ms)

    def continue_run(self, event: machine.Event, /) -> None:
        self.tolerated = not self.succeeded
        self._board.release_dependents(self.index)

    def fail_run(self, event: machine.Event, /) -> None:
        self._board.run_error = self.error
