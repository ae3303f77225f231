"""Sleeps, signals and races."""

import asyncio

import pytest

from planpact import ExecutionWaiting, PlanExecutor
from tests.building import codes, fates, flow, node
from tests.recovery.staging import ID, pay, staged
from tests.simulation.world import EPOCH_S

DAY_MS = 86_400_000


def sleep(name, ms, **fields):
    return {"id": name, "sleep": {"ms": ms}, **fields}


def receive(name, signal="paid", needs=(), on_failure="halt", **options):
    fields = {"depends_on": list(needs), "on_failure": on_failure}
    return {"id": name, "receive": {"signal": signal, **options}, **fields}


def race(*rivals, **fields):
    return {"id": "race", "first_of": list(rivals), **fields}


def elapsed_ms():
    return asyncio.get_running_loop().time() * 1000


async def left(stage, document, **options):
    """Starts a run, and takes its owner away once it only waits."""
    owner = stage.owner()
    waits = await stage.waits(await stage.start(document, owner, **options))
    owner.crash()
    return waits


@pytest.mark.clauses("KND-1")
@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"action": "echo", "sleep": {"ms": 1}},
        {"sleep": {"ms": 1}, "receive": {"signal": "s"}},
        {"sleep": {"ms": 1}, "approval": True},
        {"sleep": {}},
        {"sleep": {"ms": 1, "until": "2030-01-01T00:00:00Z"}},
        {"first_of": ["other"], "repeat": {"max": 2}},
        {"action": "echo", "repeat": {"until": "true"}},
        {"action": "echo", "max_parallel": 2},
    ],
)
def test_a_step_is_of_one_kind(executor, calls, fields):
    result = executor.run(flow(node("other", "echo"), {"id": "it", **fields}))
    assert (result.error.error_code, calls) == ("INVALID_PAYLOAD", [])


@pytest.mark.clauses("WAI-1", "WAI-2", "WAI-5")
@staged
async def test_a_sleep_holds_across_owners_and_counts_toward_no_timeout(stage):
    steps = sleep("pause", "${{ inputs.ms }}"), pay("mail", depends_on=["pause"])
    document = flow(*steps, timeout_ms=1000, inputs={"type": "object"})
    assert await left(stage, document, inputs={"ms": 3 * DAY_MS}) == [("pause", "sleep")]
    (wait,) = (await stage.desk.status(ID)).waiting
    assert wait.expires_at == EPOCH_S * 1000 + 3 * DAY_MS
    await asyncio.sleep(DAY_MS / 1000)
    result = await (await stage.resume()).result()
    assert result.result_payload == {"pause": None, "mail": "mail"}
    assert 3 * DAY_MS <= elapsed_ms() < 3 * DAY_MS + 100


@pytest.mark.clauses("WAI-2")
@pytest.mark.parametrize(
    ("until", "at_ms"), [("2027-01-15T10:00:00+01:00", 3_600_000), ("1960-01-01T00:00:00Z", 0)]
)
@staged
async def test_a_sleep_can_last_until_a_time(stage, until, at_ms):
    result = await stage.finish(flow({"id": "pause", "sleep": {"until": until}}))
    assert (result.status, result.duration_ms) == ("success", pytest.approx(at_ms, abs=5))


@pytest.mark.clauses("WAI-5")
@staged
async def test_a_sleep_counts_toward_the_deadline(stage):
    document = flow(sleep("pause", DAY_MS), timeout_ms=100)
    result = await stage.finish(document, deadline_ms=EPOCH_S * 1000 + 5000)
    assert (codes(result.error), fates(result)) == (["DEADLINE_EXCEEDED"], {"pause": "cancelled"})


@pytest.mark.clauses("WAI-5")
def test_run_stays_through_a_sleep_and_leaves_when_only_a_signal_can_move_it(actions, calls):
    steps = receive("paid"), sleep("pause", 30), node("mail", "echo", {"n": 1}, after=["pause"])
    with PlanExecutor(actions=actions) as executor, pytest.raises(ExecutionWaiting) as raised:
        executor.run(flow(*steps))
    (wait,) = raised.value.status.waiting
    assert (wait.step, wait.reason, wait.signal, calls) == ("paid", "signal", "paid", [{"n": 1}])


