"""Whether a stored claim still has an owner.

One that has died on this machine is known to be gone, so its lease need not run out first.
"""

import os
from functools import cache
from pathlib import Path

NO_LEASE = 2**62
"""The end of a claim that a service keeps."""

GIVEN_UP: set[str] = set()
"""The tokens of this process's claims that have ended, while their store cannot be told so."""


def is_held(token: str | None, process: str | None, until: int | None, now_ms: int) -> bool:
    is_in_time = until is not None and until > now_ms
    return bool(process and is_in_time and token not in GIVEN_UP and not is_dead(process))


def service(name: str) -> str:
    """As a process. It has no start and no machine, and so never dies."""
    return f"{name}  "


def this_process() -> str:
    """Its id, its start and its machine. Where there is no /proc, only the lease tells."""
    return _identity(os.getpid())


def is_dead(process: str) -> bool:
    """False if it lives, or if that cannot be told from here."""
    pid, started, machine = process.split(" ", 2)
    if not machine or machine != _machine():
        return False
    try:
        os.kill(int(pid), 0)
        state, started_now = _state_and_start(int(pid))
    except ProcessLookupError:
        return True
    except OSError:  # Another user's, or hidden from this one.
        return False
    return state in "ZX" or started_now != started


@cache
def _identity(pid: int) -> str:
    return f"{pid} {_state_and_start(pid)[1] if _machine() else 0} {_machine()}"


@cache
def _machine() -> str:
    """This boot and this namespace, within which a process id means one thing."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        is_own = os.readlink("/proc/self") == str(os.getpid())
        return f"{boot} {os.readlink('/proc/self/ns/pid')}" if is_own else ""
    except OSError:
        return ""


def _state_and_start(pid: int) -> tuple[str, str]:
    fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
    return fields[0], fields[19]
