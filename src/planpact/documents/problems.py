"""What is wrong with a document, and where."""

import difflib
import json
from collections.abc import Iterable
from typing import Any, Literal

from attrs import asdict, field, frozen

MAX_SUGGESTIONS = 10
"""Of one kind, where there may be many names to compare with: each takes long to find."""

Severity = Literal["error", "warn"]


@frozen
class Problem:
    """One finding. `path` is a JSON pointer into the document."""

    code: str = field(converter=str)
    path: str
    message: str
    severity: Severity = "error"
    suggestion: str | None = None
    file: str | None = None
    line: int | None = None
    expected: str | None = None
    found: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        source = ":".join(str(part) for part in (self.file, self.line) if part is not None)
        label = "warning" if self.severity == "warn" else ""
        text = ": ".join(filter(None, (source, label, self.path, self.message)))
        return f"{text}. {self.suggestion}" if self.suggestion else text


def pointer(parts: Iterable[str | int]) -> str:
    """The JSON pointer (RFC 6901) to the value reached through `parts`."""
    return "".join("/" + str(part).replace("~", "~0").replace("/", "~1") for part in parts)


def pointer_parts(path: str) -> list[str]:
    return [part.replace("~1", "/").replace("~0", "~") for part in path.split("/")[1:]]


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


def quote(value: object) -> str:
    """A short, one-line rendering of a JSON value for a message."""
    if isinstance(value, dict):
        return "an object"
    if isinstance(value, list):
        return "a list"
    if isinstance(value, str):
        value = shorten(value, 80)
    return json.dumps(value, ensure_ascii=False)


def did_you_mean(name: str, known: Iterable[str]) -> str | None:
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    close = difflib.get_close_matches(name[:200].lower(), by_lower_case, n=1, cutoff=0.7)
    return f"Did you mean {quote(by_lower_case[close[0]])}?" if close else None
