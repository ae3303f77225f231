"""Hypothesis strategies for the values that schemas allow.

hypothesis-jsonschema can draw for nearly any schema, but reads draft 7, cannot recurse, and works a
nested schema out again for each draw. So objects, lists and alternatives are put together here, and
it is asked for scalars, and for whatever that simple way keeps getting wrong.
"""

import re
from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime
from typing import Any
from urllib.parse import unquote

from hypothesis import strategies as st
from hypothesis_jsonschema import from_schema

from planpact.contracts.bundling import resolve
from planpact.contracts.model import validator
from planpact.contracts.patterns import for_python
from planpact.documents.problems import pointer
from planpact.documents.subschemas import rewrite, walk, without_prose
from planpact.documents.values import MAX_INTEGER, MIN_INTEGER
from planpact.exceptions import UsageError

_MAX_RECURSION = 3
_A_PART = re.compile(r"/(allOf/\d+|if|then|else|not|dependentSchemas/[^/]*)$")
_TRIES = 10
_EXTRA_ITEMS = 4
_LEFT_TO_THE_VALIDATOR = (
    *("$defs", "default", "maxContains", "minContains", "readOnly", "writeOnly"),
    *("unevaluatedItems", "unevaluatedProperties"),
)
_FORMATS = {
    "uuid": st.uuids().map(str),
    "date": st.dates().map(date.isoformat),
    "date-time": st.datetimes(timezones=st.just(UTC)).map(datetime.isoformat),
}
_ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers(-1000, 1000) | st.text(max_size=10),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3)
    ),
    max_leaves=4,
)


def values_of(schema: Any) -> st.SearchStrategy[Any]:
    """For a schema that stands alone."""

    def move(subschema: dict[str, Any], _: str) -> dict[str, Any]:
        reference = subschema.get("$ref", "#")
        if not f"{reference}/".startswith("#/"):
            raise UsageError(
                f"values cannot be drawn through the reference {reference!r}; give some"
            )
        kept = {key: it for key, it in subschema.items() if key not in ("$id", "$schema")}
        return kept | ({"$ref": f"#/$defs/it{reference[1:]}"} if "$ref" in kept else {})

    return Drawing({"it": rewrite(schema, move)}).values("#/$defs/it")


