"""The closing report: how the links changed, by rack and by connector, and which need rework."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from statistics import fmean

from msgspec import Struct
from msgspec.structs import asdict, replace

from alerts.render.campaigns import describe_reason
from alerts.render.findings import describe_diagnosis, describe_place
from baseline_store.campaigns.rows import rows_of
from baseline_store.db.bulk import chunked
from baseline_store.plant.links import links_by_id, name_key
from baseline_store.status.assessments import assessments_by_id
from baseline_store.traces.evidence import load_optical_evidence
from detector.assess.optics import judge_optics
from detector.assess.optics.observations import is_usable
from detector.model.campaign_reasons import COMPARED
from detector.model.campaigns import Campaign, CampaignRow, CampaignScope, RowState
from detector.model.findings import FindingKind, Severity
from detector.model.formatting import natural_key
from detector.model.grouping import grouped
from detector.model.links import Link, Side
from detector.model.optics import LinkFinding, OpticalEvidence, Retest
from detector.model.places import candidates_m, may_be_at_landmark, tolerance_m
from detector.model.ranking import rank
from detector.model.settings import DetectorSettings
from fiberdrift.runtime.batch import Batch
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.services.campaigns.planning.light import LightShift, light_shifts
from fiberdrift.services.campaigns.planning.temperatures import rack_temperatures
from fiberdrift.services.campaigns.reporting.summaries import CampaignSummary, opened_campaign

_REFLECTION_MOVED_DB = 3.0
"""Mating the same connector again changes its peak by about this much."""
_LINKS_AT_ONCE = 1000
_LEAST_RISE_C = 1.0
"""Below this, loss per degree would mostly reflect the sensor's error."""


class FindingChange(Struct, frozen=True, kw_only=True):
    """A finding on one link, before the campaign and in it. Losses are added loss against the baseline."""

    link: str
    title: str
    rack: str | None
    """The rack at the end that is nearer to the finding."""
    fibers: tuple[int, ...]
    kind: FindingKind
    distance_m: float
    place: str
    landmark: str | None
    before_db: float | None
    after_db: float | None
    change_db: float | None
    """None where the fiber is or was broken."""
    reflectance_change_db: float | None
    moved: bool
    severity: Severity
    budget_left_db: float | None
    rework: bool
    repair: str


class RackResult(Struct, frozen=True, kw_only=True):
    rack: str
    from_c: float | None
    to_c: float | None
    links: int
    tested: int
    moved: int
    """Links with a change that lies at this rack's end, or nearer to it than to the other."""
    worst_db: float | None
    db_per_c: float | None
    """The mean change of the places that moved, for each degree."""


class ConnectorResult(Struct, frozen=True, kw_only=True):
    """One panel across links, or one place on one link where no landmark names it."""

    place: str
    rack: str | None
    links: tuple[str, ...]
    mean_db: float | None
    worst_db: float | None


class UncomparedLink(Struct, frozen=True, kw_only=True):
    link: str
    state: RowState
    note: str


class LightResult(LightShift, frozen=True, kw_only=True):
    link: str
    moved: bool
    retested: bool


class ClosingReport(Struct, frozen=True, kw_only=True):
    campaign: CampaignSummary
    made_at: datetime
    racks: tuple[RackResult, ...]
    connectors: tuple[ConnectorResult, ...]
    moves: tuple[FindingChange, ...]
    """The findings that changed, largest change first."""
    rework: tuple[FindingChange, ...]
    """The findings in the campaign's traces that are still open, whether they are new or were there before."""
    not_compared: tuple[UncomparedLink, ...]
    """Rows that were skipped, left out or not done, or whose traces had no baseline that fits."""
    light: tuple[LightResult, ...]
    """After a cooling change, every link whose modules were read on both sides of it. Those that moved come first."""


