"""What a value can be, as far as its JSON Schema tells.

A shape errs on one side only: it may allow a value that its schema refuses, and never the reverse.
So what two shapes have nothing in common about is certain.
"""

from collections.abc import Hashable, Iterable, Iterator, KeysView, Mapping, Sequence
from typing import Any, NamedTuple

from planpact.documents.problems import quote, shorten
from planpact.documents.subschemas import rewrite, subschema_at
from planpact.expressions.kinds import EVERY, LIST, NUMBER, OBJECT, Kinds, describe_kinds, kind_of

_MAX_OPTIONS = 64
_MAX_VISITS = 1000
_UNNAMED_KEY = "\ud800"
"""No schema names it, as it is not valid Unicode."""


class Option(NamedTuple):
    """One alternative: a value of one of `kinds` that fits every one of `schemas`."""

    kinds: Kinds
    values: tuple[Any, ...] | None = None
    """All that it can be, where they are listed."""
    schemas: tuple[Mapping[str, Any], ...] = ()

    @property
    def required(self) -> list[str]:
        return [key for each in self.schemas for key in each.get("required", ())]

    @property
    def may_be_empty(self) -> bool:
        return not any(each.get("minItems") for each in self.schemas)

    def member(self, key: str) -> "Shape":
        return _all_of(_member_schema(each, key) for each in self.schemas)

    def item(self, index: int | None = None) -> "Shape":
        """With no index, any of the items."""
        count = max((len(each.get("prefixItems", ())) for each in self.schemas), default=0)
        if index is None or index < 0:
            return either(map(self.item, range(count + 1)))
        return _all_of(_item_schema(each, index) for each in self.schemas)


class Shape:
    """With no option, there is no such value."""

    __slots__ = ("_keys", "kinds", "options")

    def __init__(self, options: Iterable[Option]) -> None:
        self._keys: KeysView[str] | None = None
        self.options = tuple(each for each in options if each.kinds)
        self.kinds: Kinds = frozenset().union(*(each.kinds for each in self.options))
        if len(self.options) > _MAX_OPTIONS:
            self.options = (Option(self.kinds),)

    def __bool__(self) -> bool:
        return bool(self.options)

    def __str__(self) -> str:
        if values := self.values:
            return shorten(" or ".join(dict.fromkeys(map(quote, values[:200]))), 200)
        if self.kinds == LIST and (items := self.item().kinds) and items != EVERY:
            return f"a list with each item {describe_kinds(items)}"
        return describe_kinds(self.kinds)

    @property
    def values(self) -> list[Any] | None:
        if any(each.values is None for each in self.options):
            return None
        return [value for each in self.options for value in each.values or ()]

    @property
    def keys(self) -> KeysView[str]:
        """Those that its schemas name."""
        if self._keys is None:
            schemas = (schema for each in self.only(OBJECT).options for schema in each.schemas)
            named = (it.get(part, ()) for it in schemas for part in ("properties", "required"))
            self._keys = dict.fromkeys(key for keys in named for key in keys).keys()
        return self._keys

    def only(self, kinds: Kinds) -> "Shape":
        return (
            self if self.kinds <= kinds else Shape(_meet(it, Option(kinds)) for it in self.options)
        )

    def member(self, key: str) -> "Shape":
        return either(each.member(key) for each in self.options if "object" in each.kinds)

    def item(self, index: int | None = None) -> "Shape":
        return either(each.item(index) for each in self.options if "array" in each.kinds)


def of_kinds(kinds: Kinds) -> Shape:
    return Shape([Option(kinds)])


ANYTHING = of_kinds(EVERY)


def of_values(*values: Any) -> Shape:
    return Shape([Option(frozenset(map(kind_of, values)), values)])


def list_of(item: Shape, *, at_least: int = 0) -> Shape:
    return Shape([Option(LIST, None, ({"items": item, "minItems": at_least},))])


def object_of(members: Mapping[str, Shape]) -> Shape:
    """It has exactly these."""
    schema = {"properties": members, "required": list(members), "additionalProperties": False}
    return Shape([Option(OBJECT, None, (schema,))])


def map_of(member: Shape) -> Shape:
    """An object with any keys."""
    return Shape([Option(OBJECT, None, ({"additionalProperties": member},))])


