from helpdesk import actions, sql

from planpact.testing import Harness, check_action


def test_it_keeps_its_word(tmp_path):
    desk = str(tmp_path / "desk.db")
    check_action(
        actions,
        "ticket.create",
        environment={"desk": desk},
        probe=lambda: sql(desk, "SELECT title FROM tickets"),
    )


def test_a_lost_reply_is_retried_an_hour_later(tmp_path):
    with Harness(actions, environment={"desk": str(tmp_path / "desk.db")}) as harness:
        harness.inject("ticket.create", "hang", after=True)
        retry = {"max_attempts": 2, "backoff_ms": 3_600_000, "max_backoff_ms": 3_600_000}
        run = harness.run_step("ticket.create", {"title": "No power"}, retry=retry)
    assert (run.output, run.attempts) == ({"id": 1}, 2)
    assert run.result.duration_ms > 3_600_000
