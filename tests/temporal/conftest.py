import asyncio
import uuid
from contextlib import asynccontextmanager, suppress

import pytest

from planpact.temporal import TemporalExecutor, serve


@pytest.fixture
def queue():
    return str(uuid.uuid4())


@pytest.fixture
def alone(temporal, queue):
    """A client of that task queue, with no worker."""
    return lambda store: TemporalExecutor(temporal.address, store=store, task_queue=queue)


@pytest.fixture
def served(temporal, actions, tmp_path, queue):
    """A client, with a worker in the same process, on a task queue of their own."""

    @asynccontextmanager
    async def serving(store=tmp_path / "s.db", actions=actions, task_queue=queue, **options):
        place = {"store": store, "task_queue": task_queue}
        options = {"shutdown_ms": 0} | options
        worker = asyncio.ensure_future(serve(temporal.address, actions=actions, **place, **options))
        test = asyncio.current_task()
        worker.add_done_callback(lambda it: it.cancelled() or test.cancel(repr(it.exception())))
        try:
            async with TemporalExecutor(temporal.address, **place) as client:
                yield client
        finally:
            worker.cancel()
            with suppress(asyncio.CancelledError):
                await worker

    return serving
