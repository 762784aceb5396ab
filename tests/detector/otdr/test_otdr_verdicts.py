"""Another route is `wrong_fiber`, and `inconclusive` says what to do."""

from dataclasses import replace

import numpy as np
import pytest

from alerts.render.remarks import describe_doubt
from detector.model.findings import Verdict
from detector.model.remarks import About
from detector.model.settings import DetectorSettings
from detector.otdr import compare
from fiberdrift.simulate import OS2, Otdr, bend, cut, make_route, shoot

ROUTE = make_route([3, 200, 5], OS2, seed=1)
BASELINE = shoot(ROUTE, seed=1)
OPEN_END = Otdr(receive_m=0)


@pytest.mark.parametrize("lengths_m", [[3, 260, 5], [3, 120, 5], [7, 196, 5], [3, 100, 3, 97, 5, 40], [300]])
@pytest.mark.parametrize("otdr", [Otdr(), OPEN_END, Otdr(launch_m=80, declares_launch=False)])
def test_another_route_is_the_wrong_fiber(lengths_m, otdr):
    result = compare(BASELINE, shoot(make_route(lengths_m, OS2, seed=2), otdr, seed=2))
    assert (result.verdict, result.findings) == (Verdict.WRONG_FIBER, ())
    assert "Check the port" in describe_doubt(result)


def test_a_connector_past_the_links_end_is_no_receive_cord():
    assert compare(BASELINE, shoot(make_route([3, 200, 5, 90], OS2, seed=1), seed=2)).verdict is Verdict.WRONG_FIBER


def test_a_longer_fiber_is_the_wrong_one_and_a_shorter_is_broken():
    short, long = (shoot(make_route([length_m], OS2), OPEN_END, seed=1) for length_m in (300, 400))
    assert compare(short, long).verdict is Verdict.WRONG_FIBER
    assert compare(long, short).verdict is Verdict.BREAK


def noise_only():
    return replace(BASELINE, levels_db=np.random.default_rng(1).normal(-55, 3, 4000))


def spiky():
    return replace(BASELINE, levels_db=np.resize(np.r_[np.full(54, -30.0), np.full(6, -25.0)], 70_000))


def cord_alone(launch_m):
    alone = shoot(make_route([launch_m], OS2), Otdr(launch_m=0, receive_m=0), seed=2)
    return replace(alone, launch_ns=BASELINE.launch_ns)


@pytest.mark.parametrize(
    ("retest", "advice"),
    [
        (shoot(ROUTE, seed=2, wavelength_nm=1550), "Re-test at 1310 nm"),
        (replace(BASELINE, levels_db=np.zeros(4000)), "Let the acquisition finish"),
        (noise_only(), "plugged into the instrument"),
        (spiky(), "limit of 1,000 reflections"),
        (cord_alone(30), "plugged into the link"),
        (cord_alone(18), "inside the launch cord"),
        (shoot(ROUTE, Otdr(range_m=150), seed=2), "range of at least"),
        (shoot(ROUTE, Otdr(ripple_db=0.2, ripple_m=2), seed=2), "Average longer"),
        (shoot(bend(ROUTE, 20, 0.01), Otdr(dynamic_range_db=3), seed=2), "verage longer"),
    ],
)
def test_an_unusable_retest_says_what_to_do(retest, advice):
    result = compare(BASELINE, retest)
    assert (result.verdict, result.findings) == (Verdict.INCONCLUSIVE, ())
    assert advice in describe_doubt(result)


def test_an_unusable_baseline_is_named():
    assert compare(noise_only(), BASELINE).doubt.about is About.BASELINE_UNUSABLE


def test_a_link_inside_the_dead_zones_asks_for_a_shorter_pulse():
    route, otdr = make_route([4], OS2), Otdr(pulse_ns=100, launch_m=300, receive_m=0, spacing_ns=2)
    result = compare(shoot(route, otdr, seed=1), shoot(route, otdr, seed=2))
    assert result.verdict is Verdict.INCONCLUSIVE
    assert "shorter pulse" in describe_doubt(result)


def test_a_finding_stands_though_the_rest_of_the_link_was_not_seen():
    result = compare(BASELINE, shoot(bend(ROUTE, 50, 0.4), Otdr(range_m=150), seed=2))
    assert result.verdict is Verdict.DRIFT
    assert result.remarks[0].about is About.RETEST_CUT_OFF
    assert result.blind_m == (pytest.approx((120, 208), abs=1.5),)


def test_a_break_in_what_may_be_a_receive_cord_is_not_called_ok():
    route = make_route([60, 50], OS2, seed=1)
    baseline, retest = shoot(route, OPEN_END, seed=1), shoot(cut(route, 90, None), OPEN_END, seed=2)
    assert compare(baseline, retest).doubt.about is About.ENDS_IN_RECEIVE_CORD
    assert compare(baseline, retest, length_m=110).verdict is Verdict.BREAK


def test_another_receive_cord_is_no_break_where_the_last_connector_does_not_show():
    # These cords happen to scatter back as the link does, so not even a step marks their ends.
    route = make_route([80], OS2, "APC", seed=1)
    route = replace(
        route,
        joints=tuple(replace(joint, reflectance_db=None, loss_db=0.0) for joint in route.joints),
        segments=(replace(route.segments[0], backscatter_offset_db=0.0),),
    )
    baseline = shoot(route, Otdr(receive_m=100, cord_seed=15), seed=1)
    retest = shoot(route, Otdr(launch_m=60, receive_m=40, cord_seed=15), seed=2)
    assert compare(baseline, retest).doubt.about is About.LINK_END_UNKNOWN
    assert compare(baseline, retest, length_m=80).verdict is Verdict.OK


def test_only_ends_without_a_test_cord_are_blind():
    bare = Otdr(launch_m=0, receive_m=0)
    assert compare(BASELINE, shoot(ROUTE, seed=2)).blind_m == ()
    first, last = compare(shoot(ROUTE, bare, seed=1), shoot(ROUTE, bare, seed=2)).blind_m
    assert (first[0], last[1]) == pytest.approx((0, 208), abs=0.3)


@pytest.mark.parametrize("bad", [{"floor_db": 0}, {"reflection_db": float("nan")}, {"warning_db": 0.6}])
def test_settings_out_of_range_are_refused(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        DetectorSettings(**bad)
