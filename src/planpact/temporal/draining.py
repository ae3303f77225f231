"""When a workflow is continued as new: once its history is long, and nothing is in flight."""

from contextlib import suppress

from temporalio import workflow

from planpact.runtime.root import Root
from planpact.temporal.dispatching import Dispatch
from planpact.temporal.remote import fullness

_FULL, _OVERFULL = 0.78, 0.98
_HOLD_UP_S, _GENTLE_TRIES = 2, 3
_EVENTS_TO_ENTER = 30
"""At most, for a durable handler to be entered again and to catch up with its journal."""


async def must_continue(root: Root, dispatch: Dispatch, max_events: int) -> bool:
    """Waits until the run has ended, or has been drained.

    Events are counted from now, so a run that takes many to resume still gets on. A workflow whose
    history is about to be terminated goes on as new even with attempts in flight, which are lost.
    """
    info, tree, has_ended = workflow.info(), root.tree, root.execution.ending.done
    quota, due, tries = tree.quota, info.get_current_history_length() + max_events, 0

    def is_full() -> bool:
        return fullness() >= _FULL

    def may_continue() -> bool:
        """A version 1 run cannot be resumed, only closed, so that is left to the last moment."""
        versions = (each.submission.program.version for each in tree.members.values())
        events = info.get_current_history_length() - _EVENTS_TO_ENTER * len(dispatch.replayed)
        return is_full() or (events >= due and 1 not in versions)

    def is_drained() -> bool:
        return has_ended() or dispatch.is_quiet or fullness() >= _OVERFULL

    while True:
        await workflow.wait_condition(lambda: has_ended() or may_continue())
        quota.withhold_slots(True)
        dispatch.is_draining = True
        tries += 1
        await workflow.wait_condition(lambda: is_drained() or bool(quota.starved))
        if not is_drained():  # A step is being held up, perhaps behind a very long attempt.
            limit_s = None if tries > _GENTLE_TRIES or is_full() else _HOLD_UP_S
            with suppress(TimeoutError):
                await workflow.wait_condition(is_drained, timeout=limit_s)
        if has_ended() or (may_continue() and is_drained()):
            return not has_ended()
        if not dispatch.is_quiet:
            due = info.get_current_history_length() + max_events
        quota.withhold_slots(False)
        dispatch.is_draining = False
        tree.share_slots()
