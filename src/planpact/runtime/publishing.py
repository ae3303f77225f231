"""Giving one run's events to the listeners, to its handle and to the log."""

from collections.abc import Callable
from contextvars import Context

from planpact.plans.admission import Submission
from planpact.runtime.clock import Clock
from planpact.runtime.events import Event, Origin, is_logged, log, logs_steps
from planpact.runtime.listeners import Listeners
from planpact.scheduler import messages
from planpact.scheduler.run import Scheduler


class EventPublisher:
    def __init__(
        self,
        submission: Submission,
        scheduler: Scheduler,
        listeners: Listeners,
        clock: Clock,
        variables: Context,
        *,
        logs: bool,
    ) -> None:
        self._submission, self._scheduler, self._channels = submission, scheduler, listeners.events
        self._logs = logs
        self._on_event: Callable[[Event], None] | None = None
        self._origin = Origin(int(clock.now()), variables)

    def note_audience(self, on_event: Callable[[Event], None] | None) -> None:
        """With none, the scheduler spares itself the steps' events."""
        self._on_event = on_event
        is_heard = self._channels or on_event or (self._logs and logs_steps())
        self._scheduler.run.is_heard = bool(is_heard)

    def note_parent(self, parent: "EventPublisher") -> None:
        self._origin = self._origin._replace(parent=parent._event(messages.Emit("", 0)))

    def publish(self, command: messages.Emit) -> None:
        channels, on_event = self._channels, self._on_event
        logged = self._logs and is_logged(command.name)
        # A rollback's outcome is told in that of the run which it undoes.
        if not (channels or on_event or logged) or (
            command.result and self._scheduler.run.inherited.undoes
        ):
            return
        event = self._event(command)
        for channel in channels:
            channel.send(event)
        if on_event:
            on_event(event)
        if logged:
            log(event)

    def _event(self, command: messages.Emit) -> Event:
        submission, plan = self._submission, self._submission.recorded["plan"]
        step = None if command.step is None else self._scheduler.run.numbered[command.step]
        name = plan.get("name") if isinstance(plan, dict) else None
        return Event(
            name=command.name,
            execution_id=submission.execution_id,
            plan_id=submission.plan_id,
            at=command.at,
            plan_name=name[:255] if isinstance(name, str) else None,
            step_id=step.address if step else None,
            action=(step.instruction.action.name or None) if step else None,
            attempt=command.attempt,
            error=command.error,
            wait_ms=command.wait_ms,
            result=command.result,
            parent_execution_id=submission.recorded["context"].get("parent_execution_id"),
            data=command.data,
            origin=self._origin,
        )
