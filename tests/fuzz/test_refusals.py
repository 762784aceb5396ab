"""Inputs that once got past a reader, and inputs just past a limit."""

import gzip
import json
import struct
import tracemalloc
import zipfile
from unittest import mock

import pytest
from msgspec.structs import replace

from detector.model.errors import InputError, RejectKind
from detector.model.samples import MAX_COUNT, Counter, PortSample
from fiberdrift.pipeline.intake.embedded import handle_messages
from ingest.files.archives import read_zip
from ingest.files.sheets import grids
from ingest.files.times import parse_duration, parse_time
from ingest.formats import reader
from ingest.formats.ports.common.transcript import labelled_values
from ingest.formats.reader import unreadable
from ingest.wire import codec
from ingest.wire.messages import MAX_PORTS, SourceReport, fit_text
from tests.fuzz import seeds
from tests.fuzz.targets import ZONE, check_wire
from tests.fuzz.test_extreme_messages import send_and_look
from tests.support import inputs
from tests.support.clock import START
from tests.support.fabric import LEAF, LINK, Fabric, log, poll

SOUND = {json.loads(payload)["type"]: payload for payload in seeds.payloads()}


@pytest.mark.parametrize(
    ("kind", "old", "new", "cause"),
    [
        ("poll", '"symbol_errors":3', f'"symbol_errors":{MAX_COUNT + 1}', "<= 9223372036854775807"),
        ("poll", '"symbol_errors":3', '"symbol_errors":-1', ">= 0"),
        ("poll", "-1.5,", "-1.5," * 32, "length <= 32 - at `$.ports[0].rx_dbm`"),
        ("poll", "-1.5", "1e308", "$.ports[0].rx_dbm[0]"),
        ("poll", '"ports":[', '"ports":[' + '{"port":"1"},' * MAX_PORTS, "length <= 4096 - at `$.ports`"),
        ("poll", "2026", "0001", "outside the years 1900 to 2299"),
        ("log", "2026", "9999", "outside the years"),
        ("log", ":00Z", ":00", "timezone"),
        ("loss", "0.4", "1e308", "insertion_loss_db"),
        ("trace", '"launch_m":30', '"launch_m":-1', "launch_m"),
        ("trace", "{", '{"extra":' + "[" * 100_000, "recursion"),
        ("source", "sysfs", r"a\u0000b", "NUL"),
        ("source", "sysfs", r"a\\\u0000b", "NUL"),
        ("source", "sysfs", "x" * 401, "length <= 400 - at `$.source`"),
    ],
    ids=lambda value: value[:30],
)
def test_a_message_past_a_limit_is_refused_with_the_cause(kind, old, new, cause):
    with pytest.raises(codec.MalformedMessage) as refusal:
        codec.decode(SOUND[kind].decode().replace(old, new, 1).encode())
    assert cause in str(refusal.value)


def test_text_may_spell_out_a_nul():
    report = SourceReport(collector="c", source="s", at=START, error=r"C:\u0000")
    assert codec.decode(codec.encode(report)) == report


def test_a_poll_at_the_limit_is_handled(any_monitor):
    Fabric(any_monitor).map(LINK)
    ports = tuple(PortSample(port=str(number), rx_dbm=(-1.0,) * 32) for number in range(MAX_PORTS))
    assert send_and_look(any_monitor, [replace(poll(0, LEAF), ports=ports)]) == []


def test_long_texts_stay_apart_and_fit():
    one, other = (fit_text(f"log /{'x' * 4000}/\udcff{job}.out", 400) for job in (1, 2))
    assert one != other
    check_wire([SourceReport(collector="c", source=one, at=START)])


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"host": "gpu\udcff"}, "printable"),
        ({"launch_m": float("nan")}, "launch cord is from 0"),
        ({"temperature_c": 1e9}, "from -40 to 120"),
    ],
)
def test_options_that_would_spoil_a_message_are_refused(given, cause):
    with pytest.raises(InputError, match=cause):
        inputs.context(**given)


@pytest.mark.parametrize("name", ["a\0b.sor", "a\nb.sor", " .sor", "\udcff.sor"], ids=ascii)
def test_a_trace_needs_a_name_that_a_link_can_have(name):
    with pytest.raises(InputError, match="printable characters") as refusal:
        inputs.read(seeds.traces()[0], name)
    check_wire([unreadable(name, refusal.value, START)])


