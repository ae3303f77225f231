"""Many runs' commits, in one transaction of a few statements.

Each statement gives up the GIL, and a busy host is slow to give it back.
"""

from collections.abc import Callable, Sequence
from typing import Any

from planpact.exceptions import DuplicateExecution, PlanpactError, StoreError
from planpact.stores.protocol import Batch, Claim, Summary, already_redriven, was_pruned
from planpact.stores.sql import Sql

_ROWS_AT_ONCE = 500
_OWNER = ("owner", "owner_process", "lease_until")
_CHANGING = "status completed_at steps_executed error_code plan_state state sealed"
_UPDATES = [
    *(f"{it} = excluded.{it}" for it in _CHANGING.split()),
    *(f"{it} = CASE WHEN NOT excluded.sealed THEN executions.{it} END" for it in _OWNER),
]
_SUMMARIES = f"""INSERT INTO executions (key, {", ".join((*Summary._fields, *_OWNER))}) VALUES {{}}
    ON CONFLICT (key) DO UPDATE SET {", ".join(_UPDATES)}"""
_NO_LEASE = None, None, None


class Appending:
    """For one transaction. The token fences: each batch is checked here, under its root's lock."""

    def __init__(self, sql: Sql, lease: Callable[[Claim], tuple[Any, ...]]) -> None:
        self._sql, self._lease = sql, lease
        self._summaries: list[tuple[Any, ...]] = []
        self._commits: list[tuple[Any, ...]] = []
        self._successors: dict[str, str] = {}

    def append(self, batches: Sequence[Batch]) -> list[PlanpactError | None]:
        ids = {name.lower() for it in batches for name in (it.summary.execution_id, it.claim.root)}
        self._known, self._keys = self._sql.lock(ids, sum(not it.stretch.seq for it in batches))
        refusals = [self._take(batch) for batch in batches]
        self._insert(_SUMMARIES, self._summaries)
        self._insert("INSERT INTO commits VALUES {}", self._commits)
        return refusals

    def _take(self, batch: Batch) -> PlanpactError | None:
        summary, stretch, claim = batch[:3]
        name, lease = summary.execution_id.lower(), _NO_LEASE
        if self._sql.is_unsure and name in self._known:
            query = "SELECT 1 FROM commits WHERE execution = ? AND seq = ? AND head = ?"
            if list(self._sql.select(query, self._known[name][0], stretch.seq, stretch.head)):
                return None if self._is_still_owned(batch) else claim.lost()
        if stretch.seq or summary.root:
            top = self._known.get(claim.root.lower())
            if top is None or (stretch.seq and name not in self._known):
                reason = f"execution {summary.execution_id} is gone from it"
                raise StoreError(f"{self._sql.name}: the store cannot be written: {reason}")
            if top[1] != claim.token:
                return claim.lost()
        if stretch.seq == 0:
            if refusal := self._refusal(summary):
                return refusal
            lease = lease if summary.root or summary.sealed else self._lease(claim)
            self._known[name] = next(self._keys), lease[0]
        key = self._known[name][0]
        if stretch.seq == 0 or batch.summary_changed:
            self._summaries.append((key, *summary, *lease))
        if summary.sealed:
            self._known[name] = key, None
        self._commits.append((key, *stretch))
        return None

    def _is_still_owned(self, batch: Batch) -> bool:
        """Of one that was stored before the answer was lost. Another may have taken over since."""
        is_over = batch.summary.sealed and not batch.summary.root
        return is_over or self._known[batch.claim.root.lower()][1] == batch.claim.token

    def _refusal(self, summary: Summary) -> PlanpactError | None:
        if summary.execution_id.lower() in self._known:
            return DuplicateExecution(summary.execution_id)
        if summary.redrives is None:
            return None
        query = "SELECT 1 FROM executions WHERE lower(execution_id) = ? AND pruned_at IS NOT NULL"
        if list(self._sql.select(query, summary.redrives.lower())):
            return was_pruned(summary.redrives)
        query = "SELECT execution_id FROM executions WHERE redrives = ?"
        stored = [each for (each,) in self._sql.select(query, summary.redrives)]
        first = (
            stored[0]
            if stored
            else self._successors.setdefault(summary.redrives, summary.execution_id)
        )
        return None if first == summary.execution_id else already_redriven(summary.redrives, first)

    def _insert(self, statement: str, rows: Sequence[tuple[Any, ...]]) -> None:
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            some = rows[start : start + _ROWS_AT_ONCE]
            places = ", ".join([f"({', '.join('?' * len(some[0]))})"] * len(some))
            self._sql.write(statement.format(places), *[value for row in some for value in row])
