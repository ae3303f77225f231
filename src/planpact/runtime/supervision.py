"""Awaiting a coroutine in such a way that it can be ended against its will."""

import types
from collections.abc import Awaitable, Callable, Generator
from contextlib import suppress
from typing import Any

_MAX_THROWS = 16


@types.coroutine
def supervised(
    awaitable: Awaitable[Any], is_forced: Callable[[], bool]
) -> Generator[Any, Any, Any]:
    """Like `await`, until `is_forced()`: from then, a cancellation can no longer be swallowed."""
    inner = awaitable.__await__()
    try:
        waiting_on = inner.send(None)
        while True:
            try:
                answer = yield waiting_on
            except BaseException as interruption:
                if is_forced() or isinstance(interruption, GeneratorExit):
                    _end(inner, interruption)
                    raise
                waiting_on = inner.throw(interruption)
            else:
                waiting_on = inner.send(answer)
    except StopIteration as stop:
        return stop.value


def _end(inner: Generator[Any, Any, Any], interruption: BaseException) -> None:
    """Each further `await` is interrupted at once, so that its `finally` blocks still unwind."""
    for _ in range(_MAX_THROWS):
        inner.throw(interruption)
    with suppress(RuntimeError):  # It ignores even this. It is never resumed.
        inner.close()
