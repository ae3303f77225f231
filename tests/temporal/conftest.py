import asyncio
import uuid
from contextlib import asynccontextmanager, suppress

import pytest

from planpact.temporal import TemporalExecutor, serve


@pytest.fixture
def served(temporal, actions, tmp_path):
    """A client, with a worker in the same process, on a task queue of their own."""
    queue = str(uuid.uuid4())

    @asynccontextmanager
    async def serving(store=tmp_path / "s.db", actions=actions, **options):
        place = {"store": store, "task_queue": queue}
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
