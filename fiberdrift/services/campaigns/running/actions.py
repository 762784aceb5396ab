"""What people do to campaigns. Each function is one transaction, and raises InputError for what it refuses."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from msgspec import Struct
from msgspec.structs import replace

from alerts.render.campaigns import describe_reason
from baseline_store.campaigns.links import host_links
from baseline_store.campaigns.records import LIVE, change_campaign, require_campaign
from baseline_store.campaigns.rows import drained, rows_for, rows_of, running_wave, save_rows, save_wave, set_drained
from baseline_store.maintenance.windows import end_window, open_window
from baseline_store.plant.links import links_by_id, name_key
from baseline_store.samples.twins import twins_of
from detector.model.campaign_reasons import CampaignReason, Why
from detector.model.campaigns import Campaign, CampaignOrigin, CampaignRow, CampaignScope, CampaignState, RowState, Wave
from detector.model.errors import InputError
from detector.model.formatting import some_of
from detector.model.grouping import grouped
from detector.model.links import Link
from detector.model.port_names import device_key, same_device
from detector.model.twins import hosts_of_twins
from fiberdrift.runtime.batch import Batch
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.services.campaigns.planning.scope import resolve_links, resolve_scope
from fiberdrift.services.campaigns.planning.selection import check_budget, hosts_of, new_rows, within_budget
from fiberdrift.services.campaigns.planning.waves import WorkPlan, WorkStatus
from fiberdrift.services.campaigns.reporting.summaries import CampaignSummary, summary_of
from fiberdrift.services.campaigns.running import progress
from fiberdrift.services.campaigns.running.lifecycle import advance
from fiberdrift.services.campaigns.running.opening import check_texts, locked_batch, move_to, open_now, open_waiting

_OFF_THE_LIST = (RowState.SKIPPED, RowState.LEFT_OUT)
LONGEST_WINDOW = timedelta(days=7)
RETRAINING = timedelta(minutes=5)
"""A link that was just plugged in needs this long to train, and to show in the next polls."""


class DrainResult(Struct, frozen=True, kw_only=True):
    hosts: tuple[str, ...]
    """The named hosts that have work in the campaign."""
    links_added: int = 0
    """How many of their other links joined the campaign, since a drained host is tested whole."""
    without_work: tuple[str, ...] = ()
    unknown: tuple[str, ...] = ()
    """The names that are not hosts of any fiber link in the cable map."""
    returned: tuple[str, ...] = ()
    """The hosts that were listed as drained, and that the scheduler no longer has drained."""
    at_risk: tuple[str, ...] = ()
    """The returned hosts that the running wave is still unplugging."""


@contextmanager
def _locked_campaign(monitor: Monitor, campaign_id: int, *states: CampaignState) -> Iterator[tuple[Batch, Campaign]]:
    """Opens a transaction with the campaign locked and up to date. Refuses a campaign in any other state."""
    with locked_batch(monitor) as batch:
        campaign = advance(batch, require_campaign(batch.connection, campaign_id))
        if states and campaign.state not in states:
            raise InputError(f"campaign {campaign.id} is {campaign.state}, not {' or '.join(states)}")
        yield batch, campaign


def start_campaign(
    monitor: Monitor,
    scope: CampaignScope,
    *,
    title: str | None = None,
    by: str = "",
    note: str = "",
    budget_hours: float | None = None,
    due: timedelta | None = None,
) -> CampaignSummary:
    check_budget(budget_hours)
    check_texts(title or "", by, note)
    with locked_batch(monitor) as batch:
        scope = resolve_scope(batch, scope)
        named = CampaignReason(Why.STATED, title.strip()) if title and title.strip() else CampaignReason(Why.ASKED_FOR)
        draft = Campaign(origin=CampaignOrigin.MANUAL, title_details=named, scope=scope, created_at=batch.now)
        campaign = open_now(batch, replace(draft, created_by=by, note=note, budget_hours=budget_hours), due)
        return summary_of(batch, campaign)


def confirm_campaign(monitor: Monitor, campaign_id: int, *, by: str = "", at_once: bool = False) -> CampaignSummary:
    """Confirms a proposal, which then waits for temperatures to settle. `at_once` opens it, or a waiting one, now."""
    check_texts(by)
    states = (CampaignState.PROPOSED, CampaignState.WAITING) if at_once else (CampaignState.PROPOSED,)
    with _locked_campaign(monitor, campaign_id, *states) as (batch, campaign):
        waiting = CampaignState.WAITING
        changes = {"state": waiting, "created_by": by, "title_details": CampaignReason(Why.COOLING_CHANGE)}
        campaign = advance(batch, change_campaign(batch.connection, campaign, **changes))
        if at_once and campaign.state is waiting:
            campaign = open_waiting(batch, campaign, batch.now, CampaignReason(Why.OPENED_EARLY, by=by))
        return summary_of(batch, campaign)


def cancel_campaign(monitor: Monitor, campaign_id: int, reason: str, *, by: str = "") -> CampaignSummary:
    """Cancels a campaign. A running wave keeps its maintenance window, since its links may still be unplugged."""
    why = _stated(reason, by)
    with _locked_campaign(monitor, campaign_id, *LIVE) as (batch, campaign):
        return summary_of(batch, move_to(batch, campaign, CampaignState.CANCELLED, why))


def set_budget(monitor: Monitor, campaign_id: int, hours: float | None) -> CampaignSummary:
    """Sets the budget, or lifts it with None. In an open campaign, what is done or in a wave is paid for first."""
    check_budget(hours)
    with _locked_campaign(monitor, campaign_id, *LIVE) as (batch, campaign):
        campaign = change_campaign(batch.connection, campaign, budget_hours=hours)
        if campaign.state is CampaignState.OPEN:
            _reapply_budget(batch, campaign)
        return summary_of(batch, campaign)


def skip_rows(
    monitor: Monitor, campaign_id: int, links: Sequence[str], reason: str, *, by: str = ""
) -> CampaignSummary:
    why = _stated(reason, by)
    with _locked_campaign(monitor, campaign_id, CampaignState.OPEN) as (batch, campaign):
        rows = _named_rows(batch, campaign, links)
        progress.skip(batch, [row for row in rows if row.state is not RowState.DONE], why)
        return summary_of(batch, advance(batch, campaign))


def unskip_rows(monitor: Monitor, campaign_id: int, links: Sequence[str] | None = None) -> CampaignSummary:
    """Puts these skipped or left-out links on the list, or else all the skipped ones. That reopens a done campaign."""
    with _locked_campaign(monitor, campaign_id, CampaignState.OPEN, CampaignState.DONE) as (batch, campaign):
        connection = batch.connection
        if links is not None:
            rows = [row for row in _named_rows(batch, campaign, links) if row.state in _OFF_THE_LIST]
        else:
            rows = rows_of(connection, campaign.id, state=RowState.SKIPPED)
        if not rows:
            return summary_of(batch, campaign)
        again = {"state": RowState.TODO, "note": None, "settled_at": None, "results_seen": 0}
        save_rows(connection, (replace(row, **again) for row in rows))
        if campaign.state is CampaignState.DONE:
            campaign = move_to(batch, campaign, CampaignState.OPEN, CampaignReason(Why.LINKS_PUT_BACK))
        campaign = advance(batch, campaign)
        rows = rows_for(connection, campaign.id, (row.link_id for row in rows))
        if rows and all(row.state is RowState.SKIPPED for row in rows):
            raise InputError(f"nothing can be put back: {some_of(sorted({describe_reason(row.note) for row in rows}))}")
        return summary_of(batch, campaign)


def _reapply_budget(batch: Batch, campaign: Campaign) -> None:
    rows = [row for row in rows_of(batch.connection, campaign.id) if row.state is not RowState.SKIPPED]
    begun = [row for row in rows if row.state is RowState.DONE or row.wave or row.with_host]
    spent_hours, begun_ids = sum(row.minutes for row in begun) / 60, {row.link_id for row in begun}
    free = [replace(row, state=RowState.TODO) for row in rows if row.link_id not in begun_ids]
    rest = replace(campaign, budget_hours=campaign.budget_hours and campaign.budget_hours - spent_hours)
    chosen = within_budget(batch, rest, free)
    if not any(row.state is RowState.TODO for row in (*begun, *chosen)):
        raise InputError(f"a budget of {campaign.budget_hours:g} hours leaves no work: cancel the campaign instead")
    save_rows(batch.connection, chosen)


def _named_rows(batch: Batch, campaign: Campaign, names: Sequence[str]) -> list[CampaignRow]:
    links = resolve_links(batch, names)
    rows = rows_for(batch.connection, campaign.id, (link.id for link in links))
    listed = {row.link_id for row in rows}
    if outside := [link.name for link in links if link.id not in listed]:
        raise InputError(f"campaign {campaign.id} does not cover {some_of(outside)}")
    return rows


def _stated(reason: str, by: str) -> CampaignReason:
    check_texts(reason, by)
    if not reason.strip():
        raise InputError("give a reason")
    return CampaignReason(Why.STATED, reason.strip(), by)


def follow_drained_hosts(monitor: Monitor, campaign_id: int, hosts: Sequence[str]) -> DrainResult:
    """Replaces the drained hosts with the scheduler's whole list. Any other may run a job, even during a wave."""
    with _locked_campaign(monitor, campaign_id, CampaignState.OPEN) as (batch, campaign):
        still_out, _ = _match_hosts(hosts, host_links(batch.connection))
        returned = tuple(sorted(drained(batch.connection, campaign.id, batch.now).difference(still_out)))
        at_risk = _being_unplugged(batch, running_wave(batch.connection, campaign.id, batch.now), returned)
        set_drained(batch.connection, campaign.id, returned, batch.now)
        result = replace(_record_drained(batch, campaign, hosts), returned=returned, at_risk=at_risk)
        advance(batch, campaign)
    return result


