import pytest

from planpact import InvalidPlan, UsageError
from tests.building import codes, flow, node
from tests.recovery.staging import ID, pay, staged


def refunds(stage):
    """The payload of a call does not say whether it fails."""

    @stage.actions.register("refund")
    async def refund(payload, step):
        return await stage._act(payload | {"fails": payload["name"] in stage.declined}, step)

    stage.declined = {"b", "d"}
    return pay("r", action="refund", to="${{ item }}", for_each="inputs.names", on_failure="skip")


@pytest.mark.clauses("OUT-9", "RED-1", "RED-2", "RED-3")
@staged
async def test_only_what_did_not_succeed_runs_again_and_a_run_has_one_successor(stage):
    document = flow(pay("first"), refunds(stage), max_parallel=1)
    assert (
        await stage.finish(document, inputs={"names": [*"abcd"]}, user_id="asker")
    ).status == "partial"
    before, stage.declined = await stage.desk.journal(ID), set()
    result = await (await stage.redrive()).result()
    assert (result.status, result.result_payload["r"]) == ("success", [*"abcd"])
    assert (stage.effects, stage.keys[-2:]) == (["first", *"acbd"], [f"{ID}:r[1]", f"{ID}:r[3]"])
    records = await stage.desk.journal(result.execution_id)
    source = next(it["source"] for it in records if it.get("step") == "r[2]")
    cited = before[source["seq"]]
    assert (source["execution_id"], cited["hash"], cited["step"], cited["to"]) == (
        ID,
        source["hash"],
        "r[2]",
        "succeeded",
    )
    assert (records[0]["redrives"], records[0]["body"]["context"]["user_id"]) == (ID, "asker")
    with pytest.raises(UsageError, match=f"already been redriven, as {result.execution_id}"):
        await stage.redrive()
    assert (await stage.desk.journal(ID), len(stage.effects)) == (before, 5)


@pytest.mark.clauses("RED-2")
@staged
async def test_a_list_that_has_shifted_repeats_and_misses_no_item(stage):
    await stage.finish(flow(refunds(stage), max_parallel=1), inputs={"names": [*"abac"]})
    stage.declined = set()
    result = await (await stage.redrive(inputs={"names": [*"ncaaab"]})).result()
    assert (result.result_payload["r"], stage.effects) == ([*"ncaaab"], [*"aac", *"nab"])
    assert len(set(stage.keys)) == 6


@pytest.mark.clauses("RED-2")
@staged
async def test_what_an_earlier_run_did_is_kept_through_a_successor_that_never_reached_it(stage):
    steps = (
        pay("gate", action="note", to="${{ inputs.n }}", fails="${{ inputs.n == 'shut' }}"),
        pay("a", after=["gate"]),
    )
    await stage.finish(flow(*steps), inputs={"n": "open"})
    second = await (await stage.redrive(inputs={"n": "shut"})).result()
    third = await (await stage.redrive(second.execution_id, inputs={"n": "open"})).result()
    assert (second.status, third.status, stage.effects) == ("failure", "success", ["open", "a"])


@pytest.mark.clauses("RED-3", "RED-4")
@pytest.mark.parametrize("inputs", [{}, {"to": "other"}])
@staged
async def test_an_unanswered_step_is_in_doubt_even_if_its_payload_has_changed(stage, inputs):
    document = flow(pay("a", to="${{ inputs.to }}", ms=99, timeout_ms=9, approval=True))
    first = await stage.start(document, inputs={"to": "a"})
    await first.idle()
    await stage.desk.approve(ID, "a", by="p")
    assert codes((await first.result()).error) == ["EXECUTION_HALTED", "STEP_TIMEOUT"]
    stage.mended, handle = True, await stage.redrive(inputs=inputs)
    assert await stage.waits(handle) == [("a", "in_doubt")]
    await stage.desk.resolve(handle.id, "a", by="p", retry=True)
    assert (await stage.waits(handle), stage.effects) == ([("a", "approval")], ["a"])
    await stage.desk.approve(handle.id, "a", by="p")
    assert ((await handle.result()).status, len(set(stage.keys))) == ("success", 1 + bool(inputs))


@pytest.mark.clauses("RED-3")
@pytest.mark.parametrize(
    ("policy", "wrapped"), [("halt", "EXECUTION_HALTED"), ("skip", "STEP_SKIPPED")]
)
@staged
async def test_a_rejection_carries_over_and_an_expiry_does_not(stage, policy, wrapped):
    steps = (
        pay("late", approval={"timeout_ms": 5}, on_failure="skip"),
        pay("no", approval=True, on_failure=policy, after=["late"]),
    )
    first = await stage.start(flow(pay("a"), *steps))
    while await stage.waits(first) != [("no", "approval")]:
        pass
    await stage.desk.reject(ID, "no", by="boss")
    await first.result()
    handle = await stage.redrive()
    assert await stage.waits(handle) == [("late", "approval")]
    await stage.desk.approve(handle.id, "late", by="p")
    error = (await handle.result()).error
    assert (codes(error), "boss rejected" in error.message, stage.effects) == (
        [wrapped, "APPROVAL_REJECTED"],
        True,
        ["a", "late"],
    )


