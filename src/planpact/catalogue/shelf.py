"""The catalogue's tables. Each change is one transition of its contract, in one transaction."""

import json
from hashlib import sha256
from typing import Any

from planpact.catalogue.entries import SavedPlan
from planpact.catalogue.generated import entry
from planpact.catalogue.retention import Retention
from planpact.contracts.runtime import IllegalEvent
from planpact.documents.problems import did_you_mean
from planpact.documents.values import freeze
from planpact.exceptions import StoreError, UsageError
from planpact.stores.sql import Sql

_OUTCOMES = "success", "partial", "failure", "unfinished"
# A redrive runs the same plan, so it counts too. A run that was never stored does not.
_RUNS = """WITH RECURSIVE runs (revision, id) AS (
        SELECT revision, it.execution_id FROM revision_runs run JOIN executions it
            ON lower(it.execution_id) = lower(run.execution_id) WHERE run.name = ?
        UNION SELECT revision, execution_id FROM runs JOIN executions ON redrives = id
    )
    SELECT revision, CASE WHEN sealed THEN status ELSE 'unfinished' END, count(*), max(started_at)
    FROM runs JOIN executions ON lower(execution_id) = lower(id) GROUP BY 1, 2"""
_LATEST = "(SELECT max(revision) FROM revisions WHERE name = plans.name)"
_REVISIONS = """SELECT name, revision, state, saved_at, note, digest, plan
    FROM plans JOIN revisions USING (name)"""

Runs = dict[int, dict[str, tuple[int, int]]]


class _Effects:
    """Of one event. `values` are the columns that its effect adds."""

    def __init__(self, sql: Sql, name: str, values: tuple[Any, ...]) -> None:
        self._write, self._name, self._values = sql.write, name, values

    def add_revision(self, event: entry.Revise, /) -> None:
        self._write("INSERT INTO revisions VALUES (?, ?, ?, ?, ?, ?)", self._name, *self._values)

    def note_run(self, event: entry.Run, /) -> None:
        statement = "INSERT INTO revision_runs VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        self._write(statement, self._name, *self._values)

    def erase(self, event: entry.Prune, /) -> None:
        for table in "revision_runs", "revisions", "plans":
            self._write(f"DELETE FROM {table} WHERE name = ?", self._name)


