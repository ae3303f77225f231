"""An attempt of `execute_plan`: a child execution, with a journal of its own."""

import math
from typing import TYPE_CHECKING

from attrs import evolve

from planpact.actions.outcomes import Failure, Output, Traces
from planpact.documents.problems import Problem
from planpact.documents.values import NotJson, Snapshot, freeze
from planpact.driver.descendants import admitted, descendant, revived
from planpact.exceptions import InvalidDocument
from planpact.generated.errors import ErrorCode
from planpact.generated.models import ExecutionError, Outcome
from planpact.plans.admission import Submission
from planpact.plans.files import NotAvailable
from planpact.plans.result import PlanResult
from planpact.scheduler import messages
from planpact.scheduler.board import Setting

if TYPE_CHECKING:
    from planpact.driver.execution import Execution

_NEVER_BEGAN = Failure(ErrorCode.CHILD_FAILED, "the child plan was never begun", halted=True)


class ChildAttempt:
    """It has ended once the child's journal is sealed."""

    def __init__(self, command: messages.StartAttempt, parent: "Execution") -> None:
        self.launched = False
        self._command = command
        self._parent = parent
        self._family = parent.lineage.family
        self._clock, self._loop = self._family.clock, self._family.loop
        self._orders: list[messages.HostCancelled | messages.ParentHalted] = []
        self._child: Execution | None = None

    def launch(self) -> None:
        self.launched = not self._orders
        plan = self._command.payload.value["plan"]
        if fetching := isinstance(plan, str) and self._family.host.runtime.fetch_plan(plan):
            fetching.add_done_callback(lambda _: self._begin())
        else:
            self._loop.call_soon(self._begin)

    def acknowledge(self, refusal: str | None) -> None:
        """It saves no undo data: its steps do."""

    def stop(self) -> None:
        self._tell(messages.HostCancelled(self._clock.now(), "its parent stopped it"))

    def halt(self) -> None:
        self._tell(messages.ParentHalted(self._clock.now()))

    def _tell(self, order: messages.HostCancelled | messages.ParentHalted) -> None:
        self._orders.append(order)
        if self._child:
            # Not at once: the parent is in the middle of its own commands.
            self._loop.call_soon(self._child.feed, order)

    def _begin(self) -> None:
        command, parent, now = self._command, self._parent, self._clock.now()
        history = self._family.histories.get(str(command.child_id))
        if parent.ending.done() or (self._orders and not history):
            self._end(_NEVER_BEGAN)
            return
        try:
            submission = revived(parent, history) if history else self._admit()
            setting = Setting(key=command.key, precedents=command.precedents)
            child = descendant(parent, submission, setting, self._on_blocked, self._limit_at)
            child.ending.add_done_callback(lambda ending: self._child_ended(child, ending.result()))
            parent.feed(messages.AttemptBegan(now, command.step, command.attempt))
            self._child = child
            if history:
                child.recover(history, self._orders)
            elif self._orders:  # The parent's time ran out as it was told.
                self._child = None
                self._end(_NEVER_BEGAN)
            else:
                child.begin()
        except NotAvailable as error:
            self._end(Failure(error.code, str(error), "error"))
        except InvalidDocument as error:
            message = parent.submission.secrets.mask(f"its child plan is unreadable: {error}")
            self._end(Failure(ErrorCode.CHILD_FAILED, message))
        except Exception as error:  # Lost in a callback, it would leave the parent waiting.
            parent.end(error)

    def _limit_at(self) -> float:
        due_at = self._parent.scheduler.runs[self._command.step].due_at
        return min(due_at or math.inf, self._parent.limit_at())

    def _on_blocked(self, is_blocked: bool) -> None:
        step, attempt = self._command[:2]
        self._parent.feed(messages.ChildBlocked(self._clock.now(), step, attempt, is_blocked))

    def _admit(self) -> Submission:
        family, parent, payload = self._family, self._parent.submission, self._command.payload.value
        host, plan = family.host, payload["plan"]
        if isinstance(plan, str):
            plan = host.files.read(plan).value
            if name := parent.secrets.found_in(plan):
                message = (
                    f"its child plan's file holds the value of the secret {name}, which would be "
                    f"stored. To write the placeholder to a file, write $${{{{ secrets.{name} }}}}"
                )
                raise NotAvailable(ErrorCode.CHILD_FAILED, message)
        child = admitted(
            self._parent, plan, payload.get("inputs"), str(self._command.child_id), host.limits
        )
        if max(1, len(child.program.steps)) > family.allowance.steps:
            message = (
                f"with its parents, it passes the host's limit of {host.limits.max_steps} steps"
            )
            return child.refused(Problem(ErrorCode.RESOURCE_EXHAUSTED, "/steps", message))
        return child

    def _child_ended(self, child: "Execution", ending: PlanResult | Exception) -> None:
        self._child = None
        if isinstance(ending, Exception):
            self._parent.end(ending)
            return
        runs = child.scheduler.runs
        traces = Traces(
            any(each.had_effect for each in runs),
            any(each.unanswered for each in runs),
            any(each.in_flight or (each.is_child and each.abandoned) for each in runs),
            any(each.rolled_back for each in runs) or _tried_an_undo(ending),
            child.head,
        )
        if ending.status is not Outcome.FAILURE or ending.error is None:
            self._end(self._output(ending)._replace(traces=traces))
            return
        # Passing a limit or a budget that is also the parent's is as fatal for the parent.
        budget = {key: it for key, it in ending.error.context.items() if key == "budget_of"}
        exhausted = ending.error.error_code == ErrorCode.RESOURCE_EXHAUSTED
        exhausted &= budget.get("budget_of") != ending.execution_id
        failure = Failure(
            ErrorCode.RESOURCE_EXHAUSTED if exhausted else ErrorCode.CHILD_FAILED,
            f"its child plan failed: {ending.error.message}",
            context={"execution_id": ending.execution_id, **budget},
            cause=ending.error,
            traces=traces,
            halted=bool(self._orders),
        )
        self._end(failure)

    def _output(self, result: PlanResult) -> Output | Failure:
        outputs = result.result_payload if result.outputs is None else result.outputs
        try:
            copy = Snapshot(outputs, self._family.host.limits.max_output_bytes)
        except NotJson as error:
            message = f"its child plan's outputs cannot be kept: {error.reason}"
            return Failure(ErrorCode.RESOURCE_EXHAUSTED, message)
        return Output(copy.value, copy.size_bytes, result.error and _first_only(result.error))

    def _end(self, outcome: Output | Failure) -> None:
        now, command = self._clock.now(), self._command
        self._parent.feed(messages.AttemptEnded(now, command.step, command.attempt, outcome, now))


def _first_only(error: ExecutionError) -> ExecutionError:
    """The child's own result lists them all; repeated here, the list would double at each level."""
    kept = {key: value for key, value in error.context.items() if key != "errors"}
    return evolve(error, context=freeze(kept))


def _tried_an_undo(result: PlanResult) -> bool:
    return bool(result.undone) or any(
        it["reason"] == "undo_failed" for it in result.not_undone or ()
    )
