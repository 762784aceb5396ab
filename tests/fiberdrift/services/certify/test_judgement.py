"""The rules of certification, on event tables written out by hand."""

from datetime import UTC, date, datetime, timedelta

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from alerts.render.certification import describe_certification
from detector.certify import Rules, Subject, SurveyedTrace, certify_link
from detector.certify.link import judge_trace
from detector.certify.over_limits import is_plainly_within_limits
from detector.certify.subject import Criteria
from detector.model.events import Event, EventKind, EventTable
from detector.model.limit_checks import LimitCheck, LossSite, SiteKind, SiteLoss
from detector.model.limits import Required
from detector.model.links import Direction, Landmark, Link, Strand
from detector.model.records import Conditions, Inspection, LossTest, PolarityTest
from ingest.formats.limits import load_limits

LIMITS = load_limits()
DAY = datetime(2026, 3, 13, tzinfo=UTC)
OM4 = Link(name="L", fiber_type="OM4", budget_db=2.5)
OS2 = Link(name="L", fiber_type="OS2", budget_db=3.0)
AB, BA = Direction.AB, Direction.BA


def connector(at_m, loss_db=0.2, reflectance_db=-65.0, **more):
    return Event(kind=EventKind.CONNECTOR, distance_m=at_m, loss_db=loss_db, reflectance_db=reflectance_db, **more)


def step(at_m, loss_db):
    return Event(kind=EventKind.STEP if loss_db > 0 else EventKind.GAINER, distance_m=at_m, loss_db=loss_db)


def shot(*inner, way=AB, nm=850, fiber=1, length_m=60.0, ends_db=(0.2, 0.2), **more):
    events = (connector(0, ends_db[0]), *inner, connector(length_m, ends_db[1]))
    fields = {"total_loss_db": sum(e.loss_db or 0 for e in events), "launch_m": 30, "has_receive_cord": True} | more
    return SurveyedTrace(
        Strand(fiber, way, nm), EventTable(events=events, length_m=length_m, **fields), f"{way}_{nm}.sor"
    )


def reading(loss_db, nm=850, **more):
    return LossTest(**{"at": DAY, "fiber": 1, "wavelength_nm": nm, "insertion_loss_db": loss_db} | more)


def typed(*shots, link=OM4, profile="default", required=(), **more):
    rules = Rules(LIMITS, LIMITS.profile(profile), frozenset(required))
    return certify_link(Subject(link=link, traces=shots, **more), rules)


def whole(*shots, **more):
    return describe_certification(typed(*shots, **more))


def judge(*shots, **more):
    return whole(*shots, **more).fibers[0]


def kinds(fiber):
    return [(str(check.kind), str(check.grade)) for check in fiber.problems]


def test_one_bad_connector_fails_a_link_that_is_within_its_budget():
    fiber = judge(shot(connector(10, 1.2), connector(50, 0.3), ends_db=(0.3, 0.2)))
    assert kinds(fiber) == [("connector_loss", "fail")]
    assert fiber.reason == "connector 2 at 10.0 m loses 1.20 dB at 850 nm (limit 0.75): 60% of the loss"
    assert (fiber.margin_db, fiber.loss_db) == (-0.45, 2.0)


def test_a_reason_is_data_and_survives_being_stored():
    (check,) = typed(shot(connector(10, 1.2), ends_db=(0.2, 0.2))).fibers[0].problems
    site = LossSite(SiteKind.CONNECTOR, 10, 10, connectors=1, first_number=2)
    assert check.reason == SiteLoss(site, loss_db=1.2, limit_db=0.75, share=pytest.approx(0.75))
    assert msgspec.json.decode(msgspec.json.encode(check), type=LimitCheck) == check


@pytest.mark.parametrize(
    ("profile", "loss_db", "result"),
    [
        ("default", 0.70, "pass"),
        ("default", 0.71, "marginal"),
        ("default", 0.75, "marginal"),
        ("default", 0.76, "fail"),
        ("tight", 0.34, "fail"),
        ("nvidia", 0.34, "marginal"),
    ],
)
def test_a_connector_is_held_to_the_profile(profile, loss_db, result):
    assert judge(shot(connector(10, loss_db), length_m=40), profile=profile).result == result


def test_a_trace_from_end_b_names_the_connector_as_end_a_counts_it():
    link = replace(OM4, landmarks=(Landmark("PP-3", 10),))
    fiber = judge(shot(connector(20), connector(50, 1.0), way=BA), link=link)
    assert fiber.reason.startswith("connector 2 at 10.0 m (PP-3) loses 1.00 dB")


