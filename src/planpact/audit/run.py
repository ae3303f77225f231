"""Replaying the journal of a plan's run.

Its envelopes are judged here and in `stepping`. If it has its bodies, `Reading` also holds each
record against the plan.
"""

from collections import deque

from planpact.audit.findings import Tally
from planpact.audit.instance import Lost
from planpact.audit.links import Record
from planpact.audit.reading import Reading
from planpact.audit.relations import Relations
from planpact.audit.standards import Standard
from planpact.audit.stepping import Stepping
from planpact.audit.tracks import HAS_OUTPUT, WENT_WELL, Course, Stopwatch, Track
from planpact.documents.problems import quote

_PATHS = {"success": "OUT-4", "partial": "OUT-5", "failure": "OUT-6"}
_OUTCOMES = {"all": "OUT-1", "some": "OUT-2", "none": "OUT-3"}
_IN_FLIGHT = "running", "stopping", "cancelling"
_INNER_DATA = {"start": "payload", "saved": "saved"}


class RunAudit:
    def __init__(self, opened: Record, standard: Standard, tally: Tally) -> None:
        self._standard, self._tally = standard, tally
        self._machine = standard.contract.machines["execution"]
        self.course = Course(opened, self._machine.initial)
        self._stepping = Stepping(self.course, standard, tally)
        self.relations = Relations(opened, tally)
        self.reading = Reading(self.course, standard, tally) if "body" in opened else None
        self._before = opened
        self._agenda: deque[str] = deque()
        """The lifecycle actions that are yet to be recorded."""
        self._inner: dict[tuple[object, ...], str | None] = {}
        """The action of each call that a handler has made, until its end."""
        self._has_result = self._must_be_still = False

    def take(self, record: Record) -> None:
        course, kind = self.course, record["kind"]
        if "body_digest" in record and "body" not in record:
            self.reading = None
        if record.get("event") == "recovered":
            course.absent_ms += record["at"] - self._before["at"]
            course.resumes += 1
        course.now = record["at"] - course.absent_ms
        if self._has_result and kind not in ("action", "seal"):
            self._tally.find("OUT-9", f"a {kind} record follows the result")
        elif kind == "transition" and record["machine"] == "execution" and "step" not in record:
            self._take_transition(record)
        elif "step" in record and record.get("machine", "step") == "step":
            self._take_step(record)
        elif kind in ("action", "result", "seal"):
            self._take_ending(record)
        else:
            self._tally.find("JRN-5", f"this {kind} record has no place in the journal of a run")
        self._before = record

    def _take_step(self, record: Record) -> None:
        reading, kind = self.reading, record["kind"]
        track = self._stepping.track(record["step"], is_planned=reading is not None)
        if kind == "transition":
            transition = self._stepping.judge(track, record)
            if reading:
                reading.take_step(track, record, transition)
            self.relations.take_step(track, record)
            self._stepping.apply(track, record, transition)
            track.call = track.call if reading else None
            return
        if kind == "call":
            if track.call or track.state != "pending":
                self._tally.find("JRN-4", f"step {track.address} has had its turn already")
            track.call = record
        elif kind == "inner":
            self._take_inner(track, record)
        elif not 0 <= record.get("attempt", 0) <= track.attempts:
            message = f"step {track.address} has had no attempt {record['attempt']}"
            self._tally.find("BUD-1" if kind == "cost" else "UND-5", message)
        if reading:
            reading.take_note(track, record)

    def _take_inner(self, track: Track, record: Record) -> None:
        step, phase, find = track.address, record["phase"], self._tally.find
        place = step, record["attempt"], *record["number"]
        is_begun = self._inner.get(place) == record["action"]
        data = _INNER_DATA.get(phase, "message" if "error_code" in record else "output")
        if record["attempt"] != track.attempts or track.state not in _IN_FLIGHT:
            find("INN-1", f"step {step} makes a call with no attempt in flight")
        elif place in self._inner if phase == "start" else not is_begun:
            find("INN-1", f"this {phase} of a call by step {step} is out of turn")
        elif data not in record.get("body", [data]):
            find("INN-1", f"this {phase} of a call by step {step} has no {data}")
        self._inner[place] = None if phase == "end" else record["action"]

    def _take_transition(self, record: Record) -> None:
        course = self.course
        taken = self._standard.replay(record, course.state, {}, self._tally)
        if taken is None:
            raise Lost
        self._check_event(record["event"], record.get("facts", {}))
        effects = taken.transition.effects
        if self.reading:
            for step in self.reading.take_transition(record, taken.transition):
                self._stepping.add(step.id).step = step
        self.relations.take_transition(record)
        course.state = taken.transition.target
        course.is_failing |= course.state in ("halting", "rolling_back", "failure")
        if "start_timeout" in effects:
            course.watch = Stopwatch(course.now)
        elif course.watch:
            course.watch.obey(effects, course.now)
        if record["event"] == "recovered" and course.states["running"]:
            running = (each for each in course.tracks() if each.state == "running")
            self._stepping.orphans = {each for each in running if not each.child}
        if self._machine.states[course.state].outcome:
            self._agenda = deque(effects)

    def _check_event(self, event: str, facts: Record) -> None:
        """The outcome is derived here, from the steps."""
        course, find = self.course, self._tally.find
        if event in ("steps_ended", "outputs_failed", "drained") and course.unended:
            find("OUT-1", f"{course.unended} step(s) or item(s) have not ended")
        elif event in ("steps_ended", "outputs_failed") and course.is_failing:
            find("POL-1", "a step has failed the run, which goes on as if it were tolerated")
        elif event == "steps_ended":
            states = {each.state for each in course.steps.values()}
            found = "some" if states & {*HAS_OUTPUT} else "none"
            found = "all" if states and states <= {*WENT_WELL} else found
            if found != facts["succeeded"]:
                message = f"{found} of the steps succeeded, not {facts['succeeded']}"
                find(_OUTCOMES[facts["succeeded"]], message)
        elif event == "step_failed" and not course.is_failing:
            find("OUT-3", "no step has failed the run")
        elif event == "step_failed" and facts["others_in_flight"] != bool(course.in_flight):
            find("FLW-9", f"{course.in_flight} other attempt(s) are in flight")
        elif event == "blocked":
            counts = course.states
            waits = counts["awaiting_approval"] + counts["in_doubt"] + counts["paused"]
            busy = course.in_flight - counts["paused"] + counts["backoff"] + counts["draining"]
            if busy or not waits:
                find("OWN-4", "its timeout is paused, but it does not only wait for a person")

    def _take_ending(self, record: Record) -> None:
        kind, find = record["kind"], self._tally.find
        outcome = self._machine.states[self.course.state].outcome
        if outcome is None:
            find("JRN-6", f"a {kind} record comes before the run has an outcome")
            raise Lost
        due = self._agenda[0] if self._agenda else None
        if self.course.unended and (self._must_be_still or kind == "result"):
            find("OUT-7", f"{self.course.unended} step(s) or item(s) were never stopped")
        self._must_be_still = record.get("action") == "halt_execution"
        if kind == "action":
            if record["action"] != due:
                expected = f"performs {due} next" if due else "has no more actions"
                find(_PATHS[outcome], f"{outcome} {expected}, not {quote(record['action'])}")
                raise Lost
            if self._agenda.popleft() == "persist_result" and not self._has_result:
                find("JRN-7", "no result comes before persist_result")
            return
        if record["status"] != outcome:
            find("OUT-9", f"the run ended in {outcome}, but its {kind} says {record['status']}")
        if kind == "seal":
            self.relations.shown[""]["seal"] = record["hash"]
        if kind == "seal" and due:
            find(_PATHS[outcome], f"it is sealed before {due}")
        elif kind == "result":
            self._has_result = True
            if due != "persist_result":
                find("JRN-7", "the result does not come just before persist_result")
            if self.reading:
                self.reading.take_result(record)
                self.relations.take_result(record, self.course, self.reading.spent)
            else:
                self.relations.take_result(record, None, 0)
