"""Keeping the place of a handler that has been stopped, and runs on.

Nothing can stop a thread. Its attempt is abandoned and its run may end, which ends its permit, but
it still loads whatever its action's `max_parallel` is there to protect.
"""

import asyncio
import os
from contextlib import suppress

from planpact.actions.declaration import Declaration
from planpact.exceptions import PlanpactError
from planpact.stores.protocol import OVERRUN_MS, PermitChanges, Store, Ticket

_RENEWAL_S = OVERRUN_MS / 6000


async def count_overrun(store: Store, action: Declaration, returned: asyncio.Event) -> None:
    """Until its handler has `returned`. If this process dies first, the place lapses."""
    if not (limit := action.limit):
        return
    tickets = [Ticket(own := os.urandom(16).hex(), "", "", 0, own)]
    is_last = False
    while not is_last:
        is_last = returned.is_set()
        changes = PermitChanges(returned=tickets) if is_last else PermitChanges(overrun=tickets)
        with suppress(PlanpactError):  # A store that is away grants nothing either.
            await store.settle_permits(action.name, limit, changes)
        with suppress(TimeoutError):
            async with asyncio.timeout(_RENEWAL_S):
                await returned.wait()
