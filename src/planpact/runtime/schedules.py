"""Starting the runs of a store's schedules: one for each due time, however many workers do it.

A time goes through three commits:

1. It is taken. One transaction, which is alone, moves the schedule on to its next time, chooses the
   run's id and revision, and notes them as pending. So only one worker takes a time.
2. The run is submitted, with that id.
3. The note is removed. Until then, no later time of that schedule is taken.

If a note is still there after a moment, any worker does 2 and 3 again. A store never gives an id
twice, not even after pruning. So a worker that dies or stalls neither loses a run nor repeats one.
"""

import asyncio
import json
import uuid
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from hashlib import sha256
from logging import INFO, WARNING
from typing import Any, NamedTuple, TypeVar

from attrs import evolve

from planpact.actions.declaration import EXECUTE_PLAN
from planpact.actions.outcomes import describe
from planpact.documents.problems import shorten
from planpact.exceptions import DuplicateExecution, InvalidDocument, PlanpactError, UsageError
from planpact.plans.context import ExecutionContext
from planpact.plans.copies import Application
from planpact.plans.files import PlanFiles
from planpact.plans.limits import Limits
from planpact.runtime.clock import Clock
from planpact.runtime.cron import Cron
from planpact.runtime.execution import Host
from planpact.runtime.serving import LOG, Chore
from planpact.runtime.submitting import enqueue
from planpact.stores import listing, schedules
from planpact.stores.database import Database
from planpact.stores.schedules import ScheduleRow
from planpact.stores.shared import SharedStore
from planpact.stores.sql import Sql

T = TypeVar("T")

GRACE_MS = 10_000
"""A time is missed if no worker has taken it within this."""
MAX_CATCH_UP = 100
_RETRY_MS = 1000
_AT_ONCE = 64
_MAX_ID_IN_KEY = 200
_NO_LIMITS = Limits(max_steps=2**62, max_depth=2**62, max_parallel=2**62)
_REVISION = "SELECT plan, digest FROM revisions WHERE name = ? AND revision = ?"
_UNCOUNT = "DELETE FROM revision_runs WHERE name = ? AND revision = ? AND execution_id = ?"
_NOT_PENDING: Mapping[str, Any] = dict.fromkeys(
    ("retry_at", "pending_at", "pending_run", "pending_revision")
)


class _Taken(NamedTuple):
    row: ScheduleRow
    plan: str | None
    """None if its revision is damaged or gone."""


class _Outcome(NamedTuple):
    row: ScheduleRow
    problem: str | None = None
    may_pass: bool = False
    run: str | None = None
    """Not the pending one, if someone has given that time's key to the same plan before."""


def schedule_chores(host: Host) -> list[Chore]:
    """Empty for a store in memory."""
    if not isinstance(host.store, SharedStore):
        return []
    firing = _Firing(host.store, host)
    return [Chore("the firing of schedules", firing.fire_or_wait, 0)]


async def _enqueue(host: Host, plan: Mapping[str, Any], context: ExecutionContext) -> str:
    """Any worker may be the one, so nothing of its own counts. Its taker judges the run."""
    bare = host._replace(
        actions={EXECUTE_PLAN.name: EXECUTE_PLAN}, files=PlanFiles(None), limits=_NO_LIMITS
    )
    return await enqueue(bare, Application.of(plan, context))


