"""Why a campaign, or one of its rows, is as it is. `alerts/render/campaigns.py` has the sentence for each kind."""

from datetime import datetime
from enum import StrEnum, auto

from msgspec import Struct

from detector.model.assessment import Condition
from detector.model.findings import Verdict
from detector.model.remarks import Remark


class Why(StrEnum):
    STATED = auto()
    """A person's own words, or a sentence that version 1 stored."""

    # What a campaign is for, which gives it its title.
    ASKED_FOR = auto()
    COOLING_CHANGE = auto()
    TEMPERATURE_STEP = auto()
    QUEUE = auto()

    # What came of an attempt to open one.
    OPENED = auto()
    NOTHING_QUEUED = auto()
    NOTHING_TO_TRACE = auto()
    BUDGET_TOO_SMALL = auto()

    # The reasons for a campaign's state.
    SETTLING = auto()
    STEADY = auto()
    NO_READINGS = auto()
    READINGS_STOPPED = auto()
    NEVER_SETTLED = auto()
    OPENED_EARLY = auto()
    UNCONFIRMED = auto()
    MERGED = auto()
    ANNOUNCED = auto()
    LINKS_PUT_BACK = auto()
    RESULT_WITHDRAWN = auto()

    # The reasons why a link needs its re-test.
    MOVED = auto()
    FAULTS = auto()
    DRIFTING = auto()
    DRIFTED_BEFORE = auto()
    GROWING_LOSS = auto()
    THIN_MARGIN = auto()
    LAST_TRACED = auto()
    HOST_DRAINED = auto()

    # The reasons why a row is still to do, or was skipped.
    FIBERS_TO_COME = auto()
    EARLY_TRACE = auto()
    UNUSABLE_TRACES = auto()
    TRACE_WITHDRAWN = auto()
    UNTRACEABLE = auto()
    UNQUEUED = auto()

    # The outcomes of a row that is done.
    BREAK = auto()
    DRIFT = auto()
    OVER_LIMITS = auto()
    OK = auto()
    NEW_BASELINE = auto()
    NO_BASELINE = auto()


COMPARED = (Why.BREAK, Why.DRIFT, Why.OVER_LIMITS, Why.OK)
"""The outcomes of rows whose traces were compared, worst first."""


class CampaignReason(Struct, frozen=True, omit_defaults=True):
    """Each kind fills in only the fields that its sentence needs."""

    kind: Why
    text: str = ""
    by: str = ""
    hours: float = 0.0
    band_c: float = 0.0
    campaign_id: int = 0
    at: datetime | None = None
    fibers: tuple[int, ...] = ()
    moved_db: float | None = None
    raw_ber_rise: float | None = None
    unusable: tuple[tuple[int, Verdict, Remark | str], ...] = ()
    """Each fiber whose trace cannot be used, with its comparison's verdict and reason."""
    is_replaced_since: bool = False
    conditions: tuple[Condition, ...] = ()
    errors_per_hour: float = 0.0
    db_per_year: float = 0.0
    budget_left_db: float = 0.0
