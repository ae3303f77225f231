"""`planpact actions discover`."""

import os

import click

from planpact.cli.output import warn
from planpact.exceptions import UsageError


@click.command("discover")
@click.argument("words", metavar="COMMAND...", nargs=-1, required=True)
@click.option("--name", help="The action's name. The default comes from COMMAND.")
@click.option("--output", metavar="FILE", help="A new file. The default is standard output.")
def discover(words: tuple[str, ...], name: str | None, output: str | None) -> None:
    """Draft an action from a program's --help, for you to review.

    This runs COMMAND --help. COMMAND is the program and any leading words; quote it if one of
    them starts with a dash, as in "python -m json.tool".
    """
    from planpact import Actions
    from planpact.discovery.asking import ask, split_command
    from planpact.discovery.drafting import default_name, draft
    from planpact.discovery.reading import read_answer

    command = split_command(words)
    name = default_name(command) if name is None else name
    try:
        Actions().register(name)
    except UsageError as error:
        raise UsageError(f"--name: {error}") from None
    if output is not None and os.path.lexists(output):
        raise UsageError(f"{output}: it exists, and may have been reviewed; choose another name")
    program = read_answer(command, ask(command))
    source = draft(program, name)
    if output is None:
        click.echo(source, nl=False)
    else:
        try:
            with open(output, "x", encoding="ascii") as file:
                file.write(source)
        except OSError as error:
            raise UsageError(f"{output}: it cannot be written: {error.strerror}") from None
    warn(
        f'drafted "{name}"{f" in {output}" if output else ""} (options: {len(program.options)},'
        f" positionals: {len(program.positionals)}, not understood: {program.unread})."
        " Review it, header first."
    )
