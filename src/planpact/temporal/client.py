"""Submitting plans to Temporal, and following them."""

import asyncio
import os
import uuid
from collections.abc import Callable, Mapping
from typing import Any, Self

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client, WorkflowFailureError, WorkflowHandle
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.exceptions import ApplicationError, WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from planpact.documents.values import NotJson, Snapshot, compact
from planpact.driver.desk import Desk
from planpact.exceptions import DuplicateExecution, UsageError
from planpact.executor import AnyContext, AnyPlan, PlanExecutor
from planpact.generated.contract import CONTRACT
from planpact.plans.limits import Limits
from planpact.plans.result import PlanResult
from planpact.recovery.status import ExecutionStatus
from planpact.stores.protocol import Listed
from planpact.stores.writer import POLL_S
from planpact.temporal import wire
from planpact.temporal.connecting import PATIENCE, Server, connected, explained, store_of
from planpact.temporal.holding import hold
from planpact.temporal.orders import order_of

_IDLE = "waiting", "rolling_back"
_UNDER_WAY = "running", "interrupted"


class TemporalExecutor:
    """Has plans run by the workers of a task queue, which share its `store`. For one event loop.

    `server` is HOST:PORT, or a temporalio Client. A context has no environment and no secrets.
    It also has PlanExecutor's `status`, `executions`, `journal`, `approve`, `reject`, `resolve` and
    `cancel`.
    """

    def __init__(
        self,
        server: Server,
        *,
        store: str | os.PathLike[str],
        namespace: str | None = None,
        task_queue: str = "planpact",
        limits: Limits | Mapping[str, Any] | None = None,
    ) -> None:
        self._server, self._namespace, self._task_queue = server, namespace, task_queue
        self._address = (
            server if isinstance(server, str) else server.service_client.config.target_host
        )
        self._local = local = PlanExecutor(store=store, limits=limits)
        self._store = store_of(local)
        self._client: Client | None = None
        self.status, self.executions, self.journal = local.status, local.executions, local.journal
        self.approve, self.reject = local.approve, local.reject
        self.resolve, self.cancel = local.resolve, local.cancel

    async def execute(self, plan: AnyPlan, ctx: AnyContext) -> PlanResult:
        """If the awaiting task is cancelled, the run is asked to stop, and is not waited for."""
        handle = await self._submit(plan, ctx)
        try:
            return await handle.result()
        except asyncio.CancelledError:
            await interrupt(handle)
            raise

    async def start(self, plan: AnyPlan, ctx: AnyContext) -> "TemporalHandle":
        """Returns once a worker has stored the run's first record. The run needs no client then."""
        return await stored(await self._submit(plan, ctx))

    async def resume(self, execution_id: str) -> "TemporalHandle":
        """Follows a run that is on Temporal, or hands it one that has no owner or workflow."""
        name = (await Desk(self._store).root(execution_id, "resume")).execution_id
        handle = await self._start(name, None)
        await handle._until(lambda it: it.owned or it.summary.sealed)
        return handle

    async def redrive(
        self,
        execution_id: str,
        *,
        inputs: Mapping[str, Any] | None = None,
        user_id: str | None = None,
        successor_id: str | None = None,
    ) -> "TemporalHandle":
        """As PlanExecutor's, whichever of the two ran the first."""
        name = successor_id or str(uuid.uuid4())
        if not CONTRACT.schema("values/$defs/id").accepts(name):
            raise UsageError(f"an execution id is a UUID v4, not {name!r}")
        first = (await Desk(self._store).root(execution_id, "redrive")).execution_id
        order = {"redrives": first, "inputs": inputs or {}, "context": {"user_id": user_id}}
        try:
            return await stored(await self._start(name, Snapshot(order).value))
        except NotJson as error:
            raise UsageError(f"{error.path} is not JSON: {error.reason}") from None

    async def _submit(self, plan: AnyPlan, ctx: AnyContext) -> "TemporalHandle":
        order = order_of(plan, ctx)
        return await self._start(order["context"]["execution_id"], order)

    async def _connected(self) -> Client:
        self._client = self._client or await connected(self._server, self._namespace, self._store)
        return self._client

    async def _start(self, name: str, order: Mapping[str, Any] | None) -> "TemporalHandle":
        client, policy = await self._connected(), WorkflowIDConflictPolicy
        if order and await self._store.find(name):
            raise DuplicateExecution(name)
        digest = order and await hold(self._store, name, compact(order))
        try:
            with explained(self._address):
                workflow = await client.start_workflow(
                    wire.WORKFLOW,
                    wire.pack(execution_id=name, digest=digest),
                    id=wire.workflow_id(name),
                    task_queue=self._task_queue,
                    id_conflict_policy=policy.FAIL if order else policy.USE_EXISTING,
                    task_timeout=4 * PATIENCE,
                    rpc_timeout=2 * PATIENCE,
                )
        except WorkflowAlreadyStartedError:
            raise DuplicateExecution(name) from None
        return TemporalHandle(self, name, workflow)

    def close(self) -> None:
        """Its runs go on."""
        self._local.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()


