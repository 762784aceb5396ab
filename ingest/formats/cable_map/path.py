"""The `path` column: cables and panels in turn, as in `(3 m, B) > PP-1 (rack R07, U42, port 3) > T-12 (40 m)`."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from detector.model.cabling import SPLITTER_LEGS, Cable, Cabling, Leg, Mating, Polarity
from ingest.files.sheets.cells import ALONE, CellType, ColumnContext, Text
from ingest.formats.cable_map.values import LENGTH, NAME

_PATH_TEXT = Text(4000)
_QUOTED = r'"(?:[^"]|"")*+"'
_ALL_QUOTED = re.compile(_QUOTED)
_ARROW = r"[-=–—]{0,2}>|→"
_STEP_NAME = rf'(?:[^"()=–—>→-]++|{_QUOTED}|(?!{_ARROW})[=–—-])*+'
_STEP = re.compile(rf'\s*+({_STEP_NAME})(?:\(((?:[^"()]++|{_QUOTED})*+)\))?\s*+({_ARROW}|$)')
# A comma between two digits is a decimal mark.
_DETAIL = re.compile(rf'(?:[^",;]++|{_QUOTED}|(?<=\d),(?=\d++ ?(?:m|ft)\b))++')
_NEEDS_QUOTES = re.compile(r'["()>→,;]')
_LENGTH = r"(\d[\d.,]* ?(?:m|km|ft|feet))"
_POLARITY = r"(?:(?:type|polarity) )?([ABC])"
_CABLE_DETAILS = {
    "length_m": _LENGTH,
    "polarity": _POLARITY,
    "first_strand": r"strand ([1-9]\d{0,3})",
    "strands": r"([1-9]\d{0,3}) ?(?:F|strands|fibers|fibres)",
    "base_8": r"(base\W?8)",
    "leg": r"leg (\d of \d)",
    "common": r"common (?:end )?([AB])",
    "part_number": r"part (.+)",
}
_PANEL_DETAILS = {
    "rack": r"rack (.+)",
    "unit": r"(?:unit |R?U ?(?=\d))(.+)",
    "port": r"port (.+)",
    "polarity": _POLARITY,
    "distance_m": f"at {_LENGTH}",
}
_READERS: dict[str, Callable[[str], object]] = {
    "polarity": lambda letter: Polarity(letter.upper()),
    "first_strand": int,
    "strands": int,
    "base_8": bool,
}
_EXAMPLES = {
    "cable": "3 m, B, strand 13, 144F, base-8, leg 1 of 2, common B, part X",
    "panel": "rack R07, U42, port 3, B, at 3 m",
}


class PathCell(CellType):
    def parse(self, cell: object, column: ColumnContext = ALONE) -> Cabling:
        return parse_path(cell, column.mark, column.likely_mark)


def parse_path(cell: object, mark: str | None = None, hint: str | None = None) -> Cabling:
    """Parses a `path` cell. Raises ValueError, with a message that follows the cell's text."""
    steps = list(_steps(_PATH_TEXT.parse(cell)))
    if not len(steps) % 2:
        raise ValueError("must begin and end with a cable, with panels between: write () for a cable with no details")
    cables, matings = [], []
    for index, (name, text) in enumerate(steps):
        kind = "panel" if index % 2 else "cable"
        details, stray = _details(text, kind, mark, hint)
        if stray:
            raise ValueError(
                f"has {stray!r} for {name or f'step {index + 1}'}, which is a {kind} since cables and panels take "
                f"turns: a {kind} takes one each of {_EXAMPLES[kind]}"
            )
        if index % 2:
            matings.append(Mating(panel=name, **details))
        else:
            cables.append(_cable(name, dict(details)))
    return Cabling(tuple(cables), tuple(matings))


def _steps(text: str) -> Iterator[tuple[str | None, str]]:
    start = 0
    while match := _STEP.match(text, start):
        yield _unquoted(match[1]) if match[1].strip() else None, match[2] or ""
        if not match[3]:
            return
        start = match.end()
    raise ValueError('is not a path: write it like (3 m) > PP-1 (port 3) > T-12 (40 m), with "quotes" round odd names')


