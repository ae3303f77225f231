"""`planpact runs`."""

import json
import sys
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from planpact.cli.output import duration, json_option, print_json, say, table, warn
from planpact.cli.report import Report
from planpact.cli.settings import setting, store_option
from planpact.documents.problems import shorten
from planpact.exceptions import StoreError, UsageError
from planpact.stores.database import Database
from planpact.stores.protocol import Summary


@click.group("runs")
def command() -> None:
    """Look at stored runs. An ID may be cut short while it stays unique."""


@command.command("list")
@click.option("--status", type=click.Choice(["success", "partial", "failure", "unfinished"]))
@click.option("--limit", type=click.IntRange(1, 2**31), help="Only the newest this many.")
@store_option
@json_option
def list_runs(status: str | None, limit: int | None, store: str | None, as_json: bool) -> None:
    """List runs, the newest first."""
    summaries = []
    # A folder where nothing has run yet has no runs; a store that was named must be there.
    if store or Path(setting("store")).exists():
        with _open(store) as database:
            summaries = database.summaries(status=status, limit=limit or -1)
    if as_json:
        print_json({"runs": [_document(each) for each in summaries]})
    elif not summaries:
        say("No runs.")
    else:
        heading = ["EXECUTION", "STARTED (UTC)", "STATUS", "STEPS", "TOOK", "PLAN", "ERROR"]
        click.echo("\n".join(table([heading, *map(_row, summaries)], status_column=2)))


@command.command("show")
@click.argument("execution_id", metavar="ID")
@store_option
@json_option
def show(execution_id: str, store: str | None, as_json: bool) -> None:
    """Tell what ran, what did not, and why."""
    with _open(store) as database:
        summary = _find(database, execution_id)
        try:
            report = Report(each.to_dict() for each in database.records(summary.execution_id))
        except (json.JSONDecodeError, KeyError, TypeError) as error:
            raise StoreError(
                f"the journal of {summary.execution_id} is damaged: {error!r}"
            ) from None
    if as_json:
        steps = {
            name: {"status": step.state, "attempts": step.attempts, "last_error": step.error}
            for name, step in report.steps.items()
        }
        details = {"steps": steps, "actions": report.actions, "result": report.result}
        print_json(_document(summary) | details)
        return
    user = report.opened["context"].get("user_id")
    say(f"{summary.name}, started {_time(summary.started_at)} UTC{f' by {user}' if user else ''}")
    say()
    report.print(max_rows=None)
    if report.actions:
        say(f"actions: {', '.join(report.actions)}")
    if summary.plan_state:
        say(f"the plan is {summary.plan_state}")
    if report.result and not report.sealed:
        say("the journal has its result, but no seal")


@command.command("export")
@click.argument("execution_id", metavar="ID")
@store_option
def export(execution_id: str, store: str | None) -> None:
    """Print a journal as JSON Lines, a record a line."""
    with _open(store) as database:
        summary = _find(database, execution_id)
        for record in database.records(summary.execution_id):
            sys.stdout.buffer.write(f"{record.line()}\n".encode())
        sys.stdout.buffer.flush()
    if not summary.sealed:
        warn("planpact: this journal is not sealed: the run is under way, or its process died")


def _open(store: str | None) -> closing[Database]:
    return closing(Database(Path(setting("store", store))))


def _find(database: Database, prefix: str) -> Summary:
    found = database.summaries(prefix=prefix, limit=2) if prefix.isascii() else []
    if len(found) != 1:
        how_many = "several runs have" if found else "no run in the store has"
        raise UsageError(f"{how_many} an id that starts with {prefix!r}; see `planpact runs list`")
    return found[0]


def _document(summary: Summary) -> dict[str, Any]:
    return summary._asdict() | {"status": summary.status or "unfinished"}


def _time(at: int) -> str:
    return f"{datetime.fromtimestamp(at / 1000, UTC):%Y-%m-%d %H:%M:%S}"


def _row(run: Summary) -> list[str]:
    return [
        run.execution_id,
        _time(run.started_at),
        run.status or "unfinished",
        f"{'?' if run.steps_executed is None else run.steps_executed}/{run.steps_total}",
        "" if run.completed_at is None else duration(run.completed_at - run.started_at),
        shorten(run.name or "", 40),
        run.error_code or "",
    ]
