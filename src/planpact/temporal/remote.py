"""Inside a workflow: the store, the files and the journal, each reached through a chore."""

import asyncio
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from temporalio import workflow
from temporalio.common import RetryPolicy

from planpact.documents.reading import Document
from planpact.documents.values import freeze
from planpact.driver.journalling import Journalling
from planpact.journal.chain import Entry
from planpact.plans.admission import Submission
from planpact.plans.files import NotAvailable, PlanFiles
from planpact.recovery.decisions import Decision
from planpact.recovery.history import History
from planpact.stores.protocol import Claim, Listed, Summary
from planpact.temporal import wire

if TYPE_CHECKING:
    from planpact.driver.family import Lineage

_UNTIL_DONE = RetryPolicy(timedelta(milliseconds=200), maximum_interval=timedelta(seconds=5))
_LINES_A_TASK = 10_000
"""The SDK takes a workflow task of two seconds for a deadlock."""


class Errands:
    """Not local activities: were their workflow task to fail, one could be done with no record."""

    def __init__(self, root: str) -> None:
        self.pending = 0
        self.heartbeat = timedelta(seconds=15)
        self.claim = [root, workflow.info().run_id]
        """A workflow that has been continued thus fences whatever the last one had left to do."""
        self.is_over = False
        self._tasks: set[asyncio.Task[None]] = set()

    async def ask(self, chore: str, **fields: Any) -> Any:
        self.pending += 1
        try:
            text = await workflow.execute_activity(
                wire.CHORE,
                wire.pack(chore=chore, **fields),
                start_to_close_timeout=timedelta(hours=1),
                heartbeat_timeout=self.heartbeat,
                retry_policy=_UNTIL_DONE,
                summary=chore,
            )
        finally:
            self.pending -= 1
        answer = wire.unpack(text)
        if "error" in answer and (error := wire.error_from(*answer["error"])):
            raise error
        return answer["value"]

    def start(self, then: Callable[[Any], None], chore: str, **fields: Any) -> asyncio.Future[None]:
        """Its future is never cancelled: a workflow that is evicted must do nothing more."""
        done: asyncio.Future[None] = asyncio.get_running_loop().create_future()

        async def run() -> None:
            try:
                then(await self.ask(chore, **fields))
            except Exception as error:
                if not self.is_over:
                    done.set_exception(error)
            else:
                if not self.is_over:
                    done.set_result(None)

        if not self.is_over:
            self._tasks.add(task := asyncio.create_task(run()))
            task.add_done_callback(self._tasks.discard)
        return done


class RemoteStore:
    """What resuming, redriving and rolling back read. Commits go through RemoteJournal."""

    def __init__(self, errands: Errands) -> None:
        self._errands = errands
        self._fetched: dict[str, list[str]] = {}
        self._lines = 0

    async def claim(self, claim: Claim) -> None:
        await self._errands.ask("claim", claim=self._errands.claim)

    def release(self, claim: Claim) -> None:
        """The workflow does that as it ends."""

    async def read(self, execution_id: str) -> list[str]:
        if execution_id not in self._fetched:
            self._fetched, self._lines = (
                await self._errands.ask("read", execution_id=execution_id),
                0,
            )
        lines = self._fetched.pop(execution_id)
        if self._lines >= _LINES_A_TASK:
            self._lines = 0
            await workflow.sleep(0.001)
        self._lines += len(lines)
        return lines

    async def find(self, execution_id: str) -> Listed | None:
        found = await self._errands.ask("find", execution_id=execution_id)
        return Listed(Summary._make(found[0]), found[1]) if found else None

    async def decisions(self, root: str) -> list[Decision]:
        return list(map(Decision._make, await self._errands.ask("decisions", root=root)))


class RemoteJournal(Journalling):
    """A worker links and signs the records, so no salt or key is part of what is replayed."""

    def __init__(
        self, submission: Submission, lineage: "Lineage", history: History | None, errands: Errands
    ) -> None:
        super().__init__(submission, lineage, history)
        self._errands = errands

    def _append(self, entries: list[Entry], changed: bool) -> asyncio.Future[None]:
        chain, family = self._chain, self._family

        def stored(answer: Any) -> None:
            chain.length, chain.head = chain.length + len(entries), answer["head"]
            family.take(list(map(Decision._make, answer["decisions"])))

        return self._errands.start(
            stored,
            "commit",
            claim=self._errands.claim,
            summary=list(self.summary),
            changed=changed,
            length=chain.length,
            head=chain.head,
            entries=list(map(list, entries)),
            decided=len(family.decisions),
        )


class RemoteFiles(PlanFiles):
    def __init__(self, workspace: str | None, errands: Errands) -> None:
        self.root, self._errands = Path(workspace) if workspace else None, errands
        self._fetched: dict[str, Any] = {}

    def fetch(self, path: str) -> asyncio.Future[None]:
        return self._errands.start(
            lambda it: self._fetched.update({path: it}), "plan_file", path=path
        )

    def read(self, given: str) -> Document:
        found = self._fetched[given]
        if "plan" not in found:
            raise NotAvailable(found["code"], found["message"])
        return Document(given, freeze(found["plan"]), lambda parts: 1)
