"""Reading an SCXML document."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path

from attrs import evolve

from planpact.contracts.importing import ecmascript
from planpact.contracts.importing.chart import (
    FALSE,
    MAX_DELAY_MS,
    TRUE,
    Assign,
    Chart,
    Constant,
    Named,
    Node,
    Raise,
    Rule,
    Step,
    Term,
    Trigger,
    Variable,
    entered,
)
from planpact.contracts.importing.ecmascript import Typed
from planpact.contracts.importing.flow import Send, may_be_read_unset, place_sends
from planpact.contracts.importing.terms import Untranslatable, assigned_by, choice
from planpact.contracts.importing.xml_tree import Element, read_xml
from planpact.documents.problems import did_you_mean, quote

_NAMESPACES = None, "http://www.w3.org/2005/07/scxml"
_OWN_PROCESSOR = "scxml", "http://www.w3.org/TR/scxml/#SCXMLEventProcessor"
_STATES = "state", "parallel", "final", "history"
_PARTS = (*_STATES, "transition", "onentry", "onexit", "datamodel")
_CHILDREN = {
    "scxml": (*_PARTS, "initial"),
    "state": (*_PARTS, "initial"),
    "parallel": _PARTS,
    "final": ("onentry", "onexit"),
    "history": ("transition",),
    "initial": ("transition",),
    "datamodel": ("data",),
}
_ATTRIBUTES = {
    "scxml": ("initial", "name", "version", "datamodel", "binding"),
    "state": ("id", "initial"),
    "history": ("id", "type"),
    "transition": ("event", "cond", "target", "type"),
    "data": ("id", "expr"),
    "raise": ("event",),
    "assign": ("location", "expr"),
    "send": ("event", "eventexpr", "target", "type", "id", "delay", "delayexpr"),
    "cancel": ("sendid",),
    **dict.fromkeys(("parallel", "final", "initial"), ("id",)),
}


def read_scxml(path: Path, events: Sequence[str]) -> Chart:
    return _Reader(Chart(str(path)), read_xml(path)).chart(events)


def _matches(descriptor: str, event: str) -> bool:
    return descriptor == "*" or f"{event}.".startswith(f"{descriptor}.")


def _is(element: Element, *tags: str) -> bool:
    return element.tag in tags and element.namespace in _NAMESPACES


def _within(element: Element) -> Iterator[Element]:
    """Without any document that it holds as data."""
    for child in element.children:
        yield child
        if not _is(child, "invoke", "content", "data", "assign"):
            yield from _within(child)


class _Reader:
    def __init__(self, chart: Chart, top: Element) -> None:
        self._chart, self._top = chart, top
        self._elements: dict[Node, Element] = {chart.root: top}
        self._states: dict[str, Node] = {}
        self._variables: dict[str, Typed] = {}
        self._rules: list[tuple[list[str], Rule]] = []
        """Each with its event descriptors."""
        self._sends: list[Send] = []
        self._cancels: list[tuple[Element, list[Step]]] = []
        self._on_default_entry: list[tuple[Node, Element]] = []

    def chart(self, events: Sequence[str]) -> Chart:
        chart, top = self._chart, self._top
        if not _is(top, "scxml"):
            raise chart.refusal(top.line, f"its top element, <{top.tag}>, is not SCXML's <scxml>")
        chart.name = top.attributes.get("name") or "main"
        self._add_states(chart.root)
        if not chart.root.substates:
            raise chart.refusal(top.line, "it has no states")
        unset = self._read_data()
        for state, element in self._elements.items():
            self._read_state(state, element)
        self._read_default_entries()
        self._report_returns_to_history()
        self._expand_descriptors(events)
        self._read_cancels()
        place_sends(chart, self._sends)
        for name in unset:
            if may_be_read_unset(chart, name):
                start = quote(chart.context[name]["default"])
                message = f"{name} may be read while it is undefined, and here it starts as {start}"
                chart.lose(chart.variables[name].line, message, "Give its <data> an expr.")
        return chart

    def _add_states(self, parent: Node) -> None:
        holder = self._elements[parent]
        for element in holder.children:
            if not (_is(element, *_STATES) and element.tag in _CHILDREN[holder.tag]):
                continue
            name = element.attributes.get("id")
            state = Node(
                name or f"{element.tag}_{element.line}", element.line, is_invented=not name
            )
            if name and self._states.setdefault(name, state) is not state:
                raise self._chart.refusal(element.line, f"two states have the id {quote(name)}")
            self._elements[self._chart.add_state(state, parent)] = element
            self._add_states(state)
            if element.tag == "history":
                is_deep = self._one_of(element, "type", "shallow", "deep") == "deep"
                state.kind = "deep" if is_deep else "shallow"
            elif element.tag == "final":
                state.kind = "final"
            elif state.substates:
                state.kind = "parallel" if element.tag == "parallel" else "compound"
            elif state.children:
                raise self._chart.refusal(element.line, "this state holds only history states")
            if state.can_be_done:
                self._chart.done_events[f"done.state.{state.name}"] = state

    def _one_of(self, element: Element, attribute: str, *values: str) -> str:
        """The first of the values is the default."""
        if (value := element.attributes.get(attribute, values[0])) not in values:
            message = f"{attribute} is {' or '.join(values)}, not {quote(value)}"
            raise self._chart.refusal(element.line, message)
        return value

    def _required(self, element: Element, attribute: str) -> str:
        if not (value := element.attributes.get(attribute, "").strip()):
            raise self._chart.refusal(element.line, f"<{element.tag}> has no {attribute}")
        return value

    def _check_attributes(self, element: Element) -> None:
        for name in element.attributes:
            if name not in _ATTRIBUTES.get(element.tag, ()):
                message = f"the attribute {name} of <{element.tag}> is left out"
                self._chart.lose(element.line, message)

    def _parts(self, element: Element) -> Iterator[Element]:
        """Its children that are read. The others are reported."""
        self._check_attributes(element)
        for child in element.children:
            if _is(child, *_CHILDREN[element.tag]):
                yield child
            elif child.namespace in _NAMESPACES:
                self._chart.lose(child.line, f"<{child.tag}> is left out")
            else:
                self._chart.note(child.line, f"<{child.tag}> is not SCXML, and is left out")

    def _read_data(self) -> list[str]:
        """Returns the names that start undefined."""
        values: dict[str, Typed] = {}
        unset: dict[str, Element] = {}
        is_late = self._one_of(self._top, "binding", "early", "late") == "late"
        for state, holder in self._elements.items():
            models = (each for each in holder.children if _is(each, "datamodel"))
            for data in (each for model in models for each in self._parts(model)):
                name = self._required(data, "id")
                self._check_attributes(data)
                if is_late and state.parent:
                    message = f"{name} gets its value at the start, and not by late binding"
                    self._chart.lose(data.line, message)
                if data.attributes.keys() == {"id"} and not (data.text or data.children):
                    unset[name] = data
                    continue
                try:
                    values[name] = self._value(data, values)
                except Untranslatable as error:
                    self._chart.lose(data.line, f"the data {name} is left out: {error}")
                    continue
                if isinstance(start := values[name].term, Constant):
                    self._declare(name, data, values[name].type, start.value)
        # One that starts undefined has the type of the first value that it is given.
        for element in _within(self._top):
            name = element.attributes.get("location", "").strip()
            if _is(element, "assign") and name in unset and name not in self._variables:
                try:
                    kind = self._value(element, self._variables).type
                except Untranslatable:
                    continue  # It is reported where it is read.
                self._declare(name, unset[name], kind, ecmascript.ZEROS[kind])
        for name, data in unset.items():
            if name not in self._variables:
                self._chart.note(data.line, f"the data {name} has no value, and is left out")
        return [name for name in unset if name in self._variables]

    def _declare(self, name: str, data: Element, kind: str, start: object) -> None:
        self._variables[name] = ecmascript.variable(name, kind)
        self._chart.variables[name] = Named(name, data.line)
        self._chart.context[name] = {"type": kind, "default": start}

    def _check_language(self) -> None:
        language = self._top.attributes.get("datamodel", "ecmascript")
        if language not in ("ecmascript", "null"):
            raise Untranslatable(f"the datamodel is {quote(language)}, and not ecmascript")

    def _value(self, element: Element, names: dict[str, Typed]) -> Typed:
        self._check_language()
        if element.children or not (text := element.attributes.get("expr", element.text)):
            raise Untranslatable("its value is not an expression")
        return ecmascript.value_of(text, names)

    def _condition(self, text: str, states: dict[str, Node] | None) -> Term:
        self._check_language()
        return ecmascript.condition_of(text, self._variables, states)

    def _targets(self, element: Element, attribute: str) -> list[Node]:
        names = dict.fromkeys(element.attributes.get(attribute, "").split())
        for name in names:
            if name not in self._states:
                advice = did_you_mean(name, self._states)
                raise self._chart.refusal(element.line, f"there is no state {quote(name)}", advice)
        targets = [self._states[name] for name in names]
        # Entering a state enters those that hold it.
        return [each for each in targets if not any(it.is_inside(each) for it in targets)]

    def _read_state(self, state: Node, element: Element) -> None:
        self._start_at(state, element, "initial")
        for part in self._parts(element):
            if part.tag in ("onentry", "onexit"):
                self._check_attributes(part)
                self._read_content(
                    part.children, state.entry if part.tag == "onentry" else state.exit
                )
            elif part.tag == "initial":
                for transition in self._parts(part):
                    self._read_default(state, transition)
            elif part.tag == "transition" and state.is_history:
                self._read_default(state, part)
            elif part.tag == "transition":
                self._read_transition(state, part)

    def _start_at(self, state: Node, element: Element, attribute: str) -> None:
        holder = state.parent if state.is_history and state.parent else state
        state.initial = self._targets(element, attribute) or state.initial
        for each in state.initial:
            if not each.is_inside(holder):
                raise self._chart.refusal(element.line, f"{each.name} is not inside {holder.name}")

    def _read_default(self, state: Node, transition: Element) -> None:
        self._check_attributes(transition)
        if transition.attributes.keys() & {"event", "cond"}:
            raise self._chart.refusal(transition.line, "this transition can have no event or cond")
        self._start_at(state, transition, "target")
        self._on_default_entry.append((state, transition))

    def _read_default_entries(self) -> None:
        """Their content is part of the entry of a state that is never entered in another way."""
        root = self._chart.root
        moves = [(it.domain(), it.targets) for _, it in self._rules if it.targets]
        moves += [(each, each.initial) for each in self._elements if each.initial]
        for state, transition in self._on_default_entry:
            if not transition.children:
                continue
            is_bypassed = state.is_history or any(
                state in entered(domain.parent or root if domain.is_history else domain, targets)
                and any(each.is_inside(state) or each.is_history for each in targets)
                for domain, targets in moves
            )
            if not is_bypassed:
                self._read_content(transition.children, state.entry)
                continue
            for each in transition.children:
                report = self._chart.note if _is(each, "log") else self._chart.lose
                report(each.line, f"<{each.tag}> is left out: it runs only on a default entry")

    def _report_returns_to_history(self) -> None:
        """SCXML does not leave a state that holds both the source and where the history leads."""
        for _, rule in self._rules:
            around = [rule.source] * rule.internal + rule.source.ancestors()
            for history in (each for each in rule.targets if each.is_history):
                inner = [each for each in around if each.is_inside(history.ancestors()[0])]
                kept = [
                    each
                    for each in inner
                    if each.kind == "compound"
                    and (
                        history.kind == "deep" or any(it.is_inside(each) for it in history.initial)
                    )
                ]
                for each in inner[inner.index(kept[0]) :] if kept else ():
                    if each.exit or each.kind == "parallel":
                        message = f"this transition to {history.name} now always leaves {each.name}"
                        advice = "SCXML does not, if the history leads back inside it."
                        self._chart.lose(rule.line, message, advice)

    def _read_transition(self, state: Node, element: Element) -> None:
        self._check_attributes(element)
        rule = Rule(
            state, Trigger.ALWAYS, TRUE, self._targets(element, "target"), line=element.line
        )
        rule.internal = self._one_of(element, "type", "external", "internal") == "internal"
        rule.internal |= state.parent is None
        if (text := element.attributes.get("cond", "")).strip():
            try:
                rule.guard = self._condition(text, self._states)
            except Untranslatable as error:
                message = f"the transition with the cond {quote(text)} is left out: {error}"
                self._chart.lose(element.line, message)
                rule.guard = FALSE
        self._read_content(element.children, rule.steps)
        written = element.attributes.get("event", "").split()
        descriptors = [each.removesuffix(".*").removesuffix(".") or "*" for each in written]
        for each in descriptors:
            if each not in ("*", "done.state", *self._chart.done_events):
                self._chart.event(each, element.line)
        self._rules.append((descriptors, rule))

    def _expand_descriptors(self, events: Sequence[str]) -> None:
        chart = self._chart
        for name in events:
            chart.event(name)
        known = [*dict.fromkeys([*chart.events, *chart.done_events])]
        for descriptors, rule in self._rules:
            if not descriptors:
                chart.add_rule(rule)
                continue
            for event in known:
                if any(_matches(each, event) for each in descriptors):
                    chart.add_rule(evolve(rule, event=event))  # They share one list of steps.
            if "*" in descriptors and not events:
                message = "* stands only for the events that the document names"
                chart.note(rule.line, message, "Declare any others with --event.")

    def _read_content(self, elements: Sequence[Element], steps: list[Step]) -> None:
        for element in elements:
            try:
                if _is(element, "raise"):
                    self._check_attributes(element)
                    event = self._chart.event(self._required(element, "event"), element.line)
                    steps.append(Raise(event, element.line))
                elif _is(element, "send"):
                    self._read_send(element, steps)
                elif _is(element, "cancel"):
                    self._check_attributes(element)
                    self._cancels.append((element, steps))
                else:
                    steps += self._assignments([element])
            except Untranslatable as error:
                reason = "" if str(error) == element.tag else f": {error}"
                self._chart.lose(element.line, f"<{element.tag}> is left out{reason}")

    def _assignments(self, elements: Sequence[Element], inside: str = "") -> list[Step]:
        steps: list[Step] = []
        for element in elements:
            if _is(element, "log"):
                self._chart.note(element.line, "<log> changes nothing, and is left out")
            elif _is(element, "assign"):
                steps.append(self._assignment(element))
            elif _is(element, "if"):
                steps.append(self._conditional(element))
            else:
                reason = f"it holds <{element.tag}>, and only <assign> can depend on a condition"
                raise Untranslatable(reason if inside else element.tag)
        return steps

    def _assignment(self, element: Element) -> Assign:
        self._check_attributes(element)
        name = self._required(element, "location")
        value = self._value(element, self._variables)
        if name not in self._variables:
            raise Untranslatable(f"{quote(name)} is not data that was imported")
        if value.type != self._variables[name].type:
            raise Untranslatable(
                f"it changes {name} from {self._variables[name].type} to {value.type}"
            )
        return Assign({name: value.term})

    def _conditional(self, element: Element) -> Assign:
        branches: list[tuple[Term, list[Element]]] = []
        for each in element, *element.children:
            if each is element or _is(each, "elseif"):
                branches.append((self._condition(self._required(each, "cond"), None), []))
            elif _is(each, "else"):
                branches.append((TRUE, []))
            else:
                branches[-1][1].append(each)
        values: dict[str, Term] = {}
        for condition, content in reversed(branches):
            chosen = assigned_by(self._assignments(content, "if"))
            values = {
                it: choice(condition, chosen.get(it, Variable(it)), values.get(it, Variable(it)))
                for it in {**chosen, **values}
            }
            assigned_by([Assign(values)])  # It refuses one that has grown too long.
        return Assign(values)

    def _read_send(self, element: Element, steps: list[Step]) -> None:
        given = element.attributes
        if others := [name for name in given if name not in _ATTRIBUTES["send"]]:
            raise Untranslatable(f"it has the attribute {others[0]}")
        if element.children:
            raise Untranslatable("an event that the machine sends itself can have no data")
        target = given.get("target")
        if target not in (None, "#_internal") or given.get("type", "scxml") not in _OWN_PROCESSOR:
            raise Untranslatable("it sends to something other than the machine itself")
        if not (event := self._fixed_text(element, "event")):
            raise Untranslatable("it has no event")
        delay = self._fixed_text(element, "delay") or "0s"
        found = re.fullmatch(r"([0-9]{0,15}\.?[0-9]{1,15})(ms|s)", delay)
        ms = Decimal(found[1]) * (1000 if found[2] == "s" else 1) if found else None
        if ms is None or ms % 1 or ms > MAX_DELAY_MS or (target and ms):
            raise Untranslatable(f"no timer can have the delay {quote(delay)}")
        steps.append(step := Raise(self._chart.event(event, element.line), element.line))
        if not target:
            self._sends.append(Send(step, steps, int(ms), given.get("id")))

    def _fixed_text(self, element: Element, attribute: str) -> str:
        if (text := element.attributes.get(f"{attribute}expr")) is None:
            return element.attributes.get(attribute, "").strip()
        self._check_language()
        match ecmascript.value_of(text, self._variables).term:
            case Constant(str(value)):
                return value
        raise Untranslatable(f"its {attribute}expr is not fixed text")

    def _read_cancels(self) -> None:
        for element, steps in self._cancels:
            name = element.attributes.get("sendid")
            sends = [each for each in self._sends if name and each.id == name]
            entries = [state.entry for state in self._elements if state.exit is steps]
            if sends and entries and all(each.holder is entries[0] for each in sends):
                for each in sends:
                    each.is_cancelled_on_exit = True
            else:
                message = "<cancel> is left out: a timer is dropped only when its own state is left"
                self._chart.lose(element.line, message)
