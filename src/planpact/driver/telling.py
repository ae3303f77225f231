"""What a host is told of a run that has not ended: its events, and what a StoreError knows."""

from collections.abc import Collection

from attrs import evolve

from planpact.driver.listeners import Event
from planpact.exceptions import StoreError
from planpact.plans.admission import Submission
from planpact.plans.result import PlanResult
from planpact.scheduler import messages
from planpact.scheduler.run import Scheduler


def event_of(command: messages.Emit, submission: Submission, scheduler: Scheduler) -> Event:
    step = None if command.step is None else scheduler.runs[command.step]
    return Event(
        name=command.name,
        execution_id=submission.execution_id,
        plan_id=submission.plan_id,
        at=command.at,
        step_id=step.address if step else None,
        action=step.step.action.name if step else None,
        attempt=command.attempt,
        error=command.error,
        wait_ms=command.wait_ms,
        result=command.result,
        parent_execution_id=submission.recorded["context"].get("parent_execution_id"),
    )


def add_what_is_known(
    error: StoreError,
    submission: Submission,
    scheduler: Scheduler,
    unmade: Collection[int],
    committed: PlanResult | None,
) -> None:
    """The latest attempt of an `unmade` step does not count: its start could not be committed."""
    known = []
    for number, step in enumerate(scheduler.runs):
        if step.ended or step.attempts > (number in unmade):
            result = step.result()
            known.append((step, evolve(result, attempts=result.attempts - (number in unmade))))
    error.execution_id = submission.execution_id
    error.steps = {each.address: result for each, result in known}
    error.outputs = {each.address: each.output for each, _ in known if each.has_output}
    error.result = committed
