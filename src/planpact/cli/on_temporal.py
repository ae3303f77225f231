"""`planpact worker`, and `--temporal` for `run`, `resume` and `redrive`."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from planpact.cli import waiting
from planpact.cli.attending import Attendance, conclude, on_signal
from planpact.cli.context import supply_options
from planpact.cli.hosting import (
    actions_option,
    allowing_options,
    gather_actions,
    host_limits,
    workspace_option,
)
from planpact.cli.output import F, warn
from planpact.cli.settings import (
    WORKER_DEFAULTS,
    given_with_set,
    setting,
    sign_key_option,
    signing_key,
    store_option,
    table,
)
from planpact.cli.stored import as_option
from planpact.documents.reading import Document
from planpact.driver.blocking import run_blocking
from planpact.exceptions import UsageError
from planpact.recovery.status import ExecutionStatus

if TYPE_CHECKING:
    from planpact.temporal import TemporalExecutor, TemporalHandle

Begin = Callable[["TemporalExecutor"], Awaitable["TemporalHandle"]]

_OF_WORKERS = {
    "sources": "--actions",
    "workspace": "--workspace",
    "allow_command": "--allow-command",
    "allow_host": "--allow-host",
    "sign_key": "--sign-key",
    "secrets": "--secret",
    "environment": "--env",
}


def temporal_option(command: F) -> F:
    text = "The Temporal server, as HOST:PORT. Its workers run the plan."
    return click.option("--temporal", metavar="ADDRESS", help=text)(command)


def _check_extra() -> None:
    try:
        import planpact.temporal  # noqa: F401
    except ModuleNotFoundError as error:
        raise UsageError(str(error)) from None


def _place() -> dict[str, Any]:
    return {"namespace": setting("namespace") or None, "task_queue": setting("task_queue")}


def attend_on_temporal(
    address: str, begin: Begin, given: Mapping[str, Any], source: Document | None = None
) -> int:
    """Returns the exit status. A run that waits stays on Temporal, and needs no `resume`."""
    for option in (option for name, option in _OF_WORKERS.items() if given[name]):
        raise UsageError(f"with --temporal, {option} is for `planpact worker`")
    _check_extra()
    status, records = run_blocking(_attend(address, begin, given))
    sets = [it for each in given_with_set() if each[:6] != "store=" for it in ("--set", each)]
    how = Attendance(
        {}, as_option(given["store"]), ["--temporal", address, *sets], None, given["as_json"]
    )
    return conclude(status, records, how, source, "to follow it")


async def _attend(
    address: str, begin: Begin, given: Mapping[str, Any]
) -> tuple[ExecutionStatus, list[dict[str, Any]]]:
    from temporalio.runtime import Runtime, TelemetryConfig

    from planpact.temporal.client import TemporalExecutor, has_workers, interrupt

    # The SDK would print its own account of what our errors say.
    Runtime.set_default(
        Runtime(telemetry=TelemetryConfig(logging=None)), error_if_already_set=False
    )
    options = {"store": setting("store", given["store"]), "limits": host_limits(), **_place()}
    async with TemporalExecutor(address, **options) as executor:
        if not await has_workers(executor):
            warn(f"planpact: waiting for a worker on the task queue {options['task_queue']!r}")
        on_signal((signalled := asyncio.Event()).set)
        unless_signalled, put_off = partial(_unless, signalled), set[str]()
        if (handle := await unless_signalled(begin(executor))) is None:
            raise UsageError("stopped before a worker had taken it up")
        warn(f"planpact: execution {handle.id} is on Temporal")
        while status := await unless_signalled(handle.idle()):
            asked = (
                it for it in status.waiting if it.reason == "approval" and it.step not in put_off
            )
            if not waiting.can_ask() or (wait := next(asked, None)) is None:
                break
            if not await unless_signalled(waiting.ask(executor, status, wait, given["user"])):
                put_off.add(wait.step)
            if signalled.is_set():  # At a question, that only leaves it waiting.
                break
        else:
            await interrupt(handle)
            await handle.result()
            status = await executor.status(handle.id)
        return status, await executor.journal(handle.id)


async def _unless(signalled: asyncio.Event, work: Awaitable[Any]) -> Any:
    """Gives None, once `work` has cleaned up, if the signal comes first."""
    task, stopping = asyncio.ensure_future(work), asyncio.ensure_future(signalled.wait())
    await asyncio.wait([task, stopping], return_when="FIRST_COMPLETED")
    stopping.cancel()
    task.cancel()
    await asyncio.wait([task])
    return None if task.cancelled() else task.result()


@click.command("worker")
@temporal_option
@actions_option
@supply_options
@workspace_option
@allowing_options
@sign_key_option
@store_option
def worker(
    temporal: str | None,
    sources: tuple[str, ...],
    workspace: str | None,
    allow_command: tuple[str, ...],
    allow_host: tuple[str, ...],
    sign_key: str | None,
    store: str | None,
    **supplied: Any,
) -> None:
    """Serve actions to a Temporal server, until Ctrl-C or SIGTERM.

    Attempts in flight are then given time to end. A second signal ends it at once.
    """
    if not (address := setting("temporal", temporal)):
        raise UsageError("name the server, with --temporal HOST:PORT")
    _check_extra()
    from planpact.temporal import serve

    location, folder, key = (
        setting("store", store),
        setting("workspace", workspace),
        signing_key(sign_key),
    )
    lists = setting("allow_command", allow_command), setting("allow_host", allow_host)
    options = {
        "actions": gather_actions(sources, folder, *lists, location, key).actions,
        "store": location,
        "workspace": folder,
        "sign_key": key,
        "limits": host_limits(),
        "on_ready": lambda: warn(f"planpact: serving {setting('task_queue')!r} at {address}"),
    }
    options |= supplied | _place() | table("worker", WORKER_DEFAULTS)

    async def main() -> None:
        serving = asyncio.ensure_future(serve(address, **options))
        on_signal(serving.cancel)
        with suppress(asyncio.CancelledError):
            await serving

    run_blocking(main())
