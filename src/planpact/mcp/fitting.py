"""Cutting JSON down to a number of tokens, with an account of each cut."""

import json
import re
from collections.abc import Callable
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


def fitted(
    value: Any, budget: int, keep: Callable[[], str], path: str = "", offset: int = 0
) -> dict[str, Any]:
    """`value`, from `offset`. If it must be cut, `keep` gives a handle for the rest."""
    whole = {"result": _from(value, offset)}
    if tokens(dumped(whole), budget) <= budget:
        return whole
    handle, room = keep(), budget - _TOKENS_A_CUT
    while True:
        cuts: list[Cut] = []
        answer = {
            "result": _fit(value, room, path, cuts, offset),
            "omitted": cuts,
            "handle": handle,
        }
        if (over := tokens(dumped(answer), 4 * budget) - budget) <= 0 or room <= 0:
            return answer
        room -= min(max(over // 2, room // 20, 1), room // 4 + 1)


def _from(value: Any, offset: int, end: int | None = None) -> Any:
    if isinstance(value, dict):
        return dict(list(value.items())[offset:end])
    return value[offset:end] if isinstance(value, str | list) else value


def _fit(value: Any, room: int, path: str, cuts: list[Cut], start: int | None = None) -> Any:
    is_top, offset = start is not None, start or 0

    def cost(part: Any) -> int:
        return tokens(dumped(part), max(room, 0))

    if not value or not isinstance(value, str | list | dict) or cost(_from(value, offset)) <= room:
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
        (key, first), *_ = _from(value, offset).items() if kept == {} else [(offset, value[offset])]
        part, low = _fit(first, room - cost(key) - 3, path + pointer([key]), cuts), 1
        kept = {key: part} if isinstance(value, dict) else [part]
    if offset + low < len(value):
        cuts.append({"path": path, "next": offset + low, "of": len(value)})
    return kept


def _shared(members: dict[str, Any], room: int, path: str, cuts: list[Cut]) -> dict[str, Any]:
    """The small ones are kept whole, and the large ones share what is left."""
    costs = {key: tokens(dumped({key: each}), room) for key, each in members.items()}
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
