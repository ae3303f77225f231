"""What a host is told of a run, beside its result: its events, and what a StoreError knows."""

import asyncio
from collections.abc import Collection

from attrs import evolve

from planpact.driver import logs
from planpact.driver.events import LEFT, Event, Origin
from planpact.driver.family import Lineage
from planpact.exceptions import StoreError
from planpact.plans.admission import Submission
from planpact.plans.result import PlanResult
from planpact.scheduler import messages
from planpact.scheduler.run import Scheduler


class Teller:
    """Gives one run's events to the listeners, to its handle and to the log."""

    def __init__(self, submission: Submission, scheduler: Scheduler, lineage: Lineage) -> None:
        self._submission, self._scheduler, self._family = submission, scheduler, lineage.family
        self._logs = lineage.family.host.runtime.logs
        self._is_rollback = bool(lineage.setting.undoes)
        self._origin = Origin(int(lineage.family.clock.now()), lineage.family.variables)

    def note_audience(self) -> None:
        """With none, the scheduler spares itself the steps' events."""
        family = self._family
        is_heard = (
            family.host.listeners.events or family.on_event or (self._logs and logs.wants_steps())
        )
        self._scheduler.board.is_heard = bool(is_heard)

    def tell(self, command: messages.Emit) -> None:
        channels, on_event = self._family.host.listeners.events, self._family.on_event
        is_logged = self._logs and logs.wants(command.name)
        # A rollback's outcome is told in that of the run which it undoes.
        if not (channels or on_event or is_logged) or (command.result and self._is_rollback):
            return
        event = self._event(command)
        for channel in channels:
            channel.send(event)
        if on_event:
            on_event(event)
        if is_logged:
            logs.log(event)

    def tell_of_leaving(self) -> None:
        if asyncio._get_running_loop() is self._family.loop:  # Not if that has closed under it.
            self.tell(messages.Emit(LEFT, int(self._family.clock.now())))

    def _event(self, command: messages.Emit) -> Event:
        submission, plan = self._submission, self._submission.recorded["plan"]
        step = None if command.step is None else self._scheduler.runs[command.step]
        name = plan.get("name") if isinstance(plan, dict) else None
        return Event(
            name=command.name,
            execution_id=submission.execution_id,
            plan_id=submission.plan_id,
            at=command.at,
            plan_name=name[:255] if isinstance(name, str) else None,
            step_id=step.address if step else None,
            action=step.step.action.name if step else None,
            attempt=command.attempt,
            error=command.error,
            wait_ms=command.wait_ms,
            result=command.result,
            parent_execution_id=submission.recorded["context"].get("parent_execution_id"),
            origin=self._origin,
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
