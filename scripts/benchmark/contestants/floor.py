import sqlite3

from benchmark.contestants.serving import CHAIN, ran, serve

database = sqlite3.connect("floor.db", isolation_level=None)
database.executescript(
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE steps (text)"
)


def commits():
    for _ in range(CHAIN):
        database.execute("INSERT INTO steps VALUES ('done')")
        ran.append(None)


serve({"Floor: one fsynced WAL commit|chain|": lambda: commits})
