"""The standard library's types that travel as strings."""

import base64
import os
import re
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple


class TextForm(NamedTuple):
    expected: str
    """Completes "expected ..." in a message."""
    keywords: dict[str, str]
    parse: Callable[[Any, str], Any] = lambda cls, text: cls(text)
    show: Callable[[Any], str] = str


def _iso(expected: str, name: str) -> TextForm:
    return TextForm(
        expected, {"format": name}, lambda cls, it: cls.fromisoformat(it), lambda it: it.isoformat()
    )


def _parse_duration(_: type, text: str) -> timedelta:
    import isodate

    if not isinstance(duration := isodate.parse_duration(text), timedelta):
        raise ValueError("a year or a month has no fixed length")
    return duration


def _show_duration(duration: timedelta) -> str:
    import isodate

    return str(isodate.duration_isoformat(duration))


_BYTES = TextForm(
    'bytes in base64, such as "aGk="',
    {"contentEncoding": "base64"},
    lambda cls, text: cls(base64.b64decode(text, validate=True)),
    lambda data: base64.b64encode(data).decode(),
)

# By package and name, so that only a handler which uses one pays for importing it.
_FORMS = {
    "datetime.datetime": _iso('a time such as "2024-01-31T09:30:00Z"', "date-time"),
    "datetime.date": _iso('a date such as "2024-01-31"', "date"),
    "datetime.time": _iso('a time of day such as "09:30:00"', "time"),
    "datetime.timedelta": TextForm(
        'a duration in days or less, such as "P1DT2H30M"',
        {"format": "duration"},
        _parse_duration,
        _show_duration,
    ),
    "builtins.bytes": _BYTES,
    "builtins.bytearray": _BYTES,
    "builtins.complex": TextForm('a complex number such as "1+2j"', {}),
    "decimal.Decimal": TextForm('a decimal number such as "19.90"', {}),
    "fractions.Fraction": TextForm('a fraction such as "1/3"', {}),
    "uuid.UUID": TextForm("a UUID", {"format": "uuid"}),
    "pathlib.PurePath": TextForm("a path", {}),
    "os.PathLike": TextForm("a path", {}, lambda _, text: Path(text), os.fspath),
    "re.Pattern": TextForm(
        "a regular expression", {}, lambda _, text: re.compile(text), lambda it: it.pattern
    ),
    "zoneinfo.ZoneInfo": TextForm('a time zone such as "Europe/Paris"', {}),
    "ipaddress.IPv4Address": TextForm("an IPv4 address", {"format": "ipv4"}),
    "ipaddress.IPv6Address": TextForm("an IPv6 address", {"format": "ipv6"}),
    "ipaddress.IPv4Interface": TextForm('an IPv4 address and prefix, such as "192.0.2.1/24"', {}),
    "ipaddress.IPv6Interface": TextForm('an IPv6 address and prefix, such as "2001:db8::1/32"', {}),
    "ipaddress.IPv4Network": TextForm('an IPv4 network such as "192.0.2.0/24"', {}),
    "ipaddress.IPv6Network": TextForm('an IPv6 network such as "2001:db8::/32"', {}),
}


def text_form(cls: type) -> TextForm | None:
    """That of the class, or of its nearest base that has one."""
    names = (f"{each.__module__.partition('.')[0]}.{each.__name__}" for each in cls.__mro__)
    return next((_FORMS[name] for name in names if name in _FORMS), None)
