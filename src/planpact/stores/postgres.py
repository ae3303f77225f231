"""A PostgreSQL database as a store. Its tables are in the schema `planpact`.

A write locks only the rows of its own executions, so hosts do not wait for each other. What is rare
and must be in order, such as a decision, takes one lock for the whole store.
"""

import logging
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any, TypeVar

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool, PoolTimeout

from planpact.exceptions import StoreError
from planpact.stores.postgres_url import Url, malformed
from planpact.stores.protocol import Terms
from planpact.stores.sql import FORMAT, TABLES, Owners, check_format

# The pool warns of each failed connection, which Python would otherwise print.
logging.getLogger("psycopg.pool").addHandler(logging.NullHandler())

T = TypeVar("T")
Session = psycopg.Connection[Any]

_TYPES = {"integer": "BIGINT", "serial": "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY"}
_ALONE = f"SELECT pg_advisory_xact_lock({int.from_bytes(b'planpact')})"
_CONTENTS = """SELECT count(*), count(*) FILTER (WHERE relname = 'format') FROM pg_class
    JOIN pg_namespace ON pg_namespace.oid = relnamespace WHERE nspname = 'planpact'"""
# A host that stalls in a transaction must not keep its rows from the next owner. A commit is made
# durable even where the server's default is not, but a stricter default stands.
_SETTINGS = """SELECT set_config('search_path', 'planpact', false),
    set_config('idle_in_transaction_session_timeout', %s, false),
    set_config('lock_timeout', %s, false),
    set_config('default_transaction_isolation', 'read committed', false),
    set_config('synchronous_commit', CASE WHEN %s THEN 'off' ELSE
        coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on') END, false)"""
_MAX_CONNECTIONS = 4
_POOL_WAIT_S = 1.0
_PAUSE_S = 0.05


class _Passing(StoreError):
    """The same may succeed a moment later."""


class PostgresServer:
    is_remote = True

    def __init__(self, url: Url, terms: Terms) -> None:
        try:
            given = conninfo_to_dict(url.text)
        except (psycopg.Error, ValueError):
            raise malformed() from None
        self.name, self.terms, self.url = url.shown, terms, url
        self.away_since: float | None = None
        usual = {
            "application_name": "planpact",
            "connect_timeout": 5,
            "keepalives_idle": 5,
            "keepalives_interval": 2,
            "tcp_user_timeout": terms.lease_ms,
        }
        self._options: Any = usual | given | {"autocommit": True, "client_encoding": "UTF8"}
        self._lock = threading.Lock()
        self._pool: ConnectionPool[Session] | None = None
        self._has_answered = False

    def exists(self) -> bool:
        return True

    def connect(self, *, write: bool) -> "Connection":
        return Connection(self, write)

    def pool(self) -> ConnectionPool[Session]:
        """A server that has never answered is not waited for: its address is likely wrong."""
        with self._lock:
            if not self._has_answered:
                self.try_once()
                self._has_answered = True
            self._pool = self._pool or ConnectionPool(
                kwargs=self._options,
                min_size=1,
                max_size=_MAX_CONNECTIONS,
                open=True,
                configure=self._configure,
                check=ConnectionPool.check_connection,
                name="planpact",
                reconnect_timeout=0,
                num_workers=1,
            )
            return self._pool

    def try_once(self) -> None:
        """The pool does not say why it cannot connect."""
        try:
            psycopg.connect(**self._options).close()
        except (psycopg.Error, UnicodeError) as error:
            kind = _Passing if self._has_answered else StoreError
            raise kind(self.explained("reached", error)) from None

    def explained(self, done: str, error: Exception) -> str:
        is_own = isinstance(error, psycopg.Error) and error.diag.message_primary
        reason = " ".join(str(is_own or error).split())
        return f"{self.name}: the store cannot be {done}: {self.url.masked(reason)}"

    def _configure(self, session: Session) -> None:
        terms = self.terms
        session.execute(
            _SETTINGS, (str(terms.lease_ms), str(terms.wait_ms), terms.synchronous == "NORMAL")
        )

    def rest(self) -> None:
        with self._lock:
            pool, self._pool = self._pool, None
        if pool:
            pool.close()


