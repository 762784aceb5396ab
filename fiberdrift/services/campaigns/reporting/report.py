"""The closing report: how the links changed, by rack and by connector, and which need rework."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from statistics import fmean
from typing import NamedTuple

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
from detector.model.campaigns import Campaign, CampaignRow, RowState
from detector.model.findings import FindingKind, Severity
from detector.model.formatting import natural_key
from detector.model.grouping import grouped
from detector.model.links import Link, Side, Strand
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
    """A campaign that is still open reports its results so far."""
    with opened_campaign(monitor, campaign_id) as (batch, campaign):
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
                traces = _split_traces(campaign, rows[link.id], evidence[link.id])
                found += _compare_findings(link, traces, assessments[link.id].optics.findings, batch.settings.detector)
                ranks[link.name], traced_at_c[link.id] = rank(assessments[link.id]), traces.temperatures_c()
        moves = sorted((change for change in found if change.moved), key=_largest_first)
        racks = _rack_results(batch, campaign, _rows_by_rack(campaign, rows.values(), links, moves), moves, traced_at_c)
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


def _rows_by_rack(
    campaign: Campaign, rows: Iterable[CampaignRow], links: dict[int, Link], moves: Iterable[FindingChange]
) -> dict[str, list[CampaignRow]]:
    """A campaign about some racks lists the far ends' racks only where something moved there."""
    scope = campaign.scope
    only_racks = scope.racks and not (scope.zones or scope.trunks or scope.links or scope.site or scope.queued)
    shown = {name_key(rack) for rack in (*scope.racks, *(change.rack for change in moves)) if rack}
    spelt: dict[str, str] = {name_key(rack): rack for rack in scope.racks}
    by_rack: defaultdict[str, list[CampaignRow]] = defaultdict(list)
    for row in rows:
        for key, rack in {name_key(rack): rack for rack in links[row.link_id].racks}.items():
            if key in shown or not only_racks:
                by_rack[spelt.setdefault(key, rack)].append(row)
    return by_rack


def _rack_results(
    batch: Batch,
    campaign: Campaign,
    by_rack: Mapping[str, list[CampaignRow]],
    moves: Iterable[FindingChange],
    traced_at_c: Mapping[int, tuple[float, float] | None],
) -> list[RackResult]:
    """A rack's temperatures are its sensors', or else the announced ones, or else the mean of its traces'."""
    measured, results = rack_temperatures(batch, campaign, by_rack), []
    moves_in = grouped((name_key(change.rack or ""), change) for change in moves)
    for rack, rows in by_rack.items():
        traced = filter(None, (traced_at_c.get(row.link_id) for row in rows))
        means_c = [round(fmean(values_c), 1) for values_c in zip(*traced, strict=True)]
        from_c, to_c = measured.get(rack) or means_c or (None, None)
        rise_c = 0.0 if from_c is None or to_c is None else to_c - from_c
        changes_db = [change.change_db for change in moves_in[name_key(rack)] if change.change_db is not None]
        result = RackResult(
            rack=rack,
            from_c=from_c,
            to_c=to_c,
            links=len(rows),
            tested=sum(row.state is RowState.DONE for row in rows),
            moved=len({change.link for change in moves_in[name_key(rack)]}),
            worst_db=max(changes_db, default=None),
            db_per_c=round(fmean(changes_db) / rise_c, 3) if changes_db and abs(rise_c) >= _LEAST_RISE_C else None,
        )
        results.append(result)
    return results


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
    """Links are in the order of `status`, and each link's findings stay together."""
    loss_db = math.inf if change.after_db is None else change.after_db
    return ranks[change.link], change.link, -change.severity.rank, -loss_db


class _SplitTraces(NamedTuple):
    """One link's usable re-tests, around its row in the campaign."""

    before: list[Retest]
    """The last re-tests before the change that have the same fibers and baselines as `first`."""
    first: list[Retest]
    """Each strand's first re-test in the campaign."""
    during: list[Retest]
    fibers: set[int]
    """The fibers that were traced in the campaign, usably or not."""
    closed_at: datetime

    def temperatures_c(self) -> tuple[float, float] | None:
        before_c, after_c = (
            [each.temperature_c for each in some if each.temperature_c is not None]
            for some in (self.before, self.first)
        )
        return (fmean(before_c), fmean(after_c)) if before_c and after_c else None


