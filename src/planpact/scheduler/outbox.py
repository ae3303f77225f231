"""The answer to one input, as it is being put together."""

from collections.abc import Mapping
from typing import Any

from planpact.journal.chain import Entry
from planpact.plans.result import PlanResult
from planpact.scheduler.messages import Command, Commit


class Outbox:
    """Gathers entries into as few commits as the order of commands allows."""

    __slots__ = ("_commands", "_entries", "_held", "now")

    def __init__(self) -> None:
        self.now = 0.0
        self._commands: list[Command] = []
        self._entries: list[Entry] = []
        self._held: list[Command] = []

    def record(
        self, kind: str, fields: Mapping[str, Any], body: Mapping[str, Any] | None = None
    ) -> None:
        self._entries.append(Entry.of(int(self.now), kind, fields, body))

    def record_text(self, kind: str, members: str, body: Mapping[str, Any] | None) -> None:
        self._entries.append(Entry(int(self.now), kind, members, body))

    def send(self, command: Command) -> None:
        self._commands.append(command)

    def send_once_committed(self, command: Command) -> None:
        """For what must not happen before the entries so far are durable."""
        self._held.append(command)

    def commit(self, result: PlanResult | None = None) -> None:
        if self._entries:
            self._commands.append(Commit(self._entries, result))
            self._entries = []
        self._commands += self._held
        self._held = []

    def drain(self) -> list[Command]:
        self.commit()
        commands, self._commands = self._commands, []
        return commands

    def saved(self) -> "Outbox":
        copy = Outbox()
        copy.restore(self)
        return copy

    def restore(self, saved: "Outbox") -> None:
        """Takes back whatever was added since `saved`, during the same input."""
        self._commands = list(saved._commands)
        self._entries = list(saved._entries)
        self._held = list(saved._held)
