"""Warnings of expressions that test for an ending which a step cannot have there."""

import ast
import re
from collections.abc import Iterator

from attrs import evolve

from planpact.documents.problems import Problem, pointer, quote, shorten
from planpact.expressions import kinds
from planpact.expressions.inference import NEVER_EQUAL, UNKNOWN_FIELD, Inference, Shapes
from planpact.expressions.parsing import spelling
from planpact.expressions.references import Path
from planpact.expressions.shapes import ANYTHING, Shape, common, list_of, object_of
from planpact.expressions.templates import Formula
from planpact.generated.step import MACHINE
from planpact.plans.endings import Endings, Why, why_of
from planpact.plans.flow import Flow, StepFlow

STATUS_ALWAYS_GOOD = "STATUS_ALWAYS_GOOD"

_STATUSES = frozenset(map(str, MACHINE.outcomes))
_TESTS_FOR_A_WARNING = re.compile(r"^(?=.*['\"]warn['\"]).*\berror\W{1,4}severity\b", re.S)
_OTHER_ENDINGS = {
    "omitted": Why(
        "only a step with a when, or one that depends on such a step, is omitted",
        "Test the step that has the when; for a tolerated failure, write 'failed'.",
    ),
    "caught": Why(
        "only a step that a catches or a first_of names is caught",
        "For a tolerated failure, write 'failed'.",
    ),
    "partial": Why(
        "only a child plan, or a for_each with on_failure: skip, is partial",
        "For a tolerated failure, write 'failed'.",
    ),
}
_NAMES = "inputs", "steps", "item", "index", "secrets", "previous", "round", "now", "run"
_ROOTS: Shapes = {(name,): ANYTHING for name in _NAMES}


def impossible_tests(flow: Flow, endings: Endings) -> Iterator[Problem]:
    for index, step in *flow.steps.items(), (None, flow.outputs):
        if step.fields:
            yield from _Reader(index, step, flow, endings).problems()


class _Reader:
    """One step, or the outputs."""

    def __init__(self, index: int | None, step: StepFlow, flow: Flow, endings: Endings) -> None:
        self._index, self._step, self._flow, self._endings = index, step, flow, endings
        self._uses = [
            (name, field.at + pointer(blank.place), blank.place, formula)
            for name, field in step.fields.items()
            for blank in field.templated.blanks
            for formula in blank.formulas
            if not field.reported and blank.place not in field.unreadable
        ]
        self._may_warn = any(_TESTS_FOR_A_WARNING.search(it.text) for *_, it in self._uses)
        self._item = ANYTHING
        self._told: set[tuple[Why, str]] = set()

    def problems(self) -> Iterator[Problem]:
        for name, at, place, formula in self._uses:
            read = dict(self._endings_read(name, formula))
            if not read and self._item is ANYTHING:
                continue
            tests = _Tests(formula.text)
            shape = tests.shape(formula.tree, {**_ROOTS, ("item",): self._item, **read})
            if name == "for_each" and not place:
                self._item = shape.item() or ANYTHING
            for why, problem in tests.found:
                # One slip shows in the `when`, and again in the payload that the `when` guards.
                if self._told.isdisjoint([(why, "when"), (why, at)]):
                    self._told.add((why, "when" if name == "when" else at))
                    yield evolve(
                        problem, path=at, message=f"{self._step.subject} {problem.message}"
                    )

    def _endings_read(self, field: str, formula: Formula) -> Iterator[tuple[Path, Shape]]:
        for path in dict.fromkeys(each.path[:3] for each in formula.references):
            is_ending = path[0] == "steps" and path[2:] in (("status",), ("error",), ("items",))
            index = self._flow.positions.get(path[1]) if is_ending else None
            if index is None or index == self._index:
                continue
            if path[2] == "items":
                item = self._endings.of_item(index, self._index, may_warn=self._may_warn)._asdict()
                yield path, list_of(object_of({"item": ANYTHING, "output": ANYTHING, **item}))
            elif field != "when" or path[1] in self._step.after:  # `traps` warns of the others.
                ending = self._endings.of_step(index, self._index, may_warn=self._may_warn)
                yield path, ending.status if path[2] == "status" else ending.error


