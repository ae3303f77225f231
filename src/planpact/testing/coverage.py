"""Which transitions and timers the tests took, told at the end of pytest's output."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from planpact.contracts.model import ALWAYS, DONE, Contract, Machine, Transition
from planpact.testing.exploring import Goal, goals_in
from planpact.testing.scenarios import Expected

_WITHOUT_AN_EVENT = {ALWAYS: " (always)", DONE: " (on done)"}


class Coverage:
    """A pytest plugin."""

    def __init__(self, contract: Contract) -> None:
        self._contract = contract
        self._counts = {name: Counter[Goal]() for name in contract.machines}
        self._skipped = {name: dict[str, None]() for name in contract.machines}

    def note(self, machine: str, step: Expected) -> None:
        self._counts[machine].update(goals_in(step))

    def note_skipped(self, machine: str, reason: str) -> None:
        self._skipped[machine][reason] = None

    def lines(self) -> Iterator[str]:
        for name, machine in self._contract.machines.items():
            counts = self._counts[name]
            taken = {
                _label(each, source): counts["taken", each.id, source]
                for each in machine.transitions
                for source in each.sources
            }
            fired = {
                f"timer of {state}: sends {event}": counts["fired", state, event]
                for state, event in timers_of(machine)
            }
            timers = f", {_share(fired)} timers fired" if fired else ""
            yield f"{name}: {_share(taken)} transitions taken{timers}"
            yield from (f"{n or 'never':>7}  {label}" for label, n in (taken | fired).items())
            yield from (f"skipped  {reason}" for reason in self._skipped[name])

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section(f"transition coverage of {self._contract.name}")
        for line in self.lines():
            terminalreporter.write_line(line)


def timers_of(machine: Machine) -> list[tuple[str, str]]:
    """Each state, with each event that its timers send."""
    states = machine.states.items()
    return [*dict.fromkeys((name, it.event) for name, state in states for it in state.timers)]


def _label(transition: Transition, source: str) -> str:
    where = (
        f"{source} -> {' + '.join(transition.targets)}" if transition.targets else f"in {source}"
    )
    return f"{transition.id}: {where}{_WITHOUT_AN_EVENT.get(transition.event, '')}"


def _share(counts: dict[str, int]) -> str:
    return f"{sum(map(bool, counts.values()))} of {len(counts)}"
