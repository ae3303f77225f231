"""How a run and its steps ended."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from attrs import field, frozen

from planpact.contracts.runtime import members, to_document
from planpact.documents.values import FrozenDict, FrozenList, thaw
from planpact.generated import models
from planpact.plans.errors import error_from

StepStatus = Literal[
    "succeeded", "partial", "failed", "skipped", "omitted", "cancelled", "running", "caught"
]


@frozen
class StepResult:
    status: StepStatus
    """Never `running` in a result; only in a `StoreError`."""
    attempts: int
    """With `for_each` or `repeat`, those of all its items and rounds."""
    error: models.ExecutionError | None
    abandoned: bool = False
    """An attempt could not be stopped, and may yet have its effect."""
    unanswered: bool = False
    """An attempt of an action that is not idempotent was cut short, and may have had its effect."""
    items: "Sequence[ItemResult] | None" = None
    """None unless the step has `for_each`."""


AT_ONCE = StepResult("succeeded", 1, None)
"""How most steps end. They share it, and its document."""
_AT_ONCE = FrozenDict(status="succeeded", attempts=1, error=None)


@frozen(kw_only=True)
class ItemResult(StepResult):
    item: Any
    output: Any
    """None if it has none."""


@frozen
class PlanResult(models.PlanResult):
    """How a run ended. Its dicts and lists are read-only. `outputs` is None for version 1."""

    steps: Mapping[str, StepResult] = field(  # type: ignore[assignment]
        factory=FrozenDict, kw_only=True, eq=False, repr=False
    )
    """By id, in plan order. Empty for a refusal."""

    def to_dict(self) -> dict[str, Any]:
        """The contract's result document for the plan's version, as a copy that may be changed."""
        document: dict[str, Any] = thaw(result_document(self))
        return document


def result_document(result: PlanResult) -> dict[str, Any]:
    """It shares the result's read-only parts."""
    given = members(result)
    steps = given.pop("steps")
    document: dict[str, Any] = to_document(given)
    if result.outputs is not None:
        document["steps"] = {name: _step_document(each) for name, each in steps.items()}
    return document


def result_from(document: Mapping[str, Any], steps: Mapping[str, StepResult]) -> PlanResult:
    """Of a stored one. `steps` are used only if it has none of its own."""
    own = {name: _step_from(each) for name, each in document.get("steps", {}).items()}
    error = document["error"] and error_from(document["error"])
    typed = {"status": models.Outcome(document["status"]), "error": error}
    return PlanResult(**{**document, **typed, "steps": FrozenDict(own or steps)})


def _step_from(document: Mapping[str, Any]) -> StepResult:
    given = {**document, "error": document["error"] and error_from(document["error"])}
    if "items" in document:
        given["items"] = FrozenList(map(_step_from, document["items"]))
    return (ItemResult if "item" in document else StepResult)(**given)


def _step_document(step: StepResult | Mapping[str, Any]) -> Mapping[str, Any]:
    if step is AT_ONCE:
        return _AT_ONCE
    if not isinstance(step, StepResult):  # The result was built from its document.
        return step
    document = {
        "status": step.status,
        "attempts": step.attempts,
        "error": step.error and to_document(step.error),
    }
    if isinstance(step, ItemResult):
        document = {"item": step.item, **document, "output": step.output}
    if step.abandoned:
        document["abandoned"] = True
    if step.unanswered:
        document["unanswered"] = True
    if step.items is not None:
        document["items"] = [_step_document(each) for each in step.items]
    return document
