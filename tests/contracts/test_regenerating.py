"""The executor is generated: a copy of the project is edited, regenerated and run."""

import json
import shutil

import pytest

from planpact.contracts.loading import load_contract
from tests.building import PATHS, ROOT, actions_in, plan, step

PLAN = plan(step(1, "file.read", {"path": "absent"}, on_failure="skip"), step(2, "file.list"))


class Copy:
    def __init__(self, folder, cli):
        self.folder = folder
        self._cli = cli
        shutil.copytree(ROOT / "contracts", folder / "contracts")
        shutil.copytree(ROOT / "src", folder / "src")
        shutil.copy(ROOT / "pyproject.toml", folder)

    def cli(self, *arguments, **options):
        return self._cli(*arguments, env={"PYTHONPATH": str(self.folder / "src")}, **options)

    def edit(self, file, old, new):
        path = self.folder / file
        assert path.read_text().count(old) == 1
        path.write_text(path.read_text().replace(old, new))

    def regenerate_and_run(self, document):
        assert self.cli("contract", "generate", "--check").returncode == 1
        assert self.cli("contract", "generate").returncode == 0
        done = self.cli("run", "-", "--env", "tenant=a", "--json", stdin=json.dumps(document))
        result = json.loads(done.stdout)
        lines = self.cli("runs", "export", result["execution_id"]).stdout.splitlines()
        return result, [json.loads(line) for line in lines]


@pytest.fixture
def copy(tmp_path, cli):
    return Copy(tmp_path, cli)


def test_the_committed_code_is_fresh(cli):
    assert cli("contract", "generate", "--check", cwd=ROOT).returncode == 0


def test_reordering_two_lifecycle_actions_reorders_the_run(copy):
    old, new = ("    - emit_event\n", "    - update_plan_state\n"), list(PATHS["success"])
    copy.edit("contracts/machines/execution.yaml", "".join(old), "".join(reversed(old)))
    result, records = copy.regenerate_and_run(plan(step(1, "file.list")))
    new[4:6] = "update_plan_state", "emit_event"
    assert (result["status"], actions_in(records)) == ("success", new)


def test_changing_what_a_skip_leads_to_changes_the_outcome(copy):
    before = copy.cli("run", "-", "--env", "tenant=a", stdin=json.dumps(PLAN))
    assert before.returncode == 3
    tolerate = "safe))\n    do: [keep_error, wrap_as_skipped, continue_run]"
    copy.edit("contracts/machines/step.yaml", tolerate, "safe))\n    do: [keep_error, fail_run]")
    result, _ = copy.regenerate_and_run(PLAN)
    assert (result["status"], result["error"]["error_code"]) == ("failure", "EXECUTION_HALTED")


@pytest.mark.clauses("OUT-10")
def test_a_contract_that_calls_a_tolerated_failure_success_is_caught_by_its_own_check(copy):
    file = "contracts/machines/execution.yaml"
    for old, new in ("'all'", "'swapped'"), ("'some'", "'all'"), ("'swapped'", "'some'"):
        copy.edit(file, old, new)
    result, records = copy.regenerate_and_run(PLAN)
    assert (result["status"], result["error"]["error_code"]) == ("failure", "UNKNOWN_ERROR")
    assert "every step succeeded" in result["error"]["message"]
    assert actions_in(records) == PATHS["failure"]


def test_the_generator_mends_its_own_broken_output(copy):
    generated = copy.folder / "src/planpact/generated"
    (generated / "step.py").write_text("this is not Python")
    (generated / "models.py").unlink()
    shutil.copy(generated / "errors.py", generated / "left_over.py")
    stale = copy.cli("contract", "generate", "--check")
    assert stale.returncode == 1
    assert all(name in stale.stdout for name in ("step.py", "models.py", "left_over.py"))
    assert copy.cli("contract", "generate").returncode == 0
    assert copy.cli("contract", "generate", "--check").returncode == 0
    assert not (generated / "left_over.py").exists()


def test_the_generator_overwrites_nothing_that_a_person_wrote(copy):
    mine = copy.folder / "mine/models.py"
    mine.parent.mkdir()
    mine.write_text("kept = True\n")
    assert copy.cli("contract", "generate", "contracts", "--output", "mine").returncode == 2
    assert [path.read_text() for path in mine.parent.iterdir()] == ["kept = True\n"]


@pytest.mark.clauses("JRN-12")
def test_the_digest_follows_meaning_and_not_prose(copy):
    def digest():
        return load_contract(copy.folder / "contracts").digest

    original = digest()
    copy.edit("contracts/machines/step.yaml", "An attempt is in flight.", "Busy.")
    copy.edit(
        "contracts/machines/step.yaml", "when: severity == 'warn'", 'when: (severity=="warn")'
    )
    copy.edit("contracts/schemas/fields.schema.json", "Counts the first.", "All of them.")
    copy.edit("contracts/schemas/plan-v1.schema.json", "1024", "1024.0")
    assert digest() == original
    copy.edit("contracts/schemas/plan-v1.schema.json", "1024", "1025")
    assert digest() != original
