"""What links have in common, and so what an incident can suspect."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct


class PartKind(StrEnum):
    """What links can share. Of two parts that explain the same links equally well, the earlier kind is the suspect."""

    COOLING_CHANGE = "cooling_change"
    MODULE = "module"
    SPLITTER = "splitter"
    TRUNK = "trunk"
    DEVICE = "device"
    PANEL = "panel"
    RACK = "rack"
    ZONE = "zone"
    SITE = "site"
    LINK = "link"
    """The link itself, where it fails alone."""

    @property
    def is_cabling(self) -> bool:
        return self in (PartKind.SPLITTER, PartKind.TRUNK, PartKind.PANEL)

    @property
    def is_equipment(self) -> bool:
        """Whether it fails its links through power, firmware or heat, so that no work on a fiber mends them."""
        return self in (PartKind.DEVICE, PartKind.RACK, PartKind.ZONE, PartKind.SITE)


class SharedPart(Struct, frozen=True, omit_defaults=True, gc=False):
    """Something that links have in common, and that could have failed them all."""

    kind: PartKind
    name: str = ""
    along_m: float | None = None
    """How far along it a trace puts the fault, or None where no trace does."""
    rack: str = ""
    """For a panel that stands by a rack, since every hall may have its PP-1."""
    changed_at: datetime | None = None
    """When the cooling changed, where that is the part."""
    is_silent: bool = False
    """True for a device that stopped reporting and has not come back."""

    @property
    def key(self) -> "PartKey":
        return self.kind, self.name.casefold(), self.rack

    @property
    def is_evidenced(self) -> bool:
        """A trace or an announcement points at it, so it is a suspect even for one link."""
        return self.along_m is not None or self.kind is PartKind.COOLING_CHANGE


PartKey = tuple[PartKind, str, str]


class SuspectedPart(Struct, frozen=True):
    """An incident's suspect, as programs read it."""

    part: PartKind
    name: str
