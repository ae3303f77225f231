"""An execution as a workflow: the executor's own driver and scheduler, on Temporal's event loop.

A run's children and its rollback are in the same workflow, as they have the same owner. When its
history is long it lets what is in flight end, and a new workflow resumes the run from its journal.
"""

import asyncio
import weakref
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, cast

from temporalio import workflow
from temporalio.exceptions import ApplicationError

from planpact.documents.problems import Problem
from planpact.driver.clock import Clock
from planpact.driver.family import Host
from planpact.driver.gate import Gate
from planpact.driver.listeners import Listeners
from planpact.driver.pool import Pool
from planpact.driver.root import Root
from planpact.driver.taking_over import resumed, successor
from planpact.driver.threads import Threads
from planpact.generated.models import Outcome
from planpact.plans.admission import admit
from planpact.plans.limits import Limits
from planpact.plans.result import PlanResult
from planpact.stores.protocol import Store
from planpact.temporal import wire
from planpact.temporal.dispatching import Dispatch
from planpact.temporal.draining import must_continue
from planpact.temporal.orders import application_of
from planpact.temporal.remote import Errands, RemoteFiles, RemoteStore
from planpact.timekeeping import TIME, Time

_ELSEWHERE = "\0 it is on the workers \0"
"""Stands for each secret and each value of the environment."""


@workflow.defn(name=wire.WORKFLOW, sandboxed=False)
class ExecutionWorkflow:
    def __init__(self) -> None:
        self._time = Time()
        self._time.monotonic = self._time.wall = workflow.time
        self._time.random_bytes = workflow.random().randbytes
        self._dispatch: Dispatch | None = None
        self._root: Root | None = None
        self._has_decisions = self._is_cancelled = False

    @workflow.run
    async def run(self, text: str) -> str:
        """Only a run that succeeds shows as completed."""
        TIME.set(self._time)
        request = wire.unpack(text)
        errands = Errands(request["execution_id"])
        driving = asyncio.create_task(self._drive(errands, request.get("digest")))
        try:
            ending = await self._wait_for(driving)
        finally:
            errands.is_over = True
        if ending is None:
            workflow.continue_as_new(wire.pack(execution_id=request["execution_id"]))
        if isinstance(ending, Exception):
            kind, message = wire.error_document(ending)
            raise ApplicationError(message, type=kind, non_retryable=True)
        if ending.status is not Outcome.SUCCESS and ending.error:
            raise ApplicationError(
                ending.error.error_code, type=ending.status.value, non_retryable=True
            )
        return ending.status.value

    async def _wait_for(self, driving: asyncio.Task[Any]) -> PlanResult | Exception | None:
        while True:
            try:
                return cast(PlanResult | Exception | None, await asyncio.shield(driving))
            except asyncio.CancelledError:
                if self._is_cancelled or workflow.cancellation_reason() is None:
                    raise  # It is being evicted from the worker's cache.
                self._is_cancelled = True
                if self._root:
                    self._root.interrupt()

    async def _drive(self, errands: Errands, digest: str | None) -> PlanResult | Exception | None:
        """None if a new workflow is to go on. After an exception, anyone can resume the run."""
        try:
            brief = await errands.ask("brief", root=errands.claim[0], digest=digest)
            self._dispatch = dispatch = Dispatch(
                errands, files := RemoteFiles(brief["workspace"], errands)
            )
            root = await _root_of(_host_of(brief, dispatch, files), brief, errands.claim[0])
            await root.begin()
            self._root, dispatch.family = root, root.family
            if self._is_cancelled:
                root.interrupt()
            if self._has_decisions:
                self.decided()
            if await must_continue(root, dispatch, brief["max_history_events"]):
                return None
            if isinstance(ending := root.execution.ending.result(), PlanResult):
                return ending
        except Exception as error:
            ending = error
        await errands.ask("release", claim=errands.claim)
        return ending

    @workflow.signal(name=wire.DECIDED)
    def decided(self) -> None:
        """Only the store says what was decided, so a signal cannot approve anything."""
        TIME.set(self._time)
        self._has_decisions = True
        if self._dispatch and self._root:
            self._dispatch.fetch_decisions()

    @workflow.signal(name=wire.NEWS)
    def news(self, text: str) -> None:
        TIME.set(self._time)
        news = wire.unpack(text)
        if self._dispatch and (attempt := self._dispatch.attempts.get(news["ticket"])):
            self._dispatch.in_turn(lambda: attempt.take_news(news))


def _host_of(brief: Mapping[str, Any], dispatch: Dispatch, files: RemoteFiles) -> Host:
    limits = Limits(**brief["limits"])
    dispatch.errands.heartbeat = timedelta(milliseconds=limits.lease_ms)
    return Host(
        {name: wire.declaration_from(name, it) for name, it in brief["actions"].items()},
        files,
        cast(Store, RemoteStore(dispatch.errands)),
        Gate(limits),
        Pool(0),
        Threads(),
        Listeners((), None, 1),
        limits,
        None,
        weakref.WeakKeyDictionary(),
        dispatch,
    )


async def _root_of(host: Host, brief: Mapping[str, Any], execution_id: str) -> Root:
    environment, secrets = (
        dict.fromkeys(brief[it], _ELSEWHERE) for it in ("environment", "secrets")
    )
    if not (order := brief["order"]):
        return await resumed(host, execution_id, environment, secrets)
    if "plan" not in order:
        given = {"environment": environment, "secrets": secrets, "execution_id": execution_id}
        return await successor(host, order["redrives"], order["inputs"], given | order["context"])
    clock, application = Clock(), application_of(order, environment, secrets)
    submission = admit(application, host.actions, host.limits, clock.now())
    for problem in [] if submission.problems else brief["problems"]:
        submission = submission.refused(Problem(**problem))
    return Root.of(submission, host, clock)
