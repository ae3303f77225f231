"""Whether a change touches what a policy's patterns name."""

from collections.abc import Mapping
from fnmatch import fnmatchcase

from pathspec import GitIgnoreSpec

from planpact.steps.repo._differences import Difference
from planpact.steps.repo._git import SUBMODULE, SYMLINK


class Sensitive:
    """Patterns as in `.gitignore`. Raises ValueError for one that is malformed."""

    def __init__(self, patterns: list[str]) -> None:
        self._patterns = [each[1:] if each.startswith("./") else each for each in patterns]
        self._spec = GitIgnoreSpec.from_lines(self._patterns)

    def first_in(self, changes: Mapping[str, Difference]) -> str | None:
        return next((path for path, each in changes.items() if self._names(path, each)), None)

    def first_hidden_in(self, changes: Mapping[str, Difference]) -> str | None:
        """A submodule that cannot be looked into, and in which a pattern could match."""
        opaque = (path for path, each in changes.items() if each.is_opaque)
        return next((it for it in opaque if self._leads_into(it, at_any_depth=True)), None)

    def _names(self, path: str, difference: Difference) -> bool:
        """To git a submodule and a symlink are files, but either can stand where a folder would."""
        name = path.replace("\n", "\r")  # The library's `**` stops at a line feed.
        is_link = difference.involves(SYMLINK)
        return (
            self._spec.match_file(name)
            or ((is_link or difference.involves(SUBMODULE)) and self._spec.match_file(f"{name}/"))
            or (is_link and self._leads_into(path, at_any_depth=False))
        )

    def _leads_into(self, folder: str, *, at_any_depth: bool) -> bool:
        for pattern in (each.rstrip("/ ") for each in self._patterns if each[0] not in "!#"):
            parts = pattern.lstrip("/").split("/") if "/" in pattern else ["**", pattern]
            for name, part in zip(folder.split("/"), parts, strict=False):
                if part == "**" or not fnmatchcase(name, part.replace("[^", "[!")):
                    if part == "**" and at_any_depth:
                        return True
                    break
            else:
                return True
        return False