def test_true_loss_is_the_mean_of_both_directions():
    assert judge(shot(step(20, 0.45))).result == "fail"
    assert judge(shot(step(20, 0.45)), shot(step(40, -0.35), way=BA)).result == "pass"
    hidden = judge(shot(connector(10, 0.6)), shot(connector(50.3, 1.1), way=BA))
    assert (hidden.result, hidden.margin_db) == ("fail", -0.1)


def test_a_step_that_the_other_direction_has_in_a_dead_zone_is_not_halved():
    assert judge(shot(step(30, 0.5)), shot(way=BA)).result == "marginal"
    assert judge(shot(step(57, 0.5)), shot(way=BA)).result == "fail"


def test_ghosts_and_gainers_fail_nothing():
    ghost = Event(kind=EventKind.GHOST, distance_m=40, reflectance_db=-12)
    assert judge(shot(step(20, -0.9), ghost)).result == "pass"


def test_a_group_is_held_to_the_limit_for_its_count():
    assert judge(shot(connector(20, 1.0, also_at_m=(22,)))).result == "pass"
    suspect = judge(shot(connector(20, 1.4, also_at_m=(22,))))
    assert suspect.result == "marginal"
    assert "one may lose up to 1.40 dB" in suspect.reason
    assert judge(shot(connector(20, 1.3, also_at_m=(22,), shares_db=((0.65, 0.01), (0.65, 0.01))))).result == "pass"
    failing = judge(shot(connector(20, 1.6, also_at_m=(22,))))
    assert failing.reason.startswith("connectors 2 and 3 at 20.0 m to 22.0 m lose 1.60 dB at 850 nm (limit 1.50 for 2")


def test_a_trace_that_resolves_a_group_names_its_bad_member():
    fiber = judge(shot(connector(20, 1.4, also_at_m=(24,))), shot(connector(36, 1.2), connector(40, 0.2), way=BA))
    assert fiber.reason.startswith("connector 3 at 24.0 m loses 1.20 dB")


def test_a_loss_test_set_wins_either_way():
    high, low = shot(total_loss_db=2.9), shot(total_loss_db=1.0)
    assert judge(high).result == "fail"
    assert judge(high, records=[reading(2.3)]).result == "pass"
    assert "2.70 dB at 850 nm by loss test set" in judge(low, records=[reading(2.7)]).reason
    assert judge(low, records=[reading(2.7, is_reference=False)]).result == "pass"
    assert "set the reference again" in judge(low, records=[reading(-0.4)]).reason


def test_a_replacement_outdates_the_loss_readings_before_it():
    later = DAY + timedelta(days=3)
    fiber = judge(shot(), records=[reading(2.7)], replaced_at=later, required=[Required.LOSS_READING])
    assert (fiber.result, fiber.missing) == ("pass", ("a loss reading",))


def test_a_clipped_reflectance_is_only_a_bound():
    over = judge(shot(connector(10, 0.2, -19.5, reflectance_is_bound=True)))
    assert (over.result, "at least -19.5 dB" in over.reason) == ("fail", True)
    clipped = shot(connector(10, 0.2, -30, reflectance_is_bound=True), nm=1300)
    assert (judge(clipped).result, judge(clipped).margin_db) == ("marginal", None)
    assert judge(clipped, shot(connector(10, 0.2, -30))).result == "pass"


def test_angled_single_mode_connectors_have_their_own_reflectance_limit():
    trace = shot(connector(10, 0.2, -50), nm=1310)
    assert judge(trace, link=OS2).result == "pass"
    assert kinds(judge(trace, link=replace(OS2, polish="APC"))) == [("reflectance", "fail")]


def test_an_angled_connector_at_a_panel_need_not_reflect():
    link = replace(OS2, polish="APC", landmarks=(Landmark("PP-3", 30),))
    assert judge(shot(step(30, 0.35), nm=1310), link=link).result == "pass"
    assert judge(shot(step(20, 0.35), nm=1310), link=link).result == "fail"


def test_a_bend_is_told_from_a_splice_by_its_wavelengths():
    def both(short_db, long_db):
        return kinds(judge(shot(step(30, short_db), nm=1310), shot(step(30, long_db), nm=1550), link=OS2))

    assert both(0.15, 0.5) == [("bend", "fail")]
    assert both(0.4, 0.38) == [("splice", "fail")]
    assert both(0.18, 0.17) == [("splice", "marginal")]
    assert both(0.08, 0.08) == []


def test_lossy_glass_is_weighed_in_decibels():
    def section(db_per_km):
        return kinds(judge(shot(connector(10, attenuation_db_per_km=db_per_km))))

    assert (section(4.5), section(12)) == ([], [("attenuation", "fail")])


