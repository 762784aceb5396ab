"""Numbers with a unit, and with either decimal mark."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from unicodedata import normalize

from detector.model.errors import InputError, Option
from ingest.files.sheets.cells import ALONE, CellType, ColumnContext, fold

Units = Mapping[str, float | tuple[float, float]]
"""Each unit's factor, or its factor and offset."""

METERS: Units = {
    **dict.fromkeys(("m", "meter", "meters", "metre", "metres"), 1.0),
    **dict.fromkeys(("ft", "foot", "feet", "'", "′", "’"), 0.3048),
    **dict.fromkeys(("km", "kilometers", "kilometres"), 1000.0),
    **dict.fromkeys(("cm", "centimeters", "centimetres"), 0.01),
    **dict.fromkeys(("in", "inch", "inches"), 0.0254),
    **dict.fromkeys(("mi", "mile", "miles"), 1609.344),
}
DECIBELS: Units = {"dB": 1.0}
CELSIUS: Units = {
    **dict.fromkeys(("°C", "ºC", "degC", "degrees C", "celsius", "degrees celsius"), 1.0),
    **dict.fromkeys(("°F", "ºF", "degF", "degrees F", "fahrenheit", "degrees fahrenheit"), (5 / 9, -160 / 9)),
}

_NUMBER = re.compile(r"([-+−–]?) ?([.,]?\d(?:[\d.,]|[ '’](?=\d{3}))*)([eE][-+]?\d{1,3})? ?(\D*)")
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_WRITTEN_WITH = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}([, '’]\d{3})+)(\.\d*)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}([. '’]\d{3})+)(,\d*)?"),
}


def decimal_mark(cells: Iterable[object]) -> str | None:
    """The decimal mark that these cells show, if they agree.

    >>> decimal_mark(["1,234", "48,5 m"]), decimal_mark(["1,234", "12"])
    (',', None)
    """
    marks: set[str] = set()
    for cell in cells:
        if isinstance(cell, str) and (match := _NUMBER.fullmatch(normalize("NFKC", cell))):
            possible = [mark for mark, shape in _WRITTEN_WITH.items() if shape.fullmatch(match[2])]
            marks.update(possible if len(possible) == 1 else ())
    return marks.pop() if len(marks) == 1 else None


@dataclass(frozen=True, eq=False)
class Number(CellType):
    units: Units = field(default_factory=dict)
    low: float = -math.inf
    high: float = math.inf

    def are_alike(self, unit: str, other: str) -> bool:
        return self._converted(1, unit) == self._converted(1, other)

    def parse(self, cell: object, column: ColumnContext = ALONE) -> float:
        if isinstance(cell, int | float) and not isinstance(cell, bool):
            return self._checked(self._converted(cell, column.unit))
        match = _NUMBER.fullmatch(normalize("NFKC", cell)) if isinstance(cell, str) else None
        if not match:
            raise ValueError("is not a number")
        sign, digits, exponent, own_unit = match.groups("")
        readings = {
            each: self._converted(_value(sign, digits, exponent, each), own_unit or column.unit)
            for each, shape in _WRITTEN_WITH.items()
            if shape.fullmatch(digits)
        }
        if not readings:
            raise ValueError("is not a number")
        if not _EITHER_WAY.fullmatch(digits):
            return self._checked(next(iter(readings.values())))
        possible = [each for each, value in readings.items() if self._allows(value)]
        mark, hint = column.mark or column.shown(decimal_mark), column.likely_mark
        # A comma in a comma-separated file was quoted, which programs do for either use of it.
        if not mark and len(possible) == 2 and not (hint and (hint in digits or hint == ",")):
            raise InputError(f"may be {readings['.']:g} or {readings[',']:g}", Option("decimal", ("point", "comma")))
        return self._checked(readings[mark or (possible[0] if len(possible) == 1 else hint or ".")])

    def _converted(self, value: float, unit: str | None) -> float:
        if not unit:
            return float(value)
        # The exact spelling first, since case tells milli from mega.
        scale = self.units.get(unit) or next((s for name, s in self.units.items() if fold(name) == fold(unit)), None)
        if scale is None:
            raise ValueError(f"is not a number in {next(iter(self.units))}" if self.units else "is not a number")
        factor, offset = scale if isinstance(scale, tuple) else (scale, 0.0)
        return float(value) if scale == 1 else round(value * factor + offset, 9)

    def _allows(self, value: float) -> bool:
        return self.low <= value <= self.high and math.isfinite(value)

    def _checked(self, value: float) -> float:
        if self._allows(value):
            return value
        raise ValueError(f"is below {self.low:g}" if value < self.low else f"is above {self.high:g}")


class SensorValue(Number):
    def is_blank(self, cell: object) -> bool:
        """Loggers write NaN for a reading that they missed."""
        return super().is_blank(cell) or str(cell).casefold() == "nan"


class Whole(Number):
    def _allows(self, value: float) -> bool:
        return super()._allows(value) and value.is_integer()

    def _checked(self, value: float) -> int:
        if super()._allows(value) and not value.is_integer():
            raise ValueError("is not a whole number")
        return int(super()._checked(value))


def _value(sign: str, digits: str, exponent: str, mark: str) -> float:
    plain = "".join(each for each in digits if each.isdigit() or each == mark).replace(mark, ".")
    return float(plain + exponent) * (1 if sign in "+" else -1)
