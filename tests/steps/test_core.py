import pytest

from planpact import PlanExecutor
from planpact.steps.core import core_actions
from planpact.steps.file import file_actions
from tests.building import codes, flow, node


@pytest.fixture
def run(tmp_path):
    with PlanExecutor(actions=core_actions(tmp_path) | file_actions(tmp_path)) as executor:
        yield lambda *steps: executor.run(flow(*steps))


def test_value_gives_its_payload_and_assert_judges_it(run):
    def check(n):
        claim = {
            "condition": "${{ steps.a.output.n > 1 }}",
            "message": "n is ${{ steps.a.output.n }}",
        }
        return run(node("a", "value", {"n": n}), node("b", "assert", claim))

    assert check(2).result_payload == {"a": {"n": 2}, "b": {}}
    error = check(1).error.cause
    assert (error.error_code, error.message) == ("ASSERTION_FAILED", "n is 1")


def test_wait_takes_its_time(run):
    assert run(node("a", "wait", {"duration_ms": 30})).result_payload["a"]["waited_ms"] >= 29


@pytest.mark.parametrize(
    "until",
    [
        None,
        "size > 9",
        "'done' in content",
        "json.state == 'done'",
        "any([w == 'done' for w in values(json)])",
    ],
)
def test_wait_ends_once_another_step_has_made_the_file_so(run, tmp_path, until):
    if until:
        (tmp_path / "job").write_text('{"st')
    watch = {"path": "job", "interval_ms": 5} | ({"until": until} if until else {})
    result = run(
        node("watch", "wait", watch),
        node("pause", "wait", {"duration_ms": 30}),
        node(
            "write", "file.write", {"path": "job", "content": '{"state": "done"}'}, after=["pause"]
        ),
        node("read", "file.read", {"path": "job"}, depends_on=["watch"]),
    )
    assert result.result_payload["read"]["content"] == '{"state": "done"}'


@pytest.mark.parametrize(
    ("payload", "code"),
    [
        ({"path": "absent", "until": "not exists"}, None),
        ({"path": "absent", "timeout_ms": 20}, "WAIT_TIMEOUT"),
        (
            {"path": "absent", "until": "[w for w in [1] if size > w] == [1]", "timeout_ms": 0},
            "WAIT_TIMEOUT",
        ),
        ({"path": "../absent"}, "PATH_NOT_ALLOWED"),
        ({"path": ".", "until": "content == ''"}, "NOT_A_FILE"),
        ({"path": ".", "until": "size"}, "EXPRESSION_ERROR"),
        ({"path": "absent", "until": "exists and inputs.a"}, "INVALID_PAYLOAD"),
        ({"path": "absent", "until": "exists && size > 0"}, "INVALID_PAYLOAD"),
        ({"path": "a", "duration_ms": 1}, "INVALID_PAYLOAD"),
        ({}, "INVALID_PAYLOAD"),
    ],
)
def test_wait_has_a_limit_and_keeps_to_the_workspace(run, payload, code):
    assert codes(run(node("a", "wait", payload)).error)[-1:] == ([code] if code else [])
