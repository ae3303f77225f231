"""What a handler tells its run and asks of it, from the event loop or from a thread."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from planpact.actions.context import Done
from planpact.actions.errors import StepError
from planpact.actions.outcomes import Output
from planpact.documents.values import compact, describe_size
from planpact.generated.errors import ErrorCode
from planpact.scheduler import messages

if TYPE_CHECKING:
    from planpact.driver.attempts import Surroundings
    from planpact.driver.inner import InnerCalls


class RunLine:
    __slots__ = ("_around", "_attempt", "_inner", "_waiting", "is_closed")

    def __init__(
        self,
        command: messages.StartAttempt,
        around: "Surroundings",
        inner: Callable[[], "InnerCalls"],
    ) -> None:
        self._attempt = command.step, command.attempt
        self._around, self._inner = around, inner
        self._waiting: deque[asyncio.Future[None]] | None = None
        self.is_closed = False

    def report_cost(self, amount: Decimal) -> None:
        around = self._around
        message = messages.CostReported(around.clock.now(), *self._attempt, amount)
        if asyncio._get_running_loop() is around.loop:
            around.report(message)
            return
        with suppress(RuntimeError):  # The loop has closed: the attempt was abandoned long ago.
            around.loop.call_soon_threadsafe(around.report, message)

    def save_undo(self, data: Any) -> Awaitable[None]:
        around = self._around
        if len(compact(data)) > around.limits.max_output_bytes:
            limit = describe_size(around.limits.max_output_bytes)
            raise StepError("UNDO_TOO_LARGE", f"its undo data is larger than the limit of {limit}")
        masked = around.submission.secrets.mask_output(Output(data, 0)).value

        def store() -> asyncio.Future[None]:
            return self.stored(messages.UndoSaved(around.clock.now(), *self._attempt, masked))

        async def on_loop() -> None:
            await store()

        if asyncio._get_running_loop() is around.loop:
            return store()
        self._waited_for(on_loop())
        return Done()

    def call(self, action: str, payload: object) -> Any:
        async def on_loop() -> Any:
            return await self._inner().call(action, payload)

        if (loop := asyncio._get_running_loop()) is self._around.loop:
            return on_loop()
        return asyncio.wrap_future(self._sent(on_loop())) if loop else self._waited_for(on_loop())

    def callable_actions(self) -> list[str]:
        return self._inner().names()

    def _sent(self, work: Coroutine[Any, Any, Any]) -> Future[Any]:
        try:
            return asyncio.run_coroutine_threadsafe(work, self._around.loop)
        except RuntimeError:
            work.close()
            raise self.too_late() from None

    def _waited_for(self, work: Coroutine[Any, Any, Any]) -> Any:
        try:
            return self._sent(work).result()
        except CancelledError:
            raise self.too_late() from None

    def stored(self, note: messages.UndoSaved | messages.InnerNoted) -> asyncio.Future[None]:
        """Done once that is in the journal."""
        waiter: asyncio.Future[None] = self._around.loop.create_future()
        if self.is_closed:
            waiter.set_exception(self.too_late())
            return waiter
        self._waiting = self._waiting or deque()
        self._waiting.append(waiter)
        self._around.report(note)
        return waiter

    def acknowledge(self, refusal: str | None) -> None:
        if not self._waiting or (waiter := self._waiting.popleft()).done():
            return
        if refusal:
            waiter.set_exception(StepError(ErrorCode.RESOURCE_EXHAUSTED, refusal, severity="fatal"))
        else:
            waiter.set_result(None)

    def close(self) -> None:
        self.is_closed = True
        while self._waiting:
            if not (waiter := self._waiting.popleft()).done():
                waiter.set_exception(self.too_late())
                waiter.exception()  # Its handler may never have awaited it.

    @staticmethod
    def too_late() -> StepError:
        return StepError(ErrorCode.STEP_FAILED, "the attempt was stopped before that was recorded")
