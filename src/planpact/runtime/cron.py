"""The times of a cron expression in a time zone, in Unix milliseconds.

cronsim follows Debian's cron over a change of the clocks, but only for five fields. So it is asked
for the minutes and the seconds apart, and an expression with six fields follows the same rules.
"""

from bisect import bisect_left
from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo
from itertools import islice, takewhile
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from cronsim import CronSim, CronSimError

from planpact.documents.problems import did_you_mean, quote
from planpact.exceptions import UsageError

_MAX_LENGTH = 1000
_FORM = (
    "Write the minute, hour, day of the month, month and day of the week, such as '30 2 * * MON'. "
    "A field for the second may come first"
)
_END_OF_A_MINUTE = datetime(2000, 1, 1, 0, 0, 59)


class Cron:
    """Raises UsageError if the expression or the zone is wrong."""

    def __init__(self, expression: object, timezone: object) -> None:
        if not isinstance(expression, str) or len(expression) > _MAX_LENGTH:
            raise UsageError(f"a cron expression is text of up to {_MAX_LENGTH:,} characters")
        fields = expression.split()
        self.expression, self._minutes = " ".join(fields), " ".join(fields[-5:])
        try:
            CronSim(expression, _END_OF_A_MINUTE)
        except CronSimError as error:
            reason = str(error).lower()
            raise UsageError(f"the cron {quote(expression)} has a {reason}. {_FORM}") from None
        seconds = CronSim(f"{fields[0] if len(fields) == 6 else 0} * * * * *", _END_OF_A_MINUTE)
        self._seconds = [it.second for it in takewhile(lambda it: it.minute == 1, seconds)]
        self._zone = _zone_of(timezone)
        self.timezone = str(self._zone)

    def times_after(self, at: int) -> Iterator[int]:
        """In order, and each once."""
        start = datetime.fromtimestamp(at // 1000 - 60, self._zone)
        for minute in CronSim(self._minutes, start):
            for second in self._seconds:
                # In a repeated hour, it can give a time of the first one, which has passed.
                if (time := (int(minute.timestamp()) + second) * 1000) > at:
                    yield (at := time)

    def after(self, at: int) -> int:
        for time in self.times_after(at):
            return time
        raise UsageError(f"the cron {quote(self.expression)} has no time in the next 50 years")

    def first_of_the_last(self, count: int, since: int, until: int) -> int:
        """Among its times from `since` to `until`. It searches, as they may be very many."""

        def has_few(start: int) -> bool:
            times = takewhile(lambda it: it <= until, self.times_after(start - 1))
            return next(islice(times, count, None), None) is None

        starts = range(since, until + 1, 1000)
        skipped = 0 if has_few(since) else bisect_left(starts, True, key=has_few)
        return self.after(since + 1000 * skipped - 1)


def _zone_of(given: object) -> tzinfo:
    name = str(given) if isinstance(given, tzinfo) else given
    if name == "UTC":
        return UTC
    if not isinstance(name, str):
        raise UsageError(f"a time zone is a name such as 'Europe/Paris', not {given!r}")
    try:
        if name != "localtime":  # It would depend on the worker.
            return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        pass
    advice = did_you_mean(name, available_timezones() - {"localtime"})
    raise UsageError(
        f"there is no time zone {quote(name)}. {advice or 'Give a name such as Europe/Paris.'}"
    )
