"""Noticing that an event loop was closed while it still had work. asyncio tells no one."""

import asyncio
import math
import os
import weakref
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from typing import TypeVar

from planpact.timekeeping import REAL_TIME, TIME

T = TypeVar("T")

_POLL_S = 0.1


def on_close(callback: Callable[[], None]) -> Callable[[], None]:
    """Calls `callback` inside the running loop's `close()`.

    Returns a function that ends the watch. The watch also ends if that function is dropped.

    A loop drops its timers as it closes. This sets one that never fires, and that only the loop
    refers to, so it is freed at that moment. A virtual clock would skip ahead to the timer,
    and a workflow would record it; their loops are ours, and are not watched.
    """
    if TIME.get() is not REAL_TIME:
        return lambda: None
    loop, pid = asyncio.get_running_loop(), os.getpid()

    def on_dropped(_: object) -> None:
        if pid == os.getpid():  # The child of a fork leaves its parent's work alone.
            callback()

    watch = [weakref.ref(loop.call_later(math.inf, bool), on_dropped)]

    def end_watch() -> None:
        if watch and (timer := watch.pop()()):
            timer.cancel()

    return end_watch


def result_unless_closed(future: Future[T], loop: asyncio.AbstractEventLoop) -> T:
    """Blocks this thread for work on `loop`. Raises CancelledError if the loop closes first."""
    while not (future.done() or loop.is_closed()):
        with suppress(TimeoutError):
            future.exception(_POLL_S)
    if not future.done():
        raise CancelledError
    return future.result()
