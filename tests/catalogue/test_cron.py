from datetime import UTC, datetime
from itertools import islice

import pytest

from planpact.runtime.cron import Cron


def ms(text):
    return int(datetime.fromisoformat(f"{text}Z").timestamp() * 1000)


def shown(at):
    return f"{datetime.fromtimestamp(at / 1000, UTC):%d %H:%M:%S}".removesuffix(":00")


# In 2027 Paris goes from 02:00 to 03:00 on 28 March, and from 03:00 to 02:00 on 31 October, each at
# 01:00 UTC. Santiago has no midnight on 5 September: it goes to 01:00, at 04:00 UTC.
PARIS, SPRING, AUTUMN = "Europe/Paris", "2027-03-27T12:00", "2027-10-30T12:00"


@pytest.mark.clauses("SCH-5")
@pytest.mark.parametrize(
    ("cron", "zone", "start", "times"),
    [
        ("30 2 * * *", PARIS, SPRING, ["28 01:00", "29 00:30"]),
        ("0,30 2,3 * * *", PARIS, SPRING, ["28 01:00", "28 01:30", "29 00:00"]),
        ("15 30 2 * * *", PARIS, SPRING, ["28 01:00:15", "29 00:30:15"]),
        ("*/30 2 * * *", PARIS, SPRING, ["29 00:00", "29 00:30"]),
        ("30 * * * *", PARIS, "2027-03-28T00:00", ["28 00:30", "28 01:30", "28 02:30"]),
        ("30 2 * * *", PARIS, AUTUMN, ["31 00:30", "01 01:30"]),
        ("30 2 * * *", PARIS, "2027-10-31T01:10", ["01 01:30"]),
        ("15 30 2 * * *", PARIS, AUTUMN, ["31 00:30:15", "01 01:30:15"]),
        ("*/30 2 * * *", PARIS, AUTUMN, ["31 00:00", "31 00:30", "31 01:00", "31 01:30"]),
        ("*/20 * * * * *", PARIS, "2027-10-31T00:59:30", ["31 00:59:40", "31 01:00"]),
        ("0 0 * * *", "America/Santiago", "2027-09-04T12:00", ["05 04:00", "06 03:00"]),
        ("0 9 L * *", "Asia/Kolkata", "2028-02-01T00:00", ["29 03:30", "31 03:30"]),
    ],
)
def test_times_are_right_when_the_clocks_change(cron, zone, start, times):
    """A worker asks for one time after another, and a search goes through them."""
    cron, found = Cron(cron, zone), [ms(start)]
    for _ in times:
        found.append(cron.after(found[-1]))
    assert list(map(shown, found[1:])) == times
    assert list(islice(cron.times_after(ms(start)), len(times))) == found[1:]
    assert [cron.after(each - 1) for each in found[1:]] == found[1:]


@pytest.mark.clauses("SCH-6")
@pytest.mark.parametrize(
    ("cron", "count", "first"),
    [
        ("* * * * * *", 100, "31 01:08:21"),
        ("30 2 * * *", 1, "31 00:30"),
        ("30 2 * * *", 3, "29 00:30"),
        ("*/30 2 * * *", 2, "31 00:30"),
        ("0 1 1 1 *", 100, "01 00:00"),
    ],
)
def test_the_last_times_of_years_are_found_without_going_through_them(cron, count, first):
    found = Cron(cron, PARIS).first_of_the_last(
        count, ms("2000-01-01T00:00"), ms("2027-10-31T01:10")
    )
    assert shown(found) == first