class _Tests(Inference):
    """Its shapes are narrower than admission's, so only what it puts in `found` counts."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.found: list[tuple[Why, Problem]] = []
        self._impossible: dict[Problem, str] = {}
        self._possible: list[str] = []
        self._negated: set[ast.expr] = set()
        self._compared: set[ast.expr] = set()

    def shape(self, node: ast.expr, names: Shapes) -> Shape:
        if isinstance(node, ast.UnaryOp) and isinstance(node.operand, ast.Compare):
            self._negated.add(node.operand.left)
        found, possible = len(self.found), len(self._possible)
        shape = super().shape(node, names)
        if isinstance(node, ast.BoolOp):  # `failed or skipped` is caution, if one of them can be.
            covered = set(self._possible[possible:])
            rest = self.found[found:]
            self.found[found:] = [it for it in rest if self._impossible.get(it[1]) not in covered]
        elif isinstance(node, ast.Attribute | ast.Subscript) and node not in self._compared:
            self._judge_read(node, shape)
        return shape

    def _judge_read(self, node: ast.expr, shape: Shape) -> None:
        if shape.kinds == kinds.NULL and (why := why_of(shape)):
            spelt = shorten(spelling(node), 200)
            message = f"reads {spelt}, which is always null here: {why.reason}"
            self.found.append((why, Problem(STATUS_ALWAYS_GOOD, "", message, "warn", why.advice)))

    def _member(self, holder: ast.expr, key: str, names: Shapes) -> Shape:
        known = len(self.problems)
        shape = super()._member(holder, key, names)
        for each in self.problems[known:]:
            if each.code == UNKNOWN_FIELD and spelling(holder).endswith(".cause"):
                self.found.append((Why(each.message, ""), evolve(each, severity="warn")))
            elif each.code == UNKNOWN_FIELD and spelling(holder).endswith(".context"):
                error = shorten(spelling(holder).removesuffix(".context"), 200)
                why = Why("a tolerated error is wrapped", f"Write {error}.cause.context instead.")
                message = f"reads {quote(key)} from {error}.context, which is empty: {why.reason}"
                self.found.append((why, Problem(UNKNOWN_FIELD, "", message, "warn", why.advice)))
        return shape

    def _call(self, name: str, arguments: list[ast.expr], names: Shapes) -> Shape:
        if name not in ("startswith", "endswith"):
            return super()._call(name, arguments, names)
        whole, part = (self.shape(each, names) for each in arguments)
        self._judge_part(arguments[0], whole, arguments[1], part)
        return ANYTHING

    def _comparison(self, left: ast.expr, op: ast.cmpop, right: ast.expr, names: Shapes) -> None:
        self._compared |= {left, right}
        one, other = self.shape(left, names), self.shape(right, names)
        if isinstance(op, ast.In | ast.NotIn):
            if other.kinds != kinds.LIST:
                self._judge_part(right, other, left, one)
                return
            other = other.item()
        elif not isinstance(op, ast.Eq | ast.NotEq):
            return
        wants_other = isinstance(op, ast.NotEq | ast.NotIn) != (left in self._negated)
        if why_of(one) is None:
            left, one, right, other = right, other, left, one
        why, own, given = why_of(one), one.values, other.values
        if why is None or given is None or not given or why_of(other):
            return
        if own and "succeeded" in own and not _STATUSES.intersection(map(str, given)):
            return  # It is misspelt, and the check of types says so.
        can_match = any(common(a, b) for a in one.options for b in other.options)
        listed = right.elts if isinstance(right, ast.List) else [right]
        is_written = all(isinstance(each, ast.Constant) for each in listed)
        must_match = is_written and bool(own) and all(each in given for each in own or ())
        if not can_match and len(given) == 1 and own and "succeeded" in own:
            why = _OTHER_ENDINGS.get(str(given[0]), why)
        self._judge(left, one, right, why, can_match and not (wants_other and must_match))

    def _judge_part(self, text: ast.expr, whole: Shape, sought: ast.expr, part: Shape) -> None:
        if (why := why_of(whole)) and whole.values and part.values:
            fits = any(str(it) in str(each) for it in part.values for each in whole.values)
            self._judge(text, whole, sought, why, fits)

    def _judge(self, left: ast.expr, one: Shape, right: ast.expr, why: Why, is_fair: bool) -> None:
        spelt, given = (shorten(spelling(each), 200) for each in (left, right))
        subject = spelt.replace(".cause", "")
        if is_fair:
            self._possible.append(subject)
            return
        message = f"compares {spelt} with {given}, but here it is always {one}: {why.reason}"
        problem = Problem(
            NEVER_EQUAL, "", message, "warn", why.advice, expected=str(one), found=given
        )
        self._impossible[problem] = subject
        self.found.append((why, problem))
