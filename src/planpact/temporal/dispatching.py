"""Inside a workflow: attempts as activities, and waits as Temporal's timers."""

import asyncio
from collections.abc import Callable, Mapping
from datetime import timedelta
from decimal import Decimal
from functools import partial
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError

from planpact.actions.outcomes import Failure, Output, Traces
from planpact.documents.values import freeze
from planpact.driver.attempts import STOPPED, Surroundings
from planpact.driver.execution import Execution
from planpact.driver.family import Family, Lineage
from planpact.driver.runtime import Runtime
from planpact.generated.errors import ErrorCode
from planpact.generated.step import State
from planpact.plans.admission import Submission
from planpact.recovery.decisions import Decision
from planpact.recovery.history import History
from planpact.scheduler import messages
from planpact.temporal import wire
from planpact.temporal.remote import Errands, RemoteFiles, RemoteJournal

_ONCE = RetryPolicy(maximum_attempts=1)
_NEVER = timedelta(days=3650)
_LOST = Failure(ErrorCode.STEP_FAILED, "its worker was lost", traces=Traces(unanswered=True))


class Dispatch(Runtime):
    logs = False  # Each replay would log again.

    def __init__(self, errands: Errands, files: RemoteFiles) -> None:
        self.errands, self._files = errands, files
        self.family: Family | None = None
        self.attempts: dict[str, RemoteAttempt] = {}
        """Those whose activity has not ended, by ticket."""
        self._held: list[Callable[[], None]] = []
        self._receipts: dict[str, str] = {}

    def attempt(self, command: messages.StartAttempt, around: Surroundings) -> "RemoteAttempt":
        return RemoteAttempt(command, around, self)

    def journal(
        self, submission: Submission, lineage: Lineage, history: History | None
    ) -> RemoteJournal:
        return RemoteJournal(submission, lineage, history, self.errands)

    def call_later(self, delay_s: float, callback: Callable[[], None]) -> asyncio.TimerHandle:
        # Temporal's clock has whole milliseconds, and a timer that came early would be set again.
        delay_s = min(max(delay_s, 0) + 0.001, _NEVER.total_seconds())
        return asyncio.get_running_loop().call_later(delay_s, self.in_turn, callback)

    def fetch_plan(self, path: str) -> asyncio.Future[None]:
        return self._files.fetch(path)

    @property
    def is_quiet(self) -> bool:
        """Whether a new workflow could go on from the journal alone, and lose nothing."""
        return not (self.errands.pending or any(each.counts for each in self.attempts.values()))

    @property
    def knows_cancel(self) -> bool:
        decisions = self.family.decisions.values() if self.family else ()
        return any(each.verdict == "cancel" for each in decisions)

    def give_receipt(self, name: str, refusal: str) -> None:
        """Those of one commit are written together."""

        def write() -> None:
            names, self._receipts = self._receipts, {}
            self.errands.start(lambda _: None, "receipts", root=self.errands.claim[0], names=names)

        self._receipts[name] = refusal
        if len(self._receipts) == 1:
            asyncio.get_running_loop().call_soon(write)

    def in_turn(self, work: Callable[[], None]) -> None:
        """Before an approval expires, the store is asked: with no worker up, no signal was sent."""
        if self.errands.is_over:
            return
        if not (self._held or self._has_expiry_due()):
            work()
            return
        self._held.append(work)
        if len(self._held) == 1:
            self.fetch_decisions().add_done_callback(lambda _: self._let_go())

    def _let_go(self) -> None:
        held, self._held = self._held, []
        for work in held:
            work()

    def _has_expiry_due(self) -> bool:
        for member in self.family.members.values() if self.family else ():
            runs, now = member.scheduler.runs, member.lineage.family.clock.now()
            timers = member.scheduler.board.timers
            for at, number in timers if timers and timers[0][0] <= now else ():
                if at <= now and runs[number].state is State.AWAITING_APPROVAL:
                    return True
        return False

    def fetch_decisions(self) -> asyncio.Future[None]:
        def take(found: list[Any]) -> None:
            if self.family:
                self.family.take(list(map(Decision._make, found)))

        return self.errands.start(take, "decisions", root=self.errands.claim[0])


