"""The scheduler of one run.

Each input first moves the clock, which fires whatever was due by then; so a result that comes late
finds its attempt already timed out. The input then becomes an event of a step's machine or of the
execution's. Last, the run settles: steps take their turns while slots are free, and the effects of
the execution's transition are performed in order.
"""

import heapq
import math
from collections.abc import Sequence

from planpact.actions.outcomes import describe
from planpact.documents.values import compact
from planpact.generated import execution as machine
from planpact.generated import step as step_machine
from planpact.generated.contract import CONTRACT
from planpact.generated.errors import ErrorCode
from planpact.generated.execution import State
from planpact.plans.admission import Submission
from planpact.plans.errors import make_error
from planpact.plans.limits import Limits
from planpact.recovery.decisions import Decision
from planpact.scheduler import messages
from planpact.scheduler.board import Board, Setting
from planpact.scheduler.course import LIVE, Course
from planpact.scheduler.lifecycle import ExecutorFault
from planpact.scheduler.messages import Command, Input
from planpact.scheduler.outbox import Outbox
from planpact.scheduler.resolver import Resolver
from planpact.scheduler.step_run import StepRun

# Past this much work on turns in one input, the rest wait for the next: the clock must move, and
# the host's event loop have its share.
_WORK_PER_INPUT = 50_000
_WORK_PER_TURN = 50
_RUNNING = State.RUNNING


