"""Reading the usage line: positionals, and which options are required."""

import os
import re
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

from attrs import evolve

from planpact.discovery.layout import is_generated, words_of
from planpact.discovery.model import Parameter, Program, Values
from planpact.discovery.values import typed

_MAX_DEPTH = 12
_MAX_SLOTS = 100
_ANY_OPTIONS = re.compile(r"<?([a-z]+[ -])*(options?|flags|switches)>?(\.\.\.|[,;] .*)?", re.I)


class _Slot(NamedTuple):
    shown: str
    optional: bool
    many: bool


def read_usage(program: Program, descriptions: Mapping[str, str]) -> None:
    """`descriptions` has the text of each entry that is not an option, by its first column."""
    reader = _Reader(program)
    slots = list(reader.slots(_after_the_command(program), optional=False, depth=0))
    if program.style == "argparse":
        program.options = [
            evolve(each, required=not reader.required.isdisjoint(each.spellings))
            for each in program.options
        ]
    slots = _without_subcommands(slots, program)
    if len(slots) > _MAX_SLOTS:
        program.left_out.append(f"all positionals: the usage seems to have {len(slots)}")
        return
    found = [
        _positional(list(alike), descriptions.get(shown, ""), program)
        for shown, alike in groupby(slots, lambda each: each.shown)
    ]
    program.positionals = list(_unambiguous(found, program))


def _after_the_command(program: Program) -> list[str]:
    words = words_of(program.usage)
    marker = {"argparse": "[-h]", "click": "[OPTIONS]"}.get(program.style)
    if marker in words:
        return words[words.index(marker) + 1 :]
    own = {*program.command, *map(os.path.basename, program.command)}
    start = 1
    while start < len(words) and words[start] in own:
        start += 1
    return words[start:]


class _Reader:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._options = {name: each for each in program.options for name in each.spellings}
        self._generated = program.style == "argparse" and is_generated(program.usage)
        self._counts = {each.shown: len(words_of(each.metavar)) for each in program.options}
        self._told = {it for each in program.left_out for it in re.split(r"[\s=\[\]|,:]", each)}
        self._told |= {"-", "--", "-h", "--help", "--version"}
        self.required: set[str] = set()

    def slots(self, words: list[str], optional: bool, depth: int) -> Iterator[_Slot]:
        index = 0
        while index < len(words):
            word = words[index]
            index += 1
            if word[0] in self._program.prefixes:
                index += self._option(words, index, optional or "|" in words[index : index + 1])
            elif word == "..." and self._program.style == "argparse" and depth == 0:
                yield _Slot(word, True, True)
            elif word not in ("|", "..."):
                after = "".join(words[index : index + 1])
                trailing = after == "..." and (depth > 0 or self._program.style != "argparse")
                is_list = trailing or after == "[...]"
                yield from self._word(word, optional, is_list, depth)

    def _option(self, words: list[str], start: int, optional: bool) -> int:
        """How many of the words from `start` are values of the option before them."""
        flag, *_ = named = re.split(r"[=\[|]", word := words[start - 1])
        if option := self._options.get(flag):
            self.required |= set() if optional else {flag}
            return 0 if "=" in word else self._counts[option.shown]
        if flag not in self._told:
            self._program.left_out.append(f"{word}: only the usage line has it")
            self._told.update(named)
        if optional:
            return (
                next((at for at in range(start, len(words)) if words[at] == "|"), len(words))
                - start
            )
        return int(start < len(words) and words[start].isupper())

    def _word(self, word: str, optional: bool, many: bool, depth: int) -> Iterator[_Slot]:
        bare = word.removesuffix("...")
        many = many or bare != word
        if bare[:1] + bare[-1:] in ("[]", "()") and depth < _MAX_DEPTH:
            inner = words_of(bare[1:-1])
            optional = optional or bare[0] == "[" or "|" in inner
            if not self._is_any_options(bare[1:-1]):
                for slot in self.slots(inner, optional, depth + 1):
                    yield slot._replace(many=slot.many or many)
        elif bare.startswith("+"):
            self._program.left_out.append(f"{bare}: a value that starts with + is refused")
        elif bare and not self._is_any_options(bare):
            # In `MODE[,MODE]...` it is the part in brackets that repeats.
            yield _Slot(bare, optional, many and not bare.endswith("]"))

    def _is_any_options(self, text: str) -> bool:
        return not self._generated and bool(_ANY_OPTIONS.fullmatch(text))


def _without_subcommands(slots: list[_Slot], program: Program) -> list[_Slot]:
    if slots and slots[-1].shown == "...":
        slots = slots[:-1]
        if slots and slots[-1].shown.startswith("{"):
            program.subcommands = slots[-1].shown[1:-1].split(",")
        if program.subcommands:
            return slots[:-1]
        program.left_out.append("...: the rest of the command line, which may hold options")
    elif program.subcommands:
        named = (re.search("command", each.shown, re.I) for each in slots)
        return slots[: next((index for index, it in enumerate(named) if it), len(slots))]
    return slots


def _positional(slots: list[_Slot], description: str, program: Program) -> Parameter:
    shown = slots[0].shown
    piped = program.style == "click" and "|" in shown and not shown.startswith("{")
    values = typed(f"{{{shown}}}" if piped else shown, description, program.style)
    least = sum(not each.optional for each in slots)
    most = None if any(each.many for each in slots) else len(slots)
    if program.style == "GNU" and shown == "FILES" and most:
        most, values = None, evolve(values, guess="a list, from the word FILES")
    return Parameter(
        name="choice" if values.choices else re.sub(r"(?<=\w)\[.*", "", shown).lower(),
        shown=shown,
        description=description,
        values=evolve(values, least=least, most=most),
        required=least > 0,
    )


def _unambiguous(positionals: list[Parameter], program: Program) -> Iterator[Parameter]:
    """Past one that takes any number of values, the program can tell only fixed numbers apart."""
    greedy = None
    for each in positionals:
        values = each.values or Values()
        if greedy and not values.least:
            program.left_out.append(f"{each.shown}: {greedy} would take its value")
        elif greedy:
            yield evolve(each, values=evolve(values, most=values.least))
        else:
            yield each
            greedy = each.shown if values.most is None else None
