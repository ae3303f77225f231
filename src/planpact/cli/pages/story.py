"""A run as a page tells it: what each step did and when."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from attrs import Factory, define

from planpact.audit.findings import Report
from planpact.audit.plan import Plan
from planpact.audit.standards import shipped

Record = Mapping[str, Any]

_HARMLESS = ("JRN-17", "AUD-3", "AUD-7")
"""Findings that say nothing against a record's shape."""
_SHOWN = ("running", "backoff", "draining", "awaiting_approval", "in_doubt")


class Span(NamedTuple):
    """A stay in one state."""

    state: str
    began_at: int
    ended_at: int
    attempt: int
    ending: Record | None
    """The transition that ended it."""


@define
class Thread:
    """One step or item."""

    address: str
    action: str
    transitions: list[Record] = Factory(list)

    @property
    def status(self) -> str:
        return str(self.transitions[-1]["to"]) if self.transitions else "pending"

    @property
    def attempts(self) -> int:
        return int(self.transitions[-1].get("attempt", 0)) if self.transitions else 0

    def spans(self, until: int) -> list[Span]:
        moves = [each for each in self.transitions if each["from"] != each["to"]]
        return [
            Span(it["to"], it["at"], after["at"] if after else until, it.get("attempt", 0), after)
            for it, after in zip(moves, [*moves[1:], None], strict=False)
            if it["to"] in _SHOWN
        ]


class Story:
    """Only what comes before the first fault is told: the rest may have any shape."""

    def __init__(self, lines: Sequence[str], verdict: Report) -> None:
        faults = (it.record for it in verdict.findings if it.clause not in _HARMLESS)
        self.cut_at = min((it for it in faults if it < len(lines)), default=None)
        self.records: list[Record] = [json.loads(each) for each in lines[: self.cut_at]]
        self.opened = self.records[0].get("body", {}) if self.records else {}
        self.course = [it for it in self.records if it.get("machine") == "execution"]
        results = (
            it.get("body", {}).get("result") for it in self.records if it["kind"] == "result"
        )
        self.result: Record | None = next(results, None)
        is_admitted = bool(self.opened and self.course) and self.course[0]["event"] != "refused"
        definitions = shipped().contract.definitions
        self.steps = Plan(self.opened["plan"], definitions).steps if is_admitted else []
        by_step = {it.id: {it.id: Thread(it.id, it.action)} for it in self.steps}
        for record in self.records if is_admitted else ():
            if record.get("machine") == "step":
                name = record["step"].partition("[")[0]
                thread = Thread(record["step"], by_step[name][name].action)
                by_step[name].setdefault(thread.address, thread).transitions.append(record)
        self.threads = {name: it for each in by_step.values() for name, it in each.items()}
        """In plan order, each step's items after it."""
        is_named = is_admitted and self.opened["plan"]["version"] == 2
        self._labels = {
            it.id: f"{it.position + 1}. {it.action}" for it in self.steps if not is_named
        }

    def label(self, address: str) -> str:
        """Version 1's ids are UUIDs, which tell a person nothing."""
        return self._labels.get(address, address)

    @property
    def began_at(self) -> int:
        return int(self.records[0]["at"])

    @property
    def ended_at(self) -> int:
        return int(self.records[-1]["at"])
