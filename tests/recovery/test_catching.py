"""Caught errors, and `finally`."""

import asyncio

import pytest

from planpact import StepError
from tests.building import codes, due_ids, fates, flow, node
from tests.recovery.staging import ID, pay, staged


def catching(name, failed, *taken, **fields):
    catches = {"step": failed, **({"codes": list(taken)} if taken else {})}
    return node(
        name,
        "echo",
        {"code": f"${{{{ steps.{failed}.error.error_code }}}}"},
        catches=catches,
        **fields,
    )


@pytest.mark.clauses("CAT-2", "CAT-4", "CAT-5")
def test_a_caught_error_leads_to_its_catcher_and_stays_in_the_result(executor):
    get = node("get", "fail", {"code": "NOT_FOUND"}, retry={"max_attempts": 2})
    others = catching("other", "get", "BUSY"), node("use", "echo", depends_on=["get"])
    result = executor.run(flow(get, catching("create", "get", "NOT_FOUND"), *others))
    assert (result.status, result.error) == ("success", None)
    assert result.result_payload == {"create": {"code": "NOT_FOUND"}}
    assert list(fates(result).values()) == ["caught", "succeeded", "omitted", "omitted"]
    assert (codes(result.steps["get"].error), result.steps["get"].attempts) == (["NOT_FOUND"], 2)


@pytest.mark.clauses("CAT-1", "CAT-4")
@pytest.mark.parametrize(
    ("step", "taken", "status"),
    [
        (node("it", "echo"), [], "succeeded"),
        (node("it", "fail"), [], "caught"),
        (node("it", "fail", on_failure="skip"), [], "caught"),
        (node("it", "fail"), ["OTHER"], "failed"),
        (node("it", "fail", {"severity": "fatal"}), [], "failed"),
        (node("it", "fail", {"severity": "fatal"}), ["BROKEN"], "caught"),
        (node("it", "hang", timeout_ms=1), [], "failed"),
        (node("it", "hang", timeout_ms=1), ["STEP_TIMEOUT"], "caught"),
        (node("it", "echo", {"n": "${{ 1 / len([]) }}"}), [], "caught"),
        (node("it", "echo", repeat={"max": 1, "until": "false"}), ["REPEAT_EXHAUSTED"], "caught"),
        (node("it", "fail", repeat={"max": 2}), [], "caught"),
    ],
)
def test_which_errors_are_taken(executor, step, taken, status):
    result = executor.run(flow(step, catching("then", "it", *taken)))
    then = {"caught": "succeeded", "succeeded": "omitted", "failed": "cancelled"}[status]
    assert fates(result) == {"it": status, "then": then}
    assert result.status == ("failure" if status == "failed" else "success")


@pytest.mark.clauses("CAT-3")
@pytest.mark.parametrize(("policy", "last"), [("halt", "omitted"), ("skip", "succeeded")])
@staged
async def test_a_caught_item_is_its_steps_error(stage, policy, last):
    fields = {"for_each": [False, True, False], "max_parallel": 1, "on_failure": policy}
    steps = pay("each", fails="${{ item }}", **fields), pay("then", catches={"step": "each"})
    result = await stage.finish(flow(*steps))
    each = result.steps["each"]
    assert (result.status, each.status, each.error.step_id) == ("success", "caught", "each[1]")
    assert [it.status for it in each.items] == ["succeeded", "caught", last]
    assert stage.effects[-1] == "then"


@pytest.mark.clauses("CAT-2")
@staged
async def test_nothing_is_caught_once_the_run_is_failing(stage):
    steps = pay("a", fails=True), pay("b", fails=True, ms=50), pay("then", catches={"step": "b"})
    result = await stage.finish(flow(*steps))
    assert fates(result) == {"a": "failed", "b": "failed", "then": "cancelled"}


def ending(*steps, final=(), **fields):
    told = "${{ run.status }} ${{ default(run.error.error_code, '-') }}"
    return flow(*steps, **fields, **{"finally": [*final, pay("tell", to=told)]})


