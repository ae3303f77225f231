"""One attempt in flight: in a task, on a thread or in a worker process, and how each is stopped."""

import asyncio
import contextvars
import inspect
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from planpact.actions.action import Action
from planpact.actions.context import Expiry, StepContext
from planpact.actions.outcomes import Failure, Output, Traces, classify
from planpact.documents.values import thaw
from planpact.driver.clock import Clock
from planpact.driver.line import RunLine
from planpact.driver.pool import Pool
from planpact.driver.supervision import supervised
from planpact.driver.threads import Threads
from planpact.generated.errors import ErrorCode
from planpact.plans.admission import Submission
from planpact.plans.checks import Registered
from planpact.plans.limits import Limits
from planpact.scheduler import messages

if TYPE_CHECKING:
    from planpact.driver.inner import InnerCalls

GRACE_S = 0.2
"""How long a handler has to clean up once it is told to stop."""
_FORCE_S = 0.02
STOPPED = Failure(ErrorCode.STEP_FAILED, "the attempt was stopped", traces=Traces(unanswered=True))


class Surroundings(NamedTuple):
    """What the attempts of one run share."""

    submission: Submission
    loop: asyncio.AbstractEventLoop
    clock: Clock
    variables: contextvars.Context
    pool: Pool
    threads: Threads
    actions: Registered
    limits: Limits
    limit_at: Callable[[], float]
    """When the run's own limit comes, or an ancestor's."""
    report: Callable[[messages.Input], None]
    began: Callable[[float, int, int], None]
    succeeded: Callable[[messages.AttemptEnded], None]
    depth: int = 0
    """Of calls that handlers make."""


