"""Fabric-wide tools, Ethernet switches, exporters that name interfaces, and other RDMA libraries."""

from datetime import UTC, datetime

import pytest

from detector.model.errors import InputError
from detector.model.samples import Counter, ModuleLimits
from tests.support import switch_reports as reports
from tests.support.inputs import NODE_EXPORTER, events, ports, read


def samples(text):
    return ports(read(text).messages)


def test_ibqueryerrors_gives_zero_only_for_a_counter_that_it_would_have_listed():
    found = samples(reports.IBQUERYERRORS)
    assert found.keys() == {("gpu-041", "mlx5_2"), ("leaf-08", "23")}
    assert found["leaf-08", "23"].counters == {"link_downed": 255, "symbol_errors": 0, "local_link_integrity": 0}
    assert samples(reports.IBQUERYERRORS.partition("## Summary")[0])["leaf-08", "23"].counters == {"link_downed": 255}


def test_only_a_narrow_counter_of_ibqueryerrors_is_stuck():
    assert [sample.stuck for sample in samples(reports.IBQUERYERRORS).values()] == [(), (Counter.LINK_DOWNED,)]


def test_a_clean_run_of_ibqueryerrors_is_no_evidence():
    parsed = read("## Summary: 9 nodes checked, 0 bad nodes found\n")
    assert not parsed.messages
    assert "shows nothing about any link" in parsed.notes[0]


def test_iblinkinfo_gives_state_width_and_nominal_rate():
    assert {
        port: (each.up, each.width_lanes, each.rate_gbps) for port, each in samples(reports.IBLINKINFO).items()
    } == {
        ("gpu-041", "mlx5_2"): (True, 2, 200),
        ("leaf-08", "23"): (True, 4, 100),
        ("leaf-08", "24"): (False, None, None),
        ("leaf-09", "17"): (True, 4, 200),
    }


def test_ibdiagnets_tables_are_joined_by_port():
    (poll,) = read(reports.IBDIAGNET).messages
    up, down = poll.ports
    assert (poll.device, poll.at) == ("leaf-08", datetime(2026, 3, 1, 9, tzinfo=UTC))
    assert (up.port, up.up, up.rate_gbps, down.up) == ("23", True, 400, False)
    assert (up.counters, up.stuck) == ({"link_downed": 300, "symbol_errors": 4}, ())
    assert (up.rx_dbm, up.tx_dbm, up.bias_ma, up.module_c, up.module_serial) == (
        (-1.5, 0.25),
        (1.1,),
        (7.5,),
        51,
        "SN1",
    )
    assert up.limits == ModuleLimits(rx_low_dbm=-10, rx_high_dbm=3.01)


def test_sonic_gives_each_modules_lanes_and_limits():
    found = samples(reports.SONIC)
    sample = found["leaf-08", "Ethernet8"]
    assert (sample.rx_dbm, sample.tx_dbm, sample.bias_ma) == ((-1.1936, -40), (0.5, None), (4.014,))
    assert (sample.module_serial, sample.module_c, sample.module_alarm_c) == ("SN1", 30.9, 75)
    assert sample.limits == ModuleLimits(rx_low_dbm=-13.5, rx_high_dbm=3.4001)
    assert (len(found), found["leaf-08", "Ethernet16"].rx_dbm) == (2, (-2.5,))


def test_aristas_rows_are_lanes_only_where_they_share_a_module():
    assert {port: each.rx_dbm for (_, port), each in samples(reports.ARISTA).items()} == {
        "Ethernet1/1": (-0.12, -40),
        "Ethernet1/2": (-40,),
        "Ethernet3/1": (-3.0,),
        "Ethernet3/2": (-3.1,),
    }


EIGHT_CHANNELS = reports.ARISTA.partition("Et1/1")[0] + "".join(
    f"Et7/{channel}  35.10  3.22  7.50  1.48  -{channel}.00  0:00:03 ago\n" for channel in range(1, 9)
)


