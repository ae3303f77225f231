"""How many programs run and wait, and how often one client may ask. For any thread or loop."""

import asyncio
import math
import threading
import time
from collections import deque
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import asynccontextmanager

from planpact import StepError
from planpact.forking import reset_in_child

_MINUTE_S = 60


class Admission:
    def __init__(self, max_running: int, max_waiting: int, max_per_minute: int) -> None:
        self._max_running, self._max_waiting, self._rate = max_running, max_waiting, max_per_minute
        self._empty()
        reset_in_child(self, Admission._empty)
        self._usual_s = 0.1
        """How long the latest programs have taken."""
        self._debts: dict[str | None, float] = {}
        """When each client will have its whole allowance back. The one that asked last is last."""

    def _empty(self) -> None:
        self._lock = threading.Lock()
        self._running = 0
        self._waiting: deque[Future[None]] = deque()

    @asynccontextmanager
    async def turn(self, client: str | None) -> AsyncIterator[None]:
        ticket = self._ticket(client)
        try:
            if not ticket.done():
                await asyncio.wrap_future(ticket)
            began_s = time.monotonic()
            yield
            self._usual_s += (time.monotonic() - began_s - self._usual_s) / 4
        finally:
            self._leave(ticket)

    def _ticket(self, client: str | None) -> Future[None]:
        now_s, ticket = time.monotonic(), Future[None]()
        with self._lock:
            while self._debts and self._debts[oldest := next(iter(self._debts))] <= now_s:
                del self._debts[oldest]
            clear_at_s = max(self._debts.get(client, now_s), now_s) + _MINUTE_S / self._rate
            if (early_s := clear_at_s - now_s - _MINUTE_S) > 1e-6:
                reason = f"this client has passed max_per_minute, {self._rate}"
                raise _refusal("CODE_RATE_LIMITED", reason, early_s)
            if self._running < self._max_running:
                self._running += 1
                ticket.set_result(None)
            elif len(self._waiting) < self._max_waiting:
                self._waiting.append(ticket)
            else:
                limits = f"max_running, {self._max_running}, and max_waiting, {self._max_waiting}"
                reason = f"programs have reached both {limits}"
                raise _refusal("CODE_BUSY", reason, self._usual_s)
            self._debts.pop(client, None)
            self._debts[client] = clear_at_s
        return ticket

    def _leave(self, ticket: Future[None]) -> None:
        with self._lock:
            if ticket.cancel():  # It never had a place.
                if ticket in self._waiting:
                    self._waiting.remove(ticket)
                return
            while self._waiting:
                if (following := self._waiting.popleft()).set_running_or_notify_cancel():
                    following.set_result(None)
                    return
            self._running -= 1


def _refusal(code: str, reason: str, wait_s: float) -> StepError:
    wait_ms = math.ceil(wait_s * 1000)
    message = f"{reason}; try again in {wait_ms} ms"
    return StepError(code, message, retry_after_ms=wait_ms, context={"retry_after_ms": wait_ms})
