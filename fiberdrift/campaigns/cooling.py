"""Cooling changes: one campaign for all that come before temperatures settle, whatever order they arrive in."""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta

from baseline_store.campaign_links import links_in_scope, racks_and_zones
from baseline_store.campaign_rows import last_wave
from baseline_store.campaigns import add_campaign, campaigns_in, campaigns_settled_after, change_campaign, progress_of
from baseline_store.cooling_changes import add_change, changes_at
from baseline_store.temperatures import readings_at
from detector.campaigns import Campaign, CampaignState, Change, Origin, Place, PlaceKind, Reading, Scope, Sensor
from detector.errors import InputError
from fiberdrift.batch import Batch
from fiberdrift.campaigns.progress import cancel
from fiberdrift.campaigns.scope import describe_scope
from fiberdrift.campaigns.thermal import Settling, settling

FURTHEST_AHEAD = timedelta(days=366)

Related = Mapping[Place, set[Place]]
"""Racks' zones and zones' racks, where they have been looked up for many campaigns at once."""


def record_change(batch: Batch, change: Change) -> None:
    connection, scope = batch.connection, Scope.of(frozenset([change.place]))
    if change.at > batch.now + FURTHEST_AHEAD:
        raise InputError(f"a cooling change at {change.at:%Y-%m-%d} is more than a year ahead")
    if any(known.announced for known in changes_at(connection, [change.place], change.at, change.at)):
        return
    if not links_in_scope(connection, scope):
        raise InputError(f"{change.place} has no fiber links to re-test")
    nearby = {change.place, *racks_and_zones(connection, [change.place])[change.place]}
    there = [each for each in campaigns_settled_after(connection, change.at) if each.scope.places & nearby]
    joined = [each for each in there if _takes_in(batch, each, change)]
    within = nearby if change.place.kind is PlaceKind.ZONE else {change.place}
    if live := [each for each in joined if each.closed_at is None]:
        _restart_wait(batch, live, change)
    elif not joined:
        _begin_wait(batch, change, [each for each in there if each.state is CampaignState.PROPOSED], within)
    _withdraw_from_proposals(batch, within, change.at)
    add_change(connection, change)


def settles(batch: Batch, campaign: Campaign, related: Related | None = None) -> Settling:
    settings, changed_at = batch.settings.campaigns, campaign.changes[1]
    end = min(batch.now, changed_at + timedelta(days=settings.longest_wait_days))
    by_place = sensors_for(batch, campaign.scope.places, changed_at, end, related)
    sensors = {sensor: readings for each in by_place.values() for sensor, readings in each.items()}
    unmeasured: list[list[Reading]] = [] if all(by_place.values()) else [[]]
    return settling([*sensors.values(), *unmeasured], changed_at, settings)


def sensors_for(
    batch: Batch, places: Collection[Place], start: datetime, end: datetime, related: Related | None = None
) -> dict[Place, dict[Sensor, list[Reading]]]:
    """A zone has its own sensors and its racks'. A rack has its own or, with none, its zones'."""
    if related is None or not all(place in related for place in places):
        related = racks_and_zones(batch.connection, places)
    nearby = set(places).union(*(related[place] for place in places))
    at_place: dict[Place, dict[Sensor, list[Reading]]] = {}
    for sensor, readings in readings_at(batch.connection, nearby, start, end).items():
        at_place.setdefault(sensor.place, {})[sensor] = readings
    found = {}
    for place in places:
        own = at_place.get(place, {})
        others = {sensor: each for other in related[place] for sensor, each in at_place.get(other, {}).items()}
        found[place] = own if own and place.kind is PlaceKind.RACK else own | others
    return found


def title_for(scope: Scope, state: CampaignState) -> str:
    return f"{'Temperature step' if state is CampaignState.PROPOSED else 'Cooling change'} in {describe_scope(scope)}"


