"""`planpact repair`."""

import math
from typing import Any

import click

from planpact.cli.run import run_options, run_shipped
from planpact.cli.settings import setting
from planpact.exceptions import UsageError
from planpact.steps.llm import REPAIR_PLAN

model_option = click.option("--model", metavar="NAME", help="[default: the setting llm.model]")


def _finite(_: click.Context, __: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise click.BadParameter("it is a number above 0")
    return value


budget_option = click.option(
    "--budget", type=float, callback=_finite, help="In tokens, or in the unit of llm.prices."
)


@click.command("repair")
@click.argument("problem", required=False)
@click.option("--test", "tests", multiple=True, metavar="TARGET", help="To turn green. Repeatable.")
@model_option
@budget_option
@run_options
def command(
    problem: str | None,
    tests: tuple[str, ...],
    model: str | None,
    budget: float | None,
    **given: Any,
) -> None:
    """Have a model mend failing tests. The patch is proved on a copy, and applied once approved.

    It runs the repository's tests, on code that the model wrote. It ends as `run` does.
    """
    if given["inputs"] or given["inputs_file"]:
        raise UsageError("give a repair its inputs as PROBLEM, --test and --model")
    inputs = {"problem": problem, "tests": list(tests), "model": model}
    given["allow_command"] = sorted({*setting("allow_command", given["allow_command"]), "pytest"})
    run_shipped(REPAIR_PLAN, {name: it for name, it in inputs.items() if it}, budget, **given)