class Connection:
    """It has one of the pool's sessions, and takes another if that is lost."""

    fence = " FOR SHARE OF top"

    def __init__(self, server: PostgresServer, write: bool) -> None:
        self.name, self.writes, self._server = server.name, write, server
        self.is_unsure = self._is_in_transaction = self.has_tables = False
        self._held: tuple[ConnectionPool[Session], Session] | None = None
        try:
            self.has_tables = self.surely(self._check_format)
            if write and not self.has_tables:
                self.surely(self._create)
                self.has_tables = True
        except BaseException:
            self.close()
            raise

    def _check_format(self) -> bool:
        """Whether the tables exist. Refuses a schema that is not ours, leaving it as it is."""
        ((relations, has_format),) = self._run("opened", _CONTENTS).fetchall()
        if relations and not has_format:
            raise StoreError(f"{self.name}: its schema planpact is not a planpact store")
        if relations:
            ((version,),) = self._run(
                "opened", "SELECT max(version) FROM planpact.format"
            ).fetchall()
            check_format(self.name, version)
        return bool(relations)

    def _create(self) -> None:
        with self.writing():
            if self._check_format():  # Another host was first.
                return
            (encoding,), (has_schema,) = (
                self._run("opened", each).fetchall()[0]
                for each in ("SHOW server_encoding", "SELECT to_regnamespace('planpact')")
            )
            if encoding != "UTF8":
                raise StoreError(f"{self.name}: the database's encoding is {encoding}, not UTF8")
            for statement in (
                *([] if has_schema else ["CREATE SCHEMA planpact"]),
                *(each.format_map(_TYPES) for each in TABLES),
                "CREATE SEQUENCE keys",
                f"CREATE TABLE format AS SELECT {FORMAT} AS version",
            ):
                self._run("created", statement)

    def _session(self) -> Session:
        if self._held is None:
            pool = self._server.pool()
            try:
                self._held = pool, pool.getconn(_POOL_WAIT_S)
            except PoolTimeout as error:
                self._server.try_once()
                raise _Passing(self._server.explained("reached", error)) from None
        return self._held[1]

    def _run(self, done: str, statement: str, *given: Any) -> psycopg.Cursor[Any]:
        # Its text has no place for a null character. Only names can hold one, and not journals.
        values = [it.replace("\0", "\ufffd") if type(it) is str else it for it in given]
        try:
            cursor = self._session().execute(_translated(statement), values or None)
        except psycopg.Error as error:
            is_lost = self._held is None or self._held[1].closed
            if is_lost:
                self.is_unsure = True
                self.close()
            lost_race = isinstance(error, errors.UniqueViolation | errors.DeadlockDetected)
            kind = _Passing if is_lost or lost_race else StoreError
            raise kind(self._server.explained(done, error)) from None
        self._server.away_since = None
        return cursor

    def surely(self, work: Callable[[], T]) -> T:
        """Once the server has been away for a whole wait, each piece of work has one try."""
        server, began_s = self._server, time.monotonic()
        while True:
            try:
                return work()
            except _Passing as error:
                if self._is_in_transaction:
                    raise
                server.away_since = server.away_since or time.monotonic()
                if (
                    time.monotonic() - min(began_s, server.away_since)
                ) * 1000 > server.terms.wait_ms:
                    raise StoreError(str(error)) from None
            time.sleep(_PAUSE_S)

    def select(self, query: str, *given: Any) -> Iterator[Any]:
        rows = self.surely(lambda: self._run("read", query, *given)) if self.has_tables else ()
        return iter(rows)

    def write(self, statement: str, *given: Any) -> int:
        return self._run("written", statement, *given).rowcount

    @contextmanager
    def writing(self, *, alone: bool = True) -> Iterator[None]:
        with self._transaction("written", "BEGIN"):
            if alone:
                self._run("written", _ALONE)
            yield

    @contextmanager
    def reading(self) -> Iterator[None]:
        with self._transaction("read", "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"):
            yield

    @contextmanager
    def _transaction(self, done: str, begin: str) -> Iterator[None]:
        self.surely(lambda: self._run(done, begin))
        self._is_in_transaction = True
        try:
            yield
            self._run(done, "COMMIT")
        except BaseException:
            if self._held:
                with suppress(StoreError):
                    self._run(done, "ROLLBACK")
            raise
        finally:
            self._is_in_transaction = False

    def lock(self, ids: Collection[str], new: int) -> tuple[Owners, Iterator[int]]:
        query = """SELECT lower(execution_id), key, owner FROM executions
            WHERE lower(execution_id) = ANY(?) ORDER BY key FOR UPDATE"""
        owners = {name: (key, owner) for name, key, owner in self.select(query, list(ids))}
        keys = self.select("SELECT nextval('keys') FROM generate_series(1, ?)", new) if new else ()
        return owners, (key for (key,) in keys)

    def now_ms(self) -> int:
        query = "SELECT CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)"
        return int(self.surely(lambda: self._run("read", query)).fetchall()[0][0])

    def close(self) -> None:
        if held := self._held:
            self._held = None
            held[0].putconn(held[1])


@lru_cache(maxsize=256)
def _translated(statement: str) -> bytes:
    return statement.replace("?", "%s").encode()
