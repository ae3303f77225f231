"""The steps that only wait: for a time, or for a signal."""

from planpact.documents.problems import quote
from planpact.documents.values import compact, freeze
from planpact.expressions.times import parse_time_ms
from planpact.generated import step as machine
from planpact.generated.errors import ErrorCode
from planpact.kernel.inbox import OpenWait, Signal
from planpact.plans.errors import make_error
from planpact.scheduler.steps import MAX_TIME, Step
from planpact.scheduler.values import NoValue


class Sleeper(Step):
    """A step that can wait for a time. Its run counts those that do."""

    __slots__ = ()
    needs_slot = False

    def _react(self, before: machine.Meta) -> None:
        self.run.sleepers += (self.meta.waits_for == "time") - (before.waits_for == "time")
        super()._react(before)

    def take_up(self) -> None:
        super().take_up()
        self.run.sleepers += self.meta.waits_for == "time"

    def _wait(self) -> OpenWait:
        return super()._wait()._replace(action="", payload=self.question)

    def _time_in(self, wait_ms: float) -> int:
        return min(int(self.run.outbox.now) + int(wait_ms), MAX_TIME)

    def timer_fired(self) -> None:
        if not (self.owner and self.owner.defers(self)):
            self.fire(machine.Woke())


class Sleep(Sleeper):
    __slots__ = ()

    def _begin(self) -> machine.Event:
        self._resolve_call("sleep")
        if self.precedent and (reused := self._inherited(self.precedent)):
            return reused
        if "ms" in (asked := self._call().value):
            return machine.SleepBegan(until=self._time_in(asked["ms"]))
        try:
            return machine.SleepBegan(until=max(1, parse_time_ms(asked["until"])))
        except ValueError as error:
            at = self._at("sleep/until")
            raise NoValue(ErrorCode.EXPRESSION_ERROR, f"sleep.until: {error}", path=at) from None


class Receive(Step):
    __slots__ = ("_misfits", "signal")
    needs_slot = False

    def _begin(self) -> machine.Event:
        self._resolve_call("receive")
        return (self.precedent and self._inherited(self.precedent)) or machine.SignalAwaited()

    def _react(self, before: machine.Meta) -> None:
        if before.waits_for == "signal":
            del (others := self.run.receivers[self.signal])[self.number]
            if not others:
                del self.run.receivers[self.signal]
        self._listen()
        super()._react(before)

    def take_up(self) -> None:
        super().take_up()
        self._listen()

    def _listen(self) -> None:
        if self.meta.waits_for == "signal":
            self.signal: str = self._call().value["signal"]
            self._misfits = set[int]()
            self.run.receivers.setdefault(self.signal, {})[self.number] = self
            self.run.has_new_receivers = True

    def _wait(self) -> OpenWait:
        name, schema = self._call().value["signal"], self.instruction.action.output_schema.source
        return super()._wait()._replace(signal=name, output_schema=schema)

    def can_take(self, signal: Signal) -> bool:
        if signal.position in self._misfits or (self.due_at and signal.at >= int(self.due_at)):
            return False
        if not self.instruction.action.output_schema.accepts(signal.data):
            self._misfits.add(signal.position)
        return signal.position not in self._misfits and not (self.owner and self.owner.defers(self))

    def take_signal(self, signal: Signal) -> bool:
        """False if it fails instead, as the run has no room for the data."""
        if not self.run.has_room_for(len(compact(signal.data))):
            self._give_up(ErrorCode.RESOURCE_EXHAUSTED, self._past_the_limit("outputs"))
            return False
        self.run.outbox.pending.taken += (signal.position,)
        self.fire(
            machine.SignalTaken(
                output=freeze(signal.data),
                receipt=signal.position,
                sent_at=signal.at,
                key=signal.key,
                by=signal.by,
            )
        )
        return True

    def timer_fired(self) -> None:
        if self.run.cause:  # It is about to be cancelled, and was not offered the signals.
            return
        if self.owner and self.owner.defers(self):
            return
        waited_ms = int(self._call().value["timeout_ms"])
        message = f"no signal {quote(self.signal)} that it could take came within {waited_ms} ms"
        self._give_up(ErrorCode.SIGNAL_TIMEOUT, message)

    def _give_up(self, code: str, message: str) -> None:
        error = make_error(code, message, step_id=self.address)
        self.fire(machine.WaitFailed(**self._judged(error)))
