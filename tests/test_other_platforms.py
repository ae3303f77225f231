"""Only Linux is at hand, so what the others lack is taken away."""

import re
import sys

from planpact import PlanExecutor
from planpact.steps.code import code_actions
from planpact.steps.process import process_actions
from tests.building import ROOT, codes, flow, node

POSIX_ONLY = {"fcntl", "grp", "pty", "pwd", "resource", "termios", "tty"}


def test_nothing_that_windows_lacks_is_imported_at_the_top_of_a_module():
    found = [
        path.name
        for path in ROOT.glob("src/**/*.py")
        for name in re.findall(r"^(?:import|from) (\w+)", path.read_text(), re.M)
        if name in POSIX_ONLY
    ]
    assert found == ["_guest.py"]  # It is only ever run inside bubblewrap.


def test_off_linux_confinement_is_refused_and_nothing_runs(monkeypatch, tmp_path):
    code = node("a", "code.run", {"code": "1", "runtime": "cpython"})
    command = node("a", "process.run", {"argv": ["touch", "ran"], "confine": True})
    actions = code_actions() | process_actions(tmp_path, allow_commands=["touch"])
    with PlanExecutor(actions=actions) as executor:
        monkeypatch.setattr(sys, "platform", "darwin")
        errors = [executor.run(flow(each)).error for each in (code, command)]
    assert [codes(each)[-1] for each in errors] == ["CONFINEMENT_UNAVAILABLE"] * 2
    assert not (tmp_path / "ran").exists()
