from datetime import UTC, datetime, timedelta
from itertools import count

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alerts.render.findings import describe_finding, describe_trend, with_words
from detector.assess.evidence.context import Evidence
from detector.assess.link import assess, link_context
from detector.assess.optics import judge_optics
from detector.model.fabric_settings import FabricSettings
from detector.model.findings import Comparison, Finding, FindingKind, Severity, Verdict
from detector.model.links import Direction, Landmark, Link, Strand
from detector.model.optics import OpticalEvidence, OpticalState, Repair, RepairAction, Retest
from detector.model.records import LossTest
from detector.model.settings import DetectorSettings

START = datetime(2026, 1, 1, tzinfo=UTC)
IDS = count(1)
LINK = Link(name="L", budget_db=1.9, lit_fibers=(1, 2, 3, 4), landmarks=(Landmark("panel PP-3", 43.0),))


def day(number):
    return START + timedelta(days=number)


def loss(at_m, db, kind="connector", **more):
    return Finding(kind=FindingKind(kind), distance_m=at_m, added_loss_db=db, loss_uncertainty_db=0.01, **more)


def broken(at_m, **more):
    return Finding(kind=FindingKind.BREAK, distance_m=at_m, added_loss_db=None, **more)


def retest(on, *findings, fiber=1, way="AB", nm=850, celsius=None, current=True, revision=None, **more):
    verdict = Verdict.DRIFT if findings else Verdict.OK
    fields = {"verdict": verdict, "length_m": 50.0, "baseline_loss_db": 0.8, "detectable_db": 0.1} | more
    return Retest(
        id=next(IDS),
        strand=Strand(fiber, Direction(way), nm),
        at=day(on),
        comparison=Comparison(findings=findings, **fields),
        current=current,
        baseline_id=revision,
        temperature_c=celsius,
    )


def reading(on, db, fiber=1, reference=False):
    return LossTest(fiber=fiber, wavelength_nm=850, at=day(on), insertion_loss_db=db, is_reference=reference)


def repair(on, action, span_m=None):
    return Repair(action=RepairAction(action), at=day(on), span_m=span_m)


def judge(*timeline, link=LINK):
    retests, readings, repairs = (tuple(e for e in timeline if isinstance(e, t)) for t in (Retest, LossTest, Repair))
    evidence = OpticalEvidence(retests=retests, loss_readings=readings, repairs=repairs)
    return judge_optics(link, evidence, DetectorSettings())


def said(*timeline, link=LINK):
    return [describe_finding(finding) for finding in judge(*timeline, link=link).findings]


def test_a_link_that_was_never_retested_has_nothing_to_say():
    assert judge() == OpticalState()


def test_a_dirty_connector_reads_as_on_call_should_get_it():
    state = judge(retest(1, loss(42.3, 0.82, reflectance_change_db=14.2), fiber=3))
    assert describe_finding(state.findings[0]) == "fiber 3: +0.82 dB and reflection +14 dB at 42.3 m (panel PP-3)"
    assert state.findings[0].severity is Severity.CRITICAL
    assert state.budget_left_db == state.findings[0].budget_left_db == pytest.approx(0.28)


def test_a_finding_away_from_its_landmark_says_how_far():
    assert said(retest(1, loss(31, 0.3, "bend"))) == ["fiber 1: +0.30 dB at 31.0 m (12.0 m before panel PP-3)"]


@pytest.mark.parametrize("verdict", [Verdict.INCONCLUSIVE, Verdict.WRONG_FIBER])
def test_an_unusable_trace_clears_nothing(verdict):
    bad = retest(900, verdict=verdict)
    state = judge(retest(1, loss(43, 0.3)), bad)
    assert (len(state.findings), state.unusable, state.last_retest_at) == (1, (bad,), day(1))
    assert judge(bad, retest(901)).unusable == ()


def test_a_clean_retest_or_a_new_baseline_clears_a_finding():
    assert said(retest(1, loss(43, 0.11)), retest(2)) == []
    assert said(retest(1, loss(43, 0.3), current=False)) == []


