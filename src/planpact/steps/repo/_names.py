"""What a use refers to: through imports, aliases, re-exports and inheritance."""

import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from posixpath import basename, dirname, join
from typing import NamedTuple

from planpact.forking import cached_property
from planpact.steps.repo._facts import FileFacts, Symbol, symbol_id

_SOURCE_FOLDERS = ("src", "lib")


class Node(NamedTuple):
    path: str
    symbol: Symbol


class Meaning(NamedTuple):
    """Of a use."""

    certain: tuple[str, ...] = ()
    possible: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()
    """Read from a value of unknown class, so each may be any member with that name."""


class Names:
    """A module is known by its file's path, and a package with no `__init__.py` by its folder's."""

    def __init__(self, files: Mapping[str, FileFacts]) -> None:
        self.files = files
        self.nodes = {
            symbol_id(path, each.name): Node(path, each)
            for path, facts in files.items()
            for each in facts.symbols
        }
        self._folders = {it for path in files for it in folders_above(path)}
        self._members: dict[tuple[str, str], list[str]] = {}
        self._lineages: dict[str, list[str]] = {}
        self._modules: dict[tuple[str, str], list[str]] = {}
        self._meanings: dict[tuple[str, str], Meaning] = {}

    def base_of(self, path: str) -> str:
        """The folder that must be on `sys.path` for a file to be imported."""
        folders = list(folders_above(path))
        if source := next((it for it in folders if it in self._source_folders), None):
            return source
        packages = [each for each in folders if join(each, "__init__.py") in self.files]
        return dirname(packages[-1]) if packages and packages[-1] else dirname(path)

    def module_name(self, path: str) -> str:
        name = path.removeprefix(f"{self.base_of(path)}/").removesuffix(".py")
        return name.replace("/", ".").removesuffix(".__init__")

    @cached_property
    def _source_folders(self) -> set[str]:
        named = (each for each in self._folders if basename(each) in _SOURCE_FOLDERS)
        return {
            it for it in named if not self._is_package(it) and not self._is_package(dirname(it))
        }

    def _is_package(self, folder: str) -> bool:
        return join(folder, "__init__.py") in self.files

    @cached_property
    def _roots(self) -> list[str]:
        inits = (each for each in self.files if basename(each) == "__init__.py")
        return sorted({"", *self._source_folders, *map(self.base_of, inits)})

    def _module_at(self, stem: str) -> str | None:
        found = (each for each in (join(stem, "__init__.py"), f"{stem}.py") if each in self.files)
        return next(found, f"{stem}/" if stem in self._folders else None)

    def loaded(self, path: str, name: str) -> list[str]:
        """The packages on the way to a module that `path` imports, and last the module."""
        key = dirname(path), name
        if key not in self._modules:
            self._modules[key] = next(filter(None, self._ways(path, name)), [])
        return self._modules[key]

    def _ways(self, path: str, name: str) -> Iterator[list[str]]:
        parts = [each for each in name.split(".") if each]
        if level := len(name) - len(name.lstrip(".")):
            roots = list(folders_above(path))[level - 1 : level]
            first = 0
        elif parts and parts[0] not in sys.stdlib_module_names:
            # pytest and a script put their own folder first. Of the rest, the nearest wins.
            known = {*self._roots, *(it for it in folders_above(path) if not self._is_package(it))}
            above = set(folders_above(path))
            roots = sorted(
                known, key=lambda it: (-len(above & {*folders_above(join(it, "_"))}), it)
            )
            first = 1
        else:
            return
        ways = [
            [self._module_at(join(root, *parts[:n])) for n in range(first, len(parts) + 1)]
            for root in roots
        ]
        for way in sorted(filter(all, ways), key=lambda it: str(it[-1]).endswith("/")):
            yield list(filter(None, way))

    def member(self, owner: str, name: str) -> list[str]:
        """Of a module or a class. A variable that renames something comes with what it renames."""
        key = owner, name
        if key not in self._members:
            self._members[key] = []  # Modules can import a name from each other.
            found = self._in_class(owner, name) if "::" in owner else self._in_module(owner, name)
            self._members[key] = found
            renamed = [each for it in found for each in self._renamed_by(it)]
            self._members[key] = list(dict.fromkeys([*found, *renamed]))
        return self._members[key]

    def _renamed_by(self, id_: str) -> Iterator[str]:
        if (node := self.nodes.get(id_)) and node.symbol.kind == "variable":
            for each in node.symbol.bases:
                yield from self._follow([node.path], each[1:])[0]

    def _in_module(self, module: str, name: str) -> list[str]:
        found = [own] if (own := symbol_id(module, name)) in self.nodes else []
        is_package = basename(module) in ("", "__init__.py")
        inner = self._module_at(join(dirname(module), name)) if is_package else None
        if facts := self.files.get(module):
            for target in facts.imports.get(name, ()):
                found += self._imported(module, target)[0]
            for star in facts.stars if not found else ():
                for source in self.loaded(module, star)[-1:]:
                    found += self.member(source, name) if self._exports(source, name) else []
        return found or ([inner] if inner else [])

    def _exports(self, module: str, name: str) -> bool:
        listed = self.files[module].exported if module in self.files else []
        return not name.startswith("_") if listed is None else name in listed

    def _in_class(self, owner: str, name: str, skip: int = 0) -> list[str]:
        candidates = (f"{each}.{name}" for each in self.lineage(owner)[skip:])
        return [each for each in candidates if each in self.nodes][:1]

    def bases(self, class_id: str) -> list[str]:
        path, symbol = self.nodes[class_id]
        found = (it for each in symbol.bases for it in self._follow([path], each[1:])[0])
        return [each for each in found if self.is_class(each) and each != class_id]

    def lineage(self, class_id: str) -> list[str]:
        """Itself and its ancestors in the repository, a shared one after all its heirs."""
        if class_id not in self._lineages:
            self._lineages[class_id] = [class_id]
            found = [class_id, *(it for each in self.bases(class_id) for it in self.lineage(each))]
            self._lineages[class_id] = list(dict.fromkeys(reversed(found)))[::-1]
        return self._lineages[class_id]

    @cached_property
    def heirs(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for each in filter(self.is_class, self.nodes):
            for ancestor in self.lineage(each)[1:]:
                found[ancestor].append(each)
        return dict(found)

    def is_class(self, id_: str) -> bool:
        return id_ in self.nodes and self.nodes[id_].symbol.kind == "class"

    def _imported(self, path: str, target: str) -> tuple[list[str], list[str], list[str]]:
        module, _, names = target.partition(":")
        return self._follow(self.loaded(path, module)[-1:], names)

    def _follow(self, start: list[str], names: str) -> tuple[list[str], list[str], list[str]]:
        """Where the dots end, the symbols passed on the way, and the names left over."""
        parts = [each for each in names.split(".") if each]
        here, passed = start, list[str]()
        for number, name in enumerate(parts):
            passed += (each for each in here if "::" in each)
            owners = [each for each in here if "::" not in each or self.is_class(each)]
            if not (here := [it for each in owners for it in self.member(each, name)]):
                return [], passed, parts[number:] if passed else []
        return here, passed, []

    def meaning(self, path: str, use: str) -> Meaning:
        key = path, use
        if (known := self._meanings.get(key)) is None:
            known = self._meanings[key] = self._meaning(path, use[0], use[1:])
        return known

    def _meaning(self, path: str, kind: str, text: str) -> Meaning:
        if kind == "m":
            return Meaning(tuple(self.loaded(path, text)))
        if kind == "t":
            return Meaning(possible=tuple(self.dotted(path, text)))
        if kind in "gi":
            ends, passed, rest = (
                self._follow([path], text) if kind == "g" else self._imported(path, text)
            )
            return Meaning((*passed, *ends), (), tuple(rest))
        subject, _, attributes = text.partition("|")
        first, *rest = attributes.split(".")
        if kind == "v":
            made = self.meaning(path, subject) if subject else Meaning()
            classes = filter(self.is_class, () if made.attributes else made.certain[-1:])
            own = [it for each in classes for it in self.member(each, first)]
            return Meaning(tuple(own), (), (first, *rest))
        if not self.is_class(owner := symbol_id(path, subject)):
            return Meaning(attributes=(first, *rest))
        if kind == "u":
            # With several bases, what comes next depends on the heir.
            heirs = ((it, self.lineage(it).index(owner) + 1) for it in self.heirs.get(owner, ()))
            others = [it for heir, skip in heirs for it in self._in_class(heir, first, skip)]
            own = self._in_class(owner, first, skip=1)
        else:
            others = [it for heir in self.heirs.get(owner, ()) for it in self.member(heir, first)]
            own = self.member(owner, first)
        return Meaning(tuple(own), tuple(dict.fromkeys(others)), tuple(rest))

    def dotted(self, path: str, text: str) -> list[str]:
        """What `package.module.name` is, seen from `path`."""
        parts = text.replace(":", ".").split(".")
        cut = 0
        while cut < len(parts) and self.loaded(path, ".".join(parts[: cut + 1])):
            cut += 1
        module = self.loaded(path, ".".join(parts[:cut]))[-1:] if cut else []
        return self._follow(module, ".".join(parts[cut:]))[0]


def folders_above(path: str) -> Iterator[str]:
    """The nearest first, and last the root, whose name is empty."""
    while path:
        yield (path := path.rpartition("/")[0])
