"""Reading YAML text as JSON data.

Values are built from the parser's events rather than by its constructor, which would turn dates
into objects, expand aliases without limit and forget lines. Scalars follow the YAML 1.2 core
schema, and keys are always text.
"""

import re
from collections.abc import Iterator
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml import events as yaml
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from planpact.documents.problems import quote
from planpact.documents.syntax import BadSyntax, Place
from planpact.documents.values import MAX_DEPTH

MAX_ALIASED_VALUES = 500_000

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


def parse_yaml(text: str, *, pure: bool = False) -> tuple[Any, Place]:
    try:
        return _Builder(YAML(typ="safe", pure=pure).parse(text)).document()
    except MarkedYAMLError as error:
        reason = " ".join(filter(None, (error.problem, error.context)))
        mark = error.problem_mark or error.context_mark
        # The fast parser stops at a : or ? in plain text inside { } or [ ], which YAML 1.2 allows.
        line_text = text.split("\n", mark.line + 1)[mark.line :][:1] if mark else []
        if not pure and ("unexpected ':'" in reason or "?" in "".join(line_text)):
            return parse_yaml(text, pure=True)
        raise BadSyntax(f"not valid YAML: {reason}", mark.line + 1 if mark else None) from None
    except YAMLError as error:
        position = getattr(error, "position", None)
        line = None if position is None else text.encode()[:position].count(b"\n") + 1
        raise BadSyntax(f"not valid YAML: {str(error).splitlines()[0]}", line) from None


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, tuple[Any, Place, int]] = {}
        self._values = 0
        self._aliased_values = 0

    def document(self) -> tuple[Any, Place]:
        found: tuple[Any, Place] = None, Place(1)
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                value, place = self._node(next(self._events), 0)
                if value is not None:
                    if found[0] is not None:
                        raise BadSyntax("a second YAML document starts here", place.line)
                    found = value, place
        return found

    def _node(self, event: Any, depth: int) -> tuple[Any, Place]:
        place = Place(event.start_mark.line + 1)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), place)
        values_before = self._values
        self._values += 1
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = _scalar(event, place.line)
        elif depth >= MAX_DEPTH:
            raise BadSyntax(f"nested more than {MAX_DEPTH} levels deep", place.line)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._sequence(place, depth + 1)
        else:
            value = self._mapping(place, depth + 1)
        if event.tag and not isinstance(value, _TAGS.get(event.tag, ())):  # type: ignore[arg-type]
            raise BadSyntax(f"the tag {quote(event.tag)} gives no JSON value here", place.line)
        if event.anchor:
            self._anchors[event.anchor] = value, place, self._values - values_before
        return value, place

    def _alias(self, name: str, place: Place) -> tuple[Any, Place]:
        if name not in self._anchors:
            raise BadSyntax(f"the alias *{name} refers to no anchor that ends above it", place.line)
        value, origin, size = self._anchors[name]
        self._values += size
        self._aliased_values += size
        if self._aliased_values > MAX_ALIASED_VALUES:
            reason = f"aliases expand to more than the limit of {MAX_ALIASED_VALUES:,} values"
            raise BadSyntax(reason, place.line)
        return value, Place(place.line, origin.children)

    def _sequence(self, place: Place, depth: int) -> list[Any]:
        items: list[Any] = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            item, place.children[str(len(items))] = self._node(event, depth)
            items.append(item)
        return items

    def _mapping(self, place: Place, depth: int) -> dict[str, Any]:
        members: dict[str, Any] = {}
        key_lines: dict[str, int] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            line = event.start_mark.line + 1
            key = event.value if isinstance(event, yaml.ScalarEvent) else None
            if key is None or event.anchor:
                key, _ = self._node(event, depth)
            if not isinstance(key, str):
                advice = "Write a template as ${{ ... }}, and quote any text that starts with {."
                raise BadSyntax("a key must be text", line, advice)
            if key in key_lines:
                first = key_lines[key]
                raise BadSyntax(f"{quote(key)} appears twice; it is also on line {first}", line)
            key_lines[key] = line
            value, child = self._node(next(self._events), depth)
            if key == "<<" and not getattr(event, "style", None):
                _merge(members, place, value, child)
            else:
                members[key] = value
                place.children[key] = Place(line, child.children)
        return members


def _merge(members: dict[str, Any], place: Place, value: Any, origin: Place) -> None:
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
    if number.lastgroup == "infinite" or len(text) > 1000:
        raise BadSyntax(f"{quote(text)} is not a JSON number", line, "Quote it to keep it as text.")
    if number.lastgroup == "float":
        return float(text)
    return int(text, 10 if number.lastgroup == "decimal" else 0)
