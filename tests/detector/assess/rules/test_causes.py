"""From evidence to state, cause and reasons, through the real handlers."""

from datetime import UTC

import pytest
from msgspec.structs import replace

from alerts.render.assessment import Wording
from baseline_store.maintenance.windows import open_window
from detector.model.actions import Action, ActionKind
from detector.model.assessment import Condition
from detector.model.links import End, Medium, Side, Stage
from detector.model.optics import RepairAction
from detector.model.reasons.causes import NoFreshTrace
from detector.model.reasons.gaps import RetestAwaitsBaseline
from detector.model.reasons.notes import NewGlass, StoppedAfterWork
from detector.model.reasons.symptoms import LaneUnderSiblings, LinkDrops, PortDown, RawBerRise, ReceiveErrors
from detector.model.samples import Counter
from fiberdrift.services.repairs.places import RepairReport
from fiberdrift.services.repairs.record import record_repair
from fiberdrift.simulate import cut, dirty_connector
from tests.support.fabric import HOST, LEAF, LINK, LIT, ROUTE, Fabric, at, lanes, light, log, poll, retest, verdict

DIRTY = dirty_connector(ROUTE, at_m=42.3, loss_db=0.8)
GOOD, LANE_2_BAD = (1e-9,) * 4, (1e-9, 8e-6, 1e-9, 1e-9)
INTO_HOST = (9, 10, 11, 12)


@pytest.fixture
def fabric(monitor):
    return Fabric(monitor).map(LINK, fibers=(*LIT, 6))


def reason(assessment, kind):
    (found,) = (each for each in assessment.reasons if isinstance(each, kind))
    return found


def test_drift_with_errors_on_its_lane_is_the_page(fabric):
    fabric.send(retest(-5, 11, DIRTY), *lanes({10: GOOD, 11: GOOD, 12: LANE_2_BAD, 14: LANE_2_BAD}, errors_a_minute=70))
    result = fabric.send(log(14, "port_error")).assessment()
    assert (*verdict(result), result.confidence) == ("degraded", "fiber", "high")
    wording = Wording(UTC, at(14))
    assert wording.sentences(result.reasons) == (
        "Receive lane 2 of gpu-041 has had errors since 03:12 UTC (210 physical errors); "
        "NCCL logged a port error there at 03:14 UTC.",
    )
    assert wording.advice(result.action) == "Inspect and clean PP-3."
    assert {Condition.DRIFT, Condition.ERRORS, Condition.NCCL} <= set(result.conditions)
    assert (result.since, result.last_error_at, result.errors_per_hour) == (at(12), at(14), 4200)
    assert result.drain_hosts == ("gpu-041",)
    assert not result.needs_retest


def test_drift_alone_is_an_early_warning(fabric):
    result = fabric.send(retest(0, 11, DIRTY), poll(1), poll(2)).assessment()
    assert verdict(result) == ("degraded", "fiber")
    assert Condition.ERRORS not in result.conditions
    assert result.drain_hosts == ()


@pytest.mark.parametrize("fiber", [2, 6, 10], ids=["feeds the other end", "dark", "feeds another lane"])
def test_drift_elsewhere_does_not_explain_errors(fabric, fiber):
    fabric.send(retest(0, fiber, DIRTY), *lanes({10: GOOD, 11: GOOD, 12: LANE_2_BAD}, errors_a_minute=70))
    result = fabric.assessment()
    assert verdict(result) == ("degraded", "undetermined")
    assert result.needs_retest


def test_a_break_downs_a_link_only_on_a_lit_fiber(fabric):
    assert fabric.send(retest(0, 6, cut(ROUTE, 20))).assessment().conditions == ()
    result = fabric.send(retest(1, 11, cut(ROUTE, 20))).assessment()
    assert verdict(result) == ("down", "fiber")
    assert Condition.BREAK in result.conditions


def test_errors_with_no_trace_ask_for_one(fabric):
    result = fabric.send(poll(0), poll(1, errors=500)).assessment()
    assert verdict(result) == ("degraded", "undetermined")
    assert result.needs_retest
    assert reason(result, NoFreshTrace).fibers == INTO_HOST


def test_errors_that_outlast_a_fresh_clean_trace_are_the_transceivers(fabric):
    fabric.send(poll(0), poll(1, errors=500), *(retest(30, fiber) for fiber in INTO_HOST))
    assert verdict(fabric.assessment()) == ("degraded", "undetermined")
    assert not fabric.assessment().needs_retest
    result = fabric.send(poll(31, errors=900, drops=1), poll(33, errors=990, drops=1)).assessment()
    assert verdict(result) == ("degraded", "transceiver")
    assert not result.needs_retest


