"""Create or upgrade the database's schema and the Kafka topics. Safe to repeat."""

from fiberdrift.runtime.settings import load_settings
from fiberdrift.services.upkeep.backups import prepare_database
from ingest.kafka.topics import create_topics


def init() -> None:
    settings = load_settings()
    print(f"The database is ready: {prepare_database(settings)}")
    if broker := settings.kafka_broker:
        created = create_topics(broker)
        print(f"The topics are ready on {broker.servers}" + (f": created {', '.join(created)}" if created else ""))
