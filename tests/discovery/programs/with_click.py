"""Prints what click made of its arguments."""

import json

import click


@click.command()
@click.argument("source")
@click.argument("target", required=False)
@click.argument("rest", nargs=-1)
@click.option("--owner", required=True, help="Whose it is. " * 6)
@click.option("-d", "--danger", is_flag=True, help="Must never be set by a value.")
@click.option("+p/-p", "plus", default=None)
@click.option("-t", "--title")
@click.option("-s")
@click.option("-n", type=int)
@click.option("--offset", type=click.IntRange(min=-(2**63)))
@click.option("--scale", type=float)
@click.option("-m", "--mode", type=click.Choice(["fast", "very slow"]))
@click.option("--tag", multiple=True, help="Repeatable.")
@click.option("--pair", type=(str, int))
@click.option("--color", is_flag=False, flag_value="bare")
@click.option("--depth", type=int, is_flag=False, flag_value=1)
@click.option("--cache/--no-cache", default=None)
@click.option("--upper/--lower", "-u/-l", default=None)
@click.option("--sure", type=bool)
@click.option("--from", "from_")
def main(**given):
    print(json.dumps(given))


def parse(argv):
    return json.loads(json.dumps(main.make_context("with_click.py", argv).params))


if __name__ == "__main__":
    main()
