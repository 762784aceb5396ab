"""One link in depth: its record, with the recent activity and the traces that its page shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection

from alerts.render.assessment import Wording
from baseline_store.incidents.records import list_incidents
from baseline_store.maintenance.windows import windows_by_link
from baseline_store.plant.repairs import without_corrected
from baseline_store.samples.timeline import link_timeline
from baseline_store.traces.baselines import baselines_by_id
from detector.assess.optics.visits import is_of_old_glass
from detector.model.as_built import BuiltPath, built_path
from detector.model.errors import NotFoundError
from detector.model.findings import VERDICTS_WORST_FIRST, Verdict
from detector.model.incidents import Incident
from detector.model.maintenance import MaintenanceWindow
from detector.model.stored import Baseline, ComparedRetest
from detector.model.timeline import Timeline
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.runtime.rules import rules_of
from fiberdrift.services.baselines.absorbing import OpenFindings, open_findings
from fiberdrift.services.baselines.accept import last_of_each_strand
from fiberdrift.services.fleet.elements import Neighbors, neighbors_of
from fiberdrift.services.fleet.link_record import LinkRecord, link_records
from fiberdrift.services.lookup.stored import require_link
from fiberdrift.services.plant.measured_paths import baseline_path

_INCIDENTS = 20
_SEEN_WHOLE = (Verdict.OK, Verdict.DRIFT)


@dataclass(frozen=True, kw_only=True)
class LinkDetail:
    record: LinkRecord
    built: BuiltPath
    neighbors: list[Neighbors]
    latest: list[ComparedRetest]
    """The last re-test of each strand."""
    current: list[ComparedRetest]
    """Those of the latest that are newer than their baselines. Only these call for a remedy, or can be accepted."""
    shown: ComparedRetest | None
    baseline: Baseline | None
    """What the shown re-test was compared with. It may be the trunk's, which the record does not list."""
    at_stake: OpenFindings
    """What accepting the current re-tests would do."""
    timeline: Timeline
    timeline_start: datetime
    incidents: list[Incident]
    window: MaintenanceWindow | None


def get_link_record(monitor: Monitor, name: str) -> LinkRecord:
    with monitor.database.read() as connection:
        return _record(monitor, connection, name)


def recent_timeline(monitor: Monitor, name: str, span: timedelta) -> Timeline:
    with monitor.database.read() as connection:
        return link_timeline(connection, require_link(connection, name).id, monitor.clock() - span)


def link_detail(monitor: Monitor, name: str, span: timedelta, retest_id: int | None = None) -> LinkDetail:
    """All that a link's page shows, with `span` of timeline. It shows `retest_id`, or the worst latest re-test."""
    now = monitor.clock()
    with monitor.database.read() as connection:
        record = _record(monitor, connection, name)
        link = record.link
        latest = sorted({each.strand: each for each in record.retests}.values(), key=lambda each: each.strand)
        current = last_of_each_strand(latest, sorted(record.baselines, key=lambda each: each.revision))
        repairs = without_corrected(record.repairs)
        acceptable = [each for each in current if not is_of_old_glass(each.at, repairs)] or current
        shown = _worst(current or latest) if retest_id is None else _chosen(record.retests, retest_id)
        compared_with = baselines_by_id(connection, [shown.baseline_id] if shown and shown.baseline_id else [])
        windows = windows_by_link(connection, [link.id], now).get(link.id, ())
        return LinkDetail(
            record=record,
            built=_built_path(connection, record),
            neighbors=list(neighbors_of(connection, link)),
            latest=latest,
            current=current,
            shown=shown,
            baseline=next(iter(compared_with.values()), None),
            at_stake=open_findings(connection, link, acceptable, monitor.settings.detector),
            timeline=link_timeline(connection, link.id, now - span),
            timeline_start=now - span,
            incidents=list_incidents(connection, resolved=True, link_id=link.id, limit=_INCIDENTS),
            window=next((each for each in windows if each.covers(now)), None),
        )


def _record(monitor: Monitor, connection: Connection, name: str) -> LinkRecord:
    wording = Wording(monitor.settings.zone, monitor.clock())
    return next(link_records(connection, [require_link(connection, name)], rules_of(monitor.settings), wording))


def _built_path(connection: Connection, record: LinkRecord) -> BuiltPath:
    """The path from the link's newest baseline. With none, it has no connectors, and a re-test or the plan's length."""
    if path := baseline_path(connection, record.link, record.baselines):
        return path
    whole = (each.result for each in reversed(record.retests) if each.result and each.result.verdict in _SEEN_WHOLE)
    length_m = next((result.length_m for result in whole), None) or record.link.length_m
    return built_path(record.link)._replace(length_m=length_m, joints_m=())


def _chosen(retests: Sequence[ComparedRetest], retest_id: int) -> ComparedRetest:
    if chosen := next((each for each in retests if each.id == retest_id), None):
        return chosen
    raise NotFoundError(f"this link has no re-test {retest_id}")


def _worst(latest: Sequence[ComparedRetest]) -> ComparedRetest | None:
    def rank(retest: ComparedRetest) -> tuple[int, float]:
        result = retest.result or retest.limits
        if not result or not (retest.result or result.findings):
            return len(VERDICTS_WORST_FIRST), 0.0
        return VERDICTS_WORST_FIRST.index(result.verdict), -sum(f.added_loss_db or 0 for f in result.findings)

    return min(latest, key=rank, default=None)