def test_loss_spread_along_a_stretch_is_one_problem_from_both_ends():
    there, back = replace(step(10, 0.6), end_m=35), replace(step(25, 0.56), end_m=50)
    fiber = judge(shot(there), shot(back, way=BA))
    assert kinds(fiber) == [("attenuation", "fail")]
    assert fiber.reason.startswith("the fiber from 10.0 m to 35.0 m loses 0.58 dB")


def test_return_loss():
    assert kinds(judge(shot(), records=[reading(1.0, return_loss_db=18)])) == [("return_loss", "fail")]
    assert judge(shot(orl_db=15), records=[reading(1.0, return_loss_db=30)]).result == "pass"
    assert kinds(judge(shot(orl_db=15))) == [("return_loss", "fail")]


@pytest.mark.parametrize(
    ("link", "nm", "reflectance_db", "noted"),
    [(OM4, 850, -13.5, True), (OM4, 850, -14.5, False), (OS2, 1310, -20, True), (OS2, 1310, -45, False)],
)
def test_an_open_end_is_noted_and_never_failed(link, nm, reflectance_db, noted):
    events = (connector(0), Event(kind=EventKind.END, distance_m=60, reflectance_db=reflectance_db))
    table = EventTable(events=events, length_m=60, total_loss_db=0.4, orl_db=13, launch_m=30)
    fiber = judge(SurveyedTrace(Strand(1, AB, nm), table), link=link)
    assert (fiber.result, any("open end B" in note for note in fiber.notes)) == ("pass", noted)


def test_a_reflection_that_the_siblings_lack_is_damage():
    shots = [shot(connector(20, 0.2, -40), fiber=1), *(shot(fiber=n) for n in (2, 3, 4))]
    assert [kinds(fiber) for fiber in whole(*shots).fibers] == [[("crack", "fail")], [], [], []]
    assert whole(*(shot(connector(20, 0.2, -40), fiber=n) for n in range(1, 5))).result == "pass"


def test_misfiled_and_unusable_traces_fail():
    assert kinds(judge(shot(), replace(shot(way=BA), header_nm=1310))) == [("wrong_mode", "fail")]
    assert kinds(judge(replace(shot(), also_filed_as="M fiber 2"))) == [("duplicate", "fail")]
    assert kinds(judge(SurveyedTrace(Strand(1, AB, 850), EventTable()))) == [("unusable_trace", "fail")]


def test_length_against_the_plan_and_between_directions():
    assert judge(shot(), link=replace(OM4, length_m=56)).result == "pass"
    assert "measures 60.0 m, and the plan says 50 m" in judge(shot(), link=replace(OM4, length_m=50)).reason
    broken = judge(shot(length_m=20), shot(connector(5, 0.9), way=BA, length_m=40))
    assert kinds(broken) == [("length", "fail")]
    assert broken.reason.startswith("the fiber ends 20.0 m from end A, but 40.0 m from end B")


@pytest.mark.parametrize(
    ("plan", "profile", "reason"),
    [
        (("400GBASE-SR4.2", "OM4", 120), "default", "past the 100 m that 400GBASE-SR4.2 reaches on OM4: OM5 would do"),
        (("400GBASE-SR4", "OM3", 80), "default", "on OM3: OM4 or OM5 would do"),
        (("400GBASE-SR4", "OM4", 300), "default", "on OM4: OS2 with 400GBASE-DR4 would do"),
        (("400GBASE-DR4", "OM4", 30), "default", "needs single-mode fiber, and this is OM4: OS2 would do"),
        (("400GBASE-DR4", "OS2", 900), "default", "OS2 with 400GBASE-DR4-2 would do"),
        (("400GBASE-SR4", "OM4", 60), "nvidia-ndr", "60 m is past the 50 m"),
        (("400GBASE-LR4", "OS2", 20000), "default", "none of OM4, OM5 and OS2 would do"),
    ],
)
def test_reach_says_what_would_do_before_anything_is_tested(plan, profile, reason):
    application, fiber_type, length_m = plan
    fiber = judge(
        link=Link(name="L", application=application, fiber_type=fiber_type, length_m=length_m), profile=profile
    )
    assert (fiber.result, kinds(fiber)) == ("fail", [("reach", "fail")])
    assert reason in fiber.reason


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"application": "400GBASE-SR4", "length_m": 100, "polarity": "A+B+A", "polish": "APC"}, []),
        ({"polish": "APC+UPC"}, ["polish"]),
        ({"application": "400GBASE-DR4", "polish": "UPC"}, ["polish"]),
        ({"application": "400GBASE-SR4", "polarity": "B+A+B"}, ["polarity"]),
        ({"application": "400GBASE-SR4", "polarity": "C"}, ["polarity"]),
        ({"application": "400GBASE-FR4", "polarity": "C"}, []),
        ({"application": "400GBASE-FR4", "polarity": "B+C"}, ["polarity"]),
    ],
)
def test_polish_and_polarity_of_the_plan(fields, expected):
    assert [kind for kind, _ in kinds(judge(link=Link(name="L", **fields)))] == expected


