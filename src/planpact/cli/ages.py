"""Lengths of time in options, and moments in tables."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

import click

from planpact.cli.output import F, say

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


class Age(click.ParamType[timedelta]):
    name = "age"

    def convert(self, value: Any, param: Any, ctx: Any) -> timedelta:
        found = re.fullmatch(r"([0-9]{1,6}) ?([smhdw])", str(value).strip())
        if found is None:
            self.fail("write a number and one of s, m, h, d and w, such as 30d", param, ctx)
        return timedelta(**{_UNITS[found[2]]: int(found[1])})


def moment(at: int | None) -> str:
    return "" if at is None else f"{datetime.fromtimestamp(at / 1000, UTC):%Y-%m-%d %H:%M:%S}"


def pruning_options(command: F) -> F:
    for option in (
        click.option("--yes", "apply", is_flag=True, help="Do it. Without this, only show it."),
        click.option("--keep", type=click.IntRange(0), metavar="N", help="Spare the newest N."),
        click.option("--older-than", type=Age(), help="Spare what is newer, such as 30d or 12h."),
    ):
        command = option(command)
    return command


def conclude_pruning(count: int, unit: str, apply: bool) -> None:
    if not count:
        say("Nothing to prune.")
    elif apply:
        say(f"Pruned {count:,} {unit}(s).")
    else:
        say(f"{count:,} {unit}(s) would be pruned. Nothing has changed; add --yes to do it.")
