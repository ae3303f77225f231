"""Whose turn it is, among the steps that are ready, and whether there is room for it."""

import heapq
from collections.abc import Callable
from typing import Literal

from planpact.plans.limits import Limits
from planpact.plans.program import Program

Place = tuple[int, int, int]
"""A step's position, an item's index (-1 for the step itself), and its number in the run."""
Use = Literal["attempt", "child", "blocked_child", "backoff", "person"] | None
"""What a step that has begun, and not ended, is doing."""


class Allowance:
    """What is left of the host's limits for a family: a run and all of its descendants."""

    __slots__ = ("freed", "slots", "starved", "steps")

    def __init__(self, limits: Limits) -> None:
        self.steps = limits.max_steps
        self.slots = limits.max_parallel
        self.starved: dict[str, None] = {}
        """The executions that wait for another's attempt to end. The driver tells them."""
        self.freed = False


class Turns:
    """In version 1 a step keeps its turn until it ends; in version 2, only for an attempt."""

    def __init__(
        self, execution_id: str, program: Program, limits: Limits, allowance: Allowance
    ) -> None:
        self._execution_id = execution_id
        self._allowance = allowance
        self._one_at_a_time = program.version == 1
        self._max_parallel = program.max_parallel
        self._max_children = limits.max_running
        self._counts: dict[Use, int] = dict.fromkeys(
            ("attempt", "child", "blocked_child", "backoff", "person", None), 0
        )
        self._ready: list[tuple[Place, bool]] = []
        self._parked: list[tuple[Place, bool]] = []
        """Child plans whose turn came when the run had as many children as it may."""

    @property
    def in_flight(self) -> int:
        return self._counts["attempt"] + self._children

    @property
    def _children(self) -> int:
        return self._counts["child"] + self._counts["blocked_child"]

    @property
    def _has_room(self) -> bool:
        if self._one_at_a_time:
            return not (self.in_flight or self._counts["backoff"])
        return self._counts["attempt"] < self._max_parallel

    @property
    def is_blocked(self) -> bool:
        """Whether only a person can move the run on."""
        counts = self._counts
        busy = counts["attempt"] or counts["child"] or counts["backoff"]
        waits = counts["person"] or counts["blocked_child"]
        return bool(waits) and not busy and not (self._ready and self._has_room)

    def offer(self, place: Place, is_child: bool) -> None:
        heapq.heappush(self._ready, (place, is_child))

    def keep_only(self, is_queued: Callable[[int], bool]) -> None:
        """After a replay, in which turns were had without being taken."""
        self._ready = sorted({each for each in self._ready if is_queued(each[0][2])})

    def take(self, must_wait: Callable[[int], bool]) -> int | None:
        """The first in plan order, if there is room for it."""
        while self._has_room:
            may_bear = self._children < self._max_children
            if may_bear and self._parked and (not self._ready or self._parked[0] < self._ready[0]):
                return heapq.heappop(self._parked)[0][2]
            if not self._ready:
                break
            (_, _, number), is_child = self._ready[0]
            if self._allowance.slots <= 0 or must_wait(number):
                self._allowance.starved[self._execution_id] = None
                break
            entry = heapq.heappop(self._ready)
            if may_bear or not is_child:
                return number
            heapq.heappush(self._parked, entry)
        return None

    def change(self, before: Use, after: Use) -> None:
        self._counts[before] -= 1
        self._counts[after] += 1
        shared = ("attempt", "backoff") if self._one_at_a_time else ("attempt",)
        self._allowance.slots += (before in shared) - (after in shared)
        self._allowance.freed |= before in shared
