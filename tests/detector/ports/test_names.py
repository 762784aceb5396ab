"""A port's many names, from the cable map to the `ports` command."""

import pytest
from msgspec.structs import replace

from baseline_store.samples.port_names import Alias, set_link_ports
from baseline_store.stream.tallies import Tally, read_tallies
from detector.model.links import End, Side, Stage
from detector.ports.matching import MappedPort, SeenPort, match_ports
from fiberdrift.pipeline.intake.embedded import handle_messages
from tests.support.fabric import LINK, Fabric, at, light, log, poll

GUID = "0002c90300000001"


def matched(mapped, *seen):
    ends = [MappedPort(index, Side.A, *name) for index, name in enumerate(mapped, 1)]
    return [match.link_id for match in match_ports([SeenPort("any", *port) for port in seen], ends)]


@pytest.mark.parametrize(
    ("mapped", "seen"),
    [
        (("GPU-041", "MLX5_2"), ("gpu-041.hall2.example.org", "mlx5_2")),
        (("gpu-041", "HCA-3"), ("gpu-041", "mlx5_2")),
        (("gpu-041", "mlx5_2/1"), ("gpu-041", "HCA-3")),
        (("gpu-041", "3B:00.0"), ("gpu-041", "mlx5_2", 1, None, ("ib2", "0000:3b:00.0"))),
        (("leaf-08", "Port 23"), ("leaf-08", "23")),
        (("leaf-08", "1/23"), ("leaf-08", "23")),
        (("leaf-08", "1/12/1"), ("leaf-08", "23")),
        (("0x2C90300000001", "23"), ("leaf-08", "23", 23, GUID)),
        (("0002:c903:0000:0001", "1"), (GUID, "1")),
        (("gpu-041", "mlx5_2"), ("gpu-041", "")),
    ],
)
def test_names_of_one_port_match(mapped, seen):
    assert matched([mapped], seen) == [1]


@pytest.mark.parametrize(
    ("mapped", "seen"),
    [
        ([("gpu-041.east.example", "mlx5_2")], ("gpu-041.west.example", "mlx5_2")),
        ([("gpu-041.east.example", "mlx5_2"), ("gpu-041.west.example", "mlx5_2")], ("gpu-041", "mlx5_2")),
        ([("10.0.0.1", "mlx5_2")], ("10.0.0.2", "mlx5_2")),
        ([("gpu-041", "mlx5_2"), ("gpu-041", "mlx5_3")], ("gpu-041", "")),
        ([("leaf-08", "1/23")], ("leaf-08", "1")),
        ([("leaf-08", "Ethernet2/1")], ("leaf-08", "3")),
    ],
)
def test_other_and_ambiguous_names_do_not(mapped, seen):
    assert matched(mapped, seen) == [None]


def test_what_a_host_says_of_its_adapters_beats_the_usual_pairing():
    seen = [
        ("gpu-041", "mlx5_4", 1, None, ("HCA-3",)),
        ("gpu-041", "mlx5_2", 1, None, ("HCA-1",)),
        ("gpu-041", "mlx5_2"),
    ]
    assert matched([("gpu-041", "HCA-3")], *seen) == [1, None, None]


def test_early_samples_and_lines_attach_when_their_names_become_known(any_monitor):
    fabric = Fabric(any_monitor).send(poll(0, ("GPU-041", "ib2")), poll(1, ("gpu-041", "ib2"), errors=500))
    fabric.send(log(1, "port_error", device="0000:3b:00.0")).map(LINK)
    assert fabric.assessment().state == "unknown"
    result = fabric.send(poll(2, source="ufm", aliases=("ib2", "3b:00.0"))).assessment()
    assert result.state == "degraded"
    line = result.reasons[0].job_log
    assert line.is_port_error and line.is_at_receiver
    with any_monitor.database.read() as connection:
        assert {label: each.total for label, each in read_tallies(connection)[Tally.UNMATCHED].items()} == {
            "sysfs": 2,
            "nccl": 1,
        }


def test_a_discovered_guid_names_a_switch_until_the_end_moves(monitor):
    fabric = Fabric(monitor).map(LINK).send(poll(0, (GUID, "23")), poll(1, (GUID, "23"), errors=500))
    with monitor.batch() as batch:
        batch.touch(set_link_ports(batch.connection, [fabric.link()], at(1), [Alias(1, Side.B, f"0x{GUID}", "23")]))
    assert fabric.map(LINK, fibers=()).assessment().state == "degraded"
    assert fabric.map(replace(LINK, b=End("leaf-08", "1/24")), fibers=()).assessment().state == "healthy"


