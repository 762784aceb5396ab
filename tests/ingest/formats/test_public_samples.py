import json

import pytest
from msgspec.structs import replace

from detector.model.samples import Counter
from ingest.formats.reader import read_paths
from tests.support.inputs import context, ports
from tests.support.shared import shared

FABRIC = shared("fabric")
FOLDERS = ("sysfs", "perfquery", "prometheus", "ufm_telemetry", "mlxlink", "ethtool_m", "kernel_log")
EXPECTED = json.loads((FABRIC / "nccl/expected.json").read_text())


def test_every_cable_map_is_shown():
    results = read_paths([FABRIC / "cable_map", FABRIC / "ibnetdiscover"], context(preview=True))
    assert all(result.links for result in results)


def messages(path):
    (reading,) = read_paths([path], context(host="gpu-041"))
    return reading.messages


@pytest.mark.parametrize("path", [path for name in FOLDERS for path in sorted((FABRIC / name).iterdir())], ids=str)
def test_every_sample_is_read(path):
    assert messages(path)


@pytest.mark.parametrize("name", EXPECTED)
def test_each_job_logs_strongest_event(site, name):
    records = site.run("inspect", FABRIC / "nccl" / name, "--json").records
    strongest = max(
        records, key=lambda each: (["none", "weak", "strong"].index(each["fiber_evidence"]), bool(each["peer"]))
    )
    assert {key: strongest[key] for key in EXPECTED[name]} == EXPECTED[name]


@pytest.mark.parametrize("path", sorted(FABRIC.glob("mlxlink/*.json")), ids=str)
def test_line_bits_give_the_ber_that_mlxlink_prints(path):
    printed = json.loads(path.read_text())["result"]["output"]["Physical Counters and BER Info"]["Raw Physical BER"]
    (sample,) = ports(messages(path)).values()
    if printed == "N/A":
        assert (sample.up, sample.counters) == (False, {})
    else:
        # mlxlink prints one digit.
        ber = sample.counters[Counter.RAW_ERRORS] / sample.counters[Counter.LINE_BITS]
        assert ber == pytest.approx(float(printed), abs=float("1" + printed[1:]))


def test_a_tree_and_its_exporters_page_agree():
    tree = ports(messages(FABRIC / "sysfs/node_exporter-class-infiniband"))
    assert tree["gpu-041", "mlx4_0"].width_lanes == 4
    # The exporter leaves out the width.
    tree = {name: replace(sample, width_lanes=None) for name, sample in tree.items()}
    assert ports(messages(FABRIC / "prometheus/node_exporter-infiniband.prom")) == tree
    assert tree["gpu-041", "mlx4_0"].stuck == (Counter.XMIT_WAIT,)
    assert tree["gpu-041", "i40iw0"].counters == {}


def test_perfquery_and_the_exporter_that_runs_it_agree():
    exported = ports(messages(FABRIC / "prometheus/infiniband_exporter-switch-and-hca.prom"))["ib-i4l1s01", "1"]
    (queried,) = ports(messages(next(FABRIC.glob("perfquery/*2740.out")))).values()
    assert (queried.guid, queried.counters) == (exported.guid, exported.counters)
    assert queried.counters[Counter.XMIT_DISCARDS] == 20046
