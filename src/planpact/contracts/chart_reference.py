"""A second reading of a statechart: the SCXML algorithm, run on the contract's model.

It shares no decision logic with generated code, so a fault in either shows as a disagreement. It is
written to be checked by eye against `docs/statecharts.md`, and not to be fast. It reads a flat
machine too.

    chart = ReferenceChart(contract, "order")
    step = chart.start()
    step = chart.send(step.after, "pay", payload={"cents": 100})
    step.taken, step.effects, step.after.leaves, step.after.context

Nothing is ever changed in place. A configuration can be kept, and sent several events in turn.
"""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from attrs import evolve, field, frozen

from planpact.contracts.model import (
    ALWAYS,
    DONE,
    Action,
    Contract,
    Fact,
    Refusal,
    Transition,
)
from planpact.documents.problems import quote
from planpact.documents.schemas import Schema
from planpact.expressions.errors import ExpressionError
from planpact.expressions.evaluation import Evaluator, evaluator
from planpact.expressions.parsing import Expression

START = "(start)"
"""What stands for the event of the first macrostep."""
MAX_MICROSTEPS = 1000

Scope = Mapping[str, Any]
Rule = Transition | Refusal


class Refused(Exception):
    """The machine does not take this, for the reason given. Nothing has changed."""


class Broken(Refused):
    """No rule refuses it: it breaks a schema, a bound or an invariant, or never comes to rest."""


class PendingTimer(NamedTuple):
    due: int
    """In milliseconds, on the clock that `at` was read from."""
    state: str
    event: str


@frozen
class Configuration:
    """All that a machine knows between two events."""

    active: tuple[str, ...] = ()
    """The active states at every depth, in document order."""
    leaves: tuple[str, ...] = ()
    counters: Mapping[str, int] = field(factory=dict)
    context: Mapping[str, Any] = field(factory=dict)
    history: Mapping[str, tuple[str, ...]] = field(factory=dict)
    """What each history state remembers, once its parent has been left."""
    timers: tuple[PendingTimer, ...] = ()
    """The earliest is first; of those that are due together, the one that was set first."""
    outcome: str | None = None


@frozen
class Microstep:
    """Transitions that are taken together, with the exits before them and the entries after."""

    event: str
    """Or START, ALWAYS or DONE."""
    facts: Mapping[str, Fact]
    transitions: tuple[Transition, ...]
    effects: tuple[str, ...]
    left: tuple[str, ...]
    entered: tuple[str, ...]


@frozen
class Macrostep:
    """All that follows from one event. Each list is in the order in which things happen."""

    event: str
    facts: Mapping[str, Fact]
    """With the derived ones."""
    microsteps: tuple[Microstep, ...]
    after: Configuration

    @property
    def is_ignored(self) -> bool:
        return not self.microsteps

    @property
    def taken(self) -> tuple[str, ...]:
        return tuple(it.id for each in self.microsteps for it in each.transitions)

    @property
    def effects(self) -> tuple[str, ...]:
        return tuple(it for each in self.microsteps for it in each.effects)

    @property
    def left(self) -> tuple[str, ...]:
        return tuple(it for each in self.microsteps for it in each.left)

    @property
    def entered(self) -> tuple[str, ...]:
        return tuple(it for each in self.microsteps for it in each.entered)


