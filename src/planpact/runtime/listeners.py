"""Best-effort delivery to listeners and the error handler, off the run's own path.

Each receiver has a bounded queue of its own and gets its events in order: a plain one on a thread,
an async one in a task. One that raises or hangs loses its own events, and no other's.
"""

import asyncio
import inspect
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from planpact.actions.signature import is_async
from planpact.exceptions import UsageError
from planpact.forking import never_collect, reset_in_child
from planpact.plans.result import PlanResult
from planpact.runtime.blocking import LAST_CHANCE_S
from planpact.runtime.closed_loops import result_unless_closed
from planpact.runtime.events import LOG, Event

HAND_OVER_S = 0.025
_IDLE_S = 0.05
_NOTHING = object()


class Channel:
    """The way to one receiver. It has a thread or a task only while there is something to give."""

    def __init__(self, receiver: Callable[[Any], object], max_waiting: int) -> None:
        if not callable(receiver):
            raise UsageError(f"a listener or error handler is a callable, not {receiver!r}")
        self.sent = self.handled = self.dropped = 0
        self.behind = False
        """It missed a hand-over, and is not waited for until it has caught up."""
        self._receiver, self._max_waiting = receiver, max_waiting
        self._is_async = is_async(receiver)
        self._changed = threading.Condition()
        self._waiting: deque[object] = deque()
        self._worker: threading.Thread | asyncio.Task[None] | None = None
        self._loop: asyncio.AbstractEventLoop | None = None
        reset_in_child(self, Channel._forget_parents_events)

    def _forget_parents_events(self) -> None:
        """The parent delivers them."""
        never_collect(self._worker)
        self._changed, self._waiting = threading.Condition(), deque()
        self._worker = self._loop = None
        self.handled, self.behind = self.sent, False

    @property
    def needs_loop(self) -> bool:
        return self._is_async

    def send(self, item: object) -> None:
        with self._changed:
            self._loop = loop = asyncio.get_running_loop()
            if isinstance(self._worker, asyncio.Task) and self._worker.get_loop().is_closed():
                self._worker, lost = None, self.sent - self.handled - len(self._waiting)
                self.handled, self.dropped = self.handled + lost, self.dropped + lost
            self.sent += 1
            self._waiting.append(item)
            if len(self._waiting) > self._max_waiting:
                self._waiting.popleft()
                self._count(dropped=True)
            if self._worker is not None:
                self._changed.notify()
            elif self._is_async:
                self._worker = task = asyncio.Task(self._deliver_async(), loop=loop)
                task.add_done_callback(self._after_task)
            else:
                thread = threading.Thread(
                    target=self._deliver, name="planpact-listener", daemon=True
                )
                try:
                    thread.start()
                    self._worker = thread
                except RuntimeError:  # No thread to be had.
                    self.discard()

    def discard(self) -> None:
        """Drops what still waits, and cancels an async receiver."""
        with self._changed:
            while self._waiting:
                self._waiting.pop()
                self._count(dropped=True)
            self._changed.notify()
            if isinstance(task := self._worker, asyncio.Task) and not task.get_loop().is_closed():
                task.get_loop().call_soon_threadsafe(task.cancel)

    def discard_later(self) -> None:
        """For an executor that was dropped unclosed: a hung receiver's task must not outlive it."""
        if (
            isinstance(task := self._worker, asyncio.Task)
            and not (loop := task.get_loop()).is_closed()
        ):
            loop.call_soon_threadsafe(loop.call_later, LAST_CHANCE_S, self.discard)

    def _next(self, wait_s: float) -> object:
        with self._changed:
            if not self._waiting:
                self.behind = False
                if wait_s:
                    self._changed.wait(wait_s)
            if self._waiting:
                return self._waiting.popleft()
            self._worker = self._loop = None
            return _NOTHING

    def _count(self, *, dropped: bool) -> None:
        with self._changed:
            self.handled += 1
            self.dropped += dropped

    def _failed(self) -> None:
        LOG.warning("%r raised, so an event was dropped", self._receiver, exc_info=True)
        self._count(dropped=True)

    def _deliver(self) -> None:
        while (item := self._next(_IDLE_S)) is not _NOTHING:
            try:
                answer = self._receiver(item)
                if inspect.isawaitable(answer) and (loop := self._loop):
                    # A lambda around an async call.
                    sent = asyncio.run_coroutine_threadsafe(_await(answer), loop)
                    result_unless_closed(sent, loop)
            except BaseException:
                self._failed()
            else:
                self._count(dropped=False)

    async def _deliver_async(self) -> None:
        while (item := self._next(0)) is not _NOTHING:
            try:
                await _await(self._receiver(item))
            except GeneratorExit:  # Its loop was closed under it, and `send` counts the loss.
                raise
            except BaseException as error:
                self._failed()
                task = asyncio.current_task()
                if isinstance(error, KeyboardInterrupt) or (task and task.cancelling()):
                    raise
            else:
                self._count(dropped=False)

    def _after_task(self, task: asyncio.Task[None]) -> None:
        with self._changed:
            if self._worker is task:  # Cancelled: its loop is closing, or the executor is.
                self._worker = None
                self.discard()


async def _await(answer: Any) -> None:
    awaitable: Awaitable[object] = answer
    await awaitable


class Listeners:
    def __init__(
        self,
        listeners: Iterable[Callable[[Event], object]],
        on_error: Callable[[PlanResult], object] | None,
        max_waiting: int,
    ) -> None:
        self.events = [Channel(listener, max_waiting) for listener in listeners]
        self.errors = [] if on_error is None else [Channel(on_error, max_waiting)]
        self._all = [*self.events, *self.errors]

    @property
    def dropped(self) -> int:
        return sum(channel.dropped for channel in self._all)

    def are_busy(self) -> bool:
        return any(channel.handled < channel.sent for channel in self._all)

    async def hand_over(self, wait_s: float = HAND_OVER_S) -> None:
        """Gives receivers that are keeping up a moment to finish with what they have been sent.

        Without it, a program that ends with its run would lose the last event as a rule.
        """
        await self._catch_up([each for each in self._all if not each.behind], wait_s)

    async def close_async(self, wait_s: float) -> None:
        await self._catch_up(self._all, wait_s)
        self.close(0)
        await asyncio.sleep(0)

    def close(self, wait_s: float) -> None:
        # An async receiver cannot move while its own loop's thread waits here.
        in_loop = asyncio._get_running_loop() is not None
        movable = [each for each in self._all if not (in_loop and each.needs_loop)]
        give_up_at = time.monotonic() + wait_s
        while any(each.handled < each.sent for each in movable) and time.monotonic() < give_up_at:
            time.sleep(0.001)
        for channel in self._all:
            channel.discard()

    async def _catch_up(self, channels: list[Channel], wait_s: float) -> None:
        targets = [(channel, channel.sent) for channel in channels]
        give_up_at = time.monotonic() + wait_s
        pause_s = 0.0
        while late := [channel for channel, target in targets if channel.handled < target]:
            if pause_s and time.monotonic() >= give_up_at:
                for channel in late:
                    channel.behind = True
                return
            await asyncio.sleep(pause_s)
            pause_s = 0.001
