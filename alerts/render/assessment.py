"""An assessment in words, for one reader: on the terminal, on the pages or in a notice."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from functools import lru_cache

from msgspec import field
from msgspec.structs import asdict

from alerts.render.actions import describe_action
from alerts.render.findings import describe_budget, describe_measured
from alerts.render.reasons import describe_reason
from detector.model.actions import Action
from detector.model.assessment import Assessment, FecMargin
from detector.model.explanation import Suspect
from detector.model.formatting import capitalized, describe_time
from detector.model.reasons import Reason

_DATELESS_FOR = timedelta(hours=18)
_FINDINGS_SHOWN = 3


class DescribedAssessment(Assessment, frozen=True, kw_only=True, omit_defaults=False):
    """An assessment as the API and the commands print it, with its reasons and its action as sentences too."""

    sentences: tuple[str, ...] = field(name="reasons")
    advice: str | None = field(name="action")


@dataclass(frozen=True)
class Wording:
    """Words an assessment for one reader, given their time zone and whether they are on the web pages."""

    zone: tzinfo
    now: datetime | None = None
    """Times shortly before this go without their date. It is None for text that may be read on another day."""
    has_forms: bool = False
    """The reader is on the web pages, and is sent to a form wherever one does a command's work."""

    def time(self, moment: datetime) -> str:
        is_recent = self.now and self.now < moment + _DATELESS_FOR
        return _time(moment, self.zone, with_date=not is_recent)

    def sentence(self, reason: Reason) -> str:
        return f"{describe_reason(reason, self.time, self.has_forms)}."

    def sentences(self, given: Sequence[Reason]) -> tuple[str, ...]:
        return tuple(map(self.sentence, given))

    def evidence(self, suspect: Suspect) -> tuple[str, ...]:
        """What was measured on a link that may have stopped a job, and then its reasons."""
        optics = suspect.optics
        measured = [f"{capitalized(each)}." for each in describe_measured(optics)[:_FINDINGS_SHOWN]]
        if measured and optics.budget_left_db is not None:
            measured[-1] += f" {describe_budget(optics.budget_left_db)}."
        return (*measured, *self.sentences(suspect.reasons))

    def advice(self, action: Action | None) -> str | None:
        return describe_action(action, self.has_forms) if action else None

    def fec_margin(self, margin: FecMargin) -> str:
        used = f"{margin.correctable_symbols - margin.spare_symbols} of the {margin.correctable_symbols}"
        ratio = margin.uncorrectable_ratio
        lost = "" if ratio is None else f" The bins point to a ratio of {ratio:.0e} uncorrectable codewords."
        spare = f"which leaves {margin.spare_symbols} to spare"
        return f"The worst codeword at {margin.port} had {used} symbol errors that FEC corrects, {spare}.{lost}"

    def assessment(self, assessment: Assessment) -> DescribedAssessment:
        sentences, advice = self.sentences(assessment.reasons), self.advice(assessment.action)
        return DescribedAssessment(**asdict(assessment), sentences=sentences, advice=advice)


@lru_cache(maxsize=1 << 13)
def _time(moment: datetime, zone: tzinfo, with_date: bool) -> str:
    """Formats a time. It is cached, since the reasons of all of a device's links name the time of the same poll."""
    return describe_time(moment, zone) if with_date else f"{moment.astimezone(zone):%H:%M %Z}"