def merged(objects: Sequence[Shape]) -> Shape:
    """One object with the members of all, where a later one's replace an earlier one's."""
    open_ones = [each for each in objects if each.member(_UNNAMED_KEY)]
    keys = dict.fromkeys(key for each in objects for key in each.keys)
    if not all(each.keys for each in open_ones) or len(keys) * len(objects) > _MAX_VISITS:
        return of_kinds(OBJECT)
    members = dict.fromkeys(keys, Shape(()))
    required = []
    for each in objects:
        for key in keys:
            if all(key in option.required for option in each.options):
                members[key] = each.member(key)
                required.append(key)
            else:
                members[key] = either([members[key], each.member(key)])
    schema = {"properties": members, "required": required, "additionalProperties": bool(open_ones)}
    return Shape([Option(OBJECT, None, (schema,))])


def either(shapes: Iterable[Shape]) -> Shape:
    return Shape(option for shape in shapes for option in shape.options)


def of_schema(schema: Any) -> Shape:
    """Of a valid schema."""
    found: list[tuple[str, dict[str, Any]]] = []

    def note(subschema: dict[str, Any], at: str) -> dict[str, Any]:
        found.append((at, subschema))
        return subschema

    linked = rewrite(schema, note)
    if any(at and "$id" in each for at, each in found):  # It would change what a reference means.
        return ANYTHING
    for _, each in found:
        if "$ref" in each:
            each["$ref"] = _Link(subschema_at(linked, each["$ref"]))
    return _all_of([linked])


class _Link(NamedTuple):
    schema: Any


def common(left: Option, right: Option) -> Kinds:
    """The kinds of value that both allow, judged by the top of each alone."""
    return _meet(left, right).kinds


def _meet(left: Option, right: Option) -> Option:
    kinds, values = left.kinds & right.kinds, left.values
    if values is None:
        values = right.values
    elif right.values is not None and len(values) == 1 and isinstance(values[0], str):
        values = values if values[0] in right.values else ()  # As most comparisons are.
    elif right.values is not None:
        allowed = set(map(_identity, right.values))
        values = tuple(each for each in values if _identity(each) in allowed)
    if values is not None:
        values = tuple(each for each in values if kind_of(each) in kinds)
        kinds = frozenset(map(kind_of, values))
    return Option(kinds, values, left.schemas + right.schemas)


def _identity(value: Any) -> Hashable:
    """Equal for the same JSON value: 1 is 1.0, but never true."""
    if isinstance(value, dict):
        return frozenset((key, _identity(member)) for key, member in value.items())
    if isinstance(value, list):
        return "list", *map(_identity, value)
    return isinstance(value, bool), value


def _all_of(schemas: Iterable[Any]) -> Shape:
    visits = iter(range(_MAX_VISITS, 0, -1))
    whole = ANYTHING
    for shape in (it for schema in schemas for it in _constraints(schema, visits, 0)):
        pairs = (_meet(left, right) for left in whole.options for right in shape.options)
        whole = shape if whole is ANYTHING else Shape(pairs)
    return whole


def _constraints(schema: Any, visits: Iterator[int], depth: int) -> Iterator[Shape]:
    """Shapes that a value of the schema has all of. References that loop are given up on."""
    if isinstance(schema, Shape):
        yield schema
    elif schema is False:
        yield Shape(())
    elif isinstance(schema, dict) and schema and next(visits, 0) > 10 * depth:
        named = schema.get("type", EVERY)
        names = {named} if isinstance(named, str) else set(named)
        kinds = EVERY & (names | NUMBER if "number" in names else names)
        yield Shape([Option(kinds, None, (schema,))])
        if "enum" in schema:
            yield of_values(*schema["enum"])
        if "const" in schema:
            yield of_values(schema["const"])
        link = schema.get("$ref")
        for part in *schema.get("allOf", ()), link.schema if isinstance(link, _Link) else True:
            yield from _constraints(part, visits, depth + 1)
        for branches in filter(None, map(schema.get, ("anyOf", "oneOf"))):
            yield either(_branch(each, visits, depth + 1) for each in branches)


def _branch(schema: Any, visits: Iterator[int], depth: int) -> Shape:
    return _all_of(_constraints(schema, visits, depth))


def _member_schema(schema: Mapping[str, Any], key: str) -> Any:
    if key in schema.get("properties", ()):
        return schema["properties"][key]
    return "patternProperties" in schema or schema.get("additionalProperties", True)


def _item_schema(schema: Mapping[str, Any], index: int) -> Any:
    if index >= schema.get("maxItems", index + 1):
        return False
    first = schema.get("prefixItems", ())
    return first[index] if index < len(first) else schema.get("items", True)
