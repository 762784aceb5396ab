"""UFM's stream, which sends only what has changed and states no unit for light."""

import json

import pytest

from detector.model.assessment import Condition
from detector.model.reasons.audit import BadSignalIntegrity
from detector.model.reasons.gaps import PowerUnitUnknown
from detector.model.reasons.symptoms import RxPowerFall
from tests.support.fabric import LINK, Fabric, at
from tests.support.inputs import only_port, read


@pytest.fixture
def fabric(monitor):
    return Fabric(monitor).map(LINK)


def record(minute, port=23, **fields):
    names = {"Node_GUID": "0xa1", "Port_Number": port, "node_description": "MF0;leaf-08:MQM9700/U1"}
    return json.dumps({"type": "full", "values": [{"timestamp": at(minute).timestamp(), **names, **fields}]})


def stream(fabric, *records):
    """Each in a file of its own, so that no reader sees two."""
    return fabric.send(*(message for text in records for message in read(text).messages)).assessment()


def rx(*values):
    return {f"rx_power_lane_{lane}": value for lane, value in enumerate(values) if value is not None}


@pytest.mark.parametrize(
    ("fields", "up"),
    [
        ({"phy_state": 5, "logical_state": 4}, True),
        ({"phy_state": 5, "logical_state": 2}, True),
        ({"phy_state": 2}, False),
        ({"logical_state": "Down", "phy_state": "LinkUp"}, False),
        ({"Phy_Manager_State": "Polling"}, False),
        ({"phy_state": "N/A", "Link_Down": 0}, None),
    ],
)
def test_the_ports_state_is_read(fields, up):
    assert only_port(record(0, **fields)).up is up


def test_counters_that_are_left_out_have_not_changed(fabric):
    first = record(0, Symbol_Errors=0, Link_Down=0), record(5, Symbol_Errors=20)
    assert stream(fabric, *first).conditions == (Condition.ERRORS,)
    assert stream(fabric, *(record(minute, PortXmitDataExtended=minute) for minute in (60, 135))).state == "healthy"


def test_a_counter_with_no_value_is_not_taken_for_unchanged(fabric):
    records = record(0, Symbol_Errors=0), record(5, Symbol_Errors="N/A", PortXmitData=5), record(30, PortXmitData=9)
    assert stream(fabric, *records).conditions == (Condition.STALE_FEED,)


def test_bit_errors_are_rated_over_the_time_between_their_own_readings(fabric):
    def lanes(minute):
        return record(minute, **{f"Raw_Errors_Lane_{lane}": minute * 6 * 10**6 for lane in (0, 1, 2)})

    between = [record(minute, PortXmitData=minute) for minute in (6, 7, 8, 9)]
    result = stream(fabric, record(0, Raw_Errors_Lane_3=7, Symbol_Errors=0), lanes(5), *between, lanes(10))
    assert result.raw_ber == pytest.approx(3 * 6e6 / (60 * 400e9))


def test_a_change_of_width_alone_reduces_the_rate(fabric):
    result = stream(
        fabric, record(0, Link_speed_active="NDR", Link_width_active="4x"), record(5, Link_width_active="2x")
    )
    assert (result.reasons[0].gbps, result.reasons[0].width) == (200, 2)


@pytest.mark.parametrize(
    ("fault", "cure"),
    [(rx(-12.5, -12.4), rx(-2.1, -2.2)), ({"tx_bias_lane_1": 13}, {"tx_bias_lane_1": 8})],
    ids=["light", "bias"],
)
def test_a_lane_stays_past_its_modules_limit_until_the_stream_says_otherwise(fabric, fault, cure):
    limits = {"rx_power_low_th": -10, "rx_power_high_th": 4, "tx_bias_low_th": 2, "tx_bias_high_th": 12}
    lasers = {"tx_power_lane_0": -0.5, "tx_power_lane_1": -0.6, "tx_bias_lane_0": 7, "tx_bias_lane_1": 7}
    first = record(0, **limits, **(lasers | rx(-2.1, -2.2) | fault))
    assert Condition.OUT_OF_SPEC in stream(fabric, first).conditions
    later = record(5, PortXmitData=5), record(6, PortXmitData=6, tx_bias_low_th=2.5)
    assert Condition.OUT_OF_SPEC in stream(fabric, *later).conditions
    assert Condition.OUT_OF_SPEC not in stream(fabric, record(10, **cure)).conditions


def test_the_firmwares_complaint_stands_until_the_stream_withdraws_it(fabric):
    def complains(*records):
        return BadSignalIntegrity in map(type, stream(fabric, *records).reasons)

    assert complains(record(0, Status_Message="Bad signal integrity", **rx(-2.1, -2.2)))
    assert complains(record(5, PortXmitData=5), record(6, PortXmitData=6))
    assert not complains(record(10, Status_Message="No issue was observed"), record(11, PortXmitData=7))


def doubts_the_unit(assessment):
    return any(
        isinstance(each, PowerUnitUnknown) or getattr(each, "unit_is_assumed", False) for each in assessment.reasons
    )


def test_light_that_returns_does_not_bring_up_a_port_that_is_still_polling(fabric):
    records = record(0, phy_state=5, **rx(1.2, 1.1)), record(5, phy_state=2, **rx(0, 0)), record(10, **rx(1.2, 1.1))
    assert stream(fabric, *records).state == "down"


def test_one_negative_level_settles_dbm_for_what_came_before_and_after(fabric):
    result = stream(fabric, record(0, **rx(1.2, 1.5)), record(5, **rx(None, -0.5)), record(10, **rx(0.6)))
    assert result.reasons[0] == RxPowerFall("leaf-08", (2,), at(5), pytest.approx(2.0, abs=0.05))


@pytest.mark.parametrize(("neighbour", "state"), [(-1.3, "healthy"), (0.0001, "watch")], ids=["dBm", "mW"])
def test_another_port_settles_the_unit(fabric, neighbour, state):
    result = stream(fabric, record(0, 24, **rx(neighbour)), record(1, **rx(0.6, 1.2)), record(5, **rx(0.4)))
    assert result.state == state
    assert not doubts_the_unit(result)


@pytest.mark.parametrize(("later", "state"), [(0.58, "healthy"), (0.4, "unknown"), (0.15, "watch")])
def test_a_fall_that_depends_on_the_unit_says_so(fabric, later, state):
    result = stream(fabric, record(1, **rx(0.6, 1.2)), record(5, **rx(later)))
    assert result.state == state
    assert doubts_the_unit(result) is (state != "healthy")


def test_the_reader_says_when_it_assumed_the_unit():
    assert "fit both mW and dBm" in read(record(0, **rx(0.6, 1.2))).notes[0]
    assert not read(record(0, **rx(-0.6, 1.2))).notes
