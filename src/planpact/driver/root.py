"""The execution that was submitted: its place at the gate, and waiting for it."""

import asyncio
from functools import partial

from attrs import evolve

from planpact.documents.values import valid_text
from planpact.driver.clock import Clock
from planpact.driver.desk import Desk
from planpact.driver.execution import Execution
from planpact.driver.family import Family, Host, Lineage
from planpact.driver.gate import Ticket
from planpact.exceptions import DuplicateExecution, ExecutionWaiting, UsageError
from planpact.generated.execution import State
from planpact.plans.admission import Submission
from planpact.plans.result import PlanResult
from planpact.recovery.history import History
from planpact.recovery.status import ExecutionStatus
from planpact.scheduler import messages
from planpact.scheduler.board import Setting


class Root:
    """With a `history`, it is resumed, and its family has the claim already."""

    def __init__(
        self,
        submission: Submission,
        family: Family,
        setting: Setting,
        history: History | None = None,
    ) -> None:
        self.family = family
        self._history = history
        self._ticket: Ticket | None = None
        self._changed = asyncio.Event()
        setting = setting._replace(allowance=family.allowance)
        self._lineage = Lineage(family, setting, self._on_blocked, is_root=True)
        self.execution = Execution(submission, self._lineage)

    @classmethod
    def of(
        cls, submission: Submission, host: Host, clock: Clock, setting: Setting | None = None
    ) -> "Root":
        if host.files.root:  # Its steps' paths mean nothing in any other.
            folder = valid_text(str(host.files.root))
            submission = evolve(submission, recorded={**submission.recorded, "workspace": folder})
        return cls(submission, Family(host, clock, submission.execution_id), setting or Setting())

    async def begin(self) -> None:
        """It suspends only to refuse a run that finds the queue full."""
        submission, host = self.execution.submission, self.family.host
        stored, has_slot = submission.has_valid_id, False
        if self._history and self._history.state != State.QUEUED:
            self._return_to_gate()
        elif not submission.problems:
            entered = self._enter_gate(submission.program.priority)
            if entered is None and self._history:
                self._return_to_gate()
            elif entered is None:
                if await host.store.read(submission.execution_id):
                    raise DuplicateExecution(submission.execution_id)
                self.execution = Execution(submission.with_full_queue(host.limits), self._lineage)
                stored = False
            has_slot = bool(self._ticket and self._ticket.has_slot)
        execution = self.execution
        execution.on_release, execution.on_commit = self._leave_gate, self._changed.set
        execution.ending.add_done_callback(lambda _: self._changed.set())
        if self._history is None:
            execution.begin(stored=stored, has_slot=has_slot)
            return
        try:
            execution.recover(self._history)
        except BaseException:
            self._leave_gate()
            host.store.release(self.family.claim)
            raise
        if has_slot:
            self._granted()

    async def attend(
        self, *, waits_for_people: bool, cancellation: asyncio.CancelledError | None
    ) -> PlanResult:
        """Runs it for the calling task, whose cancellation is then the run's, as is an earlier."""
        self.family.watch(asyncio.current_task(), self.interrupt)
        try:
            await self.begin()
            if cancellation:
                self.interrupt()
            while not self.execution.ending.done():
                try:
                    if waits_for_people and not cancellation:
                        await asyncio.shield(self.execution.ending)
                    elif await self._idle():
                        await self._leave_waiting()
                except asyncio.CancelledError as error:  # The journal is closed first.
                    cancellation = error
                    self.interrupt()
        finally:
            self.family.watch(None, self.interrupt)
            self._leave_gate()
        await self.family.host.listeners.hand_over()
        ending = self.execution.ending.result()
        if cancellation:
            raise cancellation from ending if isinstance(ending, Exception) else None
        if isinstance(ending, Exception):
            raise ending
        return ending

    async def _leave_waiting(self) -> None:
        status = await self.status()
        if self.execution.is_blocked and status.status == "waiting":
            self.family.abandon(ExecutionWaiting(status))

    async def stored(self) -> None:
        """Waits for the first commit of this owner. Raises if that fails."""
        await self._changed.wait()
        ending = self.execution.ending
        if (
            ending.done()
            and self.execution.on_commit
            and isinstance(error := ending.result(), Exception)
        ):
            raise error

    async def idle(self) -> ExecutionStatus:
        while await self._idle():
            if (status := await self.status()).status == "waiting":
                return status
        if isinstance(ending := self.execution.ending.result(), Exception):
            raise ending
        return Desk.status_of_result(self.execution.submission, ending)

    async def _idle(self) -> bool:
        """Waits until it is blocked, with every stored decision applied; False if it ends first."""
        execution, family = self.execution, self.family
        while not execution.ending.done():
            if execution.is_blocked:
                family.take(await family.host.store.decisions(family.claim.root))
                await asyncio.sleep(0.001)  # An approval that has just expired fires.
                if execution.is_blocked and not execution.ending.done():
                    return True
            else:
                self._changed.clear()
                await self._changed.wait()
        return False

    async def status(self) -> ExecutionStatus:
        return await Desk(self.family.host.store).status(self.family.claim.root, self.family.clock)

    def interrupt(self) -> None:
        self.execution.feed(messages.HostCancelled(self.family.clock.now()))

    def leave(self) -> None:
        name = self.execution.submission.execution_id
        if not self.execution.ending.done():
            self.family.abandon(UsageError(f"execution {name} was left unfinished; resume it"))

    def _on_blocked(self, is_blocked: bool) -> None:
        """A run that waits for a person holds no slot."""
        self._leave_gate() if is_blocked else self._return_to_gate()
        self._changed.set()

    def _granted(self) -> None:
        self.execution.feed(messages.SlotGranted(self.family.clock.now()))

    def _enter_gate(self, priority: int) -> bool | None:
        ticket = Ticket(partial(self.family.loop.call_soon_threadsafe, self._granted))
        entered = self.family.host.gate.enter(ticket, priority)
        self._ticket = None if entered is None else ticket
        return entered

    def _return_to_gate(self) -> None:
        if self._ticket is None:
            self._ticket = Ticket(self._granted)
            self.family.host.gate.return_to(self._ticket)

    def _leave_gate(self) -> None:
        if self._ticket:
            self.family.host.gate.leave(self._ticket)
            self._ticket = None
