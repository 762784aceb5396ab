"""Creating and checking the topics."""

from typing import Any

from kafka.admin import ConfigResource

from detector.model.errors import ServiceError
from ingest.kafka.broker import ALERTS_TOPIC, INPUT_TOPICS, Broker
from ingest.kafka.client import administer
from ingest.wire.codec import MAX_RECORD_BYTES

_USUAL_REPLICAS = 3
_TOPIC_CONFIG = {
    "max.message.bytes": str(MAX_RECORD_BYTES),
    # The broker's clock, so that a sender's wrong one can neither expire a record nor hide a re-created topic.
    "message.timestamp.type": "LogAppendTime",
    # Compaction would keep one message of each link or device.
    "cleanup.policy": "delete",
    # The broker unpacks what other producers compress, since the workers have no codec but gzip.
    "compression.type": "uncompressed",
}


def create_topics(broker: Broker) -> list[str]:
    """Creates the topics that are missing, and returns their names."""
    with administer(broker) as admin:
        missing = _missing(admin, broker)
        if missing:
            replicas = broker.settings.replicas
            if replicas < 1:
                # Kafka's own default is one copy, however many brokers there are.
                replicas = min(len(admin.describe_cluster()["brokers"]), _USUAL_REPLICAS)
            # Otherwise `acks=all` may mean the leader alone, and its loss would take acknowledged messages along.
            in_sync = {"min.insync.replicas": "2"} if replicas >= _USUAL_REPLICAS else {}
            options = {
                "num_partitions": broker.settings.partitions,
                "replication_factor": replicas,
                "configs": _TOPIC_CONFIG | in_sync,
            }
            admin.create_topics(dict.fromkeys(missing, options), wait_for_metadata=True)
    return missing


def require_topics(broker: Broker) -> None:
    with administer(broker) as admin:
        missing = _missing(admin, broker)
    if missing:
        raise ServiceError(f"Kafka at {broker.servers} lacks the topic {missing[0]}: run `fiberdrift init`")


def topic_faults(broker: Broker) -> list[str]:
    """What is wrong with topics that were made by hand, or not at all."""
    with administer(broker) as admin:
        if missing := _missing(admin, broker):
            return [f"{', '.join(missing)} missing: run `fiberdrift init`"]
        resources = [ConfigResource("topic", broker.topic(name), list(_TOPIC_CONFIG)) for name in INPUT_TOPICS]
        configs = admin.describe_configs(resources, config_filter="all")["topic"]
    return [
        f"{topic} needs {name}={needed}"
        for topic, config in configs.items()
        for name, needed in _TOPIC_CONFIG.items()
        if not _suffices(config[name]["value"], needed)
    ]


def count_workers(broker: Broker) -> int:
    with administer(broker) as admin:
        if broker.group not in {group["group_id"] for group in admin.list_groups()}:
            return 0
        return len(admin.describe_groups([broker.group])[broker.group]["members"])


def _suffices(value: str, needed: str) -> bool:
    return int(value) >= int(needed) if needed.isdigit() else value == needed


def _missing(admin: Any, broker: Broker) -> list[str]:
    present = set(admin.list_topics())
    return [topic for topic in map(broker.topic, (*INPUT_TOPICS, ALERTS_TOPIC)) if topic not in present]
