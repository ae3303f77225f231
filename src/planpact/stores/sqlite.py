"""The SQLite file: its format, and opening it."""

import itertools
import json
import sqlite3
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from planpact.exceptions import StoreError
from planpact.stores.protocol import Terms
from planpact.stores.sql import FORMAT, TABLES, Owners, check_format

T = TypeVar("T")

APPLICATION_ID = int.from_bytes(b"ppac")
FAULTS = sqlite3.Error, OSError, OverflowError

_TYPES = {"integer": "INTEGER", "serial": "INTEGER PRIMARY KEY AUTOINCREMENT"}
# In one row, as each row gives up the GIL. A key is not given again while it has commits, even if
# its execution was deleted by hand.
_OWNERS = """SELECT max(
        (SELECT coalesce(max(key), 0) FROM executions),
        (SELECT coalesce(max(execution), 0) FROM commits)
    ), json_group_object(lower(execution_id), json_array(key, owner))
    FROM executions WHERE lower(execution_id) IN (SELECT value FROM json_each(?))"""


class SqliteFile:
    is_remote = False

    def __init__(self, path: Path, terms: Terms) -> None:
        self.name, self.terms, self.path = str(path), terms, path.absolute()

    def exists(self) -> bool:
        return self.path.exists()

    def connect(self, *, write: bool) -> "Connection":
        return Connection(self, write)

    def rest(self) -> None:
        """It holds nothing."""


class Connection:
    """A write has the whole file, so every one is alone."""

    is_unsure, fence = False, ""

    def __init__(self, file: SqliteFile, write: bool) -> None:
        path, terms = file.path, file.terms
        self.name, self._path, self._terms, self.writes = file.name, path, terms, write
        if not write and not path.exists():
            raise StoreError(f"{self.name}: there is no store here")
        with self._explained("opened"):
            if write:
                path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(
                f"{path.as_uri()}?mode={'rwc' if write else 'rw'}",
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
    def writing(self, *, alone: bool = True) -> Iterator[None]:
        with self._explained("written"), self._transaction():
            yield

    @contextmanager
    def reading(self) -> Iterator[None]:
        with self._explained("read"), self._connection:
            self._connection.execute("BEGIN")
            yield

    def write(self, statement: str, *given: Any) -> int:
        try:
            return self._connection.execute(statement, given).rowcount
        except FAULTS as error:
            raise self._fault("written", error) from error

    def surely(self, work: Callable[[], T]) -> T:
        return work()

    def lock(self, ids: Collection[str], new: int) -> tuple[Owners, Iterator[int]]:
        last_key, owners = self._connection.execute(_OWNERS, (json.dumps(list(ids)),)).fetchone()
        return json.loads(owners), itertools.count(last_key + 1)

    def now_ms(self) -> int:
        return time.time_ns() // 1_000_000

    def select(self, query: str, *given: Any) -> Iterator[Any]:
        try:
            if self.has_tables:
                # Not `yield from`, which would close the cursor, perhaps after its connection.
                for row in self._connection.execute(query, given):  # noqa: UP028
                    yield row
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
            raise StoreError(f"{self.name}: this SQLite file is not a planpact store")
        check_format(self.name, version)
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
                    self._connection.execute(statement.format_map(_TYPES))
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
        return StoreError(f"{self.name}: the store cannot be {done}: {reason}")


def _as_text(stored: bytes) -> str:
    """Damage to one row is for its reader to name. It must not hide the other rows."""
    return stored.decode(errors="replace")
