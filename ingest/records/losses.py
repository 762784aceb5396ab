"""A loss test set's figures, with a row or a column for each wavelength."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from detector.errors import InputError
from detector.links import Direction
from ingest.sheets import DECIBELS, Choice, Column, Number, Row, Sheet, Whole, fold

MAX_LOSS_DB = 100.0

_DECIBELS = Number(DECIBELS, -MAX_LOSS_DB, MAX_LOSS_DB)
_INSERTION = ("insertion loss", "il", "loss", "measured loss", "total loss", "link loss", "attenuation")
_RETURN = ("return loss", "rl", "orl", "optical return loss")
_WAYS = {Direction.AB: ("a to b", "a"), Direction.BA: ("b to a", "b")}
_NOMINAL_NM = (850, 1300, 1310, 1550, 1625)
_LOSS_WORDS = {**dict.fromkeys(map(fold, _INSERTION), False), **dict.fromkeys(map(fold, _RETURN), True), "": False}
_WIDE = re.compile(rf"(\D*)({'|'.join(map(str, _NOMINAL_NM))})(?:nm)?(\D*)")
_WIDE_WORDS = re.compile(r"(ab|ba|atob|btoa)?(.*?)(?:db)?(ab|ba|atob|btoa)?(?:at)?(?:db)?")

INSERTION_LOSS = Column("insertion_loss_db", _DECIBELS, _INSERTION)
LOSS_COLUMNS = (
    Column("direction", Choice(_WAYS), ("dir", "from end")),
    Column("wavelength_nm", Whole({"nm": 1.0}, 600, 1700), ("wavelength", "lambda", "λ", "nm", "wl")),
    INSERTION_LOSS,
    Column("return_loss_db", _DECIBELS, _RETURN),
)


class Loss(NamedTuple):
    direction: Direction
    wavelength_nm: int
    insertion_loss_db: float
    return_loss_db: float | None


class WideHeader(NamedTuple):
    is_return: bool
    direction: Direction | None
    wavelength_nm: int


def wide_header(header: str) -> WideHeader | None:
    """
    >>> [wide_header(each) for each in ("IL 850 nm (dB)", "1310 ORL B>A", "Limit 850")]
    [WideHeader(is_return=False, direction=None, wavelength_nm=850), \
WideHeader(is_return=True, direction=<Direction.BA: 'BA'>, wavelength_nm=1310), None]
    """
    around = _WIDE.fullmatch(fold(header))
    words = around and _WIDE_WORDS.fullmatch(around[1] + around[3])
    if not around or not words or words[2] not in _LOSS_WORDS:
        return None
    way = words[1] or words[3]
    return WideHeader(_LOSS_WORDS[words[2]], Direction(f"{way[0]}{way[-1]}".upper()) if way else None, int(around[2]))


@dataclass
class LossReader:
    wide: dict[WideHeader, list[float | None]]
    headers: list[str]
    """Of the wide columns."""
    sign: float

    @classmethod
    def of(cls, sheet: Sheet) -> "LossReader":
        headers: dict[WideHeader, str] = {}
        for header in sheet.other_headers:
            if (meaning := wide_header(header)) and headers.setdefault(meaning, header) != header:
                raise InputError(f"{sheet.name}: the columns {headers[meaning]} and {header} say the same: keep one")
        wide = {meaning: sheet.other(header, _DECIBELS) for meaning, header in headers.items()}
        columns = [values for meaning, values in wide.items() if not meaning.is_return]
        losses = [each for values in (*columns, [row["insertion_loss_db"] for row in sheet]) for each in values if each]
        # A power meter shows loss as a negative level. A lone figure just below zero is a drifted reference instead.
        negative = bool(losses) and max(losses) < 0 and min(losses) < -0.1
        if negative:
            sheet.notes.append(f"{sheet.name}: every loss is negative, as a power meter shows it, so signs are turned")
        return cls(wide, list(headers.values()), -1.0 if negative else 1.0)

    def losses(self, index: int, row: Row) -> Iterator[Loss]:
        own_way = row["direction"] or Direction.AB
        insertion: dict[tuple[Direction, int], float] = {}
        returned: dict[tuple[Direction, int], float] = {}
        for name, found in (("insertion_loss_db", insertion), ("return_loss_db", returned)):
            if row[name] is not None:
                if row["wavelength_nm"] is None:
                    raise row.error(name, "needs a wavelength: give it in a column wavelength_nm, or as in 'IL 850'")
                found[own_way, _nominal_nm(row["wavelength_nm"])] = row[name]
        for meaning, values in self.wide.items():
            if (value := values[index]) is not None:
                found = returned if meaning.is_return else insertion
                found[meaning.direction or own_way, meaning.wavelength_nm] = value
        for way, nm in returned.keys() - insertion.keys():
            if not any(other_nm == nm for _, other_nm in insertion):
                raise InputError(f"{row.place}: has a return loss at {nm} nm and no insertion loss beside it")
            # A return loss that names no direction goes with a loss that names one.
            other = Direction.BA if way is Direction.AB else Direction.AB
            returned[other, nm] = min(abs(returned[way, nm]), abs(returned.get((other, nm), MAX_LOSS_DB)))
        for key, loss_db in insertion.items():
            yield Loss(*key, loss_db * self.sign + 0.0, abs(returned[key]) if key in returned else None)


def _nominal_nm(nm: int) -> int:
    """A source's label may give its true center, a few nanometers off."""
    nearest = min(_NOMINAL_NM, key=lambda nominal: abs(nominal - nm))
    return nearest if abs(nearest - nm) <= 20 else nm
