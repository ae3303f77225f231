"""The paths that a glob matches: `fnmatch` for each name, with `**` and braces around it."""

import errno
import os
import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from planpact import StepError
from planpact.documents.problems import shorten
from planpact.steps._shared.workspace import Workspace

GoOn = Callable[[], object]

_MAX_CHARACTERS, _MAX_ALTERNATIVES = 4096, 1000
_BRACES = re.compile(r"\{([^{},]*,[^{}]*)\}")
_WILD = re.compile(r"[*?\[]")
_CLASSES = {
    "[:alnum:]": "a-zA-Z0-9",
    "[:alpha:]": "a-zA-Z",
    "[:digit:]": "0-9",
    "[:lower:]": "a-z",
    "[:space:]": " \t-\r",
    "[:upper:]": "A-Z",
    "[:xdigit:]": "0-9a-fA-F",
}
_OF_OTHER_GLOBS = {
    re.compile(r"\A/*\Z|(\A|/)\.\.?/*\Z"): "it names nothing in a folder; end it with * or a name",
    re.compile(r"\\"): "write / between folders, and [*] for a * that is part of a name",
    re.compile(r"\A!|[!@+]\(.*\)"): "it cannot negate or group; write {a,b} for either",
    re.compile(r"\||[,;] ?\*\."): "write {a,b} for either",
    re.compile(r"\{[^{}]*, |\.\{\w+\}"): "braces hold two or more choices, with no spaces",
    re.compile(r"\{-?\w+\.\.-?\w+"): "braces hold no range; write [1-3] or {1,2,3}",
    re.compile(r"\[:[a-z]+:\]"): "it has an unknown class of characters",
    re.compile(r"\A\^|\$\Z"): "it is a glob, and not a regular expression",
}


def is_pattern(workspace: Workspace, path: str) -> bool:
    """A name that exists is only that name. So is one with nothing but brackets, as `[id].tsx`."""
    is_wild = "*" in path or "?" in path or _BRACES.search(path)
    return bool(is_wild) and not os.path.lexists(workspace.resolve(path, follow=False))


def refuse_pattern(workspace: Workspace, path: str, go_on: GoOn) -> None:
    """For an action that takes one path, and would find nothing where a glob finds something."""
    if is_pattern(workspace, path):
        try:
            first = next(matches(workspace, ".", path, False, go_on), None)
        except (FileNotFoundError, NotADirectoryError):
            return
        if first:
            message = (
                f"{path!r} does not exist, and this action takes no pattern. As one it matches"
                f" {workspace.name_of(first)!r}: give it to file.list, and use for_each"
            )
            raise StepError("BAD_PATTERN", message, context={"path": path})


def check_understood(pattern: str) -> None:
    """For one that matched nothing, which may be as it is written for another tool."""
    outside_classes = re.sub(r"\[(?!:)[^]\[]+\]", "_", _for_fnmatch(pattern))
    for syntax, advice in _OF_OTHER_GLOBS.items():
        if syntax.search(outside_classes):
            raise _bad(pattern, f"matches nothing: {advice}")


def matches(
    workspace: Workspace, folder: str, pattern: str, at_any_depth: bool, go_on: GoOn
) -> Iterator[Path]:
    """In no order, and some perhaps twice. `at_any_depth` is for a pattern of one name.

    Raises FileNotFoundError if it begins with a folder that does not exist.
    """
    absent, is_anywhere = "", False
    for each in _alternatives(pattern):
        parts = each.rstrip("/").split("/")
        parts = ["**", *parts] if at_any_depth and len(parts) == 1 and each else parts
        fixed = next((at for at, it in enumerate(parts) if _WILD.search(it)), len(parts) - 1)
        start = os.path.join(folder, "".join(f"{it}/" for it in parts[:fixed]))
        if not (rest := [it for it in parts[fixed:] if it not in ("", ".")]):
            continue
        if ".." in rest:
            raise _bad(pattern, "can have .. only among the plain folders that it begins with")
        if (top := workspace.resolve(start)).is_dir():
            is_anywhere = True
            yield from _walk(top, rest, each.endswith("/"), go_on)
        else:
            absent = absent or os.path.normpath(start)
    if absent and not is_anywhere:
        raise FileNotFoundError(errno.ENOENT, f"there is no folder {absent!r}")


def _alternatives(pattern: str) -> list[str]:
    """The pattern as it is written is the last, as a name can have braces."""
    if len(pattern) > _MAX_CHARACTERS:
        raise _bad(pattern, f"has {len(pattern)} characters, over the limit of {_MAX_CHARACTERS}")
    found, waiting = list[str](), {pattern}
    while waiting:
        if braces := _BRACES.search(text := waiting.pop()):
            head, tail = text[: braces.start()], text[braces.end() :]
            waiting |= {head + each + tail for each in braces[1].split(",")}
        else:
            found.append(text)
        if len(found) + len(waiting) > _MAX_ALTERNATIVES:
            raise _bad(pattern, f"has more alternatives than the limit of {_MAX_ALTERNATIVES}")
    return list(dict.fromkeys([*sorted(found), pattern]))


def _walk(top: Path, parts: list[str], only_folders: bool, go_on: GoOn) -> Iterator[Path]:
    """Each folder is entered once, with the parts that may come next. No symlink is followed."""
    globs, end = [_for_fnmatch(each) for each in parts], len(parts)

    def past_stars(places: set[int]) -> set[int]:
        for at in range(end - 1):
            places |= {at + 1} if at in places and parts[at] == "**" else set()
        return places

    waiting = [(top, past_stars({0}))]
    while waiting:
        go_on()
        folder, places = waiting.pop()
        for entry in list(os.scandir(folder)):
            name, is_folder = entry.name, entry.is_dir(follow_symlinks=False)
            after = {at + 1 for at in places if name == parts[at] or fnmatchcase(name, globs[at])}
            if end in after and (is_folder or not only_folders):
                yield folder / name
            if is_folder and (after := after - {end} | {at for at in places if parts[at] == "**"}):
                waiting.append((folder / name, past_stars(after)))


def _for_fnmatch(glob: str) -> str:
    for name, characters in _CLASSES.items():
        glob = glob.replace(name, characters)
    return re.sub(r"\[\^(?!\])", "[!", glob)


def _bad(pattern: str, reason: str) -> StepError:
    return StepError("BAD_PATTERN", f"the pattern {shorten(pattern, 200)!r} {reason}")