def is_campaign_open(monitor: Monitor, campaign_id: int) -> bool:
    with _locked_campaign(monitor, campaign_id) as (_, campaign):
        return campaign.state is CampaignState.OPEN


def drain_hosts(monitor: Monitor, campaign_id: int, hosts: Iterable[str]) -> DrainResult:
    """Records that these hosts run no job. The list may be all that the scheduler has drained, for any reason."""
    with _locked_campaign(monitor, campaign_id, CampaignState.OPEN) as (batch, campaign):
        return _record_drained(batch, campaign, hosts)


def _record_drained(batch: Batch, campaign: Campaign, hosts: Iterable[str]) -> DrainResult:
    connection, links_of_host = batch.connection, host_links(batch.connection)
    known, unknown = _match_hosts(hosts, links_of_host)
    rows = {row.link_id: row for row in rows_of(connection, campaign.id)}
    to_do = {link_id for link_id, row in rows.items() if row.state is RowState.TODO}
    with_work = [host for host in known if not to_do.isdisjoint(links_of_host[host])]
    theirs = links_by_id(connection, (link_id for host in with_work for link_id in links_of_host[host]))
    sharing = _hosts_sharing_modules(batch, links_by_id(connection, to_do | theirs.keys()).values())
    needed = sorted({*with_work, *sharing.intersection(known)})
    set_drained(connection, campaign.id, needed, batch.now + timedelta(hours=batch.settings.campaigns.drained_hours))
    out = drained(connection, campaign.id, batch.now)
    free = {link.id for link in theirs.values() if out.issuperset(hosts_of(link))}
    added = [replace(row, with_host=True) for row in new_rows(batch, campaign, free - rows.keys(), batch.now)]
    left_out = (row for row in rows.values() if row.state is RowState.LEFT_OUT and row.link_id in free)
    added += (replace(row, state=RowState.TODO) for row in left_out)
    save_rows(connection, added)
    idle = tuple(sorted(set(known) - set(needed)))
    return DrainResult(hosts=tuple(needed), links_added=len(added), without_work=idle, unknown=tuple(unknown))


