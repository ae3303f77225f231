"""Driving a run in its host's own process."""

import asyncio
from collections.abc import Callable

from planpact.plans.admission import Submission
from planpact.recovery.history import History
from planpact.runtime.attempts import Attempt
from planpact.runtime.children import ChildAttempt, Rollback
from planpact.runtime.execution import Execution, JournalWriter, ParentLink
from planpact.runtime.scope import NewAttempt
from planpact.scheduler import messages


class LocalBackend:
    logs = True
    attempt: NewAttempt = Attempt

    def child(self, command: messages.StartAttempt, parent: Execution) -> ChildAttempt:
        return ChildAttempt(command, parent)

    def roll_back(self, child_id: str, parent: Execution) -> None:
        Rollback(child_id, parent).launch()

    def journal(
        self, submission: Submission, link: ParentLink, history: History | None
    ) -> JournalWriter:
        return JournalWriter(submission, link, history)

    def call_later(self, delay_s: float, callback: Callable[[], None]) -> asyncio.TimerHandle:
        return asyncio.get_running_loop().call_later(delay_s, callback)

    def fetch_plan(self, path: str) -> asyncio.Future[None] | None:
        return None
