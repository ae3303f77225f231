"""One attempt as an activity. The worker keeps its timeout, and then says how long it took."""

import asyncio
import contextvars
import math
from collections.abc import Coroutine, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any, cast

from temporalio import activity
from temporalio.service import RPCError

from planpact.actions.action import Action
from planpact.actions.outcomes import Failure, Output
from planpact.actions.secrets import Secrets
from planpact.documents.values import freeze
from planpact.driver.attempts import Attempt, Surroundings
from planpact.driver.clock import Clock
from planpact.driver.family import Host
from planpact.generated.errors import ErrorCode
from planpact.plans.admission import Submission
from planpact.plans.program import Program
from planpact.plans.resolving import Resolved
from planpact.scheduler import messages
from planpact.stores.shared import SharedStore
from planpact.temporal import wire
from planpact.temporal.holding import fetched, kept, parked, patiently

_RETRY_S = 0.2


async def attempted(host: Host, environment: Mapping[str, Any], secrets: Secrets, text: str) -> str:
    store, root = cast(SharedStore, host.store), wire.root_of(str(activity.info().workflow_id))
    order = wire.unpack(await fetched(store, text))
    # It may have queued for a long time, with no workflow running to withdraw it.
    if not order["knows_cancel"]:
        decisions = await patiently(lambda: store.decisions(order["root"]))
        if any(each.verdict == "cancel" for each in decisions):
            return wire.pack(withheld="cancel")
    if Clock().now() >= order["limit_at"]:
        return wire.pack(withheld="limit")
    return await parked(store, root, await _answer(host, environment, secrets, order))


async def _answer(
    host: Host, environment: Mapping[str, Any], secrets: Secrets, order: Mapping[str, Any]
) -> str:
    action, payload = host.actions.get(order["action"]), Resolved.from_record(order["call"])
    named = {
        it.name for parts in payload.secrets.values() for it in parts if not isinstance(it, str)
    }
    if not isinstance(action, Action) or action.fingerprint != order["fingerprint"]:
        reason = f'the worker has no action "{order["action"]}" as the run began with it'
        return _ending(Failure(ErrorCode.ACTION_NOT_FOUND, reason))
    if not host.limits.allows(action.name.removesuffix(":undo")) and not order["is_rollback"]:
        return _ending(
            Failure(ErrorCode.RESOURCE_EXHAUSTED, f'the worker does not allow "{action.name}"')
        )
    for name in sorted(named - secrets.values.keys()):
        return _ending(Failure(ErrorCode.CONTEXT_MISSING, f'the worker has no secret "{name}"'))
    for problem in [] if named else action.payload_problems(payload.value):
        return _ending(Failure(ErrorCode.EXPRESSION_ERROR, problem.message))
    return await _Attempting(host, environment, secrets, order, action, payload).run()


def _ending(outcome: Output | Failure, **more: Any) -> str:
    return wire.pack(**{"took_ms": 0, "cost": "0", **more}, outcome=wire.outcome_document(outcome))


