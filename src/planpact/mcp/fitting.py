"""Cutting JSON down to a number of tokens, with an account of each cut."""

import json
import re
from collections.abc import Callable
from itertools import chain, islice
from typing import Any

from planpact.documents.problems import pointer

Cut = dict[str, Any]
"""Its `path`, the `next` offset to fetch, and how much there is in all."""

_PIECE = re.compile(r" ?[A-Z]?[a-z]{1,5}| ?[A-Z]{1,2}| {2,8}|\":\"|\",\"|\":|.", re.S)
_MOST_CHARACTERS_A_TOKEN = 8
_LEAST_FOR_A_PART = 20
_TOKENS_A_CUT = 30


def dumped(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def tokens(text: str, up_to: int) -> int:
    """An estimate that errs high, as the client's tokenizer is not known. It stops past `up_to`."""
    if len(text) > up_to * _MOST_CHARACTERS_A_TOKEN:
        return up_to + 1
    return min(len(_PIECE.findall(text)) + len(text.encode()) - len(text), up_to + 1)


def _cost(value: Any, up_to: int) -> int:
    """Its tokens. The work is bounded by `up_to`, however large the value is."""
    is_too_long = _left(value, up_to * _MOST_CHARACTERS_A_TOKEN) < 0
    return up_to + 1 if is_too_long else tokens(dumped(value), up_to)


def _left(value: Any, characters: int) -> int:
    """At most how many remain once it is written. It stops below 0."""
    if isinstance(value, str):
        return characters - len(value) - 2
    if isinstance(value, list | dict):
        for each in chain(value, value.values() if isinstance(value, dict) else ()):
            if (characters := _left(each, characters)) < 0:
                break
    return characters - 1


def fitted(
    value: Any, budget: int, keep: Callable[[], str], path: str = "", offset: int = 0
) -> dict[str, Any]:
    """`value`, from `offset`. If it must be cut, `keep` gives a handle for the rest."""
    whole = {"result": _enough(value, offset, budget)}
    if _cost(whole, budget) <= budget:
        return whole
    handle, room = keep(), budget - _TOKENS_A_CUT
    while True:
        cuts: list[Cut] = []
        answer = {
            "result": _fit(value, room, path, cuts, offset),
            "omitted": cuts,
            "handle": handle,
        }
        if (over := _cost(answer, 4 * budget) - budget) <= 0 or room <= 0:
            return answer
        room -= min(max(over // 2, room // 20, 1), room // 4 + 1)


def _from(value: Any, offset: int, end: int | None = None) -> Any:
    if isinstance(value, dict):
        return dict(islice(value.items(), offset, end))
    return value[offset:end] if isinstance(value, str | list) else value


def _enough(value: Any, offset: int, room: int) -> Any:
    """All from `offset`, or else so much of it that it cannot fit."""
    return _from(value, offset, offset + max(room, 0) * _MOST_CHARACTERS_A_TOKEN + 1)


def _fit(value: Any, room: int, path: str, cuts: list[Cut], start: int | None = None) -> Any:
    is_top, offset = start is not None, start or 0

    def cost(part: Any) -> int:
        return _cost(part, max(room, 0))

    if (
        not value
        or not isinstance(value, str | list | dict)
        or cost(_enough(value, offset, room)) <= room
    ):
        return _from(value, offset)
    if isinstance(value, dict) and (len(value) - offset) * _LEAST_FOR_A_PART <= room:
        return _shared(_from(value, offset), room, path, cuts)
    low, high = 0, min(len(value) - offset, max(room, 0) * _MOST_CHARACTERS_A_TOKEN)
    while low < high:  # The most whole characters, items or members that fit.
        middle = (low + high + 1) // 2
        fits = cost(_from(value, offset, offset + middle)) <= room
        low, high = (middle, high) if fits else (low, middle - 1)
    kept = _from(value, offset, offset + low)
    if (
        not low
        and not isinstance(value, str)
        and (room >= _LEAST_FOR_A_PART or is_top)
        and room > 0
    ):
        key = next(islice(value, offset, None)) if isinstance(value, dict) else offset
        part, low = _fit(value[key], room - cost(key) - 3, path + pointer([key]), cuts), 1
        kept = {key: part} if isinstance(value, dict) else [part]
    if offset + low < len(value):
        cuts.append({"path": path, "next": offset + low, "of": len(value)})
    return kept


def _shared(members: dict[str, Any], room: int, path: str, cuts: list[Cut]) -> dict[str, Any]:
    """The small ones are kept whole, and the large ones share what is left."""
    costs = {key: _cost({key: each}, room) for key, each in members.items()}
    kept = {}
    for number, key in enumerate(sorted(members, key=costs.__getitem__)):
        share = room // (len(members) - number)
        if costs[key] <= share:
            kept[key] = members[key]
        else:
            kept[key] = _fit(
                members[key], share - tokens(key, room) - 3, path + pointer([key]), cuts
            )
        room -= min(costs[key], share)
    return {key: kept[key] for key in members}