def undrain_hosts(monitor: Monitor, campaign_id: int, hosts: Iterable[str] | None = None) -> DrainResult:
    """Records that these hosts, or else all, may run jobs again."""
    with _locked_campaign(monitor, campaign_id, CampaignState.OPEN) as (batch, campaign):
        out = drained(batch.connection, campaign.id, batch.now)
        known, unknown = (sorted(out), []) if hosts is None else _match_hosts(hosts, host_links(batch.connection))
        wave = running_wave(batch.connection, campaign.id, batch.now)
        if wave and (busy := _being_unplugged(batch, wave, known)):
            raise InputError(f"wave {wave.number} is still unplugging {some_of(busy)}: end it first")
        released = [host for host in known if host in out]
        set_drained(batch.connection, campaign.id, released, batch.now)
        advance(batch, campaign)
    return DrainResult(hosts=tuple(released), without_work=tuple(sorted(set(known) - out)), unknown=tuple(unknown))


def start_wave(monitor: Monitor, campaign_id: int, *, by: str = "", duration: timedelta | None = None) -> Wave:
    """Opens a maintenance window for the next wave's links. A wave whose traces are all in ends as the next starts."""
    check_texts(by)
    if duration is not None and not timedelta(0) < duration <= LONGEST_WINDOW:
        raise InputError(f"a wave's window lasts up to {LONGEST_WINDOW.days} days")
    with _locked_campaign(monitor, campaign_id, CampaignState.OPEN) as (batch, campaign):
        connection, settings = batch.connection, batch.settings.campaigns
        if last := running_wave(connection, campaign.id, batch.now):
            if left := len(rows_of(connection, campaign.id, wave=last.number, state=RowState.TODO, put_back=False)):
                awaited = f"awaits the traces of {left:,} of its links"
                raise InputError(f"wave {last.number} is running, and {awaited}: end it first")
            _end(batch, last)
        plan = WorkPlan(batch, campaign)
        if not (ready := plan.by_status[WorkStatus.READY]):
            hosts, held = some_of(plan.hosts_to_drain()), some_of(plan.held_because())
            why = "; ".join(filter(None, (hosts and f"drain {hosts}", held)))
            raise InputError(f"no link of campaign {campaign.id} may be unplugged now: {why}")
        number = plan.next_wave
        rows = [plan.rows[link_id] for link_id in ready if plan.waves[link_id] == number]
        twins = (twin.link_id for row in rows for twin in plan.twins[row.link_id])
        link_ids = list(dict.fromkeys((*(row.link_id for row in rows), *twins)))
        estimate = timedelta(minutes=sum(row.minutes for row in rows) + settings.window_spare_minutes)
        ends_at = batch.now + (duration or estimate)
        window = open_window(connection, link_ids, batch.now, ends_at, by, f"campaign {campaign.id}, wave {number}")
        wave = Wave(campaign.id, number, batch.now, ends_at, started_by=by, window_id=window.id)
        save_wave(connection, wave)
        save_rows(connection, (replace(row, wave=number) for row in rows))
        batch.touch(link_ids)
    return wave


