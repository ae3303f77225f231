"""What a statechart can do in one configuration.

Each macrostep is run by the kernel, again and again. Wherever it meets a fact or a test on data
that has no value yet, one run takes the first possibility, and later runs take the others.
"""

import ast
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from planpact.contracts.checking.scripts import Assign, Assume, Breaks, Receive, Script
from planpact.contracts.checking.specialising import Expressions
from planpact.contracts.model import (
    Action,
    Fact,
    Machine,
    Moment,
    Origin,
    Refusal,
    Transition,
)
from planpact.expressions.errors import ExpressionError
from planpact.kernel import statechart as kernel
from planpact.kernel.statechart import START, Choice, Queued, Rule, Statechart, bits

MAX_TURNS_OF_A_LOOP = 8
"""How often a macrostep is followed round a loop that its data may end."""

Verdict = Literal[
    "taken", "ignored", "refused", "unhandled", "overlap", "overflow", "loop", "unending"
]
"""`unending` is a loop that was followed as far as it is, and that data might still end."""


class Configuration(NamedTuple):
    states: kernel.Configuration
    counters: tuple[int, ...]


class Microstep(NamedTuple):
    event: str
    taken: tuple[tuple[Transition, str], ...]
    """Each with its source."""
    effects: tuple[str, ...]
    entered: int
    moments: frozenset[Moment]
    """Those of the machine's properties that it is."""


class Move(NamedTuple):
    """One way in which an event can go. Many configurations share each."""

    event: str
    facts: Mapping[str, Fact]
    """All that are given, and the derived ones that made a difference."""
    verdict: Verdict
    microsteps: tuple[Microstep, ...]
    script: Script
    fault: tuple[Any, ...] = ()
    """Two rules that overlap, and their state; an action, a counter and a bad value; or the number
    of microsteps before a loop's last turn."""

    @property
    def taken(self) -> list[Transition]:
        return [transition for step in self.microsteps for transition, _ in step.taken]

    @property
    def effects(self) -> tuple[str, ...]:
        return tuple(effect for step in self.microsteps for effect in step.effects)

    def uses(self) -> Iterator[int | str]:
        """The numbers of the states that it enters, and the ids of its transitions."""
        for step in self.microsteps:
            yield from bits(step.entered)
            yield from (transition.id for transition, _ in step.taken)

    @property
    def is_certain(self) -> bool:
        """Whether it assumes nothing of the data."""
        return is_certain(self.script)


def is_certain(script: Script) -> bool:
    return not any(isinstance(each, Assume | Breaks) for each in script)


def _action(action: Action) -> kernel.Action:
    return kernel.Action(action.effects, action.raises, set=action)


class _Stop(Exception):
    def __init__(self, verdict: Verdict, *fault: Any) -> None:
        self.verdict, self.fault = verdict, fault


