"""Working out again what a plan's expressions gave, and what its errors came to."""

import json
from functools import lru_cache
from typing import Any

from planpact.audit.findings import Tally
from planpact.audit.plan import Document, Field
from planpact.audit.tracks import HAS_OUTPUT, RunTrack, Track
from planpact.contracts.model import Contract
from planpact.documents.schemas import InvalidSchema, Schema
from planpact.documents.subschemas import MAX_SUBSCHEMAS, expanded_size
from planpact.documents.values import NotJson, Snapshot, compact, same_value
from planpact.expressions.errors import ExpressionError, Missing
from planpact.expressions.operations import MAX_WORK, Meter
from planpact.expressions.templates import with_values

MAX_JOURNAL_WORK = 10 * MAX_WORK
WORK_PER_FIELD = 2000
"""What each field adds to a journal's allowance, so that a long run is not cut short."""

NO_VALUE = object()
"""An expression fails."""
UNKNOWN = object()
"""It was not worked out."""


class Derived(dict[str, Any]):
    """The members of an error that the contract fixes. Its message and context are free."""


def derived(
    contract: Contract, code: str, step_id: Any, cause: Any = None, severity: str | None = None
) -> Derived:
    level = severity or contract.errors[code].severity
    return Derived(error_code=code, step_id=step_id, severity=level, cause=cause)


def agrees(expected: Any, found: Any) -> bool:
    if isinstance(expected, Derived):
        return isinstance(found, dict) and all(agrees(v, found.get(k)) for k, v in expected.items())
    return same_value(expected, found)


def reported_error(track: Track) -> Any:
    return None if track.status in ("succeeded", "omitted") else track.error


def output_or_null(track: Track) -> Any:
    return track.output if track.status in HAS_OUTPUT else None


def is_count(value: Any, least: int) -> bool:
    return type(value) in (int, float) and value == int(value) and least <= value < 2**53


def misfit(schema: Document, value: Any) -> str | None:
    """How a value departs from a schema that a plan gives, if it does."""
    try:
        return next(map(str, _compiled(compact(schema)).problems(value, "")), None)
    except InvalidSchema as error:
        return str(error)


@lru_cache(maxsize=64)
def _compiled(text: str) -> Schema:
    if expanded_size(schema := json.loads(text)) > MAX_SUBSCHEMAS:
        raise InvalidSchema(f"its references expand past {MAX_SUBSCHEMAS:,} subschemas")
    return Schema(schema)


class _NoOutput(Missing):
    pass


class Values:
    def __init__(self, course: RunTrack, inputs: Document, tally: Tally) -> None:
        self.is_guess = False
        """The last value came from an error whose wording no record holds."""
        self._tally = tally
        self._course = course
        self._work_left: float = MAX_JOURNAL_WORK
        self._items: dict[str, tuple[list[Any], bool]] = {}
        opened = course.opened
        key = opened["body"]["context"].get("key")
        self.run = Derived(id=opened["execution_id"], key=key, started_at=opened["at"])
        """What expressions read as `run`."""
        self._scope = {
            "inputs": inputs,
            "steps": _OnDemand(lambda name: _OnDemand(lambda key: self._of_step(name, key))),
            "secrets": _OnDemand(lambda name: f"${{{{ secrets.{name} }}}}"),
        }

    def of(self, field: Field, track: Track | None = None, **more: Any) -> Any:
        """With no track, it is the plan's outputs."""
        self.is_guess = False
        if not field.blanks:
            return field.value
        if self._work_left < 0:
            self._tally.skip(f"EXP-2: expressions, past {MAX_JOURNAL_WORK:,} operations")
            return UNKNOWN
        self._work_left += WORK_PER_FIELD
        own = {"now": self._course.at, "run": self._run_for(field, more), **_names_of(track)}
        scope, meter, values = {**self._scope, **own, **more}, Meter(), {}
        try:
            for blank in field.blanks:
                try:
                    values[blank.place] = blank.value_in(scope, meter)
                except _NoOutput:
                    if track:
                        raise
                    values[blank.place] = None
            copy = Snapshot(with_values(field.value, values))
        except ExpressionError:
            return NO_VALUE
        except NotJson:
            meter.left = 0
            return NO_VALUE
        finally:
            self._work_left -= MAX_WORK - meter.left
        self._work_left -= copy.size_bytes / 64
        return copy.value

    def _run_for(self, field: Field, more: Document) -> Document:
        if not isinstance(error := self.run.get("error"), Derived) or "run" in more:
            return self.run
        paths = (each.path[:2] for each in field.references())
        self.is_guess = any(each in (("run",), ("run", "error")) for each in paths)
        return {**self.run, "error": _filled(error)}

    def is_wrong(self, value: Any, holds: bool) -> bool:
        """Whether it is certain that the record departs from the value just worked out."""
        if not holds and self.is_guess:
            self._tally.skip("EXP-2: an expression that reads the wording of a wrapped error")
        return not (holds or self.is_guess or value is UNKNOWN)

    def _of_step(self, name: str, key: str) -> Any:
        track = self._course.steps[name]
        if key == "output" and track.status not in HAS_OUTPUT:
            raise _NoOutput(f"step {name} has no output")
        if key != "items":
            return self._ending(track, with_error=key == "error")[key]
        if name not in self._items:
            before, self.is_guess = self.is_guess, False
            items = [{"item": it.item, **self._ending(it)} for it in track.items]
            self._items[name], self.is_guess = (items, self.is_guess), before
        self.is_guess |= self._items[name][1]
        return self._items[name][0]

    def _ending(self, track: Track, with_error: bool = True) -> dict[str, Any]:
        error = reported_error(track)
        self.is_guess |= with_error and isinstance(error, Derived)
        return {"status": track.status, "error": _filled(error), "output": output_or_null(track)}


def _names_of(track: Track | None) -> dict[str, Any]:
    """Those that only an item or a round has."""
    if track is None or track.owner is None:
        return {}
    if track.role == "items":
        return {"item": track.item, "index": track.index}
    previous = track.owner.parts[track.index - 1].output if track.index else None
    return {**_names_of(track.owner), "round": track.index, "previous": previous}


def _filled(error: Any) -> Any:
    if not isinstance(error, Derived):
        return error
    free = {"message": "", "context": {}, "recoverable": error["severity"] != "fatal"}
    return {**free, **error, "cause": _filled(error["cause"])}


class _OnDemand(dict[str, Any]):
    def __init__(self, make: Any) -> None:
        self._make = make

    def __missing__(self, key: str) -> Any:
        return self._make(key)
