"""Driving one run on an event loop.

Timers, attempts and the gate each `feed` the scheduler. Its commands are then carried out in order,
pausing at each commit until the store has answered. Only a stop or a timer jumps that line, so a
slow disk never extends a timeout.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial

from planpact.driver.attempts import Surroundings
from planpact.driver.children import ChildAttempt
from planpact.driver.family import Lineage
from planpact.driver.journalling import Journalling
from planpact.driver.rollback import Rollback
from planpact.driver.runtime import InFlight
from planpact.driver.telling import Teller, add_what_is_known
from planpact.exceptions import StoreError
from planpact.generated.execution import State
from planpact.plans.admission import Submission
from planpact.plans.result import PlanResult
from planpact.recovery.history import History
from planpact.scheduler import messages
from planpact.scheduler.replay import replay
from planpact.scheduler.run import Scheduler

_IDLE = frozenset((State.WAITING, State.ROLLING_BACK))


class Execution:
    def __init__(self, submission: Submission, lineage: Lineage) -> None:
        self.submission = submission
        self.lineage = lineage
        self._family = family = lineage.family
        self._host = host = family.host
        self._clock = family.clock
        self.scheduler = Scheduler(submission, host.limits, lineage.setting)
        self._teller = Teller(submission, self.scheduler, lineage)
        self._around = Surroundings(
            submission,
            family.loop,
            family.clock,
            family.variables,
            host.pool,
            host.threads,
            host.actions,
            host.limits,
            self.limit_at,
            self.feed,
            self._began,
            self._succeeded,
        )
        self._journal: Journalling | None = None
        self._commands: deque[messages.Command] = deque()
        self._unsent: messages.Commit | None = None
        self._paused = self._rollback_blocked = self._has_stored = False
        self._attempts: dict[int, InFlight] = {}
        """The latest of each step, until it has ended."""
        self._successes: list[messages.AttemptEnded] = []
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
        self._teller.note_audience()
        if stored:
            self._join(None)
        self.feed(messages.Submitted(self._clock.now(), has_slot))

    def recover(
        self,
        history: History,
        orders: Sequence[messages.HostCancelled | messages.ParentHalted] = (),
    ) -> None:
        remaining = replay(self.scheduler, history.records)
        self._teller.note_audience()
        journal = self._join(history)
        if remaining and isinstance(finish := remaining[-1], messages.Finish):
            journal.note_result(finish.result)
            self._committed = finish.result
            self._commands += remaining
            self._carry_out()
        else:
            theirs = [it for it in self._family.decisions.values() if it.execution_id == history.id]
            self.feed(messages.Recovered(self._clock.now(), theirs, orders))

    @property
    def head(self) -> str | None:
        """The hash of its latest record."""
        return self._journal.head if self._journal else None

    def _join(self, history: History | None) -> Journalling:
        self._family.members[self.submission.execution_id] = self
        self._family.pace.runs += 1
        self._journal = self._host.runtime.journal(self.submission, self.lineage, history)
        return self._journal

    def feed(self, message: messages.Input | None = None) -> None:
        """The successes that wait came first."""
        self._family.heed_cancel()
        if self.ending.done():
            return
        if type(message) is messages.AttemptEnded:
            self._forget(message)
        try:
            if successes := self._successes:
                self._successes = []
                self._accept(self.scheduler.handle(*successes))
            if message:
                self._accept(self.scheduler.handle(message))
        except Exception as error:
            self.end(error)
        if self.is_blocked:  # First: its ancestors' timeouts must count before a step starts.
            self._tell_if_blocked()
        self._carry_out()
        self._family.share_slots()

    def _began(self, at: float, step: int, attempt: int) -> None:
        self._family.heed_cancel()
        if not self.scheduler.notes_beginning(at, step, attempt):
            self.feed(messages.AttemptBegan(at, step, attempt))

    def _succeeded(self, message: messages.AttemptEnded) -> None:
        """Attempts that succeed in one pass of the loop are one input, and share a commit."""
        self._forget(message)
        self._successes.append(message)
        if len(self._successes) == 1:
            pace = self._family.pace
            self.feed() if not self._attempts and pace.has_time() else pace.soon(self._catch_up)

    def _catch_up(self) -> None:
        if self._successes:
            self._successes[-1] = self._successes[-1]._replace(at=self._clock.now())
            self.feed()

    def _forget(self, message: messages.AttemptEnded) -> None:
        if self.scheduler.runs[message.step].attempts == message.attempt:
            self._attempts.pop(message.step, None)

    def rollback_blocked(self, is_blocked: bool) -> None:
        self._rollback_blocked = is_blocked
        self._tell_if_blocked()

    def _tell_if_blocked(self) -> None:
        is_blocked = False
        if not (self._commands or self._paused) and (state := self.scheduler.course.state) in _IDLE:
            is_blocked = state is State.WAITING or self._rollback_blocked
        if is_blocked != self.is_blocked and not self.ending.done():
            self.is_blocked = is_blocked
            self.lineage.on_blocked(is_blocked)

    def _accept(self, commands: list[messages.Command]) -> None:
        for command in commands:
            if type(command) is messages.StartAttempt:  # It may be stopped before it starts.
                self._attempts[command.step] = (
                    self._host.runtime.attempt(command, self._around)
                    if command.child_id is None
                    else ChildAttempt(command, self)
                )
                self._commands.append(command)
            elif type(command) is messages.Commit:
                self._queue_commit(command)
            elif type(command) is messages.StopAttempt:
                if attempt := self._attempts.get(command.step):
                    attempt.stop()
            elif type(command) is messages.HaltChild:
                if isinstance(attempt := self._attempts.get(command.step), ChildAttempt):
                    attempt.halt()
            elif type(command) is messages.SetTimer:
                self._cancel_timer()
                delay_s = (command.at - self._clock.now()) / 1000
                self._timer = self._host.runtime.call_later(delay_s, self._timer_fired)
            else:
                self._commands.append(command)

    def _queue_commit(self, command: messages.Commit) -> None:
        """Those that wait behind one that is under way become one. A result's stands alone."""
        if command.result or self._unsent is None:
            self._unsent = None if command.result else command
            self._commands.append(command)
        else:
            self._unsent.entries.extend(command.entries)

    def _carry_out(self) -> None:
        commands = self._commands
        try:
            while commands and not self._paused:
                command = commands.popleft()
                if type(command) is messages.StartAttempt:
                    if attempt := self._attempts.get(command.step):
                        attempt.launch()
                elif type(command) is messages.Commit:
                    self._commit(command)
                else:
                    self._perform(command)
        except Exception as error:
            self.end(error)
        self._tell_if_blocked()

    def _perform(self, command: messages.Command) -> None:
        match command:
            case messages.Emit():
                self._teller.tell(command)
            case messages.Acknowledge():
                if attempt := self._attempts.get(command.step):
                    attempt.acknowledge(command.refusal)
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
        if command is self._unsent:
            self._unsent = None
        pending = self._journal.commit(command) if self._journal else None
        if pending is not None:
            self._paused = True
            pending.add_done_callback(partial(self._after_commit, command.result))
        else:
            self._stored(command.result)

    def _after_commit(self, result: PlanResult | None, pending: asyncio.Future[None]) -> None:
        if isinstance(error := pending.exception(), Exception):
            self.end(error)
        else:
            self._stored(result)
            pace = self._family.pace
            self._go_on() if pace.has_time() else pace.soon(self._go_on)

    def _go_on(self) -> None:
        self._paused = False
        self._carry_out()

    def _stored(self, result: PlanResult | None) -> None:
        self._committed, self._has_stored = result or self._committed, True
        if on_commit := self.on_commit:
            self.on_commit = None
            on_commit()

    def end(self, ending: PlanResult | Exception) -> None:
        """An exception ends its whole family, and leaves it for another owner."""
        if self.ending.done():
            return
        if isinstance(ending, StoreError) and self.lineage.is_root:
            unmade = {number for number, it in self._attempts.items() if not it.launched}
            add_what_is_known(ending, self.submission, self.scheduler, unmade, self._committed)
        self._commands.clear()
        self._successes.clear()
        self.ending.set_result(ending)
        for attempt in self._attempts.values():
            attempt.stop()
        self._attempts.clear()
        self._release()
        if self._journal:
            del self._family.members[self.submission.execution_id]
            self._family.pace.runs -= 1
            if isinstance(ending, Exception):
                self._family.abandon(ending)
                if self._has_stored:
                    self._teller.tell_of_leaving()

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