@pytest.mark.clauses("FIN-1", "FIN-2", "FIN-5")
@pytest.mark.parametrize(
    ("step", "fields", "effects"),
    [
        (pay("b"), {}, ["b", "success -"]),
        (pay("b", fails=True, on_failure="skip"), {}, ["partial STEP_SKIPPED"]),
        (pay("b", fails=True), {}, ["failure EXECUTION_HALTED"]),
        (pay("b", fails=True), {"rollback": True}, ["undo a", "failure EXECUTION_HALTED"]),
        (pay("b", ms=900, timeout_ms=5000), {"timeout_ms": 50}, ["b", "failure PLAN_TIMEOUT"]),
        (pay("b"), {"budget": 2}, ["failure RESOURCE_EXHAUSTED"]),
        (pay("b"), {"outputs": {"n": "${{ 1 / len([]) }}"}}, ["b", "failure EXECUTION_HALTED"]),
    ],
)
@staged
async def test_finally_runs_last_and_is_told_how_the_run_ends(stage, step, fields, effects):
    result = await stage.finish(ending(pay("a", cost=2), step | {"after": ["a"]}, **fields))
    assert stage.effects == ["a", *effects]
    assert effects[-1] == f"{result.status} {(codes(result.error) or ['-'])[0]}"
    assert (result.steps_total, result.steps["tell"].status) == (3, "succeeded")
    assert result.undone == (["a"] if "rollback" in fields else None)


@pytest.mark.clauses("FIN-3", "FIN-5")
def test_each_step_of_finally_is_tried_and_one_that_fails_makes_a_success_partial(executor):
    final = [node("x", "fail", {"severity": "fatal"}), node("y", "echo", after=["x"])]
    document = flow(node("a", "echo"), outputs={"n": 1}, **{"finally": final})
    result = executor.run(document)
    assert (result.status, result.outputs) == ("partial", {"n": 1})
    assert (codes(result.error), fates(result)["y"]) == (["STEP_SKIPPED", "BROKEN"], "succeeded")


@pytest.mark.clauses("FIN-2")
@staged
async def test_a_step_of_finally_is_omitted_if_the_output_that_it_needs_is_missing(stage):
    final = [pay(f"un{name}", to=f"un${{{{ steps.{name}.output }}}}") for name in "ab"]
    final.append(pay("seen", to="${{ steps.b.status }} ${{ default(steps.b.output, 0) }}"))
    result = await stage.finish(ending(pay("a"), pay("b", fails=True, ms=9), final=final))
    assert (stage.effects[:3], fates(result)["unb"]) == (["a", "una", "failed 0"], "omitted")


@pytest.mark.clauses("FIN-4", "FIN-5")
@pytest.mark.parametrize(("fails", "status"), [(False, "partial"), (True, "failure")])
@staged
async def test_finally_has_a_time_limit_of_its_own(stage, fails, status):
    final = [pay("x", ms=6000), pay("y", ms=6000, after=["x"])]
    result = await stage.finish(ending(pay("a", fails=fails), final=final, timeout_ms=50))
    assert (result.status, fates(result)["x"], fates(result)["y"]) == (
        status,
        "succeeded",
        "cancelled",
    )
    assert codes(result.error)[-1] == ("BROKEN" if fails else "FINALLY_TIMEOUT")


@pytest.mark.clauses("FIN-1", "FIN-3")
@staged
async def test_finally_follows_a_cancel_and_outlives_it_and_its_owner(stage):
    owner = stage.owner()
    document = ending(pay("a", approval=True), final=[pay("x", approval=True)])
    handle = await stage.start(document, owner)
    await stage.desk.cancel(ID, by="ada")
    await asyncio.sleep(1)
    assert await stage.waits(handle) == [("x", "approval")]
    owner.crash()
    await stage.desk.approve(ID, "x", by="ada")
    result = await (await stage.resume()).result()
    assert (codes(result.error), stage.effects) == (["CANCELLED"], ["failure CANCELLED", "x"])


@pytest.mark.clauses("FIN-5")
@staged
async def test_a_crash_in_finally_keeps_the_outputs(stage):
    final = [pay("x", action="send", ms=500)]
    await stage.crash(ending(pay("a"), final=final, outputs={"a": "${{ steps.a.output }}"}), 100)
    result = await (await stage.resume()).result()
    assert (result.status, result.outputs) == ("success", {"a": "a"})


@pytest.mark.clauses("FIN-3", "RDR-1")
@staged
async def test_a_childs_finally_is_not_undone_and_runs_again_in_a_redrive(stage):
    child = flow(pay("a"), pay("b", fails=True, after=["a"]), **{"finally": [pay("x")]})
    await stage.finish(flow(node("child", "execute_plan", {"plan": child}), rollback=True))
    stage.mended = True
    await (await stage.redrive()).result()
    assert stage.effects == ["a", "x", "undo a", "a", "b", "x"]


