"""Checking what a host passes when it makes actions."""

from collections.abc import Iterable
from typing import TypeVar

from planpact import UsageError

T = TypeVar("T")


def check_counts(least: int = 1, **values: object) -> None:
    for name, value in values.items():
        if type(value) is not int or value < least:
            raise UsageError(f"{name} is an integer from {least}, not {value!r}")


def check_flags(**values: object) -> None:
    for name, value in values.items():
        if type(value) is not bool:
            raise UsageError(f"{name} is true or false, not {value!r}")


def listed(name: str, values: Iterable[T]) -> list[T]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise UsageError(f"{name} is a list, even for one")
    return list(values)
