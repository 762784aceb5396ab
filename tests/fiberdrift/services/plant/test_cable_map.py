import json

import openpyxl
import pytest

from baseline_store.samples.port_names import match_unstored
from detector.ports.matching import SeenPort
from fiberdrift.simulate import dirty_connector
from tests.support.plant import HEADER, ROUTE, row
from tests.support.shared import shared

DIRTY = dirty_connector(ROUTE, 43, 0.8)
FULL = {
    "trunk": "T1",
    "trunk_first_strand": 13,
    "polish": "apc",
    "connector type": "MPO-12",
    "cooling zone": "CDU-2",
    "landmarks": "PP-3@43; PP 1 at 3 m",
}


def report(plant, rows, *options):
    return plant.map(rows, *options, "--json").records[0]


def topology(*cables):
    """Hosts' third adapters on leaf-08, in the --ports form."""
    return "".join(
        f"CA 9 1 0x{0x2C90300000100 + host:016x} 4x NDR - SW 2 {port} 0x0002c903000000aa "
        f"( 'gpu-{host:03} HCA-3' - 'leaf-08' )\n"
        for host, port in cables
    )


def test_a_row_becomes_a_link_with_its_applications_budget(any_plant):
    any_plant.map([row(1, application="400g sr4", fiber_type="om 4", polarity="b-a-b", **FULL)])
    link = any_plant.links()["L1"]
    assert (link["application"], link["budget_db"], link["lit_fibers"]) == (
        "400GBASE-SR4",
        1.8,
        [1, 2, 3, 4, 9, 10, 11, 12],
    )
    assert (link["fiber_type"], link["polarity"], link["polish"], link["cooling_zone"]) == (
        "OM4",
        "B+A+B",
        "APC",
        "CDU-2",
    )
    assert link["landmarks"] == [{"name": "PP 1", "distance_m": 3}, {"name": "PP-3", "distance_m": 43}]
    assert (link["a_is_host"], link["b_is_host"]) == (True, False)


def test_only_the_ends_are_required(plant):
    plant.map("a_device,a_port,b_device,b_port\ngpu-041,mlx5_2,leaf-08,1/23\n")
    assert list(plant.links()) == ["gpu-041-mlx5_2"]


def test_a_finding_names_its_landmark(plant):
    plant.map([row(1, **{"Landmark 1": "panel PP-3", "Landmark 1 distance (ft)": 141})])
    plant.baseline("L1-Fiber1.sor")
    assert plant.retest("L1-Fiber1.sor", DIRTY)["findings"][0]["landmark"] == "panel PP-3"


def test_an_export_imports_as_it_was(plant):
    plant.baseline("bare-Fiber1.sor")
    plant.map([row(1, link="=cmd|x", a_rack="@R", budget_db=1.25, **FULL), row(2, fiber_type="DAC", stage="retired")])
    plant.map(topology((7, 7)))
    exported = plant.run("links", "export").out
    assert "'=cmd|x" in exported
    assert report(plant, exported)["counts"] == {"unchanged": 4}
    assert plant.run("links", "export").out == exported


def test_importing_again_says_what_changed(any_plant):
    plant = any_plant
    plant.map([row(number) for number in range(1, 6)])
    rows = [row(1), row(2, length_m=50), row(3, b_port="1/33"), row(4, link="new"), row(6)]
    before = plant.links()
    rehearsed = report(plant, rows, "--dry-run")
    assert plant.links() == before

    result = report(plant, rows)
    assert result == rehearsed | {"dry_run": False}
    assert result["counts"] == {"unchanged": 1, "changed": 1, "moved": 1, "renamed": 1, "added": 1}
    assert result["changes"][0]["changes"] == [{"field": "length_m", "before": "48", "after": "50"}]
    assert result["missing"] == ["L5"]
    assert "L5 retired" in plant.map(rows, "--retire-missing").out


