"""Conditions that can never hold, and steps that can never run."""

import pytest

from planpact import PlanExecutor, StepError
from tests.building import flow, node

HALTS = node("get", "fetch", {"id": "absent"})
TOLERATED = HALTS | {"on_failure": "skip"}
EACH = node("get", "fetch", {"id": "${{ item }}"}, for_each=["absent", "here"])
EACH_TOLERATED = EACH | {"on_failure": "skip"}
CHILD = node("get", "execute_plan", {"plan": flow(HALTS)}, on_failure="skip")
WARNS = node("get", "fetch", {"id": "stale"})
MODES = {"properties": {"mode": {"enum": ["fast", "slow"], "default": "fast"}}}


@pytest.fixture
def executor(actions):
    @actions.register("fetch")
    async def fetch(payload):
        if payload["id"] != "here":
            severity = "warn" if payload["id"] == "stale" else "error"
            raise StepError("NOT_FOUND", "there is none", severity=severity)
        return {}

    with PlanExecutor(actions=actions) as executor:
        yield executor


def branch(first, when):
    return flow(first, node("then", "echo", after=["get"], when=when), inputs=MODES)


def only_warning(executor, document):
    (problem,) = executor.validate(document)
    assert problem.severity == "warn"
    return problem


@pytest.mark.parametrize(
    ("first", "when", "said"),
    [
        (
            TOLERATED,
            "steps.get.error.error_code == 'NOT_FOUND'",
            "steps.get.error.cause.error_code",
        ),
        (TOLERATED, "default(steps.get.error.error_code, '') in ['NOT_FOUND']", "error.cause"),
        (TOLERATED, "startswith(steps.get.error.error_code, 'NOT_')", "error.cause.error_code"),
        (TOLERATED, "steps.get.error.error_code != 'STEP_SKIPPED'", "error.cause.error_code"),
        (TOLERATED, "steps.get.error.cause.error_code == 404", "a code is text"),
        (TOLERATED, "default(steps.get.error.cause.code, '') == 'NOT_FOUND'", "error_code"),
        (TOLERATED, "steps.get.error.severity == 'error'", "error.cause.severity"),
        (TOLERATED, "default(steps.get.error.context.status, 0) == 404", "error.cause.context"),
        (TOLERATED, "steps.get.status == 'skipped'", "write 'failed'"),
        (TOLERATED, "steps.get.status == 'cancelled'", "write 'failed'"),
        (TOLERATED, "steps.get.status == 'omitted'", "only a step with a when"),
        (TOLERATED, "steps.get.status == 'partial'", "only a child plan"),
        (TOLERATED, "steps.get.status in ['succeeded', 'faild']", 'Did you mean "failed"'),
        (TOLERATED, "inputs.mode in ['slow', 'fats']", 'Did you mean "fast"'),
        (TOLERATED, "inputs.mode == 'slow' and inputs.mode == 'fast'", "can never run"),
        (HALTS, "steps.get.status == 'failed'", 'Give "get" on_failure: skip'),
        (HALTS, "steps.get.status != 'succeeded'", "halts the plan"),
        (HALTS, "not steps.get.status == 'succeeded'", "halts the plan"),
        (HALTS, "steps.get.status in ['failed', 'skipped']", "halts the plan"),
        (HALTS, "steps.get.error != null", "halts the plan"),
        (HALTS, "default(steps.get.error.error_code, '') == 'NOT_FOUND'", "halts the plan"),
        (EACH, "steps.get.status == 'failed'", "halts the plan"),
        (EACH, "any(i.status == 'failed' for i in steps.get.items)", "halts the plan"),
        (EACH_TOLERATED, "'skipped' in [i.status for i in steps.get.items]", "write 'failed'"),
        (EACH_TOLERATED, "steps.get.items[0].error.error_code == 'NOT_FOUND'", "cause.error_code"),
        (CHILD, "steps.get.error.error_code == 'CHILD_FAILED'", "error.cause.error_code"),
        (CHILD, "steps.get.error.cause.error_code == 'NOT_FOUND'", "cause.cause.cause.error_code"),
    ],
)
def test_a_branch_that_never_runs_is_told_what_to_write(executor, first, when, said):
    problem = only_warning(executor, branch(first, when))
    assert (problem.path, said in str(problem)) == ("/steps/1/when", True), problem
    assert executor.run(branch(first, when)).steps["then"].status in ("omitted", "cancelled")


