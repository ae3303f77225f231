"""Telling plans that are alike, whatever their steps are called and however they are laid out.

A step is known by a digest of what it does, of the steps that it waits for, and of those that wait
for it. Two plans are alike if they have the same digests.
"""

import ast
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from graphlib import TopologicalSorter
from typing import Any

from planpact.catalogue.entries import Duplicates, SavedPlan
from planpact.documents.subschemas import digest, without_prose
from planpact.expressions.errors import ExpressionError
from planpact.expressions.references import path_of
from planpact.expressions.templates import OPENING, Formula, bare_formula, formula, scan

_OF_NO_EFFECT = {"id", "name", "created_at", "metadata", "tags", "estimated_duration_ms"}
_LISTS = "steps", "finally"
_USUAL: Mapping[str, Any] = {"payload": {}, "on_failure": "halt", "priority": 0, "rollback": False}
_LINKS = "depends_on", "after"
_OUTLINING = "sleep", "receive", "first_of", "for_each", "repeat", "catches"

Naming = Callable[[str], str]


def duplicates(plans: Iterable[SavedPlan]) -> list[Duplicates]:
    by_structure: dict[str, dict[str, list[str]]] = {}
    for each in plans:
        structure, whole = digests(each.plan)
        by_structure.setdefault(structure, {}).setdefault(whole, []).append(each.name)
    groups = [list(each.values()) for each in by_structure.values()]
    return [
        *(Duplicates(names=it, identical=True) for group in groups for it in group if it[1:]),
        *(
            Duplicates(names=sorted(name for it in group for name in it), identical=False)
            for group in groups
            if group[1:]
        ),
    ]


def digests(plan: Mapping[str, Any]) -> tuple[str, str]:
    """Of its actions and their wiring; and of all that bears on what it does."""
    steps = {each["id"]: each for part in _LISTS for each in plan.get(part, ())}
    final = {each["id"] for each in plan.get("finally", ())}
    steps |= {name: {**steps[name], "on_failure": "skip"} for name in final}
    has_templates = plan["version"] == 2
    waits = {name: _waits_of(step, has_templates) & steps.keys() for name, step in steps.items()}
    order = list(TopologicalSorter(waits).static_order())
    outline: dict[str, str] = {}
    whole: dict[str, str] = {}
    for name in order:
        step, before = steps[name], sorted(outline[each] for each in waits[name])
        form = [step.get("action"), name in final, *(each in step for each in _OUTLINING)]
        outline[name] = digest([form, before])
        own = _of_step(step, has_templates, lambda it: whole.get(it, it))
        whole[name] = digest([own, name in final, sorted(whole[each] for each in waits[name])])
    rest = _unless_usual(
        {key: it for key, it in plan.items() if key not in {*_OF_NO_EFFECT, *_LISTS}}
    )
    if "inputs" in rest:
        rest["inputs"] = without_prose(rest["inputs"])
    if "outputs" in rest:
        rest["outputs"] = _with_names(rest["outputs"], lambda it: whole.get(it, it))
    # In version 1 one step runs at a time, so their order is part of what the plan does.
    rest["order"] = None if has_templates else [whole[name] for name in steps]
    return _of_graph(outline, waits, order), digest([rest, _of_graph(whole, waits, order)])


def _waits_of(step: Mapping[str, Any], has_templates: bool) -> set[str]:
    found = set(step.get("depends_on", ()))

    def note(name: str) -> str:
        found.add(name)
        return name

    _of_step(step, has_templates, note)
    return found


def _of_graph(own: Mapping[str, str], waits: Mapping[str, set[str]], order: Sequence[str]) -> str:
    """Two steps may do the same, and differ in which others wait for them."""
    after: dict[str, list[str]] = {name: [] for name in order}
    known = []
    for name in reversed(order):
        known.append(digest([own[name], sorted(after[name])]))
        for each in waits[name]:
            after[each].append(known[-1])
    return digest(sorted(known))


def _of_step(step: Mapping[str, Any], has_templates: bool, naming: Naming) -> dict[str, Any]:
    own = _unless_usual({key: it for key, it in step.items() if key not in ("id", *_LINKS)})
    own["after"] = sorted(map(naming, step.get("after", ())))
    for key, value in own.items() if has_templates else ():
        if key in ("when", "for_each"):
            own[key] = _bare(value, naming)
        elif key in ("approval", "repeat") and isinstance(value, dict):
            test = "when" if key == "approval" else "until"
            own[key] = _with_names(value, naming) | {test: _bare(value.get(test), naming)}
        elif key == "first_of":
            own[key] = list(map(naming, value))
        elif key == "catches":
            own[key] = [naming(value["step"]), sorted(set(value.get("codes", ())))]
        elif key == "receive":  # A schema holds no template.
            schema = without_prose(value.get("schema", {}))
            own[key] = _with_names(value | {"schema": None}, naming) | {"schema": schema}
        elif key == "payload" and step.get("action") == "execute_plan":  # Its steps are its own.
            is_inline = isinstance(value.get("plan"), dict)
            others = {name: it for name, it in value.items() if not (is_inline and name == "plan")}
            own[key] = value | _with_names(others, naming)
        else:
            own[key] = _with_names(value, naming)
    return own


def _unless_usual(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: it
        for key, it in fields.items()
        if it is not None and (key not in _USUAL or _USUAL[key] != it)
    }


def _bare(value: Any, naming: Naming) -> Any:
    try:
        return (
            _written(bare_formula(value), naming)
            if isinstance(value, str)
            else _with_names(value, naming)
        )
    except ExpressionError:
        return value


def _with_names(value: Any, naming: Naming) -> Any:
    """With each template in one spelling, and each step that it reads named anew."""
    if isinstance(value, dict):
        return {key: _with_names(each, naming) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_names(each, naming) for each in value]
    if not isinstance(value, str) or OPENING not in value:
        return value
    try:
        parts = [
            it if isinstance(it, str) else [_written(formula(it[0]), naming)] for it in scan(value)
        ]
    except ExpressionError:
        return value
    return {OPENING: parts}


def _written(expression: Formula, naming: Naming) -> str:
    class Renaming(ast.NodeTransformer):
        def visit(self, node: Any) -> Any:
            if (path := path_of(node)) is None:
                return self.generic_visit(node)
            is_of_step = path[0] == "steps" and path[1:]
            return ast.Name(repr(("steps", naming(path[1]), *path[2:]) if is_of_step else path))

    return ast.dump(Renaming().visit(deepcopy(expression.tree)))
