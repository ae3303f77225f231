"""Writes a store and its signed journals to kept/, which every later release must open."""

import asyncio
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from planpact import ExecutionContext, PlanExecutor
from planpact.catalogue import Catalogue
from planpact.generated.contract import CONTRACT
from planpact.journal.signing import write_key_pair
from planpact.steps.core import core_actions
from tests.building import ROOT, flow, node

KEPT = Path(__file__).parent / "kept"
CHILD = flow(node("c", "assert", {"condition": False}))
PLAN = flow(
    node("a", "value", {"text": "${{ item }}"}, for_each=["é"], undo={"action": "value"}),
    node("relay", "relay"),
    node("b", "execute_plan", {"plan": CHILD}, after=["a", "relay"], retry={"max_attempts": 2}),
    rollback=True,
)
WAITING = flow(
    node("first", "value", {"n": 1}),
    node("second", "value", {"n": "${{ steps.first.output.n }}"}, approval=True),
)


def actions():
    made = core_actions()

    @made.register("relay", undo=False)
    async def relay(payload, step):
        step.report_cost(0.1)
        return await step.call("value", {"inner": True})

    return made


async def fill(store, key, folder):
    async with PlanExecutor(actions=actions(), store=store, sign_key=key) as executor:
        await Catalogue(executor).save(PLAN)
        await Catalogue(executor).run("test")
        for arguments in (
            ("export", "--into", folder),
            ("index", "--sign-key", key, "--output", folder / "index"),
        ):
            command = [sys.executable, "-m", "planpact", "runs", *arguments, "--store", store]
            subprocess.run(command, check=True)
        await (await executor.start(WAITING, ExecutionContext.new(WAITING))).idle()


if __name__ == "__main__":
    (kept := KEPT / CONTRACT.digest[:12]).mkdir(parents=True)
    with tempfile.TemporaryDirectory() as place:
        shutil.copy(write_key_pair(Path(place, "key"))[0], kept)
        asyncio.run(fill(Path(place, "runs.db"), Path(place, "key"), kept))
        with closing(sqlite3.connect(Path(place, "runs.db"))) as database:
            database.execute("VACUUM INTO ?", [str(kept / "runs.db")])  # With no freed page's data.
        ignored = shutil.ignore_patterns("__pycache__", ".*")
        claim = shutil.copytree(
            ROOT / "examples/expense-claim", Path(place, "claim"), ignore=ignored
        )
        shutil.make_archive(kept / "expense-claim", "zip", claim)
