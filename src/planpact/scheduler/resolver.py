"""A step's turn: the event that its dependencies, its expressions and its past amount to."""

from typing import Any

from planpact.actions.declaration import Declaration
from planpact.contracts.runtime import to_document
from planpact.documents.problems import Problem, pointer, quote
from planpact.documents.values import compact, describe_size, freeze
from planpact.expressions.evaluation import Scope
from planpact.expressions.functions import as_text
from planpact.expressions.operations import MAX_WORK, UNMETERED, Meter
from planpact.generated import step as machine
from planpact.generated.errors import ErrorCode
from planpact.generated.models import ErrorSeverity, ExecutionError
from planpact.generated.step import State
from planpact.plans.errors import make_error
from planpact.plans.resolving import Resolved, Templated, Unresolved
from planpact.scheduler.board import Board
from planpact.scheduler.scope import Steps
from planpact.scheduler.step_run import StepRun

_PENDING = State.PENDING
_GO_AHEAD = {
    policy: machine.TurnCame(dependencies_succeeded=True, policy=policy)
    for policy in ("halt", "skip", "retry")
}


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

    def take_turn(self, run: StepRun) -> None:
        run.queued = False
        try:
            event = self._first_turn(run) if run.state is _PENDING else self._cleared(run)
        except NoValue as problem:
            error = problem.error(run.address)
            is_fatal = error.severity is ErrorSeverity.FATAL
            event = machine.CannotStart(
                error=error, severity="fatal" if is_fatal else "error", policy=run.step.on_failure
            )
        # A rollback finds a reused child's steps in the journal that they were run under.
        is_reused = run.precedent and isinstance(event, machine.Reused)
        children = run.precedent.trail.children if run.precedent and is_reused else None
        run.fire(event, {"child": children[-1]} if children else None)

    def outputs(self) -> Any:
        """The plan's. Raises NoValue."""
        templated = self._board.program.outputs
        return templated and self._value(templated, "/outputs", self._scope, lenient=True).value

    def record_undos(self) -> None:
        """A step's own undo is resolved as it succeeds, so that its journal is all it takes."""
        for run in self._board.just_succeeded:
            if undo := run.step.undo:
                scope = {**self._scope_of(run), "output": run.output}
                try:
                    payload = self._payload(*undo, f"/steps/{run.place[0]}/undo/payload", scope)
                    body = {"action": undo[0].name, **payload.to_record()}
                except NoValue as problem:
                    body = {"error": to_document(problem.error(run.address))}
                self._board.outbox.record("undo", {"step": run.address}, body)
        self._board.just_succeeded.clear()

    def _scope_of(self, run: StepRun) -> Scope:
        return (
            {**self._scope, "item": run.item, "index": run.place[1]} if run.owner else self._scope
        )

    def _first_turn(self, run: StepRun) -> machine.Event:
        step, runs = run.step, self._board.runs
        if not run.owner:
            if run.blame_a_dependency():
                if any(runs[each].state is State.OMITTED for each in step.needs):
                    return machine.RuledOut(by="dependency")
                return machine.TurnCame(dependencies_succeeded=False, policy=step.on_failure)
            if step.when and not self._condition(step.when, _at(run, "when"), self._scope):
                return machine.RuledOut(by="condition")
            if step.for_each:
                return self._items(step.for_each, _at(run, "for_each"))
        if step.payload.blanks:
            scope = self._scope_of(run)
            run.set_call(self._payload(step.action, step.payload, _at(run, "payload"), scope))
        else:
            run.set_call(Resolved(step.payload.value))
        if step.payload.blanks or step.approval or run.precedent:
            self._record_call(run)
        return (run.precedent and self._inherited(run)) or self._cleared(run)

    def _items(self, templated: Templated, at: str) -> machine.Event:
        items = self._of_type(templated, at, self._scope, list, "a list")
        # The items take their step's place in the count.
        if len(items) - 1 > self._board.allowance.steps:
            message = (
                f"with its {len(items)} items, the run passes the host's limit of "
                f"{self._board.limits.max_steps} steps"
            )
            raise NoValue(ErrorCode.RESOURCE_EXHAUSTED, message)
        return machine.ItemsFound(items=items)

    def _payload(
        self, action: Declaration, templated: Templated, at: str, scope: Scope
    ) -> Resolved:
        payload = self._value(templated, at, scope)
        if not action.surely_takes(payload.value) and (
            problems := action.payload_problems(payload.value, "", payload.secret_pointers)
        ):
            raise _misfit(problems, at)
        return payload

    def _record_call(self, run: StepRun) -> None:
        outbox, body, precedent = self._board.outbox, run.payload.to_record(), run.precedent
        members = f'"step":"{run.address}"'
        if precedent:
            members += f',"source":{compact(precedent.source)}'
            body |= {"key": precedent.key} if precedent.key and not run.is_child else {}
        outbox.record_text("call", members, body)
        if run.undo_data is not None:
            outbox.record("undo", {"step": run.address}, {"saved": run.undo_data})

    def _inherited(self, run: StepRun) -> machine.Event | None:
        precedent = run.precedent
        if precedent is None or precedent.fate == "failed":
            return None
        if precedent.fate == "succeeded":
            return machine.Reused(output=freeze(precedent.trail.output))
        if precedent.fate == "unanswered":
            return machine.DoubtInherited(output_schema=run.step.action.output_schema.source)
        said = precedent.trail.rejection or {}
        message = f"{said['by']} rejected the same payload in {precedent.source['execution_id']}"
        return run.rejection("predecessor", message, said["by"], said.get("reason"))

    def _cleared(self, run: StepRun) -> machine.Event:
        """What starts an attempt, unless an approval or a budget stands in its way."""
        approval, ledger = run.step.approval, self._board.ledger
        if approval and not (run.is_approved or run.attempts):
            scope, at = self._scope_of(run), _at(run, "approval")
            if not approval.when or self._condition(approval.when, f"{at}/when", scope):
                said = approval.message and self._value(approval.message, f"{at}/message", scope)
                return machine.ApprovalNeeded(
                    message=as_text(UNMETERED, said.value) if said else None
                )
        estimate = run.step.action.estimate
        if ledger.is_bounded and not run.in_flight and (passed := ledger.passed_by(estimate)):
            message = (
                f"with {passed.spent + passed.stranded} spent and {estimate} estimated "
                f"for this step, the budget of {passed.budget} would be passed"
            )
            raise NoValue(ErrorCode.RESOURCE_EXHAUSTED, message, budget_of=passed.execution_id)
        return _GO_AHEAD[run.step.on_failure] if run.state is _PENDING else run.end_of_wait()

    def _condition(self, templated: Templated, at: str, scope: Scope) -> bool:
        return bool(self._of_type(templated, at, scope, bool, "true or false"))

    def _of_type(self, templated: Templated, at: str, scope: Scope, kind: type, called: str) -> Any:
        value = self._value(templated, at, scope).value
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


def _at(run: StepRun, field: str) -> str:
    return f"/steps/{run.place[0]}/{field}"


def _named(path: str) -> str:
    """`payload.amount`, for `/steps/3/payload/amount`."""
    return ".".join(path.split("/")[3 if path.startswith("/steps/") else 1 :])


def _misfit(problems: list[Problem], at: str) -> NoValue:
    first = problems[0]
    more = f" (and {len(problems) - 1} more)" if problems[1:] else ""
    message = f"{_named(at + first.path)} does not fit {first.message}{more}"
    return NoValue(ErrorCode.EXPRESSION_ERROR, message, path=at + first.path)
