"""The work list: the plan as a technician needs it, with the ends, the OTDR's settings and the file names."""

from collections.abc import Collection, Iterable, Iterator
from datetime import datetime

from msgspec import Struct
from sqlalchemy import Connection

from alerts.render.campaigns import describe_reason
from baseline_store.campaigns.links import BaselineFile, baseline_files
from baseline_store.db.bulk import chunked
from baseline_store.plant.links import name_key
from baseline_store.traces.files import load_files
from detector.model.assessment import HURT_TRAFFIC, Condition
from detector.model.campaign_reasons import CampaignReason, Why
from detector.model.campaigns import RowState
from detector.model.errors import InputError
from detector.model.links import Direction, End, Side, Strand
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.services.campaigns.planning.selection import hosts_of
from fiberdrift.services.campaigns.planning.waves import TO_DO_NOW, WorkPlan, WorkStatus
from fiberdrift.services.campaigns.reporting.summaries import CampaignSummary, opened_campaign
from ingest.formats.sor.names import trace_file_name
from ingest.formats.sor.reader import read_sor

_TO_REWORK = HURT_TRAFFIC | {Condition.BREAK, Condition.OVER_BUDGET, Condition.DRIFT, Condition.REFLECTION}
"""The conditions that keep a tested host drained. A down port is not one, since it may still be unplugged."""
_FILES_AT_ONCE = 200


class OtdrSettings(Struct, frozen=True, kw_only=True):
    """The OTDR's settings for the baseline. Using the same ones gives the most sensitive comparison."""

    instrument: str
    pulse_ns: float
    range_m: float
    averaging_s: float | None
    group_index: float
    launch_m: float | None
    """None where the baseline declares no launch cord."""


class WantedTrace(Strand, frozen=True):
    file_name: str


class WorkRow(Struct, frozen=True, kw_only=True):
    link: str
    status: WorkStatus
    wave: int | None
    rack: str | None
    near: End | None
    """The end to shoot from."""
    far: End | None
    traces: tuple[WantedTrace, ...]
    setup: OtdrSettings | None
    """None where there is no baseline, and in rows that are done, skipped or left out."""
    minutes: float
    risk: float
    why: tuple[str, ...]
    put_back: bool
    note: str


class WorkTotal(Struct, frozen=True):
    links: int
    hours: float


class WorkList(Struct, frozen=True, kw_only=True):
    campaign: CampaignSummary
    made_at: datetime
    rows: tuple[WorkRow, ...]
    """In the order of the work."""
    totals: dict[WorkStatus, WorkTotal]
    """The totals cover the whole campaign, whichever rows were asked for."""
    waves: int
    """How many waves are still to be done, the running one included."""
    hosts_to_drain: tuple[str, ...]
    """Ordered by rack, the riskiest first."""
    hosts_tested: tuple[str, ...]
    """Still listed as drained, with every link tested and none to rework."""
    hosts_not_tested: tuple[str, ...]
    """Still listed as drained, with nothing left to do, but with a link that was skipped or left out."""
    hosts_to_rework: tuple[str, ...]
    """Still listed as drained, and tested, but with a link that shows a fault or would still harm a job."""
    held_because: tuple[str, ...]


