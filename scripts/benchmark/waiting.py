"""Milliseconds to ask after runs that wait, and to answer them: scripts/bench waiting [URL]

A PostgreSQL URL must name an empty database. Without one, it uses a SQLite file.
"""

import asyncio
import statistics
import sys
import tempfile
import time
from pathlib import Path

from planpact import ExecutionContext, PlanExecutor
from planpact.steps.core import core_actions

COUNT, ROUNDS = 1000, 9
WAITS = {"version": 2, "name": "one", "steps": [{"id": "a", "action": "value", "approval": True}]}
EACH = {"id": "each", "action": "execute_plan", "for_each": f"range({COUNT})"}
PARENT = {"version": 2, "name": "many", "steps": [EACH | {"payload": {"plan": WAITS}}]}


async def left_waiting(store, plans):
    async with PlanExecutor(actions=core_actions(), store=store) as executor:
        handles = [await executor.start(each, ExecutionContext.new(each)) for each in plans]
        return [(await each.idle()).execution_id for each in handles]


async def timed(row, ask, rounds=ROUNDS):
    times = []
    for number in range(rounds):
        began = time.perf_counter()
        await ask(number)
        times.append(time.perf_counter() - began)
    print(f"| {row} | {statistics.median(times) * 1000:.1f} |", flush=True)


async def main(store):
    print(f"| Beside {COUNT:,} that wait | ms |\n|---|---:|")
    await left_waiting(store, [WAITS] * COUNT)
    async with PlanExecutor(store=store) as executor:
        for status in "interrupted", "waiting":
            await timed(f'`executions("{status}")`', lambda _, it=status: executor.executions(it))
    (name,) = await left_waiting(store, [PARENT])
    async with PlanExecutor(store=store) as executor:
        await timed("`status` of their parent", lambda _: executor.status(name))
        await timed("one approval", lambda n: executor.approve(name, f"each[{n}]/a", by="me"))
        await timed("all the rest", lambda _: executor.approve(name, "each/a", by="me"), 1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main("".join(sys.argv[1:]) or Path(folder, "runs.db")))
