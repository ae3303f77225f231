"""When limits count from, and what a cancel changes at each moment. All in virtual time."""

import asyncio
import json
import time
from types import SimpleNamespace

import pytest

from planpact.runtime import listeners
from planpact.timekeeping import TIME
from tests.building import codes, context, execute, fates, flow, node, plan, retrying, step, uid
from tests.recovery.staging import ID, pay, staged
from tests.simulation.world import EPOCH_S, Owner


def now_ms():
    return round(asyncio.get_running_loop().time() * 1000)


def work(number, ms=1, **fields):
    return step(number, "note", {"name": str(number), "ms": ms}, **fields)


@pytest.mark.clauses("DOC-1", "DOC-12")
@staged
async def test_a_results_times_are_whole_unix_milliseconds(stage):
    result = await stage.finish(plan(work(1, ms=1500.5)))
    assert (result.completed_at, result.duration_ms) == (EPOCH_S * 1000 + 1500, 1500)
    assert (type(result.completed_at), type(result.duration_ms)) == (int, int)


@pytest.mark.clauses("TIM-1")
@pytest.mark.parametrize(
    ("jump_s", "ms", "chain"), [(3600, 90, []), (-3600, 110, ["STEP_TIMEOUT"])]
)
@staged
async def test_a_jump_of_the_wall_clock_moves_no_timeout(stage, jump_s, ms, chain):
    handle = await stage.start(plan(work(1, ms=ms, timeout_ms=100)))
    await asyncio.sleep(0.01)
    wall = TIME.get().wall  # The stage's own clock, which ends with the test.
    TIME.get().wall = lambda: wall() + jump_s
    assert codes((await handle.result()).error) == chain


@pytest.mark.clauses("TIM-7")
@pytest.mark.parametrize(("plan_ms", "chain"), [(5000, []), (550, ["PLAN_TIMEOUT"])])
@staged
async def test_a_slow_commit_counts_toward_the_plans_timeout_alone(stage, plan_ms, chain):
    @stage.actions.register("nap")
    async def nap(payload):
        await asyncio.sleep(0.09)

    owner = Owner(stage.store, stage.actions, latency_s=lambda: 0.5)
    document = plan(step(1, "nap", timeout_ms=100), timeout_ms=plan_ms)
    assert codes((await stage.finish(document, owner=owner)).error) == chain


@pytest.mark.clauses("TIM-8")
@pytest.mark.parametrize(("needs_ms", "tidied", "took_ms"), [(195, True, 295), (205, False, 300)])
@staged
async def test_a_step_that_is_told_to_stop_has_200_ms(stage, needs_ms, tidied, took_ms):
    @stage.actions.register("tidy")
    async def tidy(payload):
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(needs_ms / 1000)
            stage.effects.append("tidied")

    result = await stage.finish(plan(step(1, "tidy", timeout_ms=100)))
    assert (bool(stage.effects), result.duration_ms) == (tidied, took_ms)


@pytest.mark.clauses("RUN-10", "DEC-4")
@pytest.mark.parametrize("by_host", [True, False])
@staged
async def test_a_cancel_that_comes_as_the_result_is_stored_leaves_the_outcome(stage, by_host):
    storing = asyncio.Event()

    def watch(stretch):
        records = [json.loads(each) for each in stretch.text.splitlines()]
        if any(each["kind"] == "result" for each in records):
            storing.set()

    owner = Owner(stage.store, stage.actions, watch, latency_s=lambda: 0.5)
    task = asyncio.create_task(execute(owner.executor, flow(pay("a")), execution_id=ID))
    await storing.wait()
    task.cancel() if by_host else await stage.desk.cancel(ID)
    await asyncio.wait([task])
    assert (task.cancelled(), (await stage.desk.status(ID)).status) == (by_host, "success")


