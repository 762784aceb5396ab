"""The campaigns that follow a cooling change, whether someone announced it or the readings showed a step."""

from collections.abc import Collection, Iterable, Iterator
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from msgspec.structs import replace

from alerts.render.campaigns import describe_step
from baseline_store.campaigns.records import add_campaign, campaigns_in, change_campaign
from baseline_store.campaigns.rows import last_wave, links_with_new_results, rows_of
from baseline_store.cooling.changes import changes_at, save_change
from baseline_store.cooling.temperatures import readings_of, take_for_review, thin_readings
from detector.model.campaign_reasons import CampaignReason, Why
from detector.model.campaigns import (
    Campaign,
    CampaignOrigin,
    CampaignScope,
    CampaignState,
    CoolingEvent,
    Location,
    LocationKind,
    RowState,
    Sensor,
)
from detector.model.errors import InputError
from fiberdrift.runtime.batch import Batch
from fiberdrift.services.campaigns.planning.scope import cooling_campaigns_near, places_of
from fiberdrift.services.campaigns.planning.temperatures import (
    FURTHEST_READING,
    LEVEL_SPAN,
    LONGEST_GAP,
    SAME_CHANGE,
    find_steps,
    settling_of,
)
from fiberdrift.services.campaigns.running.opening import check_texts, move_to
from ingest.wire.messages import CoolingChange

FURTHEST_AHEAD = timedelta(days=366)
REVIEW_AFTER = timedelta(minutes=30)
"""A sensor's new readings are searched for steps only this often, since a step takes hours to confirm."""
_TOGETHER = timedelta(hours=1)
"""Steps this close in time have one cause, such as one job, and make one proposal."""
_KEPT_IN_FULL = timedelta(days=8)


def record_announcement(batch: Batch, message: CoolingChange) -> None:
    """Stores a cooling change, and starts its campaign or has an existing one wait for it.

    All changes that come before temperatures settle share a campaign, in any order of arrival.
    """
    check_texts(message.note)
    at, named = message.at, places_of(batch, message)
    if at > batch.now + FURTHEST_AHEAD:
        raise InputError(f"a cooling change at {at:%Y-%m-%d} is more than a year ahead")
    change = partial(CoolingEvent, at=at, from_c=message.from_c, to_c=message.to_c, note=message.note)
    if not (places := {place for place in named if not _amend_if_repeated(batch, change(place=place))}):
        return
    for place in sorted(places):
        if not batch.places.links_in(CampaignScope.of([place])):
            raise InputError(f"{place} has no fiber links to re-test")
    candidates = cooling_campaigns_near(batch, named, at)
    absorbing = [each for each in candidates if _absorbs(batch, each, at, places)]
    within = places | batch.places.near(*(place for place in places if place.kind is LocationKind.ZONE))
    if can_wait := [each for each in absorbing if _can_wait(batch, each)]:
        _restart_wait(batch, can_wait, at, places)
    elif absorbing:
        change_campaign(batch.connection, absorbing[0], last_change_at=max(at, absorbing[0].changes[1]))
    else:
        explained = (each for each in _proposals_explained_by(batch, at, within) if each.scope.places <= within)
        _begin(batch, CampaignState.WAITING, places, at, message.note, next(explained, None))
    for proposal in _proposals_explained_by(batch, at, within):
        if rest := proposal.scope.places - within:
            change_campaign(batch.connection, proposal, **_covering(rest, proposal.state))
        else:
            move_to(batch, proposal, CampaignState.CANCELLED, CampaignReason(Why.ANNOUNCED))
    for place in places:
        save_change(batch.connection, change(place=place))


