"""Where runs get time and chance. A virtual clock or a workflow has its own, in its context."""

import os
import time
from collections.abc import Callable
from contextvars import ContextVar


class Time:
    """In seconds."""

    is_virtual = False
    """Whether `waits_for` needs to be told anything."""

    def __init__(self) -> None:
        self.monotonic: Callable[[], float] = time.monotonic
        self.wall: Callable[[], float] = time.time
        self.random_bytes: Callable[[int], bytes] = os.urandom

    def waits_for(
        self,
        is_over: Callable[[], bool],
        *,
        on_loop: bool = False,
        is_idle: Callable[[], bool] = bool,
    ) -> None:
        """Tells of work that takes real time, which a virtual clock must not skip.

        Work `on_loop` does so only while it waits for a socket or a pipe. None does while it
        `is_idle`.
        """


REAL_TIME = Time()
TIME = ContextVar("planpact_time", default=REAL_TIME)
