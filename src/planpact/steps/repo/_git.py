"""Asking git about a folder, so that neither settings nor the environment change its answers."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from planpact import StepError
from planpact.process_group import search_path
from planpact.steps.file._patch.model import to_bytes, to_text

ABSENT, SYMLINK, SUBMODULE = "000000", "120000", "160000"
"""Modes. That of a file begins with 100."""

_TIMEOUT_S = 120
_SETTINGS = (
    *("core.fsmonitor=false", "safe.bareRepository=explicit", "log.showSignature=false"),
    *("core.useReplaceRefs=false", "diff.autoRefreshIndex=true"),
    *("core.trustctime=true", "core.checkStat=default", "core.ignoreStat=false"),
)
_VARIABLES = {
    **dict.fromkeys(("GIT_LITERAL_PATHSPECS", "GIT_NO_LAZY_FETCH", "GIT_NO_REPLACE_OBJECTS"), "1"),
    **dict.fromkeys(("GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS"), "0"),
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_GRAFT_FILE": os.path.join(os.devnull, "none"),
}
_OF_A_REPOSITORY = {
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_SHALLOW_FILE"),
}


class Tracked(NamedTuple):
    """An entry of git's index."""

    path: str
    mode: str
    id: str
    is_assumed_unchanged: bool
    is_skip_worktree: bool


def is_checkout(folder: Path) -> bool:
    return os.path.isfile(folder / ".git") or os.path.isfile(folder / ".git/HEAD")


class Git:
    def __init__(self, folder: Path, **variables: str) -> None:
        self.folder = folder
        self.top = next(filter(is_checkout, (folder, *folder.parents)), None)
        # In a hook these name the hook's repository, which need not be the folder's own.
        dropped = _OF_A_REPOSITORY if self.top else ()
        inherited = {name: it for name, it in os.environ.items() if name not in dropped}
        self._env = inherited | _VARIABLES | variables

    def run(self, *arguments: str, stdin: str = "", allowed: tuple[int, ...] = (0,)) -> bytes:
        if not (program := shutil.which("git", path=search_path())):
            raise StepError("COMMAND_NOT_FOUND", "git is needed, and is not on PATH")
        settings = (word for each in _SETTINGS for word in ("-c", each))
        try:
            done = subprocess.run(
                [program, *settings, *arguments],
                cwd=self.folder,
                env=self._env,
                input=to_bytes(stdin),
                capture_output=True,
                timeout=_TIMEOUT_S,
            )
        except subprocess.TimeoutExpired:
            raise StepError("GIT_FAILED", f"git {arguments[0]} took over {_TIMEOUT_S} s") from None
        if done.returncode not in allowed:
            said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
            message = f"git {arguments[0]} failed: {said or 'no answer'}"
            if arguments[0] != "config" and self._is_partial():
                message += ". This is a partial clone: clone it without --filter"
            raise StepError("GIT_FAILED", message)
        return done.stdout

    def _is_partial(self) -> bool:
        names = r"^(remote\..*\.promisor|extensions\.partialclone)$"
        return bool(self.run("config", "--get-regexp", names, allowed=(0, 1, 128)))

    def line(self, *arguments: str) -> str:
        return to_text(self.run(*arguments)).removesuffix("\n")

    def fields(self, *arguments: str) -> list[str]:
        """Of a command that is given `-z`."""
        return to_text(self.run(*arguments)).split("\0")[:-1]

    def commit(self, name: str) -> str | None:
        options = "--verify", "--quiet", "--end-of-options"
        found = self.run("rev-parse", *options, f"{name}^{{commit}}", allowed=(0, 1, 128))
        return found.decode().strip() or None

    def tracked(self) -> list[Tracked]:
        found = []
        for each in self.fields("ls-files", "-v", "--stage", "-z"):
            about, _, path = each.partition("\t")
            tag, mode, id_, _ = about.split()
            found.append(Tracked(path, mode, id_, tag.islower(), tag in "Ss"))
        return found

    def submodule(self, path: str, *commits: str) -> "Git | None":
        """None unless it is checked out, and has those commits."""
        inner = Git(self.folder / path)
        return inner if is_checkout(inner.folder) and all(map(inner.commit, commits)) else None
