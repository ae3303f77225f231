"""`planpact run`, `resume` and `redrive`."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click
from attrs import evolve

from planpact.actions.registry import registered
from planpact.cli.attending import Attendance, attend
from planpact.cli.context import context_options, new_context, read_inputs
from planpact.cli.dry_run import show_dry_run
from planpact.cli.hosting import (
    actions_option,
    allowing_options,
    executor_options,
    workspace_option,
)
from planpact.cli.inputs import read_plan
from planpact.cli.on_temporal import attend_on_temporal, temporal_option
from planpact.cli.output import F, json_option, reserve_stdout, warn
from planpact.cli.settings import (
    given_with_set,
    setting,
    sign_key_option,
    store_option,
)
from planpact.cli.stored import as_option, find_run, opened
from planpact.documents.reading import Document
from planpact.documents.values import same_value
from planpact.driver.handle import ExecutionHandle
from planpact.exceptions import UsageError
from planpact.executor import PlanExecutor
from planpact.plans.checks import PlanCheck
from planpact.plans.files import PlanFiles
from planpact.plans.validation import warnings
from planpact.recovery.history import History

if TYPE_CHECKING:
    from planpact.temporal import TemporalExecutor, TemporalHandle

_OF_THE_CONTEXT = "inputs", "inputs_file", "secrets", "environment", "user"
_OF_THE_HOST = "sources", "workspace", "allow_command", "allow_host", "store", "sign_key"
_OPTIONS: tuple[Callable[[Any], Any], ...] = (
    actions_option,
    context_options,
    workspace_option,
    allowing_options,
    temporal_option,
    sign_key_option,
    store_option,
    json_option,
)
execution_id_option = click.option(
    "--execution-id", metavar="UUID", help="The default is a new one."
)
dry_run_option = click.option(
    "--dry-run", is_flag=True, help="Show what would run. Run and store nothing."
)


def run_options(command: F) -> F:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def _attendance(given: dict[str, Any], history: History | None = None) -> Attendance:
    """Takes its options out of `given`, and leaves those of the context."""
    hosting = {name: given.pop(name) for name in _OF_THE_HOST}
    if as_json := given.pop("as_json"):
        reserve_stdout()
    workspace, key = hosting["workspace"], hosting["sign_key"]
    again = {
        "--actions": hosting["sources"],
        "--workspace": [workspace] if workspace else [],
        "--allow-command": hosting["allow_command"],
        "--allow-host": hosting["allow_host"],
        "--set": [each for each in given_with_set() if not each.startswith("store=")],
        "--sign-key": [key] if key else [],
        "--secret": given["secrets"],
        "--env": [f"{key}=VALUE" for key in given["environment"]],
    }
    if history and workspace is None:
        hosting["workspace"] = history.workspace
    return Attendance(
        executor_options(**hosting),
        as_option(hosting["store"]),
        [word for option, values in again.items() for value in values for word in (option, value)],
        given["user"],
        as_json,
    )


def _stored(store: str | None, prefix: str) -> History:
    name = find_run(store, prefix).execution_id
    with opened(store) as held:
        return History(name, asyncio.run(held.read(name)))


@click.command("run")
@click.argument("plan")
@run_options
@execution_id_option
@dry_run_option
def run(plan: str, execution_id: str | None, dry_run: bool, **given: Any) -> None:
    """Run PLAN, a JSON or YAML file, or - for standard input.

    Exits 0 on success, 3 on partial, 1 on failure, a refused plan included, and 4 if it waits for a
    person. On a terminal it asks for approvals.
    """
    if plan == given["inputs_file"] == "-":
        raise UsageError("standard input can hold the plan or the inputs, but not both")
    run_document(read_plan(plan), execution_id, dry_run, given)


def run_shipped(
    path: Path, inputs: dict[str, Any], budget: float | None, /, **options: Any
) -> NoReturn:
    """As `run` would, with its other options left out."""
    given = {**run.make_context("run", [str(path)]).params, **options}
    for name in "plan", "execution_id", "dry_run":
        del given[name]
    document = read_plan(str(path))
    if budget is not None:
        document = evolve(document, value=document.value | {"budget": budget})
    run_document(document, None, False, given, inputs=inputs)


def run_document(
    document: Document,
    execution_id: str | None,
    dry_run: bool,
    given: dict[str, Any],
    before: Callable[[PlanExecutor, str], Awaitable[object]] | None = None,
    inputs: dict[str, Any] | None = None,
) -> NoReturn:
    """`before` is given the execution's id, once all else has been read."""
    address = setting("temporal", given.pop("temporal"))
    context = new_context(document.value, **{name: given[name] for name in _OF_THE_CONTEXT})
    if inputs is not None:
        context = evolve(context, inputs=inputs)
    if execution_id is not None:
        context = evolve(context, execution_id=execution_id)
    if address and not dry_run:

        async def submit(executor: "TemporalExecutor") -> "TemporalHandle":
            if before:
                await before(executor._local, context.execution_id)
            return await executor.start(document.value, context)

        sys.exit(attend_on_temporal(address, submit, given, document))
    how = _attendance(given)
    actions, limits = registered(how.executor_options["actions"]), how.executor_options["limits"]
    check, files = (
        PlanCheck(document.value, limits.max_steps),
        PlanFiles(how.executor_options["workspace"]),
    )
    for warning in document.locate(warnings(check, actions, limits, files)):
        warn(f"{warning} [{warning.code}]")
    if dry_run:
        sys.exit(show_dry_run(document, context, actions, limits, how.as_json))

    async def start(executor: PlanExecutor) -> ExecutionHandle:
        if before:
            await before(executor, context.execution_id)
        return await executor.start(document.value, context)

    sys.exit(attend(start, document.value, how, document))


@click.command("resume")
@click.argument("execution_id", metavar="ID")
@run_options
def resume(execution_id: str, **given: Any) -> None:
    """Go on with a run whose process died or left. It ends as `run` does.

    Give its actions, environment and secrets again.
    """
    history = _stored(given["store"], execution_id)
    held = history.context.get("inputs", {})
    for key, value in read_inputs(history.plan, given["inputs"], given["inputs_file"]).items():
        if key not in held or not same_value(held[key], value):
            raise UsageError(f"a resumed run keeps its inputs, and {key!r} differs")
    if history.sealed:
        warn("planpact: this run has already ended")
    if address := setting("temporal", given.pop("temporal")):
        sys.exit(attend_on_temporal(address, lambda it: it.resume(history.id), given))
    how = _attendance(given, history)
    again = {name: given[name] for name in ("environment", "secrets")}
    sys.exit(attend(lambda it: it.resume(history.id, **again), history.plan, how))


@click.command("redrive")
@click.argument("predecessor", metavar="ID")
@run_options
@execution_id_option
def redrive(predecessor: str, execution_id: str | None, **given: Any) -> None:
    """Run again what did not succeed in a finished run, as a new execution. It ends as `run` does.

    Give its actions, environment and secrets again. Inputs go over the first run's.
    """
    history = _stored(given["store"], predecessor)
    again: dict[str, Any] = {
        "inputs": read_inputs(history.plan, given["inputs"], given["inputs_file"]),
        "user_id": given["user"],
        "successor_id": execution_id,
    }
    if address := setting("temporal", given.pop("temporal")):
        sys.exit(attend_on_temporal(address, lambda it: it.redrive(history.id, **again), given))
    how = _attendance(given, history)
    again |= {name: given[name] for name in ("environment", "secrets")}
    sys.exit(attend(lambda it: it.redrive(history.id, **again), history.plan, how))
