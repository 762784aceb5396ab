"""Connections and transactions, on SQLite or PostgreSQL."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, create_engine, event, exc, make_url

from detector.errors import InputError, ServiceError

_SQLITE_WAIT_S = 120
_CONNECT_TIMEOUT_S = 10
# A frozen worker must not hold its locks against the worker that took over its partitions.
_IDLE_IN_TRANSACTION_MS = 600_000
_FAILURES = (exc.OperationalError, exc.InterfaceError, exc.InternalError, exc.TimeoutError)
_PROGRAM_LIMIT_EXCEEDED = "54"


def is_database_failure(error: BaseException) -> bool:
    """True where the database is at fault and the same input may succeed later."""
    cause = getattr(error, "orig", None)
    if (getattr(cause, "sqlstate", None) or "").startswith(_PROGRAM_LIMIT_EXCEEDED):
        return False
    # The base class itself is what SQLite raises for a damaged file.
    return isinstance(error, _FAILURES) or type(error) is exc.DatabaseError


class Database:
    def __init__(self, url: str | URL) -> None:
        self.url = _parse(url)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        if self.is_sqlite:
            self.engine = create_engine(self.url, connect_args={"timeout": _SQLITE_WAIT_S}, hide_parameters=True)
            event.listen(self.engine, "connect", _prepare_sqlite)
        else:
            self.engine = create_engine(
                self.url, pool_pre_ping=True, connect_args={"connect_timeout": _CONNECT_TIMEOUT_S}, hide_parameters=True
            )
            event.listen(self.engine, "connect", _prepare_postgresql)

    @classmethod
    def at(cls, path: Path) -> "Database":
        return cls(URL.create("sqlite", database=str(path)))

    def __str__(self) -> str:
        return self.url.difference_update_query(["password"]).render_as_string(hide_password=True)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Commits at the end, or leaves nothing."""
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
            if not is_database_failure(error):
                raise
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise ServiceError(f"database {self}: {cause}") from error


def _parse(text: str | URL) -> URL:
    try:
        url = make_url(text)
    except (exc.ArgumentError, ValueError):
        raise InputError(
            "the database must be a URL, such as sqlite:///fiberdrift.db or postgresql://HOST/NAME"
        ) from None
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite":
        raise InputError(f"the database must be SQLite or PostgreSQL, not {url.get_backend_name()}")
    return url


def _prepare_sqlite(connection: Any, _: object) -> None:
    # The driver's own transactions start late and break savepoints.
    connection.isolation_level = None
    connection.executescript("PRAGMA journal_mode=WAL; PRAGMA foreign_keys=ON; PRAGMA cache_size=-32000")


def _prepare_postgresql(connection: Any, _: object) -> None:
    connection.execute(f"SET TIME ZONE 'UTC'; SET idle_in_transaction_session_timeout = {_IDLE_IN_TRANSACTION_MS}")
    connection.commit()
