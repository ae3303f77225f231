"""Keys and names in any script."""

import pytest

from planpact.expressions.errors import ExpressionError
from planpact.expressions.operations import Meter
from planpact.expressions.templates import blanks_in, formula

WORDS = [
    *("नाम", "பெயர்", "ชื่อ", "اِسْم", "cafe\u0301", "ﬁle", "ｎａｍｅ", "µ", "m²"),  # noqa: RUF001
    *("نام\u200cها", "ශ්\u200dරී", "བོད་ཡིག", "ユーザー・名"),  # noqa: RUF001
]


def value_of(text, **scope):
    return formula(text).value_in(scope, Meter())


@pytest.mark.parametrize("word", WORDS)
@pytest.mark.parametrize(
    "form", ["a.{0}.{0}", "(a).{0}.{0} + 0", "[{0}.{0} for {0} in [a.{0}]][0]"]
)
def test_a_word_is_read_as_it_is_written(word, form):
    lookalikes = dict.fromkeys(["file", "name", "caf\u00e9", "\u03bc", "m2"], 0)
    assert value_of(form.format(word), a={**lookalikes, word: {**lookalikes, word: 7}}) == 7


@pytest.mark.parametrize("word", WORDS)
def test_a_template_reads_such_a_word(word):
    text = f"${{{{ a.{word} }}}}, ${{{{a.{word}}}}}"
    (blank,) = blanks_in(text, lambda _, error: pytest.fail(str(error)))
    assert blank.value_in({"a": {word: 7}}, Meter()) == "7, 7"


def test_what_is_not_a_key_straight_after_its_dot_is_read_in_its_compatible_form():
    assert value_of("[[ﬁ, fi] for ﬁ in [1] for fi in [2]]") == [[2, 2]]
    assert value_of("a . ﬁle", a={"file": 1, "ﬁle": 2}) == 1


def test_a_name_that_nothing_binds_is_the_one_that_it_looks_like():
    assert value_of("ｌｅｎ([caf\u00e9 for cafe\u0301 in ａ])", a=[1, 2]) == 2  # noqa: RUF001


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("a.b≥1", "≥ (U+2265) has no meaning"),
        ("a.€", 'a["key"]'),
        ("a.पहला-नाम = 1", 'write a["पहला-नाम"]'),
        ("लंबाई(a)", 'there is no function "लंबाई"'),
    ],
)
def test_a_message_spells_a_word_as_it_is_written(text, said):
    with pytest.raises(ExpressionError) as caught:
        formula(text)
    assert said in str(caught.value)
