"""An admitted plan, as the scheduler runs it. The versions differ here, and hardly at all after."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from planpact.actions.declaration import Declaration
from planpact.documents.values import FrozenDict
from planpact.generated.models import Plan, PlanStep, Retry, RetryPolicy
from planpact.plans.checks import PlanCheck
from planpact.plans.flow import LITERAL, StepFlow
from planpact.plans.limits import Limits
from planpact.plans.resolving import Templated
from planpact.plans.structure import retry_of

DEFAULT_MAX_PARALLEL = 16
_ONCE = Retry()
_ON_FAILURE = PlanStep("", "").on_failure
_EMPTY = Templated(FrozenDict())


class Gatekeeping(NamedTuple):
    """A step's approval."""

    when: Templated | None = None
    message: Templated | None = None
    timeout_ms: int | None = None


class Instruction(NamedTuple):
    """A step. Other steps are named by their positions."""

    id: str
    action: Declaration
    payload: Templated
    on_failure: Literal["halt", "skip", "retry"]
    timeout_ms: int
    retry: Retry
    needs: Sequence[int]
    after: Sequence[int] = ()
    when: Templated | None = None
    for_each: Templated | None = None
    approval: Gatekeeping | None = None
    undo: tuple[Declaration, Templated] | None = None


class Program(NamedTuple):
    version: int
    steps: list[Instruction]
    positions: Mapping[str, int]
    outputs: Templated | None = None
    """None in version 1."""
    timeout_ms: int = 0
    max_parallel: int = 1
    priority: int = 0
    listed_codes: list[str] | None = None
    """Version 1's retryable codes, on which the severity of a timeout depends."""
    rollback: bool = False
    budget: float | None = None

    def dependents(self) -> list[tuple[int, ...]]:
        """For each step, those that wait for it."""
        found: list[list[int]] = [[] for _ in self.steps]
        for index, step in enumerate(self.steps):
            for dependency in *step.needs, *step.after:
                found[dependency].append(index)
        return list(map(tuple, found))


def compile_plan(
    plan: Plan, check: PlanCheck, actions: Mapping[str, Declaration], limits: Limits
) -> Program:
    """`plan` is the check's `head`. The steps are read from its document, which fits its schema."""
    flow, positions = check.flow, check.positions
    timeout_ms = min(plan.timeout_ms, limits.max_timeout_ms or plan.timeout_ms)
    policy = plan.retry_policy or RetryPolicy()
    under_policy = Retry(
        policy.max_attempts,
        policy.backoff_ms,
        policy.backoff_multiplier,
        policy.max_backoff_ms,
        codes=policy.retryable_error_codes,
    )

    usual_retry = plan.retry or _ONCE

    def instruction(step: Mapping[str, Any], own: StepFlow) -> Instruction:
        on_failure, action = step.get("on_failure", _ON_FAILURE), actions[step["action"]]
        retry = retry_of(step["retry"]) if "retry" in step else usual_retry
        retry = under_policy if on_failure == "retry" else retry
        limit_ms = int(step.get("timeout_ms") or timeout_ms)
        needs = (*map(positions.__getitem__, step.get("depends_on", ())), *own.reads)
        needs = tuple(dict.fromkeys(needs)) if len(needs) > 1 else needs
        if own is LITERAL:
            payload = Templated(step["payload"]) if "payload" in step else _EMPTY
            return Instruction(step["id"], action, payload, on_failure, limit_ms, retry, needs)
        after = {positions[name] for name in own.after}
        fields = {name: field.templated for name, field in own.fields.items()}
        undo = step.get("undo")
        return Instruction(
            step["id"],
            action,
            fields.get("payload", _EMPTY),
            on_failure,
            limit_ms,
            retry,
            [each for each in needs if each not in after] if after else needs,
            sorted(after) if after else (),
            fields.get("when"),
            fields.get("for_each"),
            _gatekeeping(step.get("approval", False), fields),
            undo and (actions[undo["action"]], fields.get("undo.payload", _EMPTY)),
        )

    steps = [instruction(it, flow.steps.get(index, LITERAL)) for index, it in check.steps.items()]
    if plan.version == 1:
        return Program(
            1, steps, positions, None, timeout_ms, 1, plan.priority, policy.retryable_error_codes
        )
    outputs = flow.outputs.fields["outputs"].templated if plan.outputs else Templated({})
    max_parallel = plan.max_parallel or DEFAULT_MAX_PARALLEL
    return Program(
        2,
        steps,
        positions,
        outputs,
        timeout_ms,
        max_parallel,
        plan.priority,
        None,
        bool(plan.rollback),
        plan.budget,
    )


def _gatekeeping(approval: Any, fields: Mapping[str, Templated]) -> Gatekeeping | None:
    if approval is False:
        return None
    expiry_ms = None if approval is True else approval.get("timeout_ms")
    return Gatekeeping(
        fields.get("approval.when"), fields.get("approval.message"), expiry_ms and int(expiry_ms)
    )
