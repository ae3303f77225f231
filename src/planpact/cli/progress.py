"""A run's progress, on standard error: live on a terminal, and plain lines elsewhere."""

import json
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from planpact.cli.ages import moment
from planpact.cli.labels import Labels
from planpact.cli.output import duration, safe, warn
from planpact.documents.problems import shorten
from planpact.runtime.events import PROGRESS, Event

_UNDER_WAY = ("step_started", "step_retrying", "step_waiting", "step_in_doubt", PROGRESS)


class Display(NamedTuple):
    listener: Callable[[Event], None]
    clear: Callable[[], None] = lambda: None
    """Frees the terminal for a question. The next start brings it back."""


@contextmanager
def progress(plan: Any, limited: Collection[str] = ()) -> Iterator[Display]:
    """`limited` are the actions that have a limit over all runs."""
    labels = Labels(plan)
    if not sys.stderr.isatty():
        yield Display(lambda event: _plain(event, labels, limited))
        return

    from rich.console import Console
    from rich.progress import (
        BarColumn,
        MofNCompleteColumn,
        Progress,
        SpinnerColumn,
        TextColumn,
        TimeElapsedColumn,
    )

    text = TextColumn("{task.description}", markup=False)
    columns = SpinnerColumn(), MofNCompleteColumn(), BarColumn(20), TimeElapsedColumn(), text
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        task = bar.add_task("", total=labels.count)

        def show(event: Event) -> None:
            if event.step_id is not None and event.parent_execution_id is None:
                ended = event.step_id in labels.steps and event.name not in _UNDER_WAY
                if event.name == "step_started":
                    bar.start()
                bar.update(task, advance=ended, description=safe(_line(event, labels, limited)))

        yield Display(show, bar.stop)


def _plain(event: Event, labels: Labels, limited: Collection[str]) -> None:
    """Without what handlers emit, which may be a line for every word."""
    never_began = event.name == "step_cancelled" and event.attempt is None
    is_shown = not (never_began or event.name == PROGRESS)
    if event.step_id is not None and event.parent_execution_id is None and is_shown:
        warn(f"[{labels.number(event.step_id)}/{labels.count}] {_line(event, labels, limited)}")


def _line(event: Event, labels: Labels, limited: Collection[str]) -> str:
    is_call = event.action and labels.are_named  # That of a durable handler is not in the plan.
    label = f"{event.step_id} ({event.action})" if is_call else labels.text(event.step_id)
    line = f"{label}: {event.name.removeprefix('step_').replace('_', ' ')}"
    if event.name == "step_started" and (event.attempt or 1) > 1:
        return f"{line} (attempt {event.attempt})"
    if event.wait_ms is not None and event.error:
        return f"{line} in {duration(event.wait_ms)}, after {event.error.error_code}"
    if event.wait_ms is not None and event.name == "step_waiting":
        return f"{line} until {moment(event.at + event.wait_ms)} UTC"
    if event.name == "step_waiting" and event.action in limited:
        # The event does not say for what. A durable handler's call may ask for an approval too.
        step = labels.steps[str(event.step_id).partition("[")[0]][1]
        if step.get("action") == event.action and not step.get("approval"):
            return f"{line}, as its action is at its limit"
    if event.name == "step_caught" and event.error:
        return f"{line} {event.error.error_code}"
    if event.name == PROGRESS:
        return f"{line} {shorten(json.dumps(event.data, ensure_ascii=False), 80)}"
    return line
