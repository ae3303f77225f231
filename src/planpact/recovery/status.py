"""Where a run stands, and who it waits for."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from attrs import asdict, frozen

from planpact.documents.values import FrozenList, thaw
from planpact.recovery.decisions import Decision
from planpact.recovery.history import WAITS, Histories, History, Trail

ROLLBACK = "(rollback)"
"""Stands for a rollback in a step's path. No step can have this id."""

StatusName = Literal["running", "waiting", "interrupted", "success", "partial", "failure"]


@frozen
class Wait:
    step: str
    """Its id or address. One in a child plan follows its parent's: `each[2]/refund`."""
    reason: Literal["approval", "in_doubt"]
    payload: Any
    action: str
    message: str | None
    expires_at: int | None

    def __getitem__(self, name: str) -> Any:
        return asdict(self, recurse=False)[name]


@frozen
class ExecutionStatus:
    execution_id: str
    status: StatusName
    name: str | None
    started_at: int
    parent_execution_id: str | None = None
    waiting: Sequence[Wait] = FrozenList()
    """The steps that a person has yet to decide on. A running execution may have some too."""

    def to_dict(self) -> dict[str, Any]:
        waiting = [thaw(asdict(each, recurse=False)) for each in self.waiting]
        return asdict(self, recurse=False) | {"waiting": waiting}


class Question(NamedTuple):
    """A wait, with where in the journals it stands."""

    path: str
    history: History
    trail: Trail

    @property
    def key(self) -> tuple[str, str, str, int]:
        return self.history.id, self.trail.address, WAITS[self.trail.state], self.trail.attempts

    @property
    def expires_at(self) -> int | None:
        last = self.trail.last
        return last["at"] + last["wait_ms"] if "wait_ms" in last else None

    def has_expired(self, now_ms: float) -> bool:
        return self.expires_at is not None and self.expires_at <= now_ms

    def wait(self) -> Wait:
        trail = self.trail
        message, action = trail.last.get("body", {}).get("message"), trail.step["action"]
        reason = WAITS[trail.state]
        return Wait(self.path, reason, trail.payload.value, action, message, self.expires_at)


def trails(history: History, histories: Histories, prefix: str = "") -> Iterator[Question]:
    """Of the run and of its latest children, in plan order."""
    positions = {
        it["id"]: n for n, it in enumerate(history.plan["steps"] if history.trails else ())
    }

    def place(trail: Trail) -> tuple[int, int]:
        return positions[trail.step["id"]], int(trail.address.partition("[")[2][:-1] or -1)

    for trail in sorted(history.trails.values(), key=place):
        path = prefix + trail.address
        yield Question(path, history, trail)
        if trail.children and (child := histories.get(trail.children[-1])):
            yield from trails(child, histories, f"{path}/")
    if rollback := histories.get(history.rollback or ""):
        yield from trails(rollback, histories, f"{prefix}{ROLLBACK}/")


def status_of(
    histories: Histories, decisions: Sequence[Decision], *, owned: bool, now_ms: float
) -> tuple[StatusName, list[Wait]]:
    """Of the first history, which is not sealed."""
    history, answered = next(iter(histories.values())), {each.question for each in decisions}
    asked = [each for each in trails(history, histories) if each.trail.state in WAITS]
    if any(each.verdict == "cancel" for each in decisions):
        asked = [each for each in asked if ROLLBACK in each.path]
    left = [it for it in asked if it.key not in answered and not it.has_expired(now_ms)]
    waits = FrozenList(each.wait() for each in left)
    if left and _is_blocked(history, histories) and not (owned and len(left) < len(asked)):
        return "waiting", waits
    return "running" if owned else "interrupted", waits


def _is_blocked(history: History, histories: Histories) -> bool:
    rollback = histories.get(history.rollback or "")
    return history.state == "waiting" or (rollback is not None and _is_blocked(rollback, histories))
