import io
import zipfile
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detector.model.errors import InputError
from ingest.files.sheets import grids
from ingest.files.sheets.cells import PASS_FAIL, SheetOptions
from ingest.files.sheets.dates import Time
from ingest.files.sheets.headers import Column
from ingest.files.sheets.numbers import CELSIUS, DECIBELS, METERS, Number, Whole
from ingest.files.sheets.port_names import PortName
from ingest.files.sheets.reader import is_sheet, read_sheet
from ingest.files.sheets.writer import write_csv

COLUMNS = (
    Column("link", required=True),
    Column("rack", synonyms=("cabinet",), required=True),
    Column("length_m", Number(METERS, low=0)),
    Column("result", PASS_FAIL),
)
CLEAN = "link,rack,length_m,result\nL1,Büro,48.5,pass\nL2,R2,3,fail\n"
ROWS = [("L1", "Büro", 48.5, True), ("L2", "R2", 3, False)]


def read(data, columns=COLUMNS, **options):
    sheet = read_sheet("f.csv", data.encode() if isinstance(data, str) else data, columns, SheetOptions(**options))
    return [tuple(row[column.name] for column in columns) for row in sheet]


def column(kind, *cells, header="x", **options):
    text = "\n".join([f"n;{header}", *(f"1;{cell}" for cell in cells)])
    return [value for _, value in read(text, (Column("n"), Column("x", kind)), **options)]


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()


SAVED = {
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "sep line": "sep=^\n" + CLEAN.replace(",", "^"),
    "title": "Hall 2, by rack\nlink,list\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,,\n\n"),
    "spacing": " LINK , Cabinet ,Length (m),Result:\n L1 ,Büro\xa0, 48.5 m ,PASSED\nL2,R2,3M,Fail\n",
    "full width": CLEAN.replace("48.5", "４８．５").replace("pass", "ＰＡＳＳ"),
    "row of units": CLEAN.replace("result\n", "result\n,,[cm],\n").replace("48.5", "4850").replace(",3,", ",300,"),
    "header twice": CLEAN.replace("L2", "link,rack,length_m,result\nL2"),
    "section and total": CLEAN.replace("L2", "Row B,,,\nL2") + "Total,,51.5,\n",
    "xlsx": workbook(
        Cover=[["Hand-over"]],
        Map=[["Title"], [], [None, "Link", "Rack", "Length", "Result"], [None, *ROWS[0]], [None, *ROWS[1]]],
    ),
    "worksheet a hall": workbook(
        A=[[each.name for each in COLUMNS], ROWS[0]], B=[[each.name for each in COLUMNS], ROWS[1]]
    ),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_sheet_reads_the_same_however_it_was_saved(form):
    data = SAVED[form].encode() if isinstance(SAVED[form], str) else SAVED[form]
    assert read(data) == ROWS
    assert is_sheet(data, COLUMNS)
    assert not is_sheet(data, (*COLUMNS, Column("other", required=True)))


def test_a_cell_merged_over_rows_serves_them_all():
    book = openpyxl.load_workbook(io.BytesIO(workbook(Map=[["link", "rack"], ["L1", "R1"], ["L2"], ["L3", "R3"]])))
    book["Map"].merge_cells("B2:B3")
    book.save(data := io.BytesIO())
    assert [rack for _, rack, *_ in read(data.getvalue())] == ["R1", "R1", "R3"]


def test_another_code_page_is_read_when_named():
    assert read("link,rack\nL1,Стойка\n".encode("cp1251"), encoding="cp1251")[0][1] == "Стойка"


@pytest.mark.parametrize(
    ("kind", "cells", "values"),
    [
        (Number(METERS), ["1,234", "48,5"], [1.234, 48.5]),
        (Number(METERS), ["1,234", "48.5"], [1234, 48.5]),
        (Number(METERS), ["1.234,5", "1 234", "1'234.5"], [1234.5, 1234, 1234.5]),
        (Number(METERS), ["100 ft", "10'", "1.2 km", "n/a"], [30.48, 3.048, 1200, None]),
        (Number(DECIBELS, -60, 60), ["1,234", "−0,5 dB", "1E-1"], [1.234, -0.5, 0.1]),
        (Number(CELSIUS), ["68 °F", "21C"], [20, 21]),
        (Whole({"nm": 1}, 600, 2000), ["850.0", "1,310 nm"], [850, 1310]),
        (PortName(), ["23-Jan", "1/40", "Jan-32", "2-Feb"], ["1/23", "1/40", "1/32", "2/2"]),
    ],
)
def test_cells(kind, cells, values):
    assert column(kind, *cells) == values


def test_a_unit_in_the_header_serves_the_column():
    assert column(Number(METERS), "100", "5 m", header="X (ft)") == [30.48, 5]


@pytest.mark.parametrize(
    "cell",
    [
        "2026-03-14",
        "2026/03/14",
        "20260314",
        "14.03.2026",
        "14/3/26",
        "3/14/2026",
        "14-Mar-26",
        "March 14, 2026",
        "Sat 14 Mar 2026",
        "46095",
    ],
)
def test_dates(cell):
    assert column(Time(), cell) == [datetime(2026, 3, 14, tzinfo=UTC)]


