"""Writes signed journals of today's contract to kept/, which every later release must verify."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from planpact import PlanExecutor
from planpact.generated.contract import CONTRACT
from planpact.journal.signing import write_key_pair
from planpact.steps.core import core_actions
from tests.building import flow, node

CHILD = flow(node("c", "assert", {"condition": False}))
PLAN = flow(
    node("a", "value", {"text": "${{ item }}"}, for_each=["é"], undo={"action": "value"}),
    node("b", "execute_plan", {"plan": CHILD}, after=["a"], retry={"max_attempts": 2}),
    rollback=True,
)

if __name__ == "__main__":
    folder = Path(__file__).parent / "kept" / CONTRACT.digest[:12]
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as place:
        key, store = Path(place, "key"), Path(place, "runs.db")
        shutil.copy(write_key_pair(key)[0], folder)
        with PlanExecutor(actions=core_actions(), store=store, sign_key=key) as executor:
            executor.run(PLAN)
        for arguments in (
            ("export", "--into", folder),
            ("index", "--sign-key", key, "--output", folder / "index"),
        ):
            command = [sys.executable, "-m", "planpact", "runs", *arguments, "--store", store]
            subprocess.run(command, check=True)
