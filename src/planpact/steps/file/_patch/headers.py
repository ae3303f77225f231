"""What one file's headers say is to happen to it."""

import re

from attrs import Factory, define

from planpact import StepError
from planpact.steps.file._documents import Change
from planpact.steps.file._patch import names
from planpact.steps.file._patch.model import FilePatch, Hunk, refusal

GIT_KEYS = (
    *("old mode", "new mode", "new file mode", "deleted file mode"),
    *("rename from", "rename to", "copy from", "copy to"),
    *("similarity index", "dissimilarity index", "index"),
)
_KINDS = {"120000": "a symlink", "160000": "a submodule"}
# The names that git gives an empty file, with SHA-1 and with SHA-256.
_EMPTY = (
    "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391",
    "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813",
)


@define
class Headers:
    patch_line: int
    commit: int
    git_line: str | None = None
    """What follows `diff --git`."""
    git: dict[str, str] = Factory(dict)
    labels: tuple[names.Label, names.Label] | None = None

    @property
    def name(self) -> str | None:
        """For a message, which may be that the names make no sense."""
        old, new = (each.name for each in self.labels) if self.labels else (None, None)
        pairs = names.git_names(self.git_line or "")
        same = next((pair[1] for pair in pairs if names.are_one_file(*pair)), None)
        return re.sub("^[ab]/", "", new or old or same or "") or self.git.get("rename to")

    def error(self, reason: str, code: str = "PATCH_INVALID") -> StepError:
        return refusal(code, reason, self.patch_line, self.name)

    def meaning(self, hunks: tuple[Hunk, ...]) -> names.Named:
        executable = self._executable()
        change = self._change(hunks)
        old, new, prefixes = self._names(change)
        if not hunks and not self._needs_no_hunk(change):
            raise self.error("no hunk follows its headers, so the diff seems to be cut short")
        is_dated = self.labels is not None and self.labels[0].time != ""
        patch = FilePatch(
            change=change,
            old=None if change == "created" else old,
            new=None if change == "deleted" else new,
            hunks=hunks,
            executable=executable,
            may_be_new=change == "modified" and not is_dated and "index" not in self.git,
            commit=self.commit,
            patch_line=self.patch_line,
        )
        return names.Named(patch, prefixes)

    def _executable(self) -> bool | None:
        modes = [value for key, value in self.git.items() if key.endswith("mode")]
        for mode in (*modes, *self.git.get("index", "").split()[1:]):
            if mode in _KINDS:
                reason = f"it is {_KINDS[mode]}, and only regular files are patched"
                raise self.error(reason, "PATCH_UNSUPPORTED")
            if not re.fullmatch("100[0-7]{3}", mode):
                raise self.error(f"{mode!r} is not a file's mode")
        new = self.git.get("new mode") or self.git.get("new file mode")
        return bool(int(new, 8) & 0o100) if new else None

    def _change(self, hunks: tuple[Hunk, ...]) -> Change:
        for pair in GIT_KEYS[:2], GIT_KEYS[4:6], GIT_KEYS[6:8]:
            if (pair[0] in self.git) != (pair[1] in self.git):
                raise self.error(f"it has only one of {pair[0]!r} and {pair[1]!r}")
        marks = {line[0] for hunk in hunks for line in hunk.lines}
        is_whole = len(hunks) == 1 and hunks[0].start == 0
        no_old, no_new = (
            side is not None
            and (side.name is None or (side.is_at_epoch and is_whole and marks == {mark}))
            for side, mark in zip(self.labels or (None, None), "+-", strict=True)
        )
        claims: dict[Change, bool] = {
            "created": no_old or "new file mode" in self.git,
            "deleted": no_new or "deleted file mode" in self.git,
            "renamed": "rename from" in self.git,
            "copied": "copy from" in self.git,
        }
        changes = [change for change, is_claimed in claims.items() if is_claimed]
        if len(changes) > 1:
            raise self.error(f"its headers say that it is both {changes[0]} and {changes[1]}")
        for change, mark in ("created", "+"), ("deleted", "-"):
            if change in changes and marks - {mark}:
                raise self.error(f"it is {change}, so each of its lines must begin with {mark}")
        return changes[0] if changes else "modified"

    def _names(self, change: Change) -> tuple[str | None, str | None, tuple[str, str] | None]:
        old, new = (each.name for each in self.labels) if self.labels else (None, None)
        if self.git_line is None:
            return old, new, names.prefixes_of(old, new) if old and new else None
        verb = {"renamed": "rename", "copied": "copy"}.get(change)
        source, target = (names.unquoted(self.git.get(f"{verb} {it}", "")) for it in ("from", "to"))
        for first, second in names.git_names(self.git_line):
            if old not in (None, first) or new not in (None, second):
                continue
            if verb and f"/{first}".endswith(f"/{source}") and f"/{second}".endswith(f"/{target}"):
                return first, second, (first.removesuffix(source), second.removesuffix(target))
            if not verb and (old or new or names.are_one_file(first, second)):
                return first, second, names.prefixes_of(first, second)
        raise self.error("its headers do not agree on its name")

    def _needs_no_hunk(self, change: Change) -> bool:
        if self.labels:
            return False
        if change in ("created", "deleted"):
            blobs = self.git.get("index", "").partition(" ")[0].partition("..")
            blob = blobs[2 if change == "created" else 0]
            return len(blob) >= 4 and any(each.startswith(blob) for each in _EMPTY)
        if "index" in self.git or "dissimilarity index" in self.git:
            return False
        if change == "modified":
            return self.git.keys() == {"old mode", "new mode"}
        return self.git.get("similarity index", "100%") == "100%"
