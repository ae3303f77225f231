"""A rollback: a child execution of the plan that undoes its parent. So it survives a crash too."""

import asyncio
import math
import sys
from typing import TYPE_CHECKING, Any

from attrs import evolve

from planpact.documents.values import freeze
from planpact.driver.descendants import admitted, descendant, revived
from planpact.plans.result import PlanResult
from planpact.recovery.history import read_family
from planpact.recovery.undoing import outcome_of, undo_plan
from planpact.scheduler import messages
from planpact.scheduler.board import Setting

if TYPE_CHECKING:
    from planpact.driver.execution import Execution


class Rollback:
    def __init__(self, execution_id: str, parent: "Execution") -> None:
        self._id = execution_id
        self._parent = parent
        self._family = parent.lineage.family
        # Whatever was done within the limits must be able to be undone.
        self._limits = evolve(
            self._family.host.limits,
            max_timeout_ms=None,
            allowed_actions=None,
            max_steps=sys.maxsize,
            max_depth=sys.maxsize,
        )

    def launch(self) -> None:
        self._task = asyncio.Task(self._begin(), loop=self._family.loop)
        self._task.add_done_callback(self._launched)

    def _launched(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled():
            if isinstance(error := task.exception(), Exception):
                self._parent.end(error)
        elif not self._parent.ending.done():  # A loop that shuts down still awaits the run.
            self.launch()

    async def _begin(self) -> None:
        parent, host, undone_id = (
            self._parent,
            self._family.host,
            self._parent.submission.execution_id,
        )
        if history := self._family.histories.get(self._id):
            plan, submission = history.plan, revived(parent, history, self._limits)
        else:
            histories = await read_family(host.store.read, undone_id)
            plan = undo_plan(histories, is_available=host.actions.__contains__)
            if parent.ending.done() or not plan["steps"]:
                self._ended(plan, None, None)
                return
            submission = admitted(parent, freeze(plan), None, self._id, self._limits)
        setting = Setting(undoes=undone_id)
        child = descendant(parent, submission, setting, parent.rollback_blocked, lambda: math.inf)
        child.ending.add_done_callback(
            lambda ending: self._ended(plan, ending.result(), child.head)
        )
        child.recover(history) if history else child.begin()

    def _ended(self, plan: Any, ending: PlanResult | Exception | None, seal: str | None) -> None:
        if isinstance(ending, Exception) or self._parent.ending.done():
            return
        undone, left = outcome_of(plan, ending.steps if ending else {}, ending and ending.error)
        self._parent.feed(messages.RollbackEnded(self._family.clock.now(), undone, left, seal))
