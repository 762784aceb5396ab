"""A finding in words: what changed and where, what it most likely is, and what a technician should do about it."""

import re
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from alerts.render.limit_checks import describe_check
from alerts.render.plant import describe_element
from alerts.render.remarks import describe_doubt, describe_notes
from detector.model.elements import ElementKind
from detector.model.events import EventTable
from detector.model.findings import Comparison, Defect, Finding, FindingKind
from detector.model.formatting import describe_distance, describe_fibers
from detector.model.links import Side
from detector.model.optics import LinkFinding, LossChange, OpticalState
from detector.model.places import candidates_m

_CLEAN_AND_MATE = "Inspect and clean both end faces, and mate them until the latch clicks"
_REPLACE_CABLE = "with a fault locator, and replace the cable or move to a spare strand"
_RELIEVE_SECTION = "Walk that stretch, and relieve any weight, tension or tight coils"
_CAUSES_AND_REMEDIES = {
    Defect.DIRTY_CONNECTOR: (
        "Contaminated or damaged connector",
        "Inspect and clean both end faces; replace the cord if one is scratched or pitted",
    ),
    Defect.AIR_GAP: (
        "Contaminated connector, or an air gap between its end faces",
        "Inspect and clean both end faces, then mate them until the latch clicks",
    ),
    Defect.SHIFTED_CONNECTOR: ("Shifted connector", "Reseat the connector and check its strain relief"),
    Defect.DISTURBED_CONNECTOR: ("Contaminated or shifted connector", "Inspect, clean and reseat it"),
    Defect.OPENED_JOINT: (
        "Contaminated angled connector, or a cracked splice",
        "Inspect and clean the connector there; if it is a splice, splice it again",
    ),
    Defect.BEND: ("Bend or pinch", "Check ties, doors and bend radius there, and confirm with a fault locator"),
    Defect.SPLICE_OR_BEND: (
        "Degraded splice, or an old bend that has tightened",
        "Check the splice tray and the bend radius there; splice again if the loss stays",
    ),
    Defect.BEND_BY_WAVELENGTH: ("Bend or pinch", "Check ties and bend radius there, and confirm with a fault locator"),
    Defect.SPLICE_BY_WAVELENGTH: ("Degraded splice, not a bend", "Open the splice tray there and splice again"),
    Defect.CRACK: ("Cracked fiber", f"Find the crack {_REPLACE_CABLE}"),
    Defect.STRAINED_SECTION: (
        "Loss spread along a section: crushed, stretched or tightly coiled cable",
        _RELIEVE_SECTION,
    ),
    Defect.BREAK: ("Broken fiber", f"Find the break {_REPLACE_CABLE}"),
    Defect.UNPLUGGED: (
        "Connector unplugged, or the fiber broken at it",
        "Check that the connector is mated; if it is, replace the cord",
    ),
    Defect.BLOCKED_CONNECTOR: (
        "Connector that passes almost no light: badly contaminated, damaged or not fully mated",
        f"{_CLEAN_AND_MATE}; replace the cord if that fails",
    ),
    Defect.CRUSHED_FIBER: (
        "Fiber that passes almost no light: kinked, crushed or cracked",
        "Find the place with a fault locator and relieve it; replace the cable if the loss stays",
    ),
    Defect.BLOCKED: ("Almost no light passes", "Inspect and clean the connector, or ease the bend"),
    Defect.DARK_LAST_CONNECTOR: (
        "The trace shows nothing past this connector, and the link has lost that much light",
        "Inspect and clean it, and test again with a receive cord",
    ),
    Defect.MENDED_CONNECTOR: ("Connector cleaned or reseated", ""),
    Defect.MENDED_JOINT: ("Bend relieved, or splice made again", ""),
    Defect.MENDED_BEND: ("Bend relieved", ""),
    Defect.MENDED_SECTION: ("Strain on a section relieved", ""),
}
_REMEDIES_OVER_LIMIT = {FindingKind.CONNECTOR: "Inspect and clean it", FindingKind.SECTION: _RELIEVE_SECTION}
_NEEDS_WORDS = re.compile(rb'"(?:diagnosis|new_glass|about)":[^n]')
_WITH_TEMPERATURE = "the loss comes and goes with temperature"


def describe_finding(finding: Finding) -> str:
    """
    >>> describe_finding(Finding(kind=FindingKind.BEND, distance_m=10150.2, added_loss_db=1.563))
    '+1.56 dB at 10,150 m'
    """
    text = f"{describe_change(finding)} {'from' if finding.end_m is not None else 'at'} {describe_place(finding)}"
    return f"{describe_fibers(finding.fibers)}: {text}" if isinstance(finding, LinkFinding) else text


def describe_change(finding: Finding) -> str:
    return " and ".join(describe_changes(finding))


