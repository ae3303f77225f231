"""Turning `$dynamicRef` and `$recursiveRef` into plain references.

Such a reference leads to the anchor of its name in the outermost schema that the validator passed
through on its way. So one subschema can mean different things, by the way that it was reached. Each
further meaning gets a copy of its own, in which the references are plain.
"""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any
from urllib.parse import unquote

from planpact.contracts.translating import RECURSIVE, Reference, Translation, reference_to
from planpact.documents.problems import Problem, pointer, pointer_parts
from planpact.documents.subschemas import rewrite, walk

MAX_COPIES = 1000

_Place = tuple[str, str]
"""A schema's key, and a pointer into it."""
_Bindings = dict[str, _Place]
"""Where each dynamic anchor's name leads."""


class DynamicScopes:
    def __init__(self, schemas: Mapping[str, Translation]) -> None:
        self._schemas = schemas
        self._dynamic: dict[int, tuple[str, Reference]] = {}
        """By the identity of the subschema that holds one, a dynamic reference's name."""
        self._linked: dict[str, Any] = {}
        self._names: dict[_Place, str] = {}
        self._needs: dict[_Place, set[str]] = {}
        self._copies: dict[tuple[_Place, tuple[tuple[str, _Place], ...]], _Place] = {}
        self._waiting: list[tuple[_Place, _Place, _Bindings]] = []

    def note(self, reference: Reference, target: Translation, place: str) -> None:
        """Of one that is linked as if it were plain. It is, unless it leads to a dynamic anchor."""
        if reference.keyword != "$ref":
            name = RECURSIVE if reference.keyword == "$recursiveRef" else reference.text
            name = unquote(name.rpartition("#")[2])
            if target.dynamic_anchors[target.resource_of(place)].get(name) == place:
                self._dynamic[id(reference.holder)] = name, reference

    def bind(self, problems: list[Problem]) -> None:
        if not self._dynamic:
            return
        for key, each in self._schemas.items():
            for place, _ in walk(each.schema):
                if found := self._dynamic.get(id(each.at(place))):
                    self._names[key, place] = found[0]
            self._linked[key] = deepcopy(each.schema)
            self._waiting.append(((key, ""), (key, ""), {}))
        for original, copy, outer in self._waiting:
            if len(self._copies) > MAX_COPIES:
                message = f"dynamic references give more than {MAX_COPIES:,} variants of a schema"
                origin = next(iter(self._dynamic.values()))[1].origin
                problems.append(origin.problem("INVALID_SCHEMA", message))
                return
            self._bind(original, copy, outer)

    def _bind(self, original: _Place, copy: _Place, outer: _Bindings) -> None:
        key, top = original
        whole = self._original(original) if original == copy else self._bare(original)
        for within, schema in walk(whole):
            if "$ref" in schema:
                scope = self._entered(key, top, top + within) | outer
                name = self._names.get((key, top + within))
                target = _place_of(schema["$ref"])
                target = target if name is None else scope.get(name, target)
                holder = self._schemas[key].at(copy[1] + within)
                holder["$ref"] = reference_to(*self._variant(target, scope))

    def _variant(self, target: _Place, scope: _Bindings) -> _Place:
        """The target, or a copy of it, that means what the target does within `scope`."""
        key, place = target
        usual, wanted = self._entered(key, "", place), self._entered(key, place, place) | scope
        needs = self._needed_by(target)
        if all(usual.get(name) == wanted.get(name) for name in needs):
            return target
        wanted = {name: wanted[name] for name in sorted(needs & wanted.keys())}
        if (variant := (target, tuple(wanted.items()))) not in self._copies:
            owner = self._schemas[key]
            names = (_last_word(each) for each in (*wanted.values(), target))
            copy = owner.vacant(" ".join(dict.fromkeys(names)), owner.source_of(place))
            owner.define(copy, deepcopy(self._bare(target)))
            self._copies[variant] = key, copy
            self._waiting.append((target, (key, copy), wanted))
        return self._copies[variant]

    def _entered(self, key: str, start: str, place: str) -> _Bindings:
        """The anchors of the schemas on the way from `start` down to `place`. The outermost win."""
        owner, found = self._schemas[key], dict[str, _Place]()
        first = owner.resource_of(start)
        for resource in sorted(owner.dynamic_anchors, key=len, reverse=True):
            if len(resource) >= len(first) and f"{place}/".startswith(f"{resource}/"):
                found |= {name: (key, at) for name, at in owner.dynamic_anchors[resource].items()}
        return found

    def _needed_by(self, target: _Place) -> set[str]:
        """The names of the dynamic references that it can come to."""
        if target not in self._needs:
            names, reached = set[str](), [target]
            for key, place in reached:
                for within, schema in walk(self._bare((key, place))):
                    found = [_place_of(schema["$ref"])] if "$ref" in schema else []
                    if (name := self._names.get((key, place + within))) is not None:
                        names.add(name)
                        found += self._anchors_named(name)
                    reached += [each for each in dict.fromkeys(found) if each not in reached]
            self._needs[target] = names
        return self._needs[target]

    def _anchors_named(self, name: str) -> list[_Place]:
        return [
            (key, anchors[name])
            for key, each in self._schemas.items()
            for anchors in each.dynamic_anchors.values()
            if name in anchors
        ]

    def _original(self, place: _Place) -> Any:
        found = self._linked[place[0]]
        for part in pointer_parts(place[1]):
            found = found[int(part) if isinstance(found, list) else part]
        return found

    def _bare(self, place: _Place) -> Any:
        """Less what a copy has no use for: a title would make a second class of one name."""
        dropped = ("$defs", "definitions", "title")
        return rewrite(
            self._original(place), lambda it, _: {k: v for k, v in it.items() if k not in dropped}
        )


def _place_of(reference: str) -> _Place:
    _, key, *parts = pointer_parts(unquote(reference))
    return key, pointer(parts)


def _last_word(place: _Place) -> str:
    return [place[0], *pointer_parts(place[1])][-1]
