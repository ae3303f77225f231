"""What an admitted plan would do, as far as its inputs tell. Nothing is run."""

import heapq
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from planpact.documents.problems import pointer, quote
from planpact.documents.values import describe_size
from planpact.expressions.errors import ExpressionError
from planpact.expressions.operations import Meter
from planpact.plans.limits import Limits
from planpact.plans.program import Gatekeeping, Instruction, Program
from planpact.plans.resolving import Templated, Unresolved, fill_in


class Foreseen(NamedTuple):
    step: str
    """Its id, or an item's address."""
    action: str
    stage: int
    """From 1. It waits only for steps of earlier stages."""
    fate: Literal["run", "maybe", "omitted", "fail"]
    reason: str | None = None
    payload: Any = None
    """A template that needs another step's output is left as it is written."""


class _NotYet(Exception):
    """Only a run can tell. `default` must not catch it, so it is no ExpressionError."""


class _Unknown(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        raise _NotYet


def preview(program: Program, inputs: Mapping[str, Any], limits: Limits) -> list[Foreseen]:
    """In the order in which they would start, were each stage to end before the next."""
    return list(_Preview(program, inputs, limits).entries())


class _Preview:
    def __init__(self, program: Program, inputs: Mapping[str, Any], limits: Limits) -> None:
        self._program = program
        self._scope = _Unknown(inputs=inputs)
        self._limits = limits
        self._steps_left = limits.max_steps - len(program.steps)
        self._bytes_left = limits.max_result_bytes
        self._fates: dict[int, str] = {}

    def entries(self) -> Iterator[Foreseen]:
        for stage, index in _in_order(self._program):
            step = self._program.steps[index]
            found = list(self._step(Foreseen(step.id, step.action.name, stage, "run"), step))
            failing = sum(each.fate == "fail" for each in found[1:])
            if failing and (step.on_failure == "halt" or failing == len(found) - 1):
                found[0] = found[0]._replace(fate="fail")
            self._fates[index] = found[0].fate
            yield from found

    def _step(self, entry: Foreseen, step: Instruction) -> Iterator[Foreseen]:
        before = {self._fates[each]: self._program.steps[each].id for each in reversed(step.needs)}
        if "omitted" in before:
            yield entry._replace(fate="omitted", reason=f"it depends on {before['omitted']}")
            return
        if "fail" in before:
            yield entry._replace(fate="fail", reason=f"it depends on {before['fail']}")
            return
        if "maybe" in before:
            entry = entry._replace(fate="maybe", reason=f"if {before['maybe']} runs")
        try:
            yield from self._resolved(entry, step)
        except Unresolved as error:
            yield entry._replace(fate="fail" if entry.fate == "run" else "maybe", reason=str(error))

    def _resolved(self, entry: Foreseen, step: Instruction) -> Iterator[Foreseen]:
        try:
            if step.when and not self._value(step.when, bool, "true or false"):
                yield entry._replace(fate="omitted", reason="its condition is false")
                return
        except _NotYet:
            entry = entry._replace(fate="maybe", reason=f"when {step.when and step.when.value}")
        try:
            items = step.for_each and self._value(step.for_each, list, "a list")
        except _NotYet:
            reasons = filter(
                None, [entry.reason, f"for each of {step.for_each and step.for_each.value}"]
            )
            yield self._with_payload(entry._replace(reason=", ".join(reasons)), step, self._scope)
            return
        if items is None:
            yield self._with_payload(entry, step, self._scope)
            return
        self._steps_left -= max(0, len(items) - 1)
        if self._steps_left < 0:
            raise Unresolved((), f"the run passes the limit of {self._limits.max_steps} steps")
        yield entry._replace(reason=", ".join(filter(None, [entry.reason, f"{len(items)} items"])))
        for index, item in enumerate(items):
            one = entry._replace(step=f"{step.id}[{index}]", reason=None)
            yield self._with_payload(one, step, _Unknown(self._scope, item=item, index=index))

    def _value(self, templated: Templated, kind: type, called: str) -> Any:
        value = templated.resolve(self._scope, Meter()).value
        if not isinstance(value, kind):
            raise Unresolved((), f"expected {called}, found {quote(value)}")
        return value

    def _may_ask(self, approval: Gatekeeping, scope: _Unknown) -> bool:
        try:
            return approval.when is None or approval.when.resolve(scope, Meter()).value is not False
        except (_NotYet, Unresolved):
            return True

    def _with_payload(self, entry: Foreseen, step: Instruction, scope: _Unknown) -> Foreseen:
        if step.approval and self._may_ask(step.approval, scope):
            entry = entry._replace(reason=", ".join(filter(None, [entry.reason, "once approved"])))
        known, later = [], []
        for blank in step.payload.blanks:
            try:
                fill_in(blank, scope, Meter())
            except _NotYet:
                later.append(blank.place)
                continue
            except ExpressionError:  # Resolving says where.
                pass
            known.append(blank)
        fate = "fail" if entry.fate == "run" else entry.fate
        try:
            payload = Templated(step.payload.value, known).resolve(scope, Meter())
        except Unresolved as error:
            return entry._replace(fate=fate, reason=str(error))
        self._bytes_left -= payload.size_bytes
        if self._bytes_left < 0:
            limit = describe_size(self._limits.max_result_bytes)
            raise Unresolved((), f"the run's data passes the limit of {limit}")
        unknown = [*payload.secret_pointers, *map(pointer, later)]
        for problem in step.action.payload_problems(payload.value, "", unknown) if known else ():
            return entry._replace(fate=fate, reason=str(problem), payload=payload.value)
        return entry._replace(payload=payload.value)


def _in_order(program: Program) -> Iterator[tuple[int, int]]:
    """Each step's stage and position. Where one runs at a time, each is a stage of its own."""
    waiting = [len(step.needs) + len(step.after) for step in program.steps]
    dependents = program.dependents()
    ready = [(1, index) for index, count in enumerate(waiting) if not count]
    alone = program.max_parallel == 1
    for count in range(1, len(waiting) + 1):
        stage, index = heapq.heappop(ready)
        yield count if alone else stage, index
        for each in dependents[index]:
            waiting[each] -= 1
            if not waiting[each]:
                heapq.heappush(ready, (stage if alone else stage + 1, each))
