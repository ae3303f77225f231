"""Waits, loops, caught errors and durable handlers, compared with the local executor."""

import asyncio
import time
from functools import partial

import pytest
from temporalio.worker import Worker

from planpact import Actions, InvalidDocument, PlanExecutor, StepError
from planpact.recovery import history
from planpact.temporal import dispatching, worker
from tests.building import codes, fates, flow, node
from tests.stores.test_every_store import in_loop
from tests.temporal.test_running import findings, run, start, workflow_of
from tests.temporal.test_strains import until

pytestmark = pytest.mark.services
LONG, DAY_MS = {"timeout_ms": 600_000}, 86_400_000


@pytest.fixture(autouse=True)
def _handlers_leave_soon(monkeypatch):
    monkeypatch.setattr(dispatching, "_LINGER_S", 0.1)


def shop(made, inside):
    """`made` gets each effect, and `inside` has an entry for each durable handler that runs."""
    actions = Actions()

    def undo(payload, output, step):
        made.append({"undo": payload})

    @actions.register("do", undo=undo, output_schema={"type": "object"})
    async def do(payload, step):
        if payload.get("fails"):
            raise StepError("BROKEN", "it broke")
        made.append(payload)
        step.emit(payload)
        return payload

    @actions.register("agent", durable=True)
    async def agent(payload, step):
        inside.append(step)
        try:
            step.emit("began")
            step.report_cost(1)
            seen = [await step.call("do", {"token": payload["token"]})]
            seen += [await step.call("do", {"n": 1}, approval={"editable": True})]
            seen += await asyncio.gather(step.call("tool", {"n": 2}), step.sleep(50))
            try:
                await step.receive("never", timeout_ms=50)
            except StepError as error:
                seen.append(error.code)
            return [*seen, await step.receive("go")]
        finally:
            inside.remove(step)

    @actions.register("tool", durable=True)
    def tool(payload, step):
        for _ in range(payload.get("times", 1)):
            output = step.call(payload.get("calls", "do"), {"n": payload["n"]})
        return output

    @actions.register("stuck", durable=True)
    async def stuck(payload, step):
        await asyncio.Event().wait()

    return actions


TELL = node("tell", "do", {"status": "${{ run.status }}"})
PLANS = {
    "waits": flow(
        {"id": "paid", "receive": {"signal": "go", "schema": {"type": "integer"}}},
        {"id": "expired", "sleep": {"ms": 3 * DAY_MS}},
        {"id": "race", "first_of": ["paid", "expired"]},
        node(
            "page",
            "do",
            {"n": "${{ round }}"},
            approval={"editable": True},
            repeat={"max": 2, "wait_ms": 20, "collect": True},
            after=["race"],
        ),
        node("get", "do", {"fails": True}, after=["page"]),
        node("create", "do", catches={"step": "get"}),
        node(
            "each", "do", {"of": "${{ item }}"}, for_each="[1, 2]", max_parallel=1, after=["create"]
        ),
    ),
    "durable": flow(
        node("agent", "agent", {"token": "${{ secrets.TOKEN }}"}),
        node("stuck", "stuck", timeout_ms=200, after=["agent"]),
        rollback=True,
    ),
    "cancelled": flow({"id": "a", "receive": {"signal": "cancel"}})
    | {"finally": [{"id": "w", "receive": {"signal": "go"}}, TELL | {"after": ["w"]}]},
}


async def seen_through(executor, document, inside, **given):
    """Answers each wait once no durable handler is left on a worker."""
    handle, receipts = await start(executor, document | LONG, **given), []
    while (status := await handle.idle()).status == "waiting":
        wait = status.waiting[0]
        if wait.reason == "approval" or wait.signal == "go":
            await until(lambda: not inside)
        if wait.reason == "approval":
            await executor.approve(handle.id, wait.step, by="ada", payload={"edited": wait.step})
        elif wait.signal == "go":
            receipts.append(await executor.signal(handle.id, "go", 7))
        elif wait.signal == "cancel":
            await executor.cancel(handle.id)
        await asyncio.sleep(0.02)
    result, moves = await handle.result(), {}
    for record in await executor.journal(handle.id):
        if record.get("machine") == "step" and "with_child" not in record["transition"]:
            moves.setdefault(record["step"], []).append(record["transition"])
    events = [each async for each in executor.events(handle.id)]
    return {
        "result": (result.status, fates(result), codes(result.error), result.result_payload),
        "spent": (result.cost, result.undone),
        "moves": moves,
        "signals": [await executor.signal_status(each) for each in receipts],
        "progress": [(it.step_id, it.data) for it in events if it.name == "step_progress"],
    }


