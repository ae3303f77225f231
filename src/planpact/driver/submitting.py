"""From what a caller gave to a run. When many come at once, they are admitted in slices."""

import asyncio

from planpact.driver.clock import Clock
from planpact.driver.family import Host
from planpact.driver.root import Root
from planpact.plans.admission import admit
from planpact.plans.copies import Application
from planpact.plans.result import PlanResult


def _admitted(host: Host, application: Application) -> Root:
    clock = Clock()
    return Root.of(admit(application, host.actions, host.limits, clock.now()), host, clock)


async def submitted(host: Host, application: Application) -> Root:
    """It has not begun, so a caller that is cancelled here leaves nothing behind."""
    if not (pace := host.pace()).has_time():
        await pace.turn()
    return _admitted(host, application)


async def execute(
    host: Host, application: Application, *, waits_for_people: bool = True
) -> PlanResult:
    """A cancel that comes before its turn is recorded like any other (RUN-10)."""
    cancellation = None
    try:
        root = await submitted(host, application)
    except asyncio.CancelledError as error:
        root, cancellation = _admitted(host, application), error
    return await root.attend(waits_for_people=waits_for_people, cancellation=cancellation)
