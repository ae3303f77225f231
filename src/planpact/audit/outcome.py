"""The result that a run's records amount to, beside the one that it gave."""

from decimal import Decimal
from typing import Any, NamedTuple

from planpact.audit.findings import Tally
from planpact.audit.links import Record
from planpact.audit.plan import CHILD, Plan
from planpact.audit.tracks import HAS_OUTPUT, Course, Track
from planpact.audit.values import (
    Derived,
    Values,
    agrees,
    derived,
    output_or_null,
    reported_error,
)
from planpact.contracts.model import Contract
from planpact.documents.problems import quote
from planpact.documents.values import same_value

_MARKS = ("abandoned", "unanswered")


class Ending(NamedTuple):
    course: Course
    contract: Contract
    transition: Record
    """That to its outcome."""
    cause: Any
    record: Record

    @property
    def result(self) -> Record:
        result: Record = self.record["body"]["result"]
        return result


def check_refusal(ending: Ending, tally: Tally) -> None:
    _check_identity(ending, tally)
    expected = {"steps_executed": 0, "result_payload": {}, "error": ending.cause}
    _compare(ending.result, expected, "ADM-1", tally)


def check_result(ending: Ending, plan: Plan, values: Values, spent: Decimal, tally: Tally) -> None:
    result, steps = ending.result, ending.course.steps.values()
    _check_identity(ending, tally)
    expected = {
        "steps_total": len(steps),
        "steps_executed": sum(each.state == "succeeded" for each in steps),
        "result_payload": {each.address: each.output for each in steps if each.state in HAS_OUTPUT},
    }
    _compare(result, expected, "DOC-8", tally)
    if ending.course.state == "partial":
        _check_partial_error(ending, tally)
    elif ending.course.state == "failure":
        _compare(result, {"error": _fatal_error(ending)}, "OUT-3", tally)
    if ("steps" in result) != (plan.version == 2):
        tally.find("PLN-6", f"the result is not that of a version {plan.version} plan")
    elif plan.version == 2:
        _check_steps(ending, tally)
        outputs = {} if ending.course.state == "failure" else values.of(plan.outputs)
        if values.is_wrong(outputs, same_value(outputs, result["outputs"])):
            tally.find("EXP-8", "the result's outputs are not what the plan gives")
        _check_cost(ending, plan, spent, tally)
        _check_rollback(ending, tally)


def _compare(result: Record, expected: Record, clause: str, tally: Tally) -> None:
    for key, value in expected.items():
        if not agrees(value, result.get(key)):
            tally.find(clause, f"the result's {key} is not what its records amount to")


def _check_identity(ending: Ending, tally: Tally) -> None:
    opened, result = ending.course.opened, ending.result
    expected = {
        "plan_id": opened["body"]["plan_id"],
        "execution_id": opened["execution_id"],
        "status": ending.record["status"],
    }
    _compare(result, expected, "DOC-8", tally)
    _compare(result, {"duration_ms": result["completed_at"] - opened["at"]}, "DOC-12", tally)
    if not ending.transition["at"] <= result["completed_at"] <= ending.record["at"]:
        tally.find("DOC-8", "the result's completed_at is not when the run ended")


def _check_partial_error(ending: Ending, tally: Tally) -> None:
    tolerated = (step for step in ending.course.steps.values() if step.is_tolerated)
    errors = [it.error for step in tolerated for it in step.items or [step] if it.is_tolerated]
    error = ending.result["error"] or {"context": {}}
    listed = error["context"].get("errors")
    if not (errors and isinstance(listed, list) and len(listed) == len(errors)):
        tally.find("OUT-2", f"the result does not list the {len(errors)} tolerated error(s)")
    elif not all(map(agrees, errors, listed)):
        tally.find("OUT-2", "the result's errors are not those that were tolerated")
    elif not agrees(Derived({k: v for k, v in listed[0].items() if k != "context"}), error):
        tally.find("OUT-2", "the result's error is not the first that was tolerated")


def _fatal_error(ending: Ending) -> Any:
    cause = ending.cause
    if cause is None and ending.transition["event"] == "recovered":
        return derived(ending.contract, "EXECUTION_HALTED", None, severity="fatal")
    cause = cause or next(filter(None, map(reported_error, ending.course.steps.values())), None)
    if cause is None or cause["severity"] == "fatal":
        return cause
    return derived(ending.contract, "EXECUTION_HALTED", cause["step_id"], cause, "fatal")


def _check_steps(ending: Ending, tally: Tally) -> None:
    told = ending.result["steps"]
    if list(told) != list(ending.course.steps):
        tally.find("PLN-6", "the result's steps are not the plan's")
        return
    for name, track in ending.course.steps.items():
        has_items = track.step is not None and "for_each" in track.step.fields
        items, listed = track.items or [], told[name].get("items")
        if (listed is not None) != has_items or len(listed or ()) != len(items):
            tally.find("PLN-6", f"the result does not list the items of step {name}")
        for each, entry in [(track, told[name]), *zip(items, listed or (), strict=False)]:
            if not agrees(_entry(each), entry):
                tally.find(
                    "PLN-6", f"the result misreports step {each.address}, which is {each.state}"
                )


def _entry(track: Track) -> Derived:
    parts = track.items or [track]
    entry = Derived(
        status=track.state,
        attempts=sum(each.attempts for each in parts),
        error=reported_error(track),
        **{mark: any(getattr(each, mark) for each in parts) or None for mark in _MARKS},
    )
    if track.owner:
        entry.update(item=track.item, output=output_or_null(track))
    return entry


def _check_cost(ending: Ending, plan: Plan, spent: Decimal, tally: Tally) -> None:
    """What descendants spent is in their own journals."""
    told, own = ending.result.get("cost", 0), float(spent)
    has_descendants = "undone" in ending.result or any(it.action == CHILD for it in plan.steps)
    if float(told) < own or (float(told) > own and not has_descendants):
        tally.find("BUD-1", f"the result's cost is {told}, but its steps reported {spent}")


def _check_rollback(ending: Ending, tally: Tally) -> None:
    result, course = ending.result, ending.course
    is_undone = ending.transition["event"] == "rolled_back"
    told: Record = ending.transition["body"] if is_undone else {"undone": None, "not_undone": None}
    _compare(result, told, "UND-4", tally)
    named = {*told["undone"], *(it["step"] for it in told["not_undone"])} if is_undone else set()
    reasons = {it["step"]: it["reason"] for it in told["not_undone"] or ()}
    tracks = {each.address: each for each in course.tracks()} if is_undone else {}
    for name in told["undone"] or ():
        track = tracks.get(name.partition("/")[0])
        if track is None or not ("/" in name or track.state in HAS_OUTPUT):
            tally.find("UND-4", f"{quote(name)} is said to be undone, but did not succeed")
    for track in tracks.values():
        action = track.step.action if track.step else CHILD
        has_effect = action != CHILD and course.opened["actions"][action].get("undo") != "needless"
        acted = track.items is None and (track.state == "succeeded" or track.unanswered)
        if has_effect and acted and track.address not in named:
            tally.find("UND-4", f"the rollback says nothing of step {track.address}")
        elif reasons.get(track.address) == "no_undo" and _has_undo(track, course):
            tally.find("UND-4", f"step {track.address} is said to have no undo, and has one")


def _has_undo(track: Track, course: Course) -> bool:
    step = track.step
    return bool(step and ("undo" in step.fields or "undo" in course.opened["actions"][step.action]))
