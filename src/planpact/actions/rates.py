"""An action's limit over all the runs and processes of a store."""

import re
from typing import NamedTuple

from planpact.exceptions import UsageError

_UNITS_MS = {
    **dict.fromkeys(("s", "sec", "second"), 1000),
    **dict.fromkeys(("m", "min", "minute"), 60_000),
    **dict.fromkeys(("h", "hr", "hour"), 3_600_000),
    **dict.fromkeys(("d", "day"), 86_400_000),
}
_RATE = re.compile(rf"([1-9]\d{{0,8}}) ?/ ?([1-9]\d{{0,3}})? ?({'|'.join(_UNITS_MS)})s?", re.ASCII)
_MAX_REQUESTS, _ANY = 16, 2**31


class ActionLimit(NamedTuple):
    max_parallel: int | None = None
    starts: int | None = None
    period_ms: int = 0
    """No period of that length has more `starts`."""

    @classmethod
    def of(cls, max_parallel: object, rate: object) -> "ActionLimit | None":
        if max_parallel is not None and (type(max_parallel) is not int or max_parallel < 1):
            raise UsageError(f"max_parallel is an integer from 1, not {max_parallel!r}")
        if rate is None:
            return None if max_parallel is None else cls(max_parallel)
        found = isinstance(rate, str) and not rate.endswith("ms") and _RATE.fullmatch(rate)
        if not found:
            raise UsageError(
                'a rate is a number of starts for each s, min, hour or day, such as "100/min" or '
                f'"5/10s", not {rate!r}'
            )
        return cls(max_parallel, int(found[1]), int(found[2] or 1) * _UNITS_MS[found[3]])

    @property
    def rate(self) -> str | None:
        """As `of` reads it."""
        if self.starts is None:
            return None
        unit = next(it for it in ("day", "hour", "min", "s") if self.period_ms % _UNITS_MS[it] == 0)
        count = self.period_ms // _UNITS_MS[unit]
        return f"{self.starts}/{count if count > 1 else ''}{unit}"

    def room(self, in_flight: int, recent_starts: int) -> int:
        """How many more attempts may start now."""
        pairs = (self.max_parallel, in_flight), (self.starts, recent_starts)
        return max(0, min((most - used for most, used in pairs if most is not None), default=_ANY))

    @property
    def requests_at_once(self) -> int:
        """Of one run. Its other steps wait behind those, and cost the store nothing."""
        return min(self.room(0, 0), _MAX_REQUESTS)
