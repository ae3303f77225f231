import pytest

from planpact.generated.models import Retry
from planpact.scheduler import messages
from planpact.scheduler.steps import backoff_ms
from tests.building import codes, plan, retrying, statuses, step, uid
from tests.scheduler.virtual import START, STOP_MS, Act, Virtual

FOR_EVER = 10**9
RETRY = step(1, "work", on_failure="retry")


def always(**act):
    return lambda step, attempt: Act(**act)


@pytest.mark.clauses("POL-8")
def test_waits_grow_to_their_cap_and_none_follows_the_last_attempt():
    policy = retrying("X", attempts=5, backoff_ms=100, backoff_multiplier=3, max_backoff_ms=1000)
    run = Virtual(plan(RETRY, retry_policy=policy), always(takes_ms=0, code="X"))
    assert run.run().duration_ms == 2300
    assert [at for _, _, at in run.starts] == [0, 100, 400, 1300, 2300]


@pytest.mark.clauses("POL-8")
@pytest.mark.parametrize(("first_ms", "wait_ms"), [(1, 60_000), (0, 0)])
@pytest.mark.parametrize("multiplier", [2.0, 1e308])
def test_a_wait_never_overflows(first_ms, wait_ms, multiplier):
    policy = Retry(backoff_ms=first_ms, backoff_multiplier=multiplier)
    assert backoff_ms(policy, 10**6) == wait_ms


@pytest.mark.clauses("POL-8")
def test_a_wait_is_rounded_to_the_nearest_millisecond():
    policy = Retry(backoff_ms=10, backoff_multiplier=1.14)
    assert [backoff_ms(policy, attempt) for attempt in (1, 2, 3)] == [10, 11, 13]


@pytest.mark.clauses("POL-10")
@pytest.mark.parametrize(("asked_ms", "wait_ms"), [(5, 100), (700, 700), (70_000, 70_000)])
def test_a_handler_can_lengthen_a_wait_but_not_shorten_it(asked_ms, wait_ms):
    document = plan(RETRY, retry_policy=retrying("X", attempts=2, backoff_ms=100))
    run = Virtual(document, always(takes_ms=0, code="X", retry_after_ms=asked_ms))
    assert run.run().duration_ms == wait_ms


@pytest.mark.clauses("ERR-1", "TIM-3", "TIM-4", "TIM-5")
@pytest.mark.parametrize(
    ("step_ms", "plan_ms", "deadline_ms", "code"),
    [
        (99, 100, 100, "STEP_TIMEOUT"),
        (100, 100, 100, "PLAN_TIMEOUT"),
        (None, 100, 200, "PLAN_TIMEOUT"),
        (100, 200, 100, "DEADLINE_EXCEEDED"),
        (200, 101, 100, "DEADLINE_EXCEEDED"),
    ],
)
def test_the_earliest_limit_wins_and_on_a_tie_the_plans_then_the_deadlines(
    step_ms, plan_ms, deadline_ms, code
):
    document = plan(step(1, "work", timeout_ms=step_ms), timeout_ms=plan_ms)
    result = Virtual(document, always(takes_ms=FOR_EVER), deadline_ms=deadline_ms).run()
    assert (codes(result.error), result.error.severity) == ([code], "fatal")
    assert result.error.step_id == uid(1)
    assert statuses(result) == ["failed" if code == "STEP_TIMEOUT" else "cancelled"]


@pytest.mark.clauses("TIM-1")
@pytest.mark.parametrize(("takes_ms", "status"), [(99, "success"), (100, "failure")])
def test_a_result_counts_only_before_its_timeout(takes_ms, status):
    run = Virtual(plan(step(1, "work", timeout_ms=100)), always(takes_ms=takes_ms))
    assert run.run().status == status


@pytest.mark.parametrize(("ended_ms", "code"), [(10, None), (70, "STEP_TIMEOUT")])
def test_a_result_heard_late_is_judged_by_when_it_ended(ended_ms, code):
    run = Virtual(plan(step(1, "work", timeout_ms=50), timeout_ms=100), always())
    run.scheduler.handle(messages.Submitted(START, has_slot=True))
    run.scheduler.handle(messages.AttemptBegan(START, 0, 1))
    output = messages.Output(1, 1)
    ended = messages.AttemptEnded(START + 500, 0, 1, output, ended_at=START + ended_ms)
    assert codes(run.scheduler.handle(ended)[-1].result.error) == ([code] if code else [])


@pytest.mark.clauses("TIM-2")
def test_a_steps_timeout_applies_to_each_attempt():
    document = plan(
        step(1, "work", on_failure="retry", timeout_ms=100), retry_policy=retrying("STEP_TIMEOUT")
    )
    run = Virtual(document, lambda _, attempt: Act(FOR_EVER if attempt < 3 else 99))
    assert run.run().result_payload == {uid(1): [0, 3]}


@pytest.mark.clauses("RUN-7", "TIM-4")
@pytest.mark.parametrize(
    ("limits", "code"),
    [({"deadline_ms": 10**7}, "PLAN_TIMEOUT"), ({"deadline_ms": 400}, "DEADLINE_EXCEEDED")],
)
def test_a_limit_cuts_a_backoff_short(limits, code):
    document = plan(RETRY, retry_policy=retrying("X", backoff_ms=50_000), timeout_ms=500)
    result = Virtual(document, always(code="X"), **limits).run()
    assert (codes(result.error), result.duration_ms) == ([code], min(500, limits["deadline_ms"]))
    assert (statuses(result), codes(result.steps[uid(1)].error)) == (["cancelled"], ["X"])


@pytest.mark.clauses("DOC-12", "ADM-14", "TIM-4")
def test_the_plans_timeout_counts_from_leaving_the_queue():
    run = Virtual(plan(step(1, "work"), timeout_ms=100), always(takes_ms=99), queued_ms=5000)
    assert (run.run().status, run.result.duration_ms) == ("success", 5099)


@pytest.mark.clauses("ADM-14")
def test_the_deadline_ends_a_wait_in_the_queue():
    run = Virtual(plan(step(1, "work"), timeout_ms=100), always(), deadline_ms=200, queued_ms=5000)
    assert (codes(run.run().error), run.starts) == (["DEADLINE_EXCEEDED"], [])


@pytest.mark.clauses("POL-11")
@pytest.mark.parametrize(("hangs_ms", "starts"), [(250, [0, 250]), (FOR_EVER, [0])])
def test_a_retry_waits_for_an_abandoned_attempt_as_long_as_the_rest_were_allowed(hangs_ms, starts):
    document = plan(
        step(1, "work", on_failure="retry", timeout_ms=100), retry_policy=retrying("STEP_TIMEOUT")
    )
    run = Virtual(document, lambda _, n: Act(hangs_ms if n == 1 else 1, stoppable=False))
    result = run.run()
    assert [at for _, _, at in run.starts] == starts
    assert result.steps[uid(1)].abandoned
    assert result.duration_ms == (251 if len(starts) == 2 else 100 + STOP_MS + 200)


@pytest.mark.clauses("JRN-6")
def test_the_result_of_a_failure_waits_until_the_attempt_has_stopped():
    run = Virtual(plan(step(1, "work")), always(takes_ms=FOR_EVER), cancel_ms=10)
    assert run.run().duration_ms == 10 + STOP_MS
    order = [each.fields.get("action") or each.fields.get("transition") for each in run.entries]
    assert order.index("halt_execution") + 1 == order.index("finish_cancelling")
    assert order.index("finish_cancelling") + 1 == order.index("capture_failure_context")
