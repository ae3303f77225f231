"""What must hold of a simulation, judged from its journals and its effects alone."""

from collections import Counter, defaultdict
from decimal import Decimal

from planpact.audit import audit_journals
from planpact.generated.contract import CONTRACT
from tests.building import PATHS, actions_in
from tests.scheduler.replaying import REFERENCES
from tests.verifying import first_break

HAS_OUTPUT = ("succeeded", "partial")
STARTS = ("start", "start_when_ready", "retry", "resume_retry")


def check(simulation):
    for records in simulation.journals.values():
        check_journal(records)
        _starts_are_in_order(records)
        _keeps_its_budget(records, simulation.journals)
        _rollback_is_accounted_for(records)
    _no_effect_repeats(simulation)
    _no_effect_is_lost(simulation)
    for report in audit_journals(simulation.journals.values()):
        assert report.status == "valid", f"the auditor finds in {report.source}: {report.findings}"


def check_journal(records):
    _one_terminal_record(records)
    _follows_the_machines(records)
    _outcome_follows_from_the_steps(records)


def result_of(records):
    return next(each for each in records if each["kind"] == "result")["body"]["result"]


def _one_terminal_record(records):
    assert first_break(records) is None, "the chain is broken"
    kinds = [each["kind"] for each in records]
    assert (kinds.count("result"), kinds.count("seal"), kinds[-1]) == (1, 1, "seal"), (
        "not one ending"
    )
    assert all(map(CONTRACT.schema("record").accepts, records)), "a record breaks its schema"
    assert [it["at"] for it in records] == sorted(it["at"] for it in records), "time goes back"
    assert actions_in(records) == PATHS[records[-1]["status"]], "the lifecycle's actions are wrong"


def _follows_the_machines(records):
    subjects = {}
    for record in (each for each in records if each["kind"] == "transition"):
        key = record["machine"], record.get("step")
        subject = subjects[key] = subjects.get(key) or REFERENCES[key[0]].subject()
        assert subject.state == record["from"], "a transition starts from the wrong state"
        assert subject.trigger(record["event"], **record.get("facts", {}))
        assert (subject.taken[-1], subject.state) == (record["transition"], record["to"])
    for name, step in result_of(records)["steps"].items():
        assert subjects["step", name].state == step["status"], "the result is not the journal's"


def _outcome_follows_from_the_steps(records):
    result = result_of(records)
    ended = {each["status"] for each in result["steps"].values()}
    assert "UNKNOWN_ERROR" not in str(result), result["error"]
    assert ended, "the plan was refused"
    if result["status"] == "success":
        assert ended <= {"succeeded", "omitted"}, "green over a step that did not succeed"
    elif result["status"] == "partial":
        assert ended & {*HAS_OUTPUT}, "partial with no progress"
        assert ended - {"succeeded", "omitted"}
        assert "cancelled" not in ended
    else:
        assert ended - {"succeeded", "omitted"} or result["error"]["error_code"] != "STEP_FAILED"


def _starts_are_in_order(records):
    steps = {each["id"]: each for each in records[0]["body"]["plan"]["steps"]}
    final = result_of(records)["steps"]
    states, attempts, approved, is_failing = {}, Counter(), {}, False
    for record in (each for each in records if each["kind"] == "transition"):
        address = record.get("step")
        if address is None:
            is_failing |= record["to"] in ("halting", "rolling_back", "failure")
            continue
        step = steps[address.partition("[")[0]]
        if record["transition"] == "approve":
            approved[address] = record["payload_digest"]
        if record["transition"] in STARTS:
            attempts[address] += 1
            assert not is_failing, "an attempt starts in a run that is failing"
            assert record["attempt"] == attempts[address], "the count of attempts is lost"
            assert all(states[it] in HAS_OUTPUT for it in step.get("depends_on", ())), (
                "out of order"
            )
            assert all(states[it] == final[it]["status"] for it in step.get("after", ())), (
                "too early"
            )
            if step.get("approval"):
                assert approved.get(address) == record["payload_digest"], "it runs unapproved"
        if record["transition"] == "back_off":
            assert attempts[address] < step["retry"]["max_attempts"], "too many attempts"
        states[address] = record["to"]


