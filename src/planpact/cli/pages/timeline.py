"""Each step's attempts and waits, against the run's time."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

from planpact.cli.output import duration
from planpact.cli.pages.markup import badge, tag, tone
from planpact.cli.pages.story import Span, Story, Thread

MAX_ROWS = 2000
_MAX_BARS = 200
_ENDINGS = {
    "attempt_succeeded": "succeeded",
    "attempt_partial": "partial",
    "attempt_failed": "failed",
    "attempt_expired": "failed",
    "owner_died": "in_doubt",
}


def shown_threads(story: Story) -> list[Thread]:
    """Past the limit, those that did not simply succeed are kept first."""
    threads = list(story.threads.values())
    by_interest = sorted(
        threads, key=lambda it: (tone(it.status) in ("good", "idle"), -it.attempts)
    )
    kept = {each.address for each in by_interest[:MAX_ROWS]}
    return [each for each in threads if each.address in kept]


def timeline(story: Story, threads: Sequence[Thread]) -> Element:
    whole = story.ended_at - story.began_at
    axis = tag("div", *(tag("span", duration(whole * n / 2)) for n in range(3)), class_="axis")
    headings = [tag("th", each) for each in ("step", "status", "attempts")]
    head = tag("thead", tag("tr", *headings, tag("th", axis, class_="lane")))
    return tag("table", head, tag("tbody", *(_row(it, story) for it in threads)), class_="timeline")


def _row(thread: Thread, story: Story) -> Element:
    spans = thread.spans(story.ended_at)
    bars = (_bar(each, story) for each in [*spans[:-1][: _MAX_BARS - 1], *spans[-1:]])
    return tag(
        "tr",
        tag(
            "td",
            story.label(thread.address),
            title=f"{thread.address}: {thread.action}",
            class_="name",
        ),
        tag("td", badge(thread.status)),
        tag("td", str(thread.attempts or "")),
        tag("td", tag("div", *bars), class_="lane"),
        id=f"step-{thread.address}",
    )


def _bar(span: Span, story: Story) -> Element:
    whole, took = max(1, story.ended_at - story.began_at), span.ended_at - span.began_at
    place = f"left:{(span.began_at - story.began_at) / whole:.2%};width:{took / whole:.2%}"
    event = span.ending["event"] if span.ending else "not ended"
    said = f"{duration(took)}, {event.replace('_', ' ')}"
    if span.ending and "error_code" in span.ending:
        said += f" ({span.ending['error_code']})"
    if span.state != "running":
        title = f"{span.state.replace('_', ' ')}: {said}"
        return tag("i", style=place, title=title, class_=f"wait {tone(span.state)}")
    colour = tone(_ENDINGS.get(event, "cancelled") if span.ending else "running")
    return tag("i", style=place, title=f"attempt {span.attempt}: {said}", class_=colour)