def closing_report(monitor: Monitor, campaign_id: int) -> ClosingReport:
    """Compares a campaign's links before and after. One that is still open reports its results so far."""
    with monitor.reading() as batch:
        campaign = opened_campaign(batch, campaign_id)
        rows = {row.link_id: row for row in rows_of(batch.connection, campaign.id)}
        links = links_by_id(batch.connection, rows)
        done = {link_id for link_id, row in rows.items() if row.state is RowState.DONE}
        found: list[FindingChange] = []
        ranks: dict[str, int] = {}
        traced_at_c: dict[int, tuple[float, float] | None] = {}
        for some in chunked((links[id_] for id_, row in rows.items() if row.results_seen), _LINKS_AT_ONCE):
            evidence = load_optical_evidence(batch.connection, some, batch.settings.otdr_timezone)
            assessments = assessments_by_id(batch.connection, evidence)
            for link in some:
                traces = _LinkTraces(link, campaign, rows[link.id], evidence[link.id].retests, batch.settings.detector)
                found += traces.changes(assessments[link.id].optics.findings)
                ranks[link.name], traced_at_c[link.id] = rank(assessments[link.id]), traces.temperatures_c()
        moves = sorted((change for change in found if change.moved), key=_largest_first)
        racks = list(_rack_results(batch, campaign, links.values(), done, moves, traced_at_c))
        shifts = light_shifts(batch, campaign, links)
    light = (
        LightResult(**asdict(each), link=links[id_].name, moved=bool(each.move), retested=id_ in done)
        for id_, each in shifts.items()
    )
    not_compared = (
        UncomparedLink(link=links[link_id].name, state=row.state, note=describe_reason(row.note))
        for link_id, row in rows.items()
        if not (link_id in done and row.note and row.note.kind in COMPARED)
    )
    return ClosingReport(
        campaign=campaign,
        made_at=batch.now,
        racks=tuple(sorted(racks, key=lambda rack: (-rack.moved, natural_key(rack.rack)))),
        connectors=tuple(_connector_results(moves)),
        moves=tuple(moves),
        rework=tuple(sorted((change for change in found if change.rework), key=lambda each: _worst_first(each, ranks))),
        not_compared=tuple(sorted(not_compared, key=lambda each: (each.state, each.link))),
        light=tuple(sorted(light, key=lambda each: (not each.moved, each.change_db or 0.0, each.link))),
    )


def _rack_results(
    batch: Batch,
    campaign: Campaign,
    links: Iterable[Link],
    done: set[int],
    moves: Iterable[FindingChange],
    traced_at_c: Mapping[int, tuple[float, float] | None],
) -> Iterator[RackResult]:
    """Each rack's result. Its temperatures are its sensors', or else the announced ones, or else its traces' mean."""
    ends = [(name_key(rack), rack, link.id) for link in links for rack in link.racks]
    spelt = {key: rack for key, rack, _ in reversed(ends)} | {name_key(rack): rack for rack in campaign.scope.racks}
    moves_in = grouped((spelt.get(name_key(change.rack or "")), change) for change in moves)
    by_rack: dict[str, list[int]] = grouped(dict.fromkeys((spelt[key], link_id) for key, _, link_id in ends))
    if campaign.scope == CampaignScope(racks=campaign.scope.racks):
        # The far ends' racks are listed only where something moved there.
        by_rack = {rack: ids for rack, ids in by_rack.items() if rack in campaign.scope.racks or moves_in[rack]}
    measured = rack_temperatures(batch, campaign, by_rack)
    for rack, link_ids in by_rack.items():
        traced = filter(None, map(traced_at_c.get, link_ids))
        means_c = [round(fmean(values_c), 1) for values_c in zip(*traced, strict=True)]
        from_c, to_c = measured.get(rack) or means_c or (None, None)
        rise_c = 0.0 if from_c is None or to_c is None else to_c - from_c
        changes_db = [change.change_db for change in moves_in[rack] if change.change_db is not None]
        yield RackResult(
            rack=rack,
            from_c=from_c,
            to_c=to_c,
            links=len(link_ids),
            tested=len(done.intersection(link_ids)),
            moved=len({change.link for change in moves_in[rack]}),
            worst_db=max(changes_db, default=None),
            db_per_c=round(fmean(changes_db) / rise_c, 3) if changes_db and abs(rise_c) >= _LEAST_RISE_C else None,
        )


def _connector_results(changes: Iterable[FindingChange]) -> Iterator[ConnectorResult]:
    at_place = grouped(((each.landmark or f"{each.link} at {each.place}", each.rack), each) for each in changes)
    for (place, rack), some in at_place.items():
        changes_db = [change.change_db for change in some if change.change_db is not None]
        yield ConnectorResult(
            place=place,
            rack=rack,
            links=tuple(sorted({change.link for change in some})),
            mean_db=round(fmean(changes_db), 2) if changes_db else None,
            worst_db=max(changes_db, default=None),
        )


def _largest_first(change: FindingChange) -> tuple[float, str]:
    return -math.inf if change.change_db is None else -change.change_db, change.link


def _worst_first(change: FindingChange, ranks: Mapping[str, int]) -> tuple[int, str, int, float]:
    """A sort key that puts links in the order of `status`, and keeps each link's findings together."""
    loss_db = math.inf if change.after_db is None else change.after_db
    return ranks[change.link], change.link, -change.severity.rank, -loss_db


