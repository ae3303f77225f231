"""Reaching a run that is already in the store."""

from contextlib import closing
from pathlib import Path

from planpact.cli.settings import setting
from planpact.exceptions import StoreError, UsageError
from planpact.stores.database import Database
from planpact.stores.protocol import Summary
from planpact.stores.sqlite import SqliteStore


def opened(store: str | None) -> closing[SqliteStore]:
    path = Path(setting("store", store))
    if not path.exists():
        raise StoreError(f"{path}: there is no store here")
    return closing(SqliteStore(path))


def database_of(store: str | None) -> closing[Database]:
    """To read, with no event loop."""
    return closing(Database(Path(setting("store", store))))


def find_run(store: str | None, prefix: str) -> Summary:
    with database_of(store) as database:
        found = database.starting_with(prefix, limit=2) if prefix.isascii() else []
    if len(found) != 1:
        how_many = "several runs have" if found else "no run in the store has"
        raise UsageError(f"{how_many} an id that starts with {prefix!r}; see `planpact runs list`")
    return found[0].summary
