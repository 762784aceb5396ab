"""SOR bytes to a trace. The checksum is never tested, since many instruments' files match no known variant."""

import os
from datetime import UTC, datetime
from struct import Struct

import numpy as np
from numpy.typing import NDArray

from detector.model.setups import Instrument
from detector.model.trace import DEFAULT_GROUP_INDEX, InstrumentEvent, Trace
from ingest.formats.sor.blocks import SPACING_TICKS_PER_NS, TICKS_PER_NS, Block, SorError, read_map
from ingest.formats.sor.headers import Fixed, General, read_events, read_fixed, read_general, read_supplier

MAX_SOR_BYTES = 8 * 2**20
"""Four million samples. Instruments write at most about 500,000."""
MAX_SAMPLES = MAX_SOR_BYTES // 2

NOMINAL_WAVELENGTHS_NM = (650, 850, 1300, 1310, 1383, 1490, 1550, 1625, 1650)
_WAVELENGTH_STRAY_NM = 30
"""Lasers are sold to ±20 or ±30 nm of their nominal wavelength."""
_WAVELENGTH_RANGE_NM = (600, 2000)
_GROUP_INDEX_RANGE = (1.0, 2.0)
"""From hollow-core fiber to the most that instruments let a user set."""
_SPACING_RANGE_NS = (0.005, 5000.0)
"""1 mm to 1 km between samples."""
_BACKSCATTER_RANGE_DB = (-100.0, -40.0)
_UNIT_SCALE = 1000

POINTS_HEAD = Struct("<IH")
RUN_HEAD = Struct("<IH")


