"""Stopping one call of a handler part-way, to see how it takes that."""

import asyncio
import time
from collections.abc import Awaitable, Generator
from typing import Any

from attrs import evolve

from planpact.actions.action import Action
from planpact.actions.context import Expiry, StepContext
from planpact.driver.supervision import supervised
from planpact.testing.intercepting import Payload, settled

_THREAD_TICK_S = 0.002


class Interruption:
    """At its await number `cut`, from 0; a thread's awaits are ticks of the clock."""

    def __init__(self, cut: int, grace_s: float) -> None:
        self._cut, self._grace_s = cut, grace_s
        self._expiry = Expiry(time.monotonic() + 3600)
        self._told = asyncio.Event()
        self._is_forced = False
        self.complaint: str | None = None
        self.is_of_timing = False
        """A busy machine could be the cause."""

    @property
    def happened(self) -> bool:
        return self._expiry.stopped

    async def call(self, real: Action, payload: Payload, step: StepContext) -> Any:
        """Returns or raises as the handler does, if that ends before it is stopped."""
        step, on_thread = evolve(step, expiry=self._expiry), real.runs_in == "thread"

        async def work() -> Any:
            if on_thread:
                return await settled(await asyncio.to_thread(real.handler.call, payload, step))
            watched = _Watched(real.handler.call(payload, step), self)
            return await supervised(watched, lambda: self._is_forced)

        task = asyncio.ensure_future(work())
        task.add_done_callback(lambda _: self._told.set())
        timer = asyncio.get_running_loop().call_later(self._cut * _THREAD_TICK_S, self._stop)
        if not on_thread:
            timer.cancel()
        try:
            await self._told.wait()
            timer.cancel()
            if not self.happened:
                return await task
            await asyncio.wait([task], timeout=self._grace_s)
            self._judge(task, on_thread)
        finally:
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
        elif not (task.cancelled() or task.exception() or on_thread):
            self.complaint = "it swallowed its cancellation, and returned as if it had finished"

    def note_stretch(self, took_s: float, *, has_paused: bool) -> None:
        if took_s > self._grace_s:
            self.complaint, self.is_of_timing = (
                f"it held the event loop for over {self._grace_s * 1000:.0f} ms, in which nothing "
                "can stop it. Await, or make it a plain function",
                True,
            )
        self._cut -= has_paused
        if has_paused and self._cut == -1 and (task := asyncio.current_task()):
            self._stop()
            task.cancel()


class _Watched:
    def __init__(self, awaitable: Awaitable[Any], interruption: Interruption) -> None:
        self._steps, self._note = awaitable.__await__(), interruption.note_stretch

    def __await__(self) -> Generator[Any, Any, Any]:
        resume: Any = self._steps.send
        value: Any = None
        while True:
            began_s = time.monotonic()
            try:
                signal = resume(value)
            except StopIteration as end:
                self._note(time.monotonic() - began_s, has_paused=False)
                return end.value
            self._note(time.monotonic() - began_s, has_paused=True)
            try:
                resume, value = self._steps.send, (yield signal)
            except BaseException as error:
                resume, value = self._steps.throw, error
