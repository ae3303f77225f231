"""A scenario that failed, told in a few lines and in the user's own names."""

import json
import os
import sysconfig
import traceback
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from planpact.documents.problems import shorten
from planpact.testing.scenarios import Expected, Scenario, Send, Step

_WIDTH = 300
_LINES_OF_AN_ERROR = 4
_ASIDE = " +    "
"""How pytest starts a line that explains a part of a part of an assertion."""
_SHOWN_AT_EACH_END = 10
_NOT_THE_USERS = (
    *(Path(sysconfig.get_path(each)) for each in ("stdlib", "purelib", "platlib")),
    Path(__file__).parents[1],
)


class Failure(NamedTuple):
    scenario: Scenario
    """Its last step is the one that failed."""
    run: Sequence[Expected]
    headline: str
    details: tuple[str, ...]
    place: str = ""
    """The line that raised."""

    @property
    def cause(self) -> tuple[object, ...]:
        """Failures with the same one are taken to show the same fault."""
        return self.headline, self.place, self.run[-1].signature if self.run else ()

    def lines(self, machine: str) -> Iterator[str]:
        yield f"{machine}: {self.headline}"
        yield from (f"  {each}" for each in self._path())
        yield from self.details

    def _path(self) -> Iterator[str]:
        if not self.run:
            return
        start = _spelt("start", self.scenario.context)
        yield f"{start} {_result(self.run[0])}"
        steps = zip(self.scenario.steps, self.run, self.run[1:], strict=False)
        lines, number = [], 1
        for text, same in groupby(
            f"{_said(it, was, now)} {_result(now)}" for it, was, now in steps
        ):
            count = len(list(same))
            lines.append(f"{number}. {text}{f', {count} times' if count > 1 else ''}".rstrip())
            number += count
        if (hidden := len(lines) - 2 * _SHOWN_AT_EACH_END) > 1:
            lines[_SHOWN_AT_EACH_END:-_SHOWN_AT_EACH_END] = [f"... {hidden} more"]
        yield from lines


def raised(error: BaseException) -> tuple[tuple[str, ...], str]:
    """The user's line that raised it and the start of its message; and that line's place."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [it for it in frames if not any(map(Path(it.filename).is_relative_to, _NOT_THE_USERS))]
    said = f"{type(error).__name__}: {error}".removesuffix(": ").splitlines()
    lines = [it for it in said if it.strip() and not it.startswith(_ASIDE)][:_LINES_OF_AN_ERROR]
    if not (frame := next(reversed(own or frames), None)):
        return tuple(lines), type(error).__name__
    place = f"{short_path(frame.filename)}:{frame.lineno}"
    return (f"{place}: {frame.line}", *lines), f"{type(error).__name__} at {place}"


def short_path(path: str) -> str:
    return os.path.relpath(path) if Path(path).is_relative_to(Path.cwd()) else path


def shown(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def plain(line: str) -> str:
    """Drawn text can hold anything, and is not to steer a terminal."""
    return "".join(it if it.isprintable() else ascii(it)[1:-1] for it in shorten(line, _WIDTH))


def _spelt(name: str, values: Mapping[str, Any]) -> str:
    listed = ", ".join(f"{key}={shown(value)}" for key, value in values.items())
    return f"{name}({shorten(listed, _WIDTH // 2)})" if listed else name


def _said(step: Step, before: Expected, after: Expected) -> str:
    if isinstance(step, Send):
        whole = {} if step.payload is None else {"payload": step.payload}
        fields = step.payload if isinstance(step.payload, dict) else whole
        return _spelt(step.event, {**fields, **step.facts})
    if step == "restore":
        return "save and restore"
    events = ", ".join(each.macrostep.event for each in after.reactions)
    return f"{after.now - before.now:,} ms later, a timer sends {events}"


def _result(expected: Expected) -> str:
    if not expected.has_moved:
        return "is refused" if expected.refusal else "is ignored" if expected.reactions else ""
    doing = f", doing {', '.join(expected.effects)}" if expected.effects else ""
    taken = f"  [{', '.join(expected.taken)}]" if expected.taken else ""
    return f"-> {' + '.join(expected.after.leaves)}{doing}{taken}"
