"""Findings in words. Every command, page and alert says them the same way."""

import re
from collections.abc import Iterable
from itertools import groupby

from msgspec.structs import replace

from detector.model.elements import Element, ElementKind
from detector.model.findings import Finding, FindingKind
from detector.model.links import Side
from detector.model.optics import LinkFinding, LossChange, Repair
from detector.model.segments import TRUNK

_WHOLE_METERS_FROM_M = 1000
_WITHIN = {
    ElementKind.PANEL: "port",
    ElementKind.TRUNK: "from strand",
    ElementKind.SPLITTER: "leg",
    ElementKind.MODULE: "in",
}


def natural_key(name: str) -> list[tuple[str, int, str]]:
    """Sorts names as people count them.

    >>> sorted(["R10", "r2", "R1"], key=natural_key)
    ['R1', 'r2', 'R10']
    """
    parts = re.findall(r"([^0-9]*)0*([0-9]*)", name.casefold())
    return [(text, len(digits), digits) for text, digits in parts]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(words: Iterable[object]) -> str:
    """
    >>> listed([1]), listed([1, 2, 4])
    ('1', '1, 2 and 4')
    """
    *others, last = map(str, words)
    return f"{', '.join(others)} and {last}" if others else last


def some_of(names: Iterable[str], most: int = 3) -> str:
    """One more than `most` is given in full, since counting it would save no room.

    >>> some_of("abcd"), some_of("abcde")
    ('a, b, c, d', 'a, b, c and 2 more')
    """
    every = list(names)
    return ", ".join(every) if len(every) <= most + 1 else f"{', '.join(every[:most])} and {len(every) - most:,} more"


def describe_finding(finding: Finding) -> str:
    """
    >>> describe_finding(Finding(kind=FindingKind.BEND, distance_m=10150.2, added_loss_db=1.563))
    '+1.56 dB at 10,150 m'
    """
    text = f"{describe_change(finding)} {'from' if finding.end_m is not None else 'at'} {describe_place(finding)}"
    return f"{describe_fibers(finding.fibers)}: {text}" if isinstance(finding, LinkFinding) else text


def describe_change(finding: Finding) -> str:
    if finding.kind is FindingKind.BREAK:
        return "break"
    if (limit := finding.over_limit) and limit.baseline_db:
        change = describe_change(replace(finding, over_limit=None))
        return f"{change} (on top of {limit.baseline_db:.2f} dB that failed in the baseline)"
    if limit:
        figure = f"{finding.loss_db:.2f} dB"
        if finding.new_reflection and not finding.added_loss_db:
            figure = f"a reflection of {finding.reflectance_db or 0:.0f} dB"
        why = "the largest loss of a fiber that fails" if limit.of_total else "over its limit"
        return f"{figure} ({why}{' in the baseline too' * finding.is_in_baseline}{', waived' * limit.waived})"
    loss = f"{finding.loss_db:+.2f} dB"
    if finding.new_reflection:
        reflection = "a new reflection"
    elif finding.reflectance_change_db:
        at_least = "at least " if finding.reflectance_is_bound and finding.reflectance_change_db > 0 else ""
        reflection = f"reflection {at_least}{finding.reflectance_change_db:+.0f} dB"
    else:
        return loss
    # A loss within its own noise would only distract from the reflection.
    measurable = abs(finding.loss_db) >= max(0.005, 2 * (finding.loss_uncertainty_db or 0))
    return f"{loss} and {reflection}" if measurable else reflection


def describe_place(finding: Finding) -> str:
    place = describe_distance(finding.distance_m)
    if finding.end_m is not None:
        place += f" to {describe_distance(finding.end_m)}"
    if isinstance(finding, LinkFinding):
        place += _bearings(finding)
    # A reflection marks its own connector; loss alone may sit on any that shares the dead zone.
    if finding.also_at_m and not finding.reflective and finding.kind is not FindingKind.BREAK:
        place += "".join(f" or {describe_distance(other_m)}" for other_m in finding.also_at_m)
    return place


def _bearings(finding: LinkFinding) -> str:
    if finding.measured_from is Side.B:
        return " from end B"
    if not finding.landmark:
        return ""
    if not (offset_m := finding.landmark_offset_m):
        return f" ({finding.landmark})"
    return f" ({describe_distance(abs(offset_m))} {'after' if offset_m > 0 else 'before'} {finding.landmark})"


def describe_element(element: Element) -> str:
    """Says where to find it, from the outside in.

    >>> describe_element(Element(ElementKind.PANEL, "PP-3", "N1", "40", "7"))
    'rack N1, U40, panel PP-3, port 7'
    """
    named = describe_part(element.kind, element.name)
    within = element.port and f"{_WITHIN[element.kind]} {element.port}"
    return ", ".join(filter(None, (describe_rack_unit(element.rack, element.unit), named, within)))


