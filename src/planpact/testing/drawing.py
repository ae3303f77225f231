"""Hypothesis strategies for the values that a contract's schemas allow.

hypothesis-jsonschema can draw for nearly any schema, but reads draft 7, cannot recurse, and works a
nested schema out again for each draw. So objects, lists and alternatives are put together here, and
it is asked for scalars, and for whatever that simple way keeps getting wrong.
"""

from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

from hypothesis import strategies as st
from hypothesis_jsonschema import from_schema

from planpact.contracts.bundling import resolve
from planpact.contracts.codegen.models import Models
from planpact.contracts.model import Contract
from planpact.documents.problems import pointer
from planpact.documents.subschemas import rewrite, without_prose
from planpact.documents.values import MAX_INTEGER, MIN_INTEGER

_MAX_RECURSION = 2
_TRIES = 10
_EXTRA_ITEMS = 4
_LEFT_TO_THE_VALIDATOR = (
    *("$defs", "default", "maxContains", "minContains", "readOnly", "writeOnly"),
    *("unevaluatedItems", "unevaluatedProperties"),
)
_ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers(-1000, 1000) | st.text(max_size=10),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3)
    ),
    max_leaves=4,
)


class Drawing:
    def __init__(self, contract: Contract) -> None:
        self._contract = contract
        self._models = Models(contract, [])

    def values(self, at: str, within: tuple[str, ...] = ()) -> st.SearchStrategy[Any]:
        """For the subschema at `#/$defs/KEY...`. Its own `examples` are drawn too."""
        schema = self._schema(at)
        if schema is False or within.count(at) >= _MAX_RECURSION:
            return st.nothing()
        schema = {} if schema is True else schema
        accepts = self._contract.validator(at).accepts if schema else lambda value: True
        thorough = st.deferred(lambda: from_schema(self._as_draft_7(at, ())).map(_within_64_bits))
        examples = [st.just(each) for each in schema.get("examples", ()) if accepts(each)]
        simple = self._simple(at, schema, (*within, at)) if without_prose(schema) else _ANYTHING
        conditions = self._conditions(at, schema, (*within, at))

        @st.composite
        def fitting(draw: st.DrawFn) -> Any:
            for strategy in [] if simple is None else [simple] * _TRIES:
                value: Any = draw(strategy)
                for applies, members in conditions if isinstance(value, dict) else ():
                    value = value | (draw(members) if applies(value) else {})
                if accepts(value):
                    return value
            return draw(thorough.filter(accepts))

        return st.one_of(
            *examples, *([] if simple is not None and simple.is_empty else [fitting()])
        )

    def _conditions(
        self, at: str, schema: dict[str, Any], within: tuple[str, ...]
    ) -> list[tuple[Callable[[Any], bool], st.SearchStrategy[Any]]]:
        """For each `then` or `else`: whether an object breaks it, and members to mend that."""
        found = []
        for place in at, *(f"{at}/allOf/{n}" for n in range(len(schema.get("allOf", ())))):
            holder = self._schema(place)
            for branch in ("then", "else") if isinstance(holder, dict) and "if" in holder else ():
                if isinstance(asked := holder.get(branch), dict):
                    parts = {
                        name: f"{place}/{branch}" if name in asked.get("properties", ()) else at
                        for name in (*asked.get("required", ()), *asked.get("properties", ()))
                    }
                    members = {
                        name: self.values(owner + pointer(["properties", name]), within)
                        for name, owner in parts.items()
                    }
                    found.append((self._offends(place, branch), st.fixed_dictionaries(members)))
        return [each for each in found if not each[1].is_empty]

    def _offends(self, place: str, branch: str) -> Callable[[Any], bool]:
        test, rule = (self._contract.validator(f"{place}/{it}").accepts for it in ("if", branch))
        return lambda value: test(value) == (branch == "then") and not rule(value)

    def _schema(self, at: str) -> Any:
        try:
            return resolve(self._contract.definitions, at)
        except LookupError:  # A property or an item with no schema of its own.
            return True

    def _simple(
        self, at: str, schema: dict[str, Any], within: tuple[str, ...]
    ) -> st.SearchStrategy[Any] | None:
        """Values of the right build, which may break a finer rule. None for a scalar."""
        kind = schema.get("type", "object" if "properties" in schema else None)
        if schema.keys() & {"enum", "const"}:
            return st.sampled_from(
                [schema["const"]] if "const" in schema else schema["enum"] or [None]
            )
        if kind == "object":
            required = schema.get("required", ())
            members = {
                name: self.values(at + pointer(["properties", name]), within)
                for name in (*schema.get("properties", ()), *required)
            }
            if not members:
                others = self.values(f"{at}/additionalProperties", within)
                return st.dictionaries(
                    st.text(max_size=5), others, max_size=0 if others.is_empty else 3
                )
            optional = {name: it for name, it in members.items() if name not in required}
            return st.fixed_dictionaries(
                {name: members[name] for name in required}, optional=optional
            )
        if kind == "array" and "prefixItems" not in schema:
            items, least = self.values(f"{at}/items", within), int(schema.get("minItems", 0))
            if items.is_empty:
                return st.nothing() if least else st.builds(list)
            most = min(least + _EXTRA_ITEMS, int(schema.get("maxItems", least + _EXTRA_ITEMS)))
            return st.lists(items, min_size=least, max_size=max(least, most))
        if "$ref" in schema:
            return self.values(unquote(schema["$ref"]), within)
        for keyword in () if kind else ("anyOf", "oneOf"):
            if keyword in schema:
                places = (f"{at}/{keyword}/{index}" for index in range(len(schema[keyword])))
                return st.one_of([self.values(each, within) for each in places])
        return None

    def _as_draft_7(self, at: str, within: tuple[str, ...]) -> Any:
        if within.count(at) >= _MAX_RECURSION:
            return False

        def change(schema: dict[str, Any], here: str) -> Any:
            kept = {key: it for key, it in schema.items() if key not in _LEFT_TO_THE_VALIDATOR}
            # A generated class holds only the fields that are declared.
            if kept.get("type") == "object" and self._models.has_fields(at + here):
                named = dict.fromkeys(kept.get("required", ()), True) | kept["properties"]
                kept |= {"properties": named, "additionalProperties": False}
            if "prefixItems" in kept:
                kept["additionalItems"], kept["items"] = (
                    kept.get("items", True),
                    kept.pop("prefixItems"),
                )
            if needs := kept.pop("dependentRequired", {}) | kept.pop("dependentSchemas", {}):
                kept["dependencies"] = needs
            if reference := kept.pop("$ref", None):
                target = self._as_draft_7(unquote(reference), (*within, at))
                return {**kept, "allOf": [*kept.get("allOf", ()), target]} if kept else target
            return kept

        source = without_prose(self._schema(at))
        if isinstance(source, dict):
            source.pop("$defs", None)
        return rewrite(source, change)


def _within_64_bits(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _within_64_bits(member) for key, member in value.items()}
    if isinstance(value, list):
        return [_within_64_bits(item) for item in value]
    return max(MIN_INTEGER, min(MAX_INTEGER, value)) if type(value) is int else value
