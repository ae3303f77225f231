"""Replaying the journal of one instance of any machine (JRN-13 to JRN-16)."""

from planpact.audit.findings import Tally
from planpact.audit.links import Record
from planpact.audit.standards import Standard, Standards, Taken
from planpact.documents.problems import quote


class Lost(Exception):
    """After the finding that was just made, the journal cannot be followed."""


class InstanceAudit:
    def __init__(
        self, opened: Record, standard: Standard, standards: Standards, tally: Tally
    ) -> None:
        self._name = opened["machine"]
        self._standards, self._tally = standards, tally
        self._follow(standard)
        self.state = self._machine.initial
        self._counters = {name: each.initial for name, each in self._machine.counters.items()}
        self._pending: Taken | None = None
        self._done = 0
        """How many effects of the pending transition have returned."""
        self._has_raised = False

    def _follow(self, standard: Standard) -> None:
        if self._name not in standard.contract.machines:
            self._fail("JRN-13", f"{standard.contract.name} has no machine {quote(self._name)}")
        self._standard, self._machine = standard, standard.contract.machines[self._name]

    def _fail(self, clause: str, message: str) -> None:
        self._tally.find(clause, message)
        raise Lost

    def take(self, record: Record) -> None:
        kind = record["kind"]
        if kind == "abandoned" or (kind in ("action", "raised", "resumed") and self._pending):
            self._go_on(record)
            return
        self._complete(record)
        outcome = self._machine.states[self.state].outcome
        if kind == "transition":
            self._begin(record)
        elif kind == "adopted" and not outcome:
            self._adopt(record)
        elif kind != "seal":
            self._fail("JRN-13", f"a record of the kind {kind} has no place here")
        elif outcome != record["status"]:
            ending = f"ends in {outcome}" if outcome else "is not final"
            self._fail("JRN-14", f"it is sealed as {record['status']}, but {self.state} {ending}")

    def _begin(self, record: Record) -> None:
        if record["machine"] != self._name or "step" in record:
            self._fail("JRN-13", f"the journal is of one {self._name}, and this is another's")
        taken = self._standard.replay(record, self.state, self._counters, self._tally)
        if taken is None:
            raise Lost
        if record.get("counters", {}) != taken.counters:
            self._tally.find("JRN-13", f"after it, the counters are {taken.counters}")
        if "body" in record or "body_digest" not in record:
            self._standard.payload_fits(record, self._tally)
        self._pending, self._done, self._has_raised = taken, 0, False

    def _go_on(self, record: Record) -> None:
        """Within the pending transition."""
        if self._pending is None:
            self._fail("JRN-15", "no transition is pending")
            return
        kind, transition = record["kind"], self._pending.transition
        done, due = list(transition.effects[: self._done]), transition.effects[self._done :]
        if kind in ("resumed", "abandoned"):
            # An effect may have returned, and the store have refused its record.
            options = [done, *([[*done, *due[:1]]] if kind == "abandoned" else [])]
            if record["transition"] != transition.id or record["done"] not in options:
                self._fail("JRN-15", f"{transition.id} is pending, with {done} done")
        elif not due or record["action"] != due[0]:
            expected = f"performs {due[0]} next" if due else "has no more effects"
            self._fail("JRN-13", f"{transition.id} {expected}, not {quote(record['action'])}")
        elif self._has_raised:
            self._fail("JRN-15", f"{due[0]} had raised, and the transition was not resumed")
        self._done += kind == "action"
        self._has_raised = kind == "raised"
        self._pending = None if kind == "abandoned" else self._pending

    def _complete(self, record: Record) -> None:
        if self._pending:
            transition = self._pending.transition
            if due := transition.effects[self._done :]:
                self._fail("JRN-14", f"{transition.id} has yet to perform {due[0]}")
            self.state, self._counters = transition.target, self._pending.counters
            self._pending = None

    def _adopt(self, record: Record) -> None:
        standard = self._standards.find(record, self._tally)
        if standard is None:
            raise Lost
        self._follow(standard)
        if self.state not in self._machine.states or {*self._counters} != {*self._machine.counters}:
            self._fail("JRN-16", f"the adopted contract has no {self.state} with these counters")
