"""What parked runs cost a worker, and how soon it wakes one: scripts/bench parked [RUNS [KIND]]

The worker is a process of its own, with an empty store and then with a full one. Half of the parked
runs wait for a signal, and half sleep. A handler gives the time at which it was called.
"""

import asyncio
import random
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import UTC, datetime

import psutil

from benchmark.installing import ENVIRONMENT
from benchmark.stores import new_stores
from planpact import Actions, ExecutionContext, PlanExecutor

WATCH_S, WAKES, AT_ONCE, PAGE = 20, 300, 1000, 50
ACTIONS = Actions()


@ACTIONS.register("clock")
async def clock(payload):
    return time.time()


def after(wait):
    steps = [{"id": "wait", **wait}, {"id": "next", "action": "clock", "after": ["wait"]}]
    return {"version": 2, "name": "parked", "steps": steps}


SIGNALLED, ASLEEP = after({"receive": {"signal": "go"}}), after({"sleep": {"ms": 10**9}})
TIMED = after({"sleep": {"until": "${{ inputs.at }}"}})


@contextmanager
def worker(store):
    command = [sys.executable, "-m", "benchmark.parked", "serve", store]
    with subprocess.Popen(command, env=ENVIRONMENT) as process:
        try:
            yield psutil.Process(process.pid)
        finally:
            process.kill()


async def at_rest(process):
    """Its megabytes, and its share of a core in percent."""
    await asyncio.sleep(5)
    before = sum(process.cpu_times()[:2])
    await asyncio.sleep(WATCH_S)
    return process.memory_info().rss / 1e6, (sum(process.cpu_times()[:2]) - before) / WATCH_S * 100


async def park(client, count):
    def enqueue(number):
        plan, labels = ASLEEP if number % 2 else SIGNALLED, {"customer": str(number % 997)}
        return client.enqueue(plan, ExecutionContext.new(plan, key=f"k{number}", labels=labels))

    for start in range(0, count, AT_ONCE):
        await asyncio.gather(*map(enqueue, range(start, min(count, start + AT_ONCE))))
    while await client.executions("queued", limit=1):  # noqa: ASYNC110
        await asyncio.sleep(1)


async def listing_ms(client):
    times = []
    for number in range(200):
        began = time.perf_counter()
        if not await client.executions(labels={"customer": str(number)}, limit=PAGE):
            raise RuntimeError("a page is empty")
        times.append((time.perf_counter() - began) * 1000)
    return statistics.median(times)


async def late_ms(client, due):
    """The 99th percentile. `due` has, for each run, the time from which its step could start."""
    ended = {name: (await client.result(name)).result_payload["next"] for name in due}
    return statistics.quantiles([(ended[it] - due[it]) * 1000 for it in due], n=100)[-1]


async def signalled(client):
    due = {}
    for number in range(WAKES):
        await asyncio.sleep(random.uniform(0, 0.06))
        due[name := f"k{2 * number}"] = time.time()
        await client.signal(name, "go")
    return await late_ms(client, due)


async def timed(client):
    due, first = {}, time.time() + 6
    for _ in range(WAKES):
        moment = round(first + random.uniform(0, 10), 3)
        inputs = {"at": datetime.fromtimestamp(moment, UTC).isoformat()}
        due[await client.enqueue(TIMED, ExecutionContext.new(TIMED, inputs=inputs))] = moment
    await asyncio.sleep(first + 10 - time.time())
    return await late_ms(client, due)


async def measure(store, count):
    async with PlanExecutor(actions=ACTIONS, store=store) as client:
        with worker(store) as process:
            idle = await at_rest(process)
            await park(client, count)
            busy = await at_rest(process)
        with worker(store) as process:
            full = await at_rest(process)
            times = await listing_ms(client), await signalled(client), await timed(client)
    return {
        "a worker's MB, with an empty store": idle[0],
        "once it has parked the runs": busy[0],
        "a new worker's, beside them": full[0],
        "percent of a core, with an empty store": idle[1],
        "beside the parked runs": max(busy[1], full[1]),
        f"ms for a page of {PAGE} by label, the median": times[0],
        "ms from a signal to the next step, at 99%": times[1],
        "ms from a due time to the next step, at 99%": times[2],
    }


def main(count="100000", kind=""):
    with new_stores() as stores:
        chosen = {name: each for name, each in stores.items() if kind in ("", name)}
        columns = [asyncio.run(measure(each(), int(count))) for each in chosen.values()]
    print(f"| {int(count):,} parked runs | {' | '.join(chosen)} |\n|---|{'---:|' * len(chosen)}")
    for row in columns[0]:
        print(f"| {row} | {' | '.join(f'{each[row]:.1f}' for each in columns)} |")


if __name__ == "__main__":
    if sys.argv[1:2] == ["serve"]:
        PlanExecutor(actions=ACTIONS, store=sys.argv[2]).blocking.serve()
    else:
        main(*sys.argv[1:])
