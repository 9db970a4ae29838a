"""Two transactions read and then write, so SQLite refuses one at once, whatever the timeout."""
# expect: failed OperationalError
# tells: runs SELECT on `stock.db`

import sqlite3
import sys
import tempfile

from harness import in_processes

FIXED = "fixed" in sys.argv


def run(*statements):
    database = sqlite3.connect(f"{folder}/stock.db", timeout=60, isolation_level=None)
    rows = [database.execute(statement).fetchall() for statement in ("PRAGMA synchronous = OFF", *statements)]
    database.close()
    return rows[-1]


def sell():
    run("BEGIN IMMEDIATE" if FIXED else "BEGIN", "SELECT n FROM stock", "UPDATE stock SET n = n - 1", "COMMIT")


with tempfile.TemporaryDirectory() as folder:
    run("CREATE TABLE stock (n)", "INSERT INTO stock VALUES (2)")
    in_processes(sell, count=2)
    assert run("SELECT n FROM stock") == [(0,)]
