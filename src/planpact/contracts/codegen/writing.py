"""Bringing a folder up to date with a generated package, touching nothing that a person wrote."""

from collections.abc import Mapping
from pathlib import Path

from planpact.contracts.codegen.package import MIRROR
from planpact.contracts.codegen.source import HEADER
from planpact.exceptions import UsageError


def stale_files(files: Mapping[str, bytes], output: Path) -> list[Path]:
    """The files under `output` that are missing, out of date, or left from an older contract."""
    changed = [
        output / name for name, content in files.items() if not _holds(output / name, content)
    ]
    ours = [*filter(_has_header, output.glob("*.py")), *(output / MIRROR).rglob("*")]
    wanted = {output / name for name in files}
    return sorted([*changed, *(path for path in ours if path.is_file() and path not in wanted)])


def write_files(files: Mapping[str, bytes], output: Path) -> list[Path]:
    """Returns the files that it wrote or removed."""
    stale = stale_files(files, output)
    # Where the mirror is, a generated file that lost its header is still ours to mend.
    for path in () if (output / MIRROR).is_dir() else stale:
        if path.is_file() and path.stat().st_size and not _has_header(path):
            raise UsageError(f"{path} was not generated; choose an output folder of its own")
    for path in stale:
        content = files.get(path.relative_to(output).as_posix())
        if content is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    return stale


def _holds(path: Path, content: bytes) -> bool:
    """Line endings aside, which version control may change."""
    return path.is_file() and path.read_bytes().splitlines() == content.splitlines()


def _has_header(path: Path) -> bool:
    return path.is_file() and path.read_bytes().startswith(HEADER.encode())
