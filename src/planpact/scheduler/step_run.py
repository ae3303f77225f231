"""One step or item in one run: it turns what happens into its machine's events.

Nothing here chooses a transition. It states facts; `contracts/machines/step.yaml` decides.
"""

from typing import Any, Literal

from planpact.actions.outcomes import Failure, Output
from planpact.documents.values import describe_size, freeze
from planpact.generated import step as machine
from planpact.generated.errors import RULES, ErrorCode
from planpact.generated.step import State
from planpact.plans.errors import make_error
from planpact.plans.resolving import Resolved
from planpact.recovery.decisions import Decision
from planpact.recovery.history import WAITS
from planpact.scheduler.messages import HaltChild, StopAttempt
from planpact.scheduler.step_effects import IN_FLIGHT, RUNNING, StepEffects


class StepRun(StepEffects):
    __slots__ = ()

    def blame_a_dependency(self) -> bool:
        """Whether one has no output."""
        runs = self._board.runs
        for position in self.step.needs:
            if not runs[position].has_output:
                self.failed_dependency = runs[position].address
                return True
        return False

    def set_call(self, payload: Resolved) -> None:
        self.payload = payload
        if self._board.setting.precedents:
            self.precedent = self._board.precedents.take(self.step.id, payload, self.item)
        if self.precedent and self.precedent.key:
            self.undo_data = freeze(self.precedent.trail.saved)

    def attempt_began(self, ago_ms: float = 0) -> None:
        if self.state is RUNNING and not self.began:
            began_at = max(self._board.outbox.now - ago_ms, self._started_at)
            self.set_timer(began_at + self.step.timeout_ms)
            self._delay_ms = int(began_at) - self._started_at
        self.began = True

    def timer_fired(self) -> None:
        if self.state is RUNNING:
            self.timed_out_at = self.attempts
            self.fire(machine.AttemptExpired())
        elif self.state is State.AWAITING_APPROVAL:
            waited_ms = self.step.approval and self.step.approval.timeout_ms
            self.fire(self.rejection("expiry", f"no one approved it within {waited_ms} ms"))
        else:
            self._wait_is_over()

    def _wait_is_over(self) -> None:
        self.due_at = None
        self.fire(self.end_of_wait()) if self._board.program.version == 1 else self.queue_up()

    def end_of_wait(self) -> machine.Event:
        if self.state is State.READY:
            return machine.SlotCame()
        if self.state is State.DRAINING and not self.in_flight:
            return machine.AbandonedAttemptEnded()
        return machine.WaitElapsed(still_running=self.in_flight, policy=self.step.on_failure)

    def run_halted(self) -> None:
        kind: Literal["idempotent", "other"] = (
            "idempotent" if self.step.action.idempotent else "other"
        )
        self.fire(machine.RunHalted(action="child" if self.is_child else kind))

    def child_blocked(self, is_blocked: bool) -> None:
        if self.state is RUNNING and is_blocked != self.is_blocked:
            self.fire(machine.ChildBlocked() if is_blocked else machine.ChildUnblocked())

    # People.

    def decided(self, decision: Decision) -> None:
        """One that is stale, repeated or late is passed over."""
        asked = WAITS.get(self.state), self.attempts
        if (
            asked != (decision.wait, decision.attempt)
            or decision.payload_digest != self.payload_digest
        ):
            return
        by, reason, policy = str(decision.by), decision.reason, self.step.on_failure
        why = f": {reason}" if reason else ""
        match decision.verdict:
            case "approve":
                self.fire(machine.Approved(by=by, reason=reason))
            case "reject":
                self.fire(self.rejection("person", f"{by} rejected it{why}", by, reason))
            case "output":
                self.fire(
                    machine.ResolvedAsDone(by=by, reason=reason, output=freeze(decision.output))
                )
            case "retry":
                self.fire(machine.ResolvedToRetry(by=by, reason=reason))
            case "fail":
                message = f"it was in doubt, and {by} says that it failed{why}"
                error = make_error(ErrorCode.STEP_FAILED, message, step_id=self.address)
                self.fire(
                    machine.ResolvedAsFailed(by=by, reason=reason, error=error, policy=policy)
                )

    def rejection(
        self,
        cause: Literal["person", "expiry", "predecessor"],
        message: str,
        by: str | None = None,
        reason: str | None = None,
    ) -> machine.Event:
        error = make_error(ErrorCode.APPROVAL_REJECTED, message, step_id=self.address)
        policy = self.step.on_failure
        return machine.Rejected(error=error, by=by, reason=reason, cause=cause, policy=policy)

    # Recovery.

    def owner_died(self, is_halting: bool) -> None:
        """A halt that has yet to begin will reach it like any other step."""
        outbox = self._board.outbox
        if self.is_child and self.state in IN_FLIGHT:  # Its own journal says how far it came.
            outbox.send_once_committed(self.attempt_command())
            if self.state is not RUNNING or is_halting:
                order = HaltChild if self.state is RUNNING else StopAttempt
                outbox.send_once_committed(order(self.place[2], self.attempts))
            return
        self.in_flight = False
        if self.state is RUNNING:
            action = self.step.action
            schema = action.output_schema.source
            self.fire(machine.OwnerDied(idempotent=action.idempotent, output_schema=schema))
            if is_halting:
                self.run_halted()
        elif self.state in IN_FLIGHT:
            self._stopped()
        elif self.state is State.DRAINING:
            self._wait_is_over()

    # The end of an attempt.

    def attempt_ended(self, outcome: Output | Failure) -> None:
        self.in_flight = False
        if self._stranded:
            self.release()
        if self.is_child:
            self.abandoned |= outcome.traces.still_running
            self.rolled_back |= outcome.traces.rolled_back
            self.child_seal = outcome.traces.seal
        if self.state is RUNNING or self._beat_the_stop(outcome):
            self._take(outcome)
        elif self.state in IN_FLIGHT:
            self._stopped()
        elif self.state is State.DRAINING:
            self._wait_is_over()
        else:
            self.fire(machine.AbandonedAttemptEnded())

    def _beat_the_stop(self, outcome: Output | Failure) -> bool:
        """Its work is done, so to drop its output would only hide an effect. A late one is lost."""
        board = self._board
        return (
            self.state is State.CANCELLING
            and isinstance(outcome, Output)
            and outcome.shortfall is None
            and board.program.version == 2
            and not (board.out_of_time or self.timed_out_at == self.attempts)
            and board.data_bytes + outcome.size_bytes <= board.limits.max_result_bytes
        )

    def attempt_abandoned(self) -> None:
        if self.state in (State.STOPPING, State.CANCELLING):
            self.abandoned = True
            self._stopped()

    def _take(self, outcome: Output | Failure) -> None:
        traces = outcome.traces
        self.had_effect |= traces.effect and not self.step.action.idempotent
        extra = self._of_its_child() if self.is_child else {}
        if traces.unanswered:
            extra |= self._note_unanswered()
        if isinstance(outcome, Failure):
            self.fire(machine.AttemptStopped(), extra) if outcome.halted else self._fail(
                outcome, extra
            )
        elif not self._board.has_room_for(outcome.size_bytes):
            limit = describe_size(self._board.limits.max_result_bytes)
            message = f"the run's outputs together pass the limit of {limit}"
            self._fail(Failure(ErrorCode.RESOURCE_EXHAUSTED, message, traces=traces), extra)
        elif (cause := outcome.shortfall) is None:
            self.fire(machine.AttemptSucceeded(output=outcome.value), extra)
        else:
            code, message = ErrorCode.CHILD_PARTIAL, f"its child plan is partial: {cause.message}"
            if self._board.program.version == 1:  # It has no partial steps.
                self._fail(Failure(code, message, cause=cause), extra)
            else:
                error = make_error(code, message, step_id=self.address, cause=cause)
                self.fire(machine.AttemptPartial(output=outcome.value, error=error), extra)

    def _of_its_child(self) -> dict[str, Any]:
        """What the record adds."""
        marks = {
            "abandoned": self.abandoned,
            "rolled_back": self.rolled_back,
            "child_seal": self.child_seal,
        }
        return {name: value for name, value in marks.items() if value and self.is_child}

    def _note_unanswered(self) -> dict[str, Any]:
        """What the record adds. An idempotent action can simply be asked again."""
        if self.step.action.idempotent or not self.began:
            return {}
        self.unanswered = self.had_effect = True
        return {"unanswered": True}

    def _stopped(self) -> None:
        abandoned = {"abandoned": True} if self.in_flight else {}
        extra = abandoned | self._of_its_child() | self._note_unanswered()
        if self.state is State.CANCELLING:
            self.fire(machine.AttemptStopped(), extra)
            return
        message = f"attempt {self.attempts} did not end within {self.step.timeout_ms} ms"
        if self.in_flight:
            message += "; it could not be stopped, and was abandoned"
        context = {"timeout_ms": self.step.timeout_ms, **abandoned}
        self._fail(Failure(ErrorCode.STEP_TIMEOUT, message, context=context), extra)

    def _fail(self, failure: Failure, extra: dict[str, Any]) -> None:
        board, retry, rule = self._board, self.step.retry, RULES.get(failure.code)
        is_listed = board.program.listed_codes is None or failure.code in board.program.listed_codes
        severity = failure.severity or (rule.severity_if_listed if rule and is_listed else None)
        error = make_error(
            failure.code,
            failure.message,
            step_id=self.address,
            severity="error" if board.setting.undoes else severity,  # Every undo is tried.
            cause=failure.cause,
            context=failure.context,
        )
        if failure.traces.effect and not self.is_child and board.program.version == 2:
            extra |= self._note_unanswered()  # Its handler returned, with an output that is lost.
        covered: Literal["named", "implied", "never"] = "never"
        # Nothing tells when a thread that a child abandoned ends; and a call that was undone would
        # be made again with its old key, and be taken for a repeat.
        is_spent = self.is_child and (self.abandoned or self.rolled_back)
        may_retry = (rule is None or rule.retryable) and not is_spent
        if may_retry and (retry.codes is None or failure.code in retry.codes):
            covered = "implied" if retry.codes is None else "named"
        self.retry_after_ms = failure.retry_after_ms
        event = machine.AttemptFailed(
            error=error,
            severity=error.severity.value,
            policy=self.step.on_failure,
            covered=covered,
            safe=not ("unanswered" in extra or failure.traces.effect),
            attempts_remain=self.attempts < retry.max_attempts and board.run_error is None,
        )
        self.fire(event, extra)
