"""Blocking reads and writes of a SQL store, on one connection."""

import json
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from typing import Any

from planpact.documents.values import compact
from planpact.exceptions import ExecutionOwned, PlanpactError, StoreError
from planpact.journal.index import Head
from planpact.recovery.decisions import Decision
from planpact.stores import liveness
from planpact.stores.appending import Appending
from planpact.stores.protocol import Batch, Claim, Listed, Summary, was_pruned
from planpact.stores.sql import Place

TEMPORAL = "Temporal  "
"""The process of a claim that has no lease. It has no start and no machine, and never dies."""

_FOR_EVER = 2**62
_LISTING = f"""SELECT {", ".join(f"it.{name}" for name in Summary._fields)},
    top.owner_process, top.lease_until FROM executions it LEFT JOIN executions top
    ON lower(top.execution_id) = lower(coalesce(it.root, it.execution_id))"""
_SET_OWNER = """UPDATE executions SET owner = ?, owner_process = ?, lease_until = ?
    WHERE lower(execution_id) = ?"""
_GO_ON_QUIETLY = """INSERT INTO commits SELECT it.key, ?, ?, ?, ? FROM executions it, executions top
    WHERE lower(it.execution_id) = ? AND lower(top.execution_id) = ? AND top.owner = ?
    AND NOT EXISTS (SELECT 1 FROM decisions WHERE key > ?)"""


