"""Seconds for a worker to finish enqueued runs: python -m ... STORE COUNT FORM"""

import asyncio
import sys
import time

from benchmark import plans
from planpact import Actions, ExecutionContext, PlanExecutor

store, count, form = sys.argv[1:]
ran, actions, plan = [], Actions(), plans.chain(3, form)
actions.register("blocking")(lambda payload: ran.append(None))


@actions.register("async")
async def awaited(payload):
    ran.append(None)


async def timed():
    async with PlanExecutor(actions=actions, store=store) as executor:
        worker = asyncio.create_task(executor.serve())
        for runs in 10, int(count):
            ran.clear()
            began = time.perf_counter()
            names = [await executor.enqueue(plan, ExecutionContext.new(plan)) for _ in range(runs)]
            outcomes = {(await executor.result(each)).status for each in names}
        took = time.perf_counter() - began
        await executor.drain(1000)
        await worker
    if (outcomes, len(ran)) != ({"success"}, 3 * runs):
        sys.exit(f"{len(ran)} steps ran, and the runs ended in {outcomes}")
    print(took)


asyncio.run(timed())
