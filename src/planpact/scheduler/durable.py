"""The step of a durable handler, whose calls are steps of their own.

The handler's side is in `runtime/durable.py`. Two rules here make it safe to enter the handler
again. Its attempt does not end before its calls have, so a call never outlives the step that a
rollback or a retry looks at. And under a new owner no call has a turn until the handler has asked
for all that is recorded, so a handler that has changed runs nothing.
"""

import heapq
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, cast

from planpact.actions.declaration import PROMISES, AsRecorded
from planpact.actions.outcomes import Failure, Output, Traces
from planpact.documents.values import compact
from planpact.generated import step as machine
from planpact.generated.errors import ErrorCode
from planpact.plans.program import Instruction, instruction_of_call
from planpact.scheduler.groups import past_the_limit_on_steps
from planpact.scheduler.messages import Answer, Replay, StartAttempt
from planpact.scheduler.precedents import Precedents
from planpact.scheduler.state import REASONS, Series
from planpact.scheduler.steps import Step


class Durable(Step):
    __slots__ = (
        *("_answers", "_asks", "_deferred", "_ending", "_heard", "_held", "_is_waiting"),
        *("_of_calls", "_open", "_receives"),
    )

    def __init__(self, *given: Any) -> None:
        super().__init__(*given)
        self.is_parent = True
        self._open: dict[str, Step] = {}
        """By key, its calls that have not ended."""
        self._held: list[Step] | None = None
        """While its handler catches up, the calls whose turn has come."""
        self._of_calls: Precedents | None = None
        self._asks = self._answers = self._heard = self._receives = 0
        """Of this entry into its handler; and how many of its open calls are receives."""
        self._deferred: dict[int, Step] = {}
        self._is_waiting = False
        self._ending: Callable[[], None] | None = None
        """How its attempt ends, once its calls have."""

    def instruction_for(self, item: Any) -> Instruction:
        name, action = item["step"].get("action"), None
        if name is not None:
            action, then = self.run.inherited.actions.get(name), item["fingerprint"]
            if not action or any(action.fingerprint.get(it) != then.get(it) for it in PROMISES):
                action = AsRecorded.of(name, then)
        return instruction_of_call(item["step"], action, self.instruction)

    def precedents_of_parts(self) -> Precedents:
        self._of_calls = self._of_calls or Precedents(
            self.precedent.inner if self.precedent else ()
        )
        return self._of_calls

    def holds_back(self, part: Step) -> bool:
        if self._held is not None:
            self._held.append(part)
        return self._held is not None

    def defers(self, part: Step) -> bool:
        """The last answer may make the handler drop a receive, which must then take no signal.

        So while it has one, its waits end one at a time, each once it has seen the one before.
        """
        is_behind = self._held is not None or self._heard < self._answers
        if not (self._receives and is_behind):
            return False
        self._deferred[part.number], self._is_waiting = part, False
        self._follow_calls()
        return True

    def _resume_waits(self) -> None:
        """The scheduler then delivers the signals, among the timers."""
        deferred, self._deferred = self._deferred, {}
        self.run.has_new_receivers |= bool(deferred)
        for number, each in deferred.items():
            if each.timer_at is not None:
                heapq.heappush(self.run.timers, (each.timer_at, number))

    # Entering the handler.

    def _attempt_command(self, attempt: int) -> StartAttempt:
        self._asks = self._answers = self._heard = 0
        key_prefix = self.item["key"] if self.is_call else f"{self.run.key}:{self.address}"
        replay = _replay(self.series or Series("calls"), attempt, key_prefix)
        self._of_calls = None  # A call that is made anew has the precedent that it had before.
        answered = {*replay.asked, *replay.earlier}
        for each in self.parts:
            if each.source and each.item["key"] in answered:
                self.precedents_of_parts().take_again(each)
        return super()._attempt_command(attempt)._replace(replay=replay)

    def take_up(self) -> None:
        super().take_up()
        self._open = {each.item["key"]: each for each in self.parts if not each.ended}
        self._receives = sum(map(_is_receive, self._open.values()))
        self._is_waiting = self.paused_at is not None
        self._held = [] if self._open else None
        for each in self._open.values():
            if each.meta.waits_for == "dependencies":
                self.run.ready.offer(each)

    def owner_died(self) -> None:
        if self.meta.attempt == "live":
            self.run.restless.add(self.number)
            self._held = self._held or ([] if self._open else None)
            self.run.outbox.send_once_committed(self._attempt_command(self.attempts))
        else:
            self._once_calls_end(super().owner_died)

    # What the handler says.

    def call_asked(self, asked: Mapping[str, Any]) -> None:
        run = self.run
        self._asks += 1
        self._is_waiting = False
        if self.meta.attempt != "live" or run.cause:  # The handler is about to be stopped.
            return
        self._let_go()
        name = asked["step"].get("action")
        action = None if name is None else run.inherited.actions.get(name)
        if refusal := self._refusal(asked, is_known=name is None or action is not None):
            self._answer(asked["key"], refusal)
        else:
            self.fire(
                machine.CallMade(**asked, fingerprint=dict(action.fingerprint) if action else None)
            )
            made = self._open[asked["key"]] = self.own_series.latest
            self._receives += _is_receive(made)
            run.ready.offer(made)
        self._follow_calls()

    def _refusal(self, asked: Mapping[str, Any], *, is_known: bool) -> Failure | None:
        run, depth, caller = self.run, 0, cast(Step, self)
        while caller.owner and caller.is_call:
            depth, caller = depth + 1, caller.owner
        if not is_known:  # The host of its handler has it.
            message = f"{asked['step']['action']!r} cannot be called: it is not registered"
            return Failure(ErrorCode.ACTION_NOT_FOUND, message, "error")
        if depth >= max(1, run.limits.max_depth):
            return Failure(
                "CALL_NOT_ALLOWED", f"calls are nested past the limit of {depth}", "error"
            )
        if run.quota.steps < 1:
            message = str(past_the_limit_on_steps(self, "another call"))
        elif not run.has_room_for(len(compact(asked["step"]))):
            message = self._past_the_limit("payloads and outputs")
        else:
            return None
        return Failure(ErrorCode.RESOURCE_EXHAUSTED, message, "fatal")

    def call_dropped(self, key: str) -> None:
        self._is_waiting = False
        if call := self._open.get(key):
            call.dismiss()

    def handler_waits(self, answers: int, asks: int, *, is_sequential: bool) -> None:
        self._let_go()
        self._heard = answers
        self._resume_waits()
        (self.run.restless.discard if is_sequential else self.run.restless.add)(self.number)
        self._is_waiting = (answers, asks) == (self._answers, self._asks)
        self._follow_calls()

    def _let_go(self) -> None:
        held, self._held = self._held or (), None
        for each in held:
            self.run.ready.offer(each)

    # Its calls.

    @property
    def open_calls(self) -> Iterable[Step]:
        return self._open.values()

    def part_moved(self, part: Step) -> None:
        if part.ended:
            del self._open[part.item["key"]]
            self._receives -= _is_receive(part)
            if outcome := _answer_for(part):
                self._answer(part.item["key"], outcome)
        self._follow_calls()

    def _answer(self, key: str, outcome: Output | Failure) -> None:
        self._answers += 1
        self._is_waiting = False
        self.run.outbox.send_once_committed(Answer(self.number, key, outcome))

    def _follow_calls(self) -> None:
        # In a failing run, what waits by itself is about to be cancelled.
        long_waits = () if self.run.cause else REASONS
        is_idle = self._ending is not None or (self._is_waiting and self.meta.attempt == "live")
        waits = (it.meta.waits_for in long_waits or it.paused_at for it in self._open.values())
        if self.meta.attempt != "live" or not self.run.cause:
            self.child_blocked(is_idle and bool(self._open) and all(waits))
        if (ending := self._ending) and not self._open:
            self._ending = None
            ending()

    # The end of an attempt.

    def _react(self, before: machine.Meta) -> None:
        super()._react(before)
        if self.meta.attempt == "timed_out":
            self._dismiss_calls()

    def attempt_ended(self, outcome: Output | Failure) -> None:
        if isinstance(outcome, Output):  # As with a plan's own step, a shortfall must show.
            wanted = (each for each in self.parts if not each.is_dismissed)
            errors = (each.error for each in wanted if each.meta.status == "partial")
            outcome = outcome._replace(shortfall=next((it.cause for it in errors if it), None))
        self._once_calls_end(partial(super().attempt_ended, outcome))

    def attempt_abandoned(self) -> None:
        self._once_calls_end(super().attempt_abandoned)

    def _once_calls_end(self, ending: Callable[[], None]) -> None:
        self._ending = ending
        self.run.restless.discard(self.number)
        self._dismiss_calls()
        self._follow_calls()

    def _dismiss_calls(self) -> None:
        self._let_go()
        for each in list(self._open.values()):
            each.dismiss()


