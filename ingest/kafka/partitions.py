"""Looking at partitions from outside the consumer group: where they begin and end, and what lies in a range."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from kafka import KafkaConsumer, TopicPartition, errors
from kafka.admin import OffsetSpec

from detector.model.errors import ServiceError
from ingest.kafka.broker import INPUT_TOPICS, Broker
from ingest.kafka.client import administer, reaching

_RECORDS_AT_ONCE = 200


class KafkaRecord(NamedTuple):
    partition: int
    offset: int
    timestamp_ms: int
    payload: bytes


class Extent(NamedTuple):
    topic: str
    partition: int
    first: int
    end: int


def measure_extents(broker: Broker) -> list[Extent]:
    with administer(broker) as admin:
        partitions = [
            TopicPartition(topic["name"], partition["partition_index"])
            for topic in admin.describe_topics([broker.topic(name) for name in INPUT_TOPICS])
            for partition in topic["partitions"]
        ]
        if not partitions:
            raise ServiceError(f"Kafka at {broker.servers} has none of the topics: run `fiberdrift init`")
        first = admin.list_partition_offsets(dict.fromkeys(partitions, OffsetSpec.EARLIEST))
        end = admin.list_partition_offsets(dict.fromkeys(partitions, OffsetSpec.LATEST))
    return [Extent(each.topic, each.partition, first[each].offset, end[each].offset) for each in partitions]


def acknowledged_offsets(broker: Broker) -> dict[tuple[str, int], int]:
    """Where the workers' group would resume, by topic and partition."""
    with administer(broker) as admin:
        try:
            group = admin.list_group_offsets(broker.group)[broker.group]
        except (errors.CoordinatorNotAvailableError, errors.CoordinatorLoadInProgressError):
            # A new broker has no coordinator until a group has joined, and then takes a moment to load it.
            return {}
    return {(each.topic, each.partition): committed.offset for each, committed in group.items()}


class PartitionReader:
    def __init__(self, broker: Broker, topic: str, partition: int) -> None:
        self._broker = broker
        self._partition = TopicPartition(topic, partition)
        options = broker.client_options() | {"enable_auto_commit": False, "auto_offset_reset": "none"}
        with reaching(broker):
            self._consumer = KafkaConsumer(**options, max_poll_records=_RECORDS_AT_ONCE)
            self._consumer.assign([self._partition])

    def bounds(self) -> tuple[int, int]:
        with reaching(self._broker):
            first = self._consumer.beginning_offsets([self._partition])[self._partition]
            return first, self._consumer.end_offsets([self._partition])[self._partition]

    def read(self, start: int, end: int) -> Iterator[list[KafkaRecord]]:
        with reaching(self._broker):
            self._consumer.seek(self._partition, start)
            deadline = time.monotonic() + self._broker.settings.timeout_s
            while self._consumer.position(self._partition, timeout_ms=self._broker.timeout_ms) < end:
                if fetched := self._consumer.poll(timeout_ms=500).get(self._partition):
                    yield [
                        KafkaRecord(each.partition, each.offset, each.timestamp, each.value or b"") for each in fetched
                    ]
                    deadline = time.monotonic() + self._broker.settings.timeout_s
                elif time.monotonic() > deadline:
                    raise ServiceError(f"Kafka at {self._broker.servers} sends nothing from {self._partition.topic}")

    def close(self) -> None:
        self._consumer.close()
