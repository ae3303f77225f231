"""One attempt in flight: in a task, on a thread or in a worker process, and how each is stopped."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, NamedTuple

from planpact.actions.action import Action
from planpact.actions.context import Expiry, StepContext
from planpact.actions.outcomes import Failure, Output, Traces, classify
from planpact.documents.values import thaw
from planpact.driver.clock import Clock
from planpact.driver.line import RunLine
from planpact.driver.pool import Pool
from planpact.driver.supervision import supervised
from planpact.generated.errors import ErrorCode
from planpact.plans.admission import Submission
from planpact.scheduler import messages

GRACE_S = 0.2
"""How long a handler has to clean up once it is told to stop."""
_FORCE_S = 0.02
_STOPPED = Failure(ErrorCode.STEP_FAILED, "the attempt was stopped", traces=Traces(unanswered=True))


class Surroundings(NamedTuple):
    """What the attempts of one run share."""

    submission: Submission
    loop: asyncio.AbstractEventLoop
    clock: Clock
    variables: contextvars.Context
    pool: Pool
    max_output_bytes: int
    limit_at: Callable[[], float]
    """When the run's own limit comes, or an ancestor's."""


class Attempt:
    """Once stopped, it reports AttemptEnded or AttemptAbandoned in bounded time."""

    def __init__(
        self,
        command: messages.StartAttempt,
        action: Action,
        around: Surroundings,
        report: Callable[[messages.Input], None],
    ) -> None:
        self._command = command
        self._around = around
        self._report = report
        self._action = action
        self._secrets = around.submission.secrets
        self._payload = command.payload.filled(self._secrets.values)
        self._expiry = Expiry(0)
        self._line = RunLine(
            command, around.loop, around.clock, self._secrets, around.max_output_bytes, report
        )
        self.launched = self._forced = self._ended = False
        self._task: asyncio.Task[None] | None = None
        self._grace: asyncio.TimerHandle | None = None

    def launch(self) -> None:
        if self._expiry.stopped:
            return
        self.launched = True
        if self._command.payload.secrets and (failure := self._misfit_of_secrets()):
            self._around.loop.call_soon(self._end, failure)
        elif self._action.runs_in == "thread":
            self._around.loop.call_soon(self._start_thread)
        else:
            self._start_task(
                self._in_worker if self._action.runs_in == "process" else self._in_task
            )

    def _misfit_of_secrets(self) -> Failure | None:
        """It says only where: any more could tell something of a secret."""
        for problem in self._action.payload_problems(self._payload):
            where = f"payload{problem.path}".replace("/", ".")
            message = f"once its secrets are filled in, {where} does not fit {self._action.name}"
            return Failure(ErrorCode.EXPRESSION_ERROR, message)
        return None

    def stop(self) -> None:
        if self._expiry.stopped or self._ended:
            return
        self._expiry.stopped = True
        self._line.close()
        loop = self._around.loop
        if not self.launched:
            loop.call_soon(self._end, _STOPPED)
            return
        if self._task:
            # Not at once: the task may be the caller, or may not have begun.
            loop.call_soon(self._interrupt)
        self._grace = loop.call_later(GRACE_S, self._force)

    def acknowledge(self) -> None:
        self._line.acknowledge()

    def _interrupt(self) -> None:
        if self._task and self._task.cancel():
            self._expiry.heard = True

    def _force(self) -> None:
        self._forced = True
        if self._task is None:
            self._abandon()
        elif self._task.cancel():
            self._grace = self._around.loop.call_later(_FORCE_S, self._abandon)
        else:  # Someone else cancelled it before it began.
            self._end(_STOPPED)

    def _abandon(self) -> None:
        command = self._command
        self._report(messages.AttemptAbandoned(self._around.clock.now(), *command[:2]))

    def _begin(self) -> StepContext | None:
        """Starts the step's timeout. None if it is too late to call the handler."""
        command, around = self._command, self._around
        now = around.clock.now()
        self._expiry.at_s = around.clock.monotonic_s(
            min(now + command.timeout_ms, around.limit_at())
        )
        self._report(messages.AttemptBegan(now, command.step, command.attempt))
        if self._expiry.stopped:
            return None
        submission = around.submission
        return StepContext(
            submission.execution_id,
            command.address,
            command.attempt,
            command.key,
            submission.environment,
            thaw(command.undo_data),
            self._expiry,
            self._secrets,
            self._line,
        )

    def _end(self, outcome: Output | Failure, ended_at: float | None = None) -> None:
        if self._ended:
            return
        self._ended = True
        self._task = None
        self._line.close()
        if isinstance(outcome, Output) and self._expiry.heard:
            outcome = _STOPPED
        if self._grace:
            self._grace.cancel()
        now, command = self._around.clock.now(), self._command
        self._report(
            messages.AttemptEnded(now, command.step, command.attempt, outcome, ended_at or now)
        )

    def _judge(self, returned: object) -> tuple[Output | Failure, float]:
        """The time is taken first: checking an output does not count against its step."""
        ended_at = self._around.clock.now()
        output = self._action.handler.output(returned, self._around.max_output_bytes)
        return self._action.judge(output, self._secrets), ended_at

    def _failure(self, error: BaseException) -> Failure:
        return self._secrets.mask_failure(classify(error, self._secrets.mask))

    # In a task.

    def _start_task(self, work: Callable[[], Awaitable[tuple[Output | Failure, float]]]) -> None:
        async def run() -> None:
            try:
                ending = await work()
            except GeneratorExit:  # The loop was closed under it.
                raise
            except BaseException as error:
                # Cancelled by someone else, it may have been in the middle of its effect.
                unanswered = isinstance(error, asyncio.CancelledError | KeyboardInterrupt)
                self._end(self._failure(error)._replace(traces=Traces(unanswered=unanswered)))
                if isinstance(error, KeyboardInterrupt):
                    raise
            else:
                self._end(*ending)

        # Each attempt sees the caller's context variables, and none that another step set.
        # The loop's task factory is passed by: an eager one would nest each step in the last.
        variables = self._around.variables.copy()
        self._task = asyncio.Task(run(), loop=self._around.loop, context=variables)

    async def _in_task(self) -> tuple[Output | Failure, float]:
        if context := self._begin():
            return await self._awaited(self._action.handler.bind(self._payload, context)())
        return _STOPPED, 0

    async def _awaited(self, awaitable: Awaitable[Any]) -> tuple[Output | Failure, float]:
        return self._judge(await supervised(awaitable, lambda: self._forced))

    # In a worker process.

    async def _in_worker(self) -> tuple[Output | Failure, float]:
        around = self._around
        outcome = await around.pool.call(
            self._action, self._payload, self._secrets, around.max_output_bytes, self._begin
        )
        ended_at = around.clock.now()
        return self._action.judge(outcome or _STOPPED, self._secrets), ended_at

    # On a thread. It is a daemon, so one that hangs does not keep the interpreter from exiting.

    def _start_thread(self) -> None:
        context = self._begin()
        if context is None:
            self._end(_STOPPED)
            return
        run = self._around.variables.copy().run
        name = f"planpact-step-{self._command.address}"
        try:
            threading.Thread(
                target=run, args=(self._on_thread, context), name=name, daemon=True
            ).start()
        except RuntimeError as error:
            self._end(Failure(ErrorCode.RESOURCE_EXHAUSTED, f"no thread could be started: {error}"))

    def _on_thread(self, context: StepContext) -> None:
        answer: tuple[Any, ...]
        try:
            returned = self._action.handler.bind(self._payload, context)()
            if inspect.isawaitable(returned):  # A plain wrapper around an async function.
                answer = self._continue_in_task, returned
            else:
                answer = self._end, *self._judge(returned)
        except BaseException as error:
            answer = self._end, self._failure(error), self._around.clock.now()
        with suppress(RuntimeError):  # The loop has closed: the attempt was abandoned long ago.
            self._around.loop.call_soon_threadsafe(*answer)

    def _continue_in_task(self, awaitable: Awaitable[Any]) -> None:
        if not self._expiry.stopped:
            self._start_task(lambda: self._awaited(awaitable))
            return
        if inspect.iscoroutine(awaitable):
            awaitable.close()
        self._end(_STOPPED)
