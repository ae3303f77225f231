"""Everything that can be said of a plan before it runs. Each check stands a malformed plan."""

from collections.abc import Iterator, Mapping
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal

from attrs import evolve

from planpact.actions.conversion import explain_refusal
from planpact.actions.registry import Action
from planpact.contracts.runtime import members
from planpact.documents.problems import MAX_SUGGESTIONS, Problem, did_you_mean, quote, shorten
from planpact.documents.schemas import MAX_PROBLEMS
from planpact.documents.values import FrozenDict, NotJson, Snapshot, TooLarge, valid_text
from planpact.generated.contract import CONTRACT
from planpact.generated.errors import RULES, ErrorCode
from planpact.generated.models import Plan
from planpact.plans import graph
from planpact.plans.limits import Limits

if TYPE_CHECKING:
    import cattrs

RETRY_INEFFECTIVE = "RETRY_INEFFECTIVE"
# Far past the schema's limit on steps, that limit is the one problem worth the time to find.
_MAX_STEPS_CHECKED = 2048


class PlanCheck:
    """A read-only copy of a plan as it is now, and what is wrong with it.

    `plan` is None if the document breaks its schema, and `document` if it is not even JSON.
    """

    def __init__(self, given: object) -> None:
        self.document: Any = None
        self.plan: Plan | None = None
        self._unreadable: NotJson | None = None
        try:
            # What was read from a file is such a copy already.
            is_copy = type(given) is FrozenDict
            self.document = given if is_copy else Snapshot(given, lower=members).value
        except NotJson as error:
            self._unreadable = error.with_traceback(None)
        else:
            if CONTRACT.schema("plan").accepts(self.document):
                self.plan = _converter().structure(self.document, Plan)
        steps = self.field("steps")
        self.step_count = len(steps) if isinstance(steps, list) else 0
        listed = enumerate(steps[:_MAX_STEPS_CHECKED] if self.step_count else ())
        self._steps = {index: step for index, step in listed if isinstance(step, dict)}

    def field(self, name: str) -> Any:
        return self.document.get(name) if isinstance(self.document, dict) else None

    def own_problems(self) -> list[Problem]:
        """Those that it has on any host, whatever the actions."""
        return [*self.shape(), *self.dependencies(), *self.host_limits(Limits())]

    def shape(self) -> Iterator[Problem]:
        if self._unreadable is None:
            if self.plan is None:
                yield from CONTRACT.schema("plan").problems(
                    self.document, ErrorCode.INVALID_PAYLOAD
                )
            yield from graph.repeated_ids(self._steps)
        elif not isinstance(self._unreadable, TooLarge):
            yield Problem(ErrorCode.INVALID_PAYLOAD, self._unreadable.path, self._unreadable.reason)

    def dependencies(self) -> Iterator[Problem]:
        whole = self.step_count <= _MAX_STEPS_CHECKED
        return islice(graph.unresolved_dependencies(self._steps), MAX_PROBLEMS if whole else 0)

    def actions_used(self, actions: Mapping[str, Action]) -> dict[str, Action]:
        return {name: actions[name] for _, name in self._action_names() if name in actions}

    def unknown_actions(self, actions: Mapping[str, Action]) -> Iterator[Problem]:
        known = f"The actions are {', '.join(sorted(actions))}." if actions else "None is."
        unknown = (each for each in self._action_names() if each[1] not in actions)
        for count, (index, name) in enumerate(unknown):
            near = did_you_mean(name, actions) if count < MAX_SUGGESTIONS else None
            yield Problem(
                ErrorCode.ACTION_NOT_FOUND,
                f"/steps/{index}/action",
                f"the action {quote(name)} is not registered",
                suggestion=near or shorten(known, 300),
            )

    def payloads(self, actions: Mapping[str, Action]) -> Iterator[Problem]:
        found = (
            problem
            for index, name in self._action_names()
            if name in actions and isinstance(payload := self._steps[index].get("payload"), dict)
            for problem in _payload_problems(actions[name], payload, f"/steps/{index}/payload")
        )
        return islice(found, MAX_PROBLEMS)

    def host_limits(self, limits: Limits) -> Iterator[Problem]:
        if isinstance(self._unreadable, TooLarge):
            yield Problem(
                ErrorCode.RESOURCE_EXHAUSTED, self._unreadable.path, self._unreadable.reason
            )
        if self.step_count > limits.max_steps:
            message = f"the plan has {self.step_count} steps; this host allows {limits.max_steps}"
            yield Problem(ErrorCode.RESOURCE_EXHAUSTED, "/steps", message)

    def warnings(self) -> Iterator[Problem]:
        if self.plan is None:
            return
        policy = self.plan.retry_policy
        if policy is None:
            reason = "the plan has no retry_policy"
        elif not any(c not in RULES or RULES[c].retryable for c in policy.retryable_error_codes):
            reason = "retryable_error_codes lists no code that can be retried"
        elif policy.max_attempts == 1:
            reason = "max_attempts is 1, and it counts the first attempt"
        else:
            return
        for index, step in enumerate(self.plan.steps):
            if step.on_failure == "retry":
                message = f"the step is never retried, and its failure is tolerated: {reason}"
                yield Problem(RETRY_INEFFECTIVE, f"/steps/{index}/on_failure", message, "warn")

    def _action_names(self) -> Iterator[tuple[int, str]]:
        for index, step in self._steps.items():
            if isinstance(name := step.get("action"), str):
                yield index, name


def validate(given: object, actions: Mapping[str, Action], limits: Limits) -> list[Problem]:
    """Every problem that needs no context, in the order of admission; then the warnings."""
    check = PlanCheck(given)
    return [
        *check.shape(),
        *check.dependencies(),
        *check.unknown_actions(actions),
        *check.payloads(actions),
        *check.host_limits(limits),
        *check.warnings(),
    ]


def _payload_problems(action: Action, payload: dict[str, Any], at: str) -> list[Problem]:
    problems = action.payload_schema.problems(payload, ErrorCode.INVALID_PAYLOAD, at)
    if not problems and action.handler.payload_type is not None:
        try:
            action.handler.argument(payload)
        except Exception as error:  # The payload class's own validators.
            message = shorten(valid_text(explain_refusal(error)), 300)
            problems = [Problem(ErrorCode.INVALID_PAYLOAD, at, message)]
    return [evolve(each, message=f"{action.name}: {each.message}") for each in problems]


@cache
def _converter() -> "cattrs.Converter":
    import cattrs

    converter = cattrs.Converter(detailed_validation=False)
    # Payloads and metadata are already read-only copies.
    converter.register_structure_hook_func(lambda kind: kind == dict[str, Any], lambda v, _: v)
    # The schema takes 1.0 for the integer 1.
    converter.register_structure_hook_func(lambda kind: kind == Literal[1], lambda v, _: int(v))
    return converter
