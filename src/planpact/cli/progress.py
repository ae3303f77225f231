"""A run's progress, on standard error: live on a terminal, and plain lines elsewhere."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from planpact.cli.labels import Labels
from planpact.cli.output import duration, safe, warn
from planpact.driver.events import Event

_UNDER_WAY = ("step_started", "step_retrying", "step_waiting", "step_in_doubt")


class Display(NamedTuple):
    listener: Callable[[Event], None]
    clear: Callable[[], None] = lambda: None
    """Frees the terminal for a question. The next start brings it back."""


@contextmanager
def progress(plan: Any) -> Iterator[Display]:
    labels = Labels(plan)
    if not sys.stderr.isatty():
        yield Display(lambda event: _plain(event, labels))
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
                bar.update(task, advance=ended, description=safe(_line(event, labels)))

        yield Display(show, bar.stop)


def _plain(event: Event, labels: Labels) -> None:
    never_began = event.name == "step_cancelled" and event.attempt is None
    if event.step_id is not None and event.parent_execution_id is None and not never_began:
        warn(f"[{labels.number(event.step_id)}/{labels.count}] {_line(event, labels)}")


def _line(event: Event, labels: Labels) -> str:
    line = f"{labels.text(event.step_id)}: {event.name.removeprefix('step_').replace('_', ' ')}"
    if event.name == "step_started" and (event.attempt or 1) > 1:
        return f"{line} (attempt {event.attempt})"
    if event.wait_ms is not None and event.error:
        return f"{line} in {duration(event.wait_ms)}, after {event.error.error_code}"
    return line
