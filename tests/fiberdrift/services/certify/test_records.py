"""`records import`, later readings through `send`, and `readiness`."""

import zipfile
from datetime import UTC, datetime

import openpyxl
import pytest

from baseline_store.traces.records import prune_loss_readings
from tests.support.handover import WALKDOWN, Handover, png, sound_route, write_sheet
from tests.support.site import Site

MAP = """link,a_device,a_port,a_rack,b_device,b_port,b_rack,fiber_type,application
L1,gpu-1,mlx5_0,R1,leaf,1,R9,OM4,400G SR4
"""


@pytest.fixture
def mapped(site):
    (site.folder / "map.csv").write_text(MAP)
    site.run("links", "import", "map.csv")
    return site


def load(site, text, *options, expect=0):
    (site.folder / "sheet.csv").write_text(text, encoding="utf-8")
    return site.run("records", "import", "sheet.csv", *options, expect=expect)


def record(site):
    return site.run("link", "show", "L1", "--json").records[0]


def losses(site):
    fields = ("fiber", "direction", "wavelength_nm", "insertion_loss_db", "return_loss_db")
    return sorted(tuple(each[name] for name in fields) for each in record(site)["loss_readings"])


@pytest.mark.parametrize(
    "text",
    [
        "link,fiber,wavelength_nm,insertion_loss_db,return_loss_db\nL1,3,850,1.25,31\nL1,3,1300,0.9,\n",
        "Loss report\n\nCable ID;Fibre;λ;IL (dB);ORL\nl1;F3;850 nm;1,25;-31\nL1;3,0;1300;0,9 dB;\n",
        "Link,Strand,IL 850 nm (dB),RL 850,Loss@1300,Limit 850\nL1,3,1.25,31,0.90,1.8\n",
        "link,850 nm,1300 nm,ORL 850 A>B\nL1-Fiber3,-1.25,-0.9,31\n",
    ],
)
def test_every_layout_of_a_loss_sheet_gives_the_same_readings(mapped, text):
    load(mapped, text)
    assert losses(mapped) == [(3, "AB", 850, 1.25, 31), (3, "AB", 1300, 0.9, None)]


def test_the_conditions_of_a_test_are_kept(mapped):
    header = "link,fiber,IL 850,Test date,Tested by,Instrument,Serial,Cal date,Temp (°F),Humidity"
    load(mapped, f"{header}\nL1,1,1.1,13 Mar 2026,night-shift,OLTS,77,2026-01-15,77,45%\n")
    (reading,) = record(mapped)["loss_readings"]
    assert reading["at"] == "2026-03-13T00:00:00Z"
    assert reading["conditions"] == {
        "technician": "night-shift",
        "instrument": "OLTS 77",
        "calibrated_on": "2026-01-15",
        "temperature_c": 25,
        "humidity_percent": 45,
    }


def test_repeats_are_harmless_and_a_dry_run_stores_nothing(database_url, tmp_path):
    text = "link,fiber,IL 850,polarity,continuity\nL1,1,1.1,B,pass\n"
    with Site(tmp_path, database_url) as site:
        (tmp_path / "map.csv").write_text(MAP)
        site.run("links", "import", "map.csv")
        assert "1 loss reading, 1 polarity test" in load(site, text, "--dry-run").out
        assert losses(site) == []
        assert [load(site, text, "--json").records[0]["new"] for _ in range(2)] == [2, 0]
        assert len(losses(site)) == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("link,fiber,IL 850\nL1,1,1.1\nL7,1,1.1\n", "row 3, column link: 'L7' is not in the cable map"),
        ("link,fiber,IL 850\nL1,1,1.1\nL1,2,high\n", "row 3, column IL 850: 'high' is not a number"),
        ("link,fiber,loss\nL1,1,1.1\n", "needs a wavelength"),
        ("link,fiber,IL 850\nL1,1-4,1.1\n", "of one fiber"),
        ("link,fiber,IL 850,date\nL1,1,1.1,01/02/2026\n", "--date-order"),
        ("link,fiber,IL 850,date\nL1,1,1.1,2126-01-02\n", "in the future"),
        ("link,end,result\nL1,A,maybe\n", "'maybe' is not one of pass, fail"),
        ("link,colour\nL1,aqua\n", "has a link column, and none for"),
        ("rack,check,result\nR1,bond,3 V\n", "is not a number in ohm"),
        ("rack,check,result,reading\nR1,bond,pass,OL\n", "'OL' is not a number"),
        ("rack,check,result\nR5,labels,pass\n", "'R5' is not in the cable map"),
        (MAP.replace("application", "polarity").replace("400G SR4", "A+B+A"), "is a cable map"),
    ],
)
def test_a_refused_sheet_names_its_cause_and_takes_the_sound_ones_with_it(mapped, text, cause):
    (mapped.folder / "a.csv").write_text("link,fiber,IL 850\nL1,4,1.0\n")
    (mapped.folder / "b.csv").write_text(text)
    assert cause in mapped.run("records", "import", "a.csv", "b.csv", expect=2).err
    assert losses(mapped) == []