class TemporalHandle:
    """Dropping it, or cancelling a wait on it, changes nothing."""

    def __init__(
        self, executor: TemporalExecutor, name: str, workflow: WorkflowHandle[Any, Any]
    ) -> None:
        self.id, self._executor, self._workflow = name, executor, workflow

    async def result(self) -> PlanResult:
        """Waits for its end, and for people if need be. It is read from the journal."""
        await self._ended()
        return await (await self._executor._local.resume(self.id)).result()

    async def idle(self) -> ExecutionStatus:
        """Waits until it has ended, or only a person can move it on."""
        while True:
            await self._until(lambda it: it.summary.sealed or it.summary.state in _IDLE)
            if (status := await self._executor.status(self.id)).status not in _UNDER_WAY:
                return status
            await asyncio.sleep(POLL_S)

    async def _ended(self) -> None:
        """Raises unless the workflow has left a sealed journal."""
        why: object = "it has completed"
        try:
            with explained(self._executor._address):
                await self._workflow.result()
        except WorkflowFailureError as failure:
            why = cause = failure.cause
            if isinstance(cause, ApplicationError) and (
                error := wire.error_from(cause.type, cause.message)
            ):
                raise error from None
        found = await self._executor._store.find(self.id)
        if not (found and found.summary.sealed):
            advice = "; resume it on Temporal" if found else ""
            raise UsageError(
                f"the workflow of execution {self.id} ended before the run did ({why}){advice}"
            )

    async def _until(self, holds: Callable[[Listed], bool]) -> None:
        ending, pause_s = asyncio.ensure_future(self._ended()), 0.005
        try:
            while not ((found := await self._executor._store.find(self.id)) and holds(found)):
                if (await asyncio.wait([ending], timeout=(pause_s := min(2 * pause_s, POLL_S))))[0]:
                    return ending.result()
        finally:
            if not (ending.cancel() or ending.cancelled()):
                ending.exception()  # It is raised by whatever waits next.

    def __repr__(self) -> str:
        return f"<TemporalHandle {self.id}>"


async def stored(handle: TemporalHandle) -> TemporalHandle:
    """A caller that gives up gets no handle, so its run must not begin later, unseen."""
    try:
        await handle._until(lambda found: True)
    except asyncio.CancelledError:
        await interrupt(handle)
        raise
    return handle


async def interrupt(handle: TemporalHandle) -> None:
    """Through the store if the run is there, as that also holds back attempts that are queued."""
    if await handle._executor._store.find(handle.id):
        await handle._executor.cancel(handle.id, reason="its client was interrupted")
        return
    with explained(handle._executor._address):
        try:
            await handle._workflow.cancel(rpc_timeout=PATIENCE)
        except RPCError as error:
            if error.status is not RPCStatusCode.NOT_FOUND:  # It has ended.
                raise


async def has_workers(executor: TemporalExecutor) -> bool:
    """Whether one has asked for work in the last few minutes."""
    client = await executor._connected()
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=executor._task_queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    with explained(executor._address):
        return bool(
            (await client.workflow_service.describe_task_queue(request, timeout=PATIENCE)).pollers
        )
