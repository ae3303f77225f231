"""The shape of an expression's value, and what is wrong with it whatever the data."""

import ast
from collections.abc import Mapping

from planpact.documents.problems import Problem, Severity, Speller, listing, quote, shorten
from planpact.expressions import mends
from planpact.expressions.errors import ExpressionError
from planpact.expressions.fitting import misfit
from planpact.expressions.functions import DEFAULT, FUNCTIONS, call
from planpact.expressions.kinds import (
    BOOLEAN,
    EVERY,
    INTEGER,
    LIST,
    NULL,
    NUMBER,
    OBJECT,
    STRING,
    Kinds,
)
from planpact.expressions.operations import Meter
from planpact.expressions.parsing import spelling
from planpact.expressions.references import path_of, written
from planpact.expressions.shapes import (
    ANYTHING,
    Shape,
    either,
    list_of,
    map_of,
    merged,
    object_of,
    of_kinds,
    of_values,
)

UNKNOWN_NAME = "UNKNOWN_NAME"
UNKNOWN_FIELD = "UNKNOWN_FIELD"
TYPE_MISMATCH = "TYPE_MISMATCH"
NEVER_EQUAL = "NEVER_EQUAL"

Shapes = Mapping[tuple[str, ...], Shape]
"""By name; or by a path of two, which stands in for that member."""

_BOOLEAN, _NUMBER, _INTEGER, _STRING = map(of_kinds, (BOOLEAN, NUMBER, INTEGER, STRING))


