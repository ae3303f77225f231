import copy
import hashlib
import json

import pytest

from planpact.journal.records import Chain, Entry
from tests.building import journal, plan, run, step
from tests.verifying import first_break, reference_validator

PLAN = plan(
    step(1, "echo", {"card": "private"}), step(2, "fail", on_failure="skip"), name="private"
)


@pytest.fixture
def records(executor):
    return journal(executor, executor.run(PLAN, environment={"tenant": 1}, user_id="private"))


@pytest.mark.clauses("JRN-3", "JRN-10")
def test_an_edit_a_gap_and_a_swap_each_show_where_they_are(records):
    assert first_break(records) is None
    for position in range(len(records) - 1):
        edited = copy.deepcopy(records)
        edited[position].get("body", edited[position])["at"] = 1
        swapped = list(records)
        swapped[position : position + 2] = records[position + 1], records[position]
        gapped = records[:position] + records[position + 1 :]
        assert {first_break(each) for each in (edited, swapped, gapped)} == {position}


@pytest.mark.clauses("JRN-4", "JRN-11")
def test_without_its_bodies_a_journal_holds_no_users_data_and_still_verifies(records):
    withheld = [{k: v for k, v in each.items() if k not in ("salt", "body")} for each in records]
    assert first_break(withheld) is None
    assert all(map(reference_validator("record").is_valid, withheld))
    for text in "private", "it broke", "tenant":
        assert text in json.dumps(records)
        assert text not in json.dumps(withheld)


def test_equal_bodies_have_different_digests(executor):
    digests = [journal(executor, run(executor, PLAN))[3]["body_digest"] for _ in range(2)]
    assert digests[0] != digests[1]


@pytest.mark.clauses("JRN-12")
def test_the_opening_record_names_the_plan_and_each_actions_schemas(records):
    assert records[0]["body"]["plan"] == PLAN
    anything = hashlib.sha256(b"{}").hexdigest()
    described = {"payload_schema": anything, "output_schema": anything, "idempotent": False}
    assert records[0]["actions"] == {"echo": described, "fail": described}


@pytest.mark.clauses("JRN-10", "JRN-11")
def test_a_line_can_be_verified_from_its_bytes_alone():
    line = Chain("id").link([Entry.of(1, "action", {"action": "é"}, {"n": 1e21, "s": "😀"})]).text
    record = json.loads(line)
    envelope = line[: line.index(',"hash":"')] + "}"
    body = line[line.index(',"body":') + len(',"body":') : -1]
    assert line.isascii()
    assert record["hash"] == hashlib.sha256(envelope.encode()).hexdigest()
    assert record["body_digest"] == hashlib.sha256((record["salt"] + body).encode()).hexdigest()
