"""Journals in a SQLite file, written by one thread so that the event loop never waits on the disk.

Whatever is submitted while a commit is under way shares the next one.
"""

import asyncio
import os
import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple

from planpact.exceptions import StoreError
from planpact.journal.chain import Record
from planpact.stores.database import Database, Synchronous
from planpact.stores.protocol import Summary


class _Job(NamedTuple):
    future: asyncio.Future[Any]
    request: tuple[Summary, Sequence[Record]] | str
    """Records to append, or the id of a journal to read."""


class SqliteStore:
    """The file is opened on first use."""

    def __init__(self, path: Path, synchronous: Synchronous) -> None:
        self._path = path.absolute()
        self._synchronous: Synchronous = synchronous
        self._lock = threading.RLock()
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._thread: threading.Thread | None = None
        self._closed = False
        _STORES.add(self)

    def append(self, summary: Summary, records: Sequence[Record]) -> asyncio.Future[None]:
        return self._submit((summary, records))

    async def read(self, execution_id: str) -> list[Record]:
        records: list[Record] = await self._submit(execution_id)
        return records

    def close(self) -> None:
        self._closed = True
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

    def _submit(self, request: tuple[Summary, Sequence[Record]] | str) -> asyncio.Future[Any]:
        future = asyncio.get_running_loop().create_future()
        with self._lock:
            if self._closed:
                raise StoreError(f"{self._path}: the store has been closed")
            if self._thread is None:
                self._jobs = SimpleQueue()
                self._thread = threading.Thread(
                    target=self._serve, name="planpact-store", daemon=True
                )
                self._thread.start()
            self._jobs.put(_Job(future, request))
        return future

    def _serve(self) -> None:
        database = None
        closing = False
        while not closing:
            taken = [self._jobs.get()]
            taken += [self._jobs.get() for _ in range(self._jobs.qsize())]
            jobs = [job for job in taken if job is not None]
            closing = len(jobs) < len(taken)
            if jobs:
                database = self._perform(database, jobs)
            del taken, jobs  # While idle, hold nothing that could keep the executor alive.
        if database:
            database.close()

    def _perform(self, database: Database | None, jobs: list[_Job]) -> Database | None:
        appends = [job for job in jobs if not isinstance(job.request, str)]
        try:
            database = database or Database(self._path, write=self._synchronous)
            batches = [job.request for job in jobs if not isinstance(job.request, str)]
            for job, refusal in zip(
                appends, database.append(batches) if batches else (), strict=True
            ):
                _answer(job.future, refusal)
            for job in jobs:
                if isinstance(job.request, str):
                    _answer(job.future, list(database.records(job.request)))
        except Exception as error:
            message = str(error) if isinstance(error, StoreError) else f"{self._path}: {error!r}"
            for job in jobs:  # One each, as each run adds what it knows.
                _answer(job.future, StoreError(message))
        return database


def _before_fork() -> None:
    """A child would inherit SQLite's account of its locks without the locks, and lose commits."""
    _forking.stores = list(_STORES)
    for store in _forking.stores:
        store._lock.acquire()
        store._rest()


def _after_fork() -> None:
    while _forking.stores:
        _forking.stores.pop()._lock.release()


_STORES: weakref.WeakSet[SqliteStore] = weakref.WeakSet()
_forking = threading.local()
if os.name == "posix":
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )


def _answer(future: asyncio.Future[Any], answer: object) -> None:
    """The first answer stands."""

    def deliver() -> None:
        if future.done():
            return
        if isinstance(answer, Exception):
            future.set_exception(answer)
        else:
            future.set_result(answer)

    with suppress(RuntimeError):  # The loop has closed, so no one is waiting.
        future.get_loop().call_soon_threadsafe(deliver)
