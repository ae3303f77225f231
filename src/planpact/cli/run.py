"""`planpact run`."""

import asyncio
import signal
import sys
from typing import Any

import click
from attrs import evolve

from planpact.cli.inputs import actions_option, gather_actions, read_plan
from planpact.cli.output import EXIT_BY_OUTCOME, json_option, print_json, reserve_stdout, warn
from planpact.cli.progress import progress
from planpact.cli.report import Report
from planpact.cli.settings import setting, store_option
from planpact.driver.blocking import run_blocking
from planpact.exceptions import StoreError
from planpact.executor import PlanExecutor
from planpact.plans.context import ExecutionContext

_SIGNALS = signal.SIGINT, signal.SIGTERM


def _pairs(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    # The text is not echoed: it may be a secret.
    if not all("=" in pair[1:] for pair in given):
        raise click.BadParameter("write each as KEY=VALUE")
    return dict(pair.split("=", 1) for pair in given)


@click.command("run")
@click.argument("plan")
@actions_option
@click.option(
    "--env",
    "environment",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_pairs,
    help="An entry of the context's environment. Only its key is stored. Repeatable.",
)
@click.option("--execution-id", metavar="UUID", help="The default is a new one.")
@click.option("--user", metavar="NAME", help="Who asks for the run, for the journal.")
@click.option("--workspace", metavar="DIR", help="The folder that plans may touch. [default: .]")
@click.option(
    "--allow-command",
    multiple=True,
    metavar="COMMAND",
    help="Lets process.run start it. Repeatable.",
)
@store_option
@json_option
def command(
    plan: str,
    sources: tuple[str, ...],
    environment: dict[str, str],
    execution_id: str | None,
    user: str | None,
    workspace: str | None,
    allow_command: tuple[str, ...],
    store: str | None,
    as_json: bool,
) -> None:
    """Run PLAN, a JSON or YAML file, or - for standard input.

    Exits 0 on success, 3 on partial, and 1 on failure, a refused plan included.
    """
    if as_json:
        reserve_stdout()
    document = read_plan(plan)
    location = setting("store", store)
    actions = gather_actions(
        sources, setting("workspace", workspace), setting("allow_command", allow_command), location
    )
    context = ExecutionContext.new(document.value, environment=environment, user_id=user)
    if execution_id is not None:
        context = evolve(context, execution_id=execution_id)
    with (
        progress(document.value) as listener,
        PlanExecutor(actions=actions, store=location, listeners=[listener]) as executor,
    ):
        problems = executor.validate(document.value)
        for warning in document.locate(each for each in problems if each.severity == "warn"):
            warn(warning)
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
