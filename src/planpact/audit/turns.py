"""Whether a step had its turn when it should, and whether that went as its plan says."""

import heapq
from typing import Any

from planpact.audit.findings import Tally
from planpact.audit.links import Record
from planpact.audit.plan import CHILD, Field, Plan, Step
from planpact.audit.tracks import HAS_OUTPUT, Course, Track
from planpact.audit.values import NO_VALUE, Values
from planpact.documents.problems import quote
from planpact.documents.subschemas import digest
from planpact.documents.values import same_value

_ALWAYS = Field(True)
_OF_A_CALL = ("turn_came", "approval_needed", "reused", "doubt_inherited", "rejected")


class Turns:
    def __init__(self, plan: Plan, course: Course, values: Values, tally: Tally) -> None:
        self._plan, self._course, self._values, self._tally = plan, course, values, tally
        self._waits_for = [len({*step.needs, *step.after}) for step in plan.steps]
        self._dependents: dict[str, list[int]] = {}
        for step in plan.steps:
            for name in {*step.needs, *step.after}:
                self._dependents.setdefault(name, []).append(step.position)
        self._ready = [position for position, count in enumerate(self._waits_for) if not count]
        """A heap of the steps that may be due a first turn, or whose items may."""

    def note_end(self, step: Step) -> None:
        for position in self._dependents.get(step.id, ()):
            self._waits_for[position] -= 1
            if not self._waits_for[position]:
                heapq.heappush(self._ready, position)

    def check_first(self, track: Track, step: Step, record: Record) -> None:
        if self._waits_for[step.position]:
            self._tally.find("RUN-1", f"step {step.id} has its turn before a dependency has ended")
            return
        self._check_order(track, step)
        if track.owner or self._goes_on_to_its_call(track, step, record):
            self._check_call(track, step, record)

    def _check_order(self, track: Track, step: Step) -> None:
        while self._ready and self._ready[0] < step.position:
            first = self._plan.steps[self._ready[0]]
            if self._is_due(first):
                clause = "RUN-2" if self._plan.version == 1 else "FLW-1"
                self._tally.find(clause, f"step {track.address} has its turn before {first.id}")
            heapq.heappop(self._ready)

    def _is_due(self, step: Step) -> bool:
        """The host may hold a child plan back, and let others pass it."""
        track = self._course.steps[step.id]
        if track.state == "pending":
            return step.action != CHILD or "for_each" in step.fields
        return step.action != CHILD and len(track.items or ()) < len(track.listed)

    def _goes_on_to_its_call(self, track: Track, step: Step, record: Record) -> bool:
        event, facts = record["event"], record.get("facts", {})
        states = {self._course.steps[name].state for name in step.needs}
        if "omitted" in states or facts.get("by") == "dependency":
            if "omitted" not in states or facts.get("by") != "dependency":
                self._find("FLW-2", track, "is omitted exactly if a dependency is")
            return False
        is_blocked = not states <= {*HAS_OUTPUT}
        if is_blocked or facts.get("dependencies_succeeded") is False:
            if is_blocked != (facts.get("dependencies_succeeded") is False):
                said = "has a" if is_blocked else "has no"
                self._find("POL-6", track, f"{said} dependency that did not succeed")
            return False
        when = self._values.of(step.fields.get("when", _ALWAYS), track)
        if when is not True or event == "ruled_out":
            holds = event == "ruled_out" if when is False else _fails(when, bool, record)
            if self._values.is_wrong(when, holds or _is_exhausted(record)):
                said = f"is {quote(when)}" if isinstance(when, bool) else "fails"
                self._find("FLW-2", track, f"has a condition that {said}")
            return False
        if "for_each" in step.fields:
            items = self._values.of(step.fields["for_each"], track)
            holds = event == "items_found" and same_value(items, record["body"]["items"])
            if self._values.is_wrong(items, holds or _fails(items, list, record)):
                self._find("FLW-3", track, "does not go on with the list that its for_each gives")
            return False
        return True

    def _check_call(self, track: Track, step: Step, record: Record) -> None:
        event, field = record["event"], step.fields["payload"]
        if event == "cannot_start":  # Only the action's own schema could say more.
            has_expression = field.blanks or "approval.when" in step.fields
            if not (_is_exhausted(record) or (has_expression and _fails(NO_VALUE, dict, record))):
                self._find("EXP-7", track, "has no expression that could fail")
        elif (
            event not in _OF_A_CALL
            or record.get("facts", {}).get("dependencies_succeeded") is False
        ):
            self._find("FLW-2", track, f"is due to be called, and {event} cannot come of that")
        elif track.call is None and (field.blanks or step.approval is not None):
            self._find("JRN-4", track, "has no record of its call")
        if track.call:
            payload = self._values.of(field, track)
            if self._values.is_wrong(payload, same_value(payload, track.call["body"]["payload"])):
                clause = "RUN-3" if self._plan.version == 1 else "EXP-2"
                message = f"the payload of step {track.address} is not what its plan gives"
                self._tally.find(clause, message, record=track.call["seq"])
        if track.call and step.approval is not None:
            call = {key: it for key, it in track.call["body"].items() if key != "key"}
            salt = self._course.opened["body"].get("salt", "")
            if record.get("payload_digest") != digest([salt, call]):
                self._find("APP-3", track, "does not have the digest of its payload")

    def check_approval(self, track: Track, step: Step, record: Record) -> None:
        """As it asks for one, or starts its first attempt."""
        asks = record["event"] == "approval_needed"
        needed: Any = step.approval is not None and not (track.is_approved or track.attempts)
        if needed:
            needed = self._values.of(step.fields.get("approval.when", _ALWAYS), track)
        if self._values.is_wrong(needed, needed is asks):
            said = "asks for an approval that it does not need" if asks else "starts unapproved"
            self._find("APP-1", track, said)
        elif asks and record.get("wait_ms") != (step.approval or {}).get("timeout_ms"):
            self._find("APP-2", track, "does not wait as long as its approval says")

    def _find(self, clause: str, track: Track, message: str) -> None:
        self._tally.find(clause, f"step {track.address} {message}")


def _is_exhausted(record: Record) -> bool:
    """The host's limits, and its actions' estimates, are not in the journal."""
    return (record["event"], record.get("error_code")) == ("cannot_start", "RESOURCE_EXHAUSTED")


def _fails(value: Any, kind: type, record: Record) -> bool:
    """Whether the record rightly says that the step cannot start."""
    is_error = record["event"] == "cannot_start" and record["error_code"] == "EXPRESSION_ERROR"
    return _is_exhausted(record) or (is_error and not isinstance(value, kind))
