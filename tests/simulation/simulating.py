"""One seed: a random plan under crashes, stalls, racing owners, cancels and people's answers.

Then the faults stop, and the run must end. It may then be redriven, under faults again.
"""

import asyncio
import contextlib
import json
import uuid
from collections import Counter
from random import Random
from unittest import mock

from attrs import evolve

from planpact import Actions, ExecutionContext, ExecutionOwned, StepError, UsageError
from planpact.driver.execution import Execution
from tests.simulation import invariants
from tests.simulation.plans import random_plan
from tests.simulation.world import Owner, in_virtual_time, shared_store

_simulation = None


async def _act(kind, payload, step):
    """What every handler does. An error always comes before the effect."""
    world, owner = _simulation, step.environment["owner"]
    way = world.random.choice(
        ["well"] * 10 + ["error", "error", "hang", "late", "fatal"][: world.unrest]
    )
    await asyncio.sleep(world.random.choice([0, 0.002, 0.01]))
    if way in ("error", "fatal"):
        raise StepError("BROKEN", "it broke", severity=way)
    if kind == "pay":
        await step.save_undo(payload["name"])
    if not owner.dead:
        world.effects.append((kind, payload["name"], step.idempotency_key))
        step.report_cost((kind == "pay" and 1) or 0)
    if way == "late":
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.sleep(0.06)
    await asyncio.sleep(3600 if way == "hang" else world.random.choice([0, 0.002, 0.01]))
    return payload["name"]


def _handler(kind):
    async def handle(payload, step):
        return await _act(kind, payload, step)

    return handle


def _undo(kind):
    async def undo(payload, output, step):
        assert output in (payload["name"], "by hand")
        await _act(kind, payload, step)

    return undo


ACTIONS = Actions()
ACTIONS.register("pay", undo=_undo("unpay"), estimate=1)(_handler("pay"))
ACTIONS.register("send", undo=_undo("unsend"), idempotent=True)(_handler("send"))
ACTIONS.register("note")(_handler("note"))
ACTIONS.register("unnote")(_handler("unnote"))