def test_times_keep_their_zone_or_take_the_sites():
    cells = ("2026-03-14 15:00", "3/14/2026 3:00 PM", "2026-03-14T14:00:00Z", "2026-03-14 16:00 GMT+2")
    assert set(column(Time(), *cells, zone=ZoneInfo("Europe/Berlin"))) == {datetime(2026, 3, 14, 14, tzinfo=UTC)}


def test_the_rest_of_the_column_or_an_option_settles_a_date():
    assert column(Time(), "01/02/2026", "13/02/2026")[0].month == 2
    assert column(Time(), "01/02/2026", "02/13/2026")[0].month == 1
    assert column(Time(), "01/02/2026", date_order="dmy")[0].month == 2


def test_an_option_settles_a_number_or_a_port():
    assert column(Number(), "1,234", decimal="point") == [1234]
    assert column(PortName(), "2-Jan", date_order="dmy") == ["2/1"]
    book = workbook(Map=[["x"], [datetime(2026, 1, 23, tzinfo=UTC).date()], [7.0]])
    assert read(book, [Column("x", PortName())], date_order="mdy") == [("1/23",), ("7",)]


@pytest.mark.parametrize(
    ("kind", "cell", "cause"),
    [
        (Time(), "01/02/2026", "--date-order"),
        (Time(), "March 2026", "not a date"),
        (Time(), "2026-02-30", "not a date"),
        (Time(), "2026-03-14 10:00 CST", "zone CST"),
        (Number(METERS), "1,234", "--decimal"),
        (Number(METERS), "1.234", "--decimal"),
        (Number(METERS), "48 kg", "not a number in m"),
        (Number(METERS), "1,2,3", "not a number"),
        (Number(METERS), "nan", "not a number"),
        (Number(METERS, low=0), "-3", "below 0"),
        (Whole(), "2.5", "not a whole number"),
        (PortName(), "2-Jan", "1/2 or 2/1"),
        (PortName(), "1/1/2001", "format the column as text"),
        (PASS_FAIL, "maybe", "pass, fail"),
    ],
)
def test_an_unclear_cell_is_named_with_its_cause(kind, cell, cause):
    with pytest.raises(InputError, match=f"f.csv: row 2, column x: '{cell}' .*{cause}"):
        column(kind, cell)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("", "no row of headers"),
        ("link,length\nL1,3\n", "row 1 has no column rack"),
        ("link,rack,Rack\nL1,a,b\n", "Rack twice"),
        ("link,rack,length\nL1,,3\n", "row 2, column rack: is empty"),
        ("link,rack,length\nL1,R1,48,5\n", "row 2 has more cells"),
        ('link,rack\nL1,"R1\nL2,R2\nL3,R3\n', "row 2.*never closed"),
        (b"\xd0\xcf\x11\xe0 old", "save it as"),
        (SAVED["xlsx"][:900], "damaged"),
    ],
    ids=range(8),
)
def test_a_bad_sheet_is_refused_with_the_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        read(data)


def test_a_workbook_with_damaged_xml_is_refused():
    source, damaged = zipfile.ZipFile(io.BytesIO(SAVED["xlsx"])), io.BytesIO()
    with zipfile.ZipFile(damaged, "w") as archive:
        for name in source.namelist():
            archive.writestr(name, source.read(name)[: -60 if "sheet3" in name else None])
    with pytest.raises(InputError, match="damaged workbook"):
        read(damaged.getvalue())


@pytest.mark.parametrize(
    ("module", "limit", "value", "data"),
    [
        (grids, "MAX_ROWS", 2, CLEAN),
        (grids, "MAX_SHEET_BYTES", 9, CLEAN),
        (grids, "MAX_WORKBOOK_BYTES", 99, SAVED["xlsx"]),
    ],
    ids=["rows", "bytes", "unpacked"],
)
def test_limits(monkeypatch, module, limit, value, data):
    monkeypatch.setattr(module, limit, value)
    with pytest.raises(InputError, match="the limit of"):
        read(data)


@given(st.text("'=+-@,;\"aZ1é\\", min_size=1, max_size=8).filter(lambda text: text.strip("-")))
def test_written_text_is_no_formula_and_reads_back(text):
    write_csv(stream := io.StringIO(), ["link", "rack"], [["L1", text]])
    assert not stream.getvalue().split("L1,")[1].lstrip('"').startswith(("=", "+", "-", "@")) or text[0] == '"'
    assert read(stream.getvalue())[0][1] == text


@given(st.binary(max_size=60) | st.text('link,rack;\t"\r\n1.-', max_size=60).map(str.encode))
def test_any_bytes_are_rows_or_our_error(tail):
    try:
        assert all(link and rack for link, rack, *_ in read(b"link,rack,length_m\n" + tail))
    except InputError as error:
        assert str(error).startswith("f.csv")


def test_a_row_of_dashes_is_an_empty_row():
    assert read(CLEAN.replace("\nL2", "\n,,-,-\n-,-,n/a,-\nL2")) == ROWS


@pytest.mark.parametrize("saved", [b"a\nb\nc", b"a\rb\rc\r", SAVED["xlsx"]], ids=["lf", "cr", "xlsx"])
def test_too_many_rows_are_refused_before_any_is_parsed(monkeypatch, saved):
    monkeypatch.setattr(grids, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="limit of 2 rows"), grids.open_grids("sheet", saved, None):
        pass
