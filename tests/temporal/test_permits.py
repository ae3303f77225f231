"""Limits on an action, over all workflows and embedded processes of a store."""

import asyncio
import threading
from functools import partial

import pytest
from temporalio.worker import Worker

from planpact import Actions, PlanExecutor
from planpact.executor import host_of
from planpact.stores.protocol import PermitChanges, Ticket
from planpact.temporal import permits, worker
from planpact.temporal.chores import Chores
from tests.building import flow, node
from tests.stores.test_every_store import in_loop
from tests.temporal.test_running import findings, run, start, workflow_of
from tests.temporal.test_strains import until
from tests.temporal.test_waiting import LONG, recoveries
from tests.workers.test_permits import counted

pytestmark = pytest.mark.services
ONE = flow(node("a", "limited", **LONG), **LONG)


def gated(began, go, **options):
    actions = Actions()

    @actions.register("limited", idempotent=True, **options)
    async def limited(payload, step):
        began.append(step.execution_id)
        await go.wait()

    @actions.register("caller")
    async def caller(payload, step):
        await step.call("limited")

    return actions


async def held_back(client, name):
    while name not in [each.execution_id for each in await client.waits("limit")]:
        await asyncio.sleep(0.02)


@pytest.mark.clauses("QUO-1", "QUO-5")
@in_loop
async def test_workflows_handlers_and_embedded_runs_share_max_parallel(served, actions, location):
    seen = counted(actions, 0.1, max_parallel=2)

    async def caller(payload, step):
        await asyncio.gather(*(step.call("limited", {"n": n}) for n in range(3)))

    actions.register("plain")(caller)
    actions.register("durable", durable=True)(caller)
    many = flow(node("each", "limited", for_each=list(range(12)), **LONG), **LONG)
    callers = [flow(node("a", it, **LONG), **LONG) for it in ("plain", "durable")]
    async with (
        served(location, max_history_events=200) as client,
        PlanExecutor(actions=actions, store=location) as embedded,
    ):
        handles = [await start(client, each) for each in (many, *callers)]
        results = await asyncio.gather(run(embedded, many), *(it.result() for it in handles))
        assert await recoveries(client, handles[0].id)
    assert {each.status for each in results} == {"success"}
    assert (len(seen), max(count for count, _ in seen), findings(location)) == (30, 2, [])


@pytest.mark.clauses("QUO-1")
@in_loop
async def test_a_rate_holds_over_retries_in_a_workflow_that_is_replayed_at_each_task(
    served, actions, tmp_path, monkeypatch
):
    monkeypatch.setattr(worker, "Worker", partial(Worker, max_cached_workflows=0))
    seen = counted(actions, 0, rate="2/s", idempotent=True)
    each = node("a", "limited", {"fails": True}, for_each=[0, 1], retry={"max_attempts": 4})
    async with served() as client:
        result = await run(client, flow(each, **LONG))
    times = [at for _, at in seen]
    assert (result.status, len(times), findings(tmp_path / "s.db")) == ("success", 5, [])
    assert min(later - first for first, later in zip(times, times[2:], strict=False)) > 0.9


@in_loop
async def test_a_request_does_not_overtake_a_first_commit_that_is_slow(
    served, actions, monkeypatch
):
    commit = Chores._commit

    async def slow(self, **fields):
        await asyncio.sleep(0 if fields["length"] else 1)
        return await commit(self, **fields)

    monkeypatch.setattr(Chores, "_commit", slow)
    counted(actions, 0, max_parallel=1)
    async with served() as client:
        assert (await run(client, ONE)).status == "success"


@in_loop
async def test_a_start_counts_toward_a_rate_from_when_it_happens(served):
    began, go = [], asyncio.Event()
    async with served(actions=gated(began, go, rate="1/s")) as client:
        handles = [await start(client, ONE) for _ in range(2)]
        await until(lambda: len(began) == 2)
        go.set()
        assert [(await each.result()).status for each in handles] == ["success"] * 2


