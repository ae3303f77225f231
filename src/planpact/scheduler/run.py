"""The scheduler of one run.

Each input first moves the clock, which fires whatever was due by then; so a result that comes late
finds its attempt already timed out. The input then becomes an event of a step's machine or of the
execution's. Last, the run settles: steps take their turns while slots are free, and the
effects of the execution's transition are performed in order.
"""

import heapq
import math
from collections import deque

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
from planpact.scheduler.resolver import NoValue, Resolver
from planpact.scheduler.step_run import StepRun
from planpact.scheduler.turns import Allowance

_LIVE = (State.QUEUED, State.RUNNING, State.HALTING)
# Past this much work on turns in one input, the rest wait for the next: the clock must move, and
# the host's event loop have its share.
_WORK_PER_INPUT = 50_000
_WORK_PER_TURN = 50


class Scheduler:
    def __init__(
        self, submission: Submission, limits: Limits, allowance: Allowance | None = None
    ) -> None:
        """A child is given the `allowance` of its family."""
        self.state = MACHINE.initial
        self._submission = submission
        self._outbox = Outbox()
        self._board = board = Board(
            submission, limits, allowance or Allowance(limits), self._outbox
        )
        self.steps = [StepRun(board, index) for index in range(len(board.program.steps))]
        self.runs = board.runs
        board.allowance.steps -= max(1, len(self.steps))  # A refused child is not free.
        self._resolver = Resolver(board, submission.inputs)
        self._counters = MACHINE.initial_counters
        self._effects: Lifecycle | None = None
        self._agenda: deque[str] = deque()
        self._cause: machine.Event | None = None
        self._timer_at = math.inf
        self._sealed = False

    def handle(self, message: Input) -> list[Command]:
        """Raises only if a fault leaves no declared path, not even that of failure."""
        if self._sealed:
            return []
        self._resolver.work = 0
        try:
            self._apply(message)
            self._move_clock(message.at)
            self._settle()
        except Exception as fault:
            if self.state not in (State.RUNNING, State.HALTING):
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
                error = self._run_error(ErrorCode.EXECUTION_HALTED, message.reason)
                self._fire(machine.Cancelled(error=error))
            case messages.ParentHalted():
                error = make_error(
                    ErrorCode.EXECUTION_HALTED, "its parent halted", severity="fatal"
                )
                self._fire(machine.ParentHalted(error=error))

    def _awaiting(self, index: int, attempt: int) -> StepRun | None:
        """The step, unless the input is a duplicate or is of an older attempt."""
        step = self.runs[index]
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
        if self.state not in _LIVE:
            return
        out_of_time = now >= board.limit_at
        while board.timers and board.timers[0][0] <= now:
            due_at, index = heapq.heappop(board.timers)
            step = self.runs[index]
            # Past the run's limit an earlier timeout still counts, but no retry starts.
            if step.due_at == due_at and (
                step.state is step_machine.State.RUNNING or not out_of_time
            ):
                step.timer_fired()
        if out_of_time:
            self._settle()

    def _settle(self) -> None:
        while self.state in _LIVE:
            before = self.state
            if event := self._next_event():
                self._fire(event)
                if self.state is before:
                    raise ExecutorFault(f"{event.NAME} should have moved the run on")
            elif self.state is not State.RUNNING or not self._next_turn():
                break
        self._perform()

    def _next_event(self) -> machine.Event | None:
        board = self._board
        if self.state is State.HALTING:
            if not board.unfinished:
                return machine.Drained()
        elif board.run_error:
            return machine.StepFailed(
                error=board.run_error, others_in_flight=board.turns.in_flight > 0
            )
        elif not board.unfinished:
            return self._ending()
        if self._outbox.now < board.limit_at:
            return None
        stopping = (each.state is step_machine.State.STOPPING for each in board.runs)
        if board.program.version == 1 and any(stopping):
            return None  # The one step's timeout came first, and is judged first.
        return machine.LimitReached(error=self._limit_error(board))

    def _next_turn(self) -> bool:
        resolver = self._resolver
        index = self._board.turns.take() if resolver.work <= _WORK_PER_INPUT else None
        if index is None:
            return False
        run = self.runs[index]
        resolver.work += _WORK_PER_TURN
        is_first = run.state is step_machine.State.PENDING
        run.take_turn(resolver.first_turn(run) if is_first else None)
        return True

    def _ending(self) -> machine.Event:
        all_well = all(each.went_well for each in self.steps)
        if not all_well and not any(each.has_output for each in self.steps):
            return machine.StepsEnded(succeeded="none")
        try:
            self._board.outputs = self._resolver.outputs()
        except NoValue as problem:
            return machine.OutputsFailed(error=problem.error(None))
        return machine.StepsEnded(succeeded="all" if all_well else "some")

    def _limit_error(self, board: Board) -> ExecutionError:
        if board.timeout_comes_first:
            message = f"the run did not end within the plan's {board.program.timeout_ms} ms"
            return self._run_error(ErrorCode.PLAN_TIMEOUT, message)
        where = " in the admission queue" if self.state is State.QUEUED else ""
        return self._run_error(ErrorCode.DEADLINE_EXCEEDED, f"the deadline passed{where}")

    def _run_error(self, code: str, message: str) -> ExecutionError:
        """It names the first step that has begun and not ended."""
        begun = (each.address for each in self._board.unended() if each.attempts)
        return make_error(code, message, step_id=next(begun, None), severity=ErrorSeverity.FATAL)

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
            if effects.result is None and self.state not in (State.HALTING, State.FAILURE):
                self.state, self._counters, saved = before
                self._outbox.restore(saved)
            raise

    def _perform(self) -> None:
        effects, outcome = self._effects, MACHINE.outcomes.get(self.state)
        if effects is None or self._sealed:
            return
        while self._agenda:
            while effects.halting and effects.halting[-1].ended:
                effects.halting.pop()
            if effects.halting:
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
        while timers and self.runs[timers[0][1]].due_at != timers[0][0]:
            heapq.heappop(timers)
        due_at = timers[0][0] if timers else board.limit_at
        if self._resolver.work > _WORK_PER_INPUT:
            due_at = self._outbox.now
        if due_at < self._timer_at and self._outbox.now < board.limit_at:
            self._timer_at = due_at
            self._outbox.send(messages.SetTimer(due_at))
