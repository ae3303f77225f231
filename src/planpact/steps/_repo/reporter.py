"""A pytest plugin that writes what happened as JSON Lines.

It is copied beside each run and loaded by the repository's own Python, which may be old and need
not have planpact.
"""

from __future__ import annotations

import json
import os
import sys
from typing import Any

_HERE = os.path.dirname(__file__)
with open(os.path.join(_HERE, "order.json")) as _file:
    _ORDER = json.load(_file)


def _is_original(path: str) -> bool:
    """Of the repository that the current folder is a copy of, and not of its environment."""
    if not _ORDER["original"]:
        return False
    real, own = os.path.realpath(path) + os.sep, (os.getcwd(), sys.prefix, _HERE)
    is_own = real.startswith(tuple(os.path.realpath(each) + os.sep for each in own))
    return real.startswith(_ORDER["original"] + os.sep) and not is_own


# An editable install leads to the original.
sys.path[:] = [
    os.getcwd() + os.path.realpath(it)[len(_ORDER["original"]) :] if _is_original(it) else it
    for it in sys.path
]


def _write(*record: Any) -> None:
    if "PYTEST_XDIST_WORKER" not in os.environ:  # Its controller hears of everything too.
        with _open(_REPORT, "a") as file:
            file.write(_dumps(record) + "\n")


# A test may have replaced any of these while its report is made.
_open, _dumps, _REPORT = open, json.dumps, os.path.join(_HERE, "report.jsonl")


def _said(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash and report.when != "collect":
        return f"{os.path.relpath(crash.path)}:{crash.lineno}: {crash.message}"[:4000]
    return str(report.longreprtext)[-4000:]


def pytest_collection_modifyitems(items: list[Any]) -> None:
    def is_wanted(name: str) -> bool:
        ends = (at for at, character in enumerate(name) if character in "[:/")
        return name in wanted or any(name[:at] in wanted for at in ends)

    wanted = set(_ORDER["targets"])
    if wanted:
        items[:] = [each for each in items if is_wanted(each.nodeid)]


def pytest_collectreport(report: Any) -> None:
    if not report.passed:
        _write(report.nodeid, "collect", report.outcome, _said(report))


def pytest_runtest_logreport(report: Any) -> None:
    outcome = "skipped" if hasattr(report, "wasxfail") else report.outcome
    _write(report.nodeid, report.when, outcome, _said(report) if report.failed else "")


def pytest_sessionfinish(exitstatus: int) -> None:
    modules = (each for each in list(sys.modules.values()) if type(each) is type(sys))
    files = (vars(each).get("__file__") for each in modules)
    strays = [each for each in files if isinstance(each, str) and _is_original(each)]
    _write("", "finish", str(int(exitstatus)), strays[0] if strays else "")
