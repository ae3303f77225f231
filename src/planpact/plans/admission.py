"""Admission: deciding, before any step runs, whether a plan and its context may."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from types import MappingProxyType
from typing import Any

from attrs import evolve, fields, fields_dict, frozen

from planpact.actions.registry import Action
from planpact.contracts.runtime import Model, members, to_document
from planpact.documents.problems import MAX_SUGGESTIONS, Problem, did_you_mean, quote, shorten
from planpact.documents.schemas import MAX_PROBLEMS
from planpact.documents.values import NotJson, Snapshot, same_value, valid_text
from planpact.generated.contract import CONTRACT
from planpact.generated.errors import ErrorCode
from planpact.generated.models import ExecutionContext, ExecutionError, Plan
from planpact.plans.checks import PlanCheck
from planpact.plans.context import field_of
from planpact.plans.errors import make_error
from planpact.plans.limits import Limits

CONTEXT = "/context"
"""Where a problem's path starts when it lies in the context. A plan has no such field."""


@frozen
class Submission:
    """A plan and its context as they were when submitted. Later changes to them do not show."""

    plan_id: Any
    execution_id: Any
    steps_total: int
    problems: tuple[Problem, ...]
    plan: Plan | None
    """None if it breaks its schema."""
    deadline_ms: int
    environment: Mapping[str, Any]
    actions: Mapping[str, Action]
    recorded: Mapping[str, Any]
    """What the journal keeps of the plan and the context."""

    @property
    def has_valid_id(self) -> bool:
        return CONTRACT.schema("values/$defs/id").accepts(self.execution_id)

    def with_full_queue(self, limits: Limits) -> "Submission":
        message = (
            f"the admission queue is full: {limits.max_running} running, "
            f"{limits.max_queued} waiting"
        )
        advice = "Nothing was stored, so the same execution id can be tried again."
        problem = Problem(ErrorCode.RESOURCE_EXHAUSTED, "", message, suggestion=advice)
        return evolve(self, problems=(problem,))

    def refusal(self) -> ExecutionError:
        first, *others = self.problems
        more = f" (and {len(others)} more)" if others else ""
        return make_error(
            first.code,
            f"the plan was refused: {shorten(str(first), 900)}{more}",
            context={"problems": [each.to_dict() for each in self.problems]},
        )


def admit(
    plan: object, context: object, actions: Mapping[str, Action], limits: Limits, now_ms: float
) -> Submission:
    check = PlanCheck(plan)
    held = ContextCheck(context)
    problems = (
        *check.shape(),
        *held.shape(),
        *held.other_plan(plan, check),
        *check.dependencies(),
        *held.too_little_time(check, now_ms),
        *islice(held.missing_keys(check), MAX_PROBLEMS),
        *check.unknown_actions(actions),
        *check.payloads(actions),
        *check.host_limits(limits),
    )
    steps = field_of(plan, "steps")
    return Submission(
        plan_id=_echo(field_of(plan, "id")),
        execution_id=_echo(field_of(context, "execution_id")),
        steps_total=len(steps) if isinstance(steps, list | tuple) else 0,
        problems=problems,
        plan=check.plan,
        deadline_ms=0 if problems else int(held.document["deadline_ms"]),
        environment=MappingProxyType(held.environment or {}),
        actions=check.actions_used(actions),
        recorded={"plan": check.document, "context": held.recorded()},
    )


class ContextCheck:
    """A read-only copy of a context, less its plan and its environment's values."""

    def __init__(self, given: object) -> None:
        self.document: Mapping[str, Any] = {}
        self.environment: dict[str, Any] | None = None
        self._problems: list[Problem] = []
        self._plan = field_of(given, "plan")
        if not isinstance(given, Model | Mapping):
            self._refuse("", f"expected a context, found {type(given).__name__}")
            return
        source = members(given) if isinstance(given, Model) else dict(given)
        # The value of a field that is unknown is not kept: it may be the environment, misspelt.
        known = fields_dict(ExecutionContext).keys() - {"plan"}
        source = {key: value if key in known else None for key, value in source.items()}
        if "environment" in source:
            environment, source["environment"] = source["environment"], {}
            if isinstance(environment, Mapping):
                self.environment = dict(environment)
                source["environment"] = dict.fromkeys(self.environment)
            else:  # Only its type is named: it may be a secret.
                found = type(environment).__name__
                self._refuse("/environment", f"expected a mapping, found {found}")
        try:
            self.document = Snapshot(source).value
        except NotJson as error:
            self._refuse(error.path, error.reason)
            return
        schema = CONTRACT.schema("context")
        found_problems = schema.problems(self.document, ErrorCode.INVALID_PAYLOAD, CONTEXT)
        self._problems += [each for each in found_problems if each.path != f"{CONTEXT}/plan"]

    def _refuse(self, path: str, message: str) -> None:
        self._problems.append(Problem(ErrorCode.INVALID_PAYLOAD, CONTEXT + path, message))

    def recorded(self) -> dict[str, Any]:
        kept = {key: value for key, value in self.document.items() if key != "plan"}
        return {**kept, "environment": list(kept.get("environment", ()))}

    def shape(self) -> list[Problem]:
        return self._problems

    def other_plan(self, given: object, check: PlanCheck) -> Iterator[Problem]:
        if self._plan is given or "plan" not in self.document:
            return
        other = PlanCheck(self._plan)
        # Compared with their defaults applied, where both are whole enough to have them.
        both = (check.plan, other.plan) if check.plan and other.plan else None
        if not same_value(*map(to_document, both or (check.document, other.document))):
            message = "the context's plan differs from the plan given"
            yield Problem(ErrorCode.INVALID_PAYLOAD, f"{CONTEXT}/plan", message)

    def too_little_time(self, check: PlanCheck, now_ms: float) -> Iterator[Problem]:
        deadline, start = self.document.get("deadline_ms"), self.document.get("started_at")
        timeout = check.field("timeout_ms") or fields(Plan).timeout_ms.default
        if not isinstance(deadline, int | float):
            return
        if deadline <= now_ms:
            message = f"the deadline passed {int(now_ms - deadline)} ms ago"
        elif isinstance(start, int | float) and isinstance(timeout, int | float):
            if deadline - start >= timeout:
                return
            message = (
                f"the deadline allows {deadline - start} ms; the plan's timeout is {timeout} ms"
            )
        else:
            return
        yield Problem(ErrorCode.DEADLINE_EXCEEDED, f"{CONTEXT}/deadline_ms", message)

    def missing_keys(self, check: PlanCheck) -> Iterator[Problem]:
        required = check.field("context_requirements")
        if self.environment is None or not isinstance(required, list):
            return
        keys = ((index, key) for index, key in enumerate(required) if isinstance(key, str))
        missing = (each for each in keys if each[1] not in self.environment)
        for count, (index, key) in enumerate(missing):
            names = self.document.get("environment", ()) if count < MAX_SUGGESTIONS else ()
            yield Problem(
                ErrorCode.CONTEXT_MISSING,
                f"/context_requirements/{index}",
                f"the environment has no key {quote(key)}",
                suggestion=did_you_mean(key, names),
            )


def _echo(given: object) -> Any:
    """An id as it was given, or its text where JSON cannot hold it."""
    try:
        return Snapshot(given).value
    except NotJson:
        with suppress(Exception):
            return shorten(valid_text(str(given)), 1000)
        return f"<{type(given).__name__}>"
