"""Proving a property: its claims on states, and those on the effects along every path.

For the second kind, the search runs over pairs of a configuration and what a path has shown so far:
that the property does not yet apply, or which of its effects have happened since it did, or else
the first way in which the path broke it.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from attrs import evolve

from planpact.contracts.checking.defects import inconclusive
from planpact.contracts.checking.findings import Finding
from planpact.contracts.checking.moves import situations
from planpact.contracts.checking.search import MAX_FACT_COMBINATIONS, Edge, Graph
from planpact.contracts.model import Fact, Moment, Property
from planpact.documents.problems import quote
from planpact.expressions.evaluation import Evaluator, evaluator
from planpact.expressions.parsing import Expression, names_in

Facts = Mapping[str, Fact]

PATHS_PER_CONFIGURATION = 8
"""The most pairs that a search visits, as a multiple of its limit on configurations."""

Seen = frozenset[str] | str | None


def counterexample(graph: Graph, claim: Property, max_configurations: int) -> Finding | None:
    for fault, path in _in_states(graph, claim):
        return _broken(graph, claim, fault, path)
    if not (claim.order or claim.at_most_once or claim.never or claim.last):
        return None
    for each in *claim.after, *claim.until:
        facts = graph.machine.events[each.event].facts if each.condition and each.event else {}
        if math.prod(map(len, facts.values())) > MAX_FACT_COMBINATIONS:
            return inconclusive(claim.origin, f"{MAX_FACT_COMBINATIONS:,} combinations of facts")
    return _in_paths(graph, claim, PATHS_PER_CONFIGURATION * max_configurations)


def _broken(graph: Graph, claim: Property, fault: str, path: Sequence[Edge]) -> Finding:
    message = f"{quote(claim.id)} does not hold: {fault}"
    problem = claim.origin.problem("PROPERTY_BROKEN", message, claim.description or None)
    return Finding(problem, graph.trace(path))


def _in_states(graph: Graph, claim: Property) -> Iterator[tuple[str, list[Edge]]]:
    if not (claim.takes or claim.accepts or claim.entered_by or claim.always_after):
        return
    for number, edges in enumerate(graph.edges):
        state = graph.configurations[number][0]
        unignored = (each for each in claim.accepts if (state, each) not in graph.machine.ignored)
        for event in (*claim.takes, *unignored) if state in claim.endings else ():
            if event not in graph.moves.cases[state]:
                yield f"{state} does not take {event}", graph.path_to(number)
        for edge in edges:
            taken, fault = edge.transition, None
            if taken.target not in claim.endings:
                causes = (each for each in claim.always_after if each.may_be(taken))
                fault = next((f"{each} leads to {taken.target}" for each in causes), None)
            elif state not in claim.endings and claim.entered_by:
                is_bare = not any(each.may_be(taken) for each in claim.entered_by)
                lack = " or ".join(map(str, claim.entered_by))
                fault = f"{taken.target} is entered without {lack}" if is_bare else None
            if fault:
                yield fault, [*graph.path_to(number), edge]


def _in_paths(graph: Graph, claim: Property, limit: int) -> Finding | None:
    watcher, scope = Watcher(claim), _Scope(graph, claim)
    pairs: list[tuple[int, Seen]] = [(0, None if claim.after else frozenset())]
    reached_by: dict[tuple[int, Seen], tuple[Seen, Edge] | None] = {pairs[0]: None}
    for number, seen in pairs:
        applies = not claim.endings or graph.configurations[number][0] in claim.endings
        if applies and (fault := watcher.fault(seen)):
            path = []
            while before := reached_by[number, seen]:
                seen, edge = before
                number = edge.source
                path.append(edge)
            return _broken(graph, claim, f"on this path, {fault}", path[::-1])
        if len(pairs) > limit:
            return inconclusive(claim.origin, f"{limit:,} paths")
        for edge in graph.edges[number] if number < len(graph.edges) else ():
            for shown, within in scope.crossings(edge, seen):
                pair = edge.target, watcher.after(within, edge.transition.effects)
                if pair not in reached_by:
                    reached_by[pair] = seen, shown
                    pairs.append(pair)
    for moment in () if graph.cut_short else claim.after:
        if moment not in scope.met:
            message = f"{moment} never happens, so {quote(claim.id)} says nothing of it"
            problem = (claim.origin / "after").problem("UNUSED_MOMENT", message)
            return Finding(evolve(problem, severity="warn"))
    return None


class _Scope:
    """Where a property starts and ceases to apply.

    An edge stands for all of the facts that choose its transition. A moment may tell some of those
    from others, so the edge is split here, each part with facts that show it.
    """

    def __init__(self, graph: Graph, claim: Property) -> None:
        self._graph, self._claim = graph, claim
        self.met: set[Moment] = set()
        self._situations: dict[tuple[str, frozenset[str]], list[tuple[Facts, Facts]]] = {}
        self._parts: dict[int, dict[tuple[bool, bool], Edge]] = {}

    def crossings(self, edge: Edge, seen: Seen) -> Iterator[tuple[Edge, Seen]]:
        if not self._claim.after or isinstance(seen, str):
            yield edge, seen
            return
        if id(edge) not in self._parts:
            self._parts[id(edge)] = dict(self._split(edge))
        for (starts, ends), part in self._parts[id(edge)].items():
            within = None if ends else seen
            yield part, frozenset() if starts and within is None else within

    def _split(self, edge: Edge) -> Iterator[tuple[tuple[bool, bool], Edge]]:
        graph, taken = self._graph, edge.transition
        after, until = (
            [each for each in moments if each.may_be(taken)]
            for moments in (self._claim.after, self._claim.until)
        )
        read = {
            name for it in (*after, *until) if it.condition for name in names_in(it.condition.tree)
        }
        if not read:
            yield (self._meets(after, {}), self._meets(until, {})), edge
            return
        configuration, event = graph.configurations[edge.source], graph.machine.events[taken.event]
        case = graph.moves.cases[configuration[0]][event.name]
        counters, own = graph.moves.scope(configuration), event.with_derived(edge.facts)
        if (key := (event.name, frozenset(read | case.facts_read))) not in self._situations:
            self._situations[key] = list(situations(event, key[1]))
        for facts, everything in self._situations[key]:
            is_same = all(everything[each] == own[each] for each in case.counted)
            if is_same and case.holds(taken, {**counters, **everything}):
                found = self._meets(after, everything), self._meets(until, everything)
                yield found, edge._replace(facts=facts)

    def _meets(self, moments: Sequence[Moment], facts: Facts) -> bool:
        met = [it for it in moments if it.condition is None or _evaluator(it.condition)(facts)]
        self.met.update(met)
        return bool(met)


@lru_cache(maxsize=256)
def _evaluator(condition: Expression) -> Evaluator:
    return evaluator(condition.tree)


class Watcher:
    def __init__(self, claim: Property) -> None:
        self._claim = claim
        self._needs: dict[str, tuple[str, ...]] = {}
        for earlier, group in zip(claim.order, claim.order[1:], strict=False):
            self._needs |= {effect: (*self._needs.get(effect, ()), *earlier) for effect in group}
        self._watched = {*claim.always, *claim.at_most_once, *claim.last}.union(*claim.order[:-1])
        self._known: dict[tuple[Seen, tuple[str, ...]], Seen] = {}

    def fault(self, seen: Seen) -> str | None:
        if not isinstance(seen, frozenset):
            return seen
        return next(
            (f"{each} never happens" for each in self._claim.always if each not in seen), None
        )

    def after(self, seen: Seen, effects: tuple[str, ...]) -> Seen:
        if not effects or seen is None:
            return seen
        if (known := self._known.get((seen, effects))) is None:
            known = seen
            for effect in effects:
                known = self._after_one(known, effect) if isinstance(known, frozenset) else known
            self._known[seen, effects] = known
        return known

    def _after_one(self, seen: frozenset[str], effect: str) -> Seen:
        if effect in self._claim.never:
            return f"{effect} happens"
        if effect in self._claim.at_most_once and effect in seen:
            return f"{effect} happens twice"
        for last in self._claim.last:
            if last in seen:
                return f"{effect} happens after {last}"
        for earlier in self._needs.get(effect, ()):
            if earlier not in seen:
                return f"{effect} happens before {earlier}"
        return seen | {effect} if effect in self._watched else seen
