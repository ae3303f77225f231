"""Copies of a repository, to try a patch on."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from planpact import StepContext, StepError
from planpact.steps._shared import disk
from planpact.steps._shared.workspace import Workspace
from planpact.steps.file._patch.applying import File, apply
from planpact.steps.file._patch.model import FilePatch
from planpact.steps.repo._walking import is_foreign

_LEFT_OUT = {".git", ".hg", ".planpact", ".tox", ".nox"}
_MAX_PATCHED_BYTES = 2**26


def copy(source: Workspace, target: Path, max_bytes: int, step: StepContext) -> Workspace:
    """With what git ignores, which tests may need, but no history, environment or cache."""
    waiting, room = [source.root], max_bytes
    while waiting:
        folder = waiting.pop()
        (made := target / folder.relative_to(source.root)).mkdir(parents=True)
        for path in folder.iterdir():
            disk.go_on(step)
            if path.name in _LEFT_OUT or path in source.hidden or target.is_relative_to(path):
                continue
            if path.is_symlink():  # One that leads back to the original must lead to the copy.
                real = Path(os.path.realpath(path))
                inside = real.is_relative_to(source.root)
                (made / path.name).symlink_to(os.path.relpath(real, folder) if inside else real)
            elif path.is_dir():
                waiting += [] if is_foreign(str(path)) else [path]
            elif path.is_file() and not _is_open_database(path):
                if (room := room - path.stat().st_size) < 0:
                    limit = disk.describe_size(max_bytes)
                    size = f"at least {max_bytes - room} bytes"
                    message = f"the repository is {size}, larger than max_copy_bytes, {limit}"
                    raise StepError("FILE_TOO_LARGE", message)
                shutil.copy2(path, made)
    return Workspace(target)


def _is_open_database(path: Path) -> bool:
    """Closing it would drop this process's locks on it, and it may be the store."""
    return os.path.exists(f"{str(path).removesuffix('-shm').removesuffix('-wal')}-shm")


def patch(place: Workspace, patches: Sequence[FilePatch], step: StepContext) -> list[str]:
    """Returns the files that now differ."""

    def read(name: str) -> File | None:
        if not (path := place.resolve(name)).is_file():
            return None
        return File(disk.read(path, name, _MAX_PATCHED_BYTES, step), os.access(path, os.X_OK))

    files = apply(patches, read).files
    for name, file in files.items():
        with disk.explained(name):
            (path := place.resolve(name)).unlink(missing_ok=True)
            if file:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(file.data)
                path.chmod(0o755 if file.executable else 0o644)
    return sorted(files)
