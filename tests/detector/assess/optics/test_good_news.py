"""A fiber is called sound only by a trace that could have shown the fault."""

import pytest
from msgspec.structs import replace
from pytest import approx

from detector.model.findings import Verdict
from detector.model.links import Side
from detector.model.optics import RepairAction
from detector.model.reasons.gaps import NoReceiveCord
from detector.otdr import compare
from fiberdrift.services.baselines.accept import accept_retests
from fiberdrift.services.baselines.importing import import_baselines
from fiberdrift.services.repairs.places import RepairReport
from fiberdrift.services.repairs.record import record_repair
from fiberdrift.simulate import OM4, Otdr, dirty_connector, make_route, shoot_sor
from fiberdrift.simulate.labelled import random_pair
from ingest.files.archives import InputFile
from tests.support.fabric import LEAF, LINK, LIT, ROUTE, Fabric, light, poll, retest

FED_TO_A = (9, 10, 11, 12)
PLANNED = replace(LINK, length_m=47.3, budget_db=1.9)
NO_CORD = Otdr(receive_m=0)


def places(assessment):
    return [each.distance_m for each in assessment.optics.findings]


def shot(minute, fiber, route=ROUTE, otdr=None):
    options = {"otdr": otdr} if otdr else {}
    return replace(retest(minute, fiber), data=shoot_sor(route, seed=5000 + 100 * minute + fiber, **options))


def errors_go_on(fabric, traces, between=lambda: None):
    fabric.send(poll(0), poll(5, errors=900), *traces)
    between()
    return fabric.send(poll(20, errors=2000), poll(25, errors=3000)).assessment()


@pytest.mark.parametrize("imported", [False, True])
@pytest.mark.parametrize(("loss_db", "cause", "found"), [(2.3, "fiber", [42.3]), (0.0, "transceiver", [])])
def test_a_first_trace_blames_or_clears_the_fiber_by_the_limits(monitor, imported, loss_db, cause, found):
    fabric = Fabric(monitor).map(PLANNED, fibers=())
    traces = [retest(10, n, dirty_connector(ROUTE, 42.3, loss_db * (n == 11), 0)) for n in LIT]
    files = [InputFile(each.file_name, each.data) for each in traces]
    assessment = errors_go_on(fabric, traces, lambda: imported and import_baselines(monitor, files))
    assert (assessment.cause, places(assessment)) == (cause, approx(found, abs=0.5))


def test_a_first_trace_with_no_receive_cord_clears_nothing(monitor):
    fabric = Fabric(monitor).map(PLANNED, fibers=())
    assert errors_go_on(fabric, [shot(10, n, otdr=NO_CORD) for n in LIT]).cause == "undetermined"


def test_no_change_from_a_failing_baseline_is_not_clean(monitor):
    fabric, filthy = Fabric(monitor).map(PLANNED, fibers=(9, 10, 12)), dirty_connector(ROUTE, 42.3, 2.3)
    import_baselines(monitor, [InputFile("L1-Fiber11.sor", shoot_sor(filthy, seed=77))])
    assessment = errors_go_on(fabric, [retest(10, n, filthy if n == 11 else ROUTE) for n in FED_TO_A])
    assert (assessment.cause, places(assessment)) == ("fiber", approx([42.3], abs=0.5))


@pytest.mark.parametrize("seed", [910010, 910066, 910153])
def test_a_dark_last_connector_is_not_ok(seed):
    pair = random_pair(seed, "dirty", "same", 20)
    result = compare(pair.baseline, pair.retest)
    assert (result.verdict, result.unmeasured_end_m) == (Verdict.INCONCLUSIVE, approx(pair.route.length_m, abs=0.5))


def test_a_sound_link_with_flat_connectors_stays_healthy_with_no_receive_cord(monitor):
    assessment = Fabric(monitor).map(PLANNED).send(shot(1, 11, otdr=NO_CORD)).assessment()
    assert (assessment.state, assessment.needs_retest) == ("healthy", False)
    assert isinstance(assessment.reasons[0], NoReceiveCord)


class TestWithNoReceiveCordShowing:
    """With angled connectors, an open end reflects much as a mated one does."""

    route = make_route([3, 39.3, 5], OM4, "APC", seed=1)

    @pytest.fixture
    def fabric(self, monitor):
        fabric = Fabric(monitor).map(PLANNED, fibers=())
        import_baselines(monitor, [InputFile(f"L1-Fiber{n}.sor", shoot_sor(self.route, seed=n)) for n in FED_TO_A])
        return fabric

    def open_ended(self, minute, fiber=11, route=None):
        return shot(minute, fiber, route or self.route, NO_CORD)

    def test_the_trace_alone_does_not_show_that_light_passes(self, fabric):
        assessment = fabric.send(self.open_ended(1)).assessment()
        assert (assessment.state, assessment.needs_retest, places(assessment)) == ("unknown", True, [])

    def test_errors_are_not_put_on_the_module(self, fabric):
        assessment = errors_go_on(fabric, [self.open_ended(10, n) for n in FED_TO_A])
        assert (assessment.cause, assessment.needs_retest) == ("undetermined", True)

    @pytest.mark.parametrize("loss_db", [0.6, 5, 10])
    def test_a_finding_there_stands_and_one_elsewhere_goes(self, fabric, loss_db):
        fabric.send(retest(1, 11, dirty_connector(dirty_connector(self.route, 3, 0.5), 47.3, loss_db)))
        assert places(fabric.send(self.open_ended(5)).assessment()) == approx([47.3], abs=0.5)
        assert places(fabric.send(retest(9, 11, self.route)).assessment()) == []

    @pytest.mark.parametrize("loss_db", [0.6, 0], ids=["after a fault", "as a precaution"])
    def test_it_proves_no_new_far_cord(self, fabric, monitor, loss_db):
        fabric.send(retest(1, 11, dirty_connector(self.route, 47.3, loss_db, 0)), poll(2))
        record_repair(monitor, fabric.link(), RepairReport(RepairAction.CORD_REPLACED, end=Side.B))
        renewed = self.route.with_segment_replaced(2, 7)
        assert "unproved_repair" in fabric.send(self.open_ended(5, route=renewed)).assessment().conditions
        accept_retests(monitor, [fabric.link()], by="day-shift", reason="new cord")
        assert "unproved_repair" in fabric.assessment().conditions
        assert fabric.send(retest(9, 11, renewed)).assessment().state == "healthy"

    @pytest.mark.parametrize(
        ("before_dbm", "after_dbm", "cause", "found"),
        [(-1, -1, "transceiver", []), (-1, -10, "fiber", [47.3]), (-10, -10, "fiber", [])],
        ids=["steady", "lost", "dim from the start"],
    )
    def test_the_light_settles_it(self, fabric, before_dbm, after_dbm, cause, found):
        def both_ends(minute, dbm, errors=0):
            return light(minute, rx=(-1, dbm, -1, -1), errors=errors), light(minute, LEAF)

        for minute in range(0, 60, 5):
            fabric.send(*both_ends(minute, before_dbm))
        fabric.send(*both_ends(60, after_dbm, 900), *(self.open_ended(62, n) for n in FED_TO_A))
        for minute in (70, 75, 80):
            fabric.send(*both_ends(minute, after_dbm, 100 * minute))
        assessment = fabric.assessment()
        assert (assessment.cause, places(assessment)) == (cause, approx(found, abs=0.5))
