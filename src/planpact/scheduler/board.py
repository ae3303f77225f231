"""What the steps of one run share: who waits for whom, the timers, and what has been spent."""

import math
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from hashlib import sha256
from typing import TYPE_CHECKING, Any, NamedTuple
from uuid import UUID

from planpact.generated.models import ExecutionError
from planpact.plans.admission import Submission
from planpact.plans.limits import Limits
from planpact.recovery.precedents import Precedent, Precedents
from planpact.scheduler.budget import Ledger
from planpact.scheduler.outbox import Outbox
from planpact.scheduler.turns import Allowance, Turns

if TYPE_CHECKING:
    from planpact.scheduler.step_run import StepRun


class Setting(NamedTuple):
    """What a run has from its family and its past. A new root has nothing."""

    allowance: Allowance | None = None
    key: str | None = None
    """What its steps' idempotency keys start with, if not its own id."""
    parent_ledger: Ledger | None = None
    spent: Decimal = Decimal(0)
    precedents: Sequence[Precedent] = ()
    redrives: str | None = None
    undoes: str | None = None
    """The execution whose rollback it is."""


class Board:
    """A refused plan has a board with no steps."""

    def __init__(
        self, submission: Submission, limits: Limits, setting: Setting, outbox: Outbox
    ) -> None:
        self.program = program = submission.program
        self.execution_id = name = submission.execution_id
        self.setting = setting
        self.key = setting.key or name
        self.salt: str = submission.recorded.get("salt", "")
        self.limits = limits
        self.allowance = setting.allowance or Allowance(limits)
        self.outbox = outbox
        self.turns = Turns(name, program, limits, self.allowance)
        self.ledger = Ledger(
            name, program.budget, setting.spent, setting.parent_ledger, exempt=bool(setting.undoes)
        )
        self.precedents = Precedents(setting.precedents)
        self.runs: list[StepRun] = []
        """The steps in plan order, and then their items as they are found."""
        self.just_succeeded: list[StepRun] = []
        """Those whose own undo is yet to be resolved."""
        self.submitted_at = 0.0
        self.deadline = self.limit_at = submission.deadline_ms
        """`limit_at` is the earlier of the deadline and, while it counts, the plan's timeout."""
        self.timeout_at = math.inf
        self.timeout_left_ms = 0.0
        self.absence_ms = 0.0
        """From the last record to the recovery."""
        self.out_of_time = False
        self.is_heard = True
        """Whether anything listens to its steps' events."""
        self.data_bytes = 0
        self.unfinished = len(program.steps)
        self.run_error: ExecutionError | None = None
        """What first failed the run."""
        self.outputs: Mapping[str, Any] = {}
        """The plan's, once every step has ended."""
        self.timers: list[tuple[float, int]] = []
        """A heap of due times and steps. An entry counts only while its step still expects it."""

        self._waiting_for = [len(step.needs) + len(step.after) for step in program.steps]
        self._dependents = program.dependents()

    def set_timeout(self, at: float) -> None:
        self.timeout_at, self.limit_at = at, min(self.deadline, at)

    def release_roots(self) -> None:
        for index, count in enumerate(self._waiting_for):
            if count == 0:
                self.runs[index].queue_up()

    def release_dependents(self, step: int) -> None:
        for dependent in self._dependents[step]:
            self._waiting_for[dependent] -= 1
            if self._waiting_for[dependent] == 0:
                self.runs[dependent].queue_up()

    def find(self, address: str) -> "StepRun":
        name, _, index = address.partition("[")
        step = self.runs[self.program.positions[name]]
        return (step.items or ())[int(index[:-1])] if index else step

    def unended(self) -> Iterator["StepRun"]:
        """Each is looked at when it is reached: ending one may end its step."""
        return (each for each in self.runs if not each.ended)

    def has_room_for(self, size_bytes: int) -> bool:
        """If so, it is counted."""
        fits = self.data_bytes + size_bytes <= self.limits.max_result_bytes
        self.data_bytes += size_bytes if fits else 0
        return fits

    def draw(self, *subject: object) -> int:
        """128 bits that look random, but follow from the execution's id: a run can be replayed."""
        text = " ".join(map(str, (self.execution_id.lower(), *subject)))
        return int.from_bytes(sha256(text.encode()).digest()[:16])

    def child_id(self, *subject: object) -> str:
        return str(UUID(int=self.draw("child", *subject), version=4))
