"""What a move of a statechart does to its data, and the questions that are asked about that.

The search follows states and counters, and takes each test on data both ways. It notes in a
*script* what it assumed and assigned on the way. A path of the search is a real run only if some
values satisfy all of its scripts, and that is what `proving.py` decides.

In a script's expressions, given facts, counters, `state`, its meta and `active` have been replaced
by their values. What is left are `context`, `payload`, and the derived facts that read those.
"""

import ast
from collections.abc import Mapping
from typing import Any, NamedTuple

from planpact.contracts.model import Fact


class Receive(NamedTuple):
    """From here on `payload` is this event's: any value that fits its schema.

    Its derived facts are worked out at this point, and keep their values whatever is assigned.
    """

    event: str
    facts: Mapping[str, Fact]
    """A value for each of its given facts."""


class Assume(NamedTuple):
    test: ast.expr
    holds: bool


class Assign(NamedTuple):
    """All at once. A value that breaks its name's schema ends the run: the event is refused."""

    values: Mapping[str, ast.expr]


class Breaks(NamedTuple):
    """Assumes that this value does not fit the schema of that name of the context."""

    name: str
    value: ast.expr


Script = tuple[Receive | Assume | Assign | Breaks, ...]


class Arc(NamedTuple):
    """A move between two nodes of a graph.

    Runs begin at node 0, to which no arc leads. There each name of the context has its default, or,
    if it has none, any value that fits its schema. Only the first Receive of a script can have a
    payload.
    """

    source: int
    script: Script
    target: int


class Witness(NamedTuple):
    """A real run, with the values that its scripts read."""

    context: Mapping[str, Any]
    """Those that are given at the start."""
    arcs: list[int]
    """Their positions among those that were asked about."""
    payloads: list[Any]
    """For each arc, as much of its payload as is read; or None."""
    contexts: list[Mapping[str, Any]]
    """After each arc, as much of the context as is known."""


class Unknown(NamedTuple):
    reason: str
    """Follows the word "because"."""
    advice: str | None = None


Answer = Witness | Unknown | None
"""None is a proof that there is no such run."""
