"""A handler's calls, in virtual time: what is refused, and what a crash or a failure then means."""

import pytest

from planpact import StepError
from tests.building import codes, flow, node
from tests.recovery.staging import ID, staged

PAY = ["pay", {"name": "ada"}]


def relaying(stage, call, then=None, budget=100, **declared):
    @stage.actions.register("relay", **declared)
    async def relay(payload, step):
        output = await step.call(*call)
        if then:
            raise StepError(then, "it broke")
        return output

    stage.actions.register("strict", payload_schema={"required": ["name"]})(stage._act)
    return flow(node("a", "relay", retry={"max_attempts": 2}), budget=budget)


async def phases(stage):
    return [each["phase"] for each in await stage.desk.journal(ID) if each["kind"] == "inner"]


@pytest.mark.clauses("INN-1")
@staged
async def test_a_call_is_recorded_and_then_made(stage):
    result = await stage.finish(relaying(stage, PAY))
    assert (result.result_payload, stage.effects) == ({"a": "ada"}, ["ada"])
    assert await phases(stage) == ["start", "saved", "end"]


@pytest.mark.clauses("INN-1", "INN-2", "INN-3")
@pytest.mark.parametrize(
    ("call", "options", "code", "said"),
    [
        (["nope", {}], {}, "ACTION_NOT_FOUND", "it is not registered"),
        (["pay:undo", {}], {}, "CALL_NOT_ALLOWED", "only a plan's step can run it"),
        (["strict", {}], {}, "INVALID_PAYLOAD", "name"),
        (PAY, {"idempotent": True}, "CALL_NOT_ALLOWED", "it is not idempotent"),
        (PAY, {"undo": False}, "CALL_NOT_ALLOWED", "it may have an effect"),
        (PAY, {"budget": 1}, "RESOURCE_EXHAUSTED", "would pass the budget of 1"),
    ],
)
@staged
async def test_a_call_that_is_refused_runs_nothing(stage, call, options, code, said):
    error = (await stage.finish(relaying(stage, call, **options))).steps["a"].error
    assert (codes(error), stage.effects, await phases(stage)) == ([code], [], [])
    assert said in error.message


@pytest.mark.clauses("INN-2")
@pytest.mark.parametrize(("action", "attempts"), [("pay", 1), ("send", 2)])
@staged
async def test_a_failure_after_a_call_is_retried_only_if_that_can_be_repeated(
    stage, action, attempts
):
    step = (await stage.finish(relaying(stage, [action, PAY[1]], then="BROKEN"))).steps["a"]
    assert (step.attempts, step.unanswered) == (attempts, attempts == 1)
    assert stage.effects == ["ada"] * attempts
