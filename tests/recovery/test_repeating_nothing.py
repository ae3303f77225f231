"""Neither a redrive's new time nor a durable handler's next attempt repeats an effect."""

import asyncio

import pytest

from tests.building import flow, node, uid
from tests.recovery.staging import pay, staged

STAMPED = "at ${{ now }}"


@pytest.mark.clauses("RDR-2")
@staged
async def test_an_idempotent_call_that_was_cut_short_keeps_its_time_and_its_key(stage):
    await stage.finish(flow(pay("a", action="send", to=STAMPED, ms=500, timeout_ms=5)))
    stage.mended = True
    assert (await (await stage.redrive()).result()).status == "success"
    assert (len(stage.keys), len(set(stage.keys)), len(set(stage.effects))) == (2, 1, 1)


@pytest.mark.clauses("RDR-2")
@staged
async def test_a_child_that_failed_after_an_effect_keeps_its_time(stage):
    plan = flow(pay("a", to="${{ inputs.to }}"), pay("b", fails=True, after=["a"]))
    child = {"plan": plan, "inputs": {"to": STAMPED}}
    await stage.finish(flow(node("child", "execute_plan", child)))
    stage.mended = True
    await asyncio.sleep(1)
    assert (await (await stage.redrive()).result()).status == "success"
    assert stage.effects[1:] == ["b"]


@pytest.mark.clauses("RDR-2")
@staged
async def test_rounds_keep_their_times_past_a_redrive_that_reached_only_some(stage):
    until = "round / inputs.n >= 2"
    loop = pay("loop", to=STAMPED, repeat={"max": 3, "until": until, "wait_ms": 10})
    await stage.finish(flow(loop), inputs={"n": 1})
    await (await stage.redrive(inputs={"n": 0}, successor_id=uid(2))).result()
    result = await (await stage.redrive(uid(2), inputs={"n": 1})).result()
    assert (result.status, len(stage.effects)) == ("success", 3)


@pytest.mark.clauses("DUR-5")
@staged
async def test_a_retry_does_not_make_an_undone_call_again_with_its_old_key(stage):
    @stage.actions.register("agent", durable=True)
    async def agent(payload, step):
        steps = pay("a", action="send"), pay("b", fails=True, after=["a"])
        await step.call("execute_plan", {"plan": flow(*steps, rollback=True)})

    result = await stage.finish(flow(node("agent", "agent", retry={"max_attempts": 2})))
    assert (result.steps["agent"].attempts, stage.effects) == (2, ["a", "undo a"])


@pytest.mark.clauses("DUR-5", "RDR-1")
@pytest.mark.parametrize("action", ["pay", "send"])
@pytest.mark.parametrize("called", ["execute_plan", "inner"])
@staged
async def test_a_call_that_each_attempt_makes_anew_repeats_nothing_in_a_redrive(
    stage, called, action
):
    @stage.actions.register("inner", durable=True)
    async def inner(payload, step):
        await step.call(action, {"name": "a"})
        await step.call("pay", {"name": "b", "fails": True})

    @stage.actions.register("agent", durable=True)
    async def agent(payload, step):
        child = flow(pay("a", action=action), pay("b", fails=True, after=["a"]))
        await step.call(called, {"plan": child})

    await stage.finish(flow(node("agent", "agent", retry={"max_attempts": 2})))
    effects = list(stage.effects)
    for number in 1, 2:
        await (await stage.redrive(uid(number), successor_id=uid(number + 1))).result()
    assert (stage.effects, len(set(stage.keys))) == (effects, 1)