def test_what_is_absurd_in_a_sound_file_is_left_out():
    rate = 'node_infiniband_rate_bytes_per_second{device="mlx5_0",port="1"} 1e308\n'
    assert inputs.only_port(inputs.NODE_EXPORTER + rate).rate_gbps is None
    (event,) = inputs.events(f"1900-01-01T00:00:00+01:00 {inputs.port_error()}")
    assert (event.at, event.at_is_assumed) == (START, True)
    check_wire(inputs.read(inputs.UFM_STREAM.replace("leaf-08", r"leaf\u0000")).messages)


@pytest.mark.parametrize("parse", [parse_duration, lambda text: parse_time(text, ZONE, START)])
def test_a_long_time_is_refused_unread(parse):
    with pytest.raises(InputError, match=r"^a time or a duration is longer than the limit of 100 characters$"):
        parse("1" + " " * 1_000_000 + "x")


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_empty_lines_take_no_memory():
    text = "\n" * 1_000_000
    assert peak_bytes(lambda: list(labelled_values(text))) < len(text)


def test_a_gzip_bomb_is_unpacked_no_further_than_the_limit():
    bomb = gzip.compress(bytes(2**20)) * 1000

    def read():
        with pytest.raises(InputError, match="larger than the limit of 1 MiB"):
            inputs.read(bomb)

    with mock.patch.object(reader, "MAX_FILE_BYTES", 2**20):
        assert peak_bytes(read) < 8 * 2**20


def test_a_zip_full_of_other_files_is_given_up():
    with mock.patch.object(reader, "MAX_UNREADABLE_MEMBERS", 3):
        assert len(inputs.read(seeds.zipped(dict.fromkeys("abc", "text"))).messages) == 3
        with pytest.raises(InputError, match="limit of 3 files that cannot be read, such as input/d: not a format"):
            inputs.read(seeds.zipped(dict.fromkeys("abcd", "text")))


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_member_that_lies_about_its_size_is_not_unpacked_whole(method):
    bomb = bytearray(seeds.zipped({"a.log": bytes(40 * 2**20)}, method))
    struct.pack_into("<I", bomb, bomb.rindex(b"PK\1\2") + 24, 4000)
    members = []
    assert peak_bytes(lambda: members.extend(read_zip("z", bytes(bomb), 2**20))) < 24 * 2**20
    assert "cannot be unpacked" in members[0].error


@pytest.mark.parametrize(
    ("worksheet", "method", "cause"),
    [
        ("<a>" * 1_000_000, zipfile.ZIP_DEFLATED, "limit of 200 times its size"),
        (seeds.WORKSHEET, zipfile.ZIP_BZIP2, "packed in a way that no spreadsheet program uses"),
        (seeds.WORKSHEET.replace("21.5", "9" * 400), zipfile.ZIP_STORED, "row 2, column temperature: '999"),
    ],
    ids=["bomb", "bzip2", "digits"],
)
def test_odd_workbooks_are_refused(worksheet, method, cause):
    with pytest.raises(InputError, match=cause):
        inputs.read(seeds.workbook(worksheet.encode(), method))


def test_a_loss_reading_from_the_future_is_refused(monitor):
    (reject,) = handle_messages(monitor, [codec.decode(SOUND["loss"].replace(b"2026", b"2062"))])
    assert (reject.kind, reject.reason) == (
        RejectKind.REFUSED,
        "L1: a loss reading dated 2062-03-02 is in the future: check its date",
    )


def test_a_bug_in_a_handler_costs_one_message_even_after_a_log(monitor):
    """Importing the handler called `log` once replaced the package's logger."""
    with mock.patch("fiberdrift.pipeline.handlers.poll.handle", side_effect=ZeroDivisionError):
        (reject,) = handle_messages(monitor, [log(0, "port_error"), poll(0)])
    assert reject.kind is RejectKind.FAILED


def test_counters_that_leap_to_their_end_overflow_no_total(monitor):
    fabric = Fabric(monitor).map(LINK)
    fabric.send(*(poll(minute, counters=dict.fromkeys(Counter, MAX_COUNT * (minute % 2))) for minute in range(8)))
    assert fabric.assessment().state == "degraded"


def test_a_temperature_sheet_names_the_cell_that_is_too_long():
    with pytest.raises(InputError, match=r"row 2, column rack: .* longer than the limit of 255"):
        inputs.read(seeds.TEMPERATURES.replace("R1", "R" * 256))


def test_a_far_row_number_is_not_counted_up_to():
    far = seeds.workbook(seeds.WORKSHEET.replace('<row r="3">', '<row r="999999999">').encode())
    with mock.patch.object(grids, "MAX_WORKSHEET_ROWS", 500), pytest.raises(InputError, match="limit of 500 rows"):
        inputs.read(far)
