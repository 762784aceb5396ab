"""Sheets of modules' readings, and UFM's CSV."""

import gzip
import tracemalloc
from datetime import UTC, datetime

import pytest

from detector.model.errors import InputError
from detector.model.samples import Counter
from ingest.files.sheets import grids, worksheet
from ingest.formats import reader
from tests.support.inputs import READINGS, UFM_CSV, context, only_port, ports, read


def test_rows_become_a_poll_for_each_device_and_time_oldest_first():
    parsed = read(gzip.compress(READINGS.encode()), "readings.csv.gz")
    polls = list(parsed.messages)
    assert parsed.format == "readings"
    assert [(poll.at.hour, poll.device, len(poll.ports), poll.backfill) for poll in polls] == [
        (2, "gpu-041", 2, True),
        (2, "leaf-08", 1, True),
        (4, "gpu-041", 1, True),
    ]
    sample = polls[0].ports[0]
    assert (sample.port, sample.module_serial, sample.module_c, sample.raw_ber) == ("mlx5_2", "SN1", 53.2, 1.6e-9)
    assert (sample.rx_dbm, sample.tx_dbm, sample.bias_ma) == ((-0.52, 0.03), (1.61, 1.77), (7.81, 8.19))
    assert list(parsed.messages) == polls


def test_a_blank_cell_is_no_reading_and_minus_infinity_is_no_light():
    sample = ports(read(READINGS).messages)["leaf-08", "23"]
    assert (sample.rx_dbm, sample.tx_dbm, sample.bias_ma, sample.raw_ber) == ((None, -40.0), (1.5,), (), None)


@pytest.mark.parametrize(
    "text",
    [
        "Timestamp;Host;Interface;Rx 1 (dBm);Rx 2 (dBm)\n2026-03-01 02:00;gpu-041;eth2;-1,5;0,25\n",
        "date,time,device,port,rx_dbm_0,rx_dbm_1\n2026-03-01,02:00,gpu-041,eth2,-1.5,0.25\n",
    ],
)
def test_other_spellings_give_the_same_sample(text):
    (poll,) = read(text).messages
    assert (poll.at, poll.ports[0].rx_dbm) == (datetime(2026, 3, 1, 2, tzinfo=UTC), (-1.5, 0.25))


def test_light_with_no_unit_is_not_taken_for_dbm():
    parsed = read("time,device,port,module_c,Rx 1\n2026-03-01 02:00,gpu-041,eth2,50,0.9\n")
    assert ports(parsed.messages)["gpu-041", "eth2"].rx_dbm == ()
    assert "did not use the columns Rx 1" in parsed.notes[0]


def test_a_repeated_row_counts_once():
    parsed = read("time,device,port,rx_dbm\n2026-03-01 02:00,h,eth2,1\n2026-03-01 02:00,h,eth2,2\n")
    assert [sample.rx_dbm for poll in parsed.messages for sample in poll.ports] == [(2.0,)]
    assert "left out 1 row" in parsed.notes[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (READINGS.replace("1.6e-09", "1.6"), "row 3, column raw_ber: '1.6' is above 1"),
        (
            "time,device,port,lane,rx_dbm\n2026-03-01 02:00,h,p,1,0\n2026-03-01 02:00,h,p,2,1\n",
            "only by the column lane",
        ),
        ("time,device,port,power\n2026-03-01 02:00,h,p,1\n", "holds no readings"),
        (UFM_CSV.replace("1772420000000000", "1.77242E+15"), "row 2: a spreadsheet has rounded timestamp"),
        (UFM_CSV.replace("-1.5", "low"), "row 2: rx_power_lane_0: 'low' is not a number"),
        (UFM_CSV[:-8], "row 3: has 11 cells, and the header has 13"),
    ],
)
def test_a_refusal_names_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_a_row_of_ufms_csv_is_a_whole_sample():
    parsed = read(UFM_CSV)
    sample = ports(parsed.messages)["leaf-08", "23"]
    assert (parsed.format, parsed.messages[0].at.timestamp()) == ("ufm_csv", 1772420000)
    assert sample.counters == {Counter.LINK_DOWNED: 2, Counter.RAW_ERRORS: 21, Counter.SYMBOL_ERRORS: 0}
    assert (sample.up, sample.rx_dbm, sample.module_c, sample.changes_only) == (True, (-1.5,), 51, False)
    assert Counter.LINK_DOWNED not in ports(parsed.messages)["gpu-041", "mlx5_2"].counters