class ReferenceChart:
    """The contract's machine `name`, or its only one. `at` is the time, which only timers need."""

    def __init__(self, contract: Contract, name: str | None = None) -> None:
        self.machine = machine = contract.machine(name)
        self._contract = contract
        self._schemas: dict[str, Schema] = {}
        self._evaluators: dict[str, Evaluator] = {}
        self._position = {state: index for index, state in enumerate(machine.states)}
        self.ancestors = {state: machine.ancestors(state) for state in machine.states}
        self.rules: dict[tuple[str, str], list[Rule]] = {}
        """By state and event."""
        for transition in machine.transitions:
            for state in transition.sources:
                self.rules.setdefault((state, transition.event), []).append(transition)
        for refusal in machine.refusals:
            for state in refusal.states:
                self.rules.setdefault((state, refusal.event), []).append(refusal)

    def start(self, context: Mapping[str, Any] | None = None, *, at: int = 0) -> Macrostep:
        """`context` has the names that lack a default. Raises Refused."""
        variables, given = self.machine.context, context or {}
        needed = [name for name, each in variables.items() if not each.has_default]
        if set(given) != set(needed):
            raise Refused(f"the start needs {', '.join(needed) or 'no name'} in its context")
        values = {name: given.get(name, each.default) for name, each in variables.items()}
        return Run(self, self.before_start(values), at).start()

    def send(
        self,
        before: Configuration,
        event: str,
        facts: Mapping[str, Fact] | None = None,
        payload: Any = None,
        *,
        at: int = 0,
    ) -> Macrostep:
        """`facts` are the given ones. Raises Refused; an ignored event has no microsteps."""
        return Run(self, before, at).send(event, facts or {}, payload)

    def fire(self, before: Configuration, timer: PendingTimer, *, at: int = 0) -> Macrostep:
        """The timer is spent even if its event is refused, which then has no microsteps."""
        return Run(self, before, at).fire(timer)

    def before_start(self, context: Mapping[str, Any]) -> Configuration:
        counters = {name: each.initial for name, each in self.machine.counters.items()}
        return Configuration(counters=counters, context=context)

    def adopt(self, before: Configuration) -> Configuration:
        """What is kept of a configuration of another version (JRN-22). Raises Refused."""
        machine, states = self.machine, self.machine.states
        if not self._is_whole(before.leaves, None):
            raise Refused(f"it cannot be in {', '.join(before.leaves)}")
        if lost := [name for name in before.counters if name not in machine.counters]:
            raise Refused(f"it has no counter {lost[0]}")
        counters = {**self.before_start({}).counters, **before.counters}
        for name, count in counters.items():
            self.check_counter(name, count)
        for name, each in machine.context.items():
            if name not in before.context and not each.has_default:
                raise Refused(f"its new context name {name} has no default")
        active = self.in_order(self.with_ancestors(before.leaves, None))
        leaves = self.in_order(before.leaves)
        return Configuration(
            active=active,
            leaves=leaves,
            counters=counters,
            context={n: before.context.get(n, it.default) for n, it in machine.context.items()},
            history={n: it for n, it in before.history.items() if self._can_remember(n, it)},
            timers=tuple(
                timer
                for timer in before.timers
                if timer.state in active
                and any(each.event == timer.event for each in states[timer.state].timers)
            ),
            outcome=states[leaves[0]].outcome,
        )

    def _can_remember(self, history: str, names: Sequence[str]) -> bool:
        states = self.machine.states
        if history not in states or not states[history].is_history:
            return False
        parent = states[states[history].parent or ""]
        if states[history].kind == "deep":
            return self._is_whole(names, parent.name)
        if parent.kind == "parallel":
            return set(names) == set(parent.children)
        return len(names) == 1 and names[0] in parent.children

    def _is_whole(self, leaves: Sequence[str], top: str | None) -> bool:
        """Whether these can be all of the active leaves inside `top`, or in the machine."""
        states = self.machine.states
        if not all(it in states and states[it].is_leaf and self.holds(top, it) for it in leaves):
            return False
        active = self.with_ancestors(leaves, top)
        if top is None and sum(states[each].parent is None for each in active) != 1:
            return False
        for state in (states[name] for name in [*active, top] if name):
            needed = len(state.children) if state.kind != "compound" else 1
            if len(active.intersection(state.children)) != needed:
                return False
        return True

    def holder(self, leaves: Sequence[str]) -> str:
        """The innermost state that is, or holds, each of these active leaves."""
        lines = [[leaf, *self.ancestors[leaf]] for leaf in leaves]
        return next(state for state in lines[0] if all(state in line for line in lines))

    def holds(self, outer: str | None, inner: str) -> bool:
        """None is the machine itself, which holds every state. No state holds itself."""
        return outer is None or outer in self.ancestors[inner]

    def with_ancestors(self, names: Iterable[str], top: str | None) -> set[str]:
        """Up to `top`, and without it."""
        return {it for name in names for it in (name, *self.ancestors[name]) if self.holds(top, it)}

    def in_order(self, names: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted(names, key=self._position.__getitem__))

    def evaluate(self, expression: Expression, scope: Scope) -> Any:
        if expression.text not in self._evaluators:
            self._evaluators[expression.text] = evaluator(expression.tree)
        try:
            return self._evaluators[expression.text](scope)
        except ExpressionError as error:
            raise Refused(f"{expression.text} has no value: {error}") from None

    def check_counter(self, name: str, count: int) -> None:
        counter = self.machine.counters[name]
        if not counter.minimum <= count <= counter.maximum:
            raise Broken(f"{name} would be {count}, outside its bounds")

    def check_schema(self, key: str, value: Any, called: str) -> None:
        if key not in self._schemas:
            self._schemas[key] = self._contract.validator(f"#/$defs/{key}")
        if problems := self._schemas[key].problems(value, ""):
            raise Broken(f"{called} breaks its schema: {problems[0]}")


