"""What a comparison or an event table says beside its figures. `alerts.render.remarks` has the words for each."""

from enum import StrEnum, auto

from msgspec import Struct

from detector.model.limit_checks import LimitCheck


class Unusable(StrEnum):
    """Why nothing can be measured in a trace."""

    EMPTY = auto()
    NO_FIBER = auto()
    TOO_MANY_PEAKS = auto()


MOST_PEAKS = 1000
"""The most peaks in a usable trace. No route has a tenth as many, and the time to compare them grows as the square."""


class About(StrEnum):
    # Why a comparison is `inconclusive`.
    BASELINE_UNUSABLE = auto()
    RETEST_UNUSABLE = auto()
    OTHER_WAVELENGTH = auto()
    NO_LINK_IN_BASELINE = auto()
    ENDS_IN_LAUNCH_CORD = auto()
    ENDS_AT_FIRST_CONNECTOR = auto()
    LINK_END_UNKNOWN = auto()
    SAME_FALL = auto()
    RETEST_FADES = auto()
    RETEST_CUT_OFF = auto()
    ENDS_IN_RECEIVE_CORD = auto()
    MAY_END_IN_A_BREAK = auto()
    WITHIN_DEAD_ZONES = auto()
    TOO_NOISY = auto()
    BASELINE_TOO_NOISY = auto()
    DARK_BUT_REFLECTS = auto()
    DARK_WITH_RECEIVE_CORD = auto()
    DARK_AS_WHEN_MATED = auto()
    DARK_AND_NO_OPEN_END = auto()
    DARK_OR_NO_CORD = auto()
    IS_THE_BASELINE = auto()
    SHOWS_NO_FIBER = auto()
    SHOWS_NO_END = auto()
    FAILED_CHECK = auto()
    # Why it is `wrong_fiber`.
    RUNS_ON = auto()
    OTHER_CONNECTORS = auto()
    OTHER_STEPS = auto()
    # How two tests differed, and what that hides.
    FROM_OTHER_END = auto()
    WITH_OPPOSITE_BASELINE = auto()
    TRUNK_ONLY = auto()
    NO_LAUNCH_CORD = auto()
    LONGER_LAUNCH_CORD = auto()
    SHORTER_LAUNCH_CORD = auto()
    BASELINE_STOPS_SHORT = auto()
    OTHER_RECEIVE_CORD = auto()
    NO_RECEIVE_CORD = auto()
    LAUNCH_CORD_LOSS = auto()
    RECEIVE_CORD_LOSS = auto()
    LAST_SECTION_LOSS = auto()
    MAY_BE_THE_CORD = auto()
    PUT_DOWN_TO_THE_CORD = auto()
    # Of one trace alone.
    TRACE_UNUSABLE = auto()
    ENDS_BEFORE_THE_LINK = auto()
    DIMMED = auto()
    LAUNCH_CORD_UNDECLARED = auto()
    TAKEN_AS_RECEIVE_CORD = auto()
    TRACE_CUT_OFF = auto()
    TRACE_FADES = auto()


class Remark(Struct, frozen=True, omit_defaults=True):
    about: About
    facts: tuple[float | tuple[float, ...] | Unusable | LimitCheck, ...] = ()
    """In the order of its sentence: figures in m, dB or nm, and lists of places. A link's end is 0 or 1."""
    from_other_end: bool = False
    """It counts places and ends as the re-test was shot, where the findings count from the baseline's end."""


def remark(about: About, *facts: float | tuple[float, ...] | Unusable | LimitCheck) -> Remark:
    return Remark(about, tuple(round(float(fact), 4) if isinstance(fact, float) else fact for fact in facts))
