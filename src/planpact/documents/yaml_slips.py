"""Valid YAML whose value is not what its text seems to say.

What no one can mean is refused. What someone may mean is a warning, and keeps YAML's reading.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from attrs import define
from ruamel.yaml import events as yaml

from planpact.documents.problems import Problem, quote
from planpact.documents.syntax import BadSyntax

AMBIGUOUS_YAML = "AMBIGUOUS_YAML"

_MAX_WARNINGS = 100
_QUOTE_IT = "Put quotes around it to keep it as text"
_LOSES_A_CHARACTER = re.compile(r"-?0[0-9]++|\+[0-9]{5,}+|[0-9]{2,}+e[0-9]{2,}+")
_VERSION = re.compile(r"[0-9]++\.[0-9]+0")
_OF_A_VERSION = re.compile(r"version|python|release|(\b|_)(tags?|go|node|ruby|php)\b", re.I)
_EXPRESSIONS = "when", "for_each", "until", "require"
_NOT_TEXT = re.compile(r"[-+]?[0-9.]++|true|false|null|~", re.I)
_TIGHT_COMMENT = re.compile(r" #([^\s#]\S{0,40})")
_COLON = re.compile(r"[ \t]*+:")
_WINDOWS_PATH = re.compile(r'"[A-Za-z]:\\[A-Za-z0]')
_ENTRY_WITHOUT_SPACE = re.compile(r"-[^\s-]\S*+|[\w-]++:(?!//)\S.*")


@define
class _Collection:
    start: Any
    is_mapping: bool
    count: int = 0
    """Of the nodes in it so far, keys and values alike."""
    last: Any = None
    before_last: Any = None
    is_spaced: bool = False
    """Whether some comma in it has a space after it."""
    tight: tuple[Any, Any] | None = None
    """The first two plain items that have only a comma between them."""
    has_bare_key: bool = False
    key: str = ""
    """Of which it is the value."""


class Slips:
    """Reads along with the builder. Raises BadSyntax, and gathers `warnings`."""

    def __init__(self, text: str) -> None:
        self.warnings: list[Problem] = []
        self._lines = text.split("\n")
        self._unused: dict[str, Any] = {}

    def watch(self, events: Iterable[Any]) -> Iterator[Any]:
        holders = [_Collection(yaml.SequenceStartEvent(None, None, True), False)]
        for event in events:
            if isinstance(event, yaml.NodeEvent):
                holder = holders[-1]
                self._node(event, holder)
                key = _key_in(holder)
                holder.count += 1
                holder.before_last, holder.last = holder.last, event
                if isinstance(event, yaml.CollectionStartEvent):
                    is_mapping = isinstance(event, yaml.MappingStartEvent)
                    holders.append(_Collection(event, is_mapping, key=key))
            elif isinstance(event, yaml.CollectionEndEvent):
                self._ended(holders.pop())
            yield event
        for name, event in self._unused.items():
            message = f"&{name} is read as an anchor, which no alias uses, and not as text"
            self._warn(event, message, f"{_QUOTE_IT}, or remove the anchor.")

    def _node(self, event: Any, holder: _Collection) -> None:
        if isinstance(event, yaml.AliasEvent):
            self._unused.pop(event.anchor, None)
        elif isinstance(event, yaml.ScalarEvent):
            if event.anchor:
                self._unused[event.anchor] = event
            if event.style == '"' and _WINDOWS_PATH.match(*self._at(event.start_mark)):
                message = f"a backslash in double quotes is an escape: this is {quote(event.value)}"
                self._warn(event, message, "Put a Windows path in single quotes.")
            elif _is_plain(event):
                self._plain(event, holder)
        elif holder.start.flow_style and not holder.is_mapping and self._is_pair(event):
            message = 'an item of this list has ": " or "? " in it, and is read as an object'
            self._warn(event, message, f"{_QUOTE_IT}, or {{ }} if an object is meant.")

    def _is_pair(self, event: Any) -> bool:
        line, column = self._at(event.start_mark)
        return isinstance(event, yaml.MappingStartEvent) and line[column : column + 1] not in "{&!"

    def _plain(self, event: Any, holder: _Collection) -> None:
        text: str = event.value
        if text.startswith("\u00a0"):
            message = f"{quote(text)} starts with a non-breaking space, which does not indent"
            self._warn(event, message, "Replace it with a plain one.")
        if holder.is_mapping and holder.count % 2 == 0:
            if holder.start.flow_style:
                self._flow_key(event, holder)
            return
        if text[:1] in "+-0123456789":
            self._number(event, holder)
        if not (text.endswith("}}") or (text and _key_in(holder) in _EXPRESSIONS)):
            self._comment(event)
        if event.end_mark.line > event.start_mark.line and text:
            self._several_lines(event, holder)
        if holder.start.flow_style and not holder.is_mapping and _is_plain(holder.last):
            if _touch(holder.last, event):
                self._tight_items(holder.last, event, holder)
            else:
                holder.is_spaced = True

    def _flow_key(self, key: Any, holder: _Collection) -> None:
        if not key.value or _COLON.match(*self._at(key.end_mark)):
            return
        holder.has_bare_key = True
        value, line = holder.last, key.start_mark.line + 1
        is_cut = _is_plain(value) and value.value not in ("", "null", "~")
        message = f"{quote(key.value)} is read as a key with no value"
        if is_cut and (_touch(value, key) or " " in key.value):
            advice = "Put quotes around a value that holds a comma."
            raise BadSyntax(f"a comma ends a value inside {{ }}, so {message}", line, advice)
        if ":" in key.value:
            raise BadSyntax(message, line, "Put a space after the colon, or quotes around the key.")
        if is_cut:
            advice = f"Put quotes around a value that holds a comma, or write {key.value}: null."
            self._warn(key, f"a comma ends a value inside {{ }}, so {message}", advice)

    def _number(self, event: Any, holder: _Collection) -> None:
        is_version = _OF_A_VERSION.search(_key_in(holder)) and _VERSION.fullmatch(event.value)
        if is_version or _LOSES_A_CHARACTER.fullmatch(event.value):
            number = f"{float(event.value):.17g}" if not is_version else float(event.value)
            message = f"{quote(event.value)} is read as the number {number}"
            self._warn(event, message, f"{_QUOTE_IT}, or write the number plainly.")

    def _comment(self, event: Any) -> None:
        found = _TIGHT_COMMENT.match(*self._at(event.end_mark))
        if found is None or _NOT_TEXT.fullmatch(event.value):
            return
        if not event.value or " " in event.value or found[1][0].isdigit():
            value = quote(event.value or None)
            message = f"#{found[1]} starts a comment, so the value is {value}"
            self._warn(event, message, f"{_QUOTE_IT}, or a space after the # of a comment.")

    def _several_lines(self, event: Any, holder: _Collection) -> None:
        start, end = event.start_mark, event.end_mark
        lines = self._lines[start.line : end.line + 1]
        lines[0], lines[-1] = lines[0][start.column :], lines[-1][: end.column]
        lines = [each.strip() for each in lines if each.strip()]
        if not holder.is_mapping and holder.start.flow_style:
            advice = "Put a comma between items, or quotes around one that is this long."
        elif not holder.is_mapping and any(each.startswith("- ") for each in lines[1:]):
            advice = "Indent the items of a list alike, or put quotes around this one."
        elif all(map(_ENTRY_WITHOUT_SPACE.fullmatch, lines)):
            advice = "Put a space after each - or :, or quotes around the text."
        else:
            return
        self._warn(event, f"these lines are read as one text, {quote(event.value)}", advice)

    def _tight_items(self, left: Any, right: Any, holder: _Collection) -> None:
        if left.value.isdigit() and right.value.isdigit() and len(right.value) != 3:
            return  # Only a number such as 1,000 could be meant as one.
        holder.tight = holder.tight or (left, right)
        is_url = "://" in left.value and "://" not in right.value
        is_option = left.value.startswith(("-", "?")) and "=" in left.value
        holder.is_spaced |= is_url or (is_option and "=" not in right.value)

    def _ended(self, collection: _Collection) -> None:
        if collection.tight and collection.is_spaced:
            left, right = collection.tight
            text = quote(f"{left.value},{right.value}")
            message = f"a comma ends an item inside [ ], so {text} is read as two"
            self._warn(left, message, f"{_QUOTE_IT}, or a space after the comma.")
        elif (
            collection.has_bare_key
            and collection.count == 2
            and not self._is_pair(collection.start)
        ):
            key = collection.before_last.value
            message = f"{quote(f'{{{key}}}')} is read as an object whose one value is null"
            self._warn(collection.start, message, f"{_QUOTE_IT}, or write {{{key}: null}}.")

    def _at(self, mark: Any) -> tuple[str, int]:
        return self._lines[mark.line] if mark.line < len(self._lines) else "", mark.column

    def _warn(self, event: Any, message: str, advice: str) -> None:
        if len(self.warnings) < _MAX_WARNINGS:
            line = event.start_mark.line + 1
            self.warnings.append(Problem(AMBIGUOUS_YAML, "", message, "warn", advice, line=line))


def _key_in(holder: _Collection) -> str:
    """That of the next value; in a list, that of the list."""
    return str(getattr(holder.last, "value", "")) if holder.is_mapping else holder.key


def _is_plain(event: Any) -> bool:
    return isinstance(event, yaml.ScalarEvent) and not event.style and not event.tag


def _touch(left: Any, right: Any) -> bool:
    """Whether only a comma stands between two scalars."""
    end, start = left.end_mark, right.start_mark
    return bool(end.line == start.line and end.column + 1 == start.column)
