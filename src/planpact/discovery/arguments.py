"""From a payload's values to arguments. A draft gets a copy of each function that it needs.

They are copied and not imported, so that a reviewer sees every rule and no release can change one.
Lines stay within 88 columns, which formatters leave alone whatever their setting.
"""

from collections.abc import Sequence

NOT_FIRST = "-+@"
Value = str | int | float
Given = Value | Sequence[Value] | None


def listed(given: Given) -> Sequence[Value]:
    return [given] if isinstance(given, Value) else given or []


def text(field: str, value: Value, not_first: str = "") -> str:
    spelt = str(value)
    if "\0" in spelt:
        raise ValueError(f"{field} cannot hold a null character")
    if spelt.startswith(tuple(not_first)):
        reason = "the program could read it as an option"
        raise ValueError(f'{field} cannot start with "{spelt[0]}": {reason}')
    if spelt == "--":
        raise ValueError(f'{field} cannot be "--", which ends the options')
    return spelt


def words(field: str, given: Given, least: int = 0, most: int = 0) -> list[str]:
    """Values that are arguments of their own. A `most` of 0 is no limit."""
    found = [text(field, each, NOT_FIRST) for each in listed(given)]
    if "" in found:
        raise ValueError(f"{field} cannot be empty text")
    if given is not None and len(found) < least:
        raise ValueError(f"{field} takes at least {least}, not {len(found)}")
    if most and len(found) > most:
        raise ValueError(f"{field} takes at most {most}, not {len(found)}")
    return found


def flag(option: str, given: bool) -> list[str]:
    return [option] if given else []


def either(on: str, off: str, given: bool | None) -> list[str]:
    return [] if given is None else [on if given else off]


def joined(field: str, option: str, given: Given, not_first: str = "") -> list[str]:
    """`--option=value` for each value. True gives the option alone."""
    if isinstance(given, bool):
        return flag(option, given)
    return [f"{option}={text(field, each, not_first)}" for each in listed(given)]


def apart(field: str, option: str, given: Given) -> list[str]:
    """`-o value` for each value. True gives the option alone."""
    if isinstance(given, bool):
        return flag(option, given)
    return [word for each in words(field, given) for word in (option, each)]


def several(field: str, option: str, given: Given, least: int, most: int) -> list[str]:
    """`--option value value`."""
    return [] if given is None else [option, *words(field, given, least, most)]


def needs(field: str, given: Given, earlier: str, given_earlier: Given) -> None:
    if listed(given) and not listed(given_earlier):
        raise ValueError(f"{field} needs {earlier}, or it would be read in its place")


def positionals(*groups: list[str]) -> list[str]:
    """After `--`, so that no option before them takes them for its own values."""
    found = [word for group in groups for word in group]
    return ["--", *found] if found else []
