"""The execution that was submitted: its place in the admission queue, and waiting for it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from attrs import evolve

from planpact.documents.values import valid_text
from planpact.exceptions import DuplicateExecution, ExecutionWaiting, UsageError
from planpact.plans.admission import Submission
from planpact.plans.result import PlanResult
from planpact.recovery.allow_lists import allow_lists_of
from planpact.recovery.history import History
from planpact.recovery.status import ExecutionStatus
from planpact.runtime.admission_queue import Ticket
from planpact.runtime.closed_loops import on_close
from planpact.runtime.execution import Execution, ExecutionTree, ParentLink
from planpact.runtime.queries import RunQueries
from planpact.scheduler import messages
from planpact.scheduler.steps import Inheritance
from planpact.stores.protocol import as_priority

_QUIET_S, _QUIET_POLLS = 1.0, 50
_LINGER_MS = 1000
"""A worker keeps a run that will go on within this time, and one that may soon have a permit."""
_SETTLING_S, _DRAINING_S = 0.002, 0.01


class RunLeft(UsageError):
    """Its owner has left it for another."""


class Root:
    """With a `history`, it is resumed, and its tree has the claim already.

    Making one does nothing on the event loop, so it can be done on a thread.
    """

    def __init__(
        self,
        submission: Submission,
        tree: ExecutionTree,
        inherited: Inheritance,
        history: History | None = None,
    ) -> None:
        self.tree, self.loop, self.id = tree, tree.loop, tree.claim.root
        tree.priority = as_priority(submission.program.priority)
        self._history = history
        self._ticket: Ticket | None = None
        self.is_stored = submission.has_valid_id
        """False for a refusal that cannot be stored."""
        self.was_held_back = False
        """Whether a step of it waited for a permit when it was left."""
        self._changed = asyncio.Event()
        inherited = tree.shared_with(inherited)
        self._link = ParentLink(tree, inherited, self._on_blocked, is_root=True)
        self.execution = Execution(submission, self._link)
        if history:
            self.execution.restore(history)

    @classmethod
    def of(
        cls, submission: Submission, tree: ExecutionTree, inherited: Inheritance | None = None
    ) -> "Root":
        """A new run. It records what its host allows, which a later owner must not lack."""
        host, more = tree.host, dict[str, object]()
        if host.files.root:  # Its steps' paths mean nothing in any other.
            more["workspace"] = valid_text(str(host.files.root))
        if allow_lists := allow_lists_of(submission, host.actions):
            more["allow_lists"] = allow_lists
        if more:
            submission = evolve(submission, recorded={**submission.recorded, **more})
        return cls(submission, tree, inherited or Inheritance())

    async def begin(self) -> None:
        """It suspends only to refuse a run that finds the queue full."""
        submission, host = self.execution.submission, self.tree.host
        has_slot = False
        if self._history and self._history.phase != "queue":
            self._take_slot_back()
        elif not submission.problems:
            entered = self._enter_queue(submission.program.priority)
            if entered is None and (self._history or self.tree.is_dequeued):
                self._take_slot_back()
            elif entered is None:
                if await host.store.read(submission.execution_id):
                    raise DuplicateExecution(submission.execution_id)
                self.execution = Execution(submission.with_full_queue(host.limits), self._link)
                self.is_stored = False
            has_slot = entered is not False and self._ticket is not None
        execution = self.execution
        execution.on_release, execution.on_commit = self._leave_queue, self._changed.set
        end_watch = on_close(self.leave)

        def ended(_: object) -> None:
            self._changed.set()
            end_watch()

        execution.ending.add_done_callback(ended)
        host.owned.add(self)
        if self._history is None:
            early = list(self.tree.decisions.values())  # A cancel that came while it was enqueued.
            execution.begin(stored=self.is_stored, has_slot=has_slot and not early)
            if early:
                execution.feed(messages.Decided(self.tree.clock.now(), early))
            return
        try:
            execution.recover(self._history)
        except BaseException:
            end_watch()
            self._leave_queue()
            host.store.release(self.tree.claim)
            raise
        if has_slot:
            self._granted()

    async def attend(
        self, *, waits_for_people: bool, cancellation: asyncio.CancelledError | None
    ) -> PlanResult:
        """Runs it for the calling task, whose cancellation is then the run's, as is an earlier."""
        self.tree.watch(asyncio.current_task(), self.interrupt)
        try:
            await self.begin()
            if cancellation:
                self.interrupt()
            while not self.execution.ending.done():
                try:
                    if waits_for_people and not cancellation:
                        await asyncio.shield(self.execution.ending)
                    elif await self._idle(through_sleeps=not cancellation):
                        await self._leave_waiting(through_sleeps=not cancellation)
                except asyncio.CancelledError as error:  # The journal is closed first.
                    cancellation = error
                    self.interrupt()
        finally:
            self.tree.watch(None, self.interrupt)
            self._leave_queue()
        await self.tree.host.listeners.hand_over()
        ending = self.execution.ending.result()
        if cancellation:
            raise cancellation from ending if isinstance(ending, Exception) else None
        if isinstance(ending, Exception):
            raise ending
        return ending

    async def _leave_waiting(self, *, through_sleeps: bool) -> None:
        status = await self.status()
        if self._only_waits(through_sleeps) and status.status == "waiting":
            self.tree.abandon(ExecutionWaiting(status))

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

    async def idle(
        self,
        *,
        through_sleeps: bool = False,
        stays: Callable[[ExecutionStatus], bool] = lambda _: False,
    ) -> ExecutionStatus:
        """`stays` names other waits to go through."""
        while await self._idle(through_sleeps=through_sleeps):
            self._changed.clear()
            status = await self.status()
            passing = ("limit", "sleep") if through_sleeps else ("limit",)
            if status.status == "waiting" and not any(
                it.reason in passing for it in status.waiting
            ):
                if not stays(status):
                    return status
                await self._changed.wait()
        if isinstance(ending := self.execution.ending.result(), Exception):
            raise ending
        return RunQueries.status_of_result(self.execution.submission, ending)

    def _only_waits(self, through_sleeps: bool) -> bool:
        """For nothing that will pass by itself; or else for a sleep, unless `through_sleeps`."""
        runs = (each.scheduler.run for each in self.tree.members.values())
        passing = (it.permits.held or (through_sleeps and it.sleepers) for it in runs)
        return self.execution.is_blocked and not any(passing)

    async def _idle(self, *, through_sleeps: bool) -> bool:
        """Waits until it is blocked, with every stored message applied; False if it ends first."""
        execution, tree = self.execution, self.tree
        while not execution.ending.done():
            if self._only_waits(through_sleeps):
                tree.take(await tree.host.store.unread_decisions(tree.claim.root))
                tree.take(await tree.host.store.signals(tree.claim.root))
                await asyncio.sleep(0.001)  # An approval that has just expired fires.
                if through_sleeps and not await self._stays_quiet():
                    continue
                if self._only_waits(through_sleeps) and not execution.ending.done():
                    return True
            else:
                self._changed.clear()
                await self._changed.wait()
        return False

    async def _stays_quiet(self) -> bool:
        """Before a run is left: a durable handler may be about to make another call."""
        self._changed.clear()
        for _ in range(_QUIET_POLLS):
            is_restless = any(each.scheduler.run.restless for each in self.tree.members.values())
            if self._changed.is_set() or not is_restless:
                break
            await asyncio.sleep(_QUIET_S / _QUIET_POLLS)
        return not self._changed.is_set()

    async def park(self) -> None:
        """For a worker. Returns once it has ended, or only waits and has been left to the store.

        A message that comes just then is not lost: it makes the run due.
        """
        members, clock = self.tree.members.values(), self.tree.clock
        while not self.is_over:
            self._changed.clear()
            if not self.execution.is_blocked:
                await self._changed.wait()
            elif not all(each.has_heard_all for each in members):
                await asyncio.sleep(_SETTLING_S)
            elif any(it.wake_at and it.wake_at < clock.now() + _LINGER_MS for it in members) or any(
                each.scheduler.run.permits.held for each in members
            ):
                with suppress(TimeoutError):
                    async with asyncio.timeout(1.1 * _LINGER_MS / 1000):
                        await self._changed.wait()
                if not self._changed.is_set():
                    await self._leave_if_quiet()
            else:
                await self._leave_if_quiet()

    async def _leave_if_quiet(self) -> None:
        if await self._stays_quiet() and all(it.has_heard_all for it in self.tree.members.values()):
            self.leave()

    @property
    def is_over(self) -> bool:
        return self.execution.ending.done()

    def drain(self) -> None:
        """A version 1 plan cannot be resumed in mid-run, so it goes on to its end."""
        if self.is_over:
            return
        members = [self.execution, *self.tree.members.values()]
        can_be_left = all(it.submission.program.version == 2 or it.is_blocked for it in members)
        self.tree.quota.withhold_slots(can_be_left)
        if can_be_left and self.tree.members and all(each.is_at_rest for each in members):
            self.leave()
        else:
            self.tree.share_slots()
            self.loop.call_later(_DRAINING_S, self.drain)

    async def status(self) -> ExecutionStatus:
        return await RunQueries(self.tree.host.store).status(self.tree.claim.root, self.tree.clock)

    def interrupt(self) -> None:
        self.execution.feed(messages.HostCancelled(self.tree.clock.now()))

    def leave(self) -> None:
        name = self.execution.submission.execution_id
        if not self.execution.ending.done():
            members = self.tree.members.values()
            self.was_held_back = any(it.scheduler.run.permits.held for it in members)
            self.tree.abandon(RunLeft(f"execution {name} was left unfinished; resume it"))

    def _on_blocked(self, is_blocked: bool) -> None:
        """A run that only waits holds no slot."""
        self._leave_queue() if is_blocked else self._take_slot_back()
        self._changed.set()

    def _granted(self) -> None:
        self.execution.feed(messages.SlotGranted(self.tree.clock.now()))

    def _enter_queue(self, priority: int) -> bool | None:
        ticket = Ticket(partial(self.tree.loop.call_soon_threadsafe, self._granted))
        entered = self.tree.host.queue.enter(ticket, priority)
        self._ticket = None if entered is None else ticket
        return entered

    def _take_slot_back(self) -> None:
        if self._ticket is None:
            self._ticket = Ticket(self._granted)
            self.tree.host.queue.return_to(self._ticket)

    def _leave_queue(self) -> None:
        if self._ticket:
            self.tree.host.queue.leave(self._ticket)
            self._ticket = None
