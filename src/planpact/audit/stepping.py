"""A step's records, judged by their envelopes alone."""

from planpact.audit.findings import Tally
from planpact.audit.instance import Lost
from planpact.audit.links import Record
from planpact.audit.standards import Standard
from planpact.audit.tracks import HAS_OUTPUT, WENT_WELL, Course, Stopwatch, Track
from planpact.contracts.model import Transition

_TURNS = (
    *("turn_came", "ruled_out", "items_found", "cannot_start", "approval_needed", "reused"),
    *("doubt_inherited", "slot_came", "wait_elapsed", "abandoned_attempt_ended"),
)
_WINDING_DOWN = ("run_ended", "attempt_stopped", "attempt_succeeded", "items_ended")
_INHERITED = ("reused", "doubt_inherited", "rejected")
_LIVE = ("running", "waiting", "halting")


class Stepping:
    def __init__(self, course: Course, standard: Standard, tally: Tally) -> None:
        self._course, self._standard, self._tally = course, standard, tally
        self._machine = standard.contract.machines["step"]
        self.orphans: set[Track] = set()
        """Attempts that were in flight when their owner died."""

    def add(self, address: str, owner: Track | None = None, index: int = -1) -> Track:
        track = Track(address, self._machine.initial, owner, index)
        if owner is None:
            self._course.steps[address] = track
        self._course.states[track.state] += 1
        self._course.unended += 1
        return track

    def track(self, address: str, *, is_planned: bool) -> Track:
        """`is_planned` if all of the plan's steps have been added."""
        name, _, rest = address.partition("[")
        step = self._course.steps.get(name)
        if step is None and (is_planned or rest):
            self._tally.find("JRN-5", f"the run has no step {name}")
            raise Lost
        if step is None or not rest:
            return step or self.add(name)
        index = int(rest[:-1])
        if step.items is None or index > len(step.items) or rest != f"{index}]":
            self._tally.find("FLW-1", f"{address} is not the next item of {name} to have its turn")
            raise Lost
        if index == len(step.items):
            if step.state != "iterating" or (is_planned and index >= len(step.listed)):
                self._tally.find("FLW-3", f"step {name} has no item {index}")
                raise Lost
            step.items.append(self.add(address, step, index))
            step.items[-1].step = step.step
            step.items[-1].item = step.listed[index] if is_planned else None
        return step.items[index]

    def judge(self, track: Track, record: Record) -> Transition:
        taken = self._standard.replay(record, track.state, {}, self._tally)
        if taken is None:
            raise Lost
        self._check_moment(track, record)
        self._check_attempt(track, record, taken.transition)
        self._check_wait(track, record)
        if track.payload_digest and record.get("payload_digest") != track.payload_digest:
            self._tally.find("APP-3", f"the payload of step {track.address} has another digest now")
        elif record["event"] == "approval_needed" and "payload_digest" not in record:
            self._tally.find("APP-3", "the approval is bound to no payload")
        if record["event"] == "items_ended":
            self._check_items(track, record["facts"]["ending"])
        elif _is_inherited(record) and "source" not in (track.call or ()):
            self._tally.find("RED-3", f"step {track.address} cites no earlier call")
        return taken.transition

    def _check_moment(self, track: Track, record: Record) -> None:
        course, event, who = self._course, record["event"], f"step {track.address}"
        if event in _TURNS and (course.state != "running" or course.is_failing):
            how = "failing" if course.is_failing else course.state
            clause = "FLW-9" if course.is_failing else "ADM-1"
            self._tally.find(clause, f"{who} has a turn in a run that is {how}")
        elif course.state not in _LIVE and (
            course.state != "failure" or event not in _WINDING_DOWN
        ):
            self._tally.find("OUT-9", f"{who} goes on in a run that is {course.state}")
        elif event in ("run_halted", "run_ended") and course.state not in ("halting", "failure"):
            self._tally.find("RUN-7", f"{who} is stopped, but the run is {course.state}")
        # A worker can die alone (OWN-8), but a child plan has none.
        if track in self.orphans and event != "owner_died" and course.state in _LIVE:
            self._tally.find("OWN-5", f"the attempt of {who} lost its owner")
        elif event == "owner_died" and track.child:
            self._tally.find("OWN-5", f"the child plan of {who} is resumed, and not lost")
        self.orphans.discard(track)

    def _check_attempt(self, track: Track, record: Record, transition: Transition) -> None:
        attempt = track.attempts + ("start_attempt" in transition.effects)
        if record.get("attempt", 0) != attempt:
            self._tally.find("JRN-5", f"step {track.address} has had {attempt} attempt(s) by now")
        if record["event"] != "attempt_failed":
            return
        if record["from"] == "stopping" and record.get("error_code") != "STEP_TIMEOUT":
            self._tally.find("TIM-1", "the attempt had timed out, so its result is discarded")
        if "unanswered" in record and record["facts"]["safe"]:
            self._tally.find("FLW-8", "the attempt is unanswered, so another is not safe")

    def _check_wait(self, track: Track, record: Record) -> None:
        """A wait is absolute, with or without an owner."""
        is_expiry = record.get("facts", {}).get("cause") == "expiry"
        if record["event"] == "wait_elapsed":
            # The wait for an abandoned attempt also ends when that does.
            clause, counts = "POL-8", track.state == "backoff" or record["facts"]["still_running"]
        else:
            clause, counts = "APP-2", is_expiry
        if counts and track.due_at is None:
            self._tally.find(clause, f"step {track.address} ends a wait that was never set")
        elif counts and track.due_at and record["at"] < track.due_at:
            early = track.due_at - record["at"]
            self._tally.find(clause, f"the wait of step {track.address} ends {early} ms early")

    def _check_items(self, track: Track, claimed: str) -> None:
        items = track.items or []
        states = {each.state for each in items}
        if len(items) < len(track.listed) or any(not self._is_final(each) for each in states):
            self._tally.find("FLW-4", f"step {track.address} ends before all of its items have")
            return
        if any(each.state == "failed" and not each.is_tolerated for each in items):
            ending = "halted"
        elif "cancelled" in states:
            ending = "cancelled"
        elif states <= {"succeeded"}:
            ending = "all"
        else:
            ending = "none" if states.isdisjoint(HAS_OUTPUT) else "some"
        if ending != claimed:
            message = f"the items of {track.address} amount to {ending}, not {claimed}"
            self._tally.find("FLW-4", message)

    def _is_final(self, state: str) -> bool:
        return self._machine.states[state].outcome is not None

    def apply(self, track: Track, record: Record, transition: Transition) -> None:
        course, effects, target = self._course, transition.effects, transition.target
        course.states["paused" if track.is_paused else track.state] -= 1
        if track.state == "in_doubt" and target != "cancelled":
            track.unanswered = False
        if target != track.state:
            track.state, track.watch = target, None
            track.due_at = record["at"] + record["wait_ms"] if "wait_ms" in record else None
        if "start_attempt" in effects:
            track.attempts += 1
            track.watch, track.child = Stopwatch(course.now), record.get("child")
        elif track.watch:
            track.watch.obey(effects, course.now)
        course.states["paused" if track.is_paused else track.state] += 1
        course.unended -= self._is_final(target)
        course.is_failing |= "fail_run" in effects
        track.items = [] if "start_items" in effects else track.items
        track.payload_digest = record.get("payload_digest")
        track.is_approved |= "note_approval" in effects
        track.is_tolerated = "continue_run" in effects and target not in WENT_WELL
        track.unanswered |= "unanswered" in record or "raise_doubt" in effects
        track.abandoned |= "abandoned" in record
        track.rolled_back |= "rolled_back" in record


def _is_inherited(record: Record) -> bool:
    return record["event"] in _INHERITED and bool(record["from"] == "pending")
