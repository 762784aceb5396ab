"""The answer to "is fiber why this job failed?". It holds no sentences: `alerts.render.explanation` words it."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct, field

from detector.model.actions import Action
from detector.model.assessment import Cause, Confidence, State
from detector.model.optics import OpticalState
from detector.model.reasons import Reason
from detector.model.samples import LogEvent


class Suspect(Struct, frozen=True, kw_only=True):
    link: str
    title: str
    score: float
    """It orders the suspects, and means nothing else."""
    state: State
    cause: Cause | None
    confidence: Confidence | None
    optics: OpticalState
    reasons: tuple[Reason, ...] = field(name="evidence_details")
    action: Action | None = field(name="action_details")
    drain_hosts: tuple[str, ...]


class JobVerdict(StrEnum):
    LINK = "link"
    """A link stopped the job: the first of the suspects."""
    LOGGED_CAUSE = "logged_cause"
    """A log line points to something that is no link."""
    NO_EVIDENCE = "no_evidence"
    NO_LINK_CHECKED = "no_link_checked"


class MissingData(StrEnum):
    COUNTERS = "counters"
    COUNTERS_AT_THAT_TIME = "counters_at_that_time"
    COUNTERS_FROM_A = "counters_from_a"
    COUNTERS_FROM_B = "counters_from_b"
    STUCK_COUNTER = "stuck_counter"
    BASELINE = "baseline"


class DataGap(Struct, frozen=True):
    link: str
    missing: tuple[MissingData, ...]


class LogGap(StrEnum):
    """Why a log that was given could not say when the job failed."""

    NO_FAILURE = "no_failure"
    NO_FAILURE_OR_TIME = "no_failure_or_time"
    """No time was given either."""
    NO_TIMES = "no_times"


class JobRun(Struct, frozen=True):
    """One run of a job, as its scheduler knows it. A job that was requeued has several."""

    id: str
    state: str
    started_at: datetime
    ended_at: datetime | None
    hosts: tuple[str, ...]


class JobScope(Struct, frozen=True, kw_only=True):
    """When a job failed, and where its cause was looked for."""

    at: datetime
    start: datetime
    end: datetime
    hosts: tuple[str, ...]
    unknown_hosts: tuple[str, ...]
    links_checked: int


class Explanation(JobScope, frozen=True, kw_only=True):
    suspects: tuple[Suspect, ...]
    """The likeliest first."""
    background: tuple[Suspect, ...]
    """Links with something wrong that did not stop the job."""
    gaps: tuple[DataGap, ...]
    logged_cause: LogEvent | None
    log_lines: list[list[LogEvent]]
    """Grouped by what they point to. They are from the logs that were given or, with none, the hosts' stored lines."""
    other_stored_lines: list[list[LogEvent]]
    log_gap: LogGap | None
    restarted_devices: tuple[str, ...]
    congested_links: tuple[str, ...]
    job: JobRun | None = None

    @property
    def verdict(self) -> JobVerdict:
        if self.suspects:
            return JobVerdict.LINK
        if self.logged_cause:
            return JobVerdict.LOGGED_CAUSE
        return JobVerdict.NO_EVIDENCE if self.links_checked else JobVerdict.NO_LINK_CHECKED
