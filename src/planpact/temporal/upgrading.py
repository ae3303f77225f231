"""Taking over the workflows that another release began.

Only the code that made a history can replay it. So a workflow's first chore records the release of
its worker, and a worker that finds another's there runs nothing of that workflow. It *replaces* it
with a new workflow of the same id, which resumes the run from its journal, as after a crash.

Nothing searches for old workflows: each is replaced when something next wakes it. Until then its
workflow task fails, and Temporal offers that task again, so a worker that is killed leaves nothing
half done. One request ends the old workflow and starts the new one. Its id follows from the old
workflow's, so the server takes it once, however many workers send it.

Every release must therefore keep the workflow's type and input, its first command (the chore
`brief`), and the `release` in that chore's answer.
"""

import asyncio
import os
import uuid
from datetime import timedelta
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from temporalio import workflow
from temporalio.api.common.v1 import WorkflowType
from temporalio.api.enums.v1 import WorkflowIdConflictPolicy
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import StartWorkflowExecutionRequest
from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.converter import WorkflowSerializationContext
from temporalio.service import RPCError, RPCStatusCode
from temporalio.worker import (
    ExecuteWorkflowInput,
    Interceptor,
    WorkflowInboundInterceptor,
    WorkflowInterceptorClassInput,
)

from planpact.exceptions import PlanpactError, UsageError
from planpact.plans.limits import Limits
from planpact.runtime.events import LOG
from planpact.stores.database import Database
from planpact.stores.opening import locate
from planpact.stores.protocol import Store, StoreOptions
from planpact.temporal import wire
from planpact.temporal.connecting import PATIENCE, TASK_TIMEOUT, pollers

_PROBE, _PROBE_TIME = "planpact.probe", timedelta(seconds=5)


@cache
def release() -> str:
    """A digest of this package's source: two installs from git may have the same version."""
    digest = sha256()
    for path in sorted(Path(__file__).parent.parent.rglob("*.py"), key=lambda it: it.parts):
        digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:12]


def signature() -> str:
    """Ends the identity of each worker."""
    return f" planpact/{release()}"


class OtherRelease(Exception):
    """Fails a workflow task, and not its workflow."""


@workflow.defn(name=_PROBE, sandboxed=False)
class Probe:
    @workflow.run
    async def run(self) -> None:
        """Its history says who answered. A release that lacks it answers with a failure."""


async def refuse_beside_other_release(client: Client, task_queue: str) -> None:
    """Workers of two releases would take each other's runs over, again and again.

    The server lists a worker for minutes after its death, so one counts only if it answers a probe.
    """
    try:
        others = {it for it in await pollers(client, task_queue) if not it.endswith(signature())}
    except RPCError as error:
        if error.status is not RPCStatusCode.PERMISSION_DENIED:  # A key may allow only work.
            raise
        LOG.warning("it cannot be told whether workers of another release are up: %s", error)
        return
    if not others:
        return
    probe = await client.start_workflow(
        _PROBE,
        id=f"{_PROBE}-{uuid.uuid4()}",
        task_queue=task_queue,
        execution_timeout=_PROBE_TIME,
        rpc_timeout=PATIENCE,
    )
    async for event in probe.fetch_history_events(wait_new_event=True):
        failed = event.workflow_task_failed_event_attributes
        who = failed.identity or event.workflow_task_completed_event_attributes.identity
        if who in others:  # The server itself signs the failure of a probe that times out.
            raise UsageError(
                f"the worker {who} serves the task queue {task_queue!r} with another release of "
                "planpact; stop all such workers, and then start this one"
            )


async def upgrade_store(store: str | os.PathLike[str], limits: Limits) -> None:
    """To this release's format, which nothing else may do while it has runs on Temporal."""

    def open_to_write() -> None:
        location = locate(store, StoreOptions.of(limits)._replace(takes_over_temporal=True))
        try:
            Database(location, write=True).close()
        finally:
            location.rest()

    await asyncio.to_thread(open_to_write)


class Takeover(Interceptor):
    """Replaces each workflow that raises OtherRelease on this worker."""

    def __init__(self, client: Client, store: Store) -> None:
        self._client, self._store = client, store
        self._loop = asyncio.get_running_loop()
        self._found = asyncio.Queue[tuple[workflow.Info, str]]()

    def workflow_interceptor_class(
        self, given: WorkflowInterceptorClassInput
    ) -> type[WorkflowInboundInterceptor]:
        loop, found = self._loop, self._found

        class Noticing(WorkflowInboundInterceptor):
            async def execute_workflow(self, given: ExecuteWorkflowInput) -> Any:
                try:
                    return await super().execute_workflow(given)
                except OtherRelease:
                    loop.call_soon_threadsafe(found.put_nowait, (workflow.info(), given.args[0]))
                    raise

        return Noticing

    async def serve(self) -> None:
        async with asyncio.TaskGroup() as replacing:
            while True:
                replacing.create_task(self._try_to_replace(*await self._found.get()))

    async def _try_to_replace(self, old: workflow.Info, text: str) -> None:
        """Once only: if it fails, the old workflow's task comes again."""
        try:
            await self._replace(old, wire.unpack(text))
        except (RPCError, PlanpactError) as error:
            LOG.error("the workflow %s cannot be replaced: %s", old.workflow_id, error)

    async def _replace(self, old: workflow.Info, request: dict[str, Any]) -> None:
        client = self._client
        if await self._store.find(request["execution_id"]):
            request["digest"] = None  # It has begun: it is to be resumed, and not submitted.
        handle = client.get_workflow_handle(old.workflow_id, run_id=old.run_id)
        described = await handle.describe(rpc_timeout=PATIENCE)
        if described.status is not WorkflowExecutionStatus.RUNNING:
            return
        if described.raw_description.workflow_extended_info.cancel_requested:
            request["is_cancelled"] = True
        context = WorkflowSerializationContext(client.namespace, old.workflow_id)
        converter = client.data_converter.with_context(context)
        start = StartWorkflowExecutionRequest(
            namespace=client.namespace,
            workflow_id=old.workflow_id,
            workflow_type=WorkflowType(name=wire.WORKFLOW),
            task_queue=TaskQueue(name=old.task_queue),
            input=await converter.encode_wrapper([wire.pack(**request)]),
            identity=client.identity,
            request_id=str(uuid.uuid5(uuid.NAMESPACE_OID, f"after {old.run_id}")),
            workflow_id_conflict_policy=(
                WorkflowIdConflictPolicy.WORKFLOW_ID_CONFLICT_POLICY_TERMINATE_EXISTING
            ),
        )
        start.workflow_task_timeout.FromTimedelta(TASK_TIMEOUT)
        await client.workflow_service.start_workflow_execution(start, retry=True, timeout=PATIENCE)
