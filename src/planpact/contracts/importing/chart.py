"""The form that every reader gives: a tree of states, and rules in the order of their priority."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from enum import Enum
from typing import Any, TypeAlias

from attrs import define, field, frozen

from planpact.contracts.model import Kind
from planpact.documents.problems import Problem, Severity
from planpact.documents.reading import UNREADABLE
from planpact.exceptions import InvalidDocument

MAX_STATES = 2_000
MAX_NESTING = 20
MAX_RULES = 20_000
MAX_DELAY_MS = 3_155_760_000_000

NOT_IMPORTED, IMPORT_NOTE = "NOT_IMPORTED", "IMPORT_NOTE"


@frozen
class Constant:
    value: Any = field(eq=repr)  # In Python, True equals 1.


@frozen
class Variable:
    name: str


@frozen
class Fact:
    """A guard that is code in the source. The sender of the event gives its value."""

    name: str


@frozen
class Active:
    state: Node


@frozen(cache_hash=True)
class Operation:
    """An operator or a function of the expression language. `if` has its condition first."""

    operator: str
    operands: tuple[Term, ...]
    size: int = field(init=False, eq=False)

    @size.default
    def _count(self) -> int:
        return 1 + sum(each.size if isinstance(each, Operation) else 1 for each in self.operands)


Term: TypeAlias = Constant | Variable | Fact | Active | Operation
TRUE, FALSE = Constant(True), Constant(False)


@frozen
class Do:
    effect: str


@frozen
class Raise:
    event: str
    line: int | None = field(eq=False)


@frozen
class Assign:
    """All of the new values are worked out from the old ones."""

    values: Mapping[str, Term]


Step: TypeAlias = Do | Raise | Assign


class Trigger(Enum):
    """What a rule has in place of an event. Each value is its key in the contract format."""

    ALWAYS = "always"
    DONE = "on_done"


@define(eq=False)
class Named:
    name: str
    line: int | None = None
    description: str = ""
    is_invented: bool = False
    """Whether the import made the name up, so that nobody need hear if it changes."""


@define(eq=False, repr=False)
class Node(Named):
    """A state, or the root that holds the top-level states."""

    kind: Kind = "leaf"
    parent: Node | None = None
    children: list[Node] = field(factory=list)
    initial: list[Node] = field(factory=list)
    """Where a compound state starts, or a history state's default. Empty for the usual place."""
    entry: list[Step] = field(factory=list)
    exit: list[Step] = field(factory=list)
    timers: list[tuple[int, str]] = field(factory=list)
    ignores: list[str] = field(factory=list)

    @property
    def is_history(self) -> bool:
        return self.kind in ("shallow", "deep")

    @property
    def substates(self) -> list[Node]:
        return [each for each in self.children if not each.is_history]

    @property
    def ends_machine(self) -> bool:
        return self.kind == "final" and self.parent is not None and self.parent.parent is None

    @property
    def can_be_done(self) -> bool:
        if self.kind == "parallel":
            return all(each.kind == "final" or each.can_be_done for each in self.substates)
        return any(each.kind == "final" for each in self.children)

    def adopt(self, children: Iterable[Node]) -> None:
        self.children = list(children)
        for child in self.children:
            child.parent = self

    def ancestors(self) -> list[Node]:
        """From its parent outward, up to and with the root."""
        return [self.parent, *self.parent.ancestors()] if self.parent else []

    def descendants(self) -> Iterator[Node]:
        for child in self.children:
            yield child
            yield from child.descendants()

    def is_inside(self, other: Node) -> bool:
        return self.parent is not None and (self.parent is other or self.parent.is_inside(other))

    def is_within(self, other: Node) -> bool:
        return self is other or self.is_inside(other)

    def meeting(self, other: Node) -> Node:
        """The innermost state that is, or holds, both."""
        line = {self, *self.ancestors()}
        return next(each for each in (other, *other.ancestors()) if each in line)

    def is_beside(self, other: Node) -> bool:
        """Whether the two are in different regions of one parallel state."""
        meeting = self.meeting(other)
        return meeting.kind == "parallel" and meeting not in (self, other)

    def starts(self) -> list[Node]:
        return self.substates if self.kind == "parallel" else self.initial or self.substates[:1]


