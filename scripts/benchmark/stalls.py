"""How long a large run holds its host's event loop: scripts/bench stalls [ROUNDS [PART OF A NAME]]

A task of the host's sleeps for a millisecond at a time, and notes its longest wait, from the call
until the result. Time in which the machine ran other programs is left out.

The garbage collector can stop any Python program, so each case is also run
with that switched off. A figure is the median of the rounds.
"""

import asyncio
import gc
import statistics
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path

from benchmark import plans
from planpact import Actions, ExecutionContext, PlanExecutor, StepError, load_plan

STEPS, CHILDREN = 5000, 1500
actions = Actions()


@actions.register("noop")
async def noop(payload):
    return 1


@actions.register("flaky")
async def flaky(payload, step):
    if step.environment["fails"]:
        raise StepError("BROKEN", "it broke")


class Stalls:
    def __init__(self, collects):
        self.longest_ms, self._collects = 0.0, collects

    async def _tick(self):
        while True:
            began, used = time.perf_counter(), time.process_time()
            await asyncio.sleep(0.001)
            held = min(time.perf_counter() - began, time.process_time() - used)
            self.longest_ms = max(self.longest_ms, held * 1000)

    @asynccontextmanager
    async def watched(self):
        gc.collect()
        ticking = asyncio.create_task(self._tick())
        await asyncio.sleep(0)
        if not self._collects:
            gc.disable()
        yield
        await asyncio.sleep(0.002)
        ticking.cancel()
        gc.enable()


def check(result):
    if result.status != "success":
        raise RuntimeError(result.error)


def context(plan, fails=False):
    return ExecutionContext.new(plan, environment={"fails": fails})


def executed(plan):
    async def case(executor, stalls):
        async with stalls.watched():
            check(await executor.execute(plan, context(plan)))

    return case


def halfway(**step):
    plan = plans.reading_chain(STEPS, "noop")
    plan["steps"][STEPS // 2] |= step
    return plan


async def started(executor, stalls):
    plan = plans.reading_chain(STEPS, "noop")
    async with stalls.watched():
        check(await (await executor.start(plan, context(plan))).result())


async def resumed(executor, stalls):
    async def until_it_waits():
        handle = await executor.start(plan, context(plan))
        await handle.idle()
        return handle.id

    plan = halfway(approval=True)
    name = await asyncio.to_thread(asyncio.run, until_it_waits())
    async with stalls.watched():
        await executor.approve(name, f"s{STEPS // 2}", by="ops")
        check(await (await executor.resume(name, environment={"fails": False})).result())


async def redriven(executor, stalls):
    plan = halfway(action="flaky")
    name = (await executor.execute(plan, context(plan, fails=True))).execution_id
    async with stalls.watched():
        check(await (await executor.redrive(name, environment={"fails": False})).result())


def cases():
    children = plans.for_each(CHILDREN, "execute_plan")
    children["steps"][0]["payload"] = {"plan": plans.chain(1, "noop")}
    reading = plans.reading_chain(STEPS, "noop")
    child = plans.chain(1, "execute_plan")
    child["steps"][0]["payload"] = {"plan": reading}
    return {
        "`execute`, a chain": executed(plans.chain(STEPS, "noop")),
        "`execute`, a fan-out": executed(plans.fan_out(STEPS, "noop")),
        "`execute`, each step reading the last": executed(reading),
        "the same, as a `Plan`": executed(load_plan(reading)),
        "the same, as a child": executed(child),
        "`start`": started,
        "`approve` and `resume`, halfway": resumed,
        "`redrive`, halfway": redriven,
        f"{CHILDREN:,} children in a `for_each`": executed(children),
    }


async def measured(case, store, collects, rounds):
    found = []
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as folder:
            async with PlanExecutor(actions=actions, store=store and Path(folder, store)) as it:
                plan = plans.reading_chain(2, "noop")
                check(await it.execute(plan, context(plan)))  # What is imported on first use.
                await case(it, stalls := Stalls(collects))
        found.append(stalls.longest_ms)
    return f"{statistics.median(found):.0f}"


def main(rounds=3, part=""):
    print(f"| {STEPS:,} steps, in ms | in memory | no collector | on SQLite | no collector |")
    print("|---|" + "---:|" * 4)
    for name, case in ((name, it) for name, it in cases().items() if part in name):
        cells = [
            asyncio.run(measured(case, store, collects, int(rounds)))
            for store in (None, "runs.db")
            for collects in (True, False)
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
