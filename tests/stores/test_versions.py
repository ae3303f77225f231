"""The lowest SQLite. `scripts/check-lowest` runs the stores' tests on a real one."""

import sqlite3
from contextlib import closing

import pytest

from planpact import PlanExecutor, StoreError
from planpact.journal.records import RecordBatch
from planpact.stores.database import Database
from planpact.stores.opening import locate
from planpact.stores.protocol import Batch, Claim, Summary
from tests.building import flow, node, uid


def test_an_older_sqlite_is_refused_on_opening_with_the_version_needed(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 22, 0))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.22.0")
    with (
        PlanExecutor(store=tmp_path / "runs.db") as executor,
        pytest.raises(StoreError, match=r"needs SQLite 3\.26 or later, and this Python has 3\.22"),
    ):
        executor.run(flow(node("a", "echo")))
    assert list(tmp_path.iterdir()) == []


def test_a_commit_of_many_runs_needs_no_json_and_no_more_than_999_values(tmp_path, monkeypatch):
    """That is the limit before SQLite 3.32, and the JSON functions are optional before 3.38."""
    connect = sqlite3.connect

    def limited(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 999)
        connection.set_authorizer(lambda _, __, name, *___: "json" in (name or ""))
        return connection

    monkeypatch.setattr(sqlite3, "connect", limited)
    claims = [Claim(uid(number), print) for number in range(1100)]
    with closing(Database(locate(tmp_path / "runs.db"), write=True)) as database:
        for seq in 0, 1:
            stretch = RecordBatch(seq, 1, "head", f"line {seq}")
            batches = [Batch(Summary(it.root, None, None, 1, 0), stretch, it) for it in claims]
            assert database.append(batches) == [None] * 1100
        assert {tuple(database.lines(it.root)) for it in claims} == {("line 0", "line 1")}
