"""A plan of one step, for a command or a tool that runs one action."""

from typing import Any

from planpact.documents.values import thaw
from planpact.generated.models import ExecutionError
from planpact.plans.result import PlanResult


def plan_of(action: str, payload: dict[str, Any], timeout_ms: int) -> dict[str, Any]:
    """Its inputs are the payload, so that nothing in that is taken for a template."""
    templates = {key: f"${{{{ inputs[{key!r}] }}}}" for key in payload}
    step = {"id": "only", "action": action, "payload": templates}
    return {"version": 2, "name": action, "timeout_ms": timeout_ms, "steps": [step]}


def outcome_of(result: PlanResult) -> tuple[Any, ExecutionError | None]:
    return thaw(result.result_payload.get("only")), result.error and (
        result.error.cause or result.error
    )
