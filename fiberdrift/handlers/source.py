"""Collectors' reports on their sources."""

from collections.abc import Sequence

from baseline_store.sources import save_sources
from fiberdrift.batch import Batch
from ingest.messages import SourceReport


def handle(batch: Batch, messages: Sequence[SourceReport]) -> None:
    newest = {(each.collector, each.source): each for each in sorted(messages, key=lambda each: each.at)}
    rows = [
        {"collector": report.collector, "source": report.source, "at": report.at, "error": report.error}
        for _, report in sorted(newest.items())
    ]
    save_sources(batch.connection, rows)