def _is_receive(call: Step) -> bool:
    return call.instruction.control.kind == "receive"


def _replay(calls: Series, attempt: int, key_prefix: str) -> Replay:
    """A later attempt goes the way of the one before, up to the call whose error ended that."""
    count_at_end, handled = {it[0]: it[1] for it in calls.endings}, calls.handled()
    required: list[int] = []
    outcomes: dict[int, Output | Failure] = {}
    dropped: list[int] = []
    for made in calls.by_attempt():
        if made[0].item["attempt"] == attempt:
            required += (each.index for each in made)
            dropped += (it.index for it in made if it.is_dismissed or it.meta.status == "omitted")
            outcomes |= {it.index: said for it in made if (said := _answer_for(it))}
            continue
        for each in made:
            if outcome := _outcome(each) if each.index in handled else _settled(each):
                outcomes[each.index] = outcome
        failed = (it for it in made if it.meta.status == "caught" and it.index not in outcomes)
        cut = min((count_at_end[each.index] for each in failed), default=calls.count)
        required += (it.index for it in made if it.index < cut and it.index in outcomes)
    keys, is_required = {n: it.item["key"] for n, it in calls.made.items()}, set(required)
    return Replay(
        {keys[index]: it for index, it in outcomes.items() if index not in is_required},
        [keys[index] for index in required],
        [
            (keys[index], outcomes[index], bisect_left(required, count))
            for index, count in calls.endings
            if index in outcomes and index in is_required
        ],
        required,
        [keys[index] for index in dropped],
        key_prefix,
    )


def _answer_for(call: Step) -> Output | Failure | None:
    return None if call.is_dismissed else _outcome(call)


def _settled(call: Step) -> Output | Failure | None:
    """What a later attempt is told of it. None if it is safe to make the call anew."""
    tally = call.tally()
    is_spent = tally.unanswered or tally.had_effect or tally.rolled_back
    if not (call.has_output or call.rejection or is_spent):
        return None
    message = f"the call {call.address} was dismissed, and may have had its effect"
    traces = Traces(unanswered=tally.unanswered)
    return _outcome(call) or Failure(ErrorCode.STEP_FAILED, message, "error", traces=traces)


def _outcome(call: Step) -> Output | Failure | None:
    """What its handler is told. It is told nothing of one that was dismissed or cancelled."""
    if call.has_output:
        return Output(call.output, 0)
    if call.meta.status != "caught" or (error := call.error) is None:
        return None
    traces = Traces(unanswered=call.is_unanswered)
    context = {
        **error.context,
        "call": call.address,
    }  # It shows which error an attempt failed with.
    return Failure(error.error_code, error.message, error.severity, context, traces=traces)
