"""What a change most likely is."""

from detector.model.findings import Defect, Diagnosis, Finding, FindingKind
from detector.model.settings import DetectorSettings
from detector.otdr.changes import Feature, FittedLoss
from detector.otdr.pairing import Pairing

_KINDS = {
    Defect.BEND: FindingKind.BEND,
    Defect.MENDED_BEND: FindingKind.BEND,
    Defect.MENDED_JOINT: FindingKind.BEND,
    Defect.SPLICE_OR_BEND: FindingKind.SPLICE,
    Defect.CRACK: FindingKind.CRACK,
    Defect.STRAINED_SECTION: FindingKind.SECTION,
    Defect.MENDED_SECTION: FindingKind.SECTION,
}
"""The kind of finding for each defect. Any other is at a connector."""
_MENDED = {
    Feature.CONNECTOR: Defect.MENDED_CONNECTOR,
    Feature.JOINT: Defect.MENDED_JOINT,
    Feature.FIBER: Defect.MENDED_BEND,
    Feature.SECTION: Defect.MENDED_SECTION,
}


def diagnose(feature: Feature, *, loses: bool, reflects: bool) -> Defect:
    if feature is Feature.CONNECTOR:
        return (Defect.DIRTY_CONNECTOR if loses else Defect.AIR_GAP) if reflects else Defect.SHIFTED_CONNECTOR
    if feature is Feature.JOINT:
        return Defect.OPENED_JOINT if reflects else Defect.SPLICE_OR_BEND
    if feature is Feature.SECTION:
        return Defect.STRAINED_SECTION
    return Defect.CRACK if reflects else Defect.BEND


def classify(
    pairing: Pairing, changes: list[FittedLoss], settings: DetectorSettings
) -> tuple[list[Finding], list[Finding]]:
    """The changes that count: those for the worse, and those for the better."""
    worse, better = [], []
    for change in changes:
        counts = change.loss_counts(settings.floor_db)
        loses = counts and change.loss_db > 0
        reflects = change.reflection is not None and change.reflection.change_db > 0
        if loses or reflects:
            worse.append(_finding(pairing, change, diagnose(change.feature, loses=loses, reflects=reflects)))
        elif counts or change.reflection is not None:
            better.append(_finding(pairing, change, _MENDED[change.feature]))
    return worse, better


def _finding(pairing: Pairing, change: FittedLoss, defect: Defect) -> Finding:
    reflection = change.reflection
    peak = reflection.after if reflection is not None and not reflection.is_gone else None
    if reflection is None:
        peak = next((seen for known, seen in pairing.match.pairs if known.place_m == change.place_m), None)
    compared = reflection is not None and not (reflection.is_new or reflection.is_gone)
    return Finding(
        kind=_KINDS.get(defect, FindingKind.CONNECTOR),
        distance_m=pairing.distance_m(change.place_m),
        added_loss_db=round(change.loss_db, 3) + 0.0,
        distance_uncertainty_m=round(max(change.place_sigma_m, 0.01), 2),
        loss_uncertainty_db=None if change.sigma_db is None else round(max(change.sigma_db, 0.001), 3),
        end_m=None if change.end_m is None else pairing.distance_m(change.end_m),
        also_at_m=tuple(pairing.distance_m(place_m) for place_m in change.also_at_m),
        reflectance_db=None if peak is None else round(peak.reflectance_db, 1),
        reflectance_is_bound=peak is not None and peak.clipped,
        reflectance_change_db=round(reflection.change_db, 1) if reflection is not None and compared else None,
        new_reflection=reflection is not None and reflection.is_new,
        diagnosis=Diagnosis(defect),
    )


def break_finding(pairing: Pairing, passes_light: bool) -> Finding:
    place_m, peak = pairing.retest_end_m, pairing.retest.end_peak
    connectors = [known.place_m for known in pairing.baseline.connectors]
    at_connector = [known_m for known_m in connectors if abs(known_m - place_m) <= pairing.tolerance_m]
    if at_connector:
        defect = Defect.BLOCKED_CONNECTOR if passes_light else Defect.UNPLUGGED
    else:
        defect = Defect.CRUSHED_FIBER if passes_light else Defect.BREAK
    return Finding(
        kind=FindingKind.BREAK,
        distance_m=pairing.distance_m(at_connector[0] if at_connector else place_m),
        added_loss_db=None,
        distance_uncertainty_m=round(pairing.pulse_m / 4 + pairing.retest.cells.spacing_m / 2, 2),
        reflectance_db=None if peak is None else round(peak.reflectance_db, 1),
        reflectance_is_bound=peak is not None and peak.clipped,
        passes_light=passes_light,
        diagnosis=Diagnosis(defect),
    )
