"""A plan as a Mermaid flowchart. It may have problems: a drawing helps to find a cycle."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from planpact.documents.mermaid import mermaid_text
from planpact.documents.problems import shorten
from planpact.documents.values import compact
from planpact.plans import graph, kinds
from planpact.plans.catching import caught_by, codes_of
from planpact.plans.checks import PlanCheck

_OUTLINES = {
    "action": ("[", "]"),
    "sleep": ("([", "])"),
    "receive": (">", "]"),
    "first_of": ("{{", "}}"),
}


def mermaid(check: PlanCheck) -> str:
    """A solid arrow is a dependency, a dotted one only an order, and a thick one a race."""
    return "\n".join(["flowchart TD", *_indented(_lines(check, "s"))])


def _indented(lines: Iterable[str]) -> Iterator[str]:
    return (f"    {line}" for line in lines)


def _lines(check: PlanCheck, prefix: str) -> Iterator[str]:
    """Nodes get ids of our own, as a step's may be one of Mermaid's words."""
    main = [index for index in check.steps if index < check.first_final]
    final = [index for index in check.steps if index >= check.first_final]
    arrows = {index: dict(_arrows(check, index)) for index in check.steps}
    yield from _nodes(check, main, prefix)
    if final:
        yield f'subgraph {prefix}finally["finally"]'
        yield from _indented(_nodes(check, final, prefix))
        yield "end"
    for index, own in arrows.items():
        yield from (f"{prefix}{it} {own[it]} {prefix}{index}" for it in sorted(own))
    followed = {it for index in main for it in arrows[index] if it != index}
    yield from (f"{prefix}{it} -.-> {prefix}finally" for it in main if final and it not in followed)


def _nodes(check: PlanCheck, indices: list[int], prefix: str) -> Iterator[str]:
    for index in indices:
        step = check.steps[index]
        node, label = f"{prefix}{index}", "<br/>".join(map(mermaid_text, _label(step))) or " "
        if index in check.children:
            yield f'subgraph {node}["{label}"]'
            yield from _indented(_lines(check.children[index], f"{node}_"))
            yield "end"
        else:
            left, right = ("[[", "]]") if "for_each" in step else _OUTLINES[kinds.kind_of(step)]
            yield f'{node}{left}"{label}"{right}'


def _arrows(check: PlanCheck, index: int) -> Iterator[tuple[int, str]]:
    """Into the step, each with where it starts. A later one replaces an earlier one."""
    step, positions = check.steps[index], check.positions
    if check.flow.steps:
        flow = check.flow.steps[index]
        for each in flow.reads:
            yield each, "-.->" if check.steps[each]["id"] in flow.after else "-->"
    codes = ", ".join(codes_of(step)) if caught_by(step) else ""
    caught = f'-. "on {mermaid_text(shorten(codes, 100)) or "error"}" .->'
    for field, arrow in {
        "after": "-.->",
        "catches": caught,
        "depends_on": "-->",
        "first_of": "==>",
    }.items():
        named = graph.named_in(step, field)
        yield from ((positions[name], arrow) for _, name in named if name in positions)
    if "repeat" in step and index not in check.children:  # Mermaid cannot loop a subgraph.
        yield index, '-. "repeat" .->'


def _label(step: Mapping[str, Any]) -> Iterator[str]:
    yield from _said(step, id="{}")
    if summary := kinds.summary(step):
        yield shorten(summary, 100)
    yield from _said(step.get("receive"), timeout_ms="within {} ms")
    yield from _said(step, when="when {}", for_each="for each of {}", max_parallel="{} at once")
    yield from _said(
        step.get("repeat"), until="until {}", max="max {} rounds", wait_ms="{} ms apart"
    )
    if (approval := step.get("approval", False)) is not False:
        is_editable = isinstance(approval, dict) and approval.get("editable") is True
        yield "needs approval" + ", editable" * is_editable


def _said(holder: Any, **forms: str) -> Iterator[str]:
    for field, form in forms.items():
        if isinstance(holder, dict) and field in holder:
            value = holder[field]
            yield form.format(shorten(value if isinstance(value, str) else compact(value), 100))
