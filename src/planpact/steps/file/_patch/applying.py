"""Applying a parsed diff to a set of files, with no I/O of its own.

Each file's patch sees what those before it did, with two exceptions, as git lists a commit's files
by name and not in an order that works. A copy is of the file as its commit found it. A rename may
take the name of a file that is itself renamed later in the commit.
"""

import codecs
from collections.abc import Callable, Iterable
from itertools import groupby

from attrs import evolve, frozen

from planpact import StepError
from planpact.steps.file._documents import Change
from planpact.steps.file._patch.hunks import apply_hunks
from planpact.steps.file._patch.model import FilePatch, printable, refusal

_SPARE_SUFFIXES = (".orig", ".old", ".bak", "~", ".new")


@frozen
class File:
    data: bytes
    executable: bool = False
    permissions: int | None = None
    """Carried along unread, so that a renamed file keeps its own."""


@frozen
class Applied:
    """What came of one FilePatch."""

    patch: FilePatch
    path: str
    change: Change
    executable: bool
    offsets: list[int]


@frozen
class Patched:
    files: dict[str, File | None]
    """Each file that ends up different. None is one that is gone."""
    applied: list[Applied]


def apply(patches: Iterable[FilePatch], read: Callable[[str], File | None]) -> Patched:
    """All of the patches, or else StepError.

    `read` gives a file as it is now, or None if there is none, and is called once for a name. Names
    are compared as they are spelt.
    """
    files = _Files(read)
    applied: list[Applied] = []
    for _, commit in groupby(patches, lambda each: each.commit):
        applied += map(files.apply, commit)
        files.end_commit()
    return Patched(files.changed(), applied)


def _exists(name: str, patch: FilePatch) -> StepError:
    return refusal("FILE_EXISTS", "the diff makes this file, but it exists", patch.patch_line, name)


class _Files:
    def __init__(self, read: Callable[[str], File | None]) -> None:
        self._read = read
        self._first: dict[str, File | None] = {}
        self._now: dict[str, File | None] = {}
        self._before_commit: dict[str, File | None] = {}
        self._displaced: dict[str, tuple[File, FilePatch]] = {}

    def changed(self) -> dict[str, File | None]:
        return {name: file for name, file in self._now.items() if file != self._first[name]}

    def _get(self, name: str) -> File | None:
        if name not in self._now:
            self._first[name] = self._now[name] = self._read(name)
        return self._now[name]

    def _set(self, name: str, file: File | None) -> None:
        self._before_commit.setdefault(name, self._get(name))
        self._now[name] = file

    def end_commit(self) -> None:
        if self._displaced:
            name, (_, patch) = next(iter(self._displaced.items()))
            raise _exists(name, patch)
        self._before_commit.clear()

    def apply(self, patch: FilePatch) -> Applied:
        if "" in patch.paths:
            reason = "it names no file; give the file as path"
            raise refusal("PATCH_INVALID", reason, patch.patch_line)
        name, change = self._target(patch)
        source = name if change == "modified" else patch.old or name
        file = File(b"") if change == "created" else self._take(source, patch)
        data, offsets = apply_hunks(file.data, patch.hunks, source)
        executable = file.executable if patch.executable is None else patch.executable
        if change != "deleted":
            if change != "modified" and (there := self._get(name)):
                if change == "created" or name in self._before_commit:
                    raise _exists(name, patch)
                self._displaced[name] = there, patch
            self._set(name, evolve(file, data=data, executable=executable))
        elif data.removeprefix(codecs.BOM_UTF8):
            reason = "it is to be deleted, but has lines that the diff does not show"
            raise refusal("PATCH_MISMATCH", reason, patch.patch_line, name)
        return Applied(patch, name, change, executable, offsets)

    def _take(self, name: str, patch: FilePatch) -> File:
        is_taken_away = patch.change in ("renamed", "deleted")
        if is_taken_away and name in self._displaced:
            return self._displaced.pop(name)[0]
        earlier = self._before_commit.get(name) if patch.change == "copied" else None
        if not (file := earlier or self._get(name)):
            reason = "there is no such file; check path and strip"
            raise refusal("FILE_NOT_FOUND", reason, patch.patch_line, name)
        if is_taken_away:
            self._set(name, None)
        return file

    def _target(self, patch: FilePatch) -> tuple[str, Change]:
        if patch.change != "modified":
            return patch.name, patch.change
        names = [name for name in patch.paths if self._get(name)] or [patch.name]
        spares = {name + suffix for name in names for suffix in _SPARE_SUFFIXES}
        name, *others = (name for name in names if name not in spares)
        if others:
            reason = f"{printable(others[0])!r} exists too; give the one to patch as path"
            raise refusal("PATCH_AMBIGUOUS", reason, patch.patch_line, name)
        if [(hunk.start, hunk.old) for hunk in patch.hunks] == [(0, [])]:
            if not (file := self._get(name)):
                return name, "created"
            if file.data and patch.may_be_new:
                reason = "the diff seems to be of a new or empty file, but this one has lines"
                raise refusal("PATCH_AMBIGUOUS", reason, patch.patch_line, name, 1, 1)
        return name, "modified"
