"""Writing the module."""

import inspect
import os
import re
from collections.abc import Iterator, Sequence

from planpact.discovery import arguments
from planpact.discovery.fields import Field, fields_of
from planpact.discovery.header import header
from planpact.discovery.model import Option, Program, Values
from planpact.discovery.source import bracketed, literal

_INTERPRETER = re.compile(r"(python|pypy)[\d.]*|node|ruby|perl|bash|sh")

_SETTINGS = """\
# The command starts here, whatever --workspace says. "." is the current folder.
WORKSPACE = "."
ALLOWED_EXIT_CODES = [0]
# These start an option or name a file of options, so no value that stands alone may.
NOT_FIRST = {not_first}

actions = Actions()
process = process_actions(WORKSPACE, allow_commands=COMMAND[:1])["process.run"]

Value = str | int | float
Given = Value | Sequence[Value] | None"""

_PAYLOAD_END = '''\
    stdin: str = ""
    """Text for the command's standard input."""

    def __post_init__(self) -> None:
        # So that a value which cannot be passed is refused before the step starts.
        arguments(self)


class Output(TypedDict):
    exit_code: int
    stdout: str
    stderr: str
    truncated: bool'''

_HANDLER = """\
async def run(payload: Payload, step: StepContext) -> Output:
    \"""Runs the command with the options that the payload gives.\"""
    command = {
        "argv": [*COMMAND, *arguments(payload)],
        "stdin": payload.stdin,
        "allowed_exit_codes": ALLOWED_EXIT_CODES,
    }
    output: Output = await process.function(command, step)
    return output"""


def default_name(command: Sequence[str]) -> str:
    """`tool.sync` for `python bin/tool.py sync`."""
    words = [os.path.basename(each) for each in command if not each.startswith("-")]
    if len(words) > 1 and _INTERPRETER.fullmatch(words[0]):
        words = words[1:]
    stems = (re.sub(r"\.(py|js|rb|pl|sh)$", "", each) for each in words)
    parts = (re.sub(r"[^\w.-]+", "_", each, flags=re.A).strip("._") for each in stems)
    return ".".join(filter(None, parts))[:100] or "command"


def draft(program: Program, name: str) -> str:
    fields = list(fields_of(program))
    typing = "Literal, TypedDict" if any(map(_has_choices, fields)) else "TypedDict"
    not_first = "".join(dict.fromkeys(arguments.NOT_FIRST + program.prefixes))
    top = [
        header(program, fields),
        "",
        "from collections.abc import Sequence",
        "from dataclasses import dataclass",
        f"from typing import {typing}",
        "",
        "from planpact import Actions, StepContext",
        "from planpact.steps.process import process_actions",
        "",
        *bracketed("COMMAND = [", [literal(each) for each in program.command], "]"),
        _SETTINGS.format(not_first=literal(not_first)),
        *(line for each in fields for line in each.alias),
    ]
    payload = [
        "@dataclass(frozen=True, kw_only=True)",
        "class Payload:",
        *(line for each in fields for line in each.declaration),
        _PAYLOAD_END,
    ]
    handler = [*bracketed("@actions.register(", [literal(name)], ")"), _HANDLER]
    blocks = ["\n".join(each) for each in (top, payload, handler, _arguments(fields))]
    return "\n\n\n".join([*blocks, *_functions_for(fields)]) + "\n"


def _has_choices(field: Field) -> bool:
    return bool(field.parameter.values and field.parameter.values.choices)


def _split(fields: Sequence[Field]) -> tuple[list[Field], list[Field]]:
    options = [each for each in fields if isinstance(each.parameter, Option)]
    return options, list(fields[len(options) :])


def _arguments(fields: Sequence[Field]) -> Iterator[str]:
    options, positionals = _split(fields)
    yield "def arguments(payload: Payload) -> list[str]:"
    for later, earlier in _dependencies(positionals):
        pairs = [it for each in (later, earlier) for it in each.arguments[:2]]
        yield from bracketed("needs(", pairs, ")", 4)
    if not fields:
        yield "    return []"
        return
    yield "    return ["
    for each in options:
        yield from bracketed(f"*{each.function}(", each.arguments, "),", 8)
    if positionals:
        yield "        *positionals("
        for each in positionals:
            yield from bracketed(f"{each.function}(", each.arguments, "),", 12)
        yield "        ),"
    yield "    ]"


def _dependencies(positionals: Sequence[Field]) -> Iterator[tuple[Field, Field]]:
    """Each positional that would slide into the place of an earlier one that is absent."""
    earlier = None
    for each in positionals:
        values = each.parameter.values or Values()
        if values.least != values.most:
            if earlier:
                yield each, earlier
            earlier = each


def _functions_for(fields: Sequence[Field]) -> list[str]:
    """The source of those that `arguments` calls, and of those that they call."""
    positionals = _split(fields)[1]
    wanted = {each.function for each in fields}
    wanted |= {"positionals"} if positionals else set()
    wanted |= {"needs"} if any(_dependencies(positionals)) else set()
    found = []
    # Each is defined after those that it calls.
    for name, function in reversed(vars(arguments).items()):
        if name in wanted and inspect.isfunction(function):
            found.append(inspect.getsource(function).rstrip())
            wanted |= set(re.findall(r"(\w+)\(", found[-1]))
    return found
