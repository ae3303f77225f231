"""Which transitions the tests took, told at the end of pytest's output."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from planpact.contracts.model import Contract


class Coverage:
    """A pytest plugin."""

    def __init__(self, contract: Contract) -> None:
        self._contract = contract
        self._taken: Counter[tuple[str, str, str]] = Counter()

    def note(self, machine: str, transition: str, source: str) -> None:
        self._taken[machine, transition, source] += 1

    def lines(self) -> Iterator[str]:
        for name, machine in self._contract.machines.items():
            counts = {
                f"{each.id}: {source} -> {each.target}": self._taken[name, each.id, source]
                for each in machine.transitions
                for source in each.sources
            }
            yield f"{name}: {sum(map(bool, counts.values()))} of {len(counts)} transitions taken"
            yield from (f"{count or 'never':>7}  {label}" for label, count in counts.items())

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section(f"transition coverage of {self._contract.name}")
        for line in self.lines():
            terminalreporter.write_line(line)