@pytest.mark.parametrize(
    ("minute", "fibers"),
    [(0, INTO_HOST), (30, (1, 2, 3, 4)), (30, (11,))],
    ids=["too early", "other end", "one of four"],
)
def test_other_clean_traces_clear_no_fiber(fabric, minute, fibers):
    fabric.send(poll(1), poll(2, errors=500), *(retest(minute, fiber) for fiber in fibers))
    result = fabric.send(poll(31, errors=900), poll(33, errors=990)).assessment()
    assert verdict(result) == ("degraded", "undetermined")


def test_errors_that_stop_at_a_clean_trace_were_cleared_by_cleaning(fabric):
    fabric.send(poll(0), poll(1, errors=500), *(retest(30, fiber) for fiber in INTO_HOST))
    result = fabric.send(poll(31, errors=900, drops=1), poll(33, errors=900, drops=1)).assessment()
    assert verdict(result) == ("healthy", None)
    assert reason(result, StoppedAfterWork).was_retest
    assert result.last_error_at == at(31)


def test_a_retests_drop_does_not_excuse_an_hour_of_errors(fabric):
    fabric.send(poll(0), poll(10, errors=500), *(retest(30, fiber) for fiber in INTO_HOST))
    result = fabric.send(poll(70, errors=5000, drops=2)).assessment()
    assert (*verdict(result), result.conditions) == ("degraded", "transceiver", (Condition.ERRORS,))
    assert fabric.send(poll(80, errors=5000, drops=2)).assessment().state == "healthy"


def test_errors_go_on_across_samples_that_are_hours_apart(fabric):
    fabric.send(poll(0), poll(200, errors=500), *(retest(300, fiber) for fiber in INTO_HOST))
    result = fabric.send(poll(400, errors=1000), poll(600, errors=1700)).assessment()
    assert verdict(result) == ("degraded", "transceiver")
    errors = reason(result, ReceiveErrors)
    assert (f"{errors.since:%H:%M}", errors.errors, f"{errors.counted_from:%H:%M}") == ("06:20", 700, "09:40")


@pytest.mark.parametrize(
    ("after", "stuck_port"),
    [
        ({"errors": None, "drops": None, "rx_dbm": (-1.0,) * 4}, None),
        ({"errors": None, "drops": None, "counters": {Counter.TRANSPORT_ERRORS: 0}}, None),
        ({"errors": 65535, "stuck": (Counter.SYMBOL_ERRORS,)}, "gpu-041:mlx5_2"),
    ],
    ids=["light levels alone", "N/A", "stuck"],
)
def test_a_sample_that_cannot_show_errors_does_not_clear_them(fabric, after, stuck_port):
    fabric.send(poll(0), poll(1, errors=65535), *(retest(30, fiber) for fiber in INTO_HOST))
    result = fabric.send(poll(35, **after), poll(40, **after)).assessment()
    wait = Action(ActionKind.CLEAR_COUNTERS_AND_WAIT, stuck_port) if stuck_port else Action(ActionKind.AWAIT_SAMPLES)
    assert (*verdict(result), result.action) == ("degraded", "undetermined", wait)


def test_light_lost_between_steady_lasers_is_the_fibers(fabric):
    fabric.send(light(0), light(0, LEAF), light(5, rx=(-1, -3.1, -1, -1)))
    assert verdict(fabric.assessment()) == ("watch", "undetermined")
    result = fabric.send(light(5.5, LEAF)).assessment()
    assert verdict(result) == ("watch", "fiber")
    assert result.light_loss_db == 2.1
    assert result.drain_hosts == ("gpu-041",)
    assert reason(result, NoFreshTrace).fibers == (11,)
    assert "gpu-041:mlx5_2, PP-1 (3.0 m), PP-3 (42.3 m) and leaf-08:1/23" in Wording(UTC).advice(result.action)


def test_light_that_falls_with_its_laser_is_the_transceivers(fabric):
    fabric.send(retest(0, 11, DIRTY), light(0), light(0, LEAF))
    result = fabric.send(light(5, rx=(-1, -4, -1, -1), errors=90), light(5, LEAF, tx=(1, -2, 1, 1))).assessment()
    assert verdict(result) == ("degraded", "transceiver")
    assert result.action == Action(
        ActionKind.REPLACE_MODULE, "leaf-08:1/23", "gpu-041:mlx5_2", drain_hosts=("gpu-041",)
    )
    assert result.light_loss_db == 0


