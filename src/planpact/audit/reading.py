"""Holding the records of a run against its plan. All of this needs their bodies."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from planpact.audit.admission import admitted_plan
from planpact.audit.attempts import Attempts
from planpact.audit.findings import Tally
from planpact.audit.instance import Lost
from planpact.audit.links import Record
from planpact.audit.outcome import Ending, check_refusal, check_result
from planpact.audit.plan import Plan, Step
from planpact.audit.standards import Standard
from planpact.audit.tracks import HAS_OUTPUT, STOPS, Course, Track
from planpact.audit.turns import Turns
from planpact.audit.values import NO_VALUE, Values, agrees, derived, output_or_null
from planpact.contracts.model import Transition
from planpact.documents.values import same_value


class Reading:
    def __init__(self, course: Course, standard: Standard, tally: Tally) -> None:
        self.result: Record | None = None
        self._course, self._standard, self._tally = course, standard, tally
        self._contract = standard.contract
        self._plan: Plan | None = None
        self._cause: Any = None
        """What first failed the run."""
        self._last: Record = {}
        """The execution's latest transition."""

    @property
    def spent(self) -> float:
        return float(self._attempts.spent) if self._plan else 0

    def _admit(self) -> Plan:
        course, tally = self._course, self._tally
        position, tally.position = tally.position, 0
        self._plan = plan = admitted_plan(course.opened, self._standard, tally)
        tally.position = position
        if plan is None:
            raise Lost
        self._values = Values(course, course.opened["body"]["context"].get("inputs", {}), tally)
        self._turns = Turns(plan, course, self._values, tally)
        self._attempts = Attempts(plan, course, self._contract, tally)
        return plan

    def take_transition(self, record: Record, transition: Transition) -> Sequence[Step]:
        """Returns the plan's steps, once."""
        if not self._standard.payload_fits(record, self._tally):
            raise Lost
        event, error, facts = (
            record["event"],
            record.get("body", {}).get("error"),
            record.get("facts", {}),
        )
        if event == "step_failed" and not agrees(self._cause, error):
            self._tally.find("FLW-9", "its error is not that of the first step to fail the run")
        self._last = record
        self._cause = error if event == "faulted" else self._cause or error
        if event == "refused":
            return ()
        plan, is_first = self._plan or self._admit(), self._course.state == "created"
        if facts.get("rollback", None) not in (None, plan.source.get("rollback", False)):
            self._tally.find("UND-1", "whether it rolls back is not what its plan says")
        if facts.get("resumable", None) not in (None, plan.version == 2):
            self._tally.find("OWN-6", "only a version 2 run can be resumed")
        if event == "limit_reached":
            self._attempts.check_limit(record)
        elif event == "outputs_failed":
            outputs = self._values.of(plan.outputs)
            holds = outputs is NO_VALUE or error["error_code"] == "RESOURCE_EXHAUSTED"
            if self._values.is_wrong(outputs, holds):
                self._tally.find("EXP-8", "the plan's outputs all have values")
        return plan.steps if is_first else ()

    def take_step(self, track: Track, record: Record, transition: Transition) -> None:
        """Before the track has changed."""
        step, event, body = track.step, record["event"], record.get("body", {})
        if step is None or not self._standard.payload_fits(record, self._tally):
            raise Lost
        if record.get("error_code") != body.get("error", {}).get("error_code"):
            self._tally.find("JRN-4", "its error_code is not that of its error")
            raise Lost
        if track.state == "pending" and event not in STOPS:
            self._turns.check_first(track, step, record)
        if event == "approval_needed" or "start_attempt" in transition.effects:
            self._turns.check_approval(track, step, record)
        elif event == "rejected" and (record["facts"]["cause"] == "expiry") == ("by" in body):
            self._tally.find("DEC-2", "a rejection names a person, and an expiry none")
        self._attempts.check(track, step, record, transition)
        for effect in transition.effects:
            self._perform(effect, track, body)
        if "continue_run" in transition.effects and not track.owner:
            self._turns.note_end(step)

    def _perform(self, effect: str, track: Track, body: Record) -> None:
        match effect:
            case "keep_output":
                track.output = body["output"]
            case "keep_error":
                track.error = body["error"]
            case "start_items":
                track.listed = body["items"]
            case "gather_outputs":
                track.output = [output_or_null(each) for each in track.items or ()]
            case "gather_errors":
                faulty = [it for it in track.items or () if it.state in ("failed", "partial")]
                halting = [each for each in faulty if not each.is_tolerated]
                track.error = next((each.error for each in halting + faulty), None)
            case "blame_dependency":
                track.error = derived(self._contract, "DEPENDENCY_UNRESOLVED", track.address)
            case "wrap_as_skipped":
                track.error = derived(self._contract, "STEP_SKIPPED", track.address, track.error)
            case "fail_run":
                self._cause = self._cause or track.error

    def take_note(self, track: Track, record: Record) -> None:
        body, step = record["body"], track.step
        if record["kind"] == "cost":
            amount = Decimal(body["amount"])
            if not (amount.is_finite() and amount >= 0):
                self._tally.find("BUD-1", "a cost is a number from 0")
                raise Lost
            self._attempts.spent += amount
        elif record["kind"] == "undo" and "action" in body and step:
            if "undo" not in step.fields or track.state not in HAS_OUTPUT:
                self._tally.find("UND-2", f"step {track.address} has no undo to be resolved")
                return
            payload = self._values.of(step.fields["undo"], track, output=track.output)
            holds = body["action"] == step.source["undo"]["action"]
            if self._values.is_wrong(payload, holds and same_value(payload, body["payload"])):
                self._tally.find("UND-2", f"the undo of {track.address} is not what its plan gives")

    def take_result(self, record: Record) -> None:
        self.result = result = record["body"]["result"]
        if not self._standard.fits("result", result, self._tally, "DOC-8", "the result"):
            raise Lost
        ending = Ending(self._course, self._contract, self._last, self._cause, record)
        if self._plan is None:
            check_refusal(ending, self._tally)
        else:
            check_result(ending, self._plan, self._values, self._attempts.spent, self._tally)
