"""The executor that an orchestrator embeds."""

import asyncio
import json
import os
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, Self

from planpact.actions.registry import Actions, registered
from planpact.contracts.runtime import ABSENT
from planpact.documents.problems import Problem
from planpact.driver.blocking import run_blocking
from planpact.driver.desk import Desk
from planpact.driver.events import Event
from planpact.driver.family import Host
from planpact.driver.gate import Gate
from planpact.driver.handle import ExecutionHandle
from planpact.driver.listeners import Channel, Listeners
from planpact.driver.pool import Pool
from planpact.driver.submitting import execute, submitted
from planpact.driver.taking_over import resumed, successor
from planpact.driver.threads import Threads
from planpact.exceptions import UsageError
from planpact.generated import models
from planpact.journal.signing import Key, Signer
from planpact.plans.checks import PlanCheck
from planpact.plans.context import ExecutionContext, field_of
from planpact.plans.copies import Application
from planpact.plans.files import PlanFiles
from planpact.plans.limits import Limits, as_limits
from planpact.plans.result import PlanResult
from planpact.plans.validation import validate
from planpact.recovery.decisions import Verdict
from planpact.recovery.status import ExecutionStatus
from planpact.stores.memory import MemoryStore
from planpact.stores.protocol import Store, Terms

_CLOSE_WAIT_S = 0.5

AnyPlan = models.Plan | Mapping[str, Any]
AnyContext = models.ExecutionContext | Mapping[str, Any]