def test_a_new_far_module_is_no_loss(fabric):
    fabric.send(light(0), light(0, LEAF), light(10, LEAF, tx=(2, 2, 2, 2), serial="M2"))
    fabric.send(light(12, rx=(-3, -3, -3, -3)), light(12, LEAF, tx=(2, 2, 2, 2), serial="M2"))
    assert verdict(fabric.assessment()) == ("healthy", None)
    fabric.send(light(20, rx=(-4.5, -3, -3, -3)), light(20, LEAF, tx=(2, 2, 2, 2), serial="M2"))
    assert (fabric.assessment().cause, fabric.assessment().light_loss_db) == ("fiber", 1.5)


def test_a_new_module_is_checked_against_its_sibling_lanes(fabric):
    fabric.send(light(0), light(0, LEAF), light(10, rx=(-2, -2, -5, -2), serial="M2"), light(10, LEAF))
    result = fabric.assessment()
    assert verdict(result) == ("watch", "fiber")
    assert LaneUnderSiblings("gpu-041", (3,), pytest.approx(3.0, abs=0.05)) in result.reasons


def test_a_new_module_is_checked_against_the_earlier_ber(fabric):
    polls = lanes({0: (1e-9, 2e-8, 1e-9, 1e-9), 2: GOOD, 4: (3e-8, 1e-9, 1e-9, 1e-9), 6: (9e-7, 1e-9, 1e-9, 1e-9)})
    serials = ("M1", "M1", "M2", "M2")
    polls = [replace(p, ports=(replace(p.ports[0], module_serial=s),)) for p, s in zip(polls, serials, strict=True)]
    assert verdict(fabric.send(*polls[:3]).assessment()) == ("healthy", None)
    rise = reason(fabric.send(polls[3]).assessment(), RawBerRise)
    assert (f"{rise.reference_ber:.0e}", rise.reference_predates_swap) == ("2e-08", True)


def test_a_new_modules_lanes_get_their_own_history(fabric):
    old, new, risen = (3e-7, 1e-9, 1e-9, 1e-9), (1e-9, 2e-7, 1e-9, 1e-9), (1e-9, 2e-7, 5e-7, 1e-9)
    polls = lanes({0: old, 2: old, 4: new, 6: new, 8: risen})
    serials = ("M1", "M1", "M2", "M2", "M2")
    polls = [replace(p, ports=(replace(p.ports[0], module_serial=s),)) for p, s in zip(polls, serials, strict=True)]
    assert verdict(fabric.send(*polls[:4]).assessment()) == ("healthy", None)
    rise = fabric.send(polls[4]).assessment().reasons[0]
    assert (rise.device, rise.lanes, f"{rise.raw_ber:.0e}") == ("gpu-041", (3,), "5e-07")
    assert (f"{rise.reference_ber:.0e}", rise.reference_predates_swap) == ("1e-09", False)


def test_the_reference_is_taken_when_burn_in_ends(monitor):
    fabric = Fabric(monitor).map(replace(LINK, stage=Stage.BURN_IN))
    fabric.send(light(0, rx=(-4, -1, -1, -1)), light(0, LEAF), light(5), light(5, LEAF), light(6))
    fabric.map(LINK, fibers=())
    assert fabric.assessment().light_loss_db == 0
    assert fabric.send(light(9, rx=(-2.5, -1, -1, -1)), light(9, LEAF)).assessment().light_loss_db == 1.5


def test_a_port_must_stay_down_to_be_down(fabric):
    fabric.send(poll(0), poll(1, up=False, drops=1))
    assert fabric.assessment().state == "watch"
    result = fabric.assessment(minute=3)
    assert verdict(result) == ("down", "undetermined")
    assert Condition.PORT_DOWN in result.conditions
    assert reason(result, NoFreshTrace)
    assert (result.action.kind, result.action.drain_hosts) == (ActionKind.CLEAN_ALL_CONNECTORS, ("gpu-041",))
    assert fabric.send(poll(4, drops=1)).assessment().state == "healthy"


def test_a_port_that_was_never_up_pages_nobody(fabric):
    result = fabric.send(poll(0, up=False), poll(5, up=False)).assessment()
    assert (result.state, result.conditions, result.needs_retest) == ("down", (), False)


def test_a_port_that_was_found_down_pages_if_it_once_worked(fabric):
    result = fabric.send(poll(0, up=False, drops=1), poll(5, up=False, drops=1)).assessment()
    assert (result.state, result.conditions, result.needs_retest) == ("down", (Condition.PORT_DOWN,), True)
    assert not reason(result, PortDown).was_up


def test_light_that_is_sent_and_does_not_arrive_is_the_fibers(fabric):
    fabric.send(light(0), light(0, LEAF), light(1, rx=(-40,) * 4, up=False), light(1, LEAF, up=False))
    assert verdict(fabric.assessment(minute=4)) == ("down", "fiber")


