"""Times, as Unix milliseconds and as RFC 3339 text. Neither depends on the host's time zone."""

import re
from datetime import datetime, timedelta

from planpact.documents.problems import quote

_EPOCH = datetime(1970, 1, 1)
_MILLISECOND = timedelta(milliseconds=1)
# `fromisoformat` reads much that is not RFC 3339, and more with each version of Python.
_TIME = re.compile(
    r"(\d{4})-(\d\d)-(\d\d)[Tt ](\d\d):(\d\d):(?P<second>[0-5]\d|60)(?:\.(?P<fraction>\d++))?"
    r"(?P<offset>[Zz]|(?P<sign>[-+])(?P<hours>[01]\d|2[0-3]):(?P<minutes>[0-5]\d))?",
    re.ASCII,
)


def parse_time_ms(text: str) -> int:
    """Drops what is less than a millisecond. A leap second is the second that follows it.

    Raises ValueError unless the text is an RFC 3339 time with an offset.
    """
    found = _TIME.fullmatch(text)
    if not found:
        raise ValueError(f'{quote(text)} is not an RFC 3339 time, such as "2030-01-31T09:00:00Z"')
    if not found["offset"]:
        raise ValueError(f"the time {quote(text)} needs an offset, such as Z for UTC or +01:00")
    year, month, day, hour, minute = map(int, found.groups()[:5])
    try:
        local = datetime(year, month, day, hour, minute)
    except ValueError:
        raise ValueError(f"{quote(text)} names a date or an hour that does not exist") from None
    ahead = 60 * int(found["hours"] or 0) + int(found["minutes"] or 0)
    seconds = int(found["second"]) - 60 * (-ahead if found["sign"] == "-" else ahead)
    fraction = int((found["fraction"] or "")[:3].ljust(3, "0"))
    return (local - _EPOCH) // _MILLISECOND + 1000 * seconds + fraction


def format_time_ms(ms: int) -> str:
    """In UTC, and always of one length, so that the texts sort as the times do."""
    try:
        return (_EPOCH + ms * _MILLISECOND).isoformat(timespec="milliseconds") + "Z"
    except OverflowError:
        raise ValueError(f"{ms} milliseconds is not a time in the years 1 to 9999") from None
