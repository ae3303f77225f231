"""A worker: it runs workflows and attempts, and tells workflows of people's decisions."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from datetime import timedelta
from functools import partial
from types import MappingProxyType
from typing import Any

from attrs import evolve
from temporalio import activity
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from planpact.actions.registry import Actions
from planpact.actions.secrets import Secrets
from planpact.driver.logs import LOG
from planpact.exceptions import StoreError, UsageError
from planpact.executor import PlanExecutor, host_of
from planpact.journal.signing import Key
from planpact.plans.limits import Limits, as_limits
from planpact.stores.database import TEMPORAL, Database
from planpact.stores.shared import SharedStore
from planpact.stores.writer import POLL_S
from planpact.temporal import wire
from planpact.temporal.attempting import attempted
from planpact.temporal.chores import Chores
from planpact.temporal.connecting import PATIENCE, Server, TemporalUnreachable, connected, store_of
from planpact.temporal.holding import for_attempts
from planpact.temporal.workflows import ExecutionWorkflow

_BEAT = timedelta(milliseconds=250)
"""A stop reaches an attempt only in the answer to a heartbeat."""
_DECIDED = """SELECT DISTINCT decisions.root FROM decisions
    JOIN executions ON lower(execution_id) = decisions.root
    WHERE decisions.key > ? AND owner_process = ?"""


async def serve(
    server: Server,
    *,
    actions: Actions,
    store: str | os.PathLike[str],
    environment: Mapping[str, Any] | None = None,
    secrets: Mapping[str, str] | None = None,
    namespace: str | None = None,
    task_queue: str = "planpact",
    limits: Limits | Mapping[str, Any] | None = None,
    sign_key: Key | None = None,
    workspace: str | os.PathLike[str] | None = None,
    max_attempts_at_once: int = 100,
    max_history_events: int = 2500,
    shutdown_ms: int = 30_000,
    on_ready: Callable[[], object] | None = None,
) -> None:
    """Serves `actions` until it is cancelled. `server` is HOST:PORT, or a temporalio Client.

    Attempts in flight then have `shutdown_ms` to end; any that does not is lost, as in a crash.
    Every worker of a task queue needs the same actions, store, environment keys and secrets.
    """
    for name, value, least in (
        ("max_attempts_at_once", max_attempts_at_once, 2),
        ("max_history_events", max_history_events, 200),
        ("shutdown_ms", shutdown_ms, 0),
    ):
        if type(value) is not int or not least <= value < 2**31:
            raise UsageError(f"{name} is an integer from {least}, not {value!r}")
    if not all(isinstance(each, str) for each in (secrets or {}).values()):
        raise UsageError("a secret is a string")
    given, bounds = MappingProxyType(dict(environment or {})), as_limits(limits)
    bounds = evolve(
        bounds,
        max_steps=min(bounds.max_steps, wire.MAX_STEPS),
        max_running=min(bounds.max_running, wire.MAX_CHILDREN),
        max_parallel=min(bounds.max_parallel, wire.MAX_PENDING),
    )
    options: Any = {"limits": bounds, "sign_key": sign_key, "workspace": workspace}
    async with PlanExecutor(actions=actions, store=store, **options) as executor:
        host, shared, masked = host_of(executor), store_of(executor), Secrets(dict(secrets or {}))
        await shared.ask(Database.last_decision, writes=True)
        client = await connected(server, namespace, shared)
        worker = partial(
            Worker,
            max_heartbeat_throttle_interval=_BEAT,
            graceful_shutdown_timeout=timedelta(milliseconds=shutdown_ms),
        )
        chores = Chores(host, shared, given, masked, max_history_events)
        of_attempts = worker(
            for_attempts(client),
            task_queue=wire.steps_queue(task_queue),
            activities=[_activity(wire.ATTEMPT, partial(attempted, host, given, masked))],
            max_concurrent_activities=max_attempts_at_once,
        )
        of_workflows = worker(
            client,
            task_queue=task_queue,
            workflows=[ExecutionWorkflow],
            activities=[_activity(wire.CHORE, chores.do)],
            workflow_runner=UnsandboxedWorkflowRunner(),
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
        )
        if on_ready:
            asyncio.get_running_loop().call_soon(on_ready)
        # The workflows go on until the attempts have ended, as those may still need them.
        await _work([of_attempts, of_workflows], _relay_decisions(client, shared))


async def _work(workers: list[Worker], relay: Coroutine[Any, Any, None]) -> None:
    """Not with `async with`, which waits for ever if a loop that ends has cancelled every task."""
    running = [asyncio.ensure_future(each.run()) for each in workers]
    relaying = asyncio.ensure_future(relay)
    try:
        ended, _ = await asyncio.wait([*running, relaying], return_when=asyncio.FIRST_COMPLETED)
        ended.pop().result()
    except RuntimeError as error:
        raise TemporalUnreachable(f"the worker has failed: {error}") from error
    finally:
        relaying.cancel()
        for worker, task in zip(workers, running, strict=True):
            stopping = asyncio.ensure_future(worker.shutdown())
            while not task.done():
                try:
                    await asyncio.wait([task], timeout=_BEAT.total_seconds())
                except asyncio.CancelledError:
                    task.cancel()
                if task.cancelling():  # With its pollers gone, it would wait for them for ever.
                    task.cancel()
            stopping.cancel()


def _activity(name: str, work: Callable[[str], Awaitable[str]]) -> Callable[[str], Awaitable[str]]:
    @activity.defn(name=name)
    async def run(text: str) -> str:
        """Its heartbeats are how a dead worker is told from a slow one."""
        beating = asyncio.ensure_future(_beat())
        try:
            return await work(text)
        finally:
            beating.cancel()

    return run


async def _beat() -> None:
    while True:
        await asyncio.sleep(_BEAT.total_seconds())
        activity.heartbeat()


async def _relay_decisions(client: Client, store: SharedStore) -> None:
    """People decide in the store, as for any run. Each worker signals the workflows concerned."""
    seen, untold = 0, set[str]()

    def news(database: Database) -> tuple[int, list[Any]]:
        last = database.last_decision()
        return last, list(database.sql.select(_DECIDED, seen, TEMPORAL)) if last > seen else []

    while True:
        try:
            last, roots = await store.ask(news, writes=True)
            seen, untold = max(seen, last), untold | {root for (root,) in roots}
        except StoreError as error:
            LOG.warning("decisions cannot be read: %s", error)
            await asyncio.sleep(PATIENCE.total_seconds())
        for root in sorted(untold):
            try:
                handle = client.get_workflow_handle(wire.workflow_id(root))
                await handle.signal(wire.DECIDED, rpc_timeout=PATIENCE)
            except RPCError as error:
                if error.status is not RPCStatusCode.NOT_FOUND:
                    break
            untold.remove(root)
        await asyncio.sleep(POLL_S)
