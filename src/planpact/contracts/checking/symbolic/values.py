"""JSON values whose parts are terms, and whether such a value fits a schema.

What cannot be said in linear arithmetic is a *guess*: a variable that the solver may choose. The
real value is always among its choices. So the formulas allow every real run, and perhaps more, and
a proof from them holds for the machine. Three things are kept apart:

- a *test* decides whether a run goes on;
- a *fact* is true of the real values whatever happens, such as a payload's `minimum`;
- a *hint* is what a counterexample should look like. No proof rests on one.

A text is a number that stands for it, and a length. A list is a length, and for each question about
all of its items, one item that the solver picks: it can pick the item that fails, if any does.
"""

import json
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import combinations
from typing import Any, TypeVar

from planpact.contracts.checking.symbolic import terms as t
from planpact.contracts.checking.symbolic.schemas import (
    Node,
    Schemas,
    listed_values,
    named,
    of_item,
    of_member,
    types_of,
)
from planpact.contracts.checking.symbolic.terms import FALSE, TRUE, ZERO, Role, Sort, Term
from planpact.expressions.kinds import NUMBER, Kinds, kind_of

KINDS: dict[str, Kinds] = {
    "number": NUMBER,
    **{each: frozenset({each}) for each in ("string", "boolean", "object", "array", "null")},
}
ABSENT = "absent"
"""The kind of a member that an object lacks."""

Parts = list[tuple[Term, "Value"]]
"""Values, each of which counts only if its condition holds."""

_T = TypeVar("_T")
_MAX_CELL_DEPTH = 8
_MAX_SCHEMA_DEPTH = 16
_MAX_SCHEMAS = 2000
_SIZES = {"Length": "string", "Items": "array"}
_OF_PARTS = {"properties", "additionalProperties", "items", "required"}
_GUESSED = {
    "pattern": "string",
    **dict.fromkeys(("uniqueItems", "contains", "prefixItems", "unevaluatedItems"), "array"),
    **dict.fromkeys(("minProperties", "maxProperties", "propertyNames"), "object"),
    **dict.fromkeys(("patternProperties", "unevaluatedProperties", "dependencies"), "object"),
    **dict.fromkeys(("dependentRequired", "dependentSchemas"), "object"),
}


class Value:
    """A part means something only while the value is of the kind that has that part."""

    kinds: Mapping[str, Term] = {ABSENT: TRUE}
    """Each kind that it may have, and when. Exactly one holds."""
    schemas: Sequence[Any] = ()
    """It is known to fit these."""

    def is_(self, kind: str) -> Term:
        return self.kinds.get(kind, FALSE)

    @property
    def is_present(self) -> Term:
        return t.not_(self.is_(ABSENT))

    def part(self, name: str) -> Term:
        """Its `truth`, `number`, `text` or `size`."""
        return FALSE if name == "truth" else ZERO

    def member(self, name: str) -> "Value":
        """Absent, also if this is no object."""
        return NOTHING

    def members(self, besides: Collection[str]) -> Parts:
        return []

    def items(self) -> Parts:
        return []


NOTHING = Value()


class Computed(Value):
    def __init__(self, kind: str, items: Callable[[], Parts] = list, **parts: Term) -> None:
        self.kinds, self._items, self._parts = {kind: TRUE}, items, parts

    def part(self, name: str) -> Term:
        return self._parts.get(name) or super().part(name)

    def items(self) -> Parts:
        return self._items()


class Listed(Computed):
    def __init__(self, elements: Sequence[Value]) -> None:
        size = t.constant(len(elements))
        super().__init__("array", lambda: [(TRUE, each) for each in elements], size=size)
        self.elements = elements


class Record(Value):
    def __init__(self, members: Mapping[str, Value]) -> None:
        self.kinds, self.by_name = {"object": TRUE}, members

    def part(self, name: str) -> Term:
        return t.constant(len(self.by_name)) if name == "size" else super().part(name)

    def member(self, name: str) -> Value:
        return self.by_name.get(name, NOTHING)

    def members(self, besides: Collection[str]) -> Parts:
        return [(TRUE, each) for name, each in self.by_name.items() if name not in besides]


