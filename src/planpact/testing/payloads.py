"""An event's payload in tests: valid ones drawn from its schema, and spoilt copies of them."""

from typing import Any

from hypothesis import strategies as st

from planpact.contracts.codegen.types import Types
from planpact.contracts.model import Contract, Event
from planpact.contracts.runtime.definition import WHOLE_PAYLOAD
from planpact.documents.schemas import Schema
from planpact.testing.drawing import Drawing

_WRONG_VALUES: tuple[Any, ...] = (None, True, -1, 0.5, "", "?", [], [None], {}, {"?": None})


class Payloads:
    """The fields of one event, less its facts."""

    def __init__(self, contract: Contract, event: Event) -> None:
        types = Types(contract, [])
        self._whole = types.is_whole_payload(event)
        self._schema = Schema(contract.schema(event.payload) if event.payload else True)
        self.valid: st.SearchStrategy[dict[str, Any]] = st.builds(dict)
        if event.payload:
            drawing = Drawing(contract.definitions, types.has_fields)
            self.valid = drawing.values(f"#/$defs/{event.payload}").map(self.fields)

    def spoilt(self, fields: dict[str, Any]) -> list[dict[str, Any]]:
        """Copies of valid fields with one thing changed, that the schema refuses."""
        if self._whole:
            changed = list(_WRONG_VALUES)
        else:
            changed = [{**fields, key: wrong} for key in (*fields, "?") for wrong in _WRONG_VALUES]
            changed += [{key: fields[key] for key in fields if key != lost} for lost in fields]
        return [self.fields(each) for each in changed if not self._schema.accepts(each)]

    def fields(self, payload: Any) -> dict[str, Any]:
        return {WHOLE_PAYLOAD: payload} if self._whole else dict(payload or {})
