"""Whose turn it is, among the steps that are ready, and whether there is room for it."""

import heapq
from typing import Literal

from planpact.plans.limits import Limits
from planpact.plans.program import Program

Place = tuple[int, int, int]
"""A step's position, an item's index (-1 for the step itself), and its number in the run."""
Use = Literal["attempt", "child", "waiting"] | None
"""What a step that has begun, and not ended, is doing."""


class Allowance:
    """What is left of the host's limits for a family: a run and all of its descendants."""

    __slots__ = ("slots", "starved", "steps")

    def __init__(self, limits: Limits) -> None:
        self.steps = limits.max_steps
        self.slots = limits.max_parallel
        self.starved: dict[str, None] = {}
        """The executions that wait for a slot. The driver tells each when one is free."""


class Turns:
    """In version 1 a step keeps its turn until it ends; in version 2, only for an attempt."""

    def __init__(
        self, execution_id: str, program: Program, limits: Limits, allowance: Allowance
    ) -> None:
        self.in_flight = 0
        self._execution_id = execution_id
        self._allowance = allowance
        self._holding = ("attempt",) if program.version == 2 else ("attempt", "child", "waiting")
        self._sharing = ("attempt",) if program.version == 2 else ("attempt", "waiting")
        self._free = program.max_parallel
        self._children_free = limits.max_running
        self._ready: list[tuple[Place, bool]] = []
        self._parked: list[tuple[Place, bool]] = []
        """Child plans whose turn came when the run had as many children as it may."""

    def offer(self, place: Place, is_child: bool) -> None:
        heapq.heappush(self._ready, (place, is_child))

    def take(self) -> int | None:
        """The first in plan order, if a slot is free."""
        while self._ready and self._free > 0:
            if self._allowance.slots <= 0:
                self._allowance.starved[self._execution_id] = None
                break
            entry = heapq.heappop(self._ready)
            if not entry[1] or self._children_free > 0:
                return entry[0][2]
            heapq.heappush(self._parked, entry)
        if self._parked and self._children_free > 0 and self._free > 0 and not self._ready:
            return heapq.heappop(self._parked)[0][2]
        return None

    def change(self, before: Use, after: Use) -> None:
        for use, sign in (before, 1), (after, -1):
            self._free += sign * (use in self._holding)
            self._allowance.slots += sign * (use in self._sharing)
            self._children_free += sign * (use == "child")
            self.in_flight -= sign * (use in ("attempt", "child"))
        if before == "child" and self._parked:
            heapq.heappush(self._ready, heapq.heappop(self._parked))
