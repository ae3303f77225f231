"""Linking entries into a hash chain. `specs/journal.md` defines the format."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

from planpact.documents.values import compact
from planpact.journal.signing import Signer

FORMAT = 1

_SALTS_AT_ONCE = 32
_ENDING = re.compile(
    r'(?:"body_digest":"(?P<digest>\w{64})",)?"prev":(?P<prev>null|"\w{64}")'
    r'(?P<detached>,"hash":"(?P<hash>\w{64})")(?:,"salt":"(?P<salt>\w{32})","body":|\}$)'
)
_ENDING_LENGTH = len('"body_digest":"",') + 64


class Entry(NamedTuple):
    """Something to record. Users' data goes in `body`, never in `members`."""

    at: int
    kind: str
    members: str
    """What the kind adds to the envelope, as compact text with no braces. Never empty."""
    body: Mapping[str, Any] | None = None

    @classmethod
    def of(
        cls, at: int, kind: str, fields: Mapping[str, Any], body: Mapping[str, Any] | None = None
    ) -> "Entry":
        return cls(at, kind, compact(fields)[1:-1], body)

    @property
    def fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = json.loads(f"{{{self.members}}}")
        return fields


class Stretch(NamedTuple):
    """Records that follow each other, and are stored together."""

    seq: int
    """That of the first."""
    length: int
    head: str
    """The hash of the last."""
    text: str
    """A line for each, with a newline between."""


class Chain:
    """The writing end of one journal."""

    __slots__ = ("_salts", "execution_id", "head", "length", "signer")

    def __init__(
        self,
        execution_id: str,
        length: int = 0,
        head: str | None = None,
        signer: Signer | None = None,
    ) -> None:
        self.execution_id = execution_id
        self.length = length
        self.head = head
        self.signer = signer
        self._salts: list[str] = []

    def link(self, entries: Sequence[Entry]) -> Stretch:
        """Ids and kinds need no escaping, so each line is put together as text."""
        first = seq = self.length
        name, head, salts, lines = self.execution_id, self.head, self._salts, []
        for entry in entries:
            at, kind, members, body = entry
            prev = f'"{head}"' if head else "null"
            if kind == "seal" and self.signer:
                sealed = {"execution_id": name, "seq": seq, "at": at, "prev": head, **entry.fields}
                members += f",{compact(self.signer.members(sealed))[1:-1]}"
            start = f'{{"seq":{seq},"execution_id":"{name}","at":{at},"kind":"{kind}",{members}'
            if body is None:
                envelope = f'{start},"prev":{prev}'
                head = sha256(f"{envelope}}}".encode()).hexdigest()
                lines.append(f'{envelope},"hash":"{head}"}}')
            else:
                if not salts:
                    salts += os.urandom(16 * _SALTS_AT_ONCE).hex(" ", 16).split()
                salt, text = salts.pop(), compact(body)
                digest = sha256((salt + text).encode()).hexdigest()
                envelope = f'{start},"body_digest":"{digest}","prev":{prev}'
                head = sha256(f"{envelope}}}".encode()).hexdigest()
                lines.append(f'{envelope},"hash":"{head}","salt":"{salt}","body":{text}}}')
            seq += 1
        self.length, self.head = seq, head
        return Stretch(first, len(lines), str(head), "\n".join(lines))


def _ending(line: str) -> re.Match[str] | None:
    """Where the envelope of a run's record ends. No member before that is called prev."""
    return _ENDING.search(line, max(0, line.find('"prev":') - _ENDING_LENGTH))


def withheld(line: str) -> str:
    """The record without its body. Of a line that is damaged, nothing is given away."""
    found = _ending(line)
    return line[: found.end("detached")] + "}" if found else "(damaged)"


def first_break(lines: Iterable[str]) -> int | None:
    """The position of the first record that does not belong in the chain, or lacks its body."""
    prev = "null"
    for position, line in enumerate(lines):
        found = _ending(line)
        if found is None or found["prev"] != prev:
            return position
        envelope, head, salt = line[: found.start("detached")], found["hash"], found["salt"]
        digest = salt and sha256(f"{salt}{line[found.end() : -1]}".encode()).hexdigest()
        is_whole = digest == found["digest"] and line.endswith("}")
        if not is_whole or sha256(f"{envelope}}}".encode()).hexdigest() != head:
            return position
        prev = f'"{head}"'
    return None
