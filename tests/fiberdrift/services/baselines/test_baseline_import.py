import io
import zipfile
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import func, select

from baseline_store.plant.tables import links
from baseline_store.traces import tables as traces
from baseline_store.traces.baselines import event_tables
from detector.model.errors import InputError
from detector.model.links import Direction
from detector.model.trace import Labels
from fiberdrift.services.baselines.importing import import_baselines
from fiberdrift.services.baselines.storing import ImportOptions
from fiberdrift.simulate import OS2, Otdr, dirty_connector, make_route, shoot, shoot_sor
from ingest.files import archives
from ingest.files.archives import InputFile, read_zip
from ingest.formats.sor.names import TraceName, parse_trace_name, trace_file_name
from ingest.formats.sor.writer import write_sor
from tests.support.plant import ROUTE, row

SOR = shoot_sor(ROUTE, seed=99)


def zipped(members):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def strands(plant, link):
    return [(each["fiber"], each["direction"], each["wavelength_nm"]) for each in plant.history(link)]


def row_counts(monitor):
    with monitor.database.read() as connection:
        tables = (links, traces.baselines, traces.files)
        return [connection.scalar(select(func.count()).select_from(table)) for table in tables]


def test_two_commands_load_a_hand_over_and_say_where_it_stands(any_plant):
    plant = any_plant
    plant.map([row(1), row(2)])
    members = {
        "row a/L1-Fiber1_AB_850.sor": SOR,
        "row a\\L1-Fiber2_BA.SOR": shoot_sor(dirty_connector(ROUTE, 43, 1.6), direction=Direction.BA),
        "more.zip": zipped({"L1-Fiber3_1300.sor": shoot_sor(ROUTE, wavelength_nm=1300)}),
        "L9-Fiber1.sor": shoot_sor(ROUTE, seed=5),
        "__MACOSX/row a/._L1-Fiber1_AB_850.sor": b"litter",
        "report.pdf": b"%PDF",
    }
    (plant.site.folder / "package.zip").write_bytes(zipped(members))

    rehearsed = plant.run("baseline", "import", "package.zip", "--dry-run").out
    assert plant.history("L1") == []
    out = plant.run("baseline", "import", "package.zip").out
    assert out.startswith("Imported 3 baselines for 1 link. Other files than .sor, left out: 1.")
    assert "package.zip/L9-Fiber1.sor: the cable map has no link or trunk named L9" in out
    assert "Connector loss" in out and "L2" in out
    assert out.splitlines()[4:] == rehearsed.splitlines()[4:]
    assert strands(plant, "L1") == [(1, "AB", 850), (2, "BA", 850), (3, "AB", 1300)]
    assert plant.imported("package.zip")["unchanged"] == 3


def test_a_small_import_into_a_large_site_certifies_only_its_own_links(plant, monkeypatch):
    monkeypatch.setattr("fiberdrift.services.certify.certify.FEW_OTHER_LINKS", 2)
    plant.map([row(number) for number in range(1, 5)])
    plant.imported(plant.trace("L2-Fiber1.sor"))
    out = plant.run("baseline", "import", plant.trace("L1-Fiber1.sor")).out
    assert "\n  1 link: 1 pass, 0 marginal, 0 fail" in out
    assert "\n  1 fiber within the limits will be certified once nothing is missing\n" in out
    assert "Not in this import\n  3 links, " in out
    assert out.endswith("is missing for 2 links: L3, L4\n")


def test_a_long_import_logs_its_progress_off_a_terminal(plant, monkeypatch):
    paths = [plant.trace(f"L1-Fiber{fiber}.sor") for fiber in (1, 2)]
    monkeypatch.setattr("fiberdrift.cli.common.output.LOG_PROGRESS_EVERY_S", 0)
    result = plant.run("baseline", "import", *paths, "--json")
    assert {"Measuring: 1 of 2", "Storing: 1 of 2"} <= set(result.err.splitlines())
    assert result.records[0]["imported"] == 2


def test_the_optics_alone_show_a_trace_of_the_wrong_mode(plant):
    plant.map([row(1, fiber_type="", application="400GBASE-DR4")])
    (warning,) = plant.imported(plant.trace("L1-Fiber1.sor"))["warnings"]
    assert warning["reason"].startswith("a multimode trace (850 nm) on OS2 fiber")


def test_what_was_not_matched_is_kept_until_it_is(plant):
    plant.map([row(1)])
    assert len(plant.imported(plant.trace("L2-Fiber1.sor"), expect=2)["unmatched"]) == 1
    assert "L2-Fiber1.sor" in plant.run("baseline", "kept").out
    plant.map([row(2)])
    assert plant.imported("--kept")["imported"] == 1
    assert plant.run("baseline", "kept", "--json").records == []


