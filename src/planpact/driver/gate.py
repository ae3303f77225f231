"""Bounded admission: slots, and a queue for them ordered by priority."""

import heapq
import itertools
import threading
from collections.abc import Callable

from planpact.plans.limits import Limits


class Ticket:
    """A place in the queue, and then a slot."""

    def __init__(self, on_slot: Callable[[], object]) -> None:
        self.has_slot = False
        self.on_slot = on_slot


class Gate:
    """Safe across threads. Equal priorities leave in the order in which they came."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._lock = threading.Lock()
        self._running = 0
        self._queue: list[tuple[int, int, Ticket]] = []
        self._arrivals = itertools.count()

    def enter(self, ticket: Ticket, priority: int) -> bool | None:
        """True with a slot, False when queued, None when the queue is full.

        A queued ticket's `on_slot` is later called on the thread that frees its slot.
        """
        with self._lock:
            if self._running < self._limits.max_running:
                self._running += 1
                ticket.has_slot = True
                return True
            if len(self._queue) >= self._limits.max_queued:
                return None
            heapq.heappush(self._queue, (-priority, next(self._arrivals), ticket))
            return False

    def return_to(self, ticket: Ticket) -> None:
        """For a run that was admitted before. It has a slot at once, even past the limit."""
        with self._lock:
            self._running += 1
            ticket.has_slot = True

    def leave(self, ticket: Ticket) -> None:
        with self._lock:
            if not ticket.has_slot:
                self._queue = [entry for entry in self._queue if entry[2] is not ticket]
                heapq.heapify(self._queue)
                return
            ticket.has_slot = False
            while self._queue and self._running <= self._limits.max_running:
                heir = heapq.heappop(self._queue)[2]
                try:
                    heir.on_slot()
                except RuntimeError:  # Its event loop has closed.
                    continue
                heir.has_slot = True
                return
            self._running -= 1
