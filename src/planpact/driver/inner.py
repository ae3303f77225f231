"""The actions that a handler calls. Each is an attempt within its attempt, and is journalled."""

import asyncio
import hashlib
import json
from collections import Counter
from collections.abc import Callable
from typing import Any

from planpact.actions.action import Action, UndoAction
from planpact.actions.errors import StepError
from planpact.actions.outcomes import Failure, Output
from planpact.documents.problems import did_you_mean
from planpact.documents.values import NotJson, Snapshot, thaw
from planpact.driver.attempts import Attempt, Surroundings
from planpact.driver.line import RunLine
from planpact.generated.errors import ErrorCode
from planpact.plans.errors import make_error
from planpact.plans.resolving import Resolved
from planpact.scheduler import messages

_NO_TIMEOUT_MS = 2**40


class InnerCalls:
    """Of one attempt, on the run's event loop. That attempt has not ended until they all have."""

    def __init__(
        self,
        outer: messages.StartAttempt,
        around: Surroundings,
        line: RunLine,
        limit_at: float,
        on_quiet: Callable[[], None],
    ) -> None:
        self.running: dict[int, Attempt] = {}
        self.had_effect = False
        """One that is not idempotent may have done something, which a retry would do again."""
        self._outer, self._around, self._line = outer, around, line
        self._limit_at, self._on_quiet = limit_at, on_quiet
        self._made = Counter[str]()

    def names(self) -> list[str]:
        return sorted(each for each in self._around.actions if not self._obstacle(each))

    def _obstacle(self, name: str) -> tuple[str, str] | None:
        around, outer = self._around, self._outer.action
        action = around.actions.get(name)
        if action is None:
            advice = did_you_mean(name, around.actions) or ""
            return ErrorCode.ACTION_NOT_FOUND, f"it is not registered. {advice}".strip()
        if not isinstance(action, Action) or isinstance(action, UndoAction):
            return "CALL_NOT_ALLOWED", "only a plan's step can run it"
        if not around.limits.allows(name):
            return "CALL_NOT_ALLOWED", "the host does not allow it"
        if around.depth >= around.limits.max_depth:
            return "CALL_NOT_ALLOWED", f"calls are nested past the limit of {around.depth}"
        if outer.idempotent and not action.idempotent:
            return "CALL_NOT_ALLOWED", f"it is not idempotent, and {outer.name} claims to be"
        if outer.undo == "needless" and action.undo != "needless":
            return "CALL_NOT_ALLOWED", f"it may have an effect, and {outer.name} claims none"
        return None

    def _checked(self, name: str, given: object) -> tuple[Action, Any]:
        around = self._around
        if obstacle := self._obstacle(name):
            raise StepError(obstacle[0], f"{name!r} cannot be called: {obstacle[1]}")
        action: Any = around.actions[name]
        try:
            payload = Snapshot(given, around.limits.max_output_bytes).value
            wrong = [(it.path, it.message) for it in action.payload_problems(payload)]
        except NotJson as error:
            wrong = [(error.path, error.reason)]
        if wrong := wrong if isinstance(given, dict) else [("", "expected a dict of JSON")]:
            said = "; ".join(f"payload{at.replace('/', '.')}: {why}" for at, why in wrong[:5])
            raise StepError(
                ErrorCode.INVALID_PAYLOAD, around.submission.secrets.mask(f"{name}: {said}")
            )
        return action, payload

    async def call(self, name: str, given: object) -> Any:
        action, payload = self._checked(name, given)
        # By what it is, and not by its position: a retry may make its calls in another order.
        digest = hashlib.sha256(json.dumps([name, payload], sort_keys=True).encode()).hexdigest()
        self._made[digest] += 1
        key = f"{self._outer.key}/{digest[:32]}-{self._made[digest]}"
        place = {"number": [number := self._made.total()], "action": name}
        shown = self._around.submission.secrets.mask_output(Output(payload, 0)).value
        await self._note(place | {"phase": "start"}, {"payload": shown}, action)
        ended: asyncio.Future[Output | Failure] = self._around.loop.create_future()
        if self._line.is_closed:
            raise self._line.too_late()
        command = self._outer._replace(
            timeout_ms=_NO_TIMEOUT_MS,
            action=action,
            payload=Resolved(payload),
            key=key,
            undo_data=None,
        )
        self.running[number] = attempt = self._attempt(command, place, ended)
        attempt.launch()
        try:
            outcome = await asyncio.shield(ended)
        except asyncio.CancelledError:
            attempt.stop()
            raise
        if isinstance(outcome, Output):
            await self._note(place | {"phase": "end"}, {"output": outcome.value})
            return thaw(outcome.value)
        error = make_error(
            outcome.code, outcome.message, severity=outcome.severity, context=outcome.context
        )
        marks: dict[str, Any] = {"error_code": error.error_code}
        marks |= {"unanswered": True} if outcome.traces.unanswered else {}
        await self._note(
            place | {"phase": "end"} | marks, {"message": error.message, "context": error.context}
        )
        raise outcome.as_error(error.severity)

    def _attempt(
        self,
        command: messages.StartAttempt,
        place: dict[str, Any],
        ended: "asyncio.Future[Output | Failure]",
    ) -> Attempt:
        def take(message: messages.Input) -> None:
            match message:
                case messages.CostReported():
                    self._around.report(message)
                case messages.UndoSaved():
                    relay(self._note(place | {"phase": "saved"}, {"saved": message.data}))
                case messages.InnerNoted():
                    number = [*place["number"], *message.fields["number"]]
                    fields = {**message.fields, "number": number}
                    relay(self._line.stored(message._replace(fields=fields)))
                case messages.AttemptEnded(outcome=outcome):
                    did = outcome.traces.effect or outcome.traces.unanswered
                    self.had_effect |= did and not command.action.idempotent
                    del self.running[place["number"][0]]
                    ended.set_result(outcome)
                    if not self.running:
                        self._on_quiet()

        def relay(stored: "asyncio.Future[None]") -> None:
            def answer(_: object) -> None:
                error = stored.exception()
                attempt.acknowledge(getattr(error, "message", None))

            stored.add_done_callback(answer)

        around = self._around._replace(
            limit_at=lambda: min(self._limit_at, self._around.limit_at()),
            report=take,
            began=lambda *_: None,
            succeeded=take,
            depth=self._around.depth + 1,
        )
        action: Any = command.action
        attempt = Attempt(command, action, around)
        return attempt

    def _note(
        self, fields: dict[str, Any], body: dict[str, Any], starting: Action | None = None
    ) -> "asyncio.Future[None]":
        at, estimate = self._around.clock.now(), starting.estimate if starting else None
        return self._line.stored(messages.InnerNoted(at, *self._outer[:2], fields, body, estimate))

    def stop(self) -> None:
        for each in list(self.running.values()):
            each.stop()
