"""From what a user gave as a store, to where that is."""

import os
from pathlib import Path

from planpact.exceptions import UsageError
from planpact.stores.postgres_url import Url, is_url, malformed
from planpact.stores.protocol import USUAL_TERMS, Terms
from planpact.stores.sql import Place


def place_of(location: str | os.PathLike[str], terms: Terms = USUAL_TERMS) -> Place:
    text = os.fspath(location)
    if not is_url(text):
        # As a file's name, a URL that Path has spoilt, or keywords, would show a password.
        if text.startswith(("postgres:", "postgresql:")) or "password=" in text:
            raise malformed()
        from planpact.stores.sqlite import SqliteFile

        return SqliteFile(Path(text), terms)
    url = Url(text)
    try:
        from planpact.stores.postgres import PostgresServer
    except ImportError:
        raise UsageError(
            "a PostgreSQL store needs an extra: pip install 'planpact[postgres]'"
        ) from None
    return PostgresServer(url, terms)


def shown(location: str) -> str:
    """To give again on a command line. Its password must then come from elsewhere."""
    return Url(location).without_secrets if is_url(location) else location
