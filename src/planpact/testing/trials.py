"""One payload, put through the real executor in a way that tries one of an action's claims."""

import asyncio
import reprlib
from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any, Literal

from planpact.actions.action import Action
from planpact.actions.context import StepContext
from planpact.actions.declaration import UNDO_SUFFIX
from planpact.actions.errors import StepError
from planpact.actions.outcomes import Failure, classify
from planpact.actions.registry import Actions, assembled, parts_of
from planpact.executor import PlanExecutor, host_of
from planpact.expressions.templates import literally
from planpact.generated.errors import ErrorCode
from planpact.generated.models import ExecutionError
from planpact.plans.context import ExecutionContext
from planpact.testing.intercepting import Payload, call_real, intercepted, settled
from planpact.testing.interrupting import Interruption

Claim = Literal["outputs", "cancellation", "idempotent", "undo"]

_LOST, _LOOK = "REPLY_LOST", "planpact.look"
_BRIEF = reprlib.Repr()
_BRIEF.maxlist = _BRIEF.maxdict = _BRIEF.maxtuple = _BRIEF.maxset = 20
_BRIEF.maxstring = _BRIEF.maxother = 200


class Untrue(Exception):
    """What was seen against a claim."""


class Trials:
    """A trial's plan calls the action, looks at the world, and fails, so that it is rolled back."""

    def __init__(
        self,
        actions: Actions,
        name: str,
        probe: Callable[[], object] | None,
        supplied: Mapping[str, Any],
        timeout_ms: int,
        grace_ms: int,
    ) -> None:
        parts, own = parts_of(actions), Actions()
        self.action, self.undo = parts[name], parts.get(name + UNDO_SUFFIX)
        self._probe, self._supplied = probe, supplied
        self._timeout_ms, self._grace_s = timeout_ms, grace_ms / 1000
        own.register(_LOOK, undo=False)(self._look_and_fail)
        assembled([intercepted(self.action, self._attempt, on_thread=False)], own)
        assembled([intercepted(self.undo, self._undo, on_thread=False)] if self.undo else [], own)
        self.executor = PlanExecutor(actions=own)
        self.has_seen_change = False
        self.last_error: ExecutionError | None = None

    async def run(self, claim: Claim, payload: Payload, cut: int) -> bool:
        """Whether the claim was put to the test. Raises Untrue."""
        if await self._run(claim, payload, cut) is None:
            return self._is_tried
        if self._interruption.is_of_timing and await self._run(claim, payload, cut) is None:
            return self._is_tried
        raise Untrue(self._interruption.complaint)

    async def _run(self, claim: Claim, payload: Payload, cut: int) -> str | None:
        self._claim, self._interruption = claim, Interruption(cut, self._grace_s)
        self._seen: dict[str, object] = {}
        self._faults: list[Exception] = []
        await self._look("before")
        retry = {"max_attempts": 1 + self.action.idempotent, "codes": [_LOST]}
        step = {"action": self.action.name, "payload": literally(payload), "retry": retry}
        steps = [
            {"id": "it", **step, "timeout_ms": self._timeout_ms},
            {"id": "look", "action": _LOOK, "depends_on": ["it"]},
        ]
        plan = {"version": 2, "name": claim, "steps": steps, "rollback": True}
        plan["timeout_ms"] = 10 * self._timeout_ms
        result = await self.executor.execute(plan, ExecutionContext.new(plan, **self._supplied))
        await self._look("at the end")
        for each in self._faults:  # The probe's own.
            raise each
        own = result.steps.get("it")
        self.last_error = own.error if own else result.error
        self._is_tried = own is not None and own.status == "succeeded"
        if claim == "cancellation":
            self._is_tried |= self._interruption.happened
            if self._interruption.complaint:
                return self._interruption.complaint
        self._judge_error(own.error if own and own.status != "succeeded" else None)
        if own and own.status == "succeeded" and self._probe:
            self._judge_states(result.not_undone or ())
        return None

    def _judge_error(self, error: ExecutionError | None) -> None:
        if error is None:
            return
        said = f"{error.error_code}: {error.message}"
        if error.error_code == ErrorCode.INVALID_OUTPUT:
            raise Untrue(f"its output does not conform: {error.message}")
        if "exception" in error.context and error.error_code == ErrorCode.STEP_FAILED:
            where = "".join(f", at {each}" for each in error.context["frames"][-1:])
            advice = "Narrow the payload's schema, or raise a StepError"
            raise Untrue(f"it raised {error.message}{where}. {advice}")
        if "after one call" in self._seen:
            raise Untrue(f"it is declared idempotent, but a retry with the same key failed: {said}")

    def _judge_states(self, not_undone: Any) -> None:
        seen = self._seen
        self.has_seen_change |= seen["before"] != seen["after"]
        if "after one call" in seen:
            lead = "it is declared idempotent, but a retry with the same key had an effect again"
            self._expect_same(lead, "after one call", "after", "after the retry")
        if self.action.undo == "needless":
            self._expect_same("it is declared undo=False, but it had an effect", "before", "after")
        if not self.undo or self._claim == "outputs":
            return
        how = {"idempotent": "after a retry, ", "cancellation": "after a stop and a retry, "}
        lead = (
            how.get(self._claim, "")
            if self._claim != "cancellation" or self._interruption.happened
            else ""
        )
        if "undo failed" in seen:
            raise Untrue(f"{lead}its undo failed{seen['undo failed']}")
        for each in not_undone:
            raise Untrue(f"{lead}it was not undone: {each}")
        if "after one undo" in seen:
            self._expect_same(
                f"{lead}its undo left things changed", "before", "after one undo", "after the undo"
            )
            twice = "its undo is idempotent, but a second call had an effect"
            self._expect_same(twice, "after one undo", "at the end", "after the second")
        self._expect_same(
            f"{lead}its undo left things changed", "before", "at the end", "after the undo"
        )

    def _expect_same(self, lead: str, first: str, second: str, label: str | None = None) -> None:
        one, other = self._seen[first], self._seen[second]
        if one != other:
            raise Untrue(
                f"{lead}\n  {first}: {_BRIEF.repr(one)}\n  {label or second}: {_BRIEF.repr(other)}"
            )

    async def _look(self, moment: str) -> None:
        try:
            self._seen[moment] = self._probe and deepcopy(await settled(self._probe()))
        except Exception as error:
            self._faults.append(error)

    async def _look_and_fail(self, payload: dict[str, Any]) -> None:
        await self._look("after")
        raise StepError("LOOKED", "so that the step is undone")

    async def _call(self, real: Action, payload: Payload, step: StepContext) -> Any:
        given = host_of(self.executor), real, payload, step
        if real.runs_in == "thread":
            return await settled(await asyncio.to_thread(call_real, *given))
        return await call_real(*given)

    async def _attempt(self, real: Action, payload: Payload, step: StepContext) -> Any:
        if step.attempt > 1 or self._claim in ("outputs", "undo"):
            return await self._call(real, payload, step)
        if self._claim == "cancellation":
            returned = await self._interruption.call(real, payload, step)
            if not self._interruption.happened:
                return returned
            if self._interruption.complaint:
                raise StepError("NOT_STOPPED", "it may be running still")
        elif isinstance(returned := await self._call(real, payload, step), Failure):
            return returned
        else:
            await self._look("after one call")
        raise StepError(_LOST, "as if no reply had come", unanswered=True)

    async def _undo(self, real: Action, payload: Payload, step: StepContext) -> Any:
        for when in ("", " when it was repeated")[
            : 1 + (real.idempotent and self._claim == "undo")
        ]:
            if when:
                await self._look("after one undo")
            try:
                returned = await self._call(real, payload, step)
            except Exception as error:
                returned = classify(error, step.mask)
            if isinstance(returned, Failure):
                self._seen["undo failed"] = f"{when}: {returned.code}: {returned.message}"
                break
        return returned
