import pytest

from planpact.expressions.evaluation import evaluator
from planpact.expressions.parsing import ExpressionError, parse

SCOPE = {"n": 2, "kind": "a", "ok": True}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0 < n <= 2 and kind in ['a', 'b']", True),
        ("1 < n < 2", False),
        ("not ok or kind != 'a'", False),
        ("n * 3 - 1 if ok else -n", 5),
        ("ok == true and null == null", True),
        ("ok == 1", False),
        ("n not in [true, 1]\n  and ok", True),
        ("ok or absent", True),
    ],
)
def test_value(text, value):
    assert evaluator(parse(text).tree)(SCOPE) == value


@pytest.mark.parametrize(
    "text", ["n and ok", "not kind", "ok + 1", "kind < 1", "n in kind", "other"]
)
def test_nothing_is_coerced(text):
    with pytest.raises(ExpressionError):
        evaluator(parse(text).tree)(SCOPE)


@pytest.mark.parametrize(
    "text",
    [
        *("", "n &&", "n.real", "print(n)", "n ** 2", "(x := 1)", "lambda: 1", "f'{n}'", "b'x'"),
        *("n is 1", "1e999", "-" * 100 + "1", "(" * 500, "n" * 3000, "n\0"),
    ],
    ids=lambda text: repr(text[:12]),
)
def test_anything_outside_the_language_is_refused(text):
    with pytest.raises(ExpressionError):
        parse(text)
