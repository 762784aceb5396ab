import gzip
import io
import os
import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detector.model.errors import InputError
from detector.model.links import Direction
from fiberdrift.simulate import OM4, Otdr, make_route, shoot_sor
from ingest.formats import reader
from ingest.formats.base.reading import ParsedFile
from ingest.formats.reader import read_paths
from ingest.wire import codec
from ingest.wire.messages import Unreadable
from tests.support import inputs
from tests.support.clock import START
from tests.support.inputs import context, read, write_adapter

TEXTS = {
    "mlxlink": inputs.MLXLINK,
    "ethtool": inputs.ETHTOOL_S + inputs.ETHTOOL_M,
    "perfquery": inputs.PERFQUERY,
    "prometheus": inputs.NODE_EXPORTER,
    "ufm_stream": inputs.UFM_STREAM,
    "job_log": inputs.port_error(),
    "kernel_log": inputs.SYSLOG,
}
SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "prompt": lambda text: f"ops@jump:~$ ./fetch.sh\n{text}ops@jump:~$ ".encode(),
    "colours": lambda text: "".join(f"\x1b[1;32m{line}\x1b[0m\n" for line in text.splitlines()).encode(),
    "indented": lambda text: "".join(f"    {line}  \n" for line in text.splitlines()).encode(),
    "latin-1 title": lambda text: f"Relevé du soir\n{text}".encode("latin-1"),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.fixture(scope="module")
def trace():
    return shoot_sor(make_route([3, 40], OM4, "UPC", seed=1), Otdr(pulse_ns=5), seed=1, wavelength_nm=850, at=START)


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", TEXTS)
def test_text_reads_the_same_however_it_was_saved(name, saved):
    clean = read(TEXTS[name], host="gpu-041")
    assert (clean.format, len(clean.messages)) == (name, 1)
    assert read(SAVED[saved](TEXTS[name]), host="gpu-041") == clean


@pytest.mark.parametrize("name", ["mlxlink", "ethtool", "perfquery", "prometheus"])
def test_only_a_preview_does_without_a_host(name):
    assert read(TEXTS[name], preview=True).messages
    with pytest.raises(InputError, match=r"^input: .*give --host$"):
        read(TEXTS[name])


@pytest.mark.parametrize("name", TEXTS)
@given(data=st.data())
def test_damaged_text_is_refused_or_gives_valid_messages(name, data):
    text = TEXTS[name]
    start = data.draw(st.integers(0, len(text)))
    patch = data.draw(st.sampled_from(["", "9" * 30, "-", "e999", "\n", '"', "}", ":", "nan", "[", "\\ud800", "²"]))
    try:
        messages = read(text[:start] + patch + text[start + data.draw(st.integers(0, 8)) :], host="a").messages
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert [codec.decode(codec.encode(message)) for message in messages] == messages


def test_a_trace_is_named_by_its_file_and_timed_only_by_at(trace):
    (plain,) = read(trace, name="scans/spare.bin").messages
    assert (plain.link, plain.wavelength_nm, plain.at, plain.instrument_at) == ("spare", 850, None, START)
    (named,) = read(trace, name="scans/R1-Fiber3_BA_1300.sor", at=START, launch_m=30.0).messages
    assert (named.link, named.fiber, named.direction, named.wavelength_nm) == ("R1", 3, Direction.BA, 1300)
    assert (named.file_name, named.data, named.at, named.launch_m) == ("R1-Fiber3_BA_1300.sor", trace, START, 30)


def test_a_folder_is_read_in_order_past_bad_files_and_litter(tmp_path, trace):
    write_adapter(tmp_path / "c")
    files = {"b.sor": trace[:200], "a.sor": trace, "d.txt": b"hello", "e": b"", ".hidden": b"x", "Thumbs.db": b"x"}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    (tmp_path / "loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe")
    results = list(read_paths([tmp_path, tmp_path / "missing"], context(host="gpu-041")))
    names = [result.name if isinstance(result, ParsedFile) else result.file_name for result in results]
    assert [(name.rpartition("/")[2], type(result)) for name, result in zip(names, results, strict=True)] == [
        ("a.sor", ParsedFile),
        ("b.sor", Unreadable),
        ("c", ParsedFile),
        ("d.txt", Unreadable),
        ("e", Unreadable),
        ("missing", Unreadable),
    ]
    refusals = [result for result in results if isinstance(result, Unreadable)]
    for refusal, cause in zip(refusals, ("truncated", "not a format", "empty", "No such file"), strict=True):
        assert refusal.reason.startswith(f"{refusal.file_name}: ")
        assert cause in refusal.reason
    assert refusals[0].data == trace[:200]


def test_an_empty_folder_is_refused(tmp_path):
    assert [result.reason for result in read_paths([tmp_path], context())] == [f"{tmp_path}: the folder holds no files"]


