"""Running coroutines for callers that have no event loop.

Each calling thread has one loop, which every executor on that thread shares, because an async
client works only on the loop that opened its connections. During a call, the calling thread runs
the loop. Between calls, a helper thread runs it for as long as it has work: a listener's last
events, an abandoned attempt, a client's own tasks. `asyncio.run` would make the caller wait for
those, perhaps for ever.
"""

import asyncio
import contextvars
import os
import selectors
import threading
import time
import weakref
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from typing import Any, ParamSpec, TypeVar

from planpact.exceptions import UsageError
from planpact.forking import never_collect, reset_in_child

P = ParamSpec("P")
T = TypeVar("T")

LAST_CHANCE_S = 5.0
"""How long work that a call left behind may go on, when nothing else keeps its loop open."""
_HELPER_WAIT_S = 1.0
_FIRST_CHECK_S, _LONGEST_CHECK_S = 0.01, 0.5


class BlockingCalls:
    """Runs coroutines on the calling thread's loop, and keeps that loop open for the next call.

    A loop is closed when its thread has ended, or when each of these that used it has been closed
    or dropped. `needs_loop` says whether some thread may yet hand the loop more work.
    """

    def __init__(self, needs_loop: Callable[[], bool] = bool) -> None:
        self._needs_loop = needs_loop
        self._this_thread = threading.local()

    def run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Ctrl-C cancels the coroutine, and raises KeyboardInterrupt once it has ended."""
        self._this_thread.hold = hold = _Hold.of_this_thread()
        try:
            return hold.free_loop().run(coroutine, self._needs_loop)
        finally:
            del hold  # A traceback must not keep the loop open.

    def blocked(self, method: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
        """The same function, for a caller with no event loop."""

        def call(*arguments: P.args, **options: P.kwargs) -> T:
            _refuse_in_a_loop(method)
            return self.run(method(*arguments, **options))

        call.__doc__ = method.__doc__
        return call

    def iterated(self, method: Callable[P, AsyncIterator[T]]) -> Callable[P, Iterator[T]]:
        """Likewise, for a function that gives an asynchronous iterator."""

        async def following(items: AsyncIterator[T]) -> list[T]:
            async for each in items:
                return [each]
            return []

        def each_of(items: AsyncIterator[T]) -> Iterator[T]:
            while found := self.run(following(items)):
                yield found[0]

        def call(*arguments: P.args, **options: P.kwargs) -> Iterator[T]:
            _refuse_in_a_loop(method)
            return each_of(method(*arguments, **options))

        call.__doc__ = method.__doc__
        return call

    def close(self) -> None:
        """Safe from any thread. A call that is under way keeps its loop until it returns."""
        self._this_thread = threading.local()


def _refuse_in_a_loop(method: Callable[..., object]) -> None:
    if asyncio._get_running_loop() is not None:
        name = method.__name__
        raise UsageError(f"blocking.{name}() would block this event loop; await {name}() instead")


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    """For a single call."""
    with closing(BlockingCalls()) as calls:
        return calls.run(coroutine)


class _Hold:
    """Keeps a thread's loop open for as long as anything refers to it."""

    _this_thread = threading.local()

    def __init__(self) -> None:
        self._open()

    @classmethod
    def of_this_thread(cls) -> "_Hold":
        known = getattr(cls._this_thread, "hold", None)
        hold = (known and known()) or cls()
        cls._this_thread.hold = weakref.ref(hold)
        return hold

    def _open(self) -> None:
        self._loop = KeptLoop(asyncio.new_event_loop)
        self._close = weakref.finalize(self, self._loop.close)
        self._close.atexit = False

    def free_loop(self) -> "KeptLoop":
        """It is a new one after a fork, or if work that was left behind blocks the old one."""
        if not self._loop.take_back():
            self._close()
            self._open()
        return self._loop


