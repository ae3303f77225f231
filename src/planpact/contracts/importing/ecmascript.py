"""Translating the ECMAScript expressions that mean exactly the same in the expression language.

Those are over integers, booleans and strings, and rely on no conversion but that of a condition to
true or false. The text is parsed, and never run.
"""

import operator
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from planpact.contracts.importing.chart import Active, Constant, Node, Operation, Term, Variable
from planpact.contracts.importing.terms import (
    MAX_TERM_SIZE,
    Untranslatable,
    all_of,
    any_of,
    choice,
    negation,
)
from planpact.documents.problems import quote

INTEGER, BOOLEAN, STRING = "integer", "boolean", "string"
ZEROS: dict[str, Any] = {INTEGER: 0, BOOLEAN: False, STRING: ""}

_MAX_LENGTH, _MAX_DEPTH, _MAX_POWER = 2000, 24, 8
_MAX_SAFE_INTEGER = 2**53 - 1
_TOKEN = re.compile(
    r"""[0-9][\w.]*|[\w$]+(?:\.[\w$]+)*|'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*"|"""
    r"[=!]==?|[<>]=?|&&|\|\||\+\+|--|\S"
)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}
_BINDING = {
    "||": 1,
    "&&": 2,
    **dict.fromkeys(("==", "!=", "===", "!=="), 3),
    **dict.fromkeys(("<", "<=", ">", ">="), 4),
    "+": 5,
    "-": 5,
    "*": 6,
    "%": 6,
}
_FOLDED: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "%": operator.mod,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "negative": operator.neg,
    "abs": abs,
    "min": min,
    "max": max,
    "str": str,
}


class Typed(NamedTuple):
    term: Term
    type: str
    is_condition: bool = False
    """Whether only its truth is right: `1 && 2` is 2 in ECMAScript."""


def value_of(text: str, names: Mapping[str, Typed]) -> Typed:
    return _value(_Parser(text, names, None).whole())


def condition_of(text: str, names: Mapping[str, Typed], states: Mapping[str, Node] | None) -> Term:
    """With `states`, it may use `In()`."""
    return _truth(_Parser(text, names, states).whole())


def variable(name: str, kind: str) -> Typed:
    return Typed(Variable(name), kind)


def _value(typed: Typed) -> Typed:
    if typed.is_condition:
        raise Untranslatable("&& and || give a value here that is not true or false")
    return typed


def _truth(typed: Typed) -> Term:
    if typed.type == BOOLEAN:
        return typed.term
    return _applied("!=", typed.term, Constant(ZEROS[typed.type]))


def _applied(name: str, *operands: Term) -> Term:
    values = [each.value for each in operands if isinstance(each, Constant)]
    if len(values) == len(operands):
        return _constant(_FOLDED[name](*values))
    if (term := Operation(name, operands)).size > MAX_TERM_SIZE:
        raise Untranslatable("it is too long")
    return term


def _constant(value: Any) -> Constant:
    if isinstance(value, int) and abs(value) > _MAX_SAFE_INTEGER:
        raise Untranslatable("ECMAScript rounds an integer that is so large")
    if isinstance(value, str) and len(value) > _MAX_LENGTH:
        raise Untranslatable("it is too long")
    return Constant(value)


def _integer(typed: Typed, taker: str) -> Term:
    if _value(typed).type != INTEGER:
        raise Untranslatable(f"{taker} is given a {typed.type}")
    return typed.term


def _binary(sign: str, left: Typed, right: Typed) -> Typed:
    if sign in ("&&", "||"):
        term = (all_of if sign == "&&" else any_of)(_truth(left), _truth(right))
        return Typed(
            term, BOOLEAN, any(it.is_condition or it.type != BOOLEAN for it in (left, right))
        )
    types = {_value(left).type, _value(right).type}
    if _BINDING[sign] == _BINDING["=="]:
        if len(types) == 1:
            return Typed(_applied(sign[:2], left.term, right.term), BOOLEAN)
        if len(sign) == 2:
            raise Untranslatable(f"{sign} converts between {left.type} and {right.type}")
        return Typed(Constant(sign == "!=="), BOOLEAN)
    if sign == "+" and STRING in types and BOOLEAN not in types:
        texts = (it.term if it.type == STRING else _applied("str", it.term) for it in (left, right))
        return Typed(_applied("+", *texts), STRING)
    first, second = _integer(left, sign), _integer(right, sign)
    if sign != "%":
        return Typed(_applied(sign, first, second), INTEGER if sign in "+-*" else BOOLEAN)
    if not (isinstance(second, Constant) and second.value > 0):
        raise Untranslatable("% needs a positive number on its right")
    # ECMAScript's remainder has the sign of the dividend.
    below = _applied("negative", _applied("%", _applied("negative", first), second))
    return Typed(
        choice(_applied("<", first, Constant(0)), below, _applied("%", first, second)), INTEGER
    )


