"""Where and why a value was refused, from the errors of cattrs, pydantic and users' validators."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from planpact.actions.keys import JsonPath
from planpact.actions.outcomes import describe
from planpact.documents.problems import shorten
from planpact.documents.values import NotJson, valid_text


class FieldError(Exception):
    """Its argument names a field, and its cause says what is wrong there."""


class Refusal(NamedTuple):
    place: JsonPath
    reason: str

    def as_not_json(self) -> NotJson:
        error = NotJson(self.reason)
        error.inner_first += reversed(self.place)
        return error


def refusals(error: BaseException, value: Any) -> Iterator[Refusal]:
    """At least one. Each place is one that `value` has."""
    for place, reason in _located(error, ()):
        yield Refusal(_within(value, place), shorten(valid_text(reason), 300))


def _located(error: BaseException, at: JsonPath) -> Iterator[tuple[JsonPath, str]]:
    if isinstance(error, FieldError) and error.__cause__:
        yield from _located(error.__cause__, (*at, error.args[0]))
    elif hasattr(error, "group_exceptions"):  # cattrs'
        noted, others = error.group_exceptions()
        for inner, note in noted:
            yield from _located(inner, (*at, note.name if hasattr(note, "name") else note.index))
        for inner in others:
            yield from _located(inner, at)
    elif hasattr(error, "errors") and hasattr(error, "error_count"):  # pydantic's
        yield from (((*at, *each["loc"]), each["msg"]) for each in error.errors())
    else:
        first = error.args[0] if isinstance(error, ValueError) and error.args else None
        yield at, first if isinstance(first, str) else describe(error)


def _within(value: Any, place: JsonPath) -> JsonPath:
    """pydantic's places also name the members of unions."""
    found = []
    for part in place:
        is_item = isinstance(value, list) and isinstance(part, int) and 0 <= part < len(value)
        if is_item or (isinstance(value, dict) and part in value):
            found.append(part)
            value = value[part]
    return tuple(found)
