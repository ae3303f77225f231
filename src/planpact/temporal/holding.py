"""Large values stay in the store, and the history has only their digests."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Self

from temporalio.api.common.v1 import Payload
from temporalio.converter import PayloadCodec, SerializationContext, WithSerializationContext

from planpact.exceptions import UsageError
from planpact.stores.database import Database
from planpact.stores.shared import SharedStore
from planpact.temporal import wire

MAX_INLINE_BYTES = 4000
_HELD, _JSON = b"planpact/held", b"json/plain"


async def hold(store: SharedStore, root: str, value: str) -> str:
    """Returns its digest. It is kept until the run is pruned."""
    digest = sha256(value.encode()).hexdigest()
    statement = "INSERT INTO held_values VALUES (?, ?, ?) ON CONFLICT DO NOTHING"

    def write(database: Database) -> None:
        database.sql.surely(lambda: database.sql.write(statement, root.lower(), digest, value))

    await store.ask(write, writes=True)
    return digest


async def held(store: SharedStore, root: str, digest: str) -> str:
    query = "SELECT value FROM held_values WHERE root = ? AND digest = ?"
    for (value,) in await store.ask(lambda it: list(it.sql.select(query, root.lower(), digest))):
        return str(value)
    raise UsageError(
        f"a value of execution {root} is not in the store: its client and all of its workers must "
        "have the same one"
    )


class Holding(PayloadCodec, WithSerializationContext):
    """`outer` is the codec that the host's own client has, such as one that encrypts."""

    def __init__(self, store: SharedStore, outer: PayloadCodec | None, root: str = "") -> None:
        self._store, self._outer, self._root = store, outer, root

    def with_context(self, context: SerializationContext) -> Self:
        outer = self._outer
        if isinstance(outer, WithSerializationContext):
            outer = outer.with_context(context)
        return type(self)(
            self._store, outer, wire.root_of(getattr(context, "workflow_id", None) or "")
        )

    async def encode(self, payloads: Sequence[Payload]) -> list[Payload]:
        small = [await self._small(each) for each in payloads]
        return await self._outer.encode(small) if self._outer else small

    async def _small(self, payload: Payload) -> Payload:
        if len(payload.data) <= MAX_INLINE_BYTES or payload.metadata.get("encoding") != _JSON:
            return payload
        digest = await hold(self._store, self._root, payload.data.decode())
        return Payload(metadata={"encoding": _HELD}, data=f"{self._root} {digest}".encode())

    async def decode(self, payloads: Sequence[Payload]) -> list[Payload]:
        small = await self._outer.decode(payloads) if self._outer else payloads
        return [await self._whole(each) for each in small]

    async def _whole(self, payload: Payload) -> Payload:
        if payload.metadata.get("encoding") != _HELD:
            return payload
        value = await held(self._store, *payload.data.decode().split(" "))
        return Payload(metadata={"encoding": _JSON}, data=value.encode())
