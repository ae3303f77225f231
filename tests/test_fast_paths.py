"""Each short cut gives what the long way does."""

import json

from hypothesis import given
from hypothesis import strategies as st

from planpact.documents.values import compact
from planpact.expressions.errors import ExpressionError
from planpact.expressions.operations import Meter
from planpact.expressions.templates import Formula
from planpact.journal.records import Chain, Entry, first_break, withheld
from tests import verifying
from tests.building import uid

TEXT = st.sampled_from(['"prev":null', ',"hash":"', "prev", "body"]) | st.text(max_size=5)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)
WORDS = st.sampled_from(["a", "b", "items", "true", "None", "if", "_x", "é", "1", "len", " ", ""])
SCOPE = {"a": {"a": {"b": None, "items": 1}, "b": [2], "if": 3, "true": 4}, "b": "text"}


@given(JSON)
def test_compact_text_is_that_of_the_standard_library(value):
    assert compact(value) == json.dumps(value, separators=(",", ":"))


@given(st.lists(WORDS, min_size=1, max_size=4).map(".".join).filter(str.strip))
def test_a_plain_path_reads_as_the_parser_reads_it(text):
    def outcome(written):
        try:
            formula = Formula(written)
            return formula.value_in(SCOPE, Meter()), [each.path for each in formula.references]
        except ExpressionError as error:
            return type(error)

    assert outcome(text) == outcome(f"({text})")


@given(st.lists(st.tuples(TEXT, st.none() | st.dictionaries(TEXT, JSON)), min_size=1), st.data())
def test_lines_are_checked_and_withheld_as_their_records_are(contents, data):
    entries = [Entry.of(1, "transition", {"step": name}, body) for name, body in contents]
    lines = Chain(uid(1)).link(entries).text.split("\n")
    records = [json.loads(each) for each in lines]
    assert (first_break(lines), verifying.first_break(records)) == (None, None)
    assert [json.loads(withheld(each)) for each in lines] == [
        {key: it for key, it in each.items() if key not in ("salt", "body")} for each in records
    ]
    position = data.draw(st.integers(0, len(lines) - 1))
    line = lines[position]
    column = data.draw(st.integers(0, len(line) - 1))
    lines[position] = line[:column] + ("x" if line[column] != "x" else "y") + line[column + 1 :]
    assert first_break(lines) == position
