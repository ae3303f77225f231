"""`planpact runs`."""

import asyncio
import json
import shlex
from typing import Any, get_args

import click
from attrs import asdict

from planpact.cli import exporting
from planpact.cli.ages import conclude_pruning, moment, pruning_options
from planpact.cli.output import duration, json_option, print_json, say, table, warn
from planpact.cli.report import Report
from planpact.cli.settings import store_option
from planpact.cli.stats import stats
from planpact.cli.stored import as_option, find_run, in_catalogue, is_unused, opened
from planpact.cli.waiting import print_waits
from planpact.documents.problems import shorten
from planpact.documents.values import MAX_DOCUMENT_BYTES
from planpact.driver.desk import Desk
from planpact.exceptions import UsageError
from planpact.recovery.history import History, read_family
from planpact.recovery.status import ExecutionStatus, StatusName
from planpact.recovery.undoing import undo_plan
from planpact.stores.protocol import Summary


@click.group("runs")
def command() -> None:
    """Look at stored runs. An ID may be cut short while it stays unique."""


for _each in exporting.export, exporting.index, exporting.report, stats:
    command.add_command(_each)


@command.command("list")
@click.option("--status", type=click.Choice(get_args(StatusName)))
@click.option("--limit", type=click.IntRange(1, 2**31), help="Only the newest this many.")
@store_option
@json_option
def list_runs(status: str | None, limit: int | None, store: str | None, as_json: bool) -> None:
    """List runs, the newest first."""
    runs = []
    if not is_unused(store):
        with opened(store) as held:
            runs = asyncio.run(Desk(held).listing(status))[:limit]
    if as_json:
        print_json({"runs": [_document(*each) for each in runs]})
    elif not runs:
        say("No runs.")
    else:
        heading = ["EXECUTION", "STARTED (UTC)", "STATUS", "STEPS", "TOOK", "PLAN", "ERROR"]
        click.echo("\n".join(table([heading, *(_row(*each) for each in runs)], status_column=2)))


@command.command("show")
@click.argument("execution_id", metavar="ID")
@store_option
@json_option
def show(execution_id: str, store: str | None, as_json: bool) -> None:
    """Tell what ran, what did not, and why."""
    summary = find_run(store, execution_id)
    with opened(store) as held:
        status = asyncio.run(Desk(held).status(summary.execution_id))
        history = History(summary.execution_id, asyncio.run(held.read(summary.execution_id)))
        has_rollback = history.rollback and asyncio.run(held.find(history.rollback))
    report = Report(history.records, status.status)
    if as_json:
        steps = {
            name: {"status": step.state, "attempts": step.attempts, "last_error": step.error}
            for name, step in report.steps.items()
        }
        details = {"steps": steps, "actions": report.actions, "result": report.result}
        print_json(_document(summary, status) | details)
        return
    user = report.opened["context"].get("user_id")
    say(f"{summary.name}, started {moment(summary.started_at)} UTC{f' by {user}' if user else ''}")
    say()
    report.print(max_rows=None)
    print_waits(status, as_option(store))
    if "redrives" in history.opened:
        say(f"it redrives {history.opened['redrives']}")
    if has_rollback:
        say(f"its rollback is execution {history.rollback}")
    if report.actions:
        say(f"actions: {', '.join(report.actions)}")
    if summary.plan_state:
        say(f"the plan is {summary.plan_state}")
    if report.result and not report.sealed:
        say("the journal has its result, but no seal")


@command.command("undo")
@click.argument("execution_id", metavar="ID")
@store_option
@json_option
def undo(execution_id: str, store: str | None, as_json: bool) -> None:
    """Print the plan that undoes a finished run. Nothing is run."""
    summary = find_run(store, execution_id)
    if not summary.sealed:
        raise UsageError(f"execution {summary.execution_id} has not ended")
    with opened(store) as held:
        histories = asyncio.run(read_family(held.read, summary.execution_id))
    plan = undo_plan(histories, again=True)
    for each in plan["metadata"]["not_undone"]:
        warn(f"warning: step {each['step']} is left out: {each['reason'].replace('_', ' ')}")
    if not plan["steps"]:
        raise UsageError(f"execution {summary.execution_id} has nothing that can be undone")
    if len(json.dumps(plan, indent=2)) > MAX_DOCUMENT_BYTES:
        warn("warning: this plan is too large for `run` to read; split its steps between files")
    if folder := histories[summary.execution_id].workspace:
        warn(f"run it with: --workspace {shlex.quote(folder)}")
    print_json(plan)


@command.command("prune")
@pruning_options
@store_option
@json_option
def prune(store: str | None, as_json: bool, **given: Any) -> None:
    """Remove the journals of old runs that have finished. An index then lists them as pruned.

    A run goes with its children, and only together with its predecessors and successors.
    """
    doomed = in_catalogue(store, lambda it: it.prune_runs(**given))
    if as_json:
        print_json({"applied": given["apply"], "runs": list(map(asdict, doomed))})
        return
    rows = [
        [it.execution_id, moment(it.completed_at), it.status, shorten(it.name or "", 40)]
        for it in doomed
    ]
    if rows:
        click.echo("\n".join(table([["EXECUTION", "ENDED (UTC)", "STATUS", "PLAN"], *rows], 2)))
    conclude_pruning(len(doomed), "run", given["apply"])


def _document(summary: Summary, status: ExecutionStatus) -> dict[str, Any]:
    internal = ("state", "root", "is_rollback")
    return {
        key: it for key, it in summary._asdict().items() if key not in internal
    } | status.to_dict()


def _row(run: Summary, status: ExecutionStatus) -> list[str]:
    return [
        run.execution_id,
        moment(run.started_at),
        status.status,
        f"{'?' if run.steps_executed is None else run.steps_executed}/{run.steps_total}",
        "" if run.completed_at is None else duration(run.completed_at - run.started_at),
        shorten(run.name or "", 40),
        run.error_code or "",
    ]
