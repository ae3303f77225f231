import asyncio

import pytest

from planpact.scheduler.lifecycle import Lifecycle
from tests.building import codes, execute, fates, flow, node
from tests.recovery.staging import ID, pay, staged
from tests.simulation.world import EPOCH_S, shared_store


def left(result):
    return [(each["step"], each["reason"]) for each in result.not_undone]


@pytest.mark.clauses("UND-3", "UND-4")
@staged
async def test_at_the_deadline_both_undos_are_tried_in_reverse_and_the_result_names_what_remains(
    stage,
):
    steps = (
        pay("a", undo_ms=500),
        pay("b", depends_on=["a"], undo_fails=True),
        pay("c", depends_on=["b"], approval=True),
    )
    result = await stage.finish(
        flow(*steps, rollback=True, timeout_ms=100), deadline_ms=EPOCH_S * 1000 + 200
    )
    assert (codes(result.error), stage.effects) == (
        ["DEADLINE_EXCEEDED"],
        ["a", "b", "undo b", "undo a"],
    )
    assert (result.undone, left(result)) == (["a"], [("b", "undo_failed")])
    assert result.to_dict()["not_undone"][0]["error"]["error_code"] == "STUCK"
    assert [each.execution_id for each in await stage.desk.executions()] == [ID]


@pytest.mark.clauses("UND-1", "UND-4")
@pytest.mark.parametrize(
    ("last", "options", "chain", "remains"),
    [
        (pay("z", fails=True, ms=20), {}, ["EXECUTION_HALTED", "BROKEN"], []),
        (pay("z", ms=900), {"timeout_ms": 50}, ["PLAN_TIMEOUT"], [("z", "unanswered")]),
        (pay("z", ms=900), {"cancel": True}, ["CANCELLED"], [("z", "unanswered")]),
        (
            pay("z", when=False),
            {"outputs": {"n": "${{ 1 / 0 }}"}},
            ["EXECUTION_HALTED", "EXPRESSION_ERROR"],
            [],
        ),
    ],
)
@staged
async def test_every_kind_of_failure_undoes_steps_items_and_children(
    stage, last, options, chain, remains
):
    inner = flow(pay("x"), pay("y", action="note", depends_on=["x"]))
    steps = (
        pay("a", to="${{ item }}", for_each=["i", "j"]),
        node("b", "execute_plan", {"plan": inner}, after=["a"]),
    )
    fields = {key: value for key, value in options.items() if key != "cancel"}
    handle = await stage.start(
        flow(*steps, last | {"after": ["b"]}, rollback=True, max_parallel=1, **fields)
    )
    if "cancel" in options:
        await asyncio.sleep(0.1)
        await stage.desk.cancel(ID)
    result = await handle.result()
    assert (codes(result.error), stage.effects[-3:]) == (chain, ["undo x", "undo j", "undo i"])
    assert (result.undone, left(result)) == (
        ["b/x", "a[1]", "a[0]"],
        [*remains, ("b/y", "no_undo")],
    )


@staged
async def test_a_tolerated_childs_effects_are_undone_when_nothing_succeeded(stage):
    inner = flow(pay("x"), pay("y", after=["x"], fails=True))
    result = await stage.finish(
        flow(node("a", "execute_plan", {"plan": inner}, on_failure="skip"), rollback=True)
    )
    assert ("no step succeeded" in result.error.message, result.undone) == (True, ["a/x"])


@pytest.mark.parametrize(("rollback", "policy"), [(False, "halt"), (True, "skip")])
@staged
async def test_nothing_is_undone_unless_it_is_asked_for_and_the_run_fails(stage, rollback, policy):
    result = await stage.finish(
        flow(pay("a"), pay("b", after=["a"], fails=True, on_failure=policy), rollback=rollback)
    )
    assert (stage.effects, result.undone, "undone" in result.to_dict()) == (["a"], None, False)


@pytest.mark.clauses("UND-2")
@staged
async def test_a_steps_own_undo_overrides_its_actions_and_data_stays_data(stage):
    def own(name):
        return {"action": "note", "payload": {"name": name}}

    steps = (
        pay("a", to="${{ inputs.text }}"),
        pay("b", after=["a"], undo=own("refund ${{ steps.b.output }} ${{ inputs.text }}")),
        pay("c", after=["b"], for_each=["i"], undo=own("${{ output + item }}")),
        pay("d", after=["c"], undo=own("${{ output.absent }}")),
        pay("e", after=["d"], fails=True),
    )
    result = await stage.finish(flow(*steps, rollback=True), inputs={"text": "$${{ 1 }}"})
    assert stage.effects[4:] == ["ci", "refund b $${{ 1 }}", "undo $${{ 1 }}"]
    assert [(it["step"], it["error"]["error_code"]) for it in result.not_undone] == [
        ("d", "EXPRESSION_ERROR")
    ]


@pytest.mark.clauses("UND-3")
@pytest.mark.parametrize(("action", "again"), [("send", ["undo b"]), ("pay", [])])
@staged
async def test_a_rollback_survives_a_crash_and_repeats_no_undo_silently(stage, action, again):
    steps = (
        pay("a"),
        pay("b", action=action, after=["a"], undo_ms=100),
        pay("c", after=["b"], fails=True),
    )
    await stage.crash(flow(*steps, rollback=True), at_ms=50)
    await stage.desk.cancel(ID)
    handle = await stage.resume()
    if not again:
        assert await stage.waits(handle) == [("(rollback)/b", "in_doubt")]
        await stage.desk.resolve(ID, "(rollback)/b", by="ops", output=None)
    result = await handle.result()
    assert (result.undone, stage.effects) == (["b", "a"], ["a", "b", "undo b", *again, "undo a"])
    assert codes(result.error) == ["EXECUTION_HALTED", "BROKEN"]


