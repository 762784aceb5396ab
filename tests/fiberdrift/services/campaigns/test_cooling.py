from datetime import timedelta
from itertools import permutations

import pytest
from msgspec.structs import replace
from sqlalchemy import func, select

from alerts.render.campaigns import describe_reason
from baseline_store.campaigns.records import prune_campaigns
from baseline_store.cooling.tables import temperatures
from baseline_store.cooling.temperatures import link_temperatures, prune_temperatures
from detector.model.assessment import Condition
from detector.model.campaign_reasons import CampaignReason, Why
from detector.model.errors import InputError
from detector.model.findings import Verdict
from detector.model.links import End, Link, Medium, Stage
from fiberdrift.pipeline.intake.embedded import handle_messages
from fiberdrift.services.campaigns.reporting.summaries import list_campaigns
from fiberdrift.services.campaigns.running.actions import cancel_campaign, confirm_campaign
from ingest.wire.messages import CoolingChange, Temperature
from tests.support.clock import START
from tests.support.hall import Hall, hall_links, with_settings

R1 = ("h1.1-0", "h1.1-1", "h1.2-0", "h1.2-1", "u1-1", "u1-2", "u1-3", "u1-4")


@pytest.fixture
def hall(monitor):
    return Hall(monitor, hall_links(racks=3))


def test_with_no_readings_it_opens_after_a_day(any_monitor):
    hall = Hall(any_monitor)
    hall.cooling("r1")
    assert hall.wait() == ["waiting"]
    assert hall.campaign().links == R1
    assert hall.wait(hours=23, minutes=59) == ["waiting"]
    assert hall.wait(minutes=1) == ["open"]
    assert (hall.campaign().links, hall.campaign().progress.left) == (R1, 8)


def test_either_end_counts_and_only_live_fiber(hall):
    ends = {"a": End("x", "1", "R9"), "b": End("y", "1", "n1")}
    others = {
        "dac": {"medium": Medium.COPPER},
        "aoc": {"medium": Medium.AOC},
        "old": {"stage": Stage.RETIRED},
        "ok": {},
    }
    hall.cable(
        Link(name=name, **{side: replace(end, device=end.device + name) for side, end in ends.items()}, **more)
        for name, more in others.items()
    )
    hall.cooling("N1", hours_ago=48)
    assert hall.wait() == ["open"]
    assert set(hall.campaign().links) == {"ok", *(f"u{r}-{s}" for r in (1, 2, 3) for s in (1, 2, 3, 4))}


def test_another_change_restarts_the_wait(hall):
    hall.cooling("R1")
    hall.wait(hours=20)
    hall.cooling("R1")
    assert hall.wait(hours=23) == ["waiting"]
    assert hall.wait(hours=1) == ["open"]
    hall.cooling("R1")
    assert hall.wait() == ["open", "waiting"]


def test_a_repeated_or_late_message_changes_nothing(hall):
    hall.cooling("R1")
    hall.wait(hours=20)
    hall.cooling("r1", hours_ago=20)
    hall.cooling("R1", hours_ago=25)
    assert hall.wait(hours=4) == ["open"]
    hall.cooling("R1", hours_ago=24)
    hall.cooling("R1", hours_ago=26)
    assert hall.wait() == ["open"]
    cancel_campaign(hall.monitor, 1, "the racks move next week")
    hall.cooling("R1", hours_ago=24)
    assert hall.wait() == ["cancelled"]


@pytest.mark.parametrize("order", list(permutations((70, 50, 30))))
def test_any_order_of_arrival_gives_one_campaign(hall, order):
    for hours_ago in order:
        hall.cooling("R1", hours_ago=hours_ago)
        hall.wait()
    live = list_campaigns(hall.monitor, ["waiting", "open", "done"])
    assert [(each.state, each.opens_at) for each in live] == [("open", hall.clock() - timedelta(hours=6))]


def test_a_change_after_the_wait_is_a_new_campaign_though_nothing_ticked(hall):
    hall.cooling("R1")
    hall.clock.advance(days=3)
    hall.cooling("R1")
    assert hall.wait() == ["open", "waiting"]


def test_an_old_message_does_not_join_two_campaigns_that_are_rightly_apart(hall):
    for hours_ago in (70, 0, 72):
        hall.cooling("R1", hours_ago=hours_ago)
        hall.wait()
    assert hall.wait() == ["open", "waiting"]


def test_a_change_planned_for_next_month_does_not_hold_up_todays(hall):
    hall.cooling("R1", hours_ago=-700)
    hall.cooling("R1")
    assert hall.wait(hours=24) == ["waiting", "open"]


