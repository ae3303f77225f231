"""Blocking reads and writes of the SQLite file, on one connection."""

import json
import time
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from planpact.documents.values import compact
from planpact.exceptions import ExecutionOwned, PlanpactError
from planpact.journal.index import Head
from planpact.recovery.decisions import Decision
from planpact.stores import liveness
from planpact.stores.appending import Appending
from planpact.stores.connection import FAULTS, Connection
from planpact.stores.protocol import Batch, Claim, Listed, Summary, was_pruned

_LISTING = f"""SELECT {", ".join(f"it.{name}" for name in Summary._fields)},
    top.owner_process, top.lease_until FROM executions it
    LEFT JOIN executions top ON top.execution_id = coalesce(it.root, it.execution_id)"""
_SET_OWNER = "UPDATE executions SET (owner, owner_process, lease_until) = (?, ?, ?)"
_GO_ON_QUIETLY = """INSERT INTO commits SELECT it.key, ?, ?, ?, ? FROM executions it, executions top
    WHERE it.execution_id = ? AND top.execution_id = ? AND top.owner = ?
    AND NOT EXISTS (SELECT 1 FROM decisions WHERE key > ?)"""


class Database(Connection):
    def append(self, batches: Sequence[Batch]) -> list[PlanpactError | None]:
        """One transaction for all. One that is refused is left out, and fails no other."""
        with self.writing():
            return Appending(self._connection, self._lease).append(batches)

    def append_quietly(self, batch: Batch, last_decision: int) -> bool:
        """In one statement, if nothing has been decided since, and nothing is amiss."""
        summary, stretch, claim = batch[:3]
        given = *stretch, summary.execution_id, claim.root, claim.token, last_decision
        try:
            return self._connection.execute(_GO_ON_QUIETLY, given).rowcount > 0
        except FAULTS as error:
            raise self._fault("written", error) from error

    def lines(self, execution_id: str) -> Iterator[str]:
        query = """SELECT CAST(lines AS TEXT) FROM executions JOIN commits ON execution = key
            WHERE execution_id = ? AND pruned_at IS NULL ORDER BY seq"""
        return (line for (text,) in self.select(query, execution_id) for line in text.split("\n"))

    def find(self, execution_id: str) -> Listed | None:
        """Raises UsageError if it has been pruned."""
        return next(iter(self._found("it.execution_id = ?", execution_id)), None)

    def starting_with(self, prefix: str, limit: int) -> list[Listed]:
        where = "lower(substr(it.execution_id, 1, ?)) = lower(?) LIMIT ?"
        return self._found(where, len(prefix), prefix, limit)

    def _found(self, where: str, *given: Any) -> list[Listed]:
        found = self._listed(where, *given)
        query = f"SELECT execution_id FROM executions it WHERE pruned_at IS NOT NULL AND {where}"
        for (name,) in () if found else list(self.select(query, *given)):
            raise was_pruned(name)
        return found

    def listing(self, *, sealed: bool | None = None, limit: int = -1) -> list[Listed]:
        where = {None: "true", True: "it.sealed", False: "NOT it.sealed"}[sealed]
        return self._listed(f"{where} AND NOT it.is_rollback ORDER BY it.key DESC LIMIT ?", limit)

    def heads(self) -> Iterator[Head]:
        """Of every journal, children and rollbacks included, the oldest first."""
        query = """SELECT CAST(execution_id AS TEXT), CAST(seq + length AS INT),
            CAST(head AS TEXT), CAST(status AS TEXT), CAST(pruned_at AS INT) FROM executions
            LEFT JOIN commits ON execution = key
                AND seq = (SELECT max(seq) FROM commits WHERE execution = key)
            ORDER BY key"""
        return map(Head._make, self.select(query))

    def count(self) -> int:
        query = "SELECT count(*) FROM executions WHERE pruned_at IS NULL"
        return int(next(self.select(query), [0])[0])

    def family(self, execution_id: str) -> list[str]:
        """It, and its descendants."""
        query = """WITH RECURSIVE family (id) AS (SELECT ?1 UNION SELECT execution_id
            FROM executions JOIN family ON parent_execution_id = id WHERE root IS NOT NULL)
            SELECT id FROM family"""
        return [name for (name,) in self.select(query, execution_id)]

    def _listed(self, where: str, *given: Any) -> list[Listed]:
        return [
            Listed(Summary._make([*row, bool(is_rollback), bool(sealed)]), _is_held(process, until))
            for *row, is_rollback, sealed, process, until in self.select(
                f"{_LISTING} WHERE it.pruned_at IS NULL AND {where}", *given
            )
        ]

    # Ownership. The token fences: every write checks it, in the write's own transaction.

    def _lease(self, claim: Claim) -> tuple[str, str, int]:
        return claim.token, liveness.this_process(), _now_ms() + self._terms.lease_ms

    def claim(self, claim: Claim) -> None:
        query = "SELECT owner_process, lease_until FROM executions WHERE execution_id = ?"
        with self.writing():
            for process, until in list(self.select(query, claim.root)):
                if _is_held(process, until):
                    raise ExecutionOwned(
                        f"execution {claim.root} has another owner: process {process.split()[0]}. "
                        f"If it has stalled, its lease ends in {(until - _now_ms()) // 1000 + 1} s"
                    )
            self._connection.execute(
                f"{_SET_OWNER} WHERE execution_id = ?", (*self._lease(claim), claim.root)
            )

    def renew(self, claims: Collection[Claim]) -> list[Claim]:
        """Returns those that are lost."""
        with self.writing():
            return [each for each in claims if not self._set_own(each, self._lease(each))]

    def release(self, claims: Collection[Claim]) -> None:
        with self.writing():
            for each in claims:
                self._set_own(each, (None, None, None))

    def _set_own(self, claim: Claim, lease: tuple[Any, ...]) -> bool:
        statement = f"{_SET_OWNER} WHERE execution_id = ? AND owner = ?"
        return self._connection.execute(statement, (*lease, claim.root, claim.token)).rowcount > 0

    # Decisions.

    def decide(self, root: str, decisions: Sequence[Decision]) -> list[Decision]:
        statement = """INSERT INTO decisions (root, question, decision) VALUES (?, ?, ?)
            ON CONFLICT (root, question) DO UPDATE SET root = root RETURNING decision"""
        with self.writing():
            rows = ((root, compact(each.question), compact(each._asdict())) for each in decisions)
            return [
                _decision(self._connection.execute(statement, it).fetchall()[0][0]) for it in rows
            ]

    def decisions(self, root: str) -> list[Decision]:
        rows = self.select("SELECT decision FROM decisions WHERE root = ? ORDER BY key", root)
        return [_decision(text) for (text,) in rows]

    def last_decision(self) -> int:
        return next(self.select("SELECT max(key) FROM decisions"), [0])[0] or 0

    def decisions_after(self, key: int) -> list[tuple[int, str, Decision]]:
        query = "SELECT key, root, decision FROM decisions WHERE key > ? ORDER BY key"
        return [(number, root, _decision(text)) for number, root, text in self.select(query, key)]


def _now_ms() -> int:
    return time.time_ns() // 1_000_000


def _is_held(process: str | None, until: int | None) -> bool:
    return bool(process and until and until > _now_ms() and not liveness.is_dead(process))


def _decision(text: str) -> Decision:
    return Decision(**json.loads(text))
