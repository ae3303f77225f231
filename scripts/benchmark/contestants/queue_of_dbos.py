"""Seconds for DBOS to finish enqueued workflows: python -m ... URL COUNT FORM"""

import asyncio
import os
import sys
import time

from dbos import DBOS

POLL_S = 0.05
"""Its default is a second, which would be much of what is timed."""

url, count, form = sys.argv[1:]
ran = []
DBOS(config={"name": "bench", "system_database_url": url, "log_level": "ERROR"})


@DBOS.step()
def plain():
    ran.append(None)


@DBOS.step()
async def awaited():
    ran.append(None)


@DBOS.workflow()
def blocking_run():
    for _ in range(3):
        plain()


@DBOS.workflow()
async def async_run():
    for _ in range(3):
        await awaited()


def blocking(runs):
    for each in [queue.enqueue(blocking_run) for _ in range(runs)]:
        each.get_result(polling_interval_sec=POLL_S)


async def with_a_loop(runs):
    for each in [await queue.enqueue_async(async_run) for _ in range(runs)]:
        await each.get_result(polling_interval_sec=POLL_S)


async def timed():
    for runs in 10, int(count):
        ran.clear()
        began = time.perf_counter()
        await (with_a_loop(runs) if form == "async" else asyncio.to_thread(blocking, runs))
    took = time.perf_counter() - began
    if len(ran) != 3 * runs:
        sys.exit(f"{len(ran)} steps ran")
    print(took, flush=True)
    os._exit(0)  # It leaves threads behind.


DBOS.launch()
queue = DBOS.register_queue("bench", polling_interval_sec=POLL_S)
asyncio.run(timed())
