"""Each way for a version 2 run to go, with what the spec says of it. Nothing reads the contract."""

import pytest

from planpact.scheduler import messages
from tests.building import PATHS, codes, fates, flow, node, statuses, uid
from tests.scheduler.flows import outrunning
from tests.scheduler.test_paths import (
    ERROR,
    FATAL,
    HALTED,
    HANG,
    OK,
    SKIPPED,
    STUCK,
    TIMEOUT,
    UNRESOLVED,
    WARN,
    check_ending,
)
from tests.scheduler.virtual import STOP_MS, Act, Virtual

BAD = {"n": "${{ 1 / 0 }}"}
CHILD = {"plan": "child.yaml"}
LOST = Act(code="STEP_FAILED", lost=True)


def ran(document, acts=None, **options):
    """`acts` has each address's attempts. Any other attempt succeeds."""

    def act(address, attempt):
        return dict(enumerate((acts or {}).get(address, ()), 1)).get(attempt, OK)

    run = Virtual(document, act, **options)
    run.run()
    check_ending(run, run.result.status)
    return run


def then(name, **fields):
    return node("then", "work", depends_on=[name], **fields)


@pytest.mark.clauses("PLN-7", "FLW-2", "FLW-10")
def test_an_omitted_step_is_no_error_and_takes_its_dependents_with_it():
    join = node("join", "work", after=["a", "then"])
    result = ran(flow(node("a", "work", when="1 > 2"), then("a"), join)).result
    assert (result.status, statuses(result)) == ("success", ["omitted", "omitted", "succeeded"])
    assert (result.steps_executed, list(result.result_payload)) == (1, ["join"])


@pytest.mark.clauses("FLW-10")
def test_a_run_of_omitted_steps_succeeds_but_a_tolerated_one_then_leaves_no_progress():
    omitted = node("a", "work", when=False)
    assert ran(flow(omitted)).result.status == "success"
    result = ran(flow(omitted, node("b", "work", on_failure="skip")), {"b": [ERROR]}).result
    assert (result.status, codes(result.error)) == ("failure", [HALTED, SKIPPED, "X"])


@pytest.mark.clauses("FLW-1")
@pytest.mark.parametrize("slow", ["left", "right"])
@pytest.mark.parametrize(("link", "fate"), [("after", "succeeded"), ("depends_on", "omitted")])
def test_a_joins_fate_follows_from_its_parents_and_never_from_timing(slow, link, fate):
    document = flow(
        node("left", "work"),
        node("right", "work"),
        node("unwanted", "work", when="false", depends_on=["left"]),
        node("join", "work", **{link: ["unwanted", "right"]}),
    )
    run = ran(document, {slow: [Act(500)]})
    assert statuses(run.result) == ["succeeded", "succeeded", "omitted", fate]
    assert min(it.at for it in run.records("step") if it.fields["step"] == "join") == 1_000_500


@pytest.mark.clauses("FLW-2")
def test_an_omitted_dependency_wins_over_a_failed_one():
    steps = node("a", "work", on_failure="skip"), node("b", "work", when=False), node("c", "work")
    result = ran(flow(*steps, node("d", "work", depends_on=["a", "b"])), {"a": [ERROR]}).result
    assert (result.status, fates(result)["d"]) == ("partial", "omitted")


@pytest.mark.clauses("PLN-7", "EXP-7")
@pytest.mark.parametrize(
    "broken", [{"payload": BAD}, {"when": "1 / 0 > 1"}, {"for_each": "[1 / 0]"}]
)
def test_an_expression_that_fails_is_its_steps_error_and_is_never_retried(broken):
    def under(policy):
        step = node("a", "work", on_failure=policy, retry={"max_attempts": 3}) | broken
        return ran(flow(step, node("b", "work", after=["a"]))).result

    skipped, halted = under("skip"), under("halt")
    assert (skipped.status, statuses(skipped)) == ("partial", ["failed", "succeeded"])
    assert (halted.status, statuses(halted)) == ("failure", ["failed", "cancelled"])
    assert codes(skipped.error) == [SKIPPED, "EXPRESSION_ERROR"]
    assert codes(halted.error) == [HALTED, "EXPRESSION_ERROR"]
    assert skipped.steps["a"].attempts == halted.steps["a"].attempts == 0


