"""Following each reference from the schema that it comes from into the one that it goes to."""

from collections.abc import Collection, Hashable, Iterator, Mapping
from typing import Any

from attrs import evolve

from planpact.actions.declaration import EXECUTE_PLAN, Declaration
from planpact.documents.problems import Problem, pointer
from planpact.expressions import kinds, shapes
from planpact.expressions.fitting import misfit
from planpact.expressions.inference import TYPE_MISMATCH, Inference
from planpact.expressions.references import Path
from planpact.expressions.shapes import ANYTHING, Shape, either, list_of, object_of
from planpact.expressions.templates import Blank, Place
from planpact.generated.contract import CONTRACT
from planpact.generated.step import MACHINE
from planpact.plans import graph
from planpact.plans.flow import Field, Flow, StepFlow
from planpact.plans.resolving import secret_in

_NULL, _TEXT = shapes.of_values(None), shapes.of_kinds(kinds.STRING)
_INDEX = shapes.of_kinds(kinds.INTEGER)
_STATUS = shapes.of_values(*map(str, MACHINE.outcomes))
_ERROR = either(
    [_NULL, object_of(dict.fromkeys(CONTRACT.definitions["error"]["properties"], ANYTHING))]
)


class DataCheck:
    """An action that is not in `actions` may take and give anything."""

    def __init__(
        self,
        steps: graph.Steps,
        flow: Flow,
        inputs: Shape,
        actions: Mapping[str, Declaration],
        child_inputs: Mapping[int, Shape],
    ) -> None:
        self._steps, self._flow, self._actions = steps, flow, actions
        self._inputs = inputs
        self._child_inputs = child_inputs
        self._sound: set[Hashable] = set()

    def problems(self) -> Iterator[Problem]:
        for index, flow in self._flow.steps.items():
            if flow.fields:
                yield from self._step(index, flow)
        for field in self._flow.outputs.fields.values():
            yield from self._field(self._flow.outputs, field, {}, ANYTHING, "")

    def _step(self, index: int, flow: StepFlow) -> Iterator[Problem]:
        item, fields = ANYTHING, flow.fields
        if field := fields.get("when"):
            yield from self._field(flow, field, {}, shapes.of_kinds(kinds.BOOLEAN), "when")
        if field := fields.get("for_each"):
            found: list[Shape] = []
            yield from self._field(flow, field, {}, shapes.of_kinds(kinds.LIST), "for_each", found)
            if isinstance(field.templated.value, str) and found:
                item = found[0].item() or ANYTHING
            elif isinstance(field.templated.value, list) and not field.unreadable:
                blanks = {blank.place for blank in field.templated.blanks}
                item = _of_literal(field.templated.value, (), blanks).item() or ANYTHING
        step = self._steps[index]
        loop: dict[Path, Shape] = {("item",): item, ("index",): _INDEX}
        names = loop if "for_each" in step else {}
        if (field := fields.get("payload")) and field.templated.blanks:
            action = self._action(step)
            needed = action.payload_shape if action else ANYTHING
            if index in self._child_inputs:
                needed = object_of({"inputs": self._child_inputs[index]})
            yield from self._field(flow, field, names, needed, action.name if action else "")
        if field := fields.get("approval.when"):
            yield from self._field(flow, field, names, shapes.of_kinds(kinds.BOOLEAN), "when")
        if field := fields.get("approval.message"):
            yield from self._field(flow, field, names, ANYTHING, "")
        if field := fields.get("undo.payload"):
            action, names = self._action(step["undo"]), {**names, ("output",): self._output(index)}
            needed = action.payload_shape if action else ANYTHING
            yield from self._field(flow, field, names, needed, action.name if action else "")

    def _field(
        self,
        flow: StepFlow,
        field: Field,
        names: Mapping[Path, Shape],
        whole: Shape,
        taker: str,
        found: list[Shape] | None = None,
    ) -> Iterator[Problem]:
        for blank in field.templated.blanks:
            if blank.place in field.unreadable:
                continue
            if (
                kind := None if found is not None else self._kind_of(blank, field, whole)
            ) in self._sound:
                continue
            # Where there is no such place, the payload's own check says so.
            needed = _at(whole, blank.place) or ANYTHING
            role = f"to {taker}" + (f" as {'.'.join(map(str, blank.place))}" if blank.place else "")
            problems = list(_text_problems(blank, needed, role))
            for formula in blank.formulas:
                if secret_in(formula):
                    continue
                inference = Inference(formula.text)
                known = {("inputs",): self._inputs, ("steps",): ANYTHING, **names}
                for reference in formula.references:
                    if reference.path in field.reported:
                        known[reference.path] = ANYTHING
                    elif reference.path[0] == "steps":
                        known[reference.path[:3]] = self._of_step(*reference.path[1:3])
                shape = inference.fit(formula.tree, known, needed if blank.sole else ANYTHING, role)
                problems += inference.problems
                if found is not None:
                    found.append(shape)
            if kind and not problems:
                self._sound.add(kind)
            path = field.at + pointer(blank.place)
            for each in problems:
                yield evolve(each, path=path, message=f"{flow.subject} {each.message}")

    def _kind_of(self, blank: Blank, field: Field, whole: Shape) -> Hashable:
        """What a plain read of an output comes down to. In a long plan, most are alike."""
        path = blank.sole.path if blank.sole and not field.reported else None
        if path is None or path[0] != "steps":
            return None
        return self._of_step(*path[1:3]), path[3:], whole, blank.place

    def _action(self, call: Mapping[str, Any]) -> Declaration | None:
        name = call.get("action")
        return self._actions.get(name) if isinstance(name, str) else None

    def _of_step(self, name: str, field: str) -> Shape:
        if field in ("status", "error"):
            return _STATUS if field == "status" else _ERROR
        index = self._flow.positions[name]
        output = self._output(index)
        if "for_each" not in self._steps[index]:
            return output
        # A warning is tolerated whatever the step's policy, so any item may be null.
        output = either([output, _NULL])
        entry = {"item": ANYTHING, "status": _STATUS, "output": output, "error": _ERROR}
        return list_of(output if field == "output" else object_of(entry))

    def _output(self, index: int) -> Shape:
        action = self._action(self._steps[index])
        if action is EXECUTE_PLAN and index in self._child_inputs:
            child: Mapping[str, Any] = self._steps[index]["payload"]["plan"]
            if child.get("version") == 2 and isinstance(names := child.get("outputs", {}), dict):
                return object_of(dict.fromkeys(names, ANYTHING))
        return (action.output_shape if action else ANYTHING) or ANYTHING


def _of_literal(value: Any, place: Place, blanks: Collection[Place]) -> Shape:
    if place in blanks:
        return ANYTHING
    if isinstance(value, dict):
        return object_of({k: _of_literal(it, (*place, k), blanks) for k, it in value.items()})
    if isinstance(value, list):
        return list_of(either(_of_literal(it, (*place, n), blanks) for n, it in enumerate(value)))
    return shapes.of_values(value)


def _at(shape: Shape, place: Place) -> Shape:
    for key in place:
        shape = shape.member(key) if isinstance(key, str) else shape.item(key)
    return shape


def _text_problems(blank: Blank, needed: Shape, role: str) -> Iterator[Problem]:
    sole = blank.sole
    if (sole is None or secret_in(sole)) and misfit(_TEXT, needed):
        what = "a secret" if sole else "text"
        advice = None if sole else "A template keeps its type only when it is all of the string."
        message = f"gives {what} {role}: expected {needed}, found a string"
        yield Problem(
            TYPE_MISMATCH, "", message, "error", advice, expected=str(needed), found="a string"
        )
