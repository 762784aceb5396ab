"""What one reading shows of a link that has no baseline and no history."""

import pytest
from msgspec.structs import replace

from alerts.incidents.trouble import FAILURE_MODES
from alerts.render.assessment import Wording
from detector.model.assessment import Condition
from detector.model.links import Medium
from detector.model.samples import ModuleLimits, PowerUnit
from detector.ports.fec import spare_symbols, uncorrectable_ratio
from tests.support.clock import START
from tests.support.fabric import HOST, LEAF, LINK, Fabric, light, poll, verdict

SR4 = replace(LINK, application="400GBASE-SR4", budget_db=1.9)
SR2 = replace(LINK, application="200GBASE-SR2", lit_fibers=(1, 2, 11, 12))
UNPLANNED = replace(LINK, lit_fibers=())
LIMITS = ModuleLimits(rx_low_dbm=-8, rx_high_dbm=4, tx_low_dbm=-6, tx_high_dbm=4, bias_low_ma=6, bias_high_ma=10)
DARK = (-40, -40, -40, -40)
DAY_S = 86_400
WORDING = Wording(START.tzinfo)


def first_sweep(monitor, near, far=None, link=SR4):
    fabric = Fabric(monitor).map(link, fibers=())
    for end, fields in ((HOST, near), (LEAF, far)):
        if fields is not None:
            fabric.send(light(0, end, **{"limits": LIMITS} | fields))
    return fabric


def opens(assessment):
    return [FAILURE_MODES[each].urgency for each in assessment.conditions if each in FAILURE_MODES]


@pytest.mark.parametrize(
    ("message", "state"),
    [
        (poll(0), "healthy"),
        (light(0, errors=None, drops=None), "healthy"),
        (poll(0, errors=None, drops=None), "unknown"),
        (poll(0, errors=900), "unknown"),
    ],
)
def test_a_link_without_a_baseline_is_healthy_only_on_evidence(monitor, message, state):
    result = Fabric(monitor).map(SR4, fibers=()).send(message).assessment()
    assert (result.state, result.conditions) == (state, (Condition.NO_BASELINE,))
    assert (result.action is None) is (state == "healthy")


@pytest.mark.parametrize("medium", [Medium.COPPER, Medium.AOC])
def test_a_link_with_no_fiber_is_healthy_only_once_it_is_polled(monitor, medium):
    fabric = Fabric(monitor).map(replace(SR4, medium=medium), fibers=())
    assert fabric.assessment().state == "unknown"
    assert fabric.send(poll(0)).assessment().state == "healthy"


def test_old_errors_that_do_not_go_on_are_healthy(monitor):
    fabric = Fabric(monitor).map(SR4, fibers=()).send(poll(0, errors=900), poll(1, errors=900))
    assert fabric.assessment().state == "healthy"


@pytest.mark.parametrize(
    ("near", "far", "link"),
    [
        ({"rx": (0.4, -2.3, -0.2, 0.9)}, {}, SR4),
        ({"rx": (-4.5, -4.4, -4.6, -4.2)}, {}, SR4),
        ({"module_c": 71}, None, SR4),
        ({"bias_ma": (0, 0, 0, 0)}, None, SR4),
        ({"drops": 140, "counters_age_s": 400 * DAY_S}, None, SR4),
        ({"drops": 8, "counters_age_s": 3600}, None, SR4),
        ({"drops": 140}, None, SR4),
        ({"advice": "Negotiation failure"}, None, SR4),
        ({"rx": (-9, 1, 1, 1), "power_unit": PowerUnit.ASSUMED_MW}, None, SR4),
        ({"rx": (1, 1, -40, -40), "tx": (1, 1, -40, -40), "width_lanes": 2, "rate_gbps": 200}, None, SR2),
        ({"rx": (-40, -40, 1, 1), "bias_ma": (0, 0, 8, 8), "width_lanes": 2, "rate_gbps": 200}, {}, UNPLANNED),
        ({"rx": (1, 1, 1, 1, *DARK), "tx": (1, 1, 1, 1, *DARK)}, None, SR4),
        ({"rx": DARK, "tx": DARK}, None, replace(SR4, medium=Medium.COPPER)),
        ({"rx": DARK, "tx": DARK}, None, SR4),
    ],
)
def test_look_alikes_are_healthy(monitor, near, far, link):
    assert first_sweep(monitor, near, far, link).assessment().state == "healthy"


