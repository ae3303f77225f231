"""How a step can have ended, as another step or the outputs find it in a run that goes on.

Any handler may fail with a warning, which is tolerated and keeps its own code. That is taken to
happen only where the reader tests the error's `severity`. A step of `finally` finds the others in a
run that may not have gone on, and so in any state.
"""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from planpact.actions.declaration import EXECUTE_PLAN
from planpact.documents.problems import quote
from planpact.expressions import kinds
from planpact.expressions.references import written
from planpact.expressions.shapes import ANYTHING, Option, Shape, either, object_of, of_values
from planpact.generated.contract import CONTRACT
from planpact.generated.errors import ErrorCode
from planpact.plans import graph
from planpact.plans.catching import caught_by
from planpact.plans.flow import Flow

_MAX_FOLLOWED = 200
_WHY = "x-why"
_RULING_OUT = frozenset(("when", "catches", "first_of"))
_ERROR_FIELDS = dict.fromkeys(CONTRACT.definitions["error"]["properties"], ANYTHING)
_OF_A_CHILD = *map(str, ErrorCode), "PATH_NOT_ALLOWED", "FILE_NOT_FOUND"


class Why(NamedTuple):
    """Why a value is no more than its shape says."""

    reason: str
    advice: str


def why_of(shape: Shape) -> Why | None:
    notes = (schema.get(_WHY) for each in shape.options for schema in each.schemas)
    return next(filter(None, notes), None)


def _explained(shape: Shape, why: Why) -> Shape:
    return Shape(each._replace(schemas=(*each.schemas, {_WHY: why})) for each in shape.options)


class Ending(NamedTuple):
    status: Shape
    error: Shape


_ANY_ENDING = Ending(ANYTHING, ANYTHING)


class Endings:
    """Of a plan that fits its schema. One with a cycle has no `order`."""

    def __init__(self, steps: graph.Steps, flow: Flow) -> None:
        self._steps, self._positions = steps, flow.positions
        self._first_final = flow.first_final
        caught = (self._positions.get(caught_by(steps[it]) or "") for it in flow.controlling)
        self._races, self._catchable = flow.races, {*caught, *flow.races}
        self.needs = {index: self._needs_of(index, flow) for index in steps}
        try:
            self.order = list(TopologicalSorter(self.needs).static_order())
        except CycleError:
            self.order = []
        self._omissible: set[int] = set()
        for index in self.order:
            if self._may_be_omitted(index):
                self._omissible.add(index)
        self._skippable = {
            index
            for index, needs in self.needs.items()
            if self._is_tolerated(index) and any(map(self._is_tolerated, needs))
        }

    def _may_be_omitted(self, index: int) -> bool:
        step = self._steps[index]
        if step.get("when", True) is not True or "catches" in step or index in self._races:
            return True
        if "first_of" in step:  # It is omitted if all of its rivals are.
            rivals = [self._positions[it] for it in step["first_of"] if it in self._positions]
            if all(self.needs[it] or _RULING_OUT & self._steps[it].keys() for it in rivals):
                return True
        return any(
            it in self._omissible or it in self._catchable or self._is_past(it, index)
            for it in self.needs[index]
        )

    def _is_tolerated(self, index: int) -> bool:
        return index >= self._first_final or self._steps[index].get("on_failure") == "skip"

    def _is_past(self, index: int, reader: int | None) -> bool:
        """Whether the reader is in `finally`, and that step is not."""
        return reader is not None and index < self._first_final <= reader

    def _needs_of(self, index: int, flow: Flow) -> dict[int, None]:
        own, named = flow.steps[index], self._steps[index].get("depends_on", ())
        listed = (self._positions[name] for name in named if name in self._positions)
        return {it: None for it in (*listed, *own.reads) if self._steps[it]["id"] not in own.after}

    def requires(self, reader: int | None, index: int) -> bool:
        """Whether the reader has its turn only if that step has an output. False if it is far."""
        if reader is None:
            return False
        found = [reader]
        for each in found:
            if index in self.needs[each]:
                return True
            for need in self.needs[each]:
                if len(found) >= _MAX_FOLLOWED:
                    break
                found += [] if need in found else [need]
        return False

    def of_step(self, index: int, reader: int | None, *, may_warn: bool) -> Ending:
        step = self._steps[index]
        is_required = self.requires(reader, index)
        is_catcher = reader is not None and caught_by(self._steps[reader]) == step["id"]
        if is_catcher or (self._is_past(index, reader) and not is_required):
            return _ANY_ENDING  # The check of types knows what a catcher finds.
        is_tolerated = self._is_tolerated(index)
        fails, name = is_tolerated or may_warn, quote(step["id"])
        is_partial = _is_child(step) or (fails and "for_each" in step)
        statuses = ["succeeded", *["partial"] * is_partial]
        why = _why_status(step, is_tolerated)
        if is_required:
            advice = f"List {name} in after, and depend on nothing that needs it."
            advice += "" if fails else f" Give {name} on_failure: skip."
            why = Why(f"this step has its turn only if {name} has an output", advice)
            fails = fails and "for_each" in step
        else:
            statuses += ["failed"] * fails + ["skipped"] * (index in self._skippable)
            statuses += ["omitted"] * (index in self._omissible)
            if index in self._catchable:
                return _or_caught(statuses, name, is_tolerated)
        error = _error(step, written(("steps", step["id"], "error")), fails, may_warn, why)
        return Ending(_explained(of_values(*statuses), why), error)

    def of_item(self, index: int, reader: int | None, *, may_warn: bool) -> Ending:
        step, is_tolerated = self._steps[index], self._is_tolerated(index)
        if self._is_past(index, reader) or index in self._catchable:
            return _ANY_ENDING
        fails, why = is_tolerated or may_warn, _why_status(step, is_tolerated)
        statuses = ["succeeded", *["partial"] * _is_child(step), *["failed"] * fails]
        error = _error(step, "the item's error", fails, may_warn, why)
        return Ending(_explained(of_values(*statuses), why), error)


