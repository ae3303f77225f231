"""The value of an expression, as terms. It follows `planpact.expressions.evaluation`."""

import ast
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

from planpact.contracts.checking.symbolic import arithmetic
from planpact.contracts.checking.symbolic import terms as t
from planpact.contracts.checking.symbolic.terms import FALSE, TRUE, ZERO, Term
from planpact.contracts.checking.symbolic.values import (
    ABSENT,
    KINDS,
    NOTHING,
    Computed,
    Encoder,
    Listed,
    Merged,
    Parts,
    Record,
    Updated,
    Value,
    choose,
    only_if,
)
from planpact.documents.problems import shorten
from planpact.expressions.errors import ExpressionError, Missing
from planpact.expressions.evaluation import evaluator
from planpact.expressions.functions import DEFAULT, FUNCTIONS
from planpact.expressions.kinds import Kinds
from planpact.expressions.parsing import names_in, spelling

Scope = Mapping[str, Value]
_NOT_NEGATIVE = {"minimum": 0}
_INTEGER = {"type": "integer"}


class Outcome(NamedTuple):
    value: Value
    succeeds: Term
    """It holds if the expression has a value, and perhaps also if it fails."""
    is_missing: Term
    """Whether it fails in the way that `default` catches."""


def evaluate(encoder: Encoder, node: ast.expr, scope: Scope) -> Outcome:
    def work_out() -> Outcome:
        with encoder.working_on(shorten(spelling(node), 120)):
            return _Evaluation(encoder, scope).outcome(node)

    key = ast.dump(node), *(scope.get(name) for name in sorted(names_in(node)))
    return encoder.once(key, work_out)


def _boolean(truth: Term) -> Value:
    return Computed("boolean", truth=truth)


def _number(number: Term) -> Value:
    return Computed("number", number=number)


def _schema_of(kinds: Kinds) -> dict[str, Any]:
    return {"type": sorted("number" if each == "fraction" else each for each in kinds)}