class Inference:
    """Gathers `problems`, with no path, whose messages follow the words "the step"."""

    def __init__(self, text: str, speller: Speller | None = None) -> None:
        self.problems: list[Problem] = []
        self._text = text
        self._did_you_mean = (speller or Speller()).did_you_mean
        self._has_fallback = False

    def fit(self, node: ast.expr, names: Shapes, needed: Shape, role: str) -> Shape:
        given = self.shape(node, names)
        if found := misfit(given, needed):
            inside = f" at {found.where}" if found.where else ""
            mismatch = f"expected {found.expected}{inside}, found {found.found}"
            self._report(TYPE_MISMATCH, f"gives {_spelt(node)} {role}: {mismatch}", *found[1:])
        return given

    def _report(
        self, code: str, message: str, expected: str, found: str, advice: str | None, certain: bool
    ) -> None:
        severity: Severity = "error" if certain else "warn"
        problem = Problem(code, "", message, severity, advice, expected=expected, found=found)
        self.problems += [] if problem in self.problems else [problem]

    def _need(self, node: ast.expr, names: Shapes, kinds: Kinds, role: str) -> Shape:
        """After a problem it is anything, so that one slip is reported once."""
        return self.fit(node, names, of_kinds(kinds), role).only(kinds) or ANYTHING

    def shape(self, node: ast.expr, names: Shapes) -> Shape:
        if (path := path_of(node)) in names:
            return names[path or ()]
        match node:
            case ast.Constant(value):
                return of_values(value)
            case ast.Name(name):
                return self._unknown(name, names)
            case ast.Attribute(holder, key) | ast.Subscript(holder, ast.Constant(str(key))):
                return self._member(holder, key, names)
            case ast.Subscript(holder, key):
                return self._subscript(holder, key, names)
            case ast.List(items):
                return list_of(either(self.shape(it, names) for it in items), at_least=len(items))
            case ast.Dict():
                return self._object(node, names)
            case ast.BoolOp(op, operands):
                for operand in operands:
                    self._need(operand, names, BOOLEAN, f'to "{type(op).__name__.lower()}"')
            case ast.UnaryOp(ast.Not(), operand):
                self._need(operand, names, BOOLEAN, 'to "not"')
            case ast.UnaryOp(_, operand):
                self._need(operand, names, NUMBER, "to arithmetic")
                return _NUMBER
            case ast.BinOp():
                return self._arithmetic(node, names)
            case ast.Compare(first, ops, rest):
                for left, comparison, right in zip([first, *rest], ops, rest, strict=False):
                    self._comparison(left, comparison, right, names)
            case ast.IfExp(condition, chosen, otherwise):
                self._need(condition, names, BOOLEAN, 'to "if"')
                return either([self.shape(chosen, names), self.shape(otherwise, names)])
            case ast.Call(ast.Name(name), arguments):
                return self._call(name, arguments, names)
            case ast.ListComp(element, loops):
                return list_of(self.shape(element, self._within(loops, names)))
            case ast.DictComp(label, element, loops):
                names = self._within(loops, names)
                self._need(label, names, STRING, "as a key")
                return map_of(self.shape(element, names))
        return _BOOLEAN

    def _within(self, loops: list[ast.comprehension], names: Shapes) -> Shapes:
        for loop in loops:
            item = self._need(loop.iter, names, LIST, 'to "for"').item() or ANYTHING
            name = ast.unparse(loop.target)
            names = {**{k: v for k, v in names.items() if k[0] != name}, (name,): item}
            for condition in loop.ifs:
                self._need(condition, names, BOOLEAN, 'to "if"')
        return names

    def _unknown(self, name: str, names: Shapes) -> Shape:
        known = list(dict.fromkeys(path[0] for path in names))
        within = [f"{it}.{name}" for it in known if name in names.get((it,), ANYTHING).keys]
        advice = (
            mends.for_hyphen(self._text)
            or (f"Did you mean {within[0]}?" if within else self._did_you_mean(name, known))
            or f"Quote it if it is text. The names here are {', '.join(known)}."
        )
        message = f"reads {quote(name)}, which is not a name here"
        self._report(UNKNOWN_NAME, message, " or ".join(known), name, advice, True)
        return ANYTHING

    def _member(self, holder: ast.expr, key: str, names: Shapes) -> Shape:
        whole = self.shape(holder, names)
        member, keys = whole.member(key), whole.keys
        if member and (key in keys or not keys or member.kinds != EVERY):
            return member
        if any(it.member(key) and not Shape([it]).keys for it in whole.only(OBJECT).options):
            return member  # One of its alternatives says nothing of its keys.
        name = _spelt(holder)
        reading = f"reads {name}.{shorten(key, 80)}"
        if "object" not in whole.kinds:
            if not (self._has_fallback and "null" in whole.kinds):
                message = f"{reading}, but {name} is {whole}"
                advice = _instead_of_key(whole, key, name)
                self._report(TYPE_MISMATCH, message, "an object", str(whole), advice, True)
        elif not self._has_fallback or not member:
            listed = listing(keys, 300) or "no key"
            message = f"{reading}; {name} {'declares only' if member else 'has'} {listed}"
            if key in keys:
                message, keys = f"{reading}, which its schema allows no value for", {}.keys()
            hyphenated = f"{key}-" in self._text and any(it.startswith(f"{key}-") for it in keys)
            advice = mends.for_hyphen(self._text) if hyphenated else self._did_you_mean(key, keys)
            certain = not (member or self._has_fallback)
            self._report(UNKNOWN_FIELD, message, listed, key, advice, certain)
        return ANYTHING

    def _subscript(self, holder: ast.expr, key: ast.expr, names: Shapes) -> Shape:
        if isinstance(key, ast.Slice):
            whole = self._need(holder, names, LIST | STRING, "to take a part of")
            for end in filter(None, (key.lower, key.upper)):
                self._need(end, names, INTEGER, "as an index")
            return either([list_of(whole.item()), _STRING]).only(whole.kinds)
        kinds = self._need(key, names, INTEGER | STRING, "as an index").kinds
        holders = (OBJECT if kinds & STRING else LIST) | (
            LIST | STRING if kinds & INTEGER else OBJECT
        )
        role = f"to read [{_spelt(key)}] from"
        whole = self._need(holder, names, holders | NULL if self._has_fallback else holders, role)
        index = key.value if isinstance(key, ast.Constant) and type(key.value) is int else None
        letter = of_kinds(whole.kinds & STRING)
        return (
            ANYTHING if "object" in whole.kinds else either([whole.item(index), letter]) or ANYTHING
        )

    def _object(self, node: ast.Dict, names: Shapes) -> Shape:
        keys = [self._need(each, names, STRING, "as a key").values for each in node.keys if each]
        members = [self.shape(each, names) for each in node.values]
        named = [each[0] for each in keys if each and len(each) == 1]
        if len(named) < len(keys):
            return of_kinds(OBJECT)
        return object_of(dict(zip(named, members, strict=True)))

    def _arithmetic(self, node: ast.BinOp, names: Shapes) -> Shape:
        adds = isinstance(node.op, ast.Add)
        left = self._need(
            node.left, names, NUMBER | STRING | LIST if adds else NUMBER, "to arithmetic"
        )
        kinds = _like(left) & (NUMBER | STRING | LIST) if adds else NUMBER
        role = f"to add to {_spelt(node.left)}" if adds else "to arithmetic"
        right = self._need(node.right, names, kinds, role)
        if right is ANYTHING or left is ANYTHING:
            return ANYTHING
        joined = list_of(either([left.item(), right.item()]))
        return either([joined, _NUMBER, _STRING]).only(kinds & _like(right))

    def _comparison(self, left: ast.expr, op: ast.cmpop, right: ast.expr, names: Shapes) -> None:
        if isinstance(op, ast.In | ast.NotIn) and isinstance(right, ast.List):
            self._membership(left, self.shape(left, names), right.elts, names)
        elif isinstance(op, ast.In | ast.NotIn):
            holder = self._need(right, names, LIST | STRING | OBJECT, 'to "in"')
            if "array" not in holder.kinds:
                self._need(left, names, STRING, f"to look for in {_spelt(right)}")
            elif holder.kinds == LIST:
                self._equality(left, self.shape(left, names), right, holder.item())
            else:
                self.shape(left, names)
        elif isinstance(op, ast.Eq | ast.NotEq):
            self._equality(left, self.shape(left, names), right, self.shape(right, names))
        else:
            first = self._need(left, names, NUMBER | STRING, "to a comparison")
            role = f"to compare with {_spelt(left)}"
            self._need(right, names, _like(first) & (NUMBER | STRING), role)

    def _membership(self, left: ast.expr, one: Shape, items: list[ast.expr], names: Shapes) -> None:
        """In a list that is written out, one misspelt item is a slip, though others may match."""
        shapes = [self.shape(each, names) for each in items]
        known = len(self.problems)
        self._equality(left, one, ast.List(items), either(shapes))
        for item, shape in zip(items, shapes, strict=True) if known == len(self.problems) else ():
            if shape.kinds & one.kinds:
                self._equality(left, one, item, shape)

    def _equality(self, left: ast.expr, one: Shape, right: ast.expr, other: Shape) -> None:
        found = misfit(other, one) if NULL not in (one.kinds, other.kinds) else None
        if found and found.certain:
            message = (
                f"compares {_spelt(left)} with {_spelt(right)}, but it is {one}, never {other}"
            )
            self._report(NEVER_EQUAL, message, str(one), str(other), found.suggestion, False)

    def _call(self, name: str, arguments: list[ast.expr], names: Shapes) -> Shape:
        if name == DEFAULT:
            outer, self._has_fallback = self._has_fallback, True
            wanted = self.shape(arguments[0], names)
            self._has_fallback = outer
            return either([wanted.only(EVERY - NULL), self.shape(arguments[1], names)])
        if name == "merge" and isinstance(listed := arguments[0], ast.List):
            return merged([self._need(it, names, OBJECT, "to merge") for it in listed.elts])
        function = FUNCTIONS[name]
        needed = list(map(of_kinds, function.parameters))
        if function.takes_items is not EVERY:
            needed[0] = list_of(of_kinds(function.takes_items))
        given = [
            self.fit(it, names, need, f"to {name}")
            for it, need in zip(arguments, needed, strict=False)
        ]
        if name in ("parse_json", "parse_time") and isinstance(text := arguments[0], ast.Constant):
            self._literal(name, text.value)
        item = given[0].item().only(function.takes_items) or ANYTHING
        if function.result == LIST:
            return list_of(of_kinds(function.gives_items) if function.gives_items else item)
        return item if name in ("min", "max") else of_kinds(function.result)

    def _literal(self, name: str, text: object) -> None:
        try:
            if isinstance(text, str):
                call(name, [text], Meter())
        except ExpressionError as error:
            message = f"gives {name} text that it cannot read: {error.reason}"
            self._report(TYPE_MISMATCH, message, f"text for {name}", quote(text), None, True)


def _like(shape: Shape) -> Kinds:
    return shape.kinds | NUMBER if shape.kinds & NUMBER else shape.kinds


def _spelt(node: ast.expr) -> str:
    return shorten(spelling(node), 200)


def _instead_of_key(whole: Shape, key: str, name: str) -> str | None:
    if key in ("length", "size", "count") and whole.kinds & (LIST | STRING):
        return f"Write len({name})."
    if "array" not in whole.kinds:
        return None
    if key.isascii() and key.isdigit():
        return f"Write {name}[{key}]."
    one, each = written((f"{name}[0]", key)), written(("x", key))
    return f"Write {one} for one item, or [{each} for x in {name}] for all."