class RemoteAttempt:
    def __init__(
        self, command: messages.StartAttempt, around: Surroundings, dispatch: Dispatch
    ) -> None:
        self.launched = self._is_stopped = self._has_begun = self._is_abandoned = False
        self._command, self._around, self._dispatch = command, around, dispatch
        self._place = command.step, command.attempt
        self._ticket = f"{around.submission.execution_id}/{command.address}/{command.attempt}"
        self._activity: workflow.ActivityHandle[str] | None = None
        self._cost = Decimal(0)
        self._saves = self._receipts = 0

    @property
    def counts(self) -> bool:
        """One that was abandoned matters only while its step may be retried."""
        return self._run is not None and not self._run.scheduler.runs[self._command.step].ended

    @property
    def _run(self) -> Execution | None:
        family = self._dispatch.family
        return family.members.get(self._around.submission.execution_id) if family else None

    def launch(self) -> None:
        if self._is_stopped:
            return
        command, around, self.launched = self._command, self._around, True
        order = wire.pack(
            ticket=self._ticket,
            root=self._dispatch.errands.claim[0],
            knows_cancel=self._dispatch.knows_cancel,
            execution_id=around.submission.execution_id,
            user_id=around.submission.user_id,
            action=command.action.name,
            fingerprint=command.action.fingerprint,
            call=command.payload.to_record(),
            limit_at=min(around.limit_at(), 2**53),
            is_rollback=bool(self._run and self._run.lineage.setting.undoes),
            **{
                it: getattr(command, it)
                for it in ("address", "attempt", "timeout_ms", "key", "undo_data")
            },
        )
        self._activity = workflow.start_activity(
            wire.ATTEMPT,
            order,
            task_queue=wire.steps_queue(workflow.info().task_queue),
            start_to_close_timeout=_NEVER,
            heartbeat_timeout=self._dispatch.errands.heartbeat,
            retry_policy=_ONCE,
            cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
            summary=f"{command.address[:80]}: {command.action.name}",
        )
        self._activity.add_done_callback(
            lambda it: self._dispatch.in_turn(partial(self._ended, it))
        )
        self._dispatch.attempts[self._ticket] = self

    def stop(self) -> None:
        if self._is_stopped or self._dispatch.errands.is_over:
            return
        self._is_stopped = True
        if self._activity is None:
            self._dispatch.attempts.pop(self._ticket, None)
            self._around.loop.call_soon(self._report, STOPPED)
        elif not self._has_begun:  # Otherwise its worker has told of its timeout, or of its end.
            self._activity.cancel()

    def take_news(self, news: Mapping[str, Any]) -> None:
        report, now = self._around.report, self._around.clock.now()
        if (more := Decimal(news["cost"]) - self._cost) > 0:
            self._cost += more
            report(messages.CostReported(now, *self._place, more))
        if "note" in news and news["note"][0] > self._saves and not self._is_stopped:
            self._saves, note = freeze(news["note"])
            if "saved" in note:
                report(messages.UndoSaved(now, *self._place, note["saved"]))
            else:
                cost = None if note["estimate"] is None else Decimal(note["estimate"])
                report(messages.InnerNoted(now, *self._place, note["fields"], note["body"], cost))
        if not self._has_begun and (news.get("abandoned") or "outcome" in news):
            self._has_begun = True
            report(messages.AttemptBegan(now, *self._place, news["took_ms"]))
        if news.get("abandoned") and not self._is_abandoned:
            self._is_abandoned = True
            report(messages.AttemptAbandoned(now, *self._place))

    def acknowledge(self, refusal: str | None) -> None:
        self._receipts += 1
        name = wire.receipt(workflow.info().run_id, self._ticket, self._receipts)
        self._dispatch.give_receipt(name, refusal or "")

    def _ended(self, activity: asyncio.Future[str]) -> None:
        error = None if activity.cancelled() else activity.exception()
        if (activity.cancelled() and not self._is_stopped) or not isinstance(
            error, ActivityError | None
        ):
            return  # The workflow is being evicted.
        news = {} if error or activity.cancelled() else wire.unpack(activity.result())
        if "withheld" in news and not self._is_stopped:
            self._activity = None  # The run's own timer, or the cancel, is about to stop it.
            if news["withheld"] == "cancel":  # Unless it is of a rollback, which goes on.
                self._dispatch.fetch_decisions().add_done_callback(
                    lambda _: self._dispatch.in_turn(self.launch)
                )
            return
        del self._dispatch.attempts[self._ticket]
        if "cost" in news:
            self.take_news(news)
            if "outcome" in news:
                self._report(wire.outcome_from(news["outcome"]))
        elif self._is_stopped:
            self._report(STOPPED)
        elif self._around.submission.program.version == 1:
            self._report(_LOST)
        else:
            self._around.report(messages.AttemptLost(self._around.clock.now(), *self._place))

    def _report(self, outcome: Output | Failure) -> None:
        now = self._around.clock.now()
        self._around.report(messages.AttemptEnded(now, *self._place, outcome, now))
