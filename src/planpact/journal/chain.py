"""Linking entries into a hash chain. `specs/journal.md` defines the format."""

import json
import os
from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import Any, NamedTuple

from planpact.documents.values import compact
from planpact.journal.signing import Signer

FORMAT = 1


class Entry(NamedTuple):
    """Something to record. Users' data goes in `body`, never in `fields`."""

    at: int
    kind: str
    fields: Mapping[str, Any]
    body: Mapping[str, Any] | None = None


class Record(NamedTuple):
    """An entry in its place in a chain, as the exact text that was hashed."""

    seq: int
    envelope: str
    hash: str
    salt: str | None
    body: str | None

    def line(self) -> str:
        """The record as one line of JSON."""
        detachable = "" if self.body is None else f',"salt":"{self.salt}","body":{self.body}'
        return f'{self.envelope[:-1]},"hash":"{self.hash}"{detachable}}}'

    def withheld(self) -> "Record":
        return self._replace(salt=None, body=None)

    def to_dict(self) -> dict[str, Any]:
        document: dict[str, Any] = json.loads(self.line())
        return document


class Chain:
    """The writing end of one journal."""

    __slots__ = ("execution_id", "head", "length", "signer")

    def __init__(
        self,
        execution_id: str,
        length: int = 0,
        head: str | None = None,
        signer: Signer | None = None,
    ) -> None:
        self.signer = signer
        self.execution_id = execution_id
        self.length = length
        self.head = head

    def link(self, entry: Entry) -> Record:
        envelope = {
            "seq": self.length,
            "execution_id": self.execution_id,
            "at": entry.at,
            "kind": entry.kind,
            **entry.fields,
        }
        salt = body = None
        if entry.body is not None:
            salt, body = os.urandom(16).hex(), compact(entry.body)
            envelope["body_digest"] = sha256((salt + body).encode()).hexdigest()
        if self.signer and entry.kind == "seal":
            envelope |= self.signer.members({**envelope, "prev": self.head})
        envelope["prev"] = self.head
        text = compact(envelope)
        record = Record(self.length, text, sha256(text.encode()).hexdigest(), salt, body)
        self.length += 1
        self.head = record.hash
        return record


def first_break(records: Iterable[Record]) -> int | None:
    """The position of the first record that does not belong in the chain."""
    head = None
    for position, record in enumerate(records):
        ending = f'"prev":{compact(head)}}}'
        if record.body is not None:
            body_digest = sha256(f"{record.salt}{record.body}".encode()).hexdigest()
            ending = f'"body_digest":"{body_digest}",{ending}'
        envelope, head = str(record.envelope), record.hash
        if not envelope.endswith(ending) or sha256(envelope.encode()).hexdigest() != head:
            return position
    return None
