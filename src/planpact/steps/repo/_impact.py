"""What a change reaches: its callers, and the tests among them."""

import re
from collections import Counter
from math import log2
from posixpath import basename

from planpact.steps.repo._changes import Changes
from planpact.steps.repo._documents import Caller, Choice, Impact, ReachedTest, Skipped, Tests
from planpact.steps.repo._index import View
from planpact.steps.repo._languages import is_prose
from planpact.steps.repo._suite import Suite, Test
from planpact.steps.repo._unseen import (
    cannot_tell,
    nothing_indexed,
    unread_users,
    without_test_data,
)

_ALWAYS_ROOM = 100
_UNREACHED = 10
_WORD_WORTH = 3
_DATA = "which tests read this file is not known"
_WHOLE_SUITES = "Run the whole suites, as `planpact repo verify-plan` does"
_WORD = re.compile("[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])")


def impact(view: View, changes: Changes, depth: int | None) -> Impact:
    graph, what = changes.graph, "what this change reaches"
    if changes.unseen and not changes.symbols:
        if causes := without_test_data(view, Suite(view.root), changes.unseen):
            raise cannot_tell(what, causes)
    elif changes.files and not graph.nodes:
        raise nothing_indexed(view, what, ".")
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
    """It finds no test only where it could have seen one."""
    found = known_tests(view, changes, choice)
    if not found["tests"] and not found["targets"] and (causes := _doubts(view, changes, found)):
        raise cannot_tell("which tests reach this change", causes, _WHOLE_SUITES)
    told = {each["path"] for each in changes.skipped}
    data = (it for it in changes.files if not (it.endswith(".py") or is_prose(it) or it in told))
    found["skipped"] = changes.skipped + [
        {"path": each, "line": None, "reason": _DATA}
        for each in data
        if not (view.root / each).is_dir()
    ]
    return found


def _doubts(view: View, changes: Changes, found: Tests) -> list[Skipped]:
    reached = changes.graph.dependents(changes.symbols, changes.removed)
    causes = without_test_data(view, Suite(view.root), changes.unseen) or unread_users(
        view, reached
    )
    if not causes and changes.files and not found["total"]:
        return [{"path": ".", "line": None, "reason": "no Python test was found in this folder"}]
    return causes


def known_tests(view: View, changes: Changes, choice: Choice) -> Tests:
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
