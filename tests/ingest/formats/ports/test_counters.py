import json
from datetime import UTC, datetime

import pytest

from detector.model.errors import InputError
from detector.model.samples import Counter
from ingest.formats.reader import read_paths
from ingest.wire import codec
from tests.support.clock import START
from tests.support.inputs import (
    ETHTOOL_M,
    ETHTOOL_S,
    MLXLINK,
    NODE_EXPORTER,
    PERFQUERY,
    UFM_STREAM,
    context,
    only_port,
    ports,
    read,
    write_adapter,
)


def read_tree(path, **given):
    (reading,) = read_paths([path], context(**given))
    return reading


@pytest.mark.parametrize(
    ("file", "counter", "maximum"),
    [
        ("symbol_error", Counter.SYMBOL_ERRORS, 65535),
        ("port_rcv_errors", Counter.RCV_ERRORS, 65535),
        ("link_downed", Counter.LINK_DOWNED, 255),
        ("link_error_recovery", Counter.LINK_ERROR_RECOVERY, 255),
        ("local_link_integrity_errors", Counter.LOCAL_LINK_INTEGRITY, 15),
        ("excessive_buffer_overrun_errors", Counter.BUFFER_OVERRUNS, 15),
        ("port_xmit_wait", Counter.XMIT_WAIT, 2**32 - 1),
    ],
)
def test_a_sysfs_counter_is_stuck_only_at_its_own_maximum(tmp_path, file, counter, maximum):
    for count in (15, 255, 65535, 2**32 - 1, maximum - 1):
        write_adapter(tmp_path, **{file: count})
        sample = ports(read_tree(tmp_path, host="gpu-041").messages)["gpu-041", "mlx5_2"]
        assert sample.counters[counter] == count
        assert sample.stuck == ((counter,) if count == maximum else ())


def test_sysfs_gives_every_name_of_a_port_and_skips_virtual_functions(tmp_path):
    names = {
        "node_desc": "gpu-041 HCA-3",
        "node_guid": "0002:c903:0000:0001",
        "ports/1/gids/0": "fe80:0000:0000:0000:0002:c903:0000:0002",
        "device/net/ibp26s0/dev_port": 0,
        "device/uevent": "DRIVER=mlx5_core\nPCI_SLOT_NAME=0000:1a:00.0",
    }
    adapter = write_adapter(tmp_path, state="1: DOWN", files=names, symbol_error="N/A (no PMA)")
    write_adapter(tmp_path, "mlx5_9", files={"device/physfn": ""})
    for path in (tmp_path, adapter.parent, adapter):
        ((key, sample),) = ports(read_tree(path).messages).items()
        assert key == ("gpu-041", "mlx5_2")
        assert (sample.guid, sample.aliases) == ("0002c90300000002", ("HCA-3", "ibp26s0", "0000:1a:00.0"))
        assert sample.up is False
        assert Counter.SYMBOL_ERRORS not in sample.counters


def test_perfquery_counters_stick_unless_they_are_extended():
    assert only_port(PERFQUERY).stuck == (Counter.LINK_DOWNED, Counter.SYMBOL_ERRORS)
    extended = PERFQUERY.replace("Port counters", "Port extended counters")
    assert only_port(extended).stuck == ()
    both = only_port(extended.replace("65535", "70000") + PERFQUERY)
    assert (both.counters[Counter.SYMBOL_ERRORS], both.stuck) == (70000, ())


def extended_perfquery(mask, count):
    header = f"# Port extended counters: Lid 12 port 1 (CapMask: 0x5A00{mask})\n"
    return f"{header}SymbolErrorCounter:....{count}\nLinkErrorRecoveryCounter:....0\n"


@pytest.mark.parametrize("mask", [" CapMask2: 0x0000000", " CapMask2: 0x0000001", ""])
def test_zeros_for_counters_that_a_device_lacks_override_nothing(mask):
    zeros = extended_perfquery(mask, 0)
    for text in (PERFQUERY + zeros, zeros + PERFQUERY):
        sample = only_port(text)
        assert (sample.counters[Counter.SYMBOL_ERRORS], sample.stuck) == (65535, only_port(PERFQUERY).stuck)


def test_zeros_are_counts_only_where_the_device_has_the_counters():
    assert only_port(extended_perfquery(" CapMask2: 0x0000002", 0)).counters[Counter.SYMBOL_ERRORS] == 0
    reading = read(extended_perfquery(" CapMask2: 0x0000000", 0), host="gpu-041")
    assert reading.messages[0].ports[0].counters == {}
    assert "without -x" in reading.notes[0]


