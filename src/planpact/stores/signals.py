"""Signals in a SQL store's inbox.

A sender and an owner each hold the root's lock while they write. So a signal is either stored
before its run ends, or refused; and it is marked as taken only by the commit that records that.
"""

from collections.abc import Collection, Sequence

from planpact.documents.values import compact
from planpact.kernel.inbox import Signal
from planpact.recovery.signalling import SignalStatus, check_room
from planpact.stores import rows
from planpact.stores.protocol import unknown_execution
from planpact.stores.sql import Sql, insert, select_in, write_in

_IS_UNTAKEN = "inbox.kind = 'signal' AND inbox.fate IS NULL"
_RECEIVER = "lower(it.execution_id) = lower(inbox.execution_id)"
_BY_KEY = """SELECT position, message FROM inbox
    WHERE root = ? AND kind = 'signal' AND message_key = ?"""
_MISS = f"""UPDATE inbox SET fate = 'missed' WHERE root = ? AND {_IS_UNTAKEN}
    AND EXISTS (SELECT 1 FROM executions it WHERE {_RECEIVER} AND it.status IS NOT NULL)"""
_UNTAKEN = f"""FROM inbox CROSS JOIN executions it
    WHERE {_IS_UNTAKEN} AND {_RECEIVER} AND it.status IS NULL"""
_FLAG = f"""UPDATE executions SET signalled = TRUE WHERE lower(execution_id) IN ({{}})
    AND EXISTS (SELECT 1 FROM inbox
        WHERE inbox.root = lower(executions.execution_id) AND {_IS_UNTAKEN})"""
_STATUS = f"""SELECT fate, coalesce(it.status, top.status)
    FROM inbox, executions it, executions top
    WHERE position = ? AND inbox.execution_id = ? AND kind = 'signal'
    AND {_RECEIVER} AND lower(top.execution_id) = lower(inbox.root)"""


def send(sql: Sql, root: str, signal: Signal, token: str) -> Signal:
    """While writing alone. `token` stands in for a key, so that the write can be tried again."""
    ids = {root, signal.execution_id.lower()}
    key = token if signal.key is None else compact([signal.execution_id.lower(), signal.key])
    sql.lock(ids, 0)
    if not (found := list(sql.select(_BY_KEY, root, key))):
        query = "SELECT status FROM executions WHERE lower(execution_id) IN ({})"
        statuses = select_in(sql, query, [(each,) for each in ids])
        if len(statuses) < len(ids):
            raise unknown_execution(signal.execution_id)
        sql.write(_MISS, root)  # Those to children that have ended take up no room.
        ((untaken,),) = sql.select(
            f"SELECT count(*) FROM inbox WHERE root = ? AND {_IS_UNTAKEN}", root
        )
        check_room(signal, has_ended=any(each for (each,) in statuses), untaken=untaken)
        insert(sql, rows.SEND, [rows.of_signal(root, key, signal)])
        flag(sql, [root])
        statement = "UPDATE executions SET woken_at = ? WHERE lower(execution_id) = ?"
        sql.write(statement, signal.at, root)
        found = list(sql.select(_BY_KEY, root, key))
    return rows.signal(*found[0])


def flag(sql: Sql, roots: Collection[str]) -> None:
    """When a signal is stored or a step comes to wait for one: the two may now fit.

    `due.py` finds out whether they do, and takes the flag down if not.
    """
    write_in(sql, _FLAG, [(each,) for each in roots])


def take(sql: Sql, positions: Sequence[int]) -> None:
    statement = "UPDATE inbox SET fate = 'taken' WHERE position IN ({})"
    write_in(sql, statement, [(each,) for each in positions])


def untaken(sql: Sql, root: str) -> list[Signal]:
    query = f"SELECT position, message {_UNTAKEN} AND inbox.root = ? ORDER BY position"
    return [rows.signal(*row) for row in sql.select(query, root.lower())] if sql.version > 1 else []


def awaited(sql: Sql, names: Collection[tuple[str, str]]) -> list[tuple[str, str, Signal]]:
    """The untaken ones with those roots and names, each with its root and its execution's path."""
    query = f"""SELECT inbox.root, it.path, position, message {_UNTAKEN}
        AND inbox.root IN ({{}}) AND inbox.name IN ({{}})"""
    found = select_in(sql, query, list(names))
    return [(root, path or "", rows.signal(*row)) for root, path, *row in found]


def status(sql: Sql, execution_id: str, position: int) -> SignalStatus | None:
    """One statement reads the signal and its run, so it sees both as of one moment."""
    found = sql.select(_STATUS, position, execution_id.lower()) if sql.version > 1 else ()
    for fate, outcome in list(found):
        return "taken" if fate == "taken" else "missed" if outcome else "pending"
    return None
