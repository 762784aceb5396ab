"""Creating the schema, and bringing it up to date."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from baseline_store.bulk import claim
from baseline_store.database import Database
from detector.errors import ServiceError

MIGRATIONS = Path(__file__).parent / "migrations"


def known_revisions() -> list[str]:
    """Oldest first. They are read from the file names, because importing Alembic would slow every command."""
    return sorted(path.name.partition("_")[0] for path in MIGRATIONS.glob("versions/[0-9]*.py"))


def stored_revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


def is_current(database: Database) -> bool:
    with database.read() as connection:
        revision = stored_revision(connection)
    known = known_revisions()
    if revision is not None and revision not in known:
        raise ServiceError(f"database {database} has schema {revision}, from a newer fiberdrift: upgrade this one")
    return revision == known[-1]


def upgrade(database: Database, revision: str = "head") -> None:
    from alembic import command
    from alembic.config import Config

    with database.write() as connection:
        claim(connection, "schema")
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, revision)


def require_current(database: Database) -> None:
    """SQLite is upgraded as it is opened. A shared database waits for an operator."""
    if is_current(database):
        return
    if not database.is_sqlite:
        raise ServiceError(f"database {database} has no schema or an older one: run `fiberdrift init`")
    upgrade(database)
