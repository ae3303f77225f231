"""Each way for a run to go, with what the spec says of it. Nothing here reads the contract."""

import pytest

from planpact.kernel.interpreter import Commit
from planpact.scheduler import messages
from tests.building import PATHS, codes, plan, retrying, statuses, step, uid
from tests.scheduler.virtual import Act, Virtual, faulted_run

FOR_EVER = 10**9
OK, HANG, STUCK = Act(), Act(FOR_EVER), Act(FOR_EVER, stoppable=False)
ERROR, WARN, FATAL = (Act(code="X", severity=each) for each in ("error", "warn", "fatal"))
HALTED, SKIPPED, TIMEOUT = "EXECUTION_HALTED", "STEP_SKIPPED", "STEP_TIMEOUT"
UNRESOLVED = "DEPENDENCY_UNRESOLVED"
AFTER_THE_RESULT = {
    "success": [messages.Emit, messages.MarkPlan, messages.Release],
    "partial": [messages.Emit, messages.MarkPlan],
    "failure": [messages.Emit, messages.Release, messages.NotifyError],
}


def check_ending(run, status):
    """OUT-4 to OUT-6: in the journal, and in what the driver is told to do."""
    assert run.result.status == status
    assert [it.fields["action"] for it in run.entries if it.kind == "action"] == PATHS[status]
    stored = [type(it) is Commit and bool(it.result) for it in run.commands].index(True)
    later = [type(it) for it in run.commands[stored + 1 :] if getattr(it, "step", None) is None]
    assert later == [*AFTER_THE_RESULT[status], Commit, messages.Finish]


def three_steps(policy, attempts, listed=("X", TIMEOUT), last="skip", **options):
    """The second step does `attempts`, and the third depends on it."""
    steps = (
        step(1, "work"),
        step(2, "work", on_failure=policy, timeout_ms=20),
        step(3, "work", needs=[2], on_failure=last),
    )
    document = plan(
        *steps, retry_policy=retrying(*listed, attempts=2, backoff_ms=10), timeout_ms=999
    )
    run = Virtual(document, lambda number, n: attempts[n - 1] if number == 1 else OK, **options)
    run.run()
    return run


@pytest.mark.clauses("POL-1", "POL-2", "POL-3", "POL-5", "OUT-1")
@pytest.mark.clauses("OUT-2", "OUT-4", "OUT-5", "OUT-6", "EVT-1", "JRN-7")
@pytest.mark.parametrize(
    ("policy", "attempts", "status", "chain", "own_chain"),
    [
        ("halt", [OK], "success", [], []),
        ("retry", [ERROR, OK], "success", [], []),
        ("retry", [HANG, OK], "success", [], []),
        ("retry", [Act(40, stoppable=False), OK], "success", [], []),
        ("skip", [FATAL], "failure", ["X"], ["X"]),
        ("halt", [ERROR], "failure", [HALTED, "X"], ["X"]),
        ("halt", [HANG], "failure", [HALTED, TIMEOUT], [TIMEOUT]),
        ("halt", [WARN], "partial", ["X"], ["X"]),
        ("skip", [ERROR], "partial", [SKIPPED, "X"], [SKIPPED, "X"]),
        ("retry", [HANG, ERROR], "partial", ["X"], ["X"]),
        ("retry", [ERROR, HANG], "partial", [TIMEOUT], [TIMEOUT]),
        ("retry", [STUCK], "partial", [TIMEOUT], [TIMEOUT]),
    ],
)
def test_a_steps_attempts_decide_the_run(policy, attempts, status, chain, own_chain):
    run = three_steps(policy, attempts)
    second = run.result.steps[uid(2)]
    rest = {"success": ["succeeded"] * 2, "partial": ["failed", "skipped"]}
    assert statuses(run.result) == ["succeeded", *rest.get(status, ["failed", "cancelled"])]
    assert (codes(run.result.error), codes(second.error)) == (chain, own_chain)
    assert second.attempts == len(attempts)
    check_ending(run, status)


@pytest.mark.clauses("POL-6", "POL-7")
@pytest.mark.parametrize(
    ("last", "status", "chain"),
    [("skip", "partial", [SKIPPED, UNRESOLVED]), ("halt", "failure", [UNRESOLVED])],
)
def test_a_step_whose_dependency_failed_is_skipped(last, status, chain):
    run = three_steps("skip", [ERROR], last=last)
    third = run.result.steps[uid(3)]
    assert (third.status, third.attempts, codes(third.error)) == ("skipped", 0, chain)
    assert codes(run.result.error) == (chain if status == "failure" else [SKIPPED, "X"])
    check_ending(run, status)


@pytest.mark.clauses("OUT-3")
def test_a_skipped_step_lets_its_own_dependents_have_their_turn():
    steps = [step(n, "work", needs=[n - 1] if n else [], on_failure="skip") for n in range(3)]
    run = Virtual(plan(*steps), lambda *_: ERROR)
    assert (statuses(run.run()), codes(run.result.error)) == (
        ["failed", "skipped", "skipped"],
        [HALTED, SKIPPED, "X"],
    )
    check_ending(run, "failure")


@pytest.mark.clauses("RUN-7", "RUN-10")
@pytest.mark.parametrize(
    ("attempts", "cancel_ms", "error"),
    [([HANG], 10, []), ([HANG], 23, []), ([ERROR], 5, ["X"]), ([STUCK], 45, [TIMEOUT])],
    ids=["running", "stopping", "backoff", "draining"],
)
def test_a_cancel_stops_the_step_in_whatever_it_is_doing(attempts, cancel_ms, error):
    run = three_steps("retry", attempts, cancel_ms=cancel_ms)
    assert (statuses(run.result), codes(run.result.error)) == (
        ["succeeded", "cancelled", "cancelled"],
        [HALTED],
    )
    assert codes(run.result.steps[uid(2)].error) == error
    assert run.result.duration_ms <= cancel_ms + 5
    check_ending(run, "failure")


@pytest.mark.clauses("ERR-7", "OUT-6")
def test_a_refusal_and_a_fault_take_the_failure_path():
    refused = Virtual(plan(step(1, "absent")), None)
    assert codes(refused.run().error) == ["ACTION_NOT_FOUND"]
    check_ending(refused, "failure")
    faulted = faulted_run()
    assert (codes(faulted.result.error), statuses(faulted.result)) == (
        ["UNKNOWN_ERROR"],
        ["cancelled"],
    )
    check_ending(faulted, "failure")
