"""What the SQL stores have in common: their tables, and what a dialect must provide.

Statements are written once, with `?` for each value. Ids are compared in lower case.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeVar

from planpact.exceptions import StoreError
from planpact.stores.protocol import Terms

T = TypeVar("T")

FORMAT = 1
TABLES = (
    """CREATE TABLE executions (
        key {integer} PRIMARY KEY,
        execution_id TEXT NOT NULL,
        plan_id TEXT,
        name TEXT,
        started_at {integer} NOT NULL,
        steps_total {integer} NOT NULL,
        status TEXT,
        completed_at {integer},
        steps_executed {integer},
        error_code TEXT,
        plan_state TEXT,
        state TEXT,
        parent_execution_id TEXT,
        root TEXT,
        redrives TEXT,
        is_rollback BOOLEAN NOT NULL,
        sealed BOOLEAN NOT NULL,
        owner TEXT,
        owner_process TEXT,
        lease_until {integer},
        pruned_at {integer}
    )""",
    "CREATE UNIQUE INDEX one_id ON executions (lower(execution_id))",
    "CREATE UNIQUE INDEX one_successor ON executions (redrives) WHERE redrives IS NOT NULL",
    "CREATE INDEX unsealed ON executions (key) WHERE NOT sealed",
    """CREATE TABLE commits (
        execution {integer} NOT NULL,
        seq {integer} NOT NULL,
        length {integer} NOT NULL,
        head TEXT NOT NULL,
        lines TEXT NOT NULL,
        PRIMARY KEY (execution, seq)
    )""",
    """CREATE TABLE decisions (
        key {serial},
        root TEXT NOT NULL,
        question TEXT NOT NULL,
        decision TEXT NOT NULL,
        UNIQUE (root, question)
    )""",
    """CREATE TABLE held_values (
        root TEXT NOT NULL,
        digest TEXT NOT NULL,
        value TEXT NOT NULL,
        PRIMARY KEY (root, digest)
    )""",
    """CREATE TABLE plans (
        name TEXT PRIMARY KEY,
        state TEXT NOT NULL,
        changed_at {integer} NOT NULL
    )""",
    """CREATE TABLE revisions (
        name TEXT NOT NULL REFERENCES plans,
        revision {integer} NOT NULL,
        saved_at {integer} NOT NULL,
        note TEXT,
        digest TEXT NOT NULL,
        plan TEXT NOT NULL,
        PRIMARY KEY (name, revision)
    )""",
    """CREATE TABLE revision_runs (
        name TEXT NOT NULL,
        revision {integer} NOT NULL,
        execution_id TEXT NOT NULL,
        PRIMARY KEY (name, revision, execution_id),
        FOREIGN KEY (name, revision) REFERENCES revisions
    )""",
)

Owners = dict[str, tuple[int, str | None]]
"""By id, an execution's key and its owner's token."""


def check_format(name: str, version: int) -> None:
    if version != FORMAT:
        raise StoreError(
            f"{name}: the store has format {version}, and this release reads {FORMAT}; "
            "upgrade planpact"
        )


class Sql(Protocol):
    """One connection, for one thread. Every method raises StoreError, or succeeds."""

    name: str
    writes: bool
    has_tables: bool
    """Without them, nothing is selected."""
    is_unsure: bool
    """The connection has been lost, so a commit that seemed to fail may have been stored."""
    fence: str
    """Ends a SELECT, so that the row `top` cannot be claimed before its statement commits."""

    def select(self, query: str, *given: Any) -> Iterator[Any]: ...

    def write(self, statement: str, *given: Any) -> int:
        """Returns how many rows it changed."""

    def writing(self, *, alone: bool = True) -> AbstractContextManager[None]:
        """One transaction, which an exception undoes. No two that are `alone` overlap."""

    def reading(self) -> AbstractContextManager[None]:
        """What is selected in it is of one moment."""

    def surely(self, work: Callable[[], T]) -> T:
        """Repeats work that can be repeated, while the server is away or a race is lost."""

    def lock(self, ids: Collection[str], new: int) -> tuple[Owners, Iterator[int]]:
        """While writing. Holds those of the executions that exist, and gives `new` unused keys."""

    def now_ms(self) -> int:
        """By the one clock that all who share the store can read."""

    def close(self) -> None: ...


class Place(Protocol):
    """Where a store is."""

    name: str
    """For messages: it has no password."""
    terms: Terms
    is_remote: bool

    def exists(self) -> bool: ...

    def connect(self, *, write: bool) -> Sql:
        """To write, the store is created if need be."""

    def rest(self) -> None:
        """Gives up whatever it holds between connections."""
