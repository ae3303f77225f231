"""Reading YAML text as JSON data.

Values are built from the parser's events rather than by its constructor, which would turn dates
into objects, expand aliases without limit and forget lines. Scalars follow the YAML 1.2 core
schema, and keys are always text.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml import events as yaml
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from planpact.documents.problems import Problem, quote
from planpact.documents.syntax import BadSyntax, Position, too_deep, too_many_digits
from planpact.documents.values import MAX_DEPTH
from planpact.documents.yaml_slips import Slips

MAX_ALIASED_VALUES = 500_000
_MAX_DEPTH_COUNTED = 1000

# Ordinary text in YAML 1.2, which both of the library's parsers take for syntax, as 1.1 did:
# a ? or : that starts a word, and three characters that were line breaks.
_MISREAD = re.compile(
    r"\?(?=[^ \t\n])|:(?=[^ \t\n,\[\]{}])(?<=[ \t\n\[{,]:)|[\x85\u2028\u2029]"
    r"|(?P<after_key>[\"'\]}][ \t\n]*+:)"
)
_PRIVATE_USE = range(0xF0000, 0x10FFFE)

_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(
    r"(?P<decimal>[-+]?[0-9]++)|(?P<prefixed>0o[0-7]++|0x[0-9a-fA-F]++)"
    r"|(?P<float>[-+]?(?:\.[0-9]++|[0-9]++(?:\.[0-9]*+)?)(?:[eE][-+]?[0-9]++)?)"
    r"|(?P<infinite>[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))"
)
_TAGS = {
    f"tag:yaml.org,2002:{name}": kind
    for name, kind in {
        "str": str,
        "int": int,
        "float": (int, float),
        "bool": bool,
        "null": type(None),
        "seq": list,
        "map": dict,
    }.items()
}


def parse_yaml(text: str) -> tuple[Any, Position, list[Problem]]:
    """The value, the places of its parts, and the warnings."""
    return _parse(text, *_masked(text), pure=False)


def _masked(text: str) -> tuple[str, dict[int, str]]:
    """With a stand-in for each character that would be misread, and the table that undoes this."""
    if not any(found.lastgroup is None for found in _MISREAD.finditer(text)):
        return text, {}
    taken = {
        *map(ord, set(text)),
        *(int(it, 16) for it in re.findall(r"\\U([0-9a-fA-F]{8})", text)),
    }
    free = (code for code in _PRIVATE_USE if code not in taken)
    table = dict(zip(free, "?:\x85\u2028\u2029", strict=False))
    stand_ins = {character: chr(code) for code, character in table.items()}
    return _MISREAD.sub(lambda found: stand_ins.get(found[0], found[0]), text), table


def _events(masked: str, table: dict[int, str], pure: bool) -> Iterator[Any]:
    for event in YAML(typ="safe", pure=pure).parse(masked):
        if table and isinstance(event, yaml.ScalarEvent) and not event.value.isascii():
            event.value = event.value.translate(table)
        yield event


def _parse(
    text: str, masked: str, table: dict[int, str], *, pure: bool
) -> tuple[Any, Position, list[Problem]]:
    try:
        slips = Slips(text)
        return *_Builder(slips.watch(_events(masked, table, pure))).document(), slips.warnings
    except MarkedYAMLError as error:
        reason = " ".join(filter(None, (error.problem, error.context)))
        mark = error.problem_mark or error.context_mark
        # The fast parser stops at a : or ? in plain text inside { } or [ ], which YAML 1.2 allows.
        line_text = masked.split("\n", mark.line + 1)[mark.line :][:1] if mark else []
        if not pure and ("unexpected ':'" in reason or "?" in "".join(line_text)):
            return _parse(text, masked, table, pure=True)
        raise BadSyntax(f"not valid YAML: {reason}", mark.line + 1 if mark else None) from None
    except YAMLError as error:
        position = getattr(error, "position", None)
        line = None if position is None else masked.encode()[:position].count(b"\n") + 1
        raise BadSyntax(f"not valid YAML: {str(error).splitlines()[0]}", line) from None


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, tuple[Any, Position, int]] = {}
        self._values = 0
        self._aliased_values = 0

    def document(self) -> tuple[Any, Position]:
        found: tuple[Any, Position] = None, Position(1)
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                value, place = self._node(next(self._events), 0)
                if value is not None:
                    if found[0] is not None:
                        raise BadSyntax("a second YAML document starts here", place.line)
                    found = value, place
        return found

    def _node(self, event: Any, depth: int) -> tuple[Any, Position]:
        place = Position(event.start_mark.line + 1)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), place)
        values_before = self._values
        self._values += 1
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = _scalar(event, place.line)
        elif depth >= MAX_DEPTH:
            raise BadSyntax(too_deep(self._deepest(depth + 1)), place.line)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._sequence(place, depth + 1)
        else:
            value = self._mapping(place, depth + 1)
        if event.tag and not isinstance(value, _TAGS.get(event.tag, ())):  # type: ignore[arg-type]
            reason = f"the tag {quote(event.tag)} gives no JSON value here"
            raise BadSyntax(reason, place.line, "Put quotes around text that starts with !.")
        if event.anchor:
            self._anchors[event.anchor] = value, place, self._values - values_before
        return value, place

    def _deepest(self, depth: int) -> int | str:
        """Reads on, only to say how deep it goes. The parser slows down with depth."""
        deepest = depth
        with suppress(YAMLError, BadSyntax):
            for event in self._events:
                depth += isinstance(event, yaml.CollectionStartEvent)
                depth -= isinstance(event, yaml.CollectionEndEvent)
                deepest = max(deepest, depth)
                if deepest > _MAX_DEPTH_COUNTED:
                    return f"over {_MAX_DEPTH_COUNTED}"
                if depth < MAX_DEPTH:
                    break
        return deepest

    def _alias(self, name: str, place: Position) -> tuple[Any, Position]:
        if name not in self._anchors:
            raise BadSyntax(f"the alias *{name} refers to no anchor that ends above it", place.line)
        value, origin, size = self._anchors[name]
        self._values += size
        self._aliased_values += size
        if self._aliased_values > MAX_ALIASED_VALUES:
            reason = (
                f"aliases expand to more than the limit of {MAX_ALIASED_VALUES:,} values: "
                f"{self._aliased_values:,} by this line"
            )
            raise BadSyntax(reason, place.line)
        return value, Position(place.line, origin.children)

    def _sequence(self, place: Position, depth: int) -> list[Any]:
        items: list[Any] = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            item, place.children[str(len(items))] = self._node(event, depth)
            items.append(item)
        return items

    def _mapping(self, place: Position, depth: int) -> dict[str, Any]:
        members: dict[str, Any] = {}
        key_lines: dict[str, int] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            line = event.start_mark.line + 1
            key = event.value if isinstance(event, yaml.ScalarEvent) else None
            if key is None or event.anchor or (event.tag and event.tag not in _TAGS):
                key, _ = self._node(event, depth)
            if not isinstance(key, str):
                advice = "Write a template as ${{ ... }}, and quote any text that starts with {."
                raise BadSyntax("a key must be text", line, advice)
            if key in key_lines:
                first = key_lines[key]
                raise BadSyntax(f"{quote(key)} appears twice; it is also on line {first}", line)
            key_lines[key] = line
            value, child = self._node(next(self._events), depth)
            if key == "<<" and not (getattr(event, "style", None) or getattr(event, "tag", None)):
                _merge(members, place, value, child)
            else:
                members[key] = value
                place.children[key] = Position(line, child.children)
        return members


def _merge(members: dict[str, Any], place: Position, value: Any, origin: Position) -> None:
    several = isinstance(value, list)
    sources = zip(value, origin.children.values(), strict=True) if several else [(value, origin)]
    for source, source_place in sources:
        if not isinstance(source, dict):
            raise BadSyntax("<< merges a mapping, or a list of mappings", origin.line)
        for key, member in source.items():
            members.setdefault(key, member)
            place.children.setdefault(key, source_place.children[key])


def _scalar(event: Any, line: int) -> Any:
    text: str = event.value
    is_text = _TAGS.get(event.tag, str) is str if event.tag else event.style
    if is_text:
        return text
    if text in _WORDS:
        return _WORDS[text]
    number = _NUMBER.fullmatch(text)
    if number is None:
        return text
    if len(text) > 1000:
        raise too_many_digits(len(text), line)
    if number.lastgroup == "infinite":
        raise BadSyntax(f"{quote(text)} is not a JSON number", line, "Quote it to keep it as text.")
    if number.lastgroup == "float":
        return float(text)
    return int(text, 10 if number.lastgroup == "decimal" else 0)
