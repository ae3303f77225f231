"""What a file action saves before it changes anything, and putting that back.

Each entry has a path, its state before, and the state that the action leaves it in. A path that is
in neither has been changed by someone else since, and is not touched.
"""

import base64
import hashlib
import os
import shutil
import stat
import zlib
from pathlib import Path
from typing import Any

from planpact import StepContext, StepError
from planpact.steps import _disk as disk
from planpact.steps._workspace import Changes, Workspace

ABSENT, FOLDER = "absent", "folder"
MAX_SAVED_BYTES = 4 * 2**20
_ENTRY_BYTES = 200


def digest_of(data: bytes) -> str:
    return f"file {hashlib.sha256(data).hexdigest()}"


def state_of(path: Path, step: StepContext) -> str:
    if not os.path.lexists(path):
        return ABSENT
    if path.is_symlink():
        return f"link {os.fsencode(path.readlink()).hex()}"
    if not path.is_file():
        return FOLDER if path.is_dir() else "other"
    digest = hashlib.sha256()
    with disk.open_file(path) as file:
        for chunk in disk.chunks(file, step):
            digest.update(chunk)
    return f"file {digest.hexdigest()}"


class Before:
    """What cannot be saved does not stop the action. Its undo then fails, and says why."""

    def __init__(self, workspace: Workspace, step: StepContext) -> None:
        self._root, self._step = workspace.root, step
        self._entries: dict[Path, dict[str, Any]] = {}
        self._bytes_left = MAX_SAVED_BYTES
        self._obstacle: str | None = None

    def note(self, path: Path, *, becomes: str, moved_from: Path | None = None) -> None:
        """In the order of the changes. Missing parent folders count as made."""
        if self._obstacle:
            return
        if not os.path.lexists(path.parent) and path.parent not in self._entries:
            self.note(path.parent, becomes=FOLDER)
        entry: dict[str, Any] = {"path": self._name(path), "becomes": becomes}
        try:
            entry |= self._contents(path)
        except (OSError, StepError) as error:
            self._obstacle = f"{path.name} could not be read: {error}"
        if moved_from:
            entry["moved_from"] = self._name(moved_from)
        self._entries[path] = entry

    def _name(self, path: Path) -> str:
        """In hex, so that any name survives, and no masking of a secret can change it."""
        return os.fsencode(path.relative_to(self._root)).hex()

    def _contents(self, path: Path) -> dict[str, Any]:
        status = path.lstat() if os.path.lexists(path) else None
        is_file = status is not None and stat.S_ISREG(status.st_mode)
        self._bytes_left -= (
            _ENTRY_BYTES + 2 * len(str(path)) + (status.st_size if status and is_file else 0)
        )
        if self._bytes_left < 0:
            self._obstacle = f"what it replaced is more than {MAX_SAVED_BYTES // 2**20} MiB"
            return {}
        mode = {"mode": stat.S_IMODE(status.st_mode)} if status else {}
        data = os.fsencode(path)
        if is_file:
            with disk.open_file(path) as file:
                content = file.read()
            data += content
        text = data.decode(errors="replace")
        if self._step.mask(text) != text:
            self._obstacle = "what it replaced holds a secret, which is never stored"
        if not is_file:
            return {"was": state_of(path, self._step), **mode}
        packed = base64.b64encode(zlib.compress(content, 1)).decode()
        return {"was": digest_of(content), "content": packed, **mode}

    def save(self) -> None:
        """An earlier attempt may have changed some of them already: what that one found stands."""
        earlier = self._step.undo_data or {}
        if "obstacle" in earlier:
            return
        entries = {each["path"]: each for each in self._entries.values()}
        kept = {each["path"]: each for each in earlier.get("entries", ())}
        merged = list((kept | entries | kept).values())
        try:
            self._step.save_undo(
                {"obstacle": self._obstacle} if self._obstacle else {"entries": merged}
            )
        except StepError as error:
            if error.code != "UNDO_TOO_LARGE":
                raise
            self._step.save_undo({"obstacle": error.message})


def restore(workspace: Workspace, step: StepContext) -> None:
    """It can be repeated. Every path is checked, as a plan can give this any data."""
    saved = step.undo_data or {}
    if "obstacle" in saved:
        raise StepError("NOT_RESTORABLE", f"it cannot be undone: {saved['obstacle']}")
    changed = []
    for entry in reversed(saved.get("entries", ())):
        name = os.fsdecode(bytes.fromhex(entry["path"]))
        disk.go_on(step)
        with disk.explained(name):
            if not _restore_one(name, entry, Changes(workspace, step), step):
                changed.append(name)
    if changed:
        message = f"changed since, and left as they are: {', '.join(map(repr, changed[:10]))}"
        raise StepError("FILE_CHANGED", message)


def _restore_one(name: str, entry: dict[str, Any], changes: Changes, step: StepContext) -> bool:
    path, was = changes.writable(name, follow=False), entry["was"]
    now = state_of(path, step)
    if "moved_from" in entry:
        origin = changes.writable(os.fsdecode(bytes.fromhex(entry["moved_from"])), follow=False)
        if now == entry["becomes"] and not os.path.lexists(origin):
            shutil.move(changes.removable(name), origin)
            now = ABSENT
        elif now not in (was, ABSENT) or state_of(origin, step) != entry["becomes"]:
            return False
    if now == was:
        return True
    if now not in (entry["becomes"], ABSENT):
        return False
    if now == FOLDER:
        if any(path.iterdir()):
            return False
        changes.removable(name).rmdir()
    elif now != ABSENT and "content" not in entry:
        changes.removable(name).unlink()
    _make(path, entry, step)
    return True


def _make(path: Path, entry: dict[str, Any], step: StepContext) -> None:
    kind, _, detail = entry["was"].partition(" ")
    if kind == "link":
        path.symlink_to(os.fsdecode(bytes.fromhex(detail)))
    elif kind == FOLDER:
        path.mkdir()
        path.chmod(entry["mode"] & 0o777)
    elif kind == "file":
        data = zlib.decompressobj().decompress(base64.b64decode(entry["content"]), MAX_SAVED_BYTES)
        if digest_of(data) != entry["was"]:
            raise StepError("NOT_RESTORABLE", f"what was saved of {path.name!r} is damaged")

        def fill(file: Any) -> None:
            os.fchmod(file.fileno(), entry["mode"] & 0o777)
            file.write(data)

        disk.replace(path, fill, path, step)
    elif kind != ABSENT:
        raise StepError("NOT_RESTORABLE", f"{path.name!r} was not a file, a folder or a link")
