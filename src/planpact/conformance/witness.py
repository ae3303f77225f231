"""The one action that probes use. It records what really ran, and does as each step's script says.

Every output and error code is random, so no executor can report one without calling the handler.
"""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from attrs import Factory, define

from planpact.actions.errors import StepError
from planpact.actions.registry import Actions

ACTION = "conform.witness"
LONG_S = 3.0
"""How long whatever should be cut short goes on: far more than a busy machine adds to a wait."""

_PAYLOAD = {
    "type": "object",
    "required": ["script"],
    "properties": {"script": {"type": "string"}, "count": {"type": "integer"}},
}


@define
class Call:
    script: str | None
    """The id that its step was made with. None if the payload does not say."""
    payload: Any
    step: Any
    """The handler's second argument, which an executor need not give."""
    started_s: float
    ended_s: float | None = None
    output: Any = Factory(lambda: {"token": secrets.token_hex(8)})
    returned: bool = False
    overdue: bool = False
    """It is meant to pass a limit, so whether its output counts is for its probe to judge."""


Act = Callable[[Call], Awaitable[None]]


class Witness:
    def __init__(self) -> None:
        self.calls: list[Call] = []
        self.scripts: dict[str, Sequence[Act]] = {}
        """What each attempt does. The last act is repeated."""
        self.actions = Actions()
        self.actions.register(ACTION, payload_schema=_PAYLOAD)(self._handle)

    async def _handle(self, payload: dict[str, Any], step: Any = None) -> Any:
        script = payload.get("script") if isinstance(payload, Mapping) else None
        earlier = sum(each.script == script for each in self.calls)
        call = Call(script, payload, step, time.monotonic())
        self.calls.append(call)
        try:
            if acts := self.scripts.get(str(script)):
                await acts[min(earlier, len(acts) - 1)](call)
        finally:
            call.ended_s = time.monotonic()
        call.returned = True
        return dict(call.output) if isinstance(call.output, dict) else call.output


def new_code() -> str:
    return f"CONFORM_{secrets.token_hex(4).upper()}"


async def succeed(call: Call) -> None:
    await asyncio.sleep(0)


def fail(code: str, message: str = "the probe asked for this failure", **options: Any) -> Act:
    return throw(lambda: StepError(code, message, **options))


def throw(make: Callable[[], Exception]) -> Act:
    async def act(call: Call) -> None:
        raise make()

    return act


def pause(duration_ms: int) -> Act:
    async def act(call: Call) -> None:
        await asyncio.sleep(duration_ms / 1000)

    return act


async def linger(call: Call) -> None:
    call.overdue = True
    await asyncio.sleep(LONG_S)


async def ignore_cancellation(call: Call) -> None:
    with suppress(asyncio.CancelledError):
        await linger(call)


def block(duration_ms: int) -> Act:
    """No timer can fire meanwhile, so only a look at the clock shows that the output is late."""

    async def act(call: Call) -> None:
        call.overdue = True
        time.sleep(duration_ms / 1000)  # noqa: ASYNC251

    return act
