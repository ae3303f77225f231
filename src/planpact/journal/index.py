"""Writing the index of a store's runs (JRN-18). It is a chain, like a journal."""

import uuid
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from planpact.journal.records import FORMAT, Chain, Entry
from planpact.journal.signing import Signer


class Head(NamedTuple):
    """How far one journal has come."""

    execution_id: str
    records: int
    head: str
    status: str | None
    pruned_at: int | None = None


def index_lines(heads: Iterable[Head], at: int, signer: Signer | None) -> Iterator[str]:
    """`at` is a time before the store was read."""
    chain = Chain(name := str(uuid.uuid4()), signer=signer)
    yield chain.link([Entry.of(at, "index", {"format": FORMAT})]).text
    for chain.execution_id, records, head, status, pruned_at in heads:
        fields = {"records": records, "head": head, "status": status}
        fields |= {} if pruned_at is None else {"pruned_at": pruned_at}
        yield chain.link([Entry.of(at, "run", fields)]).text
    chain.execution_id = name
    yield chain.link([Entry.of(at, "seal", {"status": "index"})]).text
