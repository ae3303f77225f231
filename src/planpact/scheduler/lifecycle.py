"""The actions that begin and end a run. `contracts/machines/execution.yaml` orders them.

Each builds on what those before it left, and returns the facts that its record holds.
"""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, cast

from attrs import evolve

from planpact.contracts.runtime import to_document
from planpact.documents.values import FrozenDict, freeze
from planpact.exceptions import PlanpactError
from planpact.forking import cached_property
from planpact.generated.errors import ErrorCode
from planpact.generated.execution import (
    MACHINE,
    CleanupExpired,
    Effects,
    Faulted,
    LimitReached,
    Recovered,
)
from planpact.generated.models import ErrorSeverity, ExecutionError, Outcome
from planpact.generated.step import RunEnded
from planpact.journal.records import Concluded, Performed, Sealed, Transitioned
from planpact.plans.admission import Submission
from planpact.plans.errors import error_from, make_error
from planpact.plans.result import PlanResult, StepResult, result_document
from planpact.plans.validator import result_problems
from planpact.scheduler.messages import Emit, Finish, MarkPlan, NotifyError, Release, StartRollback
from planpact.scheduler.state import NO_OUTPUT, RunState, Taken
from planpact.scheduler.steps import Run, Step

Facts = dict[str, Any]


class ExecutorFault(PlanpactError):
    """The executor contradicts itself."""


def _require(holds: object, claim: str) -> None:
    if not holds:
        raise ExecutorFault(f"it is not true that {claim}")


def _partial_error(steps: Iterable[Step], last: ExecutionError | None = None) -> ExecutionError:
    """The first that was tolerated, with all of them."""
    parts = (it for each in steps if not each.went_well for it in each.items or [each])
    errors = [it.error for it in parts if it.tolerated and it.error] + ([last] if last else [])
    _require(errors, "a tolerated step has an error")
    return evolve(errors[0], context=freeze({**errors[0].context, "errors": to_document(errors)}))


def _cause_of_failure(run: Run) -> ExecutionError | None:
    step_errors = (each.error for each in run.main_steps() if each.error and not each.went_well)
    return _halted_by(run) or next(step_errors, None)


def _halted_by(run: Run) -> ExecutionError | None:
    return run.earlier_cause if run.verdict else run.cause


def _as_fatal(cause: ExecutionError, run: Run) -> ExecutionError:
    if cause.severity is ErrorSeverity.FATAL:
        return cause
    why = "the run halted" if _halted_by(run) else "no step succeeded"
    source = f"step {cause.step_id}" if cause.step_id else "the plan's outputs"
    return make_error(
        ErrorCode.EXECUTION_HALTED,
        f"{why}: {source} ended with {cause.error_code}: {cause.message}",
        step_id=cause.step_id,
        severity=ErrorSeverity.FATAL,
        cause=cause,
    )


def begin_cleanup(run: Run) -> None:
    """Tells the steps of `finally` how the others ended."""
    error = _partial_error(run.main_steps()) if run.verdict == "partial" else None
    if run.verdict == "failure" and (cause := _cause_of_failure(run)):
        error = _as_fatal(cause, run)
    run.evaluator.note_run(status=run.verdict, error=freeze(to_document(error)))
    run.reach_finally()


