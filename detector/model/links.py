"""A link as the cable map describes it, and the names of its fibers."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from detector.model.cabling import DUPLEX, MPO_12, Cable, Cabling, Connector

_CONNECTOR_SIZES = (DUPLEX, MPO_12, 16, 24, 32)
_SHORTEST_SINGLE_MODE_NM = 1305


class Stage(StrEnum):
    PLANNED = "planned"
    BURN_IN = "burn_in"
    IN_SERVICE = "in_service"
    RETIRED = "retired"


class Medium(StrEnum):
    FIBER = "fiber"
    COPPER = "copper"
    AOC = "aoc"


class Mode(StrEnum):
    MULTIMODE = "multimode"
    SINGLE_MODE = "single-mode"

    @staticmethod
    def of_fiber(fiber_type: str | None) -> "Mode | None":
        return {"OM": Mode.MULTIMODE, "OS": Mode.SINGLE_MODE}.get((fiber_type or "")[:2].upper())

    @staticmethod
    def of_wavelength(wavelength_nm: int) -> "Mode":
        return Mode.SINGLE_MODE if wavelength_nm >= _SHORTEST_SINGLE_MODE_NM else Mode.MULTIMODE

    @property
    def test_wavelengths_nm(self) -> tuple[int, int]:
        return (850, 1300) if self is Mode.MULTIMODE else (1310, 1550)


class Origin(StrEnum):
    """Where a link's description came from."""

    TRACE = "trace"
    DISCOVERED = "discovered"
    PLAN = "plan"


class Side(StrEnum):
    A = "A"
    B = "B"

    @property
    def other(self) -> "Side":
        return Side.B if self is Side.A else Side.A


class Direction(StrEnum):
    AB = "AB"
    BA = "BA"

    @property
    def other(self) -> "Direction":
        return Direction.BA if self is Direction.AB else Direction.AB


class Strand(Struct, frozen=True, order=True):
    """One fiber, seen from one end at one wavelength: what a baseline is kept for."""

    fiber: int
    direction: Direction
    wavelength_nm: int

    def __str__(self) -> str:
        return f"fiber {self.fiber} {self.direction} {self.wavelength_nm} nm"


class End(Struct, frozen=True, gc=False):
    device: str
    port: str
    rack: str | None = None
    is_host: bool = False
    """Unplugging a host's link kills its job; a switch has other paths."""
    model: str | None = None
    """The device's model."""
    alias: str | None = None
    """The port's other name on that model: the adapter behind a cage's label, or the label of an adapter."""
    unit: str | None = None
    """The rack unit that the device is at."""

    def __str__(self) -> str:
        return f"{self.device}:{self.port}"


class Landmark(Struct, frozen=True, gc=False):
    name: str
    distance_m: float
    """From end A."""


class Link(Struct, frozen=True, kw_only=True, gc=False):
    """Two ports and the cables between them. One that is known only from a trace's file name has only a name."""

    name: str
    id: int = 0
    path_id: int = 0
    """The physical path that it runs on now. Baselines belong to the path."""
    origin: Origin = Origin.TRACE
    a: End | None = None
    b: End | None = None
    stage: Stage = Stage.IN_SERVICE
    medium: Medium = Medium.FIBER
    fiber_type: str | None = None
    """OM3, OM4, OM5 or OS2."""
    application: str | None = None
    budget_db: float | None = None
    lit_fibers: tuple[int, ...] = ()
    """Positions at end A. Empty where the application is not known, and then any fiber may be lit."""
    lane_map: str | None = None
    """The application's own fibers by lane. Where it has none, the `lane_maps` setting decides."""
    length_m: float | None = None
    polarity: str | None = None
    polish: str | None = None
    connector: str | None = None
    """In the cable map's words."""
    connector_kind: Connector | None = None
    trunk: str | None = None
    trunk_first_strand: int | None = None
    """The trunk's strand that carries this link's fiber 1."""
    trunk_strands: int | None = None
    """How many strands its trunk has, spares included."""
    cooling_zone: str | None = None
    landmarks: tuple[Landmark, ...] = ()
    base_8: bool = False
    """Its trunk has eight strands for each MPO-12."""
    cabling: Cabling | None = None
    """Its cables and panels, where the cable map lists them. The length, polarity, trunk and landmarks sum them up."""

    def end(self, side: Side) -> End | None:
        return self.a if side is Side.A else self.b

    @property
    def ends(self) -> list[End]:
        """Its two ends, or none for a link that is known only from its traces."""
        return [end for end in (self.a, self.b) if end]

    @property
    def is_live(self) -> bool:
        return self.stage is not Stage.RETIRED

    def may_light(self, fiber: int) -> bool:
        return not self.lit_fibers or fiber in self.lit_fibers

    def may_have(self, fiber: int) -> bool:
        """Whether its connector has that position, lit or not. A link that no cable map describes may have any."""
        if not self.lit_fibers:
            return not self.a or fiber <= _CONNECTOR_SIZES[-1]
        highest = max(self.lit_fibers)
        return fiber <= next((size for size in _CONNECTOR_SIZES if size >= highest), highest)

    @property
    def positions(self) -> int:
        """The size of its connector, as its lit fibers show it."""
        highest = max(self.lit_fibers, default=MPO_12)
        return DUPLEX if highest <= DUPLEX else max(highest, MPO_12)

    @property
    def trunks(self) -> list["TrunkUse"]:
        """The trunks that it runs through, from end A."""
        if self.cabling and (indexes := self.cabling.trunks):
            return [TrunkUse(self, self.cabling.cables[index], index) for index in indexes]
        first_strand, strands = self.trunk_first_strand, self.trunk_strands
        cable = Cable(name=self.trunk, first_strand=first_strand, strands=strands, base_8=self.base_8)
        return [TrunkUse(self, cable)] if self.trunk else []

    @property
    def title(self) -> str:
        return f"{self.a} ↔ {self.b}" if self.a and self.b else self.name

    @property
    def racks(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(end.rack for end in self.ends if end.rack))


class TrunkUse(NamedTuple):
    """Where a link lies in one of its trunks."""

    link: Link
    cable: Cable
    index_in_path: int | None = None
    """None where the cable map lists no cables. The fibers then enter the trunk in order."""

    @property
    def name(self) -> str:
        return self.cable.name or ""

    def strands(self, fibers: Iterable[int]) -> list[int]:
        """The trunk's strands that carry these fibers of the link."""
        cabling, positions = self.link.cabling, self.link.positions
        if cabling and self.index_in_path is not None:
            return cabling.strands(self.index_in_path, fibers, positions)
        return [self.cable.strand(fiber, positions) for fiber in fibers]


class FieldChange(Struct, frozen=True):
    field: str
    before: str
    after: str

    def __str__(self) -> str:
        return f"{self.field}: {self.before or '(blank)'} → {self.after or '(blank)'}"
