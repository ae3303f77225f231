"""Journals in memory, within bounds."""

import threading
from collections import deque
from collections.abc import Callable, Sequence

from attrs import Factory, define

from planpact.exceptions import DuplicateExecution, ExecutionOwned, PlanpactError, StoreError
from planpact.recovery.decisions import Decision
from planpact.stores.protocol import Batch, Claim, Listed, Summary, already_redriven


@define
class _Kept:
    summary: Summary
    texts: list[str] = Factory(list)
    descendants: list[str] = Factory(list)
    decisions: dict[object, Decision] = Factory(dict)
    successor: str | None = None


class MemoryStore:
    """Past a bound, forgets the oldest finished runs with their children, but never the latest."""

    def __init__(self, max_executions: int, max_bytes: int) -> None:
        self._max_executions = max_executions
        self._max_bytes = max_bytes
        self._lock = threading.RLock()
        self._kept: dict[str, _Kept] = {}
        self._claims: dict[str, Claim] = {}
        self._sealed: deque[tuple[str, int]] = deque()
        self._sealed_bytes = 0

    def append(self, batch: Batch) -> None:
        summary, stretch, claim = batch[:3]
        key, root = summary.execution_id.lower(), claim.root.lower()
        with self._lock:
            if (stretch.seq or summary.root) and self._claims.get(root) is not claim:
                raise claim.lost()
            if stretch.seq == 0:
                self._open(key, summary, claim)
            kept = self._kept[key]
            kept.summary = summary
            kept.texts.append(stretch.text)
            if summary.sealed and not summary.root:
                del self._claims[root]
                self._retire(key)

    def _open(self, key: str, summary: Summary, claim: Claim) -> None:
        if key in self._kept:
            raise DuplicateExecution(summary.execution_id)
        if summary.redrives and (predecessor := self._kept.get(summary.redrives.lower())):
            if predecessor.successor:
                raise already_redriven(summary.redrives, predecessor.successor)
            predecessor.successor = summary.execution_id
        self._kept[key] = _Kept(summary)
        if summary.root:
            self._kept[summary.root.lower()].descendants.append(key)
        else:
            self._claims[key] = claim

    def _retire(self, key: str) -> None:
        family = (self._kept[each].texts for each in (key, *self._kept[key].descendants))
        size = sum(sum(map(len, texts)) for texts in family)
        self._sealed.append((key, size))
        self._sealed_bytes += size
        while len(self._sealed) > 1 and (
            len(self._sealed) > self._max_executions or self._sealed_bytes > self._max_bytes
        ):
            oldest, size = self._sealed.popleft()
            self._sealed_bytes -= size
            for descendant in self._kept.pop(oldest).descendants:
                del self._kept[descendant]

    async def claim(self, claim: Claim) -> None:
        with self._lock:
            if self._claims.setdefault(claim.root.lower(), claim) is not claim:
                raise ExecutionOwned(f"execution {claim.root} is running in this process")

    def release(self, claim: Claim) -> None:
        with self._lock:
            if self._claims.get(claim.root.lower()) is claim:
                del self._claims[claim.root.lower()]

    async def read(self, execution_id: str) -> list[str]:
        with self._lock:
            kept = self._kept.get(execution_id.lower())
            return [line for text in kept.texts for line in text.split("\n")] if kept else []

    async def find(self, execution_id: str) -> Listed | None:
        with self._lock:
            kept = self._kept.get(execution_id.lower())
            return self._listed(kept.summary) if kept else None

    async def listing(self, *, sealed: bool | None = None) -> list[Listed]:
        with self._lock:
            summaries = (each.summary for each in reversed(self._kept.values()))
            return [
                self._listed(it)
                for it in summaries
                if sealed in (None, it.sealed) and not it.is_rollback
            ]

    def _listed(self, summary: Summary) -> Listed:
        return Listed(summary, (summary.root or summary.execution_id).lower() in self._claims)

    async def decide(self, root: str, decisions: Sequence[Decision]) -> list[Decision]:
        with self._lock:
            known, claim = self._kept[root.lower()].decisions, self._claims.get(root.lower())
            standing = [known.setdefault(each.question, each) for each in decisions]
        if claim:
            claim.tell(standing)
        return standing

    async def decisions(self, root: str) -> list[Decision]:
        with self._lock:
            kept = self._kept.get(root.lower())
            return list(kept.decisions.values()) if kept else []

    def close(self) -> None:
        """It holds nothing but memory, and stays readable."""
        self.lose_owners(
            lambda _: StoreError("the executor was closed, and its store is in memory")
        )

    def lose_owners(self, reason: Callable[[Claim], PlanpactError]) -> None:
        with self._lock:
            claims, self._claims = self._claims, {}
        for each in claims.values():
            each.tell(reason(each))
