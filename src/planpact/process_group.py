"""A child process that can be killed with all that it started, and that dies with this one."""

import os
import signal
import subprocess
import sys
import weakref
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

_REAP_TIMEOUT_S = 1.0
_MAX_SWEEPS = 8


class ProcessGroup:
    """Starts `argv` in a session of its own. `options` go to `subprocess.Popen`."""

    def __init__(self, argv: Sequence[str], pass_fds: Sequence[int] = (), **options: Any) -> None:
        if os.name != "posix":
            raise OSError("stopping a process with its children needs Linux or macOS")
        child_end, own_end = os.pipe()
        try:
            self.process = subprocess.Popen(
                argv, start_new_session=True, pass_fds=[*pass_fds, child_end], **options
            )
            _kill_on_close(child_end, self.process.pid)
        except BaseException:
            os.close(own_end)
            raise
        finally:
            os.close(child_end)
        self._lifeline = [own_end]
        _GROUPS.add(self)

    def kill(self) -> None:
        """Kills the group, and descendants that have left it. Safe to repeat, from any thread."""
        try:
            lifeline = self._lifeline.pop()
        except IndexError:
            return
        try:
            if self.process.poll() is None:
                self._signal(signal.SIGSTOP)
                _kill_descendants(self.process.pid)
        finally:
            self._signal(signal.SIGKILL)
            os.close(lifeline)
            with suppress(subprocess.TimeoutExpired):  # Stuck in the kernel; it dies on its return.
                self.process.wait(_REAP_TIMEOUT_S)

    def _signal(self, number: int) -> None:
        # macOS answers EPERM for a group that holds only zombies.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, number)


def _disown_all() -> None:
    """A forked child must neither kill its parent's groups nor keep them alive."""
    for group in _GROUPS:
        while group._lifeline:
            os.close(group._lifeline.pop())


_GROUPS: weakref.WeakSet[ProcessGroup] = weakref.WeakSet()
if os.name == "posix":
    os.register_at_fork(after_in_child=_disown_all)


def search_path() -> str:
    """A relative entry would find programs in the workspace, which a plan can write."""
    return os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"exited with status {code}"
    return f"was killed by signal {-code} ({signal.strsignal(-code)})"


def _kill_on_close(read_end: int, group: int) -> None:
    """Has Linux kill `group` when the pipe's write end closes, however this process ends."""
    if sys.platform == "linux":
        import fcntl

        fcntl.fcntl(read_end, fcntl.F_SETOWN, -group)
        fcntl.fcntl(read_end, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(read_end, fcntl.F_SETFL, os.O_ASYNC)


def _kill_descendants(pid: int) -> None:
    """Freezes them all first: killing a parent would cut the trail to its children."""
    import psutil

    frozen: set[psutil.Process] = set()
    for _ in range(_MAX_SWEEPS):
        try:
            found = set(psutil.Process(pid).children(recursive=True)) - frozen
        except psutil.NoSuchProcess:
            break
        if not found:
            break
        for process in found:
            with suppress(psutil.Error):
                process.suspend()
        frozen |= found
    for process in frozen:
        with suppress(psutil.Error):
            process.kill()
