"""The dialects of JSON Schema, and how a schema in each is spelt in draft 2020-12.

`Respelling` rewrites one subschema and leaves those inside it alone. The result accepts what the
original does. The exceptions are in docs/schemas.md: draft 4's integers, and two rules of OpenAPI.
"""

import re
from collections.abc import Mapping
from typing import Any

from attrs import evolve, frozen

from planpact.contracts.patterns import compilable
from planpact.documents.problems import pointer

TAGS = "x-discriminator-values"
"""On an alternative: the property that tells it from the others, with the values that name it."""

_SINCE_2020 = frozenset(("$dynamicAnchor", "$dynamicRef", "prefixItems"))
_ONLY_2019 = frozenset(("$recursiveAnchor", "$recursiveRef"))
_SINCE_2019 = frozenset(
    (
        *(*_SINCE_2020, *_ONLY_2019, "$anchor", "dependentRequired", "dependentSchemas"),
        *("maxContains", "minContains", "unevaluatedItems", "unevaluatedProperties"),
    )
)
_SINCE_7 = _SINCE_2019 | {"if", "then", "else"}
_SINCE_6 = _SINCE_7 | {"$id", "const", "contains", "propertyNames"}

ASSERTIONS = frozenset(
    (
        *("additionalItems", "additionalProperties", "allOf", "anyOf", "const", "contains"),
        *("dependencies", "dependentRequired", "dependentSchemas", "else", "enum", "if", "items"),
        *("exclusiveMaximum", "exclusiveMinimum", "maxContains", "maxItems", "maxLength", "not"),
        *("maxProperties", "maximum", "minContains", "minItems", "minLength", "minProperties"),
        *("minimum", "multipleOf", "oneOf", "pattern", "patternProperties", "prefixItems", "then"),
        *("properties", "propertyNames", "required", "type", "unevaluatedItems", "uniqueItems"),
        "unevaluatedProperties",
    )
)
"""The keywords that can refuse a value, other than references."""

_ANNOTATIONS: dict[str, Any] = {
    **dict.fromkeys(("$comment", "contentEncoding", "contentMediaType", "format"), str),
    **dict.fromkeys(("description", "title"), str),
    **dict.fromkeys(("deprecated", "readOnly", "writeOnly"), bool),
    "contentSchema": dict | bool,
    "examples": list,
}


@frozen
class Dialect:
    name: str
    lacks: frozenset[str] = frozenset()
    """Keywords of other drafts, which mean nothing in this one."""
    id_keyword: str = "$id"
    reference_stands_alone: bool = False
    """Whether the keywords beside a `$ref` are ignored."""
    is_openapi: bool = False
    has_nullable: bool = False


DRAFT_2020 = Dialect("draft 2020-12", _ONLY_2019)
DRAFT_2019 = Dialect("draft 2019-09", _SINCE_2020)
_DRAFT_7 = Dialect("draft 7", _SINCE_2019, reference_stands_alone=True)
_DRAFTS = {
    "draft-04/schema": Dialect("draft 4", _SINCE_6, "id", reference_stands_alone=True),
    "draft-06/schema": evolve(_DRAFT_7, name="draft 6", lacks=_SINCE_7),
    "draft-07/schema": _DRAFT_7,
    "draft/2019-09/schema": DRAFT_2019,
    "draft/2020-12/schema": DRAFT_2020,
    "schema": DRAFT_2020,
}
# Documents of 3.0 borrow `const` and the like from later drafts, and mean them.
_OPENAPI_3_0 = Dialect("OpenAPI 3.0", _ONLY_2019, "$id", True, is_openapi=True, has_nullable=True)
_OPENAPI_3_1 = Dialect("OpenAPI 3.1", _ONLY_2019, is_openapi=True, has_nullable=True)
UNDECLARED = evolve(DRAFT_2020, has_nullable=True)
"""Of a file that names no dialect, and may be a part of an OpenAPI description."""


def dialect_named(uri: object) -> Dialect | None:
    """The one that a value of `$schema` names."""
    address = re.sub(r"^https?://(www\.)?|/?#?$", "", str(uri))
    if address.startswith("spec.openapis.org/oas/3.") and "/dialect/" in address:
        return _OPENAPI_3_1
    host, _, path = address.partition("/")
    return _DRAFTS.get(path) if host == "json-schema.org" else None


