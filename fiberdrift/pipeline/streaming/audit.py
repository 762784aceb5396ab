"""Comparing the broker with SQL, to find holes that no later record would show and a consumer that has died quietly."""

from collections import Counter
from collections.abc import Collection

from fiberdrift.pipeline.streaming.health import Health
from fiberdrift.pipeline.streaming.ledger import OffsetLedger
from ingest.kafka.partitions import Extent, acknowledged_offsets, measure_extents

Partition = tuple[str, int]

AUDITS_WITHIN_LIMIT = 12
"""How many audits run in `broker.stuck_after_s`, the time after which a worker counts as stuck."""
_AUDITS_BEFORE_ADOPTION = AUDITS_WITHIN_LIMIT // 3


class Audit:
    def __init__(self, ledger: OffsetLedger, health: Health) -> None:
        self._ledger = ledger
        self._health = health
        self._last_checkpoints: dict[Partition, int] = {}
        self._audits_still: Counter[Partition] = Counter()

    def run(self, assigned: Collection[Partition]) -> None:
        extents, acknowledged = measure_extents(self._ledger.broker), acknowledged_offsets(self._ledger.broker)
        checkpoints = self._ledger.next_offsets()
        waiting, moving = set(), set()
        for extent in extents:
            partition = (extent.topic, extent.partition)
            checkpoint = checkpoints.get(partition, 0)
            has_moved = checkpoint != self._last_checkpoints.get(partition, 0)
            self._audits_still[partition] = (
                0 if has_moved or checkpoint == extent.end else self._audits_still[partition] + 1
            )
            self._fill_holes(extent, checkpoint, acknowledged.get(partition, 0), is_own=partition in assigned)
            if partition in assigned and has_moved:
                moving.add(extent.topic)
            elif partition in assigned and extent.end > checkpoint:
                waiting.add(extent.topic)
        self._last_checkpoints = checkpoints
        for topic in {each.topic for each in extents}:
            trouble = f"messages have waited in {topic} and none was handled"
            (self._health.begin if topic in waiting - moving else self._health.end)(trouble)

    def _fill_holes(self, extent: Extent, checkpoint: int, acknowledged: int, is_own: bool) -> None:
        """Reads from the broker what the agents will never deliver. Any worker may, as checkpoints are locked."""
        topic, number, first, end = extent
        audits_still = self._audits_still[topic, number]
        if checkpoint < (passed := max(first, acknowledged)):
            self._ledger.catch_up(topic, number, passed)
        elif audits_still and first < end < checkpoint:
            # Faust drops, unseen, whatever lies below the last offset that it read.
            self._ledger.check_last(topic, number, end)
        elif audits_still > 1 and end == checkpoint + 1:
            # A transactional producer leaves a marker after its last record, which no agent is ever given.
            self._ledger.catch_up(topic, number, end)
        elif audits_still >= _AUDITS_BEFORE_ADOPTION and end > checkpoint and not is_own:
            # The group takes minutes to notice a partition that is new, or was missing at its last rebalance.
            self._ledger.catch_up(topic, number, end)
