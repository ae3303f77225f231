"""Proving a property of a statechart, and `leads_to` of any machine.

As for a flat machine, the search runs over pairs of a configuration and what a path has shown so
far. It follows each macrostep one microstep at a time.
"""

from collections.abc import Callable, Hashable, Iterator
from typing import Any

from attrs import evolve

from planpact.contracts.checking.chart_defects import End, judged
from planpact.contracts.checking.chart_moves import Microstep, Move
from planpact.contracts.checking.chart_search import ChartGraph, Link, Run
from planpact.contracts.checking.defects import inconclusive, stuck_in
from planpact.contracts.checking.findings import Finding
from planpact.contracts.checking.properties import PATHS_PER_CONFIGURATION, Seen, Watcher
from planpact.contracts.checking.scripts import Unknown
from planpact.contracts.model import Moment, Property
from planpact.documents.problems import quote


class _PastLimit(Exception):
    pass


def chart_counterexamples(graph: ChartGraph, claim: Property, limit: int) -> Iterator[Finding]:
    limit *= PATHS_PER_CONFIGURATION
    searches = (_in_states, _in_paths, _leads_to) if graph.machine.is_chart else (_leads_to,)
    try:
        for search in searches:
            for answer, fault in search(graph, claim, limit):
                said = f"{quote(claim.id)} does not hold: {fault}", claim.description or None
                name = f"the property {quote(claim.id)}"
                code = "PROPERTY_BROKEN"
                if found := [*judged(graph, answer, claim.origin, code, name, said)]:
                    yield from found
                    return
    except _PastLimit:
        yield inconclusive(claim.origin, f"{limit:,} paths")
        return
    after = claim.after if graph.machine.is_chart else ()
    if (wanted := {*after, *claim.causes}) and not graph.cut_short:
        moves = {id(edge.move): edge.move for edge in graph.taken_edges()}.values()
        met = {it for move in moves for step in move.microsteps for it in step.moments}
        for moment in sorted(wanted - met, key=str):
            message = f"{moment} never happens, so {quote(claim.id)} says nothing of it"
            yield Finding(evolve(claim.origin.problem("UNUSED_MOMENT", message), severity="warn"))


Answers = Iterator[tuple[Run | Unknown | None, str]]


def _in_states(graph: ChartGraph, claim: Property, limit: int) -> Answers:
    if not (claim.takes or claim.accepts or claim.entered_by or claim.always_after):
        return
    chart, machine = graph.moves.chart, graph.machine
    endings, faults = chart.states(claim.endings), dict[str, list[End]]()
    takers = {
        event: chart.states(
            [
                *(s for it in machine.transitions if it.event == event for s in it.sources),
                *(
                    s
                    for s, ignored in machine.ignored
                    if ignored == event and event not in claim.takes
                ),
            ]
        )
        for event in (*claim.takes, *claim.accepts)
        if event in claim.takes or not machine.ignores_unhandled
    }
    for number, edges in enumerate(graph.edges):
        within = graph.active(number) & endings
        for event, states in takers.items() if within else ():
            if not graph.active(number) & states:
                fault = f"{chart.names(within)[0]} does not take {event}"
                faults.setdefault(fault, []).append((number, (), None))
        for edge in edges:
            met = {moment for step in edge.move.microsteps for moment in step.moments}
            found = []
            if not (reached := graph.active(edge.target) & endings):
                causes = (each for each in claim.always_after if each in met)
                found = [f"{each} leads elsewhere" for each in causes]
            elif number and not within and claim.entered_by and met.isdisjoint(claim.entered_by):
                lack = " or ".join(map(str, claim.entered_by))
                found = [f"{chart.names(reached)[0]} is entered without {lack}"]
            for fault in found:
                faults.setdefault(fault, []).append((number, edge.move.script, edge))
    yield from ((graph.run_to(ends), fault) for fault, ends in faults.items())


def _pairs(
    graph: ChartGraph, first: Hashable, advance: Callable[[Any, Microstep], Hashable], limit: int
) -> tuple[list[tuple[int, Any]], list[Link]]:
    pairs: list[tuple[int, Any]] = [(0, first)]
    numbers, links = {pairs[0]: 0}, []
    known: dict[tuple[Any, int], Any] = {}

    def through(seen: Any, move: Move) -> Any:
        for step in move.microsteps:
            seen = advance(seen, step)
        return seen

    for source, (number, seen) in enumerate(pairs):
        if source > limit:
            raise _PastLimit
        for edge in graph.edges[number] if number < len(graph.edges) else ():
            if (key := (seen, id(edge.move))) not in known:
                known[key] = through(seen, edge.move)
            target = numbers.setdefault(pair := (edge.target, known[key]), len(pairs))
            if target == len(pairs):
                pairs.append(pair)
            links.append(Link(source, edge.move.script, target, edge))
    return pairs, links


def _in_paths(graph: ChartGraph, claim: Property, limit: int) -> Answers:
    if not (claim.order or claim.at_most_once or claim.never or claim.last):
        return
    watcher, endings = Watcher(claim), graph.moves.chart.states(claim.endings)

    def advance(seen: Seen, step: Microstep) -> Seen:
        if claim.after and not isinstance(seen, str):
            seen = seen if step.moments.isdisjoint(claim.until) else None
            if seen is None and not step.moments.isdisjoint(claim.after):
                seen = frozenset()
        return watcher.after(seen, step.effects)

    pairs, links = _pairs(graph, None if claim.after else frozenset(), advance, limit)
    goals: dict[str, set[int]] = {}
    for node, (number, seen) in enumerate(pairs):
        applies = number and (not endings or graph.active(number) & endings)
        if applies and (fault := watcher.fault(seen)):
            goals.setdefault(fault, set()).add(node)
    yield from ((graph.run_in(links, it), f"on this path, {fault}") for fault, it in goals.items())


def _leads_to(graph: ChartGraph, claim: Property, limit: int) -> Answers:
    """It is broken where a cause has happened, and no result has followed or still can."""
    if not claim.causes or graph.cut_short:
        return

    def last(moments: tuple[Moment, ...], step: Microstep, entering: int) -> int:
        """Where in the microstep: its event is at 0, and its effects follow."""
        places = [-1]
        for each in step.moments.intersection(moments):
            effects = [n for n, effect in enumerate(step.effects, 1) if effect == each.effect]
            places += effects or [entering if each.state else 0]
        return max(places)

    def advance(is_owed: bool, step: Microstep) -> bool:
        cause, result = (
            last(claim.causes, step, 0),
            last(claim.results, step, len(step.effects) + 1),
        )
        return is_owed if cause == result == -1 else cause >= result

    pairs, links = _pairs(graph, False, advance, limit)
    hopeful = [False] * len(pairs)
    for link in links:
        steps = link.edge.move.microsteps if link.edge else ()
        hopeful[link.source] |= any(not each.moments.isdisjoint(claim.results) for each in steps)
    goals = {node for node in stuck_in(hopeful, links) if pairs[node][1]}
    causes, results = (" or ".join(map(str, each)) for each in (claim.causes, claim.results))
    if goals:
        yield graph.run_in(links, goals), f"on this path, {results} can no longer follow {causes}"
