"""The fields of each document, at their bounds."""

import asyncio

import pytest

from planpact import ExecutionContext, PlanExecutor, StepError, load_plan
from tests.building import (
    ENVIRONMENT,
    codes,
    context,
    execute,
    flow,
    node,
    plan,
    run,
    step,
    uid,
)

GOOD = step(1, "echo")


def errors(executor, document):
    return {(it.code, it.path) for it in executor.validate(document) if it.severity == "error"}


def without(document, name):
    return {key: value for key, value in document.items() if key != name}


def bare_context(document):
    made = context(document)
    names = "plan", "execution_id", "started_at", "deadline_ms", "environment"
    return {name: getattr(made, name) for name in names}


@pytest.mark.clauses("DOC-1")
def test_a_time_or_a_duration_with_a_fraction_is_refused(executor):
    for document, path in (
        (plan(GOOD, created_at=1.5), "/created_at"),
        (plan(GOOD, timeout_ms=1.5), "/timeout_ms"),
        (plan(GOOD | {"timeout_ms": 1.5}), "/steps/0/timeout_ms"),
        (plan(GOOD, retry_policy={"backoff_ms": 1.5}), "/retry_policy/backoff_ms"),
    ):
        assert errors(executor, document) == {("INVALID_PAYLOAD", path)}
    refused = asyncio.run(execute(executor, plan(GOOD), started_at=1.5))
    assert [it["path"] for it in refused.error.context["problems"]] == ["/context/started_at"]


@pytest.mark.clauses("DOC-2")
def test_a_steps_id_is_a_uuid_of_version_4_with_one_of_four_variants(executor):
    def accepts(version, variant):
        name = f"00000000-0000-{version}000-{variant}000-000000000001"
        return not errors(executor, plan(GOOD | {"id": name}))

    assert [each for each in "0123456789abcdef" if accepts(each, "8")] == ["4"]
    assert [each for each in "0123456789abcdef" if accepts("4", each)] == [*"89ab"]


@pytest.mark.clauses("DOC-4", "DOC-5", "PLN-1")
def test_each_field_that_a_plan_or_a_step_needs_is_missed(executor):
    for make, first in (plan, GOOD), (flow, node("a", "echo")):
        whole = make(first)
        assert errors(executor, whole) == set()
        assert all(errors(executor, without(whole, name)) for name in whole)
        assert all(errors(executor, make(without(first, name))) for name in first)
    assert errors(executor, flow(node("a", "echo"), context_requirements=[])) == set()


@pytest.mark.clauses("DOC-4", "DOC-5", "PLN-2", "PLN-3")
@pytest.mark.parametrize(
    ("make", "good", "bad"),
    [
        (lambda it: plan(GOOD, name=it), ["x", "x" * 255], ["", "x" * 256]),
        (lambda it: plan(GOOD, context_requirements=it), [["a"]], [[], [1], "a"]),
        (lambda it: plan(GOOD | {"action": it}), ["x", "x" * 100], ["", "x" * 101]),
        (lambda it: plan(GOOD | {"payload": it}), [{}], [[], "a", None]),
        (lambda it: plan(GOOD | {"on_failure": it}), ["halt", "skip", "retry"], ["stop", None]),
        (lambda it: flow(node("a", "echo", on_failure=it)), ["halt", "skip"], ["retry"]),
        (lambda it: flow(node(it, "echo")), ["a", "Az_09-", "x" * 100], ["", "x" * 101, "é", "a."]),
    ],
)
def test_a_field_takes_what_is_within_its_bounds(actions, make, good, bad):
    for name in "x", "x" * 100:
        actions.register(name)(lambda payload: None)
    executor = PlanExecutor(actions=actions)
    assert [errors(executor, make(each)) for each in good] == [set()] * len(good)
    assert {executor.validate(make(each))[0].code for each in bad} == {"INVALID_PAYLOAD"}


@pytest.mark.clauses("DOC-4", "RUN-3")
def test_metadata_is_never_interpreted_and_nothing_is_cached(executor, calls):
    metadata = {"timeout_ms": 0, "steps": "${{ 1 / 0 }}"}
    document = plan(GOOD, step(2, "echo"), metadata=metadata)
    assert load_plan(document).estimated_duration_ms is None
    assert ([run(executor, document).status for _ in range(2)], calls) == (
        ["success"] * 2,
        [{}] * 4,
    )


@pytest.mark.clauses("DOC-7")
def test_a_version_1_context_needs_five_fields_and_the_rest_are_null(executor):
    document = plan(GOOD)
    result = asyncio.run(executor.execute(document, bare_context(document)))
    made = ExecutionContext(**bare_context(document))
    optional = "parent_execution_id", "user_id", "request_id", "correlation_context"
    assert (result.status, [getattr(made, name) for name in optional]) == ("success", [None] * 4)
    for name in bare_context(document):
        refused = asyncio.run(executor.execute(document, without(bare_context(document), name)))
        assert codes(refused.error) == ["INVALID_PAYLOAD"], name


