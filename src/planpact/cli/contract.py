"""`planpact contract`. Nothing here imports generated code, which may be what needs mending."""

import sys
from pathlib import Path

import click

from planpact.cli.output import EXIT_FINDINGS, say
from planpact.cli.settings import setting
from planpact.contracts.codegen.package import render
from planpact.contracts.codegen.writing import stale_files, write_files
from planpact.contracts.loading import load_contract
from planpact.exceptions import UsageError


@click.group("contract")
def command() -> None:
    """Work on a contract folder."""


@command.command("generate")
@click.argument("folder", metavar="[DIR]", required=False)
@click.option("--output", metavar="DIR", help="The package to write.")
@click.option("--check", is_flag=True, help="Write nothing; exit 1 if the package is stale.")
def generate(folder: str | None, output: str | None, check: bool) -> None:
    """Write the typed Python package for the contract in DIR."""
    source = Path(setting("contract", folder))
    # The setting names the package of the project's own contract, and of no other.
    is_own = source.resolve() == Path(setting("contract")).resolve()
    if not (target := output or (is_own and setting("generated"))):
        raise UsageError("say where the package goes, with --output DIR")
    files = render(load_contract(source))
    changed = (stale_files if check else write_files)(files, Path(target))
    for path in changed:
        say(f"{'stale' if check else 'wrote' if path.exists() else 'removed'}: {path}")
    if check and changed:
        say("Run `planpact contract generate` without --check.")
        sys.exit(EXIT_FINDINGS)
    say(f"{target} is up to date.")
