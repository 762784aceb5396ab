"""Each kind of fault is found, measured, named and graded; what is no fault stays quiet."""

from dataclasses import replace

import pytest

from alerts.render.findings import with_words
from detector.model.findings import FindingKind, Severity, Verdict
from detector.model.settings import DetectorSettings
from detector.otdr import compare
from fiberdrift.simulate import (
    OM4,
    OS2,
    Otdr,
    bend,
    crack,
    cut,
    degraded_splice,
    dirty_connector,
    make_route,
    shifted_connector,
    shoot,
    splice,
    spread_loss,
)
from fiberdrift.simulate.labelled import random_pair

ROUTE = splice(make_route([7, 120, 10], OS2, seed=3), 90, 0.15)


def retested(after, before=ROUTE, otdr=None, seed=0, **options):
    return compare(shoot(before, otdr, seed=2 * seed), shoot(after, otdr, seed=2 * seed + 1), **options)


@pytest.mark.parametrize(
    ("after", "kind", "distance_m", "cause", "repair"),
    [
        (dirty_connector(ROUTE, 127, 0.4), FindingKind.CONNECTOR, 127, "Contaminated", "Inspect and clean"),
        (shifted_connector(ROUTE, 7, 0.4), FindingKind.CONNECTOR, 7, "Shifted", "Reseat"),
        (shifted_connector(ROUTE, 0, 0.4), FindingKind.CONNECTOR, 0, "Shifted", "strain relief"),
        (bend(ROUTE, 50, 0.4), FindingKind.BEND, 50, "Bend or pinch", "fault locator"),
        (degraded_splice(ROUTE, 90, 0.4), FindingKind.SPLICE, 90, "Degraded splice", "splice again"),
        (crack(ROUTE, 50, 0.4), FindingKind.CRACK, 50, "Cracked", "spare strand"),
    ],
)
def test_a_fault_gets_its_place_size_cause_and_repair(after, kind, distance_m, cause, repair):
    result = retested(after)
    (finding,) = result.findings
    assert (result.verdict, finding.kind, finding.severity) == (Verdict.DRIFT, kind, Severity.WARNING)
    assert finding.distance_m == pytest.approx(distance_m, abs=0.3)
    assert finding.added_loss_db == pytest.approx(0.4, abs=0.05)
    assert 0 < finding.distance_uncertainty_m < 0.5
    assert 0 < finding.loss_uncertainty_db < 0.05
    assert cause in with_words(finding).cause
    assert repair in with_words(finding).repair


def test_loss_along_a_section_is_one_finding_with_two_ends():
    (finding,) = retested(spread_loss(ROUTE, 25, 75, 0.6)).findings
    assert finding.kind is FindingKind.SECTION
    assert (finding.distance_m, finding.end_m) == pytest.approx((25, 75), abs=4)
    assert finding.added_loss_db == pytest.approx(0.6, abs=0.05)


@pytest.mark.parametrize("reflectance_db", [None, -45.0, -15.0])
def test_a_break_is_critical_and_has_no_loss(reflectance_db):
    result = retested(cut(ROUTE, 60, reflectance_db))
    (finding,) = result.findings
    assert (result.verdict, finding.added_loss_db, finding.severity) == (Verdict.BREAK, None, Severity.CRITICAL)
    assert finding.distance_m == pytest.approx(60, abs=0.3)
    assert result.blind_m[-1] == pytest.approx((60, 137), abs=1.5)


def test_a_fiber_that_ends_at_a_panel_may_only_be_unplugged():
    assert "unplugged" in with_words(retested(cut(ROUTE, 127, -15.0))).findings[0].cause


def test_a_large_loss_is_no_break():
    (finding,) = retested(bend(ROUTE, 50, 4.5)).findings
    assert (finding.kind, finding.added_loss_db) == (FindingKind.BEND, pytest.approx(4.5, abs=0.05))


def test_a_reflection_alone_is_a_warning():
    (grown,) = retested(dirty_connector(ROUTE, 7, 0.0, reflectance_rise_db=8)).findings
    (new,) = retested(crack(ROUTE, 50, 0.0, reflectance_db=-55)).findings
    assert grown.reflectance_change_db == pytest.approx(8, abs=0.5)
    assert (new.new_reflection, new.reflectance_db) == (True, pytest.approx(-55, abs=1))
    assert grown.severity is new.severity is Severity.WARNING


def test_a_clipped_reflection_is_a_bound():
    (finding,) = retested(dirty_connector(ROUTE, 7, 0.3, reflectance_rise_db=30), otdr=Otdr(headroom_db=15)).findings
    assert finding.reflectance_is_bound