class Choice(Value):
    def __init__(self, condition: Term, chosen: Value, otherwise: Value) -> None:
        self.condition, self.chosen, self.otherwise = condition, chosen, otherwise
        self.kinds = {
            kind: t.ite(condition, chosen.is_(kind), otherwise.is_(kind))
            for kind in {**chosen.kinds, **otherwise.kinds}
        }
        self._parts: dict[str, Term] = {}
        self._members: dict[str, Value] = {}

    def part(self, name: str) -> Term:
        if name not in self._parts:
            either = self.chosen.part(name), self.otherwise.part(name)
            self._parts[name] = t.ite(self.condition, *either)
        return self._parts[name]

    def member(self, name: str) -> Value:
        if name not in self._members:
            either = self.chosen.member(name), self.otherwise.member(name)
            self._members[name] = choose(self.condition, *either)
        return self._members[name]

    def members(self, besides: Collection[str]) -> Parts:
        return self._either(self.chosen.members(besides), self.otherwise.members(besides))

    def items(self) -> Parts:
        return self._either(self.chosen.items(), self.otherwise.items())

    def _either(self, chosen: Parts, otherwise: Parts) -> Parts:
        return only_if(self.condition, chosen) + only_if(t.not_(self.condition), otherwise)


def choose(condition: Term, chosen: Value, otherwise: Value) -> Value:
    if condition.is_constant or chosen is otherwise:
        return otherwise if condition is FALSE else chosen
    return Choice(condition, chosen, otherwise)


def only_if(condition: Term, parts: Parts) -> Parts:
    return [(t.and_(condition, counts), each) for counts, each in parts]


class Updated(Value):
    """An object with one more member, whose key is worked out."""

    def __init__(self, encoder: "Encoder", base: Value, key: Value, value: Value) -> None:
        self.kinds = {"object": TRUE}
        self._encoder, self._base, self._key, self._value = encoder, base, key, value

    def part(self, name: str) -> Term:
        return self._encoder.size(self) if name == "size" else super().part(name)

    def member(self, name: str) -> Value:
        return choose(self._is_key(name), self._value, self._base.member(name))

    def members(self, besides: Collection[str]) -> Parts:
        is_other = t.not_(t.or_(*map(self._is_key, besides)))
        return [(is_other, self._value), *self._encoder.some(self._base.members(besides))]

    def _is_key(self, name: str) -> Term:
        return t.eq(self._key.part("text"), self._encoder.code(name))


class Merged(Value):
    def __init__(self, encoder: "Encoder", first: Value, second: Value) -> None:
        self.kinds, self._encoder, self._first, self._second = (
            {"object": TRUE},
            encoder,
            first,
            second,
        )

    def part(self, name: str) -> Term:
        return self._encoder.size(self) if name == "size" else super().part(name)

    def member(self, name: str) -> Value:
        later = self._second.member(name)
        return choose(later.is_present, later, self._first.member(name))

    def members(self, besides: Collection[str]) -> Parts:
        return [*self._encoder.some(self._first.members(besides)), *self._second.members(besides)]