def _keeps_its_budget(records, journals):
    def spent(journal):
        name = journal[0]["execution_id"]
        children = (
            it
            for it in journals.values()
            if it[0]["body"]["context"]["parent_execution_id"] == name
        )
        own = (Decimal(each["body"]["amount"]) for each in journal if each["kind"] == "cost")
        return sum(own) + sum(map(spent, children))

    total = spent(records)
    assert result_of(records).get("cost", 0) == total, "the cost is not what was reported"
    assert total <= records[0]["body"]["plan"].get("budget", total), "the budget is passed"


def _rollback_is_accounted_for(records):
    plan, result = records[0]["body"]["plan"], result_of(records)
    assert ("undone" in result) == (result["status"] == "failure" and plan.get("rollback", False))
    told = {*result.get("undone", ()), *(each["step"] for each in result.get("not_undone", ()))}
    actions = {each["id"]: each["action"] for each in plan["steps"]}
    for name, step in result["steps"].items() if "undone" in result else ():
        parts = (
            {f"{name}[{n}]": it for n, it in enumerate(step["items"])}
            if "items" in step
            else {name: step}
        )
        for address, part in parts.items() if actions[name] != "execute_plan" else ():
            if part["status"] == "succeeded" or part.get("unanswered"):
                assert address in told, "a rollback says nothing of an effect"


def _no_effect_repeats(simulation):
    """Each further effect of one call needs a person's word, or the undo of the last."""
    counts, keys = Counter(each[:2] for each in simulation.effects), defaultdict(set)
    names = defaultdict(set)
    for kind, name, key in simulation.effects:
        keys[kind, name].add(key)
        names[key].add((kind, name))
    assert all(len(each) == 1 for each in names.values()), "two calls share an idempotency key"
    for (kind, name), count in counts.items():
        if kind.startswith("un"):  # Each run's rollback may try it once.
            allowed = len(simulation.roots) + simulation.words[kind, name]
        else:
            undo = f"un{kind}", name
            allowed = (
                1
                + simulation.words[kind, name]
                + _undos_begun(simulation, name)
                + (undo in simulation.vouched)
            )
        made = len(keys[kind, name]) if kind.endswith("send") else count
        assert made <= allowed, f"{kind} {name} had its effect {made} times"


def _undos_begun(simulation, name):
    return sum(
        result_of(records)["steps"][step["id"]]["attempts"] > 0
        for records in simulation.journals.values()
        if "undoes" in records[0]["body"]
        for step in records[0]["body"]["plan"]["steps"]
        if step["payload"].get("payload", step["payload"])["name"] == name
    )


def _no_effect_is_lost(simulation):
    """A step that succeeded had its effect, and one that is undone had that of its undo."""
    latest, undone = {}, set()
    for kind, name, key in simulation.effects:
        assert key not in undone, f"{name} is made again with a key that was undone"
        if kind in ("unpay", "unsend"):
            undone.add(latest.get(name))
        elif kind in ("pay", "send"):
            latest[name] = key
    known = {each[:2] for each in simulation.effects} | simulation.vouched
    for records in simulation.journals.values():
        steps = {each["id"]: each for each in records[0]["body"]["plan"]["steps"]}
        calls = {
            each["step"]: each["body"]["payload"] for each in records if each["kind"] == "call"
        }
        for record in (
            it for it in records if it.get("to") == "succeeded" != it["from"] != "iterating"
        ):
            step = steps[record["step"].partition("[")[0]]
            payload, action = calls.get(record["step"], step["payload"]), step["action"]
            kind = f"un{action.removesuffix(':undo')}" if action.endswith(":undo") else action
            if action != "execute_plan":
                name = payload.get("payload", payload)["name"]
                assert (kind, name) in known, f"{kind} {name} succeeded with no effect"
