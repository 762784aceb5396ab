"""Which fiber a trace's file name stands for."""

import re
from dataclasses import dataclass
from pathlib import PurePath

from detector.links import Direction

_DEFAULT = re.compile(
    r"(?P<link>.+)-Fiber(?P<fiber>\d{1,4})(?:_(?P<direction>AB|BA))?(?:_(?P<nm>\d{3,4}))?", re.IGNORECASE
)


@dataclass(frozen=True)
class TraceName:
    link: str
    fiber: int = 1
    direction: Direction = Direction.AB
    wavelength_nm: int | None = None
    """None leaves it to the header."""


def parse_trace_name(file_name: str) -> TraceName:
    stem = PurePath(file_name).stem
    match = _DEFAULT.fullmatch(stem)
    if not match:
        return TraceName(stem)
    direction = Direction((match["direction"] or "AB").upper())
    return TraceName(match["link"], int(match["fiber"]), direction, int(match["nm"]) if match["nm"] else None)


def trace_file_name(link: str, fiber: int, direction: Direction, wavelength_nm: int) -> str:
    return f"{link}-Fiber{fiber}_{direction}_{wavelength_nm}.sor"