def test_columns_that_a_sheet_lacks_are_kept(plant):
    plant.map([row(1, stage="burn-in")])
    assert report(plant, "a_device,a_port,b_device,b_port\nleaf-08,1/1,gpu-001,mlx5_2\n")["counts"] == {"unchanged": 1}


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (row(3, length_m="long"), "row 3, column length_m: 'long' is not a number"),
        (row(3, b_port=""), "row 3, column b_port: is empty"),
        (row(3, fiber_type="OM9"), "row 3, column fiber_type"),
        (row(3, link="l2"), "row 3, column link: l2 is in row 2 too"),
        (row(3, b_port="1/2"), "row 3, column b_port: leaf-08:1/2 is an end of L2"),
        (row(3, b_port="1/1"), "row 3, column b_port: leaf-08:1/1 is an end of L1"),
        (row(3, landmarks="PP-3"), "row 3, column landmarks"),
    ],
)
def test_a_refused_sheet_leaves_nothing(plant, bad, cause):
    plant.map([row(1)])
    assert cause in plant.map([row(2), bad], expect=2).err
    assert list(plant.links()) == ["L1"]


def test_a_row_that_clashes_with_another_worksheets_names_that_worksheet(plant):
    book = openpyxl.Workbook()
    for title, values in (("Hall 1", row(1)), ("Hall 2", row(2, link="L1"))):
        sheet = book.create_sheet(title)
        sheet.append(list(values))
        sheet.append(list(values.values()))
    book.save(plant.site.folder / "map.xlsx")
    refusal = plant.run("links", "import", "map.xlsx", expect=2).err
    assert "Hall 2: row 2, column link: L1 is in row 2 of map.xlsx, worksheet Hall 1 too" in refusal


def test_two_links_can_swap_ports(plant):
    plant.map([row(1), row(2)])
    assert report(plant, [row(1, b_port="1/2"), row(2, b_port="1/1")])["counts"] == {"moved": 2}


@pytest.mark.parametrize("name", ["L1", ""])
def test_a_link_known_from_a_trace_takes_its_ends(plant, name):
    known_as = name or "R1-gpu-001-mlx5_2"
    plant.baseline(f"{known_as}-Fiber1.sor")
    plant.map([row(1, link=name)])
    assert {each: link["b_port"] for each, link in plant.links().items()} == {known_as: "1/1"}
    assert plant.retest(f"{known_as}-Fiber1.sor")["state"] == "healthy"


def test_a_moved_and_renamed_link_keeps_its_baseline(any_plant):
    plant = any_plant
    plant.map([row(1), row(2)], "--at", "2020-01-01")
    plant.baseline("L1-Fiber1.sor")
    assert "end of L2" in plant.run("links", "move", "L1", "--b", "leaf-08:1/2", expect=2).err
    assert "taken" in plant.run("links", "move", "L1", "--name", "l2", expect=2).err
    plant.run("links", "move", "L1", "--b", "leaf-09:1/5", "--at", "2021-05-01", "--by", "day-shift")
    plant.run("links", "move", "leaf-09 1/5", "--name", "M1")

    plant.site.send(plant.trace("L1-Fiber1.sor", DIRTY))
    assert {name: each["state"] for name, each in plant.site.status().items()} == {"M1": "degraded", "L2": "unknown"}
    added, moved, renamed = plant.run("links", "history", "M1", "--json").records
    assert (added["at"][:4], moved["at"][:10], moved["by"], renamed["action"]) == (
        "2020",
        "2021-05-01",
        "day-shift",
        "renamed",
    )


def test_a_link_in_another_trunk_leaves_its_baseline_behind(plant):
    plant.map([row(1, trunk="T1")])
    plant.baseline("L1-Fiber1.sor")
    assert report(plant, [row(1, trunk="T2")])["counts"] == {"recabled": 1}
    assert plant.site.status()["L1"]["state"] == "unknown"

    plant.map([row(1, trunk="T1")])
    plant.map([row(1, trunk="T2")], "--keep-baselines")
    assert plant.site.status()["L1"]["state"] == "healthy"


