"""`planpact settings`."""

import json
import re

import click

from planpact.cli import settings
from planpact.cli.hosting import TAKERS, defaults_of
from planpact.cli.output import json_option, print_json, table

_PASSWORD = re.compile(r"(?<=://).*@|(?<=\?).*", re.DOTALL)


@click.command("settings")
@settings.set_option
@json_option
def command(as_json: bool) -> None:
    """Show every setting, its value, and what set it.

    An option wins, then --set, then the variable PLANPACT_NAME, then planpact.toml, and then
    [tool.planpact] in pyproject.toml.
    """
    defaults = dict(settings.DEFAULTS)
    for name in TAKERS:
        settings.table(name, known := defaults_of(name))
        defaults |= {f"{name}.{key}": value for key, value in known.items()}
    chosen = {name: settings.Chosen(name, it, "default") for name, it in defaults.items()}
    chosen |= settings.chosen()
    if "://" in (store := chosen["store"]).value:
        chosen["store"] = store._replace(value=_PASSWORD.sub("***", store.value))
    if as_json:
        print_json({name: {"value": it, "from": source} for name, it, source in chosen.values()})
    else:
        rows = (
            [name, source, json.dumps(it, ensure_ascii=False)]
            for name, it, source in chosen.values()
        )
        click.echo("\n".join(table([["SETTING", "FROM", "VALUE"], *rows])))
