"""A run that waits while its actions' schemas change."""

import asyncio

import pydantic
import pytest

from planpact import Actions, ExecutionWaiting, PlanExecutor, UsageError
from planpact.audit import audit_journals
from tests.building import flow, node

pytestmark = pytest.mark.clauses("OWN-3")


def holding(**properties):
    return {"type": "object", "properties": properties, "additionalProperties": False}


CENTS = holding(cents={"type": "integer"})
POSITIVE = holding(cents={"type": "integer", "minimum": 1})
TEXT = holding(cents={"type": "string"})
WIDER = holding(cents={"type": "integer"}, note={"type": "string"})
READ = {"cents": "${{ steps.first.output.cents }}"}


def actions(**changes):
    made = Actions()
    for name in "quote", "pay", "refund":
        options = {"payload_schema": CENTS, "output_schema": CENTS, "undo": lambda *_: None}
        options |= changes.get(name, {})
        handler = options.pop("handler", lambda payload: payload)
        made.register(name, **options)(handler)
    return made


def gated(*steps, **fields):
    """The steps named `later` start only after an approval."""
    gate = node("gate", "quote", approval=True, after=[it["id"] for it in steps[:1]])
    later = [it | {"after": ["gate"]} if it["id"] == "later" else it for it in steps]
    return flow(*later, gate, **fields)


@pytest.fixture
def upgraded(tmp_path):
    """Runs a plan until it waits; then approves, and resumes it with the changed actions."""

    async def resumed(status, changes):
        async with PlanExecutor(actions=actions(**changes), store=tmp_path / "s.db") as executor:
            name = status.execution_id
            for each in status.waiting:
                await executor.approve(name, each.step, by="ada")
            before = await executor.journal(name)
            try:
                handle = await executor.resume(name)
            except UsageError:
                assert await executor.journal(name) == before
                raise
            result = await handle.result()
            (report,) = audit_journals([await executor.journal(name)])
            assert report.findings == []
            return result

    def run(document, **changes):
        executor = PlanExecutor(actions=actions(), store=tmp_path / "s.db")
        with executor, pytest.raises(ExecutionWaiting) as waiting:
            executor.run(document)
        return asyncio.run(resumed(waiting.value.status, changes))

    return run


@pytest.mark.parametrize("schema", [WIDER, POSITIVE, True])
@pytest.mark.parametrize("rollback", [False, True])
def test_a_run_that_fits_the_new_schemas_goes_on(upgraded, schema, rollback):
    document = gated(node("first", "pay", {"cents": 5}), node("later", "pay", READ))
    changes = {"payload_schema": schema, "output_schema": schema}
    result = upgraded(document | {"rollback": rollback}, pay=changes)
    assert (result.status, result.result_payload["later"]) == ("success", {"cents": 5})


def test_a_payload_that_nothing_will_read_again_need_not_fit(upgraded):
    document = gated(node("first", "pay", {"cents": -5}), node("later", "pay", {"cents": 5}))
    assert upgraded(document, pay={"payload_schema": POSITIVE}).status == "success"


def test_the_output_of_an_action_that_is_no_longer_needed_stays_as_recorded(upgraded):
    document = gated(node("first", "refund", {"cents": 5}), node("later", "pay", READ))
    result = upgraded(document, refund={"output_schema": TEXT}, pay={"payload_schema": WIDER})
    assert result.result_payload["later"] == {"cents": 5}


class Renamed(pydantic.BaseModel):
    amount: int = 0


def renamed(payload: Renamed):
    return {"cents": payload.amount}


FIRST = node("first", "quote", {"cents": -5})
PAID = node("first", "pay", {"cents": -5})
OWN_UNDO = FIRST | {"undo": {"action": "pay", "payload": {"cents": "${{ output.cents }}"}}}
CHILD = {"plan": flow(node("inner", "pay", {"cents": -5}))}


@pytest.mark.parametrize(
    ("document", "changes", "said"),
    [
        (
            gated(FIRST, node("later", "pay", {"cents": -5})),
            {"payload_schema": POSITIVE},
            "step later: /payload/cents: pay: must be at least 1, found -5",
        ),
        (
            flow(FIRST, node("asked", "pay", READ, approval=True)),
            {"payload_schema": POSITIVE},
            "step asked: /payload/cents: pay: must be at least 1, found -5",
        ),
        (
            flow(node("each", "pay", {"cents": "${{ item }}"}, for_each=[5, -5], approval=True)),
            {"payload_schema": POSITIVE},
            r"does not fit: step each\[1\]: /payload/cents",
        ),
        (
            gated(FIRST, node("later", "pay", READ)),
            {"payload_schema": TEXT},
            "step later: /payload/cents: .*expected a string",
        ),
        (
            gated(PAID, node("later", "pay")),
            {"output_schema": POSITIVE},
            "changed its output schema.*step first: /output/cents: must be at least 1",
        ),
        (
            gated(FIRST, node("later", "pay"), outputs={"it": "${{ steps.later.output.cents }}"}),
            {"output_schema": holding(total=True)},
            "/outputs/it: .*cents",
        ),
        (gated(PAID, rollback=True), {"payload_schema": POSITIVE}, "step first: /payload/cents"),
        (
            gated(OWN_UNDO, rollback=True),
            {"payload_schema": POSITIVE},
            "first: /undo/payload/cents",
        ),
        (
            gated(FIRST, node("later", "execute_plan", CHILD)),
            {"payload_schema": POSITIVE},
            "step later: /payload/plan/steps/0/payload/cents",
        ),
        (
            gated(FIRST, node("later", "pay", READ)),
            {"payload_schema": POSITIVE},
            "step later: /payload/cents: pay: must be at least 1, found -5",
        ),
        (
            gated(FIRST, node("later", "pay", {"cents": "${{ item }}"}, for_each=[1, -1])),
            {"payload_schema": POSITIVE},
            r"does not fit: step later\[1\]: /payload/cents",
        ),
        (
            flow(node("asked", "pay", {"cents": 5}, approval=True)),
            {"handler": renamed, "payload_schema": None},
            'step asked: /payload/cents: pay: unknown field "cents", which will be ignored',
        ),
        (
            gated(FIRST, node("later", "pay", READ)),
            {"handler": renamed, "payload_schema": None},
            'step later: /payload/cents: pay: unknown field "cents"',
        ),
        (gated(FIRST, node("later", "pay")), {"idempotent": True}, "changed its idempotence"),
        (gated(FIRST, node("later", "pay")), {"undo": None}, "changed its undo"),
    ],
)
def test_a_run_that_does_not_fit_is_refused_with_the_place(upgraded, document, changes, said):
    with pytest.raises(UsageError, match=said):
        upgraded(document, pay=changes)
