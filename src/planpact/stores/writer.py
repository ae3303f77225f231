"""The thread that has a store's connection.

Appends that come while a commit is under way share the next one. Between them it renews the leases
of the runs that this process owns, and looks for decisions on them.
"""

import asyncio
import itertools
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from planpact.exceptions import PlanpactError, StoreError
from planpact.recovery.decisions import Decision
from planpact.stores.database import Database
from planpact.stores.protocol import Batch, Claim
from planpact.stores.sql import Place

POLL_S = 0.1
QUICK_S = 0.002
_RENEWALS_PER_LEASE = 5


class Shortcut:
    """Tells a caller who waits that its batch is stored. The first end to act counts."""

    __slots__ = ("_is_stored", "_open", "_told")

    def __init__(self) -> None:
        self._open, self._told = threading.Lock(), threading.Lock()
        self._is_stored = False
        self._told.acquire()

    def wait(self) -> bool:
        """False if the answer will come through the future."""
        is_told = self._told.acquire(timeout=QUICK_S) or not self._open.acquire(blocking=False)
        return is_told and self._is_stored

    def tell(self, is_stored: bool) -> bool:
        """False if the answer must go through the future."""
        self._is_stored = is_stored
        if is_waiting := self._open.acquire(blocking=False):
            self._told.release()
        return is_waiting and is_stored


class Job(NamedTuple):
    future: asyncio.Future[Any] | None
    request: Batch | Callable[[Database], Any]
    writes: bool
    shortcut: Shortcut | None = None


