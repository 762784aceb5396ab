"""Collectors' reports on their sources."""

from collections.abc import Sequence
from operator import itemgetter

from baseline_store.stream.heartbeat import save_sources
from fiberdrift.runtime.batch import Batch
from ingest.wire.messages import SourceReport


def handle(batch: Batch, messages: Sequence[SourceReport]) -> None:
    # One report from a clock that is ahead must not outrank all that follow it.
    rows = [
        {"collector": each.collector, "source": each.source, "at": min(each.at, batch.now), "error": each.error}
        for each in messages
    ]
    save_sources(batch.connection, sorted(rows, key=itemgetter("collector", "source", "at")))