class Simulation:
    def __init__(self, seed):
        self.random = random = Random(seed)
        self.plan = random_plan(random)
        self.store = shared_store()
        self.effects = []
        self.words = Counter()
        """How often a person has let each call be made again, or has vouched for it."""
        self.vouched = set()
        self.roots = []
        self.counts = Counter()
        self.unrest = random.choice([0, 2, 5, 5])
        self._faults_left = 0
        self._fault_rate = random.choice([0.05, 0.15, 0.3])
        self._limits = random.choice([{}, {}, {"max_parallel": 2}, {"max_running": 1}])

    def _fault(self, stretch):
        if self._faults_left and self.random.random() < self._fault_rate:
            self._faults_left -= 1
            fault = self.random.choice(["before", "after", "after", "stall"])
            self.counts["stalls" if fault == "stall" else "crashes"] += 1
            return fault
        return None

    def _owner(self):
        def latency_s():
            return self.random.choice([0, 0.001, 0.004])

        return Owner(self.store, ACTIONS, self._fault, latency_s, limits=self._limits)

    def _new_id(self):
        return str(uuid.UUID(int=self.random.getrandbits(128), version=4))

    async def run(self):
        items = ["a", "b", "c"]
        await self._see_through(lambda owner, name: self._start(owner, name, items))
        while len(self.roots) < 3 and self.random.random() < 0.45:
            items = self.random.choice(
                [items, items[::-1], [f"x{len(self.roots)}", *items], items[1:]]
            )
            await self._see_through(
                lambda owner, name, items=items: owner.executor.redrive(
                    self.roots[-1],
                    environment={"owner": owner},
                    inputs={"items": items},
                    successor_id=name,
                )
            )
            self.counts["redrives"] += 1
        await asyncio.sleep(1)  # A stalled owner wakes, and tries to go on.
        names = [each.summary.execution_id for each in self.store._kept.values()]
        return {name: [json.loads(it) for it in await self.store.read(name)] for name in names}

    def _start(self, owner, name, items):
        context = ExecutionContext.new(
            self.plan, inputs={"at": "", "items": items}, environment={"owner": owner}
        )
        return owner.executor.start(self.plan, evolve(context, execution_id=name))

    async def _see_through(self, begin):
        name, desk = self._new_id(), self._owner().executor
        self._faults_left = self.random.choice([0, 1, 2, 4])
        person = asyncio.ensure_future(self._person(desk, name))
        for _ in range(20):
            found = await self.store.find(name)
            if found and found.summary.sealed:
                break
            racers = [self._owner() for _ in range(self.random.choice([1, 1, 2]) if found else 1)]
            await asyncio.gather(
                *(self._own(each, name, None if found else begin) for each in racers)
            )
            await asyncio.sleep(self.random.choice([0, 0.01, 5]))
        else:
            raise AssertionError("the faults have stopped, and the run has not ended")
        if person.done():
            person.result()
        person.cancel()
        self.roots.append(name)

    async def _own(self, owner, name, begin):
        """Until the run ends, or this owner is in trouble."""

        async def to_the_end():
            try:
                taking = (
                    begin(owner, name)
                    if begin
                    else owner.executor.resume(name, environment={"owner": owner})
                )
                await (await taking).result()
            except ExecutionOwned:
                self.counts["owners turned away"] += not owner.dead

        tasks = [asyncio.ensure_future(each) for each in (to_the_end(), owner.troubled.wait())]
        done, _ = await asyncio.wait(tasks, timeout=7200, return_when=asyncio.FIRST_COMPLETED)
        assert done, "the run hangs"
        tasks[1].cancel()
        if tasks[0].done():
            tasks[0].result()

    async def _person(self, desk, name):
        cancels_at = self.random.choice([None] * 12 + [0, 1, 3])
        for round_ in range(10**6):
            await asyncio.sleep(self.random.choice([0.005, 0.03, 0.1]) * (1 + round_))
            if not await self.store.find(name):
                continue
            if round_ == cancels_at:
                self.counts["cancels"] += await desk.cancel(name, by="p") & await desk.cancel(name)
            for wait in (await desk.status(name)).waiting:
                with contextlib.suppress(UsageError):  # It has expired or been cancelled since.
                    await self._answer(desk, name, wait)

    async def _answer(self, desk, name, wait):
        self.counts[wait.reason] += 1
        if wait.reason == "approval":
            for _ in range(self.random.choice([1, 1, 2])):
                await self.random.choice([desk.approve] * 3 + [desk.reject])(
                    name, wait.step, by="p"
                )
            return
        is_undo = "(rollback)" in wait.step
        call = (
            "un" * wait.action.endswith(":undo") + wait.action.removesuffix(":undo"),
            wait.payload.get("payload", wait.payload)["name"],
        )
        verdict = self.random.choice(
            [{"retry": True}, {"fail": True}, {"output": None if is_undo else "by hand"}]
        )
        await desk.resolve(name, wait.step, by="p", **verdict)
        self.vouched |= {call} if "output" in verdict else set()
        self.words[call] += "output" not in verdict


def _with_echoes(random):
    """Now and then the end of an attempt is reported again, later."""
    forget = Execution._forget

    def noisy(execution, message):
        forget(execution, message)
        if random.random() < 0.2:
            delay_s = random.choice([0, 0.03])
            asyncio.get_running_loop().call_later(delay_s, execution.feed, message)

    return mock.patch.object(Execution, "_forget", noisy)


def simulate(seed):
    """Raises AssertionError if an invariant is broken."""
    global _simulation
    _simulation = simulation = Simulation(seed)
    with _with_echoes(Random(seed)):
        simulation.journals = in_virtual_time(simulation.run())
    invariants.check(simulation)
    return simulation
