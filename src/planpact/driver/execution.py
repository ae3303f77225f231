"""Driving one run on an event loop.

Timers, attempts and the gate each `feed` the scheduler. Its commands are then carried out in order,
pausing at each commit until the store has answered. Only a stop or a timer jumps that line, so a
slow disk never extends a timeout.
"""

import asyncio
from collections import deque
from functools import partial
from typing import Any

from attrs import evolve

from planpact.actions.registry import Action
from planpact.driver.attempts import Attempt, Surroundings
from planpact.driver.children import ChildAttempt
from planpact.driver.clock import Clock
from planpact.driver.family import Host, Lineage
from planpact.driver.gate import Ticket
from planpact.driver.listeners import Event
from planpact.exceptions import DuplicateExecution, StoreError
from planpact.journal.chain import Chain
from planpact.plans.admission import Submission
from planpact.plans.result import PlanResult
from planpact.scheduler import messages
from planpact.scheduler.run import Scheduler
from planpact.stores.protocol import Summary


async def drive(submission: Submission, host: Host, clock: Clock) -> PlanResult:
    execution = Execution(submission, Lineage.root(submission, host, clock))
    stored, has_slot = submission.has_valid_id, False
    if not submission.problems:
        entered = execution.enter(submission.program.priority)
        if entered is None:
            if await host.store.read(submission.execution_id):
                raise DuplicateExecution(submission.execution_id)
            submission = submission.with_full_queue(host.limits)
            execution = Execution(submission, Lineage.root(submission, host, clock))
            stored = False
        has_slot = bool(entered)
    return await execution.run(stored=stored, has_slot=has_slot)


