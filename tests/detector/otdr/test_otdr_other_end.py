"""A re-test that was shot from the other end, and filed as usual."""

from dataclasses import replace

import pytest
from pytest import approx

from detector.model.findings import FindingKind, Verdict
from detector.model.links import Direction
from detector.model.remarks import About
from detector.otdr import compare
from fiberdrift.simulate import (
    OM4,
    OS2,
    Joint,
    Otdr,
    bend,
    cut,
    dirty_connector,
    make_route,
    shifted_connector,
    shoot,
    splice,
    spread_loss,
)
from fiberdrift.simulate.labelled import random_pair

ROUTE = splice(make_route([3, 80, 10], OS2, seed=1), 60, 0.15)
FIRST = Otdr(launch_m=100, receive_m=50)
SETUPS = [FIRST, replace(FIRST, launch_m=70, receive_m=90, cord_seed=5, pulse_ns=10, declares_launch=False)]


def from_b(route, otdr=FIRST, before=ROUTE, first=FIRST):
    return compare(shoot(before, first, seed=1), shoot(route, otdr, seed=2, direction=Direction.BA))


def alike_from_both_ends(reflectances_db):
    route = make_route([5, 60, 5], OM4, seed=2)
    joints = (Joint(at_m, 0.2, each) for at_m, each in zip(route.connectors_m, reflectances_db, strict=True))
    return replace(route, joints=tuple(joints))


@pytest.mark.parametrize("otdr", SETUPS)
def test_a_sound_link_is_ok_and_the_result_says_how_it_was_shot(otdr):
    result = from_b(ROUTE, otdr)
    assert (result.verdict, result.improvements, result.from_other_end) == (Verdict.OK, (), True)
    assert result.remarks[0].about is About.FROM_OTHER_END
    assert result.length_m == approx(93, abs=0.3)


@pytest.mark.parametrize("otdr", SETUPS)
@pytest.mark.parametrize(
    ("after", "kind", "distance_m"),
    [
        (bend(ROUTE, 25, 0.5), FindingKind.BEND, 25),
        (dirty_connector(ROUTE, 83, 0.5), FindingKind.CONNECTOR, 83),
        (dirty_connector(ROUTE, 0, 0.5), FindingKind.CONNECTOR, 0),
        (cut(ROUTE, 30), FindingKind.BREAK, 30),
    ],
)
def test_a_fault_is_placed_from_the_baselines_end(otdr, after, kind, distance_m):
    (finding,) = from_b(after, otdr).findings
    assert (finding.kind, finding.distance_m) == (kind, approx(distance_m, abs=0.5))
    assert finding.added_loss_db == (None if kind is FindingKind.BREAK else approx(0.5, abs=0.15))


def test_a_section_keeps_its_two_ends_in_order():
    (finding,) = from_b(spread_loss(ROUTE, 15, 45, 0.6)).findings
    assert (finding.distance_m, finding.end_m) == approx((15, 45), abs=3)


def test_what_a_break_hides_lies_toward_the_baselines_end():
    assert from_b(cut(ROUTE, 30)).blind_m == (approx((0, 30), abs=1.5),)


def test_a_baseline_with_no_receive_cord_serves_too():
    (finding,) = from_b(bend(ROUTE, 25, 0.4), first=replace(FIRST, receive_m=0)).findings
    assert finding.distance_m == approx(25, abs=0.5)


def test_the_connectors_own_reflections_tell_the_ends_of_a_link_that_looks_alike():
    route = alike_from_both_ends([-32, -33, -41, -40])
    result = from_b(bend(route, 20, 0.4), before=route)
    assert (result.from_other_end, [each.distance_m for each in result.findings]) == (True, [approx(20, abs=0.5)])


def test_the_stated_end_stands_where_nothing_tells_them_apart():
    route = alike_from_both_ends([-38] * 4)
    after = shifted_connector(shifted_connector(route, 0, 0.2), 70, 0.2)
    result = compare(shoot(route, FIRST, seed=1), shoot(after, FIRST, seed=2))
    assert (result.from_other_end, [each.distance_m for each in result.findings]) == (False, approx([0, 70], abs=0.5))


def test_another_route_is_the_wrong_fiber_from_either_end():
    assert from_b(make_route([3, 95, 10], OS2, seed=2)).verdict is Verdict.WRONG_FIBER


@pytest.mark.parametrize(("seed", "fault"), [(20002262, "dirty"), (20002378, "dirty"), (20002588, "shifted")])
def test_patch_cords_of_two_and_three_meters_tell_the_ends_apart_under_a_long_pulse(seed, fault):
    pair = random_pair(seed, fault, direction=Direction.BA)
    result = compare(pair.baseline, pair.retest)
    assert result.from_other_end
    assert [each.distance_m for each in result.findings] == [approx(pair.change.distance_m, abs=2.1)]