class _Attempting:
    def __init__(
        self,
        host: Host,
        environment: Mapping[str, Any],
        secrets: Secrets,
        order: Mapping[str, Any],
        action: Action,
        payload: Resolved,
    ) -> None:
        self._ticket, self._timeout_ms = order["ticket"], order["timeout_ms"]
        self._loop, self._clock, info = asyncio.get_running_loop(), Clock(), activity.info()
        self._workflow = activity.client().get_workflow_handle(
            str(info.workflow_id), run_id=info.workflow_run_id
        )
        self._began_at: float | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._store, self._root = cast(SharedStore, host.store), order["root"]
        self._cost = Decimal(0)
        self._is_telling_cost = False
        self._tellings = self._saves = 0
        self._in_order = asyncio.Lock()
        self._errands: set[asyncio.Task[None]] = set()
        self._end: messages.AttemptEnded | None = None
        self._is_abandoned = False
        self._changed = asyncio.Event()
        program, recorded = Program(2, [], {}), {"context": {"user_id": order["user_id"]}}
        submission = Submission(
            None,
            order["execution_id"],
            0,
            (),
            program,
            math.inf,
            {},
            environment,
            secrets,
            {},
            recorded,
        )
        around = Surroundings(
            submission,
            self._loop,
            self._clock,
            contextvars.copy_context(),
            host.pool,
            host.threads,
            host.actions,
            host.limits,
            lambda: order["limit_at"],
            self._take,
            self._began,
            self._take,
        )
        place = 0, order["attempt"], self._timeout_ms, order["address"]
        call = payload, order["key"], freeze(order["undo_data"])
        self._attempt = Attempt(
            messages.StartAttempt(*place, action, *call, None, ()), action, around
        )

    async def run(self) -> str:
        """After a timeout it stays while an abandoned handler does, which holds off a retry."""
        self._attempt.launch()
        cancellation = None
        try:
            while not (self._end or (self._is_abandoned and cancellation)):
                try:
                    await self._changed.wait()
                    self._changed.clear()
                except asyncio.CancelledError as error:
                    cancellation = error
                    self._attempt.stop()
        finally:
            for each in self._errands:
                each.cancel()
            if self._timer:
                self._timer.cancel()
        why, end = activity.cancellation_details(), self._end
        has_output = end and isinstance(end.outcome, Output)
        if cancellation and not (has_output or (why and why.cancel_requested)):
            raise cancellation  # The worker is shutting down, so the attempt is lost with it.
        if end is None:
            return wire.pack(**self._news())
        return _ending(end.outcome, **self._news())

    def _news(self) -> dict[str, Any]:
        """All that there is, so that it can be told twice."""
        ended_at = self._end.ended_at if self._end else self._clock.now()
        took_ms = 0 if self._began_at is None else ended_at - self._began_at
        # Its timeout is to have come when this is read, and not long before.
        took_ms = self._timeout_ms + 1 if took_ms >= self._timeout_ms else took_ms
        return {"took_ms": took_ms, "cost": str(self._cost), "abandoned": self._is_abandoned}

    def _began(self, at: float, step: int, attempt: int) -> None:
        self._began_at = at
        self._timer = self._loop.call_later((self._timeout_ms + 1) / 1000, self._attempt.stop)

    def _take(self, message: messages.Input) -> None:
        match message:
            case messages.AttemptEnded():
                self._end = message
            case messages.UndoSaved():
                self._saves += 1
                self._send(self._save({"saved": message.data}, self._saves))
            case messages.InnerNoted(estimate=estimate):
                self._saves += 1
                note = {"fields": message.fields, "body": message.body}
                asked = {"estimate": None if estimate is None else str(estimate)}
                self._send(self._save({**note, **asked}, self._saves))
            case messages.CostReported():
                self._cost += message.amount
                if not self._is_telling_cost:
                    self._is_telling_cost = True
                    self._send(self._tell_cost())
            case messages.AttemptAbandoned():
                self._is_abandoned = True
                self._send(self._tell())
        self._changed.set()

    def _send(self, errand: Coroutine[Any, Any, None]) -> None:
        self._errands.add(task := self._loop.create_task(errand))
        task.add_done_callback(self._errands.discard)

    async def _tell(self, **more: Any) -> None:
        text = wire.pack(ticket=self._ticket, **self._news(), **more)
        text = await parked(self._store, self._root, text)
        while True:
            with suppress(RPCError):
                return await self._workflow.signal(wire.NEWS, text)
            await asyncio.sleep(_RETRY_S)

    async def _tell_cost(self) -> None:
        """Ever less often: a history has room for only so many signals."""
        told = None
        while told != self._cost:
            told, self._tellings = self._cost, self._tellings + 1
            await self._tell()
            await asyncio.sleep(_RETRY_S * self._tellings)
        self._is_telling_cost = False

    async def _save(self, note: Mapping[str, Any], number: int) -> None:
        """The handler goes on only once that is in the journal.

        Not with an update, of which Temporal allows a workflow ten at once.
        """
        name, pause_s = wire.receipt(self._workflow.run_id, self._ticket, number), 0.01
        async with self._in_order:
            await self._tell(note=[number, note])
            while (refusal := await patiently(lambda: kept(self._store, self._root, name))) is None:
                pause_s = min(2 * pause_s, _RETRY_S)
                await asyncio.sleep(pause_s)
            self._attempt.acknowledge(refusal or None)