def test_several_faults_are_told_apart():
    after = bend(dirty_connector(bend(ROUTE, 30, 0.25), 127, 0.7), 45, 0.15)
    found = [(finding.distance_m, finding.added_loss_db) for finding in retested(after).findings]
    assert [place for place, _ in found] == pytest.approx([30, 45, 127], abs=0.4)
    assert [loss for _, loss in found] == pytest.approx([0.25, 0.15, 0.7], abs=0.04)


def test_loss_in_a_shared_dead_zone_names_every_connector_in_it():
    route = make_route([40, 2, 40], OM4, seed=1)
    (finding,) = retested(shifted_connector(route, 42, 0.4), route, Otdr(pulse_ns=10)).findings
    assert sorted([finding.distance_m, *finding.also_at_m]) == pytest.approx([40, 42], abs=0.3)


def test_a_grown_reflection_says_which_connector_of_a_dead_zone_it_is():
    route = make_route([40, 2, 40], OM4, seed=1)
    (finding,) = retested(dirty_connector(route, 42, 0.4), route, Otdr(pulse_ns=10)).findings
    assert finding.distance_m == pytest.approx(42, abs=0.3)


@pytest.mark.parametrize("faulty", [dirty_connector(ROUTE, 7, 0.6), bend(ROUTE, 50, 0.6), crack(ROUTE, 50, 0.6)])
def test_a_repair_is_an_improvement(faulty):
    result = retested(ROUTE, before=faulty)
    assert (result.verdict, result.findings) == (Verdict.OK, ())
    assert [each.added_loss_db for each in result.improvements] == [pytest.approx(-0.6, abs=0.05)]


def test_the_ghosts_of_two_dirty_connectors_are_no_findings():
    route = make_route([20, 100], OS2, seed=1)
    after = dirty_connector(dirty_connector(route, 0, 0.3, 32), 20, 0.3, 32)
    retest = shoot(after, seed=1)
    ghost = int((30 + 40.3) / retest.spacing_m)
    assert retest.levels_db[ghost] > retest.levels_db[ghost - 40] + 1
    findings = compare(shoot(route, seed=0), retest).findings
    assert [finding.distance_m for finding in findings] == pytest.approx([0, 20], abs=0.3)


def test_a_gainer_is_no_finding_under_any_pulse():
    route = splice(ROUTE, 50, -0.4)
    result = compare(shoot(route, Otdr(pulse_ns=3), seed=1), shoot(route, Otdr(pulse_ns=10), seed=2))
    assert (result.verdict, result.improvements) == (Verdict.OK, ())


def test_the_floor_is_a_setting():
    after = bend(ROUTE, 50, 0.07)
    assert retested(after).verdict is Verdict.OK
    result = retested(after, settings=DetectorSettings(floor_db=0.05))
    assert (result.findings[0].severity, result.detectable_db) == (Severity.WATCH, 0.05)


def test_a_small_loss_that_breaks_the_budget_is_critical():
    loss_db = ROUTE.loss_db(1310)
    result = retested(bend(ROUTE, 50, 0.3), budget_db=loss_db + 0.1)
    assert result.baseline_loss_db == pytest.approx(loss_db, abs=0.15)
    assert result.budget_left_db == pytest.approx(-0.2, abs=0.15)
    assert result.findings[0].severity is Severity.CRITICAL


def test_the_stated_uncertainty_covers_the_error():
    sigmas = []
    for seed in range(40):
        (finding,) = retested(bend(ROUTE, 50, 0.3), otdr=Otdr(dynamic_range_db=9), seed=seed).findings
        sigmas.append((finding.added_loss_db - 0.3) / finding.loss_uncertainty_db)
    assert 0.5 < (sum(each**2 for each in sigmas) / len(sigmas)) ** 0.5 < 1.5


def test_correlated_noise_raises_the_limit_instead_of_alarms():
    route, wavy = make_route([900], OS2, seed=1), Otdr(pulse_ns=10, ripple_db=0.06, ripple_m=10)
    results = [retested(route, route, wavy, seed) for seed in range(20)]
    assert not any(result.findings for result in results)
    assert min(result.detectable_db for result in results) > 0.12
    assert retested(route, route, replace(wavy, ripple_db=0.003)).detectable_db == 0.1


def test_random_pairs_get_their_true_verdict():
    pairs = [random_pair(seed) for seed in range(300)]
    right = sum(compare(pair.baseline, pair.retest).verdict is pair.verdict for pair in pairs)
    assert right >= 296


@pytest.mark.parametrize("seed", [30000121, 30000566, 30000569, 30000642])
def test_slight_dirt_is_found_at_its_connector_by_its_loss_and_its_reflection_together(seed):
    pair = random_pair(seed, "dirty", loss_db=0.15)
    result = compare(pair.baseline, pair.retest)
    assert not result.from_other_end
    assert [each.distance_m for each in result.findings] == [pytest.approx(pair.change.distance_m, abs=0.5)]