@pytest.mark.clauses("QUO-2")
@in_loop
async def test_time_held_back_counts_toward_no_timeout_and_adds_no_history(served, tmp_path):
    began, go = [], asyncio.Event()
    async with served(actions=gated(began, go, max_parallel=1)) as client:
        first = await start(client, ONE)
        await until(lambda: began)
        second = await start(client, flow(node("a", "limited", timeout_ms=2000), timeout_ms=4000))
        await held_back(client, second.id)
        await asyncio.sleep(4)
        events = (await workflow_of(client, second.id).fetch_history()).events
        go.set()
        assert ((await second.idle()).status, began) == ("success", [first.id, second.id])
    assert (len(events) < 60, findings(tmp_path / "s.db")) == (True, [])


@pytest.mark.clauses("QUO-4")
@pytest.mark.parametrize("action", ["limited", "caller"])
@in_loop
async def test_the_permit_of_an_attempt_that_is_lost_with_its_worker_is_freed(
    served, monkeypatch, action
):
    began, go = [], asyncio.Event()
    options = {"actions": gated(began, go, max_parallel=1), "limits": {"lease_ms": 3000}}
    with monkeypatch.context() as patched:  # A worker that is killed gives nothing back.
        patched.setattr("planpact.runtime.permits._Request.give_back", lambda self: None)
        async with served(**options) as client:
            await start(client, flow(node("a", action, **LONG), **LONG))
            await until(lambda: began)
            await held_back(client, (second := await start(client, ONE)).id)
    go.set()
    async with served(**options) as client:
        assert (await client.result(second.id)).status == "success"


@pytest.mark.clauses("QUO-4")
@in_loop
async def test_a_thread_that_runs_on_after_its_timeout_keeps_its_place(served, actions):
    began, go = [], threading.Event()

    @actions.register("limited", max_parallel=1)
    def limited(payload, step):
        began.append(step.execution_id)
        go.wait(100)

    async with served() as client:
        try:
            first = await run(client, flow(node("a", "limited", timeout_ms=1000), **LONG))
            await held_back(client, (second := await start(client, ONE)).id)
            assert (first.status, began) == ("failure", [first.execution_id])
        finally:
            go.set()
        assert (await second.result()).status == "success"


@in_loop
async def test_a_terminated_workflow_loses_its_permits(served):
    began, go = [], asyncio.Event()
    actions = gated(began, go, max_parallel=1)
    async with served(actions=actions, limits={"lease_ms": 3000}) as client:
        first = await start(client, ONE)
        await until(lambda: began)
        await workflow_of(client, first.id).terminate()
        second = await start(client, ONE)
        await until(lambda: second.id in began)


@in_loop
async def test_a_limit_that_is_added_or_removed_holds_for_workflows_that_have_begun(
    served, actions
):
    ungated, gated_by_rate = Actions(), Actions()
    counted(ungated), counted(gated_by_rate, rate="1/day")
    seen = counted(actions, 0.1, max_parallel=1)
    each = node("each", "limited", for_each=[0, 1, 2], after=["go"], **LONG)
    async with served(actions=ungated) as client:
        early = await start(client, flow({"id": "go", "receive": {"signal": "go"}}, each, **LONG))
        await early.idle()
    async with served() as client:
        await client.signal(early.id, "go")
        assert (await client.result(early.id)).status == "success"
    assert [count for count, _ in seen] == [1, 1, 1]
    async with served(actions=gated_by_rate) as client:
        await run(client, ONE)
        await held_back(client, (late := await start(client, ONE)).id)
    async with served(actions=ungated) as client:
        assert (await client.result(late.id)).status == "success"


@in_loop
async def test_a_chore_that_comes_late_does_not_undo_the_next(tmp_path):
    actions = gated([], None, max_parallel=1)
    async with PlanExecutor(actions=actions, store=tmp_path / "s.db") as executor:
        handle = await start(executor, flow(node("a", "limited", approval=True)))
        claim = handle.id, handle._root.tree.claim.token
        ticket = [Ticket(f"{handle.id} b", handle.id, handle.id, 0, claim[1])]
        kept = permits.WorkflowPermits(host_of(executor), None, None)
        ask, give_back = (
            {"limited": PermitChanges(**{it: ticket})} for it in ("asked", "returned")
        )
        for number, changes in (1, ask), (2, give_back), (3, ask), (2, give_back):
            await kept.settle(claim, number, changes, [])
        assert await kept.granted(claim[1], [ticket[0].id]) == [ticket[0].id]