def test_what_is_missing_is_listed_apart_from_the_result():
    result = whole(shot(), shot(nm=1300), shot(way=BA, launch_m=0), fibers=(1, 2), required=Required)
    first, second = result.fibers
    assert (first.result, first.certified, second.result, result.result) == ("pass", False, "untested", "untested")
    rest = ("a loss reading", "an inspection", "a polarity test")
    assert first.missing == ("the trace from end B at 1300 nm", "a launch cord", *rest)
    assert second.missing == ("every trace", *rest)
    assert judge(shot(), required=Required).missing[:2] == ("traces from end B", "traces at 1300 nm")


def test_the_last_inspection_of_each_end_counts_and_rework_is_listed():
    failed = [Inspection(at=DAY, end="A", passed=False), Inspection(at=DAY, end="B", passed=True)]
    assert judge(shot(), records=failed).reason.startswith("end A failed inspection")
    result = whole(shot(), records=[*failed, Inspection(at=DAY, end="A", passed=True)])
    assert (result.result, result.reworked) == (
        "pass",
        ("2026-03-13: passed the inspection of end A after failing it",),
    )


def test_polarity_continuity_and_calibration_records():
    assert kinds(judge(shot(), records=[PolarityTest(at=DAY, continuity_ok=False)])) == [("continuity", "fail")]
    straight = [PolarityTest(at=DAY, measured="A")]
    assert kinds(judge(shot(), records=straight)) == [("polarity", "fail")]
    assert kinds(judge(shot(), records=straight, trunk_only=True)) == []
    stale = reading(1.0, conditions=Conditions(calibrated_on=date(2024, 1, 1)))
    assert kinds(judge(shot(), records=[stale])) == [("calibration", "marginal")]


@given(st.lists(st.floats(0, 1.5), min_size=2, max_size=2), st.floats(0, 1))
def test_more_loss_never_gives_a_better_result(losses_db, added_db):
    def rank(extra_db):
        return judge(shot(connector(10, losses_db[0] + extra_db), connector(50, losses_db[1]))).result.rank

    assert rank(added_db) <= rank(0)


LOSSES = st.sampled_from([None, -0.2, 0.1, 0.2, 0.28, 0.6, 0.74, 0.9])
PLACES = st.sampled_from([0.5, 10, 10.5, 13, 30, 59.5])
EVENTS = st.one_of(
    st.builds(step, PLACES, LOSSES.filter(bool)),
    st.builds(
        connector, PLACES, LOSSES, st.sampled_from([-65, -50, -15]), attenuation_db_per_km=st.sampled_from([None, 20])
    ),
    st.builds(
        lambda at_m, db: connector(at_m, 0.6, also_at_m=(at_m + 2,), shares_db=((db, 0), None)),
        PLACES,
        LOSSES.filter(bool),
    ),
)


@settings(max_examples=300)
@given(
    st.lists(EVENTS, max_size=2),
    st.sampled_from([(OM4, 850), (replace(OM4, budget_db=None), 850), (replace(OS2, polish="APC", length_m=60), 1310)]),
    st.sampled_from([{}, {}, {"orl_db": 15}, {"total_loss_db": 3.2}, {"length_m": 80}, {"way": BA}]),
)
def test_a_trace_that_is_spared_the_checks_would_have_failed_none(events, plan, more):
    (link, nm), rules = plan, Rules(LIMITS, LIMITS.profile("default"))
    trace = shot(*sorted(events, key=lambda each: each.distance_m), nm=nm, **more)
    assert is_plainly_within_limits(shot(connector(10), nm=nm), Criteria(link, rules, [nm]))
    if is_plainly_within_limits(trace, Criteria(link, rules, [nm])):
        assert "fail" not in [check.grade for check in judge_trace(trace, link, rules)]


def test_a_loss_that_passes_for_the_far_end_fails():
    fiber = judge(shot(length_m=57, has_receive_cord=False, dimmed_at_m=57.0), link=replace(OM4, length_m=60))
    assert (kinds(fiber), fiber.loss_db) == ([("connector_loss", "fail")], None)
    assert fiber.reason.startswith("3 dB or more is lost 57.0 m from end A")


def test_a_trace_that_stops_short_does_not_halve_the_total():
    assert judge(shot(connector(10, 8.0)), shot(way=BA, length_m=50)).loss_db == 8.4
