"""The `file.*` actions, confined to a workspace."""

import codecs
import hashlib
import os
import shutil
import stat
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from attrs import asdict, frozen

from planpact import Actions, StepContext, StepError
from planpact.steps import _disk as disk
from planpact.steps import _file_documents as documents
from planpact.steps._options import check_counts
from planpact.steps._patch import Patcher
from planpact.steps._restoring import (
    ABSENT,
    FOLDER,
    MAX_UNDO_BYTES,
    Before,
    digest_of,
    restore,
    state_of,
)
from planpact.steps._workspace import Changes, Workspace

__all__ = ["file_actions"]

MAX_READ_BYTES = 8 * 2**20
MAX_ENTRIES = 50_000


def file_actions(
    workspace: str | os.PathLike[str] = ".",
    *,
    protected: Iterable[str | os.PathLike[str]] = (),
    hidden: Iterable[str | os.PathLike[str]] = (),
    max_read_bytes: int = MAX_READ_BYTES,
    max_entries: int = MAX_ENTRIES,
    max_undo_bytes: int = MAX_UNDO_BYTES,
) -> Actions:
    """`file.read`, `write`, `list`, `copy`, `move`, `remove`, `mkdir`, `hash` and `patch`.

    They cannot change `protected` files and folders, `.git`, `.planpact` or the settings. A
    protected SQLite file is protected with its `-wal`, `-shm` and `-journal` files. What is
    `hidden`, such as a signing key, they cannot read either.

    `max_read_bytes` is the largest file that is read or patched, `max_entries` the most files in a
    listing or a diff, and `max_undo_bytes` the most that one step saves for its undo.
    """
    limits = _Limits(max_read_bytes, max_entries, max_undo_bytes)
    check_counts(**asdict(limits))
    paths = [name for each in protected for name in (os.fspath(each), os.path.realpath(each))]
    suffixes = ("", "-wal", "-shm", "-journal")
    guarded = [path + suffix for path in paths for suffix in suffixes]
    files = _Files(Workspace(workspace, guarded, hidden), limits)
    actions = Actions()
    for name in ("read", "list", "hash"):
        actions.register(f"file.{name}", idempotent=True, undo=False)(getattr(files, name))
    for name in ("write", "copy", "move", "remove", "mkdir", "patch"):
        # Each of the others can find, the second time, what it did the first, and fail on it.
        actions.register(
            f"file.{name}", idempotent=name == "mkdir", undo=files.undo, undo_idempotent=True
        )(getattr(files, name))
    return actions


@frozen
class _Limits:
    max_read_bytes: int
    max_entries: int
    max_undo_bytes: int