@define(eq=False)
class Rule:
    """A transition. Of the rules of one state for one event, the first that holds is taken."""

    source: Node
    event: str | Trigger
    guard: Term = TRUE
    targets: list[Node] = field(factory=list)
    steps: list[Step] = field(factory=list)
    internal: bool = False
    line: int | None = None
    description: str = ""
    variants: list[Rule] = field(factory=list)
    """Where the source's tool acts by which states are active: what is written in its place.

    Each has a further guard, and may start from another state than the rule does.
    """

    def domain(self) -> Node:
        """The state whose inside it leaves, by SCXML's rule. It must have targets."""
        inward = all(each.is_inside(self.source) for each in self.targets)
        if self.source.parent is None or (
            self.internal and inward and self.source.kind == "compound"
        ):
            return self.source
        return next(
            each
            for each in self.source.ancestors()
            if each.kind == "compound" and all(it.is_inside(each) for it in self.targets)
        )

    def entered(self) -> list[Node]:
        return entered(self.domain(), self.targets) if self.targets else []

    def may_leave(self, state: Node) -> bool:
        if not self.targets or not state.is_inside(self.domain()):
            return False
        meeting = state.meeting(self.source)
        return meeting in (state, self.source) or meeting.kind == "parallel"


def entered(domain: Node, targets: list[Node]) -> list[Node]:
    """In the order of entry. A history state stands for every state that it might lead to."""
    if any(each.is_history and each.parent is domain for each in targets):
        return [each for each in domain.descendants() if not each.is_history]
    found = []
    for child in domain.substates:
        inner = [each for each in targets if each.is_inside(child)]
        if inner or child in targets or domain.kind == "parallel":
            found += [child, *entered(child, inner or child.starts())]
    return found


@define
class Chart:
    """Events, effects, facts and variables are keyed by whatever the rules call them."""

    file: str
    name: str = "main"
    root: Node = field(factory=lambda: Node("root", kind="compound", is_invented=True))
    rules: list[Rule] = field(factory=list)
    events: dict[str, Named] = field(factory=dict)
    effects: dict[str, Named] = field(factory=dict)
    facts: dict[str, Named] = field(factory=dict)
    variables: dict[str, Named] = field(factory=dict)
    context: dict[str, dict[str, Any]] = field(factory=dict)
    """Each variable's schema."""
    done_events: dict[str, Node] = field(factory=dict)
    """The events by which the source's tool says that a state is done."""
    ignores_unhandled: bool = True
    regions_go_first: bool = False
    """Whether a state's rule for an event is tried only if no state inside it takes the event.

    In SCXML, a region that has no rule of its own finds the outer rule all the same.
    """
    problems: list[Problem] = field(factory=list)
    _states: int = 0

    def add_state(self, state: Node, parent: Node) -> Node:
        self._states += 1
        if self._states > MAX_STATES:
            raise self.refusal(state.line, f"there are more than {MAX_STATES:,} states")
        if len(parent.ancestors()) >= MAX_NESTING:
            raise self.refusal(state.line, f"states are nested more than {MAX_NESTING} deep")
        state.parent = parent
        parent.children.append(state)
        return state

    def add_rule(self, rule: Rule) -> None:
        if len(self.rules) >= MAX_RULES:
            message = f"there are more than {MAX_RULES:,} transitions, counting one for each event"
            raise self.refusal(rule.line, message)
        self.rules.append(rule)

    def event(self, name: str, line: int | None = None) -> str:
        self.events.setdefault(name, Named(name, line))
        return name

    def states(self) -> list[Node]:
        return [self.root, *self.root.descendants()]

    def step_lists(self) -> Iterator[list[Step]]:
        for state in self.states():
            yield from (state.entry, state.exit)
        for rule in self.rules:
            yield from (each.steps for each in (rule, *rule.variants))

    def lose(self, line: int | None, message: str, advice: str | None = None) -> None:
        """Records behaviour that the contract will lack."""
        self.problems.append(self._problem(NOT_IMPORTED, "error", line, message, advice))

    def note(self, line: int | None, message: str, advice: str | None = None) -> None:
        self.problems.append(self._problem(IMPORT_NOTE, "warn", line, message, advice))

    def refusal(self, line: int | None, message: str, advice: str | None = None) -> InvalidDocument:
        """For a source that is at fault, or past a limit."""
        return InvalidDocument([self._problem(UNREADABLE, "error", line, message, advice)])

    def _problem(
        self, code: str, severity: Severity, line: int | None, message: str, advice: str | None
    ) -> Problem:
        return Problem(code, "", message, severity, advice, self.file, line)