@pytest.mark.parametrize(
    ("speed", "count", "stuck"),
    [("IB-NDR", 255, (Counter.LINK_DOWNED, Counter.LINK_ERROR_RECOVERY)), ("IB-NDR", 254, ()), ("400G", 255, ())],
)
def test_mlxlinks_narrow_counters_stick_only_on_infiniband(speed, count, stuck):
    text = MLXLINK.replace("IB-NDR", speed).replace(": 255", f": {count}\nLink Error Recovery Counter : {count}")
    assert only_port(text.replace(": 3\n", ": 65535\n")).stuck == stuck


@pytest.mark.parametrize(
    ("detected", "up"), [("yes", True), ("no", False), ("no (Autoneg, No partner detected)", False)]
)
def test_ethtool_gives_the_links_state(detected, up):
    settings = f"Settings for eth2:\n\tSpeed: Unknown!\n\tLink detected: {detected}\n"
    as_json = json.dumps([{"ifname": "eth2", "link-detected": up}])
    for text in (settings, as_json, ETHTOOL_S + settings, f"$ ethtool eth2 | grep Link\n\tLink detected: {detected}\n"):
        assert (only_port(text).port, only_port(text).up) == ("eth2", up)
    assert only_port(ETHTOOL_S).up is None


def test_perfquery_is_the_prompts_own_only_when_it_asks_no_other_node():
    assert list(ports(read("root@gpu-041:~# perfquery -C mlx5_2 -P 1\n" + PERFQUERY).messages)) == [
        ("gpu-041", "mlx5_2")
    ]
    assert list(ports(read("root@ufm:~# perfquery -G 0x2c90300000001 1\n" + PERFQUERY).messages)) == [
        ("0002c90300000001", "1")
    ]
    with pytest.raises(InputError, match="give --host"):
        read("root@ufm:~# perfquery -C mlx5_0 12 1\n" + PERFQUERY)


def test_mlxlink_text():
    sample = only_port(MLXLINK, port="mlx5_2")
    assert (sample.port, sample.up, sample.rate_gbps, sample.module_serial) == ("mlx5_2", True, 400, "SN0001")
    assert sample.counters == {
        Counter.SYMBOL_ERRORS: 3,
        Counter.EFFECTIVE_ERRORS: 7,
        Counter.LINK_DOWNED: 255,
        Counter.RAW_ERRORS: 90700,
        Counter.LINE_BITS: 600 * 425 * 10**9,
    }
    assert (sample.lane_errors, sample.fec_bins, sample.stuck) == (
        (100, 200, 90000, 400),
        (5000, 60, 1),
        (Counter.LINK_DOWNED,),
    )
    assert (sample.rx_dbm, sample.tx_dbm) == ((1.25, -0.5, -40, 1), (1.5, 1.5, 1.25, 1))


def test_a_year_of_line_bits_still_fits_a_database_integer():
    sample = only_port(MLXLINK.replace(": 10.0", ": 525600.0"))
    assert 0 < sample.counters[Counter.LINE_BITS] < 2**63


def test_a_transcript_names_each_port_by_its_command():
    text = "".join(f"[root@gpu-041 ~]# sudo mlxlink -d {name} -m -c\n{MLXLINK}" for name in ("mlx5_0", "1a:00.0"))
    assert set(ports(read(text).messages)) == {("gpu-041", "mlx5_0"), ("gpu-041", "1a:00.0")}
    with pytest.raises(InputError, match="give --host"):
        read(f"ops@laptop:~$ ssh gpu-041 mlxlink -d mlx5_0 -m -c\n{MLXLINK}")


def test_a_missing_port_is_noted_and_the_host_option_can_carry_it():
    assert "give --port" in read(MLXLINK, host="gpu-041").notes[0]
    reading = read(MLXLINK, host="gpu-041:mlx5_2")
    assert (list(ports(reading.messages)), reading.notes) == ([("gpu-041", "mlx5_2")], ())


def test_ethtool_counters_and_light_in_one_file():
    sample = only_port(f"$ ethtool -S eth2\n{ETHTOOL_S}$ ethtool -m eth2\n{ETHTOOL_M}")
    assert sample.counters == {
        Counter.RCV_ERRORS: 255,
        Counter.SYMBOL_ERRORS: 5,
        Counter.RAW_ERRORS: 70,
        Counter.LINE_BITS: 9000000,
        Counter.LINK_DOWNED: 2,
        Counter.OTHER_CONGESTION: 11,
    }
    assert (sample.port, sample.lane_errors, sample.stuck) == ("eth2", (10, 60), ())
    assert (sample.rx_dbm, sample.tx_dbm, sample.module_serial) == ((-1, -40), (0, -3), "SN0002")


def test_ethtool_lanes_keep_their_place():
    assert only_port("rx_err_lane_2_phy: 9\n").lane_errors == (None, None, 9)
    assert only_port("".join(f"rx_err_lane_{n}_phy: {n}\n" for n in (1, 2, 3, 4))).lane_errors == (1, 2, 3, 4)
    from_zero = ETHTOOL_M.replace("Channel 1", "Channel 0").replace("Channel 2", "Channel 1")
    assert only_port(from_zero).rx_dbm == (-1, -40)