class _LinkTraces:
    """One link's usable re-tests around its row in the campaign, and what changed between them."""

    def __init__(
        self, link: Link, campaign: Campaign, row: CampaignRow, retests: Sequence[Retest], settings: DetectorSettings
    ) -> None:
        self._link, self._settings = link, settings
        self._closed_at = campaign.closed_at or datetime.max.replace(tzinfo=UTC)
        own = {each.id: each for each in retests if each.may_be_since(row.counts_from) and each.at <= self._closed_at}
        self._traced_fibers = {each.strand.fiber for each in own.values()}
        self._during = list(filter(is_usable, own.values()))
        first = {strand: same[0] for strand, same in grouped((each.strand, each) for each in self._during).items()}
        self._first = list(first.values())
        changed_at = min(row.counts_from, campaign.first_change_at or row.counts_from)
        last = {each.strand: each for each in filter(is_usable, retests) if each.at < changed_at and each.id not in own}
        # An earlier trace counts only for a fiber that was tested again, and against the same baseline.
        self._before = [
            each
            for strand, each in last.items()
            if (
                each.baseline_id == first[strand].baseline_id and each.current == first[strand].current
                if strand in first
                else each.current and any(strand.fiber == other.fiber for other in first)
            )
        ]

    def temperatures_c(self) -> tuple[float, float] | None:
        before_c, after_c = (
            [each.temperature_c for each in some if each.temperature_c is not None]
            for some in (self._before, self._first)
        )
        return (fmean(before_c), fmean(after_c)) if before_c and after_c else None

    def changes(self, present: Sequence[LinkFinding]) -> list[FindingChange]:
        """Pairs the findings from before with those of each strand's first trace. Later ones may follow a cleaning."""
        failing = [
            each
            for each in present
            if (each.over_limit or each.is_in_baseline)
            and not each.is_waived
            and each.first_seen <= self._closed_at
            and self._traced_fibers.intersection(each.fibers)
        ]
        compared = (each.comparison for each in (*self._before, *self._during) if each.comparison)
        if not failing and not any(each.findings or each.improvements for each in compared):
            return []
        before, after, later = map(self._findings, (self._before, self._first, self._during))
        # Damage that the work itself caused shows only in a later trace.
        after += [each for each in later if not _at_same_place(each, after)]
        return [
            *(self._change(each, _at_same_place(each, before), each, present) for each in after),
            *(self._change(each, each, None, present) for each in before if not _at_same_place(each, after)),
            # No comparison shows a fault that the baseline has too, or that was found with no baseline.
            *(self._change(each, each, each, present) for each in failing if not _at_same_place(each, before + after)),
        ]

    def _findings(self, retests: Iterable[Retest]) -> list[LinkFinding]:
        """What these re-tests showed when they came. A baseline that was accepted later must not change the report."""
        as_then = tuple(replace(each, current=True, limits=None) for each in retests)
        return list(judge_optics(self._link, OpticalEvidence(retests=as_then), self._settings).findings)

    def _change(
        self, finding: LinkFinding, old: LinkFinding | None, new: LinkFinding | None, present: Sequence[LinkFinding]
    ) -> FindingChange:
        before_db, after_db = (each.added_loss_db if each else 0.0 for each in (old, new))
        change_db = None if before_db is None or after_db is None else round(after_db - before_db, 2)
        old_peak_db, new_peak_db = ((each.reflectance_change_db or 0.0) if each else 0.0 for each in (old, new))
        moved = (
            old is None
            or new is None
            or (before_db is None) != (after_db is None)
            or not set(new.fibers) <= set(old.fibers)
            or abs(change_db or 0.0) >= self._settings.floor_db
            or abs(new_peak_db - old_peak_db) >= _REFLECTION_MOVED_DB
        )
        still_open = _at_same_place(finding, present)
        return FindingChange(
            link=self._link.name,
            title=self._link.title,
            rack=self._nearer_rack(finding),
            fibers=finding.fibers,
            kind=finding.kind,
            distance_m=finding.distance_m,
            place=describe_place(finding),
            landmark=_landmark(finding),
            before_db=before_db,
            after_db=after_db,
            change_db=change_db,
            reflectance_change_db=round(new_peak_db - old_peak_db, 1) or None,
            moved=moved,
            severity=(still_open or finding).severity,
            budget_left_db=(still_open or finding).budget_left_db,
            rework=bool(new and still_open),
            repair=describe_diagnosis(finding)[1],
        )

    def _nearer_rack(self, finding: LinkFinding) -> str | None:
        whole = (each.comparison for each in self._first if each.comparison and not each.comparison.trunk_m)
        length_m = self._link.length_m or next((each.length_m for each in whole), None)
        beyond_middle = length_m is not None and finding.distance_m > length_m / 2
        end = self._link.end(Side.B if beyond_middle != (finding.measured_from is Side.B) else Side.A)
        return (end.rack if end else None) or next(iter(self._link.racks), None)


def _at_same_place(finding: LinkFinding, others: Iterable[LinkFinding]) -> LinkFinding | None:
    def gap_m(other: LinkFinding) -> float:
        return min(abs(here_m - there_m) for here_m in candidates_m(finding) for there_m in candidates_m(other))

    alike = (other for other in others if other.measured_from is finding.measured_from)
    return min((other for other in alike if gap_m(other) <= tolerance_m(finding, other)), key=gap_m, default=None)


def _landmark(finding: LinkFinding) -> str | None:
    if not finding.landmark_offset_m:
        return finding.landmark
    return f"{finding.landmark} or its neighbor" if may_be_at_landmark(finding) else None
