"""Asking a store for the permits of actions that have a limit over all runs."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from planpact.actions.rates import ActionLimit
from planpact.exceptions import PlanpactError
from planpact.forking import never_collect, reset_in_child
from planpact.stores.protocol import PermitChanges, Store, Ticket
from planpact.timekeeping import TIME

_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.005, 0.05
_PAUSES_PER_PERIOD = 100

Answer = bool | PlanpactError
"""Whether it is granted; or why the store cannot say."""


class Permit(Protocol):
    """A request, and then the permit itself."""

    def use(self) -> None:
        """Its attempt has begun."""

    def give_back(self) -> None:
        """Or give up its place in the line."""

    def leave(self) -> None:
        """Its owner leaves the run. The next one keeps its place."""


class Permits(Protocol):
    def ask(
        self, action: str, limit: ActionLimit, ticket: Ticket, on_answer: Callable[[Answer], None]
    ) -> Permit:
        """It is told False at most once, when its place is stored, and then True."""


class StorePermits:
    """The requests of one event loop for one action share their transactions."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lines: dict[tuple[asyncio.AbstractEventLoop, str], _Line] = {}
        reset_in_child(self, StorePermits._forget)

    def _forget(self) -> None:
        never_collect(self._lines)
        self._lines = {}

    def ask(
        self, action: str, limit: ActionLimit, ticket: Ticket, on_answer: Callable[[Answer], None]
    ) -> Permit:
        key = asyncio.get_running_loop(), action

        def line() -> _Line:
            if key not in self._lines:
                self._lines[key] = _Line(self._store, key, limit, lambda: self._lines.pop(key))
            return self._lines[key]

        return _Request(key[0], line, ticket, on_answer)


class _Request:
    def __init__(
        self,
        loop: asyncio.AbstractEventLoop,
        line: Callable[[], "_Line"],
        ticket: Ticket,
        on_answer: Callable[[Answer], None],
    ) -> None:
        self._loop, self._line, self.ticket, self.on_answer = loop, line, ticket, on_answer
        self.is_sent = self.is_held_back = self._is_used = False
        self._change().waiting[ticket.id] = self

    def _change(self) -> "_Line":
        (line := self._line()).changed.set()
        return line

    def use(self) -> None:
        self._is_used = True
        self._change().used.append(self)

    def give_back(self) -> None:
        if not self._loop.is_closed():  # Or else it ends with its owner's claim.
            (line := self._change()).returned.append(self)
            line.forget(self)

    def leave(self) -> None:
        """One that is granted and unused stays: the store then wakes the run, to ask again."""
        if self._is_used:
            self.give_back()
        elif not self._loop.is_closed():
            self._change().forget(self)


class _Line:
    """It lasts for as long as it has something to tell the store, or to wait for."""

    def __init__(
        self,
        store: Store,
        key: tuple[asyncio.AbstractEventLoop, str],
        limit: ActionLimit,
        on_end: Callable[[], object],
    ) -> None:
        self._store, self._action, self._limit, self._on_end = store, key[1], limit, on_end
        self.waiting: dict[str, _Request] = {}
        self.used: list[_Request] = []
        self.returned: list[_Request] = []
        self.changed = asyncio.Event()
        self._task = asyncio.Task(self._serve(), loop=key[0])

    def forget(self, request: _Request) -> None:
        if self.waiting.get(request.ticket.id) is request:
            del self.waiting[request.ticket.id]

    async def _serve(self) -> None:
        """No other process can tell this one of room, so it asks again while a step waits."""
        pause_s, longest_s = _FIRST_PAUSE_S, _LONGEST_PAUSE_S
        if TIME.get().is_virtual:  # Only the end of a period can make room unannounced.
            longest_s = max(longest_s, self._limit.period_ms / 1000 / _PAUSES_PER_PERIOD)
            longest_s = longest_s if self._limit.starts else 3600
        try:
            while self.waiting or self.used or self.returned:
                pause_s = _FIRST_PAUSE_S if self.changed.is_set() else min(2 * pause_s, longest_s)
                self.changed.clear()
                await self._settle()
                if self.waiting:
                    with suppress(TimeoutError):
                        async with asyncio.timeout(pause_s):
                            await self.changed.wait()
        finally:
            self._on_end()

    async def _settle(self) -> None:
        asked = [each for each in self.waiting.values() if not each.is_sent]
        parts, self.used, self.returned = (self.used, self.returned, asked), [], []
        for each in asked:
            each.is_sent = True
        changes = PermitChanges(*([it.ticket for it in part] for part in parts))
        try:
            granted = await self._store.settle_permits(self._action, self._limit, changes)
        except PlanpactError as error:  # Their runs are left, which frees what those hold.
            failed, self.waiting = [*self.waiting.values(), *parts[0], *parts[1]], {}
            for each in failed:
                each.on_answer(type(error)(str(error)))
            return
        for each in [it for it in self.waiting.values() if it.is_sent]:
            if self.waiting.get(each.ticket.id) is not each:  # An earlier answer has ended it.
                continue
            if (each.ticket.id, each.ticket.token) in granted:
                self.forget(each)
                each.on_answer(True)
            elif not each.is_held_back:
                each.is_held_back = True
                each.on_answer(False)
