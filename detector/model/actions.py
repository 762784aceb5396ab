"""What to do next about a link. `alerts.render.actions` has the sentence for each kind."""

from enum import StrEnum, auto

from msgspec import Struct

from detector.model.elements import Element
from detector.model.links import Landmark
from detector.model.optics import LinkFinding


class ActionKind(StrEnum):
    REPAIR_FINDING = auto()
    CLEAN_ALL_CONNECTORS = auto()
    INSPECT_ROUTE = auto()
    MEND_REPLACEMENT = auto()

    RESEAT_CABLE = auto()
    RESEAT_MODULE = auto()
    REPLACE_MODULE = auto()
    TRY_EACH_MODULE = auto()
    CHECK_COOLING = auto()
    CHECK_OPTICS_MATCH = auto()
    ENABLE_PORT = auto()
    CHECK_DEVICES = auto()
    CHECK_DEVICES_AND_CABLING = auto()

    # These get the evidence that is missing.
    RETEST_FIBERS = auto()
    LOCATE_LOSS = auto()
    IMPORT_BASELINE = auto()
    AWAIT_SAMPLES = auto()
    CLEAR_COUNTERS = auto()
    CLEAR_COUNTERS_AND_WAIT = auto()
    CHECK_CLOCK = auto()
    CHECK_COLLECTOR = auto()
    NAME_PORT = auto()
    READ_POWER_UNIT = auto()


PULL_ONE_MODULE = (ActionKind.RESEAT_MODULE, ActionKind.REPLACE_MODULE, ActionKind.CHECK_COOLING)
PULL_BOTH_MODULES = (ActionKind.TRY_EACH_MODULE, ActionKind.RESEAT_CABLE)


class Action(Struct, frozen=True, omit_defaults=True, gc=False):
    """What to do, and where. It is stored and printed as JSON, so new fields need defaults."""

    kind: ActionKind
    port: str = ""
    """The end to work on, or to start at."""
    far_port: str = ""
    devices: tuple[str, ...] = ()
    source: str = ""
    fibers: tuple[int, ...] = ()
    """The fibers to work on. It is empty for the whole link."""
    finding: LinkFinding | None = None
    """The finding to repair, or to start with, since a link's fibers share their connectors."""
    element: Element | None = None
    landmarks: tuple[Landmark, ...] = ()
    """The link's landmarks, in order from `port`."""
    drain_hosts: tuple[str, ...] = ()
    also_down: tuple[str, ...] = ()
    """The other links in the modules that are pulled."""
