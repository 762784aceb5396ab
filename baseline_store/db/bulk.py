"""Reads and writes of many rows at once, the same on both databases."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from itertools import islice
from operator import itemgetter
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec
from sqlalchemy import (
    ARRAY,
    ColumnDefault,
    ColumnElement,
    Connection,
    Dialect,
    Float,
    LargeBinary,
    Row,
    Select,
    Table,
    any_,
    bindparam,
    func,
    literal,
    select,
)
from sqlalchemy.types import TypeEngine

if TYPE_CHECKING:
    from sqlalchemy.dialects import postgresql, sqlite

T = TypeVar("T")
Values = Mapping[str, Any]
Columns = dict[str, Sequence[Any]]

# Well under the number of parameters that either database takes in one statement.
_CHUNK = 5000
# Up to about this many, a parameter for each costs less than building the query of an array.
_FEW_VALUES = 100


def chunked(items: Iterable[T], size: int = _CHUNK) -> Iterator[list[T]]:
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


def rows_in(
    connection: Connection, query: Select[*tuple[Any, ...]], column: ColumnElement[Any], values: Iterable[Any]
) -> Iterator[Row[*tuple[Any, ...]]]:
    """The query's rows whose column has one of the values, however many there are."""
    for chunk in chunked(sorted(set(values))):
        if len(chunk) == 1:
            yield from connection.execute(_for_one_value(query, column), {"one_value": chunk[0]}).all()
        else:
            yield from connection.execute(query.where(is_in(connection, column, chunk))).all()


@lru_cache(maxsize=256)
def _for_one_value(query: Select[*tuple[Any, ...]], column: ColumnElement[Any]) -> Select[*tuple[Any, ...]]:
    """The query for one value. It is cached, since building a statement costs more than running it for one link."""
    return query.where(column == bindparam("one_value"))


def is_in(connection: Connection, column: ColumnElement[Any], values: list[Any]) -> ColumnElement[bool]:
    """An IN condition. It sends one array where it can, since a parameter per value costs more than the look-up."""
    if connection.dialect.name == "postgresql":
        return column == any_(literal(values, ARRAY(column.type)))
    if len(values) > _FEW_VALUES and type(values[0]) is int:
        return column.in_(select(func.json_each(msgspec.json.encode(values).decode()).table_valued("value").c.value))
    return column.in_(values)


def as_record(row: Row[*tuple[Any, ...]], shape: type[T], **more: object) -> T:
    """The row as a struct with fields of the same names."""
    # A column's name is a subclass of str, which msgspec refuses as a key.
    return msgspec.convert(dict(zip(map(str, row._fields), row, strict=True)) | more, shape)


def as_new_row(record: msgspec.Struct) -> dict[str, Any]:
    """The record's fields without its id, which the database gives."""
    return {name: value for name, value in msgspec.structs.asdict(record).items() if name != "id"}


def insert_into(connection: Connection, table: Table) -> "postgresql.Insert | sqlite.Insert":
    """An INSERT that offers ON CONFLICT."""
    # Imported late, since a command that only reads SQLite has no use for PostgreSQL's large dialect.
    from sqlalchemy.dialects import postgresql, sqlite

    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def insert_new(connection: Connection, table: Table, rows: Sequence[Values]) -> None:
    """Inserts the rows, and skips any that conflict with a stored one."""
    _write(connection, table, rows, "ON CONFLICT DO NOTHING")


