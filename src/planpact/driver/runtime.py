"""What differs with where a run is driven. This one drives it in its host's own process."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol, cast

from planpact.actions.action import Action
from planpact.driver.attempts import Attempt, Surroundings
from planpact.driver.journalling import Journalling
from planpact.plans.admission import Submission
from planpact.recovery.history import History
from planpact.scheduler import messages

if TYPE_CHECKING:
    from planpact.driver.family import Lineage


class InFlight(Protocol):
    launched: bool

    def launch(self) -> None: ...

    def stop(self) -> None:
        """It then reports AttemptEnded or AttemptAbandoned, in bounded time."""

    def acknowledge(self, refusal: str | None) -> None:
        """Its undo data is committed."""


class Runtime:
    logs = True

    def attempt(self, command: messages.StartAttempt, around: Surroundings) -> InFlight:
        return Attempt(command, cast(Action, command.action), around)

    def journal(
        self, submission: Submission, lineage: "Lineage", history: History | None
    ) -> Journalling:
        return Journalling(submission, lineage, history)

    def call_later(self, delay_s: float, callback: Callable[[], None]) -> asyncio.TimerHandle:
        return asyncio.get_running_loop().call_later(delay_s, callback)

    def fetch_plan(self, path: str) -> asyncio.Future[None] | None:
        """What must be done before a child plan's file can be read, if anything."""
        return None
