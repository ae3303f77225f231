"""From what a user gave as a store, to where that is."""

import os
from pathlib import Path

from planpact.exceptions import UsageError
from planpact.stores.postgres_url import Url, is_url, malformed
from planpact.stores.protocol import DEFAULT_OPTIONS, StoreOptions
from planpact.stores.sql import Location


def locate(location: str | os.PathLike[str], options: StoreOptions = DEFAULT_OPTIONS) -> Location:
    text = os.fspath(location)
    if not is_url(text):
        # As a file's name, a URL that Path has spoilt, or keywords, would show a password.
        if text.startswith(("postgres:", "postgresql:")) or "password=" in text:
            raise malformed()
        from planpact.stores.sqlite import SqliteFile

        return SqliteFile(Path(text), options)
    url = Url(text)
    try:
        from planpact.stores.postgres import PostgresServer
    except ImportError:
        raise UsageError(
            "a PostgreSQL store needs an extra: pip install 'planpact[postgres]'"
        ) from None
    return PostgresServer(url, options)


def shown(location: str) -> str:
    """To give again on a command line. Its password must then come from elsewhere."""
    return Url(location).without_secrets if is_url(location) else location
