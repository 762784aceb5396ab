"""Whether a link is up, at what rate, how often it drops, and what its training leaves in the counters."""

import pytest
from msgspec.structs import replace

from baseline_store.samples.port_names import renew_references
from detector.model.assessment import Condition
from detector.model.links import Stage
from detector.model.samples import Counter
from fiberdrift.services.plant.cable_map import import_links
from tests.support.fabric import HOST, LEAF, LINK, Fabric, at, light, log, poll
from tests.support.inputs import read

HOUR, DAY = 60, 24 * 60


@pytest.fixture
def fabric(monitor):
    return Fabric(monitor).map(LINK)


def stateless(minute, bits=1000, **fields):
    return poll(minute, source="ethtool", up=None, counters={Counter.LINE_BITS: bits}, **fields)


def test_neither_polls_with_no_state_nor_time_end_a_logged_outage(fabric):
    fabric.send(stateless(0), log(1, "link_down"), stateless(5, bits=2000, drops=1))
    assert fabric.assessment().state == "down"
    assert fabric.send(stateless(300, bits=2000, drops=1)).assessment().state == "down"


def test_a_state_from_before_the_log_line_is_not_renewed_by_polls_without_one(fabric):
    fabric.send(poll(0, source="ethtool"), log(1, "link_down"), stateless(5))
    assert fabric.assessment().state == "down"


@pytest.mark.parametrize(
    "evidence",
    [log(6, "link_up"), poll(6, LEAF), stateless(6, bits=3000)],
    ids=["a log line", "the far end's state", "bits received"],
)
def test_evidence_that_the_link_is_up_ends_a_logged_outage(fabric, evidence):
    fabric.send(poll(0, LEAF), stateless(0), log(1, "link_down"), stateless(5))
    assert fabric.assessment().state == "down"
    assert fabric.send(evidence).assessment().state == "healthy"


def test_a_polled_outage_outlasts_polls_with_no_state_until_bits_arrive(fabric):
    fabric.send(poll(0, source="ethtool"), poll(1, source="ethtool", up=False), stateless(4), stateless(5))
    assert fabric.assessment().state == "down"
    assert fabric.send(stateless(6, bits=2000)).assessment().state == "healthy"


def _mlxlink(speed, width):
    return f"# mlxlink -d mlx5_2\nOperational Info\nState : Active\nSpeed : {speed}\nWidth : {width}\n"


def _node_exporter(gbps):
    series = 'node_infiniband_{}{{device="mlx5_2",port="1"}} {}\n'.format
    return series("state_id", 4) + series("rate_bytes_per_second", gbps * 125e6)


def _ethtool(mbps):
    return f"Settings for mlx5_2:\n\tSpeed: {mbps}Mb/s\n\tPort: FIBRE\n\tLink detected: yes\n"


def _ufm_page(speed, width):
    series = '{}{{node_guid="2c9",port_num="1",node_description="gpu-041 mlx5_2"}} {}\n'.format
    return series("phy_state", 5) + series("Link_speed_active", speed) + series("Link_width_active", width)


@pytest.mark.parametrize(
    ("full", "half"),
    [
        (_mlxlink("IB-NDR", "4x"), _mlxlink("IB-NDR", "2x")),
        (_mlxlink("IB-NDR", "4x"), _mlxlink("IB-HDR", "4x")),
        (_node_exporter(400), _node_exporter(200)),
        (_ethtool(400000), _ethtool(200000)),
        (_ufm_page(128, 4), _ufm_page(128, 2)),
        (_ufm_page(128, 4), _ufm_page(64, 4)),
    ],
    ids=["mlxlink width", "mlxlink speed", "node_exporter", "ethtool", "UFM width", "UFM speed"],
)
def test_a_link_is_degraded_while_it_runs_at_half_its_rate(fabric, full, half):
    def send(text, minute):
        return fabric.send(*read(text, host="gpu-041", now=at(minute)).messages).assessment()

    assert send(full, 0).state == "healthy"
    result = send(half, 1)
    assert (result.state, result.conditions) == ("degraded", (Condition.REDUCED_RATE,))
    assert (result.reasons[0].gbps, result.reasons[0].best_gbps) == (200, 400)
    assert send(full, 2).state == "healthy"


@pytest.mark.parametrize(
    "polls",
    [
        [poll(0, rate_gbps=200, width_lanes=2), poll(1, rate_gbps=200, width_lanes=2)],
        [poll(0, rate_gbps=400, width_lanes=8), poll(1, rate_gbps=400, width_lanes=4)],
        [poll(0, rate_gbps=400), poll(1, up=False, rate_gbps=10), poll(2, rate_gbps=400)],
        [poll(0, rate_gbps=400), poll(1, rate_gbps=200), poll(2, LEAF, rate_gbps=400)],
    ],
    ids=["always narrow", "fewer and faster lanes", "down between", "trained back, says the far end"],
)
def test_look_alikes_of_a_reduced_rate(fabric, polls):
    assert fabric.send(*polls).assessment().state == "healthy"


