"""Seeing a run through from the command line, whether it is new, resumed or redriven."""

import asyncio
import shlex
import signal
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple

from planpact.cli import waiting
from planpact.cli.output import EXIT_BY_OUTCOME, EXIT_WAITING, print_json, say, warn
from planpact.cli.progress import Display, progress
from planpact.cli.report import Report
from planpact.documents.reading import Document
from planpact.driver.blocking import run_blocking
from planpact.driver.handle import ExecutionHandle, root_of
from planpact.exceptions import StoreError
from planpact.executor import PlanExecutor
from planpact.recovery.status import ExecutionStatus

_SIGNALS = signal.SIGINT, signal.SIGTERM

Begin = Callable[[PlanExecutor], Awaitable[ExecutionHandle]]


class Attendance(NamedTuple):
    executor_options: dict[str, Any]
    store_option: Sequence[str]
    other_options: Sequence[str]
    """What a `resume` must be given again."""
    user: str | None
    as_json: bool


def attend(begin: Begin, plan: Any, how: Attendance, source: Document | None = None) -> int:
    """Returns the exit status."""
    with (
        progress(plan) as display,
        PlanExecutor(listeners=[display.listener], **how.executor_options) as executor,
    ):
        try:
            status, records = run_blocking(_Attendant(executor, display, how).attend(begin))
        except StoreError as error:
            for step_id, step in error.steps.items():
                warn(f"before the store failed, step {step_id} was: {step.status}")
            raise
    return conclude(status, records, how, source)


def on_signal(callback: Callable[[], object]) -> None:
    """On the running loop. A second signal ends the process, for when a handler blocks that."""
    loop = asyncio.get_running_loop()

    def handle(number: int, frame: object) -> None:
        for each in _SIGNALS:
            signal.signal(each, signal.SIG_DFL)
        if not loop.is_closed():
            loop.call_soon_threadsafe(callback)

    for number in _SIGNALS:
        signal.signal(number, handle)


def conclude(
    status: ExecutionStatus,
    records: list[dict[str, Any]],
    how: Attendance,
    source: Document | None,
    lead: str = "then",
) -> int:
    report = Report(records, status.status)
    if how.as_json:
        print_json(report.result or status.to_dict())
    else:
        report.print(source)
    if report.result:
        return EXIT_BY_OUTCOME[report.status]
    if not how.as_json:
        waiting.print_waits(status, how.store_option)
        say()
        options = shlex.join([status.execution_id, *how.store_option, *how.other_options])
        say(f"{lead}: planpact resume {options}")
    return EXIT_WAITING


class _Attendant:
    """Ctrl-C and SIGTERM cancel the run. At a question, they only leave it waiting."""

    def __init__(self, executor: PlanExecutor, display: Display, how: Attendance) -> None:
        self._executor, self._display, self._how = executor, display, how
        self._handle: ExecutionHandle | None = None
        self._asking: asyncio.Future[bool] | None = None
        self._signalled = False

    async def attend(self, begin: Begin) -> tuple[ExecutionStatus, list[dict[str, Any]]]:
        on_signal(self._stop)
        self._handle = handle = await begin(self._executor)
        if self._signalled:
            self._stop()
        status = await self._idle(handle)
        if status.status == "waiting":
            root_of(handle).leave()
            return status, await self._executor.journal(handle.id)
        # The refusal of a malformed execution id has no journal.
        unstored = [{"kind": "result", "body": {"result": (await handle.result()).to_dict()}}]
        return status, await self._executor.journal(handle.id) or unstored

    async def _idle(self, handle: ExecutionHandle) -> ExecutionStatus:
        put_off: set[str] = set()
        while (status := await handle.idle()).status == "waiting" and waiting.can_ask():
            open_ = (
                it for it in status.waiting if it.reason == "approval" and it.step not in put_off
            )
            if self._signalled or (wait := next(open_, None)) is None:
                break
            await root_of(handle).family.host.listeners.hand_over()
            self._display.clear()
            asking = asyncio.ensure_future(
                waiting.ask(self._executor, status, wait, self._how.user)
            )
            self._asking = asking
            either: list[asyncio.Future[Any]] = [asking, root_of(handle).execution.ending]
            await asyncio.wait(either, return_when="FIRST_COMPLETED")
            self._asking = None
            if asking.cancel() or asking.cancelled() or not asking.result():
                put_off.add(wait.step)
        return status

    def _stop(self) -> None:
        self._signalled = True
        if self._asking:
            self._asking.cancel()
        elif self._handle:
            root_of(self._handle).interrupt()
