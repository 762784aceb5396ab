"""Signal processing on OTDR traces. docs/detection.md gives the method and its limits."""

from detector.otdr.baseline import TraceFit, fit_trace, unpack_fit
from detector.otdr.comparison import TracePair, compare, compare_all, compare_with_fit
from detector.otdr.coverage import proves_open_end
from detector.otdr.layout import LONGEST_PATCH_CORD_M
from detector.otdr.physics import WEAKEST_FLAT_END_DB
from detector.otdr.priors import cords_are_in_doubt, may_change_verdict
from detector.otdr.setup import Part, SameCords, TraceSetup
from detector.otdr.table import event_table, events_of

__all__ = [
    "LONGEST_PATCH_CORD_M",
    "WEAKEST_FLAT_END_DB",
    "Part",
    "SameCords",
    "TraceFit",
    "TracePair",
    "TraceSetup",
    "compare",
    "compare_all",
    "compare_with_fit",
    "cords_are_in_doubt",
    "event_table",
    "events_of",
    "fit_trace",
    "may_change_verdict",
    "proves_open_end",
    "unpack_fit",
]
