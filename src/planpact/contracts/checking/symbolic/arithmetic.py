"""Python's arithmetic, kept linear.

A solver may never finish on a product of two variables, and may ignore its limits there. So such a
product is a guess, hemmed in by linear facts. A result in floating point is a guess too.
"""

import ast
import itertools
from collections.abc import Iterator, Mapping
from fractions import Fraction

from planpact.contracts.checking.symbolic import terms as t
from planpact.contracts.checking.symbolic.terms import ONE, ZERO, Term
from planpact.contracts.checking.symbolic.values import Encoder

_MAX_EXACT_RANGE = 32


def least(left: Term, right: Term) -> Term:
    return t.ite(t.le(left, right), left, right)


def greatest(left: Term, right: Term) -> Term:
    return t.ite(t.le(left, right), right, left)


def truncated(encoder: Encoder, number: Term) -> Term:
    if number.sort == "Int":
        return number
    return t.ite(t.le(ZERO, number), encoder.floor(number), t.neg(encoder.floor(t.neg(number))))


def rounded(encoder: Encoder, number: Term) -> Term:
    """A half goes to the even neighbour."""
    if number.sort == "Int":
        return number
    up = encoder.floor(raised := t.add(number, t.constant(0.5)))
    return t.ite(t.eq(raised, up), t.sub(up, t.mod(up, t.constant(2))), up)


def apply(encoder: Encoder, op: type[ast.operator], left: Term, right: Term) -> Term:
    """The result means nothing if it divides by zero."""
    is_exact = left.sort == right.sort == "Int" and op is not ast.Div
    make = _of_integers if is_exact else _of_floats
    return encoder.once((op.__name__, left, right), lambda: make(encoder, op, left, right))


def _of_integers(encoder: Encoder, op: type[ast.operator], left: Term, right: Term) -> Term:
    if op in (ast.Add, ast.Sub):
        return t.add(left, right) if op is ast.Add else t.sub(left, right)
    if op is ast.Mult:
        return _product(encoder, left, right)
    if right.is_constant:
        return ZERO if right is ZERO else (t.div if op is ast.FloorDiv else t.mod)(left, right)
    quotient = encoder.guess(("//", left, right), "Int")
    rest = t.sub(left, _product(encoder, quotient, right))
    encoder.facts += [
        t.implies(t.lt(ZERO, right), t.and_(t.le(ZERO, rest), t.lt(rest, right))),
        t.implies(t.lt(right, ZERO), t.and_(t.le(rest, ZERO), t.lt(right, rest))),
    ]
    return quotient if op is ast.FloorDiv else rest


def _of_floats(encoder: Encoder, op: type[ast.operator], left: Term, right: Term) -> Term:
    if op in (ast.Add, ast.Sub, ast.Mult):
        exact = _of_integers(encoder, op, left, right)
    elif op is ast.Div and right.is_constant and right.value:
        exact = t.scale(t.constant(1 / Fraction(right.value)), left)
    elif op is ast.Div:
        exact = t.ite(t.lt(ZERO, right), left, t.neg(left))
        encoder.hints.append(t.eq(right, ONE))
    else:
        return encoder.guess(None, "Real")
    return near(encoder, exact)


def near(encoder: Encoder, exact: Term) -> Term:
    """A number after rounding. That never changes a sign, and nothing else is taken for certain."""
    result = encoder.guess(None, "Real")
    encoder.facts += [
        t.implies(t.le(ZERO, exact), t.le(ZERO, result)),
        t.implies(t.le(exact, ZERO), t.le(result, ZERO)),
    ]
    encoder.hints.append(t.eq(result, exact))
    return result


def _product(encoder: Encoder, left: Term, right: Term) -> Term:
    if left.is_constant or right.is_constant:
        return t.scale(left, right) if left.is_constant else t.scale(right, left)

    def guess() -> Term:
        product = encoder.guess(None, "Int" if left.sort == right.sort == "Int" else "Real")
        marks = {each: sorted({0, 1, *_bounds(encoder, each)}) for each in (left, right)}
        for a, b in itertools.product(marks[left], marks[right]):
            encoder.facts += _tangent(product, left, right, t.constant(a), t.constant(b))
        encoder.products.append((product, left, right))
        exact = []
        for factor, other in (left, right), (right, left):
            low, high = marks[factor][0], marks[factor][-1]
            few = range(int(low), int(high) + 1) if high - low <= _MAX_EXACT_RANGE else ()
            for value in map(t.constant, sorted({*few, *marks[factor], -1, 2, 3})):
                exact.append(t.eq(factor, value))
                encoder.facts.append(t.implies(exact[-1], t.eq(product, t.scale(value, other))))
        encoder.hints.append(t.or_(*exact))
        return product

    return encoder.once(("*", frozenset({left, right})), guess)


def _tangent(product: Term, left: Term, right: Term, a: Term, b: Term) -> Iterator[Term]:
    """For any constants, (left - a) * (right - b) has the sign that its factors give it."""
    plane = t.sub(t.add(t.scale(a, right), t.scale(b, left)), t.scale(a, b))
    for is_left_low, is_right_low in itertools.product((False, True), repeat=2):
        corner = t.and_(_side(left, a, is_left_low), _side(right, b, is_right_low))
        yield t.implies(corner, _side(product, plane, is_left_low != is_right_low))


def correct_products(encoder: Encoder, model: Mapping[Term, Term]) -> bool:
    """Adds facts that rule out each product that the model has wrong. Says if there was one."""
    before = len(encoder.facts)
    for terms in encoder.products:
        result, a, b = values = [t.substitute(each, model) for each in terms]
        if all(each.is_constant for each in values) and result.value != a.value * b.value:
            encoder.facts += _tangent(*terms, a, b)
    return len(encoder.facts) > before


def _side(term: Term, mark: Term, is_low: bool) -> Term:
    return t.le(term, mark) if is_low else t.le(mark, term)


def _bounds(encoder: Encoder, term: Term) -> Iterator[int]:
    """The integers that its schema compares it with. Any others would be as sound."""
    for fact in encoder.facts:
        if fact.op == "<=" and term in fact.args:
            yield from (int(each.value) for each in fact.args if each.is_constant)
