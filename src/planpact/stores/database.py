"""The SQLite file: its format, and blocking reads and writes on one connection."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from planpact.exceptions import DuplicateExecution, StoreError
from planpact.journal.chain import Record
from planpact.stores.protocol import Summary

Synchronous = Literal["FULL", "NORMAL"]

APPLICATION_ID = int.from_bytes(b"ppac")
FORMAT = 1
BUSY_TIMEOUT_S = 30.0
_ROWS_AT_ONCE = 150

_TABLES = (
    """CREATE TABLE executions (
        key INTEGER PRIMARY KEY,
        execution_id TEXT NOT NULL UNIQUE COLLATE NOCASE,
        plan_id TEXT,
        name TEXT,
        started_at INTEGER NOT NULL,
        steps_total INTEGER NOT NULL,
        status TEXT,
        completed_at INTEGER,
        steps_executed INTEGER,
        error_code TEXT,
        plan_state TEXT,
        sealed INTEGER NOT NULL
    )""",
    """CREATE TABLE records (
        execution INTEGER NOT NULL REFERENCES executions,
        seq INTEGER NOT NULL,
        envelope TEXT NOT NULL,
        hash TEXT NOT NULL,
        salt TEXT,
        body TEXT,
        PRIMARY KEY (execution, seq)
    )""",
)
_COLUMNS = ", ".join(Summary._fields)
_PLACES = ", ".join("?" * len(Summary._fields))


class Database:
    """Opened to write, it is created if need be. Every method raises StoreError, or succeeds."""

    def __init__(self, path: Path, *, write: Synchronous | None = None) -> None:
        self._path = path
        if not write and not path.exists():
            raise StoreError(f"{path}: there is no store here")
        with self._explained("opened"):
            if write:
                path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(
                f"{path.absolute().as_uri()}?mode={'rwc' if write else 'rw'}",
                uri=True,
                timeout=BUSY_TIMEOUT_S,
                isolation_level=None,
            )
            try:
                self._has_tables = self._check_format()
                if write:
                    self._prepare(write)
            except BaseException:
                self._connection.close()
                raise

    def close(self) -> None:
        self._connection.close()

    def append(
        self, batches: Sequence[tuple[Summary, Sequence[Record]]]
    ) -> list[DuplicateExecution | None]:
        """One transaction for all. A duplicate is left out, and does not fail the others."""
        with self._explained("written"), self._transaction():
            return [self._append(*batch) for batch in batches]

    def records(self, execution_id: str) -> Iterator[Record]:
        query = """SELECT seq, envelope, hash, salt, body FROM records
            WHERE execution = (SELECT key FROM executions WHERE execution_id = ?) ORDER BY seq"""
        return (Record(*row) for row in self._select(query, execution_id))

    def summaries(
        self, *, prefix: str = "", status: str | None = None, limit: int = -1
    ) -> list[Summary]:
        """The newest first. A `status` of "unfinished" selects those with no result."""
        query = f"""SELECT {_COLUMNS} FROM executions
            WHERE lower(substr(execution_id, 1, length(:prefix))) = lower(:prefix)
            AND (:status IS NULL OR coalesce(status, 'unfinished') = :status)
            ORDER BY key DESC LIMIT :limit"""
        rows = self._select(query, {"prefix": prefix, "status": status, "limit": limit})
        return [Summary(*row)._replace(sealed=bool(row[-1])) for row in rows]

    def _select(self, query: str, given: str | dict[str, Any]) -> Iterator[Any]:
        with self._explained("read"):
            if self._has_tables:
                yield from self._connection.execute(
                    query, (given,) if isinstance(given, str) else given
                )

    def _append(self, summary: Summary, records: Sequence[Record]) -> DuplicateExecution | None:
        execute = self._connection.execute
        query = "SELECT key FROM executions WHERE execution_id = ?"
        row = execute(query, (summary.execution_id,)).fetchone()
        if records[0].seq == 0:
            if row:
                return DuplicateExecution(summary.execution_id)
            key = execute(
                f"INSERT INTO executions ({_COLUMNS}) VALUES ({_PLACES})", summary
            ).lastrowid
        elif row is None:
            raise sqlite3.IntegrityError(f"execution {summary.execution_id} is gone from it")
        else:
            key = row[0]
            if summary.status:
                execute(
                    f"UPDATE executions SET ({_COLUMNS}) = ({_PLACES}) WHERE key = ?",
                    (*summary, key),
                )
        # Not `executemany`: it gives up the GIL for each row, and a busy host is slow to return it.
        for start in range(0, len(records), _ROWS_AT_ONCE):
            rows = records[start : start + _ROWS_AT_ONCE]
            places = ", ".join(["(?, ?, ?, ?, ?, ?)"] * len(rows))
            execute(f"INSERT INTO records VALUES {places}", [v for r in rows for v in (key, *r)])
        return None

    def _check_format(self) -> bool:
        """Whether the tables exist. Refuses a file that is not ours, leaving it as it is."""
        application, version, tables = self._connection.execute(
            """SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)
            FROM pragma_application_id, pragma_user_version"""
        ).fetchone()
        if (application, version, tables) == (0, 0, 0):
            return False
        if application != APPLICATION_ID:
            raise StoreError(f"{self._path}: this SQLite file is not a planpact store")
        if version != FORMAT:
            raise StoreError(
                f"{self._path}: the store has format {version}, and this release reads {FORMAT}; "
                "upgrade planpact"
            )
        return True

    def _prepare(self, synchronous: Synchronous) -> None:
        self._switch_to_wal()
        self._connection.execute(f"PRAGMA synchronous = {synchronous}")
        self._connection.execute(f"PRAGMA fullfsync = {synchronous == 'FULL'}")  # macOS needs it.
        if self._has_tables:
            return
        with self._transaction():
            if not self._check_format():  # Another process may have been first.
                for statement in _TABLES:
                    self._connection.execute(statement)
                self._connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                self._connection.execute(f"PRAGMA user_version = {FORMAT}")
        self._has_tables = True

    def _switch_to_wal(self) -> None:
        """SQLite does not wait for this lock, as it does for others."""
        give_up_at = time.monotonic() + BUSY_TIMEOUT_S
        while True:
            try:
                self._connection.execute("PRAGMA journal_mode = WAL").fetchall()
                return
            except sqlite3.OperationalError as error:
                busy = error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY
                if not busy or time.monotonic() > give_up_at:
                    raise
                time.sleep(0.005)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._connection.execute("BEGIN IMMEDIATE")
        with self._connection:
            yield

    @contextmanager
    def _explained(self, done: str) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, OverflowError) as error:
            reason = "it is a folder" if self._path.is_dir() else error
            raise StoreError(f"{self._path}: the store cannot be {done}: {reason}") from error
