"""Changing several files together: all of them, or none.

First each new file is written under a temporary name, and each old one gets a second name. Only
then does anything change, and by renames alone, which need no room and are simple to reverse.
"""

import errno
import os
import stat
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from planpact import StepContext, StepError
from planpact.steps._shared import disk
from planpact.steps._shared.workspace import Changes, Workspace
from planpact.steps.file._patch.applying import File
from planpact.steps.file._restoring import ABSENT, FOLDER, SCRATCH, Before, digest_of


class Status(NamedTuple):
    mode: int
    inode: int
    size: int
    modified_ns: int


class Found(NamedTuple):
    file: File | None
    status: Status | None


class _Move(NamedTuple):
    path: Path
    make: Callable[[], object]
    reverse: Callable[[], object]


def look_at(path: Path) -> Status | None:
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return Status(status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns)


class Rewrite:
    """Making one checks that it can be done, and changes nothing.

    A file that is None is removed, and so are the folders under `top` that this leaves empty.
    """

    def __init__(
        self,
        workspace: Workspace,
        top: Path,
        found: Mapping[Path, Found],
        files: Mapping[Path, File | None],
        step: StepContext,
    ) -> None:
        self._workspace, self._found, self._step = workspace, found, step
        self._written = {path: file for path, file in files.items() if file}
        self._removed = {path for path, file in files.items() if not file}
        self._old = {path: old for path in files if (old := found[path].file)}
        needed = {folder for path in self._written for folder in self._parents(path)}
        self._made = sorted(folder for folder in needed if not disk.is_folder(folder))
        self._emptied = self._empty_folders(top, needed)
        unstable = {*self._made, *self._emptied}
        for path in (*self._made, *self._written):
            self._check_free(path, path in needed, path in unstable)
        # Beside its file, and so on the same file system, unless that folder comes or goes.
        token = uuid.uuid4().hex
        self._scratch = {
            path: next(it for it in path.parents if it not in unstable) / f"{SCRATCH}{token}-"
            for path in files
        }
        self._numbers = {path: number for number, path in enumerate(files)}

    def _parents(self, path: Path, top: Path | None = None) -> Iterator[Path]:
        top = top or self._workspace.root
        return takewhile(lambda it: it != top and it.is_relative_to(top), path.parents)

    def _empty_folders(self, top: Path, needed: set[Path]) -> list[Path]:
        """The deepest first. One that leads to a protected path stays."""
        changes, gone, emptied = Changes(self._workspace, self._step), set(self._removed), []
        folders = {folder for path in self._removed for folder in self._parents(path, top)}
        for folder in sorted(folders - needed, reverse=True):
            if gone.issuperset(folder.iterdir()):
                with suppress(StepError):
                    emptied.append(changes.removable(str(folder)))
                    gone.add(folder)
        return emptied

    def _check_free(self, path: Path, for_folder: bool, is_cleared: bool) -> None:
        with disk.explained(self._workspace.name_of(path)):
            if not for_folder:
                if disk.is_folder(path) and not is_cleared:
                    raise OSError(errno.EISDIR, "the diff needs a file here, but it is a folder")
            elif path in self._written or (os.path.lexists(path) and path not in self._removed):
                raise OSError(errno.ENOTDIR, "the diff needs a folder here, but it is a file")

    def _temporary(self, path: Path, side: str) -> Path:
        return Path(f"{self._scratch[path]}{self._numbers[path]}.{side}")

    def carry_out(self, before: Before) -> None:
        self._save(before)
        done: list[_Move] = []
        stuck: list[Path] = []
        try:
            self._stage()
            for move in self._moves():
                with disk.explained(self._workspace.name_of(move.path)):
                    move.make()
                done.append(move)
                disk.go_on(self._step)
        except BaseException as error:
            for move in reversed(done):
                try:
                    move.reverse()
                except OSError:
                    stuck.append(move.path)
            if stuck:
                raise self._incomplete(stuck, error) from None
            raise
        finally:
            for path in () if stuck else self._scratch:
                for side in "old", "new":
                    with suppress(OSError):
                        self._temporary(path, side).unlink()

    def _incomplete(self, stuck: list[Path], cause: BaseException) -> StepError:
        names = [self._workspace.name_of(path) for path in stuck[:10]]
        message = (
            f"{', '.join(map(repr, names))} could not be put back after {cause}; the old contents"
            f" are in files named {SCRATCH}*.old"
        )
        return StepError("PATCH_INCOMPLETE", message, context={"path": names[0]})

    def _save(self, before: Before) -> None:
        becomes = dict.fromkeys((*sorted(self._removed), *self._emptied), ABSENT)
        becomes |= dict.fromkeys(self._made, FOLDER)
        becomes |= {path: digest_of(file.data) for path, file in self._written.items()}
        for path, state in becomes.items():
            old, new = self._old.get(path), self._written.get(path)
            # Where the contents are the same, only the mode shows that there is anything to undo.
            before.note(path, becomes=state, sets_mode=bool(old and new and old.data == new.data))
        before.save(scratch=set(self._scratch.values()), afresh=True)

    def _stage(self) -> None:
        for path in self._scratch:
            disk.go_on(self._step)
            with disk.explained(self._workspace.name_of(path)):
                if path in self._written:
                    _write(self._temporary(path, "new"), self._written[path])
                if path in self._written and path in self._old:
                    try:
                        os.link(path, self._temporary(path, "old"))
                    except OSError:  # Not every file system has hard links.
                        _write(self._temporary(path, "old"), self._old[path])
        for path in self._scratch:
            if look_at(path) != self._found[path].status:
                name = self._workspace.name_of(path)
                message = f"{name!r} was changed by someone else while it was being patched"
                raise StepError("FILE_CHANGED", message, context={"path": name})

    def _moves(self) -> Iterator[_Move]:
        for path in sorted(self._removed):
            old = self._temporary(path, "old")
            yield _Move(path, partial(os.replace, path, old), partial(os.replace, old, path))
        for path in self._emptied:
            yield _Move(path, path.rmdir, partial(_remake, path, stat.S_IMODE(path.stat().st_mode)))
        for path in self._made:
            yield _Move(path, path.mkdir, path.rmdir)
        for path in self._written:
            old, new = self._temporary(path, "old"), self._temporary(path, "new")
            reverse = partial(os.replace, old, path) if path in self._old else path.unlink
            yield _Move(path, partial(os.replace, new, path), reverse)


def _remake(folder: Path, mode: int) -> None:
    folder.mkdir()
    folder.chmod(mode)


def _write(path: Path, file: File) -> None:
    with path.open("xb") as stream:
        mode = path.stat().st_mode & 0o777 if file.permissions is None else file.permissions
        if file.executable != bool(mode & 0o100):
            # Whoever may read it may run it.
            mode = mode | 0o100 | (mode & 0o444) >> 2 if file.executable else mode & 0o666
        path.chmod(mode)
        stream.write(file.data)
        stream.flush()
        os.fsync(stream.fileno())