def test_a_trace_from_before_a_recabling_is_of_the_old_glass(plant):
    plant.map([row(1)])
    plant.baseline("L1-Fiber1.sor")
    plant.run("links", "move", "L1", "--new-glass")
    assert plant.baseline("L1-Fiber1.sor")["imported"] == 1
    assert plant.retest("L1-Fiber1.sor", DIRTY, "--at", "2h ago")["state"] == "healthy"
    assert plant.retest("L1-Fiber1.sor", DIRTY)["state"] == "degraded"


def test_stages_and_retiring(plant):
    plant.map([row(1), row(2), row(3, a_rack="R2")])
    plant.run("links", "stage", "R1", "burn-in")
    plant.run("links", "retire", "L3", "--reason", "rack removed")
    assert [link["stage"] for link in plant.links().values()] == ["burn_in", "burn_in", "retired"]
    plant.map([row(4, b_port="1/3")])
    assert "end of L4" in plant.run("links", "stage", "L3", "in_service", expect=2).err


def test_copper_and_aoc_are_never_asked_for_a_trace(plant):
    plant.map([row(1, fiber_type="copper", application=""), row(2, fiber_type="", application="400G AOC")])
    assert [link["medium"] for link in plant.links().values()] == ["copper", "aoc"]
    assert "baseline" not in json.dumps([each["reasons"] for each in plant.site.status().values()])
    assert plant.run("certify", "--json", expect=None).out == ""


def test_a_topology_is_compared_with_the_plan(any_plant):
    plant = any_plant
    plant.map([row(number) for number in range(1, 5)])
    before = plant.links()
    result = report(plant, topology((1, 1), (2, 3), (3, 2), (9, 9)))
    assert (
        result["miswires"][0] == "L2 is planned as gpu-002:mlx5_2 ↔ leaf-08:1/2, but gpu-002:HCA-3 ↔ leaf-08:3 was seen"
    )
    assert (len(result["miswires"]), result["missing"], result["counts"]) == (2, ["L4"], {"unchanged": 1, "added": 1})
    assert before.items() < plant.links().items()

    with plant.site.monitor().database.read() as connection:
        by_guid, by_name = match_unstored(
            connection, [SeenPort("", "0x2c90300000101", "1"), SeenPort("", "gpu-001", "mlx5_2")]
        )
    assert by_guid == by_name != (None, None, by_name.problem)


def test_a_plan_names_the_links_that_were_discovered(plant):
    plant.map(topology((1, 1), (2, 3)))
    result = report(plant, [row(1), row(2)])
    assert result["counts"] == {"renamed": 1, "added": 1, "retired": 1}
    assert ["L2 is planned" in line for line in result["miswires"]] == [True]


def test_a_later_topology_moves_what_it_discovered(plant):
    plant.map(topology((1, 1), (2, 2)))
    assert report(plant, topology((1, 2), (2, 1)))["counts"] == {"moved": 2}
    assert [link["b_port"] for link in plant.links().values()] == ["2", "1"]


def test_a_topology_cut_short_is_refused(plant):
    assert "line 2" in plant.map(topology((1, 1), (2, 2))[:-30], expect=2).err


def test_a_sheet_with_no_rows_retires_nothing(plant):
    assert "no links" in plant.map(HEADER, "--retire-missing", expect=2).err


@pytest.mark.parametrize(
    ("file", "count"),
    [
        ("ibnetdiscover/ufm_sdk_3.0-selene.storage.txt", 3286),
        ("ibnetdiscover/infiniband_exporter-ibnetdiscover-test.out", 4),
        ("ibnetdiscover/ibtopotool-1.topo", 7),
        ("cable_map/ufm_sdk_3.0-ndt.csv", 400),
        ("cable_map/ufm_sdk_3.0-ndth2s.csv", 320),
        ("cable_map/ufm_sdk_3.0-switch_to_host_topo1.ndt", 2223),
    ],
)
def test_public_maps(plant, file, count):
    path = shared(f"fabric/{file}")
    assert plant.run("links", "import", path, "--json").records[0]["counts"] == {"added": count}
    assert plant.run("links", "import", path, "--json").records[0]["counts"] == {"unchanged": count}