@pytest.mark.clauses("DOC-9", "ERR-2")
def test_an_error_has_seven_fields_and_its_message_is_cut(actions):
    @actions.register("shout")
    async def shout(payload):
        raise StepError("C" * 50, "x" * 1001, context={"a": 1})

    error = run(PlanExecutor(actions=actions), plan(step(1, "shout"))).to_dict()["error"]
    cause = error["cause"]
    assert [len(each.pop("message")) <= 1000 for each in (error, cause)] == [True, True]
    assert cause == {
        "error_code": "C" * 50,
        "step_id": uid(1),
        "severity": "error",
        "recoverable": True,
        "cause": None,
        "context": {"a": 1},
    }
    assert (set(error), error["severity"], error["recoverable"]) == (set(cause), "fatal", False)


@pytest.mark.clauses("DOC-10")
@pytest.mark.parametrize(("inside", "outside"), [(2**64 - 1, 2**64), (-(2**63), -(2**63) - 1)])
def test_an_integer_is_kept_up_to_its_bound_and_refused_past_it(actions, inside, outside):
    actions.register("outside")(lambda payload: outside)
    executor = PlanExecutor(actions=actions)
    result = run(executor, plan(step(1, "echo", {"n": inside}), step(2, "outside")))
    assert (result.result_payload, codes(result.error)[1:]) == (
        {uid(1): {"n": inside}},
        ["INVALID_OUTPUT"],
    )
    assert errors(executor, plan(GOOD, metadata={"n": outside})) == {
        ("INVALID_PAYLOAD", "/metadata/n")
    }


@pytest.mark.clauses("DOC-11")
def test_step_ids_may_be_in_either_case_and_are_compared_as_written(executor):
    lower, upper = uid(0xABC), uid(0xABC).upper()
    document = plan(GOOD | {"id": lower}, GOOD | {"id": upper}, id=upper)
    result = asyncio.run(execute(executor, document, user_id="Zoë <z>", request_id="#7 of 9"))
    assert (result.plan_id, list(result.result_payload)) == (upper, [lower, upper])
    assert errors(executor, plan(GOOD | {"id": upper}, step(2, "echo", needs=[0xABC]))) == {
        ("DEPENDENCY_UNRESOLVED", "/steps/1/depends_on/0")
    }


@pytest.mark.clauses("ERR-1")
def test_each_refusal_is_fatal_and_a_skip_is_a_warning(executor):
    def error(document, **changes):
        found = asyncio.run(execute(executor, document, **changes)).error
        return found.error_code, found.severity

    assert [
        error(plan(GOOD), environment={}),
        error(plan()),
        error(plan(GOOD), deadline_ms=5),
        error(plan(step(1, "echo", needs=[2]))),
        error(plan(step(1, "absent"))),
        error(plan(GOOD, step(2, "fail", on_failure="skip"))),
    ] == [
        ("CONTEXT_MISSING", "fatal"),
        ("INVALID_PAYLOAD", "fatal"),
        ("DEADLINE_EXCEEDED", "fatal"),
        ("DEPENDENCY_UNRESOLVED", "fatal"),
        ("ACTION_NOT_FOUND", "fatal"),
        ("STEP_SKIPPED", "warn"),
    ]


@pytest.mark.clauses("ADM-10")
def test_each_check_reports_at_most_a_thousand_problems(executor):
    document = plan(*(step(n, "absent", needs=[5000]) for n in range(1001)))
    found = [each["code"] for each in run(executor, document).error.context["problems"]]
    assert found == ["DEPENDENCY_UNRESOLVED"] * 1000 + ["ACTION_NOT_FOUND"] * 1000


@pytest.mark.clauses("RUN-4")
def test_a_run_fills_no_default_into_the_callers_plan_or_context(executor):
    def documents():
        schema = {"properties": {"n": {"default": 1}}}
        document = flow(node("a", "echo", {"n": ["${{ inputs.n }}"]}), inputs=schema, retry={})
        given = {"execution_id": uid(1), "started_at": 1, "inputs": {}, "environment": {"a": [1]}}
        return [document, {"plan": document, **given}]

    given = documents()
    assert asyncio.run(executor.execute(*given)).result_payload == {"a": {"n": [1]}}
    assert given == documents()


@pytest.mark.clauses("PLN-4", "SUB-1")
def test_a_child_has_its_parents_secrets_environment_and_callers_details(actions, calls):
    @actions.register("look")
    async def look(payload, step):
        calls.append((payload["key"], dict(step.environment), step.execution_id))

    inner = flow(node("a", "look", {"key": "${{ secrets.KEY }}"}))
    document, executor = (
        plan(step(1, "execute_plan", {"plan": inner})),
        PlanExecutor(actions=actions),
    )
    details = {"user_id": "u", "request_id": "r", "correlation_context": {"trace": "t"}}
    made = ExecutionContext(**bare_context(document), secrets={"KEY": "hunter2"}, **details)
    assert asyncio.run(executor.execute(document, made)).status == "success"
    ((key, environment, child),) = calls
    assert (key, environment) == ("hunter2", ENVIRONMENT)
    stored = asyncio.run(executor.journal(child))[0]["body"]["context"]
    assert (details | {"parent_execution_id": made.execution_id}).items() <= stored.items()
