"""A one-step plan of `code.run`, journalled to SQLite: scripts/bench code"""

import asyncio
import statistics
import tempfile
import time

from planpact import ExecutionContext, PlanExecutor
from planpact.steps.code import code_actions

COUNT, AT_ONCE = 300, 10


async def timed(executor, runtime, n):
    payload = {"code": "sum(range(n))", "inputs": {"n": n}, "runtime": runtime}
    plan = {
        "version": 2,
        "name": "b",
        "steps": [{"id": "a", "action": "code.run", "payload": payload}],
    }
    began = time.perf_counter()
    result = await executor.execute(plan, ExecutionContext.new(plan))
    if result.result_payload.get("a") != {"result": sum(range(n)), "stdout": ""}:
        raise SystemExit(f"{runtime}: {result.error}")
    return (time.perf_counter() - began) * 1000


async def in_turn(executor, runtime, count):
    return [await timed(executor, runtime, n) for n in range(count)]


async def main(store):
    print("| | first | median | p95 | a second, ten at once |\n|---|---:|---:|---:|---:|")
    async with PlanExecutor(actions=code_actions(), store=store) as executor:
        for runtime in "monty", "cpython":
            first, *times = await in_turn(executor, runtime, COUNT + 1)
            began = time.perf_counter()
            await asyncio.gather(
                *(in_turn(executor, runtime, COUNT // AT_ONCE) for _ in range(AT_ONCE))
            )
            rate = COUNT / (time.perf_counter() - began)
            middle, high = statistics.median(times), statistics.quantiles(times, n=20)[-1]
            print(
                f"| `{runtime}` | {first:.0f} ms | {middle:.0f} ms | {high:.0f} ms | {rate:.0f} |"
            )


with tempfile.TemporaryDirectory() as folder:
    asyncio.run(main(f"{folder}/runs.db"))
