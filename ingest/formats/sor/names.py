"""Which fiber a trace's file name stands for."""

import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import PurePath
from typing import NamedTuple

from detector.model.bounds import MAX_NAME_CHARS
from detector.model.links import Direction

_FIELDS = {
    "link": r"[^/]+",
    "fiber": r"\d{1,4}",
    "direction": r"A(?:B|[-_>2]B|->B|toB)|B(?:A|[-_>2]A|->A|toA)",
    "nm": r"\d{3,4}",
}
_DEFAULT = re.compile(
    r"(?P<link>.+)[-_ ]Fib(?:er|re)[-_ ]?(?P<fiber>\d{1,4})"
    rf"(?:[-_ ](?P<direction>{_FIELDS['direction']}))?(?:[-_ ](?P<nm>\d{{3,4}})(?: ?nm)?)?"
    rf"(?(direction)|(?:[-_ ](?P<late_direction>{_FIELDS['direction']}))?)",
    re.IGNORECASE,
)
_PART = re.compile(
    r"""[-_ .,]*(?:
        (?P<date>20\d\d(?P<dash>-?)[01]\d(?P=dash)[0-3]\d(?:[-_ T][0-2]\d[-.]?[0-5]\d(?:[-.]?[0-5]\d)(?!\d))?)(?!\d)
      | (?:fib(?:er|re)?|strand|core|pos|f|\#)[-_ ]?(?P<fiber>(?!0+(?!\d))\d{1,4})(?!\d)
      | (?P<nm>\d{3,4}(?=[ ]?nm)|0?850|1300|1310|1383|1490|1550|1625|1650)(?!\d)(?:[ ]?nm)?
      | (?P<number>(?!0+(?!\d))0*\d{1,3})(?!\d)
      | (?P<direction>(?:a[-_ >2]*(?:to[-_ ]?)?b|b[-_ >2]*(?:to[-_ ]?)?a|o[-_>]*e|e[-_>]*o))
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_LABEL_END = re.compile(r"(?<=[^-_ .,])(?=[-_ .,#])|(?<=\d)(?=[A-Za-z])")
_ESCAPED = re.compile("%(22|25|2A|2E|2F|3A|3C|3E|3F|5C|7C|7E)", re.IGNORECASE)
# A name that starts with a dot or a tilde would be passed over as litter.
_UNFIT = re.compile(r'["*/:<>?\\|]|%(?=[0-9A-Fa-f]{2})|^[.~]')


@dataclass(frozen=True)
class TraceName:
    link: str
    fiber: int = 1
    direction: Direction = Direction.AB
    wavelength_nm: int | None = None
    """The wavelength in the name. If it is None, the file's header decides."""
    fits: bool = field(default=False, compare=False)
    """Whether the name follows a pattern. Any other is taken for a link of one fiber."""


def parse_trace_name(file_name: str, pattern: str | None = None) -> TraceName:
    """The link and strand that a file's name gives, by `pattern` if that fits, or else in the default way.

    >>> parse_trace_name("hall-2/L17/f03 B-A.sor", "{link}/f{fiber} {direction}")
    TraceName(link='L17', fiber=3, direction=<Direction.BA: 'BA'>, wavelength_nm=None, fits=True)
    """
    path = PurePath(file_name)
    match = pattern and compile_name_pattern(pattern).search((path.parent / path.stem).as_posix())
    match = match or _DEFAULT.fullmatch(path.stem)
    if not match:
        return TraceName(path.stem)
    parts = match.groupdict()
    from_b = (parts.get("direction") or parts.get("late_direction") or "A").upper().startswith("B")
    return TraceName(
        _unescaped(parts["link"] or path.stem),
        _number(parts.get("fiber"), default=1),
        Direction.BA if from_b else Direction.AB,
        _number(parts.get("nm"), default=0) or None,
        fits=True,
    )


class LabelSplit(NamedTuple):
    """A name as a label and what follows it. A part that the name does not state is None."""

    label: str
    fiber: int | None = None
    direction: Direction | None = None
    wavelength_nm: int | None = None
    is_bare_number: bool = False
    """The fiber is a number with no word before it."""


def split_label(name: str) -> list[LabelSplit]:
    """Every way to read it as a label, then a fiber, a wavelength, a direction and a date in any order.

    The whole name comes first. Only the cable map can tell which way is right. OE is from origin to end.

    >>> [(each.label, each.fiber, each.wavelength_nm) for each in split_label("C-7_850_EO_03")]
    [('C-7_850_EO_03', None, None), ('C-7_850_EO', 3, None), ('C-7_850', 3, None), ('C-7', 3, 850)]
    """
    ends = [end.start() for end in _LABEL_END.finditer(name)] if len(name) <= MAX_NAME_CHARS else []
    return [LabelSplit(name), *filter(None, (_split_at(name, end) for end in reversed(ends)))]


def _split_at(name: str, end: int) -> LabelSplit | None:
    parts: dict[str | None, str] = {}
    position = end
    while position < len(name):
        if not (part := _PART.match(name, position)) or part.lastgroup in parts:
            return None
        parts[part.lastgroup], position = part[part.lastgroup or 0], part.end()
    if "fiber" in parts and "number" in parts:
        return None
    fiber, way, nm = parts.get("fiber") or parts.get("number"), parts.get("direction"), parts.get("nm")
    direction = (Direction.AB if way[0] in "aAoO" else Direction.BA) if way else None
    return LabelSplit(
        _unescaped(name[:end]), int(fiber) if fiber else None, direction, int(nm) if nm else None, "number" in parts
    )


def name_to_match(file_name: str, pattern: str | None) -> str | None:
    """The name without its folder and suffix, where it may start with a label and `pattern` does not settle it."""
    path = PurePath(file_name)
    if pattern and compile_name_pattern(pattern).search((path.parent / path.stem).as_posix()):
        return None
    # In the default form, only a label that itself ends in a wavelength or a direction leaves any doubt.
    splits, default = split_label(path.stem)[1:], _DEFAULT.fullmatch(path.stem)
    is_open = (
        any(each.fiber and len(each.label) < len(_unescaped(default["link"])) for each in splits) if default else splits
    )
    return path.stem if is_open else None


def _unescaped(link: str) -> str:
    return _ESCAPED.sub(lambda escaped: chr(int(escaped[1], 16)), link)


def _number(text: str | None, default: int) -> int:
    digits = re.search(r"\d{1,4}", text or "")
    return int(digits[0]) if digits else default


@cache
def compile_name_pattern(pattern: str) -> re.Pattern[str]:
    """Compiles a template, or a regular expression with groups of the same names. Raises ValueError."""
    body = re.sub(r"(?i)\\?\.sor$", "", pattern.removeprefix("^").removesuffix("$"))
    if "(?P<" not in body:
        body = "".join(map(_as_expression, re.split(r"(\{\w*\}|\*)", body)))
    try:
        compiled = re.compile(f"(?:^|(?<=/))(?:{body})$", re.IGNORECASE)
    except re.error as error:
        raise ValueError(f"the name pattern {pattern!r} is not valid: {error.msg}") from None
    if "link" not in compiled.groupindex or compiled.groupindex.keys() - _FIELDS.keys():
        raise ValueError("a name pattern needs {link}, and may have {fiber}, {direction}, {nm} and *")
    return compiled


def _as_expression(piece: str) -> str:
    if piece.startswith("{") and piece.endswith("}"):
        return f"(?P<{piece[1:-1]}>{_FIELDS.get(piece[1:-1], '')})"
    return "[^/]*" if piece == "*" else re.escape(piece)


def trace_file_name(link: str, fiber: int, direction: Direction, wavelength_nm: int) -> str:
    """A trace's file name. Characters that it cannot hold are escaped as in a URL, which `parse_trace_name` undoes.

    >>> trace_file_name("leaf-08:1/23", 3, Direction.BA, 850)
    'leaf-08%3A1%2F23-Fiber3_BA_850.sor'
    """
    link = _UNFIT.sub(lambda match: f"%{ord(match[0]):02X}", link)
    return f"{link}-Fiber{fiber}_{direction}_{wavelength_nm}.sor"
