"""Whether a repository configures pytest, and which tests it would find."""

import configparser
import shlex
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from glob import glob
from itertools import pairwise
from pathlib import Path
from posixpath import basename, normpath
from typing import Any, NamedTuple

from planpact import StepError
from planpact.forking import cached_property
from planpact.steps.repo._facts import Symbol, symbol_id
from planpact.steps.repo._names import Names, folders_above

CONFIG_FILES = {
    **dict.fromkeys(("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"), "pytest"),
    "pyproject.toml": "pytest",
    "tox.ini": "pytest",
    "setup.cfg": "tool:pytest",
}
"""In pytest's own order, each with its section."""
_TEST_FILES = ["test_*.py", "*_test.py", "*_tests.py"]
_NOT_ENTERED = ["*.egg", "_darcs", "build", "CVS", "dist", "venv"]


class Test(NamedTuple):
    target: str
    """As pytest spells it."""
    path: str
    symbols: list[str]
    """Its function; and the class that it runs in, which may have inherited it."""


class Suite:
    def __init__(self, root: Path) -> None:
        self._root = root
        self.config: str | None = None
        self.options: Mapping[str, Any] = {}
        for name in CONFIG_FILES:
            if (options := _options(root, name)) is not None:
                self.config, self.options = name, options
                break

    def _listed(self, name: str) -> list[str]:
        value = self.options.get(name, [])
        try:
            return shlex.split(value) if isinstance(value, str) else [*map(str, value)]
        except (TypeError, ValueError):
            raise StepError("BAD_CONFIG", f"{self.config}: {name} is not a list") from None

    def is_test_file(self, path: str) -> bool:
        patterns = _TEST_FILES + self._listed("python_files")
        return any(fnmatchcase(path if "/" in it else basename(path), it) for it in patterns)

    def judges_with(self, path: str) -> bool:
        """Whether it is a test, or a helper or the data of one."""
        *folders, name = path.lower().split("/")
        own = (f"{it}/" for it in self._bounds[0] if basename(it).lower().startswith("test"))
        is_helper = not {"test", "tests"}.isdisjoint(folders) or path.startswith(tuple(own))
        is_helper |= name == "conftest.py"
        return is_helper or self.is_test_file(path)

    def is_run(self, path: str) -> bool:
        """Whether `pytest` with no arguments would look there."""
        places = [path, *(each or "." for each in folders_above(path))]
        wanted, ignored, not_entered = self._bounds
        start = next((at for at, it in enumerate(places) if it in wanted), None)
        if start is None or any(fnmatchcase(it, each) for it in places for each in ignored):
            return False
        entered = ((it, basename(it)) for it in places[1:start])
        return not any(
            fnmatchcase(it["/" not in each], each) for it in entered for each in not_entered
        )

    @cached_property
    def _bounds(self) -> tuple[set[str], list[str], list[str]]:
        found = (glob(it, root_dir=self._root, recursive=True) for it in self._listed("testpaths"))
        words = [part for each in self._listed("addopts") for part in each.split("=", 1)]
        ignored = [normpath(it) for flag, it in pairwise(words) if flag.startswith("--ignore")]
        wanted = {normpath(it) for each in found for it in each} or {"."}
        return wanted, ignored, self._listed("norecursedirs") or _NOT_ENTERED

    def tests(self, names: Names) -> Iterator[Test]:
        functions = self._listed("python_functions") or ["test"]
        classes = self._listed("python_classes") or ["Test"]

        def within(path: str, owner: str, target: str, depth: int) -> Iterator[Test]:
            is_case = "::" in owner and _is_unit_test(names, owner)
            for name, id_ in members(owner).items():
                symbol = names.nodes[id_].symbol
                if symbol.kind == "class":
                    is_plain = _fits(name, classes) and not names.member(id_, "__init__")
                    is_off = any(
                        names.nodes[each].symbol.signature.endswith("False")
                        for each in names.member(id_, "__test__")
                    )
                    if (is_plain or _is_unit_test(names, id_)) and not is_off and depth < 5:
                        yield from within(path, id_, f"{target}::{name}", depth + 1)
                elif _is_test(symbol, ["test"] if is_case else functions):
                    yield Test(f"{target}::{name}", path, [id_, owner] if depth else [id_])

        def members(owner: str) -> dict[str, str]:
            lineage = reversed(names.lineage(owner)) if "::" in owner else [owner]
            return {name: id_ for each in lineage for name, id_ in held[each].items()}

        held = defaultdict[str, dict[str, str]](dict)
        for id_, (path, symbol) in names.nodes.items():
            if symbol.name:
                held[symbol_id(path, symbol.owner)][symbol.short_name] = id_
        for path in filter(self.is_test_file, names.files):
            yield from within(path, path, path, 0)


def _fits(name: str, patterns: list[str]) -> bool:
    return any(name.startswith(each) or fnmatchcase(name, each) for each in patterns)


def _is_test(symbol: Symbol, patterns: list[str]) -> bool:
    is_function = symbol.kind in ("function", "method") and not symbol.fixture
    return is_function and _fits(symbol.short_name, patterns)


def _is_unit_test(names: Names, class_id: str) -> bool:
    lineage = (names.nodes[each].symbol for each in names.lineage(class_id))
    return any(base.endswith("TestCase") for each in lineage for base in each.bases)


def _options(root: Path, name: str) -> Mapping[str, Any] | None:
    """None if that file does not configure pytest. One that is named for it does, even if empty."""
    if not (root / name).is_file():
        return None
    section, fallback = CONFIG_FILES[name], dict[str, Any]() if "pytest" in name else None
    try:
        text = (root / name).read_text(encoding="utf-8-sig", errors="replace")
        if name.endswith(".toml"):
            tables = tomllib.loads(text)
            found = (tables if "pytest" in name else tables.get("tool", {})).get(section)
            return fallback if found is None else dict(found.get("ini_options", found))
        parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
        parser.read_string(text, name)
    except (OSError, ValueError, TypeError, AttributeError, configparser.Error) as error:
        raise StepError("BAD_CONFIG", f"{name} cannot be read: {error}") from None
    return dict(parser[section]) if parser.has_section(section) else fallback
