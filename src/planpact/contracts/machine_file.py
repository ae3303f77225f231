"""Reading one machine from a document that has passed the meta-schema."""

import keyword
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from planpact.contracts import guards
from planpact.contracts.model import (
    Counter,
    Event,
    Invariant,
    Machine,
    Origin,
    Property,
    State,
    Transition,
)
from planpact.documents.problems import Problem, did_you_mean, quote
from planpact.documents.reading import Document
from planpact.expressions.errors import ExpressionError
from planpact.expressions.parsing import Expression

_RESERVED_VARIABLES = {*keyword.kwlist, "true", "false", "null", "state"}


def read_machine(document: Document, problems: list[Problem]) -> Machine:
    """The machine is usable only if nothing was added to `problems`."""
    return _Reader(document, problems).machine()


class _Reader:
    def __init__(self, document: Document, problems: list[Problem]) -> None:
        self._source: Mapping[str, Any] = document.value
        self._top = Origin(document)
        self._problems = problems
        self._states = {
            name: State(name, entry.get("outcome"), entry.get("description", ""), origin)
            for name, entry, origin in self._entries("states")
        }
        self._counters = {each[0]: self._counter(*each) for each in self._entries("counters")}
        self._events = {each[0]: self._event(*each) for each in self._entries("events")}
        self._effects = {name: text or "" for name, text, _ in self._entries("effects")}
        self._sequences = {
            name: self._known(effects, self._effects, "effect", origin)
            for name, effects, origin in self._entries("sequences")
        }

    def machine(self) -> Machine:
        self._known(self._source["initial"], self._states, "state", self._top / "initial")
        transitions = tuple(self._transition(*each) for each in self._items("transitions"))
        for section in "transitions", "invariants", "properties":
            self._refuse_repeated_ids(section)
        ignored = {
            (state, event): origin
            for entry, origin in self._items("ignored")
            for state in self._known(entry["in"], self._states, "state", origin / "in")
            for event in self._known(entry["on"], self._events, "event", origin / "on")
        }
        return Machine(
            name=self._source["name"],
            initial=self._source["initial"],
            states=self._states,
            events=self._events,
            counters=self._counters,
            effects=self._effects,
            sequences=self._sequences,
            transitions=transitions,
            ignored=ignored,
            invariants=tuple(
                filter(None, (self._invariant(*it) for it in self._items("invariants")))
            ),
            properties=tuple(self._property(*each) for each in self._items("properties")),
            description=self._source.get("description", ""),
            origin=self._top,
        )

    def _entries(self, section: str) -> Iterator[tuple[str, Any, Origin]]:
        for name, entry in self._source.get(section, {}).items():
            yield name, {} if entry is None else entry, self._top / section / name

    def _items(self, section: str) -> Iterator[tuple[Any, Origin]]:
        for index, entry in enumerate(self._source.get(section, ())):
            yield entry, self._top / section / index

    def _refuse_repeated_ids(self, section: str) -> None:
        seen = set()
        for entry, origin in self._items(section):
            if entry["id"] in seen:
                self._report(origin / "id", "NAME_CLASH", f"{quote(entry['id'])} is used twice")
            seen.add(entry["id"])

    def _counter(self, name: str, entry: Mapping[str, Any], origin: Origin) -> Counter:
        self._refuse_reserved(name, origin)
        low, high = int(entry.get("min", 0)), int(entry["max"])
        initial = int(entry.get("initial", low))
        if not low <= initial <= high:
            message = f"it starts at {initial}, outside {low} to {high}"
            self._report(origin, "COUNTER_OUT_OF_BOUNDS", message)
        return Counter(name, low, high, initial, entry.get("description", ""), origin)

    def _event(self, name: str, entry: Mapping[str, Any], origin: Origin) -> Event:
        if name == "state":
            message = 'an event cannot be called "state", as a `transitions` model needs that name'
            self._report(origin, "NAME_CLASH", message)
        facts = {}
        for fact, values in entry.get("facts", {}).items():
            self._refuse_reserved(fact, origin / "facts" / fact)
            if fact in self._counters:
                message = f"{quote(fact)} is also a counter"
                self._report(origin / "facts" / fact, "NAME_CLASH", message)
            facts[fact] = (False, True) if values == "boolean" else tuple(values)
        payload = f"{self._source['name']}:{name}" if "payload" in entry else None
        return Event(name, facts, payload, entry.get("description", ""), origin)

    def _refuse_reserved(self, name: str, origin: Origin) -> None:
        if name in _RESERVED_VARIABLES:
            message = f"{quote(name)} is a word of the expression language"
            self._report(origin, "NAME_CLASH", message, "Choose another name.")

    def _transition(self, entry: Mapping[str, Any], origin: Origin) -> Transition:
        sources = self._known(entry["from"], self._states, "state", origin / "from")
        self._known(entry["to"], self._states, "state", origin / "to")
        guard, updates = None, {}
        if self._known(entry["on"], self._events, "event", origin / "on"):
            domains = {**self._events[entry["on"]].facts, **dict.fromkeys(self._counters)}
            if "when" in entry:
                guard = self._expression(entry["when"], guards.BOOLEAN, domains, origin / "when")
            for counter, text in entry.get("set", {}).items():
                where = origin / "set" / counter
                self._known(counter, self._counters, "counter", where)
                if update := self._expression(str(text), guards.INTEGER, domains, where):
                    updates[counter] = update
        return Transition(
            id=entry["id"],
            sources=sources,
            event=entry["on"],
            guard=guard,
            updates=updates,
            effects=self._effects_of(entry.get("do", []), origin / "do"),
            target=entry["to"],
            description=entry.get("description", ""),
            origin=origin,
        )

    def _invariant(self, entry: Mapping[str, Any], origin: Origin) -> Invariant | None:
        domains = {"state": tuple(self._states), **dict.fromkeys(self._counters)}
        holds = self._expression(entry["holds"], guards.BOOLEAN, domains, origin / "holds")
        return (
            Invariant(entry["id"], holds, entry.get("description", ""), origin) if holds else None
        )

    def _property(self, entry: Mapping[str, Any], origin: Origin) -> Property:
        def effects(key: str) -> tuple[str, ...]:
            return self._known(entry.get(key, []), self._effects, "effect", origin / key)

        if "performs" in entry and "order" in entry:
            message = "a property has performs or order, not both"
            self._report(origin / "order", "INVALID_CONTRACT", message)
        elif not entry.keys() & {"performs", "order", "at_most_once", "never", "last"}:
            advice = "Add performs, order, at_most_once, never or last."
            self._report(origin, "INVALID_CONTRACT", "the property claims nothing", advice)
        key = "performs" if "performs" in entry else "order"
        order = tuple(
            self._known(group, self._effects, "effect", origin / key / index)
            for index, group in enumerate(entry.get(key, ()))
        )
        endings = self._known(entry.get("to", []), self._states, "state", origin / "to")
        if key == "performs" and not endings:
            endings = tuple(name for name, state in self._states.items() if state.outcome)
            if not endings and "to" not in entry:
                message = "no state is final, so performs needs `to`"
                self._report(origin / key, "INVALID_CONTRACT", message)
        return Property(
            id=entry["id"],
            endings=endings,
            order=order,
            always=tuple(each for group in order for each in group) if key == "performs" else (),
            at_most_once=effects("at_most_once"),
            never=effects("never"),
            last=effects("last"),
            description=entry.get("description", ""),
            origin=origin,
        )

    def _effects_of(self, listed: str | list[str], origin: Origin) -> tuple[str, ...]:
        if isinstance(listed, str) and listed in self._sequences:
            if listed in self._effects:
                message = f"{quote(listed)} is both a sequence and an effect"
                self._report(origin, "NAME_CLASH", message)
            return self._sequences[listed]
        return self._known(listed, self._effects, "effect", origin)

    def _expression(
        self, text: str, expected: str, domains: guards.Domains, origin: Origin
    ) -> Expression | None:
        try:
            return guards.parse_typed(text, expected, domains)
        except ExpressionError as error:
            self._report(origin, "INVALID_EXPRESSION", str(error).rstrip(". "))
            return None

    def _known(
        self, names: str | list[str], declared: Collection[str], kind: str, origin: Origin
    ) -> tuple[str, ...]:
        """Those of `names` that are declared; the others are reported."""
        listed = [names] if isinstance(names, str) else names
        for index, name in enumerate(listed):
            if name not in declared:
                advice = did_you_mean(name, declared) or f"Declare it under {kind}s."
                where = origin if isinstance(names, str) else origin / index
                self._report(where, "UNKNOWN_NAME", f"there is no {kind} {quote(name)}", advice)
        return tuple(name for name in listed if name in declared)

    def _report(self, origin: Origin, code: str, message: str, advice: str | None = None) -> None:
        self._problems.append(origin.problem(code, message, advice))
