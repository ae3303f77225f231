"""An admitted plan, as the scheduler runs it. The versions differ here, and hardly at all after."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from planpact.actions.declaration import Declaration
from planpact.documents.values import FrozenDict
from planpact.generated.models import Approval, Plan, PlanStep, Retry, RetryPolicy
from planpact.plans.flow import LITERAL, Flow, StepFlow
from planpact.plans.limits import Limits
from planpact.plans.resolving import Templated

DEFAULT_MAX_PARALLEL = 16
_ONCE = Retry()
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

    def dependents(self) -> list[list[int]]:
        """For each step, those that wait for it."""
        found: list[list[int]] = [[] for _ in self.steps]
        for index, step in enumerate(self.steps):
            for dependency in *step.needs, *step.after:
                found[dependency].append(index)
        return found


def compile_plan(
    plan: Plan, flow: Flow, actions: Mapping[str, Declaration], limits: Limits
) -> Program:
    positions = {step.id: index for index, step in enumerate(plan.steps)}
    timeout_ms = min(plan.timeout_ms, limits.max_timeout_ms or plan.timeout_ms)
    policy = plan.retry_policy or RetryPolicy()
    under_policy = Retry(
        policy.max_attempts,
        policy.backoff_ms,
        policy.backoff_multiplier,
        policy.max_backoff_ms,
        codes=policy.retryable_error_codes,
    )

    def instruction(step: PlanStep, own: StepFlow) -> Instruction:
        retry = under_policy if step.on_failure == "retry" else step.retry or plan.retry or _ONCE
        action, bounds = actions[step.action], (step.timeout_ms or timeout_ms, retry)
        if own is LITERAL:
            waits = [positions[name] for name in step.depends_on]
            waits = list(dict.fromkeys(waits)) if len(waits) > 1 else waits
            payload = Templated(step.payload) if step.payload else _EMPTY
            return Instruction(step.id, action, payload, step.on_failure, *bounds, waits)
        after = sorted(positions[name] for name in own.after)
        needs = dict.fromkeys([*(positions[name] for name in step.depends_on), *own.reads])
        for each in after:
            needs.pop(each, None)
        fields = {name: field.templated for name, field in own.fields.items()}
        expiry_ms = step.approval.timeout_ms if isinstance(step.approval, Approval) else None
        approval = Gatekeeping(
            fields.get("approval.when"), fields.get("approval.message"), expiry_ms
        )
        return Instruction(
            step.id,
            action,
            fields.get("payload", _EMPTY),
            step.on_failure,
            *bounds,
            list(needs),
            after,
            fields.get("when"),
            fields.get("for_each"),
            approval if step.approval else None,
            (actions[step.undo.action], fields.get("undo.payload", _EMPTY)) if step.undo else None,
        )

    steps = [instruction(it, flow.steps.get(index, LITERAL)) for index, it in enumerate(plan.steps)]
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
