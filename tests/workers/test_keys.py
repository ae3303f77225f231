"""Keys, labels, listings, and the same calls with no event loop."""

import asyncio
import threading
from datetime import UTC, datetime

import pytest
from attrs import evolve

from planpact import (
    DuplicateExecution,
    ExecutionContext,
    ExecutionWaiting,
    NotWaiting,
    PlanExecutor,
    UnknownExecution,
    UsageError,
)
from tests.building import codes, flow, node, uid
from tests.stores.test_every_store import in_loop
from tests.workers.helping import enqueue, findings, serving, start, until

ONE = flow(node("a", "echo", {"key": "${{ run.key }}"}))
GATED = flow(node("a", "echo", approval=True))


def execute(executor, plan, **given):
    return executor.execute(plan, ExecutionContext.new(plan, **given))


@pytest.mark.clauses("KEY-1")
@in_loop
async def test_however_many_submit_a_key_at_once_there_is_one_run(hosts, calls):
    async def started(executor):
        return (await (await start(executor, ONE, key="é 17")).result()).execution_id

    async def executed(executor):
        return (await execute(executor, ONE, key="é 17")).execution_id

    ways = started, executed, lambda it: enqueue(it, ONE, key="é 17")
    async with serving(hosts()):
        names = await asyncio.gather(*(way(hosts()) for way in ways * 3))
        names += [await way(hosts()) for way in ways]
    assert (len({*names}), calls) == (1, [{"key": "é 17"}])
    assert await findings(hosts(), "é 17") == []


@pytest.mark.clauses("KEY-1")
@pytest.mark.parametrize("first", [enqueue, execute])
@in_loop
async def test_a_key_is_refused_with_another_plan_or_other_inputs(hosts, first):
    executor = hosts()
    await first(executor, ONE, key="k", inputs={"n": 1})
    name = (await executor.status("k")).execution_id
    for submit in enqueue, start, execute:
        for plan, inputs in (ONE, {"n": True}), (ONE | {"name": "other"}, {"n": 1}):
            with pytest.raises(
                DuplicateExecution, match=f"the key 'k' belongs to execution {name}"
            ):
                await submit(executor, plan, key="k", inputs=inputs)
    assert await enqueue(executor, ONE | {"priority": 0}, key="k", inputs={"n": 1}) == name


@pytest.mark.clauses("KEY-1")
@in_loop
async def test_a_refusal_leaves_its_key_free(hosts):
    assert (await execute(hosts(), flow(node("a", "unknown")), key="k")).status == "failure"
    assert (await execute(hosts(), ONE, key="k")).status == "success"


@pytest.mark.clauses("KEY-1")
def test_a_second_run_call_finishes_the_run_that_the_first_left(hosts, calls):
    executor = hosts()
    for _ in range(2):
        with pytest.raises(ExecutionWaiting) as left:
            executor.run(GATED, key="k")
    assert executor.blocking.approve("k", "a", by="ada") == ["a"]
    assert (executor.run(GATED, key="k").execution_id, calls) == (
        left.value.status.execution_id,
        [{}],
    )


@pytest.mark.clauses("KEY-2")
@in_loop
async def test_a_key_does_wherever_an_id_does(hosts):
    executor, document = (
        hosts(),
        flow({"id": "s", "receive": {"signal": "go"}}, node("b", "fail", after=["s"])),
    )
    handle = await start(executor, document, key="K", labels={"customer": "c9"})
    again = await start(hosts(), document, key="K")
    assert (again.id, (await again.idle()).status) == (handle.id, "waiting")
    await executor.signal("K", "go")
    assert await again.result() == await handle.result() == await executor.result("K")
    assert [it async for it in executor.events("K")][-1].name == "plan_execution_failure"
    assert await executor.journal("K") == await executor.journal(handle.id) != []
    assert not await executor.cancel("K")
    with pytest.raises(NotWaiting, match="has ended"):
        await executor.signal("K", "go")
    with pytest.raises(UnknownExecution):
        await executor.status("k")
    await (second := await executor.redrive("K")).result()
    first, second = await executor.status("K"), await executor.status(second.id)
    assert (first.execution_id, first.key, second.key) == (handle.id, "K", None)
    assert first.labels == second.labels == {"customer": "c9"}


