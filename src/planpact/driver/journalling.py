"""One run's commits: its records, linked, with its line in the store's index."""

import asyncio
from typing import TYPE_CHECKING

from planpact.journal.chain import Chain, Entry
from planpact.plans.admission import Submission
from planpact.plans.result import PlanResult
from planpact.recovery.history import History
from planpact.scheduler import messages
from planpact.stores.protocol import Batch, Summary

if TYPE_CHECKING:
    from planpact.driver.family import Lineage


class Journalling:
    def __init__(self, submission: Submission, lineage: "Lineage", history: History | None) -> None:
        self._family = family = lineage.family
        document, last = submission.recorded["plan"], history and history.records[-1]
        name = document.get("name") if isinstance(document, dict) else None
        parent = submission.recorded["context"].get("parent_execution_id")
        self.summary = Summary(
            execution_id=submission.execution_id,
            plan_id=submission.plan_id if isinstance(submission.plan_id, str) else None,
            name=name[:255] if isinstance(name, str) else None,
            started_at=history.opened["at"] if history else int(family.clock.now()),
            steps_total=submission.steps_total,
            state=history.state if history else None,
            parent_execution_id=parent if isinstance(parent, str) else None,
            root=None if lineage.is_root else family.claim.root,
            redrives=lineage.setting.redrives,
            is_rollback=bool(lineage.setting.undoes),
        )
        self._chain = Chain(submission.execution_id, signer=family.host.signer)
        if last:
            self._chain.length, self._chain.head = last["seq"] + 1, last["hash"]

    def note_result(self, result: PlanResult) -> None:
        self.summary = self.summary._replace(
            status=result.status.value,
            completed_at=result.completed_at,
            steps_executed=result.steps_executed,
            error_code=result.error.error_code if result.error else None,
        )

    @property
    def head(self) -> str | None:
        return self._chain.head

    def commit(self, command: messages.Commit) -> asyncio.Future[None] | None:
        entries, summary = command.entries, self.summary
        if command.result:
            self.note_result(command.result)
        for entry in entries:
            if entry.members.startswith('"machine":"execution"'):
                self.summary = self.summary._replace(state=entry.fields["to"])
        if entries[-1].kind == "seal":
            self.summary = self.summary._replace(sealed=True)
        return self._append(entries, self.summary is not summary)

    def _append(self, entries: list[Entry], changed: bool) -> asyncio.Future[None] | None:
        family = self._family
        stretch, is_alone = self._chain.link(entries), family.pace.runs == 1
        return family.host.store.append(
            Batch(self.summary, stretch, family.claim, changed, is_alone)
        )
