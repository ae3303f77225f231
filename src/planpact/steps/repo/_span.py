"""A range of commits: its ends, its commits and what it changes."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from posixpath import join, normpath
from typing import NamedTuple

from planpact import StepError
from planpact.steps.file._patch.model import printable, to_text
from planpact.steps.repo._differences import FETCH_SUBMODULE, STAGED, Difference, differences
from planpact.steps.repo._git import SUBMODULE, SYMLINK, Git

_DEEPEN = "deepen it with `git fetch --unshallow`, or check out with `fetch-depth: 0`"
_MAX_LINKS = 40


class Commit(NamedTuple):
    id: str
    subject: str


class Span:
    """`A..B`, `A...B` from where they parted, or `A` alone for all since, uncommitted work too."""

    def __init__(self, root: Path, given: str) -> None:
        self._root, self._given = root, given
        asked = "--is-shallow-repository", "--show-cdup"
        is_shallow, _, up = Git(root).line("rev-parse", *asked).partition("\n")
        self._is_shallow = is_shallow == "true"
        self._git = Git(Path(os.path.normpath(root / up)))
        self.dots = "..." if "..." in given else ".." if ".." in given else ""
        first, _, last = given.partition(self.dots or "..")
        self._first = self._commit(first or ("HEAD" if self.dots else ""))
        self.head = self._commit(last or "HEAD")
        self._bases = self._partings() if self.dots == "..." else [self._first]
        self.base = self._bases[0]

    def _commit(self, name: str) -> str:
        if "\0" in name or not (found := self._git.commit(name)):
            advice = f". This clone is shallow: {_DEEPEN}" if self._is_shallow else ""
            message = f"{name!r} is not a commit; a range is A..B, A...B or A{advice}"
            raise StepError("BAD_RANGE", message)
        stem = re.split(r"[~^]|@\{", name)[0]
        places = [f"refs/{each}/{stem}" for each in ("tags", "heads", "remotes")]
        if (
            len(self._git.run("rev-list", "--no-walk", "--ignore-missing", *places, "--").split())
            > 1
        ):
            message = f"{stem!r} names several commits; write it in full, as in refs/heads/{stem}"
            raise StepError("BAD_RANGE", message)
        return found

    def _partings(self) -> list[str]:
        """Branches that have merged each other have several."""
        if self._git.run("rev-list", "-1", f"{self.head}..{self._first}", "--"):
            self._check_whole()  # Otherwise the first end is itself where they parted.
        found = self._git.run("merge-base", "--all", self._first, self.head, allowed=(0, 1))
        if not found:
            raise StepError("BAD_RANGE", f"the ends of {self._given} have no commit in common")
        return found.decode().split()

    def _check_whole(self) -> None:
        """The commits at which a shallow clone ends seem to have no parents."""
        ends = f"{self._first}..{self.head}"
        if self._is_shallow and (cut := self._git.line("rev-list", "--max-parents=0", ends, "--")):
            message = (
                f"{self._given} passes the end of this shallow clone, at {cut[:10]}; {_DEEPEN}"
            )
            raise StepError("SHALLOW_CLONE", message)

    def runs_backwards(self) -> bool:
        """Whether its second end is an ancestor of its first."""
        if not self.dots or self._first == self.head:
            return False
        return not self._git.run("rev-list", "-1", f"{self._first}..{self.head}", "--")

    def commits(self) -> list[Commit]:
        """The oldest first, without merges."""
        self._check_whole()
        options = "--reverse", "--topo-order", "--no-merges", "--encoding=UTF-8", "-z"
        ends = f"{self._first}..{self.head}"
        listed = self._git.run("log", *options, "--format=%H %s", ends, "--")
        lines = (each.partition(" ") for each in listed.decode(errors="replace").split("\0"))
        return [Commit(id_, subject) for id_, _, subject in lines if id_]

    def changes(self) -> dict[str, Difference]:
        """By their paths from the root, which begin with `../` for those outside it."""
        return self._up_to([self.head if self.dots else None])

    def touched(self) -> dict[str, Difference]:
        """Also what is committed or staged, though the working tree takes it back."""
        return self._up_to([self.head] if self.dots else [self.head, STAGED, None])

    def _up_to(self, ends: Iterable[str | None]) -> dict[str, Difference]:
        found: dict[str, Difference] = {}
        for base, end in ((base, end) for end in ends for base in self._bases):
            for each in differences(self._git, base, end):
                path = printable(os.path.relpath(each.file, self._root))
                if path not in found or each.is_opaque:
                    found[path] = each
        if self._root != self._git.folder and all(each.startswith("../") for each in found):
            self._check_tracked()
        return dict(sorted(found.items()))

    def _check_tracked(self) -> None:
        inside = self._root.relative_to(self._git.folder).as_posix()
        if not self._git.run("ls-tree", self.head, "--", f"{inside}/"):
            message = (
                f"{self._given} is a range of the repository in {self._git.folder}, which tracks"
                f" nothing in {inside}; commit that folder, or make it a repository"
            )
            raise StepError("BAD_RANGE", printable(message))

    def before(self, path: str) -> bytes | None:
        """A file as the range found it, through the symlinks and submodules of that time."""
        wanted = normpath(os.path.relpath(self._root / path, self._git.folder))
        for _ in range(_MAX_LINKS):
            if wanted.startswith(("/", "../")):
                return None
            found = _look_up(self._git, self.base, wanted.split("/"))
            if not isinstance(found, str):
                return found
            wanted = normpath(os.path.relpath(self._git.folder / found, self._git.folder))
        raise StepError("BAD_POLICY", f"{path!r} led through more than {_MAX_LINKS} symlinks")


def _look_up(git: Git, commit: str, parts: list[str]) -> bytes | str | None:
    """A file's contents; or, where a symlink is on the way, the path that it leads to."""
    for count in range(1, len(parts) + 1):
        here, rest = "/".join(parts[:count]), parts[count:]
        if not (entry := git.line("ls-tree", commit, "--", here).partition("\t")[0]):
            break
        mode, kind, id_ = entry.split()
        if mode == SYMLINK:
            target = to_text(git.run("cat-file", "blob", id_))
            return join(git.folder, *parts[: count - 1], target, *rest)
        if mode == SUBMODULE:
            if not (inner := git.submodule(here, id_)):
                message = f"the submodule {here} lacks its commit {id_[:10]}; {FETCH_SUBMODULE}"
                raise StepError("GIT_FAILED", printable(message))
            return _look_up(inner, id_, rest)
        if kind == "blob" and not rest:
            return git.run("cat-file", "blob", id_)
    return None
