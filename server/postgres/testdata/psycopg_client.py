"""Uses a served store as a program with psycopg 3 would. Arguments: a function below, and its own."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import psycopg
from psycopg import errors
from psycopg.types.json import Jsonb


def expect(got: object, want: object) -> None:
    if got != want:
        raise AssertionError(f"got {got!r}, want {want!r}")


@contextmanager
def raises(kind: type[Exception]) -> Iterator[None]:
    try:
        yield
    except kind:
        return
    raise AssertionError(f"no {kind.__name__} was raised")


def values(dsn: str) -> None:
    at = datetime(2026, 3, 1, 9, 30, 0, 250, timezone(timedelta(hours=2)))
    row = (True, 7, 2**40, 0.1, Decimal("-1234.50"), "né", at, date(1999, 12, 31), timedelta(days=2, seconds=3), None)
    with psycopg.connect(dsn, autocommit=True) as conn:
        conn.execute(
            "CREATE TABLE t (b boolean, i bigint, l bigint, f float8, n numeric(8,2), s text,"
            " at timestamptz, d date, span interval, missing text, j jsonb)"
        )
        for placeholder in ("%s", "%t", "%b"):
            conn.execute(f"INSERT INTO t VALUES ({', '.join([placeholder] * 11)})", (*row, Jsonb({"a": [1]})))
        for binary in (False, True):
            for _ in range(7):  # from the sixth on, it is a prepared statement
                rows = conn.execute("SELECT * FROM t WHERE at = %s AND s = %s LIMIT %s", (at, "né", 9), binary=binary).fetchall()
                expect(rows, [(*row, {"a": [1]})] * 3)
                expect(str(rows[0][4]), "-1234.50")
        expect(conn.execute("SELECT count(*) FROM t WHERE at > %s", (datetime(2026, 3, 1, 7, 30),)).fetchone(), (3,))
        for placeholder in ("%s", "%b"):
            query = f"SELECT count(*) FROM t WHERE i = ANY({placeholder}) AND s = ANY({placeholder}) AND at = ANY({placeholder})"
            expect(conn.execute(query, ([6, 7], ["né"], [at])).fetchone(), (3,))


def transactions(dsn: str) -> None:
    with psycopg.connect(dsn) as conn:
        expect(conn.execute("SELECT %s + 1", (1,), prepare=True).fetchone(), (2,))
        with raises(errors.UndefinedTable), conn.transaction():
            conn.execute("SELECT * FROM nothing")
        with raises(errors.ActiveSqlTransaction):
            conn.execute("CREATE TABLE t (n bigint)")
        conn.rollback()
        conn.autocommit = True
        conn.execute("CREATE TABLE t (n bigint)")


def pipeline(dsn: str) -> None:
    with psycopg.connect(dsn, autocommit=True) as conn:
        conn.execute("CREATE TABLE t (n bigint)")
        cursor = conn.cursor()
        cursor.executemany("INSERT INTO t VALUES (%s)", [(n,) for n in range(20)])
        expect(cursor.rowcount, 20)
        with raises(errors.DivisionByZero), conn.pipeline():
            conn.execute("SELECT 1 / %s", (0,))
            conn.execute("INSERT INTO t VALUES (100)")
        expect(sum(n for (n,) in cursor.stream("SELECT n FROM t")), 190)


def read_only(dsn: str) -> None:
    with psycopg.connect(dsn, autocommit=True) as conn:
        expect(conn.pgconn.ssl_in_use, True)
        expect(conn.execute("SELECT 1").fetchone(), (1,))
        with raises(errors.ReadOnlySqlTransaction):
            conn.execute("CREATE TABLE t (n bigint)")


def cancel(dsn: str, endless: str) -> None:
    """Cancels the query once standard input ends."""
    with psycopg.connect(dsn) as conn:

        def wait_and_cancel() -> None:
            sys.stdin.read()
            conn.cancel()

        threading.Thread(target=wait_and_cancel, daemon=True).start()
        with raises(errors.QueryCanceled):
            conn.execute(endless)
        conn.rollback()
        expect(conn.execute("SELECT 1").fetchone(), (1,))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
