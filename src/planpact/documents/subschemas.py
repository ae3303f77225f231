"""Walking a JSON Schema, telling its keywords from the names and data that it holds."""

import hashlib
import json
from collections.abc import Callable, Iterator
from typing import Any

from planpact.documents.problems import pointer

_ONE = {
    *("additionalProperties", "contains", "contentSchema", "else", "if", "items", "not"),
    *("propertyNames", "then", "unevaluatedItems", "unevaluatedProperties"),
}
_LISTED = {"allOf", "anyOf", "oneOf", "prefixItems"}
_NAMED = {"$defs", "definitions", "dependentSchemas", "patternProperties", "properties"}
_PROSE = {"$comment", "description", "examples", "title"}

Change = Callable[[dict[str, Any], str], dict[str, Any]]


def rewrite(schema: Any, change: Change, at: str = "") -> Any:
    """A copy of `schema` with `change(subschema, pointer)` applied throughout, innermost first."""
    if not isinstance(schema, dict):
        return schema
    copy = dict(schema)
    for keyword, value in schema.items():
        here = at + pointer([keyword])
        if keyword in _ONE:
            copy[keyword] = rewrite(value, change, here)
        elif keyword in _LISTED and isinstance(value, list):
            copy[keyword] = [rewrite(each, change, f"{here}/{i}") for i, each in enumerate(value)]
        elif keyword in _NAMED and isinstance(value, dict):
            copy[keyword] = {
                name: rewrite(each, change, here + pointer([name])) for name, each in value.items()
            }
    return change(copy, at)


def walk(schema: Any, at: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """Each subschema that is an object, with its pointer, innermost first."""
    found: list[tuple[str, dict[str, Any]]] = []

    def collect(subschema: dict[str, Any], here: str) -> dict[str, Any]:
        found.append((here, subschema))
        return subschema

    rewrite(schema, collect, at)
    return iter(found)


def without_prose(schema: Any) -> Any:
    return rewrite(schema, lambda each, _: {k: v for k, v in each.items() if k not in _PROSE})


def digest(value: Any) -> str:
    """SHA-256 of a JSON value's compact text, with its keys sorted and 1.0 written as 1."""
    plain = json.loads(json.dumps(value), parse_float=_number)
    text = json.dumps(plain, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(text.encode()).hexdigest()


def _number(text: str) -> int | float:
    return int(number) if (number := float(text)).is_integer() else number
