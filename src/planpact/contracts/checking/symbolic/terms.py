"""Formulas of linear arithmetic.

Equal terms are one object, and constants are folded as a term is built. So many questions are
answered with no solver, and moves that do the same to the data are seen to be the same.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping
from fractions import Fraction
from typing import Any, Literal
from weakref import WeakValueDictionary

Sort = Literal["Bool", "Int", "Real"]
Role = Literal["cell", "input", "guess"]
"""A cell is a part of the context, and lasts. An input or a guess belongs to one move."""

_CONSTANT = "constant"


class Term:
    __slots__ = ("__weakref__", "args", "depth", "op", "sort", "value", "variables")

    def __init__(self, op: str, sort: Sort, args: tuple["Term", ...], value: Any) -> None:
        self.op, self.sort, self.args = op, sort, args
        self.value = value
        """Of a constant. For a variable, its name."""
        self.depth: int = 1 + max((each.depth for each in args), default=0)
        own = () if args or op == _CONSTANT else (self,)
        self.variables: frozenset[Term] = frozenset(own).union(*(it.variables for it in args))

    @property
    def is_constant(self) -> bool:
        return self.op == _CONSTANT

    def __repr__(self) -> str:
        return smtlib(self, lambda each: str(each.value))


_TERMS: WeakValueDictionary[Hashable, Term] = WeakValueDictionary()


def _term(op: str, sort: Sort, args: tuple[Term, ...] = (), value: Hashable = None) -> Term:
    key = op, sort, tuple(map(id, args)), value
    return _TERMS.get(key) or _TERMS.setdefault(key, Term(op, sort, args, value))


def constant(value: bool | int | float | Fraction) -> Term:
    """A float stands for its shortest decimal, which keeps floats in their order."""
    if isinstance(value, bool):
        return _term(_CONSTANT, "Bool", value=value)
    if isinstance(value, int):
        return _term(_CONSTANT, "Int", value=value)
    exact = Fraction(repr(value) if isinstance(value, float) and value % 1 else value)
    return _term(_CONSTANT, "Real", value=exact)


def variable(role: Role, name: Hashable, sort: Sort) -> Term:
    return _term(role, sort, value=name)


TRUE, FALSE, ZERO, ONE = constant(True), constant(False), constant(0), constant(1)


def not_(term: Term) -> Term:
    if term.is_constant:
        return constant(not term.value)
    return term.args[0] if term.op == "not" else _term("not", "Bool", (term,))


def _joined(op: str, terms: Iterable[Term], neutral: Term) -> Term:
    parts = dict.fromkeys(it for each in terms for it in (each.args if each.op == op else (each,)))
    parts.pop(neutral, None)
    if not_(neutral) in parts or any(it.op == "not" and it.args[0] in parts for it in parts):
        return not_(neutral)
    return _term(op, "Bool", tuple(parts)) if len(parts) > 1 else next(iter(parts), neutral)


def and_(*terms: Term) -> Term:
    return _joined("and", terms, TRUE)


def or_(*terms: Term) -> Term:
    return _joined("or", terms, FALSE)


def implies(condition: Term, result: Term) -> Term:
    return or_(not_(condition), result)


def conjuncts(term: Term) -> tuple[Term, ...]:
    if term.op == "not" and term.args[0].op == "or":
        return tuple(it for each in term.args[0].args for it in conjuncts(not_(each)))
    if term.op == "and":
        return tuple(it for each in term.args for it in conjuncts(each))
    return () if term is TRUE else (term,)


def real(term: Term) -> Term:
    if term.sort == "Real":
        return term
    return constant(Fraction(term.value)) if term.is_constant else _term("to_real", "Real", (term,))


def _alike(left: Term, right: Term) -> tuple[Term, Term]:
    return (left, right) if left.sort == right.sort else (real(left), real(right))


def ite(condition: Term, chosen: Term, otherwise: Term) -> Term:
    chosen, otherwise = _alike(chosen, otherwise)
    if condition.is_constant or chosen is otherwise:
        return otherwise if condition is FALSE else chosen
    if chosen.sort == "Bool":
        return or_(and_(condition, chosen), and_(not_(condition), otherwise))
    return _term("ite", chosen.sort, (condition, chosen, otherwise))


def eq(left: Term, right: Term) -> Term:
    left, right = _alike(right, left) if left.is_constant else _alike(left, right)
    if left is right or left.is_constant:
        return constant(left is right or bool(left.value == right.value))
    if right.is_constant and right.sort == "Bool":
        return left if right.value else not_(left)
    return _term("=", "Bool", (left, right))


def le(left: Term, right: Term) -> Term:
    if left.is_constant and right.is_constant:
        return constant(bool(left.value <= right.value))
    return TRUE if left is right else _term("<=", "Bool", _alike(left, right))


def lt(left: Term, right: Term) -> Term:
    return not_(le(right, left))


def add(left: Term, right: Term) -> Term:
    left, right = _alike(right, left) if left.is_constant else _alike(left, right)
    if left.is_constant:
        return constant(left.value + right.value)
    if right.is_constant and left.op == "+" and left.args[1].is_constant:
        return add(left.args[0], add(left.args[1], right))
    return left if right.is_constant and not right.value else _term("+", left.sort, (left, right))


def scale(factor: Term, term: Term) -> Term:
    """`factor` is a constant."""
    factor, term = _alike(factor, term)
    if term.is_constant:
        return constant(factor.value * term.value)
    if factor.value in (0, 1):
        return term if factor.value else factor
    return _term("*", term.sort, (factor, term))


def neg(term: Term) -> Term:
    return scale(constant(-1), term)


def sub(left: Term, right: Term) -> Term:
    return add(left, neg(right))


def div(term: Term, divisor: Term) -> Term:
    """Python's `//` of integers. `divisor` is a constant, and not zero."""
    if term.is_constant:
        return constant(term.value // divisor.value)
    if divisor.value < 0:
        return div(neg(term), neg(divisor))
    return term if divisor is ONE else _term("div", "Int", (term, divisor))


def mod(term: Term, divisor: Term) -> Term:
    """Python's `%` of integers. `divisor` is a constant, and not zero."""
    if term.is_constant:
        return constant(term.value % divisor.value)
    if divisor.value < 0:
        return neg(mod(neg(term), neg(divisor)))
    return ZERO if divisor is ONE else _term("mod", "Int", (term, divisor))


_BUILDERS: dict[str, Callable[..., Term]] = {
    "not": not_,
    "and": and_,
    "or": or_,
    "ite": ite,
    "=": eq,
    "<=": le,
    "+": add,
    "*": scale,
    "div": div,
    "mod": mod,
    "to_real": real,
}


def parts_of(root: Term) -> dict[Term, int]:
    """Each term in it, after those that it holds, with how often it is used."""
    uses: dict[Term, int] = {}
    waiting = [(root, False)]
    while waiting:
        term, is_ready = waiting.pop()
        if term in uses or is_ready:
            uses[term] = uses.get(term, 0) + 1
        else:
            waiting += [(term, True), *((each, False) for each in reversed(term.args))]
    return uses


def variables_of(terms: Iterable[Term]) -> list[Term]:
    """In the order of their first use."""
    found = (it for term in terms for it in parts_of(term) if it.variables and not it.args)
    return list(dict.fromkeys(found))


def substitute(root: Term, values: Mapping[Term, Term]) -> Term:
    new: dict[Term, Term] = {}
    for term in parts_of(root):
        args = [new[each] for each in term.args]
        new[term] = _BUILDERS[term.op](*args) if args else values.get(term, term)
    return new[root]


def smtlib(root: Term, name_of: Callable[[Term], str]) -> str:
    texts: dict[Term, str] = {}
    bindings: list[str] = []
    for term, uses in parts_of(root).items():
        if not term.args:
            texts[term] = _numeral(term.value) if term.is_constant else name_of(term)
            continue
        texts[term] = f"({term.op} {' '.join(texts[each] for each in term.args)})"
        if uses > 1:
            bindings.append(f"(let ((t{len(bindings)} {texts[term]})) ")
            texts[term] = f"t{len(bindings) - 1}"
    return "".join(bindings) + texts[root] + ")" * len(bindings)


def _numeral(value: bool | int | Fraction) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if value < 0:
        return f"(- {_numeral(-value)})"
    return (
        str(value) if isinstance(value, int) else f"(/ {value.numerator}.0 {value.denominator}.0)"
    )
