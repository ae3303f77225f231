import pytest
from hypothesis import given
from hypothesis import strategies as st

from planpact.expressions.times import format_time_ms, parse_time_ms

FIRST, LAST = -62_135_596_800_000, 253_402_300_799_999


@pytest.mark.parametrize(
    ("text", "ms"),
    [
        ("1970-01-01T00:00:00Z", 0),
        ("1970-01-01t00:00:01.5z", 1500),
        ("1970-01-01 05:30:00.123999999+05:30", 123),
        ("1969-12-31T23:29:59.999-00:30", -1),
        ("2001-09-09T01:46:40Z", 10**12),
        ("2016-12-31T23:59:60Z", 1_483_228_800_000),
    ],
)
def test_a_time_is_read_in_unix_milliseconds(text, ms):
    assert parse_time_ms(text) == ms


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("2030-01-31T09:00:00", "needs an offset"),
        ("2030-02-30T09:00:00Z", "does not exist"),
        ("2030-01-31T24:00:00Z", "does not exist"),
        *(
            (text, "not an RFC 3339 time")
            for text in ("", "tomorrow", "2030-01-31", "20300131T090000Z", "2030-01-31T09:00:00Z\n")
        ),
        ("2030-01-31T09:00:00+24:00", "not an RFC 3339 time"),
    ],
)
def test_what_is_no_time_is_told_why(text, said):
    with pytest.raises(ValueError, match=said):
        parse_time_ms(text)


@given(st.integers(FIRST, LAST), st.integers(FIRST, LAST))
def test_a_written_time_is_read_back_and_sorts_in_order(one, other):
    assert parse_time_ms(format_time_ms(one)) == one
    assert (format_time_ms(one) < format_time_ms(other)) == (one < other)


@pytest.mark.parametrize("ms", [FIRST - 1, LAST + 1, 2**63])
def test_a_time_outside_the_calendar_cannot_be_written(ms):
    with pytest.raises(ValueError, match="years 1 to 9999"):
        format_time_ms(ms)