@pytest.mark.clauses("PLN-7", "FLW-3", "FLW-4")
@pytest.mark.parametrize(
    ("policy", "acts", "items", "ended", "status"),
    [
        ("halt", [], [], ["succeeded", "succeeded"], "success"),
        ("halt", [OK, OK], ["succeeded"] * 2, ["succeeded", "succeeded"], "success"),
        ("skip", [OK, ERROR], ["succeeded", "failed"], ["partial", "succeeded"], "partial"),
        ("halt", [WARN, OK], ["failed", "succeeded"], ["partial", "succeeded"], "partial"),
        ("skip", [ERROR, ERROR], ["failed"] * 2, ["failed", "skipped"], "failure"),
        (
            "halt",
            [WARN, ERROR, OK],
            ["failed", "failed", "cancelled"],
            ["failed", "cancelled"],
            "failure",
        ),
    ],
)
def test_a_steps_items_decide_it(policy, acts, items, ended, status):
    each = node("a", "work", for_each=f"range({len(acts)})", on_failure=policy)
    document = flow(each, then("a", on_failure="skip"), max_parallel=1)
    result = ran(document, {f"a[{n}]": [act] for n, act in enumerate(acts)}).result
    step = result.steps["a"]
    assert (result.status, statuses(result)) == (status, ended)
    assert [(it.item, it.status) for it in step.items] == list(enumerate(items))
    outputs = [[f"a[{n}]", 1] if act is OK else None for n, act in enumerate(acts)]
    assert result.result_payload.get("a") == (None if ended[0] == "failed" else outputs)
    blamed = ERROR if ERROR in acts else WARN if WARN in acts else None
    assert (step.error and step.error.step_id) == (blamed and f"a[{acts.index(blamed)}]")


@pytest.mark.clauses("PLN-6", "FLW-10")
def test_a_partial_runs_errors_are_those_of_its_items_in_order():
    document = flow(node("a", "work", for_each=[0, 1, 2], on_failure="skip"))
    result = ran(document, {"a[0]": [Act(9, code="X")], "a[2]": [ERROR]}).result
    assert [each["step_id"] for each in result.error.context["errors"]] == ["a[0]", "a[2]"]
    assert (result.status, result.steps_executed, result.error.step_id) == ("partial", 0, "a[0]")


@pytest.mark.clauses("FLW-4")
def test_a_cancel_takes_a_step_with_its_items():
    document = flow(node("a", "work", for_each=[0, 1, 2]), max_parallel=1)
    step = ran(document, {"a[1]": [HANG]}, cancel_ms=9).result.steps["a"]
    assert (step.status, step.error, step.unanswered) == ("cancelled", None, True)
    assert [each.status for each in step.items] == ["succeeded", "cancelled", "cancelled"]


@pytest.mark.clauses("LIM-2")
def test_items_past_the_hosts_limit_are_fatal_and_none_starts():
    document = flow(node("a", "work", for_each="range(4)", on_failure="skip"), then("a"))
    assert ran(document, limits={"max_steps": 5}).result.status == "success"
    run = ran(document, limits={"max_steps": 4})
    assert (codes(run.result.error), run.starts) == (["RESOURCE_EXHAUSTED"], [])


@pytest.mark.clauses("FLW-1")
def test_steps_and_items_start_in_plan_order_as_slots_come_free():
    steps = node("a", "work", for_each=[0, 1, 2]), node("b", "work"), node("c", "work")
    run = ran(flow(*steps, max_parallel=2), {"a[0]": [Act(10)], "b": [Act(20)]})
    assert [(name, at) for name, _, at in run.starts] == [
        *(("a[0]", 0), ("a[1]", 0), ("a[2]", 1), ("b", 2), ("c", 10)),
    ]


@pytest.mark.clauses("PLN-3", "LIM-1")
def test_sixteen_run_at_once_unless_the_plan_or_the_host_says_otherwise():
    def at_once(**options):
        run = ran(flow(node("a", "work", for_each="range(40)")), **options)
        return sum(at == 0 for _, _, at in run.starts)

    assert (at_once(), at_once(limits={"max_parallel": 3})) == (16, 3)


@pytest.mark.clauses("FLW-1")
def test_a_backoff_and_a_child_hold_no_slot_and_a_retry_waits_for_one():
    flaky = node("a", "work", retry={"max_attempts": 2, "backoff_ms": 5})
    document = flow(node("child", "execute_plan", CHILD), flaky, node("b", "work"), max_parallel=1)
    run = ran(document, {"child": [Act(99)], "a": [ERROR], "b": [Act(20)]})
    assert run.starts == [("child", 1, 0), ("a", 1, 0), ("b", 1, 1), ("a", 2, 21)]


