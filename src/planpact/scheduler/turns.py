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
        self._shared = ("attempt", "backoff") if self._one_at_a_time else ("attempt",)
        """The uses that hold one of the family's slots."""
        self._counts: dict[Use, int] = dict.fromkeys(
            ("attempt", "child", "blocked_child", "backoff", "person", None), 0
        )
        self._ready: list[Place] = []
        self._children: set[int] = set()
        """The numbers of the steps and items that are child plans."""
        self._parked: list[Place] = []
        """Child plans whose turn came when the run had as many children as it may."""

    @property
    def in_flight(self) -> int:
        counts = self._counts
        return counts["attempt"] + counts["child"] + counts["blocked_child"]

    def _has_room(self) -> bool:
        if self._one_at_a_time:
            return not (self.in_flight or self._counts["backoff"])
        return self._counts["attempt"] < self._max_parallel

    @property
    def is_blocked(self) -> bool:
        """Whether only a person can move the run on."""
        counts = self._counts
        if not (counts["person"] or counts["blocked_child"]):
            return False
        busy = counts["attempt"] or counts["child"] or counts["backoff"]
        return not busy and not (self._ready and self._has_room())

    def offer(self, place: Place, is_child: bool) -> None:
        heapq.heappush(self._ready, place)
        if is_child:
            self._children.add(place[2])

    def keep_only(self, is_queued: Callable[[int], bool]) -> None:
        """After a replay, in which turns were had without being taken."""
        self._ready = sorted({each for each in self._ready if is_queued(each[2])})

    def take(self, must_wait: Callable[[int], bool] | None) -> int | None:
        """The first in plan order, if there is room for it."""
        ready, parked = self._ready, self._parked
        while (ready or parked) and self._has_room():
            if parked and self._may_bear() and (not ready or parked[0] < ready[0]):
                return heapq.heappop(parked)[2]
            if not ready:
                break
            number = ready[0][2]
            if self._allowance.slots <= 0 or (must_wait and must_wait(number)):
                self._allowance.starved[self._execution_id] = None
                break
            place = heapq.heappop(ready)
            if number not in self._children or self._may_bear():
                return number
            heapq.heappush(parked, place)
        return None

    def _may_bear(self) -> bool:
        return self._counts["child"] + self._counts["blocked_child"] < self._max_children

    def change(self, before: Use, after: Use) -> None:
        self._counts[before] -= 1
        self._counts[after] += 1
        if before in self._shared:
            self._allowance.slots += 1
            self._allowance.freed = True
        if after in self._shared:
            self._allowance.slots -= 1