def test_unknown_links_can_be_left_out(mapped):
    assert "unknown names: L7" in load(mapped, "link,fiber,IL 850\nL1,1,1.1\nL7,1,1.1\n", "--skip-unknown").out
    assert len(losses(mapped)) == 1


def test_a_workbook_of_two_kinds_names_only_the_worksheets_that_nothing_read(mapped):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, header, row in (
        ("Loss", ["Link", "Fiber", "IL 850"], ["L1", 1, 1.1]),
        ("Walkdown", ["Rack", "Check", "Result"], ["R1", "Labels", "pass"]),
        ("Scope", ["Jumper", "Verdict"], ["L1", "FAIL"]),
    ):
        sheet = book.create_sheet(title)
        sheet.append(header)
        sheet.append(row)
    book.save(mapped.folder / "all.xlsx")
    (report,) = mapped.run("records", "import", "all.xlsx", "--json").records
    assert report["notes"] == ["all.xlsx: left out the worksheets that lack the columns: Scope"]


def test_a_zip_with_a_workbook_and_images_comes_back_byte_for_byte(mapped):
    book = openpyxl.Workbook()
    tabs = {
        "Loss": [["Link", "Fiber", "IL 850"], ["L1", 1, 1.1]],
        "Scope": [
            ["Link", "End", "Result", "Image"],
            ["L1", "End A", "FAIL", r"C:\scope\A\1.PNG"],
            ["L1", "b", "Pass", "B/1.png"],
        ],
        "Walkdown": [["Rack", "Check", "Result"], ["R1", "Labels", "pass"]],
    }
    for title, rows in tabs.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(mapped.folder / "all.xlsx")
    with zipfile.ZipFile(mapped.folder / "handover.zip", "w") as archive:
        archive.write(mapped.folder / "all.xlsx", "sheets/all.xlsx")
        for name, data in {"A/1.png": png(1), "B/1.png": png(2), "map.csv": MAP, "L1.sor": b"trace"}.items():
            archive.writestr(name, data)
    assert (
        "1 loss reading, 2 inspections, 1 walkdown check, 2 images"
        in mapped.run("records", "import", "handover.zip").out
    )
    assert [(each["end"], each["passed"]) for each in record(mapped)["inspections"]] == [("A", False), ("B", True)]
    mapped.run("export")
    given = {path.name: path.read_bytes() for path in (mapped.folder / "export").rglob("*.*") if path.suffix != ".csv"}
    assert given == {"1.PNG": png(1), "1 (2).png": png(2), "all.xlsx": (mapped.folder / "all.xlsx").read_bytes()}


def test_a_sheet_cannot_pull_in_files_from_outside_its_folder(mapped):
    (mapped.folder / "private.png").write_bytes(png(1))
    written = ("../private.png", str(mapped.folder / "private.png"), "face.png")
    rows = [{"link": "L1", "fiber": n, "inspection": "pass", "image": name} for n, name in enumerate(written, 1)]
    write_sheet(mapped.folder / "in" / "scope.csv", rows)
    (mapped.folder / "in" / "face.png").write_bytes(png(2))
    assert "2 of its images were not found" in mapped.run("records", "import", "in/scope.csv").out
    assert [bool(each["image_sha256"]) for each in record(mapped)["inspections"]] == [False, False, True]


