"""A run's events, derived from its stored journals and progress. Any process can follow them.

Each journal is read once and then only added to. Its records are applied as an owner applies them,
and a step that comes into a state gives the event that the contract announces for it.
"""

import heapq
import json
from collections import deque
from collections.abc import AsyncIterator, Mapping
from functools import cached_property, partial
from typing import Any, NamedTuple

from planpact.actions.secrets import Secrets
from planpact.documents.values import freeze
from planpact.journal.records import Concluded, Record, Transitioned
from planpact.offloading import computed
from planpact.plans.limits import Limits
from planpact.plans.program import Program
from planpact.recovery.history import History, RecordedStep, result_of
from planpact.recovery.reviving import revive
from planpact.runtime.cursors import Places
from planpact.runtime.events import PROGRESS, Event
from planpact.stores.protocol import News, Place, Progress, Store

_MAX_SHORT = 500
"""As many records as are read in about 5 ms."""


class _Entry(NamedTuple):
    """A record or a piece of progress that matters to a reader."""

    at: int
    next: Place
    """The place just after it."""
    event: Mapping[str, Any] | None = None
    child: str | None = None
    """An execution that it begins."""
    is_last: bool = False


class _Step(RecordedStep):
    __slots__ = ()
    run: "_Journal"

    def failed_dependency(self) -> str | None:
        steps = self.run.program.steps
        needed = (steps[position].id for position in steps[self.position].needs)
        return next((each for each in needed if not self.run.find(each).has_output), None)


class _Journal(History):
    """One execution's, as far as it has been read."""

    step_type = _Step

    def __init__(self, name: str, parent: "_Journal | None", start: Place) -> None:
        """Entries before `start` have been given already."""
        super().__init__(name, [])
        self.name, self.parent, self._start = name, parent, start
        self.depth: int = parent.depth + 1 if parent else 0
        self.entries: deque[_Entry] = deque()
        self.new_children: list[tuple[str, bool]] = []
        """Each with whether the entry that begins it has yet to be given."""
        self._progress: deque[Progress] = deque()
        self._progress_read = 0, 0

    @property
    def read_to(self) -> Place:
        return max(self._progress_read, (self.length, 0))

    @cached_property
    def program(self) -> Program:
        return revive(self, {}, Limits(), {}, Secrets({})).program

    @cached_property
    def about(self) -> Mapping[str, Any]:
        """What each of its events has."""
        name = self.plan.get("name") if isinstance(self.plan, dict) else None
        return {
            "execution_id": self.id,
            "plan_id": self.given["plan_id"],
            "plan_name": name[:255] if isinstance(name, str) else None,
            "parent_execution_id": self.context.get("parent_execution_id"),
        }

    def take_news(self, news: News) -> None:
        self._progress += news.progress
        self.extend(news.lines)
        self._take_progress()
        self.records.clear()

    def apply(self, record: Record) -> None:
        at, place = int(record.at), (self.length + 1, 0)
        self._take_progress(at)
        moved = self.find(record.step) if isinstance(record, Transitioned) and record.step else None
        before, known = (moved.meta, moved.children) if moved else (None, [self.rollback])
        super().apply(record)
        if isinstance(record, Concluded):
            self._add(_Entry(at, place, self._outcome(at), is_last=True))
        elif isinstance(record, Transitioned):
            event = _of_step(moved, record) if moved and moved.meta is not before else None
            child = record.marks.get("child")
            if child in known or (moved and moved.meta.attempt != "live"):
                child = None  # It goes on, or is only cited by a step that was reused.
            if event or child:
                self._add(_Entry(at, place, event, child and child.lower()))

    def _take_progress(self, next_at: int = 2**62) -> None:
        """That which comes before the next record."""
        while self._progress and self._progress[0].seq <= self.length:
            seq, number, text = self._progress.popleft()
            self._progress_read, told = (seq, number + 1), json.loads(text)
            event = {
                "name": PROGRESS,
                "at": told["at"],
                "step_id": told["step"],
                "action": self.find(told["step"]).action or None,
                "attempt": told["attempt"],
                "data": freeze(told["data"]),
            }
            self._add(_Entry(min(told["at"], next_at), self._progress_read, event))

    def _add(self, entry: _Entry) -> None:
        if is_ahead := entry.next > self._start:
            self.entries.append(entry)
        if entry.child:
            self.new_children.append((entry.child, is_ahead))

    def _outcome(self, at: int) -> Mapping[str, Any] | None:
        """A rollback's is told in that of the run which it undoes."""
        if self.parent and self.given.get("undoes"):
            return None
        result = result_of(self)
        name = f"plan_execution_{result.status}"
        return {"name": name, "at": at, "error": result.error, "result": result}


