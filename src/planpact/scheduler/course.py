"""The execution's own machine: which event its steps amount to, and taking the transition."""

from collections import deque
from collections.abc import Sequence
from typing import Any

from planpact.generated import execution as machine
from planpact.generated import step as step_machine
from planpact.generated.errors import ErrorCode
from planpact.generated.execution import MACHINE, State
from planpact.generated.models import ExecutionError
from planpact.plans.admission import Submission
from planpact.plans.errors import make_error
from planpact.scheduler import messages
from planpact.scheduler.board import Board
from planpact.scheduler.lifecycle import ExecutorFault, Lifecycle
from planpact.scheduler.resolver import NoValue, Resolver
from planpact.scheduler.step_run import StepRun

LIVE = frozenset((State.QUEUED, State.RUNNING, State.WAITING, State.HALTING))
"""The states in which its steps and timers matter."""
_RUNNING = State.RUNNING


class Course:
    def __init__(
        self, submission: Submission, steps: Sequence[StepRun], board: Board, resolver: Resolver
    ) -> None:
        self.state = MACHINE.initial
        self.sealed = False
        self._submission = submission
        self._steps = steps
        self._board = board
        self._outbox = board.outbox
        self._resolver = resolver
        self._rollback = board.program.rollback
        self._counters = MACHINE.initial_counters
        self._effects: Lifecycle | None = None
        self._agenda: deque[str] = deque()
        self._cause: machine.Event | None = None
        self._cancelled = False

    def next_event(self) -> machine.Event | None:
        board, state = self._board, self.state
        if state is _RUNNING and board.unfinished and not board.run_error:
            if self._outbox.now < board.limit_at:
                return machine.Blocked() if board.turns.is_blocked else None
        elif state is State.WAITING:
            if board.run_error or not board.turns.is_blocked:
                return machine.Unblocked()
        elif state is State.HALTING:
            if not board.unfinished:
                return machine.Drained(rollback=self._rollback)
        elif board.run_error:
            busy = board.turns.in_flight > 0
            return machine.StepFailed(
                error=board.run_error, others_in_flight=busy, rollback=self._rollback
            )
        elif not board.unfinished:
            return self._ending()
        if self._outbox.now < board.limit_at:
            return None
        stopping = (each.state is step_machine.State.STOPPING for each in board.runs)
        if board.program.version == 1 and any(stopping):
            return None  # The one step's timeout came first, and is judged first.
        board.out_of_time = True
        return machine.LimitReached(error=self._limit_error(), rollback=self._rollback)

    def cancel(self, code: str, message: str, **context: Any) -> None:
        """One that is repeated, or comes once the last step has ended, changes nothing."""
        if self._board.unfinished and not self._cancelled:
            self._cancelled = True
            said = {key: value for key, value in context.items() if value is not None}
            error = self._run_error(code, message, **said)
            self.fire(machine.Cancelled(error=error, rollback=self._rollback))

    def _ending(self) -> machine.Event:
        all_well = all(each.went_well for each in self._steps)
        if not all_well and not any(each.has_output for each in self._steps):
            return machine.StepsEnded(succeeded="none", rollback=self._rollback)
        try:
            self._board.outputs = self._resolver.outputs()
        except NoValue as problem:
            return machine.OutputsFailed(error=problem.error(None), rollback=self._rollback)
        return machine.StepsEnded(succeeded="all" if all_well else "some", rollback=self._rollback)

    def _limit_error(self) -> ExecutionError:
        board = self._board
        if board.timeout_at < board.deadline + 1:  # A tie, to the millisecond, is the plan's.
            message = f"the run did not end within the plan's {board.program.timeout_ms} ms"
            return self._run_error(ErrorCode.PLAN_TIMEOUT, message)
        where = " in the admission queue" if self.state is State.QUEUED else ""
        return self._run_error(ErrorCode.DEADLINE_EXCEEDED, f"the deadline passed{where}")

    def _run_error(self, code: str, message: str, **context: Any) -> ExecutionError:
        """It names the first step that has begun and not ended."""
        step_id = next((each.address for each in self._board.unended() if each.attempts), None)
        return make_error(code, message, step_id=step_id, severity="fatal", context=context)

    def fire(self, event: machine.Event, child_seal: str | None = None) -> None:
        """Takes a transition, unless an effect fails before the result is persisted."""
        self._resolver.record_undos()
        taken = MACHINE.step(self.state, self._counters, event)
        if taken is None:
            return
        before = self.state, self._counters, self._outbox.saved()
        transition, self._counters = taken
        fields, body = MACHINE.describe(self.state, event, transition)
        if transition.target is State.ROLLING_BACK:
            fields["child"] = self._board.child_id("rollback")
        if child_seal:
            fields["child_seal"] = child_seal
        self._outbox.record("transition", fields, body)
        self.state, self._cause = transition.target, event
        self._agenda = deque(transition.effects)
        effects = self._effects = Lifecycle(self._submission, self._steps, self._board)
        try:
            self.perform()
        except Exception:
            # Steps that a failure has cancelled cannot be taken back.
            if effects.result is None and self.state not in (State.HALTING, State.FAILURE):
                self.state, self._counters, saved = before
                self._outbox.restore(saved)
            raise

    def perform(self) -> None:
        """Goes on with the transition's effects, as far as steps that are being stopped allow."""
        if self._board.just_succeeded:
            self._resolver.record_undos()
        effects, outcome = self._effects, MACHINE.outcomes.get(self.state)
        if effects is None or self.sealed:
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
            self.sealed = True
