"""Bounded admission: slots, and a queue for them ordered by priority."""

import heapq
import itertools
import threading
from collections.abc import Callable
from contextlib import suppress

from planpact.forking import never_collect, reset_in_child
from planpact.plans.limits import Limits


class Ticket:
    """A place in the queue, and then a slot."""

    def __init__(self, on_slot: Callable[[], object]) -> None:
        self.on_slot = on_slot


class AdmissionQueue:
    """Safe across threads. Equal priorities leave in the order in which they came."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._lock = threading.Lock()
        self._running: set[Ticket] = set()
        self._queue: list[tuple[int, int, Ticket]] = []
        self._arrivals = itertools.count()
        reset_in_child(self, AdmissionQueue._empty)

    def _empty(self) -> None:
        never_collect((self._running, self._queue))
        self._lock, self._running, self._queue = threading.Lock(), set(), []

    @property
    def free(self) -> int:
        """Slots. It is below 0 if more runs have woken than there is room for."""
        return self._limits.max_running - len(self._running)

    def enter(self, ticket: Ticket, priority: int) -> bool | None:
        """True with a slot, False when queued, None when the queue is full.

        A queued ticket's `on_slot` is later called on the thread that frees its slot.
        """
        with self._lock:
            if len(self._running) < self._limits.max_running:
                self._running.add(ticket)
                return True
            if len(self._queue) >= self._limits.max_queued:
                return None
            heapq.heappush(self._queue, (-priority, next(self._arrivals), ticket))
            return False

    def return_to(self, ticket: Ticket) -> None:
        """For a run that was admitted before. It has a slot at once, even past the limit."""
        with self._lock:
            self._running.add(ticket)

    def leave(self, ticket: Ticket) -> None:
        with self._lock:
            if ticket not in self._running:
                self._queue = [entry for entry in self._queue if entry[2] is not ticket]
                heapq.heapify(self._queue)
                return
            self._running.remove(ticket)
            while self._queue and len(self._running) < self._limits.max_running:
                heir = heapq.heappop(self._queue)[2]
                with suppress(RuntimeError):  # Its event loop has closed.
                    heir.on_slot()
                    self._running.add(heir)