@pytest.mark.clauses("PLN-6", "FLW-5", "FLW-8")
@pytest.mark.parametrize(
    ("action", "listed", "first", "attempts", "unanswered"),
    [
        ("work", None, ERROR, 2, False),
        ("work", ["Y"], ERROR, 1, False),
        ("work", None, Act(code="INVALID_OUTPUT"), 1, False),
        ("look", None, HANG, 2, False),
        ("look", None, LOST, 2, False),
        ("work", None, HANG, 1, True),
        ("work", None, LOST, 1, True),
        ("work", [TIMEOUT], HANG, 2, True),
        ("work", ["STEP_FAILED"], LOST, 2, True),
    ],
)
def test_an_unanswered_attempt_is_repeated_only_if_that_is_safe_or_asked_for(
    action, listed, first, attempts, unanswered
):
    retry = {"max_attempts": 2} | ({"codes": listed} if listed else {})
    document = flow(
        node("a", action, timeout_ms=20, on_failure="skip"), node("b", "work"), retry=retry
    )
    result = ran(document, {"a": [first]}).result
    step = result.steps["a"]
    assert (step.attempts, step.unanswered) == (attempts, unanswered)
    assert result.status == ("success" if attempts == 2 else "partial")
    assert ("unanswered" in result.to_dict()["steps"]["a"]) == unanswered


@pytest.mark.clauses("FLW-5", "FLW-7")
@pytest.mark.parametrize(
    ("policy", "act", "chain", "after"),
    [
        ("halt", ERROR, [HALTED, "X"], "cancelled"),
        ("skip", ERROR, [SKIPPED, "X"], "succeeded"),
        ("halt", STUCK, [HALTED, TIMEOUT], "cancelled"),
        ("skip", STUCK, [SKIPPED, TIMEOUT], "succeeded"),
    ],
)
def test_on_failure_applies_once_the_retries_are_over(policy, act, chain, after):
    step = node("a", "look", timeout_ms=20, on_failure=policy, retry={"max_attempts": 2})
    result = ran(flow(step, node("b", "work", after=["a"])), {"a": [act, act]}).result
    assert (codes(result.error), statuses(result)) == (chain, ["failed", after])


@pytest.mark.clauses("FLW-6")
def test_jitter_takes_up_to_its_share_off_each_wait_and_differs_between_runs():
    retry = {"max_attempts": 2, "backoff_ms": 1000, "jitter": 0.25}
    document = flow(node("a", "work", for_each="range(50)", retry=retry))
    acts = {f"a[{n}]": [ERROR] for n in range(50)}
    runs = [ran(document, acts, execution_id=uid(n)).records("step") for n in (1, 1, 2)]
    first, again, other = (
        [it.fields["wait_ms"] for it in r if "wait_ms" in it.fields] for r in runs
    )
    assert 750 <= min(first) < 800 < 950 < max(first) <= 1000
    assert first == again != other


def halting(**options):
    """The first step fails at 10 ms, with one of every kind in flight or waiting."""
    steps = (
        node("bad", "work"),
        node("pay", "work", timeout_ms=100),
        node("read", "look"),
        node("child", "execute_plan", CHILD),
        node("flaky", "work", retry={"max_attempts": 9, "backoff_ms": 20}),
        node("later", "work", depends_on=["pay"]),
    )
    acts = {"bad": [Act(10, code="X")], "read": [HANG], "child": [HANG], "flaky": [ERROR]}
    acts["pay"] = options.pop("pay", [Act(50)])
    retry = {"max_attempts": 2, "codes": ["Y", TIMEOUT]}
    run = ran(flow(*steps, retry=retry, timeout_ms=options.pop("timeout_ms", 999)), acts, **options)
    assert (codes(run.result.error), run.result.error.step_id) == ([HALTED, "X"], "bad")
    assert statuses(run.result)[:1] + statuses(run.result)[2:] == ["failed", *["cancelled"] * 4]
    assert max(at for _, _, at in run.starts) == 0
    return run


@pytest.mark.clauses("FLW-9", "DEC-4", "TIM-1")
@pytest.mark.parametrize(
    ("options", "is_kept"), [({}, True), ({"cancel_ms": 12}, True), ({"timeout_ms": 12}, False)]
)
def test_an_output_that_outruns_its_stop_is_kept_unless_the_run_is_out_of_time(options, is_kept):
    result = outrunning(**options).result
    assert (result.steps["read"].status == "succeeded", result.duration_ms) == (is_kept, 14)


@pytest.mark.clauses("OUT-7", "FLW-8")
def test_a_run_that_ends_waits_for_an_attempt_that_had_timed_out():
    result = ran(flow(node("a", "work", timeout_ms=10)), {"a": [HANG]}, cancel_ms=12).result
    assert (result.steps["a"].status, result.steps["a"].unanswered) == ("cancelled", True)
    assert result.duration_ms == 10 + STOP_MS


