import sqlite3
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

from planpact import Actions, StepContext

actions = Actions()


@dataclass
class Ticket:
    title: str
    priority: Literal["low", "high"] = "low"


class Created(TypedDict):
    id: int


def sql(path: str, statement: str, *values: object) -> list[tuple[Any, ...]]:
    with closing(sqlite3.connect(path)) as desk, desk:
        desk.execute("CREATE TABLE IF NOT EXISTS tickets (title, priority, key UNIQUE)")
        return desk.execute(statement, values).fetchall()


def delete(ticket: Ticket, created: Created, step: StepContext) -> None:
    statement = "DELETE FROM tickets WHERE rowid = ? AND key IS ?"
    sql(step.environment["desk"], statement, created["id"], step.undo_data)


@actions.register("ticket.create", idempotent=True, undo=delete)
def create(ticket: Ticket, step: StepContext) -> Created:
    """Opens a ticket at the help desk."""
    key = step.idempotency_key
    step.save_undo(key)
    statement = """INSERT INTO tickets VALUES (?, ?, ?)
        ON CONFLICT (key) DO UPDATE SET key = key RETURNING rowid"""
    ((number,),) = sql(step.environment["desk"], statement, ticket.title, ticket.priority, key)
    return {"id": number}