def test_the_size_limit_holds_for_what_a_file_unpacks_to(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "MAX_FILE_BYTES", 2**20)
    (tmp_path / "big.log").write_bytes(bytes(2**20 + 1))
    (tmp_path / "bomb.gz").write_bytes(gzip.compress(bytes(2**21)))
    big, bomb = read_paths([tmp_path], context())
    assert "limit of 1 MiB" in big.reason
    assert "limit of 1 MiB" in bomb.reason
    assert big.data == b""


def test_inspect_goes_on_past_a_bad_file(site, tmp_path, trace):
    (tmp_path / "bad.gz").write_bytes(gzip.compress(b"x" * 100)[:20])
    (tmp_path / "link.txt").write_text(inputs.MLXLINK)
    (tmp_path / "job.log").write_text(inputs.port_error() * 2)
    (tmp_path / "R1-Fiber3.sor").write_bytes(trace)
    files = ("bad.gz", "link.txt", "job.log", "R1-Fiber3.sor")
    result = site.run("inspect", *files, "--json", expect=2)
    assert len(result.err.splitlines()) == 1
    assert result.err.startswith("fiberdrift: bad.gz: a damaged gzip file")
    port, event, _, shot = result.records
    assert (port["device"], port["lane_errors"]) == (None, [100, 200, 90000, 400])
    assert (event["host"], event["device"], event["fiber_evidence"]) == ("gpu-041", "mlx5_2", "strong")
    assert (shot["link"], shot["fiber"], shot["wavelength_nm"]) == ("R1", 3, 850)
    shown = site.run("inspect", *files[1:]).out
    assert all(text in shown for text in ("1.25  -0.50  dark  1.00", "port error ×2", "850 nm"))


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def test_a_zip_is_read_like_a_folder(tmp_path, trace):
    data = zipped({"L7/f3.sor": trace, "L7/f4.sor": trace[:200], "__MACOSX/L7/._f3.sor": b"x"})
    (tmp_path / "day.zip").write_bytes(data)
    good, bad = read_paths([tmp_path], context(name_pattern="{link}/f{fiber}"))
    assert (good.messages[0].link, good.messages[0].fiber) == ("L7", 3)
    assert bad.reason.startswith(f"{tmp_path}/day.zip/L7/f4.sor: truncated")
    assert [codec.type_name(message) for message in read(data).messages] == ["trace", "unreadable"]


@pytest.mark.parametrize(("data", "cause"), [(zipped({"a": "b"})[:40], "incomplete zip"), (zipped({}), "no files")])
def test_a_useless_zip_is_refused(data, cause):
    with pytest.raises(InputError, match=f"^input: .*{cause}"):
        read(data)


def test_a_log_saved_beside_a_tree_is_read_too(tmp_path):
    adapter = write_adapter(tmp_path)
    for folder in (tmp_path, adapter.parent):
        (folder / "job.log").write_text(inputs.port_error())
        assert [each.format for each in read_paths([folder], context(host="a"))] == ["sysfs", "job_log"]
    assert [each.format for each in read_paths([adapter], context(host="a"))] == ["sysfs"]


SHEETS = {
    "loss_sheet": "link,fiber,wavelength_nm,insertion_loss_db,date,rack,temperature\nL1,3,850,0.8,2026-03-01,R1,24\n",
    "temperatures": "time,rack,temperature\n2026-03-01 10:00,R1,24.5\n",
    "cable_map": "link,a_device,a_port,b_device,b_port,loss budget\nL1,gpu-041,mlx5_2,leaf-08,1/23,1.9\n",
}


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [("loss_sheet", "insertion_loss_db", 0.8), ("temperatures", "temperature_c", 24.5), ("cable_map", "link", "L1")],
)
def test_each_kind_of_sheet_is_told_apart_as_csv_and_as_a_workbook(site, tmp_path, name, key, value):
    (tmp_path / "a.csv").write_text(SHEETS[name])
    workbook = openpyxl.Workbook()
    for line in SHEETS[name].splitlines():
        workbook.active.append(line.split(","))
    workbook.save(tmp_path / "a.xlsx")
    records = site.run("inspect", "a.csv", "a.xlsx", "--json").records
    assert [(record["format"], record[key]) for record in records] == [(name, value)] * 2
    assert str(value) in site.run("inspect", "a.csv").out


def test_a_sheet_that_cannot_be_sent_says_what_to_do():
    with pytest.raises(InputError, match="links import"):
        read(SHEETS["cable_map"])
    with pytest.raises(InputError, match="neither the headers of"):
        read("colour,size\nred,4\n", name="a.csv")
    ambiguous = SHEETS["loss_sheet"].replace("2026-03-01", "01/02/2026")
    with pytest.raises(InputError, match="--date-order"):
        read(ambiguous)
    assert read(ambiguous, date_order="dmy").messages[0].readings[0].at.month == 2
