"""Traces with little to go on: no connectors, connectors with no peak, many steps, a high floor."""

from dataclasses import replace

import numpy as np
import pytest

from detector.model.findings import FindingKind, Verdict
from detector.model.remarks import About
from detector.otdr import compare, event_table
from fiberdrift.simulate import OS2, Otdr, bend, cut, dirty_connector, make_route, shoot, splice

BARE = Otdr(launch_m=0, receive_m=0, pulse_ns=100, spacing_ns=2.5, tail_fraction=0.01, tail_pulses=1)
CORDS = Otdr(launch_m=100, receive_m=60, pulse_ns=5)
SPOOL = make_route([2000], OS2, seed=1)


def without_peaks(route, keep=()):
    joints = (
        joint if at in keep else replace(joint, reflectance_db=None, loss_db=0.2)
        for at, joint in enumerate(route.joints)
    )
    return replace(route, joints=tuple(joints))


def with_steps(route, step, places_m):
    for place_m in places_m:
        route = step(route, place_m, 0.3)
    return route


def places_m(result):
    return [finding.distance_m for finding in result.findings]


@pytest.mark.parametrize("moved_m", [9, 12])
def test_samples_moved_within_the_front_dead_zone_are_no_break(moved_m):
    baseline, retest = shoot(SPOOL, BARE, seed=1), shoot(SPOOL, BARE, seed=2)
    moved = replace(retest, levels_db=retest.levels_db[round(moved_m / retest.spacing_m) :])
    assert compare(baseline, moved).verdict is Verdict.OK
    assert compare(moved, baseline).verdict is Verdict.OK
    assert compare(baseline, shoot(cut(SPOOL, 2000 - moved_m, -14.5), BARE, seed=2)).verdict is Verdict.BREAK


def test_a_long_tail_after_the_front_panel_is_no_spread_loss():
    otdr = replace(BARE, pulse_ns=10, spacing_ns=0.5)
    baseline, retest = shoot(SPOOL, otdr, seed=1), shoot(SPOOL, otdr, seed=2)
    pulses = np.arange(len(retest.levels_db)) * retest.spacing_m / retest.pulse_m
    result = compare(baseline, replace(retest, levels_db=retest.levels_db + 0.25 * np.exp(-pulses / 40)))
    assert (result.verdict, result.improvements) == (Verdict.OK, ())


def test_a_floor_as_smooth_as_fiber_in_one_trace_is_no_break():
    route, otdr = make_route([300], OS2, seed=1), replace(BARE, pulse_ns=10, spacing_ns=0.5, dynamic_range_db=20)
    smooth = shoot(route, replace(otdr, range_m=900), seed=1)
    after = np.arange(len(smooth.levels_db)) * smooth.spacing_m > 300
    floor_db = np.median(smooth.levels_db[~after]) - 7

    def on_floor(noise_db, lower_db=0):
        floor = floor_db - lower_db + np.random.default_rng(1).normal(0, noise_db, len(after))
        return replace(smooth, levels_db=np.where(after, floor, smooth.levels_db))

    result = compare(on_floor(0.05), on_floor(0.6))
    assert (result.verdict, result.doubt.about, round(result.doubt.facts[0])) == (
        Verdict.INCONCLUSIVE,
        About.SAME_FALL,
        7,
    )
    assert compare(on_floor(0.05), on_floor(0.6, lower_db=6)).verdict is Verdict.BREAK


def test_a_shorter_route_with_other_splices_is_no_break():
    baseline = shoot(with_steps(make_route([900], OS2, seed=1), splice, [120, 700]), CORDS, seed=1)
    other = shoot(with_steps(make_route([500], OS2, seed=1), splice, [250]), replace(CORDS, receive_m=0), seed=2)
    result = compare(baseline, other)
    assert (result.verdict, result.findings) == (Verdict.WRONG_FIBER, ())


def test_connectors_with_no_peak_in_other_places_are_another_route():
    one, other = (without_peaks(make_route([5, trunk_m, 7], OS2, seed=1)) for trunk_m in (60, 90))
    for baseline, retest in ((one, other), (other, one)):
        assert compare(shoot(baseline, CORDS, seed=1), shoot(retest, CORDS, seed=2)).verdict is Verdict.WRONG_FIBER


def test_a_cable_that_was_bent_as_it_broke_is_a_break():
    route = make_route([900], OS2, seed=1)
    crushed = cut(with_steps(route, bend, [200, 491, 495]), 500)
    assert compare(shoot(route, CORDS, seed=1), shoot(crushed, CORDS, seed=2)).verdict is Verdict.BREAK


@pytest.mark.parametrize("lengths_m", [[3, 30, 3], [2, 40, 2, 40, 2]])
def test_connectors_with_no_peak_are_not_taken_for_spread_loss(lengths_m):
    route = without_peaks(make_route(lengths_m, OS2, "APC", seed=1))
    for seed in range(5):
        table = event_table(shoot(route, replace(CORDS, pulse_ns=10), seed=seed), length_m=route.length_m + 60)
        assert [event.end_m for event in table.events if event.end_m] == []


