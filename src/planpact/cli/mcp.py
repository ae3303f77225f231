"""`planpact mcp`."""

import sys
from contextlib import redirect_stdout
from importlib.util import find_spec
from typing import Any

import click

from planpact.cli.context import supply_options
from planpact.cli.hosting import (
    actions_option,
    allowing_options,
    executor_options,
    workspace_option,
)
from planpact.cli.settings import prefer, sign_key_option, store_option
from planpact.driver.blocking import run_blocking
from planpact.exceptions import UsageError


@click.command("mcp")
@actions_option
@workspace_option
@allowing_options
@supply_options
@click.option("--user", metavar="NAME", default="agent", help="Who the journals say asked.")
@sign_key_option
@store_option
def command(user: str, secrets: dict[str, str], environment: dict[str, str], **given: Any) -> None:
    """Serve the executor to an agent, over standard input and output.

    The agent can use whatever these options and the settings allow. It cannot approve a step.
    """
    if find_spec("mcp") is None:
        raise UsageError("planpact mcp needs an extra: pip install 'planpact[mcp]'")
    from planpact.mcp.server import serve

    prefer("code.allow_actions", ["*"], "planpact mcp")  # It could call them from a plan anyway.
    with redirect_stdout(sys.stderr):
        options = executor_options(**given)
    context = {"user_id": user, "secrets": secrets or None, "environment": environment}
    run_blocking(serve(options, context))
