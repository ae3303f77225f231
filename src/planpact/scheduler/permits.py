"""The steps of a run that wait for a permit, because their action has a limit over all runs.

Only a few steps of one action ask the store at a time. The others keep their order here, with no
record. So a fan-out of thousands has a handful of places in the store's line, other runs get their
share, and a new owner has little to ask again.
"""

import heapq
from collections import Counter, defaultdict
from typing import Generic

from planpact.actions.declaration import Declaration
from planpact.scheduler.ready import ReadyQueue, Step


class PermitLine(Generic[Step]):
    def __init__(self, ready: ReadyQueue[Step]) -> None:
        self._ready = ready
        self._asking = Counter[str]()
        self._behind: dict[str, list[tuple[int, int, int, Step]]] = defaultdict(list)
        self.held = 0
        """How many the store has held back."""

    def defers(self, step: Step, action: Declaration) -> bool:
        """Whether its first turn must wait. If so, it is offered that turn again."""
        behind, entry = self._behind[action.name], (step.position, step.rank, step.number, step)
        if is_later := self._is_full(action) or bool(behind and behind[0] < entry):
            heapq.heappush(behind, entry)
        return is_later

    def count(self, action: Declaration, change: int) -> None:
        self._asking[action.name] += change

    def move_up(self, action: Declaration) -> None:
        """After each turn and each move of a step with that action."""
        if (behind := self._behind[action.name]) and not self._is_full(action):
            self._ready.offer(heapq.heappop(behind)[-1])

    def _is_full(self, action: Declaration) -> bool:
        return bool(action.limit and self._asking[action.name] >= action.limit.requests_at_once)
