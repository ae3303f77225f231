"""`planpact validate`."""

import sys

import click

from planpact.actions.registry import registered
from planpact.cli.inputs import actions_option, gather_actions, read_plan
from planpact.cli.output import (
    EXIT_FINDINGS,
    EXIT_USAGE,
    json_option,
    print_json,
    reserve_stdout,
    say,
)
from planpact.documents.problems import Problem
from planpact.documents.reading import UNREADABLE
from planpact.exceptions import InvalidDocument
from planpact.plans.checks import validate
from planpact.plans.limits import Limits


@click.command("validate")
@click.argument("plans", metavar="PLAN...", nargs=-1, required=True)
@actions_option
@json_option
def command(plans: tuple[str, ...], sources: tuple[str, ...], as_json: bool) -> None:
    """Report every problem in each PLAN, and run nothing. Warnings alone exit 0."""
    if as_json:
        reserve_stdout()
    actions = registered(gather_actions(sources))
    problems: list[Problem] = []
    for name in plans:
        try:
            document = read_plan(name)
            found = document.locate(validate(document.value, actions, Limits()))
        except InvalidDocument as error:
            found = error.problems
        problems += found
        if not as_json:
            for line in sorted(found, key=lambda each: each.line or 0):
                say(f"{line} [{line.code}]")
            if all(each.severity == "warn" for each in found):
                say(f"{name}: valid")
    if as_json:
        print_json({"problems": [each.to_dict() for each in problems]})
    if any(each.code == UNREADABLE for each in problems):
        sys.exit(EXIT_USAGE)
    sys.exit(EXIT_FINDINGS if any(each.severity == "error" for each in problems) else 0)
