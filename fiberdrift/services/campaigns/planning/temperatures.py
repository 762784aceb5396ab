"""When temperatures have settled after a change, and when they have made a lasting step."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from operator import attrgetter
from statistics import median
from typing import NamedTuple

from baseline_store.cooling.changes import changes_at
from baseline_store.cooling.temperatures import readings_at
from detector.model.campaign_reasons import CampaignReason, Why
from detector.model.campaigns import Campaign, CoolingEvent, Location, LocationKind, TemperatureReading
from detector.model.grouping import grouped
from fiberdrift.runtime.batch import Batch
from fiberdrift.runtime.campaign_settings import CampaignSettings

LEVEL_SPAN = timedelta(hours=6)
"""A level is the median over this long: enough to outvote a passing job, and short against a day's swing."""
LONGEST_GAP = timedelta(days=2)
"""Readings further apart than this are not compared, since they cannot show when a change happened."""
FURTHEST_READING = timedelta(hours=1)
"""How far ahead a sensor's clock may be."""
_ROUNDING_C = 1e-6
_INSTANT = timedelta(microseconds=1)
_AT = attrgetter("at")
SAME_CHANGE = timedelta(hours=1)
"""Times such as "2h ago" are rough, so announcements this close together are taken for one change."""
TemperatureChange = tuple[float | None, float | None]
"""Before and after, in °C."""


class Settling(NamedTuple):
    at: datetime
    reason: CampaignReason


class TemperatureStep(NamedTuple):
    at: datetime
    from_c: float
    to_c: float


def settling(
    sensors: Iterable[Sequence[TemperatureReading]], changed_at: datetime, settings: CampaignSettings
) -> Settling:
    """The first moment at which every sensor is steady, or is silent with the delay over.

    A moment still to come is a forecast, which holds if no more readings arrive.
    """
    series = [readings[bisect_left(readings, changed_at, key=_AT) :] for readings in sensors] or [[]]
    latest = changed_at + timedelta(days=settings.longest_wait_days)
    edges = sorted(
        edge
        for readings in series
        for start, end, steady in _settled_spans(readings, changed_at, latest, settings)
        if start < end
        for edge in ((start, 1, steady), (end, -1, steady))
    )
    silence = CampaignReason(Why.READINGS_STOPPED if any(series) else Why.NO_READINGS, hours=settings.delay_hours)
    steadiness = CampaignReason(Why.STEADY, hours=settings.steady_hours, band_c=settings.steady_band_c)
    settled = measured = 0
    for at, count, steady in edges:
        settled, measured = settled + count, measured + count * steady
        if settled == len(series):
            return Settling(at, steadiness if measured else silence)
    never = CampaignReason(Why.NEVER_SETTLED, hours=settings.longest_wait_days * 24)
    return Settling(latest, never if any(series) else silence)


def _settled_spans(
    readings: Sequence[TemperatureReading], changed_at: datetime, latest: datetime, settings: CampaignSettings
) -> Iterator[tuple[datetime, datetime, bool]]:
    """The spans in which one sensor counts as settled. The flag is true if it is steady, and false if it is silent."""
    hold, delay_over = timedelta(hours=settings.steady_hours), changed_at + timedelta(hours=settings.delay_hours)
    times = [*(reading.at for reading in readings), latest]
    yield delay_over, min(times[0], latest), False
    unbroken_from = 0
    for index, reading in enumerate(readings):
        if index and reading.at - times[index - 1] > hold:
            unbroken_from = index
        first = bisect_right(times, reading.at - hold, hi=index) - 1
        following = min(times[index + 1], latest)
        held_c = [each.temperature_c for each in readings[first : index + 1]] if first >= unbroken_from else []
        if held_c and max(held_c) - min(held_c) <= settings.steady_band_c + _ROUNDING_C:
            yield reading.at, min(following, reading.at + hold), True
        yield max(delay_over, reading.at + hold), following, False


