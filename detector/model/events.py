"""The event table of a single trace. These records are stored and printed as JSON, so new fields need defaults."""

from enum import StrEnum

from msgspec import Struct

from detector.model.remarks import Remark


class EventKind(StrEnum):
    CONNECTOR = "connector"
    STEP = "step"
    """Loss with no reflection: a splice or a bend."""
    GAINER = "gainer"
    GHOST = "ghost"
    END = "end"


class Event(Struct, frozen=True, kw_only=True):
    kind: EventKind
    distance_m: float
    loss_db: float | None = None
    """For a group, the loss of all its connectors together. None where no backscatter lies on one side."""
    loss_uncertainty_db: float | None = None
    reflectance_db: float | None = None
    """For a group, that of its strongest connector."""
    reflectance_is_bound: bool = False
    end_m: float | None = None
    """Where a step that is spread along a stretch ends."""
    also_at_m: tuple[float, ...] = ()
    """The other connectors of a group that shares one dead zone."""
    shares_db: tuple[tuple[float, float] | None, ...] = ()
    """Each of a group's connectors' own loss and its uncertainty, as far as the dips between their peaks show them."""
    attenuation_db_per_km: float | None = None
    """Of the section that follows, where it is long enough to measure."""


class EventTable(Struct, frozen=True, kw_only=True):
    events: tuple[Event, ...] = ()
    length_m: float | None = None
    total_loss_db: float | None = None
    orl_db: float | None = None
    launch_m: float = 0.0
    has_receive_cord: bool = False
    """Without one, the last event is the link's own open end."""
    notes: tuple[str, ...] = ()
    """The `remarks` in words. These are filled in on the way out, and only version 1 stored them."""
    remarks: tuple[Remark, ...] = ()
    dimmed_at_m: float | None = None
    """The fiber seems to end here, but reflects from beyond: so this is a loss too large to measure."""