def test_both_ends_count_one_drop_once(fabric):
    fabric.send(
        poll(0), poll(0, LEAF), poll(1, drops=1), poll(1, LEAF, drops=1), log(1, "link_down"), log(1, "link_up")
    )
    assert fabric.assessment().state == "healthy"
    result = fabric.send(poll(2, drops=3)).assessment()
    assert (result.state, result.conditions) == ("degraded", (Condition.FLAPPING,))
    assert LinkDrops(3, at(0)) in result.reasons


def test_kernel_lines_alone_show_flapping_until_they_age(fabric):
    fabric.send(
        *(log(minute + half, kind) for minute in (1, 2, 3) for half, kind in ((0, "link_down"), (0.1, "link_up")))
    )
    assert fabric.assessment().conditions == (Condition.FLAPPING,)
    assert fabric.assessment(minute=130).state == "degraded"
    assert fabric.assessment(minute=24 * 60 + 2).state == "healthy"


def test_congestion_leaves_a_link_healthy(fabric):
    busy = {
        Counter.XMIT_WAIT: 2**32 - 1,
        Counter.XMIT_DISCARDS: 900,
        Counter.RCV_ERRORS: 40,
        Counter.BUFFER_OVERRUNS: 40,
    }
    fabric.send(poll(0, counters=dict.fromkeys(busy, 0)), poll(1, counters=busy, stuck=(Counter.XMIT_WAIT,)))
    assert verdict(fabric.send(log(1, "retry_exceeded")).assessment()) == ("healthy", None)


def test_nccl_lines_alone_are_only_watched_and_age(fabric):
    result = fabric.send(*(log(minute, "port_error") for minute in range(9))).assessment()
    assert (result.state, result.conditions, result.needs_retest) == ("watch", (Condition.NCCL,), False)
    assert fabric.assessment(minute=134).state == "healthy"


@pytest.mark.parametrize(("minute", "supports"), [(-20, False), (2, True), (6.4, True), (30, False)])
def test_a_log_line_supports_only_errors_of_its_own_time(fabric, minute, supports):
    fabric.send(poll(0), poll(1, errors=500), log(minute, "retry_exceeded"))
    line = reason(fabric.assessment(), ReceiveErrors).job_log
    assert bool(line and line.is_at_receiver and not line.is_port_error) is supports


def test_a_logged_reboot_is_no_fault(fabric):
    fabric.send(poll(0, LEAF), log(1, "shutdown"), poll(2, LEAF, errors=60, drops=1, up=False))
    assert (fabric.assessment(minute=9).state, fabric.assessment().conditions) == ("unknown", ())
    fabric.send(log(10, "boot"), poll(11, LEAF, errors=99, drops=3))
    assert verdict(fabric.assessment()) == ("healthy", None)


def host_with_four_links(monitor, trunk):
    ends = [(End("gpu-041", f"mlx5_{n}", is_host=True), End(f"leaf-{n}", "1")) for n in range(4)]
    links = [replace(LINK, name=f"L{n}", a=a, b=b, trunk=trunk) for n, (a, b) in enumerate(ends)]
    return Fabric(monitor).map(*links), [(f"leaf-{n}", "1") for n in range(4)]


def test_a_host_that_takes_all_its_links_with_it_is_off(monitor):
    fabric, leaves = host_with_four_links(monitor, "T1")
    fabric.send(poll(0, ("gpu-041", "mlx5_0")), *(poll(0, leaf) for leaf in leaves))
    fabric.send(*(poll(minute, leaf, drops=1, up=False) for minute in (1, 5) for leaf in leaves))
    assert fabric.assessment().state == "unknown"
    result = fabric.send(*(poll(25, leaf, drops=1, up=False) for leaf in leaves)).assessment()
    assert verdict(result) == ("down", "not_optical")
    assert (result.conditions[0], result.silent_devices) == (Condition.PORT_DOWN, ("gpu-041",))


def test_a_host_that_sees_all_its_links_go_has_lost_its_trunk(monitor):
    fabric, leaves = host_with_four_links(monitor, "T1")
    ends = [*leaves, *(("gpu-041", f"mlx5_{n}") for n in range(4))]
    fabric.send(*(poll(0, end) for end in ends), *(poll(m, end, drops=1, up=False) for m in (1, 5) for end in ends))
    assert Condition.PORT_DOWN in fabric.assessment().conditions


