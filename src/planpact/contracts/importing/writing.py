"""Spelling a lowered chart as a machine file."""

import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.representer import SafeRepresenter

from planpact.contracts.importing import names
from planpact.contracts.importing.chart import (
    TRUE,
    Active,
    Assign,
    Chart,
    Constant,
    Do,
    Fact,
    Named,
    Node,
    Raise,
    Rule,
    Step,
    Term,
    Trigger,
    Variable,
)
from planpact.contracts.importing.terms import Untranslatable, assigned_by, facts_in, spelt
from planpact.documents.values import compact, thaw
from planpact.expressions.errors import ExpressionError
from planpact.expressions.parsing import parse

_WIDTH = 100
_MISREAD = re.compile(r"(?i)(y|n|yes|no|on|off|=|<<|[-+.\d].*)$")
"""What a reader of YAML 1.1 would not take for text."""


def machine_document(chart: Chart) -> dict[str, Any]:
    return _Writer(chart).document()


def yaml_text(document: dict[str, Any], comments: Sequence[str] = ()) -> str:
    """What is short stays on one line, and a blank line sets off each section that is not."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Representer = _Representer
    yaml.width, yaml.allow_unicode = 2**30, compact(document).isprintable()
    yaml.indent(mapping=2, sequence=4, offset=2)
    text = "".join(
        f"# {''.join(it if it.isprintable() else ascii(it)[1:-1] for it in each)}\n"
        for each in comments
    )
    for key, value in document.items():
        stream = io.StringIO()
        is_section = isinstance(value, dict) or key in ("transitions", "ignored", "machines")
        block = _Block(value) if isinstance(value, dict) else _Rows(value) if is_section else value
        yaml.dump(_Block({key: block}), stream)
        text += "\n" * is_section + stream.getvalue()
    return text


class _Block(dict[str, Any]):
    """Has a line for each key, however short it is."""


class _Rows(list[Any]):
    """Has a line for each item, however short it is."""


class _Word(str):
    """A key of the format, which needs no quotes."""


class _Representer(SafeRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def text(self, text: str) -> Any:
        is_plain = isinstance(text, _Word) or (text.isprintable() and not _MISREAD.match(text))
        style = None if is_plain and "'" not in text else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", str(text), style)

    def mapping(self, members: dict[str, Any]) -> Any:
        is_flow = not isinstance(members, _Block) and len(compact(members)) <= _WIDTH
        self.sort_base_mapping_type_on_output = False
        return self.represent_mapping("tag:yaml.org,2002:map", members, is_flow)

    def sequence(self, items: list[Any]) -> Any:
        is_short = len(compact(items)) <= _WIDTH or all(isinstance(it, str) for it in items)
        is_flow = is_short and not isinstance(items, _Rows)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, is_flow)


_Representer.yaml_representers = {
    **SafeRepresenter.yaml_representers,
    **dict.fromkeys((str, _Word), _Representer.text),
    **dict.fromkeys((dict, _Block), _Representer.mapping),
    **dict.fromkeys((list, _Rows), _Representer.sequence),
}


def _filled(**members: Any) -> dict[str, Any]:
    """`from_` is the key `from`."""
    return {_Word(key.rstrip("_")): value for key, value in members.items() if value}


def _one_or_list(items: Iterable[Any]) -> Any:
    listed = list(items)
    return listed[0] if len(listed) == 1 else listed


class _Writer:
    def __init__(self, chart: Chart) -> None:
        self._chart = chart
        # An instance shows the names of its leaves, so those are the last to be changed.
        states = sorted(chart.root.descendants(), key=lambda each: bool(each.children))
        self._states = names.STATES.names(states, chart)
        self._events = self._names(names.EVENTS, chart.events, chart.events)
        facts = {fact for rule in chart.rules for fact in facts_in(rule.guard)}
        self._facts = self._names(names.FACTS, chart.facts, facts)
        effects = {it.effect for steps in chart.step_lists() for it in steps if isinstance(it, Do)}
        self._effects = self._names(names.EFFECTS, chart.effects, effects)
        self._variables = self._names(names.VARIABLES, chart.variables, chart.variables)
        self._terms: dict[Term, str] = {
            **{Active(state): self._states[state] for state in states},
            **{Fact(key): name for key, name in self._facts.items()},
            **{Variable(key): name for key, name in self._variables.items()},
        }

    def _names(
        self, scope: names.Scope, declared: dict[str, Named], used: Iterable[str]
    ) -> dict[str, str]:
        keys = set(used)
        wanted = {key: each for key, each in declared.items() if key in keys}
        given = scope.names(wanted.values(), self._chart)
        return {key: given[each] for key, each in wanted.items()}

    def document(self) -> dict[str, Any]:
        chart = self._chart
        (name,) = names.MACHINES.names([Named(chart.name)], chart).values()
        return _filled(
            name=name,
            description=chart.root.description,
            initial=self._listed(chart.root.starts()),
            unhandled=chart.ignores_unhandled and "ignore",
            context={name: thaw(chart.context[key]) for key, name in self._variables.items()},
            states=self._inside(chart.root),
            events=self._declared_events(),
            effects={name: chart.effects[key].description for key, name in self._effects.items()},
            transitions=self._transitions(),
            ignored=self._ignored(),
        )

    def _listed(self, states: Iterable[Node]) -> Any:
        return _one_or_list(self._states[each] for each in states)

    def _inside(self, parent: Node) -> dict[str, Any]:
        return _Block({self._states[each]: self._state(each) for each in parent.children})

    def _state(self, state: Node) -> dict[str, Any]:
        timers = ({"ms": ms, "send": self._events[event]} for ms, event in state.timers)
        entry = _filled(
            description=state.description,
            outcome=state.ends_machine and "success",
            final=state.kind == "final" and not state.ends_machine,
            parallel=state.kind == "parallel",
            history=state.is_history and state.kind,
            default=state.is_history and self._listed(state.initial),
            initial=state.kind == "compound" and self._listed(state.starts()),
            entry=self._actions(state.entry, state.line),
            exit=self._actions(state.exit, state.line),
            after=_one_or_list(timers),
            states=self._inside(state),
        )
        is_long = state.children or any(isinstance(each, _Rows) for each in entry.values())
        return _Block(entry) if is_long else entry

    def _actions(self, steps: list[Step], line: int | None) -> Any:
        actions = (
            self._effects[each.effect] if isinstance(each, Do) else self._action([each], line)
            for each in steps
        )
        kept = [each for each in actions if each]
        if all(isinstance(each, str) for each in kept):
            return kept
        return _Rows(kept) if kept[1:] else kept[0]

    def _action(self, steps: list[Step], line: int | None) -> dict[str, Any]:
        values = {}
        try:
            assigned = assigned_by(each for each in steps if isinstance(each, Assign))
            values = {self._variables[key]: self._value(each) for key, each in assigned.items()}
        except Untranslatable as error:
            self._chart.lose(line, f"an assignment is left out: {error}")
        return _filled(
            assign=values,
            do=[self._effects[each.effect] for each in steps if isinstance(each, Do)],
            raise_=_one_or_list(self._events[it.event] for it in steps if isinstance(it, Raise)),
        )

    def _value(self, term: Term) -> Any:
        is_plain = isinstance(term, Constant) and isinstance(term.value, int)
        return term.value if is_plain else self._expression(term)  # type: ignore[union-attr]

    def _expression(self, term: Term) -> str:
        try:
            return parse(spelt(term, self._terms)).text
        except ExpressionError as error:
            raise Untranslatable(str(error).rstrip(". ")) from None

    def _declared_events(self) -> dict[str, Any]:
        facts: dict[str | Trigger, dict[str, str]] = defaultdict(dict)
        for rule in self._chart.rules:
            facts[rule.event] |= {self._facts[each]: "boolean" for each in facts_in(rule.guard)}
        return {
            name: _filled(description=self._chart.events[key].description, facts=facts[key])
            for key, name in self._events.items()
        }

    def _transitions(self) -> list[dict[str, Any]]:
        """Rules that differ only in their states are written once, if those are alternatives."""
        rows: dict[tuple[Node | None, str], tuple[list[Rule], dict[str, Any]]] = {}
        for rule in self._chart.rules:
            try:
                row = self._transition(rule)
            except Untranslatable as error:
                message = f"a transition of {rule.source.name} is left out, for its guard: {error}"
                self._chart.lose(rule.line, message)
                continue
            parent = rule.source.parent
            group = parent if parent and parent.kind == "compound" else rule.source
            key = group, f"{group is parent} {compact(row)}"
            rows.setdefault(key, ([], row))[0].append(rule)
        ids = [Named(self._id(rules)) for rules, _ in rows.values()]
        seen: Counter[str] = Counter()
        for each in ids:
            seen[each.name] += 1
            each.name += f"_{seen[each.name]}" if seen[each.name] > 1 else ""
        given = names.TRANSITIONS.names(ids, None)
        return [
            _filled(id=given[name], from_=self._listed(each.source for each in rules)) | row
            for name, (rules, row) in zip(ids, rows.values(), strict=True)
        ]

    def _id(self, rules: list[Rule]) -> str:
        event = rules[0].event
        name = event.name.lower() if isinstance(event, Trigger) else self._events[event]
        source = self._states[rules[0].source]
        return name if rules[1:] or name.startswith(f"{source}.") else f"{source}.{name}"

    def _transition(self, rule: Rule) -> dict[str, Any]:
        event = rule.event
        trigger = {event.value: True} if isinstance(event, Trigger) else {"on": self._events[event]}
        return _filled(
            **trigger,
            when=rule.guard != TRUE and self._expression(rule.guard),
            **self._action(rule.steps, rule.line),
            to=self._listed(rule.targets),
            internal=bool(rule.targets) and rule.domain() is rule.source,
            description=rule.description,
        )

    def _ignored(self) -> list[dict[str, Any]]:
        groups: dict[tuple[str, ...], list[Node]] = defaultdict(list)
        for state in self._chart.states():
            if state.ignores:
                groups[tuple(state.ignores)].append(state)
        return [
            _filled(in_=self._listed(states), on=_one_or_list(self._events[it] for it in events))
            for events, states in groups.items()
        ]
