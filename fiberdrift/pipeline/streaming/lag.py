"""How far the stored results trail the topics."""

from collections import Counter

from baseline_store.stream.offsets import read_next_offsets, save_lag
from fiberdrift.runtime.monitor import Monitor
from ingest.kafka.partitions import measure_extents


def measure_lag(monitor: Monitor) -> dict[str, int]:
    """Messages not yet handled, by topic. It is measured against SQL, so it is right when no worker runs."""
    broker = monitor.settings.kafka_broker
    if broker is None:
        return {}
    with monitor.database.read() as connection:
        next_offsets = read_next_offsets(connection)
    lag: Counter[str] = Counter()
    for extent in measure_extents(broker):
        checkpoint = next_offsets.get((extent.topic, extent.partition), 0)
        # The stored offsets were read first, so one beyond the end means that the topic was created again.
        lag[extent.topic] += extent.end - (checkpoint if checkpoint <= extent.end else extent.first)
    return dict(lag)


def record_lag(monitor: Monitor) -> None:
    """Stores each topic's lag. With no broker it clears the last figures, which would otherwise age into an alert."""
    lag = measure_lag(monitor)
    with monitor.database.write() as connection:
        save_lag(connection, lag, monitor.clock())
