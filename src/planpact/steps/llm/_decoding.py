"""Finding the JSON in a model's reply."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from planpact.documents.json_text import parse_json
from planpact.documents.schemas import Schema
from planpact.documents.syntax import BadSyntax
from planpact.documents.values import MAX_DEPTH, NotJson, Snapshot

# A chat template may have opened the thoughts itself, so that a reply has only their end.
_THOUGHTS = re.compile(
    r"(?s)\A\s*<(think(?:ing)?)>.*?(?:</\1>|\Z)|\A.*?</think(?:ing)?>(?=[ \t]*(?:\r?\n|\Z))"
)
# A bracket in prose, as in [this link], is followed by none of these.
_OPENING = re.compile(
    r"""\{\s*+(?:["'}#]|/[/*]|\w++\s*+:)|\[\s*+(?:["'{\[\]\d-]|# |/[/*]|true|false|null)"""
)
_INTERVAL = re.compile(r"\[[-\d][^\n\[\]{}()\"]{0,40}\)")
_EMPTY = re.compile(r"\[\s*\]|\{\s*\}")
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]|^```', re.S | re.M)
_FENCE = re.compile(r"(?i)```(?:json\w*)?\s*\Z")
_ALONE_IN_FENCE = re.compile(r"```\w*[ \t]*\r?\n([^\n]*+)\n[ \t]*```")
_MAX_CANDIDATES, _MAX_PROBLEMS = 2000, 10


class NoAnswer(Exception):
    """Its arguments say what is wrong, in words for the model."""


class _Candidate(NamedTuple):
    text: str
    is_fenced: bool


def without_thoughts(reply: str) -> str:
    return _THOUGHTS.sub("", reply, count=1)


def answer_in(reply: str, schema: Schema) -> Any:
    """The one value that fits. A part of a malformed value is never taken for the whole."""
    found = list(_candidates(without_thoughts(reply).strip()))
    # What stands in a fence is the answer, and what prose mentions beside it is not.
    texts = [it.text for it in found if it.is_fenced] or [it.text for it in found]
    if (count := len(set(texts))) > _MAX_CANDIDATES:
        raise NoAnswer(
            f"it holds {count} values, over the limit of {_MAX_CANDIDATES}; give only one"
        )
    readings = {text: _read(text, schema) for text in set(texts)}
    fitting: dict[str, Any] = {}
    openings = set[str]()
    faults: dict[str, list[str]] = {}
    for text in texts:
        value, problems = readings[text]
        if not problems:
            fitting[written := json.dumps(value, sort_keys=True)] = value
            openings.add(written[0])
        elif text[0] in openings:  # That may have been only an example.
            raise NoAnswer(*problems)
        else:
            faults[text] = problems
    if len(fitting) > 1:
        raise NoAnswer(f"it holds {len(fitting)} different values that fit; give only one")
    for value in fitting.values():
        return value
    raise NoAnswer(*faults[max(faults, key=len)]) if faults else NoAnswer("it holds no JSON")


def _read(text: str, schema: Schema) -> tuple[Any, list[str]]:
    try:
        value = Snapshot(parse_json(text), max_depth=MAX_DEPTH - 4).value
    except BadSyntax as error:
        return None, [f"line {error.line or 1} of the JSON: {error.reason}"]
    except NotJson as error:
        return None, [f"{error.path or 'the value'}: {error.reason}"]
    found = schema.problems(value, "")[:_MAX_PROBLEMS]
    return value, [f"{each.path or 'the value'}: {each.message}" for each in found]


def _candidates(reply: str) -> Iterator[_Candidate]:
    with suppress(ValueError, RecursionError):
        json.loads(reply)
        yield _Candidate(reply, False)
        return
    if not _OPENING.search(reply):
        alone = (each.strip() for each in _ALONE_IN_FENCE.findall(reply))
        yield from (_Candidate(each, True) for each in alone if each)
    at = 0
    while opening := _OPENING.search(reply, at):
        start = opening.start()
        if interval := _INTERVAL.match(reply, start):
            at = interval.end()
            continue
        at = _end_of_value(reply, start)
        before, text = reply[max(0, start - 40) : start], reply[start:at]
        is_fenced = bool(_FENCE.search(before))
        is_subscript = text[0] == "[" and re.search(r"[\w\])]\Z", before)
        # Amid prose, an empty one is a checkbox, a type or a figure of speech.
        is_alone = not before.rpartition("\n")[2].strip() and reply[at : at + 1] in "\r\n"
        if is_fenced or not (is_subscript or (_EMPTY.fullmatch(text) and not is_alone)):
            yield _Candidate(text, is_fenced)


def _end_of_value(reply: str, start: int) -> int:
    """Well formed or not. The JSON parser would count the lines before each fault from the top."""
    depth = 0
    for token in _TOKEN.finditer(reply, start):
        if token[0] == "```":
            return token.start()
        depth += (token[0] in "[{") - (token[0] in "]}")
        if not depth:
            return token.end()
    return len(reply)
