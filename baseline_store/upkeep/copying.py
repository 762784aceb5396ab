"""Copying a whole store between databases of either kind: backup, restore, and the move from SQLite to PostgreSQL."""

from sqlalchemy import Connection, MetaData, Table, func, insert, select

from baseline_store.db.database import Database
from baseline_store.db.migrate import migrate_to, schema_revision
from baseline_store.upkeep.schema import metadata
from detector.model.errors import InputError

# A row may hold a file of megabytes.
_ROWS_AT_ONCE = 200


def copy_store(source: Database, target: Database) -> int:
    """Copies one snapshot into an empty database, at the source's schema, all or nothing. Returns the rows copied."""
    revision = schema_revision(source)
    if revision is None:
        raise InputError(f"{source} is not a fiberdrift database")
    with source.read() as reading, target.write() as writing:
        if not source.is_sqlite:
            reading.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        _clear_empty_schema(writing, target)
        migrate_to(writing, revision)
        # Reflected, since a backup made before an upgrade has other tables than this version.
        originals = _reflect(reading).tables
        tables = [table for table in _reflect(writing).sorted_tables if table.name != "alembic_version"]
        return sum(_copy_table(reading, originals[table.name], writing, table) for table in tables)


def _reflect(connection: Connection) -> MetaData:
    found = MetaData()
    found.reflect(connection, only=lambda name, _: name in metadata.tables or name == "alembic_version")
    return found


def _clear_empty_schema(connection: Connection, database: Database) -> None:
    """Drops the empty tables that `init` may have made, and refuses a database that has rows."""
    present = _reflect(connection)
    for table in present.tables.values():
        if table.name != "alembic_version" and connection.execute(select(table).limit(1)).first():
            raise InputError(f"database {database} is not empty: restore into a new one")
    present.drop_all(connection)


def _copy_table(reading: Connection, original: Table, writing: Connection, table: Table) -> int:
    query = select(original).order_by(*original.primary_key).execution_options(yield_per=_ROWS_AT_ONCE)
    count = 0
    for rows in reading.execute(query).mappings().partitions():
        writing.execute(insert(table), [dict(row) for row in rows])
        count += len(rows)
    numbered = table.autoincrement_column
    if count and numbered is not None and writing.dialect.name == "postgresql":
        sequence = func.pg_get_serial_sequence(table.name, numbered.name)
        writing.execute(select(func.setval(sequence, func.max(numbered))))
    return count
