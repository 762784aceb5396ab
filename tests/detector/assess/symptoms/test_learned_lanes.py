"""What a link's assessment makes of its lanes' history."""

from datetime import UTC

import pytest
from msgspec.structs import replace

from alerts.render.assessment import Wording
from detector.model.actions import Action, ActionKind
from detector.model.assessment import Cause, State
from detector.model.links import End
from detector.model.optics import RepairAction
from detector.model.ranking import rank
from detector.model.reasons.notes import TraceBesideLight
from fiberdrift.pipeline.intake.embedded import handle_messages
from fiberdrift.services.fleet.lane_series import link_series
from fiberdrift.services.fleet.link_detail import get_link_record
from fiberdrift.services.repairs.places import RepairReport
from fiberdrift.services.repairs.record import record_repair
from fiberdrift.services.upkeep.sweep import sweep
from fiberdrift.simulate import dirty_connector
from tests.support.fabric import HOST, LEAF, LINK, ROUTE, Fabric, at, light, retest, verdict

DAY = 24 * 60
NOW = 8 * DAY


@pytest.fixture
def fabric(monitor):
    return Fabric(monitor).map(LINK)


def reading(minute, end=HOST, lost=(0, 0, 0, 0), fade=0.0, bias=8.0, ber=1e-9, serial="M1"):
    rx = tuple(round(-1.23 - each, 2) for each in lost)
    levels = {"bias_ma": (8.0, bias, 8.0, 8.0), "raw_ber": ber, "module_c": 50.0, "serial": serial}
    return light(minute, end, rx=rx, tx=(1.21, round(1.21 - fade, 2), 1.21, 1.21), **levels)


def fill_in(fabric, near=lambda day: {}, far=lambda day: {}, ends=(HOST, LEAF)):
    """Eight days of readings. The two functions take the days since a fault began, on day four."""
    fabric.monitor.clock.now = at(NOW)
    polls = [
        replace(reading(minute, end, **change(max(minute / DAY - 4, 0))), backfill=True)
        for minute in range(0, NOW + 1, 240)
        for end, change in zip(ends, (near, far), strict=True)
    ]
    assert handle_messages(fabric.monitor, polls) == []
    return fabric


def said(assessment):
    return " ".join(Wording(UTC).sentences(assessment.reasons))


def repair(fabric, minute):
    fabric.monitor.clock.now = at(minute)
    record_repair(fabric.monitor, fabric.link(), RepairReport(RepairAction.CLEANED, at=at(minute), by="night-shift"))


def test_creeping_dirt_is_watched_with_the_days_left(fabric):
    creep = lambda day: {"lost": (0, 0.2 * day, 0, 0), "ber": 10 ** (-9 + 0.35 * day)}  # noqa: E731
    result = fill_in(fabric, creep).assessment()
    assert verdict(result) == (State.WATCH, Cause.FIBER)
    assert result.days_left[0] < 4 / 0.35 - 4 < result.days_left[1]
    assert "falling by 0.2 dB a day" in said(result) and "points at dirt" in said(result)
    assert "reaches 1e-05 in 3 to 14 days" in said(result)
    assert rank(result) < rank(replace(result, days_left=None, light_loss_db=3.0))


def test_loss_on_every_lane_both_ways_is_a_bend(fabric):
    bend = lambda day: {"lost": (0.6 * (day > 0),) * 4}  # noqa: E731
    result = fill_in(fabric, bend, bend).assessment()
    assert (result.cause, result.action, result.days_left) == (Cause.FIBER, Action(ActionKind.INSPECT_ROUTE), None)
    assert "points at a bend" in said(result)


def test_bias_that_climbs_is_an_ageing_laser(fabric):
    result = fill_in(fabric, far=lambda day: {"bias": 8 + 0.4 * day}).assessment()
    assert verdict(result) == (State.WATCH, Cause.TRANSCEIVER)
    assert "The laser in leaf-08:1/23 is ageing" in said(result)


def test_ber_that_climbs_in_steady_light_is_the_receiver(fabric):
    result = fill_in(fabric, lambda day: {"ber": 10 ** (-9 + 0.4 * day)}).assessment()
    assert verdict(result) == (State.WATCH, Cause.TRANSCEIVER)
    assert "points at the receiver" in said(result)


def test_links_of_one_trunk_that_dim_together_name_it(monitor):
    other = replace(LINK, name="L2", a=End("gpu-042", "mlx5_2", is_host=True), b=End("leaf-09", "1/23"), trunk="T1")
    fabric = Fabric(monitor).map(replace(LINK, trunk="T1"), other)
    dim = lambda day: {"lost": (0, 0.7 * (day > 0), 0, 0)}  # noqa: E731
    fill_in(fill_in(fabric, dim), dim, ends=(("gpu-042", "mlx5_2"), ("leaf-09", "23")))
    assert "2 of the 2 links through trunk T1 lost light" in said(fabric.assessment())


