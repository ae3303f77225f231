"""A statechart as boxes and arrows, in no format yet. It has as many parts as the chart has."""

from collections.abc import Iterator, Sequence
from typing import Literal

from attrs import Factory, define, frozen

from planpact.contracts.model import Action, Machine, State, Transition
from planpact.documents.problems import quote

Shape = Literal[
    "leaf", "final", "compound", "parallel", "history", "start", "fork", "any", "legend"
]

_UNITS = (86_400_000, "d"), (3_600_000, "h"), (60_000, "min"), (1000, "s"), (1, "ms")


@define(eq=False)
class Box:
    id: str
    shape: Shape
    title: str = ""
    parent: "Box | None" = None
    lines: list[str] = Factory(list)
    """What it does without being left."""
    inner: "list[Box]" = Factory(list)
    outcome: str | None = None

    @property
    def holders(self) -> "list[Box]":
        """Itself, and then those around it."""
        return [self, *(self.parent.holders if self.parent else ())]

    def walk(self) -> "Iterator[Box]":
        yield self
        for each in self.inner:
            yield from each.walk()


@frozen
class Arrow:
    source: Box
    target: Box
    lines: Sequence[str] = ()


class Drawing:
    """Ids start with `prefix`, and hold none of the user's text."""

    def __init__(self, machine: Machine, prefix: str) -> None:
        self.top = Box(prefix, "compound", machine.name)
        self.arrows: list[Arrow] = []
        self._machine, self._count = machine, 0
        self._boxes: dict[str, Box] = {}
        self._any: Box | None = None
        self._add_states()
        self._start(self.top, machine.starts)
        for name, state in machine.states.items():
            box = self._boxes[name]
            if state.kind == "compound":
                self._start(box, state.initial)
            elif state.is_history:
                self._lead(box, state.initial, ["default"])
        for transition in machine.transitions:
            self._add_transition(transition)
        for each in machine.refusals:
            reason = f": {each.because}" if each.because else ""
            guard = f" [{each.guard.text}]" if each.guard else ""
            for box in self._sources(each.states):
                box.lines.append(f"refuses {each.event}{guard}{reason}")
        for event in machine.events:
            for box in self._sources([name for name, on in machine.ignored if on == event]):
                box.lines.append(f"ignores {event}")
        if lines := [*_legend(machine)]:
            self._add("legend", machine.name, self.top).lines += lines

    def _add(self, shape: Shape, title: str, parent: Box) -> Box:
        self._count += 1
        parent.inner.append(box := Box(f"{self.top.id}_{self._count}", shape, title, parent))
        return box

    def _add_states(self) -> None:
        for name, state in self._machine.states.items():
            parent = self._boxes[state.parent] if state.parent else self.top
            if state.kind == "shallow" or state.kind == "deep":
                box = self._add(
                    "history", f"{'H*' if state.kind == 'deep' else 'H'} {name}", parent
                )
            else:
                box = self._add(state.kind, name, parent)
            box.outcome, self._boxes[name] = state.outcome, box
            box.lines += behaviour_of(state)

    def _start(self, holder: Box, targets: Sequence[str]) -> None:
        self._lead(self._add("start", "", holder), targets, ())

    def _lead(self, source: Box, names: Sequence[str], lines: Sequence[str]) -> None:
        """Several targets are reached through a fork, which stands outside their regions."""
        targets = [self._boxes[each] for each in names]
        if len(targets) == 1:
            self.arrows.append(Arrow(source, targets[0], lines))
            return
        around = (it for it in targets[0].holders if all(it in each.holders for each in targets))
        fork = self._add("fork", "", next(each for each in around if each.shape == "compound"))
        self.arrows += Arrow(source, fork, lines), *(Arrow(fork, each) for each in targets)

    def _sources(self, names: Sequence[str], is_wildcard: bool = False) -> list[Box]:
        if not is_wildcard and not is_everywhere(self._machine, names):
            return [self._boxes[each] for each in names]
        self._any = self._any or self._add("any", "* (any state)", self.top)
        return [self._any]

    def _add_transition(self, transition: Transition) -> None:
        trigger = transition.event
        trigger += f" [{transition.guard.text}]" if transition.guard else ""
        trigger += " (internal)" if transition.internal and transition.targets else ""
        steps = steps_of(transition.action)
        lines = [trigger, *([f"/ {'; '.join(steps)}"] if steps else [])]
        for box in self._sources(transition.sources, transition.is_wildcard):
            if transition.targets:
                self._lead(box, transition.targets, lines)
            else:
                box.lines.append(" ".join(lines))


def is_everywhere(machine: Machine, names: Sequence[str]) -> bool:
    """Whether these are the several states that `"*"` stands for."""
    every = (it.name for it in machine.states.values() if it.kind != "final" and not it.is_history)
    return len(names) > 1 and {*names} == {*every}


def steps_of(action: Action) -> list[str]:
    return [
        *(f"{name} = {new.text}" for name, new in action.updates.items()),
        *(f"context.{name} = {new.text}" for name, new in action.assigns.items()),
        *action.effects,
        *(f"raise {event}" for event in action.raises),
    ]


def behaviour_of(state: State) -> Iterator[str]:
    for word, actions in ("entry", state.entry), ("exit", state.exit):
        if steps := [step for each in actions for step in steps_of(each)]:
            yield f"{word} / {'; '.join(steps)}"
    for timer in state.timers:
        size, unit = next(each for each in _UNITS if not timer.ms % each[0])
        yield f"after {timer.ms // size} {unit} / send {timer.event}"
    if run := state.run:
        inputs = ", ".join(f"{name} = {value.text}" for name, value in run.inputs.items())
        yield f"run {run.plan}" + (f" with {inputs}" if inputs else "")
        yield from (f"on {outcome} / send {event}" for outcome, event in run.events.items())


def _legend(machine: Machine) -> Iterator[str]:
    for name, each in machine.context.items():
        start = f"starts at {quote(each.default)}" if each.has_default else "is given at the start"
        yield f"context.{name} {start}"
    for name, counter in machine.counters.items():
        yield f"{name} starts at {counter.initial}, in {counter.minimum} to {counter.maximum}"
    for name, event in machine.events.items():
        yield from (
            f"{fact} of {name} is {it.expression.text}" for fact, it in event.derived.items()
        )
    yield from (f"always {each.holds.text}" for each in machine.invariants)
    for claim in (each for each in machine.properties if each.causes):
        causes, results = (" or ".join(map(str, each)) for each in (claim.causes, claim.results))
        yield f"{causes} leads to {results}"
    if machine.ignores_unhandled:
        yield "an event with no rule is ignored"
