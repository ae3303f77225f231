"""Settings: an option wins, then `planpact.toml`, then `[tool.planpact]` in `pyproject.toml`."""

import tomllib
from pathlib import Path
from typing import Any

import click
from attrs import evolve

from planpact.documents.schemas import Schema
from planpact.documents.values import NotJson, Snapshot
from planpact.exceptions import InvalidDocument, UsageError

FILES = ("pyproject.toml", "planpact.toml")

_DEFAULTS: dict[str, Any] = {
    "store": ".planpact/runs.db",
    "workspace": ".",
    "actions": [],
    "allow_command": [],
    "sign_key": "",
    "contract": "contracts",
    "generated": "",
    "limits": {},
}
_TEXT = {"title": "text with no null character", "type": "string", "pattern": "^[^\\x00]*$"}
_BY_TYPE: dict[type, Any] = {
    str: _TEXT,
    list: {"type": "array", "items": _TEXT},
    dict: {"type": "object"},
}
_SCHEMA = {
    "additionalProperties": False,
    "type": "object",
    "properties": {name: _BY_TYPE[type(default)] for name, default in _DEFAULTS.items()},
}

store_option = click.option(
    "--store", metavar="FILE", help=f"The SQLite file of runs. [default: {_DEFAULTS['store']}]"
)

sign_key_option = click.option(
    "--sign-key", metavar="FILE", help="The private key that signs, from `planpact keygen`."
)


def signing_key(given: str | None) -> str | None:
    """An empty option is an error: it is likely a variable that was never set."""
    if given == "":
        raise UsageError("--sign-key needs the path of a key")
    return setting("sign_key", given) or None


def setting(name: str, given: Any = None) -> Any:
    """`given`, an option's value, if there is one. The files are those of the current folder."""
    if given:
        return given
    value = _DEFAULTS[name]
    for file in FILES:
        value = _read(Path(file)).get(name, value)
    return value


def _read(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    try:
        values: Any = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UsageError(f"{path}: not valid TOML: {error}") from None
    at = ""
    if path.name == "pyproject.toml":
        tools, at = values.get("tool"), "/tool/planpact"
        values = tools.get("planpact", {}) if isinstance(tools, dict) else {}
    try:
        values = Snapshot(values).value
    except NotJson as error:
        raise UsageError(f"{path}: {at}{error.path}: {error.reason}") from None
    if problems := Schema(_SCHEMA).problems(values, "INVALID_SETTING", at):
        raise InvalidDocument(evolve(each, file=str(path)) for each in problems)
    return dict(values)
