"""What handlers tell of their progress, on its way to the store.

It is no part of a journal, and no step waits for it. It goes with its execution's next commit, or
by itself a moment later. So it is always stored before the record of its step's end.
"""

from planpact.documents.values import compact
from planpact.runtime.events import LOG
from planpact.stores.protocol import MAX_PROGRESS_BYTES, MAX_PROGRESS_EVENTS, Progress

FLUSH_S = 0.1


class ProgressAllowance:
    """What a run and its descendants may still emit under this owner."""

    __slots__ = ("_bytes", "_events", "_root", "is_spent")

    def __init__(self, root: str) -> None:
        self._root, self._events, self._bytes = root, MAX_PROGRESS_EVENTS, MAX_PROGRESS_BYTES
        self.is_spent = False

    def take(self, size_bytes: int) -> bool:
        self._events -= 1
        self._bytes -= size_bytes
        if not self.is_spent and min(self._events, self._bytes) < 0:
            self.is_spent = True
            LOG.warning(
                "execution %r is past its limit on progress; the rest is dropped", self._root
            )
        return not self.is_spent


def progress_text(at: int, step: str, attempt: int, data: object) -> str:
    return compact({"at": at, "step": step, "attempt": attempt, "data": data})


class ProgressBuffer:
    """Of one execution."""

    __slots__ = ("_last", "texts")

    def __init__(self) -> None:
        self.texts: list[str] = []
        self._last = 0, 0

    def drain(self, seq: int) -> list[Progress]:
        """They come before the record `seq`."""
        first = self._last[1] if self._last[0] == seq else 0
        texts, self.texts = self.texts, []
        self._last = seq, first + len(texts)
        return [Progress(seq, number, text) for number, text in enumerate(texts, first)]
