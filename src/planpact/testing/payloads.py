"""Hypothesis strategies for an event's payload, from its schema."""

from typing import Any
from urllib.parse import unquote

from hypothesis import strategies as st
from hypothesis_jsonschema import from_schema

from planpact.contracts.bundling import resolve
from planpact.contracts.codegen.models import Models
from planpact.contracts.model import Contract, Event
from planpact.contracts.runtime.definition import WHOLE_PAYLOAD
from planpact.documents.schemas import Schema
from planpact.documents.subschemas import rewrite, walk
from planpact.documents.values import MAX_INTEGER, MIN_INTEGER

_MAX_RECURSION = 2
_CHECKED_AFTERWARDS = (
    "$defs",
    "unevaluatedItems",
    "unevaluatedProperties",
    "minContains",
    "maxContains",
)
_WRONG_VALUES: tuple[Any, ...] = (None, True, -1, 0.5, "", "?", [], [None], {}, {"?": None})


class Payloads:
    """The fields of one event, less its facts."""

    def __init__(self, contract: Contract, event: Event) -> None:
        self._contract = contract
        self._models = Models(contract, [])
        self._whole = self._models.is_whole_payload(event)
        self._schema = Schema(contract.schema(event.payload) if event.payload else True)
        self.valid: st.SearchStrategy[dict[str, Any]] = st.just({})
        if event.payload:
            at = f"#/$defs/{event.payload}"
            self._root = self._models.followed(at)
            # A schema's own examples count too: they reach what random data would seldom fit.
            holders = (resolve(contract.definitions, it) for it in (at, self._root))
            examples = [
                it for each in holders if isinstance(each, dict) for it in each.get("examples", ())
            ]
            drawn = (
                from_schema(self._as_draft_7(at, ()))
                .map(_within_64_bits)
                .filter(self._schema.accepts)
            )
            self.valid = st.one_of(*map(st.just, examples), drawn).map(self._as_fields)

    def spoilt(self, fields: dict[str, Any]) -> list[dict[str, Any]]:
        """Copies of valid fields with one thing changed, that the schema refuses."""
        if self._whole:
            changed = list(_WRONG_VALUES)
        else:
            changed = [{**fields, key: wrong} for key in (*fields, "?") for wrong in _WRONG_VALUES]
            changed += [{key: fields[key] for key in fields if key != lost} for lost in fields]
        return [self._as_fields(each) for each in changed if not self._schema.accepts(each)]

    def _as_fields(self, payload: Any) -> dict[str, Any]:
        return {WHOLE_PAYLOAD: payload} if self._whole else dict(payload)

    def _as_draft_7(self, at: str, visiting: tuple[str, ...]) -> Any:
        """The schema with no reference, in the draft that hypothesis-jsonschema reads."""
        if visiting.count(at) >= _MAX_RECURSION:
            return False
        source = resolve(self._contract.definitions, at)
        if isinstance(source, dict):
            source = {key: value for key, value in source.items() if key != "$defs"}
        classes = {here for here, _ in walk(source) if self._models.has_fields(at + here)}

        def change(schema: dict[str, Any], here: str) -> dict[str, Any]:
            kept = {k: v for k, v in schema.items() if k not in _CHECKED_AFTERWARDS}
            # A generated class holds only the fields that are declared.
            if here in classes and ("title" in kept or at + here == self._root):
                kept["properties"] = (
                    dict.fromkeys(kept.get("required", ()), True) | kept["properties"]
                )
                kept |= {"type": "object", "additionalProperties": False}
            if "prefixItems" in kept:
                kept |= {
                    "additionalItems": kept.get("items", True),
                    "items": kept.pop("prefixItems"),
                }
            needs = kept.pop("dependentRequired", {}) | kept.pop("dependentSchemas", {})
            kept |= {"dependencies": needs} if needs else {}
            if reference := kept.pop("$ref", None):
                target = self._as_draft_7(unquote(reference), (*visiting, at))
                kept["allOf"] = [*kept.get("allOf", ()), target]
            return kept

        return rewrite(source, change)


def _within_64_bits(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _within_64_bits(member) for key, member in value.items()}
    if isinstance(value, list):
        return [_within_64_bits(item) for item in value]
    return max(MIN_INTEGER, min(MAX_INTEGER, value)) if type(value) is int else value