def test_a_retest_without_a_baseline_is_counted():
    waiting = Retest(id=1, strand=Strand(1, Direction.AB, 850), at=day(1), comparison=None)
    assert judge(waiting) == OpticalState(awaiting_baseline=1)


class TestDirections:
    def test_both_give_one_finding_with_the_mean_loss(self):
        (finding,) = judge(retest(1, loss(43, 0.5)), retest(1.1, loss(7.2, 0.3), way="BA")).findings
        assert (finding.distance_m, finding.added_loss_db, finding.directions) == (43, 0.4, ("AB", "BA"))
        assert finding.severity is Severity.WARNING

    def test_loss_one_way_and_gain_the_other_is_no_fault(self):
        assert said(retest(1, loss(43, 0.25)), retest(1.1, way="BA", improvements=(loss(7, -0.21),))) == []

    def test_an_old_figure_is_not_averaged_with_a_new_one(self):
        (finding,) = judge(retest(1, loss(43, 0.2)), retest(90, loss(7, 0.8), way="BA")).findings
        assert (finding.added_loss_db, finding.first_seen) == (0.8, day(1))

    def test_nor_is_a_figure_from_before_a_repair(self):
        state = judge(retest(1, loss(43, 0.8)), repair(1.1, "cleaned"), retest(1.2, loss(7, 0.2), way="BA"))
        assert state.findings[0].added_loss_db == 0.2

    def test_a_clean_trace_from_the_other_end_supersedes_only_what_it_could_see(self):
        found = retest(1, loss(48, 0.4))
        assert said(found, retest(9, way="BA")) == []
        assert said(found, retest(9, way="BA", blind_m=((0, 4),)))
        assert said(found, retest(9, way="BA", detectable_db=0.35))
        assert said(found, retest(9, fiber=2))
        assert said(retest(0, way="BA"), found)
        assert said(found, retest(1, way="BA"))

    def test_a_retest_of_the_same_strand_clears_only_what_it_reached(self):
        found = retest(1, loss(0, 0.6))
        assert said(found, retest(9)) == []
        assert said(found, retest(9, blind_m=((0, 2),))) == said(found)
        assert said(found, retest(9, blind_m=((0, 2),)), retest(10)) == []
        assert len(said(retest(1, loss(43, 0.6)), retest(9, broken(20)))) == 2
        assert said(retest(1, broken(49.8)), retest(9, blind_m=((49, 50),))) == []

    def test_the_far_end_tells_apart_connectors_that_share_a_dead_zone(self):
        unsure = retest(1, loss(0, 0.4, also_at_m=(3.0,)))
        link = Link(name="L")
        assert said(unsure, link=link) == ["fiber 1: +0.40 dB at 0.0 m or 3.0 m"]
        assert said(unsure, retest(1, loss(47, 0.4), way="BA"), link=link) == ["fiber 1: +0.40 dB at 3.0 m"]

    def test_a_break_is_one_finding_and_hides_what_lies_behind_it(self):
        state = judge(
            retest(0, loss(5, 0.3), way="BA"),
            retest(9, broken(20)),
            retest(9.1, broken(30), way="BA", nm=1300, blind_m=((0, 8),)),
        )
        assert [(f.kind, f.distance_m) for f in state.findings] == [("break", 20), ("connector", 45)]
        assert state.budget_left_db is None

    def test_a_mended_break_is_cleared_from_either_end(self):
        assert said(retest(1, broken(20)), retest(2, way="BA")) == []

    def test_a_section_is_turned_round(self):
        found = retest(1, loss(10, 0.4, "section", end_m=25.0), way="BA")
        assert said(found, link=Link(name="L")) == ["fiber 1: +0.40 dB from 25.0 m to 40.0 m"]

    def test_another_group_index_at_the_far_end_is_scaled_away(self):
        near, far = retest(1, loss(100, 0.4), length_m=1000.0), retest(1, loss(909, 0.4), way="BA", length_m=1010.0)
        assert len(said(near, far)) == 1

    def test_a_trunk_compared_alone_is_turned_round_by_the_whole_link(self):
        near = retest(1, loss(20, 0.4, "bend"), length_m=40.0, trunk_m=(3.0, 43.0))
        far = retest(1, loss(30, 0.2, "bend"), way="BA", length_m=40.0, trunk_m=(7.0, 47.0))
        state = judge(near, far)
        assert [(f.distance_m, f.added_loss_db) for f in state.findings] == [(20, 0.3)]
        assert state.budget_left_db is None

    def test_without_any_length_the_distance_stays_from_end_b(self):
        assert said(retest(1, loss(7, 0.3), way="BA", length_m=None)) == ["fiber 1: +0.30 dB at 7.0 m from end B"]