@pytest.mark.parametrize(
    ("near", "far", "state", "cause", "words"),
    [
        ({"rx": (-1, -9.5, -1, -1)}, None, "degraded", "undetermined", "is -9.5 dBm, with the module's low alarm"),
        ({"rx": (-1, -9.5, -1, -1)}, {}, "degraded", "fiber", "Receive power on lane 2 of gpu-041:mlx5_2"),
        ({"rx": (-1, -9, -1, -1)}, {"tx": (1, -7, 1, 1)}, "degraded", "transceiver", "Transmit power on lane 2"),
        ({"rx": (4.5, 4.6, 4.4, 4.5)}, None, "degraded", "undetermined", "high alarm at 4 dBm"),
        ({"bias_ma": (8, 8, 10.4, 8)}, None, "degraded", "transceiver", "Laser bias on lane 3"),
        ({"rx": (-1, -1, -40, -1)}, {}, "degraded", "fiber", "No light reaches receive lane 3"),
        ({"width_lanes": 2, "rate_gbps": 200}, None, "degraded", "undetermined", "plans 400 Gb/s on 4 lanes"),
        ({"width_lanes": 4, "rate_gbps": 200}, None, "degraded", "undetermined", "runs at 200 Gb/s"),
        ({"advice": "Bad signal integrity"}, None, "degraded", "undetermined", "Bad signal integrity"),
        ({"rx": (0, 0, 0, -4.2)}, None, "watch", "undetermined", "4.2 dB under the other lanes"),
        ({"rx": (0, 0, 0, -4.2)}, {}, "watch", "fiber", "4.2 dB under the other lanes"),
        ({"rx": (0, 0, 0, -4.2)}, {"tx": (1, 1, 1, -3)}, "watch", "transceiver", "Transmit power on lane 4"),
        ({"rx": (-6, -6, -6.5, -6)}, {}, "watch", "fiber", "7.5 dB is lost"),
        ({"drops": 140, "counters_age_s": 7 * DAY_S}, None, "watch", "undetermined", "140 drops"),
    ],
)
def test_a_fault_in_the_first_reading_is_a_ticket_at_most(monitor, near, far, state, cause, words):
    result = first_sweep(monitor, near, far).assessment()
    assert verdict(result) == (state, cause)
    assert words in WORDING.sentence(result.reasons[0])
    assert WORDING.advice(result.action)
    assert opens(result) == (["ticket"] if state == "degraded" else [])


@pytest.mark.parametrize(
    ("near", "far", "cause"),
    [
        ({"rx": DARK}, {}, "fiber"),
        ({"rx": DARK}, {"tx": DARK}, "transceiver"),
        ({"rx": DARK}, None, "undetermined"),
        ({"rx": DARK, "tx": DARK}, {"rx": DARK, "tx": DARK}, "undetermined"),
    ],
)
def test_a_link_that_was_never_lit_is_down_and_quiet(monitor, near, far, cause):
    result = first_sweep(monitor, near | {"up": None}, far if far is None else far | {"up": None}).assessment(minute=5)
    assert (*verdict(result), opens(result)) == ("down", cause, [])


def test_a_weak_lane_explains_the_errors_that_follow(monitor):
    weak = {"rx": (0, 0, 0, -5)}
    result = first_sweep(monitor, weak, {}).send(light(5, errors=500, **weak)).assessment()
    assert (*verdict(result), opens(result)) == ("degraded", "fiber", ["page"])


@pytest.mark.parametrize(
    "fault", [{"rx": (0, 0, 0, -5)}, {"bias_ma": (8, 8, 11, 8)}, {"advice": "Bad signal integrity"}, {"rate_gbps": 200}]
)
def test_only_a_good_reading_ends_a_fault(monitor, fault):
    fabric = first_sweep(monitor, fault).send(poll(4))
    assert fabric.assessment().state != "healthy"
    assert fabric.send(light(5, limits=LIMITS, bias_ma=(8, 8, 8, 8), rate_gbps=400)).assessment().state == "healthy"


def test_old_drops_count_until_a_quiet_week_has_been_seen(monitor):
    fabric = first_sweep(monitor, {"drops": 140, "counters_age_s": DAY_S})
    states = [
        fabric.send(light(days * 1440, drops=140, counters_age_s=(days + 1) * DAY_S)).assessment().state
        for days in (6, 8)
    ]
    assert states == ["watch", "healthy"]


def test_each_end_has_its_fec_margin(monitor):
    bins = (10**12, 10**9, 10**6, 10**3, *[0] * 12)
    (margin,) = first_sweep(monitor, {"fec_bins": bins}, {"fec_bins": bins[:5]}).assessment().fec_margins
    assert (margin.port, margin.spare_symbols, margin.uncorrectable_ratio) == ("gpu-041:mlx5_2", 12, 1e-48)
    assert "had 3 of the 15 symbol errors" in WORDING.fec_margin(margin)


@pytest.mark.parametrize(
    ("bins", "spare"), [((9, 0, 0, 0), 7), ((9, 5, 0, 0), 6), ((9, 5, 6, 7), 4), ((0, 5, 1, 0), 5), ((0,) * 4, None)]
)
def test_bins_that_support_no_line_give_no_ratio(bins, spare):
    whole = (*bins, 0, 0, 0, 0)
    assert (spare_symbols(whole), uncorrectable_ratio(whole)) == (spare, None)


@pytest.mark.parametrize(
    ("bers", "state"),
    [
        ([3e-5], "degraded"),
        ([3e-5] * 4, "degraded"),
        ([6e-6] * 4, "watch"),
        ([1e-6] * 4, "healthy"),
        ([0.5] * 4, "healthy"),
        ([1e-9, 1e-9, 1e-9, 3e-5], "healthy"),
        ([1e-9, 1e-9, 1e-9, 3e-5, 3e-5], "degraded"),
        ([3e-5, 3e-5, 9e-6], "degraded"),
        ([3e-5, 3e-5, 3e-5, 1e-9], "healthy"),
    ],
)
def test_a_stated_ber_is_held_to_the_limits_and_never_pages(monitor, bers, state):
    polls = (light(minute, raw_ber=ber) for minute, ber in enumerate(bers))
    result = Fabric(monitor).map(SR4, fibers=()).send(*polls).assessment()
    assert result.state == state
    assert opens(result) == (["ticket"] if state == "degraded" else [])