def test_a_later_reading_shows_as_added_loss_until_it_falls_again(mapped):
    def send(day, loss_db):
        (mapped.folder / "later.csv").write_text(f"link,fiber,wavelength,loss,date\nL1,3,850,{loss_db},2026-04-{day}\n")
        mapped.send("later.csv")
        return mapped.status()["L1"]

    load(mapped, "link,fiber,IL 850,date\nL1,3,1.0,2026-03-13\n")
    assert send(10, 1.03)["loss_changes"] == []
    worse = send(11, 1.6)
    assert (worse["state"], worse["loss_changes"][0]["added_loss_db"], worse["budget_left_db"]) == (
        "degraded",
        0.6,
        0.2,
    )
    assert "fiber 3: +0.60 dB at 850 nm" in mapped.run("status").out
    assert send(11, 1.6) == worse
    assert send(12, 1.02)["loss_changes"] == []
    with mapped.monitor().database.write() as connection:
        assert prune_loss_readings(connection, datetime(2026, 6, 1, tzinfo=UTC)) == 2
    assert [each[3] for each in losses(mapped)] == [1.0, 1.02]


@pytest.fixture
def cabled(site):
    handover = Handover(site.folder / "handover")
    handover.plan("L1", a_rack="R1", b_rack="R1")
    handover.test("L1", 1, sound_route())
    handover.load(site)
    return site


def walk(site, changes=(), day=14):
    checks = {name: value for name, value in (WALKDOWN | dict(changes)).items() if value}
    rows = [
        {"rack": "r1", "check": k, "result": v, "by": "day-shift", "date": f"2026-03-{day}"} for k, v in checks.items()
    ]
    site.run("records", "import", write_sheet(site.folder / "walk.csv", rows))
    result = site.run("readiness", "R1", "--json", expect=None)
    assert result.code == (result.records[0]["result"] == "no-go")
    return result.records[0]["reasons"]


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"Bond to ground": "0.1"}, "Bond to ground: 0.1 ohm, and it must be under 0.1 ohm"),
        ({"Coolant pressure hold": "0.25 h"}, "Coolant pressure hold: 15 min, and it must be at least 30 min"),
        ({"Lockout": None}, "not signed off: Lockout"),
        ({"Labels": "FAIL"}, "Labels: signed off as a fail"),
        ({"PDU voltage, feed B": "120 V"}, "PDU voltage: 120 V, and it must be at least 187 and at most 528 V"),
        ({"Coolant flow": "80 lpm"}, "not signed off: Coolant flow (80 L/min has no limit, so it needs a pass)"),
    ],
)
def test_one_check_makes_a_no_go_until_it_is_signed_again(cabled, changes, reason):
    assert walk(cabled, changes) == [reason]
    assert walk(cabled, {"Bond to ground": "40 mΩ", "Coolant pressure hold": "30"}, day=15) == []


def test_a_failed_check_counts_even_off_the_list_and_so_does_a_failing_fiber(cabled):
    assert cabled.run("readiness", "--json", expect=1).records[0]["reasons"] == ["no walkdown"]
    load(cabled, "link,fiber,continuity\nL1,1,open\n")
    reasons = walk(cabled, {"Drip tray": "fail"})
    assert reasons == ["Drip tray: signed off as a fail", "L1 fiber 1: failed its continuity test"]


@pytest.mark.parametrize("day", ["", "2026-03-14"])
def test_a_result_that_comes_back_counts_again(cabled, day):
    def reasons_after(header, *rows):
        out = load(cabled, "\n".join([f"{header},date", *(f"{row},{day}" for row in rows)])).out
        return cabled.run("readiness", "R1", "--json", expect=None).records[0]["reasons"], out

    assert walk(cabled, {}, day=13) == []
    for header, row, fault in (
        ("rack,check,result", "R1,Labels,{}", "Labels: signed off as a fail"),
        ("link,fiber,continuity", "L1,1,{}", "L1 fiber 1: failed its continuity test"),
    ):
        failed, passed = row.format("fail"), row.format("pass")
        assert reasons_after(header, failed)[0] == [fault]
        assert reasons_after(header, passed)[0] == []
        reasons, out = reasons_after(header, failed)
        assert reasons == [] and "later sheets have changed 1 of its results" in out
        assert reasons_after(header.upper(), failed)[0] == [fault]
        assert reasons_after(header, passed, failed, passed)[0] == []
        assert "(3 known already)" in reasons_after(header, passed, failed, passed)[1]


