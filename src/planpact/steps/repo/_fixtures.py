"""What pytest runs for a test without the test calling it."""

from collections import defaultdict
from collections.abc import Iterator
from posixpath import basename, join

from planpact.steps.repo._facts import symbol_id
from planpact.steps.repo._names import Names, folders_above

_SET_UPS = {
    *("setUp", "setUpClass", "setUpModule", "asyncSetUp", "asyncTearDown"),
    *("tearDown", "tearDownClass", "tearDownModule"),
    *(f"{a}_{b}" for a in ("setup", "teardown") for b in ("class", "function", "method", "module")),
}


class Fixtures:
    def __init__(self, names: Names) -> None:
        self._names = names
        self._named: dict[str, list[str]] = defaultdict(list)
        self._scoped: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._automatic: dict[str, list[str]] = defaultdict(list)
        """By the module or class that has them."""
        for id_, (path, symbol) in names.nodes.items():
            is_hook = symbol.name.startswith("pytest_") and basename(path) == "conftest.py"
            if symbol.fixture:
                self._named[name := symbol.fixture.lstrip("*")].append(id_)
                self._scoped[symbol_id(path, symbol.owner), name].append(id_)
            if is_hook or symbol.fixture.startswith("*") or symbol.short_name in _SET_UPS:
                self._automatic[symbol_id(path, symbol.owner)].append(id_)

    def needed_by(self, id_: str) -> Iterator[str]:
        path, symbol = self._names.nodes[id_]
        is_test = symbol.short_name.startswith("test") and symbol.kind in ("function", "method")
        is_marked = symbol.kind == "class" or symbol.short_name == "pytestmark"
        if not (is_test or is_marked or symbol.fixture):
            return
        owner = symbol_id(path, symbol.owner)
        classes = self._names.lineage(owner) if self._names.is_class(owner) else []
        conftests = (join(each, "conftest.py") for each in folders_above(path))
        scopes = [*classes, path, *(each for each in conftests if each in self._names.files)]
        for name in (*symbol.parameters, *(it[1:] for it in symbol.uses if it[0] == "t")):
            yield from self._nearest(name, scopes, id_)
        if is_test:
            yield from (each for scope in scopes for each in self._automatic.get(scope, ()))
            yield from scopes[len(classes) + 1 :]
            yield from self._names.member(path, "pytestmark")

    def _nearest(self, name: str, scopes: list[str], asker: str) -> list[str]:
        """One that is in no scope may be imported, an heir's or a plugin's."""
        for scope in scopes:
            for each in self._scoped.get((scope, name), ()):
                if each != asker:
                    return [each]
        return [each for each in self._named.get(name, ()) if each != asker]
