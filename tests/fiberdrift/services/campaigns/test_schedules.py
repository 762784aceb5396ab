from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from detector.model.campaign_reasons import CampaignReason, Why
from detector.model.campaigns import CampaignSchedule, CampaignScope
from detector.model.errors import InputError
from fiberdrift.runtime.monitor import open_monitor
from fiberdrift.services.campaigns.reporting.summaries import list_campaigns
from fiberdrift.services.campaigns.running.lifecycle import tick
from fiberdrift.services.campaigns.running.schedules import add_schedule, list_schedules, next_run, remove_schedule
from tests.support.hall import Hall

R1 = CampaignScope(racks=("r1",))


def runs(start, count, zone="UTC", **timing):
    at = datetime.fromisoformat(start).replace(tzinfo=ZoneInfo(zone)).astimezone(UTC)
    schedule = CampaignSchedule(name="s", scope=R1, starts_at=at, timezone=zone, **timing)
    return [f"{(at := next_run(schedule, at)).astimezone(ZoneInfo(zone)):%a %m-%d %H:%M%z}" for _ in range(count)]


@pytest.mark.parametrize(
    ("weekday", "expected"),
    [
        ("0", "Sun Sun"),
        ("7", "Sun Sun"),
        ("SUN", "Sun Sun"),
        ("1", "Mon Mon"),
        ("5-7", "Fri Sat Sun Fri"),
        ("0-1", "Mon Sun Mon"),
        ("sat-sun", "Sat Sun Sat"),
        ("sun-sun", "Sun Sun"),
        ("fri-sun/2", "Fri Sun Fri"),
        ("*/3", "Wed Sat Sun Wed"),
    ],
)
def test_weekdays_count_as_in_cron(weekday, expected):
    assert [run[:3] for run in runs("2026-03-02", len(expected.split()), cron=f"0 6 * * {weekday}")] == expected.split()


def test_a_day_and_a_weekday_mean_either():
    assert [run[:9] for run in runs("2026-03-02", 3, cron="0 6 10 * fri")] == ["Fri 03-06", "Tue 03-10", "Fri 03-13"]
    assert [run[:9] for run in runs("2026-03-02", 2, cron="0 6 */2 * fri")] == ["Fri 03-13", "Fri 03-27"]


def test_quarters_nicknames_and_leap_days():
    assert [run[4:9] for run in runs("2026-03-02", 3, cron="0 6 1 jan-dec/3 *")] == ["04-01", "07-01", "10-01"]
    assert [runs("2026-03-03", 1, cron=line)[0][4:9] for line in ("0 6 L * *", "0 6 * * mon#1")] == ["03-31", "04-06"]
    assert runs("2026-03-02", 1, cron="@weekly") == ["Sun 03-08 00:00+0000"]
    assert runs("2026-03-02", 1, cron="0 0 29 2 *") == ["Tue 02-29 00:00+0000"]


def test_the_missing_hour_runs_once_just_after_it():
    assert runs("2026-03-28", 3, "Europe/Berlin", cron="30 2 * * *") == [
        "Sat 03-28 02:30+0100",
        "Sun 03-29 03:30+0200",
        "Mon 03-30 02:30+0200",
    ]
    assert runs("2026-03-29 03:10", 1, "Europe/Berlin", cron="30 2 * * *") == ["Sun 03-29 03:30+0200"]
    assert runs("2026-03-29", 2, "Europe/Berlin", cron="30 2,3 * * *") == [
        "Sun 03-29 03:30+0200",
        "Mon 03-30 02:30+0200",
    ]


def test_the_repeated_hour_runs_once():
    assert runs("2026-11-01", 2, "America/Chicago", cron="30 1 * * *") == [
        "Sun 11-01 01:30-0500",
        "Mon 11-02 01:30-0600",
    ]


def test_whole_days_keep_the_time_of_day_and_hours_their_length():
    assert runs("2026-03-26 06:00", 1, "Europe/Berlin", every_s=7 * 86400) == ["Thu 04-02 06:00+0200"]
    assert runs("2026-03-28 22:00", 1, "Europe/Berlin", every_s=12 * 3600) == ["Sun 03-29 11:00+0200"]


