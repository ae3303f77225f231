"""Enqueued runs, keys, labels and blocking calls."""

import asyncio
import json
import uuid
from dataclasses import dataclass

import pytest

from planpact import (
    Actions,
    CannotResume,
    DuplicateExecution,
    ExecutionContext,
    ExecutionOwned,
    InvalidPlan,
    NotWaiting,
    PlanExecutor,
    UnknownExecution,
)
from planpact.temporal import TemporalExecutor
from tests.building import codes, flow, node
from tests.stores.test_every_store import in_loop
from tests.temporal.test_running import findings, run, start
from tests.temporal.test_strains import until
from tests.workers.helping import serving

pytestmark = pytest.mark.services


def enqueue(client, document, **given):
    return client.enqueue(document, ExecutionContext.new(document, **given))


@pytest.mark.clauses("ENQ-1", "ENQ-2", "ENQ-4")
@in_loop
async def test_a_run_is_queued_with_no_worker_up_and_only_its_task_queue_takes_it(
    served, alone, temporal, location, actions, calls
):
    document = flow(
        {"id": "paid", "receive": {"signal": "go"}},
        node("a", "echo", {"n": "${{ steps.paid.output }}"}),
    )
    elsewhere = TemporalExecutor(temporal.address, store=location, task_queue=str(uuid.uuid4()))
    async with alone(location) as client, elsewhere:
        with pytest.raises(InvalidPlan):
            await enqueue(client, flow(node("a", "echo", after=["absent"])))
        other = await enqueue(elsewhere, flow(node("a", "echo")))
        name = await enqueue(client, document, key="order-17", labels={"customer": "c9"})
        cancelled = await enqueue(client, flow(node("a", "echo")))
        await client.signal("order-17", "go", 7)
        await client.cancel(cancelled)
        with pytest.raises(NotWaiting, match="is queued"):
            await client.approve(name, "a", by="ada")
        listed = await client.executions(status="queued", labels={"customer": "c9"})
        assert ([it.execution_id for it in listed], (await client.backlog()).queued) == ([name], 2)
    async with PlanExecutor(actions=actions, store=location) as embedded, serving(embedded):
        await embedded.result(await enqueue(embedded, flow(node("a", "echo", {"n": 0}))))
        with pytest.raises(ExecutionOwned, match="runs on Temporal"):
            await embedded.resume(name)
        assert len(await embedded.executions(status="queued")) == 3
    async with served(location) as client:
        assert (await client.result("order-17")).status == "success"
        assert codes((await client.result(cancelled)).error) == ["CANCELLED"]
        assert ((await client.status(other)).status, (await client.backlog()).due) == ("queued", 0)
        assert (await client.status(name)).labels == {"customer": "c9"}
    assert (calls, findings(location)) == ([{"n": 0}, {"n": 7}], [])


@pytest.mark.clauses("ENQ-3", "WRK-3")
@in_loop
async def test_a_worker_leaves_a_queued_run_that_needs_more_and_fails_one_that_is_wrong(
    served, actions, caplog
):
    @dataclass
    class Even:
        n: int

        def __post_init__(self):
            if self.n % 2:
                raise ValueError("it is odd")

    @actions.register("even")
    def even(payload: Even): ...

    secret = flow(node("a", "echo", {"token": "${{ secrets.TOKEN }}"}))
    async with served() as client:
        needy, unknown = await enqueue(client, secret), await enqueue(client, flow(node("a", "no")))
        await until(lambda: needy in caplog.text and unknown in caplog.text)
        with pytest.raises(CannotResume, match="TOKEN"):
            await client.resume(needy)
        with pytest.raises(UnknownExecution):
            await client.resume("no-such-key")
        await client.cancel(unknown)
        assert codes((await client.result(unknown)).error) == ["CANCELLED"]
        odd = await client.result(await enqueue(client, flow(node("a", "even", {"n": 1}))))
        assert (codes(odd.error), odd.steps_executed) == (["INVALID_PAYLOAD"], 0)
        assert (await client.status(needy)).status == "queued"
    assert caplog.text.count(f"this worker leaves execution {needy!r}") == 1
    async with served(secrets={"TOKEN": "hunter2"}) as client:
        assert (await client.result(needy)).status == "success"
        assert "hunter2" not in str(await client.journal(needy))


@pytest.mark.clauses("TEM-1")
@in_loop
async def test_a_worker_leaves_a_queued_run_whose_child_plan_needs_more(served, tmp_path, caplog):
    (tmp_path / "child.json").write_text(json.dumps(flow(node("b", "absent"))))
    async with served(workspace=tmp_path) as client:
        name = await enqueue(client, flow(node("a", "execute_plan", {"plan": "child.json"})))
        await until(lambda: "for the child plan" in caplog.text)
        assert (await client.status(name)).status == "queued"


@pytest.mark.clauses("KEY-1", "KEY-2")
@in_loop
async def test_a_key_has_one_run_however_it_is_submitted(served, calls, tmp_path):
    document = flow(node("a", "echo", approval=True))
    same = ExecutionContext.new(document, key="k")
    async with served() as client:
        racing = (client.start(document, it) for it in (same, same))
        handles = await asyncio.gather(*racing, start(client, document, key="k"))
        name = await enqueue(client, document, key="k")
        assert {each.id for each in handles} == {name}
        for each in handles:
            await each.idle()
        assert [(it.execution_id, it.step) for it in await client.waits("approval")] == [
            (name, "a")
        ]
        with pytest.raises(DuplicateExecution, match="the key 'k' belongs to"):
            await start(client, flow(node("b", "echo")), key="k")
        with pytest.raises(TimeoutError):  # That must not cancel the first caller's run.
            await asyncio.wait_for(run(client, document, key="k"), 0.2)
        await client.approve("k", "a", by="ada")
        results = await asyncio.gather(
            run(client, document, key="k"), *(each.result() for each in handles)
        )
        assert {(each.execution_id, each.status) for each in results} == {(name, "success")}
        assert len(await client.executions()) == 1
    assert (calls, findings(tmp_path / "s.db")) == ([{}], [])


@in_loop
async def test_a_key_hands_temporal_a_run_that_an_embedded_process_has_left(
    served, actions, tmp_path
):
    document = flow(node("a", "echo", approval=True))
    async with PlanExecutor(actions=actions, store=tmp_path / "s.db") as embedded:
        await (first := await start(embedded, document, key="k")).idle()
    async with served(actions=Actions()) as client:
        with pytest.raises(CannotResume, match="echo"):
            await run(client, document, key="k")
    async with served() as client:
        await client.approve("k", "a", by="ada")
        result = await asyncio.to_thread(client.run, document, key="k")
    assert (result.execution_id, result.status) == (first.id, "success")


@in_loop
async def test_blocking_calls_work_from_threads_with_no_event_loop(served):
    document = flow(node("a", "echo", approval=True))
    async with served() as client:
        blocking = client.blocking
        handle = await asyncio.to_thread(start, blocking, document)

        def finish():
            blocking.approve(handle.id, handle.idle().waiting[0].step, by="ada")
            queued = blocking.result(enqueue(blocking, flow(node("a", "echo"))))
            return handle.result().status, queued.status, [it.name for it in handle.events()]

        first, second, events = await asyncio.to_thread(finish)
    assert (first, second, "step_succeeded" in events) == ("success", "success", True)