class Execution:
    def __init__(self, submission: Submission, lineage: Lineage) -> None:
        self._submission = submission
        self._lineage = lineage
        self._family = family = lineage.family
        self._host = host = family.host
        self._clock = family.clock
        self._loop = loop = asyncio.get_running_loop()
        self.scheduler = Scheduler(submission, host.limits, family.allowance)
        self._around = Surroundings(
            submission,
            loop,
            family.clock,
            family.variables,
            host.pool,
            host.limits.max_output_bytes,
            lineage.key,
            lineage.limit_at,
        )
        self._caller: asyncio.Task[Any] | None = None
        self._earlier_cancels = 0
        self._chain: Chain | None = None
        self._summary = _summary(submission, family.clock)
        self._commands: deque[messages.Command] = deque()
        self._paused = False
        self._attempts: dict[int, Attempt | ChildAttempt] = {}
        """The latest of each step, until it has ended."""
        self._ticket: Ticket | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._committed: PlanResult | None = None
        self.ending: asyncio.Future[PlanResult | Exception] = loop.create_future()

    def enter(self, priority: int) -> bool | None:
        def granted() -> None:
            self.feed(messages.SlotGranted(self._clock.now()))

        ticket = Ticket(partial(self._loop.call_soon_threadsafe, granted))
        entered = self._host.gate.enter(ticket, priority)
        self._ticket = None if entered is None else ticket
        return entered

    def begin(self, *, stored: bool = True, has_slot: bool = True) -> None:
        if stored:
            self._chain = Chain(self._submission.execution_id)
            self._family.members[self._submission.execution_id] = self.feed
        self.feed(messages.Submitted(self._clock.now(), has_slot))

    async def run(self, *, stored: bool, has_slot: bool) -> PlanResult:
        self._caller = caller = asyncio.current_task()
        self._earlier_cancels = caller.cancelling() if caller else 0
        cancellation = None
        try:
            self.begin(stored=stored, has_slot=has_slot)
            while not self.ending.done():
                try:
                    await asyncio.shield(self.ending)
                except asyncio.CancelledError as error:  # The journal is closed first.
                    cancellation = error
                    self.feed(messages.HostCancelled(self._clock.now()))
        finally:
            self._caller = None
            self._release()
        await self._host.listeners.hand_over()
        ending = self.ending.result()
        if cancellation:
            raise cancellation from ending if isinstance(ending, Exception) else None
        if isinstance(ending, Exception):
            raise ending
        return ending

    def feed(self, message: messages.Input) -> None:
        if self.ending.done():
            return
        # When a loop shuts down every task is cancelled, and an attempt may hear of it first.
        if self._caller and self._caller.cancelling() > self._earlier_cancels:
            self._caller = None
            self.feed(messages.HostCancelled(message.at))
            self.feed(message)
            return
        if isinstance(message, messages.AttemptEnded):
            self._attempts.pop(message.step, None)
        try:
            for command in self.scheduler.handle(message):
                self._accept(command)
        except Exception as error:
            self.end(error)
        self._carry_out()
        self._family.share_slots()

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
        return ChildAttempt(command, self._submission, self._lineage, self)

    def _carry_out(self) -> None:
        try:
            while self._commands and not self._paused:
                self._perform(self._commands.popleft())
        except Exception as error:
            self.end(error)

    def _perform(self, command: messages.Command) -> None:
        match command:
            case messages.Commit():
                self._commit(command)
            case messages.StartAttempt():
                if attempt := self._attempts.get(command.step):
                    attempt.launch()
            case messages.Emit():
                if channels := self._host.listeners.events:
                    event = self._event(command)
                    for channel in channels:
                        channel.send(event)
            case messages.MarkPlan():
                self._summary = self._summary._replace(plan_state=command.state)
            case messages.Release():
                self._release()
            case messages.NotifyError():
                for channel in self._host.listeners.errors:
                    channel.send(command.result)
            case messages.Finish():
                self.end(command.result)

    def _commit(self, command: messages.Commit) -> None:
        if self._chain is None:
            return
        if result := command.result:
            self._summary = self._summary._replace(
                status=result.status.value,
                completed_at=result.completed_at,
                steps_executed=result.steps_executed,
                error_code=result.error.error_code if result.error else None,
            )
        if command.entries[-1].kind == "seal":
            self._summary = self._summary._replace(sealed=True)
        records = [self._chain.link(entry) for entry in command.entries]
        pending = self._host.store.append(self._summary, records)
        if pending is None:
            self._committed = result or self._committed
        else:
            self._paused = True
            pending.add_done_callback(partial(self._after_commit, result))

    def _after_commit(self, result: PlanResult | None, pending: asyncio.Future[None]) -> None:
        self._paused = False
        if isinstance(error := pending.exception(), Exception):
            self.end(error)
        else:
            self._committed = result or self._committed
            self._carry_out()

    def _event(self, command: messages.Emit) -> Event:
        step = None if command.step is None else self.scheduler.runs[command.step]
        return Event(
            name=command.name,
            execution_id=self._submission.execution_id,
            plan_id=self._submission.plan_id,
            at=command.at,
            step_id=step.address if step else None,
            action=step.step.action.name if step else None,
            attempt=command.attempt,
            error=command.error,
            wait_ms=command.wait_ms,
            result=command.result,
            parent_execution_id=self._submission.recorded["context"].get("parent_execution_id"),
        )

    def end(self, ending: PlanResult | Exception) -> None:
        if self.ending.done():
            return
        if isinstance(ending, StoreError):
            self._add_what_is_known(ending)
        self._commands.clear()
        for attempt in self._attempts.values():
            attempt.stop()
        self._attempts.clear()
        if self._chain:
            self._family.members.pop(self._submission.execution_id, None)
        self._release()
        self.ending.set_result(ending)

    def _add_what_is_known(self, error: StoreError) -> None:
        """An attempt whose start could not be committed was never made."""
        known = []
        for number, step in enumerate(self.scheduler.runs):
            unmade = number in self._attempts and not self._attempts[number].launched
            if step.ended or step.attempts > unmade:
                result = step.result()
                known.append((step, evolve(result, attempts=result.attempts - unmade)))
        error.execution_id = self._submission.execution_id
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
        if self._ticket:
            self._host.gate.leave(self._ticket)
            self._ticket = None


def _summary(submission: Submission, clock: Clock) -> Summary:
    document = submission.recorded["plan"]
    name = document.get("name") if isinstance(document, dict) else None
    return Summary(
        execution_id=submission.execution_id,
        plan_id=submission.plan_id if isinstance(submission.plan_id, str) else None,
        name=name[:255] if isinstance(name, str) else None,
        started_at=int(clock.now()),
        steps_total=submission.steps_total,
    )
