"""Translating one schema file to draft 2020-12, while remembering where each part came from.

Two kinds of pointer meet here. A *source* points into the file as it was written, and a *place*
into the translation. References and line numbers speak of sources; all the rest, of places.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote as url_quote
from urllib.parse import unquote, urljoin

from attrs import field, frozen

from planpact.contracts import dialects
from planpact.contracts.dialects import DRAFT_2020, UNDECLARED, Dialect, Respelling
from planpact.contracts.model import Origin
from planpact.contracts.patterns import compilable
from planpact.documents.problems import Problem, pointer, pointer_parts, quote
from planpact.documents.subschemas import KEYWORDS, children, without_examples

RECURSIVE = ""
"""The name of the dynamic anchor that draft 2019-09 writes as `$recursiveAnchor`."""

_ROUTINE = re.compile(r"\$defs|components|content|definitions|paths|properties|schemas?|\w+/.+")
_MISSING = object()


@frozen
class _TranslatedOrigin(Origin):
    """Is divided by the parts of a place, and gives the path of its source."""

    sources: Mapping[str, str] = field(factory=dict, eq=False, repr=False)
    top: str = ""
    place: str = ""

    def __truediv__(self, part: str | int) -> Origin:
        place = self.place + pointer([part])
        source = self.sources.get(place)
        path = self.path + pointer([part]) if source is None else self.top + source
        return _TranslatedOrigin(self.document, path, self.sources, self.top, place)


class _Scope(NamedTuple):
    dialect: Dialect
    base: str
    """The `$id` that a relative reference starts from."""
    root: str
    """The source of the schema that `#` names."""
    is_verbatim: bool = False
    """Under a key of the user's own and without `infer_classes`, where digests need it as it is."""


class Reference(NamedTuple):
    holder: dict[str, Any]
    """The translated subschema, whose `$ref` is still to be set."""
    text: str
    keyword: str
    base: str
    root: str
    origin: Origin


