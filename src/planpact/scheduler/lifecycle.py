"""The actions that begin and end a run. `contracts/machines/execution.yaml` orders them.

Each builds on what those before it left, and returns the facts that its record holds.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from attrs import evolve

from planpact.contracts.runtime import to_document
from planpact.documents.values import FrozenDict, freeze
from planpact.exceptions import PlanpactError
from planpact.generated.errors import ErrorCode
from planpact.generated.execution import Event, Faulted, Recovered, RolledBack
from planpact.generated.models import ErrorSeverity, ExecutionError, Outcome
from planpact.generated.step import RunEnded, State
from planpact.plans.admission import Submission
from planpact.plans.errors import make_error
from planpact.plans.result import PlanResult, result_document
from planpact.plans.validator import result_problems
from planpact.scheduler.board import Board
from planpact.scheduler.messages import Emit, MarkPlan, NotifyError, Release, StartRollback
from planpact.scheduler.step_run import StepRun
from planpact.scheduler.step_state import NO_OUTPUT

Facts = dict[str, Any]


class ExecutorFault(PlanpactError):
    """The executor contradicts itself."""


def _require(holds: object, claim: str) -> None:
    if not holds:
        raise ExecutorFault(f"it is not true that {claim}")


class Lifecycle:
    """The effects of one transition of the execution."""

    def __init__(self, submission: Submission, steps: Sequence[StepRun], board: Board) -> None:
        self.result: PlanResult | None = None
        """Set by persist_result."""
        self.returning = False
        self.halting: list[StepRun] = []
        """The steps that halt_execution found in flight. The next action waits for them."""
        self._submission = submission
        self._steps = steps
        self._board = board
        self._outbox = board.outbox
        self._tolerated: list[StepRun] = []
        self._cause: ExecutionError | None = None
        self._draft: Facts = {}

    @cached_property
    def _outputs(self) -> dict[str, Any]:
        """Made on first use, which is after the last step has ended."""
        omitted = State.OMITTED
        return {it.address: it.output for it in self._steps if it.state is not omitted}

    def _with_output(self) -> list[str]:
        return [each.address for each in self._steps if each.has_output]

    def _count_succeeded(self) -> int:
        return sum(each.succeeded for each in self._steps)

    def _persisted(self) -> PlanResult:
        if self.result is None:
            raise ExecutorFault("the result is needed before it is persisted")
        return self.result

    # Admission.

    def start_timeout(self, event: Event, /) -> None:
        self._board.set_timeout(self._outbox.now + self._board.program.timeout_ms)

    def release_steps(self, event: Event, /) -> None:
        self._board.release_roots()

    # Time that does not count.

    def pause_timeout(self, event: Event, /) -> None:
        self._board.timeout_left_ms = self._board.timeout_at - self._outbox.now
        self._board.set_timeout(math.inf)

    def resume_timeout(self, event: Event, /) -> None:
        self._board.set_timeout(self._outbox.now + self._board.timeout_left_ms)

    def discount_absence(self, event: Event, /) -> None:
        board = self._board
        board.set_timeout(board.timeout_at + board.absence_ms)
        for each in board.unended():
            if each.state is State.RUNNING and each.due_at is not None:
                each.set_timer(each.due_at + board.absence_ms)

    # Halting.

    def _note_cause(self, event: Event) -> None:
        self._board.run_error = self._board.run_error or getattr(event, "error", None)

    def _lift_limits(self) -> None:
        self._board.deadline = math.inf
        self._board.set_timeout(math.inf)

    def halt_steps(self, event: Event, /) -> None:
        self._note_cause(event)
        for each in self._board.unended():
            each.run_halted()

    def stop_steps(self, event: Event, /) -> None:
        self._note_cause(event)
        self._lift_limits()
        for each in self._board.unended():
            each.fire(RunEnded())

    def start_rollback(self, event: Event, /) -> None:
        self._note_cause(event)
        self._lift_limits()
        self._outbox.send_once_committed(StartRollback(self._board.child_id("rollback")))

    # Success.

    def validate_completion(self, event: Event, /) -> None:
        _require(all(each.went_well for each in self._steps), "every step succeeded")
        _require(
            all(each is not NO_OUTPUT for each in self._outputs.values()), "each has an output"
        )

    def capture_metadata(self, event: Event, /) -> Facts:
        metadata: Facts = {
            "completed_at": int(self._outbox.now),
            "duration_ms": int(self._outbox.now) - int(self._board.submitted_at),
            "steps_executed": self._count_succeeded(),
            "steps_total": self._submission.steps_total,
        }
        if (spent := self._board.ledger.spent) and self._board.program.version == 2:
            metadata["cost"] = int(spent) if spent == int(spent) else float(spent)
        self._draft |= metadata
        return metadata

    def set_success_status(self, event: Event, /) -> None:
        self._draft["status"] = Outcome.SUCCESS

    def update_plan_state(self, event: Event, /) -> None:
        self._outbox.send(MarkPlan("completed"))

    # Partial.

    def classify_failure(self, event: Event, /) -> Facts:
        self._tolerated = [each for each in self._steps if each.tolerated]
        return {"tolerated": {each.address: each.state for each in self._tolerated}}

    def aggregate_errors(self, event: Event, /) -> Facts:
        errors = [error for each in self._tolerated for error in each.tolerated_errors()]
        _require(errors, "a tolerated step has an error")
        context = freeze({**errors[0].context, "errors": to_document(errors)})
        self._draft["error"] = evolve(errors[0], context=context)
        return {"error_codes": [error.error_code for error in errors]}

    def validate_partial_progress(self, event: Event, /) -> None:
        _require(self._with_output(), "a step or an item succeeded")
        went_well = sum(each.went_well for each in self._steps)
        _require(went_well + len(self._tolerated) == len(self._steps), "the rest were tolerated")
        _require(all(each.ended and each.error for each in self._tolerated), "each has an error")

    def preserve_output(self, event: Event, /) -> Facts:
        self._outputs = {name: self._outputs[name] for name in self._with_output()}
        return {"outputs": len(self._outputs)}

    def set_partial_status(self, event: Event, /) -> None:
        self._draft["status"] = Outcome.PARTIAL

    def mark_incomplete(self, event: Event, /) -> Facts:
        self._outbox.send(MarkPlan("incomplete"))
        return {"remaining": [each.address for each in self._tolerated]}

    # Failure.

    def identify_cause(self, event: Event, /) -> Facts:
        step_errors = (each.error for each in self._steps if each.error and not each.succeeded)
        # Whatever ends a halting run, its cause is what halted it.
        halted_by = None if isinstance(event, Faulted) else self._board.run_error
        self._cause = halted_by or getattr(event, "error", None) or next(step_errors, None)
        if isinstance(event, Recovered) and not halted_by:
            message = "its owner died, and a version 1 run cannot be resumed"
            self._cause = make_error(ErrorCode.EXECUTION_HALTED, message, severity="fatal")
        cause = self._known_cause()
        return {"error_code": cause.error_code, "step_id": cause.step_id}

    def _known_cause(self) -> ExecutionError:
        if self._cause is None:
            raise ExecutorFault("the run is failing with no cause")
        return self._cause

    def classify_severity(self, event: Event, /) -> Facts:
        cause = self._known_cause()
        if cause.severity is not ErrorSeverity.FATAL:
            is_halt = self._board.run_error or hasattr(event, "error")
            why = "the run halted" if is_halt else "no step succeeded"
            source = f"step {cause.step_id}" if cause.step_id else "the plan's outputs"
            self._cause = make_error(
                ErrorCode.EXECUTION_HALTED,
                f"{why}: {source} ended with {cause.error_code}: {cause.message}",
                step_id=cause.step_id,
                severity=ErrorSeverity.FATAL,
                cause=cause,
            )
        return {"severity_of_cause": cause.severity}

    def halt_execution(self, event: Event, /) -> Facts:
        unfinished = list(self._board.unended())
        for each in self._board.unended():
            each.fire(RunEnded())
        self.halting = [each for each in unfinished if not each.ended]
        return {"cancelled": len(unfinished)}

    def capture_failure_context(self, event: Event, /) -> Facts:
        runs = self._board.runs
        if isinstance(event, RolledBack):
            self._draft |= {"undone": freeze(event.undone), "not_undone": freeze(event.not_undone)}
        cut_short = [each for each in runs if each.attempts and each.state is State.CANCELLED]
        return {
            **self.capture_metadata(event),
            "cut_short": [each.address for each in cut_short],
            "still_running": [each.address for each in runs if each.in_flight],
        }

    def truncate_result(self, event: Event, /) -> Facts:
        unfinished = [name for name, output in self._outputs.items() if output is NO_OUTPUT]
        for name in unfinished:
            del self._outputs[name]
        self._board.outputs = {}
        return {"dropped": len(unfinished)}

    def validate_consistency(self, event: Event, /) -> None:
        """The run is already failing, so a fault here takes the place of its cause."""
        try:
            _require(all(each.ended for each in self._board.runs), "every step has ended")
            _require(list(self._outputs) == self._with_output(), "outputs are of what succeeded")
            _require(self._draft.get("steps_executed") == self._count_succeeded(), "counts agree")
        except ExecutorFault as fault:
            message = f"a fault of the executor: {fault}"
            self._cause = make_error(ErrorCode.UNKNOWN_ERROR, message, cause=self._cause)

    def set_error(self, event: Event, /) -> Facts:
        error = self._draft["error"] = self._known_cause()
        return {"error_code": error.error_code}

    def set_failure_status(self, event: Event, /) -> None:
        self._draft["status"] = Outcome.FAILURE

    def notify_error_handler(self, event: Event, /) -> None:
        self._outbox.send(NotifyError(self._persisted()))

    # Shared.

    def persist_result(self, event: Event, /) -> None:
        _require(self.result is None, "the result is persisted once")
        _require(all(each is not NO_OUTPUT for each in self._outputs.values()), "outputs are whole")
        result = PlanResult(
            plan_id=self._submission.plan_id,
            execution_id=self._submission.execution_id,
            result_payload=FrozenDict(self._outputs),
            outputs=None if self._board.program.version == 1 else freeze(dict(self._board.outputs)),
            steps=FrozenDict({each.address: each.result() for each in self._steps}),
            **self._draft,
        )
        document = result_document(result)
        if problems := result_problems(document):
            raise ExecutorFault(f"the result is invalid: {problems[0]}")
        self._outbox.record("result", {"status": result.status}, {"result": document})
        self._outbox.commit(result)
        self.result = result

    def emit_event(self, event: Event, /) -> Facts:
        result, now = self._persisted(), int(self._outbox.now)
        name = f"plan_execution_{result.status}"
        self._outbox.send(Emit(name, now, error=result.error, result=result))
        return {"event": name}

    def release_resources(self, event: Event, /) -> None:
        self._outbox.send(Release())

    def return_result(self, event: Event, /) -> None:
        self._persisted()
        self.returning = True