class Shelf:
    def __init__(self, sql: Sql, now_ms: int) -> None:
        self._sql, self._now_ms = sql, now_ms

    def save(self, name: str, text: str, note: str | None, run: str | None) -> SavedPlan:
        """`run` is the execution that it was captured from."""
        sql, digest = self._sql, sha256(text.encode()).hexdigest()
        with sql.writing():
            statement = "INSERT INTO plans VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
            sql.write(statement, name, entry.MACHINE.initial.value, self._now_ms)
            query = "SELECT revision, digest FROM revisions WHERE name = ? ORDER BY 1 DESC LIMIT 1"
            ((latest, known),) = list(sql.select(query, name)) or [(0, None)]
            revision = latest + 1, self._now_ms, note, digest, text
            self._send(name, entry.Revise(changed=digest != known), revision)
            saved = self._get(name, None)
            if run is None:
                return saved
            _Effects(sql, name, (saved.revision, run)).note_run(entry.Run())
            return self._get(name, None)

    def begin_run(self, name: str, revision: int | None, execution_id: str) -> SavedPlan:
        with self._sql.writing():
            (saved,) = self._revisions(name, revision, {})
            self._send(name, entry.Run(), (saved.revision, execution_id))
            return saved

    def move(self, name: str, event: entry.Event) -> SavedPlan:
        with self._sql.writing():
            self._send(name, event)
            return self._get(name, None)

    def prune(self, retention: Retention, *, apply: bool) -> list[SavedPlan]:
        """A plan is as old as its latest change or run."""
        doomed = []
        with self._sql.writing() if apply else self._sql.reading():
            query = "SELECT name, changed_at FROM plans"
            prunable = []
            for name, changed_at in list(self._sql.select(query)):
                runs = self._runs(name)
                event = entry.Prune(unfinished_runs=any("unfinished" in it for it in runs.values()))
                if taken := entry.step(self._state(name), entry.Counters(), event):
                    used_at = max(
                        [changed_at, *(at for it in runs.values() for _, at in it.values())]
                    )
                    prunable.append((used_at, name, event, taken[0].target))
            for place, (used_at, name, event, target) in enumerate(sorted(prunable, reverse=True)):
                if target is entry.State.PRUNED and retention.lets_go(place, used_at):
                    doomed.append(self._get(name, None))
                    if apply:
                        self._send(name, event)
        return doomed

    def get(self, name: str, revision: int | None) -> SavedPlan:
        with self._sql.reading():
            return self._get(name, revision)

    def revisions(self, name: str) -> list[SavedPlan]:
        with self._sql.reading():
            self._state(name)
            return self._read("name = ? ORDER BY revision", (name,), self._runs(name))

    def latest(self) -> list[SavedPlan]:
        with self._sql.reading():
            names = list(self._sql.select("SELECT name FROM plans"))
            return [self._get(name, None) for (name,) in sorted(names)]

    def _send(self, name: str, event: entry.Event, values: tuple[Any, ...] = ()) -> None:
        state = self._state(name)
        try:
            taken = entry.step(state, entry.Counters(), event)
        except IllegalEvent as error:
            allowed = ", ".join(each for each in error.allowed if each != entry.Prune.NAME)
            raise UsageError(
                f"plan {name!r} is {state}, so you cannot {event.NAME} it; you can: {allowed}"
            ) from None
        if taken:
            effects: entry.Effects = _Effects(self._sql, name, values)
            for effect in taken[0].effects:
                getattr(effects, entry.MACHINE.methods[effect])(event)
            statement = "UPDATE plans SET state = ?, changed_at = ? WHERE name = ?"
            self._sql.write(statement, taken[0].target.value, self._now_ms, name)

    def _state(self, name: str) -> entry.State:
        for (state,) in list(self._sql.select("SELECT state FROM plans WHERE name = ?", name)):
            if state not in tuple(entry.State):
                raise StoreError(f"plan {name!r} is damaged: its state is {state!r}")
            return entry.State(state)
        names = [each for (each,) in self._sql.select("SELECT name FROM plans")]
        advice = did_you_mean(name, names) or ""
        raise UsageError(f"the catalogue has no plan {name!r}. {advice}".strip())

    def _runs(self, name: str) -> Runs:
        runs: Runs = {}
        for revision, outcome, count, last_at in self._sql.select(_RUNS, name):
            runs.setdefault(revision, {})[outcome] = count, last_at
        return runs

    def _get(self, name: str, revision: int | None) -> SavedPlan:
        return self._revisions(name, revision, self._runs(name))[0]

    def _revisions(self, name: str, revision: int | None, runs: Runs) -> list[SavedPlan]:
        self._state(name)
        where = f"name = ? AND revision = coalesce(?, {_LATEST})"
        if found := self._read(where, (name, revision), runs):
            return found
        raise UsageError(f"plan {name!r} has no revision {revision}")

    def _read(self, where: str, given: tuple[Any, ...], runs: Runs) -> list[SavedPlan]:
        found = []
        rows = list(self._sql.select(f"{_REVISIONS} WHERE {where}", *given))
        for name, revision, state, saved_at, note, digest, text in rows:
            if not isinstance(text, str) or sha256(text.encode()).hexdigest() != digest:
                raise StoreError(f"revision {revision} of plan {name!r} is damaged")
            own = runs.get(revision, {})
            found.append(
                SavedPlan(
                    name=name,
                    revision=revision,
                    state=state,
                    saved_at=saved_at,
                    note=note,
                    plan=freeze(json.loads(text)),
                    outcomes={each: own.get(each, (0,))[0] for each in _OUTCOMES},
                    last_run_at=max((at for _, at in own.values()), default=None),
                )
            )
        return found