def test_a_sudden_fall_takes_two_readings_once_a_lane_is_learned(fabric):
    assert fill_in(fabric).assessment().state is State.HEALTHY
    fallen = (0, 3, 0, 0)
    assert fabric.send(reading(NOW + 1, lost=fallen)).assessment().state is State.HEALTHY
    assert fabric.send(reading(NOW + 2), reading(NOW + 3, lost=fallen)).assessment().state is State.HEALTHY
    assert fabric.send(reading(NOW + 4, lost=fallen)).assessment().state is State.WATCH


def test_a_live_link_is_learned_in_its_turn(fabric):
    for hour in range(0, 72, 3):
        fabric.send(reading(60 * hour, lost=(0, 0.8 * (hour > 24), 0, 0)))
    assert fabric.assessment().state is State.WATCH


def test_a_cleaning_is_reported_and_a_second_fall_is_seen_within_the_hour(fabric):
    fabric.send(reading(0, lost=(0, 2.5, 0, 0)))
    repair(fabric, 10)
    assert fabric.send(reading(15), reading(20)).assessment().state is State.HEALTHY
    result = fabric.send(reading(30, lost=(0, 2, 0, 0))).assessment()
    assert result.state is State.WATCH
    assert "worked: receive lane 2" in said(result)


@pytest.mark.parametrize(("left_db", "words"), [(0, "worked"), (1.2, "did not cure it")])
def test_a_repair_says_whether_it_worked(fabric, left_db, words):
    fabric.send(reading(0), reading(5, lost=(0, 2.5, 0, 0)))
    repair(fabric, 10)
    result = fabric.send(reading(15, lost=(0, left_db, 0, 0))).assessment()
    assert f"{words}: receive lane 2 of gpu-041:mlx5_2 was 2.5 dB under its baseline before" in said(result)


@pytest.mark.parametrize(("light_db", "agree"), [(1.1, True), (3.0, False), (0.0, False)])
def test_a_traces_loss_stands_beside_the_light_lost(fabric, light_db, agree):
    lost = (0, light_db, 0, 0)
    fabric.send(reading(0), reading(5, lost=lost), retest(6, 11, dirty_connector(ROUTE, at_m=42.3, loss_db=1.0)))
    result = fabric.send(reading(7, lost=lost)).assessment()
    (both,) = (each for each in result.reasons if isinstance(each, TraceBesideLight))
    assert (both.traced_db, both.light_db) == pytest.approx((1.0, light_db), abs=0.2)
    assert ("They disagree" not in said(result)) is agree


def test_a_fall_in_the_first_minutes_stays_in_the_learned_baseline(fabric):
    fabric.send(reading(0), *(reading(minute, lost=(0, 2, 0, 0)) for minute in range(5, DAY, 120)))
    lanes = link_series(fabric.monitor, get_link_record(fabric.monitor, "L1")).lanes
    assert fabric.assessment().state is State.WATCH
    assert [each.points[-1].low > each.points[-1].value for each in lanes[:4]] == [False, True, False, False]


def test_the_swap_of_an_ageing_laser_is_reported_though_it_has_no_serial(fabric):
    fill_in(fabric, far=lambda day: {"bias": 8 + 0.4 * day, "serial": None})
    new = {"rx": (-2.6, -0.8, -1.2, -1.9), "tx": (2.6, 0.1, 1.4, 0.7), "bias_ma": (7, 7.2, 9, 7), "serial": None}
    for minute in range(NOW + 60, NOW + 360, 60):
        fabric.send(reading(minute), light(minute, LEAF, **new))
    sweep(fabric.monitor)
    result = fabric.assessment()
    assert result.state is State.HEALTHY
    assert "which worked: the bias of lane 2 of leaf-08:1/23 was 9.5 mA before, and 7.2 mA after" in said(result)


def test_a_port_is_learned_from_its_own_channels_of_a_module(monitor):
    host = End("gpu-041", "swp1s1", is_host=True)
    fabric = Fabric(monitor).map(replace(LINK, a=host, application="400GBASE-DR4"))
    for hour in range(0, 72, 4):
        neighbours = (0.83 - 3 * (hour > 48),) * 4
        fabric.send(light(60 * hour, ("gpu-041", "swp1s1"), rx=(*neighbours, -1.23, -1.23, -1.23, -1.23)))
        assert fabric.assessment().state is State.HEALTHY


def test_a_drift_that_is_mended_with_no_record_clears_within_hours(fabric):
    assert fill_in(fabric, lambda day: {"lost": (0, 0.7 * (day > 0), 0, 0)}).assessment().state is State.WATCH
    for minute in range(NOW + 60, NOW + 300, 60):
        result = fabric.send(reading(minute), reading(minute, LEAF)).assessment()
    assert result.state is State.HEALTHY
