"""The part of a step transition's record that follows from the machine. It is written once."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

from planpact.contracts.runtime import Transition
from planpact.documents.values import compact
from planpact.generated.step import MACHINE, Event, State

_FACTS: dict[str, Callable[[Event], Any]] = {
    name: attrgetter("NAME", *info.facts) for name, info in MACHINE.events.items()
}
_written: dict[tuple[State, str, Any], str] = {}


def members_of(before: State, event: Event, transition: Transition[State]) -> str:
    """States and facts are finite, so there are only so many."""
    key = before, transition.id, _FACTS[event.NAME](event)
    if (members := _written.get(key)) is None:
        members = _written[key] = compact(MACHINE.describe(before, event, transition)[0])[1:-1]
    return members
