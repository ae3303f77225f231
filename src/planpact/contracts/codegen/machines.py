"""One module for a machine: states, events, a table, a step function and a protocol of effects."""

import ast
import copy
from collections.abc import Iterable, Sequence

from planpact.contracts.codegen import source
from planpact.contracts.codegen.models import Models, enum_block
from planpact.contracts.codegen.source import bracket, literal
from planpact.contracts.model import Event, Fact, Machine, Transition
from planpact.contracts.runtime.definition import WHOLE_PAYLOAD
from planpact.documents.problems import Problem
from planpact.expressions.parsing import Expression

_TAKEN = (
    *("Any", "Counters", "Definition", "Effects", "Event", "EventInfo", "Factory", "Literal"),
    *("MachineEvent", "Model", "Protocol", "State", "StrEnum", "Transition", "TypeAlias"),
    *("ABSENT", "Absent", "Callable", "Instance", "Journal", "Key", "Machine", "Mapping"),
    *("CONTRACT", "IGNORED", "MACHINE", "TRANSITIONS"),
)
_IMPORTS = [
    ["from __future__ import annotations"],
    [
        "from collections.abc import Callable, Mapping",
        "from enum import StrEnum",
        "from typing import Any, Literal, Protocol, TypeAlias",
    ],
    ["from attrs import Factory, evolve, field, frozen"],
    [
        "from planpact.contracts.runtime import "
        "ABSENT, Absent, Definition, EventInfo, Instance, Journal, Key, MachineEvent, Model, "
        "Transition"
    ],
    ["from . import models", "from .contract import CONTRACT"],
]

_ANSWER = "_Taken: TypeAlias = tuple[Transition[State], Counters] | None"
_STEP = '''def step(
    state: State, counters: Counters, event: Event
) -> tuple[Transition[State], Counters] | None:
    """The transition to take and the counters after it; None for an ignored event.

    Raises IllegalEvent for any other event. Performs no effect.
    """
    choose = _ON.get(event.NAME)
    taken = choose(state, counters, event) if choose else None
    if taken is None and (state, event.NAME) not in IGNORED:
        raise MACHINE.refusal(state, event)
    return taken'''
_CONSTRUCTORS = '''Machine: TypeAlias = Instance[State, Counters, Event]


def start(
    effects: Effects,
    *,
    journal: Journal | None = None,
    instance_id: str | None = None,
    sign_key: Key | None = None,
) -> Machine:
    """A new instance, in the initial state."""
    return Instance.start(MACHINE, effects, journal, instance_id, sign_key)


def restore(
    saved: Mapping[str, Any],
    effects: Effects,
    *,
    journal: Journal | None = None,
    allow_changed_contract: bool = False,
    sign_key: Key | None = None,
) -> Machine:
    """The instance whose `save()` gave `saved`."""
    return Instance.restore(MACHINE, saved, effects, journal, allow_changed_contract, sign_key)'''


