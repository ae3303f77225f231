"""The scheduler of one run.

Each input first moves the clock, which fires whatever was due by then; so a result that comes late
finds its attempt already timed out. The input then becomes an event of a step's machine or of the
execution's. Last, the run settles: steps take their turns until one has to be waited for, and the
effects of the execution's transition are performed in order.
"""

import heapq
import math
from collections import deque
from typing import Literal

from planpact.actions.outcomes import describe
from planpact.generated import execution as machine
from planpact.generated import step as step_machine
from planpact.generated.contract import CONTRACT
from planpact.generated.errors import ErrorCode
from planpact.generated.execution import MACHINE, State
from planpact.generated.models import ErrorSeverity, ExecutionError
from planpact.plans.admission import Submission
from planpact.plans.errors import make_error
from planpact.plans.limits import Limits
from planpact.scheduler import messages
from planpact.scheduler.board import Board
from planpact.scheduler.lifecycle import ExecutorFault, Lifecycle
from planpact.scheduler.messages import Command, Input
from planpact.scheduler.outbox import Outbox
from planpact.scheduler.step_run import StepRun


class Scheduler:
    def __init__(self, submission: Submission, limits: Limits) -> None:
        self.state = MACHINE.initial
        self._submission = submission
        self._outbox = Outbox()
        self._board = board = Board(submission, limits, self._outbox)
        self.steps = [StepRun(index, board) for index in range(len(board.steps))]
        self._counters = MACHINE.initial_counters
        self._effects: Lifecycle | None = None
        self._agenda: deque[str] = deque()
        self._cause: machine.Event | None = None
        self._active: StepRun | None = None
        self._timer_at = math.inf
        self._sealed = False

    def handle(self, message: Input) -> list[Command]:
        """Raises only if a fault leaves no declared path, not even that of failure."""
        if self._sealed:
            return []
        try:
            self._apply(message)
            self._move_clock(message.at)
            self._settle()
        except Exception as fault:
            if self.state is not State.RUNNING:
                raise
            reason = f"a fault of the executor: {describe(fault)}"
            self._fire(machine.Faulted(error=make_error(ErrorCode.UNKNOWN_ERROR, reason)))
        self._arm_timer()
        return self._outbox.drain()

    def _apply(self, message: Input) -> None:
        self._move_clock(
            message.ended_at if isinstance(message, messages.AttemptEnded) else message.at
        )
        match message:
            case messages.AttemptBegan():
                if step := self._awaiting(message.step, message.attempt):
                    step.attempt_began()
            case messages.AttemptEnded():
                if step := self._awaiting(message.step, message.attempt):
                    step.attempt_ended(message.outcome)
            case messages.AttemptAbandoned():
                if step := self._awaiting(message.step, message.attempt):
                    step.attempt_abandoned()
            case messages.TimerFired():
                self._timer_at = math.inf
            case messages.Submitted():
                self._open(message)
            case messages.SlotGranted():
                self._fire(machine.Admitted())
            case messages.HostCancelled():
                error = self._run_error(ErrorCode.EXECUTION_HALTED, "the host cancelled the run")
                self._fire(machine.Cancelled(error=error))

    def _awaiting(self, index: int, attempt: int) -> StepRun | None:
        """The step, unless the input is a duplicate or is of an older attempt."""
        step = self.steps[index]
        return step if step.in_flight and step.attempts == attempt else None

    def _open(self, message: messages.Submitted) -> None:
        submission = self._submission
        self._board.submitted_at = message.at
        actions = {name: action.fingerprint for name, action in submission.actions.items()}
        fields = {**CONTRACT.opening_fields(), "actions": actions}
        self._outbox.record("opened", fields, submission.recorded)
        if submission.problems:
            self._fire(machine.Refused(error=submission.refusal()))
        else:
            self._fire(machine.Admitted() if message.has_slot else machine.Queued())

    def _move_clock(self, at: float) -> None:
        now = self._outbox.now = max(self._outbox.now, at)
        board = self._board
        if self.state not in (State.QUEUED, State.RUNNING):
            return
        out_of_time = now >= board.limit_at
        while board.timers and board.timers[0][0] <= now:
            due_at, index = heapq.heappop(board.timers)
            step = self.steps[index]
            # Past the run's limit an earlier timeout still counts, but no retry starts.
            if step.due_at == due_at and (
                step.state is step_machine.State.RUNNING or not out_of_time
            ):
                step.timer_fired()
        if out_of_time:
            self._settle()

    def _settle(self) -> None:
        board = self._board
        while self.state in (State.QUEUED, State.RUNNING):
            active = self._active if self._active and not self._active.ended else None
            if board.run_error:
                self._fire(machine.StepFailed(error=board.run_error))
            elif not board.unfinished:
                self._fire(machine.StepsEnded(succeeded=self._how_many_succeeded()))
            elif self._outbox.now >= board.limit_at:
                if active and active.state is step_machine.State.STOPPING:
                    break  # The step's timeout came first, and is judged first.
                self._fire(machine.LimitReached(error=self._limit_error(board)))
            elif active or self.state is State.QUEUED:
                break
            else:
                self._next_turn(board)
                continue
            if self.state not in MACHINE.outcomes:
                raise ExecutorFault("the run should have ended, and goes on")
        self._perform()

    def _next_turn(self, board: Board) -> None:
        index = board.take_ready()
        if index is None:
            raise ExecutorFault("steps remain, and none can start")
        needed = (self.steps[each] for each in board.dependencies[index])
        self._active = self.steps[index]
        self._active.take_turn(next((each.step.id for each in needed if not each.succeeded), None))

    def _how_many_succeeded(self) -> Literal["none", "some", "all"]:
        count = sum(step.succeeded for step in self.steps)
        return "all" if count == len(self.steps) else "some" if count else "none"

    def _limit_error(self, board: Board) -> ExecutionError:
        if board.timeout_comes_first:
            message = f"the run did not end within the plan's {board.timeout_ms} ms"
            return self._run_error(ErrorCode.PLAN_TIMEOUT, message)
        where = " in the admission queue" if self.state is State.QUEUED else ""
        return self._run_error(ErrorCode.DEADLINE_EXCEEDED, f"the deadline passed{where}")

    def _run_error(self, code: str, message: str) -> ExecutionError:
        active = self._active
        step_id = active.step.id if active and not active.ended else None
        return make_error(code, message, step_id=step_id, severity=ErrorSeverity.FATAL)

    def _fire(self, event: machine.Event) -> None:
        """Takes a transition, unless an effect fails before the result is persisted."""
        taken = MACHINE.step(self.state, self._counters, event)
        if taken is None:
            return
        before = self.state, self._counters, self._outbox.saved()
        transition, self._counters = taken
        self._outbox.record("transition", *MACHINE.describe(self.state, event, transition))
        self.state, self._cause = transition.target, event
        self._agenda = deque(transition.effects)
        effects = self._effects = Lifecycle(self._submission, self.steps, self._board)
        try:
            self._perform()
        except Exception:
            # Steps that a failure has cancelled cannot be taken back.
            if effects.result is None and self.state is not State.FAILURE:
                self.state, self._counters, saved = before
                self._outbox.restore(saved)
            raise

    def _perform(self) -> None:
        effects, outcome = self._effects, MACHINE.outcomes.get(self.state)
        if effects is None or self._sealed:
            return
        while self._agenda:
            if not all(step.ended for step in effects.halting):
                return
            name = self._agenda.popleft()
            handled: machine.Effects = effects
            facts = getattr(handled, MACHINE.methods[name])(self._cause)
            if outcome:
                self._outbox.record("action", {"action": name}, facts)
        if outcome:
            result = effects.result
            if result is None or not effects.returning or result.status != outcome:
                raise ExecutorFault(f"the path to {self.state} returns no {outcome} result")
            self._outbox.record("seal", {"status": outcome})
            self._outbox.send_once_committed(messages.Finish(result))
            self._sealed = True

    def _arm_timer(self) -> None:
        """One timer serves the run. It is only ever brought forward, and may fire for nothing."""
        board = self._board
        if self.state in MACHINE.outcomes:
            return
        timers = board.timers
        while timers and self.steps[timers[0][1]].due_at != timers[0][0]:
            heapq.heappop(timers)
        due_at = timers[0][0] if timers else board.limit_at
        if due_at < self._timer_at and self._outbox.now < board.limit_at:
            self._timer_at = due_at
            self._outbox.send(messages.SetTimer(due_at))
