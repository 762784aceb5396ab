"""The blocks that describe an acquisition, field by field."""

import re
from collections.abc import Iterator
from struct import Struct
from typing import NamedTuple

from detector.model.setups import Instrument
from detector.model.trace import InstrumentEvent, Labels
from ingest.formats.sor.blocks import TICKS_PER_NS, Block, SorError

U16 = Struct("<H")
# Each pair is for version 1, then 2. Pad bytes stand for fields that instruments fill in unreliably:
# the unit, each time's twin as a distance, and the event markers.
_GENERAL = {
    # Language, cable, fiber, fiber type, wavelength, origin, destination, code, condition, user offset, its twin.
    1: re.compile(rb"..([^\0]*\0[^\0]*\0)(..)([^\0]*\0[^\0]*\0)[^\0]*\0..(....)(.*)", re.DOTALL),
    2: re.compile(rb"..([^\0]*\0[^\0]*\0)..(..)([^\0]*\0[^\0]*\0)[^\0]*\0..(....)....(.*)", re.DOTALL),
}
_FIXED_HEAD = {1: Struct("<I2xHiH"), 2: Struct("<I2xHi4xH")}
_FIXED_TAIL = {1: Struct("<IHI4xi"), 2: Struct("<IHIH8xi")}
_EVENT = {1: Struct("<2xi2xhi8s"), 2: Struct("<2xi2xhi8s20x")}
_COMMENT = re.compile(rb"[^\0]*\0")

MAX_PULSE_WIDTHS = 64
_PULSE_LISTS = [Struct(f"<{n}H{2 * n}I") for n in range(MAX_PULSE_WIDTHS + 1)]
_LOWEST_REFLECTANCE_DB = 100
"""A reflectance this far below 0 dB means that there is none, which tables write as 0 or as about -2^31."""


class General(NamedTuple):
    labels: Labels = Labels()
    wavelength: int = 0
    user_offset: int = 0


class Fixed(NamedTuple):
    """The fixed parameters, in the file's own units."""

    clock: int
    wavelength: int
    front_panel: int
    pulses: tuple[int, ...]
    spacings: tuple[int, ...]
    counts: tuple[int, ...]
    group_index: int
    backscatter: int
    averages: int
    averaging: int


def read_general(block: Block, version: int) -> General:
    names, wavelength, places, user_offset, remarks = block.groups(_GENERAL[version])
    return General(
        Labels(*_texts(names + places + remarks, 6)),
        int.from_bytes(wavelength, "little"),
        int.from_bytes(user_offset, "little", signed=True),
    )


def read_supplier(block: Block) -> Instrument:
    return Instrument(*_texts(block.data[block.at : block.end], 3))


def _texts(data: bytes, count: int) -> Iterator[str]:
    """Splits out that many zero-terminated texts. Missing ones are blank, since nothing depends on a block's last."""
    return map(str.strip, (data + bytes(count)).decode(errors="replace").split("\0", count)[:count])


def read_fixed(block: Block, version: int) -> Fixed:
    clock, wavelength, acquisition_offset, n = block.fields(_FIXED_HEAD[version])
    if not 1 <= n <= MAX_PULSE_WIDTHS:
        raise SorError(f"damaged: its header lists {n} pulse widths")
    lists = block.fields(_PULSE_LISTS[n])
    index, backscatter, averages, *averaging, front_panel = block.fields(_FIXED_TAIL[version])
    return Fixed(
        clock,
        wavelength,
        max(front_panel, -acquisition_offset),
        lists[:n],
        lists[n : 2 * n],
        lists[2 * n :],
        index,
        backscatter,
        averages,
        averaging[0] if averaging else 0,
    )


def read_events(block: Block, version: int) -> tuple[InstrumentEvent, ...]:
    events = []
    for _ in range(block.fields(U16)[0]):
        time, loss, reflectance, code = block.fields(_EVENT[version])
        block.groups(_COMMENT)
        # Some makers store reflectance without its sign.
        depth_db = abs(reflectance) / 1000
        reflectance_db = -depth_db if 0 < depth_db < _LOWEST_REFLECTANCE_DB else None
        events.append(InstrumentEvent(time / TICKS_PER_NS, loss / 1000, reflectance_db, code[1] in b"ED"))
    return tuple(events)
