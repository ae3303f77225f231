"""The plan that undoes a run, made from its journals alone."""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from planpact.actions.declaration import EXECUTE_PLAN, UNDO_SUFFIX
from planpact.contracts.runtime import to_document
from planpact.documents.problems import shorten
from planpact.generated.errors import ErrorCode
from planpact.plans.context import DEFAULT_TIMEOUT_MS
from planpact.plans.errors import make_error
from planpact.plans.resolving import Resolved
from planpact.plans.result import StepResult
from planpact.recovery.history import Histories, History, Trail

MIN_TIMEOUT_MS = 10_000
_MAX_TIME = 2**53 - 1


class _Effect(NamedTuple):
    path: str
    history: History
    trail: Trail


def undo_trails(histories: Histories) -> dict[str, Trail]:
    """The undo that came furthest for each call that a rollback has tried, by the call's key."""
    tried = [
        (it["key"], trail)
        for history in histories.values()
        if history.opened["body"].get("undoes")
        for name, it in history.plan["metadata"]["undoes"].items()
        if (trail := history.trails.get(name)) and trail.attempts
    ]
    return dict(sorted(tried, key=lambda each: (each[1].state == "succeeded", each[1].cut_short)))


def undo_plan(
    histories: Histories, *, is_available: Callable[[str], bool] = bool, again: bool = False
) -> dict[str, Any]:
    """Of the first history. It may have no steps. With `again`, an undo that failed is retried.

    Steps are undone one at a time, the latest first, which is a reverse order of dependency.
    """
    root, tried = next(iter(histories.values())), undo_trails(histories)
    steps: list[dict[str, Any]] = []
    undoes: dict[str, Any] = {}
    left, covered, suffixes = [], set[str](), itertools.count(2)
    for effect in _effects(root, histories, ""):
        key = effect.history.key_of(effect.trail)
        earlier = tried.get(key)
        if _identity(effect) in covered or (earlier and earlier.state == "succeeded"):
            continue
        covered |= {_identity(effect)} if effect.trail.state == "succeeded" else set()
        call = _call(effect)
        if earlier and not again:
            call = _left(effect, "undo_failed", earlier.error)
        elif "action" in call and not is_available(call["action"]):
            missing = make_error(ErrorCode.ACTION_NOT_FOUND, f"{call['action']} is not registered")
            call = _left(effect, "undo_failed", to_document(missing))
        if "action" not in call:
            left.append(call)
            continue
        name = re.sub(r"[^\w-]+", "-", effect.path).rstrip("-")[:90] or "step"
        while name in undoes:
            name = f"{name[:80]}-{next(suffixes)}"
        undoes[name] = {"step": effect.path, "key": key}
        order = {"after": [steps[-1]["id"]]} if steps else {}
        steps.append(
            {"id": name, **call, **order, "timeout_ms": _timeout_ms(effect), "on_failure": "skip"}
        )
    return {
        "version": 2,
        "name": shorten(f"undo {root.plan['name']}", 255) if root.trails else "undo",
        "timeout_ms": min(sum(each["timeout_ms"] for each in steps) + MIN_TIMEOUT_MS, _MAX_TIME),
        "steps": steps,
        "metadata": {"execution_id": root.id, "undoes": undoes, "not_undone": left},
    }


def outcome_of(
    plan: Mapping[str, Any], steps: Mapping[str, StepResult], error: Any
) -> tuple[list[str], list[Any]]:
    """What a rollback undid, and what not. `error` is its own, for undos it never reached."""
    undone, left = [], []
    for name, it in plan["metadata"]["undoes"].items():
        step = steps.get(name)
        if step and step.status == "succeeded":
            undone.append(it["step"])
        else:
            found = step.error if step and step.error else error
            found = found.cause if found.error_code == ErrorCode.STEP_SKIPPED else found
            left.append({"step": it["step"], "reason": "undo_failed", "error": to_document(found)})
    return undone, [*left, *plan["metadata"]["not_undone"]]


def _effects(history: History, histories: Histories, prefix: str) -> Iterator[_Effect]:
    for trail in sorted(history.trails.values(), key=lambda each: -each.last["seq"]):
        path = prefix + trail.address
        action = history.opened["actions"][trail.step["action"]]
        unanswered = trail.cut_short if action["idempotent"] else trail.unanswered
        began = trail.saved is not None and trail.attempts > 0
        if trail.has_items:
            continue
        if trail.undo:
            yield _Effect(path, history, trail)
        elif trail.children:
            for child in filter(None, map(histories.get, reversed(trail.children))):
                yield from _effects(child, histories, f"{path}/")
        elif action.get("undo") != "needless" and (
            trail.state == "succeeded" or unanswered or began
        ):
            yield _Effect(path, history, trail)


def _identity(effect: _Effect) -> str:
    """Each attempt of a child may reuse one call, or repeat an idempotent one: it is one effect."""
    history, trail = effect.history, effect.trail
    is_idempotent = history.opened["actions"][trail.step["action"]]["idempotent"]
    return history.key_of(trail) if is_idempotent or not trail.attempts else str(trail.last["hash"])


def _call(effect: _Effect) -> dict[str, Any]:
    """The action and payload that undo it, or else why nothing does."""
    trail, action = effect.trail, effect.trail.step["action"]
    if trail.undo and "error" in trail.undo:
        return _left(effect, "undo_failed", trail.undo["error"])
    if trail.undo:
        name = trail.undo["action"]
        return {"action": name, "payload": _written(name, Resolved.from_record(trail.undo))}
    if trail.state != "succeeded":
        return _left(effect, "unanswered" if trail.cut_short else "incomplete", trail.error)
    if effect.history.opened["actions"][action].get("undo") != "declared":
        return _left(effect, "no_undo", None)
    known = {"output": trail.output} | ({} if trail.saved is None else {"saved": trail.saved})
    payload = {"payload": trail.payload.as_written(), **Resolved(known).as_written()}
    return {"action": action + UNDO_SUFFIX, "payload": payload}


def _written(action: str, payload: Resolved) -> Any:
    inline = action == EXECUTE_PLAN.name and isinstance(payload.value["plan"], dict)
    return payload.as_written() | ({"plan": payload.value["plan"]} if inline else {})


def _left(effect: _Effect, reason: str, error: Any) -> dict[str, Any]:
    return {"step": effect.path, "reason": reason, "error": error}


def _timeout_ms(effect: _Effect) -> int:
    own = effect.trail.step.get("timeout_ms") or effect.history.plan.get("timeout_ms")
    return int(max(own or DEFAULT_TIMEOUT_MS, MIN_TIMEOUT_MS))
