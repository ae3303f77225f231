"""Runs that press on Temporal's limits, or meet a store or a worker that is away."""

import asyncio
import uuid
from decimal import Decimal

import pytest
from temporalio import activity
from temporalio.client import WorkflowFailureError

from planpact import ExecutionContext, PlanExecutor, StoreError
from planpact.temporal import TemporalExecutor, holding, wire
from tests.building import codes, fates, flow, node
from tests.stores.test_every_store import in_loop
from tests.temporal.test_running import findings, run, start, workflow_of

pytestmark = pytest.mark.services


async def until(holds):
    async with asyncio.timeout(120):
        while not holds():
            await asyncio.sleep(0.01)


@in_loop
async def test_a_run_with_many_children_gets_on_across_short_histories(served, calls, tmp_path):
    each = node("a", "execute_plan", {"plan": flow(node("b", "echo"))}, for_each=str([0] * 60))
    async with served(max_history_events=200) as client:
        result = await run(client, flow(each))
    assert (result.status, len(calls), findings(tmp_path / "s.db")) == ("success", 60, [])


@pytest.mark.parametrize("code", ["CANCELLED", "PLAN_TIMEOUT"])
@in_loop
async def test_an_attempt_that_was_queued_when_its_run_had_to_stop_never_starts(
    served, actions, tmp_path, code
):
    began = []

    @actions.register("pay")
    async def pay(payload, step):
        began.append(step.step_id)
        await asyncio.sleep(3600)

    timeout_ms = 600_000 if code == "CANCELLED" else 5000
    document = flow(*(node(it, "pay") for it in "abcdef"), timeout_ms=timeout_ms)
    async with served(max_attempts_at_once=2) as client:
        handle = await start(client, document)
        await until(lambda: len(began) == 2)
    before = list(began)
    if code == "CANCELLED":
        async with PlanExecutor(store=tmp_path / "s.db") as desk:
            await desk.cancel(handle.id)
    else:
        await asyncio.sleep(5)
    async with served() as client:
        result = await (await client.resume(handle.id)).result()
    assert (began, codes(result.error)[0], findings(tmp_path / "s.db")) == (before, code, [])


@in_loop
async def test_large_values_wait_for_a_store_that_is_away(served, actions, monkeypatch):
    outages, made = [], []

    def flaky(work):
        async def ask(*given):
            if outages and activity.in_activity() and activity.info().activity_type == wire.ATTEMPT:
                raise outages.pop()
            return await work(*given)

        return ask

    @actions.register("pay")
    async def pay(payload):
        made.append(len(payload["text"]))
        outages.append(StoreError("it is away"))
        return payload["text"]

    monkeypatch.setattr(holding, "keep", flaky(holding.keep))
    monkeypatch.setattr(holding, "kept", flaky(holding.kept))
    outages.append(StoreError("it is away"))
    async with served() as client:
        result = await run(client, flow(node("a", "pay", {"text": "x" * 9000})))
    assert (result.result_payload, made, outages) == ({"a": "x" * 9000}, [9000], [])


@in_loop
async def test_many_attempts_save_undo_data_at_once_and_report_many_costs(
    served, actions, tmp_path
):
    undone = []

    async def undo(payload, output, step):
        undone.append(step.undo_data)

    @actions.register("pay", undo=undo)
    async def pay(payload, step):
        await step.save_undo("first")
        await step.save_undo([payload["n"], "x" * 5000])
        for _ in range(200):
            step.report_cost(0.01)
            await asyncio.sleep(0)

    each = node("a", "pay", {"n": "${{ item }}"}, for_each=str(list(range(30))))
    document = flow(each, node("b", "fail", after=["a"]), rollback=True, max_parallel=30)
    async with served() as client:
        records = await client.journal((await run(client, document)).execution_id)
    costs = [Decimal(it["body"]["amount"]) for it in records if it["kind"] == "cost"]
    assert sorted(undone) == [[n, "x" * 5000] for n in range(30)]
    assert (sum(costs), len(costs) < 600, findings(tmp_path / "s.db")) == (60, True, [])


@in_loop
async def test_a_start_that_is_given_up_runs_nothing_later(served, calls, temporal, tmp_path):
    name = str(uuid.uuid4())
    async with served() as client:
        await run(client, flow(node("a", "echo", {"n": 1})))
    async with TemporalExecutor(
        temporal.address, store=tmp_path / "s.db", task_queue=client._task_queue
    ) as alone:
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(start(alone, flow(node("a", "echo", {"n": 2})), name), 2)
    async with served() as client:
        await client._connected()
        with pytest.raises(WorkflowFailureError):
            await workflow_of(client, name).result()
        assert (await client.status(name)).status == "failure"
    assert calls == [{"n": 1}]


@in_loop
async def test_a_long_attempt_does_not_hold_up_the_others_when_the_history_is_long(
    served, actions, calls
):
    @actions.register("watch")
    async def watch(payload):
        await until(lambda: len(calls) == 25)

    chain = (node(f"s{n}", "echo", after=[f"s{n - 1}"][:n]) for n in range(25))
    async with served(max_history_events=200) as client:
        result = await run(client, flow(node("long", "watch", timeout_ms=60_000), *chain))
    assert set(fates(result).values()) == {"succeeded"}


@in_loop
async def test_a_handlers_calls_are_journalled_and_held_to_the_budget(served, actions, tmp_path):
    users = []

    @actions.register("pay", estimate=2)
    async def pay(payload, step):
        users.append(step.user_id)
        step.report_cost(2)

    @actions.register("spend")
    async def spend(payload, step):
        while True:
            await step.call("pay")

    async with served() as client:
        document = flow(node("a", "spend"), budget=5)
        result = await client.execute(document, ExecutionContext.new(document, user_id="ada"))
    assert (codes(result.error), result.cost, users) == (["RESOURCE_EXHAUSTED"], 4, ["ada"] * 2)
    assert findings(tmp_path / "s.db") == []
