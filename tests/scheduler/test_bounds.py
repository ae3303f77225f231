"""All that a run keeps counts toward `max_result_bytes`."""

import json

import pytest

from planpact import PlanExecutor, StepError
from planpact.recovery.history import History
from planpact.runtime.handle import root_of
from tests.building import codes, flow, journal, node
from tests.recovery.staging import ID, pay, staged

pytestmark = pytest.mark.clauses("ERR-6")
LIMIT, LARGE = 2**20, "x" * 60_000


@pytest.fixture
def bounded(actions):
    @actions.register("complain")
    async def complain(payload):
        raise StepError("BROKEN", "it broke", severity=payload["as"], context={"why": LARGE})

    @actions.register("save")
    async def save(payload, step):
        await step.save_undo(LARGE)

    @actions.register("relay")
    async def relay(payload, step):
        await step.call("save")

    with PlanExecutor(actions=actions, limits={"max_result_bytes": LIMIT}) as executor:
        yield executor


MANY = {"for_each": list(range(1000)), "on_failure": "skip"}
CHILD = flow(node("a", "complain", {"as": "warn"}), node("b", "echo"))


@pytest.mark.parametrize(
    "step",
    [
        node("s", "complain", {"as": "error"}, **MANY),
        node("s", "complain", {"as": "warn"}, **MANY),
        node("s", "complain", {"as": "error"}, retry={"max_attempts": 1000}),
        node("s", "save", **MANY),
        node("s", "relay", **MANY),
        node("s", "execute_plan", {"plan": CHILD}, **MANY | {"for_each": list(range(60))}),
        node("s", "echo", {"text": LARGE}, approval=True, **MANY),
    ],
    ids=[
        "errors",
        "warnings",
        "retries",
        "undo data",
        "a call's undo data",
        "partial children",
        "payloads to approve",
    ],
)
def test_a_run_is_refused_before_what_it_keeps_passes_the_limit(bounded, step):
    result = bounded.run(flow(step))
    assert codes(result.error)[0] == "RESOURCE_EXHAUSTED"
    assert "1 MiB" in result.error.message or "max_result_bytes" in result.error.message
    # The result repeats the errors, and each of the items that were cancelled has a record.
    assert len(json.dumps(journal(bounded, result))) < 4 * LIMIT


@pytest.mark.clauses("RED-2")
@staged
async def test_a_reuse_is_never_refused_for_its_size(stage):
    """Or the next redrive would make the call again."""
    limits, names = {"limits": {"max_result_bytes": 15_000}}, [ID]
    first = pay("first", action="send", to="x" * 6000, fails=True, on_failure="skip")
    steps = first, pay("paid", to="y" * 6000, after=["first"])
    await stage.finish(flow(*steps), owner=stage.owner(**limits))
    stage.mended = True
    for _ in range(2):
        executor = stage.owner(**limits).executor
        handle = await executor.redrive(names[-1], environment={"tenant": "a"})
        assert (await handle.result()).status == "success"
        names.append(handle.id)
    assert [each[0] for each in stage.effects] == ["y", "x"]


@pytest.mark.clauses("UND-2")
@staged
async def test_the_undo_of_what_has_happened_is_never_refused_for_its_size(stage):
    undo = {"action": "note", "payload": {"name": "${{ output }}" * 2}}
    first = pay("a", action="note", to="x" * 500, undo=undo, after=["filler"])
    steps = pay("filler", action="note", to="y" * 300), first, pay("b", fails=True, after=["a"])
    owner = stage.owner(limits={"max_result_bytes": 2100})
    assert (await stage.finish(flow(*steps, rollback=True), owner=owner)).undone == ["a"]


@pytest.mark.clauses("OWN-2")
@staged
async def test_a_new_owner_counts_no_more_than_the_last_one_did(stage):
    steps = [
        pay("each", to="${{ item }}", for_each=["a", "b"], cost=1),
        pay("bad", fails=True, on_failure="skip", retry={"max_attempts": 2}),
        pay("own", undo={"action": "note", "payload": {"name": "${{ output }}"}}),
        pay("gate", approval={"message": "${{ steps.own.output }}?"}),
    ]
    handle = await stage.start(flow(*steps))
    await handle.idle()
    counted = root_of(handle).execution.scheduler.run.data_bytes
    assert counted * 0.8 < History(ID, await stage.store.read(ID)).data_bytes <= counted
