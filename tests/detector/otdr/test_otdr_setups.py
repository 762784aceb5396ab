"""What the set-up, the plant and other traces with the same cords add to a lone pair."""

from dataclasses import replace

import msgspec
import pytest
from pytest import approx

from alerts.render.remarks import describe_notes
from detector.model.findings import FindingKind, Verdict
from detector.model.links import Direction
from detector.model.remarks import About
from detector.otdr import SameCords, TraceSetup, compare, compare_with_fit, event_table, fit_trace, unpack_fit
from fiberdrift.simulate import OM4, OS2, Otdr, bend, cut, dirty_connector, make_route, shifted_connector, shoot
from fiberdrift.simulate.labelled import random_pair

FIRST = Otdr(launch_m=100, receive_m=50)
OTHER_CORDS = replace(FIRST, launch_m=70, receive_m=90, cord_seed=3)
STRANDS = [make_route([10, 60, 10], OM4, seed=seed) for seed in range(6)]
FITS = [fit_trace(shoot(route, FIRST, seed=at), TraceSetup()) for at, route in enumerate(STRANDS)]


def retested(at, route, otdr=OTHER_CORDS, seed=50, **options):
    return compare_with_fit(FITS[at], shoot(route, otdr, seed=seed + at), **options)


def readings(results):
    return tuple([result.end_readings[end] for result in results] for end in (0, 1))


def places_m(result):
    return [finding.distance_m for finding in result.findings]


def siblings(change=lambda route: route, otdr=OTHER_CORDS):
    return SameCords(siblings=readings([retested(at, change(STRANDS[at]), otdr) for at in range(1, 6)]))


@pytest.mark.parametrize("at_m", [0, 80])
def test_siblings_show_a_small_loss_that_other_cords_would_hide(at_m):
    after = shifted_connector(STRANDS[0], at_m, 0.14)
    assert retested(0, after).verdict is Verdict.OK
    (finding,) = retested(0, after, same_cords=siblings()).findings
    assert (finding.distance_m, finding.added_loss_db) == (approx(at_m, abs=0.3), approx(0.14, abs=0.05))


def among_siblings(*changes_db, cord_m=100.0):
    """What is taken off the first connector's reading, for the baseline's own cords or others."""
    otdr, worn = replace(FIRST, launch_m=cord_m), shifted_connector(STRANDS[0], 0, 0.6)
    lone = retested(0, worn, otdr)
    near = [msgspec.structs.replace(lone.end_readings[0], change_db=db, noise_db=0.005) for db in changes_db]
    (finding,) = retested(0, worn, otdr, same_cords=SameCords(siblings=(near, []))).findings
    return lone.findings[0].added_loss_db - finding.added_loss_db


def test_the_scatter_of_siblings_is_no_offset_of_the_baselines_own_cords():
    scattered_db = 0.04, 0.02, 0.0, 0.03, 0.01
    assert among_siblings(*scattered_db) == approx(0, abs=0.003)
    assert among_siblings(*scattered_db, cord_m=70) == approx(0.02, abs=0.003)


def test_a_faulty_sibling_is_no_part_of_the_cords_offset():
    assert among_siblings(0.05, 0.07, 0.06, 0.5, cord_m=70) == approx(0.06, abs=0.005)


@pytest.mark.parametrize("cord_m", [100, 70])
def test_a_few_sound_siblings_show_that_the_loss_of_the_rest_is_no_cord(cord_m):
    assert among_siblings(*[0.2] * 8, 0.0, 0.01, -0.01, cord_m=cord_m) == approx(0, abs=0.005)


def test_a_few_cleaned_siblings_do_not_make_the_rest_faulty():
    assert among_siblings(*[0.12] * 8, -0.08, -0.08, -0.08, cord_m=70) == approx(0.12, abs=0.01)


def test_an_offset_that_the_strands_share_is_the_cord():
    def worn(route):
        return shifted_connector(route, 0, 0.15)

    assert retested(0, worn(STRANDS[0]), FIRST).verdict is Verdict.DRIFT
    result = retested(0, worn(STRANDS[0]), FIRST, same_cords=siblings(worn, FIRST))
    assert result.verdict is Verdict.OK
    assert result.remarks[0].about is About.PUT_DOWN_TO_THE_CORD


def test_a_shared_offset_that_no_cord_could_cause_is_a_fault():
    def shifted(route):
        return shifted_connector(route, 0, 0.45)

    assert places_m(retested(0, shifted(STRANDS[0]), same_cords=siblings(shifted))) == [0]


