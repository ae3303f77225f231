"""Driving one run on an event loop.

Timers, attempts and the gate each `feed` the scheduler. Its commands are then carried out in order,
pausing at each commit until the store has answered. Only a stop or a timer jumps that line, so a
slow disk never extends a timeout.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial

from attrs import evolve

from planpact.actions.action import Action
from planpact.driver.attempts import Attempt, Surroundings
from planpact.driver.children import ChildAttempt
from planpact.driver.family import Lineage
from planpact.driver.journalling import Journalling
from planpact.driver.listeners import Event
from planpact.driver.rollback import Rollback
from planpact.exceptions import StoreError
from planpact.generated.execution import State
from planpact.plans.admission import Submission
from planpact.plans.result import PlanResult
from planpact.recovery.history import History
from planpact.scheduler import messages
from planpact.scheduler.replay import replay
from planpact.scheduler.run import Scheduler


class Execution:
    def __init__(self, submission: Submission, lineage: Lineage) -> None:
        self.submission = submission
        self.lineage = lineage
        self._family = family = lineage.family
        self._host = host = family.host
        self._clock, self._loop = family.clock, family.loop
        self.scheduler = Scheduler(submission, host.limits, lineage.setting)
        self._around = Surroundings(
            submission,
            family.loop,
            family.clock,
            family.variables,
            host.pool,
            host.limits.max_output_bytes,
            self.limit_at,
        )
        self._journal: Journalling | None = None
        self._commands: deque[messages.Command] = deque()
        self._paused = self._rollback_blocked = False
        self._attempts: dict[int, Attempt | ChildAttempt] = {}
        """The latest of each step, until it has ended."""
        self._timer: asyncio.TimerHandle | None = None
        self._committed: PlanResult | None = None
        self.is_blocked = False
        self.on_release: Callable[[], None] = lambda: None
        self.on_commit: Callable[[], None] | None = None
        """Called once, when the next commit is stored."""
        self.ending: asyncio.Future[PlanResult | Exception] = family.loop.create_future()

    def limit_at(self) -> float:
        return min(self.scheduler.board.limit_at, self.lineage.limit_at())

    def begin(self, *, stored: bool = True, has_slot: bool = True) -> None:
        if stored:
            self._join(None)
        self.feed(messages.Submitted(self._clock.now(), has_slot))

    def recover(
        self,
        history: History,
        orders: Sequence[messages.HostCancelled | messages.ParentHalted] = (),
    ) -> None:
        remaining = replay(self.scheduler, history.records)
        journal = self._join(history)
        if remaining and isinstance(finish := remaining[-1], messages.Finish):
            journal.note_result(finish.result)
            self._committed = finish.result
            self._commands += remaining
            self._carry_out()
        else:
            theirs = [it for it in self._family.decisions.values() if it.execution_id == history.id]
            self.feed(messages.Recovered(self._clock.now(), theirs, orders))

    def _join(self, history: History | None) -> Journalling:
        self._family.members[self.submission.execution_id] = self
        self._journal = Journalling(self.submission, self.lineage, history)
        return self._journal

    def feed(self, message: messages.Input) -> None:
        self._family.heed_cancel()
        if self.ending.done():
            return
        runs = self.scheduler.runs
        if (
            isinstance(message, messages.AttemptEnded)
            and runs[message.step].attempts == message.attempt
        ):
            self._attempts.pop(message.step, None)
        try:
            for command in self.scheduler.handle(message):
                self._accept(command)
        except Exception as error:
            self.end(error)
        self._tell_if_blocked()  # First: its ancestors' timeouts must count before a step starts.
        self._carry_out()
        self._family.share_slots()

    def rollback_blocked(self, is_blocked: bool) -> None:
        self._rollback_blocked = is_blocked
        self._tell_if_blocked()

    def _tell_if_blocked(self) -> None:
        state = self.scheduler.course.state
        waits = state is State.WAITING or (state is State.ROLLING_BACK and self._rollback_blocked)
        is_blocked = waits and not (self._commands or self._paused)
        if is_blocked != self.is_blocked and not self.ending.done():
            self.is_blocked = is_blocked
            self.lineage.on_blocked(is_blocked)

    def _accept(self, command: messages.Command) -> None:
        if isinstance(command, messages.StopAttempt):
            if attempt := self._attempts.get(command.step):
                attempt.stop()
        elif isinstance(command, messages.HaltChild):
            if isinstance(attempt := self._attempts.get(command.step), ChildAttempt):
                attempt.halt()
        elif isinstance(command, messages.SetTimer):
            self._cancel_timer()
            delay_s = (command.at - self._clock.now()) / 1000
            self._timer = self._loop.call_later(delay_s, self._timer_fired)
        else:
            if isinstance(command, messages.StartAttempt):  # It may be stopped before it starts.
                self._attempts[command.step] = self._attempt(command)
            self._commands.append(command)

    def _attempt(self, command: messages.StartAttempt) -> Attempt | ChildAttempt:
        if isinstance(command.action, Action):
            return Attempt(command, command.action, self._around, self.feed)
        return ChildAttempt(command, self)

    def _carry_out(self) -> None:
        try:
            while self._commands and not self._paused:
                self._perform(self._commands.popleft())
        except Exception as error:
            self.end(error)
        self._tell_if_blocked()

    def _perform(self, command: messages.Command) -> None:
        match command:
            case messages.Commit():
                self._commit(command)
            case messages.StartAttempt():
                if attempt := self._attempts.get(command.step):
                    attempt.launch()
            case messages.Emit():
                self._emit(command)
            case messages.Acknowledge():
                if isinstance(attempt := self._attempts.get(command.step), Attempt):
                    attempt.acknowledge()
            case messages.StartRollback():
                Rollback(command.child_id, self).launch()
            case messages.MarkPlan() if self._journal:
                self._journal.summary = self._journal.summary._replace(plan_state=command.state)
            case messages.Release():
                self._release()
            case messages.NotifyError() if not self.lineage.setting.undoes:
                for channel in self._host.listeners.errors:
                    channel.send(command.result)
            case messages.Finish():
                self.end(command.result)

    def _commit(self, command: messages.Commit) -> None:
        pending = self._journal.commit(command) if self._journal else None
        if pending is not None:
            self._paused = True
            pending.add_done_callback(partial(self._after_commit, command.result))
        else:
            self._stored(command.result)

    def _after_commit(self, result: PlanResult | None, pending: asyncio.Future[None]) -> None:
        self._paused = False
        if isinstance(error := pending.exception(), Exception):
            self.end(error)
        else:
            self._stored(result)
            self._carry_out()

    def _stored(self, result: PlanResult | None) -> None:
        self._committed = result or self._committed
        if on_commit := self.on_commit:
            self.on_commit = None
            on_commit()

    def _emit(self, command: messages.Emit) -> None:
        channels, on_event = self._host.listeners.events, self._family.on_event
        # A rollback's outcome is told in that of the run which it undoes.
        if not (channels or on_event) or (command.result and self.lineage.setting.undoes):
            return
        step = None if command.step is None else self.scheduler.runs[command.step]
        event = Event(
            name=command.name,
            execution_id=self.submission.execution_id,
            plan_id=self.submission.plan_id,
            at=command.at,
            step_id=step.address if step else None,
            action=step.step.action.name if step else None,
            attempt=command.attempt,
            error=command.error,
            wait_ms=command.wait_ms,
            result=command.result,
            parent_execution_id=self.submission.recorded["context"].get("parent_execution_id"),
        )
        for channel in channels:
            channel.send(event)
        if on_event:
            on_event(event)

    def end(self, ending: PlanResult | Exception) -> None:
        """An exception ends its whole family, and leaves it for another owner."""
        if self.ending.done():
            return
        if isinstance(ending, StoreError) and self.lineage.is_root:
            self._add_what_is_known(ending)
        self._commands.clear()
        self.ending.set_result(ending)
        for attempt in self._attempts.values():
            attempt.stop()
        self._attempts.clear()
        self._release()
        if self._journal:
            del self._family.members[self.submission.execution_id]
            if isinstance(ending, Exception):
                self._family.abandon(ending)

    def _add_what_is_known(self, error: StoreError) -> None:
        """An attempt whose start could not be committed was never made."""
        known = []
        for number, step in enumerate(self.scheduler.runs):
            unmade = number in self._attempts and not self._attempts[number].launched
            if step.ended or step.attempts > unmade:
                result = step.result()
                known.append((step, evolve(result, attempts=result.attempts - unmade)))
        error.execution_id = self.submission.execution_id
        error.steps = {each.address: result for each, result in known}
        error.outputs = {each.address: each.output for each, _ in known if each.has_output}
        error.result = self._committed

    def _timer_fired(self) -> None:
        self._timer = None
        self.feed(messages.TimerFired(self._clock.now()))

    def _cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _release(self) -> None:
        self._cancel_timer()
        self.on_release()