def _unescaped(found: re.Match[str]) -> str:
    if found[1] not in _ESCAPES:
        raise Untranslatable(f"the escape {found[0]} is not translated")
    return _ESCAPES[found[1]]


class _Parser:
    def __init__(
        self, text: str, names: Mapping[str, Typed], states: Mapping[str, Node] | None
    ) -> None:
        if len(text) > _MAX_LENGTH:
            raise Untranslatable(f"it has more than {_MAX_LENGTH} characters")
        self._tokens = ["", *reversed(_TOKEN.findall(text.strip().removesuffix(";")))]
        self._names, self._states, self._depth = names, states, 0

    def whole(self) -> Typed:
        typed = self._conditional()
        self._expect("")
        return typed

    def _takes(self, token: str) -> bool:
        if found := self._tokens[-1] == token:
            self._tokens.pop()
        return found

    def _expect(self, token: str) -> None:
        if not self._takes(token):
            raise self._unexpected()

    def _unexpected(self) -> Untranslatable:
        token = self._tokens[-1]
        return Untranslatable(f"{quote(token)} is not translated" if token else "it ends too soon")

    def _nested(self, parse: Callable[[], Typed]) -> Typed:
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            raise Untranslatable("it is nested too deeply")
        typed = parse()
        self._depth -= 1
        return typed

    def _conditional(self) -> Typed:
        condition = self._operation(0)
        if not self._takes("?"):
            return condition
        chosen = _value(self._nested(self._conditional))
        self._expect(":")
        otherwise = _value(self._nested(self._conditional))
        if chosen.type != otherwise.type:
            raise Untranslatable(f"?: gives either {chosen.type} or {otherwise.type}")
        return Typed(choice(_truth(condition), chosen.term, otherwise.term), chosen.type)

    def _operation(self, around: int) -> Typed:
        left = self._operand()
        while (binding := _BINDING.get(self._tokens[-1], 0)) > around:
            left = _binary(self._tokens.pop(), left, self._operation(binding))
        return left

    def _operand(self) -> Typed:
        if self._takes("!"):
            return Typed(negation(_truth(self._nested(self._operand))), BOOLEAN)
        if self._takes("-"):
            return Typed(_applied("negative", _integer(self._nested(self._operand), "-")), INTEGER)
        if self._takes("("):
            inner = self._nested(self._conditional)
            self._expect(")")
            return inner
        token = self._tokens[-1]
        if token in ("In", "Math.abs", "Math.min", "Math.max", "Math.pow"):
            return self._call(self._tokens.pop())
        if token in ("true", "false"):
            typed = Typed(Constant(token == "true"), BOOLEAN)
        elif re.fullmatch("0|[1-9][0-9]*", token):
            typed = Typed(_constant(int(token)), INTEGER)
        elif len(token) > 1 and token[0] in "'\"":
            typed = Typed(Constant(re.sub(r"\\(.)", _unescaped, token[1:-1])), STRING)
        elif token in self._names:
            typed = self._names[token]
        elif token.isidentifier():
            raise Untranslatable(f"{quote(token)} is not data that was imported")
        else:
            raise self._unexpected()
        self._tokens.pop()
        return typed

    def _call(self, function: str) -> Typed:
        self._expect("(")
        arguments = [self._nested(self._conditional)]
        while self._takes(","):
            arguments.append(self._nested(self._conditional))
        self._expect(")")
        if function == "In":
            return Typed(self._is_in(arguments), BOOLEAN)
        match function.removeprefix("Math."), [_integer(each, function) for each in arguments]:
            case "abs", [number]:
                return Typed(_applied("abs", number), INTEGER)
            case ("min" | "max") as name, [_, _, *_] as numbers:
                return Typed(_applied(name, *numbers), INTEGER)
            case "pow", [base, Constant(power)] if 1 <= power <= _MAX_POWER:
                product = base
                for _ in range(power - 1):
                    product = _applied("*", product, base)
                return Typed(product, INTEGER)
        raise Untranslatable(f"{function} is not translated with these arguments")

    def _is_in(self, arguments: list[Typed]) -> Term:
        match arguments:
            case [Typed(Constant(str(name)))] if self._states is not None:
                state = self._states.get(name)
                return Active(state) if state and not state.is_history else Constant(False)
        raise Untranslatable("In() is translated only in a transition's cond, with a quoted id")