def test_an_ndt_plan_gives_every_cable_of_the_fabric(plant):
    plan = "#StartDevice,StartPort,EndDevice,EndPort,LinkType\n" + "".join(
        f"gpu-1,gpu-1 ibp{n}s0,leaf-1,Port {n},{kind}\n" for n, kind in enumerate((" Data", "data.", "", "Power"), 1)
    )
    assert "left out: 1" in plant.map(plan).out
    assert [(link["a_port"], link["a_is_host"]) for link in plant.links().values()] == [
        (f"ibp{n}s0", True) for n in (1, 2, 3)
    ]


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({"trunk_strands": 48}, "row 3, column trunk_strands: L1 gives t1 24 strands"),
        ({"trunk_first_strand": 14}, "row 3, column trunk_strands: L2 lights strand 25, and t1 has 24"),
        ({"trunk": "", "trunk_strands": 24}, "row 3, column trunk_strands: the row names no trunk"),
    ],
)
def test_a_count_of_strands_that_cannot_be_right_is_refused(plant, second, cause):
    first = row(1, trunk="T1", trunk_first_strand=1, trunk_strands=24)
    assert cause in plant.map([first, row(2, trunk="t1", trunk_first_strand=13) | second], expect=2).err


def test_a_count_of_strands_does_not_follow_a_link_to_another_trunk(plant):
    plant.map([row(number, trunk=f"T{number}", trunk_strands=24) for number in (1, 2, 3)])
    plant.map([row(1, trunk="T8"), row(2, trunk="T2"), row(3, trunk="T3")])
    plant.run("links", "move", "L2", "--trunk", "T9")
    assert [each["trunk_strands"] for each in plant.links().values()] == [None, None, 24]


def test_two_links_on_one_strand_are_named(plant):
    rows = [row(n, trunk="T1", trunk_first_strand=first) for n, first in ((1, 1), (2, 13), (3, 5))]
    assert "L2 and L3 both light strand 13 of T1: check trunk_first_strand" in plant.map(rows).out
    assert "both light" not in plant.run("links", "move", "L3", "--first-strand", "25").out
    assert "both light strand 1 of T1" in plant.run("links", "move", "L3", "--first-strand", "1").out


def test_a_link_cannot_move_past_the_end_of_its_trunk(plant):
    plant.map([row(1, trunk="T1", trunk_first_strand=1, trunk_strands=24), row(2)])
    move = ("links", "move", "L2", "--trunk", "t1", "--first-strand")
    assert "L2 lights strand 25, and t1 has 24" in plant.run(*move, 14, expect=2).err
    plant.run(*move, 13)


def test_a_trunks_size_is_read_as_catalogs_write_it(plant):
    sizes = {"144F": 144, "24 f": 24, "72 Fibres": 72, "48 strands": 48, "96 core": 96}
    plant.map([row(n, trunk=f"T{n}", trunk_strands=size) for n, size in enumerate(sizes)])
    assert [each["trunk_strands"] for each in plant.links().values()] == list(sizes.values())
    assert "'24 m' is not a number in strands" in plant.map([row(1, trunk="T1", trunk_strands="24 m")], expect=2).err


@pytest.mark.parametrize("column", ["landmarks", "path"])
def test_a_row_from_the_other_end_has_its_distances_turned_round(plant, column):
    panel = {"landmarks": "PP-3 @ 5 m", "path": "C-2 > PP-3 (at 5 m) > C-1"}[column]
    plant.map([row(1)])
    plant.map(f"a_device,a_port,b_device,b_port,{column}\nleaf-08,1/1,gpu-001,mlx5_2,{panel}\n")
    link = plant.links()["L1"]
    assert (link["a_device"], link["landmarks"]) == ("gpu-001", [{"name": "PP-3", "distance_m": 43}])


def test_distances_from_the_other_end_need_a_length(plant):
    plant.map([row(1, length_m="")])
    refused = plant.map("a_device,a_port,b_device,b_port,landmarks\nleaf-08,1/1,gpu-001,mlx5_2,PP-3 @ 5 m\n", expect=2)
    assert "row 2" in refused.err and "give its length_m" in refused.err
