"""What runs share: all those of one executor, and a run with its descendants."""

import asyncio
import contextvars
import math
from collections.abc import Callable, MutableMapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from planpact.driver.clock import Clock
from planpact.driver.events import Event
from planpact.driver.gate import Gate
from planpact.driver.listeners import Listeners
from planpact.driver.pace import Pace
from planpact.driver.pool import Pool
from planpact.driver.runtime import Runtime
from planpact.driver.threads import Threads
from planpact.exceptions import PlanpactError
from planpact.journal.signing import Signer
from planpact.plans.checks import Registered
from planpact.plans.files import PlanFiles
from planpact.plans.limits import Limits
from planpact.recovery.decisions import Decision
from planpact.recovery.history import Histories
from planpact.scheduler import messages
from planpact.scheduler.board import Setting
from planpact.scheduler.turns import Allowance
from planpact.stores.protocol import Claim, Store

if TYPE_CHECKING:
    from planpact.driver.execution import Execution


class Host(NamedTuple):
    actions: Registered
    files: PlanFiles
    store: Store
    gate: Gate
    pool: Pool
    threads: Threads
    listeners: Listeners
    limits: Limits
    signer: Signer | None
    paces: MutableMapping[asyncio.AbstractEventLoop, Pace]
    runtime: Runtime = Runtime()

    def pace(self) -> Pace:
        """Of the running loop."""
        loop = asyncio.get_running_loop()
        return self.paces.get(loop) or self.paces.setdefault(loop, Pace())


class Family:
    """It has one claim. Children pass no gate: they could wait for their root's slot for ever."""

    def __init__(self, host: Host, clock: Clock, root_id: str) -> None:
        self.host = host
        self.clock = clock
        self.loop = asyncio.get_running_loop()
        self.pace = host.pace()
        self.variables = contextvars.copy_context()
        self.allowance = Allowance(host.limits)
        self.claim = Claim(root_id, self._tell)
        self.members: dict[str, Execution] = {}
        self.histories: Histories = {}
        """As its last owner left them."""
        self.decisions: dict[object, Decision] = {}
        self.lost: Exception | None = None
        """Why it was abandoned."""
        self.on_event: Callable[[Event], None] | None = None
        self._caller: tuple[asyncio.Task[Any], int, Callable[[], None]] | None = None
        self._sharing = False

    def watch(self, task: asyncio.Task[Any] | None, on_cancel: Callable[[], None]) -> None:
        """The family, which its store's claim keeps alive, also keeps the task."""
        self._caller = (task, task.cancelling(), on_cancel) if task else None

    def heed_cancel(self) -> None:
        """When a loop shuts down every task is cancelled, and an attempt may hear of it first."""
        if self._caller and self._caller[0].cancelling() > self._caller[1]:
            on_cancel, self._caller = self._caller[2], None
            on_cancel()

    def abandon(self, reason: Exception) -> None:
        """Stops everything and records nothing, so that the run can be resumed."""
        if self.lost is None:
            self.lost = reason
            for member in list(self.members.values()):
                member.end(reason)
            self.host.store.release(self.claim)

    def take(self, decisions: Sequence[Decision]) -> None:
        by_execution: dict[str, list[Decision]] = {}
        for each in decisions:
            if self.decisions.setdefault(each.question, each) is each:
                by_execution.setdefault(each.execution_id, []).append(each)
        for name, theirs in by_execution.items():
            if member := self.members.get(name):
                member.feed(messages.Decided(self.clock.now(), theirs))

    def _tell(self, news: Sequence[Decision] | PlanpactError) -> None:
        if asyncio._get_running_loop() is not self.loop:
            self.claim.news_on_its_way.append(None)
            with suppress(RuntimeError):  # The loop has closed.
                self.loop.call_soon_threadsafe(self._tell, news)
                self.loop.call_soon_threadsafe(self.claim.news_on_its_way.pop)
        elif isinstance(news, PlanpactError):
            self.abandon(news)
        else:
            self.take(news)

    def share_slots(self) -> None:
        if self.allowance.freed and self.allowance.starved and not self._sharing:
            self._sharing = True
            self.loop.call_soon(self._wake_starved)

    def _wake_starved(self) -> None:
        self._sharing = self.allowance.freed = False
        starved = self.allowance.starved
        for _ in range(len(starved)):  # One that still cannot start goes to the back.
            if not starved or self.allowance.slots <= 0:
                break
            del starved[first := next(iter(starved))]
            if member := self.members.get(first):
                member.feed(messages.SlotFreed(self.clock.now()))


class Lineage(NamedTuple):
    """A run's place in its family."""

    family: Family
    setting: Setting
    on_blocked: Callable[[bool], None]
    """Told, once that is stored, whether only a person can move the run on."""
    depth: int = 0
    limit_at: Callable[[], float] = lambda: math.inf
    """When its parent will stop it."""
    is_root: bool = False
