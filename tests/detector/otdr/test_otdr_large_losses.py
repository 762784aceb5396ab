"""Losses of 3 dB and more, which leave so little light that the fiber seems to end."""

from dataclasses import replace

import pytest

from alerts.render.findings import with_words
from alerts.render.remarks import describe_doubt, describe_notes
from detector.model.findings import FindingKind, Severity, Verdict
from detector.model.remarks import About, Remark
from detector.otdr import compare, event_table
from fiberdrift.simulate import OM4, OS2, Otdr, bend, cut, dirty_connector, make_route, shoot
from fiberdrift.simulate.labelled import random_pair
from ingest.formats.sor.reader import read_sor
from ingest.formats.sor.writer import write_sor

OTDR = Otdr(launch_m=100, receive_m=60, pulse_ns=5, dynamic_range_db=13)
ROUTE = make_route([5, 120, 10], OS2, seed=1)
BASELINE = shoot(ROUTE, OTDR, seed=9)


@pytest.mark.parametrize("at_m", [0, 5, 125, 135])
@pytest.mark.parametrize("loss_db", [3.5, 6, 9, 12])
def test_a_connector_that_passes_little_light_is_one_finding_with_its_loss(at_m, loss_db):
    result = compare(BASELINE, shoot(dirty_connector(ROUTE, at_m, loss_db, 14), OTDR, seed=1))
    (finding,) = result.findings
    assert (result.verdict, with_words(finding).cause) == (Verdict.DRIFT, "Contaminated or damaged connector")
    assert (finding.distance_m, finding.added_loss_db) == pytest.approx((at_m, loss_db), abs=0.4)


@pytest.mark.parametrize("at_m", [0, 135])
def test_an_end_connector_that_passes_only_the_far_ends_reflection_is_critical(at_m):
    (finding,) = compare(BASELINE, shoot(dirty_connector(ROUTE, at_m, 14), OTDR, seed=1)).findings
    assert (finding.distance_m, finding.severity) == (pytest.approx(at_m, abs=0.4), Severity.CRITICAL)


def test_a_dim_receive_cord_of_another_length_still_shows_the_loss():
    retest = shoot(dirty_connector(ROUTE, 135, 8), replace(OTDR, receive_m=90), seed=1)
    (finding,) = compare(BASELINE, retest).findings
    assert (finding.distance_m, finding.added_loss_db) == pytest.approx((135, 8), abs=0.5)


def test_a_last_connector_that_is_still_mated_and_passes_nothing_is_not_ok():
    result = compare(BASELINE, shoot(dirty_connector(ROUTE, 135, 40, reflectance_rise_db=0), OTDR, seed=1))
    assert result.verdict is Verdict.INCONCLUSIVE
    assert "may be blocking the light" in describe_doubt(result)


@pytest.mark.parametrize("polish", ["UPC", "APC"])
@pytest.mark.parametrize("launch_m", [50, 100, 135])
def test_the_ghost_of_an_open_end_is_no_sign_of_a_receive_cord(polish, launch_m):
    # The open end's echo off the first connector falls just where the baseline's receive cord ended.
    route, otdr = make_route([10, 115, 10], OM4, polish, seed=2), replace(OTDR, launch_m=launch_m, receive_m=135)
    result = compare(shoot(route, otdr, seed=1), shoot(route, replace(otdr, receive_m=0), seed=2))
    assert result.findings == ()
    assert result.doubt != Remark(About.DARK_BUT_REFLECTS)
    # An angled end reflects so little that 15 dB of loss would hide a receive cord just as well.
    assert result.verdict is (Verdict.OK if polish == "UPC" else Verdict.INCONCLUSIVE)


@pytest.mark.parametrize(("seed", "loss_db"), [(20001569, 12), (20001831, 15), (20001926, 15), (20001981, 15)])
def test_an_angled_last_connector_that_hides_the_receive_cord_is_not_ok(seed, loss_db):
    pair = random_pair(seed, "shifted", loss_db=loss_db)
    result = compare(pair.baseline, pair.retest)
    assert result.verdict is Verdict.INCONCLUSIVE
    assert result.unmeasured_end_m == pytest.approx(pair.route.length_m, abs=0.5)


@pytest.mark.parametrize(("seed", "fault", "loss_db"), [(8507665, "dirty", 6), (8700643, "shifted", 8)])
def test_light_that_is_gone_within_the_last_connectors_dead_zone_was_lost_there(seed, fault, loss_db):
    pair = random_pair(seed, fault, loss_db=loss_db)
    (finding,) = compare(*(read_sor(write_sor(trace)) for trace in (pair.baseline, pair.retest))).findings
    assert finding.distance_m == pytest.approx(pair.route.length_m, abs=2)
    assert finding.added_loss_db == pytest.approx(loss_db, rel=0.1)


