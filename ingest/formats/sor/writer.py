"""A trace to SOR bytes, with every standard block, so that other viewers open it."""

from binascii import crc_hqx
from struct import pack

import numpy as np

from detector.model.trace import InstrumentEvent, Trace
from ingest.formats.sor.blocks import MAP_ENTRY, MAP_HEAD, MAP_MARK, SPACING_TICKS_PER_NS, TICKS_PER_NS
from ingest.formats.sor.reader import POINTS_HEAD, RUN_HEAD

_MAX_RAW = 0xFFFF
_MULTIMODE_NM = (850, 1300)


def write_sor(trace: Trace, version: int = 2) -> bytes:
    """Encodes the trace. SOR holds levels from 0 dB down in steps of 0.001 dB, so a trace above 0 is shifted down."""
    if version not in (1, 2):
        raise ValueError(f"SOR has versions 1 and 2, not {version}")
    v2 = version == 2
    bodies = {
        b"GenParams\0": _general(trace, v2),
        b"SupParams\0": _texts(trace.instrument.maker, trace.instrument.model, trace.instrument.serial, *[""] * 4),
        b"FxdParams\0": _fixed(trace, v2),
        b"KeyEvents\0": _events(trace, v2),
        b"DataPts\0": _points(trace),
        b"Cksum\0": bytes(2),
    }
    blocks = {name: name * v2 + body for name, body in bodies.items()}
    entries = b"".join(name + MAP_ENTRY.pack(100 * version, len(block)) for name, block in blocks.items())
    mark = MAP_MARK * v2
    head = MAP_HEAD.pack(100 * version, len(mark) + MAP_HEAD.size + len(entries), len(blocks) + 1)
    unsealed = b"".join((mark, head, entries, *blocks.values()))[:-2]
    return unsealed + pack("<H", crc_hqx(unsealed, 0xFFFF))


def _texts(*texts: str) -> bytes:
    return b"".join(text.replace("\0", " ").encode(errors="replace") + b"\0" for text in texts)


def _ticks(time_ns: float) -> int:
    return round(time_ns * TICKS_PER_NS)


def _time_and_twin(trace: Trace, time_ns: float, v2: bool) -> bytes:
    """Version 2 follows a time with its distance, in 0.1 m."""
    return pack("<i", _ticks(time_ns)) + pack("<i", round(time_ns * trace.m_per_ns * 10)) * v2


def _general(trace: Trace, v2: bool) -> bytes:
    labels = trace.labels
    itu_fiber_type = 651 if trace.wavelength_nm in _MULTIMODE_NM else 652
    return b"".join(
        (
            b"EN" + _texts(labels.cable, labels.fiber),
            pack("<H", itu_fiber_type) * v2 + pack("<H", trace.wavelength_nm),
            _texts(labels.origin, labels.destination, "") + b"CC",
            _time_and_twin(trace, trace.launch_ns, v2),
            _texts(labels.operator, labels.comment),
        )
    )


def _fixed(trace: Trace, v2: bool) -> bytes:
    count = len(trace.levels_db)
    clock = round(trace.acquired_at.timestamp()) if trace.acquired_at else 0
    return b"".join(
        (
            pack("<I2sH", clock, b"mt", trace.wavelength_nm * 10),
            _time_and_twin(trace, -trace.front_panel_ns, v2),
            pack("<HHII", 1, round(trace.pulse_ns), round(trace.spacing_ns * SPACING_TICKS_PER_NS), count),
            pack("<IHI", round(trace.group_index * 1e5), round(-10 * (trace.backscatter_db or 0)), trace.averages),
            pack("<H", round(10 * (trace.averaging_s or 0))) * v2,
            _time_and_twin(trace, count * trace.spacing_ns, v2),
            # The front panel, the noise floor and its scale, the power offset, and three event thresholds.
            pack("<iHhHHHH", _ticks(trace.front_panel_ns), 0, 1000, 0, 50, 65000, 5000),
            (b"ST" + bytes(16)) * v2,
        )
    )


def _events(trace: Trace, v2: bool) -> bytes:
    events = trace.instrument_events
    rows = b"".join(_event(number, event, v2) for number, event in enumerate(events, 1))
    end = _ticks(events[-1].time_ns) if events else 0
    # The summary after the rows: loss and return loss, each with the stretch that it covers.
    return pack("<H", len(events)) + rows + pack("<iiiHii", 0, 0, end, 0, 0, end)


def _event(number: int, event: InstrumentEvent, v2: bool) -> bytes:
    time = _ticks(event.time_ns)
    code = f"{int(event.reflectance_db is not None)}{'E' if event.is_end else 'F'}9999LS".encode()
    loss = max(-0x8000, min(0x7FFF, round(event.loss_db * 1000)))
    row = pack("<Hihhi8s", number, time, 0, loss, round((event.reflectance_db or 0) * 1000), code)
    return row + pack("<5i", *[time] * 5) * v2 + b"\0"


def _points(trace: Trace) -> bytes:
    depths_db = trace.levels_db.max(initial=0.0) - trace.levels_db
    # A coarser step, where 65.535 dB does not hold the trace.
    scale = max(1000, int(np.ceil(depths_db.max(initial=0.0) * 1e6 / _MAX_RAW - 1e-6)))
    raw: bytes = np.rint(depths_db * (1e6 / scale)).astype("<u2").tobytes()
    return POINTS_HEAD.pack(len(depths_db), 1) + RUN_HEAD.pack(len(depths_db), scale) + raw
