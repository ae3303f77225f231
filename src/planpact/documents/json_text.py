"""Reading JSON text."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any

from planpact.documents.problems import quote
from planpact.documents.syntax import BadSyntax, Position, too_deep, too_many_digits
from planpact.documents.values import MAX_DEPTH

_TOKEN = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"|[{}\[\],\n]|[^\s{}\[\],:"]+')
_STRING_OR_COMMENT = re.compile(
    r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|(?://|#)[^\n]*+|/\*.*?(\*/|\Z)', re.S
)
_LONG_INTEGER = re.compile(r"-?[0-9]{100}")


def without_comments(text: str) -> str:
    """With spaces in their place, so that all else keeps its line and column."""

    def blank(found: re.Match[str]) -> str:
        if found[1] == "":
            line = text.count("\n", 0, found.start()) + 1
            raise BadSyntax("the comment that starts here has no */", line)
        return found[0] if found[0][0] == '"' else re.sub(r"[^\n]", " ", found[0])

    return _STRING_OR_COMMENT.sub(blank, text)


class _RepeatedKey(Exception):
    pass


def parse_json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_members)
    except json.JSONDecodeError as error:
        reason = error.msg.removesuffix(" at").removesuffix(" starting")
        raise BadSyntax(f"not valid JSON: {reason} at column {error.colno}", error.lineno) from None
    except (_RepeatedKey, RecursionError):
        list(_scan(text, Position(1)))  # The fast parser cannot say where. This can.
        raise
    except ValueError:
        number = next(filter(_is_long_integer, _TOKEN.finditer(text)))
        line = text.count("\n", 0, number.start()) + 1
        raise too_many_digits(len(number[0].lstrip("-")), line) from None


def _is_long_integer(token: re.Match[str]) -> bool:
    return _LONG_INTEGER.match(token[0]) is not None


def _members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise _RepeatedKey
    return members


def json_lines(text: str) -> Callable[[list[str]], int]:
    """Finds the line of a value in well-formed JSON text, reading no further than it must."""
    top = Position(1)
    scanning = _scan(text, top)

    def line_of(parts: list[str]) -> int:
        while not (found := top.find(["0", *parts]))[1] and next(scanning, False):
            pass
        return found[0]

    return line_of


def _depth(text: str) -> int:
    brackets = re.sub(r"[^\[\]{}]+", "", _STRING_OR_COMMENT.sub("", text))
    return max(accumulate(map({"[": 1, "{": 1, "]": -1, "}": -1}.__getitem__, brackets)))


def _scan(text: str, top: Position) -> Iterator[bool]:
    """Fills in the places under `top`, whose one child is the document, pausing now and then."""
    line = 1
    open_containers = [("[", top)]
    member: Position | None = None
    for count, match in enumerate(_TOKEN.finditer(text), 1):
        if count % 1000 == 0:
            yield True
        token = match.group()
        bracket, parent = open_containers[-1]
        if token == "\n":
            line += 1
        elif token == ",":
            member = None
        elif token in "]}":
            open_containers.pop()
        elif bracket == "{" and member is None:
            key = json.loads(token)
            if key in parent.children:
                first = parent.children[key].line
                raise BadSyntax(f"{quote(key)} appears twice; it is also on line {first}", line)
            member = parent.children[key] = Position(line)
        else:
            place = member or parent.children.setdefault(str(len(parent.children)), Position(line))
            member = None
            if token in "[{":
                if len(open_containers) > MAX_DEPTH:
                    raise BadSyntax(too_deep(_depth(text)), line)
                open_containers.append((token, place))
    yield True
