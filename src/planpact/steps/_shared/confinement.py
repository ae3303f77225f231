"""Starting a program under bubblewrap, or refusing to start it at all."""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from attrs import frozen

from planpact import StepError
from planpact.process_group import ProcessGroup, search_path
from planpact.steps._shared.workspace import Workspace

_SYSTEM = "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"
_SYSTEM_SETTINGS = "/etc/ld.so.cache", "/etc/alternatives"
_NOBODY = "65534"
_APART = [
    *(f"--unshare-{each}" for each in ("user", "ipc", "pid", "net", "uts", "cgroup-try")),
    *("--uid", _NOBODY, "--gid", _NOBODY, "--hostname", "confined", "--cap-drop", "ALL"),
    *("--die-with-parent", "--clearenv"),
]
_PROBE_TIMEOUT_S = 20
_MAX_LINKS = 40


@frozen(kw_only=True)
class Confinement:
    bwrap: str
    mounts: Sequence[str] = ()
    """Options for bubblewrap, beyond the system's programs."""
    temporary_bytes: int = 2**30
    single_process: bool = False

    def start(
        self,
        argv: Sequence[str],
        cwd: Path,
        env: Mapping[str, str],
        pass_fds: Sequence[int] = (),
        **streams: Any,
    ) -> ProcessGroup:
        from planpact.steps._shared import seccomp

        variables = [word for name, value in env.items() for word in ("--setenv", name, value)]
        if any("\0" in each for each in variables):
            raise ValueError("embedded null byte")
        with tempfile.TemporaryFile() as rules, tempfile.TemporaryFile() as unlisted:
            rules.write(seccomp.program(single_process=self.single_process))
            # On the command line, any user of the machine could read a secret among them.
            unlisted.write(b"".join(os.fsencode(each) + b"\0" for each in variables))
            rules.seek(0)
            unlisted.seek(0)
            options = [
                *(*_APART, "--args", str(unlisted.fileno()), "--seccomp", str(rules.fileno())),
                *(*_system(), "--proc", "/proc", "--dev", "/dev"),
                *("--size", str(self.temporary_bytes), "--tmpfs", "/tmp", *self.mounts),
                *("--remount-ro", "/dev", "--remount-ro", "/proc", "--remount-ro", "/"),
                *("--chdir", str(cwd)),
            ]
            passed = [*pass_fds, rules.fileno(), unlisted.fileno()]
            return ProcessGroup([self.bwrap, *options, "--", *argv], passed, env={}, **streams)


def _system() -> Iterator[str]:
    for each in _SYSTEM:
        is_link = os.path.islink(each)
        yield from ("--symlink", os.readlink(each), each) if is_link else read_only(Path(each))
    yield from read_only(*map(Path, _SYSTEM_SETTINGS))


def read_only(*paths: Path) -> list[str]:
    return [word for each in paths for word in ("--ro-bind-try", str(each), str(each))]


def writable(path: Path) -> list[str]:
    return ["--bind", str(path), str(path)]


def installation_of(program: str) -> list[str]:
    """Shows a program that is not the system's: itself, or the whole of a Python's environment."""
    places = [Path(program)]
    if _is_python(places[0].parent.parent):
        python = places[0] if "python" in places[0].name else places[0].with_name("python3")
        places.append(python)
        while places[-1].is_symlink() and len(places) < _MAX_LINKS:
            places.append(Path(os.path.normpath(places[-1].parent / places[-1].readlink())))
    shown = (it.parent.parent if _is_python(it.parent.parent) else it for it in places)
    return read_only(
        *(it for it in dict.fromkeys(shown) if not any(map(it.is_relative_to, _SYSTEM)))
    )


def _is_python(prefix: Path) -> bool:
    is_marked = (prefix / "pyvenv.cfg").is_file() or any(prefix.glob("lib/python3*/os.py"))
    return is_marked and prefix != prefix.parent


async def around_workspace(
    workspace: Workspace, program: str, readable: Sequence[Path], more: Sequence[str] = ()
) -> Confinement:
    return Confinement(bwrap=await bubblewrap(), mounts=_mounts(workspace, program, readable, more))


def _mounts(
    workspace: Workspace, program: str, readable: Sequence[Path], more: Sequence[str]
) -> list[str]:
    root = workspace.root
    mounts = [*read_only(*readable), *writable(root), *installation_of(program), *more]
    inside = (Path(os.path.realpath(each)) for each in sorted(workspace.protected))
    mounts += read_only(*(each for each in inside if each.is_relative_to(root)))
    shown = [Path(each) for each in (*mounts, *_SYSTEM) if os.path.isabs(each)]
    for each in (*workspace.hidden, root / ".planpact"):
        if each.exists() and any(map(each.is_relative_to, shown)):
            empty = ["--tmpfs", str(each), "--remount-ro"]
            mounts += [*(empty if each.is_dir() else ["--ro-bind", os.devnull]), str(each)]
    return mounts


async def bubblewrap() -> str:
    """The program, once it has been seen to work here."""
    try:
        if sys.platform != "linux":
            raise OSError("it needs Linux")
        if not (found := shutil.which("bwrap", path=search_path())):
            raise OSError("bwrap is not on PATH; install bubblewrap")
        await asyncio.to_thread(_probe, found)
    except (OSError, subprocess.TimeoutExpired) as error:
        message = f"nothing was run, as it cannot be confined here: {error}"
        raise StepError("CONFINEMENT_UNAVAILABLE", message) from None
    return found


@cache
def _probe(bwrap: str) -> None:
    streams = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    group = Confinement(bwrap=bwrap).start(["true"], Path("/"), {}, (), **streams)
    try:
        said = group.process.communicate(timeout=_PROBE_TIMEOUT_S)[1]
    finally:
        group.kill()
    if group.process.returncode:
        raise OSError(said.decode(errors="replace").strip() or "bwrap failed")
