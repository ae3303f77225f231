"""Keeping objects usable in the child of a fork.

The child has a copy of every object, but only the thread that forked. So a lock that another thread
held stays locked, a count of work in flight never comes down, and a queue is never served.
"""

from __future__ import annotations

import functools
import os
import threading
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

T = TypeVar("T")

_RESETS: weakref.WeakKeyDictionary[Any, Callable[[Any], None]] = weakref.WeakKeyDictionary()
_LOCKS: weakref.WeakKeyDictionary[Any, threading.RLock] = weakref.WeakKeyDictionary()
_PARENTS: list[object] = []
_forking = threading.local()


def reset_in_child(owner: T, reset: Callable[[T], None]) -> None:
    """Calls `reset(owner)` in the child of each fork, for as long as `owner` lives."""
    _RESETS[owner] = reset


def hold_during_fork(owner: object, lock: threading.RLock) -> None:
    """A fork waits for `lock`, so the child never sees what it guards half changed."""
    _LOCKS[owner] = lock


def never_collect(work: object) -> None:
    """For the parent's unfinished work, in the child.

    Collecting a suspended coroutine runs its `finally` blocks. They would remove the files and
    close the connections that the parent still uses.
    """
    _PARENTS.append(work)


if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property(functools.cached_property):
        """As in Python 3.12. That of 3.11 has one lock for all instances, which a fork can keep."""

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            return vars(instance).setdefault(self.attrname, self.func(instance))


def _before() -> None:
    _forking.held = []
    for owner in _LOCKS.keyrefs():  # A list, which other threads cannot change meanwhile.
        if (alive := owner()) is not None:
            lock = _LOCKS[alive]
            lock.acquire()
            _forking.held.append(lock)


def _release() -> None:
    while _forking.held:
        _forking.held.pop().release()


def _in_child() -> None:
    _release()
    for owner, reset in list(_RESETS.items()):
        reset(owner)


if os.name == "posix":
    os.register_at_fork(before=_before, after_in_parent=_release, after_in_child=_in_child)