class Writer:
    def __init__(self, place: Place) -> None:
        self.place = place
        self.closed = False
        self.is_quick = False
        """Whether its latest work took less than QUICK_S."""
        self.held: dict[str, Claim] = {}
        """By root, in lower case."""
        self._database: Database | None = None
        self._seen: int | None = None
        self._renew_at = 0.0

    def serve(self, queue: SimpleQueue[Job | None]) -> None:
        resting = False
        while not resting:
            try:
                taken = [queue.get(timeout=POLL_S if self.held else None)]
            except Empty:
                taken = []
            while not queue.empty():
                taken.append(queue.get())
            resting = None in taken
            self._serve(list(filter(None, taken)))
            del taken  # While idle, hold nothing that could keep the executor alive.
        if self.closed and self.held:
            self._leave()
        if self._database:
            self._database.close()
            self._database = None
        self.place.rest()

    def claim(self, claim: Claim, database: Database) -> None:
        database.claim(claim)
        if not claim.is_temporals:
            self._hold(claim)

    def release(self, claims: Collection[Claim], database: Database) -> None:
        """If this cannot be written, the leases run out by themselves."""
        held = [each for each in claims if self._drop(each) or each.is_temporals]
        if held:
            database.release(held)

    def _hold(self, claim: Claim) -> None:
        if not self.held:
            self._renew_at = self._next_renewal()
        if earlier := self.held.get(claim.root.lower()):
            earlier.tell(earlier.lost())
        self.held[claim.root.lower()] = claim

    def _drop(self, claim: Claim) -> bool:
        is_held = self.held.get(claim.root.lower()) is claim
        return is_held and bool(self.held.pop(claim.root.lower()))

    def _leave(self) -> None:
        claims = list(self.held.values())
        with suppress(StoreError):
            self.release(claims, self._opened(writes=True))
        for each in claims:
            each.tell(
                StoreError(f"{self.place.name}: the store has been closed; resume {each.root}")
            )

    def _serve(self, jobs: list[Job]) -> None:
        answers: list[tuple[Job, object]] = []
        began_s = time.monotonic()
        if not (
            len(jobs) == 1 and began_s < self._renew_at and (answers := self._quietly(jobs[0]))
        ):
            for is_append, group in itertools.groupby(jobs, lambda job: type(job.request) is Batch):
                for together in [list(group)] if is_append else ([job] for job in group):
                    answers += zip(together, self._outcomes(together), strict=True)
            if self.held:
                self._look_after_claims()  # First, so that a stored cancel comes before any start.
        if jobs:
            self.is_quick = time.monotonic() - began_s < QUICK_S
            self._answer(answers)

    def _quietly(self, job: Job) -> list[tuple[Job, object]]:
        """Most commits only add to a journal. Empty if this one needs more than that."""
        batch, database = job.request, self._database
        if not isinstance(batch, Batch) or batch.summary_changed or not batch.stretch.seq:
            return []
        try:
            is_stored = (
                database and database.sql.writes and database.append_quietly(batch, self._seen or 0)
            )
        except Exception as error:
            return [(job, self._as_store_error(error))]
        return [(job, None)] if is_stored else []

    def _answer(self, answers: list[tuple[Job, object]]) -> None:
        by_loop: dict[asyncio.AbstractEventLoop, list[tuple[asyncio.Future[Any], object]]] = {}
        for job, answer in answers:
            # No answer may overtake a decision.
            is_clear = isinstance(job.request, Batch) and not job.request.claim.news_on_its_way
            if job.shortcut and job.shortcut.tell(answer is None and is_clear):
                continue
            if job.future:
                by_loop.setdefault(job.future.get_loop(), []).append((job.future, answer))
        for loop, theirs in by_loop.items():
            with suppress(RuntimeError):  # The loop has closed, so no one is waiting.
                loop.call_soon_threadsafe(_deliver, theirs)

    def _look_after_claims(self) -> None:
        try:
            self._tell_decisions()
        except Exception as error:  # A run that could not hear of a cancel must not go on.
            for each in list(self.held.values()):
                each.tell(self._as_store_error(error))
        if time.monotonic() >= self._renew_at:
            with suppress(StoreError):  # The lease then runs out, and the fence still holds.
                self._renew()

    def _as_store_error(self, error: Exception) -> StoreError:
        """One for each run, as each adds what it knows."""
        return StoreError(
            str(error) if isinstance(error, StoreError) else f"{self.place.name}: {error!r}"
        )

    def _outcomes(self, jobs: list[Job]) -> list[Any]:
        try:
            database, first = self._opened(writes=jobs[0].writes), jobs[0].request
            if callable(first):
                return [first(database)]
            batches: list[Any] = [job.request for job in jobs]
            refusals = database.append(batches)
        except Exception as error:
            if isinstance(error, PlanpactError) and not isinstance(error, StoreError):
                return [error]
            return [self._as_store_error(error) for _ in jobs]
        for (summary, stretch, claim, *_), refusal in zip(batches, refusals, strict=True):
            if summary.sealed and not summary.root:
                self._drop(claim)
            elif not (refusal or summary.root or stretch.seq or claim.is_temporals):
                self._hold(claim)
        return refusals

    def _opened(self, *, writes: bool) -> Database:
        """A store that is only read is never written, and may be read-only."""
        database = self._database
        if database and (database.sql.writes or (database.sql.has_tables and not writes)):
            return database
        if database:
            database.close()
        self._database, writes = None, writes or not self.place.exists()
        self._database = database = Database(self.place, write=writes)
        if writes and self._seen is None:
            self._seen = database.last_decision()
        return database

    def _tell_decisions(self) -> None:
        by_root: dict[str, list[Decision]] = {}
        for key, root, decision in self._opened(writes=True).decisions_after(self._seen or 0):
            self._seen = key
            by_root.setdefault(root.lower(), []).append(decision)
        for root, decisions in by_root.items():
            if claim := self.held.get(root):
                claim.tell(decisions)

    def _renew(self) -> None:
        self._renew_at = self._next_renewal()
        for lost in self._opened(writes=True).renew(self.held.values()):
            self._drop(lost)
            lost.tell(lost.lost())

    def _next_renewal(self) -> float:
        return time.monotonic() + self.place.terms.lease_ms / 1000 / _RENEWALS_PER_LEASE


def _deliver(answers: list[tuple[asyncio.Future[Any], object]]) -> None:
    for future, answer in answers:
        if future.done():
            continue
        if isinstance(answer, Exception):
            future.set_exception(answer)
        else:
            future.set_result(answer)