@pytest.mark.parametrize(("is_back", "state"), [(True, "healthy"), (False, "down")])
def test_unplugging_in_a_window_is_no_flap_but_staying_down_is_down(fabric, is_back, state):
    with fabric.monitor.batch() as batch:
        open_window(batch.connection, [1], at(5), at(60), "night-shift", "re-test")
    fabric.send(poll(4), poll(10, drops=4, errors=80), poll(20, drops=9, errors=200, up=False))
    assert verdict(fabric.assessment(minute=30)) == ("unknown", None)
    assert fabric.send(poll(55, drops=9, errors=200, up=is_back)).assessment(minute=61).state == state


@pytest.mark.parametrize(("medium", "cause"), [(Medium.COPPER, "not_optical"), (Medium.AOC, "transceiver")])
def test_a_cable_with_no_fiber_needs_no_baseline_and_no_retest(monitor, medium, cause):
    fabric = Fabric(monitor).map(replace(LINK, medium=medium, fiber_type=None), fibers=())
    assert fabric.send(poll(0)).assessment().state == "healthy"
    result = fabric.send(poll(1, errors=500)).assessment()
    assert (result.cause, result.needs_retest) == (cause, False)


def test_a_retired_link_goes_quiet(fabric):
    fabric.send(retest(0, 11, DIRTY), poll(0), poll(1, errors=500)).map(replace(LINK, stage=Stage.RETIRED), fibers=())
    result = fabric.assessment(minute=60)
    assert (result.conditions, result.cause, result.look_again_at) == ((), None, None)


def test_a_retest_with_no_baseline_says_that_it_waits(monitor):
    result = Fabric(monitor).send(retest(0, 3)).assessment()
    assert result.state == "unknown"
    assert result.reasons == (RetestAwaitsBaseline((3,)),)


def test_a_time_gains_its_date_as_it_ages_with_no_new_assessment(fabric):
    fabric.send(poll(0, HOST), poll(1, errors=500))
    result = fabric.assessment()
    assert result.look_again_at is None
    assert "since 03:01 UTC" in Wording(UTC, at(2)).sentence(result.reasons[0])
    assert "since 2026-03-02 03:01 UTC" in Wording(UTC, at(24 * 60)).sentence(result.reasons[0])


def test_the_errors_of_one_training_are_no_fault(fabric):
    assert fabric.send(poll(0), poll(1, errors=12, drops=1)).assessment().state == "healthy"
    assert fabric.send(poll(2, errors=24, drops=1)).assessment().state == "degraded"


def test_a_small_loss_on_the_lane_that_has_the_errors_points_at_the_fiber(fabric):
    polls = lanes({0: GOOD, 40: GOOD, 42: LANE_2_BAD}, errors_a_minute=70)
    levels = [(-1.0,) * 4, (-1.0,) * 4, (-1.0, -1.7, -1.0, -1.0)]
    polls = [replace(p, ports=(replace(p.ports[0], rx_dbm=rx),)) for p, rx in zip(polls, levels, strict=True)]
    result = fabric.send(light(0, LEAF), *polls, light(42, LEAF)).assessment()
    assert (*verdict(result), result.confidence) == ("degraded", "fiber", "low")
    assert reason(result, NoFreshTrace).lane_loss_db == pytest.approx(0.7, abs=0.05)


def test_a_trace_of_new_glass_is_offered_as_the_baseline(monitor):
    fabric = Fabric(monitor).map(LINK)
    record_repair(
        monitor, fabric.link(), RepairReport(RepairAction.CORD_REPLACED, at=at(0), by="night-shift", end=Side.B)
    )
    result = fabric.send(retest(5, 11, ROUTE.with_segment_replaced(2, 7))).assessment()
    assert reason(result, NewGlass).fibers == (11,)
    assert result.last_repair_at == at(0)


def test_the_advice_names_a_finding_on_the_fibers_of_the_other_direction(monitor):
    fabric = Fabric(monitor).map(LINK, fibers=(1,))
    fabric.send(retest(0, 1, dirty_connector(ROUTE, 42.3, 0.9)), poll(1), poll(6, errors=900))
    found = fabric.assessment()
    assert verdict(found) == ("degraded", "undetermined")
    assert Wording(monitor.settings.zone).advice(found.action).endswith("open finding: inspect and clean PP-3.")


def test_one_reading_of_a_low_lifetime_ber_does_not_hide_a_measured_rise(fabric):
    polled = lanes({0: GOOD, 10: GOOD, 20: LANE_2_BAD, 30: LANE_2_BAD})
    assert fabric.send(*(replace(each, source="ufm") for each in polled)).assessment().state == "watch"
    assert fabric.send(*lanes({31: GOOD})).assessment().state == "watch"
