"""A second reading of a machine, by the `transitions` library.

It shares no decision logic with the generator, so a fault in either shows as a disagreement.
"""

from collections.abc import Callable
from typing import Any

from transitions import Machine as LibraryMachine
from transitions import MachineError
from transitions import State as LibraryState

from planpact.contracts.model import Fact, Machine, Transition
from planpact.expressions.evaluation import evaluate


class Subject:
    """What a reference machine moves: `subject.trigger(event, **facts)`.

    A trigger returns True if a transition was taken and False if the event is ignored. Any other
    event raises `transitions.MachineError`.
    """

    state: str
    trigger: Callable[..., bool]

    def __init__(self, machine: Machine) -> None:
        self.counters = {name: counter.initial for name, counter in machine.counters.items()}
        self.transitions: list[str] = []
        """The ids of the transitions taken."""
        self.effects: list[str] = []
        """The effects that they called for, in order."""


class ReferenceMachine(LibraryMachine):
    """A `transitions.Machine` built from a contract's machine. It can move many subjects."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        super().__init__(
            model=None,
            states=[
                LibraryState(name, final=state.outcome is not None)
                for name, state in machine.states.items()
            ],
            initial=machine.initial,
            auto_transitions=False,
            send_event=True,
        )
        for each in machine.transitions:
            self.add_transition(
                each.event,
                list(each.sources),
                each.target,
                conditions=[_guard(each)],
                after=[_take(each)],
            )

    def subject(self) -> Subject:
        """A new subject in the initial state."""
        subject = Subject(self._machine)
        subject.state = self._machine.initial
        subject.trigger = lambda event, /, **facts: self._trigger(subject, event, facts)
        return subject

    def _trigger(self, subject: Subject, event: str, facts: dict[str, Fact]) -> bool:
        if (subject.state, event) in self._machine.ignored:
            return False
        if event not in self.events:
            raise MachineError(f"No transition takes the event {event}.")
        # The library answers False, not an error, when every guard fails.
        if not self.events[event].trigger(subject, facts):
            raise MachineError(f"No guard holds for {event} in {subject.state}.")
        return True


def _guard(transition: Transition) -> Callable[[Any], bool]:
    def holds(data: Any) -> bool:
        guard = transition.guard
        return guard is None or evaluate(guard, {**data.model.counters, **data.args[0]})

    return holds


def _take(transition: Transition) -> Callable[[Any], None]:
    def take(data: Any) -> None:
        subject = data.model
        scope = {**subject.counters, **data.args[0]}
        for name, update in transition.updates.items():
            subject.counters[name] = evaluate(update, scope)
        subject.transitions.append(transition.id)
        subject.effects += transition.effects

    return take