class _Evaluation:
    """Of one node of a tree."""

    def __init__(self, encoder: Encoder, scope: Scope) -> None:
        self._encoder, self._scope = encoder, scope
        self._needs: list[Term] = []
        self._missing: list[Term] = []

    def outcome(self, node: ast.expr) -> Outcome:
        if names_in(node) - {*FUNCTIONS, DEFAULT} or names_in(node) & self._scope.keys():
            value = self._value(node)
            return Outcome(value, t.and_(*self._needs), t.or_(*self._missing))
        try:
            return Outcome(self._encoder.literal(evaluator(node)({})), TRUE, FALSE)
        except ExpressionError as error:
            return Outcome(NOTHING, FALSE, t.constant(isinstance(error, Missing)))

    def _of(self, node: ast.expr, when: Term = TRUE) -> Value:
        """An operand, which is evaluated only `when`."""
        value, succeeds, is_missing = evaluate(self._encoder, node, self._scope)
        self._needs.append(t.implies(when, succeeds))
        self._missing.append(t.and_(when, is_missing))
        return value

    def _truth(self, node: ast.expr, when: Term = TRUE) -> Term:
        value = self._of(node, when)
        self._needs.append(t.implies(when, value.is_("boolean")))
        return value.part("truth")

    def _number(self, value: Value) -> Term:
        self._needs.append(value.is_("number"))
        return value.part("number")

    def _unknown(self, key: tuple[Any, ...], *schemas: Any) -> Value:
        return self._encoder.once(key, lambda: self._encoder.free(schemas))

    def _value(self, node: ast.expr) -> Value:
        match node:
            case ast.Name(name):
                return self._scope.get(name) or self._unknown(("name", name))
            case ast.Attribute(holder, name) | ast.Subscript(holder, ast.Constant(str(name))):
                return self._found(self._of(holder).member(name))
            case ast.Subscript(holder, ast.Slice(lower, upper)):
                whole = self._of(holder)
                return self._slice(whole, *(self._of(it) if it else None for it in (lower, upper)))
            case ast.Subscript(holder, key):
                return self._found(self._look_up(self._of(holder), self._of(key)))
            case ast.List(items):
                return Listed([self._of(each) for each in items])
            case ast.Dict(keys, values):
                pairs = zip(keys, values, strict=True)
                return self._object([(self._of(k), self._of(v)) for k, v in pairs if k])
            case ast.BoolOp(op, operands):
                is_or, goes_on = isinstance(op, ast.Or), TRUE
                for operand in operands:
                    truth = self._truth(operand, goes_on)
                    goes_on = t.and_(goes_on, t.not_(truth) if is_or else truth)
                return _boolean(t.not_(goes_on) if is_or else goes_on)
            case ast.UnaryOp(ast.Not(), operand):
                return _boolean(t.not_(self._truth(operand)))
            case ast.UnaryOp(ast.USub(), operand):
                return _number(t.neg(self._number(self._of(operand))))
            case ast.BinOp(left, ast.Add(), right):
                return self._add(self._of(left), self._of(right))
            case ast.BinOp(left, op, right):
                first, second = self._number(self._of(left)), self._number(self._of(right))
                if not isinstance(op, ast.Sub | ast.Mult):
                    self._needs.append(t.not_(t.eq(second, ZERO)))
                return _number(arithmetic.apply(self._encoder, type(op), first, second))
            case ast.Compare(left, ops, rest):
                before, holds = self._of(left), TRUE
                for comparison, operand in zip(ops, rest, strict=True):
                    after = self._of(operand, holds)
                    holds = t.and_(holds, self._compare(comparison, before, after, holds))
                    before = after
                return _boolean(holds)
            case ast.IfExp(condition, chosen, otherwise):
                truth = self._truth(condition)
                return choose(truth, self._of(chosen, truth), self._of(otherwise, t.not_(truth)))
            case ast.Call(ast.Name(name), [wanted, fallback]) if name == DEFAULT:
                value, succeeds, is_missing = evaluate(self._encoder, wanted, self._scope)
                self._needs.append(t.or_(succeeds, is_missing))
                falls_back = t.or_(is_missing, value.is_("null"))
                return choose(falls_back, self._of(fallback, falls_back), value)
            case ast.Call(ast.Name(name), arguments):
                return self._call(name, [self._of(each) for each in arguments])
            case ast.ListComp(element, [loop]):
                return self._comprehension(element, loop)
        self._missing.append(self._encoder.guess())
        return self._encoder.free([{"type": "object" if type(node) is ast.DictComp else "array"}])

    def _found(self, value: Value) -> Value:
        self._needs.append(value.is_present)
        self._missing.append(value.is_(ABSENT))
        return value

    def _one_of(self, parts: Parts) -> Value:
        """Any of them, or else nothing."""
        found = NOTHING
        for counts, each in reversed(self._encoder.some(parts)):
            found = choose(counts, each, found)
        return found

    def _look_up(self, holder: Value, key: Value) -> Value:
        def unknown() -> Value:
            member = self._one_of(holder.members(())) if "string" in key.kinds else NOTHING
            if "number" not in key.kinds:
                return member
            item, index, size = (
                self._one_of(holder.items()),
                key.part("number"),
                holder.part("size"),
            )
            if "string" in holder.kinds:
                item = choose(holder.is_("string"), self._encoder.free([{"type": "string"}]), item)
            is_there = t.and_(t.le(t.neg(size), index), t.lt(index, size))
            has_items = t.and_(key.is_("number"), holder.is_("array"))
            if holder.is_("array") is TRUE:
                self._encoder.hints.append(t.implies(t.and_(has_items, is_there), item.is_present))
            return choose(key.is_("string"), member, choose(is_there, item, NOTHING))

        self._needs.append(t.or_(key.is_("string"), key.is_("number")))
        if isinstance(holder, Record):
            found = NOTHING
            for name, each in holder.by_name.items():
                found = choose(self._encoder.equal(key, self._encoder.literal(name)), each, found)
            return found
        if isinstance(holder, Listed):
            found, index = NOTHING, key.part("number")
            for place, each in enumerate(holder.elements):
                places = (t.constant(it) for it in (place, place - len(holder.elements)))
                found = choose(t.or_(*(t.eq(index, it) for it in places)), each, found)
            return found
        return self._encoder.once(("look up", holder, key), unknown)

    def _object(self, pairs: Sequence[tuple[Value, Value]]) -> Value:
        literals = self._encoder.literals
        if all(isinstance(literals.get(key), str) for key, _ in pairs):
            return Record({literals[key]: value for key, value in pairs})
        whole: Value = Record({})
        for key, value in pairs:
            whole = Updated(self._encoder, whole, key, value)
        return whole

    def _slice(self, whole: Value, lower: Value | None, upper: Value | None) -> Value:
        size = whole.part("size")

        def place(end: Value | None, otherwise: Term) -> Term:
            if end is None:
                return otherwise
            index = self._encoder.whole(self._number(end))[1]
            from_end = arithmetic.greatest(t.add(size, index), ZERO)
            return t.ite(t.lt(index, ZERO), from_end, arithmetic.least(index, size))

        length = arithmetic.greatest(t.sub(place(upper, size), place(lower, ZERO)), ZERO)
        part = self._selection(whole, length)
        return choose(whole.is_("string"), self._text(length), part)

    def _selection(self, whole: Value, size: Term) -> Value:
        """A list of some of the items of another, none of them taken twice."""
        encoder = self._encoder
        part = Computed("array", lambda: encoder.some(whole.items()), size=size)
        encoder.once(("unique", part), lambda: t.or_(encoder.is_unique(whole), encoder.guess()))
        return part

    def _text(self, size: Term) -> Value:
        return Computed("string", text=self._encoder.guess(None, "Int"), size=size)

    def _add(self, left: Value, right: Value) -> Value:
        kinds = [
            it for it in ("number", "string", "array") if it in left.kinds and it in right.kinds
        ]
        self._needs.append(t.or_(*(t.and_(left.is_(it), right.is_(it)) for it in kinds)))
        sums = [(left.is_(kind), self._sum_of(kind, left, right)) for kind in kinds]
        found = sums.pop()[1] if sums else NOTHING
        for is_it, each in sums:
            found = choose(is_it, each, found)
        return found

    def _sum_of(self, kind: str, left: Value, right: Value) -> Value:
        encoder = self._encoder
        if kind == "number":
            numbers = left.part("number"), right.part("number")
            return _number(arithmetic.apply(encoder, ast.Add, *numbers))
        size = t.add(left.part("size"), right.part("size"))
        if kind == "string":
            return self._text(size)
        both = Computed("array", lambda: left.items() + right.items(), size=size)
        if isinstance(right, Listed) and len(right.elements) == 1:
            is_new = t.not_(self._contains(left, right.elements[0]))
            encoder.once(("unique", both), lambda: t.and_(encoder.is_unique(left), is_new))
        return both

    def _compare(self, op: ast.cmpop, left: Value, right: Value, when: Term) -> Term:
        match op:
            case ast.Eq():
                return self._encoder.equal(left, right)
            case ast.NotEq():
                return t.not_(self._encoder.equal(left, right))
            case ast.In():
                return self._contains(right, left)
            case ast.NotIn():
                return t.not_(self._contains(right, left))
        alike = (t.and_(left.is_(it), right.is_(it)) for it in ("number", "string"))
        self._needs.append(t.implies(when, t.or_(*alike)))
        low, high = (left, right) if isinstance(op, ast.Lt | ast.GtE) else (right, left)
        is_less = t.lt(low.part("number"), high.part("number"))
        if "string" in low.kinds:
            is_less = t.ite(low.is_("string"), self._encoder.guess(("<", low, high)), is_less)
        return is_less if isinstance(op, ast.Lt | ast.Gt) else t.not_(is_less)

    def _contains(self, holder: Value, wanted: Value) -> Term:
        encoder = self._encoder
        if isinstance(holder, Listed):
            return t.or_(*(encoder.equal(wanted, each) for each in holder.elements))
        if holder.kinds.keys().isdisjoint(("array", "string")):
            name = encoder.literals.get(wanted)
            found = holder.member(name) if isinstance(name, str) else self._look_up(holder, wanted)
            return found.is_present
        has_room = t.or_(holder.is_("string"), t.lt(ZERO, holder.part("size")))
        return t.and_(has_room, encoder.guess(("in", holder, wanted)))

    def _comprehension(self, element: ast.expr, loop: ast.comprehension) -> Value:
        encoder, name, source = self._encoder, ast.unparse(loop.target), self._of(loop.iter)
        self._missing.append(encoder.guess())
        size = source.part("size")
        if loop.ifs:
            whole, size = size, encoder.guess(None, "Int")
            encoder.facts += [t.le(ZERO, size), t.le(size, arithmetic.greatest(whole, ZERO))]

        def items() -> Parts:
            found = []
            for counts, item in source.items():
                inner = partial(evaluate, encoder, scope={**self._scope, name: item})
                kept = (inner(each).value.part("truth") for each in loop.ifs)
                found.append((t.and_(counts, *kept), inner(element).value))
            return found

        made = Computed("array", items, size=size)
        if isinstance(element, ast.Name) and element.id == name:
            encoder.once(
                ("unique", made), lambda: t.or_(encoder.is_unique(source), encoder.guess())
            )
        return made

    def _call(self, name: str, arguments: list[Value]) -> Value:
        encoder, first, function = self._encoder, arguments[0], FUNCTIONS[name]
        for argument, kinds in zip(arguments, function.parameters, strict=False):
            self._needs.append(t.or_(*(argument.is_(it) for it in KINDS if KINDS[it] & kinds)))
        elements = first.elements if isinstance(first, Listed) else None
        are_numbers = bool(elements) and all("string" not in it.kinds for it in elements or ())
        match name:
            case "len":
                return _number(first.part("size"))
            case "abs":
                return _number(arithmetic.greatest(it := first.part("number"), t.neg(it)))
            case "min" | "max" if elements and are_numbers:
                pick = arithmetic.least if name == "min" else arithmetic.greatest
                return _number(reduce(pick, map(self._number, elements)))
            case "sum" if elements and all(it.part("number").sort == "Int" for it in elements):
                return _number(reduce(t.add, map(self._number, elements)))
            case "sum":
                return self._total(first)
            case "min" | "max":
                return self._needed(self._one_of(first.items()))
            case "any":
                return _boolean(t.or_(*(t.and_(c, it.part("truth")) for c, it in first.items())))
            case "all":
                each = (t.implies(counts, it.part("truth")) for counts, it in first.items())
                return _boolean(t.and_(*each))
            case "sorted":
                return self._selection(first, first.part("size"))
            case "values":
                return Computed("array", partial(first.members, ()), size=first.part("size"))
            case "merge" if elements:
                merge: Callable[[Value, Value], Value] = partial(Merged, encoder)
                return reduce(merge, elements)
            case "int" | "round" if len(arguments) == 1 and "string" not in first.kinds:
                rounding = arithmetic.truncated if name == "int" else arithmetic.rounded
                return _number(rounding(encoder, first.part("number")))
            case "float" | "round" if "string" not in first.kinds:
                make = partial(arithmetic.near, encoder, first.part("number"))
                return _number(encoder.once((name, *arguments), make))
        items = {"items": _schema_of(function.gives_items)} if function.gives_items else {}
        return self._unknown((name, *arguments), _schema_of(function.result) | items)

    def _needed(self, value: Value) -> Value:
        self._needs.append(value.is_present)
        return value

    def _total(self, numbers: Value) -> Value:
        encoder = self._encoder

        def all_fit(schema: Any) -> Term:
            parts = only_if(numbers.is_("array"), numbers.items())
            return t.and_(*(t.implies(counts, encoder.fits(it, schema)) for counts, it in parts))

        total = encoder.guess(("sum", numbers), "Int" if all_fit(_INTEGER) is TRUE else "Real")
        encoder.facts.append(t.implies(all_fit(_NOT_NEGATIVE), t.le(ZERO, total)))
        size, items = numbers.part("size"), numbers.items()
        if len(items) == 1:
            alone = t.and_(t.eq(size, t.ONE), items[0][0], t.eq(total, items[0][1].part("number")))
            encoder.hints.append(t.or_(t.and_(t.eq(size, ZERO), t.eq(total, ZERO)), alone))
        return _number(total)