def test_a_rate_that_the_cable_map_plans_is_not_reduced(fabric, monitor):
    assert fabric.send(poll(0, rate_gbps=400), poll(1, rate_gbps=200)).assessment().state == "degraded"
    with monitor.batch() as batch:
        import_links(batch, [replace(LINK, application="200GBASE-SR4")])
    assert fabric.assessment().state == "healthy"


def test_a_new_reference_accepts_a_rate_and_no_lower_one(fabric, monitor):
    fabric.send(poll(0, rate_gbps=400), poll(1, rate_gbps=200))
    link_id = fabric.link().id
    with monitor.batch() as batch:
        renew_references(batch.connection, [link_id], at(2))
        batch.touch([link_id])
    assert fabric.assessment(minute=2).state == "healthy"
    assert fabric.send(poll(3, rate_gbps=100)).assessment().state == "degraded"
    assert fabric.send(poll(4, rate_gbps=200)).assessment().state == "healthy"


def test_leaving_burn_in_accepts_no_reduced_rate(fabric, monitor):
    with monitor.batch() as batch:
        import_links(batch, [replace(LINK, stage=Stage.BURN_IN)])
    fabric.send(poll(0, rate_gbps=400), poll(1, rate_gbps=200))
    monitor.clock.advance(minutes=5)
    with monitor.batch() as batch:
        import_links(batch, [replace(LINK, stage=Stage.IN_SERVICE)])
    assert fabric.send(poll(10, rate_gbps=200)).assessment().conditions == (Condition.REDUCED_RATE,)


def drops_at(minutes, end=HOST):
    """The polls on either side of each drop."""
    return [poll(minute + after, end, drops=count + after) for count, minute in enumerate(minutes) for after in (0, 1)]


@pytest.mark.parametrize(
    ("minutes", "is_flapping"),
    [
        ([0, 3 * HOUR], False),
        ([0, 3 * HOUR, 23 * HOUR], True),
        ([0, 13 * HOUR, 26 * HOUR, 39 * HOUR], False),
        ([day * 1.5 * DAY for day in range(5)], True),
        ([day * 2 * DAY for day in range(5)], False),
    ],
    ids=["two in a day", "three in a day", "four in a week", "five in a week", "five in eight days"],
)
@pytest.mark.parametrize("seen_by", ["counters", "log", "both ends and the log"])
def test_drops_count_over_a_day_and_a_week_and_each_only_once(fabric, minutes, is_flapping, seen_by):
    lines = [log(minute + after, kind) for minute in minutes for after, kind in ((0.2, "link_down"), (0.3, "link_up"))]
    everything = [*drops_at(minutes), *drops_at(minutes, LEAF), *lines]
    fabric.send(*{"counters": drops_at(minutes), "log": lines}.get(seen_by, everything))
    assert (Condition.FLAPPING in fabric.assessment().conditions) is is_flapping


def test_slow_flapping_ends_by_clean_polls(fabric):
    fabric.send(*drops_at([0, 3 * HOUR, 6 * HOUR]))
    assert fabric.send(poll(20 * HOUR, drops=3)).assessment().state == "degraded"
    assert fabric.send(poll(25 * HOUR, drops=3)).assessment().state == "healthy"


def test_reboots_are_not_slow_flapping(fabric):
    minutes = [0, 5 * HOUR, 10 * HOUR]
    fabric.send(*(log(minute + 3, "boot") for minute in minutes), *drops_at(minutes, LEAF))
    assert Condition.FLAPPING not in fabric.assessment().conditions


def test_one_dmesg_that_is_sent_again_and_again_holds_one_drop(fabric):
    dmesg = "[  900.000001] mlx5_2: Link down\n[  905.000001] mlx5_2: Link up\n"
    for hour in range(4):
        fabric.send(*read(dmesg, host="gpu-041", now=at(hour * HOUR)).messages)
    assert fabric.assessment().state == "healthy"


@pytest.mark.parametrize(("errors", "state"), [(12, "healthy"), (400, "degraded")])
def test_the_far_ends_few_errors_as_a_link_comes_back_are_its_training(fabric, errors, state):
    def leaf(minute, **counts):
        return poll(minute, LEAF, "perfquery", up=None, **counts)

    fabric.send(poll(0), leaf(0), poll(1, up=False, drops=1), leaf(1, drops=1))
    fabric.send(poll(200, up=False, drops=1), leaf(200, drops=1), poll(201, drops=1))
    fabric.send(leaf(201, drops=1, errors=errors), leaf(202, drops=1, errors=errors))
    assert fabric.assessment().state == state


def test_a_few_errors_after_a_module_swap_are_training_but_later_ones_are_not(fabric):
    fabric.send(light(0), poll(0, LEAF), light(5, serial="M2"), poll(5, LEAF), poll(6, LEAF, errors=9))
    assert fabric.assessment().state == "healthy"
    fabric.send(light(40, serial="M2"), poll(40, LEAF, errors=9), poll(41, LEAF, errors=18))
    assert fabric.assessment().state == "degraded"
