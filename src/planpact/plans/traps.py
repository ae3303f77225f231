"""Warnings: what a valid plan says that its author is unlikely to mean."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from planpact.actions.action import Action
from planpact.actions.declaration import Declaration
from planpact.documents.problems import Problem, pointer, quote
from planpact.documents.subschemas import KEYWORDS
from planpact.expressions.references import written
from planpact.expressions.templates import OPENING
from planpact.generated.errors import RULES
from planpact.generated.models import Plan, PlanStep, Retry
from planpact.plans.flow import Flow, StepFlow

RETRY_INEFFECTIVE = "RETRY_INEFFECTIVE"
TOLERATED_DEPENDENCY = "TOLERATED_DEPENDENCY"
TIMEOUT_NOT_ENFORCED = "TIMEOUT_NOT_ENFORCED"
STATUS_ALWAYS_GOOD = "STATUS_ALWAYS_GOOD"
NOT_A_TEMPLATE = "NOT_A_TEMPLATE"
NO_UNDO = "NO_UNDO"
NOT_A_KEYWORD = "NOT_A_KEYWORD"

_NAMES = r"(?:inputs|steps|secrets|item)[.\[][^{}]{1,200}?|item|index"
_LOOKALIKE = re.compile(
    rf"(?<!\$)\{{\{{\s*([^\W\d][^{{}}]{{0,200}}?)\s*\}}\}}|\$\{{\s*({_NAMES})\s*\}}"
    r"|^((?:inputs|steps|secrets)\.[\w.\[\]-]{1,200})$"
)
_FILE_NAME = re.compile(r"\w+\.(?:json|ya?ml|txt|csv|md|py|toml|env|log)")


def template_mend(text: str) -> str | None:
    """For text that looks as if a template was meant."""
    found = _LOOKALIKE.search(text) if OPENING not in text else None
    if found is None or _FILE_NAME.fullmatch(text):
        return None
    return f"For its value, write ${{{{ {found[found.lastindex or 0]} }}}}."


def of_version_1(plan: Plan) -> Iterator[Problem]:
    policy = plan.retry_policy
    reason: str | None = "the plan has no retry_policy"
    if policy is not None:
        reason = _never_retried(
            policy.max_attempts, policy.retryable_error_codes, "retryable_error_codes"
        )
    for index, step in enumerate(plan.steps if reason else ()):
        if step.on_failure == "retry":
            message = f"the step is never retried, and its failure is tolerated: {reason}"
            yield Problem(RETRY_INEFFECTIVE, f"/steps/{index}/on_failure", message, "warn")


def of_version_2(plan: Plan, flow: Flow, actions: Mapping[str, Declaration]) -> Iterator[Problem]:
    for key in plan.inputs or ():
        if key not in KEYWORDS and not key.startswith(("$", "x-")):
            message = f"{quote(key)} is no keyword of JSON Schema, so it checks nothing"
            advice = "Put each input under `properties`."
            yield Problem(NOT_A_KEYWORD, "/inputs" + pointer([key]), message, "warn", advice)
    yield from _retry(plan.retry, "/retry")
    for index, step in enumerate(plan.steps):
        at, own = f"/steps/{index}", flow.steps[index]
        yield from _retry(step.retry, f"{at}/retry")
        yield from _dependencies(step, own, plan, flow, at)
        action = actions.get(step.action)
        if plan.rollback and isinstance(action, Action) and not (step.undo or action.undo):
            message = f"{own.subject} has no undo, so a rollback leaves its effect"
            advice = "Give it `undo: {action, payload}`, or register its action with undo=."
            yield Problem(NO_UNDO, at, message, "warn", advice)
        if step.timeout_ms and isinstance(action, Action) and action.runs_in == "thread":
            message = (
                f"{own.subject} runs on a thread, which a timeout cannot stop: "
                "the run goes on without it, and it may still have its effect"
            )
            advice = (
                'Have its handler poll step.cancelled, or register it with isolation="process".'
            )
            yield Problem(TIMEOUT_NOT_ENFORCED, f"{at}/timeout_ms", message, "warn", advice)


def lookalikes(flow: Flow) -> Iterator[Problem]:
    """The plan may break its schema."""
    for step in *flow.steps.values(), flow.outputs:
        for field in step.fields.values():
            if not isinstance(field.own, str) or field.at.endswith("/message"):
                yield from _lookalikes(field.own, field.at)


def _never_retried(attempts: int, codes: list[str] | None, field: str) -> str | None:
    if codes is not None and not any(each not in RULES or RULES[each].retryable for each in codes):
        return f"{field} lists no code that can be retried"
    return "max_attempts is 1, and it counts the first attempt" if attempts == 1 else None


def _retry(retry: Retry | None, at: str) -> Iterator[Problem]:
    # A bare `max_attempts: 1` is how a step opts out of the plan's.
    if (
        retry
        and retry != Retry()
        and (why := _never_retried(retry.max_attempts, retry.codes, "codes"))
    ):
        yield Problem(RETRY_INEFFECTIVE, at, f"nothing is retried: {why}", "warn")


def _dependencies(
    step: PlanStep, own: StepFlow, plan: Plan, flow: Flow, at: str
) -> Iterator[Problem]:
    read = [plan.steps[index].id for index in own.reads]
    needed = [name for name in dict.fromkeys([*step.depends_on, *read]) if name not in own.after]
    for name in needed if step.on_failure == "halt" else ():
        if name in flow.positions and plan.steps[flow.positions[name]].on_failure == "skip":
            fails = (
                "every item of it fails"
                if plan.steps[flow.positions[name]].for_each
                else "it fails"
            )
            message = (
                f"{own.subject} is required, but depends on {quote(name)}, which is tolerated: "
                f"if {fails}, the run fails after all"
            )
            advice = f"Give this step on_failure: skip, or list {quote(name)} in its after."
            yield Problem(TOLERATED_DEPENDENCY, at, message, "warn", advice)
    when = own.fields.get("when")
    for blank in when.templated.blanks if when else ():
        for path in {it.path[:3] for each in blank.formulas for it in each.references}:
            if path[0] == "steps" and path[2:] in (("status",), ("error",)) and path[1] in needed:
                message = (
                    f"{own.subject} tests {written(path)}, but reading a step makes it a "
                    "dependency: the test is reached only if that step has an output"
                )
                advice = f"List {quote(path[1])} in after."
                yield Problem(STATUS_ALWAYS_GOOD, f"{at}/when", message, "warn", advice)


def _lookalikes(value: Any, at: str) -> Iterator[Problem]:
    if isinstance(value, str) and (advice := template_mend(value)):
        message = f"{quote(value)} has no template, and is used as it stands"
        yield Problem(NOT_A_TEMPLATE, at, message, "warn", advice)
    elif isinstance(value, dict | list):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(key, str) and OPENING in key:
                message = "a template in a key is not expanded"
                advice = "Build the object in an expression: ${{ {KEY: VALUE} }}."
                yield Problem(NOT_A_TEMPLATE, at + pointer([key]), message, "warn", advice)
            if isinstance(part, str | dict | list):
                yield from _lookalikes(part, at + pointer([key]))
