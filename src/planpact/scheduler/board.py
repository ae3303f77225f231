"""What the steps of one run share: who waits for whom, the timers, and what has been spent."""

from collections.abc import Iterator
from hashlib import sha256
from typing import TYPE_CHECKING

from planpact.generated.models import ExecutionError
from planpact.plans.admission import Submission
from planpact.plans.limits import Limits
from planpact.scheduler.outbox import Outbox
from planpact.scheduler.turns import Allowance, Turns

if TYPE_CHECKING:
    from planpact.scheduler.step_run import StepRun


class Board:
    """A refused plan has a board with no steps."""

    def __init__(
        self, submission: Submission, limits: Limits, allowance: Allowance, outbox: Outbox
    ) -> None:
        self.program = program = submission.program
        self.execution_id = submission.execution_id
        self.limits = limits
        self.allowance = allowance
        self.outbox = outbox
        self.turns = Turns(self.execution_id, program, limits, allowance)
        self.runs: list[StepRun] = []
        """The steps in plan order, and then their items as they are found."""
        self.submitted_at = 0.0
        self.limit_at = submission.deadline_ms
        """The deadline; from admission, the earlier of that and the plan's timeout."""
        self.timeout_comes_first = False
        self.data_bytes = 0
        self.unfinished = len(program.steps)
        self.run_error: ExecutionError | None = None
        """Set by the first step that fails the run."""
        self.outputs: dict[str, object] = {}
        """The plan's, once every step has ended."""
        self.timers: list[tuple[float, int]] = []
        """A heap of due times and steps. An entry counts only while its step still expects it."""

        self._waiting_for = [len(step.needs) + len(step.after) for step in program.steps]
        self._dependents = program.dependents()

    def release_roots(self) -> None:
        for index, count in enumerate(self._waiting_for):
            if count == 0:
                self.runs[index].queue_up()

    def release_dependents(self, step: int) -> None:
        for dependent in self._dependents[step]:
            self._waiting_for[dependent] -= 1
            if self._waiting_for[dependent] == 0:
                self.runs[dependent].queue_up()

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