def _or_caught(statuses: list[str], name: str, is_tolerated: bool) -> Ending:
    """A caught error is not wrapped, and may have any code."""
    otherwise = "is tolerated" if is_tolerated else "halts the plan"
    reason = f"an error of {name} is either caught or {otherwise}"
    why = Why(reason, "For a failure that a catches or a first_of takes, write 'caught'.")
    return Ending(_explained(of_values(*statuses, "caught"), why), ANYTHING)


def _is_child(step: Mapping[str, Any]) -> bool:
    return step.get("action") == EXECUTE_PLAN.name


def _why_status(step: Mapping[str, Any], is_tolerated: bool) -> Why:
    name = quote(step["id"])
    if is_tolerated:
        reason = (
            "only a step whose dependency did not succeed is skipped, and a cancel ends the run"
        )
        return Why(reason, "For a failure that on_failure: skip tolerates, write 'failed'.")
    advice = (
        f"Give {name} on_failure: skip. "
        "If its action fails with a warning, test error.severity == 'warn' too."
    )
    return Why(f"a failure of {name} halts the plan", advice)


def _error(step: Mapping[str, Any], spelt: str, fails: bool, may_warn: bool, why: Why) -> Shape:
    is_child = _is_child(step)
    if not (fails or is_child):
        return _explained(of_values(None), why)
    rule = Why("a code is text", "Write it in quotes, as in 'NOT_FOUND'.")
    code = own_code = _explained(Shape([Option(kinds.STRING)]), rule)
    if is_child:
        advice = (
            f"For CHILD_FAILED, write {spelt}.cause.error_code. For the code of the step that "
            f"halted the child, write {spelt}.cause.cause.cause.error_code."
        )
        own_code = _explained(of_values(*_OF_A_CHILD), Why("a child's error is wrapped", advice))
    if not may_warn:
        wrappers = [ErrorCode.STEP_SKIPPED] * fails + [ErrorCode.CHILD_PARTIAL] * is_child
        advice = f"For the step's own code, write {spelt}.cause.error_code."
        wrapped = Why("on_failure: skip wraps the error that it tolerates", advice)
        if is_child:
            wrapped = (why_of(own_code) or wrapped) if fails else why
        code = _explained(of_values(*map(str, wrappers)), wrapped)
    advice = f"For the severity that the step gave, write {spelt}.cause.severity."
    severity = _explained(of_values("warn"), Why("a tolerated error is a warning", advice))
    cause = object_of({**_ERROR_FIELDS, "error_code": own_code})
    fields = {"error_code": code, "severity": severity, "cause": either([of_values(None), cause])}
    fields |= {} if may_warn else {"context": object_of({})}  # A wrapper has none.
    return either([of_values(None), object_of({**_ERROR_FIELDS, **fields})])
