"""Spelling other people's text as Python, in printable ASCII.

It goes only in string literals: in a comment it could instruct a linter or the interpreter.
"""

from collections.abc import Sequence

WIDTH = 88


def _escaped(text: str) -> str:
    return text.encode("unicode_escape").decode("ascii")


def literal(text: str) -> str:
    spelt = _escaped(text)
    if len(spelt) > WIDTH - 16:  # Linters accept a long line only if it is a single word.
        spelt = spelt.replace(" ", r"\x20")
    return '"' + spelt.replace('"', r"\x22") + '"'


def wrapped(text: str, first: str = "", later: str = "") -> list[str]:
    """Lines for the inside of a triple-quoted string, with room for its quotes."""
    room = WIDTH - 6 - max(len(first), len(later))
    rows = [""]
    for word in text.split():
        # The pieces of a word are whole escapes, so that no line ends inside one.
        plain = '""' not in word
        pieces = [r"\x22" if it == '"' and not plain else _escaped(it) for it in word]
        if rows[-1] and len(rows[-1]) + 1 + sum(map(len, pieces)) > room:
            rows.append("")
        rows[-1] += " " if rows[-1] else ""
        for piece in pieces:
            if len(rows[-1]) + len(piece) > room:
                rows.append("")
            rows[-1] += piece
    return [(later if index else first) + row for index, row in enumerate(rows)]


def docstring(text: str) -> list[str]:
    """To stand under a field."""
    rows = wrapped(text, "    ", "    ")
    rows[0] = f'    """{rows[0][4:]}'
    if len(rows) == 1 and not rows[0].endswith('"') and len(rows[0]) + 3 <= WIDTH:
        return [f'{rows[0]}"""']
    return [*rows, '    """']


def bracketed(opening: str, items: Sequence[str], closing: str, indent: int = 0) -> list[str]:
    """On one line if that fits, or else an item a line."""
    margin = " " * indent
    line = f"{margin}{opening}{', '.join(items)}{closing}"
    if len(line) <= WIDTH:
        return [line]
    return [margin + opening, *(f"{margin}    {each}," for each in items), margin + closing]