def test_siblings_with_other_cords_say_nothing():
    elsewhere = siblings(otdr=replace(OTHER_CORDS, launch_m=120, receive_m=30))
    assert retested(0, STRANDS[0], same_cords=elsewhere) == retested(0, STRANDS[0])


def test_an_earlier_retest_with_the_same_cords_shows_their_offset():
    earlier = SameCords(earlier=readings([retested(0, STRANDS[0], seed=70)]))
    assert retested(0, STRANDS[0], same_cords=earlier).verdict is Verdict.OK
    assert places_m(retested(0, shifted_connector(STRANDS[0], 0, 0.16), same_cords=earlier)) == [0]


def test_a_fixed_head_mates_nothing_so_a_small_rise_at_its_connector_counts():
    head = replace(FIRST, remating_loss_db=0, remating_reflectance_db=0)
    route = make_route([10, 60, 10], OS2, seed=1)
    fit, retest = fit_trace(shoot(route, head), TraceSetup()), shoot(dirty_connector(route, 0, 0, 5), head, seed=2)
    assert compare_with_fit(fit, retest).verdict is Verdict.OK
    assert places_m(compare_with_fit(fit, retest, TraceSetup(is_mated_anew=False))) == [0]


@pytest.mark.parametrize("known", [{"receive_m": 0}, {"connectors_m": (0, 60, 110)}])
def test_a_last_section_that_is_known_to_be_the_links_is_no_receive_cord(known):
    route, otdr = make_route([60, 50], OM4, seed=1), replace(FIRST, receive_m=0)
    baseline, retest = shoot(route, otdr, seed=1), shoot(bend(route, 90, 0.4), otdr, seed=2)
    assert compare(baseline, retest).verdict is Verdict.OK
    assert places_m(compare_with_fit(fit_trace(baseline, TraceSetup(**known)), retest)) == [approx(90, abs=0.3)]


def test_a_stated_receive_cord_may_be_of_any_length():
    trace = shoot(make_route([60], OS2, seed=1), replace(FIRST, receive_m=400))
    assert [event_table(trace, receive_m=each).length_m for each in (None, 400)] == approx([460, 60], abs=0.3)


def test_a_connector_that_the_plant_has_is_one_though_it_shows_no_peak():
    route = make_route([40, 50], OS2, "APC", seed=1)
    first, middle, last = route.joints
    route = replace(route, joints=(first, replace(middle, reflectance_db=None, loss_db=0.25), last))
    baseline, retest = shoot(route, FIRST, seed=1), shoot(shifted_connector(route, 40, 0.3), FIRST, seed=2)
    kinds = [
        compare_with_fit(fit_trace(baseline, TraceSetup(connectors_m=each)), retest).findings[0].kind
        for each in ((), (0, 41, 90))
    ]
    assert kinds == [FindingKind.SPLICE, FindingKind.CONNECTOR]


def test_a_clipped_peak_that_has_grown_says_which_connector_of_a_dead_zone_is_dirty():
    route, otdr = make_route([40, 2, 40], OM4, seed=1), replace(FIRST, pulse_ns=10, headroom_db=10)
    traces = (shoot(each, otdr, seed=n) for n, each in enumerate((route, dirty_connector(route, 42, 0.4, 15))))
    (finding,) = compare(*traces).findings
    assert (finding.distance_m, finding.reflectance_is_bound) == (approx(42, abs=0.3), True)


def test_the_retests_own_receive_cord_says_what_the_last_section_is():
    route, otdr = make_route([60, 50], OM4, seed=1), replace(FIRST, receive_m=0)
    fit, retest = fit_trace(shoot(route, otdr, seed=1), TraceSetup()), shoot(bend(route, 90, 0.4), otdr, seed=2)
    assert places_m(compare_with_fit(fit, retest, TraceSetup(receive_m=0))) == [approx(90, abs=0.3)]


@pytest.mark.parametrize(("receive_m", "verdict"), [(0, Verdict.BREAK), (100, Verdict.INCONCLUSIVE)])
@pytest.mark.parametrize("reflectance_db", [-15, None])
def test_a_cut_in_the_last_section_is_no_shorter_cord_where_the_setup_has_none_such(receive_m, verdict, reflectance_db):
    route, otdr = make_route([40, 60], OM4, seed=1), replace(FIRST, receive_m=0)
    fit, retest = fit_trace(shoot(route, otdr), TraceSetup()), shoot(cut(route, 88, reflectance_db), otdr, seed=2)
    result = compare_with_fit(fit, retest, TraceSetup(receive_m=receive_m))
    assert (result.verdict, places_m(result)) == (verdict, [] if receive_m else [approx(88, abs=0.3)])


