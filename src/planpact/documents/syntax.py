"""What the JSON and YAML readers share."""

import re

from attrs import Factory, define

from planpact.documents.values import MAX_DEPTH

# Neither reads on past the next place where it could start, as a line may be a whole file.
_BARE_TEMPLATE = r"""(?:[:,\[]\s*+|- )[^"'\s:,\[]*\$\{\{"""
_LAST_COMMA = r",(?:\s|//.{0,200}+$)*+[}\]]"


class BadSyntax(Exception):
    """The text is not a document. `line` counts from 1."""

    def __init__(self, reason: str, line: int | None, suggestion: str | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.line = line
        self.suggestion = suggestion


def too_deep(depth: int | str) -> str:
    return f"nested more than {MAX_DEPTH} levels deep: it has {depth}"


def too_many_digits(count: int, line: int | None) -> BadSyntax:
    reason = f"a number has too many digits: {count:,}, where the limit of 64 bits allows 20"
    return BadSyntax(reason, line, "Quote it to keep it as text.")


def likely_mend(text: str, line: int) -> str | None:
    """For a syntax error on `line`: the advice for a slip that is common, and hard to see."""
    lines = text.split("\n", line)
    here, near = "".join(lines[line - 1 : line]), "\n".join(lines[max(0, line - 2) : line])
    if here.lstrip().startswith("```"):
        return "Remove the Markdown fence around the document."
    if "\u00a0" in near:
        return "Replace the non-breaking space on or above this line with a plain one."
    if re.search(_BARE_TEMPLATE, near) and not text.lstrip().startswith("{"):
        return 'Put quotes around a template that holds ": ", or stands inside { } or [ ].'
    if re.search(r"(?:when|for_each): +[^\"'\s]", here):
        return "Put quotes around the expression."
    # Python blames the comma's line or the bracket's, by its version.
    if re.search(_LAST_COMMA, "\n".join([near, *lines[line:]])[: len(near) + 200], re.M):
        return "Remove the comma before the closing bracket."
    if re.search(r"^\s*+/[/*]", near, re.M) and not text.lstrip().startswith(("{", "/")):
        return "YAML's comments start with #."
    tabbed = re.match(r" *\t", here) and not text.lstrip().startswith(("{", "["))
    return "Indent with spaces, not tabs." if tabbed else None


@define
class Position:
    """The line on which a value starts, and the places of its members or items."""

    line: int
    children: "dict[str, Position]" = Factory(dict)

    def find(self, parts: list[str]) -> tuple[int, bool]:
        """The line of the value at `parts` or of the nearest that holds it, and which it is."""
        place = self
        for part in parts:
            if part not in place.children:
                return place.line, False
            place = place.children[part]
        return place.line, True