@pytest.mark.clauses("RED-2", "RED-3")
@staged
async def test_what_was_undone_runs_again_under_a_new_key_and_what_was_not_is_reused(stage):
    child = node(
        "b", "execute_plan", {"plan": flow(pay("x"), pay("y", undo_fails=True, after=["x"]))}
    )
    await stage.finish(flow(child, pay("c", after=["b"], fails=True), rollback=True))
    stage.mended = True
    assert (await (await stage.redrive()).result()).status == "success"
    assert (stage.effects, len(set(stage.keys))) == (["x", "y", "undo y", "undo x", "x", "c"], 4)


@staged
async def test_a_successors_rollback_undoes_what_it_reused(stage):
    steps = pay("a"), node("b", "execute_plan", {"plan": flow(pay("x"))}, after=["a"])
    document = flow(*steps, rollback=True, outputs={"n": "${{ 1 / inputs.n }}"})
    await stage.finish(document, inputs={"n": 1})
    result = await (await stage.redrive(inputs={"n": 0})).result()
    assert (result.undone, stage.effects) == (["b/x", "a"], ["a", "x", "undo x", "undo a"])


@pytest.mark.clauses("RED-1")
@staged
async def test_a_redrive_that_cannot_start_does_not_use_up_the_successor(stage):
    document = flow(pay("a", fails=True, ms=9), inputs={"properties": {"n": {"type": "integer"}}})
    first = await stage.start(document)
    with pytest.raises(UsageError, match="has not ended"):
        await stage.redrive()
    await first.result()
    with pytest.raises(InvalidPlan, match="expected an integer"):
        await stage.redrive(inputs={"n": "a"})
    with pytest.raises(UsageError, match='no key "tenant"'):
        await stage.desk.redrive(ID)
    stage.mended = True
    assert (await (await stage.redrive()).result()).status == "success"


@pytest.mark.clauses("RED-4")
@staged
async def test_an_items_child_reuses_its_calls_when_the_item_is_the_same_and_its_inputs_are_not(
    stage,
):
    inner = flow(
        pay("x", to="${{ inputs.order }}"),
        pay("y", to="mail", after=["x"], fails="${{ inputs.bad }}"),
    )
    given = {"order": "${{ item }}", "bad": "${{ inputs.bad }}"}
    each = node(
        "each",
        "execute_plan",
        {"plan": inner, "inputs": given},
        for_each="inputs.orders",
        on_failure="skip",
    )
    await stage.finish(flow(each), inputs={"orders": ["a", "b"], "bad": True})
    result = await (await stage.redrive(inputs={"orders": ["c", "b", "a"], "bad": False})).result()
    assert (result.status, sorted(stage.effects)) == ("success", [*"abc", *["mail"] * 3])


@staged
async def test_a_doubt_that_no_one_settles_passes_to_the_next_successor(stage):
    await stage.finish(flow(pay("a", ms=99, timeout_ms=9)))
    second = await stage.redrive()
    await second.idle()
    await stage.desk.cancel(second.id)
    assert (await second.result()).steps["a"].unanswered
    assert (await stage.waits(await stage.redrive(second.id)), stage.effects) == (
        [("a", "in_doubt")],
        ["a"],
    )


@pytest.mark.parametrize("first", [pay("x"), node("x", "execute_plan", {"plan": flow(pay("x"))})])
@staged
async def test_an_effect_that_each_attempt_of_a_child_reused_is_undone_once(stage, first):
    inner = flow(first, pay("y", after=["x"], fails="${{ inputs.bad }}"))
    payload = {"plan": inner, "inputs": {"bad": "${{ inputs.bad }}"}}
    document = flow(node("a", "execute_plan", payload, retry={"max_attempts": 3}), rollback=True)
    await stage.finish(document, inputs={"bad": False})
    result = await (await stage.redrive(inputs={"bad": True})).result()
    assert (result.steps["a"].attempts, stage.effects) == (3, ["x", "y", "undo x"])


@pytest.mark.clauses("RED-3", "BUD-1")
@staged
async def test_a_reused_step_costs_its_successor_nothing(stage):
    document = flow(pay("a", cost=2), pay("b", after=["a"], fails=True), budget=4)
    assert (await stage.finish(document)).cost == 2
    stage.mended = True
    result = await (await stage.redrive()).result()
    assert (result.status, "cost" in result.to_dict()) == ("success", False)


@pytest.mark.clauses("RED-4", "UND-3")
@pytest.mark.parametrize(
    ("timeout_ms", "undo_ms", "undone"),
    [(50, 9990, True), (50, 10_010, False), (20_000, 19_990, True), (20_000, 20_010, False)],
)
@staged
async def test_a_call_whose_undo_outlasts_its_timeout_of_10_s_or_more_is_in_doubt(
    stage, timeout_ms, undo_ms, undone
):
    steps = pay("a", timeout_ms=timeout_ms, undo_ms=undo_ms), pay("b", after=["a"], fails=True)
    assert (await stage.finish(flow(*steps, rollback=True))).undone == ["a"] * undone
    stage.mended = True
    status = await (await stage.redrive()).idle()
    assert [(it.step, it.reason) for it in status.waiting] == [("a", "in_doubt")] * (not undone)
