"""An attempt of `execute_plan`: a child execution, with a journal of its own."""

import asyncio
from typing import TYPE_CHECKING, Any

from attrs import evolve

from planpact.actions.outcomes import Failure, Output, Traces
from planpact.documents.problems import Problem
from planpact.documents.values import NotJson, Snapshot, freeze
from planpact.driver.family import Lineage
from planpact.exceptions import InvalidDocument
from planpact.generated.errors import ErrorCode
from planpact.generated.models import ExecutionError, Outcome
from planpact.plans.admission import Submission, admit
from planpact.plans.context import ExecutionContext
from planpact.plans.files import NotAvailable
from planpact.plans.result import PlanResult
from planpact.scheduler import messages

if TYPE_CHECKING:
    from planpact.driver.execution import Execution

_NEVER_BEGAN = Failure(ErrorCode.CHILD_FAILED, "the child plan was never begun", halted=True)
_INHERITED = ("user_id", "request_id", "correlation_context")


class ChildAttempt:
    """It has ended once the child's journal is sealed."""

    def __init__(
        self, command: messages.StartAttempt, of: Submission, lineage: Lineage, parent: "Execution"
    ) -> None:
        self.launched = self._told = False
        self._command = command
        self._submission = of
        self._lineage = lineage
        self._parent = parent
        self._clock = lineage.family.clock
        self._loop = asyncio.get_running_loop()
        self._child: Execution | None = None

    def launch(self) -> None:
        self.launched = not self._told
        self._loop.call_soon(self._begin)

    def stop(self) -> None:
        self._tell(messages.HostCancelled(self._clock.now(), "its parent stopped it"))

    def halt(self) -> None:
        self._tell(messages.ParentHalted(self._clock.now()))

    def _tell(self, message: messages.Input) -> None:
        self._told = True
        if self._child:
            self._loop.call_soon(self._child.feed, message)

    def _begin(self) -> None:
        if self._told:
            self._end(_NEVER_BEGAN)
            return
        command, lineage, now = self._command, self._lineage, self._clock.now()
        try:
            submission = self._admit(now)
            limit_at = min(now + command.timeout_ms, command.run_limit_at, lineage.limit_at)
            key = f"{lineage.key}:{command.address}"
            own = Lineage(lineage.family, key, lineage.depth + 1, limit_at)
            self._child = child = type(self._parent)(submission, own)
        except NotAvailable as error:
            self._end(Failure(error.code, str(error), "error"))
        except InvalidDocument as error:
            message = self._submission.secrets.mask(f"its child plan is unreadable: {error}")
            self._end(Failure(ErrorCode.CHILD_FAILED, message))
        except Exception as error:  # Lost in a callback, it would leave the parent waiting.
            self._parent.end(error)
        else:
            child.ending.add_done_callback(lambda ending: self._child_ended(child, ending.result()))
            self._parent.feed(messages.AttemptBegan(now, command.step, command.attempt))
            child.begin()

    def _admit(self, now: float) -> Submission:
        family, parent, payload = (
            self._lineage.family,
            self._submission,
            self._command.payload.value,
        )
        host, plan = family.host, payload["plan"]
        if isinstance(plan, str):
            plan = host.files.read(plan).value
            if name := parent.secrets.found_in(plan):
                message = (
                    f"its child plan's file holds the value of the secret {name}, which would be "
                    f"stored. To write the placeholder to a file, write $${{{{ secrets.{name} }}}}"
                )
                raise NotAvailable(ErrorCode.CHILD_FAILED, message)
        held: Any = parent.recorded["context"]
        context = evolve(
            ExecutionContext.new(
                plan,
                environment=parent.environment,
                inputs=payload.get("inputs"),
                secrets=parent.secrets.values or None,
            ),
            execution_id=str(self._command.child_id),
            parent_execution_id=parent.execution_id,
            **{name: held.get(name) for name in _INHERITED},
        )
        child = admit(plan, context, host.actions, host.limits, now, self._lineage.depth + 1)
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
        )
        if ending.status is not Outcome.FAILURE or ending.error is None:
            self._end(self._output(ending)._replace(traces=traces))
            return
        # The host's limits are the family's: passing one is as fatal for a parent.
        exhausted = ending.error.error_code == ErrorCode.RESOURCE_EXHAUSTED
        failure = Failure(
            ErrorCode.RESOURCE_EXHAUSTED if exhausted else ErrorCode.CHILD_FAILED,
            f"its child plan failed: {ending.error.message}",
            context={"execution_id": ending.execution_id},
            cause=ending.error,
            traces=traces,
            halted=self._told,
        )
        self._end(failure)

    def _output(self, result: PlanResult) -> Output | Failure:
        outputs = result.result_payload if result.outputs is None else result.outputs
        try:
            copy = Snapshot(outputs, self._lineage.family.host.limits.max_output_bytes)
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