# A sheet repeats its names, lengths, racks and ports from row to row.
@lru_cache(4096)
def _unquoted(text: str) -> str:
    text = text.strip()
    return NAME.parse(text[1:-1].replace('""', '"').strip() if _ALL_QUOTED.fullmatch(text) else text)


@lru_cache(4096)
def _details(text: str, kind: str, mark: str | None, hint: str | None) -> tuple[Mapping[str, Any], str | None]:
    """Parses a step's details. It also returns the first that is unknown or given twice, if there is one."""
    found: dict[str, Any] = {}
    for detail in filter(None, map(str.strip, _DETAIL.findall(text))):
        key, value = _detail(detail, kind, mark, hint)
        if not key or key in found:
            return found, detail
        found[key] = value
    return found, None


@lru_cache(4096)
def _detail(text: str, kind: str, mark: str | None, hint: str | None) -> tuple[str | None, object]:
    for key, pattern in (_PANEL_DETAILS if kind == "panel" else _CABLE_DETAILS).items():
        if match := re.fullmatch(pattern, text, re.IGNORECASE):
            if key.endswith("_m"):
                # A length to the micrometer is exported as it was read.
                return key, round(LENGTH.parse(match[1], ColumnContext(mark=mark, likely_mark=hint)), 6) or None
            return key, _READERS.get(key, _unquoted)(match[1])
    return None, None


def _cable(name: str | None, details: dict[str, Any]) -> Cable:
    common = details.pop("common", None)
    if "leg" in details:
        number, legs = map(int, re.findall(r"\d", details["leg"]))
        if legs not in SPLITTER_LEGS or not 1 <= number <= legs:
            raise ValueError(f"has leg {number} of {legs}: a splitter has 2 or 4 legs, numbered from 1")
        if not name or not common:
            raise ValueError("has a splitter that needs a name and its common end, as in S-7 (leg 1 of 2, common B)")
        details["leg"] = Leg(number, legs, common.upper() == "A")
    elif common:
        raise ValueError("has a common end and no leg: write a splitter like S-7 (leg 1 of 2, common B)")
    if not name and details.keys() & {"first_strand", "strands"}:
        raise ValueError("gives strands for a trunk that has no name")
    return Cable(name=name, **details)


def format_path(cabling: Cabling) -> str:
    """The text that `parse_path` reads back."""
    steps = [_cable_text(cabling.cables[0])]
    for mating, cable in zip(cabling.matings, cabling.cables[1:], strict=True):
        details = (
            mating.rack and f"rack {_quoted(mating.rack)}",
            mating.unit
            and ("U" if mating.unit.isascii() and mating.unit.isdigit() else "unit ") + _quoted(mating.unit),
            mating.port and f"port {_quoted(mating.port)}",
            mating.polarity,
            mating.distance_m and f"at {mating.distance_m:.12g} m",
        )
        steps += _step_text(mating.panel, details), _cable_text(cable)
    return " > ".join(steps)


def _cable_text(cable: Cable) -> str:
    leg = cable.leg
    details = (
        cable.length_m and f"{cable.length_m:.12g} m",
        cable.polarity,
        cable.first_strand and f"strand {cable.first_strand}",
        cable.strands and f"{cable.strands}F",
        cable.base_8 and "base-8",
        leg and f"leg {leg.number} of {leg.of}, common {'A' if leg.common_at_a else 'B'}",
        cable.part_number and f"part {_quoted(cable.part_number)}",
    )
    return _step_text(cable.name, details)


def _step_text(name: str | None, details: tuple[object, ...]) -> str:
    listed = ", ".join(str(each) for each in details if each)
    if not name:
        return f"({listed})"
    return f"{_quoted(name)} ({listed})" if listed else _quoted(name)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"' if _NEEDS_QUOTES.search(name) else name
