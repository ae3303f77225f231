"""What a change reaches: its callers, and the tests among them."""

import re
from collections import Counter
from math import log2
from posixpath import basename

from planpact.steps._repo.changes import Changes
from planpact.steps._repo.documents import Caller, Choice, Impact, ReachedTest, Tests
from planpact.steps._repo.index import View
from planpact.steps._repo.suite import Suite, Test

_ALWAYS_ROOM = 100
_UNREACHED = 10
_WORD_WORTH = 3
_WORD = re.compile("[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])")


def impact(changes: Changes, depth: int | None) -> Impact:
    graph = changes.graph
    callers: list[Caller] = [
        {
            "id": id_,
            "line": graph.nodes[id_].symbol.line,
            "distance": distance,
            "via": via,
            "certain": is_certain,
        }
        for id_, (distance, via, is_certain) in graph.dependents(
            changes.symbols, changes.removed, depth
        ).items()
        if via is not None
    ]
    return {
        "files": changes.files,
        "changed": [{"id": id_, "change": change} for id_, change in changes.symbols.items()],
        "callers": callers,
        "skipped": changes.skipped,
    }


def tests_for(view: View, changes: Changes, choice: Choice) -> Tests:
    suite = Suite(view.root)
    every = list(suite.tests(view.graph.names))
    reached = changes.graph.dependents(changes.symbols, changes.removed, choice.depth)
    found: dict[str, ReachedTest] = {}
    for target, _, symbols in every:
        if ways := [reached[each] for each in symbols if each in reached]:
            best = min(ways, key=lambda it: (it.distance, not it.is_certain))
            found[target] = {"id": target, "distance": best.distance, "certain": best.is_certain}
    runnable = [each for each in every if suite.config and suite.is_run(each.path)]
    chosen = _likeliest(changes, runnable, found, choice)
    return {
        "config": suite.config,
        "tests": sorted(found.values(), key=lambda it: (it["distance"], it["id"])),
        "total": len(every),
        "targets": _targets(chosen, runnable),
        "skipped": changes.skipped,
    }


def _likeliest(
    changes: Changes, tests: list[Test], found: dict[str, ReachedTest], choice: Choice
) -> list[str]:
    """In a tightly knit package nearly every test may reach everything, so they are ranked.

    Near ones come first, and those named like the change. Each one that is taken from a file or a
    class puts the rest of it back a little. Where it is all a matter of guesses, as with code that
    a template calls, a test's name is reason enough.
    """
    nodes = map(changes.graph.nodes.__getitem__, changes.symbols)
    words = {it for path, symbol in nodes for it in _words(f"{basename(path)} {symbol.name}")}
    by_name = choice.depth is None and not any(each["certain"] for each in found.values())
    scored, sure = [], set()
    for target, _, _ in tests:
        way, shared = found.get(target), len(words & _words(target))
        if way or (shared and by_name and len(tests) > _ALWAYS_ROOM):
            scored.append(((way["distance"] if way else _UNREACHED) - _WORD_WORTH * shared, target))
        if way and way["distance"] <= 1 and way["certain"]:
            sure.add(target)
    taken, spread = Counter[str](), []
    for score, target in sorted(scored):
        taken[group := target.rpartition("::")[0]] += 1
        spread.append((target not in sure, score + log2(taken[group]), target))
    room = max(_ALWAYS_ROOM, len(sure), round(choice.share * len(tests)))
    return [target for _, _, target in sorted(spread)[:room]]


def _words(text: str) -> set[str]:
    return {each.lower()[:5] for each in _WORD.findall(text)} - {"test", "tests", "init"}


def _targets(chosen: list[str], runnable: list[Test]) -> list[str]:
    """In the order given. A file stands for its tests if they are all there."""
    paths = {each.target: each.path for each in runnable}
    taken, held = Counter(map(paths.__getitem__, chosen)), Counter(paths.values())
    whole = {path for path, count in taken.items() if 1 < count == held[path]}
    return list(dict.fromkeys(paths[it] if paths[it] in whole else it for it in chosen))
