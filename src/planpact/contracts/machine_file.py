"""Reading one machine from a document that has passed the meta-schema."""

import keyword
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from planpact.contracts import guards
from planpact.contracts.model import (
    Counter,
    Derived,
    Event,
    Fact,
    Invariant,
    Machine,
    MetaKey,
    Moment,
    Origin,
    Property,
    State,
    Transition,
)
from planpact.documents.problems import Problem, Speller, quote
from planpact.documents.reading import Document
from planpact.expressions.errors import ExpressionError
from planpact.expressions.evaluation import evaluator
from planpact.expressions.parsing import Expression

_RESERVED_VARIABLES = {*keyword.kwlist, "true", "false", "null", "state"}
_ON_EFFECTS = "performs", "order", "at_most_once", "never", "last"
_ON_STATES = "takes", "accepts", "entered_by", "always_after"


def read_machine(document: Document, problems: list[Problem]) -> Machine:
    """The machine is usable only if nothing was added to `problems`."""
    return _Reader(document, problems).machine()


def _values(declared: str | Sequence[str]) -> tuple[Fact, ...]:
    return (False, True) if declared == "boolean" else tuple(declared)


def _listed(values: Sequence[Fact]) -> str:
    return ", ".join(map(quote, values))


class _Reader:
    def __init__(self, document: Document, problems: list[Problem]) -> None:
        self._source: Mapping[str, Any] = document.value
        self._top = Origin(document)
        self._problems = problems
        self._speller = Speller()
        self._unreadable: set[str] = set()
        """Events with a derived fact that is at fault. Their guards would only repeat that."""
        self._counters = {each[0]: self._counter(*each) for each in self._entries("counters")}
        self._meta = {each[0]: self._meta_key(*each) for each in self._entries("meta")}
        self._states = {each[0]: self._state(*each) for each in self._entries("states")}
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
            meta=self._meta,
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

    def _meta_key(self, name: str, entry: Mapping[str, Any], origin: Origin) -> MetaKey:
        self._refuse_reserved(name, origin)
        if name == "outcome" or name in self._counters:
            self._report(origin, "NAME_CLASH", f"an invariant reads {quote(name)} already")
        key = MetaKey(name, _values(entry["values"]), entry.get("description", ""))
        if "default" in entry:
            self._check_meta(key, entry["default"], origin / "default")
        return key

    def _check_meta(self, key: MetaKey, value: Fact, origin: Origin) -> None:
        if value not in key.values:
            message = f"{key.name} is one of {_listed(key.values)}, not {quote(value)}"
            self._report(origin, "UNKNOWN_NAME", message)

    def _state(self, name: str, entry: Mapping[str, Any], origin: Origin) -> State:
        given, meta = entry.get("meta", {}), {}
        for key, value in given.items():
            if self._known(key, self._meta, "meta key", origin / "meta" / key):
                self._check_meta(self._meta[key], value, origin / "meta" / key)
        for key, declared in self._meta.items():
            meta[key] = given.get(key, self._source["meta"][key].get("default"))
            if meta[key] is None:
                message = f"the state {name} must declare its {key}: {_listed(declared.values)}"
                advice = f"Write meta: {{{key}: ...}}. {declared.description}".strip()
                self._report(origin, "INVALID_CONTRACT", message, advice)
        return State(name, entry.get("outcome"), entry.get("description", ""), origin, meta)

    def _state_domains(self) -> guards.Domains:
        outcome = {"outcome": ("none", "success", "partial", "failure")} if self._meta else {}
        meta = {name: key.values for name, key in self._meta.items()}
        return {"state": tuple(self._states), **outcome, **meta}

    def _fact_domains(self, name: str) -> guards.Domains:
        event = self._events[name]
        return {**event.facts, **{fact: each.values for fact, each in event.derived.items()}}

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
        for section in "facts", "derived":
            for fact in entry.get(section, {}):
                self._refuse_reserved(fact, at := origin / section / fact)
                if fact in self._counters:
                    self._report(at, "NAME_CLASH", f"{quote(fact)} is also a counter")
                elif section == "derived" and fact in entry.get("facts", {}):
                    self._report(at, "NAME_CLASH", f"{quote(fact)} is also a fact that is given")
        facts = {fact: _values(values) for fact, values in entry.get("facts", {}).items()}
        domains, derived = dict(facts), {}
        for fact, text in entry.get("derived", {}).items():
            try:
                expression, domains[fact] = guards.parse_fact(text, domains)
                derived[fact] = Derived(expression, domains[fact], evaluator(expression.tree))
            except ExpressionError as error:
                at = origin / "derived" / fact
                self._report(at, "INVALID_EXPRESSION", str(error).rstrip(". "))
                self._unreadable.add(name)
                break
        payload = f"{self._source['name']}:{name}" if "payload" in entry else None
        return Event(name, facts, payload, entry.get("description", ""), origin, derived)

    def _refuse_reserved(self, name: str, origin: Origin) -> None:
        if name in _RESERVED_VARIABLES:
            message = f"{quote(name)} is a word of the expression language"
            self._report(origin, "NAME_CLASH", message, "Choose another name.")

    def _transition(self, entry: Mapping[str, Any], origin: Origin) -> Transition:
        sources = self._known(entry["from"], self._states, "state", origin / "from")
        self._known(entry["to"], self._states, "state", origin / "to")
        guard, updates = None, {}
        is_known = self._known(entry["on"], self._events, "event", origin / "on")
        if is_known and entry["on"] not in self._unreadable:
            domains = {**self._fact_domains(entry["on"]), **dict.fromkeys(self._counters)}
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
        domains = {**self._state_domains(), **dict.fromkeys(self._counters)}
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
        elif not entry.keys() & {*_ON_EFFECTS, *_ON_STATES}:
            advice = f"Add one of {', '.join((*_ON_EFFECTS, *_ON_STATES))}."
            self._report(origin, "INVALID_CONTRACT", "the property claims nothing", advice)
        for part, fault in (
            ("in", "to" in entry and "a property has to or in, not both"),
            ("until", "after" not in entry and "until needs after"),
            ("after", "performs" in entry and "after goes with order, and not with performs"),
            *(
                (it, not entry.keys() & {"to", "in"} and f"{it} needs in or to")
                for it in _ON_STATES
            ),
            *((it, "after" in entry and f"{it} does not go with after") for it in _ON_STATES),
        ):
            if part in entry and fault:
                self._report(origin / part, "INVALID_CONTRACT", fault)
        key = "performs" if "performs" in entry else "order"
        order = tuple(
            self._known(group, self._effects, "effect", origin / key / index)
            for index, group in enumerate(entry.get(key, ()))
        )
        endings = self._known(entry.get("to", []), self._states, "state", origin / "to")
        picked_by = None
        if "in" in entry:
            picked_by, endings = self._picked(entry["in"], origin / "in")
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
            picked_by=picked_by,
            after=self._moments(entry.get("after", ()), origin / "after"),
            until=self._moments(entry.get("until", ()), origin / "until"),
            takes=self._known(entry.get("takes", []), self._events, "event", origin / "takes"),
            accepts=self._known(
                entry.get("accepts", []), self._events, "event", origin / "accepts"
            ),
            entered_by=self._moments(entry.get("entered_by", ()), origin / "entered_by"),
            always_after=self._moments(entry.get("always_after", ()), origin / "always_after"),
        )

    def _picked(self, text: str, origin: Origin) -> tuple[Expression | None, tuple[str, ...]]:
        expression = self._expression(text, guards.BOOLEAN, self._state_domains(), origin)
        if expression is None:
            return None, ()
        holds = evaluator(expression.tree)
        picked = tuple(name for name, state in self._states.items() if holds(state.scope))
        if not picked and not self._problems:
            self._report(origin, "INVALID_CONTRACT", "this is true of no state")
        return expression, picked

    def _moments(self, entries: str | Sequence[Any], origin: Origin) -> tuple[Moment, ...]:
        moments = []
        for index, given in enumerate([entries] if isinstance(entries, str) else entries):
            at, condition = origin if isinstance(entries, str) else origin / index, None
            entry = {"does": given} if isinstance(given, str) else given
            self._known(
                entry.get("does", []),
                self._effects,
                "effect",
                at if entry is not given else at / "does",
            )
            is_known = self._known(entry.get("on", []), self._events, "event", at / "on")
            if is_known and "when" in entry and entry["on"] not in self._unreadable:
                domains = self._fact_domains(entry["on"])
                condition = self._expression(entry["when"], guards.BOOLEAN, domains, at / "when")
            moments.append(Moment(entry.get("on"), condition, entry.get("does")))
        return tuple(moments)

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
        section = "meta" if kind == "meta key" else f"{kind}s"
        for index, name in enumerate(listed):
            if name not in declared:
                advice = (
                    self._speller.did_you_mean(name, declared) or f"Declare it under {section}."
                )
                where = origin if isinstance(names, str) else origin / index
                self._report(where, "UNKNOWN_NAME", f"there is no {kind} {quote(name)}", advice)
        return tuple(name for name in listed if name in declared)

    def _report(self, origin: Origin, code: str, message: str, advice: str | None = None) -> None:
        self._problems.append(origin.problem(code, message, advice))
