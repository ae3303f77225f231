"""How a run and its steps ended."""

from collections.abc import Mapping
from typing import Any, Literal

from attrs import field, frozen

from planpact.contracts.runtime import to_document
from planpact.documents.values import FrozenDict, thaw
from planpact.generated import models

StepStatus = Literal["succeeded", "failed", "skipped", "cancelled", "running"]


@frozen
class StepResult:
    status: StepStatus
    """Never `running` in a result; only in a `StoreError`."""
    attempts: int
    error: models.ExecutionError | None
    abandoned: bool = False
    """An attempt could not be stopped, and may yet have its effect."""


@frozen
class PlanResult(models.PlanResult):
    """How a run ended. Its dicts and lists are read-only."""

    steps: Mapping[str, StepResult] = field(
        factory=FrozenDict, kw_only=True, eq=False, repr=False, metadata={"internal": True}
    )
    """By id, in plan order. Empty for a refusal."""

    def to_dict(self) -> dict[str, Any]:
        """The contract's result document, as a copy that may be changed."""
        document: dict[str, Any] = thaw(to_document(self))
        return document