class TestWavelengths:
    @pytest.mark.parametrize(("long_db", "kind"), [(0.9, "bend"), (0.28, "splice")])
    @pytest.mark.parametrize("guess", ["bend", "splice"])
    def test_two_separate_a_bend_from_a_splice(self, long_db, kind, guess):
        state = judge(retest(1, loss(20, 0.3, guess), nm=1310), retest(1, loss(20, long_db, guess), nm=1550))
        assert [(f.kind, f.wavelengths_nm) for f in state.findings] == [(kind, (1310, 1550))]
        assert state.budget_left_db == pytest.approx(1.9 - 0.8 - 0.3)

    def test_multimode_wavelengths_do_not(self):
        state = judge(retest(1, loss(20, 0.3, "bend")), retest(1, loss(20, 0.3, "bend"), nm=1300))
        assert state.findings[0].kind == "bend"

    def test_a_clean_1310_trace_does_not_clear_a_bend_that_only_1550_shows(self):
        state = judge(retest(1, loss(20, 0.25, "splice"), nm=1550), retest(9, nm=1310))
        assert [finding.kind for finding in state.findings] == ["bend"]
        assert state.budget_left_db == pytest.approx(1.1)

    def test_it_does_clear_what_it_had_shown_itself(self):
        both = retest(1, loss(20, 0.3, "bend"), nm=1310), retest(1, loss(20, 0.9, "bend"), nm=1550)
        assert said(*both, retest(9, nm=1310)) == []

    def test_and_a_dirty_connector(self):
        assert said(retest(1, loss(43, 0.5, reflectance_change_db=9.0), nm=1550), retest(9, nm=1310)) == []


class TestFibers:
    def test_one_place_on_several_is_one_finding(self):
        state = judge(*(retest(1, loss(43 + n / 10, n / 10), fiber=n) for n in (1, 2, 3, 4)))
        assert list(map(describe_finding, state.findings)) == ["fibers 1-4: +0.40 dB at 43.4 m (panel PP-3)"]
        assert "whole connector" in with_words(state.findings[0]).cause

    def test_other_places_stay_apart_worst_first(self):
        state = judge(retest(1, loss(3, 0.15), loss(3.9, 0.3)), retest(1, broken(20), fiber=2))
        assert [finding.distance_m for finding in state.findings] == [20, 3.9, 3]

    def test_over_budget_is_critical_only_on_a_lit_fiber(self):
        for fiber, severity, left_db in ((1, "critical", -0.05), (6, "watch", None)):
            state = judge(retest(1, loss(43, 0.15), fiber=fiber, baseline_loss_db=1.8))
            assert (state.findings[0].severity, state.budget_left_db) == (severity, left_db)


class TestLossReadings:
    def test_the_test_set_wins_over_the_otdr(self):
        assert judge(reading(0, 1.0, reference=True), retest(1, loss(43, 0.3))).budget_left_db == pytest.approx(0.6)

    def test_a_later_reading_is_compared_with_the_reference_and_counted_once(self):
        for on in (0.5, 2):
            state = judge(reading(0, 1.0, reference=True), retest(1, loss(43, 0.3)), reading(on, 1.3))
            assert [(c.added_loss_db, c.severity) for c in state.loss_changes] == [(0.3, "warning")]
            assert state.budget_left_db == pytest.approx(0.6)

    def test_a_change_stands_until_a_better_reading_or_a_repair_that_retests_clean(self):
        high = reading(0, 1.0, reference=True), reading(1, 1.6)
        assert judge(*high, retest(3)).loss_changes
        assert judge(*high, retest(3)).budget_left_db == pytest.approx(0.3)
        assert not judge(*high, reading(2, 1.05)).loss_changes
        assert not judge(*high, repair(2, "cleaned"), retest(3)).loss_changes

    def test_drift_that_was_accepted_into_the_baseline_still_costs_budget(self):
        accepted = retest(1, loss(43, 0.5), current=False)
        state = judge(reading(0, 0.8, reference=True), accepted, retest(2, baseline_loss_db=1.3))
        assert state.budget_left_db == pytest.approx(0.6)


