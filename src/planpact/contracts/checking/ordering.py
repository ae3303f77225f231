"""Proving a property of the effects along every path.

The search runs over pairs of a configuration and what a path has shown so far: which of the
property's effects have happened, or else the first way in which the path broke it.
"""

from planpact.contracts.checking.defects import inconclusive
from planpact.contracts.checking.findings import Finding
from planpact.contracts.checking.search import Edge, Graph
from planpact.contracts.model import Property
from planpact.documents.problems import quote

PATHS_PER_CONFIGURATION = 8
"""The most pairs that a search visits, as a multiple of its limit on configurations."""

Seen = frozenset[str] | str


def counterexample(graph: Graph, claim: Property, max_configurations: int) -> Finding | None:
    limit = PATHS_PER_CONFIGURATION * max_configurations
    watcher = _Watcher(claim)
    pairs: list[tuple[int, Seen]] = [(0, frozenset())]
    reached_by: dict[tuple[int, Seen], tuple[Seen, Edge] | None] = {pairs[0]: None}
    for number, seen in pairs:
        applies = not claim.endings or graph.configurations[number][0] in claim.endings
        if applies and (fault := watcher.fault(seen)):
            path = []
            while before := reached_by[number, seen]:
                seen, edge = before
                number = edge.source
                path.append(edge)
            message = f"{quote(claim.id)} does not hold: on this path, {fault}"
            return Finding(
                claim.origin.problem("PROPERTY_BROKEN", message), graph.trace(path[::-1])
            )
        if len(pairs) > limit:
            return inconclusive(claim.origin, f"{limit:,} paths")
        for edge in graph.edges[number] if number < len(graph.edges) else ():
            pair = edge.target, watcher.after(seen, edge.transition.effects)
            if pair not in reached_by:
                reached_by[pair] = seen, edge
                pairs.append(pair)
    return None


class _Watcher:
    def __init__(self, claim: Property) -> None:
        self._claim = claim
        self._needs: dict[str, tuple[str, ...]] = {}
        for earlier, group in zip(claim.order, claim.order[1:], strict=False):
            self._needs |= {effect: (*self._needs.get(effect, ()), *earlier) for effect in group}
        self._watched = {*claim.always, *claim.at_most_once, *claim.last}.union(*claim.order[:-1])
        self._known: dict[tuple[Seen, tuple[str, ...]], Seen] = {}

    def fault(self, seen: Seen) -> str | None:
        if isinstance(seen, str):
            return seen
        return next(
            (f"{each} never happens" for each in self._claim.always if each not in seen), None
        )

    def after(self, seen: Seen, effects: tuple[str, ...]) -> Seen:
        if not effects:
            return seen
        if (known := self._known.get((seen, effects))) is None:
            known = seen
            for effect in effects:
                known = known if isinstance(known, str) else self._after_one(known, effect)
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
