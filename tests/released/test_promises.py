"""What earlier releases offered and stored. See "Releasing" in docs/maintaining.md."""

import asyncio
import json
import shutil
import subprocess
import sys

import pytest

from planpact import PlanExecutor
from planpact.audit import audit_journals, standards
from planpact.catalogue import Catalogue
from tests.released import surface
from tests.released.keeping import KEPT, actions, restore

FOLDERS = sorted(KEPT.iterdir())
each_release = pytest.mark.parametrize("kept", FOLDERS, ids=lambda each: each.name)


def test_nothing_that_was_promised_is_lost_and_all_that_is_offered_is_listed():
    promised, today = surface.promised(), surface.today()
    assert sorted(promised - today) == [], "these would break users' programs"
    assert sorted(today - promised) == [], "run python -m tests.released.surface"


def test_a_break_shows_and_an_addition_does_not():
    def lines(function):
        return set(surface.of_function("f", function))

    old = lines(lambda a, b=1: None)
    assert old <= lines(lambda a, b=1, *, c=2: None)
    for broken in (
        lambda a: None,
        lambda a, b=2: None,
        lambda a, c=0, b=1: None,
        lambda a, b=1, *, c: None,
    ):
        assert not old <= lines(broken)


def test_todays_contract_has_its_files_kept():
    assert standards.shipped().contract.digest[:12] in [each.name for each in FOLDERS]


@pytest.mark.clauses("AUD-2")
@each_release
@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_exported_journals_are_valid(kept, store):
    journals = sorted((kept / store).glob("*.jsonl"))
    reports = list(audit_journals(journals, key=kept / "key.pub", index=kept / store / "index"))
    assert [each.findings for each in reports] == [[]] * len(journals) != []


@each_release
def test_a_store_opens_whole_and_goes_on(kept, cli, location):
    exports = sorted(restore(kept, location).glob("*.jsonl"))

    async def opened():
        async with PlanExecutor(actions=actions(), store=location) as executor:
            for each in exports:
                exported = [json.loads(line) for line in each.read_text().splitlines()]
                assert await executor.journal(each.stem) == exported
            await Catalogue(executor).run("test")
            saved = await Catalogue(executor).get("test")
            assert (saved.state, saved.outcomes["failure"]) == ("active", 2)
            (waiting,) = await executor.executions("waiting")
            await executor.approve(waiting.execution_id, "second", by="ada")
            return await (await executor.resume(waiting.execution_id)).result()

    assert exports
    outputs = asyncio.run(opened()).result_payload
    assert outputs == {"first": {"n": 1}, "second": {"n": 1}, "decided": {"n": 2}}
    assert cli("audit", "--store", location).returncode == 0


@each_release
def test_a_package_that_was_generated_then_still_runs(kept, tmp_path):
    shutil.unpack_archive(kept / "expense-claim.zip", tmp_path)
    said = subprocess.check_output([sys.executable, "books.py"], cwd=tmp_path, text=True)
    assert said.startswith("paid_in_part partial")
