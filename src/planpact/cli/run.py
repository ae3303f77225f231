"""`planpact run`."""

import asyncio
import signal
import sys
from typing import Any

import click
from attrs import evolve

from planpact.actions.registry import registered
from planpact.cli.context import context_options, new_context
from planpact.cli.dry_run import show_dry_run
from planpact.cli.inputs import actions_option, gather_actions, read_plan, workspace_option
from planpact.cli.output import EXIT_BY_OUTCOME, json_option, print_json, reserve_stdout, warn
from planpact.cli.progress import progress
from planpact.cli.report import Report
from planpact.cli.settings import setting, store_option
from planpact.driver.blocking import run_blocking
from planpact.exceptions import StoreError, UsageError
from planpact.executor import PlanExecutor
from planpact.plans.checks import PlanCheck
from planpact.plans.context import ExecutionContext
from planpact.plans.files import PlanFiles
from planpact.plans.limits import as_limits
from planpact.plans.validation import warnings

_SIGNALS = signal.SIGINT, signal.SIGTERM


@click.command("run")
@click.argument("plan")
@actions_option
@context_options
@click.option("--execution-id", metavar="UUID", help="The default is a new one.")
@workspace_option
@click.option(
    "--allow-command",
    multiple=True,
    metavar="COMMAND",
    help="Lets process.run start it. Repeatable.",
)
@click.option("--dry-run", is_flag=True, help="Show what would run. Run and store nothing.")
@store_option
@json_option
def command(
    plan: str,
    sources: tuple[str, ...],
    execution_id: str | None,
    workspace: str | None,
    allow_command: tuple[str, ...],
    dry_run: bool,
    store: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Run PLAN, a JSON or YAML file, or - for standard input.

    Exits 0 on success, 3 on partial, and 1 on failure, a refused plan included.
    """
    if as_json:
        reserve_stdout()
    if plan == given["inputs_file"] == "-":
        raise UsageError("standard input can hold the plan or the inputs, but not both")
    document = read_plan(plan)
    location, folder = setting("store", store), setting("workspace", workspace)
    limits = as_limits(setting("limits"))
    actions = gather_actions(sources, folder, setting("allow_command", allow_command), location)
    context = new_context(document.value, **given)
    if execution_id is not None:
        context = evolve(context, execution_id=execution_id)
    check = PlanCheck(document.value, limits.max_steps)
    for warning in document.locate(warnings(check, registered(actions), limits, PlanFiles(folder))):
        warn(f"{warning} [{warning.code}]")
    if dry_run:
        sys.exit(show_dry_run(document, context, registered(actions), limits, as_json))
    with (
        progress(document.value) as listener,
        PlanExecutor(
            actions=actions, store=location, listeners=[listener], limits=limits, workspace=folder
        ) as executor,
    ):
        try:
            report = Report(run_blocking(_journal_of_run(executor, context)))
        except StoreError as error:
            for step_id, step in error.steps.items():
                warn(f"before the store failed, step {step_id} was: {step.status}")
            raise
    if as_json:
        print_json(report.result)
    else:
        report.print(document)
    sys.exit(EXIT_BY_OUTCOME[report.status])


async def _journal_of_run(
    executor: PlanExecutor, context: ExecutionContext
) -> list[dict[str, Any]]:
    """Ctrl-C and SIGTERM cancel the run, which is then a failure like any other."""
    task = asyncio.ensure_future(executor.execute_plan(context))

    def stop(number: int, frame: object) -> None:
        # A second signal ends the process, for when a handler is blocking the event loop.
        for each in _SIGNALS:
            signal.signal(each, signal.SIG_DFL)
        if not task.done():
            task.get_loop().call_soon_threadsafe(task.cancel)

    for number in _SIGNALS:
        signal.signal(number, stop)
    unstored = []
    try:
        result = await task
        # The refusal of a malformed execution id has no journal.
        unstored = [{"kind": "result", "body": {"result": result.to_dict()}}]
    except asyncio.CancelledError as cancellation:
        if cancellation.__cause__:
            raise cancellation.__cause__ from None
    return await executor.journal(context.execution_id) or unstored
