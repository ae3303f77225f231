"""The paths that differ between two states of a repository, those in its submodules too."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from planpact.steps.repo._git import ABSENT, SUBMODULE, SYMLINK, Git, Tracked, is_checkout

# With `--raw`, git compares ids and modes, so no attribute or diff driver has a say.
_OPTIONS = (
    *("--raw", "-z", "--no-abbrev", "--no-renames", "--no-relative", "--no-color"),
    *("--no-ext-diff", "--no-textconv", "--ignore-submodules=none", f"-O{os.devnull}"),
)
STAGED = "--cached"
FETCH_SUBMODULE = "run `git submodule update --init --recursive`, and fetch its whole history"


class Version(NamedTuple):
    mode: str
    id: str | None = None
    """None if it is what the working tree has."""


class Difference(NamedTuple):
    git: Git
    """At the top of the repository or submodule that has it."""
    name: str
    old: Version
    new: Version
    is_opaque: bool = False
    """It is a submodule, and what changed in it cannot be listed."""

    @property
    def file(self) -> Path:
        return self.git.folder / self.name

    def involves(self, mode: str) -> bool:
        return mode in (self.old.mode, self.new.mode)

    def read(self, version: Version) -> bytes | None:
        """None unless it is a regular file."""
        if not version.mode.startswith("100"):
            return None
        return (
            self.git.run("cat-file", "blob", version.id) if version.id else self.file.read_bytes()
        )


def differences(git: Git, old: str | None, new: str | None) -> Iterator[Difference]:
    """From a commit or from nothing; to a commit, to `STAGED`, or to the working tree.

    A rename is both of its names.
    """
    old = old or git.line("hash-object", "-t", "tree", os.devnull)
    for each in _compared(git, old, new) if new else _in_working_tree(git, old):
        if not each.involves(SUBMODULE):
            yield each
        elif (inside := _inside(each)) is None:
            yield each._replace(is_opaque=True)
        elif inside or each.old != _checked_out(each):
            yield from (each, *inside)


def _inside(submodule: Difference) -> list[Difference] | None:
    old, new = (it.id if it.mode == SUBMODULE else None for it in (submodule.old, submodule.new))
    inner = submodule.git.submodule(submodule.name, *filter(None, (old, new)))
    if inner is None or submodule.new.mode != SUBMODULE:
        return None
    return list(differences(inner, old, new))


def _checked_out(submodule: Difference) -> Version:
    return Version(SUBMODULE, submodule.new.id or Git(submodule.file).commit("HEAD"))


def _compared(git: Git, *ends: str) -> Iterator[Difference]:
    fields = git.fields("diff", *_OPTIONS, *ends, "--")
    for about, name in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old_id, new_id, _ = about.removeprefix(":").split()
        new = Version(new_mode, new_id if new_id.strip("0") else None)
        yield Difference(git, name, Version(old_mode, old_id), new)


def _in_working_tree(git: Git, old: str) -> list[Difference]:
    """With every submodule that is checked out, as git's own look into one obeys its settings."""
    tracked, found = git.tracked(), {each.name: each for each in _compared(git, old)}
    untracked = git.fields("ls-files", "--others", "--exclude-standard", "-z")
    more = {
        each.removesuffix("/"): Version(ABSENT)
        for each in untracked
        if ".planpact" not in each.split("/")
    }
    more |= {each.name: each.old for each in _unwatched(git, tracked)}
    submodules = (each for each in tracked if each.mode == SUBMODULE and git.submodule(each.path))
    more |= {each.path: Version(SUBMODULE, each.id) for each in submodules}
    for name, was in more.items():
        before = found[name].old if name in found else was
        found[name] = Difference(git, name, before, Version(_mode_of(git.folder / name)))
    return list(found.values())


def _unwatched(git: Git, tracked: list[Tracked]) -> list[Difference]:
    """The changes to files that git is told not to look at. A sparse checkout's gaps are none."""
    entries = "".join(
        f"{it.mode} {it.id}\t{it.path}\0"
        for it in tracked
        if (
            os.path.lexists(git.folder / it.path)
            if it.is_skip_worktree
            else it.is_assumed_unchanged
        )
    )
    if not entries:
        return []
    with tempfile.TemporaryDirectory(prefix="planpact-") as folder:
        afresh = Git(git.folder, GIT_INDEX_FILE=os.path.join(folder, "index"))
        afresh.run("update-index", "--no-split-index", "-z", "--index-info", stdin=entries)
        return list(_compared(afresh))


def _mode_of(path: Path) -> str:
    if path.is_symlink():
        return SYMLINK
    if is_checkout(path):
        return SUBMODULE
    return "100644" if path.is_file() else ABSENT
