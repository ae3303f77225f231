"""The permits of one action, in memory. `permits.py` has the rules."""

from collections import deque
from collections.abc import Callable

from planpact.actions.rates import ActionLimit
from planpact.stores.protocol import UNOWNED_PERMITS_MS, PermitChanges, Ticket


class MemoryPermits:
    def __init__(self, is_held: Callable[[Ticket], bool], wake: Callable[[Ticket], bool]) -> None:
        """`wake` makes a ticket's execution due. It returns False if that has ended."""
        self._is_held, self._wake = is_held, wake
        self.waiting: dict[str, Ticket] = {}
        self._ahead: dict[str, tuple[Ticket, str, int]] = {}
        """Each with its state, and the time since which it has had that."""
        self._starts = deque[int]()

    @property
    def is_contended(self) -> bool:
        return bool(self.waiting) or any(it[1] == "granted" for it in self._ahead.values())

    def settle(
        self, limit: ActionLimit, changes: PermitChanges, now_ms: int
    ) -> set[tuple[str, str]]:
        ahead, waiting = self._ahead, self.waiting
        for each in changes.used:
            if ahead.get(each.id, ())[:2] == (each, "granted"):
                ahead[each.id] = each, "started", now_ms
                self._starts.append(now_ms + 1)
        for each in changes.returned:
            if waiting.get(each.id) == each:
                del waiting[each.id]
            elif each in ahead.get(each.id, ()):
                del ahead[each.id]
        ahead |= {each.id: (each, "overrun", now_ms) for each in changes.overrun}
        for each, state, at in list(ahead.values()):
            lasts_ms = UNOWNED_PERMITS_MS.get(state)
            if at + lasts_ms <= now_ms if lasts_ms else not self._is_held(each):
                del ahead[each.id]
                if state == "granted":
                    self._starts.append(now_ms + 1)
                    self._wake(each)
        for each in filter(self._is_held, changes.asked):
            if ahead.pop(each.id, None):  # It was called, and so goes first.
                self.waiting = waiting = {each.id: each} | waiting
            waiting[each.id] = each
        self._grant(limit, now_ms)
        return {(it.id, it.token) for it, state, _ in ahead.values() if state == "granted"}

    def _grant(self, limit: ActionLimit, now_ms: int) -> None:
        ahead, starts = self._ahead, self._starts
        while starts and (not limit.starts or starts[0] <= now_ms - limit.period_ms):
            starts.popleft()
        unused = sum(state in ("called", "granted") for _, state, _ in ahead.values())
        room = limit.room(len(ahead), len(starts) + unused)
        for each in sorted(self.waiting.values(), key=lambda it: -it.priority) if room else ():
            if not room:
                break
            del self.waiting[each.id]
            if (is_held := self._is_held(each)) or self._wake(each):
                ahead[each.id] = each, "granted" if is_held else "called", now_ms
                room -= 1
