"""Hypothesis strategies for the values that schemas allow.

hypothesis-jsonschema can draw for nearly any schema, but reads draft 7, cannot recurse, and works a
nested schema out again for each draw. So objects, lists and alternatives are put together here, and
it is asked for scalars, and for whatever that simple way keeps getting wrong.
"""

import re
from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime
from functools import cache
from typing import Any
from urllib.parse import quote as url_quote
from urllib.parse import unquote

from hypothesis import strategies as st
from hypothesis_jsonschema import from_schema

from planpact.contracts.bundling import resolve
from planpact.contracts.patterns import for_python
from planpact.documents.problems import pointer
from planpact.documents.schemas import Schema
from planpact.documents.subschemas import extract, rewrite, walk, without_prose
from planpact.documents.values import MAX_INTEGER, MIN_INTEGER
from planpact.exceptions import UsageError

_MAX_RECURSION = 3
_A_PART = re.compile(r"/(allOf/\d+|if|then|else|not|dependentSchemas/[^/]*)$")
_A_MEMBER = re.compile(r"/(allOf|anyOf|oneOf)/\d+$")
_TRIES = 10
_EXTRA_ITEMS = 4
_MANY_PROPERTIES = 12
"""Of more optional properties than this, an object is given only a few."""
_COMBINING = ("$ref", "allOf", "anyOf", "oneOf")
_IMPLIED = {"properties": "object", "required": "object", "items": "array", "pattern": "string"}
"""The type that is meant, where a schema with one of these keywords names none."""
_SHAPES = {"type", "properties"}
_OF_SCALARS = {
    *("exclusiveMaximum", "exclusiveMinimum", "maximum", "minimum", "multipleOf"),
    *("maxLength", "minLength", "pattern"),
}
_LEFT_TO_THE_VALIDATOR = (
    *("$defs", "default", "definitions", "maxContains", "minContains", "readOnly", "writeOnly"),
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
        self._validator, self._references = cache(self._compiled), cache(self._references_in)
        self._is_recursive = cache(self._leads_back)

    def values(self, at: str, depth: int = 0) -> st.SearchStrategy[Any]:
        """For the subschema at `#/$defs/KEY...`. Its own `examples` are drawn too."""
        if (at, depth) not in self._made:
            self._made[at, depth] = self._values(at, depth)
        return self._made[at, depth]

    def _deeper(self, reference: str, depth: int) -> tuple[str, int]:
        """Where a reference leads; one level deeper if it can lead back there."""
        return unquote(reference), depth + self._is_recursive(unquote(reference))

    def _leads_back(self, at: str) -> bool:
        reached, waiting = set[str](), [at]
        while waiting and at not in reached:
            waiting += (new := self._references(waiting.pop()) - reached)
            reached |= new
        return at in reached

    def _references_in(self, at: str) -> set[str]:
        parts = walk(_without_definitions(self._schema(at)))
        return {unquote(part["$ref"]) for _, part in parts if "$ref" in part}

    def _compiled(self, at: str) -> Schema:
        return Schema(extract({"$defs": self._definitions}, "#" + url_quote(at[1:], safe="/$:")))

    def _fits(self, at: str) -> Callable[[Any], bool]:
        """It is compiled on first use, as most parts of a large schema are never drawn."""
        return lambda value: self._validator(at).accepts(value)

    def _values(self, at: str, depth: int) -> st.SearchStrategy[Any]:
        schema = self._schema(at)
        if schema is False or depth > _MAX_RECURSION:
            return st.nothing()
        schema = {} if schema is True else schema
        accepts = self._fits(at)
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
                    needed = asked.get("required", ())
                    members = {k: it for k, it in members.items() if k in needed or not it.is_empty}
                    found.append((self._offends(place, branch), st.fixed_dictionaries(members)))
        return [each for each in found if not each[1].is_empty]

    def _offends(self, place: str, branch: str) -> Callable[[Any], bool]:
        test, rule = (self._fits(f"{place}/{it}") for it in ("if", branch))
        return lambda value: test(value) == (branch == "then") and not rule(value)

    def _schema(self, at: str) -> Any:
        try:
            return resolve(self._definitions, at)
        except LookupError:  # A property or an item with no schema of its own.
            return True

    def _simple(self, at: str, schema: dict[str, Any], depth: int) -> st.SearchStrategy[Any] | None:
        """Values of the right build, which may break a finer rule. None for a scalar."""
        kind = schema.get("type") or next((_IMPLIED[it] for it in _IMPLIED if it in schema), None)
        if schema.keys() & {"enum", "const"}:
            return st.sampled_from(
                [schema["const"]] if "const" in schema else schema["enum"] or [None]
            )
        if kind == "string" and "type" not in schema:
            kind = [kind]
        if isinstance(kind, list):
            return st.one_of([self._of_kind(at, schema, each, depth) for each in kind])
        if kind == "string" and schema.get("format") in _FORMATS:
            return _FORMATS[schema["format"]]
        if kind == "object":
            return _merged([self._objects(at, schema, depth), *self._others(at, schema, depth)])
        if kind == "array" and "prefixItems" not in schema:
            items, least = self.values(f"{at}/items", depth), int(schema.get("minItems", 0))
            if items.is_empty:
                return st.nothing() if least else st.builds(list)
            most = min(least + _EXTRA_ITEMS, int(schema.get("maxItems", least + _EXTRA_ITEMS)))
            return st.lists(items, min_size=least, max_size=max(least, most))
        if others := self._others(at, schema, depth) if "$ref" in schema or not kind else []:
            return _merged(others)
        return None

    def _of_kind(
        self, at: str, schema: dict[str, Any], kind: str, depth: int
    ) -> st.SearchStrategy[Any]:
        if (simple := self._simple(at, schema | {"type": kind}, depth)) is not None:
            return simple
        rules = {key: it for key, it in schema.items() if key in _OF_SCALARS} | {"type": kind}
        return from_schema(_with_python_patterns(rules)).map(_within_64_bits)

    def _others(self, at: str, schema: dict[str, Any], depth: int) -> list[st.SearchStrategy[Any]]:
        """For the other schemas that its value must fit, less those that are only conditions."""
        found = [self.values(*self._deeper(schema["$ref"], depth))] if "$ref" in schema else []
        for keyword in "allOf", "anyOf", "oneOf":
            places = [f"{at}/{keyword}/{index}" for index in range(len(schema.get(keyword, ())))]
            if keyword == "allOf":
                found += [self.values(each, depth) for each in places if self._is_a_shape(each)]
            elif places and (not schema.keys() & _SHAPES or all(map(self._is_a_shape, places))):
                found.append(st.one_of([self.values(each, depth) for each in places]))
        return found

    def _is_a_shape(self, at: str) -> bool:
        return isinstance(schema := self._schema(at), dict) and bool(
            schema.keys() & {*_SHAPES, *_COMBINING, "const", "enum", "required"}
        )

    def _objects(self, at: str, schema: dict[str, Any], depth: int) -> st.SearchStrategy[Any]:
        required = schema.get("required", ())
        members = {
            name: self.values(self._property(at, name), depth)
            for name in (*schema.get("properties", ()), *required)
        }
        if not members:
            return self._maps(at, schema, depth)
        needed = {name: members[name] for name in required}
        optional = {name: it for name, it in members.items() if name not in required}
        room = int(schema.get("maxProperties", len(members))) - len(needed)
        if len(optional) <= min(room, _MANY_PROPERTIES):
            return st.fixed_dictionaries(needed, optional=optional)
        entries = st.one_of([st.tuples(st.just(name), it) for name, it in optional.items()])
        least = int(schema.get("minProperties", 0)) - len(needed)
        return _merged([_some(entries, least, room), st.fixed_dictionaries(needed)])

    def _property(self, at: str, name: str) -> str:
        """Where its schema is. A part may require a property that the whole describes."""
        whole = at
        while name not in self._schema(whole).get("properties", ()):
            if (part := _A_MEMBER.search(whole)) is None:
                return at + pointer(["properties", name])
            whole = whole[: part.start()]
        return whole + pointer(["properties", name])

    def _maps(self, at: str, schema: dict[str, Any], depth: int) -> st.SearchStrategy[Any]:
        """For an object that names no property."""
        if schema.keys() & {*_COMBINING} and "additionalProperties" not in schema:
            return st.builds(dict)
        entries = [
            st.tuples(
                st.from_regex(spelt, fullmatch=True),
                self.values(at + pointer(["patternProperties", pattern]), depth),
            )
            for pattern in schema.get("patternProperties", ())
            if (spelt := for_python(pattern)) is not None
        ]
        names = st.text(max_size=5)
        if isinstance(rules := schema.get("propertyNames"), dict) and "$ref" not in rules:
            names = self._of_kind(f"{at}/propertyNames", rules, "string", depth)
        entries.append(st.tuples(names, self.values(f"{at}/additionalProperties", depth)))
        least, most = schema.get("minProperties", 0), schema.get("maxProperties", MAX_INTEGER)
        return _some(st.one_of(entries), int(least), int(most))

    def _as_draft_7(self, at: str, depth: int, closed: bool) -> Any:
        """Not `closed` where it is only a part of what is asked of an object."""
        if depth > _MAX_RECURSION:
            return False

        def change(schema: dict[str, Any], here: str) -> Any:
            kept = {key: it for key, it in schema.items() if key not in _LEFT_TO_THE_VALIDATOR}
            whole = not _A_PART.search(here) if here else closed
            is_alone = "properties" in kept and not kept.keys() & {*_COMBINING, "patternProperties"}
            if whole and is_alone and kept.get("type") == "object" and self._has_fields(at + here):
                named = dict.fromkeys(kept.get("required", ()), True) | kept["properties"]
                kept |= {"properties": named, "additionalProperties": False}
            kept = _with_python_patterns(kept)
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


def _some(entries: st.SearchStrategy[Any], least: int, most: int) -> st.SearchStrategy[Any]:
    """An object of a few entries."""
    least = max(least, 0)
    most = 0 if entries.is_empty else min(most, least + 3)
    if most <= 0 or most < least:
        return st.nothing() if least else st.builds(dict)
    return st.lists(entries, min_size=least, max_size=most, unique_by=lambda it: it[0]).map(dict)


def _merged(parts: list[st.SearchStrategy[Any]]) -> st.SearchStrategy[Any]:
    """Objects with the members of all parts, the later ones winning; or else the first's values."""

    def merge(values: tuple[Any, ...]) -> Any:
        if not isinstance(values[0], dict):
            return values[0]
        return {key: it for each in values if isinstance(each, dict) for key, it in each.items()}

    return parts[0] if len(parts) == 1 else st.tuples(*parts).map(merge)


def _with_python_patterns(schema: dict[str, Any]) -> dict[str, Any]:
    """A pattern that Python has no way to read is left to the validator."""
    kept = {key: it for key, it in schema.items() if key != "pattern"}
    if pattern := for_python(schema.get("pattern", "")):
        kept["pattern"] = pattern
    if members := schema.get("patternProperties"):
        spelt = ((for_python(pattern), it) for pattern, it in members.items())
        kept["patternProperties"] = {key: it for key, it in spelt if key is not None}
    return kept


def _without_definitions(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    return {key: it for key, it in schema.items() if key not in ("$defs", "definitions")}


def _within_64_bits(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _within_64_bits(member) for key, member in value.items()}
    if isinstance(value, list):
        return [_within_64_bits(item) for item in value]
    return max(MIN_INTEGER, min(MAX_INTEGER, value)) if type(value) is int else value
