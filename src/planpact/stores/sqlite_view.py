"""Reading a SQLite file with no change to it or its folder, whoever else has it open.

A usual connection makes a -wal and a -shm beside the file, even to read. So it fails on a read-only
mount, and what another user's leaves behind is not the owner's to write. A view is for those cases.
It takes the shared lock first, so that those two cannot go away, and then chooses:

- Both are there. It reads through them, as any connection does, but with the -shm read-only.
- Otherwise no one is writing, and it reads the file as one that never changes. A writer that comes
  later must make both first. So what was read is sound if they are still not there afterwards.
- A log is there alone, as in a backup. The file is not whole without it, so it reads a copy.

A -wal that holds only its header counts as not there. A writer that is killed in its first commit
leaves one, and SQLite cannot read that through a read-only -shm: it gives up after ten seconds.
"""

import os
import pickle
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from tempfile import SpooledTemporaryFile, TemporaryDirectory
from typing import IO, Any

from planpact.stores.sqlite_locks import SharedLock

_LOGS = "-wal", "-journal"
_WAL_HEADER_BYTES = 32
_IN_MEMORY_BYTES = 32 * 2**20


class Overtaken(Exception):
    """A writer came during the read, which another view can repeat."""


class Copy:
    """Of a file and its log, in a temporary folder. It is kept until either changes."""

    def __init__(self) -> None:
        self._folder: TemporaryDirectory[str] | None = None
        self._of: list[tuple[int, int, int]] = []

    def of(self, path: Path, descriptor: int, logs: list[str]) -> Path:
        found = os.fstat(descriptor), *(os.stat(f"{path}{each}") for each in logs)
        stamps = [(it.st_ino, it.st_size, it.st_mtime_ns) for it in found]
        if self._folder and stamps == self._of:
            return Path(self._folder.name, "copy")
        self.discard()
        self._folder = TemporaryDirectory(prefix="planpact-")
        own = Path(self._folder.name, "copy")
        with open(descriptor, "rb", closefd=False) as source, own.open("wb") as target:
            source.seek(0)
            shutil.copyfileobj(source, target)
        for each in logs:
            shutil.copyfile(f"{path}{each}", f"{own}{each}")
        self._of = stamps
        return own

    def discard(self) -> None:
        if self._folder:
            self._folder.cleanup()
        self._folder, self._of = None, []


class View:
    """`path` has no link in it. Its user has the file's turn."""

    def __init__(self, path: Path, copy: Copy, timeout_s: float) -> None:
        self._path = path
        with ExitStack() as stack:
            stack.callback((lock := SharedLock(path)).release)
            try:
                lock.take()
                self._is_shared = self._has_both()
                uri = self._uri(lock.descriptor, copy)
            except (BlockingIOError, FileNotFoundError) as error:
                raise Overtaken(error) from None
            self.connection = sqlite3.connect(
                uri, uri=True, timeout=timeout_s, isolation_level=None
            )
            stack.enter_context(closing(self.connection))
            self.close = stack.pop_all().close

    def _has_both(self) -> bool:
        shm, wal = f"{self._path}-shm", f"{self._path}-wal"
        return os.path.exists(shm) and os.path.exists(wal) and _size(wal) != _WAL_HEADER_BYTES

    def _uri(self, descriptor: int, copy: Copy) -> str:
        path = self._path
        if self._is_shared:
            return f"{path.as_uri()}?mode=ro&readonly_shm=1"
        if logs := _logs(path):
            return f"{copy.of(path, descriptor, logs).as_uri()}?mode=rw"
        return f"{path.as_uri()}?mode=ro&immutable=1"

    def rows(self, query: str, given: tuple[Any, ...]) -> Iterator[Any]:
        """Raises Overtaken here, or not at all."""
        if self._is_shared:
            try:
                return self.connection.execute(query, given)
            except sqlite3.OperationalError as error:
                # A writer has opened the -shm and has yet to fill it, or has died since.
                if error.sqlite_errorname in (
                    "SQLITE_READONLY_RECOVERY",
                    "SQLITE_READONLY_CANTINIT",
                    "SQLITE_PROTOCOL",
                ):
                    raise Overtaken(error) from None
                raise
        with ExitStack() as stack:
            spool, count = stack.enter_context(SpooledTemporaryFile(_IN_MEMORY_BYTES)), 0
            try:
                for row in self.connection.execute(query, given):
                    pickle.dump(row, spool)
                    count += 1
            finally:  # A torn read may well look like damage.
                if self._has_both():
                    raise Overtaken("a writer has opened it")
            next(rows := _unspooled(spool, count, stack.pop_all()))
            return rows


def _unspooled(spool: IO[bytes], count: int, closer: ExitStack) -> Iterator[Any]:
    """Its first item is no row: once started, it closes the spool however it ends."""
    with closer:
        yield spool.seek(0)
        for _ in range(count):
            yield pickle.load(spool)


def has_log(path: Path) -> bool:
    return any(_size(f"{path}{each}") for each in _LOGS)


def _logs(path: Path) -> list[str]:
    """Those that may hold part of the store."""
    return [each for each in _LOGS if _size(f"{path}{each}") > _WAL_HEADER_BYTES]


def _size(path: str) -> int:
    with suppress(FileNotFoundError):
        return os.path.getsize(path)
    return 0