@pytest.mark.parametrize(("day", "cron"), [("2026-03-07", "30 2 * * *"), ("2026-10-31", "30 1 * * *")])
def test_ticks_through_a_change_of_the_clocks_open_one_a_day(monitor, clock, day, cron):
    zone = "America/Chicago"
    clock.now = datetime.fromisoformat(day).replace(tzinfo=ZoneInfo(zone)).astimezone(UTC)
    Hall(monitor)
    add_schedule(monitor, "nightly", R1, cron=cron, timezone=zone.lower())
    for _ in range(2 * 60):
        clock.advance(minutes=30)
        tick(monitor)
    days = [each.created_at.astimezone(ZoneInfo(zone)).toordinal() for each in list_campaigns(monitor)]
    assert days == [days[0], days[0] + 1, days[0] + 2]


def test_what_fell_due_while_down_runs_once_at_start(any_monitor, clock):
    Hall(any_monitor)
    add_schedule(any_monitor, "daily", R1, cron="0 6 * * *", budget_hours=0.1, due=timedelta(days=2))
    clock.advance(days=10)
    for _ in range(2):
        with open_monitor(any_monitor.settings, clock) as restarted:
            tick(restarted)
    [campaign] = list_campaigns(any_monitor)
    assert (campaign.title, campaign.origin, campaign.budget_hours) == ("daily, 2026-03-12", "schedule", 0.1)
    assert campaign.due_at == clock() + timedelta(days=2)
    [schedule] = list_schedules(any_monitor)
    assert (schedule.next_run_at, schedule.last_result) == (datetime(2026, 3, 12, 6, tzinfo=UTC), "opened campaign 1")


def test_an_interval_keeps_its_beat_and_can_be_removed(monitor):
    hall = Hall(monitor)
    add_schedule(monitor, "Weekly", R1, every=timedelta(days=7))
    assert hall.wait(days=6) == []
    assert hall.wait(days=4) == ["open"]
    assert hall.wait(days=4) == ["open", "open"]
    remove_schedule(monitor, "weekly")
    assert hall.wait(days=30) == ["open", "open"]


def test_a_run_with_nothing_to_do_says_so(monitor):
    hall = Hall(monitor)
    add_schedule(monitor, "queue", CampaignScope(queued=True), every=timedelta(days=1), starts_at=hall.clock())
    assert hall.wait() == []
    [schedule] = list_schedules(monitor)
    assert schedule.last_result_details == CampaignReason(Why.NOTHING_QUEUED)
    assert schedule.last_result == "no link is queued for a re-test"


def test_a_run_whose_budget_pays_for_nothing_says_so(monitor):
    hall = Hall(monitor)
    add_schedule(monitor, "tiny", R1, every=timedelta(days=1), starts_at=hall.clock(), budget_hours=0.01)
    assert hall.wait() == []
    assert list_schedules(monitor)[0].last_result_details == CampaignReason(Why.BUDGET_TOO_SMALL, hours=0.01)


def test_a_result_that_version_1_stored_reads_the_same(monitor):
    Hall(monitor)
    add_schedule(monitor, "daily", R1, cron="@daily")
    with monitor.database.write() as connection:
        connection.exec_driver_sql("UPDATE campaign_schedules SET last_result = 'opened campaign 7'")
    assert list_schedules(monitor)[0].last_result == "opened campaign 7"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cron": "0 6 * *"}, "not a cron line"),
        ({"cron": "0 24 * * *"}, "'24' is not a cron hour"),
        ({"cron": "0 6 * * funday"}, "not a cron weekday"),
        ({"cron": "*/0 6 * * *"}, "not a cron minute"),
        ({"cron": "0 6 30 2 *"}, "never comes"),
        ({"cron": "@daily", "timezone": "Mars/Olympus"}, "not a time zone"),
        ({"every": timedelta(seconds=5)}, "shortest interval"),
        ({}, "either a cron line or an interval"),
    ],
)
def test_a_bad_schedule_is_refused(monitor, options, message):
    Hall(monitor)
    with pytest.raises(InputError, match=message):
        add_schedule(monitor, "s", R1, **options)
    assert list_schedules(monitor) == []
