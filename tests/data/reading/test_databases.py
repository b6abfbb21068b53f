import json
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import traceback
from contextlib import closing
from datetime import UTC, date, datetime
from pathlib import Path

import duckdb
import psycopg
import pytest
import sqlalchemy

import foretell as ft
from foretell.data.reading import as_events

TABLES = """
CREATE TABLE customers (name TEXT);
CREATE TABLE "my orders" (customer BIGINT, item TEXT, day DATE, amount NUMERIC(6, 2));
INSERT INTO "my orders" VALUES (9007199254740993, '007', '2024-01-05', NULL), (7, 'a:b', '2024-01-06', 2.5);
"""
MAPPING = {"subject": "customer", "object": "item", "time": "day", "columns": ["amount"]}
ROWS = [("9007199254740993", None, "007", date(2024, 1, 5), None), ("7", None, "a:b", date(2024, 1, 6), 2.5)]
QUERY = """SELECT * FROM "my orders" WHERE item LIKE '%:b';"""
PASSWORD = "s3cr@t/word"
ENCODED = "s3cr%40t%2Fword"


def rows(source, **options):
    return ft.read(source, **MAPPING, **options).to_polars().rows()


@pytest.fixture(params=[sqlite3, duckdb], ids=["sqlite", "duckdb"])
def database(request, tmp_path):
    path = tmp_path / "shop #1.db"
    with closing(request.param.connect(str(path))) as connection:
        (connection.executescript if request.param is sqlite3 else connection.execute)(TABLES)
    return request.param, path


def test_a_file_gives_a_table_or_the_answer_to_a_query(database):
    _, path = database
    assert rows(path) == rows(path, table="My Orders") == ROWS
    events = ft.read(path, **MAPPING, query=QUERY)
    assert events.to_polars().rows() == as_events(path, events.options).to_polars().rows() == ROWS[1:]
    for options, message in (({}, "customers, my orders.*table="), ({"table": "x"}, "Unknown table")):
        with pytest.raises(ft.ForetellError, match=message):
            ft.read(path, **options)


def test_a_query_cannot_change_a_file_or_write_another(database, tmp_path):
    driver, path = database
    copy = f"VACUUM INTO '{tmp_path}/copy'" if driver is sqlite3 else f"COPY customers TO '{tmp_path}/copy'"
    for query in ('DELETE FROM "my orders"', copy):
        with pytest.raises(ft.ForetellError, match="Cannot read"):
            rows(path, query=query)
    assert (rows(path), (tmp_path / "copy").exists()) == (ROWS, False)


def test_a_connection_is_asked_and_left_open(database):
    driver, path = database
    with closing(driver.connect(str(path))) as connection:
        assert rows(connection, query=QUERY) == rows(connection, query=QUERY) == ROWS[1:]
        with pytest.raises(ft.ForetellError, match="query="):
            rows(connection)


def test_a_sqlite_column_may_mix_types():
    with closing(sqlite3.connect(":memory:")) as connection:
        values = ", ".join([*["(1, 2)"] * 200, "('007', 2.5)"])
        table = ft.read(connection, 0, None, 1, query=f"VALUES {values}").table["subject", "object"]
    assert (table.row(0), table.row(-1)) == (("1", "2"), ("007", "2.5"))


def test_a_query_is_not_ignored_for_a_file_that_is_no_database(write):
    with pytest.raises(ft.ForetellError, match="query= is for databases"):
        ft.read(write("subject,object\na,b\n"), query=QUERY)