@pytest.mark.clauses("KEY-2")
@pytest.mark.parametrize(
    "given",
    [
        *({"key": each} for each in (uid(1).upper(), "", "k" * 256, "a\0", "\ud800", 17)),
        *({"labels": each} for each in ({"a": 1}, {"a=b": ""}, {"": ""}, ["a"], {"a": "\n"})),
    ],
    ids=ascii,
)
def test_a_malformed_key_or_label_is_refused(actions, given):
    with pytest.raises(UsageError, match=f"^{next(iter(given))}"):
        ExecutionContext.new(ONE, **given)
    made = evolve(ExecutionContext.new(ONE), **given)
    result = PlanExecutor(actions=actions).blocking.execute(ONE, made)
    assert codes(result.error) == ["INVALID_PAYLOAD"]


@pytest.mark.clauses("KEY-3")
@in_loop
async def test_pages_have_each_run_that_fits_once(hosts):
    executor, expected = hosts(), {"waiting": [], "queued": [], "success": []}
    for n in range(24):
        status, given = list(expected)[n % 3], {"labels": {"half": str(n % 2)}, "key": f"k{n}"}
        if status == "queued":
            await enqueue(executor, ONE, **given)
        else:
            await (await start(executor, GATED if status == "waiting" else ONE, **given)).idle()
        expected[status][:0] = [f"k{n}"] * (n % 2)
        await asyncio.sleep(0.002)
    for status, keys in expected.items():
        wanted, found = {"status": status, "labels": {"half": "1"}, "limit": 3}, []
        while page := await executor.executions(**wanted, before=found[-1] if found else None):
            found += (each.key for each in page)
        assert found == keys
    since, until_ = [(await executor.status(it)).started_at for it in ("k4", "k7")]
    moment = datetime.fromtimestamp((since - 0.5) / 1000, UTC)
    found = await executor.executions(name="test", since=moment, until=until_)
    assert [each.key for each in found] == ["k6", "k5", "k4"]
    assert await executor.executions(name="other") == await executor.executions(limit=0) == []
    for wrong in {"limit": -1}, {"since": datetime(2026, 1, 1)}, {"labels": {"a": 1}}, {"name": 1}:
        with pytest.raises(UsageError):
            await executor.executions(**wrong)


@in_loop
async def test_every_open_wait_is_listed_and_can_be_answered_as_it_is(hosts, actions):
    actions.register("long")(lambda payload: gate.wait())
    executor, gate = hosts(), threading.Event()
    busy = flow(node("b", "long"), node("c", "execute_plan", {"plan": GATED}))
    handles = [
        await start(executor, it) for it in (GATED, busy, flow({"id": "z", "sleep": {"ms": 10**7}}))
    ]

    async def all_three():
        return len(found := await executor.waits()) == 3 and found

    waits = await until(all_three)
    assert {(it.execution_id, it.step, it.child_id is None) for it in waits} == {
        (handles[0].id, "a", True),
        (handles[1].id, "c/a", False),
        (handles[2].id, "z", True),
    }
    for each in await executor.waits("approval"):
        await executor.approve(each.execution_id, each.step, by="ada")
    gate.set()
    assert [(await each.result()).status for each in handles[:2]] == ["success"] * 2
    assert [it.step for it in await executor.waits()] == ["z"]
    with pytest.raises(UsageError, match="a reason is one of"):
        await executor.waits("boredom")


def test_the_blocking_form_has_every_method_and_serves_from_a_thread(hosts):
    blocking = (executor := hosts()).blocking
    public = {it for it in dir(PlanExecutor) if not it.startswith("_")}
    assert public - {*vars(blocking)} == {"blocking", "close", "dropped_events"}
    (worker := threading.Thread(target=blocking.serve)).start()
    name = blocking.enqueue(ONE, ExecutionContext.new(ONE))
    assert blocking.result(name).status == "success"
    assert [it.name for it in blocking.events(name)][-1] == "plan_execution_success"
    handle = blocking.start(GATED, ExecutionContext.new(GATED))
    assert handle.idle().status == "waiting"
    blocking.approve(handle.id, "a", by="ada")
    elsewhere = asyncio.run(asyncio.to_thread(handle.result))
    assert (handle.result(), blocking.drain(1000)) == (elsewhere, [])
    worker.join()

    async def in_a_loop():
        executor.blocking.status(name)

    with pytest.raises(UsageError, match=r"await status\(\) instead"):
        asyncio.run(in_a_loop())


@pytest.mark.clauses("KEY-1")
@in_loop
async def test_a_repeat_whose_caller_gives_up_does_not_stop_the_run(hosts):
    executor = hosts()
    name = await enqueue(executor, GATED, key="k")
    repeat = asyncio.create_task(execute(executor, GATED, key="k"))
    await until(executor.waits)
    repeat.cancel()
    await asyncio.wait([repeat])
    await executor.approve(name, "a", by="ops")
    assert (await executor.result(name)).status == "success"