def openapi_dialect(document: object) -> Dialect | None:
    """That of an OpenAPI description's schemas. None for any other document."""
    if not isinstance(document, dict):
        return None
    version = document.get("openapi", document.get("swagger"))
    if not isinstance(version, str | float) or not re.match(r"[23]\.\d", str(version)):
        return None
    if str(version).startswith(("2.", "3.0")):
        return _OPENAPI_3_0
    declared = dialect_named(document.get("jsonSchemaDialect"))
    return evolve(declared, is_openapi=True) if declared else _OPENAPI_3_1


class _Spelt(dict[str, Any]):
    """A subschema that is made here, and so is in draft 2020-12 already."""


class Respelling:
    """One subschema in draft 2020-12, as `schema`."""

    def __init__(self, original: dict[str, Any]) -> None:
        self.is_made = isinstance(original, _Spelt)
        """Whether an earlier respelling made it, so that it has no place in the file."""
        self.schema = dict(original)
        self.moves: dict[str, str] = {}
        """From a pointer into `schema` to where that part is in the original, if they differ."""
        self.ignored: dict[str, str] = {}
        """The keywords that look as if they checked something and do not, each with the reason."""

    def from_dialect(self, dialect: Dialect) -> None:
        if self.is_made:
            return
        if dialect.has_nullable and self._nullable():
            return
        if dialect not in (DRAFT_2020, UNDECLARED):
            self._annotations()
        self._drop_ignored(dialect)
        self.mend()
        self._dependencies()
        if "additionalItems" in self.schema:
            self._drop("additionalItems", "checks nothing unless items is a list")
        if dialect.is_openapi:
            self._discriminator()
            if self.schema.get("type") == "file":  # Of OpenAPI 2.
                self.schema["type"] = "string"
        if "prefixItems" in dialect.lacks and "contains" in self.schema:
            self._older_contains(dialect)

    def mend(self) -> None:
        """Respells what draft 2020-12 would refuse, and which can mean only one thing."""
        schema = self.schema
        if isinstance(schema.get("items"), list) and "prefixItems" not in schema:
            self._move("items", "prefixItems")
            if not schema["prefixItems"]:
                del schema["prefixItems"]
            if "additionalItems" in schema:
                self._move("additionalItems", "items")
        for bound, exclusive in ("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum"):
            is_flag = isinstance(schema.get(exclusive), bool)
            if is_flag and schema.pop(exclusive) and bound in schema:
                self._move(bound, exclusive)
        for keyword in "required", "type":
            names = schema.get(keyword)
            if isinstance(names, list) and all(isinstance(each, str) for each in names):
                schema[keyword] = list(dict.fromkeys(names))
        if isinstance(schema.get("pattern"), str):
            schema["pattern"] = compilable(schema["pattern"]) or schema["pattern"]
        if isinstance(members := schema.get("patternProperties"), dict):
            spelt = {old: compilable(old) or old for old in members}
            schema["patternProperties"] = {new: members[old] for old, new in spelt.items()}
            for old, new in spelt.items():
                place = pointer(["patternProperties", new])
                self.moves[place] = pointer(["patternProperties", old])

    def _move(self, old: str, new: str) -> None:
        self.schema[new] = self.schema.pop(old)
        self.moves[f"/{new}"] = f"/{old}"

    def _drop(self, keyword: str, reason: str) -> None:
        del self.schema[keyword]
        self.ignored[keyword] = reason

    def _drop_ignored(self, dialect: Dialect) -> None:
        is_alone = dialect.reference_stands_alone and "$ref" in self.schema
        for keyword in list(self.schema):
            if keyword in dialect.lacks:
                self._drop(keyword, f"is no keyword of {dialect.name}, and checks nothing")
            elif is_alone and keyword in ASSERTIONS:
                self._drop(keyword, f"checks nothing beside $ref in {dialect.name}")

    def _annotations(self) -> None:
        """Another dialect may give one of these a type that draft 2020-12 does not allow."""
        schema = self.schema
        for keyword, kind in _ANNOTATIONS.items():
            if keyword in schema and not isinstance(schema[keyword], kind):
                del schema[keyword]
        if isinstance(text := schema.pop("markdownDescription", None), str):
            schema.setdefault("description", text)
        if "example" in schema and "examples" not in schema:
            self._move("example", "examples")
            schema["examples"] = [schema["examples"]]

    def _dependencies(self) -> None:
        if not isinstance(self.schema.get("dependencies"), dict):
            return
        for name, needed in self.schema.pop("dependencies").items():
            keyword = "dependentRequired" if isinstance(needed, list) else "dependentSchemas"
            holder, known = "", self.schema.get(keyword, {})
            if isinstance(known, dict) and name not in known:
                self.schema[keyword] = {**known, name: needed}
            else:
                holder = self._also(_Spelt({keyword: {name: needed}}))
            self.moves[holder + pointer([keyword, name])] = pointer(["dependencies", name])

    def _also(self, rule: _Spelt) -> str:
        """Adds to `allOf`, and gives the pointer to the new member."""
        members = self.schema.get("allOf", [])
        if not isinstance(members, list):  # The meta-schema refuses it.
            return "/allOf"
        self.schema["allOf"] = [*members, rule]
        return f"/allOf/{len(members)}"

    def _older_contains(self, dialect: Dialect) -> None:
        """In 2019-09, the items that `contains` matches still count as unevaluated."""
        if "unevaluatedItems" not in dialect.lacks:
            keywords = [
                it for it in ("contains", "minContains", "maxContains") if it in self.schema
            ]
            rule = _Spelt({keyword: self.schema.pop(keyword) for keyword in keywords})
            place = self._also(_Spelt({"not": _Spelt({"not": rule})}))
            self.moves[f"{place}/not/not"] = ""

    def _nullable(self) -> bool:
        """Lets null through. True if that has put the rest in a subschema, yet to be respelt."""
        schema = self.schema
        if True not in [schema.pop(keyword, None) for keyword in ("nullable", "x-nullable")]:
            return False
        if schema.keys() & {"$ref", "allOf", "anyOf", "const", "if", "not", "oneOf"}:
            rules = [key for key in schema if key in ASSERTIONS or key in ("$ref", "discriminator")]
            rest = {key: schema.pop(key) for key in rules}
            self._annotations()
            schema["anyOf"] = [rest, _Spelt(type="null")]
            self.moves["/anyOf/0"] = ""
            return True
        kinds = schema.get("type")
        kinds = [kinds] if isinstance(kinds, str) else kinds
        if isinstance(kinds, list) and "null" not in kinds:
            schema["type"] = [*kinds, "null"]
        if isinstance(values := schema.get("enum"), list) and None not in values:
            schema["enum"] = [*values, None]
        return False

    def _discriminator(self) -> None:
        """A value that names one alternative is kept from the others.

        One that names none is left to them all, as many descriptions give no complete mapping.
        """
        discriminator = self.schema.get("discriminator")
        name = discriminator.get("propertyName") if isinstance(discriminator, dict) else None
        mapping = discriminator.get("mapping") if isinstance(discriminator, dict) else None
        for keyword in ("anyOf", "oneOf") if isinstance(name, str) else ():
            if not isinstance(branches := self.schema.get(keyword), list):
                continue
            tags = [_tags(it, mapping if isinstance(mapping, dict) else {}) for it in branches]
            self.schema[keyword] = branches = list(branches)
            for index, own in enumerate(tags):
                others = [tag for each in tags for tag in each if tag not in own]
                if own and others:
                    tagged = _Spelt(enum=list(dict.fromkeys(others)))
                    other = _Spelt(type="object", required=[name], properties={name: tagged})
                    reference = branches[index]["$ref"]
                    branches[index] = _Spelt({"$ref": reference, "not": other, TAGS: {name: own}})


def _tags(branch: object, mapping: Mapping[str, Any]) -> list[str]:
    """The values of a discriminator that name an alternative."""
    if not isinstance(branch, dict) or not isinstance(reference := branch.get("$ref"), str):
        return []
    if branch.keys() & ASSERTIONS:
        return []
    name = reference.rpartition("/")[2]
    mapped = [tag for tag, target in mapping.items() if target in (reference, name)]
    return mapped or ([] if name in mapping else [name])