def test_kinked_test_cords_leave_too_little_light_to_show_that_one_was_left_off():
    pair = random_pair(51032484, "dirty", loss_db=15)
    assert compare(pair.baseline, pair.retest).verdict is Verdict.INCONCLUSIVE


def test_a_cord_that_ends_where_the_front_panels_ghost_would_be_is_not_taken_for_it():
    otdr = Otdr(launch_m=33.3, receive_m=76.3, pulse_ns=10, headroom_db=18)
    route = make_route([5, 33, 5], OM4, seed=1)
    before, after = (
        shoot(each, otdr, seed=seed, wavelength_nm=1300)
        for seed, each in enumerate((route, dirty_connector(route, 43, 14, 18)))
    )
    assert compare(before, after).verdict is not Verdict.OK


def test_the_far_end_behind_a_dark_last_connector_is_no_ghost_of_clipped_ones():
    pair = random_pair(20001659, "dirty", loss_db=15)
    assert compare(pair.baseline, pair.retest).verdict in (Verdict.DRIFT, Verdict.INCONCLUSIVE)


def test_backscatter_that_turns_to_noise_at_the_last_connector_is_a_loss_there():
    pair = random_pair(20001019, "shifted", loss_db=9)
    (finding,) = compare(pair.baseline, pair.retest).findings
    assert (finding.distance_m, finding.added_loss_db) == pytest.approx((pair.route.length_m, 9), abs=0.5)


@pytest.mark.parametrize("seed", range(12))
def test_a_large_loss_that_the_baseline_has_too_is_no_change(seed):
    route = random_pair(seed, "none").route
    route = dirty_connector(route, route.connectors_m[seed % len(route.connectors_m)], 3 + seed / 3)
    assert compare(shoot(route, OTDR, seed=1), shoot(route, OTDR, seed=2)).findings == ()


def test_a_large_loss_just_before_the_end_is_not_the_end():
    otdr = replace(OTDR, launch_m=0, receive_m=0, pulse_ns=100, spacing_ns=2.5, dynamic_range_db=20)
    route = cut(make_route([2000], OS2, seed=1), 1500, None)
    retest = shoot(bend(route, 1450, 5), otdr, seed=2)
    assert event_table(retest).length_m == pytest.approx(1500, abs=10)
    (finding,) = compare(shoot(route, otdr, seed=1), retest).findings
    assert (finding.kind, finding.distance_m) == (FindingKind.BEND, pytest.approx(1450, abs=10))


def test_loss_in_what_is_only_guessed_to_be_a_receive_cord_says_so():
    retest = shoot(ROUTE, replace(OTDR, receive_kink_db=0.6), seed=1)
    (guessed,), (known,) = (describe_notes(compare(BASELINE, retest, length_m=m)) for m in (None, 135))
    assert known.endswith("That is outside the link.")
    assert guessed == f"{known} If no receive cord was used, give the link's length."


@pytest.mark.parametrize(("seed", "fault"), [(216659, "dirty"), (216767, "shifted")])
def test_a_loss_that_passes_for_the_end_only_with_the_next_connectors_counts_once(seed, fault):
    pair = random_pair(seed, fault, loss_db=3)
    (finding,) = compare(pair.baseline, pair.retest).findings
    assert (finding.distance_m, finding.added_loss_db) == pytest.approx((pair.change.distance_m, 3), abs=0.2)


def test_a_break_that_passes_light_is_cleaned_before_it_is_replaced():
    (blocked,) = compare(BASELINE, shoot(dirty_connector(ROUTE, 125, 20), OTDR, seed=1)).findings
    (open_,) = compare(BASELINE, shoot(cut(ROUTE, 125.01, -14.5), OTDR, seed=1)).findings
    assert (blocked.kind, blocked.passes_light, open_.passes_light) == (FindingKind.BREAK, True, False)
    assert with_words(blocked).repair.startswith("Inspect and clean")


@pytest.mark.parametrize("length_m", [135, None])
@pytest.mark.parametrize("at_m", [0, 5, 125, 135])
def test_one_trace_tells_a_large_loss_from_the_end(at_m, length_m):
    table = event_table(shoot(dirty_connector(ROUTE, at_m, 10), OTDR, seed=1), length_m=length_m)
    assert table.dimmed_at_m == pytest.approx(at_m, abs=0.4)


@pytest.mark.parametrize("seed", [166, 178, 274, 371, 484, 763, 994])
def test_the_ghosts_of_many_connectors_are_no_light_from_beyond(seed):
    pair = random_pair(seed, "none")
    open_end = shoot(pair.route, Otdr(receive_m=0, dynamic_range_db=22, launch_m=30 + seed), seed=seed)
    assert [event_table(trace).dimmed_at_m for trace in (pair.baseline, open_end)] == [None, None]