def end_wave(monitor: Monitor, campaign_id: int, number: int | None = None) -> Wave:
    """Ends the running wave or, given a `number`, only that wave. Rows with no result go into a later one."""
    with _locked_campaign(monitor, campaign_id) as (batch, campaign):
        if not (wave := running_wave(batch.connection, campaign.id, batch.now)):
            raise InputError(f"campaign {campaign.id} has no wave running")
        if number not in (None, wave.number):
            raise InputError(f"wave {number} is not running. Wave {wave.number} is, and has not been ended")
        return _end(batch, wave)


def _end(batch: Batch, wave: Wave) -> Wave:
    batch.touch(end_window(batch.connection, wave.window_id, batch.now + RETRAINING))
    ended = replace(wave, ends_at=batch.now)
    save_wave(batch.connection, ended)
    return ended


def _being_unplugged(batch: Batch, wave: Wave | None, hosts: Iterable[str]) -> tuple[str, ...]:
    """Those of the hosts that lose a link to what is left of the wave."""
    rows = rows_of(batch.connection, wave.campaign_id, wave=wave.number, state=RowState.TODO) if wave else []
    links = links_by_id(batch.connection, (row.link_id for row in rows)).values()
    affected = _hosts_sharing_modules(batch, links).union(*map(hosts_of, links))
    return tuple(host for host in hosts if host in affected)


def _hosts_sharing_modules(batch: Batch, links: Collection[Link]) -> set[str]:
    """The name keys of the hosts that lose another link when these links' modules are pulled."""
    return {name_key(host) for each in twins_of(batch.connection, links).values() for host in hosts_of_twins(each)}


def _match_hosts(typed: Iterable[str], known: Iterable[str]) -> tuple[list[str], list[str]]:
    """Returns the cable map's hosts among those typed, with or without their domain, and the unknown names."""
    by_key = grouped((device_key(host), host) for host in known)
    found, unknown = set(), []
    for name in typed:
        alike = [host for host in by_key[device_key(name)] if same_device(host, name)]
        # A short name that fits hosts of two domains drains neither.
        if name_key(name) in alike or len(alike) == 1:
            found.add(name_key(name) if name_key(name) in alike else alike[0])
        else:
            unknown.append(name)
    return sorted(found), unknown
