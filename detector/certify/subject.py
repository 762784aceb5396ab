"""What is certified, and under which rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from statistics import median_high

from msgspec import Struct

from detector.model.certification import Rework
from detector.model.events import Event, EventKind, EventTable
from detector.model.limit_checks import Grade
from detector.model.limits import Application, Glass, Limits, Profile, Quantity, Required
from detector.model.links import Direction, Link, Mode, Strand
from detector.model.records import FiberRecord

DEAD_ZONE_M = 5.0
"""How far behind a connector a short pulse can hide a small step."""
# A figure this near its limit is marginal, since measuring it again could carry it over.
EVENT_GUARD_DB = 0.05
OTDR_TOTAL_GUARD_DB = 0.2
TEST_SET_GUARD_DB = 0.1
REFLECTANCE_GUARD_DB = 1.0


class SurveyedTrace(Struct, frozen=True):
    """A trace's events, and what it was filed as."""

    strand: Strand
    table: EventTable
    file_name: str = "the trace"
    also_filed_as: str | None = None
    """Where else the same acquisition is a baseline."""
    header_nm: int | None = None
    """The wavelength that the file states, whatever its name says."""
    outdated: bool = False
    """A cord or the trunk has been replaced since."""

    @classmethod
    def alone(cls, table: EventTable, direction: Direction, wavelength_nm: int) -> "SurveyedTrace":
        """Wraps a trace that is judged by itself, so that its fiber's number does not matter."""
        return cls(Strand(1, direction, wavelength_nm), table)

    @property
    def mode(self) -> Mode:
        return Mode.of_wavelength(self.header_nm or self.strand.wavelength_nm)

    @property
    def events(self) -> list[Event]:
        """The link's own events, without ghosts, which are echoes, or the receive cord's end."""
        table = self.table
        ignored = (EventKind.GHOST, EventKind.END) if table.has_receive_cord else (EventKind.GHOST,)
        # With no launch cord, the instrument's own recovery looks like a step.
        blind_m = 0.0 if table.launch_m else DEAD_ZONE_M
        return [
            event
            for event in table.events
            if event.kind not in ignored and not (event.distance_m < blind_m and event.kind is EventKind.STEP)
        ]


class Subject(Struct, frozen=True, kw_only=True):
    link: Link
    """A trunk is described as a link with no application."""
    trunk_only: bool = False
    fibers: Sequence[int] = ()
    """The fibers that must have a record. Any other that has one is judged too."""
    covered: Sequence[int] = ()
    """A trunk's strands that its links have traced. Unless measured here too, they are listed only if they fail."""
    lit: Sequence[int] = ()
    """The fibers that carry light. The others are spares. Empty where that is not known."""
    tested_trunk: str | None = None
    """The trunk that a link runs in, where that was tested panel to panel."""
    traces: Sequence[SurveyedTrace] = ()
    records: Sequence[FiberRecord] = ()
    """Oldest first."""
    replaced_at: datetime | None = None
    """When a cord or the trunk was last replaced, which outdates the loss readings before it."""
    reworked: Sequence[Rework] = ()


@dataclass(frozen=True)
class Rules:
    limits: Limits
    profile: Profile
    required: frozenset[Required] = frozenset()
    calibration_days: int = 365

    def application(self, link: Link) -> Application | None:
        return self.limits.stored_application(link.application)

    def fiber_type(self, link: Link) -> str | None:
        """The link's fiber type or, where the plan gives only the optics, the one that they usually run on."""
        application = None if link.fiber_type else self.application(link)
        return application.channels[0].fiber if application else link.fiber_type


class Criteria:
    """The rules as they apply to one link.

    Its kind of fiber comes from the cable map, or else from its optics or the wavelengths that it was tested at.
    """

    def __init__(self, link: Link, rules: Rules, wavelengths_nm: Sequence[int]) -> None:
        self.link, self.rules, self.application = link, rules, rules.application(link)
        self.polishes = {polish for polish in ("APC", "UPC") if polish in (link.polish or "").upper()}
        mode = Mode.of_fiber(link.fiber_type) or (self.application.mode if self.application else None)
        if mode is None and wavelengths_nm:
            mode = Mode.of_wavelength(median_high(wavelengths_nm))
        connector = link.connector_kind or (self.application.connector if self.application else None)
        self.glass = Glass(mode, link.fiber_type, min(self.polishes) if len(self.polishes) == 1 else None, connector)
        self._limits: dict[int | None, dict[Quantity, float]] = {}

    def limit(self, quantity: Quantity, wavelength_nm: int | None = None) -> float | None:
        if wavelength_nm not in self._limits:
            self._limits[wavelength_nm] = self.rules.profile.values(self.glass, wavelength_nm)
        return self._limits[wavelength_nm].get(quantity)


def grade_margin(margin: float, guard: float, uncertainty: float = 0.0) -> Grade:
    """Grades the margin to a limit. Less than `guard` is marginal.
    A figure past its limit by less than its own uncertainty has not been shown to fail.

    >>> [str(grade_margin(margin, 0.05, 0.02)) for margin in (0.05, 0.0, -0.02, -0.03)]
    ['pass', 'marginal', 'marginal', 'fail']
    """
    if margin < -uncertainty:
        return Grade.FAIL
    return Grade.MARGINAL if margin < guard else Grade.PASS
