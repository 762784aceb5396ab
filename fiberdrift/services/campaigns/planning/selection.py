"""Which links a campaign asks for: the traces that each needs, how urgently, and what a budget of hours pays for."""

import hashlib
import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection

from baseline_store.campaigns.links import baseline_fibers, host_links, latest_assessments
from baseline_store.campaigns.rows import last_chosen
from baseline_store.plant.links import links_by_id, name_key
from baseline_store.plant.trunks import trunk_runs
from detector.model.assessment import Assessment, Condition, State
from detector.model.campaign_reasons import CampaignReason, Why
from detector.model.campaigns import Campaign, CampaignRow, CampaignScope, RowState
from detector.model.errors import InputError
from detector.model.grouping import grouped
from detector.model.links import Direction, Link, Side, Strand
from fiberdrift.runtime.batch import Batch
from fiberdrift.runtime.campaign_settings import CampaignSettings

MAX_BUDGET_HOURS = 100_000
_MULTIMODE_NM, _SINGLE_MODE_NM = 850, 1310
_AMPLE_MARGIN_DB = 1.0
"""A link with less budget left than this has a thin margin, since one dirty connector can take this much."""
_FAST_TREND_DB_PER_YEAR = 1.0
_OLD_TRACE = timedelta(days=730)
_FAULTS = (Condition.BREAK, Condition.PORT_DOWN, Condition.FLAPPING, Condition.ERRORS)
_DRIFTS = (Condition.FALLING_LIGHT, Condition.RAW_BER_DRIFT)
_UNASSESSED = Assessment(state=State.UNKNOWN)
_NEVER = datetime.min.replace(tzinfo=UTC)
_ROUNDING_MINUTES = 1e-6


def hosts_of(link: Link) -> list[str]:
    """The name keys of the hosts at the link's ends."""
    return [name_key(end.device) for end in link.ends if end.is_host]


class RequiredTraces:
    """One trace of each lit fiber, at the wavelength that carries traffic, from the end where the technician is."""

    def __init__(self, connection: Connection, links: Sequence[Link], scope: CampaignScope) -> None:
        self._baselines = baseline_fibers(connection, (link.path_id for link in links))
        runs = trunk_runs(connection, (link for link in links if link.path_id not in self._baselines))
        self._trunks = baseline_fibers(connection, (run.path_id for own in runs.values() for run in own))
        self._runs = {link_id: run for link_id, own in runs.items() for run in own if run.path_id in self._trunks}
        self._racks = {name_key(rack) for rack in scope.racks}

    def side(self, link: Link) -> Side:
        """The end to test from: a host's, so that all its links are tested in one place, or else the one in scope."""
        ends = {side: end for side in Side if (end := link.end(side))}
        return min(
            ends,
            key=lambda side: (not ends[side].is_host, name_key(ends[side].rack or "") not in self._racks),
            default=Side.A,
        )

    def strands(self, link: Link) -> list[Strand]:
        baselines = self._baselines.get(link.path_id) or self._in_trunk(link)
        direction = Direction.AB if self.side(link) is Side.A else Direction.BA
        with_baseline = {fiber for fibers in baselines.values() for fiber in fibers}
        fibers = with_baseline.intersection(link.lit_fibers) or with_baseline
        if fibers:
            return _with_baselines(fibers, baselines, direction)
        wavelength_nm = _MULTIMODE_NM if (link.fiber_type or "").startswith("OM") else _SINGLE_MODE_NM
        return [Strand(fiber, direction, wavelength_nm) for fiber in link.lit_fibers or (1,)]

    def baseline_of(self, link: Link, strand: Strand) -> tuple[int, Strand]:
        """The path and strand under which this strand's baseline is stored, which may be a trunk's."""
        run = self._runs.get(link.id)
        return (run.path_id, run.strand(strand)) if run else (link.path_id, strand)

    def fibers_are_known(self, link: Link) -> bool:
        return bool(link.lit_fibers) or link.path_id in self._baselines

    def minutes(self, link: Link, settings: CampaignSettings) -> float:
        per_end = Counter(strand.direction for strand in self.strands(link)).values()
        connections = sum(math.ceil(fibers / settings.fibers_per_connection) for fibers in per_end)
        return connections * settings.minutes_per_connection

    def _in_trunk(self, link: Link) -> dict[tuple[Direction, int], set[int]]:
        """The link's fibers whose strand of the trunk was tested panel to panel."""
        if not (run := self._runs.get(link.id)):
            return {}
        fibers = link.lit_fibers or (1,)
        return {
            way: {fiber for fiber, strand in zip(fibers, run.use.strands(fibers), strict=True) if strand in strands}
            for way, strands in self._trunks[run.path_id].items()
        }


def _with_baselines(
    fibers: set[int], baselines: Mapping[tuple[Direction, int], set[int]], near: Direction
) -> list[Strand]:
    strands: list[Strand] = []
    for way in sorted(baselines, key=lambda way: (-len(baselines[way] & fibers), way[0] is not near, way[1])):
        strands += [Strand(fiber, *way) for fiber in baselines[way] & fibers]
        fibers = fibers - baselines[way]
    return sorted(strands)


def new_rows(batch: Batch, campaign: Campaign, link_ids: Iterable[int], since: datetime) -> list[CampaignRow]:
    links, settings = list(links_by_id(batch.connection, link_ids).values()), batch.settings.campaigns
    required = RequiredTraces(batch.connection, links, campaign.scope)
    # An instrument's clock counts whole seconds.
    since = since.replace(microsecond=0)
    return [
        CampaignRow(
            campaign_id=campaign.id, link_id=link.id, minutes=required.minutes(link, settings), counts_from=since
        )
        for link in links
    ]


