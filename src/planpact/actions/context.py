"""What a handler is told of its attempt."""

import time
from collections.abc import Mapping
from typing import Any

from attrs import field, frozen

from planpact.actions.secrets import Secrets


class Expiry:
    """When an attempt must end, on the monotonic clock. Stopping it is a lasting condition."""

    __slots__ = ("at_s", "stopped")

    def __init__(self, at_s: float) -> None:
        self.at_s = at_s
        self.stopped = False


@frozen
class StepContext:
    execution_id: str
    step_id: str
    """With `for_each`, the item's address: `ID[3]`."""
    attempt: int
    """Counts from 1."""
    idempotency_key: str
    """The same for every attempt of this step or item in this execution, and for nothing else."""
    environment: Mapping[str, Any] = field(repr=False)
    """The context's environment, read-only."""
    _expiry: Expiry = field(repr=False)
    _secrets: Secrets = field(repr=False)

    def mask(self, text: str) -> str:
        """With the run's secrets masked. For text that the handler will cut, print or log."""
        return self._secrets.mask_data(text)

    @property
    def time_left_ms(self) -> int:
        """Until the first of the step's timeout, the plan's timeout and the deadline."""
        left_s = 0 if self._expiry.stopped else self._expiry.at_s - time.monotonic()
        return max(0, int(left_s * 1000))

    @property
    def cancelled(self) -> bool:
        """Whether whatever the handler now returns will be discarded. A thread should poll it."""
        return self._expiry.stopped or time.monotonic() >= self._expiry.at_s