def test_ufms_csv_may_have_been_saved_with_decimal_commas():
    assert read(UFM_CSV.replace(",", "\t").replace(".", ",")).messages == read(UFM_CSV).messages


def test_appended_pages_of_ufms_csv_are_polls_of_their_own():
    assert len(read(UFM_CSV + UFM_CSV.replace("1772420000", "1772420300")).messages) == 4


@pytest.mark.parametrize(("hours", "is_history"), [(23, False), (25, True)])
def test_over_a_day_of_a_port_s_samples_is_history(hours, is_history):
    later = UFM_CSV.replace("1772420000", str(1772420000 - hours * 3600))
    assert {poll.backfill for poll in read(UFM_CSV + later).messages} == {is_history}


def test_the_order_of_a_sheet_s_rows_does_not_change_its_polls():
    rows = [f"2026-03-01 02:00,leaf,{port},-1\n" for port in (2, 10, 1)]
    one, other = (read("time,device,port,rx_dbm_1\n" + "".join(each)).messages for each in (rows, rows[::-1]))
    assert list(one) == list(other)


def test_ufms_csv_of_one_nameless_node_takes_the_senders_name():
    assert only_port("Node_GUID,Port_Number,Symbol_Errors\n0x2c9,7,4\n").counters == {Counter.SYMBOL_ERRORS: 4}


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(worksheet, "ROWS_A_PIECE", 50)
    monkeypatch.setattr(reader, "_STREAMED_FROM_BYTES", 200)


def from_file(tmp_path, text, pack=bytes):
    (tmp_path / "readings").write_bytes(pack(text.encode() if isinstance(text, str) else text))
    (result,) = reader.read_paths([tmp_path / "readings"], context())
    return result


def port_by_port(days, ports=4):
    rows = (
        f"{day:02}/01/2026;{hour}:00;leaf-08;{port};-{port},{hour:02}\n"
        for port in range(1, ports + 1)
        for day in range(1, days + 1)
        for hour in range(24)
    )
    return "date;time;device;port;rx_dbm\n" + "".join(rows)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_sheet_past_the_file_limit_is_read_in_pieces_as_one(small_pieces, monkeypatch, tmp_path, pack):
    """Only the last rows of each port show that the day comes first."""
    monkeypatch.setattr(reader, "MAX_FILE_BYTES", 1000)
    polls = from_file(tmp_path, port_by_port(days=13), pack).messages
    assert [poll.at for poll in polls] == [datetime(2026, 1, 1 + n // 24, n % 24, tzinfo=UTC) for n in range(13 * 24)]
    assert [sample.rx_dbm for sample in polls[-1].ports] == [(-1.23,), (-2.23,), (-3.23,), (-4.23,)]


def test_a_longer_sheet_takes_no_more_memory(small_pieces, monkeypatch, tmp_path):
    monkeypatch.setattr(grids, "_BLOCK_BYTES", 4096)

    def peak_bytes(ports):
        (tmp_path / "readings").write_text(port_by_port(days=13, ports=ports))
        tracemalloc.start()
        try:
            (parsed,) = reader.read_paths([tmp_path / "readings"], context())
            assert sum(len(poll.ports) for poll in parsed.messages) == 13 * 24 * ports
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak_bytes(1)
    assert peak_bytes(24) - peak_bytes(4) < 3 * len(port_by_port(days=13, ports=20))


def test_a_fault_in_the_last_piece_refuses_the_whole_sheet(small_pieces, tmp_path):
    sound = port_by_port(days=13)
    assert "row 1250, column rx_dbm: 'low'" in from_file(tmp_path, f"{sound}13/01/2026;1:00;h;1;low\n").reason
    assert "damaged gzip" in from_file(tmp_path, sound, lambda data: gzip.compress(data)[:-20]).reason
    assert "damaged gzip" in from_file(tmp_path, sound, lambda data: gzip.compress(data)[:-8] + bytes(8)).reason
    with_lanes = sound.replace("\n", ";1\n").replace("dbm;1", "dbm;lane") + "01/01/2026;0:00;leaf-08;1;-3;2\n"
    assert "rows 2 and 1250 are told apart only by the column lane" in from_file(tmp_path, with_lanes).reason


def test_the_encoding_may_show_only_at_the_end(small_pieces, monkeypatch, tmp_path):
    monkeypatch.setattr(grids, "_BLOCK_BYTES", 4096)
    text = f"{port_by_port(days=13)}14/01/2026;1:00;Büro;1;0\n"
    assert from_file(tmp_path, text.encode("cp1252")).messages[-1].device == "Büro"
