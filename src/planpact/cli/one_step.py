"""Running one action for a command, with its payload checked and nothing stored."""

from typing import Any

from planpact.actions.registry import Actions
from planpact.documents.values import thaw
from planpact.executor import PlanExecutor
from planpact.generated.models import ExecutionError
from planpact.plans.result import PlanResult


def plan_of(action: str, payload: dict[str, Any], timeout_ms: int) -> dict[str, Any]:
    """Its inputs are the payload, so that nothing in that is taken for a template."""
    templates = {key: f"${{{{ inputs[{key!r}] }}}}" for key in payload}
    step = {"id": "only", "action": action, "payload": templates, "timeout_ms": timeout_ms}
    return {"version": 2, "name": action, "timeout_ms": timeout_ms + 1000, "steps": [step]}


def outcome_of(result: PlanResult) -> tuple[Any, ExecutionError | None]:
    step = result.steps.get("only")
    return thaw(result.result_payload.get("only")), (step and step.error) or result.error


def run_step(
    actions: Actions, action: str, payload: dict[str, Any], timeout_ms: int
) -> tuple[Any, ExecutionError | None]:
    with PlanExecutor(actions=actions) as executor:
        return outcome_of(executor.run(plan_of(action, payload, timeout_ms), inputs=payload))
