"""What to do next about a link. These are stored, printed and worded in the same way as `reasons`."""

from typing import TYPE_CHECKING, Union

from msgspec import Struct

from detector.model.elements import Element
from detector.model.formatting import snake_case
from detector.model.links import Landmark
from detector.model.optics import LinkFinding


class RecommendedAction(Struct, frozen=True, gc=False, tag_field="kind", tag=snake_case):
    pass


class RepairFinding(RecommendedAction, frozen=True):
    finding: LinkFinding


class CleanAllConnectors(RecommendedAction, frozen=True):
    """The connectors are in order from the receiver that has the trouble."""

    port: str
    landmarks: tuple[Landmark, ...]
    far_port: str
    drain_hosts: tuple[str, ...] = ()
    first: LinkFinding | None = None
    """The worst open finding. It does not explain the trouble, but a link's fibers share their connectors."""


class InspectRoute(RecommendedAction, frozen=True):
    element: Element | None = None
    """The panel, trunk or splitter to start at."""


class ReseatCable(RecommendedAction, frozen=True):
    drain_hosts: tuple[str, ...] = ()
    also_down: tuple[str, ...] = ()
    """The other links in the modules that are pulled."""


class ReseatModule(RecommendedAction, frozen=True):
    port: str
    drain_hosts: tuple[str, ...] = ()
    also_down: tuple[str, ...] = ()


class ReplaceModule(RecommendedAction, frozen=True):
    port: str
    drain_hosts: tuple[str, ...] = ()
    also_down: tuple[str, ...] = ()


class TryEachModule(RecommendedAction, frozen=True):
    port: str
    far_port: str
    drain_hosts: tuple[str, ...] = ()
    also_down: tuple[str, ...] = ()


class EnablePort(RecommendedAction, frozen=True):
    port: str


class CheckOpticsMatch(RecommendedAction, frozen=True):
    """The receiver gets too much light."""

    port: str


class CheckCooling(RecommendedAction, frozen=True):
    port: str
    also_down: tuple[str, ...] = ()


class CheckDevices(RecommendedAction, frozen=True):
    devices: tuple[str, ...]
    may_be_cut: bool


class CheckClock(RecommendedAction, frozen=True):
    device: str


class CheckCollector(RecommendedAction, frozen=True):
    source: str
    device: str


class NamePort(RecommendedAction, frozen=True):
    device: str
    port: str


class ClearCounters(RecommendedAction, frozen=True):
    port: str


class AwaitSamples(RecommendedAction, frozen=True):
    stuck_port: str | None = None


class ReadPowerUnit(RecommendedAction, frozen=True):
    port: str


class RetestFibers(RecommendedAction, frozen=True):
    fibers: tuple[int, ...] = ()
    """It is empty for the whole link."""


class LocateLoss(RecommendedAction, frozen=True):
    fibers: tuple[int, ...] = ()


class ImportBaseline(RecommendedAction, frozen=True):
    pass


class MendReplacement(RecommendedAction, frozen=True):
    pass


if TYPE_CHECKING:
    AnyAction = RecommendedAction
else:
    AnyAction = Union[*RecommendedAction.__subclasses__()]
