"""A program in pydantic-monty, in a worker process of its own.

The library's blocking interface is driven from a thread: its asynchronous one calls back from
threads that can abort the interpreter as it exits.
"""

import ast
import asyncio
import json
import math
import os
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import Any

import psutil
import pydantic_monty as monty

from planpact import StepError
from planpact.steps.code._sandbox import Called, Job, Printed, Raised, Returned, as_json, not_json

_OWN_LIMITS = {
    "MemoryError: memory limit": "memory",
    "MemoryError: the worker exceeded": "memory",
    "TimeoutError: feed time limit": "time",
    "TimeoutError: sleep limit": "time",
}
# Values leave as JSON that was made inside. The library would hand over the repr of many others.
_HOST, _RESULT = "_planpact_call", "_planpact_result"
_PRELUDE = f"from json import dumps as _planpact_dumps\n{_RESULT} = None\n"
_FUNCTION = f"def {{0}}(*a, **k): return {_HOST}(_planpact_dumps([{{0!r}}, a, k]))\n"
_ESCAPED = 3
"""How much longer than UTF-8 the escapes of JSON can be."""
_SLEEPS = "system.sleep", "system.async_sleep"
_FIRST_USED_IN = os.getpid()
"""The library starts threads once, and in the child of a fork would wait for them for ever."""


class Monty:
    def __init__(self, job: Job, printed: Printed) -> None:
        if os.getpid() != _FIRST_USED_IN:
            raise StepError(
                "CONFINEMENT_UNAVAILABLE",
                "monty cannot run in a fork of a process that has used it. "
                "Fork before the first code.run, or set runtime: cpython",
            )
        self._job, self._printed = job, printed
        self._thread = ThreadPoolExecutor(1, "planpact-code")
        self._stack = ExitStack()
        self._worker: psutil.Process | None = None
        self._paused: Any = None
        self._is_over = False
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
        self._session.feed_run(_PRELUDE + "".join(map(_FUNCTION.format, self._job.functions)))
        if pid := self._session.worker_pid:
            self._worker = psutil.Process(pid)

    async def advance(self, answer: Returned | Raised | None) -> Called | Returned | Raised:
        return await asyncio.wrap_future(self._thread.submit(self._advance, answer))

    def _advance(self, answer: Returned | Raised | None) -> Called | Returned | Raised:
        try:
            at = self._resumed(answer) if answer else self._begun()
            while not isinstance(at, monty.MontyComplete):
                if isinstance(at, monty.FunctionSnapshot) and at.function_name == _HOST:
                    self._paused = at
                    match self._loaded(*at.args[:1]):
                        case [str(function), list(arguments), dict(keywords)]:
                            return Called(function, arguments, keywords)
                    raise not_json(f"{_HOST} is not for a program to call")
                if isinstance(at, monty.FunctionSnapshot) and at.function_name in _SLEEPS:
                    self._killed.wait(min(at.args[0], self._job.bounds.max_time_ms / 1000))
                    at = at.resume({"return_value": None})
                else:
                    at = at.resume_auto()  # With no mount and no handler, this refuses the system.
            if at.output is not None:  # This Python could not find its last expression.
                return Returned(as_json(at.output, self._job.bounds))
            self._is_over = True
            return Returned(self._loaded(self._session.feed_run(f"_planpact_dumps({_RESULT})")))
        except (monty.MontySyntaxError, monty.MontyRuntimeError) as error:
            self._printed.check()
            for start, limit in _OWN_LIMITS.items():
                if str(error).startswith(start):
                    raise self._job.bounds.passed(limit) from None
            if self._is_over:
                raise not_json(error.display("msg")) from None
            frames, kind = error.traceback(), error.display("type-msg").partition(":")[0]
            own = [each.line for each in frames if each.filename == frames[0].filename]
            return Raised(kind, error.display("msg"), own[-1] if own else None)
        except monty.MontyError as error:
            self._printed.check()
            if isinstance(error, monty.MontyCrashedError) and error.timed_out:
                raise self._job.bounds.passed("time") from None
            raise StepError("CODE_CRASHED", f"the sandbox failed: {error}") from None

    def _loaded(self, text: object = None) -> Any:
        if (length := len(str(text))) > _ESCAPED * self._job.bounds.max_output_bytes:
            raise self._job.bounds.too_large(math.ceil(length / _ESCAPED))
        try:
            return as_json(json.loads(str(text)), self._job.bounds)
        except (ValueError, RecursionError) as error:
            raise not_json(str(error)) from None

    def _begun(self) -> Any:
        return self._session.feed_start(
            _keeping_result(self._job.code),
            inputs=dict(self._job.variables),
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


def _keeping_result(code: str) -> str:
    """With its last expression assigned to a name, and every line where it was."""
    warnings.filterwarnings("ignore", module=_RESULT)
    try:
        last = ast.parse(code, _RESULT).body[-1]
    except (SyntaxError, ValueError, IndexError, RecursionError, MemoryError):
        return code
    if not isinstance(last, ast.Expr):
        return code
    lines, at = code.encode().splitlines(keepends=True), last.col_offset
    line = lines[last.lineno - 1]
    lines[last.lineno - 1] = line[:at] + f"{_RESULT} = ".encode() + line[at:]
    return b"".join(lines).decode()