@pytest.mark.parametrize("is_cached", [True, False], ids=["cached", "replayed at each task"])
@in_loop
async def test_plans_that_wait_go_as_they_do_at_home(served, tmp_path, monkeypatch, is_cached):
    monkeypatch.setattr(worker, "Worker", partial(Worker, max_cached_workflows=1000 * is_cached))
    here, there, inside, secrets = [], [], [], {"TOKEN": "hunter2"}
    options = {"actions": shop(there, inside), "secrets": secrets, "max_history_events": 200}
    async with served(**options) as client, PlanExecutor(actions=shop(here, [])) as local:
        expected, found = await asyncio.gather(
            asyncio.gather(
                *(seen_through(local, it, [], secrets=secrets) for it in PLANS.values())
            ),
            asyncio.gather(*(seen_through(client, it, inside) for it in PLANS.values())),
        )
    for remote, home in zip(found, expected, strict=True):
        assert remote == home
    assert sorted(there, key=str) == sorted(here, key=str)
    assert [(each["result"][2][-1:], each["signals"]) for each in found] == [
        ([], ["taken"]),
        (["STEP_TIMEOUT"], ["taken"]),
        (["CANCELLED"], ["taken"]),
    ]
    assert not any(b"hunter2" in it.read_bytes() for it in tmp_path.glob("s.db*"))
    assert findings(tmp_path / "s.db") == []


async def recoveries(client, name):
    return sum(each.get("event") == "recovered" for each in await client.journal(name))


@in_loop
async def test_signals_and_durable_handlers_cross_continues_as_new(served, location, monkeypatch):
    """There are more handlers than slots, and each needs another slot for the one that it calls."""
    monkeypatch.setattr(history, "_LINES_TO_A_PAUSE", 50)
    made, rounds = [], 60
    document = flow(
        {"id": "all", "receive": {"signal": "go"}, "repeat": {"max": rounds, "collect": True}},
        node(
            "each", "tool", {"n": "${{ item }}", "calls": "tool", "times": 3}, for_each="[0, 1, 2]"
        ),
        **LONG,
    )
    options = {"max_history_events": 200, "max_attempts_at_once": 2}
    async with served(location, shop(made, []), **options) as client:
        handle, receipts = await start(client, document), []
        for number in range(rounds):
            receipts.append(await client.signal(handle.id, "go", number))
            await (handle.idle() if number >= rounds - 20 else asyncio.sleep(0.05))
            if number == rounds - 20:
                snapshot, _ = await client._store.read_from_snapshot(handle.id)
                before = await recoveries(client, handle.id)
        result = await handle.result()
        assert snapshot
        assert 0 < before < await recoveries(client, handle.id)
        assert {await client.signal_status(each) for each in receipts} == {"taken"}
        told = [it.data async for it in handle.events() if it.name == "step_progress"]
    assert (result.status, result.result_payload["all"]) == ("success", list(range(rounds)))
    assert sorted(it["n"] for it in made) == sorted(it["n"] for it in told) == sorted([0, 1, 2] * 3)
    assert findings(location) == []


@pytest.mark.clauses("WAI-4")
@in_loop
async def test_a_signal_sent_in_time_while_no_worker_was_up_wins_and_a_wait_adds_no_history(
    served, tmp_path
):
    document = flow(
        {"id": "paid", "receive": {"signal": "go"}},
        {"id": "expired", "sleep": {"ms": 4000}},
        {"id": "race", "first_of": ["paid", "expired"]},
        node("other", "echo", approval=True),
    )
    async with served() as client:
        status = await (await start(client, document)).idle()
    async with PlanExecutor(store=tmp_path / "s.db") as desk:
        await desk.approve(status.execution_id, "other", by="ada")
        await desk.signal(status.execution_id, "go", 7)
    await asyncio.sleep(status.waiting[1].expires_at / 1000 - time.time() + 0.2)
    async with served() as client:
        result = await (await client.resume(status.execution_id)).result()
        events = (await workflow_of(client, status.execution_id).fetch_history()).events
    assert result.result_payload["race"] == {"step": "paid", "output": 7}
    assert (len(events) < 100, findings(tmp_path / "s.db")) == (True, [])


@pytest.mark.clauses("GIV-1", "GIV-2")
@in_loop
async def test_a_redrive_takes_outputs_and_masks_the_workers_secrets_in_them(served):
    document = flow(
        node("a", "do", {"fails": True}), node("b", "do", {"of": "${{ steps.a.output }}"})
    )
    async with served(actions=shop([], []), secrets={"TOKEN": "hunter2"}) as client:
        redrive = partial(client.redrive, (await run(client, document)).execution_id, user_id="ada")
        with pytest.raises(InvalidDocument, match="/outputs/a"):
            await redrive(outputs={"a": 7})
        result = await (await redrive(outputs={"a": {"is": "hunter2"}}, reason="by hand")).result()
        records = await client.journal(result.execution_id)
    assert (result.status, records[0]["body"]["given"]["a"]["reason"]) == ("success", "by hand")
    assert "hunter2" not in str(records)