def _amend_if_repeated(batch: Batch, change: CoolingEvent) -> bool:
    """Whether the change was announced before. If so, the temperatures and the note that it states replace the old."""
    near = changes_at(batch.connection, [change.place], change.at - SAME_CHANGE, change.at + SAME_CHANGE)
    stated = {"from_c": change.from_c, "to_c": change.to_c, "note": change.note or None}
    for known in sorted((each for each in near if each.announced), key=lambda each: abs(each.at - change.at)):
        amended = replace(known, **{name: value for name, value in stated.items() if value is not None})
        if known.at == change.at and amended == known:
            return True
        if _are_two_steps(*sorted((known, change), key=lambda each: each.at)):
            continue
        for campaign in cooling_campaigns_near(batch, [change.place], change.at - SAME_CHANGE):
            if known.at <= campaign.changes[1] and _absorbs(batch, campaign, known.at, {known.place}):
                save_change(batch.connection, amended)
                if campaign.note == known.note != amended.note:
                    change_campaign(batch.connection, campaign, note=amended.note)
                return True
    return False


def _are_two_steps(earlier: CoolingEvent, later: CoolingEvent) -> bool:
    """Whether the later goes on from the earlier, as 22 to 27 °C does from 18 to 22 °C, and so is no repeat of it."""
    return earlier.at < later.at and later.from_c is not None and earlier.from_c != later.from_c == earlier.to_c


def _covering(places: Collection[Location], state: CampaignState) -> dict[str, Any]:
    """The fields of a campaign that follow from its places and its state."""
    title = CampaignReason(Why.TEMPERATURE_STEP if state is CampaignState.PROPOSED else Why.COOLING_CHANGE)
    return {"state": state, "scope": CampaignScope.of(places), "title_details": title}


def _absorbs(batch: Batch, campaign: Campaign, at: datetime, places: set[Location]) -> bool:
    """Whether a change at this time belongs to the campaign. The answer does not depend on when `tick` last ran."""
    if campaign.state in (CampaignState.PROPOSED, CampaignState.CANCELLED):
        return False
    if campaign.state is CampaignState.WAITING:
        planned_for_later = campaign.changes[0] > max(batch.now, at + _delay(batch))
        return not planned_for_later and at < settling_of(batch, campaign).at
    before_opening = at <= campaign.changes[1] or (campaign.opens_at is not None and at < campaign.opens_at)
    return before_opening and (_covers(batch, campaign, places) or _can_wait(batch, campaign))


def _covers(batch: Batch, campaign: Campaign, places: set[Location]) -> bool:
    if places <= campaign.scope.places:
        return True
    return batch.places.links_in(CampaignScope.of(places)).keys() <= batch.places.links_in(campaign.scope).keys()


def _can_wait(batch: Batch, campaign: Campaign) -> bool:
    """Whether it is waiting, or may go back to waiting because it is open and no work has been done in it."""
    if campaign.state is not CampaignState.OPEN:
        return campaign.state is CampaignState.WAITING
    connection = batch.connection
    return not (
        last_wave(connection, campaign.id)
        or links_with_new_results(connection, campaign.id)
        or any(row.results_seen or row.state is RowState.SKIPPED for row in rows_of(connection, campaign.id))
    )


def _restart_wait(batch: Batch, campaigns: list[Campaign], at: datetime, places: set[Location]) -> None:
    """Restarts the wait, and merges the campaigns if the change belongs to several, as a zone's change may."""
    first, *others = sorted(campaigns, key=lambda each: (each.changes[0], each.id))
    began_at, changed_at = first.changes
    if began_at - _delay(batch) < at < began_at:
        first = change_campaign(batch.connection, first, first_change_at=at)
    covered = _covers(batch, first, places)
    if covered and at <= changed_at:
        return
    merged = [each for each in others if each.changes[0] < max(at, changed_at) + _delay(batch)]
    for other in merged:
        move_to(batch, other, CampaignState.CANCELLED, CampaignReason(Why.MERGED, campaign_id=first.id))
    scope = first.scope.places.union([] if covered else places, *(each.scope.places for each in merged))
    times = {"last_change_at": max(at, changed_at, *(each.changes[1] for each in merged)), "due_at": None}
    change_campaign(batch.connection, first, **_covering(scope, CampaignState.WAITING), **times)


def _delay(batch: Batch) -> timedelta:
    return timedelta(hours=batch.settings.campaigns.delay_hours)