def _of_step(step: RecordedStep, record: Transitioned) -> Mapping[str, Any] | None:
    if step.meta.announces == "nothing":
        return None
    return {
        "name": step.meta.announces,
        "at": int(record.at),
        "step_id": step.address,
        "action": step.action or None,
        "attempt": step.attempts or None,
        "error": None if step.meta.attempt == "live" else step.reported_error,
        "wait_ms": record.marks.get("wait_ms"),
    }


class Follower:
    """Merges the journals by time. On a tie a child comes first, so it ends before its step does.

    A child is read no earlier than its parent, so whatever led to a parent's record is at hand.
    """

    def __init__(self, store: Store, execution_id: str, after: object) -> None:
        self._store, self._top = store, execution_id.lower()
        self._places = Places(self._top, after)
        self._journals: dict[str, _Journal] = {}
        """Those in `_places`, and the children that entries yet to be given will add to it."""
        self._children: dict[str, list[str]] = {}
        self._queue: list[tuple[int, int, int, _Journal]] = []
        """The journals in `_places` that have entries, by their first."""
        self._turns = 0

    async def events(self) -> AsyncIterator[Event]:
        places = self._places
        self._add(self._top, None)
        while self._top in places.now:
            await self._read()
            for name, journal in self._journals.items():
                if name in places.now:
                    self._enqueue(journal)
            while self._queue:
                journal = heapq.heappop(self._queue)[-1]
                if journal.name in places.now and (event := self._next_of(journal)):
                    yield Event(**journal.about, **event, cursor=places.cursor())

    def _add(self, name: str, parent: _Journal | None) -> None:
        self._journals[name] = _Journal(name, parent, self._places.now.get(name, (0, 0)))
        if parent:
            self._children.setdefault(parent.name, []).append(name)

    async def _read(self) -> None:
        """Waits until there is something new, and then reads the children that it tells of."""
        wanted = {name: each.read_to for name, each in self._journals.items()}
        found = await self._store.news(self._top, wanted, wait=True)
        while found:
            is_long = sum(len(it.lines) + len(it.progress) for it in found.values()) > _MAX_SHORT
            wanted = dict.fromkeys(
                await computed(partial(self._take, found), is_long=is_long), (0, 0)
            )
            found = await self._store.news(self._top, wanted, wait=False) if wanted else {}

    def _take(self, found: Mapping[str, News]) -> list[str]:
        """Returns the children that are new."""
        new = []
        for name, news in found.items():
            (journal := self._journals[name]).take_news(news)
            for child, is_ahead in journal.new_children:
                if is_ahead or child in self._places.now:
                    self._add(child, journal)
                    new.append(child)
            journal.new_children.clear()
        return new

    def _enqueue(self, journal: _Journal) -> None:
        if journal.entries:
            self._turns += 1
            heapq.heappush(
                self._queue, (journal.entries[0].at, -journal.depth, self._turns, journal)
            )

    def _next_of(self, journal: _Journal) -> Mapping[str, Any] | None:
        entry, places = journal.entries.popleft(), self._places
        if entry.is_last:
            self._close(journal.name)
            return entry.event
        places.move(journal.name, entry.next)
        self._enqueue(journal)
        if entry.child:
            places.move(entry.child, (0, 0))
            self._enqueue(self._journals[entry.child])
        return entry.event

    def _close(self, name: str) -> None:
        """With any child that never began."""
        self._journals.pop(name, None)
        if name in self._places.now:
            self._places.move(name, None)
        for child in self._children.pop(name, ()):
            self._close(child)