def find_steps(
    readings: Sequence[TemperatureReading], since: datetime, settings: CampaignSettings
) -> list[TemperatureStep]:
    """Finds the steps confirmed since `since`. In a step, all readings for `step_hours` stay off the earlier level."""
    hold = timedelta(hours=settings.step_hours)
    times = [reading.at for reading in readings]
    steps: list[TemperatureStep] = []
    level_from = 0
    for last in range(bisect_left(times, since), len(readings)):
        first = bisect_right(times, times[last] - hold) - 1
        if first <= level_from or times[first] - times[first - 1] > LONGEST_GAP:
            continue
        start = max(level_from, bisect_left(times, times[first - 1] - LEVEL_SPAN))
        before_c = median(reading.temperature_c for reading in readings[start:first])
        moves_c = [reading.temperature_c - before_c for reading in readings[first : last + 1]]
        if max(min(moves_c), -max(moves_c)) >= settings.step_c - _ROUNDING_C:
            steps.append(TemperatureStep(times[first], round(before_c, 1), round(before_c + median(moves_c), 1)))
            level_from = last
    return steps


def level_c(readings: Sequence[TemperatureReading], end: datetime, span: timedelta = LEVEL_SPAN) -> float | None:
    """The median of the last readings up to `end`."""
    stop = bisect_right(readings, end, key=_AT)
    if not stop or end - readings[stop - 1].at > LONGEST_GAP:
        return None
    start = bisect_left(readings, readings[stop - 1].at - span, key=_AT)
    return round(median(reading.temperature_c for reading in readings[start:stop]), 1)


def settling_of(batch: Batch, campaign: Campaign) -> Settling:
    """When the temperatures settle after the campaign's last cooling change, going by the stored readings."""
    settings, changed_at = batch.settings.campaigns, campaign.changes[1]
    end = min(batch.now, changed_at + timedelta(days=settings.longest_wait_days))
    by_place = _readings_by_place(batch, campaign.scope.places, changed_at, end)
    # A place that has no sensor counts as one that is silent.
    return settling([readings for each in by_place.values() for readings in each or [[]]], changed_at, settings)


def _readings_by_place(
    batch: Batch, places: Collection[Location], start: datetime, end: datetime
) -> dict[Location, list[list[TemperatureReading]]]:
    """A series for each sensor. A zone includes its racks' sensors, and a rack with none uses its zones'."""
    readings = readings_at(batch.connection, batch.places.near(*places), start, end)
    at_place, found = grouped((sensor.place, series) for sensor, series in readings.items()), {}
    for place in places:
        sources = [place] if at_place[place] and place.kind is LocationKind.RACK else sorted(batch.places.near(place))
        found[place] = [series for source in sources for series in at_place[source]]
    return found


def stated_temperatures(changes: Sequence[CoolingEvent]) -> TemperatureChange:
    """The temperature before the first of these changes and after the last, as far as they state one."""
    from_c = next((change.from_c for change in changes if change.from_c is not None), None)
    to_c = next((change.to_c for change in reversed(changes) if change.to_c is not None), None)
    return from_c, to_c


def rack_temperatures(batch: Batch, campaign: Campaign, racks: Iterable[str]) -> dict[str, TemperatureChange]:
    """Each rack's temperature before the change and after it, as measured or else as announced, where known."""
    changed_at, last_at, opened_at = campaign.first_change_at, campaign.last_change_at, campaign.opens_at
    if not (changed_at and last_at and opened_at):
        return {}
    places = [Location(LocationKind.RACK, rack) for rack in racks]
    sensors = _readings_by_place(batch, places, changed_at - LONGEST_GAP - LEVEL_SPAN, opened_at)
    changes = changes_at(batch.connection, campaign.scope.places.union(places), changed_at, last_at)
    settled, found = timedelta(hours=batch.settings.campaigns.steady_hours), {}
    for place in places:
        levels: list[tuple[float, float]] = [
            (from_c, to_c)
            for readings in sensors[place]
            if (from_c := level_c(readings, changed_at - _INSTANT)) is not None
            and (to_c := level_c([each for each in readings if each.at >= changed_at], opened_at, settled)) is not None
        ]
        stated = stated_temperatures([each for each in changes if each.place in batch.places.near(place)])
        # Of several sensors, the one whose level changed most is taken.
        found[place.name] = max(levels, key=lambda level: abs(level[1] - level[0]), default=stated)
    return {rack: temperatures for rack, temperatures in found.items() if temperatures != (None, None)}