@pytest.mark.clauses("FLW-9")
def test_a_halt_starts_nothing_stops_what_is_idempotent_and_lets_the_rest_finish():
    run = halting()
    assert (run.result.result_payload, run.result.duration_ms) == ({"pay": ["pay", 1]}, 50)
    told = [
        (type(it), it.step)
        for it in run.commands
        if type(it) in (messages.StopAttempt, messages.HaltChild)
    ]
    assert told == [(messages.StopAttempt, 2), (messages.HaltChild, 3)]


@pytest.mark.clauses("FLW-9")
@pytest.mark.parametrize(
    ("options", "status", "took_ms"),
    [
        ({"pay": [Act(50, code="Y")]}, "failed", 50),
        ({"pay": [Act(50, code="Z", severity="fatal")]}, "failed", 50),
        ({"pay": [HANG]}, "failed", 105),
        ({"cancel_ms": 30}, "cancelled", 35),
        ({"timeout_ms": 30}, "cancelled", 35),
    ],
)
def test_what_a_halt_lets_finish_is_not_retried_and_keeps_to_every_limit(options, status, took_ms):
    result = halting(**options).result
    assert (fates(result)["pay"], result.duration_ms) == (status, took_ms)


@pytest.mark.parametrize(
    ("step", "act", "status", "took_ms"),
    [
        (node("a", "look"), HANG, "cancelled", 15),
        (node("a", "execute_plan", CHILD), HANG, "cancelled", 15),
        (node("a", "execute_plan", CHILD), Act(12), "succeeded", 12),
    ],
)
def test_a_halt_waits_for_what_it_has_told_to_end(step, act, status, took_ms):
    result = ran(flow(step, node("bad", "work")), {"a": [act], "bad": [Act(10, code="X")]}).result
    assert (fates(result)["a"], result.duration_ms) == (status, took_ms)


def test_a_child_halts_with_its_parent():
    result = ran(flow(node("a", "work"), then("a")), {"a": [Act(50)]}, halt_ms=9).result
    assert (statuses(result), codes(result.error)) == (["succeeded", "cancelled"], [HALTED])


def test_a_partial_child_makes_a_partial_step_whose_dependents_run():
    result = ran(
        flow(node("a", "execute_plan", CHILD), then("a")), {"a": [Act(partial=True)]}
    ).result
    assert (result.status, statuses(result)) == ("partial", ["partial", "succeeded"])
    assert (codes(result.error), result.result_payload["a"]) == (
        ["CHILD_PARTIAL", SKIPPED],
        ["a", 1],
    )


@pytest.mark.clauses("EXP-8")
def test_outputs_are_null_where_they_reach_no_output_and_any_other_error_fails_the_run():
    steps = node("a", "work"), node("b", "work", when=False), node("c", "work", on_failure="skip")
    outputs = {name: f"${{{{ steps.{name}.output[1] }}}}" for name in "abc"}
    result = ran(flow(*steps, outputs=outputs), {"c": [ERROR]}).result
    assert (result.status, result.outputs) == ("partial", {"a": 1, "b": None, "c": None})
    result = ran(flow(*steps, outputs={"a": "${{ steps.a.output[2] }}"})).result
    assert (codes(result.error), result.outputs) == ([HALTED, "EXPRESSION_ERROR"], {})
    assert list(result.result_payload) == ["a", "c"]


def test_a_required_step_fails_the_run_when_a_tolerated_dependency_fails():
    result = ran(flow(node("a", "work", on_failure="skip"), then("a")), {"a": [ERROR]}).result
    assert (codes(result.error), statuses(result)) == ([UNRESOLVED], ["failed", "skipped"])
    assert codes(ran(flow(node("a", "work", on_failure="skip")), {"a": [FATAL]}).result.error) == [
        "X"
    ]


def test_turns_that_take_no_slot_still_let_the_clock_move():
    document = flow(node("a", "work", BAD, for_each="range(3000)", on_failure="skip"))
    run = ran(document, cancel_ms=0)
    assert {each.status for each in run.result.steps["a"].items} == {"failed", "cancelled"}


@pytest.mark.clauses("FIN-4", "FIN-5")
def test_a_finally_that_runs_out_of_time_is_stopped_before_the_partial_result_is_made():
    final = [node("slow", "work"), node("slower", "work", after=["slow"])]
    document = flow(node("a", "work"), timeout_ms=100, **{"finally": final})
    run = Virtual(document, lambda name, attempt: Act(1 if name == "a" else 6000))
    result = run.run()
    assert (result.status, codes(result.error)) == ("partial", ["FINALLY_TIMEOUT"])
    assert statuses(result) == ["succeeded", "succeeded", "cancelled"]
    actions = [each.fields["action"] for each in run.entries if each.kind == "action"]
    assert actions == ["halt_execution", *PATHS["partial"]]
