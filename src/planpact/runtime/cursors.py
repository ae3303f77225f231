"""Where a reader has got to in a run's events.

A run's executions each have their own journal, and no order is stored between them. So a cursor has
a place for each one that is under way, which is exact whatever order their commits came in.
"""

import re
import zlib
from typing import NamedTuple

from planpact.documents.problems import quote, shorten
from planpact.exceptions import UsageError
from planpact.stores.protocol import Place

_PLACE = re.compile(r"([0-9a-f-]{36}|)\.([0-9]{1,15})\.([0-9]{1,15})")


class Cursor(NamedTuple):
    """It is put into words only when asked: a run may have thousands of children under way."""

    top: str
    places: dict[str, Place]
    changes: list[tuple[str, Place | None]]
    """Since `places`. Later cursors share the list."""
    length: int

    def __str__(self) -> str:
        places = self.places | dict(self.changes[: self.length])
        text = "_".join(
            f"{'' if name == self.top else name}.{place[0]}.{place[1]}"
            for name, place in places.items()
            if place
        )
        return _checksum(self.top, text) + text


class Places:
    """By execution, in lower case, where the events start that have not been given."""

    def __init__(self, top: str, cursor: object = None) -> None:
        self._top = top
        self.now: dict[str, Place] = {top: (0, 0)} if cursor is None else _parsed(top, cursor)
        self._base, self._changes = dict(self.now), list[tuple[str, Place | None]]()

    def move(self, name: str, place: Place | None) -> None:
        """None, for one that has ended."""
        if len(self._changes) > len(self.now):
            self._base, self._changes = dict(self.now), []
        self._changes.append((name, place))
        if place:
            self.now[name] = place
        else:
            del self.now[name]

    def cursor(self) -> Cursor:
        return Cursor(self._top, self._base, self._changes, len(self._changes))


def _checksum(top: str, text: str) -> str:
    return f"{zlib.crc32(f'{top}{text}'.encode()):08x}"


def _parsed(top: str, cursor: object) -> dict[str, Place]:
    text = cursor[8:] if isinstance(cursor, str) else ""
    found = [_PLACE.fullmatch(each) for each in text.split("_") if text]
    if not all(found) or cursor != _checksum(top, text) + text:
        given = shorten(quote(cursor) if isinstance(cursor, str) else type(cursor).__name__, 80)
        raise UsageError(f"{given} is not the cursor of an event of execution {top}")
    return {it[1] or top: (int(it[2]), int(it[3])) for it in found if it}