class KeptLoop:
    """One thread at a time runs it: each waits for the helper before it to end."""

    def __init__(self, new_loop: Callable[[], asyncio.AbstractEventLoop]) -> None:
        self._runner = asyncio.Runner(loop_factory=new_loop)
        self._loop = self._runner.get_loop()
        self._loop.set_default_executor(_DaemonThreads())
        self._pid = os.getpid()
        self._needs: set[Callable[[], bool]] = set()
        self._helper: threading.Thread | None = None
        self._is_recalled = False
        self._used_at_s = 0.0
        reset_in_child(self, KeptLoop._disown)

    def run_and_pause(self, coroutine: Coroutine[Any, Any, T], context: contextvars.Context) -> T:
        """Nothing runs the loop afterwards."""
        self._used_at_s = time.monotonic()
        return self._runner.run(coroutine, context=context)

    def run(self, coroutine: Coroutine[Any, Any, T], needs_loop: Callable[[], bool]) -> T:
        unfinished: list[Any] = []

        async def call() -> T:
            unfinished.append(asyncio.current_task())
            try:
                return await coroutine
            finally:
                unfinished.clear()

        is_interrupted = True
        try:
            answer = self._runner.run(call(), context=contextvars.copy_context())
            is_interrupted = False
            return answer
        finally:
            if self._pid == os.getpid():
                for task in unfinished:  # A signal's handler raised, so no one waits for it now.
                    if not task.cancelling():
                        task.cancel()
                self._needs.add(needs_loop)
                self._used_at_s = time.monotonic()
                # An interrupt can leave a `stop` behind, which must not end the next call.
                if is_interrupted or self._has_work():
                    self._is_recalled = False
                    self._helper = _start(self._help)

    def take_back(self) -> bool:
        """Stops the helper. False if this process cannot have the loop now."""
        if self._pid != os.getpid():
            return False
        return self._recall(_HELPER_WAIT_S)

    def close(self) -> None:
        """Waits only if there is no work left. It is done on a thread, as a finalizer calls it."""
        if self._pid != os.getpid():
            self._disown()
            return
        is_quick, closed = not self._has_work(), threading.Event()

        def wind_down() -> None:
            self._recall(None)
            give_up_at_s = self._used_at_s + LAST_CHANCE_S
            self._work_until(lambda: time.monotonic() >= give_up_at_s)
            self._runner.close()
            closed.set()

        if _start(wind_down) is None:
            with suppress(RuntimeError):  # The helper still runs it.
                self._loop.close()
        elif is_quick:
            closed.wait(_HELPER_WAIT_S)

    def _has_work(self) -> bool:
        self._needs = {each for each in self._needs if each()}
        return bool(self._needs or asyncio.all_tasks(self._loop))

    def _help(self) -> None:
        self._run_for(0)
        self._work_until(lambda: self._is_recalled)

    def _work_until(self, is_over: Callable[[], bool]) -> None:
        pause_s = _FIRST_CHECK_S
        while not is_over() and self._has_work():
            self._run_for(pause_s)
            pause_s = min(2 * pause_s, _LONGEST_CHECK_S)

    def _run_for(self, pause_s: float) -> None:
        timer = self._loop.call_later(pause_s, self._loop.stop)
        with suppress(KeyboardInterrupt, SystemExit):  # A task raised it, and reports it itself.
            self._loop.run_forever()
        timer.cancel()

    def _recall(self, wait_s: float | None) -> bool:
        if (helper := self._helper) and helper.is_alive():
            self._is_recalled = True

            def stop() -> None:
                if threading.current_thread() is helper:  # It may have ended first.
                    self._loop.stop()

            self._loop.call_soon_threadsafe(stop)
            helper.join(wait_s)
            return not helper.is_alive()
        return True

    def _disown(self) -> None:
        """The child of a fork shares its parent's epoll object. If it closed the loop or a socket
        through that, the parent would stop hearing from them. So it gets a selector of its own.
        """
        loop: Any = self._loop
        if shared := getattr(loop, "_selector", None):
            loop._selector = selectors.SelectSelector()
            shared.close()
        if (tasks := asyncio.all_tasks(loop)) or loop.is_running() or not shared:
            never_collect((loop, tasks))
        else:
            loop.close()


def _start(work: Callable[[], None]) -> threading.Thread | None:
    """None if no thread can be had, as when the interpreter exits."""
    thread = threading.Thread(target=work, name="planpact-loop", daemon=True)
    try:
        thread.start()
    except RuntimeError:
        return None
    return thread


class _DaemonThreads(ThreadPoolExecutor):
    """Serves `asyncio.to_thread` with threads that neither shutdown nor interpreter exit joins."""

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()

        def work() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(fn(*args, **kwargs))
                except BaseException as error:
                    future.set_exception(error)

        threading.Thread(target=work, name="planpact-to-thread", daemon=True).start()
        return future
