"""Reaching what is already in the store."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager
from typing import TypeVar

from planpact.catalogue import Catalogue
from planpact.cli.hosting import host_limits
from planpact.cli.settings import chosen, setting
from planpact.exceptions import StoreError, UsageError
from planpact.executor import PlanExecutor
from planpact.stores.database import Database
from planpact.stores.opening import place_of, shown
from planpact.stores.protocol import Summary, Terms
from planpact.stores.shared import SharedStore
from planpact.stores.sql import Place

T = TypeVar("T")


def _place(store: str | None, *, must_exist: bool = True) -> Place:
    place = place_of(setting("store", store), Terms.of(host_limits(), setting("synchronous")))
    if must_exist and not place.exists():
        raise StoreError(f"{place.name}: there is no store here")
    return place


def as_option(store: str | None) -> list[str]:
    """For a command that is printed."""
    if store is None and (own := chosen().get("store")) and own.source == "--set":
        store = own.value
    return ["--store", shown(store)] if store else []


def opened(store: str | None) -> closing[SharedStore]:
    return closing(SharedStore(_place(store)))


def in_catalogue(
    store: str | None, work: Callable[[Catalogue], Awaitable[T]], *, creates: bool = False
) -> T:
    _place(store, must_exist=not creates)

    async def ask() -> T:
        options = {"limits": host_limits(), "synchronous": setting("synchronous")}
        async with PlanExecutor(store=setting("store", store), **options) as executor:
            return await work(Catalogue(executor))

    return asyncio.run(ask())


def is_unused(store: str | None) -> bool:
    """A folder where nothing has been stored yet lists nothing; a named store must be there."""
    return store is None and not _place(None, must_exist=False).exists()


@contextmanager
def database_of(store: str | None) -> Iterator[Database]:
    """To read, with no event loop."""
    place = _place(store)
    try:
        with closing(Database(place)) as database:
            yield database
    finally:
        place.rest()


def find_run(store: str | None, prefix: str) -> Summary:
    with database_of(store) as database:
        found = database.starting_with(prefix, limit=2)
    if len(found) != 1:
        how_many = "several runs have" if found else "no run in the store has"
        raise UsageError(f"{how_many} an id that starts with {prefix!r}; see `planpact runs list`")
    return found[0].summary