class MachineModule:
    def __init__(self, machine: Machine, models: Models, problems: list[Problem]) -> None:
        self._machine = machine
        self._models = models
        self._problems = problems
        taken = (*_TAKEN, "Meta", "META") if machine.meta else _TAKEN
        classes, methods = source.Namespace(problems, taken), source.Namespace(problems)
        self._classes = {
            name: classes.claim(name, source.pascal_case(name), event.origin)
            for name, event in machine.events.items()
        }
        self._methods = {
            name: methods.claim(name, source.snake_case(name), machine.origin / "effects" / name)
            for name in machine.effects
        }

    def text(self) -> str:
        machine = self._machine
        states = {name: state.origin for name, state in machine.states.items()}
        blocks = [
            enum_block("State", "", states, self._problems),
            *self._meta(),
            # A field of an event may be called property.
            *["_derived = property"] * any(each.derived for each in machine.events.values()),
            self._counters(),
            *map(self._event, machine.events.values()),
            f"Event: TypeAlias = {self._union(machine.events, 0)}",
            self._effects(),
            self._tables(),
            self._step(),
            self._definition(),
            _CONSTRUCTORS,
        ]
        text = source.module(
            machine.description or f"The {machine.name} machine.", _IMPORTS, blocks
        )
        # Once one guard has failed, mypy narrows a fact and calls the next comparison pointless.
        return text.replace("\n", '\n# mypy: disable-error-code="comparison-overlap"\n', 1)

    def _meta(self) -> list[str]:
        machine, names, body = self._machine, source.Namespace(self._problems), []
        if not machine.meta:
            return []
        for name, key in machine.meta.items():
            field = names.claim(name, source.snake_case(name), machine.origin / "meta" / name)
            body += [
                f"    {field}: {_annotation(key.values)}",
                *source.docstring(key.description, 4),
            ]
        rows = [
            f"{_state(name)}: {bracket('Meta(', [*map(literal, state.meta.values())], ')', 4)}"
            for name, state in machine.states.items()
        ]
        return [
            source.class_block("@frozen\nclass Meta:", "What a state says of itself.", body),
            f"META: dict[State, Meta] = {bracket('{', rows, '}')}",
        ]

    def _counters(self) -> str:
        names = source.Namespace(self._problems)
        body = []
        for name, counter in self._machine.counters.items():
            field = names.claim(name, source.snake_case(name), counter.origin)
            keyed = f"field(default={counter.initial}, metadata={literal({'key': name})})"
            body.append(f"    {field}: int = {counter.initial if field == name else keyed}")
            body += source.docstring(counter.description, 4)
        return source.class_block("@frozen\nclass Counters(Model):", "", body)

    def _event(self, event: Event) -> str:
        names = source.Namespace(self._problems)
        body = [f"    NAME = {literal(event.name)}"]
        if event.payload:
            at = self._models.types.followed(f"#/$defs/{event.payload}")
            if self._models.types.is_whole_payload(event):
                field = names.claim(WHOLE_PAYLOAD, WHOLE_PAYLOAD, event.origin / "payload")
                body.append(f"    {field}: {self._models.types.annotation(at, 'models.')}")
            else:
                fields = self._models.fields(at, names, "models.")
                body += [line for each in fields for line in each.lines]
        for fact, values in event.facts.items():
            field = names.claim(fact, source.snake_case(fact), event.origin / "facts" / fact)
            keyed = "" if field == fact else f" = field(metadata={literal({'key': fact})})"
            body.append(f"    {field}: {_annotation(values)}{keyed}")
        for fact, derived in event.derived.items():
            field = names.claim(fact, source.snake_case(fact), event.origin / "derived" / fact)
            head = f"    def {field}(self) -> {_annotation(derived.values)}:"
            value = _python(derived.expression, event, "self")
            body += ["", "    @_derived", head, f"        return {value}"]
        heading = f"@frozen(kw_only=True)\nclass {self._classes[event.name]}(MachineEvent):"
        return source.class_block(heading, event.description, body)

    def _union(self, events: Iterable[str], indent: int) -> str:
        names = [self._classes[name] for name in dict.fromkeys(events)]
        if len(line := " | ".join(names)) + indent <= source.WIDTH - 40:
            return line
        margin = "\n" + " " * (indent + 4)
        return f"({margin}{f'{margin}| '.join(names)}\n{' ' * indent})"

    def _effects(self) -> str:
        methods = []
        for effect, description in self._machine.effects.items():
            causes = [each.event for each in self._machine.transitions if effect in each.effects]
            annotation = self._union(causes, 4) if causes else "Event"
            signature = f"    def {self._methods[effect]}(self, event: {annotation}, /) -> object:"
            methods.append(
                "\n".join([signature, *(source.docstring(description, 8) or [" " * 8 + "..."])])
            )
        description = "What transitions call for. A type checker fails until each is handled."
        body = ["\n\n".join(methods)] if methods else []
        return source.class_block("class Effects(Protocol):", description, body)

    def _tables(self) -> str:
        rows = []
        for each in self._machine.transitions:
            arguments = [
                literal(each.id),
                bracket("(", [*map(_state, each.sources)], ")", 8),
                literal(each.event),
                bracket("(", [*map(literal, each.effects)], ")", 8),
                _state(each.target),
            ]
            rows.append(f"{literal(each.id)}: {bracket('Transition(', arguments, ')', 4)}")
        ignored = [f"({_state(state)}, {literal(event)})" for state, event in self._machine.ignored]
        pairs = bracket("{", ignored, "}") if ignored else "set()"
        return (
            f"TRANSITIONS: dict[str, Transition[State]] = {bracket('{', rows, '}')}\n\n"
            f"IGNORED: set[tuple[State, str]] = {pairs}"
        )

    def _step(self) -> str:
        functions, choices = [], []
        for name, event in self._machine.events.items():
            if taking := [each for each in self._machine.transitions if each.event == name]:
                kind = self._classes[name]
                head = f"def _on_{kind}(state: State, counters: Counters, event: {kind}) -> _Taken:"
                cases = (line for each in taking for line in self._case(each, event))
                functions.append("\n".join([head, *cases, "    return None"]))
                choices.append(f"{literal(name)}: _on_{kind}")
        table = "_ON: dict[str, Callable[[State, Counters, Any], _Taken]] = "
        return "\n\n\n".join([_ANSWER, *functions, table + bracket("{", choices, "}"), _STEP])

    def _case(self, transition: Transition, event: Event) -> list[str]:
        """A state is compared with its name, as reading it from its enum takes far longer."""
        first, *others = map(literal, transition.sources)
        test = f"state in ({', '.join([first, *others])})" if others else f"state == {first}"
        if transition.guard:
            guard = _python(transition.guard, event)
            tree = transition.guard.tree
            loose = isinstance(tree, ast.IfExp) or isinstance(getattr(tree, "op", None), ast.Or)
            test += f" and ({guard})" if loose else f" and {guard}"
        updates = "".join(
            f", {source.snake_case(name)}={_python(update, event)}"
            for name, update in transition.updates.items()
        )
        counters = f"evolve(counters{updates})" if updates else "counters"
        return [
            f"    if {test}:",
            f"        return TRANSITIONS[{literal(transition.id)}], {counters}",
        ]

    def _definition(self) -> str:
        machine = self._machine
        outcomes = [
            f"{_state(name)}: {literal(state.outcome)}"
            for name, state in machine.states.items()
            if state.outcome
        ]
        bounds = {name: [each.minimum, each.maximum] for name, each in machine.counters.items()}
        events = []
        for name, event in machine.events.items():
            facts = literal({fact: list(values) for fact, values in event.facts.items()}, 12)
            arguments = [self._classes[name], facts, literal(event.payload)]
            arguments += ["whole=True"] if self._models.types.is_whole_payload(event) else []
            if event.derived:
                derived = {fact: source.snake_case(fact) for fact in event.derived}
                arguments.append(f"derived={literal(derived, 12)}")
            events.append(f"{literal(name)}: {bracket('EventInfo(', arguments, ')', 8)}")
        arguments = [
            "contract=CONTRACT",
            f"name={literal(machine.name)}",
            f"initial={_state(machine.initial)}",
            "initial_counters=Counters()",
            f"bounds={literal(bounds, 4)}",
            f"outcomes={bracket('{', outcomes, '}', 4)}",
            f"events={bracket('{', events, '}', 4)}",
            f"methods={literal(self._methods, 4)}",
            "transitions=TRANSITIONS",
            "step=step",
        ]
        definition = bracket("Definition(", arguments, ")")
        return f"MACHINE: Definition[State, Counters, Event] = {definition}"


def _state(name: str) -> str:
    return f"State.{source.upper_case(name)}"


def _annotation(values: Sequence[Fact]) -> str:
    return "bool" if isinstance(values[0], bool) else f"Literal[{', '.join(map(literal, values))}]"


def _python(expression: Expression, event: Event, called: str = "event") -> str:
    """A typed expression as Python. Its tree holds only operators, names and constants."""

    class Qualify(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            is_fact = node.id in event.facts or node.id in event.derived
            owner = ast.Name(called if is_fact else "counters", ast.Load())
            return ast.Attribute(owner, source.snake_case(node.id), ast.Load())

        def visit_Constant(self, node: ast.Constant) -> ast.expr:
            # Spelt here, because how `unparse` quotes text depends on the version of Python.
            return ast.Name(literal(node.value), ast.Load())

    return ast.unparse(Qualify().visit(copy.deepcopy(expression.tree)))
