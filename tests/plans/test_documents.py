import copy
import json
import pickle

import attrs
import pytest

import planpact
from planpact import (
    ExecutionContext,
    InvalidDocument,
    InvalidPlan,
    Plan,
    PlanStep,
    PlanValidator,
    RetryPolicy,
    load_plan,
)
from tests.building import context, plan, run, step, uid


def test_every_public_name_loads_and_every_exception_shares_one_base():
    values = [getattr(planpact, name) for name in planpact.__all__]
    errors = [each for each in values if isinstance(each, type) and issubclass(each, Exception)]
    assert len(errors) >= 6
    assert all(issubclass(each, planpact.PlanpactError) for each in errors)


@pytest.mark.clauses("DOC-4", "DOC-5", "DOC-6")
def test_a_loaded_plan_has_the_contracts_defaults():
    loaded = load_plan(plan(step(1, "a"), retry_policy={}))
    assert (loaded.priority, loaded.timeout_ms, loaded.metadata, loaded.tags) == (
        0,
        300_000,
        {},
        [],
    )
    assert loaded.steps == [PlanStep(uid(1), "a", {}, [], "halt", None)]
    assert loaded.retry_policy == RetryPolicy(1, 0, 1.0, 60_000, [])
    assert repr(load_plan(plan(step(1, "a"), version=1.0)).version) == "1"
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        loaded.name = "other"


def test_a_files_problems_come_all_at_once_with_their_lines(tmp_path):
    document = {"$schema": "x", **plan(step(1, "a", needs=[2], dependsOn=[]), name=5)}
    lines = json.dumps(document, indent=1).split("\n")
    (tmp_path / "plan.json").write_text("\n".join(lines))
    with pytest.raises(InvalidPlan) as caught:
        load_plan(tmp_path / "plan.json")
    found = {lines[each.line - 1].strip() for each in caught.value.problems}
    assert found == {'"name": 5,', '"dependsOn": []', f'"{uid(2)}"'}


def test_an_unreadable_file_is_an_invalid_plan(tmp_path):
    with pytest.raises(InvalidPlan, match=r"absent\.yaml: cannot be read"):
        load_plan(tmp_path / "absent.yaml")


@pytest.mark.clauses("TIM-6")
def test_a_new_context_leaves_a_minute_after_the_timeout_and_hides_its_environment():
    made = ExecutionContext.new(Plan(**plan(timeout_ms=500)), environment={"key": "hunter2"})
    assert made.deadline_ms - made.started_at == 60_500
    assert "hunter2" not in repr(made)


@pytest.mark.clauses("OUT-9")
def test_a_result_is_immutable_and_its_copies_are_not(executor):
    result = run(executor, plan(step(1, "echo", {"a": [1]}), step(2, "fail", on_failure="skip")))
    for change in (
        lambda: result.result_payload.clear(),
        lambda: result.result_payload[uid(1)]["a"].append(2),
        lambda: result.error.context["errors"][0].update(message=""),
        lambda: result.steps.pop(uid(1)),
    ):
        with pytest.raises(TypeError, match="read-only"):
            change()
    result.to_dict()["result_payload"][uid(1)]["a"].append(2)
    copy.deepcopy(result.result_payload)[uid(1)]["a"].append(2)
    assert result.result_payload == {uid(1): {"a": [1]}}
    assert pickle.loads(pickle.dumps(result)) == result


@pytest.mark.clauses("DOC-8")
def test_a_results_document_has_exactly_the_contracts_fields(executor):
    assert list(run(executor, plan(step(1, "echo"))).to_dict()) == [
        *("plan_id", "execution_id", "status", "completed_at", "duration_ms", "steps_executed"),
        *("steps_total", "result_payload", "error"),
    ]


@pytest.mark.clauses("DOC-8", "ADM-2")
def test_the_validator_passes_good_documents_and_raises_on_bad_ones(executor):
    validator, document = PlanValidator(), plan(step(1, "echo"), step(2, "fail", on_failure="skip"))
    result = run(executor, document)
    validator.validate_plan(Plan(**document))
    validator.validate_execution_context(context(document))
    validator.validate_plan_result(result)
    with pytest.raises(InvalidPlan, match="depends on itself"):
        validator.validate_plan(plan(step(1, "a", needs=[1])))
    for changes in {"execution_id": "x"}, {"environment": {}}, {"plan": plan()}, {"deadline_ms": 9}:
        with pytest.raises(InvalidDocument):
            validator.validate_execution_context(context(document, **changes))
    for changes in (
        {"status": "success"},
        {"status": "success", "error": None},
        {"status": "failure"},
        {"error": None},
        {"error": result.to_dict()["error"] | {"recoverable": False}},
        {"steps_executed": 2},
        {"steps_executed": 3},
        {"plan_id": "x"},
        {"steps": {}},
    ):
        with pytest.raises(InvalidDocument):
            validator.validate_plan_result(result.to_dict() | changes)


def test_loading_a_file_warns_of_yaml_that_may_not_mean_what_it_says(tmp_path):
    path = tmp_path / "plan.yaml"
    path.write_text("version: 2\nname: Fix issue #12\nsteps: [{id: a, action: b}]\n")
    with pytest.warns(UserWarning, match=r"plan\.yaml:2: warning: #12 starts a comment"):
        assert load_plan(path).name == "Fix issue"
