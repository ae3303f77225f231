"""One run's time."""

import time


class Clock:
    """Unix milliseconds that start from the wall clock and then follow the monotonic one."""

    __slots__ = ("_offset_ms",)

    def __init__(self) -> None:
        self._offset_ms = (time.time() - time.monotonic()) * 1000

    def catch_up(self, at: float) -> None:
        """A journal's times never go back, even if the wall clock has since its last record."""
        self._offset_ms += max(0, at - self.now())

    def now(self) -> float:
        return time.monotonic() * 1000 + self._offset_ms

    def monotonic_s(self, at: float) -> float:
        return (at - self._offset_ms) / 1000
