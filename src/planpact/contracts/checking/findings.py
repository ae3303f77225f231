"""What a check found, with the shortest run of the machine that shows it."""

from collections.abc import Iterator, Mapping
from typing import Any

from attrs import asdict, frozen

from planpact.documents.problems import Problem, quote, shorten
from planpact.documents.values import compact

UNPROVED = "UNPROVED"
_SHOWN_AT_EACH_END = 10


@frozen
class TraceStep:
    source: str
    event: str
    facts: Mapping[str, Any]
    transition: str
    target: str
    counters: Mapping[str, Any]
    """After the transition; and what a statechart has changed of its context."""
    effects: tuple[str, ...]
    place: str
    """The transition's file and line."""

    def __str__(self) -> str:
        doing = f", doing {', '.join(self.effects)}" if self.effects else ""
        event, target = spell(self.event, self.facts), spell(self.target, self.counters)
        return f"{self.source} --{event}--> {target}{doing}  [{self.transition}, {self.place}]"


@frozen
class Finding:
    problem: Problem
    trace: tuple[TraceStep, ...] = ()
    """From the initial state to where the problem shows."""

    def to_dict(self) -> dict[str, Any]:
        return {**self.problem.to_dict(), "trace": [asdict(step) for step in self.trace]}

    def lines(self) -> Iterator[str]:
        yield f"{self.problem} [{self.problem.code}]"
        yield from trace_lines(self.trace)


def trace_lines(trace: tuple[TraceStep, ...]) -> Iterator[str]:
    hidden = range(_SHOWN_AT_EACH_END + 1, len(trace) - _SHOWN_AT_EACH_END + 1)
    for number, step in enumerate(trace, 1):
        if number not in hidden:
            yield f"    {number}. {step}"
        elif number == hidden[0]:
            yield f"    ... {len(hidden)} more"


def spell(name: str, values: Mapping[str, Any]) -> str:
    """An event with its facts, or a state with its counters."""
    return f"{name}({listed(values)})" if values else name


def _spelt(value: Any) -> str:
    return shorten(compact(value), 80) if isinstance(value, dict | list) else quote(value)


def listed(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={_spelt(value)}" for key, value in values.items())
