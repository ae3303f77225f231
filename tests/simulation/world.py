"""Real executors in virtual time, over one store that can lose or stall any of them."""

import asyncio
from types import SimpleNamespace

from planpact import PlanExecutor
from planpact.stores.memory import MemoryStore
from planpact.timekeeping import TIME, Time

EPOCH_S = 1_800_000_000


class Stuck(Exception):
    """Nothing can ever happen again."""


class VirtualLoop(asyncio.BaseEventLoop):
    """Its clock jumps to the next timer whenever it is idle."""

    def __init__(self):
        super().__init__()
        self._now = 0.0
        self._selector = SimpleNamespace(select=self._jump)
        self._spins = 0

    def time(self):
        return self._now

    def _jump(self, timeout):
        self._spins += 1
        if timeout is None or self._spins > 200_000:
            raise Stuck
        # Time passes while code runs, too: a timer may be a rounding error ahead of the clock.
        self._now += max(timeout, 1e-6)

    def _process_events(self, events):
        pass

    def _write_to_self(self):
        pass


def in_virtual_time(main):
    """Raises whatever a callback or a task lost."""
    loop, lost = VirtualLoop(), []
    loop.set_exception_handler(lambda _, found: lost.append(found))
    time = Time()
    time.monotonic, time.wall = loop.time, lambda: EPOCH_S + loop.time()
    token = TIME.set(time)
    try:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            result = runner.get_loop().run_until_complete(main)
    finally:
        TIME.reset(token)
    assert not lost, lost
    return result


class Owner:
    """One process: an executor, and its way to the shared store.

    `fault()` is asked at each commit, and may answer "before" or "after" for a crash, or "stall".
    """

    def __init__(self, shared, actions, fault=lambda stretch: None, latency_s=lambda: 0, **options):
        self.dead = self.stalled = False
        self.troubled = asyncio.Event()
        self._shared, self._fault, self._latency_s = shared, fault, latency_s
        self._claims = []
        self._free_at = 0
        self.executor = PlanExecutor(actions=actions, **options)
        self.executor._host = self.executor._host._replace(store=self)

    def __getattr__(self, name):
        return getattr(self._shared, name)

    async def claim(self, claim):
        await asyncio.sleep(self._latency_s())
        await self._shared.claim(claim)
        self._claims.append(claim)

    def append(self, batch):
        loop, (summary, stretch, claim, *_) = asyncio.get_running_loop(), batch
        if claim not in self._claims:
            self._claims.append(claim)
        stored, fault = loop.create_future(), self._fault(stretch)
        self._free_at = max(self._free_at, loop.time()) + self._latency_s() + 1e-6
        if fault == "stall" and not self.stalled and (stretch.seq or summary.root):
            self._free_at += 0.5
            self.stalled = True
            self._lose_leases()
        loop.call_at(self._free_at, self._write, batch, stored, fault)
        return stored

    def _write(self, batch, stored, fault):
        if not (self.dead or fault == "before"):
            try:
                self._shared.append(batch)
            except Exception as error:
                stored.set_exception(error)
                return
        if fault in ("before", "after"):
            self.crash()
        if not self.dead:
            stored.set_result(None)

    def crash(self):
        self.dead = True
        for claim in self._claims:
            claim.tell(claim.lost())
        self._lose_leases()

    def _lose_leases(self):
        for claim in self._claims:
            self._shared.release(claim)
        self.troubled.set()


def shared_store():
    return MemoryStore(max_executions=10**6, max_bytes=2**40)
