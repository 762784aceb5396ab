"""A strand's revisions and its last re-test, each against first commissioning, so that accepting hides no drift."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace
from sqlalchemy import Connection

from baseline_store.plant.repairs import repairs_of_paths
from baseline_store.plant.trunks import trunks_by_name
from baseline_store.traces.baselines import baseline_revisions, event_tables
from baseline_store.traces.references import replaced_cables
from baseline_store.traces.retests import latest_retests
from detector.certify.new_glass import LaunchedTrace
from detector.model.findings import Finding, Verdict
from detector.model.grouping import grouped
from detector.model.links import Direction, Link
from detector.model.segments import kept_cables
from detector.model.stored import Baseline, StoredTrace
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.runtime.settings import Settings
from fiberdrift.services.lookup.scope import one_link
from fiberdrift.services.lookup.stored import read_trace
from fiberdrift.services.retests.comparing import compare_with_baseline


class DriftSinceFirst(Struct, frozen=True, kw_only=True):
    since_revision: int
    """The first that shows most of the present glass."""
    verdict: Verdict
    findings: tuple[Finding, ...]
    added_loss_db: float
    replaced: tuple[str, ...]
    """New since then, and left out of the comparison."""


class HistoryEntry(Struct, frozen=True, kw_only=True):
    link: str
    fiber: int
    direction: Direction
    wavelength_nm: int
    revision: int | None
    """None for the last re-test."""
    at: datetime
    by: str = ""
    reason: str = ""
    forced: bool = False
    file: str
    sha256: str
    total_loss_db: float | None = None
    since_first: DriftSinceFirst | None = None


def revision_history(monitor: Monitor, name: str, fibers: Collection[int] = ()) -> tuple[Link, list[HistoryEntry]]:
    """Gives each revision of a link's or a trunk's baselines, and each strand's last re-test."""
    with monitor.database.read() as connection:
        trunk = trunks_by_name(connection, [name]).get(name)
        link = Link(name=trunk.name, path_id=trunk.path_id) if trunk else one_link(connection, name)
        entries = _entries(connection, link, monitor.settings)
        return link, [each for each in entries if not fibers or each.fiber in fibers]


def _entries(connection: Connection, link: Link, settings: Settings) -> Iterator[HistoryEntry]:
    repairs = repairs_of_paths(connection, [link.path_id])[link.path_id]
    every = baseline_revisions(connection, [link.path_id])
    tables = event_tables(connection, (each.id for each in every))

    def entry(trace: StoredTrace, earlier: Sequence[Baseline], taken_at: datetime, **more: Any) -> HistoryEntry:
        """Compares it with the first of the earlier revisions that shows most of the same glass."""
        found = HistoryEntry(link=link.name, **asdict(trace.strand), file=trace.file_name, sha256=trace.sha256, **more)
        for first in earlier:
            events, replaced = tables[first.id], replaced_cables(first, repairs, taken_at)
            kept_m = sum(each.to_m - each.from_m for each in kept_cables(events, first.direction, replaced))
            if not replaced or kept_m > (events.length_m or 0.0) / 2:
                later = LaunchedTrace(read_trace(connection, trace), trace.launch_m)
                comparison = compare_with_baseline(connection, link, first, later, replaced, settings)
                drift = DriftSinceFirst(
                    since_revision=first.revision,
                    verdict=comparison.verdict,
                    findings=comparison.findings,
                    added_loss_db=round(sum(each.added_loss_db or 0.0 for each in comparison.findings), 3),
                    replaced=tuple(sorted(each.name for each in replaced)),
                )
                return replace(found, since_first=drift)
        return found

    last = {retest.strand: retest for retest in latest_retests(connection, [link.path_id], 1)}
    for strand, revisions in sorted(grouped((each.strand, each) for each in every).items()):
        for index, each in enumerate(revisions):
            yield entry(
                each,
                revisions[:index],
                each.effective_at or each.stored_at,
                revision=each.revision,
                at=each.stored_at,
                by=each.stored_by,
                reason=each.reason,
                forced=each.forced,
                total_loss_db=tables[each.id].total_loss_db,
            )
        retest, newest = last.get(strand), revisions[-1]
        if retest and retest.sha256 != newest.sha256 and retest.at >= (newest.effective_at or retest.at):
            yield entry(retest, revisions, retest.at, revision=None, at=retest.at)