def describe_part(kind: str, name: str) -> str:
    """A name such as "panel PP-3" says what it is already."""
    return name if kind in name.casefold() else f"{kind} {name}"


def describe_rack_unit(rack: str | None, unit: str | None) -> str:
    return ", ".join(
        filter(None, (rack and f"rack {rack}", unit and f"U{unit}" if (unit or "")[:1].isdigit() else unit))
    )


def describe_connector(finding: LinkFinding) -> str:
    """By the name that the cable map gives it, and otherwise by its distance."""
    element = finding.element
    if element and element.kind is ElementKind.PANEL:
        return describe_element(element)
    place = f"connector at {describe_distance(finding.distance_m)} from end {finding.measured_from}"
    if element and element.kind is ElementKind.SPLITTER and not element.port:
        return f"{describe_element(element)}, common end"
    return place


def describe_cables(name: str) -> str:
    """
    >>> describe_cables("cord_a"), describe_cables("cable_3")
    ('cord at end A', 'cable 3')
    """
    return f"cord at end {name[-1].upper()}" if name.startswith("cord") else name.replace("_", " ")


def describe_trend(finding: LinkFinding) -> str | None:
    """What the re-tests show over time, where there are enough of them."""
    rate = finding.trend_db_per_year
    if finding.follows_temperature:
        return "comes and goes with temperature"
    if not rate:
        return None if rate is None else "steady"
    trend = f"{'growing' if rate > 0 else 'shrinking'} by {abs(rate):.2f} dB a year"
    runs_out = finding.budget_runs_out_at
    return f"{trend}; the budget runs out around {runs_out:%Y-%m-%d}" if runs_out else trend


def describe_distance(distance_m: float) -> str:
    """
    >>> describe_distance(42.34), describe_distance(-0.01), describe_distance(10150.2)
    ('42.3 m', '0.0 m', '10,150 m')
    """
    return f"{distance_m:z,.{0 if round(distance_m, 1) >= _WHOLE_METERS_FROM_M else 1}f} m"


def describe_fibers(fibers: Iterable[int]) -> str:
    """
    >>> describe_fibers([11]), describe_fibers([1, 2, 3, 4, 9, 10])
    ('fiber 11', 'fibers 1-4, 9, 10')
    """
    numbers = sorted(set(fibers))
    parts: list[str] = []
    for _, ranked in groupby(enumerate(numbers), key=lambda ranked: ranked[1] - ranked[0]):
        run = [str(number) for _, number in ranked]
        parts += [f"{run[0]}-{run[-1]}"] if len(run) > 2 else run
    return f"fiber{'s' * (len(numbers) != 1)} {', '.join(parts)}"


def describe_budget(budget_left_db: float) -> str:
    """
    >>> describe_budget(0.31), describe_budget(-0.04)
    ('0.3 dB of budget left', '0.04 dB over budget')
    """
    shown_db = round(budget_left_db, 2)
    amount = f"{abs(shown_db):.{1 if abs(shown_db) >= 0.1 else 2}f} dB"
    return f"{amount} over budget" if shown_db < 0 else f"{amount} of budget left"


def describe_loss_change(change: LossChange) -> str:
    where = f"at {change.wavelength_nm} nm on a loss test set"
    if not (failure := change.failure):
        return f"fiber {change.fiber}: {change.added_loss_db:+.2f} dB {where}"
    why = "which failed it" if failure.limit_db is None else f"over the limit of {failure.limit_db:.2f} dB"
    if change.added_loss_db:
        return f"fiber {change.fiber}: {change.added_loss_db:+.2f} dB {where}, to {failure.loss_db:.2f} dB, {why}"
    return f"fiber {change.fiber}: {failure.loss_db:.2f} dB {where}, {why}"


def describe_work(repair: Repair) -> str:
    text = repair.action.replace("_", " ") + (f" at end {repair.end}" if repair.end else "")
    # A path of three cables has one trunk, which needs no name.
    return f"{text} at {repair.element.name}" if repair.element and not repair.end and repair.cables != TRUNK else text


def describe_repair(repair: Repair) -> str:
    text = describe_work(repair)
    if repair.span_m and repair.span_m[0] == repair.span_m[1]:
        place = describe_distance(repair.span_m[0])
        text += f" ({place})" if repair.element or repair.end else f" at {place}"
    text += f" by {repair.by}" if repair.by else ""
    return f"{text} ({repair.note})" if repair.note else text
