"""Child plans that are named by path."""

import os
from pathlib import Path

from planpact.documents.reading import Document, read_file
from planpact.exceptions import UsageError
from planpact.plans.loading import as_plan

# Opening any other file, such as the store, could drop this process's locks on it.
_SUFFIXES = (".json", ".yaml", ".yml")
_MAX_SMALL_BYTES = 2048


class NotAvailable(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class PlanFiles:
    """With no workspace, no path is allowed."""

    def __init__(self, workspace: str | os.PathLike[str] | None) -> None:
        self.root = None if workspace is None else Path(os.path.realpath(workspace))
        if self.root and not self.root.is_dir():
            raise UsageError(f"the workspace {self.root} is not a folder")

    def is_large(self, given: str) -> bool:
        """Whether reading it may take over 10 ms or so."""
        try:
            return self.root is not None and os.path.getsize(self.root / given) > _MAX_SMALL_BYTES
        except (OSError, ValueError):  # Reading it says what is wrong.
            return False

    def read(self, given: str) -> Document:
        """Raises NotAvailable or InvalidDocument."""
        if self.root is None:
            message = f"{given!r} cannot be read: the executor was given no workspace"
            raise NotAvailable("PATH_NOT_ALLOWED", message)
        real = Path("/" if "\0" in given else os.path.realpath(self.root / given))
        # At a symlink loop `realpath` gives up, and leaves the links after it unresolved.
        if not real.is_relative_to(self.root) or os.path.realpath(real) != str(real):
            raise NotAvailable("PATH_NOT_ALLOWED", f"{given!r} is outside the workspace")
        if real.suffix.lower() not in _SUFFIXES:
            raise NotAvailable("PATH_NOT_ALLOWED", f"{given!r} is not a .json, .yaml or .yml file")
        if not os.path.isfile(real):
            raise NotAvailable("FILE_NOT_FOUND", f"{given!r} is not a file in the workspace")
        return as_plan(read_file(real, name=given))