def _compare_findings(
    link: Link, traces: _SplitTraces, present: Sequence[LinkFinding], settings: DetectorSettings
) -> list[FindingChange]:
    """Pairs the findings from before with those in the campaign's first traces. Later ones may follow a cleaning."""
    earlier, first, later, traced, closed_at = traces
    failing = [
        each
        for each in present
        if (each.over_limit or each.is_in_baseline)
        and not each.is_waived
        and each.first_seen <= closed_at
        and traced.intersection(each.fibers)
    ]
    if not failing and not any(
        each.comparison and (each.comparison.findings or each.comparison.improvements) for each in (*earlier, *later)
    ):
        return []
    before, after = (_findings(link, each, settings) for each in (earlier, first))
    # Damage that the work itself caused shows only in a later trace.
    after += [each for each in _findings(link, later, settings) if not _at_same_place(each, after)]
    length_m = next(
        (each.comparison.length_m for each in first if each.comparison and not each.comparison.trunk_m), None
    )
    pairs: list[tuple[LinkFinding | None, LinkFinding | None]] = []
    pairs += [(_at_same_place(each, before), each) for each in after]
    pairs += [(each, None) for each in before if not _at_same_place(each, after)]
    # No comparison shows a fault that the baseline has too, or that was found with no baseline.
    pairs += [(each, each) for each in failing if not _at_same_place(each, (*before, *after))]
    return [
        _finding_change(link, link.length_m or length_m, finding, old, new, _at_same_place(finding, present), settings)
        for old, new in pairs
        if (finding := new or old)
    ]


def _split_traces(campaign: Campaign, row: CampaignRow, evidence: OpticalEvidence) -> _SplitTraces:
    changed_at = min(row.counts_from, campaign.first_change_at or row.counts_from)
    closed_at = campaign.closed_at or datetime.max.replace(tzinfo=UTC)

    def is_in_campaign(retest: Retest) -> bool:
        return retest.may_be_since(row.counts_from) and retest.at <= closed_at

    usable = [each for each in evidence.retests if is_usable(each)]
    during = list(filter(is_in_campaign, usable))
    first: dict[Strand, Retest] = {}
    for retest in during:
        first.setdefault(retest.strand, retest)
    fibers = {strand.fiber for strand in first}
    before = (each for each in usable if each.at < changed_at and not is_in_campaign(each))
    earlier = {each.strand: each for each in before if each.strand.fiber in fibers}
    comparable = [
        each
        for strand, each in earlier.items()
        if (
            each.baseline_id == first[strand].baseline_id and each.current == first[strand].current
            if strand in first
            else each.current
        )
    ]
    traced = {each.strand.fiber for each in evidence.retests if is_in_campaign(each)}
    return _SplitTraces(comparable, list(first.values()), during, traced, closed_at)


def _findings(link: Link, retests: Iterable[Retest], settings: DetectorSettings) -> list[LinkFinding]:
    """What these re-tests showed when they came. A baseline that was accepted later must not change the report."""
    as_then = tuple(replace(each, current=True, limits=None) for each in retests)
    return list(judge_optics(link, OpticalEvidence(retests=as_then), settings).findings)


def _at_same_place(finding: LinkFinding, others: Iterable[LinkFinding]) -> LinkFinding | None:
    def gap_m(other: LinkFinding) -> float:
        return min(abs(here_m - there_m) for here_m in candidates_m(finding) for there_m in candidates_m(other))

    alike = (other for other in others if other.measured_from is finding.measured_from)
    return min((other for other in alike if gap_m(other) <= tolerance_m(finding, other)), key=gap_m, default=None)


def _landmark(finding: LinkFinding) -> str | None:
    if not finding.landmark_offset_m:
        return finding.landmark
    return f"{finding.landmark} or its neighbor" if may_be_at_landmark(finding) else None


def _finding_change(
    link: Link,
    length_m: float | None,
    finding: LinkFinding,
    old: LinkFinding | None,
    new: LinkFinding | None,
    present: LinkFinding | None,
    settings: DetectorSettings,
) -> FindingChange:
    before_db, after_db = (each.added_loss_db if each else 0.0 for each in (old, new))
    change_db = None if before_db is None or after_db is None else round(after_db - before_db, 2)
    old_peak_db, new_peak_db = ((each.reflectance_change_db or 0.0) if each else 0.0 for each in (old, new))
    moved = (
        old is None
        or new is None
        or (before_db is None) != (after_db is None)
        or not set(new.fibers) <= set(old.fibers)
        or abs(change_db or 0.0) >= settings.floor_db
        or abs(new_peak_db - old_peak_db) >= _REFLECTION_MOVED_DB
    )
    beyond_middle = length_m is not None and finding.distance_m > length_m / 2
    end = link.end(Side.B if beyond_middle != (finding.measured_from is Side.B) else Side.A)
    return FindingChange(
        link=link.name,
        title=link.title,
        rack=(end.rack if end else None) or next(iter(link.racks), None),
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
        severity=(present or finding).severity,
        budget_left_db=(present or finding).budget_left_db,
        rework=new is not None and present is not None,
        repair=describe_diagnosis(finding)[1],
    )