def test_a_baseline_is_replaced_only_when_asked(plant):
    plant.baseline("L1-Fiber1.sor")
    result = plant.baseline("L1-Fiber1.sor")
    assert (result["imported"], len(result["conflicts"]), len(plant.history("L1"))) == (0, 1, 1)
    assert "--reason" in plant.run("baseline", "import", "--kept", "--replace", expect=2).err
    assert plant.imported("--kept", "--replace", "--reason", "reworked")["replaced"] == 1
    assert [each["reason"] for each in plant.history("L1")] == ["commissioning", "reworked"]


def test_a_retest_that_came_first_is_compared_on_import(plant):
    assert plant.retest("L1-Fiber1.sor", dirty_connector(ROUTE, 43, 0.8))["state"] == "unknown"
    plant.baseline("L1-Fiber1.sor")
    assert plant.site.status()["L1"]["state"] == "degraded"


def test_a_name_pattern_serves_baselines_and_retests(plant):
    plant.site.env["FIBERDRIFT_COMMISSIONING__NAME_PATTERN"] = "{link}/*_F{fiber}_{direction}"
    plant.map([row(1)])
    plant.imported(plant.trace("hall/L1/acme_F09_BA.sor"))
    assert strands(plant, "L1") == [(9, "BA", 850)]
    plant.site.send(plant.trace("later/L1/x_F9_BA.sor", dirty_connector(ROUTE, 43, 0.8)))
    assert plant.site.status()["L1"]["state"] == "degraded"
    assert "{link}" in plant.run("baseline", "import", "hall", "--name-pattern", "{cable}", expect=2).err


def test_the_header_serves_where_the_name_does_not(plant):
    plant.map([row(1)])
    plant.trace("in/0001.sor", labels=Labels(cable="l1", fiber="F03", origin="leaf-08"))
    plant.trace("in/0002.sor", labels=Labels(cable="L1", fiber="4"))
    plant.trace("in/0003.sor", labels=Labels(cable="L1"))
    plant.trace("in/L1-Fiber4.sor")
    result = plant.imported("in")
    assert strands(plant, "L1") == [(3, "BA", 850), (4, "AB", 850)]
    assert [each["file"] for each in result["conflicts"] + result["unmatched"]] == ["in/0002.sor", "in/0003.sor"]


def test_another_spelling_of_a_link_serves_its_retests_too(plant):
    plant.map([row(1, link="gpu-001:mlx5/2")])
    plant.baseline("GPU-1_mlx5_2-Fiber1.sor")
    plant.site.send(plant.trace("GPU-1_mlx5_2-Fiber1.sor", dirty_connector(ROUTE, 43, 0.8)))
    assert {name: each["state"] for name, each in plant.site.status().items()} == {"gpu-001:mlx5/2": "degraded"}


def test_a_copied_acquisition_and_a_wrong_mode_warn_and_fail(plant):
    plant.map([row(1)])
    trace = shoot(ROUTE)
    for fiber in (1, 2):
        edited = replace(trace, labels=Labels(fiber=str(fiber)), levels_db=trace.levels_db - fiber)
        (plant.site.folder / f"L1-Fiber{fiber}.sor").write_bytes(write_sor(edited))
    plant.trace("L1-Fiber3_850.sor", make_route(fiber=OS2))
    plant.trace("L1-Fiber4.sor")

    assert {each["file"]: each["reason"] for each in plant.imported(".")["warnings"]} == {
        "L1-Fiber1.sor": "the same acquisition is filed as L1 fiber 2 AB 850 nm",
        "L1-Fiber2.sor": "the same acquisition is filed as L1 fiber 1 AB 850 nm",
        "L1-Fiber3_850.sor": "a single-mode trace (1310 nm) on OM4 fiber: `baseline withdraw` takes it away",
    }
    results = plant.run("certify", "--json", expect=1).records
    assert [each["fiber"] for each in results if each["result"] == "fail"] == [1, 2, 3]

    plant.run("baseline", "withdraw", "L1", "L1-Fiber2.sor", "--reason", "a copy")
    plant.run("baseline", "withdraw", "L1", "L1-Fiber3_850.sor", "--reason", "wrong mode")
    assert "fail" not in [each["result"] for each in plant.run("certify", "--json", expect=1).records]
    assert "wrong mode" in plant.run("links", "history", "L1").out


