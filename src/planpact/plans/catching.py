"""Which errors a step's `catches` can meet. The plan may break its schema."""

from collections.abc import Iterator, Mapping
from typing import Any

from planpact.actions.declaration import EXECUTE_PLAN, Declaration
from planpact.documents.problems import Problem, did_you_mean, quote
from planpact.generated.errors import ErrorCode
from planpact.plans import graph
from planpact.plans.flow import Flow
from planpact.plans.kinds import kind_of

NEVER_CAUGHT = "NEVER_CAUGHT"

_OF_THE_RUN = (
    "it ends the whole run, and is no step's error",
    "To act on it, write a step in finally that reads run.error.",
)
_NEVER: Mapping[str, tuple[str, str]] = {
    ErrorCode.PLAN_TIMEOUT: _OF_THE_RUN,
    ErrorCode.DEADLINE_EXCEEDED: _OF_THE_RUN,
    ErrorCode.CANCELLED: _OF_THE_RUN,
    ErrorCode.FINALLY_TIMEOUT: (_OF_THE_RUN[0], "Give the step a timeout_ms: STEP_TIMEOUT."),
    ErrorCode.STEP_SKIPPED: ("an error is caught before it is wrapped", "Name its own code."),
    ErrorCode.DEPENDENCY_UNRESOLVED: (
        "a step that is skipped is not caught",
        "Catch the error of the step that it depends on.",
    ),
    ErrorCode.CHILD_PARTIAL: (
        "a partial step has an output, and is not caught",
        "List it in after, and test for the status 'partial'.",
    ),
}
# A child's step fails with these if the child cannot be read, or is refused.
_NOT_STARTED = "PATH_NOT_ALLOWED", "FILE_NOT_FOUND"


def caught_by(step: Mapping[str, Any]) -> str | None:
    """The id of the step whose errors it catches."""
    return next((name for _, name in graph.named_in(step, "catches")), None)


def codes_of(step: Mapping[str, Any]) -> list[str]:
    """Of a step with `catches`. With none, it takes any ordinary error."""
    codes = step["catches"].get("codes")
    return [each for each in codes if isinstance(each, str)] if isinstance(codes, list) else []


def impossible_codes(
    steps: graph.Steps, flow: Flow, actions: Mapping[str, Declaration]
) -> Iterator[Problem]:
    """Of a plan that fits its schema."""
    for index in flow.controlling:
        if (name := caught_by(steps[index])) not in flow.positions:
            continue
        failing = steps[flow.positions[name]]
        for place, code in enumerate(codes_of(steps[index])):
            if why := _NEVER.get(code) or _why_not(failing, code, actions):
                subject = flow.steps[index].subject
                message = f"{subject} never catches {quote(code)} from {quote(name)}: {why[0]}"
                path = f"/steps/{index}/catches/codes/{place}"
                yield Problem(NEVER_CAUGHT, path, message, "warn", why[1])


def _why_not(
    step: Mapping[str, Any], code: str, actions: Mapping[str, Declaration]
) -> tuple[str, str] | None:
    kind, action = kind_of(step), actions.get(step.get("action", ""))
    is_durable = kind == "action" and (action is None or action.durable)
    has_timeout = "timeout_ms" in step.get("receive", ())
    # A durable handler may hand on the error of anything that it asks for.
    needs = {
        ErrorCode.REPEAT_EXHAUSTED: ("until" in step.get("repeat", ()), "a repeat with an until"),
        ErrorCode.NONE_SUCCEEDED: (kind == "first_of", "a first_of"),
        ErrorCode.SIGNAL_TIMEOUT: (has_timeout or is_durable, "a receive with a timeout_ms"),
        ErrorCode.CHILD_FAILED: (action is EXECUTE_PLAN or is_durable, "a child plan"),
        ErrorCode.APPROVAL_REJECTED: (
            step.get("approval", False) is not False or is_durable,
            "a step with an approval",
        ),
    }
    for special, (has_it, what) in needs.items():
        if code == special:
            return None if has_it else (f"only {what} fails so", "Name a code that it can have.")
    error = f"steps[{quote(step['id'])}].error"
    if action is EXECUTE_PLAN and code not in (*ErrorCode, *_NOT_STARTED):
        advice = f"Catch CHILD_FAILED, and test {error}.cause.cause.error_code in when."
        return "a child's error is wrapped", advice
    own = [str(each) for each, (has_it, _) in needs.items() if has_it]
    own += ErrorCode.EXPRESSION_ERROR.value, ErrorCode.RESOURCE_EXHAUSTED.value
    if kind == "action" or code in own:
        return None
    advice = did_you_mean(code, own) or f"Did you mean {quote(own[0])}?"
    return f"this {kind} can fail only with {', '.join(own)}", advice
