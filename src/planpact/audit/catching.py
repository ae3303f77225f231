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
    is_taken = any(_takes(it, error["error_code"], is_fatal or is_unanswered) for it in catchers)
    return "CAT-1" if is_taken else None


def has_error_to_take(catches: Document, course: RunTrack) -> bool:
    """Whether the step that has this `catches` is to run (CAT-4)."""
    return any(_takes(catches, *each) for each in _caught_in(course.steps[catches["step"]]))


def errors_to_inherit(track: Track) -> list[Document] | None:
    """What a redrive must list in `caught`, if it keeps this step caught (RDR-3)."""
    if track.makes not in ("items", "rounds") and not track.inherited_errors:
        return None
    return [{"error_code": code, "grave": it} for code, it in sorted(set(_caught_in(track)))]


def _caught_in(track: Track) -> Iterator[tuple[str, bool]]:
    """The code of each error that left the step caught, and whether it is grave."""
    if track.inherited_errors:
        yield from ((each["error_code"], each["grave"]) for each in track.inherited_errors)
    elif track.status == "caught" and track.event == "items_ended":
        for each in track.parts:
            yield from _caught_in(each)
    elif track.status == "caught":
        yield track.error["error_code"], track.error["severity"] == "fatal" or _is_unanswered(track)


def _is_unanswered(track: Track) -> bool:
    return track.unanswered or (track.makes == "calls" and track.unanswered_parts > 0)


def _takes(catches: Document, code: str, is_grave: bool) -> bool:
    """A grave error is fatal or unanswered. It has to be named."""
    return code in codes if (codes := catches.get("codes")) else not is_grave
