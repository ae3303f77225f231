"""What a handler is told of its attempt, and what it can tell the run."""

import time
from collections.abc import Awaitable, Callable, Generator, Mapping
from decimal import Decimal
from typing import Any, Protocol

from attrs import field, frozen

from planpact.actions.secrets import Secrets
from planpact.documents.values import NotJson, Snapshot
from planpact.exceptions import UsageError

MAX_COST = 10**18


class Expiry:
    """When an attempt must end, on the monotonic clock. Stopping it is a lasting condition."""

    __slots__ = ("at_s", "heard", "now_s", "stopped")

    def __init__(self, at_s: float, now_s: Callable[[], float] = time.monotonic) -> None:
        self.at_s, self.now_s = at_s, now_s
        self.stopped = False
        self.heard = False
        """The handler knows that it is to stop, so whatever it returns may be unfinished."""


class Line(Protocol):
    """From a handler, wherever it runs, to its run."""

    def report_cost(self, amount: Decimal) -> None: ...

    def save_undo(self, data: Any) -> Awaitable[None]:
        """On the run's own event loop it must be awaited. Anywhere else it blocks."""

    def call(self, action: str, payload: object) -> Any: ...

    def callable_actions(self) -> list[str]: ...


class Done:
    """Something to await that has already happened."""

    def __init__(self, value: Any = None) -> None:
        self._value = value

    def __await__(self) -> Generator[Any, None, Any]:
        yield from ()
        return self._value


def as_cost(amount: object) -> Decimal:
    """Exact, so that ten costs of 0.1 fit a budget of 1."""
    if isinstance(amount, int | float | Decimal) and not isinstance(amount, bool):
        cost = Decimal(str(amount))
        if cost.is_finite() and 0 <= cost <= MAX_COST:
            return cost
    raise UsageError(f"a cost is a number from 0 to {MAX_COST:.0e}, not {amount!r}")


@frozen
class StepContext:
    execution_id: str
    step_id: str
    """With `for_each`, the item's address: `ID[3]`."""
    attempt: int
    """Counts from 1."""
    idempotency_key: str
    """The same for every attempt of this step or item, also in a redrive, and for nothing else."""
    user_id: str | None
    """Who asked for the run, as the host has it."""
    environment: Mapping[str, Any] = field(repr=False)
    """The context's environment, read-only."""
    undo_data: Any = field(repr=False)
    """What `save_undo` was last given: in an earlier attempt, or by the step that is undone."""
    _expiry: Expiry = field(repr=False)
    _secrets: Secrets = field(repr=False)
    _line: Line = field(repr=False)

    def mask(self, text: str) -> str:
        """With the run's secrets masked. For text that the handler will cut, print or log."""
        return self._secrets.mask_data(text)

    def report_cost(self, amount: float | Decimal) -> None:
        """Adds to what the run has spent, whether or not the attempt goes on to succeed."""
        self._line.report_cost(as_cost(amount))

    def save_undo(self, data: Any) -> Awaitable[None]:
        """Stores JSON for the action's undo. Call it before the effect; in `async def`, await it.

        It raises StepError if the data cannot be stored, and the effect should then not happen.
        """
        try:
            copy = Snapshot(data).value
        except NotJson as error:
            raise UsageError(f"undo data is JSON: {error.path}: {error.reason}") from None
        return self._line.save_undo(copy)

    def call(self, action: str, payload: Mapping[str, Any] | None = None) -> Any:
        """Gives another action's output, or raises its StepError. In `async def`, await it.

        It is checked and journalled, and tried once, under the host's limits and this timeout.
        """
        if not isinstance(action, str):
            raise UsageError(f"an action is called by its name, not by {action!r}")
        given = {} if payload is None else payload
        return self._line.call(action, dict(given) if isinstance(given, Mapping) else given)

    def callable_actions(self) -> list[str]:
        """The names that `call` would not refuse."""
        return self._line.callable_actions()

    @property
    def time_left_ms(self) -> int:
        """Until the first of the step's timeout, the plan's timeout and the deadline."""
        return 0 if self.cancelled else int((self._expiry.at_s - self._expiry.now_s()) * 1000)

    @property
    def cancelled(self) -> bool:
        """Whether whatever the handler now returns will be discarded. A thread should poll it."""
        expiry = self._expiry
        expiry.heard = expiry.stopped or expiry.now_s() >= expiry.at_s
        return expiry.heard