class TestHistory:
    def test_a_trend_says_when_the_budget_runs_out(self):
        (finding,) = judge(*(retest(100 * n, loss(43, 0.1 * n)) for n in (1, 2, 3))).findings
        assert finding.trend_db_per_year == pytest.approx(0.365, abs=0.001)
        assert abs(finding.budget_runs_out_at - day(1100)) < timedelta(days=2)
        assert describe_trend(finding).startswith("growing by 0.36 dB a year; the budget runs out around 2029-01")

    def test_a_step_is_no_trend(self):
        timeline = retest(0), retest(90, loss(43, 0.6)), retest(180, loss(43, 0.61))
        assert judge(*timeline[:2]).findings[0].trend_db_per_year is None
        assert describe_trend(judge(*timeline).findings[0]) == "steady"

    def test_first_seen_starts_again_after_a_clean_retest(self):
        state = judge(retest(1, loss(43, 0.3)), retest(10), retest(20, loss(43, 0.3)), retest(30, loss(43, 0.3)))
        assert (state.findings[0].first_seen, state.findings[0].last_seen) == (day(20), day(30))

    def test_a_replacement_starts_only_its_own_span_anew(self):
        before = retest(0, loss(3, 0.2), loss(43, 0.2)), retest(100, loss(3, 0.3), loss(43, 0.3))
        replaced = repair(150, "cord_replaced", (0.0, 3.0))
        assert [f.distance_m for f in judge(*before, replaced).findings] == [43]
        state = judge(*before, replaced, retest(200, loss(3, 0.15), loss(43, 0.4)))
        assert [(f.first_seen, f.trend_db_per_year is None) for f in state.findings] == [
            (day(0), False),
            (day(200), True),
        ]

    def test_the_trunks_history_outlives_the_new_baseline_that_a_new_cord_brings(self):
        state = judge(
            retest(0, loss(43, 0.1), current=False, revision=1),
            retest(100, loss(3, 0.5), loss(43, 0.2), current=False, revision=1),
            repair(101, "cord_replaced", (0.0, 3.0)),
            retest(200, loss(43, 0.1), current=False, revision=2),
            retest(350, loss(3, 0.1), loss(43, 0.15), revision=3),
        )
        trunk, cord = state.findings
        assert (trunk.added_loss_db, trunk.first_seen, cord.first_seen) == (0.15, day(0), day(350))
        assert (trunk.trend_db_per_year, cord.trend_db_per_year) == (pytest.approx(0.365, abs=0.001), None)

    @pytest.mark.parametrize("action", ["cleaned", "module_replaced", "cord_replaced"])
    def test_other_repairs_leave_a_finding_for_a_retest_to_clear(self, action):
        assert said(retest(1, loss(43, 0.3)), repair(2, action))

    def cycles(self, *steps):
        return judge(
            *(retest(9 * n, *[loss(43, db)] * (db > 0), celsius=celsius) for n, (celsius, db) in enumerate(steps))
        ).findings

    def test_loss_that_comes_and_goes_with_temperature_is_a_suspected_cracked_ferrule(self):
        (finding,) = self.cycles((38, 0.4), (22, 0), (37, 0.35))
        assert finding.follows_temperature
        assert "cracked ferrule" in with_words(finding).cause

    def test_it_stays_on_watch_while_cool(self):
        (finding,) = self.cycles((38, 0.6), (22, 0), (37, 0.55), (21, 0))
        assert (finding.follows_temperature, finding.severity) == (True, Severity.WATCH)
        assert not self.cycles((22, 0), (38, 0.6), (21, 0))

    @pytest.mark.parametrize(
        "steps",
        [
            [(20, 0.15), (25, 0.3), (30, 0.45)],
            [(22, 0.4), (22.5, 0), (22, 0.4)],
            [(20, 0.4), (20, 0), (35, 0), (35, 0.4)],
            [(None, 0.4), (None, 0), (None, 0.4)],
        ],
    )
    def test_other_histories_are_not_blamed_on_temperature(self, steps):
        assert not self.cycles(*steps)[0].follows_temperature