def insert_tuples(connection: Connection, table: Table, columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Inserts rows given as tuples. A repeated value is converted only once, so values must be hashable."""
    if rows:
        values = Columns(zip(columns, zip(*rows, strict=True), strict=True))
        _insert(connection, table, _converted(connection, table, values, cache), "")


def upsert(connection: Connection, table: Table, rows: Sequence[Values], newest_by: str | None = None) -> None:
    """Inserts the rows, or replaces the given columns of those with the same primary key. The last of two wins.

    A stored row stays if its time in the column `newest_by` is the later.
    """
    if rows:
        key = table.primary_key.columns.keys()
        target = ", ".join(f'"{name}"' for name in key)
        changes = ", ".join(f'"{name}" = excluded."{name}"' for name in rows[0] if name not in key)
        if newest_by:
            changes += f' WHERE excluded."{newest_by}" >= "{table.name}"."{newest_by}"'
        last = dict(zip(map(itemgetter(*key), rows), rows, strict=True))
        _write(connection, table, list(last.values()), f"ON CONFLICT ({target}) DO UPDATE SET {changes}")


def update_by_id(connection: Connection, table: Table, changes: Mapping[int, Values]) -> None:
    """Updates rows, given their new values by id. Every row must name the same columns."""
    if changes:
        values = _converted(connection, table, _by_column(list(changes.values())) | {"id": list(changes)})
        names = [f'"{name}"' for name in values if name != "id"]
        settings = ", ".join(f"{name} = given.{name}" for name in names)
        statement = f'UPDATE "{table.name}" SET {settings} FROM ({{}}) AS given WHERE "{table.name}".id = given.id'
        _execute(connection, table, statement, values)


def _write(connection: Connection, table: Table, rows: Sequence[Values], on_conflict: str) -> None:
    if rows:
        defaults = {
            each.name: [each.default.arg] * len(rows) for each in table.c if isinstance(each.default, ColumnDefault)
        }
        _insert(connection, table, _converted(connection, table, defaults | _by_column(rows)), on_conflict)


def _insert(connection: Connection, table: Table, values: Columns, on_conflict: str) -> None:
    names = ", ".join(f'"{name}"' for name in values)
    statement = f'INSERT INTO "{table.name}" ({names}) {{}} {on_conflict}'
    if connection.dialect.name == "sqlite":
        # SQLite journals each INSERT from a SELECT, which triples its cost.
        row = f"VALUES ({', '.join('?' * len(values))})"
        connection.exec_driver_sql(statement.format(row), list(zip(*values.values(), strict=True)))
    else:
        _execute(connection, table, statement, values)


def _by_column(rows: Sequence[Values]) -> Columns:
    return {name: [row[name] for row in rows] for name in rows[0]}


def _converted(
    connection: Connection, table: Table, values: Columns, wrap: Callable[[Any], Any] = lambda convert: convert
) -> Columns:
    """Converts whole columns for the driver, since SQLAlchemy's work on each row would cost more than storing it."""
    dialect, converted = connection.dialect, Columns()
    for name, column in values.items():
        kind = table.c[name].type
        if isinstance(kind, Float):
            converted[name] = [None if value is None else float(value) for value in column]
        elif not isinstance(kind, LargeBinary) and (convert := kind.dialect_impl(dialect).bind_processor(dialect)):
            is_one_value = all(value is column[0] for value in column)
            converted[name] = [convert(column[0])] * len(column) if is_one_value else list(map(wrap(convert), column))
        else:
            converted[name] = list(column)
    return converted


def _execute(connection: Connection, table: Table, statement: str, values: Columns) -> None:
    """Runs the statement, with a query that gives these rows in place of its braces."""
    if connection.dialect.name == "sqlite":
        query = "SELECT " + ", ".join(f'? AS "{name}"' for name in values)
        connection.exec_driver_sql(statement.format(query), list(zip(*values.values(), strict=True)))
        return
    arrays = [_as_array(table.c[name].type, connection.dialect, column) for name, column in values.items()]
    names = ", ".join(f'"{name}"' for name in values)
    query = f"SELECT * FROM unnest({', '.join(array for array, _ in arrays)}) AS arrays({names})"
    connection.exec_driver_sql(statement.format(query), tuple(value for _, value in arrays))


def _as_array(kind: TypeEngine[Any], dialect: Dialect, column: Sequence[Any]) -> tuple[str, object]:
    """A column's SQL and parameter for PostgreSQL. The driver packs arrays slowly in Python, so most go as JSON."""
    cast = f"::{kind.compile(dialect)}[]"
    # JSON has no bytes and no infinity. A binary array of nothing but nulls has no type.
    if isinstance(getattr(kind, "impl", kind), LargeBinary | Float) and column.count(None) < len(column):
        return f"%b{cast}", column
    return f"ARRAY(SELECT json_array_elements_text(%s::json)){cast}", msgspec.json.encode(column).decode()


def claim(connection: Connection, name: str) -> None:
    """Takes the named lock until the transaction ends. SQLite needs none, since it has one writer at a time."""
    if connection.dialect.name == "postgresql":
        number = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)
        connection.execute(select(func.pg_advisory_xact_lock(number)))
