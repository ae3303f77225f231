"""Journals of runs whose actions have a limit over all runs: honest ones, and forged ones."""

import pytest

from planpact.audit import audit_journals
from tests.audit import forging
from tests.audit.forging import RETRY, audited, rehashed, withheld
from tests.building import flow, plan, step, uid
from tests.recovery.staging import ID, pay

FIRST, SECOND = uid(11), uid(12)


def scarce(name, **fields):
    return pay(name, action="scarce", **fields)


def limit(stage):
    stage.actions.register("scarce", max_parallel=1)(stage._act)


async def _behind_another_run(stage, document):
    limit(stage)
    await stage.start(flow(scarce("other", ms=300)), name=uid(2))
    return await stage.start(document)


async def _held(stage):
    document = flow(pay("first"), scarce("a", after=["first"]), timeout_ms=100)
    await (await _behind_another_run(stage, document)).result()


async def _version_1(stage):
    steps = step(11, "scarce", {"name": "a"}), step(12, "pay", {"name": "b"})
    await (await _behind_another_run(stage, plan(*steps))).result()


async def _retried(stage):
    limit(stage)
    await stage.finish(flow(scarce("a", fails=True, retry=RETRY)))


async def _approved(stage):
    limit(stage)
    handle = await stage.start(flow(scarce("a", approval=True)))
    await handle.idle()
    await stage.desk.approve(ID, "a", by="judge")
    await handle.result()


async def _halted(stage):
    steps = pay("slow", ms=50), pay("bad", fails=True, ms=5), scarce("a")
    await (await _behind_another_run(stage, flow(*steps))).result()


async def _interrupted(stage):
    limit(stage)
    await stage.start(flow(scarce("other", ms=300)), name=uid(2))
    await stage.crash(flow(scarce("a")), at_ms=100)
    await (await stage.resume()).result()


STORIES = {
    each.__name__[1:]: each
    for each in (_held, _version_1, _retried, _approved, _halted, _interrupted)
}


def real(story):
    return forging.family(story, STORIES)[-1]


def retries_early(it):
    again = [each for each in it if each.get("transition") == "request"][1]
    for each in it[it.index(again) :]:
        each["at"] -= 50
    return it


def is_blocked_by_a_request(it):
    return it.drop("hold_back a").change("end_request a", **{"from": "requesting"})


def starts_while_held_back(it):
    return it.drop("end_request a").change("start_when_ready a", **{"from": "held_back"})


def asks_before_its_approval(it):
    it.drop("ask a", "block", "approve a", "unblock")
    return it.change("request a", **{"from": "pending"})


def asks_in_a_failing_run(it):
    return it.move("request a", "let_finish slow").move("hold_back a", "let_finish slow")


def asks_before_its_dependency_ends(it):
    return it.move("request a", "succeed first")


def takes_the_turn_of_a_step_that_is_held_back(it):
    it.move(f"call {SECOND}", "block") if any(each["kind"] == "call" for each in it) else None
    return it.move(f"start {SECOND}", "block")


@pytest.mark.clauses("QUO-2")
@pytest.mark.parametrize("story", STORIES)
def test_a_real_run_has_no_finding_with_or_without_its_data(story):
    journal = real(story)
    assert (journal[0]["execution_id"], "request" in str(journal)) == (ID, True)
    for report in (*audit_journals([journal]), *audit_journals([withheld(journal)])):
        assert (report.findings, report.verdicts["conformance"]) == ([], "passed")


@pytest.mark.clauses("AUD-1")
@pytest.mark.parametrize(
    ("clause", "said", "story", "edit", "in_envelopes"),
    [
        ("POL-8", "50 ms early", "retried", retries_early, True),
        ("OWN-4", "more to do than wait", "held", is_blocked_by_a_request, True),
        ("JRN-5", "", "held", starts_while_held_back, True),
        ("APP-1", "", "approved", asks_before_its_approval, False),
        ("FLW-9", "in a run that is failing", "halted", asks_in_a_failing_run, True),
        ("RUN-1", "before a dependency", "held", asks_before_its_dependency_ends, False),
        ("RUN-2", "has the turn", "version_1", takes_the_turn_of_a_step_that_is_held_back, False),
    ],
)
def test_a_forgery_is_found_by_its_clause(clause, said, story, edit, in_envelopes):
    forged = rehashed(edit(real(story)))
    for records in [forged, withheld(forged)] if in_envelopes else [forged]:
        report = audited(records)
        assert any(it.clause == clause and said in str(it) for it in report.findings), (
            report.findings
        )
        assert report.verdicts["integrity"] == "passed"
