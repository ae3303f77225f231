"""Checking a JSON value against a JSON Schema, and saying in plain words what does not fit."""

from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any

import jsonschema_rs

from planpact.documents.problems import Problem, did_you_mean, pointer, quote, shorten
from planpact.documents.values import thaw

MAX_PROBLEMS = 1000
# The validator gathers every error before it yields one, so a larger value reports only its first.
MAX_VALUES_EXPLAINED = 100_000

_TYPE_NAMES = {
    "array": "a list",
    "boolean": "true or false",
    "integer": "an integer",
    "null": "null",
    "number": "a number",
    "object": "an object",
    "string": "a string",
}
_BOUNDS = {
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "exclusiveMinimum": "must be above {}",
    "exclusiveMaximum": "must be below {}",
    "minLength": "must have at least {} character(s)",
    "maxLength": "must have at most {} character(s)",
    "minItems": "must have at least {} item(s)",
    "maxItems": "must have at most {} item(s)",
    "minProperties": "must have at least {} field(s)",
    "maxProperties": "must have at most {} field(s)",
}

_Finding = tuple[list[str | int], str, str | None]


class InvalidSchema(ValueError):
    """The schema itself is at fault."""


class Schema:
    """A compiled JSON Schema, draft 2020-12. References are never fetched."""

    __slots__ = ("_validator", "accepts", "source")

    def __init__(self, source: Mapping[str, Any] | bool) -> None:
        self.source = source if isinstance(source, bool) else thaw(dict(source))
        try:
            self._validator = jsonschema_rs.Draft202012Validator(self.source, offline=True)
        except jsonschema_rs.ValidationError as error:
            where = pointer(error.instance_path)
            raise InvalidSchema(f"{where}: {error.message}" if where else error.message) from None
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            raise InvalidSchema(str(error)) from None
        self.accepts: Callable[[Any], bool] = self._validator.is_valid

    def problems(self, value: Any, code: str, at: str = "") -> list[Problem]:
        """What is wrong with `value`, whose own place in its document is `at`."""
        if self.accepts(value):
            return []
        findings = (finding for error in self._errors(value) for finding in self._explain(error))
        problems = (
            Problem(code, at + pointer(path), message, suggestion=suggestion)
            for path, message, suggestion in islice(findings, MAX_PROBLEMS)
        )
        return list(dict.fromkeys(problems))

    def _errors(self, value: Any) -> Iterator[jsonschema_rs.ValidationError]:
        if next(islice(_values_in(value), MAX_VALUES_EXPLAINED, None), None) is None:
            yield from self._validator.iter_errors(value)
            return
        try:
            self._validator.validate(value)
        except jsonschema_rs.ValidationError as error:
            yield error

    def _explain(self, error: jsonschema_rs.ValidationError) -> Iterator[_Finding]:
        path, found, keyword = error.instance_path, error.instance, error.kind.name
        detail: Any = error.kind.value
        if keyword in ("anyOf", "oneOf") and detail:
            yield from self._explain_alternatives(error, detail)
        elif keyword == "required":
            yield path, f"the field {quote(detail)} is missing", None
        elif keyword == "additionalProperties":
            known = list(self._enclosing(error).get("properties", ()))
            fields = shorten(f"The fields here are {', '.join(known)}.", 300) if known else None
            for name in detail:
                advice = did_you_mean(name, known) or fields
                yield [*path, name], f"unknown field {quote(name)}", advice
        elif keyword == "type":
            yield path, *_wrong_type(detail, found)
        elif keyword in ("enum", "const"):
            options = detail if keyword == "enum" else [detail]
            words = [option for option in options if isinstance(option, str)]
            expected = shorten(_either([quote(option) for option in options]), 300)
            advice = did_you_mean(found, words) if isinstance(found, str) else None
            yield path, f"expected {expected}, found {quote(found)}", advice
        elif keyword in _BOUNDS:
            size = len(found) if isinstance(found, str | list | dict) else found
            yield path, f"{_BOUNDS[keyword].format(detail)}, found {size}", None
        elif keyword == "pattern":
            expected = self._enclosing(error).get("title") or f"text matching {detail}"
            yield path, f"expected {expected}, found {quote(found)}", None
        else:
            yield path, shorten(error.message, 300), None

    def _explain_alternatives(
        self,
        error: jsonschema_rs.ValidationError,
        branches: list[list[jsonschema_rs.ValidationError]],
    ) -> Iterator[_Finding]:
        """Explains the alternative that the value comes closest to."""
        if not all(branches):
            yield error.instance_path, "fits more than one of the alternatives", None
            return
        other_types: list[str] = []
        candidates = []
        for branch in branches:
            for each in branch:
                if each.kind.name == "type" and each.instance_path == error.instance_path:
                    other_types += each.kind.value
                    break
            else:
                candidates.append(branch)
        if not candidates:
            yield error.instance_path, *_wrong_type(other_types, error.instance)
        for each in min(candidates, key=len, default=[]):
            yield from self._explain(each)

    def _enclosing(self, error: jsonschema_rs.ValidationError) -> Mapping[str, Any]:
        """The subschema that holds the failed keyword; empty if it lies under another `$id`."""
        schema: Any = self.source
        try:
            for part in error.schema_path[:-1]:
                schema = schema[part if isinstance(schema, list) else str(part)]
        except (LookupError, TypeError):
            return {}
        return schema if isinstance(schema, dict) else {}


def _wrong_type(types: list[str], found: Any) -> tuple[str, str | None]:
    expected = _either([name for kind, name in _TYPE_NAMES.items() if kind in types])
    unquoted = "string" in types and isinstance(found, bool | int | float)
    advice = "Quote it to keep it as text." if unquoted else None
    return f"expected {expected}, found {quote(found)}", advice


def _either(options: list[str]) -> str:
    return " or ".join(filter(None, (", ".join(options[:-1]), *options[-1:]))) or "nothing"


def _values_in(value: Any) -> Iterator[bool]:
    yield True
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _values_in(part)
