"""What can be asked of stored runs, or decided about them, without owning them."""

from typing import Any, cast, get_args

from planpact.driver.clock import Clock
from planpact.exceptions import UsageError
from planpact.plans.admission import Submission
from planpact.plans.result import PlanResult
from planpact.recovery import deciding
from planpact.recovery.decisions import Verdict
from planpact.recovery.history import DamagedJournal, read_family
from planpact.recovery.status import ExecutionStatus, StatusName, status_of
from planpact.stores.protocol import Listed, Store, Summary

_UNFINISHED = ("running", "waiting", "interrupted")


class Desk:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def find(self, execution_id: object) -> Listed:
        is_id = isinstance(execution_id, str) and execution_id.isascii()
        if found := is_id and await self._store.find(cast(str, execution_id)):
            return found
        raise UsageError(f"the store holds no execution {execution_id!r}")

    async def status(self, execution_id: str, clock: Clock | None = None) -> ExecutionStatus:
        return await self._status(await self.find(execution_id), clock or Clock())

    async def listing(self, status: str | None = None) -> list[tuple[Summary, ExecutionStatus]]:
        if status not in (None, *get_args(StatusName)):
            raise UsageError(
                f"a status is one of {', '.join(get_args(StatusName))}, not {status!r}"
            )
        listed = await self._store.listing(
            sealed=None if status is None else status not in _UNFINISHED
        )
        clock = Clock()
        found = [(each.summary, await self._status(each, clock, briefly=True)) for each in listed]
        return [each for each in found if status in (None, each[1].status)]

    async def _status(
        self, listed: Listed, clock: Clock, *, briefly: bool = False
    ) -> ExecutionStatus:
        """`briefly` leaves out the waits of a run that is under way, and so reads no journal."""
        summary, owned = listed
        name: Any = summary.status if summary.sealed else "running" if owned else "interrupted"
        about = summary.name, summary.started_at, summary.parent_execution_id
        if summary.sealed or (briefly and summary.state not in ("waiting", "rolling_back")):
            return ExecutionStatus(summary.execution_id, name, *about)
        decisions = await self._store.decisions(summary.root or summary.execution_id)
        try:
            histories = await read_family(self._store.read, summary.execution_id)
        except DamagedJournal:
            if not briefly:
                raise
            # It must not hide the other runs. Asking after it, or resuming it, says what is wrong.
            return ExecutionStatus(summary.execution_id, name, *about)
        history = histories[summary.execution_id]
        if history.sealed and history.result:  # It has ended since.
            return ExecutionStatus(summary.execution_id, history.result["status"], *about)
        name, waits = status_of(histories, decisions, owned=owned, now_ms=clock.now())
        return ExecutionStatus(summary.execution_id, name, *about, waits)

    @staticmethod
    def status_of_result(submission: Submission, result: PlanResult) -> ExecutionStatus:
        """A refusal may not have been stored."""
        plan, context = submission.recorded["plan"], submission.recorded["context"]
        name = plan.get("name") if isinstance(plan, dict) else None
        started_at = result.completed_at - result.duration_ms
        parent = context.get("parent_execution_id")
        return ExecutionStatus(result.execution_id, result.status.value, name, started_at, parent)

    async def decide(
        self,
        execution_id: str,
        step: str,
        verdict: Verdict,
        by: object,
        reason: object,
        output: Any = None,
    ) -> list[str]:
        summary = (await self.find(execution_id)).summary
        root = summary.root or summary.execution_id
        histories = await read_family(self._store.read, summary.execution_id)
        earlier = await self._store.decisions(root)
        asked = deciding.asking(verdict, Clock().now(), by, reason, output)
        decisions = deciding.decisions_on(histories, earlier, str(step), asked)
        standing = await self._store.decide(root, list(decisions.values())) if decisions else []
        for path, each in zip(decisions, standing, strict=True):  # Someone may have been quicker.
            deciding.check_agrees(path, asked, each)
        return [
            path for path, each in zip(decisions, standing, strict=True) if each[4:8] == asked[4:8]
        ]

    async def cancel(self, execution_id: str, by: object, reason: object) -> bool:
        asked = deciding.asking("cancel", Clock().now(), by, reason)
        summary = await self.root(execution_id, "cancel")
        if summary.status is None:
            name = summary.execution_id
            await self._store.decide(name, [asked._replace(execution_id=name)])
        return summary.status is None

    async def root(self, execution_id: str, verb: str) -> Summary:
        summary = (await self.find(execution_id)).summary
        if summary.root:
            raise UsageError(f"execution {execution_id} is part of {summary.root}: {verb} that one")
        return summary
