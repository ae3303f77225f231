"""A journal, summed up by step. It needs no actions, and decides nothing."""

import json
from collections.abc import Awaitable, Callable, Iterator, Mapping
from decimal import Decimal
from typing import Any, Literal

from attrs import define

from planpact.exceptions import StoreError, UsageError
from planpact.journal.chain import FORMAT, first_break
from planpact.plans.resolving import Resolved

Document = Mapping[str, Any]

WAITS: dict[str, Literal["approval", "in_doubt"]] = {
    "awaiting_approval": "approval",
    "in_doubt": "in_doubt",
}
_LINES_AT_ONCE = 1000
_OF_THE_MACHINE = ("kind", "machine", "transition", "from", "event", "to")
_OF_THE_CHAIN = ("execution_id", "prev", "body_digest", "salt")
_CUT_SHORT = ("stopping", "cancelling")


class DamagedJournal(StoreError):
    """Its chain is broken."""


@define
class Trail:
    """What happened to one step or item."""

    address: str
    step: Document
    last: Document
    """Its latest transition."""
    item: Any = None
    attempts: int = 0
    call: Document | None = None
    """The record of what it was called with, where that is more than its payload as written."""
    output: Any = None
    saved: Any = None
    undo: Document | None = None
    """Its step's own undo, resolved."""
    children: tuple[str, ...] = ()
    unanswered: bool = False
    cut_short: bool = False
    """An attempt, idempotent or not, ended with no answer."""
    rejection: Document | None = None
    error: Document | None = None

    @property
    def state(self) -> str:
        return str(self.last.get("to", "pending"))

    @property
    def has_items(self) -> bool:
        return "for_each" in self.step and "[" not in self.address

    @property
    def payload(self) -> Resolved:
        if self.call is None:
            return Resolved(self.step.get("payload", {}))
        return Resolved.from_record(self.call["body"])

    def take(self, record: Document) -> None:
        body, event = record.get("body", {}), record["event"]
        self.last, self.attempts = record, record.get("attempt", 0)
        self.output = body.get("output", self.output)
        self.error = body.get("error", self.error)
        self.children += (record["child"],) if "child" in record else ()
        self.unanswered |= "unanswered" in record
        self.cut_short |= self.unanswered or record["to"] in _CUT_SHORT or event == "owner_died"
        if event.startswith("resolved_"):
            self.unanswered = self.cut_short = False
        elif event == "rejected" and record["facts"]["cause"] != "expiry":
            self.rejection = body


def _parsed(lines: list[str]) -> Iterator[Document]:
    """Many at a time, so that they share their keys; and without what only links them."""
    words: dict[object, Any] = {}
    while lines:
        text, lines[:_LINES_AT_ONCE] = ",".join(lines[:_LINES_AT_ONCE]), []
        for record in json.loads(f"[{text}]"):
            for key in _OF_THE_CHAIN if record["seq"] else ():
                record.pop(key, None)
            if record["kind"] == "transition":
                for key in _OF_THE_MACHINE:
                    record[key] = words.setdefault(record[key], record[key])
                if "facts" in record:
                    record["facts"] = words.setdefault((*record["facts"].items(),), record["facts"])
            yield record


class History:
    """Raises StoreError if the journal is damaged, or is of a later format.

    It empties `stored` as it reads, so that a long journal is not held twice.
    """

    def __init__(self, execution_id: str, stored: list[str]) -> None:
        if (position := first_break(stored)) is not None:
            raise DamagedJournal(f"the journal of {execution_id} is damaged at record {position}")
        self.records: list[Document] = list(_parsed(stored))
        self.opened = opened = self.records[0]
        if opened.get("format") != FORMAT:
            raise StoreError(f"the journal of {execution_id} has a later format; upgrade planpact")
        self.id: str = opened["execution_id"]
        self.plan: Any = opened["body"]["plan"]
        self.context: Document = opened["body"]["context"]
        self.state = "created"
        self.result: Document | None = None
        self.rollback: str | None = None
        self.cost = Decimal(0)
        self.trails: dict[str, Trail] = {}
        self._steps: dict[str, Document] = {}
        for record in self.records:
            self._take(record)

    @property
    def sealed(self) -> bool:
        return bool(self.records[-1]["kind"] == "seal")

    @property
    def workspace(self) -> str | None:
        folder: str | None = self.opened["body"].get("workspace")
        return folder

    def key_of(self, trail: Trail) -> str:
        """Its idempotency key, which names one call across attempts of a child and redrives."""
        own = f"{self.opened['body'].get('key', self.id)}:{trail.address}"
        return str(trail.call["body"].get("key", own) if trail.call else own)

    def children(self) -> Iterator[str]:
        """With those of the steps that it reused, which ran under a predecessor."""
        yield from (child for trail in self.trails.values() for child in trail.children)
        yield from filter(None, [self.rollback])

    def _take(self, record: Document) -> None:
        kind = record["kind"]
        if kind == "result":
            self.result = record["body"]["result"]
        elif kind == "cost":
            self.cost += Decimal(record["body"]["amount"])
        elif "step" in record and kind != "inner":
            trail = self._trail(record)
            if kind == "transition":
                trail.take(record)
            elif kind == "call":
                trail.call = record
            elif "saved" in record["body"]:
                trail.saved = record["body"]["saved"]
            else:
                trail.undo = record["body"]
        elif kind == "transition":
            self.state, self.rollback = record["to"], record.get("child", self.rollback)

    def _trail(self, record: Document) -> Trail:
        address = record["step"]
        if address not in self.trails:
            self._steps = self._steps or {step["id"]: step for step in self.plan["steps"]}
            name, _, index = address.partition("[")
            # While any of its items has yet to begin, a step's last transition has their list.
            item = self.trails[name].last["body"]["items"][int(index[:-1])] if index else None
            self.trails[address] = Trail(address, self._steps[name], record, item)
        return self.trails[address]


Histories = dict[str, History]
Reader = Callable[[str], Awaitable[list[str]]]


async def read_family(read: Reader, execution_id: str, *, predecessors: bool = False) -> Histories:
    """An execution's history first, then its descendants'. A child that never began has none."""
    found: Histories = {}
    waiting = [(execution_id, True)]
    for name, needed in waiting:
        if name in found:
            continue
        if stored := await read(name):
            history = History(name, stored)
            found[history.id] = history
            waiting += [(child, False) for child in history.children()]
            if predecessors and "redrives" in history.opened:
                waiting.append((history.opened["redrives"], True))
        elif needed:
            raise UsageError(f"the store holds no execution {name}")
    return found


def descendants(history: History, histories: Histories) -> Iterator[History]:
    """Those that ran under it."""
    for name in history.children():
        child = histories.get(name)
        if child and child.context["parent_execution_id"] == history.id:
            yield child
            yield from descendants(child, histories)