class Drawing:
    """Where an object `has_fields`, it is given no others."""

    def __init__(
        self, definitions: Mapping[str, Any], has_fields: Callable[[str], bool] = lambda at: False
    ) -> None:
        self._definitions, self._has_fields = definitions, has_fields
        self._made: dict[tuple[str, int], st.SearchStrategy[Any]] = {}

    def values(self, at: str, depth: int = 0) -> st.SearchStrategy[Any]:
        """For the subschema at `#/$defs/KEY...`. Its own `examples` are drawn too."""
        if (at, depth) not in self._made:
            self._made[at, depth] = self._values(at, depth)
        return self._made[at, depth]

    def _deeper(self, reference: str, depth: int) -> tuple[str, int]:
        """Where a reference leads; one level deeper if it can lead back there."""
        found = [unquote(reference)]
        for here in found:
            for _, part in walk(_without_definitions(self._schema(here))):
                if (target := unquote(part.get("$ref", ""))) == found[0]:
                    return found[0], depth + 1
                found += [target] if target and target not in found else []
        return found[0], depth

    def _values(self, at: str, depth: int) -> st.SearchStrategy[Any]:
        schema = self._schema(at)
        if schema is False or depth > _MAX_RECURSION:
            return st.nothing()
        schema = {} if schema is True else schema
        accepts = validator(self._definitions, at).accepts if schema else lambda value: True
        thorough = st.deferred(
            lambda: from_schema(self._as_draft_7(at, 0, closed=True)).map(_within_64_bits)
        )
        examples = [st.just(each) for each in schema.get("examples", ()) if accepts(each)]
        simple = self._simple(at, schema, depth) if without_prose(schema) else _ANYTHING
        conditions = self._conditions(at, schema, depth)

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
        self, at: str, schema: dict[str, Any], depth: int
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
                        name: self.values(owner + pointer(["properties", name]), depth)
                        for name, owner in parts.items()
                    }
                    found.append((self._offends(place, branch), st.fixed_dictionaries(members)))
        return [each for each in found if not each[1].is_empty]

    def _offends(self, place: str, branch: str) -> Callable[[Any], bool]:
        test, rule = (
            validator(self._definitions, f"{place}/{it}").accepts for it in ("if", branch)
        )
        return lambda value: test(value) == (branch == "then") and not rule(value)

    def _schema(self, at: str) -> Any:
        try:
            return resolve(self._definitions, at)
        except LookupError:  # A property or an item with no schema of its own.
            return True

    def _simple(self, at: str, schema: dict[str, Any], depth: int) -> st.SearchStrategy[Any] | None:
        """Values of the right build, which may break a finer rule. None for a scalar."""
        kind = schema.get("type", "object" if "properties" in schema else None)
        if schema.keys() & {"enum", "const"}:
            return st.sampled_from(
                [schema["const"]] if "const" in schema else schema["enum"] or [None]
            )
        if kind == "string" and schema.get("format") in _FORMATS:
            return _FORMATS[schema["format"]]
        if kind == "object":
            required = schema.get("required", ())
            members = {
                name: self.values(at + pointer(["properties", name]), depth)
                for name in (*schema.get("properties", ()), *required)
            }
            if not members:
                others = self.values(f"{at}/additionalProperties", depth)
                return st.dictionaries(
                    st.text(max_size=5), others, max_size=0 if others.is_empty else 3
                )
            optional = {name: it for name, it in members.items() if name not in required}
            return st.fixed_dictionaries(
                {name: members[name] for name in required}, optional=optional
            )
        if kind == "array" and "prefixItems" not in schema:
            items, least = self.values(f"{at}/items", depth), int(schema.get("minItems", 0))
            if items.is_empty:
                return st.nothing() if least else st.builds(list)
            most = min(least + _EXTRA_ITEMS, int(schema.get("maxItems", least + _EXTRA_ITEMS)))
            return st.lists(items, min_size=least, max_size=max(least, most))
        if "$ref" in schema:
            return self.values(*self._deeper(schema["$ref"], depth))
        for keyword in () if kind else ("anyOf", "oneOf"):
            if keyword in schema:
                places = (f"{at}/{keyword}/{index}" for index in range(len(schema[keyword])))
                return st.one_of([self.values(each, depth) for each in places])
        return None

    def _as_draft_7(self, at: str, depth: int, closed: bool) -> Any:
        """Not `closed` where it is only a part of what is asked of an object."""
        if depth > _MAX_RECURSION:
            return False

        def change(schema: dict[str, Any], here: str) -> Any:
            kept = {key: it for key, it in schema.items() if key not in _LEFT_TO_THE_VALIDATOR}
            # A generated class holds only the fields that are declared.
            whole = not _A_PART.search(here) if here else closed
            if whole and kept.get("type") == "object" and self._has_fields(at + here):
                named = dict.fromkeys(kept.get("required", ()), True) | kept["properties"]
                kept |= {"properties": named, "additionalProperties": False}
            # What Python cannot read is left to the validator too.
            if (pattern := for_python(kept.pop("pattern", ""))) not in (None, ""):
                kept["pattern"] = pattern
            if members := kept.get("patternProperties"):
                spelt = ((for_python(pattern), it) for pattern, it in members.items())
                kept["patternProperties"] = {key: it for key, it in spelt if key is not None}
            if "prefixItems" in kept:
                kept["additionalItems"], kept["items"] = (
                    kept.get("items", True),
                    kept.pop("prefixItems"),
                )
            if needs := kept.pop("dependentRequired", {}) | kept.pop("dependentSchemas", {}):
                kept["dependencies"] = needs
            if reference := kept.pop("$ref", None):
                target = self._as_draft_7(
                    *self._deeper(reference, depth), closed=whole and not kept
                )
                return {**kept, "allOf": [*kept.get("allOf", ()), target]} if kept else target
            return kept

        return rewrite(without_prose(_without_definitions(self._schema(at))), change)


def _without_definitions(schema: Any) -> Any:
    return {k: v for k, v in schema.items() if k != "$defs"} if isinstance(schema, dict) else schema


def _within_64_bits(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _within_64_bits(member) for key, member in value.items()}
    if isinstance(value, list):
        return [_within_64_bits(item) for item in value]
    return max(MIN_INTEGER, min(MAX_INTEGER, value)) if type(value) is int else value