class Translation:
    """`schema` is the result. Its references are as they were written until they are linked."""

    def __init__(
        self, key: str, original: Any, origin: Origin, infer: bool, problems: list[Problem]
    ) -> None:
        self.key = key
        self.identifier = ""
        self.identified: dict[str, str] = {}
        """The source of each subschema that has an `$id` of its own."""
        self.dynamic_anchors: dict[str, dict[str, str]] = {"": {}}
        """For the place of each schema that `#` can name, those of its anchors."""
        self.ignored: list[tuple[Origin, str]] = []
        self._original, self._problems = original, problems
        self._sources: dict[str, str] = {}
        self._found: dict[str, tuple[str, _Scope]] = {}
        """By source, each subschema's place and scope."""
        self._anchors: dict[tuple[str, str], list[str]] = {}
        self._references: list[Reference] = []
        self._source_origin = origin
        self.origin: Origin = _TranslatedOrigin(
            origin.document, origin.path, self._sources, origin.path
        )
        top = original if isinstance(original, dict) else {}
        openapi = dialects.openapi_dialect(top)
        declared = dialects.dialect_named(top.get("$schema"))
        self.is_inferred = infer or declared not in (None, DRAFT_2020)
        if openapi and infer:
            self.schema: Any = {}
            self._found[""] = "", _Scope(openapi, "", "")
        else:
            dialect = UNDECLARED if infer else DRAFT_2020
            self.schema = self._translate(original, "", "", _Scope(dialect, "", ""))
        self.is_published = not origin.path and bool(
            openapi or declared not in (None, DRAFT_2020) or re.match("https?:", self.identifier)
        )
        for group in ("/components/schemas", "/definitions") if infer else ():
            members = _part(original, group)
            for name in members if isinstance(members, dict) else ():
                if isinstance(members[name], dict | bool):
                    self.reach(group + pointer([name]))

    def at(self, place: str) -> Any:
        return _part(self.schema, place)

    def origin_of(self, place: str) -> Origin:
        origin = self.origin
        for part in pointer_parts(place):
            origin /= part
        return origin

    def unlinked(self) -> list[Reference]:
        """The references that have been met since the last call."""
        references, self._references = self._references, []
        return references

    def find(self, root: str, fragment: str) -> list[str]:
        """The sources that a reference's fragment names, within the schema at `root`."""
        if fragment and not fragment.startswith("/"):
            return self._anchors.get((root, fragment), [])
        source = root + pointer(pointer_parts(fragment))
        return [source] if isinstance(_part(self._original, source), dict | bool) else []

    def reach(self, source: str) -> tuple[str, bool]:
        """The place of the schema at `source`, and whether it had to be translated for this."""
        if source in self._found:
            return self._found[source][0], False
        above = next(each for each in _prefixes(source) if each in self._found)
        (place, scope), rest = self._found[above], source[len(above) :]
        original = _part(self._original, source)
        if not self.is_inferred and self.at(place + rest) is not _MISSING:
            place += rest
            holder, name = self.at(place.rpartition("/")[0]), pointer_parts(place)[-1]
            made = self._translate(original, source, place, scope._replace(is_verbatim=True))
            holder[int(name) if isinstance(holder, list) else name] = made
            return place, True
        # It moves to where JSON Schema keeps such things, and the key that held it goes.
        if (group := pointer_parts(rest)[0]) not in KEYWORDS and group not in dialects.ASSERTIONS:
            self.at(place).pop(group, None)
        place = self.vacant(_name_of(source), source)
        if scope.dialect in (DRAFT_2020, UNDECLARED):
            original = without_examples(original)
        self.define(place, self._translate(original, source, place, scope))
        return place, True

    def vacant(self, name: str, source: str) -> str:
        """A place in the top `$defs`, for a schema that comes from `source`."""
        place, number = pointer(["$defs", name]), 1
        while self.at(place) is not _MISSING:
            number += 1
            place = pointer(["$defs", f"{name} {number}"])
        self._sources[place] = source
        return place

    def define(self, place: str, schema: Any) -> None:
        if isinstance(entries := self.schema.setdefault("$defs", {}), dict):  # Or it is reported.
            entries[pointer_parts(place)[-1]] = schema

    def source_of(self, place: str) -> str:
        return self.origin_of(place).path.removeprefix(self.origin.path)

    def _translate(self, original: Any, source: str, place: str, scope: _Scope) -> Any:
        if not isinstance(original, dict):
            self._found.setdefault(source, (place, scope))
            return original
        respelling = Respelling(original)
        if scope.is_verbatim:
            respelling.mend()
        else:
            scope = self._enter(respelling.schema, source, place, scope)
            respelling.from_dialect(scope.dialect)
        if not respelling.is_made:
            self._found.setdefault(source, (place, scope))
        schema, moves = respelling.schema, respelling.moves
        self._sources |= {place + new: source + old for new, old in moves.items()}
        for keyword, reason in respelling.ignored.items():
            self.ignored.append((self._at_source(source, keyword), f"{quote(keyword)} {reason}"))
        self._check_patterns(schema, place)
        for holder, name, within in children(schema):
            moved = next((each for each in _prefixes(within) if each in moves), "")
            inner = source + moves.get(moved, "") + within[len(moved) :]
            holder[name] = self._translate(holder[name], inner, place + within, scope)
        self._note_references(schema, source, scope)
        return schema

    def _enter(self, schema: dict[str, Any], source: str, place: str, scope: _Scope) -> _Scope:
        """Takes out the keywords that say what a schema is called, and which dialect it is in."""
        if "$schema" in schema:
            named = dialects.dialect_named(uri := schema.pop("$schema"))
            if named is None:
                advice = "Name draft 4, 6, 7, 2019-09 or 2020-12, or leave $schema out."
                message = f"{quote(uri)} is not a dialect that can be read"
                self._report(self._at_source(source, "$schema"), message, advice)
            scope = scope._replace(dialect=named or scope.dialect)
        dialect = scope.dialect
        if isinstance(schema.get(dialect.id_keyword), str):
            address, _, anchor = schema.pop(dialect.id_keyword).partition("#")
            if source and dialect.reference_stands_alone and "$ref" in schema:
                address = anchor = ""
            if address and not source:
                self.identifier, scope = address, scope._replace(base=address)
            elif address and (identifier := joined(scope.base, address)) != scope.base:
                scope = scope._replace(base=identifier, root=source)
                self.identified.setdefault(identifier, source)
                self.dynamic_anchors[place] = {}
            self._note_anchor(scope, unquote(anchor), source)
        for keyword in {"$anchor", "$dynamicAnchor"} - dialect.lacks:
            if isinstance(schema.get(keyword), str):
                self._note_anchor(scope, name := schema.pop(keyword), source)
                if keyword == "$dynamicAnchor":
                    self.dynamic_anchors[self.resource_of(place)][name] = place
        is_recursive = "$recursiveAnchor" not in dialect.lacks and schema.pop("$recursiveAnchor", 0)
        if is_recursive and source == scope.root:
            self.dynamic_anchors[place][RECURSIVE] = place
        return scope

    def resource_of(self, place: str) -> str:
        """The place of the schema that `#` names there."""
        return next(each for each in _prefixes(place) if each in self.dynamic_anchors)

    def _note_anchor(self, scope: _Scope, name: str, source: str) -> None:
        if name and source not in (sources := self._anchors.setdefault((scope.root, name), [])):
            sources.append(source)

    def _note_references(self, schema: dict[str, Any], source: str, scope: _Scope) -> None:
        for keyword in ("$ref",) if scope.is_verbatim else ("$ref", "$dynamicRef", "$recursiveRef"):
            if isinstance(text := schema.get(keyword), str):
                holder = schema
                if keyword != "$ref":
                    if "$ref" in schema and isinstance(schema.setdefault("allOf", []), list):
                        schema["allOf"].append(holder := {})
                    holder["$ref"] = schema.pop(keyword)
                origin = self._at_source(source, keyword)
                self._references.append(
                    Reference(holder, text, keyword, scope.base, scope.root, origin)
                )

    def _check_patterns(self, schema: dict[str, Any], place: str) -> None:
        members = schema.get("patternProperties")
        found = {"/pattern": schema.get("pattern")}
        if isinstance(members, dict):
            found |= {pointer(["patternProperties", each]): each for each in members}
        for within, pattern in found.items():
            if isinstance(pattern, str) and compilable(pattern) is None:
                message = f"{quote(pattern)} is not a regular expression that can be read"
                self._report(self.origin_of(place + within), message)

    def _at_source(self, source: str, keyword: str) -> Origin:
        top = self._source_origin
        return Origin(top.document, top.path + source + pointer([keyword]))

    def _report(self, origin: Origin, message: str, suggestion: str | None = None) -> None:
        self._problems.append(origin.problem("INVALID_SCHEMA", message, suggestion))


def reference_to(key: str, place: str) -> str:
    return f"#/$defs/{key}{url_quote(place, safe='/$')}"


def joined(base: str, address: str) -> str:
    try:
        return urljoin(base, address)
    except ValueError:  # It is no URL, and so is only a name.
        return address


def _name_of(source: str) -> str:
    """For a schema that moves. OpenAPI calls many of them only `schema`."""
    parts = pointer_parts(source)
    if parts[-1] != "schema" and not parts[-1].isdecimal():
        return parts[-1]
    return " ".join(each for each in parts if not _ROUTINE.fullmatch(each)) or parts[-1]


def _prefixes(path: str) -> Iterator[str]:
    """The pointer itself, and then each that holds it."""
    yield path
    while path:
        path = path.rpartition("/")[0]
        yield path


def _part(value: Any, path: str) -> Any:
    for name in pointer_parts(path):
        if isinstance(value, dict):
            value = value.get(name, _MISSING)
        elif isinstance(value, list) and name.isdecimal() and len(name) < 10:
            value = value[int(name)] if int(name) < len(value) else _MISSING
        else:
            return _MISSING
    return value
