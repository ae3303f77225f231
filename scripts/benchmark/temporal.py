"""What one attempt costs the others of its workflow, on Temporal: scripts/bench temporal

The server, the worker and the client share this machine, and the store is SQLite.
"""

import asyncio
import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmark import plans
from benchmark.services import ROOT, actions, on_temporal
from planpact import ExecutionContext

LINKS, SLEEPERS, ITEMS, CALLS = 50, 90, 80, 70
PATIENCE_S = 300
asleep, stopped, ticks = set(), [], []


async def until(holds):
    while not holds():  # noqa: ASYNC110
        await asyncio.sleep(0.02)


@actions.register("sleep")
async def sleep(payload, step):
    asleep.add(step.step_id)
    try:
        await asyncio.sleep(3600)
    finally:
        asleep.remove(step.step_id)
        stopped.append(time.perf_counter())


@actions.register("tick")
async def tick(payload):
    await until(lambda: len(asleep) == payload["sleepers"])
    ticks.append(time.perf_counter())


@actions.register("call")
async def call(payload, step):
    for _ in range(CALLS):
        await step.call("noop")


def plan_of(*steps):
    limits = {"max_parallel": 100, "timeout_ms": 3_600_000}
    steps = [each | {"timeout_ms": 3_600_000} for each in steps]
    return plans.chain(1, "noop") | limits | {"steps": steps}


async def chain_beside(client, sleepers):
    """Seconds for the chain; and from a cancel until the last of the sleepers has stopped."""
    links = (
        {"id": f"s{n}", "action": "tick", "payload": {"sleepers": sleepers}}
        | {"after": [f"s{n - 1}"][:n]}
        for n in range(LINKS + 1)
    )
    plan = plan_of(*links, *({"id": f"z{n}", "action": "sleep"} for n in range(sleepers)))
    ticks.clear()
    handle = await client.start(plan, ExecutionContext.new(plan))
    await until(lambda: len(ticks) > LINKS)
    cancelled_at = time.perf_counter()
    if sleepers:
        await client.cancel(handle.id)
    await handle.result()
    return ticks[-1] - ticks[0], sleepers and stopped[-1] - cancelled_at


async def many_calls(client):
    plan = plan_of({"id": "a", "action": "call", "for_each": str([0] * ITEMS)})
    began = time.perf_counter()
    if (await client.execute(plan, ExecutionContext.new(plan))).status != "success":
        raise RuntimeError("the run did not succeed")
    return time.perf_counter() - began


async def measure(address, store):
    async with on_temporal(address, store) as client:
        for sleepers in 0, 1, SLEEPERS:
            chain_s, stop_s = await asyncio.wait_for(chain_beside(client, sleepers), PATIENCE_S)
            print(f"| a chain of {LINKS} beside {sleepers} sleeping attempts | {chain_s:.1f} |")
            if sleepers:
                print(f"| a cancel stops those {sleepers} | {stop_s:.1f} |", flush=True)
        calls_s = await asyncio.wait_for(many_calls(client), PATIENCE_S)
        print(f"| {ITEMS} items that each make {CALLS} calls | {calls_s:.1f} |")


def main():
    os.environ["PATH"] = subprocess.check_output([ROOT / "scripts/services"], text=True).strip()
    sys.path.append(str(ROOT))
    from tests.servers import Temporal

    print("| | Seconds |\n|---|---:|")
    with tempfile.TemporaryDirectory() as folder, closing(Temporal()) as temporal:
        asyncio.run(measure(temporal.address, Path(folder, "a.db")))


if __name__ == "__main__":
    main()
