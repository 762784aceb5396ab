"""Creating and checking the topics."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from kafka import KafkaAdminClient, errors

from detector.errors import ServiceError
from ingest.broker import ALERTS_TOPIC, INPUT_TOPICS, Broker
from ingest.wire import MAX_RECORD_BYTES

_TOPIC_CONFIG = {
    "max.message.bytes": str(MAX_RECORD_BYTES),
    # The broker's clock, so that a sender's wrong one can neither expire a record nor hide a re-created topic.
    "message.timestamp.type": "LogAppendTime",
}


@contextmanager
def reaching(broker: Broker) -> Iterator[None]:
    """Turns the client's errors into one line that names the broker."""
    try:
        yield
    except errors.SaslAuthenticationFailedError as error:
        raise ServiceError(f"Kafka at {broker.servers} refused the password of {broker.settings.username}") from error
    except (errors.KafkaTimeoutError, errors.KafkaConnectionError) as error:
        raise ServiceError(f"Kafka at {broker.servers} does not answer ({error})") from error
    except errors.KafkaError as error:
        raise ServiceError(f"Kafka at {broker.servers}: {error}") from error


@contextmanager
def administer(broker: Broker) -> Iterator[Any]:
    with reaching(broker), closing(KafkaAdminClient(**broker.client_options())) as admin:
        yield admin


def create_topics(broker: Broker) -> list[str]:
    """Returns those that were missing."""
    options = {
        "num_partitions": broker.settings.partitions,
        "replication_factor": broker.settings.replicas,
        "configs": _TOPIC_CONFIG,
    }
    with administer(broker) as admin:
        missing = _missing(admin, broker)
        if missing:
            admin.create_topics(dict.fromkeys(missing, options), wait_for_metadata=True)
    return missing


def require_topics(broker: Broker) -> None:
    with administer(broker) as admin:
        missing = _missing(admin, broker)
    if missing:
        raise ServiceError(f"Kafka at {broker.servers} lacks the topic {missing[0]}: run `fiberdrift init`")


def _missing(admin: Any, broker: Broker) -> list[str]:
    present = set(admin.list_topics())
    return [topic for topic in map(broker.topic, (*INPUT_TOPICS, ALERTS_TOPIC)) if topic not in present]
