"""The journal of one instance: each record is written before anything more happens."""

import os
from collections.abc import Callable, Mapping
from copy import copy
from pathlib import Path
from typing import Any, TypeAlias

from planpact.exceptions import StoreError, UsageError
from planpact.journal.records import Chain, Head, Record
from planpact.journal.signing import Key, Signer

Journal: TypeAlias = str | os.PathLike[str] | Callable[[str], object]
"""A JSON Lines file, or a function that is given each line and stores it before it returns."""


class Recorder:
    """`position` is where an earlier recorder of this journal stopped."""

    def __init__(
        self, journal: Journal, name: str, position: Mapping[str, Any] | None, sign_key: Key | None
    ) -> None:
        at = position or {"length": 0, "head": None, "at": 0, "bytes": 0}
        self._chain = Chain(
            name, at["length"], at["head"], None if sign_key is None else Signer(sign_key)
        )
        self._is_vouched_for = position is not None and position.get("signed", False)
        self._last_at: int = at["at"]
        self._bytes: int = at["bytes"]
        self._journal = journal if callable(journal) else Path(journal).absolute()
        if position and isinstance(self._journal, Path):
            self._check_tail(self._journal)

    def position(self) -> dict[str, Any]:
        chain = self._chain
        return {
            "length": chain.length,
            "head": chain.head,
            "at": self._last_at,
            "bytes": self._bytes,
            **({"signed": True} if self._is_vouched_for else {}),
        }

    def sign_head(self, at: int) -> None:
        if self._chain.signer and not self._is_vouched_for:
            self.write(Head(at))

    def write(self, record: Record) -> None:
        """Its time never runs back. Raises StoreError, with the journal as it was, on failure."""
        chain = copy(self._chain)
        record.at = now = max(self._last_at, int(record.at))
        line = chain.link([record.entry()]).text
        try:
            if isinstance(self._journal, Path):
                self._append(self._journal, f"{line}\n".encode())
            else:
                self._journal(line)
        except StoreError:
            raise
        except Exception as error:
            raise StoreError(f"the journal cannot be written: {error}") from error
        self._chain, self._last_at = chain, now
        self._is_vouched_for = isinstance(record, Head)
        self._bytes += len(line) + 1

    def _append(self, path: Path, data: bytes) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab", buffering=0) as file:
            _lock(file.fileno())
            if file.seek(0, os.SEEK_END) != self._bytes:
                other = "has been written by another instance" if self._bytes else "is not empty"
                raise StoreError(f"{path}: this journal {other}")
            try:
                written = 0
                while written < len(data):
                    written += file.write(data[written:])
                os.fsync(file.fileno())
            except BaseException:
                file.truncate(self._bytes)
                raise

    def _check_tail(self, path: Path) -> None:
        """An older save would repeat the effects that the journal shows to have followed it."""
        try:
            with path.open("rb") as file:
                ends_here = file.seek(0, os.SEEK_END) == self._bytes
                file.seek(0)
                mark = f',"hash":"{self._chain.head}"'.encode()
                ends_here = ends_here and any(mark in line for line in file)
        except OSError as error:
            raise StoreError(f"{path}: the journal cannot be read: {error.strerror}") from None
        if not ends_here:
            raise UsageError(
                f"{path}: the journal does not end where it did at this save; "
                "it has gone on since, or belongs to another instance. "
                "After a crash, planpact.contracts.recover goes on from the journal itself"
            )


def _lock(descriptor: int) -> None:
    """Until the file is closed, so that two writers cannot both find it as they left it."""
    if os.name == "posix":
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX)
