"""`planpact actions`."""

import click

from planpact.actions.registry import registered
from planpact.cli.discover import discover
from planpact.cli.inputs import actions_option, gather_actions
from planpact.cli.output import json_option, print_json, reserve_stdout
from planpact.cli.settings import setting
from planpact.plans.limits import as_limits
from planpact.plans.specialising import plan_schema


@click.group("actions")
def command() -> None:
    """Describe the step types."""


@command.command("schema")
@actions_option
@json_option
def schema(sources: tuple[str, ...], as_json: bool) -> None:
    """Print the JSON Schema of a version 2 plan over these actions, for editors and models."""
    reserve_stdout()
    limits, actions = as_limits(setting("limits")), registered(gather_actions(sources))
    print_json(plan_schema([actions[name] for name in sorted(actions) if limits.allows(name)]))


command.add_command(discover)
