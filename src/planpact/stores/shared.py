"""A store that processes share. One thread serves it, so that a slow disk holds up no loop."""

import asyncio
import os
import threading
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import closing
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from planpact.exceptions import StoreError
from planpact.recovery.decisions import Decision
from planpact.stores.database import Database
from planpact.stores.protocol import Batch, Claim, Listed
from planpact.stores.sql import Place
from planpact.stores.writer import Job, Shortcut, Writer
from planpact.timekeeping import TIME

T = TypeVar("T")


class SharedStore:
    """It is opened on first use."""

    def __init__(self, place: Place) -> None:
        self._writer = Writer(place)
        self._lock = threading.RLock()
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()
        self._thread: threading.Thread | None = None
        _STORES.add(self)

    def append(self, batch: Batch) -> asyncio.Future[None] | None:
        """To go back to the event loop, and be woken there, costs half as much as a quick commit.

        So a run that is alone waits here for one, but never longer than a moment.
        """
        if not (batch.is_alone and self._writer.is_quick):
            return self._submit(batch, writes=True)
        future = self._submit(batch, writes=True, shortcut=(shortcut := Shortcut()))
        if not shortcut.wait():
            return future
        future.set_result(None)
        return None

    async def claim(self, claim: Claim) -> None:
        await self.ask(partial(self._writer.claim, claim), writes=True)

    def release(self, claim: Claim) -> None:
        with self._lock:
            if not self._writer.closed:
                self._wake()
                self._jobs.put(Job(None, partial(self._writer.release, [claim]), writes=True))

    async def read(self, execution_id: str) -> list[str]:
        return await self.look(lambda database: list(database.lines(execution_id)))

    async def look(self, work: Callable[[Database], T]) -> T:
        """For a read that may be long. On a server it has a connection of its own."""
        place = self._writer.place
        if not place.is_remote or self._writer.closed:
            return await self.ask(work)
        answer: Future[T] = Future()

        def read() -> None:
            if answer.set_running_or_notify_cancel():
                try:
                    with closing(Database(place)) as database:
                        found = work(database)
                except BaseException as error:
                    answer.set_exception(error)
                else:
                    answer.set_result(found)
                if self._writer.closed:
                    place.rest()

        with self._lock:
            self._wake()  # It is what gives the connections up.
        threading.Thread(target=read, name="planpact-store-read", daemon=True).start()
        TIME.get().waits_for((waiting := asyncio.wrap_future(answer)).done)
        return await waiting

    async def find(self, execution_id: str) -> Listed | None:
        return await self.ask(lambda database: database.find(execution_id))

    async def listing(self, *, sealed: bool | None = None) -> list[Listed]:
        return await self.ask(lambda database: database.listing(sealed=sealed))

    async def decide(self, root: str, decisions: Sequence[Decision]) -> list[Decision]:
        return await self.ask(lambda database: database.decide(root, decisions), writes=True)

    async def decisions(self, root: str) -> list[Decision]:
        return await self.ask(lambda database: database.decisions(root))

    def close(self) -> None:
        self._writer.closed = True
        if self._thread is threading.current_thread():  # The garbage collector, on that thread.
            self._jobs.put(None)
        else:
            with self._lock:
                self._rest()

    def _rest(self) -> None:
        """Ends the thread, once it has done what it was given and closed the file."""
        if thread := self._thread:
            self._jobs.put(None)
            thread.join()
            self._thread = None

    def _wake(self) -> None:
        if self._thread is None:
            self._jobs = SimpleQueue()
            self._thread = threading.Thread(
                target=self._writer.serve, args=[self._jobs], name="planpact-store", daemon=True
            )
            self._thread.start()

    def ask(self, work: Callable[[Database], T], *, writes: bool = False) -> asyncio.Future[T]:
        """`work` is done on the store's thread, and holds up its commits."""
        return self._submit(work, writes=writes)

    def _submit(
        self, request: Any, *, writes: bool, shortcut: Shortcut | None = None
    ) -> asyncio.Future[Any]:
        future = asyncio.get_running_loop().create_future()
        with self._lock:
            if self._writer.closed:
                raise StoreError(f"{self._writer.place.name}: the store has been closed")
            self._wake()
            self._jobs.put(Job(future, request, writes, shortcut))
        TIME.get().waits_for(future.done)
        return future


def _before_fork() -> None:
    """A child would inherit SQLite's account of its locks without the locks, and lose commits."""
    _forking.stores = list(_STORES)
    for store in _forking.stores:
        store._lock.acquire()
        store._rest()


def _after_fork(*, in_child: bool) -> None:
    while _forking.stores:
        store = _forking.stores.pop()
        if in_child:
            store._writer.held.clear()
        elif store._writer.held:
            store._wake()
        store._lock.release()


_STORES: weakref.WeakSet[SharedStore] = weakref.WeakSet()
_forking = threading.local()
if os.name == "posix":
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=partial(_after_fork, in_child=False),
        after_in_child=partial(_after_fork, in_child=True),
    )
