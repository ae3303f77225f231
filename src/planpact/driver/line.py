"""What a handler tells its run, from the event loop or from a thread."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from decimal import Decimal
from typing import Any

from planpact.actions.context import Done
from planpact.actions.errors import StepError
from planpact.actions.outcomes import Output
from planpact.actions.secrets import Secrets
from planpact.documents.values import compact, describe_size
from planpact.driver.clock import Clock
from planpact.generated.errors import ErrorCode
from planpact.scheduler import messages

_Waiter = asyncio.Future[None] | Future[None]


class RunLine:
    __slots__ = (
        "_attempt",
        "_clock",
        "_closed",
        "_loop",
        "_max_bytes",
        "_report",
        "_secrets",
        "_waiting",
    )

    def __init__(
        self,
        command: messages.StartAttempt,
        loop: asyncio.AbstractEventLoop,
        clock: Clock,
        secrets: Secrets,
        max_bytes: int,
        report: Callable[[messages.Input], None],
    ) -> None:
        self._attempt = command.step, command.attempt
        self._loop, self._clock, self._report = loop, clock, report
        self._secrets, self._max_bytes = secrets, max_bytes
        self._waiting: deque[_Waiter] | None = None
        self._closed = False

    def report_cost(self, amount: Decimal) -> None:
        message = messages.CostReported(self._clock.now(), *self._attempt, amount)
        if asyncio._get_running_loop() is self._loop:
            self._report(message)
            return
        with suppress(RuntimeError):  # The loop has closed: the attempt was abandoned long ago.
            self._loop.call_soon_threadsafe(self._report, message)

    def save_undo(self, data: Any) -> Awaitable[None]:
        if len(compact(data)) > self._max_bytes:
            limit = describe_size(self._max_bytes)
            raise StepError("UNDO_TOO_LARGE", f"its undo data is larger than the limit of {limit}")
        masked = self._secrets.mask_output(Output(data, 0)).value
        if asyncio._get_running_loop() is self._loop:
            self._save(masked, saved := self._loop.create_future())
            return saved
        answer: Future[None] = Future()
        try:
            self._loop.call_soon_threadsafe(self._save, masked, answer)
        except RuntimeError:
            raise _too_late() from None
        answer.result()
        return Done()

    def _save(self, data: Any, waiter: _Waiter) -> None:
        if self._closed:
            waiter.set_exception(_too_late())
            return
        self._waiting = self._waiting or deque()
        self._waiting.append(waiter)
        self._report(messages.UndoSaved(self._clock.now(), *self._attempt, data))

    def acknowledge(self) -> None:
        if self._waiting and not (waiter := self._waiting.popleft()).done():
            waiter.set_result(None)

    def close(self) -> None:
        self._closed = True
        while self._waiting:
            if not (waiter := self._waiting.popleft()).done():
                waiter.set_exception(_too_late())
                waiter.exception()  # Its handler may never have awaited it.


def _too_late() -> StepError:
    return StepError(
        ErrorCode.STEP_FAILED, "the attempt was stopped before its undo data was saved"
    )
