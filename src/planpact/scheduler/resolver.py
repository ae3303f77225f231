"""A step's first turn: the event that its dependencies and its expressions amount to."""

from typing import Any

from planpact.documents.problems import Problem, pointer, quote
from planpact.documents.values import describe_size
from planpact.expressions.evaluation import Scope
from planpact.expressions.operations import MAX_WORK, Meter
from planpact.generated import step as machine
from planpact.generated.errors import ErrorCode
from planpact.generated.models import ErrorSeverity, ExecutionError
from planpact.plans.errors import make_error
from planpact.plans.resolving import Resolved, Templated, Unresolved
from planpact.scheduler.board import Board
from planpact.scheduler.scope import Steps
from planpact.scheduler.step_run import StepRun


class NoValue(Exception):
    def __init__(self, code: str, message: str, **context: Any) -> None:
        super().__init__(message)
        self.code, self.context = code, context

    def error(self, step_id: str | None) -> ExecutionError:
        return make_error(self.code, str(self), step_id=step_id, context=self.context)


class Resolver:
    def __init__(self, board: Board, inputs: Any) -> None:
        self.work = 0.0
        """What expressions have cost so far."""
        self._board = board
        self._scope: Scope = {"inputs": inputs, "steps": Steps(board)}

    def first_turn(self, run: StepRun) -> machine.Event:
        policy, runs = run.step.on_failure, self._board.runs
        needed = [] if run.owner else [runs[each] for each in run.step.needs]
        if any(each.state is machine.State.OMITTED for each in needed):
            return machine.RuledOut(by="dependency")
        run.failed_dependency = next((it.address for it in needed if not it.has_output), None)
        if run.failed_dependency is not None:
            return machine.TurnCame(dependencies_succeeded=False, policy=policy)
        try:
            return self._resolve(run)
        except NoValue as problem:
            error = problem.error(run.address)
            is_fatal = error.severity is ErrorSeverity.FATAL
            return machine.NotResolved(
                error=error, severity="fatal" if is_fatal else "error", policy=policy
            )

    def outputs(self) -> Any:
        """The plan's. Raises NoValue."""
        templated = self._board.program.outputs
        return templated and self._value(templated, "/outputs", self._scope, lenient=True).value

    def _resolve(self, run: StepRun) -> machine.Event:
        step, scope, at = run.step, self._scope, f"/steps/{run.place[0]}"
        if run.owner:
            scope = {**scope, "item": run.item, "index": run.place[1]}
        elif step.when and not self._of_type(step.when, f"{at}/when", bool, "true or false"):
            return machine.RuledOut(by="condition")
        elif step.for_each:
            items = self._of_type(step.for_each, f"{at}/for_each", list, "a list")
            # The items take their step's place in the count.
            if len(items) - 1 > self._board.allowance.steps:
                message = (
                    f"with its {len(items)} items, the run passes the host's limit of "
                    f"{self._board.limits.max_steps} steps"
                )
                raise NoValue(ErrorCode.RESOURCE_EXHAUSTED, message)
            return machine.ItemsFound(items=items)
        run.payload = payload = self._value(step.payload, f"{at}/payload", scope)
        if not step.payload.blanks:
            return machine.TurnCame(dependencies_succeeded=True, policy=step.on_failure)
        if problems := step.action.payload_problems(payload.value, "", payload.secret_pointers):
            raise _misfit(problems, f"{at}/payload")
        return machine.TurnCame(
            resolved=payload.value, dependencies_succeeded=True, policy=step.on_failure
        )

    def _of_type(self, templated: Templated, at: str, kind: type, called: str) -> Any:
        value = self._value(templated, at, self._scope).value
        if not isinstance(value, kind):
            message = f"{_named(at)}: expected {called}, found {quote(value)}"
            raise NoValue(ErrorCode.EXPRESSION_ERROR, message, path=at)
        return value

    def _value(
        self, templated: Templated, at: str, scope: Scope, lenient: bool = False
    ) -> Resolved:
        meter = Meter()
        try:
            resolved = templated.resolve(scope, meter, null_for_no_output=lenient)
        except Unresolved as error:
            path = at + pointer(error.place)
            raise NoValue(
                ErrorCode.EXPRESSION_ERROR, f"{_named(path)}: {error}", path=path
            ) from None
        finally:
            self.work += MAX_WORK - meter.left
        self.work += resolved.size_bytes / 8
        if not self._board.has_room_for(resolved.size_bytes):
            limit = describe_size(self._board.limits.max_result_bytes)
            message = f"with {_named(at)}, the run's data passes the limit of {limit}"
            raise NoValue(ErrorCode.RESOURCE_EXHAUSTED, message, path=at)
        return resolved


def _named(path: str) -> str:
    """`payload.amount`, for `/steps/3/payload/amount`."""
    return ".".join(path.split("/")[3 if path.startswith("/steps/") else 1 :])


def _misfit(problems: list[Problem], at: str) -> NoValue:
    first = problems[0]
    more = f" (and {len(problems) - 1} more)" if problems[1:] else ""
    message = f"{_named(at + first.path)} does not fit {first.message}{more}"
    return NoValue(ErrorCode.EXPRESSION_ERROR, message, path=at + first.path)