def _begin(
    batch: Batch, state: CampaignState, places: set[Location], at: datetime, note: str, proposal: Campaign | None = None
) -> None:
    """Starts a campaign for a change. If its readings have led to a proposal, that becomes the campaign."""
    fields: dict[str, Any] = {**_covering(places, state), "note": note, "first_change_at": at, "last_change_at": at}
    if proposal:
        change_campaign(batch.connection, proposal, **fields)
    else:
        fields |= {"created_at": batch.now, "budget_hours": batch.settings.campaigns.cooling_budget_hours}
        add_campaign(batch.connection, Campaign(origin=CampaignOrigin.COOLING, **fields))


def _proposals_explained_by(batch: Batch, changed_at: datetime, places: set[Location]) -> list[Campaign]:
    """The proposals at these places whose steps came early enough for this change's campaign to cover them."""
    if changed_at > batch.now + _delay(batch):
        return []
    proposals = campaigns_in(batch.connection, [CampaignState.PROPOSED])
    return [each for each in proposals if each.scope.places & places and each.changes[1] <= changed_at + _delay(batch)]


def review_sensors(batch: Batch, sensors: Iterable[tuple[int, Sensor]]) -> None:
    """Searches new readings for lasting steps. A job warms a rack too, so a step only proposes a campaign."""
    steps = [step for sensor_id, sensor in sensors for step in _review(batch, sensor_id, sensor)]
    for step in sorted(steps, key=lambda step: step.at):
        if not _is_known(batch, step):
            save_change(batch.connection, step)
            _propose(batch, step)


def _review(batch: Batch, sensor_id: int, sensor: Sensor) -> Iterator[CoolingEvent]:
    connection, settings = batch.connection, batch.settings.campaigns
    if not (new_since := take_for_review(connection, sensor_id)):
        return
    thin_readings(connection, sensor_id, new_since - _KEPT_IN_FULL - LONGEST_GAP, batch.now - _KEPT_IN_FULL)
    # A proposal for an older step would have lapsed by now, so a year of history proposes nothing.
    since = max(new_since, batch.now - timedelta(days=settings.proposal_days))
    start = since - timedelta(hours=settings.step_hours) - LEVEL_SPAN - LONGEST_GAP
    readings = readings_of(connection, [sensor_id], start, batch.now + FURTHEST_READING).get(sensor_id, [])
    for at, from_c, to_c in find_steps(readings, since, settings):
        note = describe_step(sensor, from_c, to_c)
        yield CoolingEvent(place=sensor.place, at=at, announced=False, from_c=from_c, to_c=to_c, note=note)


def _is_known(batch: Batch, step: CoolingEvent) -> bool:
    """Whether the step is the effect of an announced change, or was already found by this or another sensor."""
    settings = batch.settings.campaigns
    hold = timedelta(hours=settings.step_hours)
    effect = max(timedelta(hours=settings.delay_hours), LEVEL_SPAN + hold)
    for change in changes_at(batch.connection, batch.places.near(step.place), step.at - effect, step.at + hold):
        covers_it = change.place == step.place or change.place.kind is LocationKind.ZONE
        if change.announced or (covers_it and step.at - change.at <= LEVEL_SPAN + hold):
            return True
    return any(
        step.place in each.scope.places and each.changes[0] <= batch.now
        for each in campaigns_in(batch.connection, [CampaignState.WAITING])
    )


def _propose(batch: Batch, step: CoolingEvent) -> None:
    for proposal in campaigns_in(batch.connection, [CampaignState.PROPOSED]):
        first, last = proposal.changes
        if step.place in proposal.scope.places or first - _TOGETHER <= step.at <= last + _TOGETHER:
            fields = _covering(proposal.scope.places | {step.place}, proposal.state)
            times = {"first_change_at": min(first, step.at), "last_change_at": max(last, step.at)}
            change_campaign(batch.connection, proposal, **fields, **times)
            return
    _begin(batch, CampaignState.PROPOSED, {step.place}, step.at, step.note)