def channels(text):
    return {port.removeprefix("Ethernet7/"): [-dbm for dbm in each.rx_dbm] for (_, port), each in samples(text).items()}


def test_each_of_aristas_breakout_ports_gets_the_channels_that_it_can_have():
    singles = {"2": [2], "4": [4], "6": [6], "8": [8]}
    assert channels(EIGHT_CHANNELS) == {"1": [*range(1, 9)], "3": [3, 4], "5": [5, 6, 7, 8], "7": [7, 8], **singles}


@pytest.mark.parametrize("status", [reports.ARISTA_STATUS, reports.ARISTA_STATUS_JSON])
def test_aristas_status_shows_how_a_module_is_split(status):
    split = {"1": [1, 2], "3": [3, 4], "5": [5, 6, 7, 8]}
    assert channels(status + EIGHT_CHANNELS) == channels(EIGHT_CHANNELS + status) == split


@pytest.mark.parametrize("text", [reports.ARISTA_DETAIL, reports.ARISTA_JSON])
def test_aristas_detail_gives_alarm_levels(text):
    ((port, sample),) = samples(text).items()
    assert (port, sample.rx_dbm, sample.module_c) == (("leaf-08", "Ethernet1/1"), (-15.2,), 35.1)
    assert (sample.limits, sample.module_alarm_c) == (ModuleLimits(rx_low_dbm=-13.3, rx_high_dbm=3.4), 75)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (reports.IBQUERYERRORS * 2, "one file for each run"),
        (reports.IBDIAGNET[:-30], "cut short in the table CABLE_INFO"),
        (reports.IBDIAGNET.replace(",255,4,", ",x,4,"), "line 18: linkdownedcounter: 'x' is not a number"),
        (reports.IBDIAGNET.replace("+0100", "+9999"), "is not a time"),
        (reports.ARISTA * 2, "several readings"),
        (reports.ARISTA.partition("\n")[2], "which host or switch"),
    ],
)
def test_a_refusal_names_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_series_by_interface_leave_out_virtual_ones():
    parsed = read(reports.NETDEV_SERIES)
    found = ports(parsed.messages)
    counted, lit = found.pop(("leaf-08", "swp1")), found.pop(("leaf-08", "swp2"))
    assert (found, parsed.notes, counted.up, counted.stuck) == ({}, (), False, ())
    assert counted.counters == {"link_downed": 255, "raw_errors": 70, "line_bits": 9_000_000}
    assert (lit.rx_dbm, lit.tx_dbm, lit.bias_ma, lit.module_serial) == ((-10, -40), (-1.5,), (7.5,), "SN1")
    assert lit.limits == ModuleLimits(rx_low_dbm=-14)


def test_series_that_look_like_ours_are_named():
    others = 'optics_rx_power_dbm{if="1"} 1\nSymbolErrorCounter{if="1"} 1\nnode_fiber_number{if="1"} 1\n'
    (note,) = read(NODE_EXPORTER + others, host="gpu-041").notes
    assert note.endswith("not known: SymbolErrorCounter, optics_rx_power_dbm")
    with pytest.raises(InputError, match="optics_rx_power_dbm"):
        read(others)


def test_ucx_and_mooncake_report_the_same_events_as_nccl():
    found = events(reports.RDMA_LOG)
    assert [(each.source, each.kind, each.host, each.device, each.peer) for each in found] == [
        ("ucx", "port_error", "gpu-041", "mlx5_2:2", None),
        ("ucx", "retry_exceeded", "gpu-042", "mlx5_1", None),
        ("ucx", "completion_error", "gpu-042", "mlx5_1", None),
        ("mooncake", "port_active", None, "mlx5_3", None),
        ("mooncake", "retry_exceeded", None, "mlx5_0", "192.0.2.7"),
    ]
    assert (found[0].at.timestamp(), found[3].at.time().isoformat("seconds")) == (1772403005.25, "22:10:09")
