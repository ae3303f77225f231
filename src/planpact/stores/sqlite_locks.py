"""SQLite's shared lock on a file, taken without SQLite. It needs Linux's locks by descriptor.

While anyone has that lock, no connection can remove the file's -wal and -shm, or write the file
except through them. The bytes are those of https://sqlite.org/fileformat.html#the_lock_byte_page.
"""

import os
import struct
import threading
import weakref
from contextlib import suppress
from pathlib import Path

with suppress(ImportError):  # Windows has none, and takes only turns.
    import fcntl

_PENDING, _SHARED = (2**30, 1), (2**30 + 2, 510)
_EVERYTHING = 0, 0
_FLOCK = struct.Struct("hhqqi0q")

_TURNS: "weakref.WeakValueDictionary[Path, threading.Lock]" = weakref.WeakValueDictionary()
_SPARE: "dict[int, threading.Lock]" = {}
"""Descriptors that cannot be closed yet, each with its file's turn."""
_guard = threading.Lock()


def turn_at(path: Path) -> threading.Lock:
    """A reader has it until it closes, and a writer while it opens.

    All of a process's connections to a file share one -shm, as the first of them opened it. So a
    writer that opened beside a reader could never write.
    """
    with _guard:
        return _TURNS.setdefault(path, threading.Lock())


class SharedLock:
    """Its user has the file's turn throughout."""

    def __init__(self, path: Path) -> None:
        self._turn, own = turn_at(path), path.stat()
        spare = (it for it, turn in _SPARE.copy().items() if turn is self._turn)
        found = next((it for it in spare if os.path.samestat(os.fstat(it), own)), None)
        self.descriptor = os.open(path, os.O_RDONLY) if found is None else found
        _SPARE[self.descriptor] = self._turn

    def take(self) -> None:
        """Raises BlockingIOError while a writer has the whole file, or waits for it."""
        _lock(self.descriptor, fcntl.F_RDLCK, _PENDING)
        try:
            _lock(self.descriptor, fcntl.F_RDLCK, _SHARED)
        finally:
            _lock(self.descriptor, fcntl.F_UNLCK, _PENDING)

    def release(self) -> None:
        _lock(self.descriptor, fcntl.F_UNLCK, _EVERYTHING)
        _close_spare(self._turn)


def is_open(path: Path, wait_s: float) -> bool:
    """Whether some connection, in any process, has a lock on it."""
    if not (turn := turn_at(path)).acquire(timeout=wait_s):
        raise TimeoutError
    try:
        lock = SharedLock(path)
        try:
            return _is_locked(lock.descriptor)
        finally:
            lock.release()
    finally:
        turn.release()


def close_spare_descriptors() -> None:
    for turn in set(_SPARE.copy().values()):
        if turn.acquire(blocking=False):
            try:
                _close_spare(turn)
            finally:
                turn.release()


def _close_spare(turn: threading.Lock) -> None:
    """To close one drops all of SQLite's locks on the file, so it waits until there are none."""
    for descriptor, own in _SPARE.copy().items():
        if own is turn and not _is_locked(descriptor):
            del _SPARE[descriptor]
            os.close(descriptor)


def _lock(descriptor: int, kind: int, span: tuple[int, int]) -> None:
    fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, _FLOCK.pack(kind, os.SEEK_SET, *span, 0))


def _is_locked(descriptor: int) -> bool:
    wanted = _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, *_EVERYTHING, 0)
    kind, *_ = _FLOCK.unpack(fcntl.fcntl(descriptor, fcntl.F_OFD_GETLK, wanted))
    return bool(kind != fcntl.F_UNLCK)


def _after_fork() -> None:
    """The child has no lock to lose, and a descriptor that it kept would share its parent's."""
    global _guard
    _guard = threading.Lock()
    _TURNS.clear()
    while _SPARE:
        os.close(_SPARE.popitem()[0])


if os.name == "posix":
    os.register_at_fork(after_in_child=_after_fork)
