"""Which errors are taken: by a `catches`, by a `first_of` or by a durable handler."""

from collections.abc import Iterator

from planpact.audit.links import Record
from planpact.audit.plan import Document, Plan, Step
from planpact.audit.tracks import RunTrack, Track


def policy_for(
    track: Track, step: Step, record: Record, plan: Plan, course: RunTrack
) -> tuple[str, str]:
    """The clause that settles the record's fact `policy`, and its value."""
    error = record.get("body", {}).get("error")
    if record["facts"].get("still_running"):
        error = track.error
    if error and not course.is_failing and (clause := _taken_by(track, step, error, record, plan)):
        return clause, "catch"
    if record["facts"].get("dependencies_succeeded") is False and step.id in plan.race_of:
        return "RAC-2", "skip"
    if record["facts"].get("policy") == "catch":
        return "CAT-2", step.on_failure
    return "FIN-3" if step.is_final else "POL-2", step.on_failure


def _taken_by(track: Track, step: Step, error: Document, record: Record, plan: Plan) -> str | None:
    is_fatal = error["severity"] == "fatal"
    if track.role == "calls":
        return "DUR-2"
    if not is_fatal and step.id in plan.race_of:
        return "RAC-2"
    # A person who says that it failed has answered.
    is_unanswered = "unanswered" in record or (
        _is_unanswered(track) and track.doing != "resolution"
    )
    catchers = plan.catchers.get(step.id, ())
    return "CAT-1" if any(_takes(each, error, is_unanswered) for each in catchers) else None


def has_error_to_take(catches: Document, course: RunTrack) -> bool:
    """Whether the step that has this `catches` is to run (CAT-4)."""
    caught = _caught_in(course.steps[catches["step"]])
    return any(_takes(catches, each.error, _is_unanswered(each)) for each in caught)


def _caught_in(track: Track) -> Iterator[Track]:
    """Those whose own errors left the step caught."""
    if track.status == "caught" and track.event == "items_ended":
        for each in track.parts:
            yield from _caught_in(each)
    elif track.status == "caught":
        yield track


def _is_unanswered(track: Track) -> bool:
    return track.unanswered or (track.makes == "calls" and track.unanswered_parts > 0)


def _takes(catches: Document, error: Document, is_unanswered: bool) -> bool:
    if codes := catches.get("codes"):
        return error["error_code"] in codes
    return error["severity"] != "fatal" and not is_unanswered
