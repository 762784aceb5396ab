"""Connections and transactions, on SQLite or PostgreSQL."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, create_engine, event, exc, make_url

from detector.model.errors import InputError, ServiceError

_SQLITE_WAIT_S = 120
# Without the last two, a query to a host that has vanished waits for hours. The URL may set each of them.
_POSTGRESQL_DEFAULTS = {"connect_timeout": "10", "keepalives_idle": "30", "tcp_user_timeout": "60000"}
_SECRET_OPTIONS = ("password", "sslpassword")
# A frozen worker must not hold its locks against the worker that took over its partitions.
_IDLE_IN_TRANSACTION_MS = 600_000
_FAILURES = (exc.OperationalError, exc.InterfaceError, exc.InternalError, exc.TimeoutError)
_PROGRAM_LIMIT_EXCEEDED = "54"
# Limits that SQLite and psycopg report in the same class as an outage, with no code of their own.
_INPUT_OVER_LIMIT = ("too many SQL variables", "integer overflow", "number of parameters must be between")


def is_database_failure(error: BaseException) -> bool:
    """True where the database is at fault and the same input may succeed later."""
    cause = getattr(error, "orig", None)
    if (getattr(cause, "sqlstate", None) or "").startswith(_PROGRAM_LIMIT_EXCEEDED):
        return False
    if any(limit in str(cause) for limit in _INPUT_OVER_LIMIT):
        return False
    # The base class itself is what SQLite raises for a damaged file.
    return isinstance(error, _FAILURES) or type(error) is exc.DatabaseError


class Database:
    def __init__(self, url: str | URL, *, write_ahead_log: bool = True) -> None:
        self.url = _parse(url)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        if self.is_sqlite:
            self.engine = create_engine(self.url, connect_args={"timeout": _SQLITE_WAIT_S}, hide_parameters=True)
            event.listen(self.engine, "connect", _prepare_sqlite)
            if write_ahead_log:
                event.listen(self.engine, "connect", _use_write_ahead_log)
        else:
            options = {name: value for name, value in _POSTGRESQL_DEFAULTS.items() if name not in self.url.query}
            self.engine = create_engine(self.url, pool_pre_ping=True, connect_args=options, hide_parameters=True)
            event.listen(self.engine, "connect", _prepare_postgresql)

    @classmethod
    def read_only(cls, path: Path) -> "Database":
        """Opens an SQLite file without changing it, so it may lie where nothing can be written."""
        url = URL.create("sqlite", database=path.resolve().as_uri(), query={"mode": "ro", "uri": "true"})
        database = cls(url, write_ahead_log=False)
        database.url = URL.create("sqlite", database=str(path))
        return database

    @classmethod
    def archive(cls, path: Path) -> "Database":
        """Opens a backup to write. A write-ahead log would double its size, and need a writable folder to be read."""
        return cls(URL.create("sqlite", database=str(path)), write_ahead_log=False)

    def __str__(self) -> str:
        return self.url.difference_update_query(_SECRET_OPTIONS).render_as_string(hide_password=True)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that commits at the end, or rolls back on an error."""
        # SQLite cannot wait for the lock once a transaction has read, so a writer takes it first.
        with self._transaction("BEGIN IMMEDIATE") as connection:
            yield connection

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _transaction(self, sqlite_begin: str) -> Iterator[Connection]:
        try:
            with self.engine.begin() as connection:
                if self.is_sqlite:
                    connection.exec_driver_sql(sqlite_begin)
                yield connection
        except exc.SQLAlchemyError as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            if isinstance(error, exc.DataError):
                raise InputError(f"the input holds a value that the database cannot take: {cause}") from error
            if not is_database_failure(error):
                raise
            raise ServiceError(f"database {self}: {cause}") from error


def _parse(text: str | URL) -> URL:
    try:
        url = make_url(text)
    except (exc.ArgumentError, ValueError):
        raise InputError(
            "the database must be a URL, such as sqlite:///fiberdrift.db or postgresql://HOST/NAME"
        ) from None
    if url.get_backend_name() in ("postgresql", "postgres"):
        return _checked_postgresql(url)
    if url.get_backend_name() != "sqlite":
        raise InputError(f"the database must be SQLite or PostgreSQL, not {url.get_backend_name()}")
    return url


def _checked_postgresql(url: URL) -> URL:
    from psycopg.pq import Conninfo

    # The rest of the password would be taken for the host, and be printed in every error.
    if any("@" in str(part) for part in (url.host, url.database, *url.query)):
        raise InputError("the database's URL has a second @: in a password, write it as %40")
    if unknown := url.query.keys() - {option.keyword.decode() for option in Conninfo.get_defaults()}:
        raise InputError(f"the database's URL has an option that PostgreSQL does not know: {min(unknown)}")
    return url.set(drivername="postgresql+psycopg")


def _prepare_sqlite(connection: Any, _: object) -> None:
    # The driver's own transactions start late and break savepoints.
    connection.isolation_level = None
    connection.executescript("PRAGMA foreign_keys=ON; PRAGMA cache_size=-32000")


def _use_write_ahead_log(connection: Any, _: object) -> None:
    """Turns on the write-ahead log, so that readers never wait for the writer."""
    connection.executescript("PRAGMA journal_mode=WAL")


def _prepare_postgresql(connection: Any, _: object) -> None:
    connection.execute(f"SET TIME ZONE 'UTC'; SET idle_in_transaction_session_timeout = {_IDLE_IN_TRANSACTION_MS}")
    connection.commit()