def read_trace(path: str | os.PathLike[str]) -> Trace:
    """Read a SOR file. Raises `SorError`, whose one line names the file and the cause."""
    file = os.fspath(path)
    try:
        # A file object would take as long as the reading does.
        descriptor = os.open(file, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        try:
            size = os.fstat(descriptor).st_size
            if size > MAX_SOR_BYTES:
                raise SorError(f"{file}: {_too_large(size)}")
            data = os.read(descriptor, size)
            # A pipe states no size, and gives its bytes in parts.
            while len(data) != (size or -1) and (more := os.read(descriptor, MAX_SOR_BYTES + 1 - len(data))):
                data += more
        finally:
            os.close(descriptor)
    except OSError as error:
        raise SorError(f"{file}: {error.strerror}") from error
    return read_sor(data, file)


def read_sor(data: bytes, name: str = "") -> Trace:
    try:
        return _read(data)
    except SorError as error:
        raise SorError(f"{name}: {error}" if name else str(error)) from None


def _too_large(size: int) -> str:
    return f"too large for a SOR trace: {size:,} bytes, and the limit is {MAX_SOR_BYTES // 2**20} MiB"


def _read(data: bytes) -> Trace:
    if len(data) > MAX_SOR_BYTES:
        raise SorError(_too_large(len(data)))
    version, blocks = read_map(data)
    if "DataPts" not in blocks:
        raise SorError("holds no samples; save the trace itself, not only its event table")
    if "FxdParams" not in blocks:
        raise SorError("damaged: it has no FxdParams block")
    general = read_general(blocks["GenParams"], version) if "GenParams" in blocks else General()
    fixed = read_fixed(blocks["FxdParams"], version)
    _check_timing(fixed)
    notes: list[str] = []
    backscatter_db = -fixed.backscatter / 10
    return Trace(
        levels_db=_on_one_spacing(_levels_db(blocks["DataPts"], notes), fixed, notes),
        spacing_ns=fixed.spacings[0] / SPACING_TICKS_PER_NS,
        pulse_ns=float(fixed.pulses[0]),
        wavelength_nm=_nominal_wavelength_nm(general.wavelength, fixed.wavelength),
        group_index=_group_index(fixed.group_index / 1e5, notes),
        backscatter_db=backscatter_db if _within(backscatter_db, _BACKSCATTER_RANGE_DB) else None,
        front_panel_ns=fixed.front_panel / TICKS_PER_NS,
        launch_ns=general.user_offset / TICKS_PER_NS,
        averages=fixed.averages,
        averaging_s=fixed.averaging / 10 or None,
        acquired_at=datetime.fromtimestamp(fixed.clock, UTC) if fixed.clock else None,
        instrument=read_supplier(blocks["SupParams"]) if "SupParams" in blocks else Instrument(),
        labels=general.labels,
        instrument_events=_events(blocks.get("KeyEvents"), version, notes),
        notes=tuple(notes),
    )


def _within(value: float, limits: tuple[float, float]) -> bool:
    return limits[0] <= value <= limits[1]


def _check_timing(fixed: Fixed) -> None:
    if not fixed.pulses[0]:
        raise SorError("damaged: its pulse width is 0 ns")
    spacing_ns = fixed.spacings[0] / SPACING_TICKS_PER_NS
    if not _within(spacing_ns, _SPACING_RANGE_NS):
        raise SorError(f"damaged: its sample spacing of {spacing_ns:g} ns is impossible")


def _levels_db(block: Block, notes: list[str]) -> NDArray[np.float64]:
    runs: list[NDArray[np.float64]] = []
    for _ in range(block.fields(POINTS_HEAD)[1]):
        count, scale = block.fields(RUN_HEAD)
        raw = np.frombuffer(block.data, "<u2", count, block.skip(2 * count))
        if not scale and not runs:
            notes.append("The file's level scale is 0, so the usual 0.001 dB a step is assumed.")
        runs.append(raw.astype(np.float64))
        runs[-1] *= -(scale or _UNIT_SCALE) / 1e6
    if not any(map(len, runs)):
        raise SorError("holds no samples; save the trace itself, not only its event table")
    return runs[0] if len(runs) == 1 else np.concatenate(runs)


def _on_one_spacing(levels_db: NDArray[np.float64], fixed: Fixed, notes: list[str]) -> NDArray[np.float64]:
    """Resamples to the first spacing, where several pulse widths each cover a stretch with a spacing of its own."""
    if len(fixed.pulses) == 1:
        return levels_db
    used = [(pulse, count) for pulse, count in zip(fixed.pulses, fixed.counts, strict=True) if count]
    if len(used) > 1:
        widths = ", ".join(str(pulse) for pulse, _ in used)
        notes.append(f"The trace joins pulse widths of {widths} ns; the first one is taken for all of it.")
    if len(set(fixed.spacings)) == 1 or sum(fixed.counts) != len(levels_db):
        return levels_db
    steps = np.repeat(np.array(fixed.spacings) / fixed.spacings[0], fixed.counts)
    places = np.cumsum(steps) - steps
    if places[-1] >= MAX_SAMPLES or not steps.all():
        raise SorError("damaged: the sample spacings of its pulse widths do not fit together")
    return np.asarray(np.interp(np.arange(int(places[-1]) + 1), places, levels_db))


def _nominal_wavelength_nm(stated: int, measured: int) -> int:
    for value in (stated, measured):
        # Either field may be in nm or in 0.1 nm.
        nm = value / 10 if value > _WAVELENGTH_RANGE_NM[1] else value
        if nm in NOMINAL_WAVELENGTHS_NM:
            return int(nm)
        if _within(nm, _WAVELENGTH_RANGE_NM):
            # One that is far from any usual wavelength stands as it is.
            nearest = min(NOMINAL_WAVELENGTHS_NM, key=lambda nominal: abs(nominal - nm))
            return nearest if abs(nearest - nm) <= _WAVELENGTH_STRAY_NM else round(nm)
    raise SorError("damaged: it states no wavelength")


def _group_index(stated: float, notes: list[str]) -> float:
    if _within(stated, _GROUP_INDEX_RANGE):
        return stated
    notes.append(f"The file's group index of {stated:g} is impossible, so {DEFAULT_GROUP_INDEX} is assumed.")
    return DEFAULT_GROUP_INDEX


def _events(block: Block | None, version: int, notes: list[str]) -> tuple[InstrumentEvent, ...]:
    try:
        return read_events(block, version) if block else ()
    except SorError:
        notes.append("The instrument's event table is damaged, and was left out.")
        return ()