class Risk(NamedTuple):
    """How much a link needs its re-test. The score only puts links in order: it is no probability."""

    score: float
    reasons: tuple[CampaignReason, ...]
    assessment: Assessment

    @property
    def is_suspect(self) -> bool:
        """Whether the link shows a sign of trouble. An old trace or a thin margin is none."""
        return any(each.kind not in (Why.THIN_MARGIN, Why.LAST_TRACED) for each in self.reasons)


def score_risk(assessment: Assessment, traced_at: datetime | None, moved: CampaignReason | None, now: datetime) -> Risk:
    """Gives points for each sign of trouble. A move across a cooling change gets most, since the campaign is about it.

    Errors weigh more than all the remaining signs together. Those overlap, so a strong sign can beat a weak one.
    """
    optics, rate, points = assessment.optics, assessment.errors_per_hour or 0.0, {}
    faults, drifts = (tuple(each for each in some if each in assessment.conditions) for some in (_FAULTS, _DRIFTS))
    for_lost_light = 10 * min(max(assessment.light_loss_db or 0.0, 0.0), 3.0)
    if moved:
        points[moved] = 500 + for_lost_light
    if faults or assessment.needs_retest:
        points[CampaignReason(Why.FAULTS, conditions=faults, errors_per_hour=rate)] = 200 + 10 * math.log10(1 + rate)
    if drifts and not moved:
        points[CampaignReason(Why.DRIFTING, conditions=drifts)] = 60 + for_lost_light
    if optics.findings or optics.loss_changes:
        points[CampaignReason(Why.DRIFTED_BEFORE)] = 20
    if (trend := max((finding.trend_db_per_year or 0.0 for finding in optics.findings), default=0.0)) > 0:
        points[CampaignReason(Why.GROWING_LOSS, db_per_year=trend)] = 20 * min(1.0, trend / _FAST_TREND_DB_PER_YEAR)
    if (left_db := optics.budget_left_db) is not None and left_db < _AMPLE_MARGIN_DB:
        points[CampaignReason(Why.THIN_MARGIN, budget_left_db=left_db)] = 40 * min(1.5, 1 - left_db / _AMPLE_MARGIN_DB)
    age = None if traced_at is None else max(now - traced_at, timedelta(0))
    points[CampaignReason(Why.LAST_TRACED, at=traced_at)] = 10.0 if age is None else 10 * age / (age + _OLD_TRACE)
    return Risk(round(sum(points.values()), 2), tuple(points), assessment)


def risks_of(batch: Batch, rows: Collection[CampaignRow]) -> dict[int, Risk]:
    found, risks = latest_assessments(batch.connection, (row.link_id for row in rows)), {}
    for row in rows:
        assessment, baseline_at = found.get(row.link_id, (_UNASSESSED, None))
        risks[row.link_id] = score_risk(
            assessment, assessment.optics.last_retest_at or baseline_at, row.moved, batch.now
        )
    return risks


def check_budget(hours: float | None) -> None:
    if hours is not None and not 0 < hours <= MAX_BUDGET_HOURS:
        raise InputError(f"a budget must be above 0 and at most {MAX_BUDGET_HOURS:,} hours")


def within_budget(batch: Batch, campaign: Campaign, rows: Sequence[CampaignRow]) -> Sequence[CampaignRow]:
    """Marks the rows that the budget does not pay for as left out.

    It pays first for links whose levels shifted, then for other suspects, then for those that have waited longest.
    A host is tested whole, so it is taken or left whole, at the cost of all its links.
    """
    if campaign.budget_hours is None:
        return rows
    connection, minutes = batch.connection, {row.link_id: row.minutes for row in rows}
    links_of_host = {host: ids for host, ids in host_links(connection).items() if not minutes.keys().isdisjoint(ids)}
    host_of = {link_id: host for host, ids in links_of_host.items() for link_id in ids}
    risks, chosen_at = risks_of(batch, rows), last_chosen(connection)
    outside_scope = new_rows(batch, campaign, host_of.keys() - minutes.keys(), batch.now)
    minutes |= {row.link_id: row.minutes for row in outside_scope}
    units: dict[str | int, list[CampaignRow]] = grouped((host_of.get(row.link_id, row.link_id), row) for row in rows)

    def sampled_at(link_id: int) -> datetime:
        return max(risks[link_id].assessment.optics.last_retest_at or _NEVER, chosen_at.get(link_id, _NEVER))

    def priority(unit: str | int) -> tuple[bool, float, datetime, bytes]:
        return (
            not any(row.moved for row in units[unit]),
            -max(risks[row.link_id].score * risks[row.link_id].is_suspect for row in units[unit]),
            min(sampled_at(row.link_id) for row in units[unit]),
            # Ties are shuffled, or the sample would always be the first racks of the cable map.
            hashlib.sha256(str(unit).encode()).digest(),
        )

    minutes_left = campaign.budget_hours * 60 + _ROUNDING_MINUTES
    chosen: set[int] = set()
    for unit in sorted(units, key=priority):
        cost = sum(minutes[link_id] for link_id in links_of_host[unit]) if isinstance(unit, str) else minutes[unit]
        if cost <= minutes_left:
            minutes_left -= cost
            chosen.update(row.link_id for row in units[unit])
    return [row if row.link_id in chosen else replace(row, state=RowState.LEFT_OUT) for row in rows]
