"""Reading the config of an XState machine, of version 4 or 5, from JSON."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from attrs import evolve, frozen

from planpact.contracts.importing.chart import (
    FALSE,
    MAX_DELAY_MS,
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
)
from planpact.contracts.importing.flow import Send, place_sends
from planpact.contracts.importing.lowering import report_rivals
from planpact.contracts.importing.terms import Untranslatable, all_of, any_of
from planpact.contracts.importing.xstate_scopes import rescope_v4, rescope_v5
from planpact.documents.problems import did_you_mean, pointer, quote
from planpact.documents.reading import Document, read_file

_STATE_KEYS = {
    *("id", "key", "type", "description", "initial", "states", "parallel", "history", "target"),
    *("on", "always", "after", "onDone", "entry", "exit", "onEntry", "onExit"),
}
_ROOT_KEYS = {
    *("context", "$schema", "version", "types", "schema", "schemas", "tsTypes", "strict"),
    *("predictableActionArguments", "preserveActionOrder"),
}
_TRANSITION_KEYS = {
    *("target", "actions", "guard", "cond", "in", "reenter", "internal", "description"),
    *("event", "delay"),
}
_LABELS = {"meta", "tags"}
_ONLY_IN_V4 = {
    *("cond", "in", "internal", "onEntry", "onExit", "activities", "schema", "tsTypes", "strict"),
    *("predictableActionArguments", "preserveActionOrder", "parallel", "key"),
}
_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", type(None): "null"}


def read_xstate(path: Path, events: Sequence[str], version: int | None) -> Chart:
    """Without `version`, it is 4 if the config has a key that only version 4 has."""
    document = read_file(path)
    return _Reader(Chart(str(path), regions_go_first=True), document, version).chart(events)


@frozen
class _Part:
    """A value in the config, which knows where it is."""

    value: Any
    document: Document
    path: tuple[str | int, ...] = ()

    @property
    def line(self) -> int:
        return self.document.line_of(pointer(self.path))

    def __contains__(self, key: str) -> bool:
        return isinstance(self.value, dict) and self.value.get(key) is not None

    def __getitem__(self, key: str) -> "_Part":
        return _Part(self.value[key] if key in self else None, self.document, (*self.path, key))

    def items(self) -> list["_Part"]:
        """One value stands for a list of one, and null for an empty list."""
        if not isinstance(self.value, list):
            return [] if self.value is None else [self]
        return [_Part(it, self.document, (*self.path, n)) for n, it in enumerate(self.value)]


def _is_index(key: str) -> bool:
    return re.fullmatch("0|[1-9][0-9]{0,8}", key) is not None


def _json_type(value: Any) -> str:
    return _JSON_TYPES.get(type(value)) or ("object" if isinstance(value, dict) else "array")


def _plain_values(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _plain_values(each)
    else:
        yield value if isinstance(value, str) else json.dumps(value)


class _Reader:
    def __init__(self, chart: Chart, document: Document, version: int | None) -> None:
        self._chart, self._top, self._version = chart, _Part(document.value, document), version
        self._configs: dict[Node, _Part] = {}
        self._ids: dict[Node, str] = {}
        self._by_id: dict[str, Node] = {}
        self._paths: dict[Node, tuple[str, ...]] = {}
        self._by_path: dict[tuple[str, ...], Node] = {}
        self._is_v4 = False
        self._rules: list[Rule] = []
        """Their events are still descriptors. `internal` is what the config says or implies."""
        self._sends: list[Send] = []

    def chart(self, events: Sequence[str]) -> Chart:
        chart, top, root = self._chart, self._top, self._chart.root
        if not isinstance(top.value, dict) or not top["states"].value:
            raise chart.refusal(top.line, "this is not an XState config: it has no states")
        if "order" in top and "transitions" in top:
            advice = "Save JSON.stringify(machine.config)."
            raise chart.refusal(top.line, "this is a machine's definition, not its config", advice)
        chart.name = self._text(top["id"]) or self._text(top["key"]) or "main"
        self._add_state(root, top, ())
        self._is_v4 = (
            self._version == 4
            if self._version
            else any(map(self._shows_v4, self._configs.values()))
        )
        self._qualify_names()
        for name, start in self._members(top["context"]):
            chart.variables[name] = Named(name, start.line)
            chart.context[name] = {"type": _json_type(start.value), "default": start.value}
        for state in reversed(self._configs):
            # Version 4 also announces a final state itself, before the state that holds it.
            is_announced = self._is_v4 and state.kind == "final" and not state.ends_machine
            if is_announced or (state.can_be_done and state is not root):
                chart.done_events[self._done_event(state)] = state
        for state, config in self._configs.items():
            self._read_state(state, config)
        if root.kind == "parallel":
            self._hold_regions()
        self._expand_wildcards(events)
        if self._is_v4:
            report_rivals(chart, "XState 4 takes both")
        place_sends(chart, self._sends)
        (rescope_v4 if self._is_v4 else rescope_v5)(chart)
        return chart

    def _expected(self, part: _Part, what: str) -> Exception:
        message = f"{pointer(part.path)}: expected {what}, not {quote(part.value)}"
        return self._chart.refusal(part.line, message)

    def _text(self, part: _Part) -> str:
        if not isinstance(part.value, str | None):
            raise self._expected(part, "text")
        return part.value or ""

    def _members(self, part: _Part) -> list[tuple[str, _Part]]:
        """In JavaScript's order, which has the keys that are numbers first."""
        if not isinstance(part.value, dict | None):
            raise self._expected(part, "an object")
        keys = sorted(part.value or (), key=lambda it: (0, int(it)) if _is_index(it) else (1, 0))
        return [(key, part[key]) for key in keys]

    def _shows_v4(self, config: _Part) -> bool:
        lists = [config["always"], config["onDone"]]
        for each in config["on"], config["after"]:
            if isinstance(each.value, list) or "" in each:
                return True
            lists += [part for _, part in self._members(each)]
        parts = [config, *(it for each in lists for it in each.items())]
        return any(key in part for part in parts for key in _ONLY_IN_V4)

    def _add_state(self, state: Node, config: _Part, path: tuple[str, ...]) -> None:
        chart = self._chart
        self._members(config)
        self._configs[state], self._paths[state], self._by_path[path] = config, path, state
        machine = self._text(self._top["id"]) or self._text(self._top["key"]) or "(machine)"
        self._ids[state] = self._text(config["id"]) or ".".join((machine, *path))
        self._by_id[self._ids[state]] = state
        state.description = self._text(config["description"])
        for key, inner in self._members(config["states"]):
            self._add_state(chart.add_state(Node(key, inner.line), state), inner, (*path, key))
        kind = self._text(config["type"])
        if kind not in ("", "atomic", "compound", "parallel", "final", "history"):
            raise self._expected(config["type"], "atomic, compound, parallel, final or history")
        if kind == "history" or (config["history"].value and not kind and not state.children):
            state.kind = "deep" if config["history"].value == "deep" else "shallow"
        elif kind == "final":
            state.kind = "final"
        elif state.substates and kind != "atomic":
            is_parallel = kind == "parallel" or config["parallel"].value
            state.kind = "parallel" if is_parallel else "compound"
        if state.children and not (state.substates and state.kind in ("compound", "parallel")):
            raise chart.refusal(config.line, f"{quote(state.name)} cannot hold these states")

    def _qualify_names(self) -> None:
        by_key: dict[str, list[Node]] = {}
        for state in self._chart.root.descendants():
            by_key.setdefault(state.name, []).append(state)
        for key, states in by_key.items():
            for state in states if states[1:] else ():
                state.name = ".".join(self._paths[state])
                if state.name != key:
                    message = f"several states have the key {quote(key)}; this is {state.name}"
                    self._chart.note(state.line, message)

    def _done_event(self, state: Node) -> str:
        return f"{'' if self._is_v4 else 'xstate.'}done.state.{self._ids[state]}"

    def _check_keys(self, config: _Part, known: set[str]) -> None:
        for key, part in self._members(config):
            if key not in known and part.value not in (None, [], {}):
                report = self._chart.note if key in _LABELS else self._chart.lose
                report(part.line, f"{quote(key)} is left out")

    def _read_state(self, state: Node, config: _Part) -> None:
        self._check_keys(config, _STATE_KEYS if state.parent else _STATE_KEYS | _ROOT_KEYS)
        if state.kind == "compound":
            self._read_initial(state, config["initial"])
        if state.is_history and state.parent:
            state.initial = [self._find(state.parent, it) for it in config["target"].items()]
            return
        self._read_actions(config["entry" if "entry" in config else "onEntry"], state.entry)
        self._read_actions(config["exit" if "exit" in config else "onExit"], state.exit)
        if self._done_event(state) in self._chart.done_events:
            self._read_rules(state, self._done_event(state), config["onDone"].items())
        elif "onDone" in config:
            self._chart.note(config["onDone"].line, "this onDone is never taken, and is left out")
        on = self._keyed(config["on"], "event")
        timed = self._keyed(config["after"], "delay")
        if not self._is_v4:  # There, the more exact descriptor comes first.
            self._read_delays(state, timed)
            on.sort(key=lambda each: (1, -len(each[0])) if each[0].endswith("*") else (0, 0))
        elif isinstance(config["on"].value, dict):
            on.sort(key=lambda each: each[0] == "*")
        for descriptor, part in on:
            is_done = descriptor in self._chart.done_events
            if descriptor and not is_done and not self._is_wildcard(descriptor):
                self._chart.event(descriptor, part.line)
            # A transition that is null does nothing, and so hides those of the outer states.
            parts = [part] if part.value is None else part.items()
            self._read_rules(state, descriptor or Trigger.ALWAYS, parts)
        self._read_rules(state, Trigger.ALWAYS, config["always"].items())
        if self._is_v4:
            self._read_delays(state, timed)

    def _keyed(self, part: _Part, key: str) -> list[tuple[str, _Part]]:
        """Version 4 also takes a list of transitions, each with its key inside it."""
        if not isinstance(part.value, list):
            return self._members(part)
        for each in part.items():
            if type(each[key].value) not in (str, int):
                raise self._expected(each, f"an object with its {key}")
        return [(str(each[key].value), each) for each in part.items()]

    def _read_initial(self, state: Node, initial: _Part) -> None:
        if initial.value is None:
            raise self._chart.refusal(initial.line, "this state holds others, but has no initial")
        if isinstance(initial.value, dict):
            self._check_keys(initial, {"target", "description"})
            initial = initial["target"]
        key = str(initial.value) if type(initial.value) is int else self._text(initial)
        state.initial = [self._descend(state, [key], initial)]

    def _read_delays(self, state: Node, timed: list[tuple[str, _Part]]) -> None:
        for delay, part in timed:
            if not re.fullmatch("[0-9]{1,15}", delay) or int(delay) > MAX_DELAY_MS:
                message = f"the transition after {quote(delay)} is left out"
                self._chart.lose(part.line, message, "Write the delay in milliseconds.")
                continue
            event, ms = f"xstate.after.{delay}.{self._ids[state]}", int(delay)
            if (ms, event) not in state.timers:
                name = f"{state.name if state.parent else self._chart.name}.after.{ms}"
                self._chart.events[event] = Named(name, part.line, is_invented=True)
                state.timers.append((ms, event))
            self._read_rules(state, event, part.items())

    def _read_rules(self, state: Node, event: str | Trigger, parts: list[_Part]) -> None:
        for part in parts:
            is_short = isinstance(part.value, str)
            if not is_short:
                self._check_keys(part, _TRANSITION_KEYS)
            targets = [
                it for it in (part if is_short else part["target"]).items() if self._text(it)
            ]
            rule = Rule(state, event, self._guard(state, part), line=part.line)
            rule.targets = list(dict.fromkeys(self._target(state, each) for each in targets))
            rule.description = self._text(part["description"])
            if "internal" in part:
                rule.internal = bool(part["internal"].value)
            elif self._is_v4 and "reenter" not in part:
                rule.internal = any(each.value.startswith(".") for each in targets)
            else:
                rule.internal = not part["reenter"].value
            self._read_actions(part["actions"], rule.steps)
            self._rules.append(rule)

    def _target(self, source: Node, part: _Part) -> Node:
        is_child = part.value.startswith(".")
        return self._find(source if is_child or not source.parent else source.parent, part)

    def _find(self, holder: Node, part: _Part) -> Node:
        text = self._text(part)
        keys = [re.sub(r"\\(.)", r"\1", it) for it in re.findall(r"(?:\\.|[^.])+", text)]
        if not text.startswith("#"):
            return self._descend(holder, keys, part)
        # In version 5, an id ends at the first dot that is not escaped.
        if text[1:] in self._by_id and (self._is_v4 or keys[0][1:] not in self._by_id):
            return self._by_id[text[1:]]
        if keys[0][1:] not in self._by_id:
            advice = did_you_mean(keys[0][1:], self._by_id)
            raise self._chart.refusal(
                part.line, f"no state has the id {quote(keys[0][1:])}", advice
            )
        return self._descend(self._by_id[keys[0][1:]], keys[1:], part)

    def _descend(self, holder: Node, keys: list[str], part: _Part) -> Node:
        for key in keys:
            if (path := (*self._paths[holder], key)) not in self._by_path:
                advice = did_you_mean(key, (self._paths[each][-1] for each in holder.children))
                where = holder.name if holder.parent else "the machine"
                raise self._chart.refusal(part.line, f"{where} has no state {quote(key)}", advice)
            holder = self._by_path[path]
        return holder

    def _guard(self, state: Node, transition: _Part) -> Term:
        guard: Term = TRUE
        if "in" in transition:
            above = state.ancestors()[:2][-1] if state.parent else state
            guard = self._is_in(above, transition["in"])
        for part in (transition[key] for key in ("guard", "cond") if key in transition):
            try:
                if self._type_of(part).startswith("xstate."):
                    raise Untranslatable("its guard is one of XState's own, whose code is not here")
                guard = all_of(guard, Fact(self._declare(self._chart.facts, part)))
            except Untranslatable as error:
                self._chart.lose(part.line, f"a transition is left out: {error}")
                return FALSE
        return guard

    def _is_in(self, holder: Node, value: _Part) -> Term:
        if isinstance(value.value, str):
            return Active(self._find(holder, value))
        inner = ((self._descend(holder, [key], part), part) for key, part in self._members(value))
        return all_of(Active(holder), *(self._is_in(*each) for each in inner))

    def _type_of(self, part: _Part) -> str:
        name = part.value if isinstance(part.value, str) else part["type"].value
        if not (name and isinstance(name, str)):
            raise Untranslatable("it has code that JSON cannot hold, where a name is needed")
        return name

    def _declare(self, declared: dict[str, Named], part: _Part) -> str:
        """One with parameters gets a name for each set of them."""
        name = self._type_of(part)
        given = {key: each.value for key, each in self._members(part)} if "type" in part else {}
        given = {
            key: each for key, each in given.items() if key != "type" and each not in ({}, None)
        }
        key = json.dumps([name, given], sort_keys=True)
        if key not in declared:
            declared[key] = Named(name, part.line)
            if given:
                spelt = json.dumps(given.get("params", given), ensure_ascii=False)
                declared[key].name = "_".join([name, *_plain_values(given)])
                declared[key].description = f"{name}, with {spelt}"
                message = f"{quote(name)} with these parameters is {quote(declared[key].name)}"
                self._chart.note(part.line, message)
        return key

    def _read_actions(self, actions: _Part, steps: list[Step]) -> None:
        for part in actions.items():
            try:
                kind = self._type_of(part)
                details = part if part["params"].value is None else part["params"]
                if kind in ("xstate.raise", "xstate.send"):
                    self._read_send(kind, details, steps)
                elif kind == "xstate.assign":
                    steps.append(self._assignment(details["assignment"]))
                elif kind == "xstate.log":
                    self._chart.note(part.line, "xstate.log changes nothing, and is left out")
                elif kind.startswith("xstate."):
                    raise Untranslatable(f"a contract has nothing like {kind}")
                else:
                    steps.append(Do(self._declare(self._chart.effects, part)))
            except Untranslatable as error:
                self._chart.lose(part.line, f"an action is left out: {error}")

    def _read_send(self, kind: str, action: _Part, steps: list[Step]) -> None:
        event, delay, to = action["event"], action["delay"].value, action["to"].value
        if to not in (None, "#_internal"):
            raise Untranslatable("it sends to something other than the machine itself")
        if isinstance(event.value, dict) and event.value.keys() - {"type"}:
            raise Untranslatable("an event that the machine sends itself can have no data")
        if delay is not None and not (type(delay) is int and 0 <= delay <= MAX_DELAY_MS):
            raise Untranslatable(f"no timer can have the delay {quote(delay)}")
        step = Raise(self._chart.event(self._type_of(event), action.line), action.line)
        steps.append(step)
        if delay is not None or (kind == "xstate.send" and not to):
            self._sends.append(Send(step, steps, delay or 0))

    def _assignment(self, assignment: _Part) -> Assign:
        if not (assignment.value and isinstance(assignment.value, Mapping)):
            raise Untranslatable("it assigns by code, which JSON cannot hold")
        if unknown := [name for name in assignment.value if name not in self._chart.context]:
            raise Untranslatable(f"it assigns {quote(unknown[0])}, which is not in the context")
        for name, value in assignment.value.items():
            schema = self._chart.context[name]
            known = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
            if _json_type(value) not in known:
                schema["type"] = [*known, _json_type(value)]
        return Assign({name: Constant(value) for name, value in assignment.value.items()})

    def _hold_regions(self) -> None:
        """A contract's top level is never parallel, and only a final state there ends it."""
        chart, root = self._chart, self._chart.root
        regions = Node(f"{chart.name}_regions", root.line, is_invented=True, kind="parallel")
        regions.adopt(root.children)
        root.kind = "compound"
        root.adopt([regions])
        if regions.can_be_done:
            end = Node("done", root.line, is_invented=True, kind="final")
            root.adopt([regions, end])
            # XState stops at once, before it takes any event that was raised.
            self._rules.insert(0, Rule(regions, Trigger.ALWAYS, _is_done(regions), [end]))
            chart.note(root.line, "once every region is final, the machine ends in a new state")

    def _is_wildcard(self, descriptor: str) -> bool:
        return descriptor == "*" or (descriptor.endswith(".*") and not self._is_v4)

    def _expand_wildcards(self, events: Sequence[str]) -> None:
        chart = self._chart
        for name in events:
            chart.event(name)
        for rule in self._rules:
            if not (isinstance(rule.event, str) and self._is_wildcard(rule.event)):
                chart.add_rule(rule)
                continue
            prefix = rule.event.removesuffix("*")
            for event in dict.fromkeys([*chart.events, *chart.done_events]):
                if f"{event}.".startswith(prefix):
                    chart.add_rule(evolve(rule, event=event))  # They share one list of steps.
            if not events:
                message = f"{rule.event} stands only for the events that the config names"
                chart.note(rule.line, message, "Declare any others with --event.")


def _is_done(state: Node) -> Term:
    if state.kind == "parallel":
        return all_of(*map(_is_done, state.substates))
    return any_of(*(Active(each) for each in (state, *state.children) if each.kind == "final"))
