"""Signal processing on OTDR traces. docs/detection.md gives the method and its limits."""

from detector.otdr.comparison import compare, compare_trunk
from detector.otdr.table import event_table

__all__ = ["compare", "compare_trunk", "event_table"]
