"""Where to look for the cause of failing tests."""

from planpact import StepError
from planpact.steps._repo.documents import Suspect, Suspects, Symptoms
from planpact.steps._repo.finding import source_of
from planpact.steps._repo.index import View
from planpact.steps._repo.suite import Suite
from planpact.steps._repo.testing import SUBTEST

_MAX_SYMBOLS = 12


def suspects(view: View, payload: Symptoms) -> Suspects:
    """The files that a patch may change: first those that the tests reach, the nearest first."""
    suite, graph = Suite(view.root), view.graph
    known = {each.target: each.symbols for each in suite.tests(graph.names)}
    names = dict.fromkeys(each.partition(SUBTEST)[0].partition("[")[0] for each in payload.tests)
    for path in {each.partition("::")[0] for each in names}:
        if not (view.root / path).is_file():
            raise StepError("TEST_NOT_FOUND", f"there is no test file {path!r}")
    # One that the index does not know, such as a doctest, stands for its module.
    starts = [it for name in names for it in known.get(name, [name.partition("::")[0]])]
    reached: dict[str, list[str]] = {}
    for id_ in graph.dependencies(each for each in starts if each in graph.nodes):
        path, symbol = graph.nodes[id_]
        reached.setdefault(path, []).extend([symbol.name] if symbol.name else [])
    paths = [it for it in dict.fromkeys([*reached, *view.files]) if not suite.judges_with(it)]
    files: list[Suspect] = [
        {"path": each, "reached": reached.get(each, [])[:_MAX_SYMBOLS]}
        for each in paths[: payload.limit]
    ]
    sources = {each: source_of(view, known[each][0]) for each in names if each in known}
    return {
        "tests": [{"id": name, "source": source} for name, source in sources.items()],
        "files": files,
        "left_out": len(paths) - len(files),
        "skipped": view.skipped,
    }
