"""The names in a diff's headers: their quoting, their timestamps and their prefixes."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import takewhile
from typing import NamedTuple

from attrs import evolve

from planpact.steps.file._patch.model import FilePatch, refusal, to_bytes, to_text

_QUOTED = re.compile(r'"((?:[^"\\]|\\[0-3][0-7]{2}|\\[abtnvfr"\\])*)"')
_ESCAPES = dict(zip(b'abtnvfr"\\', b'\a\b\t\n\v\f\r"\\', strict=True))
_TIME = re.compile(r" (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d+)?(?: [-+]\d{4})?)$")
# Beside `a/` and `b/`, those of git's `diff.mnemonicPrefix`.
_GIT_PREFIXES = {f"{letter}/" for letter in "abciow12"}


class Label(NamedTuple):
    """What follows `---` or `+++`."""

    name: str | None
    """None for `/dev/null`."""
    time: str

    @property
    def is_at_epoch(self) -> bool:
        """Which is how `diff -N` marks the side where a file is missing."""
        try:
            moment = datetime.fromisoformat(re.sub(r" (?=[-+])", "", self.time))
        except ValueError:
            return False
        return moment == datetime.fromisoformat(
            "1970-01-01T00:00Z" if moment.tzinfo else "19700101"
        )


def unquoted(name: str) -> str:
    def byte(escape: re.Match[bytes]) -> bytes:
        return bytes([_ESCAPES.get(escape[1][0]) or int(escape[1], 8)])

    quoted = _QUOTED.fullmatch(name)
    return to_text(re.sub(rb"\\([0-7]{3}|.)", byte, to_bytes(quoted[1]))) if quoted else name


def label(text: str) -> Label:
    name, tab, time = text.partition("\t")
    if not tab and (found := _TIME.search(text)):  # A terminal turns the tab into spaces.
        name, time = text[: found.start()].rstrip(" "), found[1]
    return Label(None if name == "/dev/null" else unquoted(name), time)


def git_names(text: str) -> Iterator[tuple[str, str]]:
    """Each way to read the two names after `diff --git`, which quotes no space."""
    for space in re.finditer(" ", text):
        yield unquoted(text[: space.start()]), unquoted(text[space.end() :])


def are_one_file(old: str, new: str) -> bool:
    return old == new or old.partition("/")[2] == new.partition("/")[2] != ""


class Named(NamedTuple):
    """A patch whose names still have their prefixes."""

    patch: FilePatch
    prefixes: tuple[str, str] | None
    """Where its own headers show what they are."""


def prefixes_of(old: str, new: str) -> tuple[str, str]:
    """Git's, or else the two folders that were compared: all that comes before a shared ending."""
    if old[:2] != new[:2] and {old[:2], new[:2]} <= _GIT_PREFIXES:
        return old[:2], new[:2]
    pairs = zip(reversed(old.split("/")), reversed(new.split("/")), strict=False)
    shared = "/".join(part for part, _ in takewhile(lambda it: it[0] == it[1], pairs))
    return (old[: -len(shared)], new[: -len(shared)]) if shared else ("", "")


def stripped(named: Sequence[Named], strip: int | None) -> list[FilePatch]:
    """A file with one name, beside `/dev/null`, is taken to have the prefixes of the others."""
    usual = next((each.prefixes for each in named if each.prefixes), ("a/", "b/"))

    def short(name: str | None, prefix: str, patch: FilePatch) -> str | None:
        if not name or strip is None:
            return name and name.removeprefix(prefix)
        parts = re.split("/+", name)
        if strip >= len(parts):
            reason = f"strip is {strip}, which leaves nothing of its name"
            raise refusal("PATCH_INVALID", reason, patch.patch_line, name)
        return "/".join(parts[strip:])

    return [
        evolve(
            patch,
            old=short(patch.old, (own or usual)[0], patch),
            new=short(patch.new, (own or usual)[1], patch),
        )
        for patch, own in named
    ]
