"""The rows of schedules in a SQL store. Whoever changes one is writing alone."""

from typing import NamedTuple

from planpact.stores.formats import SCHEDULE_DUE_AT
from planpact.stores.sql import Sql, insert

ACTIVE = "active"
"""The state of a plan in the catalogue in which its schedules start runs."""


class ScheduleRow(NamedTuple):
    """Its columns have the names of its fields."""

    schedule_id: str
    name: str
    cron: str
    timezone: str
    inputs: str
    missed: str
    overlap: str
    next_at: int
    """The first time that has been neither taken nor passed over."""
    retry_at: int | None = None
    """No worker looks at it before this."""
    pending_at: int | None = None
    """A time that has been taken, and whose run may not be stored yet."""
    pending_run: str | None = None
    pending_revision: int | None = None
    last_at: int | None = None
    last_run: str | None = None
    problem: str | None = None


_COLUMNS = ", ".join(ScheduleRow._fields)
_PUT = f"""INSERT INTO schedules ({_COLUMNS}) VALUES {{}} ON CONFLICT (schedule_id)
    DO UPDATE SET {", ".join(f"{it} = excluded.{it}" for it in ScheduleRow._fields[1:])}"""
_DUE = f"""SELECT {_COLUMNS} FROM schedules WHERE {SCHEDULE_DUE_AT} <= ?
    AND (overlap != 'wait' OR pending_run IS NOT NULL OR NOT EXISTS (
        SELECT 1 FROM executions WHERE lower(execution_id) = lower(last_run) AND NOT sealed))
    ORDER BY {SCHEDULE_DUE_AT} LIMIT ?"""


def due(sql: Sql, now_ms: int, limit: int) -> list[ScheduleRow]:
    """The longest due first. It leaves out those that wait for the end of their last run."""
    return [ScheduleRow(*row) for row in sql.select(_DUE, now_ms, limit)]


def every(sql: Sql) -> list[ScheduleRow]:
    found = sql.select(f"SELECT {_COLUMNS} FROM schedules") if sql.version > 1 else ()
    return sorted(ScheduleRow(*row) for row in found)


def get(sql: Sql, schedule_id: str) -> ScheduleRow | None:
    found = list(sql.select(f"SELECT {_COLUMNS} FROM schedules WHERE schedule_id = ?", schedule_id))
    return ScheduleRow(*found[0]) if found else None


def put(sql: Sql, row: ScheduleRow) -> None:
    insert(sql, _PUT, [row])


def remove(sql: Sql, schedule_id: str) -> None:
    sql.write("DELETE FROM schedules WHERE schedule_id = ?", schedule_id)


def why_inactive(sql: Sql, name: str) -> str | None:
    """Why the schedules of that plan start no runs."""
    for (state,) in list(sql.select("SELECT state FROM plans WHERE name = ?", name)):
        return None if state == ACTIVE else f"plan {name!r} is {state}, and not {ACTIVE}"
    return f"plan {name!r} has been pruned from the catalogue"