def test_node_exporter():
    sample = only_port(NODE_EXPORTER)
    assert sample.counters == {
        Counter.SYMBOL_ERRORS: 65535,
        Counter.LINK_ERROR_RECOVERY: 2,
        Counter.LOCAL_LINK_INTEGRITY: 14,
    }
    assert (sample.port, sample.up, sample.stuck) == ("mlx5_0", False, (Counter.SYMBOL_ERRORS,))


def test_a_federated_page_is_split_by_host():
    lines = [
        'node_infiniband_link_downed_total{device="mlx5_0",instance="gpu-001:9100",port="1"} 1 1772420000000',
        'node_infiniband_link_downed_total{device="mlx5_0",instance="192.0.2.2:9100",port="1"} 2 1772420001000',
        'node_uname_info{instance="192.0.2.2:9100",nodename="gpu-002"} 1',
    ]
    polls = read("\n".join(lines), host="ignored").messages
    assert [(poll.device, poll.at.timestamp(), poll.ports[0].counters) for poll in polls] == [
        ("gpu-001", 1772420000, {Counter.LINK_DOWNED: 1}),
        ("gpu-002", 1772420001, {Counter.LINK_DOWNED: 2}),
    ]


def test_ufm_endpoint_pads_guids_and_prefers_wide_counters():
    labels = '{node_guid="2c90300000001", port_guid="2c90300000003", port_num="2"}'
    values = {"SymbolErrorCounter": 65535, "LinkDownedCounter": 255, "LinkDownedCounterExtended": 300}
    (poll,) = read("".join(f"{name}{labels} {value} 1772420000941\n" for name, value in values.items())).messages
    assert (poll.device, poll.at) == ("0002c90300000001", datetime.fromtimestamp(1772420000.941, UTC))
    (sample,) = poll.ports
    assert (sample.guid, sample.number, sample.stuck) == ("0002c90300000003", 2, (Counter.SYMBOL_ERRORS,))
    assert sample.counters[Counter.LINK_DOWNED] == 300


def ufm_page(node="2c90300000001", **values):
    labels = f'{{node_guid="{node}", port_num="2", Cable_SN="MT01"}}'
    return "".join(f"{name}{labels} {value} 1772420000941\n" for name, value in values.items())


def test_host_names_a_lone_device_that_has_only_a_guid():
    page, other = ufm_page(SymbolErrorCounter=3), ufm_page("2c90300000009", SymbolErrorCounter=3)
    assert list(ports(read(page, host="leaf-08").messages)) == [("leaf-08", "2")]
    assert list(ports(read(page, host="gpu-041:mlx5_2").messages)) == [("gpu-041", "mlx5_2")]
    assert [poll.device for poll in read(page + other, host="x").messages] == ["0002c90300000001", "0002c90300000009"]
    assert read(UFM_STREAM, host="x").messages[0].device == "leaf-08"
    assert read(UFM_STREAM.replace("MF0;leaf-08:MQM9700/U1", ""), host="x").messages[0].device == "x"


@pytest.mark.parametrize(
    ("rx", "tx", "levels"),
    [
        ((0.5, 0), 2, ((-3.01, -40), (3.01,))),
        ((0, 0), 0, ((), ())),
        ((-1.5, 0.5), 2, ((-1.5, 0.5), (2.0,))),
        ((500, 0), 2, ((), ())),
    ],
    ids=["milliwatts", "no monitor", "dBm", "microwatts"],
)
def test_ufm_light_levels_are_in_the_unit_that_their_values_show(rx, tx, levels):
    sample = only_port(ufm_page(rx_power_lane_0=rx[0], rx_power_lane_1=rx[1], rx_power_lane_4=1, tx_power_lane_0=tx))
    assert (sample.rx_dbm, sample.tx_dbm, sample.module_serial) == (*levels, "MT01")


def test_ufm_stream_as_fluentd_writes_it_keeps_each_message_apart():
    first = json.dumps(json.loads(UFM_STREAM))
    second = first.replace("1772420000000000", "1772420030000000")
    polls = read(f"2026-03-02T02:53:20+00:00\tufm\t{first}\n2026-03-02T02:53:50+00:00\tufm\t{second}\n").messages
    assert [(poll.device, poll.at.timestamp()) for poll in polls] == [("leaf-08", 1772420000), ("leaf-08", 1772420030)]
    sample = polls[0].ports[0]
    assert (sample.port, sample.aliases, sample.lane_errors, sample.fec_bins) == ("23", ("1/12/1",), (1, 20), (9, 2))
    assert (sample.counters[Counter.LINK_DOWNED], sample.stuck) == (255, ())


