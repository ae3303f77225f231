"""Threads for plain handlers. They are daemons: one that hangs does not hold up the exit."""

import os
import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue

_IDLE_S = 0.05

Work = Callable[[], object]


class Threads:
    """There is always one to be had. One that is done waits a moment for more, and then ends."""

    def __init__(self) -> None:
        self._idle: dict[int, list[SimpleQueue[Work]]] = {}
        """By process, as a fork has none of its parent's threads."""

    def run(self, work: Work) -> None:
        """Raises RuntimeError if no thread can be started."""
        idle = self._idle.setdefault(os.getpid(), [])
        try:
            idle.pop().put(work)
        except IndexError:
            (inbox := SimpleQueue[Work]()).put(work)
            threading.Thread(
                target=_serve, args=(inbox, idle), name="planpact-step", daemon=True
            ).start()


def _serve(inbox: SimpleQueue[Work], idle: list[SimpleQueue[Work]]) -> None:
    while True:
        try:
            work = inbox.get(timeout=_IDLE_S)
        except Empty:
            try:
                idle.remove(inbox)
            except ValueError:  # It has just been taken, and its work is on the way.
                continue
            return
        work()
        del work
        idle.append(inbox)