class PlanExecutor:
    """Runs plans over the actions that it is given, from any thread or event loop.

    `store` is the path of a SQLite file, or a PostgreSQL URL; without one, the latest journals are
    kept in memory.
    `synchronous="NORMAL"` makes its commits faster, but a power cut can then lose the last ones.
    `on_error` is called with the result of each failure. `workspace` is the folder from which
    `execute_plan` may read plans. `sign_key`, the path or the bytes of a private key, signs each
    journal that this executor seals. `orchestrator` is kept, and never used.

    Its threads, workers and connection are released by `close`, or once nothing refers to it.
    """

    def __init__(
        self,
        orchestrator: Any = None,
        *,
        actions: Actions | None = None,
        store: str | os.PathLike[str] | None = None,
        listeners: Iterable[Callable[[Event], object]] | None = None,
        on_error: Callable[[PlanResult], object] | None = None,
        limits: Limits | Mapping[str, Any] | None = None,
        sign_key: Key | None = None,
        synchronous: Literal["FULL", "NORMAL"] = "FULL",
        workspace: str | os.PathLike[str] | None = None,
    ) -> None:
        if not isinstance(actions, Actions | None):
            raise UsageError(f"actions is an Actions registry, not {type(actions).__name__}")
        if isinstance(orchestrator, Actions):
            raise UsageError("the first argument is not the actions; write actions=")
        if callable(listeners):
            raise UsageError("listeners is a list of callables, even for one")
        self.orchestrator = orchestrator
        bounds = as_limits(limits)
        self._host = host = Host(
            registered(Actions() if actions is None else actions),
            PlanFiles(workspace),
            _open_store(store, bounds, Terms.of(bounds, synchronous)),
            Gate(bounds),
            Pool(bounds.max_idle_workers),
            Threads(),
            Listeners(listeners or (), on_error, bounds.max_waiting_events),
            bounds,
            None if sign_key is None else Signer(sign_key),
            weakref.WeakKeyDictionary(),
        )
        # Weakly: a listener may well refer to this executor.
        channels = [weakref.ref(each) for each in (*host.listeners.events, *host.listeners.errors)]
        self._release = weakref.finalize(self, _release, host.store, host.pool, channels)

    async def execute(self, plan: AnyPlan, ctx: AnyContext) -> PlanResult:
        """Runs a plan to its end, waiting for people if need be. A refusal is a `failure` result.

        Raises DuplicateExecution or StoreError. If the awaiting task is cancelled, the run is
        stopped and recorded as a failure before the cancellation goes on.
        """
        return await execute(self._open_host(), Application.of(plan, ctx))

    def _open_host(self) -> Host:
        if not self._release.alive:
            raise UsageError("this executor has been closed")
        return self._host

    async def execute_plan(self, ctx: AnyContext) -> PlanResult:
        """`execute`, on the context's own plan."""
        return await self.execute(field_of(ctx, "plan"), ctx)

    async def run_plan(self, plan: AnyPlan, execution_ctx: AnyContext) -> PlanResult:
        """The same as `execute`."""
        return await self.execute(plan, execution_ctx)

    def run(
        self,
        plan: AnyPlan,
        *,
        environment: Mapping[str, Any] | None = None,
        inputs: Mapping[str, Any] | None = None,
        secrets: Mapping[str, str] | None = None,
        user_id: str | None = None,
    ) -> PlanResult:
        """`execute` with a new context, blocking until the run ends.

        Where only a person can unblock it, it leaves the run and raises ExecutionWaiting.
        """
        if asyncio._get_running_loop() is not None:
            raise UsageError("run() would block this event loop; use `await executor.execute(...)`")
        context = ExecutionContext.new(
            plan, environment=environment, inputs=inputs, secrets=secrets, user_id=user_id
        )

        host, application = self._open_host(), Application.of(plan, context)
        return run_blocking(
            execute(host, application, waits_for_people=False), host.listeners.are_busy
        )

    async def start(self, plan: AnyPlan, ctx: AnyContext) -> ExecutionHandle:
        """Returns once the run's first record is stored.

        If the event loop ends or the executor is closed first, the run is left for `resume`.
        """
        root = await submitted(self._open_host(), Application.of(plan, ctx))
        return await ExecutionHandle._of(root, self)

    async def resume(
        self,
        execution_id: str,
        *,
        environment: Mapping[str, Any] | None = None,
        secrets: Mapping[str, str] | None = None,
    ) -> ExecutionHandle:
        """Takes over a run whose owner died or left. Of one that has ended, it gives the result.

        Raises ExecutionOwned if it has a live owner, and UsageError if an action, a key of the
        environment or a secret is missing or has changed. Nothing is then changed.
        """
        root = await resumed(self._open_host(), execution_id, environment or {}, secrets or {})
        return await ExecutionHandle._of(root, self)

    async def redrive(
        self,
        execution_id: str,
        *,
        environment: Mapping[str, Any] | None = None,
        secrets: Mapping[str, str] | None = None,
        inputs: Mapping[str, Any] | None = None,
        user_id: str | None = None,
        successor_id: str | None = None,
    ) -> ExecutionHandle:
        """Starts a finished run's one successor, which reuses whatever had succeeded.

        `inputs` go over the first run's. Raises InvalidPlan if the successor would be refused.
        """
        given = {
            "environment": environment,
            "secrets": secrets,
            "user_id": user_id,
            "execution_id": successor_id,
        }
        root = await successor(self._open_host(), execution_id, inputs or {}, given)
        return await ExecutionHandle._of(root, self)

    async def status(self, execution_id: str) -> ExecutionStatus:
        return await Desk(self._host.store).status(execution_id)

    async def executions(self, status: str | None = None) -> list[ExecutionStatus]:
        """The newest first. A child is left out until it has ended: its root stands for it."""
        listed = await Desk(self._host.store).listing(status)
        return [it for summary, it in listed if summary.sealed or not summary.root]

    async def approve(
        self, execution_id: str, step: str, *, by: str, reason: str | None = None
    ) -> list[str]:
        """Returns the steps that it decided: none, if they had been approved already.

        A `for_each` step's id means all of its items that now wait. `by` is the host's claim.
        """
        return await Desk(self._host.store).decide(execution_id, step, "approve", by, reason)

    async def reject(
        self, execution_id: str, step: str, *, by: str, reason: str | None = None
    ) -> list[str]:
        return await Desk(self._host.store).decide(execution_id, step, "reject", by, reason)

    async def resolve(
        self,
        execution_id: str,
        step: str,
        *,
        by: str,
        output: Any = ABSENT,
        retry: bool = False,
        fail: bool = False,
        reason: str | None = None,
    ) -> list[str]:
        """Says of a step in doubt that it gave `output`, may be retried, or failed."""
        chosen: dict[Verdict, bool] = {"output": output is not ABSENT, "retry": retry, "fail": fail}
        if sum(map(bool, chosen.values())) != 1:
            raise UsageError("give exactly one of output, retry and fail")
        verdict = next(each for each in chosen if chosen[each])
        given = output if verdict == "output" else None
        return await Desk(self._host.store).decide(execution_id, step, verdict, by, reason, given)

    async def cancel(
        self, execution_id: str, *, by: str | None = None, reason: str | None = None
    ) -> bool:
        """Asks its owner, or else the next one, to stop it. False if it has already ended."""
        return await Desk(self._host.store).cancel(execution_id, by, reason)

    def validate(self, plan: AnyPlan) -> list[Problem]:
        """Every problem that can be found without a context. Any `error` would refuse the plan."""
        host = self._host
        return validate(
            PlanCheck(plan, host.limits.max_steps), host.actions, host.limits, host.files
        )

    async def journal(self, execution_id: str) -> list[dict[str, Any]]:
        """An execution's records so far, as `planpact.audit` takes them. Empty if not held."""
        return [json.loads(line) for line in await self._host.store.read(execution_id)]

    async def journals(self, execution_id: str) -> list[list[dict[str, Any]]]:
        """Its journal, and then those of its children and rollbacks: all that an audit needs."""
        family, found = [execution_id], []
        for each in family:
            if records := await self.journal(each):
                found.append(records)
                family += sorted({it["child"] for it in records if "child" in it} - {*family})
        return found

    @property
    def dropped_events(self) -> int:
        """Events lost because a listener raised, fell too far behind, or was cut off by closing."""
        return self._host.listeners.dropped

    def close(self) -> None:
        """Gives listeners half a second, kills the workers, and leaves any run for `resume`."""
        self._host.listeners.close(_CLOSE_WAIT_S)
        self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        try:
            await self._host.listeners.close_async(_CLOSE_WAIT_S)
        finally:
            self._release()


def host_of(executor: PlanExecutor) -> Host:
    """For the layers above."""
    return executor._open_host()


def _open_store(location: str | os.PathLike[str] | None, limits: Limits, terms: Terms) -> Store:
    if location is None or location == ":memory:":
        return MemoryStore(limits.max_kept_runs, limits.max_kept_bytes)

    from planpact.stores.opening import place_of
    from planpact.stores.shared import SharedStore

    return SharedStore(place_of(location, terms))


def _release(store: Store, pool: Pool, channels: list[weakref.ref[Channel]]) -> None:
    store.close()  # First, so that the death of a worker is not recorded as its step's failure.
    pool.close()
    for channel in filter(None, (each() for each in channels)):
        channel.discard_later()
