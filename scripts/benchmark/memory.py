"""A process's peak of memory, on Linux. `getrusage` would count that of its parent too."""

from pathlib import Path


def peak_mb(pid="self"):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(each.split()[1]) / 1024 for each in lines if each.startswith("VmHWM")), 0)
