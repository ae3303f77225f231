"""An action's undo, as the handler of an action of its own. A rollback is then an ordinary plan."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from attrs import evolve

from planpact.actions import conversion
from planpact.actions.annotations import Derivation
from planpact.actions.handler import Handler, Signature, resolve_annotation
from planpact.actions.outcomes import Failure, Output
from planpact.documents.schemas import Schema
from planpact.documents.values import thaw
from planpact.exceptions import UsageError

UNDO_PAYLOAD = Schema(
    {
        "type": "object",
        "additionalProperties": False,
        "required": ["payload", "output"],
        "properties": {
            "payload": {"description": "Of the call to undo.", "type": "object"},
            "output": {"description": "What that call gave."},
            "saved": {"description": "What it gave to save_undo."},
        },
    }
)


class UndoHandler(Handler):
    """`types` are those of the payload and the output; None where one stays JSON."""

    def __init__(self, function: Callable[..., Any], types: tuple[Any, Any]) -> None:
        super().__init__(function, True, None, ())
        self._types = types
        self._builders = [each and conversion.structurer(each) for each in types]

    def __reduce__(self) -> tuple[Any, ...]:
        return UndoHandler, (self.function, self._types)

    def call(self, payload: Mapping[str, Any], step: Any) -> Any:
        given = zip(self._builders, (payload["payload"], payload["output"]), strict=True)
        arguments = [build(thaw(value)) if build else thaw(value) for build, value in given]
        return self.function(*arguments, evolve(step, undo_data=thaw(payload.get("saved"))))

    def output(self, returned: object, max_bytes: int) -> Output | Failure:
        return Output(None, 0)


def undo_handler(
    undo: Callable[..., Any],
    function: Callable[..., Any],
    handler: Handler,
    names: Mapping[str, Any],
) -> UndoHandler:
    """A parameter with no annotation gets the type that the action's own handler has."""
    try:
        signature = inspect.signature(undo)
        signature.bind(None, None, None)
    except (TypeError, ValueError):
        raise UsageError("an undo is a function of (payload, output, step)") from None
    inherited = handler.payload_type, Signature(function, names).output_type()
    declared = [each.annotation for each in signature.parameters.values()] + [signature.empty]
    payload, output = (
        _buildable(
            own if it is signature.empty else resolve_annotation(undo, dict(names), it), names
        )
        for own, it in zip(inherited, declared, strict=False)
    )
    return UndoHandler(undo, (payload, output))


def _buildable(annotation: Any, names: Mapping[str, Any]) -> Any:
    """None for plain JSON, and for a type that only a given schema describes."""
    try:
        return annotation if Derivation(annotation, names=names).classes else None
    except UsageError:
        return None
