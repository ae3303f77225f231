"""When a workflow is continued as new: once its history is long, and nothing is in flight."""

from contextlib import suppress

from temporalio import workflow

from planpact.driver.root import Root
from planpact.temporal.dispatching import Dispatch

_ALL_SLOTS = 10**9
# Temporal ends a workflow at 51,200 events or 50 MB.
_FULL_EVENTS, _FULL_BYTES = 40_000, 40 * 2**20
_HOLD_UP_S, _GENTLE_TRIES = 2, 3


async def must_continue(root: Root, dispatch: Dispatch, max_events: int) -> bool:
    """Waits until the run has ended, or has been drained.

    Events are counted from now, so a run that takes many to resume still gets on.
    """
    info, family, has_ended = workflow.info(), root.family, root.execution.ending.done
    allowance, due, tries = family.allowance, info.get_current_history_length() + max_events, 0

    def is_full() -> bool:
        events, size = info.get_current_history_length(), info.get_current_history_size()
        return events >= _FULL_EVENTS or size >= _FULL_BYTES

    def may_continue() -> bool:
        """A version 1 run cannot be resumed, only closed, so that is left to the last moment."""
        versions = (each.submission.program.version for each in family.members.values())
        return is_full() or (info.get_current_history_length() >= due and 1 not in versions)

    def is_drained() -> bool:
        return has_ended() or dispatch.is_quiet

    while True:
        await workflow.wait_condition(lambda: has_ended() or may_continue())
        allowance.slots -= _ALL_SLOTS
        tries += 1
        await workflow.wait_condition(lambda: is_drained() or bool(allowance.starved))
        if not is_drained():  # A step is being held up, perhaps behind a very long attempt.
            limit_s = None if tries > _GENTLE_TRIES or is_full() else _HOLD_UP_S
            with suppress(TimeoutError):
                await workflow.wait_condition(is_drained, timeout=limit_s)
        if has_ended() or (may_continue() and dispatch.is_quiet):
            return not has_ended()
        if not dispatch.is_quiet:
            due = info.get_current_history_length() + max_events
        allowance.slots += _ALL_SLOTS
        allowance.freed = True
        family.share_slots()
