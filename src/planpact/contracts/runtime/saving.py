"""The document that a saved instance is."""

from typing import Any

from planpact.contracts.runtime.definition import Definition
from planpact.documents.problems import Problem
from planpact.documents.schemas import Schema
from planpact.documents.values import MAX_DEPTH, MAX_DOCUMENT_BYTES, NotJson, Snapshot
from planpact.exceptions import InvalidDocument

FORMAT = 1
ID_PATTERN = (
    "^[0-9a-fA-F]{8}-[0-9a-fA-F]{4}-4[0-9a-fA-F]{3}-[89abAB][0-9a-fA-F]{3}-[0-9a-fA-F]{12}$"
)

_CODE = "INVALID_SAVE"
_COUNT = {"type": "integer", "minimum": 0}


def _exactly(**properties: Any) -> dict[str, Any]:
    required = list(properties)
    return {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": False,
    }


def _or_null(schema: dict[str, Any]) -> dict[str, Any]:
    return {"anyOf": [schema, {"type": "null"}]}


def checked_save(machine: Definition[Any, Any, Any], saved: object) -> dict[str, Any]:
    """A copy of `saved`. Raises InvalidDocument unless it is a configuration of this machine."""
    try:
        snapshot = Snapshot(saved, 2 * MAX_DOCUMENT_BYTES, max_depth=MAX_DEPTH + 2)
    except NotJson as error:
        raise InvalidDocument([Problem(_CODE, error.path, error.reason)]) from None
    counters = {
        name: {"type": "integer", "minimum": low, "maximum": high}
        for name, (low, high) in machine.bounds.items()
    }
    schema = _exactly(
        format={"const": FORMAT},
        contract={"const": machine.contract.name},
        contract_digest={"type": "string"},
        machine={"const": machine.name},
        id={"title": "a UUID v4", "type": "string", "pattern": ID_PATTERN},
        state={"enum": [state.value for state in type(machine.initial)]},
        # A counter that a later contract added starts at its initial value.
        counters={**_exactly(**counters), "required": []},
        pending=_or_null(
            _exactly(event={"type": "string"}, fields={"type": "object"}, progress=_COUNT)
        ),
        journal=_or_null(_exactly(length=_COUNT, head={"type": "string"}, at=_COUNT, bytes=_COUNT)),
    )
    if problems := Schema(schema).problems(snapshot.value, _CODE):
        raise InvalidDocument(problems)
    document: dict[str, Any] = snapshot.value
    return document
