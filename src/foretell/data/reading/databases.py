"""Databases: SQLite and DuckDB files, which are opened read-only, and a query on a connection or an address."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import unquote

import polars as pl

from foretell.base.errors import ForetellError, choose
from foretell.base.extras import require_extra
from foretell.base.files import sqlite_uri
from foretell.data.reading.files import File, redacted
from foretell.data.reading.header import named_header
from foretell.data.reading.options import Options
from foretell.data.reading.sheet import Cells, Sheet, frame_sheet, key, numbered

_ADDRESS = re.compile(r"(postgres(?:ql)?|mysql|mariadb|mssql|oracle|sqlite|\w+(?=\+))(\+\w+)?://")
_PASSWORD = re.compile(r"://[^:/]*:([^@]+)@|(?:password|pwd)=([^&;]+)", re.IGNORECASE)
_TABLES = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND substr(name, 1, 7) != 'sqlite_'"


def is_database(source: Any) -> bool:
    """Whether `source` is a database's address, a DB-API connection, or one of SQLAlchemy's."""
    if isinstance(source, str):
        return bool(_ADDRESS.match(source))
    return hasattr(type(source), "cursor") or type(source).__module__.startswith("sqlalchemy.")


def database_kind(start: bytes) -> str | None:
    """Of the file that begins with these bytes."""
    marks = {"SQLite": rb"SQLite format 3\x00", "DuckDB": rb"(?s).{8}DUCK.{4}\x00{4}"}
    return next((kind for kind, mark in marks.items() if re.match(mark, start)), None)


def query_sheet(source: Any, query: str | None) -> Sheet:
    """The answer to `query`. Neither the sheet nor an error holds an address, which may have a password in it."""
    if not query:
        raise ForetellError("Say which rows of the database to read, as in query='SELECT * FROM orders'.", "query")
    secrets = [text for pair in _PASSWORD.findall(source) for text in pair if text] if isinstance(source, str) else []
    with _explained("the database", [*secrets, *map(unquote, secrets)]):
        frame = _ask_server(source, query) if isinstance(source, str) else _ask(source, query)
    return frame_sheet(frame, "the query", numbered(1, frame.height))


def database_sheet(file: File, kind: str, options: Options) -> Sheet:
    """The answer to `query=`, or the `table=`, or the only table that has the named columns."""

    def ask(query: str) -> pl.DataFrame:
        with _explained(file.name), closing(_connect(file, kind)) as connection:
            return _ask(connection, query)

    if options.query:
        frame = ask(options.query)
        return frame_sheet(frame, file.name, numbered(1, frame.height))
    tables = sorted(ask(_TABLES).to_series())
    if options.table:
        tables = [
            {key(name): name for name in tables}.get(key(options.table)) or choose("table", options.table, tables)
        ]
    headers = {name: ask(f"SELECT * FROM {_quoted(name)} LIMIT 0").columns for name in tables}
    fitting = [name for name in tables if named_header([headers[name]], options) is not None] or tables
    if len(fitting) != 1:
        listed = f"the tables {', '.join(fitting)}. Name one with table=, or pass query=" if fitting else "no tables"
        raise ForetellError(f"{file.name} has {listed}.", "table")
    table, names = fitting[0], headers[fitting[0]]

    def fetch(positions: Sequence[int]) -> Cells:
        wanted = ", ".join(_quoted(names[at]) for at in set(positions))
        # An index that has all these columns would give the rows in its own order.
        frame = ask(f"SELECT {wanted} FROM {_quoted(table)}" + " NOT INDEXED" * (kind == "SQLite"))
        return [frame[names[at]] for at in positions], numbered(1, frame.height)

    return Sheet(names, fetch, f"{file.name}[{table}]")


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _connect(file: File, kind: str) -> Any:
    if kind == "SQLite":
        connection = sqlite3.connect(sqlite_uri(file.path.absolute(), "ro"), uri=True)
        connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # which would let a query write other files
        return connection
    require_extra("sql", "A DuckDB file")
    import duckdb

    return duckdb.connect(str(file.path), read_only=True, config={"enable_external_access": False})


def _ask_server(address: str, query: str) -> pl.DataFrame:
    if address.count("@") > 1 or re.search(r"[?&;](password|pwd)=.*@", address, re.IGNORECASE):
        raise ForetellError("Write each @ in the address's user or password as %40.")
    require_extra("sql", "A database's address")
    import sqlalchemy

    address = re.sub("^postgres(ql)?:", "postgresql+psycopg:", address)
    with sqlalchemy.create_engine(address, poolclass=sqlalchemy.NullPool).connect() as connection:
        if connection.dialect.name == "postgresql":
            connection.execution_options(postgresql_readonly=True)
        return _ask(connection, query)  # and nothing is committed


def _ask(connection: Any, query: str) -> pl.DataFrame:
    if type(connection).__module__.startswith("sqlalchemy."):  # which takes :word for a parameter
        query = re.sub(r"(?<![:\w\\]):(?=\w)", r"\\:", query)
    if "duckdb" in type(connection).__module__:
        frame = pl.DataFrame(connection.sql(query))  # as an Arrow stream, for which polars needs no pyarrow
    else:
        frame = pl.read_database(query, connection, infer_schema_length=None)
    # A database stores instants without their zone, and drivers show them in this computer's.
    return frame.with_columns(pl.col(pl.Datetime(time_zone="*")).dt.convert_time_zone("UTC"))


@contextmanager
def _explained(title: str, secrets: Sequence[str] = ()) -> Iterator[None]:
    try:
        yield
    except ForetellError:
        raise
    except Exception as error:  # each driver has its own family of errors
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        for secret in secrets:
            reason = reason.replace(secret, "***")
        raise ForetellError(f"Cannot read {title}: {redacted(reason)}") from None
