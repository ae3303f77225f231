"""Stopping one call of a handler part-way, to see how it takes that."""

import asyncio
import time
from collections.abc import Awaitable, Generator
from typing import Any

from attrs import evolve

from planpact.actions.action import Action
from planpact.actions.context import Expiry, StepContext
from planpact.actions.errors import StepError
from planpact.actions.outcomes import describe
from planpact.runtime.supervision import supervised
from planpact.testing.intercepting import Payload, settled


class Interruption:
    """`cut` is a number of awaits, or for a thread of seconds. With none, it only measures."""

    def __init__(self, cut: float | None, grace_s: float) -> None:
        self._cut, self._grace_s = cut, grace_s
        self._expiry = Expiry(0)
        self._told = asyncio.Event()
        self._is_forced = False
        self.length: float = 0
        """How far the call came, in the unit of `cut`."""
        self.complaint: str | None = None
        self.is_of_timing = False
        """A busy machine could be the cause."""

    @property
    def happened(self) -> bool:
        return self._expiry.stopped

    async def call(self, real: Action, payload: Payload, step: StepContext) -> Any:
        """Returns or raises as the handler does, if that ends before it is stopped."""
        self._expiry = Expiry(step._expiry.at_s, step._expiry.now_s)
        step, on_thread = evolve(step, expiry=self._expiry), real.runs_in == "thread"

        async def work() -> Any:
            if on_thread:
                return await settled(await asyncio.to_thread(real.handler.call, payload, step))
            watched = _Watched(real.handler.call(payload, step), self)
            return await supervised(watched, lambda: self._is_forced)

        task = asyncio.ensure_future(work())
        task.add_done_callback(lambda _: self._told.set())
        loop = asyncio.get_running_loop()
        timer, began_s = loop.call_later(self._cut or 0, self._stop), loop.time()
        if not on_thread or self._cut is None:
            timer.cancel()
        try:
            await self._told.wait()
            self.length = loop.time() - began_s if on_thread else self.length
            if not self.happened:
                return await task
            await asyncio.wait([task], timeout=self._grace_s)
            self._judge(task, on_thread)
        finally:
            timer.cancel()
            self._is_forced = True
            task.cancel()
        return None

    def _stop(self) -> None:
        self._expiry.stopped = True
        self._told.set()

    def _judge(self, task: asyncio.Future[Any], on_thread: bool) -> None:
        late = f"it was still running {self._grace_s * 1000:.0f} ms after it was told to stop"
        if not task.done():
            advice = '. Poll step.cancelled, or use isolation="process"' if on_thread else ""
            self.complaint, self.is_of_timing = late + advice, True
        elif task.cancelled() or isinstance(error := task.exception(), StepError):
            return
        elif error:
            self.complaint = f"when it was told to stop, it raised {describe(error)}"
        elif not on_thread:
            self.complaint = "it swallowed its cancellation, and returned as if it had finished"

    def note_stretch(self, took_s: float, *, has_paused: bool) -> None:
        if took_s > self._grace_s:
            self.complaint, self.is_of_timing = (
                f"it held the event loop for over {self._grace_s * 1000:.0f} ms, in which nothing "
                "can stop it. Await, or make it a plain function",
                True,
            )
        if has_paused and self._cut == self.length and (task := asyncio.current_task()):
            self._stop()
            task.cancel()
        self.length += has_paused


class _Watched:
    def __init__(self, awaitable: Awaitable[Any], interruption: Interruption) -> None:
        self._steps, self._note = awaitable.__await__(), interruption.note_stretch

    def __await__(self) -> Generator[Any, Any, Any]:
        resume: Any = self._steps.send
        value: Any = None
        while True:
            began_s, has_paused = time.monotonic(), False
            try:
                signal, has_paused = resume(value), True
            except StopIteration as end:
                return end.value
            finally:
                self._note(time.monotonic() - began_s, has_paused=has_paused)
            try:
                resume, value = self._steps.send, (yield signal)
            except BaseException as error:
                resume, value = self._steps.throw, error
