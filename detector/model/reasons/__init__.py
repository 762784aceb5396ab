"""Why a link is in its state. Lanes and fibers count from 1.

To add a reason, add its record to one of these modules, and its name to the union at that module's end. mypy then
asks for its sentence in the module of the same name in `alerts.render.reasons`.
"""

from detector.model.reasons.audit import AuditReason
from detector.model.reasons.causes import CauseReason
from detector.model.reasons.gaps import GapReason
from detector.model.reasons.notes import NoteReason
from detector.model.reasons.symptoms import JobLogLine, SymptomReason

Reason = SymptomReason | JobLogLine | AuditReason | CauseReason | NoteReason | GapReason