def test_a_zones_change_gathers_its_racks_campaigns(hall):
    for rack in ("R1", "R2", "R3"):
        hall.cooling(rack)
    hall.wait(hours=10)
    hall.cooling(zone="z1")
    assert hall.wait(hours=14) == ["waiting", "cancelled", "open"]
    assert hall.campaign(2).reason_details == CampaignReason(Why.MERGED, campaign_id=1)
    assert hall.campaign(2).reason == "merged into campaign 1"
    assert hall.wait(hours=10)[0] == "open"
    assert len(hall.campaign().links) == 16


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"rack": "R11"}, "no rack 'R11' in the cable map: did you mean R1?"),
        ({"zone": "hall"}, "no zone 'hall' in the cable map: it has Z1, Z2"),
        ({}, "name either a rack or a zone"),
        ({"rack": "R1", "zone": "Z1"}, "name either a rack or a zone"),
    ],
)
def test_an_unknown_place_is_refused_alone(hall, fields, reason):
    now = hall.clock()
    good = [CoolingChange(rack="R3", at=now), Temperature(rack="R3", at=now, temperature_c=20)]
    bad = [CoolingChange(at=now, **fields), Temperature(at=now, temperature_c=20, **fields)]
    assert [reject.reason for reject in handle_messages(hall.monitor, [*bad, *good])] == [reason, reason]
    assert hall.wait() == ["waiting"]


def test_steady_readings_open_it_early(any_monitor):
    hall = Hall(any_monitor)
    hall.temperatures([20] * 4)
    hall.cooling("R1")
    hall.temperatures([22, 24, 25.5, *[27, 27.4] * 4])
    assert hall.wait() == ["waiting"]
    hall.temperatures([27.2])
    assert hall.wait() == ["open"]
    assert hall.campaign().reason == "steady within 1 °C for 4 h"


def test_readings_that_swing_hold_it_past_the_delay_but_not_for_ever(hall):
    hall.cooling("R1")
    hall.temperatures([20, 22] * 27, every_minutes=180)
    assert hall.wait() == ["waiting"]
    hall.temperatures([20, 22], every_minutes=180)
    assert hall.campaign().reason == "temperatures had not settled after 7 days"


def test_a_rack_with_no_sensor_goes_by_its_zones_coolant(hall):
    hall.cooling("R1")
    hall.temperatures([30] * 9, rack=None, zone="Z1", sensor="supply")
    assert hall.wait() == ["open"]


def test_a_lasting_step_proposes_once_and_waits_for_someone(any_monitor):
    hall = Hall(any_monitor)
    hall.temperatures([20] * 6 + [28] * 2 + [20] * 6)
    assert hall.wait(minutes=30) == []
    hall.temperatures([25] * 20)
    assert hall.wait(hours=30) == ["proposed"]
    assert hall.campaign().note == "rack R1, sensor rack: 20 to 25 °C"
    assert confirm_campaign(hall.monitor, 1, by="day-shift").state == "open"
    with pytest.raises(InputError, match="is open, not proposed"):
        confirm_campaign(hall.monitor, 1)


def test_a_job_that_warms_many_racks_makes_one_proposal_which_lapses(hall):
    for value in [20] * 4 + [26] * 7:
        now = hall.clock.advance(minutes=30)
        hall.send(*(Temperature(rack=rack, at=now, temperature_c=value) for rack in ("R1", "R2", "R3")))
        hall.wait()
    assert hall.campaign().scope.racks == ("R1", "R2", "R3")
    hall.cooling("R2", hours_ago=3)
    assert hall.campaign().scope.racks == ("R1", "R3")
    assert hall.wait(days=7) == ["cancelled", "open"]


def test_a_dismissed_step_is_not_proposed_again(hall):
    hall.temperatures([20] * 12 + [25] * 6)
    cancel_campaign(hall.monitor, 1, "a job")
    hall.temperatures([25] * 30)
    assert hall.wait(hours=1) == ["cancelled"]
    hall.cooling("R1", hours_ago=20)
    assert hall.wait() == ["cancelled", "open"]


def test_the_announcement_of_a_proposed_change_confirms_it(hall):
    hall.temperatures([20] * 4 + [25] * 6)
    hall.cooling("R1", hours_ago=3)
    assert hall.wait() == ["waiting"]


