"""The SQLite file: its format, and opening it."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from planpact.exceptions import StoreError
from planpact.stores.protocol import USUAL_TERMS, Terms

APPLICATION_ID = int.from_bytes(b"ppac")
FORMAT = 1
FAULTS = sqlite3.Error, OSError, OverflowError

TABLES = (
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
        state TEXT,
        parent_execution_id TEXT,
        root TEXT,
        redrives TEXT COLLATE NOCASE,
        is_rollback INTEGER NOT NULL,
        sealed INTEGER NOT NULL,
        owner TEXT,
        owner_process TEXT,
        lease_until INTEGER,
        pruned_at INTEGER
    )""",
    "CREATE UNIQUE INDEX one_successor ON executions (redrives) WHERE redrives IS NOT NULL",
    "CREATE INDEX unsealed ON executions (key) WHERE NOT sealed",
    """CREATE TABLE commits (
        execution INTEGER NOT NULL REFERENCES executions,
        seq INTEGER NOT NULL,
        length INTEGER NOT NULL,
        head TEXT NOT NULL,
        lines TEXT NOT NULL,
        PRIMARY KEY (execution, seq)
    )""",
    """CREATE TABLE decisions (
        key INTEGER PRIMARY KEY AUTOINCREMENT,
        root TEXT NOT NULL COLLATE NOCASE,
        question TEXT NOT NULL,
        decision TEXT NOT NULL,
        UNIQUE (root, question)
    )""",
    "CREATE TABLE plans (name TEXT PRIMARY KEY, state TEXT NOT NULL, changed_at INTEGER NOT NULL)",
    """CREATE TABLE revisions (
        name TEXT NOT NULL REFERENCES plans,
        revision INTEGER NOT NULL,
        saved_at INTEGER NOT NULL,
        note TEXT,
        digest TEXT NOT NULL,
        plan TEXT NOT NULL,
        PRIMARY KEY (name, revision)
    )""",
    """CREATE TABLE revision_runs (
        name TEXT NOT NULL,
        revision INTEGER NOT NULL,
        execution_id TEXT NOT NULL COLLATE NOCASE,
        PRIMARY KEY (name, revision, execution_id),
        FOREIGN KEY (name, revision) REFERENCES revisions
    )""",
)


class Connection:
    """Opened to write, it is created if need be. Every method raises StoreError, or succeeds."""

    def __init__(self, path: Path, terms: Terms = USUAL_TERMS, *, write: bool = False) -> None:
        self._path, self._terms, self.writes = path, terms, write
        if not write and not path.exists():
            raise StoreError(f"{path}: there is no store here")
        with self._explained("opened"):
            if write:
                path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(
                f"{path.absolute().as_uri()}?mode={'rwc' if write else 'rw'}",
                uri=True,
                timeout=terms.wait_ms / 1000,
                isolation_level=None,
            )
            self._connection.text_factory = _as_text
            try:
                self.has_tables = self._check_format()
                if write:
                    self._prepare(terms.synchronous)
            except BaseException:
                self._connection.close()
                raise

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """One transaction, which no other writer's overlaps. An exception undoes it."""
        with self._explained("written"), self._transaction():
            yield

    @contextmanager
    def reading(self) -> Iterator[None]:
        """What is selected in it is of one moment."""
        with self._explained("read"), self._connection:
            self._connection.execute("BEGIN")
            yield

    def write(self, statement: str, *given: Any) -> None:
        """While `writing`."""
        self._connection.execute(statement, given)

    def select(self, query: str, *given: Any) -> Iterator[Any]:
        try:
            if self.has_tables:
                yield from self._connection.execute(query, given)
        except FAULTS as error:
            raise self._fault("read", error) from error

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

    def _prepare(self, synchronous: str) -> None:
        self._switch_to_wal()
        self._connection.execute(f"PRAGMA synchronous = {synchronous}")
        self._connection.execute(f"PRAGMA fullfsync = {synchronous == 'FULL'}")  # macOS needs it.
        # So that what is pruned is gone from the file. It costs nothing while nothing is deleted.
        self._connection.execute("PRAGMA secure_delete = ON")
        if self.has_tables:
            return
        with self._transaction():
            if not self._check_format():  # Another process may have been first.
                for statement in TABLES:
                    self._connection.execute(statement)
                self._connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                self._connection.execute(f"PRAGMA user_version = {FORMAT}")
        self.has_tables = True

    def _switch_to_wal(self) -> None:
        """SQLite does not wait for this lock, as it does for others."""
        give_up_at = time.monotonic() + self._terms.wait_ms / 1000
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
        except FAULTS as error:
            raise self._fault(done, error) from error

    def _fault(self, done: str, error: Exception) -> StoreError:
        reason = "it is a folder" if self._path.is_dir() else error
        return StoreError(f"{self._path}: the store cannot be {done}: {reason}")


def _as_text(stored: bytes) -> str:
    """Damage to one row is for its reader to name. It must not hide the other rows."""
    return stored.decode(errors="replace")
