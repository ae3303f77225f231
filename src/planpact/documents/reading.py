"""Turning a JSON or YAML file into a checked value that can say on which line each part stands."""

import json
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, BinaryIO

from attrs import evolve, frozen

from planpact.documents.json_text import json_lines, parse_json, without_comments
from planpact.documents.problems import Problem, pointer_parts
from planpact.documents.syntax import BadSyntax, likely_mend, too_deep
from planpact.documents.values import (
    MAX_DEPTH,
    MAX_DOCUMENT_BYTES,
    MAX_INTEGER,
    MIN_INTEGER,
    NotJson,
    Snapshot,
    describe_size,
)
from planpact.exceptions import InvalidDocument

UNREADABLE = "UNREADABLE"

_LONG_NUMBER = re.compile(r"\d{19}")
_JSON_WITH_COMMENT = re.compile(r"\s*+(?:\{.*?[\n,{\[][ \t]*+|\{\s*+)?/[/*]", re.S)


@frozen
class Document:
    name: str
    value: Any
    _line_of: Callable[[list[str]], int]
    warnings: tuple[Problem, ...] = ()
    """Where its text is valid, but seems to say something other than its value."""

    def line_of(self, path: str) -> int:
        """The line of the value at a JSON pointer, or of the nearest one that holds it."""
        return self._line_of(pointer_parts(path))

    def locate(self, problems: Iterable[Problem]) -> list[Problem]:
        return [evolve(each, file=self.name, line=self.line_of(each.path)) for each in problems]


def read_file(
    path: str | os.PathLike[str], name: str | None = None, *, is_schema: bool = False
) -> Document:
    """Raises InvalidDocument if the file cannot be read, is past a limit, or is not JSON data.

    In a schema, an integer past 64 bits becomes a float: tools round the bounds of int64 so.
    """
    name = name or os.fspath(path)
    try:
        with open(path, "rb") as stream:
            return read_stream(stream, name, is_schema=is_schema)
    except OSError as error:
        raise _unreadable(name, f"cannot be read: {error.strerror}") from None


def read_stream(stream: BinaryIO, name: str, *, is_schema: bool = False) -> Document:
    data = stream.read(MAX_DOCUMENT_BYTES + 1)
    if len(data) > MAX_DOCUMENT_BYTES:
        raise _unreadable(name, f"is {too_large(stream)}")
    text = ""
    try:
        text = _decode(data)
        document = _parse(text, name)
        if is_schema and _LONG_NUMBER.search(text):
            document = evolve(document, value=_rounded(document.value, MAX_DEPTH))
        return _checked(document)
    except BadSyntax as error:
        is_slip = error.line is not None and error.reason.startswith("not valid")
        advice = likely_mend(text, error.line or 0) if is_slip else error.suggestion
        raise _unreadable(name, error.reason, error.line, advice) from None


def too_large(stream: BinaryIO) -> str:
    """Of one that has passed the limit. A pipe's size is not known, and it may have no end."""
    size = stream.seek(0, os.SEEK_END) if stream.seekable() else 0
    found = f": it has {size:,} bytes" if size > MAX_DOCUMENT_BYTES else ""
    return f"larger than the limit of {describe_size(MAX_DOCUMENT_BYTES)}{found}"


def _checked(document: Document) -> Document:
    try:
        return evolve(document, value=Snapshot(document.value).value)
    except NotJson as error:
        depth = _depth(document.value) if len(error.inner_first) >= MAX_DEPTH else 0
        reason = too_deep(depth) if depth > MAX_DEPTH else error.reason
        raise InvalidDocument(document.locate([Problem(UNREADABLE, error.path, reason)])) from None


def _rounded(value: Any, depth_left: int) -> Any:
    if depth_left and isinstance(value, dict):
        return {key: _rounded(member, depth_left - 1) for key, member in value.items()}
    if depth_left and isinstance(value, list):
        return [_rounded(item, depth_left - 1) for item in value]
    is_large = type(value) is int and not MIN_INTEGER <= value <= MAX_INTEGER
    return float(str(value)) if is_large else value


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [each for each in level if isinstance(each, dict | list)]:
        depth += 1
        level = [part for it in level for part in (it.values() if isinstance(it, dict) else it)]
    return depth


def _decode(data: bytes) -> str:
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadSyntax(
            f"is not {error.encoding.upper()} text", line, "Save it as UTF-8."
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _parse(text: str, name: str) -> Document:
    if not text.strip():
        raise BadSyntax("is empty", None)
    # A YAML flow mapping starts with a brace too, but has no comment like these.
    is_json = name.lower().endswith(".json") or bool(_JSON_WITH_COMMENT.match(text))
    if is_json or text.lstrip().startswith("{"):
        with suppress(BadSyntax):
            return Document(name, parse_json(text), json_lines(text))
        try:
            plain = without_comments(text)
            return Document(name, parse_json(plain), json_lines(plain))
        except BadSyntax:
            if is_json:
                raise

    from planpact.documents.yaml_text import parse_yaml

    value, places, warnings = parse_yaml(text)
    named = tuple(evolve(each, file=name) for each in warnings)
    return Document(name, value, lambda parts: places.find(parts)[0], named)


def _unreadable(
    name: str, reason: str, line: int | None = None, suggestion: str | None = None
) -> InvalidDocument:
    return InvalidDocument([Problem(UNREADABLE, "", reason, "error", suggestion, name, line)])