def test_at_is_for_files_with_no_time():
    earlier = START.replace(hour=1)
    assert read(NODE_EXPORTER, host="a").messages[0].at == START
    assert read(NODE_EXPORTER, host="a", at=earlier).messages[0].at == earlier
    assert read(UFM_STREAM, at=earlier).messages[0].at.timestamp() == 1772420000


def test_a_huge_device_is_split_into_small_messages():
    line = 'node_infiniband_link_downed_total{{device="{name}{n}",port="1"}} 1\n'
    polls = read("".join(line.format(name="é" * 240, n=n) for n in range(9000)), host="a").messages
    assert sum(len(poll.ports) for poll in polls) == 9000
    assert max(len(codec.encode(poll)) for poll in polls) < 4 * 2**20


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (MLXLINK + MLXLINK, "several readings"),
        (ETHTOOL_S + ETHTOOL_S.replace("255", "3"), "several readings"),
        (PERFQUERY + PERFQUERY.replace("Lid 12", "Lid 13"), "several LIDs"),
        (PERFQUERY.replace("port 1", "port 255"), "sums all"),
        (NODE_EXPORTER + NODE_EXPORTER, "line 10: .* comes twice"),
        (NODE_EXPORTER.replace("} 14", "} -14"), "line 5: .* not a count"),
        (NODE_EXPORTER[:170], "line 3: .* cut short"),
        ("# TYPE up gauge\nup 1\n", "no InfiniBand port counters"),
        (UFM_STREAM[:-10], "damaged or cut short"),
        ('{"node_guid": ' + "[" * 100_000, "nested too deeply"),
        ('{"status": {"code": 1, "message": "No such device"}}', "mlxlink failed: No such device"),
        (MLXLINK.replace("1.250,-0.500", "1250,-500"), "not a light level"),
        (MLXLINK.replace(": 10.0", ": inf"), "not a count"),
    ],
    ids=lambda value: value[:20],
)
def test_what_would_be_misread_is_refused(text, cause):
    with pytest.raises(InputError, match=f"^input: .*{cause}"):
        read(text, host="gpu-041")


@pytest.mark.parametrize("rest", ["| head -n 20", "2>&1 | tee out", "> 1", "; sleep 5", "# port 1"])
def test_the_rest_of_a_pipeline_is_no_argument(rest):
    assert list(ports(read(f"root@gpu-041:~# perfquery -C mlx5_2 {rest}\n{PERFQUERY}").messages)) == [
        ("gpu-041", "mlx5_2")
    ]


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        (["-d /dev/mst/mt53100_pciconf0 -p 1", "-d /dev/mst/mt53100_pciconf0 -p 0x17"], ["1", "23"]),
        (["-d 06:00.0 -p 12/1", "-d 06:00.0 --port 24"], ["12/1", "24"]),
        (["-d mlx5_2 -p 1", "-d 3b:00.0 -p 1"], ["mlx5_2", "3b:00.0"]),
    ],
)
def test_mlxlink_on_a_switch_names_its_port_by_number(arguments, names):
    text = "".join(f"admin@box:~$ sudo mlxlink {each} -m -c\n{MLXLINK}" for each in arguments)
    assert set(ports(read(text).messages)) == {("box", name) for name in names}


@pytest.mark.parametrize(
    ("first", "second", "output", "given"),
    [
        ("a@one:~$ mlxlink -d mlx5_0", "a@one:~$ mlxlink -d mlx5_1", MLXLINK, {"port": "mlx5_0"}),
        ("a@ufm:~$ mlxlink -d lid-4 -p 3", "a@ufm:~$ mlxlink -d lid-5 -p 3", MLXLINK, {"host": "leaf-08"}),
        ("a@one:~$ ethtool -S eth2", "a@two:~$ ethtool -S eth2", ETHTOOL_S, {"host": "one"}),
    ],
    ids=["adapters", "switches", "hosts"],
)
def test_an_option_does_not_fold_two_ports_into_one(first, second, output, given):
    with pytest.raises(InputError, match="several ports that would all be"):
        read(f"{first}\n{output}{second}\n{output}", **given)
    assert len(ports(read(f"{first}\n{output}{first}\n{output}", **given).messages)) == 1


@pytest.mark.parametrize(("layer", "lanes"), [("InfiniBand", 2), ("Ethernet", None)])
def test_sysfs_gives_the_width_of_an_infiniband_port(tmp_path, layer, lanes):
    write_adapter(tmp_path, files={"ports/1/rate": "200 Gb/sec (2X NDR)", "ports/1/link_layer": layer})
    (sample,) = ports(read_tree(tmp_path, host="gpu-041").messages).values()
    assert (sample.rate_gbps, sample.width_lanes) == (200, lanes)