@pytest.mark.clauses("RUN-2")
@staged
async def test_one_step_runs_at_a_time_and_keeps_its_turn_through_a_backoff(stage):
    starts = []

    @stage.actions.register("second_time")
    async def second_time(payload, step):
        starts.append((step.step_id, now_ms()))
        await asyncio.sleep(0.01)
        assert step.attempt == 2

    steps = (step(n, "second_time", on_failure="retry") for n in (1, 2))
    await stage.finish(plan(*steps, retry_policy=retrying("STEP_FAILED", backoff_ms=100)))
    assert starts == [(uid(1), 0), (uid(1), 110), (uid(2), 120), (uid(2), 230)]


@pytest.mark.clauses("EVT-1", "EVT-2")
@staged
async def test_each_event_comes_after_what_it_reports_is_stored(stage):
    stored = []

    async def look(event):
        records = await stage.desk.journal(ID)
        states = [it["to"] for it in records if "to" in it and it.get("step") == event.step_id]
        has_result = any(each["kind"] == "result" for each in records)
        stored.append((event.name, states[-1] if event.step_id else has_result))

    owner = Owner(stage.store, stage.actions, latency_s=lambda: 0.5, listeners=[look])
    failing = pay("b", after=["a"], fails=True, retry={"max_attempts": 2, "backoff_ms": 5000})
    await stage.finish(flow(pay("a"), failing, pay("c", after=["b"])), owner=owner)
    await asyncio.sleep(1)
    assert stored == [
        ("step_started", "running"),
        ("step_succeeded", "succeeded"),
        ("step_started", "running"),
        ("step_retrying", "backoff"),
        ("step_started", "running"),
        ("step_failed", "failed"),
        ("step_cancelled", "cancelled"),
        ("plan_execution_failure", True),
    ]


@pytest.mark.clauses("EVT-3", "EVT-4")
@staged
async def test_a_listener_is_waited_for_25_ms_and_not_again_until_it_has_caught_up(
    stage, monkeypatch
):
    virtual = SimpleNamespace(monotonic=asyncio.get_running_loop().time, sleep=time.sleep)
    monkeypatch.setattr(listeners, "time", virtual)
    takes_s = 0

    async def slow(event):
        await asyncio.sleep(takes_s if event.result else 0)

    executor, document, waits = stage.owner(listeners=[slow]).executor, flow(pay("a")), []
    for takes_s, pause_s in (0.0095, 0), (1, 0), (1, 5), (1, 5):  # noqa: B007
        began_ms = now_ms()
        result = await executor.execute(document, context(document))
        waits.append(now_ms() - began_ms - 1)
        assert result.duration_ms <= 2
        await asyncio.sleep(pause_s)
    assert waits == pytest.approx([10, 25, 0, 25], abs=1)


@pytest.mark.clauses("SUB-4", "JRN-8")
@pytest.mark.parametrize("timeout_ms", [None, 700])
@staged
async def test_a_childs_journal_is_sealed_before_its_attempt_ends(stage, timeout_ms):
    order = []

    def watch(stretch):
        records = [json.loads(each) for each in stretch.text.splitlines()]
        for each in (record for record in records):
            if each["kind"] == "seal" or (each.get("step"), each.get("to")) in ended:
                order.append((each["kind"], each["execution_id"] == ID, now_ms()))

    ended = ("a", "succeeded"), ("a", "failed")
    inner = {"plan": flow(pay("x", ms=1000))}
    document = flow(node("a", "execute_plan", inner, timeout_ms=timeout_ms))
    owner = Owner(stage.store, stage.actions, watch, latency_s=lambda: 0.1)
    result = await stage.finish(document, owner=owner)
    assert fates(result) == {"a": "failed" if timeout_ms else "succeeded"}
    kinds, of_parent, sent_ms = zip(*order, strict=True)
    assert (kinds, of_parent) == (("seal", "transition", "seal"), (False, True, True))
    assert min(sent_ms[1] - sent_ms[0], now_ms() - sent_ms[2]) >= 100
