"""A statechart's drawing, written as Mermaid or as DOT.

Neither can lay out an arrow between a box and one inside it, or from a box that holds others to
itself. Such an arrow is tied to the box's *tag*: a small box inside it, with its name and lines.
"""

import re
import textwrap
from collections.abc import Iterable, Iterator

from planpact.contracts.drawing import Arrow, Box, Drawing
from planpact.documents.mermaid import mermaid_text

COLOURS = {"success": "#c8e6c9", "partial": "#fff0b3", "failure": "#ffcdd2"}
MERMAID_STYLES = {
    **{outcome: f"fill:{colour},color:#000" for outcome, colour in COLOURS.items()},
    "aside": "fill:#f5f5f5,stroke:#999,color:#000",
    "pseudo": "fill:#fff,stroke-dasharray:4 3,color:#000",
}

_WIDTH = 48
_DOT_STYLES = {
    "start": "shape=point, width=0.12, fillcolor=black",
    "fork": 'shape=box, style=filled, fillcolor=black, width=0.6, height=0.05, label=""',
    "history": "shape=ellipse",
    "any": 'style="rounded,dashed"',
    "legend": 'shape=note, style=filled, fillcolor="#f5f5f5"',
    "final": "peripheries=2",
}


def one_line(text: str) -> str:
    return "".join(each if each.isprintable() else "\ufffd" for each in " ".join(text.split()))


def dot_text(words: str) -> str:
    return words.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")


def _wrapped(lines: Iterable[str], indent: str = "") -> Iterator[str]:
    for line in lines:
        yield from textwrap.wrap(
            one_line(line), _WIDTH, subsequent_indent=indent, break_on_hyphens=False
        )


def _indented(lines: Iterable[str]) -> Iterator[str]:
    return (f"    {each}" for each in lines)


def _title(box: Box) -> str:
    return f"{box.title} (parallel)" if box.shape == "parallel" else box.title


def _is_tied(end: Box, arrow: Arrow) -> bool:
    return bool(end.inner) and end in arrow.source.holders and end in arrow.target.holders


def _tagged(drawing: Drawing) -> set[Box]:
    tied = {end for it in drawing.arrows for end in (it.source, it.target) if _is_tied(end, it)}
    return tied | {box for box in drawing.top.walk() if box.inner and box.lines}


def _with_loops_joined(arrows: Iterable[Arrow]) -> Iterator[Arrow]:
    """Mermaid 11 draws only the last arrow from a state to itself."""
    loops: dict[Box, list[str]] = {}
    for each in arrows:
        if each.source is each.target:
            loops.setdefault(each.source, []).extend(each.lines)
        else:
            yield each
    yield from (Arrow(box, box, lines) for box, lines in loops.items())


def mermaid_chart(drawing: Drawing, classes: dict[str, list[str]]) -> tuple[list[str], list[str]]:
    """Its states, and its arrows. Adds to `classes` the ids that take each of MERMAID_STYLES.

    Mermaid moves a state into any block that names it. So arrows must come outside all blocks.
    Regions are blocks too, as no arrow can cross its own divider, `--`.
    """
    tagged = _tagged(drawing)
    starts = {each.source: each for each in drawing.arrows if each.source.shape == "start"}

    def text(lines: Iterable[str]) -> str:
        joined = "<br>".join(map(mermaid_text, _wrapped(lines)))
        return re.sub(r"(?<![A-Za-z0-9])_", "#95;", joined)  # It could begin italics.

    def described(name: str, box: Box, style: str | None) -> Iterator[str]:
        yield f'state "{mermaid_text(box.title)}" as {name}'
        yield from [f"{name}: {text(box.lines)}"] if box.lines else ()
        if style:
            classes.setdefault(style, []).append(name)

    def declared(holder: Box) -> Iterator[str]:
        if holder in tagged:
            yield from described(f"{holder.id}_tag", holder, "aside")
        for box in holder.inner:
            if box.inner:
                yield f'state "{mermaid_text(_title(box))}" as {box.id} {{'
                yield from _indented(declared(box))
                yield "}"
            elif box.shape == "fork":
                yield f"state {box.id} <<fork>>"
            elif box.shape != "start":
                styles = {"legend": "aside", "any": "pseudo", "history": "pseudo"}
                yield from described(box.id, box, box.outcome or styles.get(box.shape))
        for box in holder.inner:
            if box.shape == "final":
                yield f"{box.id} --> [*]"
            elif box.shape == "start" and (target := starts[box].target).parent is holder:
                yield f"[*] --> {target.id}"
                del starts[box]
            elif box.shape == "start":
                yield f'state "initial" as {box.id}'
                yield f"[*] --> {box.id}"
                classes.setdefault("pseudo", []).append(box.id)

    states, arrows = [*declared(drawing.top)], []
    for arrow in _with_loops_joined(drawing.arrows):
        if arrow.source.shape != "start" or arrow.source in starts:
            ends = (it.id + "_tag" * _is_tied(it, arrow) for it in (arrow.source, arrow.target))
            arrows.append(" --> ".join(ends) + (f": {text(arrow.lines)}" if arrow.lines else ""))
    return states, arrows


def dot_chart(drawing: Drawing) -> Iterator[str]:
    """The graph needs `compound=true`, so that an arrow can stop at the edge of a cluster."""
    tagged = _tagged(drawing)

    def label(box: Box) -> str:
        lines = "".join(f"{dot_text(each)}\\l" for each in _wrapped(box.lines, "    "))
        return f'label="{dot_text(box.title)}' + (f'\\n{lines}"' if lines else '"')

    def declared(holder: Box) -> Iterator[str]:
        if holder in tagged:
            yield f'{holder.id}_tag [{label(holder)}, color="#999999", fillcolor="#f5f5f5"];'
        for box in holder.inner:
            if box.inner:
                style = "dashed" if holder.shape == "parallel" else "solid"
                yield f"subgraph cluster_{box.id} {{"
                yield f'    label="{dot_text(_title(box))}"; style="rounded,{style}";'
                yield from _indented(declared(box))
                yield "}"
                continue
            parts = [
                label(box) if box.title else "",
                _DOT_STYLES.get(box.shape),
                box.outcome and f'fillcolor="{COLOURS[box.outcome]}"',
            ]
            yield f"{box.id} [{', '.join(filter(None, parts))}];"

    def node(box: Box) -> str:
        """One inside it, if it is a cluster."""
        if box in tagged:
            return f"{box.id}_tag"
        inner = sorted(box.inner, key=lambda each: each.shape != "start")
        return node(inner[0]) if inner else box.id

    yield from declared(drawing.top)
    for arrow in drawing.arrows:
        text = "\\n".join(map(dot_text, _wrapped(arrow.lines)))
        parts = [f'label="{text}"'] if text else []
        for key, end in ("ltail", arrow.source), ("lhead", arrow.target):
            parts += [f"{key}=cluster_{end.id}"] if end.inner and not _is_tied(end, arrow) else []
        options = f" [{', '.join(parts)}]" if parts else ""
        yield f"{node(arrow.source)} -> {node(arrow.target)}{options};"
