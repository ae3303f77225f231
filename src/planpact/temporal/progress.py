"""What handlers emit, on its way from a worker to the store. No workflow hears of it."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any, cast

from planpact.exceptions import PlanpactError
from planpact.journal.records import RecordBatch
from planpact.runtime.clock import Clock
from planpact.runtime.events import LOG
from planpact.runtime.execution import Host
from planpact.runtime.progress import FLUSH_S, ProgressAllowance, progress_text
from planpact.stores.appending import Appending
from planpact.stores.database import Database
from planpact.stores.protocol import Batch, Claim, Progress, Summary
from planpact.stores.shared import SharedStore

_LENGTH = "SELECT seq + length FROM commits WHERE execution = ? ORDER BY seq DESC LIMIT 1"
_NEXT = "SELECT coalesce(max(number) + 1, 0) FROM progress WHERE execution = ? AND seq = ?"
_STORED = "SELECT 1 FROM progress WHERE execution = ? AND seq = ? AND number = ? AND event = ?"


class ProgressWriter:
    """Of one attempt, which flushes it before it tells its workflow anything.

    So a piece of progress is stored before the record of whatever the handler did next.
    """

    def __init__(self, host: Host, order: Mapping[str, Any], token: str) -> None:
        self._store, self._order, self._token = cast(SharedStore, host.store), order, token
        self._allowance = ProgressAllowance(order["root"])
        self._texts: list[str] = []
        self._writing: asyncio.Task[None] | None = None
        self._is_awaited = asyncio.Event()

    def add(self, data: Any) -> None:
        order = self._order
        text = progress_text(int(Clock().now()), order["address"], order["attempt"], data)
        if self._allowance.take(len(text)):
            self._texts.append(text)
            self._writing = self._writing or asyncio.create_task(self._write())

    async def flush(self) -> None:
        if self._writing:
            self._is_awaited.set()
            await asyncio.shield(self._writing)

    async def _write(self) -> None:
        """No step fails for want of its progress, so what the store does not take is dropped."""
        root, name = self._order["root"], self._order["execution_id"]
        while self._texts:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._is_awaited.wait(), FLUSH_S)
            texts, self._texts = self._texts, []
            try:
                await self._store.ask(partial(_append, root, self._token, name, texts), writes=True)
            except PlanpactError as error:
                LOG.warning("some progress of execution %s is dropped: %s", name, error)
        self._writing = None
        self._is_awaited.clear()


def _append(root: str, token: str, name: str, texts: list[str], database: Database) -> None:
    """At the end of the journal as it then is, unless another workflow has the run by now.

    Every commit takes the root's lock too, so a follower never finds progress behind its place.
    """
    sql, claim = database.sql, Claim(root, lambda news: None)
    claim.token = token
    tried: list[Any] = []

    def attempt() -> None:
        with sql.writing(alone=False):
            owners, _ = sql.lock({root.lower(), name.lower()}, 0)
            if name.lower() not in owners or owners[root.lower()][1] != token:
                return
            key = owners[name.lower()][0]
            if tried and list(sql.select(_STORED, key, *tried[-1])):  # Its answer was lost.
                return
            ((seq,),) = sql.select(_LENGTH, key)
            ((first,),) = sql.select(_NEXT, key, seq)
            progress = [Progress(seq, number, text) for number, text in enumerate(texts, first)]
            tried.append(progress[0])
            summary, no_records = Summary(name, None, None, 0, 0), RecordBatch(seq, 0, "", "")
            batch = Batch(summary, no_records, claim, summary_changed=False, progress=progress)
            Appending(sql, lambda claim: ()).append([batch])

    sql.with_retry(attempt)
    sql.is_unsure = False