@pytest.mark.parametrize(
    ("first", "when"),
    [
        (TOLERATED, "steps.get.error.cause.error_code == 'NOT_FOUND'"),
        (TOLERATED, "steps.get.error.error_code == 'STEP_SKIPPED'"),
        (TOLERATED, "steps.get.status == 'failed' and steps.get.error != null"),
        (TOLERATED, "steps.get.status in ['failed', 'skipped']"),
        (TOLERATED, "steps.get.status == 'skipped' or steps.get.status == 'failed'"),
        (TOLERATED, "steps.get.status != 'succeeded'"),
        (HALTS | {"when": "inputs.mode == 'slow'"}, "steps.get.status != 'succeeded'"),
        (HALTS | {"payload": {"id": "here"}}, "steps.get.status == 'succeeded'"),
        (WARNS, "steps.get.error.severity == 'warn' and steps.get.error.error_code == 'NOT_FOUND'"),
        (EACH_TOLERATED, "steps.get.status == 'partial'"),
        (EACH_TOLERATED, "steps.get.items[0].error.cause.error_code == 'NOT_FOUND'"),
        (CHILD, "steps.get.error.cause.error_code == 'CHILD_FAILED'"),
        (CHILD, "steps.get.error.cause.cause.cause.error_code == 'NOT_FOUND'"),
    ],
)
def test_a_branch_that_runs_gets_no_warning(executor, first, when):
    assert executor.validate(branch(first, when)) == []
    assert executor.run(branch(first, when)).steps["then"].status == "succeeded"


REASON = "${{ default(steps.get.error.message, 'none') }}"
FAILED_ITEMS = "[i for i in steps.get.items if i.status == 'failed']"
MIDDLE = node("middle", "echo", depends_on=["get"], on_failure="skip")


@pytest.mark.parametrize(
    ("document", "path", "said"),
    [
        (flow(HALTS, outputs={"why": REASON}), "/outputs/why", "halts the plan"),
        (
            flow(TOLERATED, node("b", "echo", {"why": REASON}, on_failure="skip")),
            "/steps/1/payload/why",
            'List "get" in after',
        ),
        (
            flow(
                TOLERATED,
                MIDDLE,
                branch(HALTS, "steps.get.status == 'failed'")["steps"][1]
                | {"depends_on": ["middle"], "on_failure": "skip"},
            ),
            "/steps/2/when",
            'only if "get" has an output',
        ),
        (
            flow(
                EACH_TOLERATED,
                node(
                    "b",
                    "echo",
                    {"c": "${{ item.error.error_code == 'NOT_FOUND' }}"},
                    for_each=FAILED_ITEMS,
                    after=["get"],
                ),
            ),
            "/steps/1/payload/c",
            "cause.error_code",
        ),
        (
            flow(node("a", "execute_plan", {"plan": branch(HALTS, "steps.get.error != null")})),
            "/steps/0/payload/plan/steps/1/when",
            "halts the plan",
        ),
    ],
)
def test_it_is_found_in_payloads_outputs_items_and_children(executor, document, path, said):
    problem = only_warning(executor, document)
    assert (problem.path, said in str(problem)) == (path, True), problem


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("inputs.mode == 'fast'", "inputs.mode == 'slow'"),
        ("inputs.mode == 'fast'", "inputs['mode'] != 'fast'"),
        ("len(inputs.mode) > 1", "len(inputs.mode) <= 1"),
        ("startswith(inputs.mode, 'f')", "not startswith(inputs.mode, 'f')"),
    ],
)
def test_a_step_that_needs_both_of_two_branches_never_runs(executor, one, other):
    def joined(how):
        ends = node("a", "echo", when=one), node("b", "echo", when=other)
        return flow(*ends, node("join", "echo", **{how: ["a", "b"]}), inputs=MODES)

    problem = only_warning(executor, joined("depends_on"))
    assert (problem.code, problem.path) == ("NEVER_RUNS", "/steps/2")
    assert executor.run(joined("depends_on")).steps["join"].status == "omitted"
    assert executor.validate(joined("after")) == []
