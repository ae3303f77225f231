"""Reading history. Git is only asked, and told to run nothing that a repository names."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from planpact import StepError
from planpact.process_group import search_path
from planpact.steps._patch_model import printable, to_text

_TIMEOUT_S = 120
_GUARDS = "core.fsmonitor=false", "safe.bareRepository=explicit", "log.showSignature=false"


class Commit(NamedTuple):
    id: str
    subject: str


class Span:
    """`A..B`, `A...B` from where they parted, or `A` alone for all since, uncommitted work too."""

    def __init__(self, root: Path, given: str) -> None:
        self._root = root
        dots = "..." if "..." in given else ".."
        first, is_range, last = given.partition(dots)
        self.base = self._commit(first or ("HEAD" if is_range else ""))
        self.head = self._commit(last or "HEAD")
        self._is_open = not is_range
        if dots == "...":
            self.base = self._git("merge-base", self.base, self.head).decode().strip()

    def paths(self) -> list[str]:
        """That differ, relative to the root. A rename is both of its names."""
        ends = [self.base] if self._is_open else [self.base, self.head]
        options = "--name-only", "--no-renames", "--no-ext-diff", "--relative", "-z"
        listed = self._git("diff", *options, *ends, "--")
        if self._is_open:
            listed += self._git("ls-files", "--others", "--exclude-standard", "-z")
        paths = {printable(each) for each in to_text(listed).split("\0")}
        return sorted(each for each in paths if each and not each.startswith(".planpact/"))

    def commits(self) -> list[Commit]:
        """The oldest first, without merges."""
        options = "--reverse", "--topo-order", "--no-merges", "--encoding=UTF-8", "-z"
        listed = self._git("log", *options, "--format=%H %s", f"{self.base}..{self.head}", "--")
        lines = (each.partition(" ") for each in listed.decode(errors="replace").split("\0"))
        return [Commit(id_, subject) for id_, _, subject in lines if id_]

    def before(self, path: str) -> bytes | None:
        return self._blob(self.base, path)

    def after(self, path: str) -> bytes | None:
        if not self._is_open:
            return self._blob(self.head, path)
        file = self._root / path
        return file.read_bytes() if file.is_file() and not file.is_symlink() else None

    def _blob(self, commit: str, path: str) -> bytes | None:
        entry = self._git("ls-tree", "-z", commit, "--", path).split(b"\t")[0].split()
        is_file = entry and entry[0].startswith(b"100")
        return self._git("cat-file", "blob", entry[2].decode()) if is_file else None

    def _commit(self, name: str) -> str:
        self._git("rev-parse", "--git-dir")
        try:
            found = self._git("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
        except (StepError, ValueError):
            message = f"{name!r} is not a commit; a range is A..B, A...B or A"
            raise StepError("BAD_RANGE", message) from None
        return found.decode().strip()

    def _git(self, *arguments: str) -> bytes:
        if not (program := shutil.which("git", path=search_path())):
            raise StepError("COMMAND_NOT_FOUND", "a range needs git, which is not on PATH")
        guards = (word for each in _GUARDS for word in ("-c", each))
        own = {"GIT_OPTIONAL_LOCKS": "0", "GIT_LITERAL_PATHSPECS": "1", "GIT_NO_LAZY_FETCH": "1"}
        try:
            done = subprocess.run(
                [program, *guards, *arguments],
                cwd=self._root,
                env=os.environ | own,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_TIMEOUT_S,
            )
        except subprocess.TimeoutExpired:
            raise StepError("GIT_FAILED", f"git {arguments[0]} took over {_TIMEOUT_S} s") from None
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise StepError("GIT_FAILED", f"git {arguments[0]} failed: {said or 'no answer'}")
        return done.stdout
