"""Whether a new machine does all that the old one did, and does it alike."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from planpact.contracts.checking.findings import spell
from planpact.contracts.checking.moves import Configuration, Moves, updated
from planpact.contracts.diffing.changes import Change, Verdict
from planpact.contracts.meaning import meaning_of
from planpact.contracts.model import Fact, Machine, Transition

MAX_MOVES = 500_000

_Pair = tuple[Configuration, Configuration]


def machine_changes(old: Machine, new: Machine) -> Iterator[Change]:
    before, after = meaning_of(old), meaning_of(new)
    subject = f"machine {old.name}"
    for verdict, message in _in_declarations(old, new, before, after):
        yield Change(verdict, subject, message)
    deciding = "initial", "counters", "transitions", "ignored", "derived"
    if any(before.get(key) != after.get(key) for key in deciding):
        yield from _Comparison(old, new, subject).changes()


def added_and_removed(
    kind: str, old: Collection[Any], new: Collection[Any], added: Verdict = "compatible"
) -> Iterator[tuple[Verdict, str]]:
    yield from (("breaking", f"the {kind} {name} is removed") for name in old if name not in new)
    yield from ((added, f"the {kind} {name} is added") for name in new if name not in old)


def in_names(old: Machine, new: Machine) -> Iterator[tuple[Verdict, str]]:
    """Of what flat machines and statecharts both declare."""
    before, after = meaning_of(old), meaning_of(new)
    for kind, key in ("state", "states"), ("event", "events"), ("counter", "counters"):
        yield from added_and_removed(kind, before[key], after[key])
    for name, declared in old.states.items():
        if name in new.states and (outcome := new.states[name].outcome) != declared.outcome:
            yield (
                "breaking",
                f"the outcome of {name} is {outcome or 'none'}, not {declared.outcome or 'none'}",
            )
    yield from added_and_removed("meta key", old.meta, new.meta)
    for name in old.meta.keys() & new.meta.keys():
        yield from added_and_removed(f"{name} value", old.meta[name].values, new.meta[name].values)
    for name, declared in old.states.items():
        for key, value in new.states[name].meta.items() if name in new.states else ():
            if declared.meta.get(key, value) != value:
                yield "breaking", f"the {key} of {name} is {value}, not {declared.meta[key]}"
    for name, counter in old.counters.items():
        if name in new.counters and before["counters"][name] != after["counters"][name]:
            now = new.counters[name]
            kept = (
                now.initial == counter.initial
                and now.minimum <= counter.minimum
                and now.maximum >= counter.maximum
            )
            span = f"{now.minimum} to {now.maximum}"
            message = f"the counter {name} runs from {span}, starting at {now.initial}"
            yield "compatible" if kept else "breaking", message
    for name, event in old.events.items():
        facts = new.events[name].facts if name in new.events else event.facts
        # Whoever sends the event must now give a new fact.
        yield from added_and_removed(f"{name} fact", event.facts, facts, added="breaking")
        for fact in event.facts.keys() & facts.keys():
            yield from added_and_removed(f"{name} {fact} value", event.facts[fact], facts[fact])
    for name in new.effects:
        if name not in old.effects:
            yield "breaking", f"the effect {name} is added, and existing handlers lack it"
    for name in old.effects:
        if name not in new.effects:
            yield "compatible", f"the effect {name} is no longer declared"


def in_claims(old: Machine, new: Machine) -> Iterator[tuple[Verdict, str]]:
    before, after = meaning_of(old), meaning_of(new)
    for kind, key in ("invariant", "invariants"), ("property", "properties"):
        yield from added_and_removed(kind, before[key], after[key])
        for name, claim in before[key].items():
            if after[key].get(name, claim) != claim:
                yield "unknown", f"the {kind} {name} is changed; cannot tell if it implies the old"


def _in_declarations(
    old: Machine, new: Machine, before: Mapping[str, Any], after: Mapping[str, Any]
) -> Iterator[tuple[Verdict, str]]:
    if old.initial != new.initial:
        yield "breaking", f"it starts in {new.initial}, not {old.initial}"
    yield from in_names(old, new)
    for name, event in old.events.items():
        derived = new.events[name].derived if name in new.events else event.derived
        yield from added_and_removed(f"{name} derived fact", event.derived, derived)
        for fact in event.derived.keys() & derived.keys():
            if name in new.events and before["derived"][name][fact] != after["derived"][name][fact]:
                yield (
                    "unknown",
                    f"{fact} of {name} is derived in another way, and effects may read it",
                )
    for name in old.effects:
        for cause in sorted(_causes(new, name) - _causes(old, name)):
            yield (
                "unknown",
                f"{name} is now called with {cause} too; cannot tell if handlers take it",
            )
    yield from in_claims(old, new)
    taken = {(state, each.event) for each in old.transitions for state in each.sources}
    for each in new.transitions:
        for state in each.sources:
            if (state, each.event) not in taken and (state, each.event) not in old.ignored:
                yield "compatible", f"{each.event} is now taken in {state}, by {each.id}"
    for state, event_name in new.ignored:
        if (state, event_name) not in taken and (state, event_name) not in old.ignored:
            yield "compatible", f"{event_name} is now ignored in {state}"


def _causes(machine: Machine, effect: str) -> set[str]:
    return {each.event for each in machine.transitions if effect in each.effects}


class _Comparison:
    """Runs both machines side by side through everything that the old one accepts."""

    def __init__(self, old: Machine, new: Machine, subject: str) -> None:
        self._old, self._new = Moves(old), Moves(new)
        self._subject = subject
        self._reached_by: dict[_Pair, tuple[_Pair, str] | None] = {}
        self._found: dict[tuple[str, ...], Change] = {}

    def changes(self) -> list[Change]:
        old, new = self._old.machine, self._new.machine
        # An event whose facts differ is breaking already, and cannot be sent to both.
        events = [
            event
            for name, event in old.events.items()
            if name in new.events and event.facts.keys() == new.events[name].facts.keys()
        ]
        pairs = [(self._old.initial, self._new.initial)] if old.initial == new.initial else []
        self._reached_by = dict.fromkeys(pairs)
        moves = 0
        for pair in pairs:
            state = pair[0][0]
            if not old.states[state].outcome:
                self._check_added_counters(pair)
            for event in events:
                if event.name in self._old.cases[state] or (state, event.name) in old.ignored:
                    for facts in event.fact_combinations():
                        if (moves := moves + 1) > MAX_MOVES:
                            message = (
                                f"cannot tell how it behaves past the first {MAX_MOVES:,} moves"
                            )
                            return [
                                *self._found.values(),
                                Change("unknown", self._subject, message),
                            ]
                        following = self._compare(pair, event.name, facts)
                        if following and following not in self._reached_by:
                            self._reached_by[following] = pair, spell(event.name, facts)
                            pairs.append(following)
        return list(self._found.values())

    def _check_added_counters(self, pair: _Pair) -> None:
        """An old save has no value for one, and is restored with its initial value."""
        for name, value in self._new.scope(pair[1]).items():
            initial = self._new.machine.counters[name].initial
            if (
                name not in self._old.machine.counters
                and value != initial
                and (name,) not in self._found
            ):
                message = f"an old save in {pair[0][0]} would have {name} at {initial}, not {value}"
                self._found[name,] = Change(
                    "breaking", self._subject, message, (*self._events_to(pair),)
                )

    def _compare(self, pair: _Pair, event: str, facts: Mapping[str, Fact]) -> _Pair | None:
        state = pair[0][0]
        was, old_after = _move(self._old, pair[0], event, facts)
        now, new_after = _move(self._new, pair[1], event, facts)
        if old_after is None or not _in_bounds(self._old.machine, old_after):
            return None
        shared = [name for name in self._old.machine.counters if name in self._new.machine.counters]
        did = _behaviour(self._old, was, old_after, shared)
        does = _behaviour(self._new, now, new_after, shared)
        if did != does:
            message = f"in {state}, {event} {did} before, and {does} now"
            key = (state, event, was.id if was else "", now.id if now else "")
            if key not in self._found:
                shown = (*self._events_to(pair), spell(event, facts))
                self._found[key] = Change("breaking", self._subject, message, shown)
        elif was and now and was.id != now.id:
            message = f"the transition {was.id} is now called {now.id}, in {state}"
            self._found[was.id, now.id] = Change("compatible", self._subject, message)
        return (old_after, new_after) if new_after and new_after[0] == old_after[0] else None

    def _events_to(self, pair: _Pair) -> list[str]:
        events = []
        while before := self._reached_by[pair]:
            pair, event = before
            events.append(event)
        return events[::-1]


def _move(
    moves: Moves, configuration: Configuration, event: str, facts: Mapping[str, Fact]
) -> tuple[Transition | None, Configuration | None]:
    """The transition taken, if any, and where it leads; nowhere if the event is refused."""
    counters, case = moves.scope(configuration), moves.cases[configuration[0]].get(event)
    if case and (holding := case.choose(counters, facts).transitions):
        updates = case.updates(holding[0], counters, facts)
        return holding[0], (holding[0].target, updated(configuration[1], updates))
    return None, configuration if (configuration[0], event) in moves.machine.ignored else None


def _in_bounds(machine: Machine, configuration: Configuration) -> bool:
    values = zip(machine.counters.values(), configuration[1], strict=True)
    return all(counter.minimum <= value <= counter.maximum for counter, value in values)


def _behaviour(
    moves: Moves, transition: Transition | None, after: Configuration | None, counters: list[str]
) -> str:
    if after is None or transition is None:
        return "is refused" if after is None else "is ignored"
    values = moves.scope(after)
    doing = f" doing {', '.join(transition.effects)}" if transition.effects else ""
    return f"leads to {spell(after[0], {name: values[name] for name in counters})}{doing}"
