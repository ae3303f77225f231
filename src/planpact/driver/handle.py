"""A run that goes on by itself."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from typing import Self

from planpact.driver.events import Event
from planpact.driver.root import Root
from planpact.plans.result import PlanResult
from planpact.recovery.status import ExecutionStatus


class ExecutionHandle:
    """For the event loop that made it. Dropping it, or cancelling a wait on it, changes nothing."""

    def __init__(self, root: Root) -> None:
        self._root = root
        self._events: deque[Event] = deque(maxlen=root.family.host.limits.max_waiting_events)
        self._count = 0
        self._arrived = asyncio.Event()

    @classmethod
    async def _of(cls, root: Root, executor: object) -> Self:
        handle = cls(root)
        root.family.on_event = handle._add
        await root.begin()
        keeper = asyncio.Task(handle._keep(executor), loop=root.family.loop)
        keeper.add_done_callback(lambda _: root.leave())
        root.family.watch(keeper, root.leave)
        await root.stored()
        return handle

    async def _keep(self, executor: object) -> None:
        """Keeps the executor open, and hears of it when the loop shuts down."""
        try:
            await asyncio.shield(self._root.execution.ending)
        finally:
            self._arrived.set()

    @property
    def id(self) -> str:
        return str(self._root.execution.submission.execution_id)

    async def result(self) -> PlanResult:
        """Waits for its end, and for people if need be."""
        ending = await asyncio.shield(self._root.execution.ending)
        await self._root.family.host.listeners.hand_over()
        if isinstance(ending, Exception):
            raise ending
        return ending

    async def idle(self) -> ExecutionStatus:
        """Waits until it has ended, or only a person can move it on."""
        return await self._root.idle()

    async def events(self) -> AsyncIterator[Event]:
        """Its events and its children's, under this owner. Only the latest are kept."""
        given = 0
        while True:
            given = max(given, self._count - len(self._events))
            if given < self._count:
                given += 1
                yield self._events[given - 1 - self._count]
            elif self._root.execution.ending.done():
                return
            else:
                self._arrived.clear()
                await self._arrived.wait()

    def _add(self, event: Event) -> None:
        self._events.append(event)
        self._count += 1
        self._arrived.set()

    def __repr__(self) -> str:
        return f"<ExecutionHandle {self.id}>"


def root_of(handle: ExecutionHandle) -> Root:
    """For the command line."""
    return handle._root
