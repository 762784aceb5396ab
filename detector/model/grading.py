"""How much a finding matters: from its size, its reflection and the loss budget that is left."""

from detector.model.findings import Finding, FindingKind, Severity
from detector.model.settings import DetectorSettings


def grade(finding: Finding, settings: DetectorSettings, budget_left_db: float | None = None) -> Severity:
    """A finding's severity. `budget_left_db` is what remains with it counted, or None where the budget is not known."""
    if finding.is_waived:
        return Severity.WATCH
    if finding.kind is FindingKind.BREAK:
        return Severity.CRITICAL
    severity = grade_loss(finding.faulty_loss_db, settings, budget_left_db)
    is_serious = finding.reflective or finding.over_limit is not None
    return Severity.WARNING if is_serious and severity is Severity.WATCH else severity


def grade_loss(added_loss_db: float, settings: DetectorSettings, budget_left_db: float | None = None) -> Severity:
    """A loss's severity. It is rounded as it is printed, to 0.01 dB, so that "+0.50 dB" is never less than critical.

    >>> [str(grade_loss(loss_db, DetectorSettings())) for loss_db in (0.12, 0.2, 0.497)]
    ['watch', 'warning', 'critical']
    """
    shown_db = round(added_loss_db, 2)
    over_budget = budget_left_db is not None and round(budget_left_db, 2) < 0
    if shown_db >= settings.critical_db or (over_budget and shown_db > 0):
        return Severity.CRITICAL
    return Severity.WARNING if shown_db >= settings.warning_db else Severity.WATCH
