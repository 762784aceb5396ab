"""Creating the schema, and bringing it up to date."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from baseline_store.db.bulk import claim
from baseline_store.db.database import Database
from detector.model.errors import ServiceError

MIGRATIONS = Path(__file__).parents[1] / "migrations"


def known_revisions() -> list[str]:
    """The schema revisions, oldest first. They come from file names, as importing Alembic would slow every command."""
    return sorted(path.name.partition("_")[0] for path in MIGRATIONS.glob("versions/[0-9]*.py"))


def schema_revision(database: Database) -> str | None:
    """The database's schema revision, or None if it has no schema. One from a newer version raises ServiceError."""
    with database.read() as connection:
        if not inspect(connection).has_table("alembic_version"):
            return None
        revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if revision is not None and revision not in known_revisions():
        raise ServiceError(f"database {database} has schema {revision}, from a newer fiberdrift: upgrade this one")
    return revision


def is_current(database: Database) -> bool:
    return schema_revision(database) == known_revisions()[-1]


def upgrade(database: Database) -> None:
    with database.write() as connection:
        migrate_to(connection, "head")


def migrate_to(connection: Connection, revision: str) -> None:
    from alembic import command
    from alembic.config import Config

    claim(connection, "schema")
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, revision)


def require_current(database: Database) -> None:
    """Upgrades an old SQLite schema. On PostgreSQL it raises instead, since an operator must run that upgrade."""
    if is_current(database):
        return
    if not database.is_sqlite:
        raise ServiceError(f"database {database} has no schema or an older one: run `fiberdrift init`")
    upgrade(database)
