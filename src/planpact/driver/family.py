"""What runs share: all those of one executor, and a run with its descendants."""

import asyncio
import contextvars
import math
from collections.abc import Callable
from typing import NamedTuple

from planpact.driver.clock import Clock
from planpact.driver.gate import Gate
from planpact.driver.listeners import Listeners
from planpact.driver.pool import Pool
from planpact.plans.admission import Submission
from planpact.plans.checks import Registered
from planpact.plans.files import PlanFiles
from planpact.plans.limits import Limits
from planpact.scheduler import messages
from planpact.scheduler.turns import Allowance
from planpact.stores.protocol import Store


class Host(NamedTuple):
    actions: Registered
    files: PlanFiles
    store: Store
    gate: Gate
    pool: Pool
    listeners: Listeners
    limits: Limits


class Family:
    """Children pass no gate: their root has a slot, and they could wait for that one for ever."""

    def __init__(self, host: Host, clock: Clock) -> None:
        self.host = host
        self.clock = clock
        self.variables = contextvars.copy_context()
        self.allowance = Allowance(host.limits)
        self.members: dict[str, Callable[[messages.Input], None]] = {}
        self._sharing = False

    def share_slots(self) -> None:
        if self.allowance.starved and self.allowance.slots > 0 and not self._sharing:
            self._sharing = True
            asyncio.get_running_loop().call_soon(self._wake_starved)

    def _wake_starved(self) -> None:
        starved = self.allowance.starved
        while starved and self.allowance.slots > 0:
            del starved[first := next(iter(starved))]
            if feed := self.members.get(first):
                feed(messages.SlotFreed(self.clock.now()))
        self._sharing = False


class Lineage(NamedTuple):
    """A run's place in its family."""

    family: Family
    key: str
    """What its steps' idempotency keys start with. Each attempt of a child has the same."""
    depth: int = 0
    limit_at: float = math.inf

    @classmethod
    def root(cls, submission: Submission, host: Host, clock: Clock) -> "Lineage":
        return cls(Family(host, clock), submission.execution_id)
