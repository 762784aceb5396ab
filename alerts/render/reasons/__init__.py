"""The sentence for each reason. The modules here mirror those of `detector.model.reasons`."""

from alerts.render.reasons.audit import describe_audit
from alerts.render.reasons.causes import describe_cause
from alerts.render.reasons.gaps import describe_gap
from alerts.render.reasons.notes import describe_note
from alerts.render.reasons.phrases import TimeWriter
from alerts.render.reasons.symptoms import describe_symptom
from detector.model.reasons import Reason, audit, causes, gaps, notes


def describe_reason(reason: Reason, time: TimeWriter, has_forms: bool) -> str:
    # Gaps are tried first, since a whole site may have one at once.
    if isinstance(reason, gaps.GapReason):
        return describe_gap(reason, time)
    if isinstance(reason, audit.AuditReason):
        return describe_audit(reason)
    if isinstance(reason, causes.CauseReason):
        return describe_cause(reason, time)
    if isinstance(reason, notes.NoteReason):
        return describe_note(reason, time, has_forms)
    return describe_symptom(reason, time)
