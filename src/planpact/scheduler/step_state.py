"""What is known of one step, or one item, in one run."""

from collections.abc import Sequence
from typing import Any, Literal, Self, cast

from planpact.documents.values import FrozenList
from planpact.generated.models import ExecutionError
from planpact.generated.step import MACHINE, State
from planpact.plans.program import Instruction
from planpact.plans.result import AT_ONCE, ItemResult, StepResult, StepStatus
from planpact.scheduler.turns import Place

NO_OUTPUT = object()
"""A step's output until it has one. None is an output."""
SUCCEEDED = State.SUCCEEDED


class StepState:
    __slots__ = (
        "abandoned",
        "address",
        "attempts",
        "ended",
        "error",
        "had_effect",
        "has_output",
        "item",
        "items",
        "output",
        "owner",
        "place",
        "rolled_back",
        "state",
        "step",
        "tolerated",
        "unanswered",
    )

    def __init__(
        self, step: Instruction, place: Place, owner: Self | None = None, item: Any = None
    ) -> None:
        self.step = step
        self.place = place
        self.owner = owner
        """Of an item, its step."""
        self.item = item
        self.address = f"{step.id}[{place[1]}]" if owner else step.id
        self.items: Sequence[Self] | None = [] if step.for_each and not owner else None
        self.state = MACHINE.initial
        self.ended = self.has_output = False
        self.attempts = 0
        self.abandoned = self.unanswered = self.tolerated = False
        self.rolled_back = False
        """Its child plan, or one under that, began to undo its steps."""
        self.had_effect = False
        """It did, or may have done, something that it is not safe to do again."""
        self.output: Any = NO_OUTPUT
        self.error: ExecutionError | None = None

    @property
    def succeeded(self) -> bool:
        return self.state is SUCCEEDED

    @property
    def went_well(self) -> bool:
        """It succeeded, or was omitted."""
        return self.state is SUCCEEDED or MACHINE.outcomes.get(self.state) == "success"

    @property
    def output_or_null(self) -> Any:
        return self.output if self.has_output else None

    @property
    def reported_error(self) -> ExecutionError | None:
        return None if self.succeeded else self.error

    def ending_of_items(self) -> Literal["all", "some", "none", "halted", "cancelled"]:
        items = self.items or ()
        if {each.state for each in items} <= {SUCCEEDED}:
            return "all"
        if any(each.state is State.FAILED and not each.tolerated for each in items):
            return "halted"
        if any(each.state is State.CANCELLED for each in items):
            return "cancelled"
        return "some" if any(each.has_output for each in items) else "none"

    def tolerated_errors(self) -> list[ExecutionError]:
        parts: Sequence[StepState] = self.items or [self]
        return [each.error for each in parts if each.tolerated and each.error]

    def result(self) -> StepResult:
        if (
            self.state is SUCCEEDED
            and self.attempts == 1
            and not (self.abandoned or self.unanswered)
        ):
            if self.owner:
                return ItemResult("succeeded", 1, None, item=self.item, output=self.output)
            return AT_ONCE
        status = cast(StepStatus, self.state.value if self.ended else "running")
        if self.items is not None:
            items = FrozenList(each.result() for each in self.items)
            return StepResult(
                status,
                sum(each.attempts for each in items),
                self.reported_error,
                any(each.abandoned for each in items),
                any(each.unanswered for each in items),
                items,
            )
        ending = status, self.attempts, self.reported_error, self.abandoned, self.unanswered
        if self.owner:
            return ItemResult(*ending, item=self.item, output=self.output_or_null)
        return StepResult(*ending)
