"""Running a coroutine for a caller that has no event loop.

`asyncio.run` would wait, after the result is known, for every task and executor thread to end. A
hung listener or an abandoned attempt would then hold the caller for ever.
"""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from planpact.driver.listeners import LAST_CHANCE_S

T = TypeVar("T")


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


def run_blocking(coroutine: Coroutine[Any, Any, T], needs_loop: Callable[[], bool] = bool) -> T:
    """Ctrl-C cancels the coroutine, and raises KeyboardInterrupt once it has ended."""
    runner = new_runner(asyncio.new_event_loop)
    try:
        return runner.run(coroutine)
    finally:
        dismiss(runner, needs_loop)


def new_runner(new_loop: Callable[[], asyncio.AbstractEventLoop]) -> asyncio.Runner:
    runner = asyncio.Runner(loop_factory=new_loop)
    runner.get_loop().set_default_executor(_DaemonThreads())
    return runner


def dismiss(runner: asyncio.Runner, needs_loop: Callable[[], bool] = bool) -> None:
    """Its loop runs on for a while, on a thread, as long as it has tasks or `needs_loop()`."""
    if asyncio.all_tasks(runner.get_loop()) or needs_loop() or asyncio._get_running_loop():
        threading.Thread(
            target=_wind_down, args=(runner, needs_loop), name="planpact-loop", daemon=True
        ).start()
    else:
        runner.close()


def _wind_down(runner: asyncio.Runner, needs_loop: Callable[[], bool]) -> None:
    loop = runner.get_loop()
    give_up_at = loop.time() + LAST_CHANCE_S
    while (asyncio.all_tasks(loop) or needs_loop()) and loop.time() < give_up_at:
        loop.run_until_complete(asyncio.sleep(0.01))
    runner.close()
