"""Finding the JSON in a model's reply."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from planpact.documents.json_text import parse_json
from planpact.documents.schemas import Schema
from planpact.documents.syntax import BadSyntax
from planpact.documents.values import MAX_DEPTH, NotJson, Snapshot

_THOUGHTS = re.compile(r"(?s)\A\s*<(think(?:ing)?)>.*?(?:</\1>|\Z)")
# A bracket in prose, as in [this link], is followed by none of these.
_OPENING = re.compile(r"""\{\s*+(?:["'}]|\w++\s*+:)|\[\s*+(?:["'{\[\]\d-]|true|false|null)""")
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]|^```', re.S | re.M)
_FENCE = re.compile(r"```\w*\s*\Z")
_ALONE_IN_FENCE = re.compile(r"```\w*[ \t]*\r?\n([^\n]*+)\n[ \t]*```")
_MAX_CANDIDATES, _MAX_PROBLEMS = 200, 10


class NoAnswer(Exception):
    """Its arguments say what is wrong, in words for the model."""


class _Candidate(NamedTuple):
    text: str
    is_fenced: bool


def answer_in(reply: str, schema: Schema) -> Any:
    """The one value that fits. A part of a malformed value is never taken for the whole."""
    fitting: dict[str, tuple[Any, bool]] = {}
    faults: list[tuple[bool, int, list[str]]] = []
    for text, is_fenced in islice(_candidates(_THOUGHTS.sub("", reply).strip()), _MAX_CANDIDATES):
        try:
            value = Snapshot(parse_json(text), max_depth=MAX_DEPTH - 4).value
            found = schema.problems(value, "")[:_MAX_PROBLEMS]
            problems = [f"{it.path or 'the value'}: {it.message}" for it in found]
        except BadSyntax as error:
            problems = [f"line {error.line or 1} of the JSON: {error.reason}"]
        except NotJson as error:
            problems = [f"{error.path or 'the value'}: {error.reason}"]
        if problems:
            faults.append((is_fenced, len(text), problems))
        elif (key := json.dumps(value, sort_keys=True)) not in fitting or is_fenced:
            fitting[key] = value, is_fenced
    # What stands in a fence is the answer, and what prose mentions beside it is not.
    any_fenced = any(it[1] for it in fitting.values()) or any(it[0] for it in faults)
    values = [value for value, is_fenced in fitting.values() if is_fenced or not any_fenced]
    if len(values) == 1:
        return values[0]
    if values:
        raise NoAnswer(f"it holds {len(values)} different values that fit; give only one")
    raise NoAnswer(*max(faults)[2]) if faults else NoAnswer("it holds no JSON")


def _candidates(reply: str) -> Iterator[_Candidate]:
    with suppress(ValueError, RecursionError):
        json.loads(reply)
        yield _Candidate(reply, False)
        return
    if not _OPENING.search(reply):
        yield from (_Candidate(each, True) for each in _ALONE_IN_FENCE.findall(reply))
    at = 0
    while opening := _OPENING.search(reply, at):
        start = opening.start()
        try:
            at = json.JSONDecoder().raw_decode(reply, start)[1]
        except (ValueError, RecursionError):
            at = _end_of_malformed(reply, start)
        yield _Candidate(reply[start:at], bool(_FENCE.search(reply, max(0, start - 40), start)))


def _end_of_malformed(reply: str, start: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(reply, start):
        if token[0] == "```":
            return token.start()
        depth += (token[0] in "[{") - (token[0] in "]}")
        if not depth:
            return token.end()
    return len(reply)