class Attempt:
    """Once stopped, it reports AttemptEnded or AttemptAbandoned in bounded time."""

    __slots__ = (
        *("_action", "_around", "_began_at", "_command", "_ended", "_expiry", "_forced", "_grace"),
        *("_held", "_inner", "_line", "_payload", "_task", "launched"),
    )

    def __init__(
        self, command: messages.StartAttempt, action: Action, around: Surroundings
    ) -> None:
        self._command = command
        self._around = around
        self._action = action
        self._payload = command.payload.value
        self._expiry = Expiry(0, around.clock.source.monotonic)
        self._line: RunLine | None = None
        self._inner: InnerCalls | None = None
        self._held: Output | Failure | None = None
        """How its handler ended, while a call that it made still runs."""
        self.launched = self._forced = self._ended = False
        self._task: asyncio.Task[None] | None = None
        self._grace: asyncio.TimerHandle | None = None

    def launch(self) -> None:
        if self._expiry.stopped:
            return
        self.launched = True
        if self._command.payload.secrets and (failure := self._fill_in_secrets()):
            self._around.loop.call_soon(self._end, failure)
        elif self._action.runs_in == "thread":
            self._around.clock.source.waits_for(self._is_over)
            self._around.loop.call_soon(self._start_thread)
        else:
            self._start_task()

    def _is_over(self) -> bool:
        return self._ended or self._forced

    def _fill_in_secrets(self) -> Failure | None:
        """A failure says only where: any more could tell something of a secret."""
        self._payload = self._command.payload.filled(self._around.submission.secrets.values)
        for problem in self._action.payload_problems(self._payload):
            where = f"payload{problem.path}".replace("/", ".")
            message = f"once its secrets are filled in, {where} does not fit {self._action.name}"
            return Failure(ErrorCode.EXPRESSION_ERROR, message)
        return None

    def stop(self) -> None:
        if self._expiry.stopped or self._ended:
            return
        self._expiry.stopped = True
        if self._line:
            self._line.close()
        if self._inner:
            self._inner.stop()
        loop = self._around.loop
        if not self.launched:
            loop.call_soon(self._end, STOPPED)
            return
        if self._task:
            # Not at once: the task may be the caller, or may not have begun.
            loop.call_soon(self._interrupt)
        self._grace = loop.call_later(GRACE_S, self._force)

    def acknowledge(self, refusal: str | None) -> None:
        if self._line:
            self._line.acknowledge(refusal)

    def _inner_calls(self) -> "InnerCalls":
        from planpact.driver.inner import InnerCalls

        if self._inner is None:
            line, ends_at = cast(RunLine, self._line), self._began_at + self._command.timeout_ms
            self._inner = InnerCalls(self._command, self._around, line, ends_at, self._release)
        return self._inner

    def _release(self) -> None:
        if self._held:
            self._end(self._held)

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
            self._end(STOPPED)

    def _abandon(self) -> None:
        command = self._command
        self._around.report(messages.AttemptAbandoned(self._around.clock.now(), *command[:2]))

    def _begin(self) -> bool:
        """Starts the step's timeout. False if it is too late to call the handler."""
        command, around = self._command, self._around
        self._began_at = now = around.clock.now()
        around.began(now, command.step, command.attempt)
        return not self._expiry.stopped

    def _context(self) -> StepContext:
        """Once it has begun, for a handler that takes one."""
        command, around = self._command, self._around
        submission, ends_at = around.submission, self._began_at + command.timeout_ms
        self._expiry.at_s = around.clock.monotonic_s(min(ends_at, around.limit_at()))
        self._line = RunLine(command, around, self._inner_calls)
        return StepContext(
            submission.execution_id,
            command.address,
            command.attempt,
            command.key,
            submission.user_id,
            submission.environment,
            thaw(command.undo_data),
            self._expiry,
            submission.secrets,
            self._line,
        )

    def _end(self, outcome: Output | Failure, ended_at: float | None = None) -> None:
        if self._ended:
            return
        self._task = None
        if self._line:
            self._line.close()
        if (inner := self._inner) and inner.running:
            self._held = outcome
            inner.stop()
            return
        self._ended = True
        if self._expiry.heard and isinstance(outcome, Output):
            outcome = STOPPED
        if inner and inner.had_effect and isinstance(outcome, Failure):
            outcome = outcome._replace(traces=outcome.traces._replace(unanswered=True))
        if self._grace:
            self._grace.cancel()
        command, around = self._command, self._around
        now = around.clock.now()
        ending = messages.AttemptEnded(now, command.step, command.attempt, outcome, ended_at or now)
        around.succeeded(ending) if type(outcome) is Output else around.report(ending)

    def _judge(self, returned: object) -> tuple[Output | Failure, float]:
        """The time is taken first: checking an output does not count against its step."""
        action, around = self._action, self._around
        ended_at = around.clock.now()
        output = action.handler.output(returned, around.limits.max_output_bytes)
        return action.judge(output, around.submission.secrets), ended_at

    def _failure(self, error: BaseException) -> Failure:
        secrets = self._around.submission.secrets
        return secrets.mask_failure(classify(error, secrets.mask))

    # In a task.

    def _start_task(self, awaitable: Awaitable[Any] | None = None) -> None:
        # Each attempt sees the caller's context variables, and none that another step set.
        # The loop's task factory is passed by: an eager one would nest each step in the last.
        around = self._around
        variables = around.variables.copy()
        around.clock.source.waits_for(self._is_over, on_loop=True)
        self._task = asyncio.Task(self._run(awaitable), loop=around.loop, context=variables)

    async def _run(self, awaitable: Awaitable[Any] | None) -> None:
        """`awaitable` is what a plain handler returned."""
        handler = self._action.handler
        try:
            if self._action.runs_in == "process":
                outcome, ended_at = await self._in_worker()
            elif awaitable is None and not self._begin():
                outcome, ended_at = STOPPED, 0
            else:
                if awaitable is None:
                    step = self._context() if handler.takes_step else None
                    awaitable = handler.call(self._payload, step)
                outcome, ended_at = self._judge(await supervised(awaitable, self._is_forced))
        except GeneratorExit:  # The loop was closed under it.
            raise
        except BaseException as error:
            failure = self._failure(error)
            # Cancelled by someone else, it may have been in the middle of its effect.
            if isinstance(error, asyncio.CancelledError | KeyboardInterrupt):
                failure = failure._replace(traces=Traces(unanswered=True))
            self._end(failure)
            if isinstance(error, KeyboardInterrupt):
                raise
        else:
            self._end(outcome, ended_at)

    def _is_forced(self) -> bool:
        return self._forced

    # In a worker process.

    async def _in_worker(self) -> tuple[Output | Failure, float]:
        around, secrets = self._around, self._around.submission.secrets
        outcome = await around.pool.call(
            self._action,
            self._payload,
            secrets,
            around.limits.max_output_bytes,
            lambda: self._context() if self._begin() else None,
        )
        ended_at = around.clock.now()
        return self._action.judge(outcome or STOPPED, secrets), ended_at

    # On a thread.

    def _start_thread(self) -> None:
        if not self._begin():
            self._end(STOPPED)
            return
        context = self._context() if self._action.handler.takes_step else None
        run = self._around.variables.copy().run
        try:
            self._around.threads.run(partial(run, self._on_thread, context))
        except RuntimeError as error:
            self._end(Failure(ErrorCode.RESOURCE_EXHAUSTED, f"no thread could be started: {error}"))

    def _on_thread(self, context: StepContext | None) -> None:
        answer: tuple[Any, ...]
        try:
            returned = self._action.handler.call(self._payload, context)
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
            self._start_task(awaitable)
            return
        if inspect.iscoroutine(awaitable):
            awaitable.close()
        self._end(STOPPED)