@pytest.mark.clauses("SUB-3")
@staged
async def test_a_child_that_rolled_back_is_neither_undone_again_nor_retried(stage):
    inner = flow(pay("x", action="send"), pay("y", after=["x"], fails=True), rollback=True)
    child = node(
        "a", "execute_plan", {"plan": inner}, retry={"max_attempts": 3, "codes": ["CHILD_FAILED"]}
    )
    result = await stage.finish(flow(child, rollback=True))
    assert (stage.effects, result.undone, result.steps["a"].attempts) == (["x", "undo x"], [], 1)


@pytest.mark.clauses("BUD-2")
@staged
async def test_none_starts_once_the_total_and_its_estimate_would_pass_the_budget(stage):
    each = pay("a", to="${{ str(item) }}", cost=2, for_each="range(9)", on_failure="skip", ms=10)
    result = await stage.finish(flow(each, budget=7))
    assert (stage.effects, result.cost, codes(result.error)) == (
        ["0", "1", "2"],
        6,
        ["RESOURCE_EXHAUSTED"],
    )


@pytest.mark.clauses("BUD-1", "BUD-3")
@staged
async def test_a_step_waits_for_estimates_that_turn_out_too_high_and_costs_add_up_exactly(stage):
    result = await stage.finish(flow(pay("a", cost=0.1, for_each="range(11)"), budget=3))
    assert (result.status, result.cost) == ("success", 1.1)


@pytest.mark.clauses("BUD-1", "BUD-2")
@pytest.mark.parametrize(
    ("outer", "inner", "status", "cost"),
    [({"budget": 9}, {}, "failure", 8), ({}, {"budget": 3}, "partial", 6)],
)
@staged
async def test_children_spend_their_parents_budget_and_may_have_their_own(
    stage, outer, inner, status, cost
):
    child = flow(pay("x", cost=2, ms=10), pay("y", cost=2, after=["x"]), **inner)
    each = node("each", "execute_plan", {"plan": child}, for_each="range(3)", on_failure="skip")
    result = await stage.finish(flow(pay("first", action="note"), each, **outer))
    assert (result.status, result.cost, len(stage.effects)) == (status, cost, 1 + cost // 2)


@pytest.mark.clauses("OWN-2", "BUD-2")
@staged
async def test_what_was_spent_survives_a_crash_and_binds_a_retry(stage):
    inner = flow(pay("x", cost=3))
    steps = (
        node("a", "execute_plan", {"plan": inner}),
        pay("b", cost=1, after=["a"], ms=100, timeout_ms=50),
    )
    retry = {"max_attempts": 5, "backoff_ms": 100, "codes": ["STEP_TIMEOUT"]}
    await stage.crash(flow(*steps, budget=6, retry=retry), at_ms=80)
    result = await (await stage.resume()).result()
    assert (result.cost, result.steps["b"].attempts, fates(result)["b"]) == (5, 2, "failed")
    assert "budget of 6" in result.error.message


@pytest.mark.clauses("BUD-3")
@staged
async def test_what_an_attempt_has_reported_is_no_longer_held_in_reserve(stage):
    steps = pay("a", cost=1.5, ms=100), pay("gap", action="note", ms=10), pay("b", after=["gap"])
    result = await stage.finish(flow(*steps, budget=4))
    assert (result.status, result.duration_ms) == ("success", 100)


@pytest.mark.clauses("UND-1", "UND-3")
@staged
async def test_a_rollback_waits_for_each_attempt_and_then_undoes_singly_under_no_budget(stage):
    back = {"action": "pay", "payload": {"name": "back", "cost": 9, "ms": 20}}
    steps = (
        pay("a", action="note", undo=back),
        pay("slow", action="send", undo_ms=30),
        pay("slower", ms=50, undo_ms=40),
        pay("bad", action="note", ms=9, fails=True),
    )
    result = await stage.finish(flow(*steps, rollback=True, budget=2))
    assert (result.undone[0], len(result.undone)) == ("slower", 3)
    assert result.duration_ms == 50 + 40 + 30 + 20


@pytest.mark.clauses("UND-1", "ERR-7")
@staged
async def test_a_fault_of_the_executor_undoes_nothing(stage, monkeypatch):
    monkeypatch.setattr(Lifecycle, "validate_completion", lambda *_: 1 / 0)
    document = flow(pay("a"), rollback=True)
    result = await execute(stage.owner().executor, document, execution_id=ID)
    assert (codes(result.error), result.error.severity) == (["UNKNOWN_ERROR"], "fatal")
    assert stage.effects == ["a"]
    stage.store = shared_store()  # The stage's own check allows no fault.


@pytest.mark.clauses("UND-4")
@staged
async def test_a_failure_after_saving_is_incomplete_and_what_has_no_effect_is_not_named(stage):
    @stage.actions.register("half", undo=stage._undo)
    async def half(payload, step):
        await step.save_undo(1)
        raise ValueError

    stage.actions.register("read", undo=False)(stage._act)
    steps = pay("a", action="read"), node("b", "half", after=["a"])
    result = await stage.finish(flow(*steps, rollback=True))
    assert (result.undone, left(result)) == ([], [("b", "incomplete")])
