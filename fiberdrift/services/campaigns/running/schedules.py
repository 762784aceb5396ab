"""Campaigns on a schedule."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import count
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from msgspec.structs import asdict, replace

from alerts.render.campaigns import describe_reason
from baseline_store.campaigns.records import delete_schedule, read_schedules, save_schedule
from baseline_store.plant.links import name_key
from detector.model.bounds import MAX_NAME_CHARS
from detector.model.campaign_reasons import CampaignReason, Why
from detector.model.campaigns import Campaign, CampaignOrigin, CampaignSchedule, CampaignScope
from detector.model.errors import InputError
from fiberdrift.runtime.batch import Batch
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.services.campaigns.planning.scope import resolve_scope
from fiberdrift.services.campaigns.planning.selection import check_budget
from fiberdrift.services.campaigns.running.opening import NoWorkError, check_texts, locked_batch, open_now

_DAY_S = 86400
_FIELDS = {"minute": "0-59", "hour": "0-23", "day": "1-31", "month": "1-12", "weekday": "0-7"}
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@quarterly": "0 0 1 */3 *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_RANGE_TO_SUNDAY = re.compile(r"\b(?!sun-|0+-)(\w+)-sun")
"""cronsim reads `sun` as 0, so it takes `sat-sun` only when it is written `sat-7`."""
SHORTEST_INTERVAL = timedelta(hours=1)


class ScheduleSummary(CampaignSchedule, frozen=True, kw_only=True):
    last_result: str = ""
    """Its `last_result_details` in words."""


def next_run(schedule: CampaignSchedule, after: datetime) -> datetime | None:
    """The first run later than `after`. Raises InputError for a cron line that cannot be read."""
    after = max(after, schedule.starts_at - timedelta(microseconds=1))
    # An interval of whole days keeps its time of day, and any other keeps its length.
    zone = ZoneInfo("UTC" if schedule.every_s and schedule.every_s % _DAY_S else schedule.timezone)
    # If daylight saving has just skipped an hour, the search starts before it, since its runs are still to come.
    since = min(_wall_clock(after, zone), _wall_clock(after - timedelta(days=1), zone) + timedelta(days=1))
    if schedule.cron is None:
        start, interval = _wall_clock(schedule.starts_at, zone), timedelta(seconds=schedule.every_s or 0)
        times: Iterator[datetime] = (start + n * interval for n in count(max(0, (since - start) // interval)))
    else:
        times = _cron_times(schedule.cron, since)
    return next((run for time in times if (run := time.replace(tzinfo=zone).astimezone(UTC)) > after), None)


def _wall_clock(moment: datetime, zone: ZoneInfo) -> datetime:
    return moment.astimezone(zone).replace(tzinfo=None, fold=0)


def _cron_times(line: str, since: datetime) -> Iterator[datetime]:
    typed = line.strip().lower()
    words = _NICKNAMES.get(typed, typed).split()
    if len(words) != len(_FIELDS):
        raise InputError(f"{line!r} is not a cron line: give minute, hour, day, month and weekday, as in '0 6 1 */3 *'")
    fields = dict(zip(_FIELDS, words, strict=True))
    fields["weekday"] = _RANGE_TO_SUNDAY.sub(r"\1-7", fields["weekday"])
    # Each field is tried alone, so that the error can name it.
    for name, word in fields.items():
        try:
            CronSim(" ".join(word if other == name else "*" for other in _FIELDS), since)
        except (CronSimError, ValueError) as error:
            raise InputError(
                f"{word!r} is not a cron {name}: use {_FIELDS[name]}, lists, ranges, * and /step"
            ) from error
    try:
        return CronSim(" ".join(fields.values()), since)
    except CronSimError:
        # The fields are sound, but they name a day that never comes, such as 30 February.
        return iter(())


def add_schedule(
    monitor: Monitor,
    name: str,
    scope: CampaignScope,
    *,
    cron: str | None = None,
    every: timedelta | None = None,
    starts_at: datetime | None = None,
    timezone: str | None = None,
    budget_hours: float | None = None,
    due: timedelta | None = None,
) -> ScheduleSummary:
    """Stores a new schedule. An interval's first run is at `starts_at`, or else one interval from now."""
    if (cron is None) == (every is None):
        raise InputError("give either a cron line or an interval")
    if every is not None and every < SHORTEST_INTERVAL:
        raise InputError("the shortest interval is 1h")
    if not 0 < len(name.strip()) <= MAX_NAME_CHARS:
        raise InputError(f"a schedule's name has 1 to {MAX_NAME_CHARS} characters")
    check_budget(budget_hours)
    check_texts(name, cron or "")
    zone = zone_named(timezone) if timezone else monitor.settings.zone
    if zone.key not in available_timezones():
        raise InputError("this machine's time zone has no name: give the schedule one, such as Europe/Berlin")
    with locked_batch(monitor) as batch:
        if any(name_key(each.name) == name_key(name) for each in read_schedules(batch.connection)):
            raise InputError(f"there is a schedule named {name!r} already: remove it first")
        schedule = CampaignSchedule(
            name=name.strip(),
            scope=resolve_scope(batch, scope),
            cron=cron,
            every_s=round(every.total_seconds()) if every else None,
            starts_at=(starts_at or batch.now).replace(microsecond=0),
            timezone=zone.key,
            budget_hours=budget_hours,
            due_days=due / timedelta(days=1) if due else None,
        )
        first = next_run(schedule, batch.now - timedelta(seconds=1) if starts_at else batch.now)
        if first is None:
            raise InputError(f"{cron!r} names a day that never comes")
        schedule = replace(schedule, next_run_at=first)
        save_schedule(batch.connection, schedule)
    return ScheduleSummary(**asdict(schedule))


def list_schedules(monitor: Monitor) -> list[ScheduleSummary]:
    with monitor.database.read() as connection:
        return [
            ScheduleSummary(**asdict(each), last_result=describe_reason(each.last_result_details, each.scope))
            for each in read_schedules(connection)
        ]


def remove_schedule(monitor: Monitor, name: str) -> None:
    """Deletes a schedule. The campaigns that it opened stay."""
    with locked_batch(monitor) as batch:
        if not delete_schedule(batch.connection, name):
            raise InputError(f"no schedule is named {name!r}")


def run_schedules(batch: Batch) -> None:
    """Opens a campaign for each due schedule, once however many runs were missed, and sets its next run."""
    for schedule in read_schedules(batch.connection, due_by=batch.now):
        day = batch.now.astimezone(ZoneInfo(schedule.timezone)).date()
        title, scope = CampaignReason(Why.STATED, f"{schedule.name}, {day}"), schedule.scope
        due = timedelta(days=schedule.due_days) if schedule.due_days else None
        draft = Campaign(origin=CampaignOrigin.SCHEDULE, title_details=title, scope=scope, created_at=batch.now)
        try:
            opened = open_now(batch, replace(draft, budget_hours=schedule.budget_hours), due)
            result = CampaignReason(Why.OPENED, campaign_id=opened.id)
        except NoWorkError as error:
            result = error.reason
        ran = replace(schedule, last_run_at=batch.now, last_result_details=result)
        save_schedule(batch.connection, replace(ran, next_run_at=next_run(schedule, batch.now)))


def zone_named(name: str) -> ZoneInfo:
    known = {each.casefold(): each for each in available_timezones()}
    if (key := name.strip().casefold()) not in known:
        raise InputError(f"{name!r} is not a time zone: write it like Europe/Berlin or UTC")
    return ZoneInfo(known[key])