def test_a_port_that_is_recabled_starts_a_new_reference(monitor):
    fabric = Fabric(monitor).map(LINK).send(light(0), light(5, rx=(-4,) * 4))
    fabric.map(replace(LINK, stage=Stage.RETIRED), fibers=()).map(replace(LINK, name="L2"))
    assert (fabric.assessment(name="L2").state, fabric.assessment(name="L2").light_loss_db) == ("healthy", 0)


def test_send_says_when_a_port_matches_no_link(site):
    Fabric(site.monitor()).map(LINK, fibers=())
    (site.folder / "scrape").write_text('node_infiniband_symbol_error_total{device="mlx5_2",port="1"} 3\n')
    stray = "Matched to no link: 1 port (gpu-999:mlx5_2: the cable map has no such device)."
    assert stray in site.send("scrape", "--host", "GPU-999").out
    assert site.send("scrape", "--host", "gpu-041").out == "Handled 1 file (1 prometheus).\n"


def test_unmatched_ports_are_listed_and_named_by_hand(site):
    monitor = site.monitor()
    Fabric(monitor).map(LINK)
    stray = ("10.0.0.7", "eth3")
    assert handle_messages(monitor, [poll(0), poll(0, stray), poll(1, stray, errors=500), log(0, "boot")]) == []
    (listed,) = site.run("ports", "--unmatched", "--json").records
    assert (listed["device"], listed["problem"]) == ("10.0.0.7", "the cable map has no such device")
    assert "L1, end A" in site.run("ports").out

    assert "after `forget`" in site.run("ports", "--device", "other", "forget", stray[0], expect=2).err
    site.run("ports", "alias", *stray, "--link", "l1", "--end", "b")
    assert site.run("ports", "--unmatched", "--json").records == []
    assert site.status()["L1"]["state"] == "degraded"
    site.run("ports", "unalias", *stray)
    assert site.status()["L1"]["conditions"] == ["stale_feed"]
    site.run("ports", "forget", "gpu-041")
    assert site.status()["L1"]["state"] == "healthy"
    assert "no link is named L9" in site.run("ports", "reference", "L9", expect=2).err


TWIN_CAGES = ("1/1", "1/2", "2/1", "2/2")


@pytest.mark.parametrize(
    ("labels", "reported", "expected"),
    [
        (TWIN_CAGES, "1 2 3 4", [1, 2, 3, 4]),
        (TWIN_CAGES, "1 3 5 7", [1, None, None, None]),
        (TWIN_CAGES, "1 3 5 7 129", [1, 2, 3, 4, None]),
        (TWIN_CAGES, "1 3 5 7 17 18", [1, *[None] * 5]),
        (TWIN_CAGES, "2 3 4 128", [None] * 4),
        (("1/1", "1/2", "1/3"), "3", [None]),
        (("1/1", "1/2", "1/3"), "2 3", [2, 3]),
        (("1/1", "1/2", "1/3"), "2 3 81", [None, 2, None]),
        (("1/9", "1/10", "1/11", "1/12"), "9 10 11 12 17", [1, 2, 3, 4, None]),
        (TWIN_CAGES, "1/2/1 sw1p2", [3, 2]),
        (TWIN_CAGES, "swp1s1 swp2s0", [2, 3]),
        (TWIN_CAGES, "swp1s1 swp1s3", [None, None]),
        (("1/1/1/1", "1/1/1/2", "1/2/1"), "1 2 3 5", [1, 2, None, 3]),
        (("2/1/1", "2/1/2", "1/2"), "3 5 6", [3, 1, 2]),
        (("1/3/1", "1/3/2", "1/4"), "4 5 6 7", [None, 1, 2, 3]),
        (("sw1p1", "sw72p2"), "1 144", [1, 2]),
    ],
)
def test_a_switchs_numbers_match_its_labels_only_where_its_profile_is_plain(labels, reported, expected):
    assert matched([("leaf", each) for each in labels], *(("leaf", each) for each in reported.split())) == expected


def test_one_label_that_comes_with_its_number_settles_the_whole_switch():
    seen = [("leaf", "7", 7, None, ("1/2/2",)), ("leaf", "3")]
    assert matched([("leaf", each) for each in TWIN_CAGES], *seen) == [4, 2]


@pytest.mark.parametrize("other", ["mlx5_10", "mlx5_bond_0"])
def test_hca_numbers_are_not_guessed_on_a_host_whose_names_may_sort_otherwise(other):
    ends = [MappedPort(number, Side.A, "gpu", f"HCA-{number}") for number in (3, 5)]
    match, _ = match_ports([SeenPort("any", "gpu", "mlx5_4"), SeenPort("any", "gpu", other)], ends)
    assert match.link_id is None and "HCA-N cannot be told" in match.problem