class _Files:
    def __init__(self, workspace: Workspace, limits: _Limits) -> None:
        self._workspace, self._limits = workspace, limits
        self._patcher = Patcher(workspace, **asdict(limits))

    def _before(self, step: StepContext) -> Before:
        return Before(self._workspace, step, self._limits.max_undo_bytes)

    def undo(self, payload: Any, output: Any, step: StepContext) -> None:
        restore(self._workspace, step, self._limits.max_undo_bytes)

    def read(self, payload: documents.Read, step: StepContext) -> documents.Content:
        """Read a text file."""
        with disk.explained(payload.path):
            path = self._workspace.resolve(payload.path)
            data = disk.read(path, payload.path, self._limits.max_read_bytes, step)
        marked = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        encoding = payload.encoding or ("utf-16" if marked else "utf-8")
        try:
            content = data.decode("utf-8-sig" if encoding == "utf-8" else encoding)
        except UnicodeDecodeError as error:
            message = f"{payload.path!r} is not {encoding} text at byte {error.start}; set encoding"
            raise StepError("FILE_NOT_TEXT", message) from None
        return {"path": payload.path, "content": content}

    def write(self, payload: documents.Write, step: StepContext) -> documents.Written:
        """Write a text file, whole or not at all."""
        data = payload.content.encode()
        with disk.explained(payload.path):
            target = Changes(self._workspace, step).writable(payload.path)
            disk.check_replaceable(target, payload.overwrite)
            before = self._before(step)
            before.note(target, becomes=digest_of(data))
            before.save()
            disk.replace(target, lambda file: file.write(data), target, step)
        return {"path": payload.path, "size": len(data)}

    def list(self, payload: documents.List, step: StepContext) -> documents.Listing:
        """List what a folder holds."""
        entries: list[documents.Entry] = []
        with disk.explained(payload.path):
            folder = self._workspace.resolve(payload.path)
            children = sorted(folder.iterdir())
            for path in disk.tree(folder, step) if payload.recursive else children:
                if fnmatchcase(path.name, payload.pattern):
                    entries.append(self._entry(path))
                if len(entries) > (limit := self._limits.max_entries):
                    message = f"{payload.path!r} has more than {limit} entries; set pattern"
                    raise StepError("TOO_MANY_FILES", message)
        return {"path": payload.path, "entries": entries}

    def _entry(self, path: Path) -> documents.Entry:
        status = path.lstat()
        entry: documents.Entry = {"path": self._workspace.name_of(path), "size": 0, "type": "other"}
        if stat.S_ISREG(status.st_mode):
            entry["type"], entry["size"] = "file", status.st_size
        elif stat.S_ISDIR(status.st_mode):
            entry["type"] = "folder"
        elif stat.S_ISLNK(status.st_mode):
            entry["type"] = "symlink"
        return entry

    def copy(self, payload: documents.Transfer, step: StepContext) -> documents.Transferred:
        """Copy a file or a folder."""
        with disk.explained(payload.path, payload.to):
            changes, source = Changes(self._workspace, step), self._workspace.resolve(payload.path)
            source.stat()
            before = self._before(step)
            for origin, target in changes.destinations(source, payload.to, follow=True):
                disk.go_on(step)
                if not (disk.is_folder(origin) and disk.is_folder(target)):
                    disk.check_replaceable(target, payload.overwrite)
                before.note(target, becomes=state_of(origin, step))
            before.save()
            # Each is resolved afresh: a link copied earlier may have changed where it leads.
            for origin, target in changes.destinations(source, payload.to, follow=True):
                disk.copy(origin, target, step)
        return {"path": payload.path, "to": payload.to}

    def move(self, payload: documents.Transfer, step: StepContext) -> documents.Transferred:
        """Move or rename a file, a symlink or a folder."""
        with disk.explained(payload.path, payload.to):
            changes = Changes(self._workspace, step)
            source = changes.removable(payload.path)
            source.lstat()
            # What is under it goes to a new folder, which holds nothing protected.
            target = next(changes.destinations(source, payload.to, follow=False))[1]
            if disk.is_folder(source):
                changes.removable(payload.to)
            disk.check_replaceable(target, payload.overwrite)
            before = self._before(step)
            before.note(target, becomes=state_of(source, step), moved_from=source)
            before.save()
            disk.go_on(step)
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.is_symlink():  # Left there, a link to a folder would be moved into.
                target.unlink()
            shutil.move(source, target)
        return {"path": payload.path, "to": payload.to}

    def remove(self, payload: documents.Remove, step: StepContext) -> documents.Removed:
        """Remove a file, a symlink or a folder."""
        with disk.explained(payload.path):
            target = Changes(self._workspace, step).removable(payload.path)
            if payload.missing_ok and not os.path.lexists(target):
                return {"path": payload.path, "removed": False}
            target.lstat()
            doomed = [target, *(disk.tree(target, step) if payload.recursive else ())][::-1]
            before = self._before(step)
            for path in doomed:
                before.note(path, becomes=ABSENT)
            before.save()
            for path in doomed:
                disk.go_on(step)
                path.rmdir() if disk.is_folder(path) else path.unlink()
        return {"path": payload.path, "removed": True}

    def mkdir(self, payload: documents.MakeFolder, step: StepContext) -> documents.Place:
        """Make a folder, and any missing parents."""
        with disk.explained(payload.path):
            target = Changes(self._workspace, step).writable(payload.path)
            if not os.path.lexists(target):
                before = self._before(step)
                before.note(target, becomes=FOLDER)
                before.save()
            target.mkdir(parents=True, exist_ok=True)
        return {"path": payload.path}

    def patch(self, payload: documents.Patch, step: StepContext) -> documents.Patched:
        """Apply a unified diff, wholly or not at all."""
        return self._patcher.patch(payload, step)

    def hash(self, payload: documents.Hash, step: StepContext) -> documents.Hashed:
        """Give a file's digest and size."""
        digest, size = hashlib.new(payload.algorithm), 0
        with (
            disk.explained(payload.path),
            disk.open_file(self._workspace.resolve(payload.path)) as file,
        ):
            for chunk in disk.chunks(file, step):
                digest.update(chunk)
                size += len(chunk)
        return {
            "path": payload.path,
            "size": size,
            "algorithm": payload.algorithm,
            "digest": digest.hexdigest(),
        }
