"""Why a campaign, or one of its rows, is as it is. `alerts/render/campaigns.py` has the sentence for each kind."""

from datetime import datetime
from enum import StrEnum, auto

from msgspec import Struct

from detector.model.findings import Verdict


class Why(StrEnum):
    STATED = auto()
    """A person's own words, or a sentence that version 1 stored."""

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

    # The reasons why a row is on the list, is still to do, or was skipped.
    MOVED = auto()
    HOST_DRAINED = auto()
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
    unusable: tuple[tuple[int, Verdict, str], ...] = ()
    """Each fiber whose trace cannot be used, with its comparison's verdict and reason."""
    is_replaced_since: bool = False