class ChartMoves:
    """It works for a flat machine too."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.declared: dict[Rule, Transition | Refusal] = {}
        for it in machine.transitions:
            has_action = it.updates or it.assigns or it.effects or it.raises
            action = _action(it.action) if has_action else None
            rule = Rule(it.sources, it.event, it.id, it.guard, action, it.targets, it.internal)
            self.declared[rule] = it
        for each in machine.refusals:
            self.declared[Rule(each.states, each.event, None, each.guard, because="")] = each
        nodes = [
            kernel.Node(
                *(it.name, it.kind, it.parent, it.initial),
                *(tuple(map(_action, it.entry)), tuple(map(_action, it.exit))),
            )
            for it in machine.states.values()
        ]
        ignoring = (Rule((state,), event) for state, event in machine.ignored)
        self.chart = chart = Statechart(nodes, machine.starts, [*self.declared, *ignoring])
        self.unstarted = Configuration(
            chart.unstarted, tuple(each.initial for each in machine.counters.values())
        )
        self.expressions = Expressions(machine)
        self.moments = {
            moment
            for claim in machine.properties
            for moments in (
                *(claim.after, claim.until, claim.entered_by, claim.always_after),
                *(claim.causes, claim.results),
            )
            for moment in moments
        }
        self.origins: dict[int, Origin] = {}
        """Of each Assign in a script, by its identity."""
        self.tried = 0
        """How many microsteps have been run."""
        self._events: list[list[str]] = [[] for _ in nodes]
        for event in machine.events:
            for state in bits(chart.listeners.get(event, 0)):
                self._events[state].append(event)
        self._listening = chart.states(it.name for n, it in enumerate(nodes) if self._events[n])
        self._shared: dict[tuple[Any, ...], Move] = {}
        self._scripts: dict[tuple[int, ...], Script] = {}

    def leaves(self, configuration: Configuration) -> list[str]:
        return self.chart.names(configuration.states.active & self.chart.leaves)

    def counters(self, configuration: Configuration) -> dict[str, int]:
        return dict(zip(self.machine.counters, configuration.counters, strict=True))

    def events(self, configuration: Configuration) -> Iterable[str]:
        """Those that some active state has a rule for."""
        if not (active := configuration.states.active):
            return [START]
        return {event: 0 for it in bits(active & self._listening) for event in self._events[it]}

    def on(self, configuration: Configuration, event: str) -> Iterator[tuple[Move, Configuration]]:
        """Each way in which it can go, with the configuration after it."""
        pending: list[tuple[int, ...]] = [()]
        while pending:
            trial = _Trial(self, configuration.counters, event, pending)
            after, verdict, fault = trial.run(configuration.states)
            self.tried += len(trial.steps) or 1
            key = (event, verdict, *trial.log, *map(id, trial.script))
            if fault or (move := self._shared.get(key)) is None:
                move = trial.move(verdict, fault)
                move = self._shared[key] = move._replace(script=self.shared_script(move.script))
            yield move, Configuration(after, trial.counters) if after else configuration

    def shared_script(self, script: Script) -> Script:
        return self._scripts.setdefault(tuple(map(id, script)), script)


class _Trial(dict[str, Any]):
    """One run of a macrostep. It is also its expressions' scope, and holds the facts so far."""

    def __init__(
        self,
        moves: ChartMoves,
        counters: tuple[int, ...],
        event: str,
        pending: list[tuple[int, ...]],
    ) -> None:
        self.counters = counters
        self.script: list[Any] = []
        self.log: list[Any] = []
        """What tells its move from another, with the script."""
        self._moves, self._name, self._pending = moves, event, pending
        self._given, self._picked = pending.pop(), 0
        self._event = moves.machine.events.get(event)
        self._own_facts: dict[str, Any] | None = None
        self._effects: tuple[str, ...] = ()
        self.steps: list[Any] = []
        self._atoms: dict[int, bool] = {}
        self._seen: dict[Any, tuple[int, int, int]] = {}
        self._active = 0

    def run(
        self, before: kernel.Configuration
    ) -> tuple[kernel.Configuration | None, Verdict, tuple[Any, ...]]:
        after = None
        fault: tuple[Any, ...] = ()
        verdict: Verdict
        try:
            after = self._moves.chart.macrostep(before, self._name, self)
            verdict = "taken" if after else "ignored"
        except kernel.Endless:
            verdict, fault = "loop", (len(self.steps) // 2,)
        except (kernel.Refused, ExpressionError):
            verdict = "refused"
        except kernel.Unhandled:
            verdict = "ignored" if self._moves.machine.ignores_unhandled else "unhandled"
        except _Stop as stop:
            verdict, fault = stop.verdict, stop.fault
        if self._own_facts is None:
            self._leave_event()
        return after, verdict, fault

    def move(self, verdict: Verdict, fault: tuple[Any, ...]) -> Move:
        declared: Any = self._moves.declared
        nodes = self._moves.chart.nodes
        steps = tuple(
            Microstep(event, tuple((declared[r], nodes[s].name) for r, s in taken), *rest)
            for event, taken, *rest in self.steps
        )
        return Move(self._name, self._own_facts or {}, verdict, steps, tuple(self.script), fault)

    def __missing__(self, name: str) -> Any:
        event, machine = self._event, self._moves.machine
        if name in machine.counters:
            return self.counters[[*machine.counters].index(name)]
        if event and name in event.facts:
            value = self._pick(event.facts[name])
        elif event and (derived := event.derived.get(name)):
            if not derived.reads_data:
                return derived.evaluate(self)
            value = self._pick(derived.values)
            test: ast.expr = ast.Name(name, ast.Load())
            if isinstance(value, str):
                test = ast.Compare(test, [ast.Eq()], [ast.Constant(value)])
            once = self._moves.expressions.once
            self.script.append(once((name, value), Assume(test, value is not False)))
        else:
            return self._moves.chart.names(self._active)
        self[name] = value
        return value

    def receive(self, event: str) -> None:
        if self._own_facts is None:
            self._leave_event()
        self.clear()
        self._atoms.clear()
        self._event = self._moves.machine.events[event]
        if any(each.reads_data for each in self._event.derived.values()):
            self.script.append(self._moves.expressions.once((event,), Receive(event, {})))

    def choose(self, rules: Sequence[Rule], state: int, active: int) -> Rule | None:
        self._active = active
        holding = [each for each in rules if each.guard is None or self._holds(each.guard.tree)]
        if len(holding) > 1:
            raise _Stop("overlap", *holding[:2], self._moves.chart.nodes[state].name)
        return holding[0] if holding else None

    def act(self, action: kernel.Action, active: int) -> None:
        declared: Action = action.set
        self._active, expressions = active, self._moves.expressions
        self._effects += declared.effects
        updates = {n: expressions.about(it.tree)[2](self) for n, it in declared.updates.items()}
        if declared.assigns:
            values = {name: self._specialised(it.tree) for name, it in declared.assigns.items()}
            key = (id(declared), *map(id, values.values()))
            self.script.append(assign := expressions.once(key, Assign(values)))
            self._moves.origins[id(assign)] = declared.origin
            self._atoms.clear()
        if updates:
            counters = self._moves.machine.counters
            for name, value in updates.items():
                if not counters[name].minimum <= value <= counters[name].maximum:
                    raise _Stop("overflow", declared, name, value)
            self.counters = tuple(map(updates.get, counters, self.counters))

    def stepped(
        self,
        event: str,
        taken: Sequence[Choice],
        entered: int,
        after: kernel.Configuration,
        queue: Iterable[Queued],
    ) -> None:
        moments = frozenset(it for it in self._moves.moments if self._is(it, event, entered))
        self.steps.append(step := (event, (*taken,), self._effects, entered, moments))
        self.log.append(step)
        self._effects = ()
        if len(self.steps) > 1:
            self._look_for_loop((after, self.counters, *queue))

    def _look_for_loop(self, situation: Any) -> None:
        turns, picked, since = self._seen.get(situation, (0, -1, 0))
        if picked == self._picked:  # Nothing was left to chance since it was last here.
            raise _Stop("loop", since)
        if turns == MAX_TURNS_OF_A_LOOP:
            raise _Stop("unending", since)
        self._seen[situation] = turns + 1, self._picked, len(self.steps)

    def _is(self, moment: Moment, event: str, entered: int) -> bool:
        if moment.state:
            return bool(entered >> self._moves.chart.number[moment.state] & 1)
        return (
            moment.event in (None, event)
            and moment.effect in (None, *self._effects)
            and (moment.condition is None or self._holds(moment.condition.tree))
        )

    def _leave_event(self) -> None:
        """Settles the facts of the event that was sent, and puts it at the head of the script."""
        if (event := self._event) is None:
            self._own_facts = {}
            return
        if self.script:
            for each in event.derived.values():
                for name in sorted(self._moves.expressions.about(each.expression.tree)[1]):
                    if name in event.facts:
                        self[name]
        given = {name: self.get(name, values[0]) for name, values in event.facts.items()}
        self._own_facts = {**given, **self}
        self.log += self._own_facts.items()
        if self.script:
            key = (event.name, *given.values())
            self.script.insert(0, self._moves.expressions.once(key, Receive(event.name, given)))

    def _pick(self, values: Sequence[Any]) -> Any:
        if self._picked == len(self._given):
            self._pending += ((*self._given, it) for it in range(len(values) - 1, 0, -1))
            self._given += (0,)
        self._picked += 1
        return values[self._given[self._picked - 1]]

    def _specialised(self, node: ast.expr) -> ast.expr:
        derived = self._event.derived if self._event else {}
        kept = (name for name, each in derived.items() if each.reads_data)
        return self._moves.expressions.specialised(node, self, kept)

    def _holds(self, node: ast.expr) -> bool:
        expressions = self._moves.expressions
        if not expressions.reads_data(node):
            return bool(expressions.about(node)[2](self))
        match node:
            case ast.BoolOp(op, operands):
                return (any if isinstance(op, ast.Or) else all)(map(self._holds, operands))
            case ast.UnaryOp(ast.Not(), operand):
                return not self._holds(operand)
            case ast.IfExp(test, chosen, otherwise):
                return self._holds(chosen if self._holds(test) else otherwise)
        atom, is_opposite = expressions.atom(self._specialised(node))
        if id(atom) not in self._atoms:
            self._atoms[id(atom)] = holds = self._pick((True, False))
            self.script.append(expressions.once((id(atom), holds), Assume(atom, holds)))
        return self._atoms[id(atom)] != is_opposite