class Free(Value):
    """Any value that fits some schemas. Its parts become variables as they are asked for."""

    def __init__(
        self,
        encoder: "Encoder",
        role: Role,
        path: tuple[Hashable, ...],
        schemas: Sequence[Any],
        exists: Term = TRUE,
        is_optional: bool = False,
        always: Collection[str] = (),
    ) -> None:
        """It is absent unless it `exists`. It `always` has those members, required or not."""
        self._always = always
        self._encoder, self._role, self._path, self.schemas = encoder, role, path, schemas
        self._about = encoder.about
        self.allowed = encoder.schemas.kinds(schemas)
        self.known_parts: dict[str, Term] = {}
        self.known_members: dict[str, Free] = {}
        self.known_items: list[Free] = []
        names = [kind for kind, inner in KINDS.items() if inner & self.allowed]
        names += [ABSENT] if is_optional or not names else []
        # Each kind but the last has a variable, and the first that is true decides.
        kinds, left = {}, exists
        for kind in names:
            is_it = TRUE if kind == names[-1] else self._variable(f"is {kind}", "Bool")
            kinds[kind], left = t.and_(left, is_it), t.and_(left, t.not_(is_it))
        kinds[ABSENT] = t.or_(t.not_(exists), kinds.get(ABSENT, FALSE))
        self.kinds = {kind: when for kind, when in kinds.items() if when is not FALSE}
        if role == "input" and len(names) > 1:
            encoder.hints.append(kinds[names[0] if schemas else names[-1]])
        encoder.describe(self)

    def nodes(self, kind: str) -> list[Node]:
        return self._encoder.schemas.nodes(self.schemas, KINDS[kind])

    def part(self, name: str) -> Term:
        needed = {"truth": ["boolean"], "number": ["number"], "text": ["string"]}
        if self.kinds.keys().isdisjoint(needed.get(name, ("string", "array", "object"))):
            return super().part(name)
        if name not in self.known_parts:
            is_real = name == "number" and "fraction" in self.allowed
            sort: Sort = "Bool" if name == "truth" else "Real" if is_real else "Int"
            part = self.known_parts[name] = self._variable(name, sort)
            if name == "size":
                self._describe_size(part)
        return self.known_parts[name]

    def member(self, name: str) -> Value:
        if "object" not in self.kinds:
            return NOTHING
        if name not in self.known_members:
            nodes, path = self.nodes("object"), (*self._path, name)
            role = "guess" if self._role == "cell" and len(path) > _MAX_CELL_DEPTH else self._role
            is_optional = name not in (*named(nodes, "required"), *self._always)
            schemas = [*of_member(nodes, name), *self._encoder.schemas.in_alternatives(nodes, name)]
            self.known_members[name] = Free(
                self._encoder, role, path, schemas, self.is_("object"), is_optional
            )
        return self.known_members[name]

    def members(self, besides: Collection[str]) -> Parts:
        if "object" not in self.kinds:
            return []
        nodes = self.nodes("object")
        found = [self.member(it) for it in named(nodes, "properties") if it not in besides]
        found.append(self._encoder.free(list(of_member(nodes, None)), self.is_("object"), True))
        return [(each.is_present, each) for each in found]

    def items(self) -> Parts:
        if "array" not in self.kinds:
            return []
        exists = t.and_(self.is_("array"), t.lt(ZERO, self.part("size")))
        self.known_items.append(item := self._encoder.free(of_item(self.nodes("array")), exists))
        return [(item.is_present, item)]

    def _variable(self, part: str, sort: Sort) -> Term:
        made = t.variable(self._role, (self._path, part), sort)
        if self._role == "guess" and self._about:
            self._encoder.guesses[made] = self._about
        return made

    def _describe_size(self, size: Term) -> None:
        facts = self._encoder.facts
        facts.append(t.le(ZERO, size))
        if "string" in self.kinds:
            listed = (it for node in self.nodes("string") for it in listed_values(node) or ())
            for text in "", *(each for each in listed if isinstance(each, str)):
                is_it = t.eq(self.part("text"), self._encoder.code(text))
                is_as_long = t.eq(size, t.constant(len(text)))
                link = t.implies(is_it, is_as_long) if text else t.eq(is_it, is_as_long)
                facts.append(t.implies(self.is_("string"), link))