class Database:
    def __init__(self, place: Place, *, write: bool = False) -> None:
        self.sql = sql = place.connect(write=write)
        self._select, self._lease_ms = sql.select, place.terms.lease_ms
        self._go_on_quietly = _GO_ON_QUIETLY + sql.fence

    def close(self) -> None:
        self.sql.close()

    def append(self, batches: Sequence[Batch]) -> list[PlanpactError | None]:
        """One transaction for all. One that is refused is left out, and fails no other."""
        sql = self.sql

        def attempt() -> list[PlanpactError | None]:
            now_ms = cache(sql.now_ms)
            # A redrive must not overlap the pruning of its predecessor.
            with sql.writing(
                alone=any(it.summary.redrives and not it.stretch.seq for it in batches)
            ):
                return Appending(sql, lambda claim: self._lease(claim, now_ms())).append(batches)

        refusals = sql.surely(attempt)
        sql.is_unsure = False
        return refusals

    def append_quietly(self, batch: Batch, last_decision: int) -> bool:
        """In one statement, if nothing has been decided since, and nothing is amiss."""
        summary, stretch, claim = batch[:3]
        ids = summary.execution_id.lower(), claim.root.lower()
        try:
            return (
                self.sql.write(self._go_on_quietly, *stretch, *ids, claim.token, last_decision) > 0
            )
        except StoreError:
            if self.sql.is_unsure:
                return False
            raise

    def lines(self, execution_id: str) -> Iterator[str]:
        query = """SELECT CAST(lines AS TEXT) FROM executions JOIN commits ON execution = key
            WHERE lower(execution_id) = ? AND pruned_at IS NULL ORDER BY seq"""
        rows = self._select(query, execution_id.lower())
        return (line for (text,) in rows for line in text.split("\n"))

    def find(self, execution_id: str) -> Listed | None:
        """Raises UsageError if it has been pruned."""
        return next(iter(self._found("lower(it.execution_id) = ?", execution_id.lower())), None)

    def starting_with(self, prefix: str, limit: int) -> list[Listed]:
        where = "lower(it.execution_id) LIKE ? LIMIT ?"
        is_id = all(each in "0123456789abcdef-" for each in prefix.lower())
        return self._found(where, f"{prefix.lower()}%", limit) if is_id else []

    def _found(self, where: str, *given: Any) -> list[Listed]:
        found = self._listed(where, *given)
        query = f"SELECT execution_id FROM executions it WHERE pruned_at IS NOT NULL AND {where}"
        for (name,) in () if found else list(self._select(query, *given)):
            raise was_pruned(name)
        return found

    def listing(self, *, sealed: bool | None = None) -> list[Listed]:
        where = {None: "true", True: "it.sealed", False: "NOT it.sealed"}[sealed]
        return self._listed(f"{where} AND NOT it.is_rollback ORDER BY it.key DESC")

    def heads(self) -> Iterator[Head]:
        """Of every journal, children and rollbacks included, the oldest first."""
        query = """SELECT CAST(execution_id AS TEXT), CAST(seq + length AS BIGINT),
            CAST(head AS TEXT), CAST(status AS TEXT), CAST(pruned_at AS BIGINT) FROM executions
            LEFT JOIN commits ON execution = key
                AND seq = (SELECT max(seq) FROM commits WHERE execution = key)
            ORDER BY key"""
        return map(Head._make, self._select(query))

    def count(self) -> int:
        query = "SELECT count(*) FROM executions WHERE pruned_at IS NULL"
        return int(next(self._select(query), [0])[0])

    def family(self, execution_id: str) -> list[str]:
        """It, and its descendants."""
        query = """WITH RECURSIVE family (id) AS (SELECT CAST(? AS TEXT) UNION SELECT execution_id
            FROM executions JOIN family ON parent_execution_id = id WHERE root IS NOT NULL)
            SELECT id FROM family"""
        return [name for (name,) in self._select(query, execution_id)]

    def _listed(self, where: str, *given: Any) -> list[Listed]:
        query, now_ms = f"{_LISTING} WHERE it.pruned_at IS NULL AND {where}", cache(self.sql.now_ms)
        return [
            Listed(
                Summary._make([*row, bool(is_rollback), bool(sealed)]),
                bool(process) and _is_held(process, until, now_ms()),
            )
            for *row, is_rollback, sealed, process, until in self._select(query, *given)
        ]

    # Ownership. The token fences: every write checks it, in the write's own transaction.

    def _lease(self, claim: Claim, now_ms: int) -> tuple[str, str, int]:
        if claim.is_temporals:
            return claim.token, TEMPORAL, _FOR_EVER
        return claim.token, liveness.this_process(), now_ms + self._lease_ms

    def claim(self, claim: Claim) -> None:
        """Temporal has one workflow for an execution at a time, so a new one takes it over."""
        sql, root = self.sql, claim.root.lower()
        query = """SELECT owner_process, lease_until FROM executions
            WHERE lower(execution_id) = ? AND owner != ?"""

        def attempt() -> None:
            with sql.writing(alone=False):
                sql.lock([root], 0)
                now_ms = sql.now_ms()
                for process, until in list(self._select(query, root, claim.token)):
                    is_its_own = claim.is_temporals and process == TEMPORAL
                    if _is_held(process, until, now_ms) and not is_its_own:
                        raise _owned(claim.root, process, until - now_ms)
                sql.write(_SET_OWNER, *self._lease(claim, now_ms), root)

        sql.surely(attempt)

    def renew(self, claims: Collection[Claim]) -> list[Claim]:
        """Returns those that are lost."""
        return self._set_own(claims, renews=True)

    def release(self, claims: Collection[Claim]) -> None:
        self._set_own(claims, renews=False)

    def _set_own(self, claims: Collection[Claim], *, renews: bool) -> list[Claim]:
        sql, statement = self.sql, f"{_SET_OWNER} AND owner = ?"

        def attempt() -> list[Claim]:
            with sql.writing(alone=False):
                now_ms, lost = sql.now_ms(), []
                for each in claims:
                    lease = self._lease(each, now_ms) if renews else (None, None, None)
                    if not sql.write(statement, *lease, each.root.lower(), each.token):
                        lost.append(each)
                return lost

        return sql.surely(attempt)

    # Decisions. One writer stores them at a time, so their keys are in the order of commits.

    def decide(self, root: str, decisions: Sequence[Decision]) -> list[Decision]:
        statement = """INSERT INTO decisions (root, question, decision) VALUES (?, ?, ?)
            ON CONFLICT (root, question) DO UPDATE SET root = excluded.root RETURNING decision"""
        rows = [(root.lower(), compact(it.question), compact(it._asdict())) for it in decisions]

        def attempt() -> list[Decision]:
            with self.sql.writing():
                return [_decision(it) for row in rows for (it,) in self._select(statement, *row)]

        return self.sql.surely(attempt)

    def decisions(self, root: str) -> list[Decision]:
        query = "SELECT decision FROM decisions WHERE root = ? ORDER BY key"
        return [_decision(text) for (text,) in self._select(query, root.lower())]

    def last_decision(self) -> int:
        return next(self._select("SELECT max(key) FROM decisions"), [0])[0] or 0

    def decisions_after(self, key: int) -> list[tuple[int, str, Decision]]:
        query = "SELECT key, root, decision FROM decisions WHERE key > ? ORDER BY key"
        return [(number, root, _decision(text)) for number, root, text in self._select(query, key)]


def _is_held(process: str | None, until: int | None, now_ms: int) -> bool:
    return bool(process and until and until > now_ms and not liveness.is_dead(process))


def _owned(root: str, process: str, left_ms: int) -> ExecutionOwned:
    if process == TEMPORAL:
        return ExecutionOwned(f"execution {root} runs on Temporal, and can be resumed only there")
    return ExecutionOwned(
        f"execution {root} has another owner: process {process.split()[0]}. "
        f"If it has stalled, its lease ends in {left_ms // 1000 + 1} s"
    )


def _decision(text: str) -> Decision:
    return Decision(**json.loads(text))
