"""The document that a saved instance is."""

from collections.abc import Mapping
from typing import Any

from planpact.contracts.runtime.definition import MachineInfo
from planpact.documents.problems import Problem
from planpact.documents.schemas import Schema
from planpact.documents.values import MAX_DEPTH, MAX_DOCUMENT_BYTES, NotJson, Snapshot
from planpact.exceptions import InvalidDocument

FORMAT = 1
ID_PATTERN = (
    "^[0-9a-fA-F]{8}-[0-9a-fA-F]{4}-4[0-9a-fA-F]{3}-[89abAB][0-9a-fA-F]{3}-[0-9a-fA-F]{12}$"
)

_CODE = "INVALID_SAVE"
_TEXT = {"type": "string"}
_COUNT = {"type": "integer", "minimum": 0}


def _exactly(optional: Mapping[str, Any] | None = None, /, **required: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {**required, **(optional or {})},
        "required": list(required),
        "additionalProperties": False,
    }


def _or_null(schema: dict[str, Any]) -> dict[str, Any]:
    return {"anyOf": [schema, {"type": "null"}]}


def invalid_save(path: str, message: str) -> InvalidDocument:
    return InvalidDocument([Problem(_CODE, path, message)])


def checked_save(
    machine: MachineInfo[Any, Any, Any], saved: object, is_chart: bool
) -> dict[str, Any]:
    """A copy of `saved`. Raises InvalidDocument unless it has the shape of this machine's saves."""
    try:
        snapshot = Snapshot(saved, 2 * MAX_DOCUMENT_BYTES, max_depth=MAX_DEPTH + 2)
    except NotJson as error:
        raise invalid_save(error.path, error.reason) from None
    counters = {
        name: {"type": "integer", "minimum": low, "maximum": high}
        for name, (low, high) in machine.bounds.items()
    }
    state = {"enum": [state.value for state in type(machine.initial)]}
    # A statechart takes the saves of the flat machine that it once was, which lack these.
    of_charts = {
        "active": {"type": "array", "items": state},
        "history": {"type": "object", "additionalProperties": {"type": "array", "items": _TEXT}},
        "context": {"type": "object"},
        "timers": {"type": "array", "items": _exactly(state=_TEXT, event=_TEXT, due_at=_COUNT)},
    }
    position = {"length": _COUNT, "head": _TEXT, "at": _COUNT, "bytes": _COUNT}
    pending = {"event": _TEXT, "fields": {"type": "object"}, "progress": _COUNT}
    schema = _exactly(
        {"turn": _COUNT, **(of_charts if is_chart else {})},
        format={"const": FORMAT},
        contract={"const": machine.contract.name},
        contract_digest={"type": "string"},
        machine={"const": machine.name},
        id={"title": "a UUID v4", "type": "string", "pattern": ID_PATTERN},
        state=_TEXT if is_chart else state,
        # A counter that a later contract added starts at its initial value.
        counters={**_exactly(**counters), "required": []},
        pending=_or_null(_exactly({"timer": _TEXT, "at": _COUNT}, **pending)),
        journal=_or_null(_exactly({"signed": {"const": True}}, **position)),
    )
    if problems := Schema(schema).problems(snapshot.value, _CODE):
        raise InvalidDocument(problems)
    document: dict[str, Any] = snapshot.value
    return document