def test_a_walkdown_may_have_a_column_for_each_check(cabled):
    row = {"Rack": "R1", **WALKDOWN, "Signed by": "day-shift", "Bond (mohm)": 250}
    del row["Bond to ground"]
    cabled.run("records", "import", write_sheet(cabled.folder / "walk.csv", [row]))
    text = cabled.run("readiness", expect=1).out
    assert "10 of 11 checks passed" in text
    assert "0.25 ohm" in text


@pytest.mark.parametrize(
    ("cells", "result", "reason"),
    [
        ("1.2,1.0,FAIL", "fail", "(the tester's limit 1.00)"),
        ("1.2,1.0,", "fail", "(the tester's limit 1.00)"),
        ("1.2,,FAIL", "fail", "the loss test set failed it"),
        ("2.5,3.0,PASS", "fail", "(budget 1.80)"),
        ("1.2,1.5,PASS", "pass", "(budget 1.80)"),
    ],
)
def test_a_fiber_must_pass_both_the_testers_limits_and_ours(mapped, cells, result, reason):
    def certified(cells, day):
        load(mapped, f"link,fiber,date,IL 850,Limit (dB),Result\nL1,1,2026-03-{day},{cells}\n")
        return mapped.run("certify", "L1", "--json", expect=1).records[0]

    fiber = certified(cells, 13)
    assert (fiber["result"], reason in fiber["reason"]) == (result, True)
    assert certified("0.5,1.0,PASS", 14)["result"] == "pass"


@pytest.mark.parametrize("reference", ["", "L1,3,1.19,2026-03-13"])
@pytest.mark.parametrize(
    ("cells", "said"),
    [
        ("1.2,1.0,", "1.20 dB at 850 nm on a loss test set, over the limit of 1.00 dB"),
        ("1.2,,FAIL", "1.20 dB at 850 nm on a loss test set, which failed it"),
        ("2.5,3.0,PASS", "at 850 nm on a loss test set"),
    ],
)
def test_a_later_reading_that_fails_degrades_the_link_until_one_passes(mapped, reference, cells, said):
    def send(cells, day):
        (mapped.folder / "later.csv").write_text(f"link,fiber,date,IL 850,Limit,Result\nL1,3,2026-04-{day},{cells}\n")
        mapped.send("later.csv")
        return mapped.status()["L1"]

    if reference:
        load(mapped, f"link,fiber,IL 850,date\n{reference}\n")
    failed = send(cells, 10)
    assert (failed["state"], failed["cause"]) == ("degraded", "fiber")
    assert said in " ".join(mapped.run("status").out.split())
    assert send("1.2,1.5,PASS", 11)["loss_changes"] == []


def test_a_fail_at_commissioning_shows_in_status_until_its_row_is_replaced(mapped):
    load(mapped, "link,fiber,date,IL 850,Result\nL1,3,2026-03-13,1.2,FAIL\n")
    assert mapped.status()["L1"]["state"] == "degraded"
    load(mapped, "link,fiber,date,IL 850,Result\nL1,3,2026-03-13,0.6,PASS\n")
    assert mapped.status()["L1"]["loss_changes"] == []


def test_the_report_shows_no_end_face_that_has_passed_since(mapped):
    def images_shown():
        mapped.run("report", "--out", "report.html")
        return (mapped.folder / "report.html").read_text().count("data:image/png")

    (mapped.folder / "dirty.png").write_bytes(png(1))
    load(mapped, "link,fiber,end,result,image,date\nL1,3,A,fail,dirty.png,2026-01-05\n", "dirty.png")
    assert images_shown() == 1
    load(mapped, "link,end,result,date\nL1,A,pass,2026-01-06\n")
    assert images_shown() == 0
