"""What the driver needs of a store."""

import asyncio
import os
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, Protocol

from planpact.exceptions import ExecutionOwned, PlanpactError, UsageError
from planpact.journal.chain import Stretch
from planpact.plans.limits import Limits
from planpact.recovery.decisions import Decision


class Terms(NamedTuple):
    """How a process uses a store that others may share."""

    synchronous: Literal["FULL", "NORMAL"]
    lease_ms: int
    wait_ms: int

    @classmethod
    def of(cls, limits: Limits, synchronous: object = "FULL") -> "Terms":
        if synchronous not in ("FULL", "NORMAL"):
            raise UsageError(f'synchronous is "FULL" or "NORMAL", not {synchronous!r}')
        # SQLite counts its wait in 32 bits.
        times_ms = (min(each, 2**31 - 1) for each in (limits.lease_ms, limits.store_wait_ms))
        return cls("FULL" if synchronous == "FULL" else "NORMAL", *times_ms)


USUAL_TERMS = Terms.of(Limits())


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
    state: str | None = None
    """Of its machine."""
    parent_execution_id: str | None = None
    root: str | None = None
    """Of a child or a rollback: the execution that was submitted, whose owner runs it."""
    redrives: str | None = None
    is_rollback: bool = False
    sealed: bool = False


class Listed(NamedTuple):
    summary: Summary
    owned: bool
    """Whether a live owner has it, or its root."""


class Claim:
    """One owner's hold on a root execution and its descendants.

    The store calls `tell`, on any thread, with new decisions, or with why the hold has ended.
    """

    __slots__ = ("is_temporals", "news_on_its_way", "root", "tell", "token")

    def __init__(self, root: str, tell: Callable[[Sequence[Decision] | PlanpactError], None]):
        self.root = root
        self.tell = tell
        self.news_on_its_way: list[None] = []
        """Kept by `tell`: an entry for each that has yet to reach the owner's event loop."""
        self.is_temporals = False
        """A workflow's claim has no lease: Temporal sees to it that some worker goes on."""
        self.token = os.urandom(16).hex()

    def lost(self) -> ExecutionOwned:
        return ExecutionOwned(
            f"execution {self.root} was taken over by another owner, so this one has stopped"
        )


class Batch(NamedTuple):
    summary: Summary
    stretch: Stretch
    claim: Claim
    summary_changed: bool = True
    is_alone: bool = False
    """No other run is on its event loop, which can therefore wait a moment for the store."""


def already_redriven(execution_id: str, successor: str) -> UsageError:
    return UsageError(f"execution {execution_id} has already been redriven, as {successor}")


def was_pruned(execution_id: str) -> UsageError:
    return UsageError(f"execution {execution_id} has been pruned: its journal is no longer held")


class Store(Protocol):
    def append(self, batch: Batch) -> asyncio.Future[None] | None:
        """Stores all of the records or none, and the summary with them, if the claim still holds.

        Returns None if that is already done, and otherwise a future. A root's record 0 takes the
        claim, and its seal ends it. Any decision stored before is told before the future is done.
        Raises, at once or through the future: DuplicateExecution, ExecutionOwned, StoreError, or
        UsageError for a second successor.
        """

    async def claim(self, claim: Claim) -> None:
        """Takes over a stored root. Raises ExecutionOwned if it has a live owner."""

    def release(self, claim: Claim) -> None:
        """Takes effect before whatever is asked of the store next. Safe to repeat."""

    async def read(self, execution_id: str) -> list[str]:
        """The journal's lines so far; empty if the store does not hold it."""

    async def find(self, execution_id: str) -> Listed | None: ...

    async def listing(self, *, sealed: bool | None = None) -> list[Listed]:
        """The newest first, and no rollback."""

    async def decide(self, root: str, decisions: Sequence[Decision]) -> list[Decision]:
        """For each, the one that stands: itself, or an earlier answer to the same question."""

    async def decisions(self, root: str) -> list[Decision]: ...

    def close(self) -> None:
        """Ends every claim. Safe to repeat, and to call from any thread."""