def work_list(
    monitor: Monitor, campaign_id: int, statuses: Collection[WorkStatus] = TO_DO_NOW, wave: int | None = None
) -> WorkList:
    """Lists the rows that have one of these statuses. The totals always cover the whole campaign."""
    with monitor.reading() as batch:
        campaign = opened_campaign(batch, campaign_id)
        plan = WorkPlan(batch, campaign)
        if wave is not None and wave not in plan.waves.values():
            raise InputError(f"campaign {campaign.id} has no wave {wave}")
        rows: list[WorkRow] = []
        for status in (each for each in WorkStatus if each in statuses):
            wanted = (link_id for link_id in plan.by_status[status] if wave in (None, plan.waves.get(link_id)))
            for link_ids in chunked(wanted, _FILES_AT_ONCE):
                rows += _work_rows(batch.connection, plan, status, link_ids)

    def hosts_with(link_ids: Iterable[int]) -> set[str]:
        return {host for link_id in link_ids for host in hosts_of(plan.links[link_id])}

    to_do = (link_id for link_id, row in plan.rows.items() if row.state is RowState.TODO)
    finished = plan.drained - {name_key(host) for link_id in to_do for host in plan.hosts_taken_down(link_id)}
    traced = finished & hosts_with(plan.by_status[WorkStatus.DONE])
    passed_over = finished & hosts_with((*plan.by_status[WorkStatus.SKIPPED], *plan.by_status[WorkStatus.LEFT_OUT]))
    faulty = hosts_with(id_ for id_, risk in plan.risks.items() if _TO_REWORK.intersection(risk.assessment.conditions))
    return WorkList(
        campaign=campaign,
        made_at=batch.now,
        rows=tuple(rows),
        totals={
            status: WorkTotal(len(link_ids), round(sum(plan.rows[each].minutes for each in link_ids) / 60, 2))
            for status, link_ids in plan.by_status.items()
        },
        waves=len({plan.waves[link_id] for status in TO_DO_NOW for link_id in plan.by_status[status]}),
        hosts_to_drain=plan.hosts_to_drain(),
        hosts_tested=tuple(sorted(traced - passed_over - faulty)),
        hosts_not_tested=tuple(sorted(passed_over)),
        hosts_to_rework=tuple(sorted(traced & faulty)),
        held_because=plan.held_because(),
    )


def _work_rows(connection: Connection, plan: WorkPlan, status: WorkStatus, link_ids: list[int]) -> Iterator[WorkRow]:
    strands = {link_id: plan.required.strands(plan.links[link_id]) for link_id in link_ids}
    to_shoot = link_ids if status in (*TO_DO_NOW, WorkStatus.NEEDS_DRAIN, WorkStatus.HELD) else []
    wanted = {link_id: plan.required.baseline_of(plan.links[link_id], strands[link_id][0]) for link_id in to_shoot}
    baselines = baseline_files(connection, wanted.values())
    files = load_files(connection, (baseline.sha256 for baseline in baselines.values()))
    setups = {id_: _setup(found, files[found.sha256]) for id_, key in wanted.items() if (found := baselines.get(key))}
    for link_id in link_ids:
        row, link, risk = plan.rows[link_id], plan.links[link_id], plan.risks[link_id]
        home = link.end(plan.required.side(link))
        side = Side.A if strands[link_id][0].direction is Direction.AB else Side.B
        keys = ((each.fiber, each.direction, each.wavelength_nm) for each in strands[link_id])
        yield WorkRow(
            link=link.name,
            status=status,
            wave=plan.waves.get(link_id),
            rack=home.rack if home else None,
            near=link.end(side),
            far=link.end(side.other),
            traces=tuple(WantedTrace(*key, trace_file_name(link.name, *key)) for key in keys),
            setup=setups.get(link_id),
            minutes=row.minutes,
            risk=risk.score,
            why=tuple(map(describe_reason, [CampaignReason(Why.HOST_DRAINED)] if row.with_host else risk.reasons)),
            put_back=row.put_back,
            note="; ".join(filter(None, (describe_reason(row.note), plan.caution(link_id, status)))),
        )


def _setup(baseline: BaselineFile, data: bytes) -> OtdrSettings:
    trace = read_sor(data)
    launch_m = trace.launch_m if baseline.launch_m is None else baseline.launch_m
    return OtdrSettings(
        instrument=f"{trace.instrument.maker} {trace.instrument.model}".strip(),
        pulse_ns=trace.pulse_ns,
        range_m=round(len(trace.levels_db) * trace.spacing_m),
        averaging_s=trace.averaging_s,
        group_index=round(trace.group_index, 5),
        launch_m=round(launch_m, 1) or None,
    )
