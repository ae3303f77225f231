"""`planpact runs result`, `waits` and `backlog`: watching the runs that other processes have."""

import asyncio
import sys
from contextlib import suppress
from datetime import timedelta
from typing import get_args

import click
from attrs import asdict

from planpact.cli.ages import Timeout, moment
from planpact.cli.on_temporal import backlog_on_temporal
from planpact.cli.output import (
    EXIT_BY_OUTCOME,
    EXIT_INTERRUPTED,
    EXIT_WAITING,
    duration,
    json_option,
    print_json,
    say,
    table,
    warn,
)
from planpact.cli.report import Report
from planpact.cli.settings import setting, store_option
from planpact.cli.stored import as_option, find_run, is_unused, opened, records_of
from planpact.cli.waiting import print_waits
from planpact.documents.problems import shorten
from planpact.recovery.status import Wait, WaitReason
from planpact.runtime.clock import Clock
from planpact.runtime.queries import RunQueries
from planpact.runtime.results import Results
from planpact.stores.protocol import Backlog


@click.command("result")
@click.argument("execution_id", metavar="ID")
@click.option("--timeout", type=Timeout(), help="Give up after this long, such as 30s or 5m.")
@store_option
@json_option
def result(execution_id: str, timeout: timedelta | None, store: str | None, as_json: bool) -> None:
    """Wait for a run's end, whichever process has it, and tell it as `run` does.

    It never takes the run over. Exits 0 on success, 3 on partial, 1 on failure, and 4 if the run
    has not ended by the timeout.
    """
    summary = find_run(store, execution_id)
    name = summary.execution_id
    timeout_ms = None if timeout is None else timeout.total_seconds() * 1000
    if summary.set_aside and not summary.sealed:
        warn(f"warning: it is set aside until it is resumed or cancelled: {summary.set_aside}")
    with opened(store) as held:
        try:
            with suppress(TimeoutError):
                asyncio.run(Results(held).of(name, timeout_ms))
        except KeyboardInterrupt:
            sys.exit(EXIT_INTERRUPTED)
        status = asyncio.run(RunQueries(held).status(name))
        report = Report(records_of(held, summary), status)
    if as_json:
        print_json(report.result or status.to_dict())
    else:
        report.print()
        print_waits(status, as_option(store))
    sys.exit(EXIT_BY_OUTCOME[report.status] if report.result else EXIT_WAITING)


@click.command("waits")
@click.option(
    "--reason",
    "reasons",
    multiple=True,
    type=click.Choice(get_args(WaitReason)),
    help="Repeatable.",
)
@store_option
@json_option
def waits(reasons: tuple[str, ...], store: str | None, as_json: bool) -> None:
    """List every step that waits, the oldest run's first."""
    found: list[Wait] = []
    if not is_unused(store):
        with opened(store) as held:
            found = asyncio.run(RunQueries(held).waits(reasons[0] if len(reasons) == 1 else None))
    found = [each for each in found if not reasons or each.reason in reasons]
    if as_json:
        print_json({"waits": [asdict(each, recurse=False) for each in found]})
    elif not found:
        say("Nothing waits.")
    else:
        heading = ["EXECUTION", "STEP", "REASON", "ACTION OR SIGNAL", "UNTIL (UTC)", "MESSAGE"]
        click.echo("\n".join(table([heading, *map(_row, found)])))


def _row(wait: Wait) -> list[str]:
    about = shorten(wait.signal or wait.action, 40), moment(wait.expires_at)
    return [wait.execution_id, wait.step, wait.reason, *about, shorten(wait.message or "", 60)]


@click.command("backlog")
@click.option("--temporal", metavar="ADDRESS", help="Of the task queue on this Temporal server.")
@store_option
@json_option
def backlog(temporal: str | None, store: str | None, as_json: bool) -> None:
    """Tell how many runs wait for a worker, and for how long the first has."""
    found = Backlog(0, 0, 0, 0)
    if address := setting("temporal", temporal):
        found = backlog_on_temporal(address, store)
    elif not is_unused(store):
        with opened(store) as held:
            found = asyncio.run(held.backlog(int(Clock().now())))
    if as_json:
        print_json(asdict(found))
        return
    age = f", the oldest for {duration(found.oldest_due_ms)}" if found.due else ""
    rows = [
        ["due:", f"{found.due:,}{age}"],
        ["queued, of those:", f"{found.queued:,}"],
        ["set aside:", f"{found.set_aside:,}"],
    ]
    click.echo("\n".join(table(rows)))