@pytest.mark.parametrize(("length_m", "count"), [(150, 6), (450, 3), (450, 6)])
def test_many_bends_are_not_taken_for_noise(length_m, count):
    route, otdr = make_route([length_m], OS2, seed=1), replace(CORDS, pulse_ns=3, dynamic_range_db=14)
    bends_m = [length_m * (n + 1) / (count + 1) for n in range(count)]
    result = compare(shoot(route, otdr, seed=9), shoot(with_steps(route, bend, bends_m), otdr, seed=1))
    assert places_m(result) == pytest.approx(bends_m, abs=0.5)
    assert {finding.kind for finding in result.findings} == {FindingKind.BEND}


def test_a_declared_launch_cord_stands_where_the_first_connector_has_no_peak():
    route = without_peaks(make_route([150, 3, 70], OS2, seed=1), keep=(1, 2))
    other_cord = replace(CORDS, launch_m=80, declares_launch=False)
    result = compare(shoot(route, CORDS, seed=1), shoot(bend(route, 90, 0.4), other_cord, seed=2))
    assert places_m(result) == pytest.approx([90], abs=0.5)


@pytest.mark.parametrize("receive_m", [25, 120])
def test_another_receive_cord_behind_a_connector_with_no_peak_raises_no_alarm(receive_m):
    route = without_peaks(make_route([80], OS2, seed=1), keep=(0,))
    baseline, retest = shoot(route, CORDS, seed=1), shoot(route, replace(CORDS, receive_m=receive_m), seed=2)
    result = compare(baseline, retest)
    assert result.verdict is Verdict.INCONCLUSIVE
    assert result.doubt.about is About.LINK_END_UNKNOWN
    assert compare(baseline, retest, length_m=80).verdict is Verdict.OK


def test_a_break_behind_what_may_be_a_splice_is_never_ok():
    route = without_peaks(make_route([50, 90], OS2, seed=1))
    other_cord = replace(CORDS, launch_m=70, receive_m=0)
    result = compare(shoot(route, replace(CORDS, receive_m=0), seed=1), shoot(cut(route, 100, -55), other_cord, seed=2))
    assert result.verdict is Verdict.INCONCLUSIVE
    assert result.doubt.about is About.ENDS_IN_RECEIVE_CORD


def test_a_last_patch_cord_is_not_taken_for_the_first_when_the_launch_cord_is_left_out():
    route, otdr = make_route([2, 150, 2], OS2, seed=1), replace(CORDS, pulse_ns=10)
    result = compare(shoot(route, otdr, seed=1), shoot(route, replace(otdr, launch_m=0), seed=2))
    assert result.verdict is Verdict.OK


@pytest.mark.parametrize("seed", range(3))
def test_a_last_connector_that_dims_the_receive_cord_is_not_taken_for_an_open_end(seed):
    route, otdr = make_route([5, 120, 10], OS2, seed=1), replace(CORDS, dynamic_range_db=9)
    baseline = shoot(route, otdr, seed=9)
    (finding,) = compare(baseline, shoot(dirty_connector(route, 135, 4.8), otdr, seed=seed)).findings
    assert (finding.distance_m, finding.added_loss_db) == pytest.approx((135, 4.8), abs=0.6)
    assert compare(baseline, shoot(route, replace(otdr, receive_m=0), seed=seed)).findings == ()


def test_a_route_with_more_connectors_than_any_link_has_is_still_compared():
    route = make_route([20] * 60, OS2, seed=1)
    route = replace(route, joints=tuple(replace(joint, loss_db=0.02) for joint in route.joints))
    result = compare(shoot(route, CORDS, seed=1), shoot(dirty_connector(route, 600, 0.4, 0), CORDS, seed=2))
    assert places_m(result) == pytest.approx([600], abs=0.5)


def test_a_last_connector_that_shows_only_once_it_is_dirty_belongs_to_the_link():
    route = make_route([3, 60, 5], OS2, seed=1)
    clean, dirty = (
        replace(route, joints=(*route.joints[:-1], replace(route.joints[-1], reflectance_db=db, loss_db=loss_db)))
        for db, loss_db in ((None, 0.0), (-45, 0.5))
    )
    clean = replace(clean, segments=tuple(replace(each, backscatter_offset_db=0.0) for each in route.segments))
    otdr = replace(CORDS, cord_seed=15)
    assert places_m(compare(shoot(clean, otdr, seed=1), shoot(dirty, otdr, seed=2))) == pytest.approx([68], abs=0.5)


def test_a_shorter_route_with_splices_all_along_is_no_break():
    baseline = shoot(make_route([900], OS2, seed=1), CORDS, seed=1)
    other = with_steps(make_route([500], OS2, seed=1), splice, [120, 250, 380])
    assert compare(baseline, shoot(other, replace(CORDS, receive_m=0), seed=2)).verdict is Verdict.WRONG_FIBER


@pytest.mark.parametrize("reflectances_db", [(-31, -42), (-42, -31)])
def test_two_connectors_that_only_one_pulse_resolves_are_no_change(reflectances_db):
    route = make_route([40, 1, 40], OS2, seed=1)
    pair = (
        replace(joint, reflectance_db=db - 15) for joint, db in zip(route.joints[1:], reflectances_db, strict=False)
    )
    route = replace(route, joints=(route.joints[0], *pair, route.joints[-1]))
    fine, coarse = (shoot(route, replace(CORDS, pulse_ns=ns), seed=ns) for ns in (3, 20))
    for result in (compare(fine, coarse), compare(coarse, fine)):
        assert (result.verdict, result.improvements) == (Verdict.OK, ())
