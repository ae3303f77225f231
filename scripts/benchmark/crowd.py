"""Many executions in one process: scripts/bench crowd

A task of the host's sleeps for a millisecond at a time, and notes how late it wakes. A slow disk is
one on which each commit takes 50 ms longer.
"""

import asyncio
import statistics
import tempfile
import time
from pathlib import Path

import psutil

from benchmark import plans
from planpact import Actions, ExecutionContext, PlanExecutor
from planpact.stores.database import Database

AT_ONCE, STEPS, IN_ALL = 1000, 10, 100_000
actions = Actions()


@actions.register("noop")
async def noop(payload):
    return 1


class Disk:
    """Counts the commits of every store, and delays each."""

    commits, delay_s = 0, 0.0

    @classmethod
    def watch(cls, method):
        def watched(*arguments):
            if is_made := method(*arguments):
                cls.commits += 1
                time.sleep(cls.delay_s) if cls.delay_s else None
            return is_made

        return watched


async def execute(executor, plan):
    result = await executor.execute(plan, ExecutionContext.new(plan))
    if result.status != "success":
        raise RuntimeError(result.error)


async def at_once(row, store, delay_s=0.0):
    plan, lags = plans.chain(STEPS, "noop"), []

    async def tick():
        while True:
            began = time.perf_counter()
            await asyncio.sleep(0.001)
            lags.append((time.perf_counter() - began) * 1000 - 1)

    async with PlanExecutor(actions=actions, store=store) as executor:
        await execute(executor, plan)
        Disk.commits, Disk.delay_s = 0, delay_s
        ticking, began = asyncio.create_task(tick()), time.perf_counter()
        await asyncio.gather(*(execute(executor, plan) for _ in range(AT_ONCE)))
        took = time.perf_counter() - began
        ticking.cancel()
    Disk.delay_s, centiles = 0, statistics.quantiles(lags, n=100, method="inclusive")
    commits = f"{Disk.commits:,}" if store else ""
    late = f"{centiles[49]:.0f} | {centiles[98]:.0f} | {max(lags):.0f}"
    print(f"| {row} | {took:.1f} s | {commits} | {late} |")


async def one_after_another(row, store):
    plan, sizes = plans.chain(2, "noop"), []
    async with PlanExecutor(actions=actions, store=store) as executor:
        for done in range(100, IN_ALL + 1, 100):
            await asyncio.gather(*(execute(executor, plan) for _ in range(100)))
            if done in (IN_ALL // 10, IN_ALL // 2, IN_ALL):
                sizes.append(f"{psutil.Process().memory_info().rss / 2**20:.0f} MB after {done:,}")
    print(f"{row}: {', '.join(sizes)}")


def main():
    Database.append, Database.append_quietly = map(
        Disk.watch, (Database.append, Database.append_quietly)
    )
    print(f"| {AT_ONCE:,} at once | Took | Commits | Late, ms: median | 99% | worst |")
    print("|---|" + "---:|" * 5)
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(at_once("in memory", None))
        asyncio.run(at_once("on SQLite", Path(folder, "a.db")))
        asyncio.run(at_once("on a slow disk", Path(folder, "b.db"), 0.05))
        print(flush=True)
        asyncio.run(one_after_another("In memory", None))
        asyncio.run(one_after_another("On SQLite", Path(folder, "c.db")))


if __name__ == "__main__":
    main()