def describe_changes(finding: Finding, *, with_uncertainty: bool = False) -> list[str]:
    """A phrase for the finding's loss, one for its reflection, or both."""
    if finding.kind is FindingKind.BREAK:
        return ["break"]
    if (limit := finding.over_limit) and limit.baseline_db:
        change = describe_change(replace(finding, over_limit=None))
        return [f"{change} (on top of {limit.baseline_db:.2f} dB that failed in the baseline)"]
    if limit:
        figure = f"{finding.loss_db:.2f} dB"
        if finding.new_reflection and not finding.added_loss_db:
            figure = f"a reflection of {finding.reflectance_db or 0:.0f} dB"
        why = "the largest loss of a fiber that fails" if limit.of_total else "over its limit"
        return [f"{figure} ({why}{' in the baseline too' * finding.is_in_baseline}{', waived' * limit.waived})"]
    sigma_db = finding.loss_uncertainty_db if with_uncertainty else None
    loss = f"{finding.loss_db:+.2f}{f' ±{max(sigma_db, 0.01):.2f}' if sigma_db else ''} dB"
    if finding.new_reflection:
        reflection = "a new reflection"
    elif finding.reflectance_change_db:
        at_least = "at least " if finding.reflectance_is_bound and finding.reflectance_change_db > 0 else ""
        reflection = f"reflection {at_least}{finding.reflectance_change_db:+.0f} dB"
    else:
        return [loss]
    # A loss within its own noise would only distract from the reflection.
    measurable = abs(finding.loss_db) >= max(0.005, 2 * (finding.loss_uncertainty_db or 0))
    return [loss, reflection] if measurable else [reflection]


def describe_place(finding: Finding) -> str:
    return " or ".join(describe_places(finding))


def describe_places(finding: Finding, *, with_uncertainty: bool = False) -> list[str]:
    """The finding's place, and then those of the other connectors that may carry the loss."""
    place = describe_distance(finding.distance_m, finding.distance_uncertainty_m * with_uncertainty)
    if finding.end_m is not None:
        place += f" to {describe_distance(finding.end_m)}"
    if isinstance(finding, LinkFinding):
        place += _bearings(finding)
    return [place, *map(describe_distance, candidates_m(finding)[1:])]


def _bearings(finding: LinkFinding) -> str:
    if finding.measured_from is Side.B:
        return " from end B"
    if not finding.landmark:
        return ""
    if not (offset_m := finding.landmark_offset_m):
        return f" ({finding.landmark})"
    return f" ({describe_distance(abs(offset_m))} {'after' if offset_m > 0 else 'before'} {finding.landmark})"


def describe_connector(finding: LinkFinding) -> str:
    """Names the finding's connector as the cable map does, or else by its distance."""
    element = finding.element
    if element and element.kind is ElementKind.PANEL:
        return describe_element(element)
    place = f"connector at {describe_distance(finding.distance_m)} from end {finding.measured_from}"
    if element and element.kind is ElementKind.SPLITTER and not element.port:
        return f"{describe_element(element)}, common end"
    return place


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


def describe_measured(optics: OpticalState) -> list[str]:
    return [*map(describe_finding, optics.findings), *map(describe_loss_change, optics.loss_changes)]


def describe_diagnosis(finding: Finding) -> tuple[str, str]:
    """The cause and the remedy."""
    cause, remedy = _of_one_trace(finding)
    if not isinstance(finding, LinkFinding):
        return cause, remedy
    at_connector = finding.kind is FindingKind.CONNECTOR
    if finding.follows_temperature and at_connector:
        remedy = "Replace the connector or its cord; cleaning will not cure it"
        return f"Suspected cracked ferrule: {_WITH_TEMPERATURE}", remedy
    whole = f"{len(finding.fibers)} fibers show it, so it is the whole {'connector' if at_connector else 'cable'}"
    clues = [_WITH_TEMPERATURE] * finding.follows_temperature + [whole] * (len(finding.fibers) > 1)
    return "; ".join(filter(None, (cause, *clues))), remedy


def _of_one_trace(finding: Finding) -> tuple[str, str]:
    if not (diagnosis := finding.diagnosis):
        return finding.cause, finding.repair
    check = "Check that it is plugged in and unbroken"
    match diagnosis.defect:
        case Defect.OVER_LIMIT:
            remedy = _REMEDIES_OVER_LIMIT.get(finding.kind, "Ease the bend, or remake the splice")
            why = f": {describe_check(diagnosis.failed_check)}" if diagnosis.failed_check else ""
            return f"Over its limit{why}", remedy
        case Defect.CUT_SHORT:
            where = f"{describe_distance(diagnosis.length_m or 0.0)} from the tested end"
            return f"The fiber ends {where}, before the link does", check
        case Defect.SHORTER_THAN_MAP:
            remedy = f"{check}; if it is, correct the length in the cable map"
            return f"The fiber ends before the link's {diagnosis.length_m or 0:g} m", remedy
    cause, remedy = _CAUSES_AND_REMEDIES[diagnosis.defect]
    if losses := [f"{loss_db:.2f} dB at {nm} nm" for nm, loss_db in diagnosis.losses_db]:
        cause += f": it loses {losses[0]} and {losses[1] if losses[1:] else 'nothing at a shorter wavelength'}"
    return cause, remedy


def with_words(record: Any) -> Any:
    """Returns the record for JSON output, with each nested `cause`, `repair`, `reason` and `notes` filled in."""
    if isinstance(record, Finding):
        cause, remedy = describe_diagnosis(record)
        return replace(record, cause=cause, repair=remedy)
    if isinstance(record, EventTable):
        return replace(record, notes=describe_notes(record))
    if isinstance(record, Comparison):
        findings, improvements = (tuple(map(with_words, each)) for each in (record.findings, record.improvements))
        record = replace(record, findings=findings, improvements=improvements)
        return replace(record, reason=describe_doubt(record), notes=describe_notes(record))
    # Most records hold no finding, and encoding one shows that far sooner than walking it does.
    if not _NEEDS_WORDS.search(msgspec.json.encode(record)):
        return record
    if isinstance(record, Struct):
        return replace(record, **with_words(asdict(record)))
    if isinstance(record, list | tuple):
        return tuple(map(with_words, record))
    return {name: with_words(value) for name, value in (record if isinstance(record, dict) else vars(record)).items()}
