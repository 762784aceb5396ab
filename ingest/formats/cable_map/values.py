"""The kinds of cell that only a cable map has."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from unicodedata import normalize

from detector.model.bounds import MAX_NAME_CHARS
from detector.model.links import Landmark, Medium, Stage
from ingest.files.sheets.cells import ALONE, CellType, ColumnContext, OneOf, Text, as_text
from ingest.files.sheets.numbers import METERS, Number, decimal_mark
from ingest.files.sheets.port_names import PortName

NAME = Text(MAX_NAME_CHARS)
PORT = PortName(MAX_NAME_CHARS)
LENGTH = Number(METERS, low=0, high=200_000)
STAGE = OneOf(
    {
        Stage.PLANNED: ("plan", "ordered", "pending", "not installed"),
        Stage.BURN_IN: (),
        Stage.IN_SERVICE: ("active", "live", "production", "connected", "installed"),
        Stage.RETIRED: ("decommissioning", "decommissioned", "removed"),
    }
)
MEDIUM = OneOf(
    {
        Medium.FIBER: ("fibre", "optical", "mmf", "smf", "multimode", "single-mode"),
        Medium.COPPER: ("dac", "acc", "aec", "twinax", "cu"),
        Medium.AOC: ("active optical", "active optical cable"),
    }
)

_BETWEEN_SEGMENTS = re.compile(r"\s*(?:[+/,;>→-]+)\s*")
_LANDMARK = re.compile(
    r"(.+?) ?(?:[@=:(]| at | ) ?(\d+(?:[.,]\d+)*(?: ?(?:m|ft|feet|km|meters?|metres?))?)\)?(?: ?[;|] ?|, | ?$|,(?=\D))",
    re.IGNORECASE,
)


class RackUnit(Text):
    """`U22`, `RU 22` and `22.0` are unit 22. Anything else, such as `22-29`, stays as it is written."""

    def parse(self, cell: object, column: ColumnContext = ALONE) -> str:
        text = NAME.parse(cell)
        number = re.fullmatch(r"(?:R?U ?)?(\d{1,3}(?:[.,]\d+)?(?:E\+?0?\d)?)", normalize("NFKC", text), re.IGNORECASE)
        return f"{float(number[1].replace(',', '.')):g}" if number else text


@dataclass(frozen=True)
class PerSegment(CellType):
    """One choice for the whole path, or one for each segment, as in `B+A+B`."""

    choice: OneOf

    def parse(self, cell: object, column: ColumnContext = ALONE) -> str:
        try:
            return str(self.choice.parse(cell))
        except ValueError:
            return "+".join(map(self.choice.parse, _BETWEEN_SEGMENTS.split(NAME.parse(cell))))


_POLARITY_NAMES = {
    "A": ("straight", "straight-through"),
    "B": ("crossover", "crossed", "reversed", "rollover"),
    "C": ("pair-flipped", "pairs flipped"),
}
POLARITY_TYPES = {
    letter: (*(f"{word} {letter}" for word in ("type", "method", "polarity", "pol")), *names)
    for letter, names in _POLARITY_NAMES.items()
}
POLARITY = PerSegment(OneOf(POLARITY_TYPES))
POLISH = PerSegment(OneOf({"UPC": ("PC", "flat"), "APC": ("angled",)}))


class Landmarks(CellType):
    """Names and their distances from end A, as in `PP-1 @ 3 m; PP-3 @ 42.3 m`."""

    def parse(self, cell: object, column: ColumnContext = ALONE) -> tuple[Landmark, ...]:
        text, matches = Text().parse(cell), _matches(cell)
        if not matches or matches[-1].end() < len(text) or any(";" in match[1] for match in matches):
            raise ValueError("is not a list of landmarks: write it like PP-1 @ 3 m; PP-3 @ 42.3 m")
        distances = ColumnContext(mark=column.mark or column.shown(_decimal_mark), likely_mark=column.likely_mark)
        return in_order([Landmark(match[1], LENGTH.parse(match[2], distances)) for match in matches])


def _decimal_mark(cells: Collection[object]) -> str | None:
    return decimal_mark(match[2] for cell in cells for match in _matches(cell))


def _matches(cell: object) -> list[re.Match[str]]:
    text, matches = as_text(cell)[: Text().max_chars], list[re.Match[str]]()
    while match := _LANDMARK.match(text, matches[-1].end() if matches else 0):
        matches.append(match)
    return matches


def in_order(landmarks: Sequence[Landmark]) -> tuple[Landmark, ...]:
    return tuple(sorted(landmarks, key=lambda landmark: landmark.distance_m))
