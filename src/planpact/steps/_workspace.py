"""The folder that a plan may touch."""

import os
from collections.abc import Iterable
from pathlib import Path

from planpact import StepError, UsageError

# Whoever can write these can run code, or widen what the next run is allowed.
_PROTECTED_NAMES = {".git", ".planpact", "planpact.toml"}
_SETTINGS = "pyproject.toml"


class Workspace:
    """Paths are judged by where they really lead, through every symlink and `..`."""

    def __init__(
        self, root: str | os.PathLike[str], protected: Iterable[str | os.PathLike[str]] = ()
    ) -> None:
        self.root = Path(os.path.realpath(root))
        if not self.root.is_dir():
            raise UsageError(f"the workspace {root} is not a folder")
        self._protected = [
            Path(os.path.abspath(each)) for each in (*protected, self.root / _SETTINGS)
        ]

    def resolve(self, given: str, *, follow: bool = True) -> Path:
        """Where `given` leads. Without `follow`, a last component that is a symlink stays one."""
        if "\0" in given:
            raise _not_allowed(given, "holds a null character")
        path = self.root / given
        if follow or path.name == "..":
            real = Path(os.path.realpath(path))
        else:
            real = Path(os.path.realpath(path.parent), path.name)
        # At a symlink loop `realpath` gives up, and leaves the links after it unresolved.
        settled = real if follow else real.parent
        if not real.is_relative_to(self.root) or Path(os.path.realpath(settled)) != settled:
            raise _not_allowed(given, "is outside the workspace")
        return real

    def resolve_to_change(self, given: str, *, follow: bool = True) -> Path:
        real = self.resolve(given, follow=follow)
        if self._is_protected(real) or self._is_protected(
            Path(os.path.normpath(self.root / given))
        ):
            raise _not_allowed(given, "is protected: plans cannot change it")
        return real

    def resolve_to_take_away(self, given: str) -> Path:
        """For a move or a removal, which reaches everything under the path."""
        real = self.resolve_to_change(given, follow=False)
        if real == self.root:
            raise _not_allowed(given, "is the workspace itself")
        # A link on the way to a protected file counts too: without it, the path leads elsewhere.
        on_the_way = {
            Path(os.path.realpath(step.parent), step.name)
            for each in self._protected
            for step in (each, *each.parents)
        }
        if real in on_the_way or any(map(self._is_protected, tree(real))):
            raise _not_allowed(given, "holds protected files")
        return real

    def name_of(self, path: Path) -> str:
        """Relative to the workspace. A byte that is not UTF-8 is spelt as an escape."""
        relative = path.relative_to(self.root).as_posix()
        return os.fsencode(relative).decode(errors="backslashreplace")

    def _is_protected(self, path: Path) -> bool:
        """Case is ignored, as some file systems ignore it."""
        if path.is_relative_to(self.root):
            parts = {part.lower() for part in path.relative_to(self.root).parts}
            if parts & _PROTECTED_NAMES:
                return True
        folded = Path(str(path).lower())
        return any(
            folded.is_relative_to(os.fspath(place).lower())
            for each in (*self._protected, *(self.root / name for name in _PROTECTED_NAMES))
            for place in (each, os.path.realpath(each))
        )


def tree(top: Path) -> Iterable[Path]:
    """Everything under a folder, parents first and in order of name. Symlinks are not followed."""
    waiting = [top]
    while waiting:
        path = waiting.pop()
        if path != top:
            yield path
        if path.is_dir() and not path.is_symlink():
            waiting += sorted(path.iterdir(), reverse=True)


def _not_allowed(given: str, reason: str) -> StepError:
    return StepError("PATH_NOT_ALLOWED", f"{given!r} {reason}", context={"path": given})
