"""Bringing a folder up to date with a generated package, touching nothing that a person wrote."""

from collections.abc import Mapping
from pathlib import Path

from planpact.contracts.codegen.package import LISTING, MIRROR
from planpact.contracts.codegen.source import HEADER
from planpact.exceptions import UsageError


def stale_files(files: Mapping[str, bytes], output: Path) -> list[Path]:
    """The files under `output` that are missing, out of date, or left from an older contract."""
    changed = [output / name for name, data in files.items() if not _holds(output / name, data)]
    return sorted({*changed, *(_generated(output) - {output / name for name in files})})


def write_files(files: Mapping[str, bytes], output: Path) -> list[Path]:
    """Returns the files that it wrote or removed."""
    stale, ours = stale_files(files, output), _generated(output)
    for path in stale:
        if path not in ours and path.is_file() and path.stat().st_size:
            raise UsageError(f"{path} was not generated; move it, or choose another output folder")
    # The listing first: if this is cut short, what it has written is still known to be ours.
    for path in sorted(
        stale, key=lambda it: (it.relative_to(output).as_posix() in files, it != output / LISTING)
    ):
        content = files.get(path.relative_to(output).as_posix())
        if content is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    return stale


def _generated(output: Path) -> set[Path]:
    """The files that the last run listed, and any module that says it is generated."""
    listing = output / LISTING
    listed = set(listing.read_text("utf-8", "replace").splitlines()) if listing.is_file() else set()
    present = filter(Path.is_file, (*output.glob("*.py"), *(output / MIRROR).rglob("*")))
    return {
        path
        for path in present
        if path == listing
        or path.relative_to(output).as_posix() in listed
        or path.read_bytes().startswith(HEADER.encode())
    }


def _holds(path: Path, content: bytes) -> bool:
    """Line endings aside, which version control may change."""
    return path.is_file() and path.read_bytes().splitlines() == content.splitlines()