@pytest.fixture(scope="module")
def postgres():
    """The address of a server of the tests' own."""
    found = shutil.which("initdb") or next(Path("/usr/lib/postgresql").glob("*/bin/initdb"), None)
    if not found or os.name != "posix":
        pytest.skip("PostgreSQL is not installed")
    tools, user = Path(found).resolve().parent, "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:

        def run(tool, *arguments):
            subprocess.run([tools / tool, "-D", "data", *arguments], cwd=folder, user=user, check=True, timeout=120)

        Path(folder, "password").write_text(PASSWORD)
        if user:
            for path in (folder, Path(folder, "password")):
                shutil.chown(path, user)
        run(
            "initdb", "-U", "ann", "--pwfile=password", "--auth=scram-sha-256", "--no-sync", "--no-locale", "-E", "UTF8"
        )
        run("pg_ctl", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -c timezone=Asia/Tokyo", "start")
        try:
            address = f"postgresql://ann:{ENCODED}@127.0.0.1:{port}/postgres"
            with psycopg.connect(address) as connection:
                connection.execute(TABLES)
            yield address
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


def test_postgresql_by_address_and_by_connection(postgres):
    engine = sqlalchemy.create_engine(postgres.replace(":", "+psycopg:", 1), poolclass=sqlalchemy.NullPool)
    with psycopg.connect(postgres) as connection, engine.connect() as other:
        for source in (postgres, postgres.replace("postgresql", "postgres", 1), connection, engine, other):
            assert rows(source, query=QUERY) == ROWS[1:]
    typed = "SELECT md5('a')::uuid AS subject, 1.50 AS object, timestamptz '2024-01-05 10:00+02' AS time"
    subject, _, target, time = ft.read(postgres, query=typed).to_polars().row(0)
    assert (subject[:9], target, time.isoformat()) == (
        "0cc175b9-",
        "1.50",
        datetime(2024, 1, 5, 8, tzinfo=UTC).isoformat(),
    )


def test_a_server_is_only_read_and_only_with_a_query_that_the_user_gives(postgres):
    with pytest.raises(ft.ForetellError, match="read-only"):
        rows(postgres, query='WITH gone AS (DELETE FROM "my orders" RETURNING *) SELECT * FROM gone')
    with pytest.raises(ft.ForetellError, match="query="):
        as_events(postgres, ft.read(postgres, **MAPPING, query=QUERY).options)


def test_a_password_is_never_stored_or_printed(postgres, cli):
    events = ft.read(postgres, **MAPPING, query=QUERY)
    said = [json.dumps(events.options), events.table.write_csv(), *events.notes]
    result = cli("inspect", postgres, "--query", QUERY)
    assert "--subject customer" in result.out
    said += [result.out, result.err]
    many = "SELECT n % 3 AS subject, n % 5 + 9 AS object, n AS time FROM generate_series(1, 200) AS n"
    result = cli("backtest", f"{postgres}?password={ENCODED}", "--query", many, "--model", "recency", "-f", "json")
    assert result.code == 0
    said += [result.out, result.err]
    wrong = [
        postgres.replace(ENCODED, "s3cr-wrong"),
        postgres.replace(ENCODED, PASSWORD),
        postgres.replace("postgresql", "postgresql+nodriver", 1),
        postgres.replace("postgresql", "https", 1),
        postgres.replace(f":{ENCODED}", "") + "x?password=s3cr",
        "host=127.0.0.1 password=s3cr",
    ]
    for address in wrong:
        with pytest.raises(ft.ForetellError) as caught:
            rows(address, query=QUERY)
        said += traceback.format_exception(caught.value)
    assert not [text for text in said if "s3cr" in text or "t/word" in text]


@pytest.mark.parametrize("table", ["steps", "seen"])
def test_an_index_does_not_change_the_order_of_the_rows(tmp_path, table):
    with closing(sqlite3.connect(path := tmp_path / "a.db")) as connection:
        connection.executescript(
            "CREATE TABLE steps (subject, object, time, note TEXT); CREATE INDEX i ON steps (subject, object, time);"
            "CREATE VIEW seen AS SELECT * FROM steps ORDER BY rowid;"
            "INSERT INTO steps VALUES ('a', 'open', 1, ''), ('a', 'close', 1, '');"
        )
    assert ft.read(path, table=table).table["object"].to_list() == ["open", "close"]


def test_an_infinite_date_is_refused_by_its_row():
    with duckdb.connect() as connection, pytest.raises(ft.ForetellError, match=r"row 1.*outside the years"):
        ft.read(connection, query="SELECT 'infinity'::DATE AS time")
