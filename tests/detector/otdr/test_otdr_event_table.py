import math
from dataclasses import replace

import numpy as np
import pytest

from detector.model.events import EventKind
from detector.model.remarks import About, Remark, Unusable
from detector.otdr import event_table
from fiberdrift.simulate import (
    OM4,
    OS2,
    Joint,
    Otdr,
    bend,
    cut,
    dirty_connector,
    make_route,
    shoot,
    splice,
    spread_loss,
)

EXACT = Otdr(launch_m=100, receive_m=100, remating_loss_db=0, remating_reflectance_db=0)


def built(lengths_m, losses_db, reflectance_db=-45.0, fiber=OM4):
    """A route of one kind of glass, so that one direction shows each true loss."""
    route = make_route(lengths_m, fiber)
    joints = tuple(
        Joint(at_m, loss_db, reflectance_db) for at_m, loss_db in zip(route.connectors_m, losses_db, strict=True)
    )
    return replace(
        route, joints=joints, segments=tuple(replace(each, backscatter_offset_db=0) for each in route.segments)
    )


def test_each_connector_is_measured():
    route = built([10, 80, 7], [0.3, 1.2, 0.3, 0.2])
    table = event_table(shoot(route, EXACT))
    assert [event.kind for event in table.events] == [EventKind.CONNECTOR] * 4
    assert [event.distance_m for event in table.events] == pytest.approx([0, 10, 90, 97], abs=0.15)
    assert [event.loss_db for event in table.events[1:3]] == pytest.approx([1.2, 0.3], abs=0.03)
    assert [event.reflectance_db for event in table.events] == pytest.approx([-45] * 4, abs=0.5)
    assert table.events[1].attenuation_db_per_km == pytest.approx(2.3, abs=0.4)
    assert table.events[0].attenuation_db_per_km is None
    assert (table.length_m, table.launch_m) == pytest.approx((97, 100), abs=0.15)
    assert table.total_loss_db == pytest.approx(route.loss_db(850), abs=0.12)
    assert table.has_receive_cord


def test_the_return_loss_adds_up_reflections_and_backscatter():
    trace = shoot(built([100], [0.0, 0.0], -40.0, OS2), EXACT)
    backscatter = 10 ** (-79.4 / 10) * 2 * 100 / trace.m_per_ns
    assert event_table(trace).orl_db == pytest.approx(-10 * math.log10(2e-4 + backscatter), abs=0.4)
    quiet = shoot(built([100], [0.0, 0.0], None, OS2), EXACT)
    assert event_table(quiet, length_m=100).orl_db == pytest.approx(-10 * math.log10(backscatter), abs=0.4)


def test_connectors_in_one_dead_zone_are_one_group():
    table = event_table(shoot(built([40, 2, 40], [0.2, 0.3, 0.4, 0.2]), replace(EXACT, pulse_ns=10)))
    group = table.events[1]
    assert len(table.events) == 3
    assert (group.distance_m, *group.also_at_m) == pytest.approx((40, 42), abs=0.3)
    assert group.loss_db == pytest.approx(0.7, abs=0.04)


def test_steps_and_gainers_are_told_from_connectors():
    route = splice(bend(built([150], [0.2, 0.2], fiber=OS2), 50, 0.3), 100, -0.25)
    _, step, gainer, _ = event_table(shoot(route, EXACT)).events
    assert (step.kind, gainer.kind) == (EventKind.STEP, EventKind.GAINER)
    assert (step.distance_m, gainer.distance_m) == pytest.approx((50, 100), abs=0.3)
    assert (step.loss_db, gainer.loss_db) == pytest.approx((0.3, -0.25), abs=0.02)


def test_a_ghost_is_recognised_and_a_connector_at_such_a_place_is_not_one():
    strong = dirty_connector(dirty_connector(built([20, 35], [0.2] * 3, -50.0, OS2), 0, 0, 32), 20, 0, 32)
    ghosts = [event for event in event_table(shoot(strong, EXACT)).events if event.kind is EventKind.GHOST]
    assert [(ghost.distance_m, ghost.loss_db) for ghost in ghosts] == [(pytest.approx(40, abs=0.3), None)]
    evenly_spaced = event_table(shoot(built([20, 20, 20], [0.0] * 4), EXACT))
    assert {event.kind for event in evenly_spaced.events} == {EventKind.CONNECTOR}


