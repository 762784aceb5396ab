"""A re-test is laid over its baseline however the two tests were set up, and test cords are never blamed."""

from dataclasses import replace

import pytest

from alerts.render.remarks import describe_notes
from detector.model.findings import FindingKind, Verdict
from detector.otdr import compare
from fiberdrift.simulate import OM4, OS2, Otdr, bend, cut, dirty_connector, make_route, shoot

ROUTE = make_route([3, 60, 5], OM4, seed=1)
FIRST = Otdr(launch_m=100, receive_m=50)
SETUPS = {
    "longer launch cord": replace(FIRST, launch_m=150),
    "undeclared launch cord": replace(FIRST, launch_m=42, declares_launch=False),
    "no launch cord": replace(FIRST, launch_m=0),
    "shorter receive cord": replace(FIRST, receive_m=20),
    "longer receive cord": replace(FIRST, receive_m=140),
    "no receive cord": replace(FIRST, receive_m=0),
    "kinked cords": replace(FIRST, launch_kink_db=0.6, receive_kink_db=0.6),
    "longer pulse": replace(FIRST, pulse_ns=10),
    "shorter pulse, finer samples": replace(FIRST, pulse_ns=3, spacing_ns=0.25),
    "wrong group index": replace(FIRST, group_index=1.44),
    "weaker launch": replace(FIRST, level_db=-34),
    "samples moved": replace(FIRST, header_error_m=43.9),
    "recorded before the front panel": replace(FIRST, lead_in_ns=100),
}


def without_peaks(route):
    return replace(route, joints=tuple(replace(joint, reflectance_db=None, loss_db=0.3) for joint in route.joints))


@pytest.mark.parametrize("setup", SETUPS)
def test_another_setup_is_no_change(setup):
    result = compare(shoot(ROUTE, FIRST, seed=1), shoot(ROUTE, SETUPS[setup], seed=2))
    assert (result.verdict, result.findings, result.improvements) == (Verdict.OK, (), ())
    assert result.length_m == pytest.approx(68, abs=0.3)


@pytest.mark.parametrize("setup", SETUPS)
def test_a_fault_keeps_its_distance_and_size_under_another_setup(setup):
    (finding,) = compare(shoot(ROUTE, FIRST, seed=1), shoot(bend(ROUTE, 40, 0.3), SETUPS[setup], seed=2)).findings
    assert finding.distance_m == pytest.approx(40, abs=0.3)
    assert finding.added_loss_db == pytest.approx(0.3, abs=0.04)


def test_a_kinked_cord_gets_a_note():
    notes = describe_notes(compare(shoot(ROUTE, FIRST, seed=1), shoot(ROUTE, SETUPS["kinked cords"], seed=2)))
    assert any(note.startswith("The receive cord has lost 0.6") for note in notes)


def test_the_alignment_lays_one_trace_over_the_other():
    baseline = shoot(ROUTE, FIRST, seed=1)
    retest = shoot(ROUTE, replace(FIRST, launch_m=150, declares_launch=False, level_db=-33), seed=2)
    alignment = compare(baseline, retest).alignment

    def level_db(trace, start_ns):
        first = int((start_ns + 20 / trace.m_per_ns) / trace.spacing_ns)
        return trace.levels_db[first : first + 200].mean()

    assert alignment.baseline_start_ns * baseline.m_per_ns == pytest.approx(100, abs=0.2)
    assert alignment.retest_start_ns * retest.m_per_ns == pytest.approx(150, abs=0.2)
    laid_over_db = level_db(retest, alignment.retest_start_ns) + alignment.level_offset_db
    assert laid_over_db == pytest.approx(level_db(baseline, alignment.baseline_start_ns), abs=0.06)


@pytest.mark.parametrize("retest_cord_m", [100, 70])
@pytest.mark.parametrize(("given", "distance_m"), [(False, 140), (True, 40)])
def test_a_given_launch_cord_serves_both_files_that_declare_none(retest_cord_m, given, distance_m):
    otdr = replace(FIRST, declares_launch=False)
    retest = shoot(bend(ROUTE, 40, 0.3), replace(otdr, launch_m=retest_cord_m), seed=2)
    (finding,) = compare(shoot(ROUTE, otdr, seed=1), retest, launch_m=retest_cord_m if given else None).findings
    assert finding.distance_m == pytest.approx(distance_m, abs=0.3)


def test_a_given_launch_cord_overrides_the_baselines_own():
    baseline = shoot(ROUTE, FIRST, seed=1)
    misstated = replace(baseline, launch_ns=baseline.launch_ns / 2)
    (finding,) = compare(misstated, shoot(bend(ROUTE, 40, 0.3), FIRST, seed=2), baseline_launch_m=100).findings
    assert finding.distance_m == pytest.approx(40, abs=0.3)


def test_the_planned_length_says_whether_the_last_section_is_a_receive_cord():
    route, otdr = make_route([60, 50], OM4, seed=1), replace(FIRST, receive_m=0)
    baseline, retest = shoot(route, otdr, seed=1), shoot(bend(route, 90, 0.4), otdr, seed=2)
    assert compare(baseline, retest, length_m=60).verdict is Verdict.OK
    assert compare(baseline, retest, length_m=108).findings[0].distance_m == pytest.approx(90, abs=0.3)


def test_a_planned_length_that_is_short_still_takes_in_the_last_patch_cord():
    retest = shoot(dirty_connector(ROUTE, 68), FIRST, seed=2)
    (finding,) = compare(shoot(ROUTE, FIRST, seed=1), retest, length_m=63).findings
    assert finding.distance_m == pytest.approx(68, abs=0.3)


def test_the_planned_length_shows_up_an_undeclared_launch_cord():
    otdr = replace(FIRST, declares_launch=False)
    result = compare(shoot(ROUTE, otdr, seed=1), shoot(bend(ROUTE, 40, 0.3), otdr, seed=2), length_m=68)
    assert result.findings[0].distance_m == pytest.approx(40, abs=0.3)


def test_a_break_is_placed_behind_an_undeclared_launch_cord():
    route = make_route([80], OS2, seed=1)
    retest = shoot(cut(route, 30), SETUPS["undeclared launch cord"], seed=2)
    (finding,) = compare(shoot(route, FIRST, seed=1), retest).findings
    assert (finding.kind, finding.distance_m) == (FindingKind.BREAK, pytest.approx(30, abs=0.3))


def test_connectors_with_no_peak_are_aligned_on_their_steps():
    route = without_peaks(make_route([7, 90, 10], OS2, "APC", seed=1))
    other_cords = replace(FIRST, launch_m=63, receive_m=120, declares_launch=False)
    result = compare(shoot(route, FIRST, seed=1), shoot(bend(route, 50, 0.3), other_cords, seed=2))
    assert [finding.distance_m for finding in result.findings] == [pytest.approx(50, abs=0.5)]
    assert result.length_m == pytest.approx(107, abs=0.5)


def test_moved_samples_are_no_break_in_a_fiber_with_no_connector_to_align_on():
    route, otdr = make_route([400], OS2, seed=1), Otdr(launch_m=0, receive_m=0, pulse_ns=10)
    baseline, retest = shoot(route, otdr, seed=1), shoot(route, otdr, seed=2)
    earlier = replace(retest, levels_db=retest.levels_db[int(43.9 / retest.spacing_m) :])
    assert compare(baseline, earlier).verdict is Verdict.OK
    assert compare(baseline, shoot(route, replace(otdr, header_error_m=43.9), seed=2)).verdict is Verdict.OK
    assert compare(baseline, shoot(cut(route, 356.1, -14.5), otdr, seed=2)).verdict is Verdict.BREAK