@pytest.mark.clauses("RDR-1")
@staged
async def test_a_redrive_runs_a_step_of_finally_that_succeeded_after_a_timeout(stage):
    @stage.actions.register("tell")
    async def tell(payload, step):
        await asyncio.sleep(1 if step.attempt == 1 else 0)
        stage.effects.append("told")

    last = node("tell", "tell", timeout_ms=50, retry={"max_attempts": 2, "codes": ["STEP_TIMEOUT"]})
    await stage.finish(flow(pay("a", fails=True), **{"finally": [last]}))
    await (await stage.redrive()).result()
    assert stage.effects == ["told", "told"]


@pytest.mark.clauses("CAT-3")
def test_an_items_error_that_nothing_takes_is_not_hidden_by_anothers(actions, executor):
    @actions.register("late")
    async def late(payload):
        await asyncio.sleep(payload["s"])
        raise StepError(payload["code"], "it broke")

    items = [{"s": 0, "code": "NOT_FOUND"}, {"s": 0.02, "code": "DISK_FULL"}]
    payload = {"s": "${{ item.s }}", "code": "${{ item.code }}"}
    steps = node("each", "late", payload, for_each=items), catching("then", "each", "NOT_FOUND")
    assert codes(executor.run(flow(*steps)).error) == ["EXECUTION_HALTED", "DISK_FULL"]


@pytest.mark.clauses("RDR-3")
@pytest.mark.parametrize(
    ("fields", "wallet_fails", "effects"),
    [
        ({}, False, ["wallet", "ship"]),
        ({}, True, ["card", "ship"]),
        ({"rollback": True}, False, ["wallet", "undo wallet", "card", "ship"]),
    ],
)
@staged
async def test_a_redrive_keeps_to_a_catcher_whose_work_stands(stage, fields, wallet_fails, effects):
    steps = [pay("card", fails=True), pay("wallet", fails=wallet_fails, catches={"step": "card"})]
    await stage.finish(flow(*steps, pay("ship", fails=True, after=["wallet"]), **fields))
    second = await stage.redrive() if not fields else None
    await (second.result() if second else asyncio.sleep(0))
    stage.mended = True
    result = await (await stage.redrive(second.id if second else ID)).result()
    assert (result.status, stage.effects) == ("success", effects)


@pytest.mark.clauses("RDR-3")
@staged
async def test_a_redrive_keeps_to_the_catcher_of_each_item(stage):
    fields = {"for_each": [1, 900], "timeout_ms": 100, "on_failure": "skip"}
    steps = [
        pay("each", action="send", fails=True, ms="${{ item }}", **fields),
        pay("broken", catches={"step": "each", "codes": ["BROKEN"]}),
        pay("late", catches={"step": "each", "codes": ["STEP_TIMEOUT"]}),
        pay("ship", fails=True, depends_on=["broken", "late"]),
    ]
    await stage.finish(flow(*steps))
    await (second := await stage.redrive()).result()
    stage.mended = True
    result = await (await stage.redrive(second.id)).result()
    assert (result.status, stage.effects) == ("success", ["broken", "late", "ship"])


@pytest.mark.clauses("WAI-5", "FIN-3")
@pytest.mark.parametrize("fields", [{}, {"rollback": True}])
@pytest.mark.parametrize("stopped_by", ["a halt", "a cancel", "its timeout", "the plan's timeout"])
@pytest.mark.parametrize("work_ms", [1, 9000])
@staged
async def test_a_run_that_is_ending_waits_with_its_childs_finally(
    stage, stopped_by, fields, work_ms
):
    child = flow(pay("a", action="send", ms=work_ms), **{"finally": [pay("x", approval=True)]})
    step = node("child", "execute_plan", {"plan": child})
    steps = [step | ({"timeout_ms": 500} if stopped_by == "its timeout" else {})]
    steps += [pay("other", action="send", ms=500, fails=stopped_by == "a halt")]
    owner, timeout_ms = stage.owner(), 400 if stopped_by == "the plan's timeout" else 5000
    handle = await stage.start(flow(*steps, timeout_ms=timeout_ms, **fields), owner)
    await asyncio.sleep(1)
    if stopped_by == "a cancel":
        await stage.desk.cancel(ID)
        await asyncio.sleep(1)
    assert await stage.waits(handle) == [("child/x", "approval")]
    owner.crash()
    assert ((await stage.desk.status(ID)).status, await due_ids(stage.store, 2**52, 9)) == (
        "waiting",
        [],
    )
    handle = await stage.resume()
    assert await stage.waits(handle) == [("child/x", "approval")]
    await stage.desk.approve(ID, "child/x", by="ada")
    await handle.result()
    assert stage.effects.count("x") == 1
