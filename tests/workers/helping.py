"""What the tests of workers have in common."""

import asyncio
import inspect
import subprocess
import sys
import textwrap
from contextlib import asynccontextmanager

from planpact import ExecutionContext
from planpact.audit import audit_journals
from planpact.executor import host_of
from tests.building import ROOT


@asynccontextmanager
async def serving(*executors, **given):
    tasks = [asyncio.create_task(each.serve(**given)) for each in executors]
    try:
        yield tasks
    finally:
        for each in tasks:
            each.cancel()
        for ending in await asyncio.gather(*tasks, return_exceptions=True):
            assert not isinstance(ending, Exception), ending


async def until(look):
    async with asyncio.timeout(60):
        while True:
            found = look()
            if found := await found if inspect.isawaitable(found) else found:
                return found
            await asyncio.sleep(0.01)


def enqueue(executor, plan, **given):
    return executor.enqueue(plan, ExecutionContext.new(plan, **given))


def start(executor, plan, **given):
    return executor.start(plan, ExecutionContext.new(plan, **given))


async def parked(executor, name):
    """Waits until it waits with no owner, and returns its status."""

    async def look():
        status = await executor.status(name)
        is_owned = (await host_of(executor).store.find(name)).owned
        return status.status == "waiting" and not is_owned and status

    return await until(look)


async def findings(executor, *names):
    journals = [each for name in names for each in await executor.journals(name)]
    assert journals
    reports = list(audit_journals(journals))
    return [str(it) for each in reports for it in each.findings] + [
        each.status for each in reports if each.status != "valid"
    ]


def process(script, *arguments):
    command = [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)]
    return subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)