CHANGES = st.builds(loss, st.sampled_from([0, 3, 43, 47.5]), st.sampled_from([0.1, 0.3, 0.9])) | st.builds(
    broken, st.just(20)
)
RETESTS = st.builds(
    lambda on, changes, **more: retest(on, *changes, **more),
    st.integers(0, 20),
    st.lists(CHANGES, max_size=2),
    fiber=st.integers(1, 2),
    way=st.sampled_from(["AB", "BA"]),
    nm=st.sampled_from([1310, 1550]),
    celsius=st.sampled_from([None, 20.0, 35.0]),
)


@given(st.lists(RETESTS, max_size=12), st.randoms())
def test_order_of_arrival_does_not_matter_and_the_state_can_be_stored(retests, random):
    state = judge(*retests)
    random.shuffle(retests)
    assert judge(*retests) == state
    assert msgspec.json.decode(msgspec.json.encode(state), type=OpticalState) == state


def test_a_replaced_fault_is_unproved_until_its_fiber_is_measured():
    faults = [retest(1, broken(45), fiber=fiber) for fiber in (1, 2, 3, 5)]
    replaced = (*faults, repair(2, "cord_replaced", (43, 50)))
    assert judge(*replaced).unproved_fibers == (1, 2, 3)
    assert judge(*replaced, retest(3, fiber=1, way="BA"), reading(3, 0.9, fiber=2)).unproved_fibers == (3,)
    assert judge(*replaced, retest(3, verdict=Verdict.INCONCLUSIVE), reading(1, 0.9)).unproved_fibers == (1, 2, 3)
    assert judge(*replaced, reading(3, 30), link=Link(name="no budget")).unproved_fibers == (1, 2, 3, 5)


@pytest.mark.parametrize(("passes_light", "on", "breaks"), [(True, 1, 0), (True, 30, 1), (False, 1, 1)])
def test_a_loss_that_one_end_measured_is_no_break_from_the_other(passes_light, on, breaks):
    state = judge(retest(1, loss(43, 12)), retest(on, broken(7, passes_light=passes_light), way="BA"))
    assert [finding.kind for finding in state.findings] == ["break"] * breaks + ["connector"]


@pytest.mark.parametrize(("loss_db", "state"), [(0.9, "healthy"), (2.4, "degraded")])
def test_a_loss_reading_proves_a_new_cord_only_within_the_budget(loss_db, state):
    optical = OpticalEvidence(
        baselines=(Strand(1, Direction.AB, 850),),
        retests=(retest(1, broken(45)),),
        repairs=(repair(2, "cord_replaced", (43, 50)),),
        loss_readings=(reading(3, loss_db),),
    )
    assert (
        assess(link_context(Evidence(LINK, optical), day(4), DetectorSettings(), FabricSettings(), 0.3)).state == state
    )


@pytest.mark.parametrize(
    ("imported_db", "sent_db", "added_db"),
    [((100,), (0.4,), []), ((100,), (0.4, 1.2), [0.8]), ((100,), (2.5, 0.4, 1.2), [0.8]), ((0.4, 100), (1.2,), [0.8])],
)
def test_a_failed_commissioning_reading_gives_way_as_the_reference(imported_db, sent_db, added_db):
    imported = [reading(on, db, reference=True) for on, db in enumerate(imported_db)]
    sent = [reading(on, db) for on, db in enumerate(sent_db, 5)]
    assert [change.added_loss_db for change in judge(*imported, *sent).loss_changes] == added_db
    retested = judge(*imported, *sent, retest(20))
    assert retested.budget_left_db == pytest.approx(LINK.budget_db - sent_db[-1])