class Encoder:
    """Makes the values of one script, and collects their facts, hints and guesses."""

    def __init__(self, schemas: Schemas, codes: dict[str, int]) -> None:
        self.schemas, self._codes = schemas, codes
        self.facts: list[Term] = []
        self.hints: list[Term] = []
        self.guesses: dict[Term, str] = {}
        """What each is about, in the user's words."""
        self.products: list[tuple[Term, Term, Term]] = []
        """Each guess at a product, with its factors."""
        self.about = ""
        self.literals: dict[Value, Any] = {}
        self._made: dict[Hashable, Any] = {}
        self._count = self._depth = 0
        self._schemas_left = _MAX_SCHEMAS

    @contextmanager
    def working_on(self, about: str) -> Iterator[None]:
        before, self.about = self.about, about
        try:
            yield
        finally:
            self.about = before

    def once(self, key: Hashable, make: Callable[[], _T]) -> _T:
        """The same question about the same values has the same answer, even if it is a guess."""
        if key not in self._made:
            self._made[key] = make()
        made: _T = self._made[key]
        return made

    def code(self, text: str) -> Term:
        """Texts that are written in the contract count from 0. Any other has some other number."""
        return t.constant(self._codes.setdefault(text, len(self._codes)))

    def guess(self, key: Hashable = None, sort: Sort = "Bool") -> Term:
        if key is not None:
            return self.once((key, sort), lambda: self.guess(None, sort))
        self._count += 1
        made = t.variable("guess", self._count, sort)
        if self.about:
            self.guesses[made] = self.about
        return made

    def free(self, schemas: Sequence[Any], exists: Term = TRUE, is_optional: bool = False) -> Free:
        self._count += 1
        return Free(self, "guess", (self._count,), schemas, exists, is_optional)

    def size(self, value: Value) -> Term:
        self.facts.append(t.le(ZERO, size := self.guess(("size", value), "Int")))
        return size

    def some(self, parts: Parts) -> Parts:
        return [(t.and_(counts, self.guess()), each) for counts, each in parts]

    def literal(self, value: Any) -> Value:
        made = self.once(json.dumps(value, sort_keys=True), lambda: self._literal(value))
        self.literals[made] = value
        return made

    def _literal(self, value: Any) -> Value:
        match kind_of(value):
            case "boolean":
                return Computed("boolean", truth=t.constant(value))
            case "integer" | "fraction":
                return Computed("number", number=t.constant(value))
            case "string":
                return Computed("string", text=self.code(value), size=t.constant(len(value)))
            case "array":
                return Listed([self.literal(each) for each in value])
            case "object":
                return Record({name: self.literal(each) for name, each in value.items()})
        return Computed("null")

    def whole(self, number: Term) -> tuple[Term, Term]:
        """Whether a number is an integer, and if so which."""
        if number.sort == "Int" or number.op == "to_real":
            return TRUE, number if number.sort == "Int" else number.args[0]
        if number.is_constant:
            return t.constant(number.value.denominator == 1), t.constant(int(number.value))
        floor = self.floor(number)
        return t.eq(number, floor), floor

    def floor(self, number: Term) -> Term:
        with self.working_on(""):
            floor = self.guess(("floor", number), "Int")
        self.facts += [t.le(floor, number), t.lt(number, t.add(floor, t.ONE))]
        return floor

    def equal(self, left: Value, right: Value) -> Term:
        if left is right:
            return TRUE
        shared = [kind for kind in KINDS if kind in left.kinds and kind in right.kinds]
        return t.or_(
            *(t.and_(left.is_(it), right.is_(it), self._equal(it, left, right)) for it in shared)
        )

    def _equal(self, kind: str, left: Value, right: Value) -> Term:
        if part := {"boolean": "truth", "number": "number", "string": "text"}.get(kind):
            return t.eq(left.part(part), right.part(part))
        if kind == "null":
            return TRUE
        size = left.part("size")
        is_empty = t.or_(t.eq(size, ZERO), t.eq(right.part("size"), ZERO))
        same_parts = self.guess(("equal", frozenset({left, right})))
        return t.and_(t.eq(size, right.part("size")), t.or_(is_empty, same_parts))

    def describe(self, value: Free) -> None:
        """Adds the facts that its schemas give. Its members and items add their own."""
        with self.working_on(""):
            for kind in (each for each in KINDS if each in value.kinds):
                for node in value.nodes(kind):
                    for keyword in node:
                        is_chosen = keyword in ("anyOf", "oneOf") and (
                            len(self.schemas.alternatives(node[keyword], KINDS[kind])) == 1
                        )
                        if not is_chosen and keyword not in {*_OF_PARTS, "$ref", "allOf"}:
                            holds = self._keyword(value, node, keyword)
                            self.facts += t.conjuncts(t.implies(value.is_(kind), holds))

    def fits(self, value: Value, schema: Any) -> Term:
        """It means nothing if the value is absent."""
        if isinstance(schema, bool) or value.is_present is FALSE:
            return t.constant(schema is not False)
        return self.once(("fits", value, id(schema)), lambda: self._fits(value, schema))

    def _fits(self, value: Value, schema: Node) -> Term:
        if value in self.literals:
            return t.constant(self.schemas.accepts(schema, self.literals[value]))
        if isinstance(value, Choice):
            either = self.fits(value.chosen, schema), self.fits(value.otherwise, schema)
            return t.ite(value.condition, *either)
        if any(self.schemas.includes(schema, known) for known in value.schemas):
            return TRUE
        if self._depth >= _MAX_SCHEMA_DEPTH or self._schemas_left <= 0:
            return self.guess()
        self._depth, self._schemas_left = self._depth + 1, self._schemas_left - 1
        try:
            return t.and_(*(self._keyword(value, schema, keyword) for keyword in schema))
        finally:
            self._depth -= 1

    def _keyword(self, value: Value, node: Node, keyword: str) -> Term:
        given = node[keyword]
        match keyword:
            case "$ref":
                return self.fits(value, self.schemas.target(node))
            case "allOf":
                return t.and_(*(self.fits(value, each) for each in given))
            case "anyOf" | "oneOf":
                fit = [self.fits(value, each) for each in given]
                pairs = combinations(fit, 2) if keyword == "oneOf" else ()
                return t.and_(t.or_(*fit), *(t.not_(t.and_(*pair)) for pair in pairs))
            case "not":
                return t.not_(self.fits(value, given))
            case "if":
                either = (self.fits(value, node.get(each, True)) for each in ("then", "else"))
                return t.ite(self.fits(value, given), *either)
            case "type":
                return self._has_type(value, types_of(node))
            case "const" | "enum":
                options = [given] if keyword == "const" else given
                return t.or_(*(self.equal(value, self.literal(each)) for each in options))
            case "$dynamicRef" | "$recursiveRef":
                return self.guess()
        kind, holds = self._of_one_kind(value, node, keyword)
        return t.implies(value.is_(kind), holds()) if kind and kind in value.kinds else TRUE

    def _has_type(self, value: Value, types: Kinds) -> Term:
        cases = [value.is_(kind) for kind, inner in KINDS.items() if inner <= types]
        if types & NUMBER == {"integer"}:
            cases.append(t.and_(value.is_("number"), self.whole(value.part("number"))[0]))
        return t.or_(*cases)

    def _of_one_kind(
        self, value: Value, node: Node, keyword: str
    ) -> tuple[str | None, Callable[[], Term]]:
        """The kind that a keyword speaks of, if any, and what it asks."""
        given = node[keyword]
        match keyword:
            case "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum":
                return "number", lambda: _within(value.part("number"), keyword, given)
            case "multipleOf":
                return "number", lambda: self._is_multiple(value.part("number"), given)
            case "minLength" | "maxLength" | "minItems" | "maxItems":
                return _SIZES[keyword[3:]], lambda: _within(value.part("size"), keyword, given)
            case "required":
                return "object", lambda: t.and_(*(value.member(it).is_present for it in given))
            case "properties":
                return "object", lambda: t.and_(
                    *(self._all_fit(_if_present(value.member(it)), given[it]) for it in given)
                )
            case "additionalProperties" if "patternProperties" not in node:
                declared = list(node.get("properties", ()))
                return "object", lambda: self._all_fit(value.members(declared), given)
            case "items" if "prefixItems" not in node:
                return "array", lambda: self._all_fit(value.items(), given)
            case "uniqueItems":
                return "array", lambda: self.is_unique(value) if given else TRUE
        # A guess at patternProperties or prefixItems stands for the keyword beside it too.
        key = keyword, value, given if keyword == "pattern" else id(node)
        return _GUESSED.get(keyword), lambda: self.guess(key)

    def is_unique(self, value: Value) -> Term:
        def unknown() -> Term:
            return t.or_(t.le(value.part("size"), t.ONE), self.guess())

        return self.once(("unique", value), unknown)

    def _all_fit(self, parts: Parts, schema: Any) -> Term:
        return t.and_(*(t.implies(counts, self.fits(each, schema)) for counts, each in parts))

    def _is_multiple(self, number: Term, step: float) -> Term:
        if step % 1:
            return self.guess(("multiple", number, step))
        is_whole, integer = self.whole(number)
        return t.and_(is_whole, t.eq(t.mod(integer, t.constant(int(step))), ZERO))


def _if_present(value: Value) -> Parts:
    return [(value.is_present, value)]


def _within(number: Term, keyword: str, given: float) -> Term:
    bound = t.constant(given if given % 1 else int(given))
    low, high = (bound, number) if "min" in keyword.lower() else (number, bound)
    return t.lt(low, high) if keyword.startswith("exclusive") else t.le(low, high)
