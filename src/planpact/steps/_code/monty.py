"""A program in pydantic-monty, in a worker process of its own.

The library's blocking interface is driven from a thread: its asynchronous one calls back from
threads that can abort the interpreter as it exits.
"""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import Any

import psutil
import pydantic_monty as monty

from planpact import StepError
from planpact.steps._code.sandbox import Called, Job, Printed, Raised, Returned, as_json

_OWN_LIMITS = {"MemoryError: memory limit": "memory", "TimeoutError: feed time limit": "time"}
_OWN_LIMITS |= {"TimeoutError: sleep limit": "time"}
_SLEEPS = "system.sleep", "system.async_sleep"


class Monty:
    def __init__(self, job: Job, printed: Printed) -> None:
        self._job, self._printed = job, printed
        self._thread = ThreadPoolExecutor(1, "planpact-code")
        self._stack = ExitStack()
        self._worker: psutil.Process | None = None
        self._paused: Any = None
        self._killed = threading.Event()

    async def start(self) -> None:
        await asyncio.wrap_future(self._thread.submit(self._start))

    def _start(self) -> None:
        # The worker keeps the time too, so it ends even if this process is killed.
        seconds = self._job.bounds.max_time_ms / 1000
        limits: monty.ResourceLimits = {
            "max_feed_duration_secs": seconds,
            "max_total_sleep_secs": seconds,
            "max_memory": self._job.bounds.max_memory_bytes,
            "max_suspensions": 2**31 - 1,
        }
        pool = self._stack.enter_context(monty.Monty(min_processes=0, max_processes=1))
        checkout = pool.checkout(limits=limits, os_policy={"sleep_system_max": float("inf")})
        self._session = self._stack.enter_context(checkout)
        self._session.feed_run("None")
        if pid := self._session.worker_pid:
            self._worker = psutil.Process(pid)

    async def advance(self, answer: Returned | Raised | None) -> Called | Returned | Raised:
        return await asyncio.wrap_future(self._thread.submit(self._advance, answer))

    def _advance(self, answer: Returned | Raised | None) -> Called | Returned | Raised:
        try:
            at = self._resumed(answer) if answer else self._begun()
            while not isinstance(at, monty.MontyComplete):
                is_call = isinstance(at, monty.FunctionSnapshot) and not at.is_os_function
                if is_call and at.function_name in self._job.functions:
                    self._paused = at
                    return Called(
                        at.function_name, *as_json([at.args, at.kwargs], self._job.bounds)
                    )
                if isinstance(at, monty.FunctionSnapshot) and at.function_name in _SLEEPS:
                    self._killed.wait(min(at.args[0], self._job.bounds.max_time_ms / 1000))
                    at = at.resume({"return_value": None})
                else:
                    at = at.resume_auto()  # With no mount and no handler, this refuses the system.
            return Returned(as_json(at.output, self._job.bounds))
        except (monty.MontySyntaxError, monty.MontyRuntimeError) as error:
            self._printed.check()
            for start, limit in _OWN_LIMITS.items():
                if str(error).startswith(start):
                    raise self._job.bounds.passed(limit) from None
            frames, kind = error.traceback(), error.display("type-msg").partition(":")[0]
            return Raised(kind, error.display("msg"), frames[-1].line if frames else None)
        except monty.MontyError as error:
            self._printed.check()
            if isinstance(error, monty.MontyCrashedError) and error.timed_out:
                raise self._job.bounds.passed("time") from None
            raise StepError("CODE_CRASHED", f"the sandbox failed: {error}") from None

    def _begun(self) -> Any:
        return self._session.feed_start(
            self._job.code,
            inputs=dict(self._job.variables),
            external_lookup={each: _stand_in(each) for each in self._job.functions},
            print_callback=self._print,
        )

    def _resumed(self, answer: Returned | Raised) -> Any:
        if isinstance(answer, Returned):
            return self._paused.resume({"return_value": answer.value})
        return self._paused.resume({"exc_type": answer.kind, "message": answer.message})

    def _print(self, _: str, text: str) -> None:
        try:
            self._printed.add(text.encode(errors="replace"))
        except StepError:  # The library would let the program run on.
            self._kill_worker()

    def _kill_worker(self) -> None:
        self._killed.set()
        with suppress(psutil.Error):
            if self._worker:
                self._worker.kill()

    def kill(self) -> None:
        self._kill_worker()
        self._thread.submit(self._stack.close)
        self._thread.shutdown(wait=False)


def _stand_in(name: str) -> Any:
    """Only its name is used: it lets the program pass a function around before it calls it."""

    def function() -> None: ...

    function.__name__ = function.__qualname__ = name
    return function
