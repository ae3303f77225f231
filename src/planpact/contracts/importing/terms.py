"""Building, simplifying and spelling the guards and values of a chart."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from planpact.contracts.importing.chart import (
    FALSE,
    TRUE,
    Active,
    Assign,
    Constant,
    Fact,
    Node,
    Operation,
    Step,
    Term,
    Variable,
)

MAX_TERM_SIZE = 200
"""Of a value that is put together from several assignments, each of which could double it."""
_MAX_CASES = 500
_OPPOSITES = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_BINDING = {
    "if": 1,
    "or": 2,
    "and": 3,
    "not": 4,
    **dict.fromkeys(_OPPOSITES, 5),
    "+": 6,
    "-": 6,
    "*": 7,
    "%": 7,
    "negative": 8,
}


class Untranslatable(Exception):
    """Its text says why."""


def negation(term: Term) -> Term:
    match term:
        case Constant(value):
            return Constant(not value)
        case Operation("not", (operand,)):
            return operand
        case Operation(operator, operands) if operator in _OPPOSITES:
            return Operation(_OPPOSITES[operator], operands)
    return Operation("not", (term,))


def all_of(*terms: Term) -> Term:
    return _joined("and", terms, TRUE)


def any_of(*terms: Term) -> Term:
    return _joined("or", terms, FALSE)


def _joined(operator: str, terms: Iterable[Term], neutral: Term) -> Term:
    parts: dict[Term, None] = {}
    for term in terms:
        inner = term.operands if isinstance(term, Operation) and term.operator == operator else ()
        parts |= dict.fromkeys(inner or [term])
    parts.pop(neutral, None)
    if negation(neutral) in parts or any(negation(each) in parts for each in parts):
        return negation(neutral)
    return Operation(operator, tuple(parts)) if len(parts) > 1 else next(iter(parts), neutral)


def choice(condition: Term, chosen: Term, otherwise: Term) -> Term:
    if isinstance(condition, Constant) or chosen == otherwise:
        return chosen if condition == TRUE else otherwise
    return Operation("if", (condition, chosen, otherwise))


def replaced(term: Term, replacement: Callable[[Term], Term | None]) -> Term:
    if (new := replacement(term)) is not None:
        return new
    if not isinstance(term, Operation):
        return term
    operands = tuple(replaced(each, replacement) for each in term.operands)
    if term.operator == "not":
        return negation(operands[0])
    if term.operator in ("and", "or"):
        return (all_of if term.operator == "and" else any_of)(*operands)
    return Operation(term.operator, operands)


def leaves(term: Term) -> Iterator[Term]:
    if isinstance(term, Operation):
        for operand in term.operands:
            yield from leaves(operand)
    else:
        yield term


def facts_in(term: Term) -> list[str]:
    return list(dict.fromkeys(each.name for each in leaves(term) if isinstance(each, Fact)))


def while_in(state: Node, term: Term) -> Term:
    """The term, without the questions that `state` being active answers."""

    def answer(part: Term) -> Term | None:
        if not isinstance(part, Active):
            return None
        meeting = state.meeting(part.state)
        if meeting.kind != "parallel" and meeting not in (state, part.state):
            return FALSE
        holders = [each for each in part.state.ancestors() if each.is_within(meeting)]
        is_sure = all(each.kind == "parallel" or len(each.substates) == 1 for each in holders)
        return TRUE if is_sure else None

    return replaced(term, answer)


def may_hold(guard: Term) -> bool:
    """False only if it is certain never to hold. It knows nothing of arithmetic."""
    cases = [guard]
    for _ in range(_MAX_CASES):
        if not cases:
            return False
        if (case := cases.pop()) == TRUE:
            break
        if case != FALSE:
            atom = case
            while isinstance(atom, Operation) and atom.operator in ("and", "or", "not"):
                atom = atom.operands[0]
            for value in FALSE, TRUE:
                rest = replaced(case, {atom: value, negation(atom): negation(value)}.get)
                is_active = value == TRUE and isinstance(atom, Active)
                cases.append(while_in(atom.state, rest) if is_active else rest)  # type: ignore[union-attr]
    return True


def assigned_by(steps: Iterable[Step]) -> dict[str, Term]:
    """The outcome of the steps' assignments, one after another, in terms of the values before."""
    values: dict[str, Term] = {}
    for step in steps:
        if isinstance(step, Assign):
            known: dict[Term, Term] = {Variable(name): each for name, each in values.items()}
            values |= {name: replaced(each, known.get) for name, each in step.values.items()}
            if any(isinstance(it, Operation) and it.size > MAX_TERM_SIZE for it in values.values()):
                raise Untranslatable("together, the assignments make too long an expression")
    return values


def spelt(term: Term, names: Mapping[Term, str], around: int = 0) -> str:
    """In the expression language. `around` is how tightly the enclosing operator binds."""
    match term:
        case Constant(value):
            return _literal(value)
        case Variable():
            return f"context.{names[term]}"
        case Fact():
            return names[term]
        case Active():
            return f"({names[term]!r} in active)" if around >= 5 else f"{names[term]!r} in active"
        case Operation("not", (Active() as state,)) if around < 5:
            return f"{names[state]!r} not in active"
    operator, binding = term.operator, _BINDING.get(term.operator, 0)
    parts = [spelt(each, names, binding) for each in term.operands]
    if not binding:
        return f"{operator}({', '.join(parts)})"
    if operator == "if":
        text = f"{parts[1]} if {parts[0]} else {parts[2]}"
    elif len(parts) == 1:
        text = f"not {parts[0]}" if operator == "not" else f"-{parts[0]}"
    else:
        if operator in ("+", "-", "*"):
            parts[0] = spelt(term.operands[0], names, binding - 1)
        text = f" {operator} ".join(parts)
    return f"({text})" if binding <= around else text


def _literal(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_literal(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_literal, value))}]"
    return (
        "null" if value is None else str(value).lower() if isinstance(value, bool) else repr(value)
    )