class Scheduler:
    def __init__(
        self, submission: Submission, limits: Limits, setting: Setting | None = None
    ) -> None:
        self._submission = submission
        self._outbox = Outbox()
        self.board = board = Board(submission, limits, setting or Setting(), self._outbox)
        self.steps = [StepRun(board, index) for index in range(len(board.program.steps))]
        self.runs = board.runs
        board.allowance.steps -= max(1, len(self.steps))  # A refused child is not free.
        self.resolver = Resolver(board, submission.inputs)
        self.course = Course(submission, self.steps, board, self.resolver)
        self._timer_at = math.inf

    def handle(self, *inputs: Input) -> list[Command]:
        """Several inputs are ends of attempts, and the run settles once after them all.

        Raises only if a fault leaves no declared path, not even that of failure.
        """
        course, last = self.course, inputs[-1]
        self.resolver.work = 0
        for message in inputs:
            if course.sealed:
                break
            try:
                if type(message) is messages.AttemptEnded:
                    self._move_clock(message.ended_at)
                    if step := self._awaiting(message.step, message.attempt):
                        step.attempt_ended(message.outcome)
                else:
                    self._apply(message)
                if message is last:
                    self._move_clock(message.at)
                    self._settle()
            except Exception as fault:
                if course.state not in (State.RUNNING, State.WAITING, State.HALTING):
                    raise
                reason = f"a fault of the executor: {describe(fault)}"
                course.fire(machine.Faulted(error=make_error(ErrorCode.UNKNOWN_ERROR, reason)))
        self._arm_timer()
        return self._outbox.drain()

    def notes_beginning(self, at: float, number: int, attempt: int) -> bool:
        """Takes an AttemptBegan that would give no command, as most do. False for any other."""
        step, outbox = self.runs[number], self._outbox
        is_quiet = at < self._timer_at <= at + step.step.timeout_ms and at < self.board.limit_at
        if is_quiet and step.in_flight and step.attempts == attempt:
            if at > outbox.now:
                outbox.now = at
            step.attempt_began()
        return is_quiet

    def _apply(self, message: Input) -> None:
        course = self.course
        if isinstance(message, messages.Recovered):
            self._recover(message)
        elif isinstance(message, messages.Decided):
            self._decide(message.at, message.decisions)
        else:
            self._move_clock(message.at)
        match message:
            case messages.AttemptBegan():
                if step := self._awaiting(message.step, message.attempt):
                    step.attempt_began(message.ago_ms)
            case messages.AttemptLost():
                if step := self._awaiting(message.step, message.attempt):
                    step.owner_died(course.state is State.HALTING)
            case messages.AttemptAbandoned():
                if step := self._awaiting(message.step, message.attempt):
                    step.attempt_abandoned()
            case messages.ChildBlocked():
                if step := self._awaiting(message.step, message.attempt):
                    step.child_blocked(message.is_blocked)
            case messages.CostReported() | messages.UndoSaved():
                self._note(message)
            case messages.InnerNoted():
                if (step := self._awaiting(message.step, message.attempt)) and not step.ended:
                    self._note_inner(step, message)
            case messages.TimerFired():
                self._timer_at = math.inf
            case messages.Submitted():
                self._open(message)
            case messages.SlotGranted():
                course.fire(machine.Admitted())
            case messages.HostCancelled() | messages.ParentHalted():
                self._obey(message)
            case messages.RollbackEnded():
                event = machine.RolledBack(undone=message.undone, not_undone=message.not_undone)
                course.fire(event, message.seal)

    def _awaiting(self, index: int, attempt: int) -> StepRun | None:
        """The step, unless the input is a duplicate or is of an older attempt."""
        step = self.runs[index]
        return step if step.in_flight and step.attempts == attempt else None

    def _open(self, message: messages.Submitted) -> None:
        submission, setting = self._submission, self.board.setting
        self.board.submitted_at = message.at
        actions = {name: action.fingerprint for name, action in submission.actions.items()}
        fields = {**CONTRACT.opening_fields(), "actions": actions}
        if setting.redrives:
            fields["redrives"] = setting.redrives
        more = {name: it for name in ("key", "undoes") if (it := getattr(setting, name))}
        self._outbox.record("opened", fields, {**submission.recorded, **more})
        if submission.problems:
            self.course.fire(machine.Refused(error=submission.refusal()))
        else:
            self.course.fire(machine.Admitted() if message.has_slot else machine.Queued())

    def _obey(self, order: messages.HostCancelled | messages.ParentHalted) -> None:
        if isinstance(order, messages.HostCancelled):
            self.course.cancel(ErrorCode.EXECUTION_HALTED, order.reason)
        else:
            error = make_error(ErrorCode.EXECUTION_HALTED, "its parent halted", severity="fatal")
            self.course.fire(machine.ParentHalted(error=error))

    def _note(self, message: messages.CostReported | messages.UndoSaved) -> None:
        if self.course.sealed:
            return
        step = self.runs[message.step]
        fields = {"step": step.address, "attempt": message.attempt}
        if isinstance(message, messages.CostReported):  # Money is spent, however late it is told.
            step.release(message.amount)
            self.board.ledger.charge(message.amount)
            self._outbox.record("cost", fields, {"amount": str(message.amount)})
        elif self._awaiting(message.step, message.attempt) and not step.ended:
            step.undo_data = message.data
            self._outbox.record("undo", fields, {"saved": message.data})
            self._outbox.send_once_committed(messages.Acknowledge(message.step))

    def _note_inner(self, step: StepRun, message: messages.InnerNoted) -> None:
        board, size_bytes, refusal = self.board, len(compact(message.body)), None
        if message.estimate is not None:
            if passed := board.ledger.passed_by(message.estimate):
                refusal = f"the call would pass the budget of {passed.budget}"
            elif board.data_bytes + size_bytes > board.limits.max_result_bytes:
                refusal = "the call would pass the host's limit on a run's data, max_result_bytes"
        if not refusal:
            board.data_bytes += size_bytes
            fields = {"step": step.address, "attempt": message.attempt, **message.fields}
            self._outbox.record("inner", fields, dict(message.body))
        self._outbox.send_once_committed(messages.Acknowledge(message.step, refusal))

    def _decide(self, at: float, decisions: Sequence[Decision]) -> None:
        """Before the timers: each was made in time, however late it is read."""
        self._outbox.now = max(self._outbox.now, at)
        for each in decisions:
            if each.verdict != "cancel":
                self.board.find(each.step).decided(each)
        for each in decisions:
            if each.verdict == "cancel":
                said = f"{each.by or 'someone'} cancelled the run" + f": {each.reason}" * bool(
                    each.reason
                )
                self.course.cancel(ErrorCode.CANCELLED, said, by=each.by, reason=each.reason)

    def _recover(self, message: messages.Recovered) -> None:
        board, outbox = self.board, self._outbox
        board.absence_ms = max(0, int(message.at) - int(outbox.now))
        outbox.now = max(outbox.now, message.at)
        self.course.fire(machine.Recovered(resumable=board.program.version == 2))
        for each in list(board.unended()):
            each.owner_died(self.course.state is State.HALTING)
        self._decide(message.at, message.decisions)
        for order in message.orders:
            self._obey(order)

    def _move_clock(self, at: float) -> None:
        board, outbox = self.board, self._outbox
        now = outbox.now = at if at > outbox.now else outbox.now
        is_quiet = now < board.limit_at and not (board.timers and now >= board.timers[0][0])
        if is_quiet or self.course.state not in LIVE:
            return
        out_of_time = now >= board.limit_at
        # On a tie, the run's limit wins.
        while board.timers and now >= board.timers[0][0] < board.limit_at:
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
        course = self.course
        while course.state in LIVE:
            before = course.state, self.board.limit_at
            if event := course.next_event():
                course.fire(event)
                if (course.state, self.board.limit_at) == before:
                    raise ExecutorFault(f"{event.NAME} should have moved the run on")
            elif course.state is not _RUNNING or not self._take_turns():
                break
        course.perform()

    def _take_turns(self) -> bool:
        """As many as can be had. Returns whether that leaves the run an event."""
        board, resolver, runs = self.board, self.resolver, self.runs
        must_wait = self._must_wait if board.ledger.is_bounded else None
        while (
            resolver.work <= _WORK_PER_INPUT and (index := board.turns.take(must_wait)) is not None
        ):
            resolver.work += _WORK_PER_TURN
            resolver.take_turn(runs[index])
            if board.run_error or not board.unfinished:
                return True
        return board.turns.is_blocked

    def _must_wait(self, index: int) -> bool:
        return self.board.ledger.must_wait(self.runs[index].step.action.estimate)

    def _arm_timer(self) -> None:
        """One timer serves the run. It is only ever brought forward, and may fire for nothing."""
        board = self.board
        if self.course.state not in LIVE:
            return
        timers = board.timers
        while timers and self.runs[timers[0][1]].due_at != timers[0][0]:
            heapq.heappop(timers)
        due_at = min(timers[0][0], board.limit_at) if timers else board.limit_at
        if self.resolver.work > _WORK_PER_INPUT:
            due_at = self._outbox.now
        if due_at < self._timer_at and self._outbox.now < board.limit_at:
            self._timer_at = due_at
            self._outbox.send(messages.SetTimer(due_at))
