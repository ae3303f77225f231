"""Reaching a run that is already in the store."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from planpact.catalogue import Catalogue
from planpact.cli.hosting import host_limits
from planpact.cli.settings import setting
from planpact.exceptions import StoreError, UsageError
from planpact.executor import PlanExecutor
from planpact.stores.database import Database
from planpact.stores.protocol import Summary, Terms
from planpact.stores.sqlite import SqliteStore

T = TypeVar("T")


def opened(store: str | None) -> closing[SqliteStore]:
    path = Path(setting("store", store))
    if not path.exists():
        raise StoreError(f"{path}: there is no store here")
    return closing(SqliteStore(path, _terms()))


def in_catalogue(
    store: str | None, work: Callable[[Catalogue], Awaitable[T]], *, creates: bool = False
) -> T:
    path = Path(setting("store", store))
    if not (creates or path.exists()):
        raise StoreError(f"{path}: there is no store here")

    async def ask() -> T:
        options = {"limits": host_limits(), "synchronous": setting("synchronous")}
        async with PlanExecutor(store=path, **options) as executor:
            return await work(Catalogue(executor))

    return asyncio.run(ask())


def is_unused(store: str | None) -> bool:
    """A folder where nothing has been stored yet lists nothing; a named store must be there."""
    return not (store or Path(setting("store")).exists())


def database_of(store: str | None) -> closing[Database]:
    """To read, with no event loop."""
    return closing(Database(Path(setting("store", store)), _terms()))


def _terms() -> Terms:
    return Terms.of(host_limits(), setting("synchronous"))


def find_run(store: str | None, prefix: str) -> Summary:
    with database_of(store) as database:
        found = database.starting_with(prefix, limit=2) if prefix.isascii() else []
    if len(found) != 1:
        how_many = "several runs have" if found else "no run in the store has"
        raise UsageError(f"{how_many} an id that starts with {prefix!r}; see `planpact runs list`")
    return found[0].summary
