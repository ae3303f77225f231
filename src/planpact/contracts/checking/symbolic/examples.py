"""Real values for a counterexample: what the solver chose, and examples for all the rest."""

import importlib
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import islice
from typing import Any

from planpact.contracts.checking.symbolic import terms as t
from planpact.contracts.checking.symbolic.schemas import (
    Node,
    Schemas,
    listed_values,
    named,
    of_item,
    of_member,
)
from planpact.contracts.checking.symbolic.terms import FALSE, Term
from planpact.contracts.checking.symbolic.values import ABSENT, KINDS, Free
from planpact.documents.values import thaw

_MAX_SIZE = 10_000
_MAX_DEPTH = 12
_CHARACTERS = "abcABC012_-. "


class Examples:
    """What it makes may still not fit, so the caller checks it."""

    def __init__(self, schemas: Schemas, codes: Mapping[str, int], are_distinct: bool) -> None:
        """Texts that the solver left open are all different, or else the same where they can be."""
        self._schemas, self._are_distinct = schemas, are_distinct
        self._texts = {code: text for text, code in codes.items()}
        self._count = 0

    def of(self, value: Free, model: Mapping[Term, Term]) -> Any:
        def chosen(part: str) -> Any:
            variable = value.known_parts.get(part)
            return model[variable].value if variable and variable in model else None

        kinds = (
            kind for kind, when in value.kinds.items() if t.substitute(when, model) is not FALSE
        )
        size = None if chosen("size") is None else min(chosen("size"), _MAX_SIZE)
        match kind := next(kinds, ABSENT):
            case "boolean" if chosen("truth") is not None:
                return chosen("truth")
            case "number" if (number := chosen("number")) is not None:
                return float(number) if number % 1 else int(number)
            case "string" if (code := chosen("text")) is not None:
                if code not in self._texts:
                    taken = {*self._texts.values()}
                    fitting = (it for n in (size, None) for it in self._all(value.schemas, kind, n))
                    self._texts[code] = next((it for it in fitting if it not in taken), "")
                return self._texts[code]
            case "object":
                whole = self._object(value.nodes(kind), 0)
                for name, member in value.known_members.items():
                    whole[name] = self.of(member, model)
                return {name: each for name, each in whole.items() if each is not _LEFT_OUT}
            case "array" if size is not None:
                known = (self.of(it, model) for it in value.known_items if _is_set(it, model))
                items = [each for each in known if each is not _LEFT_OUT][-size or size :][:size]
                return self._array(value.nodes(kind), size, 0, items)
            case "absent":  # A default may be filled in, so the example says it.
                nodes = self._schemas.nodes(value.schemas)
                defaults = (it["default"] for it in nodes if it.get("default") is not None)
                return next(map(thaw, defaults), _LEFT_OUT)
        return self._any(value.schemas, 0, kind, size)

    def _any(
        self, schemas: Sequence[Any], depth: int, kind: str | None = None, size: int | None = None
    ) -> Any:
        allowed = self._schemas.kinds(schemas)
        kinds = [kind] if kind else [each for each in KINDS if KINDS[each] & allowed]
        sizes = dict.fromkeys((size, None))  # The solver knows nothing of what a pattern asks.
        fitting = (it for n in sizes for each in kinds for it in self._all(schemas, each, n, depth))
        if not self._are_distinct or kinds != ["string"]:
            return next(fitting, None)
        self._count += 1
        return (list(islice(fitting, self._count)) or [None])[-1]

    def _all(
        self, schemas: Sequence[Any], kind: str, size: int | None, depth: int = 0
    ) -> Iterator[Any]:
        for each in self._candidates(schemas, kind, size, depth) if depth < _MAX_DEPTH else ():
            is_sized = size is None or not isinstance(each, str | list) or len(each) == size
            if is_sized and all(self._schemas.accepts(it, each) for it in schemas):
                yield thaw(each)

    def _candidates(
        self, schemas: Sequence[Any], kind: str, size: int | None, depth: int
    ) -> Iterator[Any]:
        nodes = self._schemas.nodes(schemas, KINDS[kind])
        for node in nodes:
            yield from listed_values(node) or node.get("examples", ())
        match kind:
            case "number":
                yield from _numbers(nodes)
            case "string":
                yield from _texts(nodes, size)
            case "object":
                yield self._object(nodes, depth)
            case "array":
                yield self._array(nodes, size or _least(nodes, "minItems"), depth, [])
            case _:
                yield from (False, True) if kind == "boolean" else (None,)
        for node in nodes:
            yield from [node["default"]] if "default" in node else []
            for alternative in *node.get("anyOf", ()), *node.get("oneOf", ()):
                rest = [{k: v for k, v in it.items() if k in _PLAIN} for it in nodes]
                yield from islice(self._all([alternative, *rest], kind, size, depth + 1), 1)

    def _object(self, nodes: Sequence[Node], depth: int) -> dict[str, Any]:
        required = named(nodes, "required")
        return {name: self._any(list(of_member(nodes, name)), depth + 1) for name in required}

    def _array(self, nodes: Sequence[Node], size: int, depth: int, items: list[Any]) -> list[Any]:
        schemas = of_item(nodes)
        if any(node.get("uniqueItems") for node in nodes):
            more = (it for kind in KINDS for it in self._all(schemas, kind, None, depth + 1))
            for each in more:
                if len(items) >= size:
                    break
                items += [] if each in items else [each]
        filler = items[:1] or [self._any(schemas, depth + 1)] if len(items) < size else []
        return items + filler * (size - len(items))