@pytest.mark.clauses("KND-3")
@staged
async def test_a_wait_needs_no_slot(stage):
    steps = pay("slow", action="send", ms=5000), sleep("limit", 100), race("slow", "limit")
    result = await stage.finish(flow(*steps, max_parallel=1))
    assert (result.result_payload["race"]["step"], result.duration_ms < 200) == ("limit", True)


@pytest.mark.clauses("WAI-3")
@staged
async def test_each_receive_takes_the_oldest_signal_that_fits_it(stage):
    steps = [sleep("pause", 1000), receive("number", needs=["pause"], schema={"type": "integer"})]
    steps += [receive("any", needs=["number"]), receive("last", needs=["any"])]
    handle = await stage.start(flow(*steps))
    receipts = [await stage.desk.signal(ID, "paid", data) for data in ("text", 1, 2, 3)]
    result = await handle.result()
    assert result.result_payload == {"pause": None, "number": 1, "any": "text", "last": 2}
    assert [await stage.desk.signal_status(each) for each in receipts] == ["taken"] * 3 + ["missed"]


@pytest.mark.clauses("WAI-3")
@staged
async def test_a_child_takes_its_own_signals_and_its_ancestors_but_not_its_siblings(stage):
    child = flow(receive("paid"), outputs={"got": "${{ steps.paid.output }}"})
    handle = await stage.start(flow(node("each", "execute_plan", {"plan": child}, for_each=[0, 1])))
    waits = (await handle.idle()).waiting
    await stage.desk.signal(waits[1].child_id, "paid", "own")
    await asyncio.sleep(1)
    assert await stage.waits(handle) == [("each[0]/paid", "signal")]
    await stage.desk.signal(ID, "paid", "root")
    assert (await handle.result()).result_payload == {"each": [{"got": "root"}, {"got": "own"}]}


@pytest.mark.clauses("WAI-4")
@pytest.mark.parametrize(("sent_ms", "fate"), [(990, "taken"), (1010, "missed")])
@staged
async def test_with_no_owner_a_signal_is_in_time_if_it_was_sent_in_time(stage, sent_ms, fate):
    await left(stage, flow(receive("paid", timeout_ms=1000)))
    await asyncio.sleep((sent_ms - elapsed_ms()) / 1000)
    receipt = await stage.desk.signal(ID, "paid", 5)
    await asyncio.sleep(60)
    result = await (await stage.resume()).result()
    assert await stage.desk.signal_status(receipt) == fate
    assert codes(result.steps["paid"].error) == ([] if fate == "taken" else ["SIGNAL_TIMEOUT"])


@pytest.mark.clauses("WAI-4", "RAC-2")
@pytest.mark.parametrize(("sent_ms", "winner"), [(500, "paid"), (1500, "pause")])
@staged
async def test_with_no_owner_a_race_goes_to_what_came_first(stage, sent_ms, winner):
    await left(stage, flow(sleep("pause", 1000), receive("paid"), race("pause", "paid")))
    await asyncio.sleep(sent_ms / 1000)
    await stage.desk.signal(ID, "paid", 5)
    await asyncio.sleep(60)
    result = await (await stage.resume()).result()
    output = {"step": winner, "output": 5 if winner == "paid" else None}
    assert (result.status, result.result_payload["race"]) == ("success", output)
    assert sorted(fates(result).values()) == ["omitted", "succeeded", "succeeded"]


@pytest.mark.clauses("WAI-3")
@staged
async def test_a_signal_whose_taking_was_not_committed_is_taken_by_the_next_owner(stage):
    handle = await stage.start(flow(receive("paid")), stage.owner({"event": "signal_taken"}))
    await handle.idle()
    receipt = await stage.desk.signal(ID, "paid", 5)
    await asyncio.sleep(1)
    assert await stage.desk.signal_status(receipt) == "pending"
    assert (await (await stage.resume()).result()).result_payload == {"paid": 5}


