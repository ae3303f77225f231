"""What the driver needs of a store."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from planpact.journal.chain import Record


class Summary(NamedTuple):
    """An execution's line in a store's index. The journal is the authority."""

    execution_id: str
    plan_id: str | None
    name: str | None
    started_at: int
    steps_total: int
    status: str | None = None
    """The outcome, once the result is committed."""
    completed_at: int | None = None
    steps_executed: int | None = None
    error_code: str | None = None
    plan_state: str | None = None
    sealed: bool = False


class Store(Protocol):
    def append(self, summary: Summary, records: Sequence[Record]) -> asyncio.Future[None] | None:
        """Stores all of the records or none, and the summary with them.

        Returns None if that is already done, and otherwise a future. Record 0 opens a journal.
        Raises, at once or through the future, DuplicateExecution or StoreError.
        """

    async def read(self, execution_id: str) -> list[Record]:
        """The journal so far; empty if the store does not hold it."""

    def close(self) -> None:
        """Safe to repeat, and to call from any thread."""