class Lifecycle:
    """The effects of the execution's latest transition. They read its record, and not its event."""

    def __init__(self, submission: Submission, run: Run) -> None:
        self.outcome = MACHINE.outcomes.get(run.state)
        self.result: PlanResult | None = None
        """Set by persist_result."""
        self._submission = submission
        self._run = run
        self._steps = run.steps.values()
        self._outbox = run.outbox
        self._record = record = cast(Transitioned, run.transition)
        self._agenda = deque(MACHINE.transitions[record.move.transition].effects)
        self._is_halted = self._is_returning = False
        self._cause: ExecutionError | None = None
        self._draft: Facts = {}

    def go_on(self) -> bool:
        """As far as steps that are being stopped allow. Returns whether it is done."""
        run, outbox = self._run, self._outbox
        while self._agenda:
            if self._is_halted and run.unfinished:
                return False
            effect = _EFFECTS.get(MACHINE.methods[name := self._agenda.popleft()])
            facts = effect and effect(self, self._record)
            if self.outcome:
                run.write(Performed(outbox.now, name, body=facts))
        if self.outcome:
            result = self.result
            if result is None or not self._is_returning or result.status != self.outcome:
                raise ExecutorFault(f"the path to {run.state} returns no {self.outcome} result")
            if not run.sealed:
                run.write(Sealed(outbox.now, self.outcome))
            outbox.send_once_committed(Finish(result))
        return True

    def catch_up(self) -> None:
        """Past the actions that an earlier owner has recorded, with no record and no command."""
        run = self._run
        if run.result:
            self.result = _stored(run.result, self._step_results())
        for each in run.performed:
            self._outbox.now, name = each.at, self._agenda.popleft()
            self._is_halted |= name == "halt_execution"
            self._is_returning |= name == "return_result"
            if not (self.result or name == "halt_execution"):
                _EFFECTS[MACHINE.methods[name]](self, self._record)

    @cached_property
    def _outputs(self) -> dict[str, Any]:
        """Made on first use, which is after the last step has ended."""
        return {it.address: it.output for it in self._steps if it.has_output or not it.went_well}

    def _with_output(self) -> list[str]:
        return [each.address for each in self._steps if each.has_output]

    def _count_succeeded(self) -> int:
        return [each.meta.status for each in self._steps].count("succeeded")

    def _persisted(self) -> PlanResult:
        if self.result is None:
            raise ExecutorFault("the result is needed before it is persisted")
        return self.result

    def _step_results(self) -> Mapping[str, StepResult]:
        return FrozenDict({each.address: each.result() for each in self._steps})

    @cached_property
    def _tolerated(self) -> list[Step]:
        """With the steps of `finally` that were cut short."""
        return [it for it in self._steps if it.tolerated or (it.is_final and not it.went_well)]

    # Before the end.

    def release_steps(self, record: Taken, /) -> None:
        self._run.release_roots()

    def halt_steps(self, record: Taken, /) -> None:
        for each in self._run.unended():
            each.run_halted()

    def stop_steps(self, record: Taken, /) -> None:
        version: Any = str(self._run.program.version)
        out_of_time = record.move.event in (LimitReached.NAME, CleanupExpired.NAME)
        event = RunEnded(out_of_time=out_of_time, plan_version=version)
        for each in self._run.unended():
            each.fire(event)

    def start_rollback(self, record: Taken, /) -> None:
        self._outbox.send_once_committed(StartRollback(self._run.child_id("rollback")))

    def start_cleanup(self, record: Taken, /) -> None:
        begin_cleanup(self._run)
        self._run.release_roots()

    # Success.

    def validate_completion(self, record: Taken, /) -> None:
        statuses = {each.meta.status for each in self._steps}
        _require(statuses <= {"succeeded", "omitted", "caught"}, "every step succeeded")
        _require(
            all(each is not NO_OUTPUT for each in self._outputs.values()), "each has an output"
        )

    def capture_metadata(self, record: Taken, /) -> Facts:
        metadata: Facts = {
            "completed_at": int(self._outbox.now),
            "duration_ms": int(self._outbox.now) - int(self._run.opened.at),
            "steps_executed": self._count_succeeded(),
            "steps_total": self._submission.steps_total,
        }
        if (spent := self._run.budget.spent) and self._run.program.version == 2:
            metadata["cost"] = int(spent) if spent == int(spent) else float(spent)
        self._draft |= metadata
        return metadata

    def set_success_status(self, record: Taken, /) -> None:
        self._draft["status"] = Outcome.SUCCESS

    def update_plan_state(self, record: Taken, /) -> None:
        self._outbox.send(MarkPlan("completed"))

    # Partial.

    def classify_failure(self, record: Taken, /) -> Facts:
        return {"tolerated": {each.address: each.meta.status for each in self._tolerated}}

    def aggregate_errors(self, record: Taken, /) -> Facts:
        error = self._draft["error"] = _partial_error(self._tolerated, self._run.cause)
        return {"error_codes": [each["error_code"] for each in error.context["errors"]]}

    def validate_partial_progress(self, record: Taken, /) -> None:
        _require(
            self._with_output() or self._run.verdict == "success", "a step or an item succeeded"
        )
        went_well = sum(each.went_well for each in self._steps)
        _require(went_well + len(self._tolerated) == len(self._steps), "the rest were tolerated")
        _require(all(each.ended for each in self._tolerated), "each has ended")
        _require(all(it.error for it in self._tolerated if it.is_passed), "each has an error")

    def preserve_output(self, record: Taken, /) -> Facts:
        self._outputs = {name: self._outputs[name] for name in self._with_output()}
        return {"outputs": len(self._outputs)}

    def set_partial_status(self, record: Taken, /) -> None:
        self._draft["status"] = Outcome.PARTIAL

    def mark_incomplete(self, record: Taken, /) -> Facts:
        self._outbox.send(MarkPlan("incomplete"))
        return {"remaining": [each.address for each in self._tolerated]}

    # Failure.

    def identify_cause(self, record: Taken, /) -> Facts:
        is_fault = record.move.event == Faulted.NAME
        self._cause = self._run.cause if is_fault else _cause_of_failure(self._run)
        if record.move.event == Recovered.NAME and not self._run.cause:
            message = "its owner died, and a version 1 run cannot be resumed"
            self._cause = make_error(ErrorCode.EXECUTION_HALTED, message, severity="fatal")
        cause = self._known_cause()
        return {"error_code": cause.error_code, "step_id": cause.step_id}

    def _known_cause(self) -> ExecutionError:
        if self._cause is None:
            raise ExecutorFault("the run is failing with no cause")
        return self._cause

    def classify_severity(self, record: Taken, /) -> Facts:
        cause = self._known_cause()
        self._cause = _as_fatal(cause, self._run)
        return {"severity_of_cause": cause.severity}

    def halt_execution(self, record: Taken, /) -> Facts:
        self._run.reach_finally()
        count = sum(1 for _ in self._run.unended())
        self.stop_steps(record)
        self._is_halted = True
        return {"cancelled": count}

    def capture_failure_context(self, record: Taken, /) -> Facts:
        runs = self._run.numbered
        self._draft |= freeze(dict(self._run.undone or {}))
        cut_short = [each for each in runs if each.attempts and each.meta.status == "cancelled"]
        return {
            **self.capture_metadata(record),
            "cut_short": [each.address for each in cut_short],
            "still_running": [each.address for each in runs if each.in_flight],
        }

    def truncate_result(self, record: Taken, /) -> Facts:
        unfinished = [name for name, output in self._outputs.items() if output is NO_OUTPUT]
        for name in unfinished:
            del self._outputs[name]
        self._run.outputs = {}
        return {"dropped": len(unfinished)}

    def validate_consistency(self, record: Taken, /) -> None:
        """The run is already failing, so a fault here takes the place of its cause."""
        try:
            _require(all(each.ended for each in self._run.numbered), "every step has ended")
            _require(list(self._outputs) == self._with_output(), "outputs are of what succeeded")
            _require(self._draft.get("steps_executed") == self._count_succeeded(), "counts agree")
        except ExecutorFault as fault:
            message = f"a fault of the executor: {fault}"
            self._cause = make_error(ErrorCode.UNKNOWN_ERROR, message, cause=self._cause)

    def set_error(self, record: Taken, /) -> Facts:
        error = self._draft["error"] = self._known_cause()
        return {"error_code": error.error_code}

    def set_failure_status(self, record: Taken, /) -> None:
        self._draft["status"] = Outcome.FAILURE

    def notify_error_handler(self, record: Taken, /) -> None:
        self._outbox.send(NotifyError(self._persisted()))

    # Shared.

    def persist_result(self, record: Taken, /) -> None:
        if self._run.result:  # By an earlier owner, who did not live to record this action.
            return
        _require(all(each is not NO_OUTPUT for each in self._outputs.values()), "outputs are whole")
        result = PlanResult(
            plan_id=self._submission.plan_id,
            execution_id=self._submission.execution_id,
            result_payload=FrozenDict(self._outputs),
            outputs=None if self._run.program.version == 1 else freeze(dict(self._run.outputs)),
            steps=self._step_results(),
            **self._draft,
        )
        document = result_document(result)
        if problems := result_problems(document):
            raise ExecutorFault(f"the result is invalid: {problems[0]}")
        self._run.write(Concluded(self._outbox.now, result.status, body={"result": document}))
        self.result = self._outbox.pending.result = result
        self._outbox.commit()

    def emit_event(self, record: Taken, /) -> Facts:
        result, now = self._persisted(), int(self._outbox.now)
        name = f"plan_execution_{result.status}"
        self._outbox.send(Emit(name, now, error=result.error, result=result))
        return {"event": name}

    def release_resources(self, record: Taken, /) -> None:
        self._outbox.send(Release())

    def return_result(self, record: Taken, /) -> None:
        self._persisted()
        self._is_returning = True


_EFFECTS: Mapping[str, Callable[[Lifecycle, Transitioned], Facts | None]] = vars(Lifecycle)


if TYPE_CHECKING:

    class _Both(Lifecycle, RunState[Step]):  # type: ignore[misc]
        def handles_every_effect(self) -> Effects:
            """This fails until `Lifecycle` or `RunState` has each effect of the contract."""
            return self


def _stored(document: Mapping[str, Any], steps: Mapping[str, StepResult]) -> PlanResult:
    """It is not made again, as an earlier release may have worded its errors otherwise."""
    error = document["error"] and error_from(document["error"])
    given = {"status": Outcome(document["status"]), "error": error, "steps": steps}
    return PlanResult(**{**document, **given})
