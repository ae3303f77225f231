"""Python names for classes and fields whose own names clash, or have no letters.

A name depends on the names that it competes with, and never on their order in a file.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import count
from typing import NamedTuple

from planpact.contracts.codegen import source

_SYMBOLS = {"+": "plus", "-": "minus", "@": "at", "$": "dollar", "_": "underscore", ".": "dot"}
_SYMBOLS |= {"/": "slash", "#": "hash", "*": "star", "<": "less", ">": "greater", "=": "equals"}


class Wish(NamedTuple):
    """The name that a class would like."""

    name: str
    rank: tuple[bool, ...]
    """Of several classes that want one name, the lowest in rank has it. In a tie, none does."""
    context: list[str]
    """The names of the places that hold it, from the outermost in."""


def class_name(*texts: str) -> str:
    """From the first of `texts` that has a letter or a digit of ASCII, if any has."""
    names = (*map(source.pascal_case, texts), source.pascal_case(_spelt_out(texts[0])))
    return next(filter(None, names), "Unnamed")


def class_names(wishes: Mapping[str, Wish], reserved: Collection[str]) -> dict[str, str]:
    """A name for each key. One that cannot have its wish is named after its context too."""
    rivals = defaultdict(list)
    for at, wish in wishes.items():
        rivals[wish.name + "_" * (wish.name in reserved)].append(at)
    names = {}
    for name, group in rivals.items():
        lowest = min(wishes[at].rank for at in group)
        if len(first := [at for at in group if wishes[at].rank == lowest]) == 1:
            names[first[0]] = name
    taken = {*names.values(), *rivals, *reserved}
    options = {at: _qualified(wish) for at, wish in wishes.items() if at not in names}
    for depth in range(max(map(len, options.values()), default=0)):
        tried = {
            at: each[depth] for at, each in options.items() if at not in names and each[depth:]
        }
        times = Counter(tried.values())
        names |= {at: it for at, it in tried.items() if times[it] == 1 and it not in taken}
        taken |= times.keys()
    for at in sorted(options.keys() - names.keys(), key=_in_natural_order):
        stem = [*options[at], wishes[at].name][0]
        names[at] = next(it for number in count(1) if (it := f"{stem}{number}") not in taken)
        taken.add(names[at])
    return {at: names[at] for at in wishes}


def _qualified(wish: Wish) -> list[str]:
    found = [wish.name]
    for outer in map(source.pascal_case, reversed(wish.context)):
        if not found[-1].startswith(outer):
            found.append(outer if outer.endswith(found[-1]) else outer + found[-1])
    return found[1:]


def _in_natural_order(at: str) -> list[str]:
    return [part.zfill(10) if part.isdecimal() else part for part in at.split("/")]


def field_names(keys: Iterable[str], reserved: Collection[str] = ()) -> dict[str, str]:
    """A distinct name for each of an object's keys."""
    wanted = {key: source.snake_case(key) for key in keys}
    times = Counter(wanted.values())
    names = {
        key: name
        for key, name in wanted.items()
        if name and name not in reserved and (times[name] == 1 or key == name)
    }
    taken = {*names.values(), *reserved}
    for key in sorted(wanted.keys() - names.keys()):
        stem = source.snake_case(_spelt_out(key)) or "empty"
        stem += "_" * (stem in reserved)
        options = (f"{stem.rstrip('_')}_{number}" if number > 1 else stem for number in count(1))
        names[key] = next(each for each in options if each not in taken)
        taken.add(names[key])
    return {key: names[key] for key in wanted}


def _spelt_out(text: str) -> str:
    """With a word for each symbol, but for those that only part two words."""

    def word(found: re.Match[str]) -> str:
        symbol = found[0]
        name = _SYMBOLS.get(symbol) or unicodedata.name(symbol, f"u{ord(symbol):x}")
        return f" {name.lower().removesuffix(' sign')} "

    parted = re.sub(r"(?<=[A-Za-z0-9])[-_. ](?=[A-Za-z0-9])", " ", text)
    return re.sub(r"[^A-Za-z0-9 ]" if parted.strip() else " ", word, parted)
