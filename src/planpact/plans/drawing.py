"""A plan as a Mermaid flowchart. It may have problems: a drawing helps to find a cycle."""

from collections.abc import Iterator, Mapping
from typing import Any

from planpact.documents.mermaid import mermaid_text
from planpact.documents.problems import shorten
from planpact.documents.values import compact
from planpact.plans import graph
from planpact.plans.checks import PlanCheck


def mermaid(check: PlanCheck) -> str:
    """A solid arrow is a dependency, and a dotted one only an order."""
    return "\n".join(["flowchart TD", *(f"    {line}" for line in _lines(check, "s"))])


def _lines(check: PlanCheck, prefix: str) -> Iterator[str]:
    """Nodes get ids of our own, as a step's may be one of Mermaid's words."""
    positions = graph.positions_of(check.steps)
    for index, step in check.steps.items():
        node, label = f"{prefix}{index}", "<br/>".join(map(mermaid_text, _label(step))) or " "
        if index in check.children:
            yield f'subgraph {node}["{label}"]'
            yield from (f"    {line}" for line in _lines(check.children[index], f"{node}_"))
            yield "end"
        else:
            yield f'{node}[["{label}"]]' if "for_each" in step else f'{node}["{label}"]'
    for index, step in check.steps.items():
        needs, after = (
            [positions[name] for _, name in graph.named_in(step, field) if name in positions]
            for field in ("depends_on", "after")
        )
        reads = check.flow.steps[index].reads if check.flow.steps else ()
        arrows = (
            dict.fromkeys(reads, "-->") | dict.fromkeys(after, "-.->") | dict.fromkeys(needs, "-->")
        )
        yield from (f"{prefix}{it} {arrows[it]} {prefix}{index}" for it in sorted(arrows))


def _label(step: Mapping[str, Any]) -> Iterator[str]:
    for field, lead in ("id", ""), ("action", ""), ("when", "when "), ("for_each", "for each of "):
        if field in step:
            value = step[field]
            yield lead + shorten(value if isinstance(value, str) else compact(value), 100)
    if step.get("approval", False) is not False:
        yield "needs approval"
