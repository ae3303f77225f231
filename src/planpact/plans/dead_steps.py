"""Warnings of steps that can never run, as the conditions on their way exclude each other."""

import ast
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

from planpact.documents.problems import Problem, quote, shorten
from planpact.expressions.parsing import spelling
from planpact.expressions.references import path_of, written
from planpact.plans import graph
from planpact.plans.catching import caught_by, codes_of
from planpact.plans.endings import Endings
from planpact.plans.flow import Flow, StepFlow

NEVER_RUNS = "NEVER_RUNS"

_MAX_CLAIMS = 32
_NEED, _CATCH = "the dependency on", "the catches of step"
_WITH_OUTPUT = frozenset(("'succeeded'", "'partial'"))


class _Claim(NamedTuple):
    """That `subject` is one of `values`, or that it is none of them. All are spelt as text."""

    subject: str
    values: frozenset[str]
    is_among: bool
    source: str
    """What asks for it, in words."""

    def excludes(self, other: "_Claim") -> bool:
        if self.subject != other.subject or not self.is_among:
            return False
        if other.is_among:
            return self.values.isdisjoint(other.values)
        return self.values <= other.values


def dead_steps(steps: graph.Steps, flow: Flow, endings: Endings) -> Iterator[Problem]:
    """No value but `now` changes within a run, so two tests that disagree cannot both pass."""
    own = {index: list(_conditions(flow.steps[index])) for index in steps}
    won: dict[int, list[_Claim]] = {}
    for index in flow.controlling:
        own[index] += _of_catches(steps[index], steps, flow)
        if index in flow.races and "action" not in steps[index]:
            # A wait is dismissed at once if it loses, so it has an output only if it wins.
            winner = written(("steps", steps[flow.races[index]]["id"], "output", "step"))
            name = steps[index]["id"]
            won[index] = [_Claim(winner, frozenset([repr(name)]), True, f"{_NEED} {quote(name)}")]
    tested = {claim.subject for claims in own.values() for claim in claims}
    held: dict[int, list[_Claim]] = {}
    yield from _outrun(steps, flow, endings)
    for index in endings.order if tested or won else ():
        inherited: dict[_Claim, None] = {}
        for need in endings.needs[index]:
            name = steps[need]["id"]
            if (status := written(("steps", name, "status"))) in tested:
                inherited[_Claim(status, _WITH_OUTPUT, True, f"{_NEED} {quote(name)}")] = None
            inherited |= dict.fromkeys([*won.get(need, ()), *held[need]])
        before = list(islice(inherited, _MAX_CLAIMS))
        # A test of a step that it needs has a warning of its own.
        conditions = [it for it in before if not it.source.startswith(_NEED)]
        mine = own[index][:_MAX_CLAIMS]
        caught = [it for it in mine if it.source.startswith(_CATCH)]
        clash = _clash(before, [*before, *caught]) or _clash(mine, [*mine, *conditions])
        held[index] = [] if clash else [*mine, *before]
        if clash:
            first, second = clash
            sources = " and ".join(dict.fromkeys((first.source, second.source)))
            message = (
                f"step {quote(steps[index]['id'])} can never run: no value of "
                f"{shorten(first.subject, 200)} satisfies {sources}"
            )
            advice = 'To join branches, list them in after. For either of two tests, write "or".'
            at = f"/steps/{index}" + "/when" * any(it in mine and it not in caught for it in clash)
            yield Problem(NEVER_RUNS, at, message, "warn", advice)


def _outrun(steps: graph.Steps, flow: Flow, endings: Endings) -> Iterator[Problem]:
    for index, race in flow.races.items():
        if rivals := [it for it in endings.needs[index] if flow.races.get(it) == race]:
            name, other, listed = (quote(steps[it]["id"]) for it in (index, rivals[0], race))
            message = f"step {name} can never run: it needs {other}, whose success ends {listed}"
            advice = "List only the last step of each branch in first_of."
            yield Problem(NEVER_RUNS, f"/steps/{index}", message, "warn", advice)


def _of_catches(step: Mapping[str, Any], steps: graph.Steps, flow: Flow) -> Iterator[_Claim]:
    if (name := caught_by(step)) is None or name not in flow.positions:
        return
    source = f"{_CATCH} {quote(step['id'])}"
    yield _Claim(written(("steps", name, "status")), frozenset(["'caught'"]), True, source)
    # Several items may be caught, each with its own code.
    if (codes := codes_of(step)) and "for_each" not in steps[flow.positions[name]]:
        code = written(("steps", name, "error", "error_code"))
        yield _Claim(code, frozenset(map(repr, codes)), True, source)


def _clash(some: list[_Claim], others: list[_Claim]) -> tuple[_Claim, _Claim] | None:
    pairs = ((a, b) for a in some for b in others if a.subject == b.subject)
    return next(((a, b) for a, b in pairs if a.excludes(b) or b.excludes(a)), None)


def _conditions(step: StepFlow) -> Iterator[_Claim]:
    when = step.fields.get("when")
    for blank in when.templated.blanks if when else ():
        for formula in blank.formulas:
            if all(each.path[0] != "now" for each in formula.references):
                yield from _claims(formula.tree, True, f"the when of {step.subject}")


def _claims(node: ast.expr, holds: bool, source: str) -> Iterator[_Claim]:
    """What is so, if the condition has that value."""
    match node:
        case ast.UnaryOp(ast.Not(), operand):
            yield from _claims(operand, not holds, source)
            return
        case ast.BoolOp(op, operands) if isinstance(op, ast.And) is holds:
            yield from (it for each in operands for it in _claims(each, holds, source))
        case ast.Compare(left, [ast.Eq() | ast.NotEq() as op], [ast.Constant() as value]):
            is_among = isinstance(op, ast.Eq) is holds
            yield _Claim(_spelt(left), frozenset([_spelt(value)]), is_among, source)
            return
        case ast.Compare(left, [ast.In() | ast.NotIn() as op], [ast.List(items)]) if items and all(
            isinstance(each, ast.Constant) for each in items
        ):
            is_among = isinstance(op, ast.In) is holds
            yield _Claim(_spelt(left), frozenset(map(_spelt, items)), is_among, source)
            return
        case ast.Compare(left, [ast.GtE() | ast.LtE() | ast.NotEq() | ast.NotIn() as op], [right]):
            opposites = {ast.GtE: ast.Lt, ast.LtE: ast.Gt, ast.NotEq: ast.Eq, ast.NotIn: ast.In}
            opposite = ast.Compare(left, [opposites[type(op)]()], [right])
            yield from _claims(opposite, not holds, source)
            return
    yield _Claim(_spelt(node), frozenset([quote(holds)]), True, source)


def _spelt(node: ast.expr) -> str:
    """The same for two ways to write one path or one number."""
    match node:
        case ast.Constant(float(number)) if number.is_integer():
            return str(int(number))
    return written(path) if (path := path_of(node)) else spelling(node)
