"""What a redrive inherits: each call that its predecessors made, and how it ended."""

from collections import deque
from collections.abc import Collection, Sequence
from typing import Any, Literal, NamedTuple

from planpact.documents.subschemas import digest
from planpact.plans.resolving import Resolved
from planpact.recovery.history import Document, Histories, History, Trail
from planpact.recovery.undoing import undo_trails

Fate = Literal["succeeded", "unanswered", "rejected", "failed"]
_SAFEST_FIRST = ("succeeded", "unanswered", "rejected", "failed")


class Precedent(NamedTuple):
    step: str
    digest: str
    fate: Fate
    source: Document
    """The execution, position and hash of its last record."""
    key: str | None
    trail: Trail
    inner: Sequence["Precedent"]
    """Those of its child plan."""


def _rank(precedent: Precedent) -> int:
    return _SAFEST_FIRST.index(precedent.fate)


def inherited(execution_id: str, histories: Histories) -> list[Precedent]:
    """By the successor of `execution_id`. A call that a later run never reached is still there."""
    chain = [histories[execution_id]]
    while earlier := chain[-1].opened.get("redrives"):
        chain.append(histories[earlier])
    merging, found = _Merging(histories), list[Precedent]()
    for history in reversed(chain):
        found = merging.over(found, history)
    return found


class _Merging:
    def __init__(self, histories: Histories) -> None:
        self._histories = histories
        self._undos = undo_trails(histories)

    def over(
        self, earlier: Sequence[Precedent], history: History, siblings: Collection[str] = ()
    ) -> list[Precedent]:
        """`siblings` are the other attempts of the same child, which made the same calls."""
        kept = {each.source["hash"]: each for each in earlier}
        repeated: dict[tuple[str, str], deque[str]] = {}
        for name, each in kept.items():
            if each.source["execution_id"] in siblings:
                repeated.setdefault((each.step, each.digest), deque()).append(name)
        for trail in history.trails.values():
            if trail.has_items or not (trail.call or trail.attempts):
                continue
            call = trail.step["id"], trail.payload.digest()
            cited = trail.call["source"]["hash"] if trail.call and "source" in trail.call else ""
            twin = repeated[call].popleft() if cited not in kept and repeated.get(call) else ""
            before = kept.pop(twin or cited, None)
            inner = before.inner if before else ()
            for child in self._children(trail) if trail.attempts else ():
                inner = self.over(inner, child, trail.children)
            key = history.key_of(trail)
            if fate := self._fate(key, trail):
                source = {
                    "execution_id": history.id,
                    "seq": trail.last["seq"],
                    "hash": trail.last["hash"],
                }
                # Once its undo may have run, the old key could have it taken for a repeat.
                is_spent = key in self._undos and fate != "succeeded"
                found = Precedent(*call, fate, source, None if is_spent else key, trail, inner)
                if twin and before and _rank(before) < _rank(found):
                    found = before._replace(inner=inner)
                kept[found.source["hash"]] = found
        return list(kept.values())

    def _children(self, trail: Trail) -> list[History]:
        return [self._histories[each] for each in trail.children if each in self._histories]

    def _fate(self, key: str, trail: Trail) -> Fate | None:
        """None if it was undone."""
        undo = self._undos.get(key)
        if undo and (undo.state == "succeeded" or undo.cut_short):
            return None if undo.state == "succeeded" else "unanswered"
        if trail.rejection:
            return "rejected"
        if trail.state == "succeeded":
            return "failed" if any(map(self._was_touched, self._children(trail))) else "succeeded"
        # A child plan's own steps say which of them is in doubt.
        return "unanswered" if trail.unanswered and not trail.children else "failed"

    def _was_touched(self, history: History) -> bool:
        return any(
            history.key_of(trail) in self._undos
            or any(map(self._was_touched, self._children(trail)))
            for trail in history.trails.values()
        )


class Precedents:
    """Each is matched at most once: two items with one payload need two."""

    def __init__(self, precedents: Sequence[Precedent]) -> None:
        self._by_payload: dict[tuple[str, str], deque[Precedent]] = {}
        self._by_item: dict[tuple[str, str], deque[Precedent]] = {}
        self._taken: set[str] = set()
        for each in sorted(precedents, key=_rank):
            self._by_payload.setdefault((each.step, each.digest), deque()).append(each)
            if each.fate == "unanswered" or each.inner:
                self._by_item.setdefault((each.step, digest(each.trail.item)), deque()).append(each)

    def take(self, step: str, payload: Resolved, item: Any) -> Precedent | None:
        if not self._by_payload:
            return None
        if same := self._first(self._by_payload.get((step, payload.digest()))):
            return same
        # With another payload it is another call; but its doubt, and its child's calls, stand.
        other = self._first(self._by_item.get((step, digest(item))))
        is_in_doubt = other is not None and other.fate == "unanswered"
        return other and other._replace(fate="unanswered" if is_in_doubt else "failed", key=None)

    def _first(self, candidates: deque[Precedent] | None) -> Precedent | None:
        while candidates:
            if (found := candidates.popleft()).source["hash"] not in self._taken:
                self._taken.add(found.source["hash"])
                return found
        return None
