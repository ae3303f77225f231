"""A worker: it takes whatever in the store has something to do, and parks what only waits.

It keeps nothing that matters. The store says what is due, a claim says who has it, and the journal
says how far it has come. So any number can serve one store, and any of them can be killed.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from attrs import asdict

from planpact.actions.outcomes import describe
from planpact.actions.rates import ActionLimit
from planpact.documents.problems import listing
from planpact.exceptions import ExecutionOwned, PlanpactError, StoreError
from planpact.recovery.history import Histories, read_family
from planpact.runtime import owned
from planpact.runtime.clock import Clock
from planpact.runtime.events import Event
from planpact.runtime.execution import ExecutionTree, Host
from planpact.runtime.plan_files import check_plan_files
from planpact.runtime.root import Root, RunLeft
from planpact.runtime.taking_over import taken_up
from planpact.runtime.workspaces import check_workspace
from planpact.stores.protocol import Backlog, Due, PermitChanges, StoreAway, Taken

LOG = logging.getLogger("planpact.worker")

POLL_S, _GATHERING_S = 0.08, 0.03
CANCEL_GRACE_S = 2.0
_AT_ONCE = 64
"""Runs in one claim. Other workers get their share between two."""
_LEFT_PER_POLL, _LONGEST_POLL_S = 1000, 1.0
"""Each search passes over the due runs that this worker has left. With many, it looks less often.
"""
_PERMITS_S, _LIFTED_LIMITS_S, REPORT_S, _OUTAGE_PAUSE_S = 0.2, 5.0, 60.0, 0.5
_FIRST_RETRY_S, _LAST_RETRY_S = 5.0, 600.0
_RETRIES_AT_ONCE = 8
"""Of runs that it has left. However many there are, they do not hold up the others."""
_SUSPECTS_PER_TRY = 8
_STEP_ENDS = frozenset(f"step_{it}" for it in ("succeeded", "partial", "failed", "caught"))
_STEP_DROPS = frozenset(f"step_{it}" for it in ("skipped", "omitted", "cancelled"))


class Chore(NamedTuple):
    """Work that a worker does again and again, beside its runs."""

    name: str
    work: Callable[[], Awaitable[object]]
    pause_s: float


async def repeat(chore: Chore, is_stopping: Callable[[], bool] = bool) -> None:
    """It outlasts whatever fails, and logs that once. A store logs its own absence."""
    is_failing = False
    while not is_stopping():
        try:
            await chore.work()
        except StoreAway:
            await asyncio.sleep(_OUTAGE_PAUSE_S)
        except Exception as error:
            if not (is_failing or is_stopping()):
                LOG.error("%s has failed, and will be tried again: %s", chore.name, _said(error))
            is_failing = True
            await asyncio.sleep(_OUTAGE_PAUSE_S)
        else:
            if is_failing:
                LOG.warning("%s works again", chore.name)
            is_failing = False
        if chore.pause_s:
            await asyncio.sleep(chore.pause_s)


def log_backlog(backlog: Backlog, last: Backlog | None) -> None:
    """Unless nothing is due, and that was said the last time."""
    if backlog.due or backlog != last:
        LOG.info(
            "backlog: %d queued, %d due, the oldest for %d ms; %d set aside",
            *asdict(backlog).values(),
            extra={"planpact": {"event": "backlog", **asdict(backlog)}},
        )


class _Left(NamedTuple):
    """A run that this worker could not take."""

    reason: str
    last_message: int
    pause_s: float
    retry_at_s: float


class Worker:
    def __init__(
        self,
        host: Host,
        environment: Mapping[str, Any],
        secrets: Mapping[str, str],
        chores: Sequence[Chore] = (),
    ) -> None:
        self._host, self._environment, self._secrets = host, environment, secrets
        self._loop = asyncio.get_running_loop()
        self._chores = [*chores, Chore("the backlog's report", self._report, REPORT_S)]
        limited = {name: it.limit for name, it in host.actions.items() if it.limit}
        free = dict.fromkeys(host.actions.keys() - limited.keys(), ActionLimit())
        for limits, pause_s in (limited, _PERMITS_S), (free, _LIFTED_LIMITS_S):
            if limits:
                settle = partial(self._settle, limits)
                self._chores.append(Chore("the granting of permits", settle, pause_s))
        self._woken = asyncio.Event()
        self._is_stopping = self._is_full = False
        self._tasks: set[asyncio.Task[None]] = set()
        """One for each run that it has."""
        self._roots: set[Root] = set()
        self._starting = 0
        """How many of those have yet to take their slots."""
        self._left: dict[str, _Left] = {}
        self._suspects = Counter[int]()
        """By their crashes, the runs that it has which have not got on since the last."""
        self._reported: Backlog | None = None

    async def serve(self, on_ready: Callable[[], object] | None = None) -> None:
        """Until it is cancelled, or its executor is drained or closed.

        A store that cannot be opened at the start is an error. One that goes away is waited for.
        """
        chores: list[asyncio.Task[None]] = []
        with self._host.owned.serving(self._tell):
            try:
                await self._host.store.due(0, 0)
                chores += (asyncio.create_task(self._repeat(each)) for each in self._chores)
                if on_ready:
                    on_ready()
                await self._repeat(Chore("the search for runs", self._search, 0))
                await self._runs_ended()
            finally:
                self._is_stopping = True
                for each in chores:
                    each.cancel()
                await owned.drain(
                    lambda: [it for it in self._roots if not it.is_over], CANCEL_GRACE_S
                )
                await self._runs_ended()
                with suppress(StoreError):  # Its claims end before this is answered.
                    await self._host.store.unfinished(())

    async def _runs_ended(self) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks)

    def _tell(self, to_stop: bool) -> None:
        self._is_stopping |= to_stop
        if asyncio._get_running_loop() is self._loop:
            self._woken.set()
        else:
            with suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(self._woken.set)

    async def _repeat(self, chore: Chore) -> None:
        await repeat(chore, lambda: self._is_stopping)

    # Finding runs.

    async def _search(self) -> None:
        self._woken.clear()
        limits = self._host.limits
        # A run that is about to be parked has no slot, but still takes memory.
        room = min(
            self._host.queue.free - self._starting, 2 * limits.max_running - len(self._tasks)
        )
        self._is_full = room <= 0
        most = min(room, _AT_ONCE)
        if (found := 0 if self._is_full else await self._take(most)) == most > 0:
            return
        pause_s = min(POLL_S * max(1, len(self._left) / _LEFT_PER_POLL), _LONGEST_POLL_S)
        alarm: asyncio.TimerHandle | asyncio.Task[None]
        if found or self._tasks or self._left:
            alarm = self._loop.call_later(pause_s, self._woken.set)
        else:
            alarm = asyncio.create_task(self._wake_when_due())
        try:
            if found:  # Runs that come fast are taken together, and then share their commits.
                await asyncio.sleep(_GATHERING_S)
            await self._woken.wait()
        finally:
            alarm.cancel()

    async def _wake_when_due(self) -> None:
        with suppress(StoreError):  # The search then meets it, and says so.
            await self._host.store.until_due(POLL_S)
        self._woken.set()

    async def _take(self, most: int) -> int:
        """Returns how many it found. Another worker may have been first to some."""
        host, left, suspects = self._host, self._left, self._suspects.copy()
        now_s, retried = self._loop.time(), set[str]()

        def skip(due: Due) -> bool:
            known = left.get(name := due.execution_id)
            if known and known.last_message == due.last_message and name not in retried:
                if now_s < known.retry_at_s or len(retried) >= _RETRIES_AT_ONCE:
                    return True
                retried.add(name)
            return not self._has_room_for(due.crashes, suspects)

        found = await host.store.due(int(Clock().now()), most, skip)
        chosen = []
        for each in () if self._is_stopping else found:
            if self._has_room_for(each.crashes, suspects):
                suspects[each.crashes] += 1
                chosen.append((each, ExecutionTree(host, Clock(), each.execution_id)))
        if not chosen:
            return 0
        try:
            answers = await host.store.take([tree.claim for _, tree in chosen])
        except asyncio.CancelledError:
            for _, tree in chosen:
                host.store.release(tree.claim)
            raise
        for (due, tree), taken in zip(chosen, answers, strict=True):
            if taken:
                self._starting += 1
                self._suspects[taken.crashes] += 1
                self._tasks.add(asyncio.Task(self._own(tree, due, taken), loop=self._loop))
        return len(found)

    def _has_room_for(self, crashes: int, suspects: Mapping[int, int]) -> bool:
        """A crash counts against every run that the worker had, though one of them caused it.

        So the fewer tries a run has left, the fewer such runs go on at once. On its last try it is
        the only one, and a run that merely shared its worker with the culprit is not set aside.
        """
        tries_left = self._host.limits.max_crashes - crashes
        if not crashes or tries_left <= 0:
            return True
        return bool(suspects[crashes] < _SUSPECTS_PER_TRY ** min(tries_left - 1, 10))

    # One run.

    async def _own(self, tree: ExecutionTree, due: Due, taken: Taken) -> None:
        suspicion = _Suspicion(self._host, tree.claim.root, taken.crashes, self._clear)
        root = None
        try:
            try:
                root = await self._begun(tree, taken, suspicion)
            finally:
                self._starting -= 1
            if root:
                await root.park()
                if isinstance(ending := root.execution.ending.result(), RunLeft):
                    if not root.was_held_back:  # It may be for the very step that crashes.
                        await suspicion.lifted()
                elif isinstance(ending, Exception):
                    raise ending
                self._left.pop(due.execution_id, None)
        except ExecutionOwned as error:
            LOG.warning("%s", error)
        except StoreAway:
            pass  # It is due again once the store is back.
        except Exception as error:
            self._note_left(due, error)
        finally:
            if root:
                root.leave()
                self._roots.discard(root)
            else:
                self._host.store.release(tree.claim)
            suspicion.end()
            self._tasks.discard(asyncio.current_task(self._loop))
            if self._is_full:
                self._woken.set()

    async def _begun(
        self, tree: ExecutionTree, taken: Taken, suspicion: "_Suspicion"
    ) -> Root | None:
        if taken.crashes >= self._host.limits.max_crashes:
            await self._set_aside(tree.claim.root, taken.crashes)
            return None
        if not tree.slicer.has_time():
            await tree.slicer.turn()
        root = await taken_up(tree, self._environment, self._secrets, taken, is_worker=True)
        check_workspace(tree, taken.request)
        check_plan_files(root, self._environment, self._secrets)
        if self._is_stopping:
            return None
        if taken.crashes:
            tree.on_event = suspicion.watching(tree.histories)
        self._roots.add(root)
        tree.watch(asyncio.current_task(), root.leave)
        await root.begin()
        return root

    def _clear(self, crashes: int) -> None:
        self._suspects[crashes] -= 1
        if crashes:
            self._woken.set()

    async def _set_aside(self, name: str, crashes: int) -> None:
        """The plain reason is stored first, in case it is the reading of it that kills a worker."""
        store = self._host.store
        reason = f"{crashes} processes in a row died while they ran it"
        await store.note_crashes(name, reason)
        if await store.read_opening(name):
            histories = await read_family(store.read, name, from_snapshot=store.read_from_snapshot)
            steps = (it for each in histories.values() for it in each.every_step())
            in_flight = [f"{it.address} ({it.action})" for it in steps if it.meta.attempt != "none"]
            if in_flight:
                reason += f", the last in step {listing(in_flight, 300)}"
                await store.note_crashes(name, reason)
        LOG.error("execution %r is set aside: %s. Resume it or cancel it", name, reason)

    def _note_left(self, due: Due, error: Exception) -> None:
        """It is tried again less and less often, as another worker may move it on meanwhile."""
        before, reason = self._left.get(due.execution_id), _said(error)
        first_s = _OUTAGE_PAUSE_S if isinstance(error, StoreError) else _FIRST_RETRY_S
        pause_s = min(2 * before.pause_s, _LAST_RETRY_S) if before else first_s
        retry_at_s = self._loop.time() + pause_s
        self._left[due.execution_id] = _Left(reason, due.last_message, pause_s, retry_at_s)
        if not (self._is_stopping or (before and before.reason == reason)):
            LOG.warning("this worker leaves execution %r: %r", due.execution_id, reason)

    # Its own chores.

    async def _settle(self, limits: Mapping[str, ActionLimit]) -> None:
        """Where every run in an action's line is parked, none of them asks for its permit.

        That may be for an action which had a limit under an earlier worker, and has none now.
        """
        store = self._host.store
        for name in (contended := await store.contended(sorted(limits))):
            await store.settle_permits(name, limits[name], PermitChanges())
        if not contended:  # A run that is held back asks for itself for longer than this.
            await asyncio.sleep(1 - _PERMITS_S)

    async def _report(self) -> None:
        store = self._host.store
        backlog = await store.backlog(int(Clock().now()))
        log_backlog(backlog, self._reported)
        self._reported = backlog
        known = {name.lower(): name for name in self._left}
        for name in known.keys() - await store.unfinished(known):
            self._left.pop(known[name], None)


class _Suspicion:
    """Of a run whose last owners died. It is lifted once the run has got on, or is parked."""

    def __init__(self, host: Host, name: str, crashes: int, on_end: Callable[[int], None]) -> None:
        self._lift = partial(host.store.note_crashes, name) if crashes else None
        self._on_end: Callable[[], None] | None = partial(on_end, crashes)
        self._lifting: asyncio.Task[None] | None = None

    def watching(self, histories: Histories) -> Callable[[Event], None]:
        """It has got on once a step has ended, and so has each call that had been tried.

        A child plan or a durable handler may go on for months, so only their own calls count.
        """
        tried = {
            (history.id, step.address)
            for history in histories.values()
            for step in history.every_step()
            if step.attempts and step.action
            if not (step.ended or step.is_group or step.is_durable or step.children)
        }

        def note(event: Event) -> None:
            if event.name in _STEP_ENDS | _STEP_DROPS:
                tried.discard((event.execution_id, event.step_id or ""))
            if event.name in _STEP_ENDS and not (tried or self._lifting):
                self._lifting = asyncio.create_task(self.lifted())

        return note

    async def lifted(self) -> None:
        if lift := self._lift:
            self._lift = None
            with suppress(StoreError):  # The count then stands, which costs it only tries.
                await lift()
            self.end()

    def end(self) -> None:
        if on_end := self._on_end:
            self._on_end = None
            on_end()


def _said(error: Exception) -> str:
    return str(error) if isinstance(error, PlanpactError) else describe(error)