def spent(before: Configuration, timer: PendingTimer) -> Macrostep:
    """Of a timer whose event is refused or ignored."""
    timers = list(before.timers)
    timers.remove(timer)
    return Macrostep(timer.event, {}, (), evolve(before, timers=tuple(timers)))


class _Found(NamedTuple):
    transition: Transition
    source: str


class Run:
    """One macrostep, as it is worked out. The methods from `truth` on look at data."""

    def __init__(self, chart: ReferenceChart, before: Configuration, at: int) -> None:
        self.chart, self.machine, self._states = chart, chart.machine, chart.machine.states
        self._before, self._at = before, at
        self._active = set(before.active)
        self._counters, self._context = dict(before.counters), dict(before.context)
        self._history, self._timers = dict(before.history), list(before.timers)
        self._outcome = before.outcome
        self._queue: deque[tuple[str, str | None]] = deque()
        """A raised event; or DONE, and the state that is done."""
        self._effects: list[str] = []
        self._facts: dict[str, Fact] = {}
        """Of the event that was sent."""
        self.microsteps: list[Microstep] = []

    def start(self) -> Macrostep:
        for name, value in self._context.items():
            self.check_value(self.machine.context[name].schema, value, f"context.{name}")
        entered = self._enter(self._entry_set(self.machine.starts, None))
        self.note(Microstep(START, {}, (), tuple(self._effects), (), entered))
        return self._finish(START)

    def send(self, event: str, given: Mapping[str, Fact], payload: Any) -> Macrostep:
        if (declared := self.machine.events.get(event)) is None:
            raise Refused(f"there is no event {quote(event)}")
        if given.keys() != declared.facts.keys() or any(
            value not in declared.facts[name] or not isinstance(value, bool | str)
            for name, value in given.items()
        ):
            raise Refused(f"{event} takes the facts {quote(dict(declared.facts))}")
        data = {}
        if declared.payload:
            self.check_value(declared.payload, payload, f"the payload of {event}")
            data = {"payload": payload}
        self._facts = self._with_derived(event, given, data)
        found, is_ignored = self._select(event, {**data, **self._facts})
        if found:
            self._microstep(event, found, self._facts, data)
            return self._finish(event)
        if is_ignored or self.machine.ignores_unhandled:
            return Macrostep(event, self._facts, (), self._before)
        raise Refused(f"no rule for {event} holds in {', '.join(self._before.leaves)}")

    def fire(self, timer: PendingTimer) -> Macrostep:
        self._timers.remove(timer)
        try:
            step = self.send(timer.event, {}, None)
        except Refused:
            return spent(self._before, timer)
        return spent(self._before, timer) if step.is_ignored else step

    def note(self, microstep: Microstep) -> None:
        self.microsteps.append(microstep)
        if len(self.microsteps) > MAX_MICROSTEPS:
            raise Broken(f"it has not come to rest after {MAX_MICROSTEPS} rounds")

    def _finish(self, sent: str) -> Macrostep:
        while self._outcome is None:
            event, facts = ALWAYS, {}
            found, _ = self._select(ALWAYS, {})
            if not found and not self._queue:
                break
            if not found:
                event, done = self._queue.popleft()
                if done:
                    found = self._on_done(done)
                else:
                    facts = self._with_derived(event, {}, {})
                    found, _ = self._select(event, facts)
            if found:
                self._microstep(event, found, facts, {})
        self._check_invariants()
        after = Configuration(
            active=self.chart.in_order(self._active),
            leaves=self._leaves(),
            counters=self._counters,
            context=self._context,
            history=self._history,
            timers=tuple(sorted([*self._timers, *self._new_timers()], key=lambda each: each.due)),
            outcome=self._outcome,
        )
        return Macrostep(sent, self._facts, tuple(self.microsteps), after)

    def _new_timers(self) -> list[PendingTimer]:
        entered = {state for each in self.microsteps for state in each.entered}
        return [
            PendingTimer(self._at + timer.ms, state, timer.event)
            for state in self.chart.in_order(entered & self._active)
            for timer in self._states[state].timers
        ]

    def _check_invariants(self) -> None:
        """The checker proves the others."""
        for invariant in self.machine.invariants:
            for leaf in self._leaves() if self.machine.reads_data(invariant.holds) else ():
                if not self.keeps(invariant.holds, self._scope(self._states[leaf].scope)):
                    raise Broken(f"it would break the invariant {invariant.id}")

    def _leaves(self) -> tuple[str, ...]:
        return self.chart.in_order(it for it in self._active if self._states[it].is_leaf)

    def _scope(self, more: Scope) -> Scope:
        known = {"context": self._context, "active": list(self.chart.in_order(self._active))}
        return {**known, **self._counters, **more}

    def _with_derived(self, event: str, given: Mapping[str, Fact], data: Scope) -> dict[str, Fact]:
        facts = dict(given)
        for name in self.machine.events[event].derived:
            facts[name] = self.derive(event, name, {"context": self._context, **data, **facts})
        return facts

    def _select(self, event: str, known: Scope) -> tuple[list[_Found], bool]:
        """The transitions to take, and whether any leaf found that it ignores the event."""
        found: dict[str, _Found] = {}
        is_ignored, scope = False, self._scope(known)
        for leaf in self._leaves():
            for state in leaf, *self.chart.ancestors[leaf]:
                rule = self._rule_of(state, event, scope)
                if isinstance(rule, Refusal):
                    raise Refused(rule.because or f"{event} is refused in {state}")
                if isinstance(rule, Transition):
                    found.setdefault(rule.id, _Found(rule, state))
                is_ignored |= rule == "ignored"
                if rule:
                    break
        return self._without_conflicts(found.values()), is_ignored

    def _on_done(self, state: str) -> list[_Found]:
        rule = state in self._active and self._rule_of(state, DONE, self._scope({}))
        return [_Found(rule, state)] if isinstance(rule, Transition) else []

    def _rule_of(self, state: str, event: str, scope: Scope) -> Rule | Literal["ignored"] | None:
        holding: list[Rule | Literal["ignored"]] = [
            each
            for each in self.chart.rules.get((state, event), ())
            if not (self._outcome and isinstance(each, Transition)) and self.applies(each, scope)
        ]
        if (state, event) in self.machine.ignored:
            holding.append("ignored")
        if len(holding) > 1:
            raise Refused(f"two rules of {state} hold for {event}")
        return holding[0] if holding else None

    def _without_conflicts(self, found: Iterable[_Found]) -> list[_Found]:
        kept: list[_Found] = []
        for new in found:
            rivals = [old for old in kept if self._exit_set(old) & self._exit_set(new)]
            if all(self.chart.holds(old.source, new.source) for old in rivals):
                kept = [*(old for old in kept if old not in rivals), new]
        return kept

    def _domain(self, found: _Found) -> str | None:
        """The state inside which the transition happens, or None for the whole machine."""
        transition, source = found
        candidates = [source] * transition.internal + self.chart.ancestors[source]
        for state in candidates:
            holds_all = all(self.chart.holds(state, target) for target in transition.targets)
            if holds_all and self._states[state].kind == "compound":
                return state
        return None

    def _exit_set(self, found: _Found) -> set[str]:
        if not found.transition.targets:
            return set()
        domain = self._domain(found)
        return {state for state in self._active if self.chart.holds(domain, state)}

    def _entry_set(self, targets: Sequence[str], domain: str | None) -> set[str]:
        entered = self.chart.with_ancestors(self._without_history(targets), domain)
        for name in list(entered):
            state = self._states[name]
            if state.kind == "parallel":
                for region in set(state.children) - entered:
                    entered |= self._entry_set([region], name)
            elif state.kind == "compound" and entered.isdisjoint(state.children):
                entered |= self._entry_set(state.initial, name)
        return entered

    def _without_history(self, targets: Sequence[str]) -> list[str]:
        states = []
        for name in targets:
            if self._states[name].is_history:
                states += self._without_history(self._history.get(name, self._states[name].initial))
            else:
                states.append(name)
        return states

    def _microstep(
        self, event: str, found: Sequence[_Found], facts: Mapping[str, Fact], data: Scope
    ) -> None:
        self._effects = []
        left = self._exit({state for each in found for state in self._exit_set(each)})
        for each in found:
            self._act(each.transition.action, {**data, **facts})
        entered = self._enter(
            {it for each in found for it in self._entry_set(each[0].targets, self._domain(each))}
        )
        transitions = tuple(each.transition for each in found)
        self.note(Microstep(event, facts, transitions, tuple(self._effects), left, entered))

    def _exit(self, names: set[str]) -> tuple[str, ...]:
        for history in self._states.values():
            if history.is_history and history.parent in names:
                if history.kind == "deep":
                    kept = [it for it in self._leaves() if self.chart.holds(history.parent, it)]
                else:
                    kept = [it for it in self._active if self._states[it].parent == history.parent]
                self._history[history.name] = self.chart.in_order(kept)
        left = self.chart.in_order(names)[::-1]
        for name in left:
            for action in self._states[name].exit:
                self._act(action, {})
            self._active.remove(name)
            self._timers = [each for each in self._timers if each.state != name]
        return left

    def _enter(self, names: set[str]) -> tuple[str, ...]:
        entered = self.chart.in_order(names)
        for name in entered:
            state = self._states[name]
            self._active.add(name)
            for action in state.entry:
                self._act(action, {})
            self._outcome = self._outcome or state.outcome
            if state.kind == "final" and state.parent:
                self._queue.append((DONE, state.parent))
                for outer in self.chart.ancestors[state.parent]:
                    if self._states[outer].kind != "parallel" or not self._is_done(outer):
                        break
                    self._queue.append((DONE, outer))
        return entered

    def _is_done(self, name: str) -> bool:
        state = self._states[name]
        if state.kind == "parallel":
            return all(map(self._is_done, state.children))
        return any(it in self._active and self._states[it].kind == "final" for it in state.children)

    def _act(self, action: Action, known: Scope) -> None:
        scope = self._scope(known)
        counters = {name: self.chart.evaluate(new, scope) for name, new in action.updates.items()}
        context = {name: self.new_value(new, scope) for name, new in action.assigns.items()}
        for name, count in counters.items():
            self.chart.check_counter(name, count)
        for name, value in context.items():
            self.check_value(self.machine.context[name].schema, value, f"context.{name}")
        self._counters, self._context = self._counters | counters, self._context | context
        self._effects += action.effects
        self._queue += [(event, None) for event in action.raises]

    def truth(self, condition: Expression, scope: Scope) -> bool:
        value = self.chart.evaluate(condition, scope)
        if not isinstance(value, bool):
            raise Refused(f"{condition.text} is {quote(value)}, and not true or false")
        return value

    def applies(self, rule: Rule, scope: Scope) -> bool:
        return rule.guard is None or self.truth(rule.guard, scope)

    def keeps(self, invariant: Expression, scope: Scope) -> bool:
        return self.truth(invariant, scope)

    def derive(self, event: str, name: str, scope: Scope) -> Fact:
        derived = self.machine.events[event].derived[name]
        value = self.chart.evaluate(derived.expression, scope)
        if not isinstance(value, bool | str) or value not in derived.values:
            raise Refused(f"the fact {name} cannot be {quote(value)}")
        return value

    def new_value(self, expression: Expression, scope: Scope) -> Any:
        return self.chart.evaluate(expression, scope)

    def check_value(self, schema: str, value: Any, called: str) -> None:
        self.chart.check_schema(schema, value, called)
