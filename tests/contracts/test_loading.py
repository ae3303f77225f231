import shutil

import pytest

from planpact.contracts.loading import load_contract
from planpact.exceptions import InvalidContract
from tests.building import ROOT

STEP, PLAN = "machines/step.yaml", "schemas/plan-v1.schema.json"


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        (STEP, "to: succeeded", "to: succeded", 'no state "succeded". Did you mean "succeeded"?'),
        (STEP, "on: attempt_succeeded", "on: done", 'there is no event "done"'),
        (STEP, "[keep_output, continue_run]", "[keep, continue_run]", 'no effect "keep"'),
        (STEP, "id: time_out", "id: succeed", '"succeed" is used twice'),
        (STEP, "when: still_running\n    do: [await", "when: busy\n    do: [await", "not known"),
        (STEP, "severity == 'warn'", "severity == 'warning'", 'severity is never "warning"'),
        (STEP, "severity == 'warn'", "severity", "is text, where true or false is needed"),
        (STEP, "severity == 'warn'", "__import__('os')", "there is no function"),
        (STEP, "initial: pending", "initial: [pending]", "expected a string, found a list"),
        (PLAN, '"maxItems": 1024', '"maxItems": "many"', "not a JSON Schema"),
        (PLAN, "#/$defs/step", "#/$defs/stage", "points at no schema"),
        (PLAN, '"maxItems": 1024', '"maxItems": ', "not valid JSON"),
        (PLAN, "#/$defs/step", "other.json", "none is ever fetched"),
        ("contract.yaml", "errors.yaml", "../errors.yaml", "not a path inside"),
        ("contract.yaml", "errors.yaml", "codes.yaml", 'there is no file "codes.yaml"'),
    ],
)
def test_a_mistake_is_reported_with_its_file_and_line(tmp_path, file, old, new, said):
    shutil.copytree(ROOT / "contracts", tmp_path, dirs_exist_ok=True)
    text = (tmp_path / file).read_text()
    (tmp_path / file).write_text(text.replace(old, new, 1))
    with pytest.raises(InvalidContract) as caught:
        load_contract(tmp_path)
    (problem,) = caught.value.problems
    assert said in str(problem)
    assert (problem.file, problem.line) == (
        str(tmp_path / file),
        text.split(old)[0].count("\n") + 1,
    )