def _takes_in(batch: Batch, campaign: Campaign, change: Change) -> bool:
    """Judged on the times of the changes, so that it does not matter when a tick last ran."""
    began_at, changed_at = campaign.changes
    if campaign.state is CampaignState.PROPOSED:
        return False
    if campaign.state is CampaignState.WAITING:
        planned_for_later = began_at > max(batch.now, change.at + _delay(batch))
        return not planned_for_later and change.at < settles(batch, campaign).at
    if campaign.state is CampaignState.CANCELLED:
        # A dismissed proposal says nothing of a change that is announced afterwards.
        known = changes_at(batch.connection, campaign.scope.places, began_at, changed_at)
        in_its_time = began_at - _delay(batch) < change.at <= changed_at
        return in_its_time and any(each.announced for each in known) and _covers(batch, campaign, change)
    before_opening = campaign.opens_at is not None and change.at < campaign.opens_at
    return before_opening and (campaign.state is CampaignState.OPEN or _covers(batch, campaign, change))


def _covers(batch: Batch, campaign: Campaign, change: Change) -> bool:
    if change.place in campaign.scope.places:
        return True
    asked = links_in_scope(batch.connection, Scope.of(frozenset([change.place])))
    return asked.keys() <= links_in_scope(batch.connection, campaign.scope).keys()


def _restart_wait(batch: Batch, campaigns: list[Campaign], change: Change) -> None:
    """A zone's change may meet several racks' campaigns, and a late message may bridge two. They become one."""
    first, *others = sorted(campaigns, key=lambda each: (each.changes[0], each.id))
    began_at, changed_at = first.changes
    if began_at - _delay(batch) < change.at < began_at:
        first = change_campaign(batch.connection, first, first_change_at=change.at)
    covered = _covers(batch, first, change)
    if covered and change.at <= changed_at:
        return
    reach = max(change.at, changed_at) + _delay(batch)
    merged = [each for each in others if each.changes[0] < reach and not _has_begun(batch, each)]
    for other in merged:
        cancel(batch, other, f"merged into campaign {first.id}")
    scope = Scope.of(
        first.scope.places.union([] if covered else [change.place], *(each.scope.places for each in merged))
    )
    change_campaign(
        batch.connection,
        first,
        state=CampaignState.WAITING,
        scope=scope,
        title=title_for(scope, CampaignState.WAITING),
        last_change_at=max(change.at, changed_at, *(each.changes[1] for each in merged)),
        due_at=None,
    )


def _has_begun(batch: Batch, campaign: Campaign) -> bool:
    progress = progress_of(batch.connection, [campaign.id])[campaign.id]
    return bool(progress.done or progress.skipped or last_wave(batch.connection, campaign.id))


def _delay(batch: Batch) -> timedelta:
    return timedelta(hours=batch.settings.campaigns.delay_hours)


def _begin_wait(batch: Batch, change: Change, proposals: list[Campaign], within: set[Place]) -> None:
    """The announcement confirms a proposal that the same change has led to."""
    scope, waiting = Scope.of(frozenset([change.place])), CampaignState.WAITING
    fresh = new_campaign(batch, waiting, change)
    proposal = next(
        (each for each in proposals if each.scope.places <= within and _explains(batch, each, change.at)), None
    )
    if proposal is None:
        add_campaign(batch.connection, fresh)
    else:
        times = {"first_change_at": change.at, "last_change_at": change.at}
        change_campaign(
            batch.connection, proposal, state=waiting, scope=scope, title=fresh.title, note=change.note, **times
        )


def new_campaign(batch: Batch, state: CampaignState, change: Change) -> Campaign:
    scope = Scope.of(frozenset([change.place]))
    return Campaign(
        state=state,
        origin=Origin.COOLING,
        title=title_for(scope, state),
        scope=scope,
        created_at=batch.now,
        note=change.note,
        budget_hours=batch.settings.campaigns.cooling_budget_hours,
        first_change_at=change.at,
        last_change_at=change.at,
    )


def _explains(batch: Batch, proposal: Campaign, changed_at: datetime) -> bool:
    """Whether traces taken after this change would show the proposal's steps too."""
    return proposal.changes[1] <= changed_at + _delay(batch) and changed_at <= batch.now + _delay(batch)


def _withdraw_from_proposals(batch: Batch, places: set[Place], changed_at: datetime) -> None:
    for proposal in campaigns_in(batch.connection, [CampaignState.PROPOSED]):
        if proposal.scope.places & places and _explains(batch, proposal, changed_at):
            if rest := proposal.scope.places - places:
                scope = Scope.of(rest)
                change_campaign(batch.connection, proposal, scope=scope, title=title_for(scope, proposal.state))
            else:
                cancel(batch, proposal, "an announced cooling change has its own campaign")
