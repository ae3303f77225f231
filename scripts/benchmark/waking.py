"""CPU milliseconds to wake a parked loop, early and late in its life: scripts/bench waking [ROUND]

In one wake, a new executor opens the SQLite file, resumes the run, stays until the next round
waits, and closes. A snapshot is taken only every few rounds, so a figure is the median of many
neighbouring rounds. The young run and the old one take turns.
"""

import asyncio
import statistics
import sys
import tempfile
import time
from pathlib import Path

from planpact import ExecutionContext, PlanExecutor
from planpact.steps.core import core_actions
from planpact.timekeeping import TIME, Time

EARLY, WAKES, HOUR_MS = 10, 31, 3_600_000
ACTIONS = core_actions()


def plan_of(*steps):
    return {"version": 2, "name": "loop", "steps": list(steps), "timeout_ms": HOUR_MS}


def loop_of(kind, first):
    """Its rounds before `first` wait for only 1 ms."""
    ms = f"${{{{ 1 if round < {first} else {HOUR_MS} }}}}"
    child = plan_of(
        {"id": "work", "action": "value"},
        {"id": "pause", "sleep": {"ms": "${{ inputs.ms }}"}, "after": ["work"]},
    )
    body = {
        "sleeps": {"sleep": {"ms": ms}},
        "receives signals": {"receive": {"signal": "tick"}},
        "runs a child plan": {
            "action": "execute_plan",
            "payload": {"plan": child, "inputs": {"ms": ms}},
        },
    }
    return plan_of({"id": "loop", **body[kind], "repeat": {"max": first + WAKES + 1}})


def round_of(status):
    if not status.waiting:
        raise RuntimeError(status)
    return int(status.waiting[0].step.removeprefix("loop[").partition("]")[0])


class Loop:
    def __init__(self, kind, first, store):
        self.kind, self.round, self.store = kind, first, store
        self.takes_signals = kind == "receives signals"
        self.clock, self.ahead_s = Time(), 0
        self.clock.wall = lambda: time.time() + self.ahead_s
        self.times = []

    async def park(self):
        TIME.set(self.clock)
        plan = loop_of(self.kind, self.round)
        async with PlanExecutor(actions=ACTIONS, store=self.store) as executor:
            handle = await executor.start(plan, ExecutionContext.new(plan))
            self.id = handle.id
            while round_of(await handle.idle()) < self.round:
                if self.takes_signals:
                    await executor.signal(self.id, "tick")
                else:
                    await asyncio.sleep(0.1)

    async def wake(self):
        TIME.set(self.clock)
        self.ahead_s += HOUR_MS / 1000 + 1
        began = time.process_time()
        async with PlanExecutor(actions=ACTIONS, store=self.store) as executor:
            if self.takes_signals:
                await executor.signal(self.id, "tick")
            status = await (await executor.resume(self.id)).idle()
        self.times.append((time.process_time() - began) * 1000)
        self.round += 1
        if round_of(status) != self.round:
            raise RuntimeError(status)


async def main(late, folder):
    print(f"| A loop that | round {EARLY} | round {late:,} | ratio |\n|---|---:|---:|---:|")
    for kind in "sleeps", "receives signals", "runs a child plan":
        loops = [Loop(kind, first, Path(folder, f"{kind} {first}.db")) for first in (EARLY, late)]
        for each in loops:
            await each.park()
        for each in loops * WAKES:
            await each.wake()
        young, old = (statistics.median(each.times) for each in loops)
        print(f"| {kind} | {young:.1f} | {old:.1f} | {old / young:.2f} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(int("".join(sys.argv[1:]) or 10_000), folder))
