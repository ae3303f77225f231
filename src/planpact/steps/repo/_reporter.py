"""A pytest plugin that writes what happened as JSON Lines.

It is copied beside each run and loaded by the repository's own Python, which may be old and need
not have planpact.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import sys
from typing import Any

_HERE, _ROOT = os.path.dirname(__file__), os.getcwd()
with open(os.path.join(_HERE, "order.json")) as _file:
    _ORDER = json.load(_file)


def _is_original(path: str) -> bool:
    """Of the repository that the current folder is a copy of, and not of its environment."""
    if not _ORDER["original"]:
        return False
    real, own = os.path.realpath(path) + os.sep, (_ROOT, sys.prefix, _HERE)
    is_own = real.startswith(tuple(os.path.realpath(each) + os.sep for each in own))
    return real.startswith(_ORDER["original"] + os.sep) and not is_own


# An editable install leads to the original, here and in any process that a test starts.
_LED = {
    it: _ROOT + os.path.realpath(it)[len(_ORDER["original"]) :]
    for it in sys.path
    if _is_original(it)
}
sys.path[:] = [_LED.get(each, each) for each in sys.path]
if _ORDER["original"]:
    os.environ["PYTHONPATH"] = os.pathsep.join([*_LED.values(), _ROOT, os.environ["PYTHONPATH"]])

# A test may have replaced any of these while its report is made.
_open, _dumps, _REPORT = open, json.dumps, os.path.join(_HERE, "report.jsonl")
_TEST = re.compile(rb"(?m)^[ \t\f]*(async )?def test")


def _write(*record: Any) -> None:
    with _open(_REPORT, "a") as file:
        file.write(_dumps(record) + "\n")


def _said(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash and report.when != "collect":
        return f"{crash.path}:{crash.lineno}: {crash.message}"[:4000]
    return str(report.longreprtext)[-4000:]


class _Reporter:
    def __init__(self, config: Any) -> None:
        self._config = config
        self._is_worker = hasattr(config, "workerinput")  # Its controller hears of each test.

    def pytest_collect_file(self, file_path: Any, parent: Any) -> Any:
        """`*_tests.py` is not among pytest's own patterns."""
        is_unclaimed = _ORDER["plural"] and not parent.session.isinitpath(file_path)
        is_plural = file_path.name.endswith("_tests.py") and not file_path.name.startswith("test_")
        if is_unclaimed and is_plural and _TEST.search(file_path.read_bytes()):
            return sys.modules["pytest"].Module.from_parent(parent, path=file_path)
        return None

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        def is_wanted(name: str) -> bool:
            ends = (at for at, character in enumerate(name[: longest + 1]) if character in "[:/")
            return name in wanted or any(name[:at] in wanted for at in ends)

        wanted = set(_ORDER["targets"])
        longest = max(map(len, wanted), default=0)
        if wanted:
            items[:] = [each for each in items if is_wanted(each.nodeid)]
        for each in items:
            if getattr(each, "dtest", None):
                examples = [(it.source, it.want, it.options) for it in each.dtest.examples]
                _write(
                    each.nodeid,
                    "doctest",
                    hashlib.sha256(_dumps(examples).encode()).hexdigest(),
                    "",
                )

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed and not self._is_worker:
            _write(report.nodeid, "collect", report.outcome, _said(report))

    def pytest_runtest_logreport(self, report: Any) -> None:
        name, within = report.nodeid, getattr(report, "context", None)
        if within is not None and hasattr(within, "kwargs"):
            given = [f"{key}={it}" for key, it in within.kwargs.items()]
            words = " ".join([str(within.msg or ""), *given]).strip()
            name += f" (subtest {re.sub('0x[0-9a-f]+', '0x', words)[:200]})"
        outcome = "skipped" if hasattr(report, "wasxfail") else report.outcome
        if not self._is_worker:
            _write(name, report.when, outcome, _said(report) if report.failed else "")

    def pytest_unconfigure(self) -> None:
        for each in filter(_is_original, _files(sys.modules.values())):
            _write(each, "stray", "", "")
        for each in _files(self._config.pluginmanager.get_plugins()):
            if each.startswith(_ROOT + os.sep):
                _write(each, "plugin", "", "")
        if not self._is_worker and hasattr(self, "_session"):
            _write("", "finish", str(int(self._session.exitstatus)), "")

    def pytest_sessionfinish(self, session: Any) -> None:
        self._session = session


def _files(things: Any) -> list[str]:
    files = (vars(each).get("__file__") for each in list(things) if type(each) is type(sys))
    return [each for each in files if isinstance(each, str)]


def pytest_configure(config: Any) -> None:
    config.option.stepwise = False
    config.pluginmanager.register(_Reporter(config))