_LEFT_OUT = object()
_PLAIN = {"type", "properties", "required", "items", "minimum", "maximum", "minLength", "minItems"}


def as_read(value: Free, whole: Any) -> Any:
    """An object with only the members that a script reads, unless it reads it as a whole."""
    if not isinstance(whole, dict) or not value.known_members:
        return whole
    known = value.known_members
    return {name: as_read(known[name], each) for name, each in whole.items() if name in known}


def _is_set(value: Free, model: Mapping[Term, Term]) -> bool:
    inner = (*value.known_members.values(), *value.known_items)
    is_chosen = any(each in model for each in value.known_parts.values())
    return is_chosen or any(_is_set(each, model) for each in inner)


def _least(nodes: Sequence[Node], keyword: str) -> int:
    return min(max((int(node.get(keyword, 0)) for node in nodes), default=0), _MAX_SIZE)


def _numbers(nodes: Sequence[Node]) -> Iterator[int | float]:
    yield from (1, 2, 0)
    keywords = "minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum"
    bounds = [node[each] for node in nodes for each in keywords if each in node] or [0]
    for step in (Fraction(str(node.get("multipleOf", 1))) for node in nodes):
        for near in (math.ceil(Fraction(bound) / step) for bound in bounds):
            for number in ((near + offset) * step for offset in (0, 1, -1, *range(2, 50))):
                yield float(number) if number % 1 else int(number)
    yield min(bounds) / 2 + max(bounds) / 2


def _texts(nodes: Sequence[Node], size: int | None) -> Iterator[str]:
    length = max(_least(nodes, "minLength"), 1) if size is None else size
    for pattern in (node["pattern"] for node in nodes if "pattern" in node):
        try:
            tree = importlib.import_module("re._parser").parse(pattern)
        except re.error:  # It uses something that only JSON Schema's dialect has.
            continue
        for variant in range(3):
            shortest = _matching(tree, 0, variant)
            yield from (shortest, shortest.ljust(length, "a"))
            for extra in 1, length - len(shortest), length:
                yield _matching(tree, max(extra, 0), variant)
    yield from (letter * length for letter in "abcdefghijklmnopqrstuvwxyz")
    yield from (f"a{number}".ljust(length, "a") for number in range(200))
    yield ""


def _matching(tree: Any, extra: int, variant: int) -> str:
    """A text that a parsed pattern is likely to match, with `extra` rounds of each repetition."""
    text = ""
    for op, given in tree:
        match str(op):
            case "LITERAL":
                text += chr(given)
            case "ANY" | "IN" | "NOT_LITERAL":
                ranges = given if str(op) == "IN" else ()
                listed = [
                    it if isinstance(it, int) else it[0] for kind, it in ranges if _is_literal(kind)
                ]
                one = importlib.import_module("re._compiler").compile(
                    type(tree)(tree.state, [(op, given)])
                )
                allowed = [it for it in (*_CHARACTERS, *map(chr, listed)) if one.match(it)] or [""]
                text += allowed[variant % len(allowed)]
            case "MAX_REPEAT" | "MIN_REPEAT":
                rounds = min(given[0] + extra, given[1], _MAX_SIZE)
                text += (_matching(given[2], 0, variant) * rounds)[:_MAX_SIZE]
            case "SUBPATTERN":
                text += _matching(given[-1], extra, variant)
            case "BRANCH":
                text += _matching(given[1][variant % len(given[1])], extra, variant)
    return text


def _is_literal(kind: object) -> bool:
    return str(kind) in ("LITERAL", "RANGE")