def test_the_effect_of_an_announced_change_proposes_nothing(hall):
    hall.temperatures([20] * 4)
    hall.cooling(zone="Z1")
    hall.temperatures([27] * 24)
    assert hall.wait(hours=1) == ["open"]


def test_a_waiting_campaign_can_be_opened_at_once(hall):
    hall.cooling("R1")
    assert confirm_campaign(hall.monitor, 1, by="day-shift", at_once=True).reason == "opened early by day-shift"


def test_every_kind_of_reason_has_its_own_sentence():
    details = {"text": "locked", "at": START, "fibers": (2,), "unusable": ((2, Verdict.INCONCLUSIVE, "Too noisy."),)}
    faults = {Why.FAULTS: (Condition.ERRORS,), Why.DRIFTING: (Condition.FALLING_LIGHT,)}
    sentences = {describe_reason(CampaignReason(kind, conditions=faults.get(kind, ()), **details)) for kind in Why}
    assert len(sentences) == len(Why) and all(sentences)


@pytest.mark.parametrize("words", ["ok", '{"kind": "merged"}'])
def test_a_persons_words_are_never_taken_for_another_reason(hall, words):
    hall.cooling("R1")
    cancel_campaign(hall.monitor, 1, words)
    assert (hall.campaign().reason_details.kind, hall.campaign().reason) == (Why.STATED, words)


@pytest.mark.parametrize(("confirmed", "title"), [(False, "Temperature step"), (True, "Cooling change")])
def test_a_cancelled_campaign_keeps_its_title(hall, confirmed, title):
    hall.temperatures([20] * 4 + [25] * 6)
    if confirmed:
        confirm_campaign(hall.monitor, 1)
    cancelled = cancel_campaign(hall.monitor, 1, "a job")
    assert (cancelled.title, cancelled.title_details.text) == (f"{title} in rack R1", "")


def test_a_title_that_version_1_stored_reads_the_same_until_its_places_change(hall):
    hall.cooling("R1")
    with hall.monitor.database.write() as connection:
        connection.exec_driver_sql("UPDATE campaigns SET title = 'Cooling change in rack R1'")
    assert hall.campaign().title_details == CampaignReason(Why.STATED, "Cooling change in rack R1")
    assert hall.campaign().title == "Cooling change in rack R1"
    hall.cooling("R1, R2", hours_ago=-2)
    assert hall.campaign().title == "Cooling change in racks R1, R2"


def test_the_delay_is_a_setting(monitor):
    hall = Hall(with_settings(monitor, delay_hours=0))
    hall.cooling("R1")
    assert hall.wait() == ["open"]


def test_storage_does_not_follow_the_rate_of_readings(any_monitor):
    hall = Hall(any_monitor)
    start = hall.clock()

    def stored():
        with any_monitor.database.read() as connection:
            return connection.scalar(select(func.count()).select_from(temperatures))

    hall.clock.advance(hours=2)
    hall.send(*(Temperature(rack="R1", at=start + timedelta(seconds=10 * n), temperature_c=20) for n in range(720)))
    assert stored() == 24
    hall.clock.advance(days=9)
    hall.temperatures([20])
    hall.wait(hours=1)
    assert stored() == 2 + 1
    with any_monitor.database.write() as connection:
        assert prune_temperatures(connection, start + timedelta(days=1)) == 2


def test_a_links_temperature_near_a_time(hall):
    start = hall.clock()
    hall.temperatures([20, 21, 22])
    hall.temperatures([35], sensor="coolant-return")
    hall.temperatures([30], rack=None, zone="Z2")
    asked = [("u1-1", 65), ("h1.1-0", 125), ("u1-1", 200), ("u2-1", 65), ("u3-1", 150)]
    with hall.monitor.database.read() as connection:
        found = link_temperatures(connection, [(hall.links[name], start + timedelta(minutes=n)) for name, n in asked])
    assert found == [21, 22, None, None, 30]


def test_a_reading_from_the_future_is_refused(hall):
    [reject] = handle_messages(
        hall.monitor, [Temperature(rack="R1", at=hall.clock() + timedelta(hours=8), temperature_c=20)]
    )
    assert "check the sender's clock" in reject.reason


def test_pruning_takes_closed_campaigns_only(any_monitor):
    hall = Hall(any_monitor)
    hall.cooling("R1", hours_ago=48)
    hall.cooling("R2", hours_ago=48)
    cancel_campaign(any_monitor, 1, "moved")
    with any_monitor.database.write() as connection:
        assert prune_campaigns(connection, hall.clock.advance(days=1)) == 1
    assert hall.wait() == ["open"]
