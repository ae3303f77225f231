"""The kinds of JSON value. A number is an integer or a fraction, and 1.0 is an integer."""

from typing import Any

Kinds = frozenset[str]

NULL, BOOLEAN, INTEGER, STRING, LIST, OBJECT = (
    frozenset({name}) for name in ("null", "boolean", "integer", "string", "array", "object")
)
NUMBER = frozenset({"integer", "fraction"})
EVERY = NULL | BOOLEAN | NUMBER | STRING | LIST | OBJECT

_WORDS = {
    "string": "a string",
    "fraction": "a number",
    "integer": "an integer",
    "boolean": "true or false",
    "array": "a list",
    "object": "an object",
    "null": "null",
}


def kind_of(value: Any) -> str:
    if isinstance(value, str):
        return "string"
    if isinstance(value, bool):
        return "boolean"
    if isinstance(value, int | float):
        return "fraction" if value % 1 else "integer"
    if value is None:
        return "null"
    return "array" if isinstance(value, list) else "object"


def describe_kinds(kinds: Kinds) -> str:
    shown = kinds - INTEGER if "fraction" in kinds else kinds
    return " or ".join(word for kind, word in _WORDS.items() if kind in shown) or "nothing"
