"""Pruning a store's old runs while others go on."""

import asyncio
import time
from collections.abc import AsyncIterator
from datetime import timedelta
from functools import partial

from planpact.exceptions import UsageError
from planpact.runtime.clock import Clock
from planpact.runtime.serving import LOG, Chore
from planpact.stores import pruning
from planpact.stores.database import Database
from planpact.stores.protocol import Store
from planpact.stores.pruning import Chain, EndedRun, Position
from planpact.stores.shared import SharedStore
from planpact.stores.sql import at_one_moment

_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S = 1.0, 60.0
_REST_PER_BATCH, _LONGEST_REST_S = 2, 0.5
"""Pruning has the store for a third of the time at most. SQLite would not take turns by itself."""


async def old_runs(
    store: SharedStore, before_ms: float, keep: int = 0, *, apply: bool
) -> AsyncIterator[EndedRun]:
    """The oldest first. With `apply`, each has been pruned, by this call and by no other."""
    until = await store.ask(lambda it: pruning.newest_to_go(it.sql, before_ms, keep))
    after: Position | None = pruning.START
    while after:
        chains, after = await store.ask(partial(_page, after, until))
        for batch in pruning.in_batches(chains):
            if apply:
                work = partial(_prune, batch, int(Clock().now()))
                runs, took_s = await store.ask(work, writes=True)
                await asyncio.sleep(min(_REST_PER_BATCH * took_s, _LONGEST_REST_S))
            else:
                runs = [run for chain in batch for run in chain]
            for run in runs:
                yield run


def _page(
    after: Position, until: Position, database: Database
) -> tuple[list[Chain], Position | None]:
    return at_one_moment(database.sql, lambda: pruning.prunable(database.sql, after, until))


def _prune(batch: list[Chain], now_ms: int, database: Database) -> tuple[list[EndedRun], float]:
    began_s, sql = time.monotonic(), database.sql
    runs = sql.with_retry(lambda: pruning.prune(sql, batch, now_ms), is_repeatable=False)
    return runs, time.monotonic() - began_s


def retention_chores(store: Store, retention: timedelta | None) -> list[Chore]:
    """Empty if there is nothing to do. Any number of workers may do the same at once."""
    if not (retention is None or (isinstance(retention, timedelta) and retention >= timedelta())):
        raise UsageError(f"retention is a timedelta from 0, not {retention!r}")
    if retention is None or not isinstance(store, SharedStore):
        return []
    age_s = retention.total_seconds()

    async def prune() -> None:
        count = 0
        async for _ in old_runs(store, Clock().now() - age_s * 1000, apply=True):
            count += 1
        if count:
            extra = {"planpact": {"event": "pruned", "runs": count}}
            LOG.info("pruned %d run(s) that ended over %s ago", count, retention, extra=extra)

    pause_s = max(_SHORTEST_PAUSE_S, min(age_s / 10, _LONGEST_PAUSE_S))
    return [Chore("the pruning of old runs", prune, pause_s)]
