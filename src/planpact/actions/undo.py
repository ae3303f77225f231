"""An action's undo, as the handler of an action of its own. A rollback is then an ordinary plan."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from attrs import evolve

from planpact.actions.action import Handler
from planpact.actions.annotations.building import codec_of
from planpact.actions.annotations.codecs import Codec
from planpact.actions.outcomes import Failure, Output
from planpact.actions.signature import resolve_annotation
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
    """`codecs` read the payload and the output of the call to undo; None leaves one as JSON."""

    def __init__(self, function: Callable[..., Any], codecs: Sequence[Codec | None]) -> None:
        super().__init__(function, True, None, codec_of(Any, {}, output=True))
        self.codecs = codecs

    def call(self, payload: Mapping[str, Any], step: Any) -> Any:
        given = zip(self.codecs, (payload["payload"], payload["output"]), strict=True)
        arguments = [_argument(codec, thaw(value)) for codec, value in given]
        return self.function(*arguments, evolve(step, undo_data=thaw(payload.get("saved"))))

    def output(self, returned: object, max_bytes: int) -> Output | Failure:
        return Output(None, 0)


def _argument(codec: Codec | None, value: Any) -> Any:
    """A loose annotation with no class in it, as `dict` for an output of null, stops no undo."""
    is_typed = codec and (codec.scope.classes or codec.compiled.accepts(value))
    return codec.read(value) if codec and is_typed else value


def undo_handler(
    undo: Callable[..., Any], handler: Handler, names: Mapping[str, Any]
) -> UndoHandler:
    """A parameter with no annotation gets the type that the action's own handler has."""
    try:
        signature = inspect.signature(undo)
        signature.bind(None, None, None)
    except (TypeError, ValueError):
        raise UsageError("an undo is a function of (payload, output, step)") from None
    codecs = [handler.payload_codec, handler.output_codec]
    for position, each in enumerate(list(signature.parameters.values())[:2]):
        if each.annotation is not signature.empty:
            annotation = resolve_annotation(undo, names, each.annotation)
            try:
                codecs[position] = codec_of(annotation, names, output=position == 1)
            except UsageError:  # Only a schema that was given describes it.
                codecs[position] = None
    return UndoHandler(undo, codecs)
