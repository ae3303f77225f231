"""From files, symbols or a range of commits to the symbols that changed."""

import os
from typing import NamedTuple

from planpact import StepError
from planpact.steps._repo.documents import Change, ChangeKind, Skipped
from planpact.steps._repo.extracting import Unreadable, contents_of
from planpact.steps._repo.facts import FileFacts, symbol_id
from planpact.steps._repo.finding import named, required
from planpact.steps._repo.git import Span
from planpact.steps._repo.graph import Graph
from planpact.steps._repo.index import View
from planpact.steps._workspace import Workspace


class Changes(NamedTuple):
    files: list[str]
    symbols: dict[str, ChangeKind]
    graph: Graph
    """Of the files as they are now, with what was removed put back so that its users show."""
    skipped: list[Skipped]

    @property
    def removed(self) -> list[str]:
        return [id_ for id_, change in self.symbols.items() if change == "removed"]


def changes_of(view: View, workspace: Workspace, payload: Change) -> Changes:
    if payload.range is not None:
        return _in_range(view, Span(view.root, payload.range))
    files, symbols = set[str](), list[str]()
    for given in payload.changed:
        if "::" in given or not os.path.lexists(real := workspace.resolve(given)):
            if "::" not in given and (os.sep in given or given.endswith(".py")):
                message = f"{given!r} does not exist; for a deleted file, give a range"
                raise StepError("FILE_NOT_FOUND", message, context={"path": given})
            found = required(view, given)
        else:
            path = workspace.name_of(real)
            inside = f"{path}/".removeprefix("./")
            found = [it for it, at in view.graph.nodes.items() if f"{at.path}/".startswith(inside)]
            found = found or named(view, given)
            files |= set() if real.is_dir() else {path}
        symbols += found
        files.update(view.graph.nodes[each].path for each in found)
    modified: dict[str, ChangeKind] = dict.fromkeys(sorted(symbols), "modified")
    return Changes(sorted(files), modified, view.graph, view.skipped)


def _in_range(view: View, span: Span) -> Changes:
    paths, files, skipped = span.paths(), dict(view.files), list(view.skipped)
    symbols: dict[str, ChangeKind] = {}
    for path in (each for each in paths if each.endswith(".py")):
        old_facts, old = _contents(span.before(path), path, [])
        new_facts, new = _contents(span.after(path), path, skipped)
        for name in old.keys() | new.keys():
            if old.get(name) != new.get(name):
                symbols[symbol_id(path, name)] = (
                    "added" if name not in old else "modified" if name in new else "removed"
                )
        for facts in filter(None, (new_facts, old_facts)):
            files[path] = _with_missing(files.get(path), facts)
    graph = view.graph if files == view.files else Graph(files)
    unique = {each["path"]: each for each in skipped}
    return Changes(paths, dict(sorted(symbols.items())), graph, list(unique.values()))


def _contents(
    source: bytes | None, path: str, skipped: list[Skipped]
) -> tuple[FileFacts | None, dict[str, str]]:
    try:
        if source is not None:
            facts, code = contents_of(source)
            return facts, {"": ""} | code
    except Unreadable as error:
        skipped.append({"path": path, "line": error.line, "reason": error.reason})
    return None, {}


def _with_missing(now: FileFacts | None, then: FileFacts) -> FileFacts:
    if now is None:
        return then
    known = {each.name for each in now.symbols}
    missing = [each for each in then.symbols if each.name not in known]
    return now._replace(symbols=now.symbols + missing, imports=then.imports | now.imports)