def test_a_cut_just_behind_the_last_panel_is_a_break_where_the_setup_has_no_receive_cord():
    route, otdr = make_route([40, 60], OM4, seed=1), replace(FIRST, receive_m=0)
    fit, retest = fit_trace(shoot(route, otdr), TraceSetup()), shoot(cut(route, 43, -15), otdr, seed=2)
    assert compare_with_fit(fit, retest, TraceSetup(receive_m=0)).verdict is Verdict.BREAK


def test_a_stated_cord_behind_the_baselines_open_end_makes_its_last_section_the_links():
    route = make_route([40, 60], OM4, seed=1)
    fit = fit_trace(shoot(route, replace(FIRST, receive_m=0)), TraceSetup())
    result = compare_with_fit(fit, shoot(bend(route, 70, 0.4), FIRST, seed=2), TraceSetup(receive_m=50))
    assert places_m(result) == [approx(70, abs=0.3)]


def test_another_fiber_as_long_as_the_link_and_its_old_receive_cord_is_not_the_link():
    fit = fit_trace(shoot(make_route([40], OM4, seed=1), FIRST), TraceSetup())
    retest = shoot(make_route([90], OM4, seed=1), FIRST, seed=2)
    assert compare_with_fit(fit, retest, TraceSetup(receive_m=50)).verdict is Verdict.WRONG_FIBER


def test_a_stated_receive_cord_that_shows_whole_may_be_shorter_than_the_baselines():
    assert retested(0, STRANDS[0], replace(FIRST, receive_m=30), setup=TraceSetup(receive_m=30)).verdict is Verdict.OK


def test_a_receive_cord_that_was_plugged_in_and_does_not_show_is_not_ok():
    retest = shoot(STRANDS[0], replace(FIRST, receive_m=0), seed=50)
    verdicts = [compare_with_fit(FITS[0], retest, TraceSetup(receive_m=each)).verdict for each in (0, 50)]
    assert verdicts == [Verdict.OK, Verdict.INCONCLUSIVE]


@pytest.mark.parametrize("direction", [Direction.AB, Direction.BA])
@pytest.mark.parametrize("seed", range(30))
def test_a_packed_fit_compares_as_a_fresh_one_does(seed, direction):
    pair = random_pair(seed, direction=direction)
    fresh = fit_trace(pair.baseline, TraceSetup())
    stored = unpack_fit(fresh.pack(), TraceSetup())
    assert compare_with_fit(stored, pair.retest) == compare_with_fit(fresh, pair.retest)


def test_the_other_direction_shows_that_a_loss_which_all_strands_share_is_no_cord():
    def worn(route):
        return shifted_connector(route, 0, 0.18)

    def from_b(route, otdr, seed):
        return shoot(route, otdr, seed=seed, direction=Direction.BA)

    opposite = readings(
        [compare(from_b(each, FIRST, at), from_b(worn(each), OTHER_CORDS, 9 + at)) for at, each in enumerate(STRANDS)]
    )
    assert retested(0, worn(STRANDS[0]), same_cords=siblings(worn)).verdict is Verdict.OK
    result = retested(0, worn(STRANDS[0]), same_cords=siblings(worn)._replace(opposite=opposite))
    assert (places_m(result), result.improvements) == ([0], ())


def test_a_loss_that_other_cords_may_explain_gets_a_note():
    doubt = "another test cord alone can cause"
    lone, sound = retested(0, shifted_connector(STRANDS[0], 0, 0.14)), retested(0, STRANDS[0], FIRST)
    assert lone.verdict is Verdict.OK
    assert [any(doubt in note for note in describe_notes(each)) for each in (lone, sound)] == [True, False]


def test_a_packed_fit_is_marked_out_again_when_the_plant_has_changed():
    planned = TraceSetup(receive_m=0)
    fresh = fit_trace(shoot(STRANDS[0], FIRST, seed=0), planned)
    assert unpack_fit(FITS[0].pack(), planned).span == fresh.span != FITS[0].span


def test_a_packed_fit_keeps_levels_that_span_more_than_sixteen_bits():
    trace = shoot(STRANDS[0], FIRST)
    trace.levels_db[:9] += 200
    fresh = fit_trace(trace, TraceSetup())
    levels_db = unpack_fit(fresh.pack(), TraceSetup()).layout.cells.levels_db
    assert levels_db.tolist() == fresh.layout.cells.levels_db[: len(levels_db)].tolist()
