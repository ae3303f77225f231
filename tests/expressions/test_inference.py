import pytest

from planpact.expressions.inference import Inference
from planpact.expressions.parsing import parse
from planpact.expressions.shapes import ANYTHING, of_schema

USER = {
    "type": "object",
    "properties": {"id": {"type": "integer"}, "name": {"type": "string"}},
    "required": ["id"],
    "additionalProperties": False,
}
NAMES = {
    ("user",): of_schema(USER),
    ("users",): of_schema({"type": "array", "items": USER}),
    ("unknown",): ANYTHING,
}


def problems(text):
    inference = Inference(text)
    inference.shape(parse(text).tree, NAMES)
    return inference.problems


@pytest.mark.parametrize(
    "text",
    [
        "{u.name: u.id for u in users if u.id > 0}.ada + 1",
        "upper(merge(user, {'id': 'text'}).id)",
        "merge({'name': 1}, user).name + 1",
        "merge(unknown, {'a': 1}).b",
        "upper(merge({'a': 1}, unknown).a)",
        "merge(users).id",
        "parse_json(user.name).any[0].thing",
        "upper(format_time(parse_time('2030-01-31T09:00:00Z') + user.id))",
    ],
)
def test_what_may_have_a_value_has_no_problem(text):
    assert problems(text) == []


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("{u.id: 1 for u in users}", "gives u.id as a key: expected a string"),
        ("{u.name: u.nam for u in users}", "reads u.nam"),
        ("{k: 1 for k in user}", "expected a list"),
        ("upper({u.name: u.id for u in users}.ada)", "found an integer"),
        ("merge(user, {'id': 'text'}).id * 2", 'found "text"'),
        ("merge(user, {'a': 1}).b", "has id, name, a"),
        ("merge(user, users)", "gives users to merge: expected an object"),
        ("merge(user)", "expected a list with each item an object"),
        ("parse_json(user)", "expected a string"),
        ("parse_json('{')", "not valid JSON"),
        ("parse_time('2030-01-31T09:00:00')", "needs an offset"),
        ("format_time(user.name)", "expected an integer"),
        ("upper(parse_time(user.name))", "found an integer"),
    ],
)
def test_what_can_have_no_value_is_an_error(text, said):
    [problem] = problems(text)
    assert problem.severity == "error"
    assert said in problem.message
