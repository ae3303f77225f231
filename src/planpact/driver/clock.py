"""One run's time."""

from planpact.timekeeping import TIME


class Clock:
    """Unix milliseconds that start from the wall clock and then follow the monotonic one."""

    __slots__ = ("_offset_ms", "source")

    def __init__(self) -> None:
        self.source = source = TIME.get()
        self._offset_ms = (source.wall() - source.monotonic()) * 1000

    def catch_up(self, at: float) -> None:
        """A journal's times never go back, even if the wall clock has since its last record."""
        self._offset_ms += max(0, at - self.now())

    def now(self) -> float:
        return self.source.monotonic() * 1000 + self._offset_ms

    def monotonic_s(self, at: float) -> float:
        return (at - self._offset_ms) / 1000
