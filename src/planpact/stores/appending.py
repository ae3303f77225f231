"""Many runs' commits, in one transaction of a few statements.

Each statement gives up the GIL, and a busy host is slow to give it back.
"""

import json
import sqlite3
from collections.abc import Callable, Sequence
from typing import Any

from planpact.exceptions import DuplicateExecution, PlanpactError
from planpact.stores.protocol import Batch, Claim, Summary, already_redriven, was_pruned

_ROWS_AT_ONCE = 500
_OWNER = ("owner", "owner_process", "lease_until")
_CHANGING = (
    "status",
    "completed_at",
    "steps_executed",
    "error_code",
    "plan_state",
    "state",
    "sealed",
)
# A key is not given again while it has commits, even if its row was deleted by hand.
_KNOWN = """SELECT max(
        (SELECT coalesce(max(key), 0) FROM executions),
        (SELECT coalesce(max(execution), 0) FROM commits)
    ), json_group_object(lower(execution_id), json_array(key, owner))
    FROM executions WHERE execution_id IN (SELECT value FROM json_each(?))"""
_SUMMARIES = f"""INSERT INTO executions (key, {", ".join((*Summary._fields, *_OWNER))}) VALUES {{}}
    ON CONFLICT (key) DO UPDATE SET {", ".join(f"{it} = excluded.{it}" for it in _CHANGING)},
    {", ".join(f"{it} = iif(excluded.sealed, NULL, {it})" for it in _OWNER)}"""
_NO_LEASE = None, None, None


class Appending:
    """For a transaction that has the write lock. The token fences: each batch is checked here."""

    def __init__(
        self, connection: sqlite3.Connection, lease: Callable[[Claim], tuple[Any, ...]]
    ) -> None:
        self._execute, self._lease = connection.execute, lease
        self._summaries: list[tuple[Any, ...]] = []
        self._commits: list[tuple[Any, ...]] = []
        self._successors: dict[str, str] = {}

    def append(self, batches: Sequence[Batch]) -> list[PlanpactError | None]:
        names = {name for it in batches for name in (it.summary.execution_id, it.claim.root)}
        self._last_key, known = self._execute(_KNOWN, (json.dumps(list(names)),)).fetchone()
        self._known: dict[str, Any] = json.loads(known)
        """The key and the owner of each execution that is named."""
        refusals = [self._take(batch) for batch in batches]
        self._insert(_SUMMARIES, self._summaries)
        self._insert("INSERT INTO commits VALUES {}", self._commits)
        return refusals

    def _take(self, batch: Batch) -> PlanpactError | None:
        summary, stretch, claim = batch[:3]
        name, lease = summary.execution_id.lower(), _NO_LEASE
        if stretch.seq or summary.root:
            top = self._known.get(claim.root.lower())
            if top is None or (stretch.seq and name not in self._known):
                raise sqlite3.IntegrityError(f"execution {summary.execution_id} is gone from it")
            if top[1] != claim.token:
                return claim.lost()
        if stretch.seq == 0:
            if refusal := self._refusal(summary):
                return refusal
            lease = lease if summary.root or summary.sealed else self._lease(claim)
            self._last_key += 1
            self._known[name] = self._last_key, lease[0]
        key = self._known[name][0]
        if stretch.seq == 0 or batch.summary_changed:
            self._summaries.append((key, *summary, *lease))
        if summary.sealed:
            self._known[name] = key, None
        self._commits.append((key, *stretch))
        return None

    def _refusal(self, summary: Summary) -> PlanpactError | None:
        if summary.execution_id.lower() in self._known:
            return DuplicateExecution(summary.execution_id)
        if summary.redrives is None:
            return None
        query = "SELECT 1 FROM executions WHERE execution_id = ? AND pruned_at IS NOT NULL"
        if self._execute(query, (summary.redrives,)).fetchone():
            return was_pruned(summary.redrives)
        query = "SELECT execution_id FROM executions WHERE redrives = ?"
        (stored,) = self._execute(query, (summary.redrives,)).fetchone() or (None,)
        first = stored or self._successors.setdefault(
            summary.redrives.lower(), summary.execution_id
        )
        return None if first == summary.execution_id else already_redriven(summary.redrives, first)

    def _insert(self, statement: str, rows: Sequence[tuple[Any, ...]]) -> None:
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            some = rows[start : start + _ROWS_AT_ONCE]
            places = ", ".join([f"({', '.join('?' * len(some[0]))})"] * len(some))
            self._execute(statement.format(places), [value for row in some for value in row])
