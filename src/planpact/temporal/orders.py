"""What a client asks for. It goes through the store, and has no environment and no secret."""

from collections.abc import Mapping
from typing import Any

from planpact.documents.values import same_value
from planpact.exceptions import UsageError
from planpact.generated.contract import CONTRACT
from planpact.plans.copies import Application


def order_of(given: Application) -> dict[str, Any]:
    """What cannot be sent is refused here. All else is for the worker's admission to judge."""
    own, other = given.context, given.context.other_plan
    if given.plan.unreadable:
        raise UsageError(
            f"the plan is not JSON: {given.plan.unreadable.path}: {given.plan.unreadable.reason}"
        )
    for path, reason in own.faults:
        raise UsageError(f"the context cannot be sent: {path}: {reason}")
    if own.environment or own.secrets:
        raise UsageError("on Temporal the environment and the secrets are given to the workers")
    if other and not same_value(other.document, given.plan.document):
        raise UsageError("the context is of another plan")
    if not CONTRACT.schema("values/$defs/id").accepts(own.document.get("execution_id")):
        raise UsageError(f"an execution id is a UUID v4, not {given.execution_id!r}")
    return {"plan": given.plan.document, "context": own.document}


def application_of(
    order: Mapping[str, Any], environment: Mapping[str, Any], secrets: Mapping[str, str]
) -> Application:
    plan = order["plan"]
    context = {**order["context"], "plan": plan, "environment": environment}
    if secrets and isinstance(plan, dict) and plan.get("version") == 2:
        context["secrets"] = secrets
    return Application.of(plan, context)
