"""Checks psycopg and SQLAlchemy against the cluster at the HOST:PORT given."""

import datetime as dt
import sys
import threading
import uuid
from decimal import Decimal

import psycopg
import sqlalchemy as sa


def expect(got: object, want: object) -> None:
    """Fails unless the two are equal."""
    if got != want:
        raise AssertionError(f"got {got!r}, want {want!r}")


def check_values(conn: psycopg.Connection) -> None:
    """Sends a value of each type and reads it back, as text and as binary."""
    values = [
        True, -7, 2**40, 0.1, Decimal("-12345.0670"), "é'", b"\x00\xff", None,
        dt.date(1969, 7, 20), dt.time(1, 2, 3, 4), uuid.uuid4(),
        dt.datetime(2024, 2, 29, 1, 2, 3, 4, tzinfo=dt.UTC), dt.timedelta(-3, 5, 7),
        [1, None], [[1.5], [2.5]], [Decimal("1.5"), Decimal("0.25")],
    ]  # fmt: skip
    for value in values:
        for mark, binary in (("%t", False), ("%b", True)):
            row = conn.execute(f"SELECT {mark}", [value], binary=binary).fetchone()
            expect(row, (value,))


def check_psycopg(address: str) -> None:
    """Covers prepared statements, cursors, COPY, nested transactions and cancel."""
    with psycopg.connect(f"postgresql://quern@{address}/quern") as conn:
        check_values(conn)
        for n in range(1, 9):  # the later ones are prepared
            row = conn.execute("SELECT name FROM items WHERE id = %s", [n]).fetchone()
            expect(row, (f"item {n}",))
        with conn.cursor("named") as cursor:
            cursor.execute("SELECT id FROM items WHERE id > %s ORDER BY 1", [1000])
            expect([row[0] for row in cursor], list(range(1001, 5001)))
        sql = "COPY (TABLE cheap ORDER BY 1) TO STDOUT (FORMAT binary)"
        with conn.cursor().copy(sql) as copy:
            copy.set_types(["int4", "text"])
            expect(list(copy.rows()), [(1, "item 1"), (2, "item 2")])
        try:
            with conn.transaction():
                conn.execute("SELECT 1 / 0")
        except psycopg.errors.DivisionByZero:
            expect(conn.execute("SELECT 1").fetchone(), (1,))
        else:
            raise AssertionError("a division by zero went unnoticed")
        check_cancel(conn)


def check_cancel(conn: psycopg.Connection) -> None:
    """Cancels until a query that would not end has done so."""
    ended = threading.Event()

    def cancel() -> None:
        while not ended.wait(0.2):
            conn.cancel_safe()

    canceller = threading.Thread(target=cancel)
    canceller.start()
    try:
        conn.execute("SELECT max(n % 977) FROM generate_series(1, 900000000000) g(n)")
    except psycopg.errors.QueryCanceled:
        return
    finally:
        ended.set()
        canceller.join()
    raise AssertionError("the query was not cancelled")


def check_sqlalchemy(address: str) -> None:
    """Reflects the schema, and queries through what was reflected."""
    engine = sa.create_engine(f"postgresql+psycopg://quern@{address}/quern")
    inspector = sa.inspect(engine)
    expect(inspector.get_schema_names(), ["information_schema", "public", "system"])
    expect(inspector.get_table_names(), ["items"])
    expect(inspector.get_view_names(), ["cheap"])
    expect(inspector.get_view_definition("cheap")[:15], "SELECT id, name")
    expect([inspector.has_table(name) for name in ("items", "other")], [True, False])
    expect(inspector.get_indexes("items") + inspector.get_foreign_keys("items"), [])
    expect(inspector.get_sequence_names() + inspector.get_temp_table_names(), [])

    metadata = sa.MetaData()
    metadata.reflect(engine, views=True)
    items = metadata.tables["items"]
    expect(
        [f"{c.name} {c.type.compile(engine.dialect)}" for c in items.columns],
        ["id INTEGER", "name TEXT", "price NUMERIC(10, 2)", "day DATE", "tags INTEGER[]"],
    )
    query = sa.select(items).where(items.c.price > 2).order_by(items.c.id).limit(1)
    with engine.connect().execution_options(stream_results=True) as conn:
        want = (2, "item 2", Decimal("2.50"), dt.date(2024, 1, 3), [2, None])
        expect(conn.execute(query).all(), [want])
    engine.dispose()


def check_writes(address: str) -> None:
    """Writes through psycopg's executemany and copy, and through SQLAlchemy."""
    url = f"://quern@{address}/quern"
    with psycopg.connect("postgresql" + url, autocommit=True) as conn:
        cursor = conn.execute("CREATE TABLE orders (id integer NOT NULL, code text)")
        cursor.executemany("INSERT INTO orders VALUES (%s, %s)", [(1, "007"), (2, None)])
        expect(cursor.rowcount, 2)
        for first, form in ((3, "text"), (5, "binary")):
            with cursor.copy(f"COPY orders FROM STDIN (FORMAT {form})") as copy:
                copy.set_types(["int4", "text"])
                copy.write_row((first, "a\tb\n"))
                copy.write_row((first + 1, None))
            expect(cursor.rowcount, 2)
        try:
            with cursor.copy("COPY orders FROM STDIN (FORMAT csv)") as copy:
                copy.write("7,a\n,b\n")
        except psycopg.errors.NotNullViolation as error:
            expect('line 2, column "id"' in str(error), True)
        else:
            raise AssertionError("a missing id went unnoticed")

    engine = sa.create_engine("postgresql+psycopg" + url)
    orders = sa.Table("orders", sa.MetaData(), autoload_with=engine)
    with engine.begin() as conn:
        expect(conn.execute(orders.delete().where(orders.c.code.is_(None))).rowcount, 3)
    with engine.begin() as conn:
        conn.execute(orders.insert().values(id=9, code="z"))
    with engine.connect() as conn:
        rows = conn.execute(sa.select(orders).order_by(orders.c.id)).all()
        expect(rows, [(1, "007"), (3, "a\tb\n"), (5, "a\tb\n"), (9, "z")])
    engine.dispose()


if __name__ == "__main__":
    check_psycopg(sys.argv[1])
    check_sqlalchemy(sys.argv[1])
    check_writes(sys.argv[1])
