"""What is old enough to be pruned."""

from datetime import timedelta
from typing import NamedTuple

from planpact.exceptions import UsageError


class Retention(NamedTuple):
    """Whatever either rule would keep is kept."""

    before_ms: float
    keep: int

    @classmethod
    def of(cls, older_than: timedelta | None, keep: int | None, now_ms: int) -> "Retention":
        if older_than is None and keep is None:
            raise UsageError(
                "say what to prune: what is older than an age, all but a number, or both"
            )
        age = timedelta() if older_than is None else older_than
        if not isinstance(age, timedelta) or age < timedelta():
            raise UsageError(f"older_than is a timedelta from 0, not {older_than!r}")
        if keep is not None and (type(keep) is not int or keep < 0):
            raise UsageError(f"keep is an integer from 0, not {keep!r}")
        before_ms = float("inf") if older_than is None else now_ms - age.total_seconds() * 1000
        return cls(before_ms, keep or 0)

    def lets_go(self, place: int, at: int) -> bool:
        """`place` counts from the newest, at 0."""
        return place >= self.keep and at <= self.before_ms
