"""Single-mode light leaks from a bend much faster at a longer wavelength. A splice loses about the same at each."""

import math
from collections.abc import Mapping

from msgspec.structs import replace

from detector.assess.optics.observations import TraceObservation
from detector.model.findings import BEND_RATIO, Defect, Diagnosis, Finding, FindingKind

_SINGLE_MODE_FROM_NM = 1310
_BEND_AT_CONNECTOR_RATIO = 2.0
"""A loss at a connector needs a higher ratio to count as a bend, since the connector is the likelier cause."""
_STEPS = (FindingKind.BEND, FindingKind.SPLICE, FindingKind.CONNECTOR)


def hidden_at_shorter(finding: Finding, seen_by: TraceObservation, other: TraceObservation) -> bool:
    """Whether the finding may be a bend, which would lose almost nothing at the other trace's shorter wavelength."""
    is_shorter = _SINGLE_MODE_FROM_NM <= other.strand.wavelength_nm < seen_by.strand.wavelength_nm
    return is_shorter and not finding.reflective and finding.kind is not FindingKind.BREAK


def tell_bend_from_splice(finding: Finding, by_nm: Mapping[int, Finding], unseen_below_db: float | None) -> Finding:
    """Reclassifies a loss as a bend or a splice by how it varies with wavelength.

    `unseen_below_db` bounds the loss at a still shorter wavelength, which showed nothing.
    """
    short_nm, long_nm = min(by_nm), max(by_nm)
    if finding.kind not in _STEPS or finding.reflective or short_nm < _SINGLE_MODE_FROM_NM:
        return finding
    long_db, short_db = by_nm[long_nm].loss_db, by_nm[short_nm].loss_db
    ratio = _BEND_AT_CONNECTOR_RATIO if finding.kind is FindingKind.CONNECTOR else BEND_RATIO
    losses_db = tuple({long_nm: long_db, short_nm: short_db}.items())
    bend = replace(finding, kind=FindingKind.BEND, diagnosis=Diagnosis(Defect.BEND_BY_WAVELENGTH, losses_db))
    if short_nm == long_nm:
        is_bend = long_nm > _SINGLE_MODE_FROM_NM and unseen_below_db and long_db >= ratio * unseen_below_db
        return bend if is_bend else finding
    noise_db = math.hypot(by_nm[long_nm].loss_uncertainty_db or 0.0, by_nm[short_nm].loss_uncertainty_db or 0.0)
    if long_db >= ratio * short_db:
        return bend if long_db - short_db > 2 * noise_db else finding
    if finding.kind is FindingKind.CONNECTOR or long_db + noise_db >= BEND_RATIO * short_db:
        return finding
    return replace(finding, kind=FindingKind.SPLICE, diagnosis=Diagnosis(Defect.SPLICE_BY_WAVELENGTH, losses_db))
