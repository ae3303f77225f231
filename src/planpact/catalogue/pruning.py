"""Removing finished runs' records.

Each run keeps its row, with its outcome and its last hash. So its id stays taken, its revision's
record stays whole, and an index lists it as pruned, where a deleted run would be passed over.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from planpact.catalogue.entries import PrunedRun
from planpact.catalogue.retention import Retention
from planpact.stores.database import Database

_HELD = """SELECT key, lower(execution_id), execution_id, name, status, completed_at, sealed,
    lower(root), lower(redrives) FROM executions WHERE pruned_at IS NULL
    ORDER BY completed_at DESC, key DESC"""


class Line(NamedTuple):
    """A run and its successors, which cite its records. They go together, or not at all."""

    runs: list[PrunedRun]
    keys: list[int]


def prunable(database: Database, retention: Retention) -> list[Line]:
    """The oldest first. Only finished runs count toward those that are kept."""
    keys: dict[str, list[int]] = {}
    unfinished, finished, successors, firsts = set(), {}, {}, []
    for key, own, *about, sealed, root, predecessor in database.sql.select(_HELD):
        keys.setdefault(root or own, []).append(key)
        if not sealed:
            unfinished.add(root or own)
        elif not root:
            finished[own] = about
        if predecessor:
            successors[predecessor] = own
        elif not root:
            firsts.append(own)
    old = {
        own: PrunedRun(
            execution_id=it, name=name, status=status, completed_at=at, journals=len(keys[own])
        )
        for place, (own, (it, name, status, at)) in enumerate(finished.items())
        if own not in unfinished and retention.lets_go(place, at)
    }
    lines = []
    for first in reversed(firsts):
        names = [first]
        while names[-1] in successors:
            names.append(successors.pop(names[-1]))
        if all(each in old for each in names):
            lines.append(Line([old[it] for it in names], [key for it in names for key in keys[it]]))
    return lines


def prune(database: Database, lines: Sequence[Line], now_ms: int) -> list[PrunedRun]:
    """Less any that has been redriven, or pruned, since it was chosen."""
    changed = """SELECT 1 FROM executions WHERE redrives = ?
        UNION ALL SELECT 1 FROM executions
        WHERE lower(execution_id) = lower(?) AND pruned_at IS NOT NULL"""
    pruned = []
    with database.sql.writing():
        for runs, keys in lines:
            if not list(database.sql.select(changed, *[runs[-1].execution_id] * 2)):
                for key in keys:
                    _erase(database, key, now_ms)
                for each, table in itertools.product(runs, ("decisions", "held_values")):
                    statement = f"DELETE FROM {table} WHERE root = ?"
                    database.sql.write(statement, each.execution_id.lower())
                pruned += runs
    return pruned


def _erase(database: Database, key: int, now_ms: int) -> None:
    last = "(SELECT max(seq) FROM commits WHERE execution = ?)"
    database.sql.write(f"DELETE FROM commits WHERE execution = ? AND seq < {last}", key, key)
    database.sql.write("UPDATE commits SET lines = '' WHERE execution = ?", key)
    statement = "UPDATE executions SET pruned_at = ?, name = NULL, error_code = NULL WHERE key = ?"
    database.sql.write(statement, now_ms, key)