def test_a_length_that_comes_later_tells_the_link_from_its_cords(plant):
    route = make_route([3, 40, 25], seed=1)
    plant.imported(plant.trace("L1-Fiber1.sor", route, otdr=Otdr(receive_m=0)))
    with plant.site.monitor().database.read() as connection:
        assert event_tables(connection, [1])[1].length_m == pytest.approx(43, abs=0.5)
    plant.map([row(1, length_m=68)])
    with plant.site.monitor().database.read() as connection:
        assert event_tables(connection, [1])[1].length_m == pytest.approx(68, abs=0.5)


def test_an_unreadable_file_is_named_and_the_rest_go_in(plant):
    (plant.site.folder / "cut.sor").write_bytes(SOR[:500])
    result = plant.run("baseline", "import", "cut.sor", plant.trace("L1-Fiber1.sor"), expect=2)
    assert result.err.startswith("fiberdrift: cut.sor: ") and result.out.startswith("Imported 1 baseline ")
    assert "cut.sor" in plant.run("rejects", "list").out


def test_an_interrupted_import_leaves_nothing(any_monitor, monkeypatch):
    def interrupted(surveyed, _description, _):
        yield from surveyed
        raise KeyboardInterrupt

    monkeypatch.setattr("fiberdrift.services.baselines.importing._FILES_AT_ONCE", 1)
    with pytest.raises(KeyboardInterrupt):
        import_baselines(any_monitor, [InputFile(f"L{n}.sor", SOR) for n in range(3)], track=interrupted)
    assert row_counts(any_monitor) == [0, 0, 0]


def test_several_processes_import_every_file(monitor):
    report = import_baselines(
        monitor, [InputFile(f"L{n // 10}-Fiber{n}.sor", SOR) for n in range(130)], ImportOptions(jobs=2)
    )
    assert (report.imported, row_counts(monitor)) == (130, [13, 130, 1])


def test_a_zip_never_escapes_or_overruns():
    inner = zipped({"a.zip": zipped({"b.zip": zipped({"deep.sor": b"x"})})})
    data = zipped({"../up.sor": b"x", "/abs.sor": b"x", "big.sor": bytes(2**20 + 1), "in.zip": inner})
    assert {member.name: member.error for member in read_zip("z", data, 2**20)} == {
        "z/../up.sor": "its path leads out of the zip",
        "z/abs.sor": None,
        "z/big.sor": "larger than the limit of 1 MiB",
        "z/in.zip/a.zip/b.zip": "zips are nested past the limit of 3",
    }


@pytest.mark.parametrize(
    ("limit", "cause"), [("MAX_MEMBERS", "holds more"), ("FREE_EXPANSION_BYTES", "unpacks to more")]
)
def test_a_zip_past_its_limits_is_refused_before_it_is_read(monkeypatch, limit, cause):
    monkeypatch.setattr(archives, limit, 1)
    with pytest.raises(InputError, match=cause):
        next(read_zip("z", zipped({"a": b"x", "b": bytes(2**20)}), 2**30))


@given(st.integers(0, 200), st.binary(min_size=1, max_size=4))
def test_a_damaged_zip_gives_our_error(offset, damage):
    sound = zipped({"a.sor": b"abc" * 50, "b.sor": b"def"})
    try:
        members = list(read_zip("z", sound[:offset] + damage + sound[offset + len(damage) :], 1000))
    except InputError as error:
        assert str(error).startswith("z: ")
    else:
        assert all(member.error or member.data in (b"abc" * 50, b"def", b"") for member in members)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("RackA-SW1-Port1-Fiber3_BA_850.sor", ("RackA-SW1-Port1", 3, "BA", 850)),
        ("L1_fibre 03_1310nm_B-A.SOR", ("L1", 3, "BA", 1310)),
        ("12km-loss-1.6.sor", ("12km-loss-1.6", 1, "AB", None)),
    ],
)
def test_file_names(name, expected):
    assert parse_trace_name(name) == TraceName(*expected)


@given(st.text('a1:/\\%2F.*"-', min_size=1, max_size=9))
def test_any_link_has_a_file_name_that_leads_back_to_it(link):
    name = trace_file_name(link, 3, Direction.BA, 850)
    assert not set(name) & set(':/\\*"') and not archives.is_system_file(name)
    assert parse_trace_name(name) == TraceName(link, 3, Direction.BA, 850)


@pytest.mark.parametrize(
    ("name", "reason"), [("L1-Fiber99.sor", "L1 has no fiber 99"), ("L2-Fiber1.sor", "L2 is copper")]
)
def test_a_trace_of_a_fiber_that_the_link_lacks_is_kept_and_no_baseline(plant, name, reason):
    plant.map([row(1), row(2, fiber_type="DAC", application="")])
    report = plant.imported(plant.trace(name), plant.trace("L1-Fiber6.sor"))
    assert report["imported"] == 1 and reason in report["unmatched"][0]["reason"]