class _Firing:
    def __init__(self, store: SharedStore, host: Host) -> None:
        self._store, self._submit = store, partial(_enqueue, host)

    async def fire_or_wait(self) -> None:
        """Every due time is a whole second. So it is enough to look at the start of each, even for
        a schedule that another process has just made, or after the clock has been set.
        """
        now_ms = int(Clock().now())
        if not await self._store.ask(lambda it: schedules.due(it.sql, now_ms, 1), writes=True):
            left_ms = (now_ms // 1000 + 1) * 1000 - Clock().now()
            await asyncio.sleep(min(left_ms, 1000) / 1000)
        elif taken := await self._change(lambda it: it.take_due()):
            outcomes = await asyncio.gather(*map(self._submitted, taken))
            await self._change(lambda it: it.conclude(outcomes))

    async def _change(self, work: Callable[["_Transaction"], T]) -> T:
        now_ms = int(Clock().now())

        def attempt(database: Database) -> tuple[T, _Transaction]:
            with database.sql.writing():
                return work(transaction := _Transaction(database.sql, now_ms)), transaction

        answer, done = await self._store.ask(
            lambda it: it.sql.with_retry(partial(attempt, it)), writes=True
        )
        for level, schedule_id, message in done.to_log:
            LOG.log(level, "schedule %r %s", schedule_id, message)
        return answer

    async def _submitted(self, taken: _Taken) -> _Outcome:
        """A refusal ends that time. After any other error, it is submitted again."""
        row, text = taken
        revision = f"revision {row.pending_revision} of plan {row.name!r}"
        if text is None:
            return _Outcome(row, f"{revision} is damaged or gone")
        try:
            run = await self._submit(plan := json.loads(text), _context_of(row, plan))
        except DuplicateExecution as error:
            if (run := error.execution_id) != row.pending_run:
                return _Outcome(row, str(error))
        except (InvalidDocument, UsageError) as error:
            return _Outcome(row, f"{revision} is refused: {'; '.join(str(error).splitlines())}")
        except Exception as error:
            said = str(error) if isinstance(error, PlanpactError) else describe(error)
            return _Outcome(row, f"its run will be submitted again: {said}", may_pass=True)
        return _Outcome(row, run=run.lower())


class _Transaction:
    def __init__(self, sql: Sql, now_ms: int) -> None:
        self._sql, self._now_ms = sql, now_ms
        self.to_log: list[tuple[int, str, str]] = []
        """For after the commit."""

    def take_due(self) -> list[_Taken]:
        taken = []
        for row in schedules.due(self._sql, self._now_ms, _AT_ONCE):
            try:
                row = row if row.pending_run else self._moved_on(row._replace(retry_at=None))
            except UsageError as error:  # Another worker may know its time zone.
                row = self._with_problem(row, str(error))._replace(retry_at=self._retry_at())
            if row.pending_run:
                row = row._replace(retry_at=self._retry_at())
                taken.append(_Taken(row, self._plan_of(row)))
            schedules.put(self._sql, row)
        return taken

    def _retry_at(self) -> int:
        return self._now_ms + _RETRY_MS

    def _moved_on(self, row: ScheduleRow) -> ScheduleRow:
        sql, cron, now_ms = self._sql, Cron(row.cron, row.timezone), self._now_ms
        if problem := schedules.why_inactive(sql, row.name):
            return self._with_problem(row, problem)._replace(next_at=cron.after(now_ms))
        if (at := _first_to_run(row, cron, now_ms)) > row.next_at:
            said = f"missed its times from {_iso(row.next_at)}, and goes on from {_iso(at)}"
            self.to_log.append((WARNING, row.schedule_id, said))
        if at > now_ms:
            return row._replace(next_at=at)
        if row.overlap == "skip" and row.last_run and listing.unfinished(sql, [row.last_run]):
            said = f"skips {_iso(at)}, as execution {row.last_run} has not ended"
            self.to_log.append((INFO, row.schedule_id, said))
            return row._replace(next_at=cron.after(at))
        next_at, run = cron.after(at), str(uuid.uuid4())
        ((revision,),) = sql.select("SELECT max(revision) FROM revisions WHERE name = ?", row.name)
        if revision is not None:  # All that the catalogue's contract does for an active plan's run.
            sql.write("INSERT INTO revision_runs VALUES (?, ?, ?)", row.name, revision, run)
        return row._replace(
            next_at=next_at, pending_at=at, pending_run=run, pending_revision=revision
        )

    def _plan_of(self, row: ScheduleRow) -> str | None:
        for text, digest in list(self._sql.select(_REVISION, row.name, row.pending_revision)):
            if isinstance(text, str) and sha256(text.encode()).hexdigest() == digest:
                return text
        return None

    def conclude(self, outcomes: Sequence[_Outcome]) -> None:
        """Less those that another worker has concluded, and those that are unscheduled."""
        for taken, problem, may_pass, run in outcomes:
            row = schedules.get(self._sql, taken.schedule_id)
            if row is None or row.pending_run != taken.pending_run:
                continue
            if run:
                row = row._replace(last_at=row.pending_at, last_run=run)
            if run != row.pending_run and not may_pass:
                self._sql.write(_UNCOUNT, row.name, row.pending_revision, row.pending_run)
            row = self._with_problem(row, problem)
            schedules.put(self._sql, row if may_pass else row._replace(**_NOT_PENDING))

    def _with_problem(self, row: ScheduleRow, problem: str | None) -> ScheduleRow:
        """Only a change is logged, so of all the workers one says it, once."""
        problem = problem and shorten(problem, 2000)
        if problem != row.problem:
            said = f"cannot start its runs: {problem}" if problem else "starts its runs again"
            self.to_log.append((WARNING, row.schedule_id, said))
        return row._replace(problem=problem)


def _first_to_run(row: ScheduleRow, cron: Cron, now_ms: int) -> int:
    """Its next time, less the missed ones that get no run. That may be one that is yet to come."""
    if row.next_at >= now_ms - GRACE_MS:
        return row.next_at
    if row.missed == "all":
        return cron.first_of_the_last(MAX_CATCH_UP, row.next_at, now_ms)
    not_missed = cron.after(now_ms - GRACE_MS - 1)
    if row.missed == "skip" or not_missed <= now_ms:
        return not_missed
    return cron.first_of_the_last(1, row.next_at, now_ms)


def _context_of(row: ScheduleRow, plan: Mapping[str, Any]) -> ExecutionContext:
    time, own = _iso(row.pending_at or 0), row.schedule_id
    short = own if len(own) <= _MAX_ID_IN_KEY else sha256(own.encode()).hexdigest()
    context = ExecutionContext.new(
        plan,
        inputs=json.loads(row.inputs) or None,
        key=f"schedule:{short}:{time}",
        labels={"schedule": own, "scheduled_for": time},
    )
    return evolve(context, execution_id=str(row.pending_run))


def _iso(at: int) -> str:
    return f"{datetime.fromtimestamp(at // 1000, UTC):%Y-%m-%dT%H:%M:%SZ}"