@pytest.mark.clauses("RAC-3", "RAC-4")
@staged
async def test_the_losers_of_a_race_are_treated_as_at_a_halt(stage):
    child = flow(receive("never"))
    rivals = [
        pay("stopped", action="send", ms=5000),
        pay("finishes", ms=300),
        pay("breaks", ms=300, fails=True, retry={"max_attempts": 3}),
        pay("asks", approval=True),
        pay("later", depends_on=["finishes"]),
        node("child", "execute_plan", {"plan": child}),
        pay("polls", action="send", repeat={"max": 9, "until": "false", "wait_ms": 5000}),
        sleep("wins", 100),
    ]
    steps = *rivals, race(*(each["id"] for each in rivals)), pay("next", depends_on=["asks"])
    result = await stage.finish(flow(*steps))
    omitted = dict.fromkeys(("stopped", "asks", "later", "child", "polls", "next"), "omitted")
    succeeded = dict.fromkeys(("finishes", "wins", "race"), "succeeded")
    assert (result.status, fates(result)) == ("success", omitted | succeeded | {"breaks": "caught"})
    assert [name for name, each in result.steps.items() if each.error] == ["breaks"]
    assert (result.steps["breaks"].attempts, result.duration_ms < 400) == (1, True)


@pytest.mark.clauses("RAC-2")
@pytest.mark.parametrize("second_fails", [False, True])
@staged
async def test_a_race_fails_only_when_all_have(stage, second_fails):
    steps = pay("a", fails=True), pay("b", ms=50, fails=second_fails), race("a", "b")
    result = await stage.finish(flow(*steps))
    assert result.steps["a"].status == "caught"
    failed = ["EXECUTION_HALTED", "NONE_SUCCEEDED", "BROKEN"]
    assert codes(result.error) == (failed if second_fails else [])


@pytest.mark.clauses("RAC-1", "RAC-3")
@staged
async def test_rivals_wait_for_their_race_and_are_omitted_with_it(stage):
    steps = pay("a"), pay("first", ms=50), race("a", depends_on=["first"], when="false")
    result = await stage.finish(flow(*steps))
    assert (stage.effects, fates(result)["a"]) == (["first"], "omitted")


@pytest.mark.clauses("RAC-4")
@staged
async def test_a_loser_in_doubt_waits_for_a_person_and_is_not_tried_again(stage):
    await stage.crash(flow(pay("a", ms=500), sleep("pause", 1000), race("a", "pause")), at_ms=100)
    handle = await stage.resume()
    await asyncio.sleep(2)
    assert await stage.waits(handle) == [("a", "in_doubt")]
    await stage.desk.resolve(ID, "a", by="ada", retry=True)
    assert (fates(await handle.result())["a"], stage.effects) == ("omitted", ["a"])


@pytest.mark.clauses("RDR-1", "RAC-3")
@staged
async def test_a_redrive_neither_sleeps_nor_receives_nor_races_again(stage):
    steps = [sleep("pause", DAY_MS), receive("paid"), pay("slow", ms=900), pay("quick", ms=5)]
    steps += [race("slow", "quick"), pay("end", fails=True, after=["pause", "paid", "race"])]
    handle = await stage.start(flow(*steps))
    await stage.desk.signal(ID, "paid", 5)
    await handle.result()
    stage.mended = True
    result = await (await stage.redrive()).result()
    assert (result.status, result.duration_ms < 100) == ("success", True)
    assert (result.result_payload["paid"], result.result_payload["race"]["step"]) == (5, "quick")
    assert stage.effects == ["slow", "quick", "end"]


@pytest.mark.clauses("RAC-4")
@staged
async def test_a_loser_that_finishes_leads_nowhere(stage):
    steps = [pay("slow", ms=500), sleep("pause", 100), race("slow", "pause")]
    steps += [pay("ship", depends_on=["slow"]), pay("expire", depends_on=["pause"])]
    result = await stage.finish(flow(*steps))
    assert (result.status, stage.effects) == ("success", ["slow", "expire"])


@pytest.mark.clauses("RAC-2")
@staged
async def test_a_rival_that_is_skipped_leaves_the_race_to_the_others(stage):
    steps = pay("a", fails=True, on_failure="skip"), pay("b", depends_on=["a"]), sleep("pause", 100)
    result = await stage.finish(flow(*steps, race("b", "pause")))
    assert (result.status, result.result_payload["race"]["step"]) == ("partial", "pause")


@pytest.mark.clauses("WAI-4")
@staged
async def test_a_receive_whose_signal_came_in_time_does_not_time_out_in_a_failing_run(stage):
    await left(stage, flow(pay("a", approval=True), receive("paid", timeout_ms=1000)))
    await stage.desk.reject(ID, "a", by="ada")
    await stage.desk.signal(ID, "paid")
    await asyncio.sleep(5)
    result = await (await stage.resume()).result()
    assert fates(result) == {"a": "failed", "paid": "cancelled"}