def test_a_clipped_peak_gives_a_bound():
    first, _ = event_table(shoot(built([50], [0.2, 0.2], -20.0), replace(EXACT, headroom_db=12))).events
    assert first.reflectance_is_bound
    assert -45 < first.reflectance_db < -20


def test_without_test_cords_the_ends_have_no_loss():
    table = event_table(shoot(built([300], [0.2, 0.2]), replace(EXACT, launch_m=0, receive_m=0, headroom_db=30)))
    first, end = table.events
    assert (first.loss_db, end.loss_db, end.kind, table.has_receive_cord) == (None, None, EventKind.END, False)
    assert end.reflectance_db == pytest.approx(-14.5, abs=1)
    assert table.remarks[0].about is About.LAUNCH_CORD_UNDECLARED


def test_a_given_launch_cord_overrides_the_file():
    trace = shoot(built([60], [0.2, 0.2]), replace(EXACT, declares_launch=False))
    assert event_table(trace).length_m == pytest.approx(260, abs=0.3)
    assert event_table(trace, launch_m=100).length_m == pytest.approx(60, abs=0.3)


def test_end_connectors_with_no_peak_are_still_listed():
    table = event_table(shoot(built([60], [0.3, 0.3], None, OS2), EXACT))
    assert [(event.kind, event.reflectance_db) for event in table.events] == [(EventKind.CONNECTOR, None)] * 2
    assert table.length_m == pytest.approx(60, abs=0.4)


def test_a_trace_that_stops_early_gives_no_length():
    table = event_table(shoot(built([300], [0.2, 0.2]), replace(EXACT, range_m=250)))
    assert table.length_m is None
    assert table.remarks[0].about is About.TRACE_CUT_OFF


@pytest.mark.parametrize("reflectance_db", [None, -20.0])
def test_a_fiber_that_ends_before_its_planned_length_has_no_receive_cord(reflectance_db):
    table = event_table(shoot(cut(built([3, 40, 5], [0.2] * 4), 20, reflectance_db), EXACT), length_m=48)
    assert (table.length_m, table.events[-1].kind) == (pytest.approx(20, abs=0.3), EventKind.END)


@pytest.mark.parametrize("cord_m", [2, 3, 5])
def test_a_clipped_connector_beside_the_front_panel_is_no_step(cord_m):
    trace = shoot(
        built([cord_m, 40, 5], [0.2] * 4, -28.0), replace(EXACT, launch_m=0, headroom_db=12), wavelength_nm=1300
    )
    assert EventKind.STEP not in {event.kind for event in event_table(trace).events}


def test_loss_spread_along_a_stretch_is_one_event():
    _, spread, _ = event_table(shoot(spread_loss(built([48], [0.2, 0.2]), 10, 35, 0.6), EXACT)).events
    assert (spread.distance_m, spread.end_m) == pytest.approx((10, 35), abs=2.5)
    assert (spread.kind, spread.loss_db) == (EventKind.STEP, pytest.approx(0.6, abs=0.05))


def test_an_empty_trace_gives_only_a_note():
    table = event_table(replace(shoot(built([60], [0.2, 0.2])), levels_db=np.zeros(100)))
    assert (table.events, table.remarks) == ((), (Remark(About.TRACE_UNUSABLE, (Unusable.EMPTY,)),))


@pytest.mark.parametrize("seed", range(4))
def test_two_steps_with_level_fiber_between_them_are_two_events(seed):
    route = splice(splice(built([60], [0.2, 0.2]), 30, 0.5), 31.8, 1.0)
    steps = [event for event in event_table(shoot(route, EXACT, seed=seed)).events if event.kind is EventKind.STEP]
    assert [step.distance_m for step in steps] == pytest.approx([30, 31.8], abs=0.5)
