"""What passes between a workflow, its workers and its clients.

Every argument and result is one string of JSON. Temporal's own converter would sort its keys.
"""

import json
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from planpact import exceptions
from planpact.actions.declaration import EXECUTE_PLAN, Declaration
from planpact.actions.outcomes import Failure, Output, Traces
from planpact.documents.schemas import Schema
from planpact.documents.values import compact, freeze

WORKFLOW = "planpact.execution"
CHORE, ATTEMPT = "planpact.chore", "planpact.attempt"
DECIDED, NEWS = "decided", "attempt_news"
MAX_STEPS = 5000
"""A workflow reads its whole journal when it is continued, and has two seconds for that."""
MAX_PENDING = 500
"""Attempts in flight. Temporal allows 2000 activities, and 4 MB for those that start together."""
MAX_CHILDREN = 50
"""Of one execution at once. Each commits by itself, which a workflow's history pays for."""

_PREFIX = "planpact-"
_RAISED: Mapping[str, Any] = {
    "ExecutionOwned": exceptions.ExecutionOwned,
    "StoreError": exceptions.StoreError,
    "UsageError": exceptions.UsageError,
}


def workflow_id(execution_id: str) -> str:
    return _PREFIX + execution_id.lower()


def root_of(name: str) -> str:
    return name.removeprefix(_PREFIX)


def steps_queue(task_queue: str) -> str:
    """Attempts have their own, so that long ones cannot keep a commit from a worker."""
    return f"{task_queue}.steps"


def receipt(run_id: str | None, ticket: str, number: int) -> str:
    """The name under which the store says that an attempt's undo data is in the journal."""
    return f"saved {run_id} {ticket} {number}"


def pack(**fields: Any) -> str:
    return compact(fields)


def unpack(text: str) -> dict[str, Any]:
    return dict(json.loads(text))


def error_document(error: Exception) -> list[str]:
    if isinstance(error, exceptions.DuplicateExecution):
        return ["DuplicateExecution", error.execution_id]
    kind = next((name for name, it in _RAISED.items() if isinstance(error, it)), "UsageError")
    is_ours = isinstance(error, exceptions.PlanpactError)
    return [kind, str(error) if is_ours else f"its workflow met a fault: {error!r}"]


def error_from(kind: str | None, message: str) -> exceptions.PlanpactError | None:
    raised = {**_RAISED, "DuplicateExecution": exceptions.DuplicateExecution}.get(kind or "")
    return raised(message) if raised else None


def declaration_document(action: Declaration) -> list[Any] | None:
    schemas = action.payload_schema.source, action.output_schema.source
    is_own = action is EXECUTE_PLAN
    return None if is_own else [*schemas, action.idempotent, action.undo, str(action.estimate)]


def declaration_from(name: str, document: list[Any] | None) -> Declaration:
    if document is None:
        return EXECUTE_PLAN
    payload, output, idempotent, undo, estimate = document
    schemas = Schema(payload), Schema(output)
    return Declaration(name, *schemas, idempotent, undo=undo, estimate=Decimal(estimate))


def outcome_document(outcome: Output | Failure) -> dict[str, Any]:
    if isinstance(outcome, Output):
        return {"output": outcome.value, "size_bytes": outcome.size_bytes}
    return {"failure": list(outcome[:5]), "traces": list(outcome.traces[:2])}


def outcome_from(document: Mapping[str, Any]) -> Output | Failure:
    if "output" in document:
        return Output(freeze(document["output"]), document["size_bytes"])
    return Failure(*freeze(document["failure"]))._replace(traces=Traces(*document["traces"]))
