"""What the steps of one run share: whose turn it is, and which timers are set."""

import heapq

from planpact.generated.models import ExecutionError, RetryPolicy
from planpact.plans.admission import Submission
from planpact.plans.limits import Limits
from planpact.scheduler.outbox import Outbox


class Board:
    """A refused plan has a board with no steps."""

    def __init__(self, submission: Submission, limits: Limits, outbox: Outbox) -> None:
        plan = None if submission.problems else submission.plan
        self.steps = plan.steps if plan else []
        self.timeout_ms = plan.timeout_ms if plan else 0
        self.policy = (plan.retry_policy if plan else None) or RetryPolicy()
        self.limits = limits
        self.outbox = outbox
        self.submitted_at = 0.0
        self.limit_at: float = submission.deadline_ms
        """The deadline; from admission, the earlier of that and the plan's timeout."""
        self.timeout_comes_first = False
        self.output_bytes = 0
        self.unfinished = len(self.steps)
        self.run_error: ExecutionError | None = None
        """Set by the step that fails the run."""
        self.timers: list[tuple[float, int]] = []
        """A heap of due times and steps. An entry counts only while its step still expects it."""

        positions = {step.id: index for index, step in enumerate(self.steps)}
        self.dependencies = [
            [positions[name] for name in dict.fromkeys(step.depends_on)] for step in self.steps
        ]
        self._waiting_for = [len(each) for each in self.dependencies]
        self._dependents: list[list[int]] = [[] for _ in self.steps]
        for index, dependencies in enumerate(self.dependencies):
            for dependency in dependencies:
                self._dependents[dependency].append(index)
        self._ready: list[int] = []

    def release_roots(self) -> None:
        self._ready = [index for index, count in enumerate(self._waiting_for) if count == 0]

    def release_dependents(self, step: int) -> None:
        for dependent in self._dependents[step]:
            self._waiting_for[dependent] -= 1
            if self._waiting_for[dependent] == 0:
                heapq.heappush(self._ready, dependent)

    def take_ready(self) -> int | None:
        """The first step in the plan whose dependencies have all ended."""
        return heapq.heappop(self._ready) if self._ready else None
