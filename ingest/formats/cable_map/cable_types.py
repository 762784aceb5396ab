"""What a schedule's words for a cable say, as in `MMF MPO-12 APC`, `smf-os2` or `Direct Attach Copper (Passive)`."""

import re
from functools import lru_cache
from typing import NamedTuple

from detector.model.cabling import Connector
from detector.model.links import Medium
from ingest.files.sheets.cells import ALONE, CellType, ColumnContext, as_text

_GRADE = re.compile(r"(?<![A-Z])(OM ?-? ?[1-5]|OS ?-? ?[12])(?!\d)")
_SINGLE_MODE = re.compile(r"(?<![A-Z])(SMF?(?![A-Z])|SINGLE[- ]?MODE|G\.?65[27]|9/125)")
_MULTIMODE = re.compile(r"(?<![A-Z])((?<!\d)(?<!\d )MM(?![A-Z])|MMF(?![A-Z])|MULTI[- ]?MODE|50/125)")
_FIBER = re.compile(r"FIB(ER|RE)|OPTICAL")
_COPPER = re.compile(r"(?<![A-Z])(COPPER|DAC|L?ACC|AEC|TWINAX|CR\d?|CAT ?[3-8][AE]?|MRJ21|DIRECT ATTACH)(?![A-Z])")
_AOC = re.compile(r"(?<![A-Z])(AOC|ACTIVE OPTICAL)(?![A-Z])")
_NOT_DATA = re.compile(r"(?<![A-Z])(POWER|USB|CONSOLE|SERIAL|COAX(IAL)?|RG-\d+|LMR-\d+)(?![A-Z])")
_CONNECTOR = re.compile(r"(?<![A-Z])(?:(?:MPO|MTP)(?:[- ]?(?:8|12|16|24|32)(?!\d| ?M\b))?|LC|SC|MMC|MDC)(?![A-Z])")
_BASE_8 = re.compile(r"base\W*8\b", re.IGNORECASE)


class CableType(NamedTuple):
    """What a cable's description states. A field is None where the words do not say."""

    medium: Medium | None = None
    grade: str | None = None
    is_multimode: bool = False
    connector: str | None = None
    polish: str | None = None
    carries_data: bool = True


def medium_named(text: str | None) -> Medium | None:
    """
    >>> medium_named("400G DAC"), medium_named("400GBASE-DR4")
    (<Medium.COPPER: 'copper'>, None)
    """
    upper = (text or "").upper()
    return Medium.AOC if _AOC.search(upper) else Medium.COPPER if _COPPER.search(upper) else None


def connector_kind(connector: str | None) -> Connector | None:
    """
    >>> connector_kind("MTP-12/APC"), connector_kind("Duplex LC"), connector_kind("SC")
    ('MPO', 'LC', None)
    """
    upper = (connector or "").upper()
    return "MPO" if "MPO" in upper or "MTP" in upper else "LC" if "LC" in upper else None


def is_base_8(connector: str | None) -> bool:
    return bool(connector and _BASE_8.search(connector))


def polish_named(text: str | None) -> str | None:
    found = set(re.findall(r"\b[AU]PC\b", (text or "").upper()))
    return found.pop() if len(found) == 1 else None


@lru_cache(maxsize=256)
def cable_type(text: str) -> CableType | None:
    """None where the words name no kind of cable, or two kinds of glass.

    >>> cable_type("MMF MPO-12 APC")[1:5], cable_type("Single-mode Fiber").grade
    ((None, True, 'MPO-12', 'APC'), 'OS2')
    """
    upper = text.upper().replace("_", " ")
    if medium := medium_named(upper):
        return CableType(medium)
    grades = {re.sub(r"[ -]", "", grade) for grade in _GRADE.findall(upper)}
    is_single_mode = bool(_SINGLE_MODE.search(upper)) or any(grade.startswith("OS") for grade in grades)
    is_multimode = bool(_MULTIMODE.search(upper)) or any(grade.startswith("OM") for grade in grades)
    connectors = set(_CONNECTOR.findall(upper))
    if len(grades) > 1 or (is_single_mode and is_multimode):
        return None
    if not (is_single_mode or is_multimode or connectors or _FIBER.search(upper)):
        return CableType(carries_data=False) if _NOT_DATA.search(upper) else None
    grade = grades.pop() if grades else "OS2" if is_single_mode else None
    connector = connectors.pop() if len(connectors) == 1 else None
    return CableType(Medium.FIBER, grade, is_multimode, connector, polish_named(upper))


class CableTypeCell(CellType):
    def parse(self, cell: object, column: ColumnContext = ALONE) -> CableType:
        if found := cable_type(as_text(cell)):
            return found
        raise ValueError("is not one of OM1 to OM5, OS1, OS2, MMF, SMF, copper or AOC")
