"""A run's secrets, and keeping their values out of whatever a handler gives back."""

import json
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any
from urllib.parse import quote, quote_plus

from planpact.actions.outcomes import Failure, Output
from planpact.documents.problems import pointer
from planpact.documents.values import FrozenDict, FrozenList, compact, valid_text

MASK = "***"
FRAGMENT = 8
"""Of a secret that someone else has cut, this many characters in a row are recognised."""


class Secrets:
    __slots__ = ("_fragments", "_pattern", "_spellings", "values")

    def __init__(self, values: Mapping[str, str]) -> None:
        self.values = values
        self._spellings = sorted({it for each in values.values() for it in _spellings(each)})
        self._pattern = re.compile("|".join(map(re.escape, self._spellings)))
        self._fragments = {
            each[start : start + FRAGMENT]
            for each in self._spellings
            for start in range(len(each) - FRAGMENT + 1)
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return Secrets, (dict(self.values),)

    def mask_output(self, output: Output, declared: Collection[str] = ()) -> Output:
        """The `declared` keys come from the action's author, and are left as they are."""
        if not self._spellings:
            return output
        return output._replace(value=_masked(output.value, self.mask_data, declared))

    def mask_failure(self, failure: Failure) -> Failure:
        if not self._spellings:
            return failure
        return failure._replace(
            code=self.mask_data(failure.code)[:50],
            message=self.mask(failure.message),
            context=_masked(dict(failure.context), self.mask),
        )

    def mask(self, text: str) -> str:
        """For an error's text, where even a part of a secret is better lost than kept."""
        if not self._spellings:
            return text
        # Far more than is ever kept, so that the cut here is never the one that shows.
        text = text[: 2**18 + sum(map(len, self._spellings))]
        spans = ((start, start + FRAGMENT) for start in range(len(text) - FRAGMENT + 1))
        parts = [(start, end) for start, end in spans if text[start:end] in self._fragments]
        return _blanked(text, self._whole_in(text) + parts)

    def mask_data(self, text: str) -> str:
        """Only whole secrets: a part of one, such as a host's name, may well be ordinary data."""
        spans = self._whole_in(text) if self._spellings else []
        return _blanked(text, spans) if spans else text

    def found_in(self, document: Any) -> str | None:
        """The name of one that it holds. A short one may be there by chance, and does not count."""
        long = {name: it.strip() for name, it in self.values.items() if len(it.strip()) >= FRAGMENT}
        text = compact(document) if long else ""
        return next((name for name, it in long.items() if compact(it)[1:-1] in text), None)

    def _whole_in(self, text: str) -> list[tuple[int, int]]:
        """Each spelling on its own, as two secrets may overlap."""
        if not self._pattern.search(text):
            return []
        found = (it for each in self._spellings for it in re.finditer(re.escape(each), text))
        return [each.span() for each in found]


def _spellings(secret: str) -> set[str]:
    """As it is, and as it is commonly escaped in JSON, a repr, a URL or a JSON pointer."""
    bare = secret.strip()
    escaped = json.dumps(bare)[1:-1], repr(bare)[1:-1], repr(bare.encode())[2:-1]
    in_paths = quote(bare), quote(bare, safe=""), quote_plus(bare), pointer([bare])[1:]
    return {secret, bare, *escaped, *in_paths} if bare else set()


def _blanked(text: str, spans: list[tuple[int, int]]) -> str:
    pieces: list[str] = []
    position = 0
    for start, end in sorted(spans):
        if start > position or not pieces:
            pieces += [text[position:start], MASK]
        position = max(position, end)
    return valid_text("".join([*pieces, text[position:]]))


def _masked(value: Any, mask: Callable[[str], str], kept: Collection[str] = ()) -> Any:
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, list):
        return FrozenList([_masked(item, mask, kept) for item in value])
    if isinstance(value, dict):
        return FrozenDict(
            {
                key if key in kept else mask(key): _masked(member, mask, kept)
                for key, member in value.items()
            }
        )
    # A number that merely holds the digits of a secret is left alone.
    is_secret = type(value) in (int, float) and mask(repr(value)) == MASK
    return MASK if is_secret else value
