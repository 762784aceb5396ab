"""The limit tables: certification profiles, what each application needs, models of device, and the walkdown list."""

import re
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct

from detector.model.bounds import MAX_FIBER
from detector.model.cabling import Connector
from detector.model.errors import InputError
from detector.model.fabric_settings import parse_lane_map
from detector.model.links import Mode
from detector.model.port_names import Position, SwitchLabels, spelling

Source = Annotated[str, Meta(min_length=1)]
Positive = Annotated[float, Meta(gt=0, le=1e6)]
FiberType = Literal["OM1", "OM2", "OM3", "OM4", "OM5", "OS1", "OS2"]
Polish = Literal["UPC", "APC"]

_RATE = re.compile(r"(\d+(?:\.\d)?) ?([GT])(?:BASE|BPS|B/S|BE|B|E)?")

_TWIN_PORT = re.compile(r"(?<![\d.])(\d{3,4}) ?G(?:BASE)?[ -]*2 ?[X×] ?(?=[A-Z]R)")
_REACH = re.compile(r"(?<=R\d)[ _-]+(\d{1,4})(?![\w.]| ?K?M\b)|(?<![A-Z\d.])(\d{1,5}(?:\.\d)?) ?(K?M)(?![A-Z\d])")
_SHORTEST_SUFFIX_M = 100
"""A bare suffix is in km, as in DR4-2, up to this. From here on it is in meters, as in FR4-500."""
_PACKAGING = re.compile(
    r"\b(?:[OQ]?SFP\d*|Q?DD\d*|XD|RHS|CFP\d?|(?:MPO|MTP)(?:[ -]?\d\d?)?|LC|[AU]PC|[SM]MF?|O[MS]\d"
    r"|\d{3,4} ?NM|PAM4|NRZ|DOM|DDM"
    r"|(?:SINGLE|MULTI)[ -]?MODE|DUPLEX|[EHNX]DR|IB|INFINIBAND|ETH(?:ERNET)?|IEEE|MSA|OPTICS?|OPTICAL|TRANSCEIVERS?"
    r"|MODULES?|FINNED|FLAT|TOP|TWIN|PORT|X2|S)\b"
)
"""Words that may follow an application's name without making it another."""
_VARIANTS = frozenset(("BIDI", "LITE", "EXTENDED"))


def mode_mismatch(fiber_type: str | None, wavelength_nm: int | None) -> str | None:
    """Describes a trace whose wavelength is for the other mode of fiber, or returns None.

    >>> mode_mismatch("OM4", 1310)
    'a single-mode trace (1310 nm) on OM4 fiber'
    """
    if not wavelength_nm or Mode.of_fiber(fiber_type) in (None, mode := Mode.of_wavelength(wavelength_nm)):
        return None
    return f"a {mode} trace ({wavelength_nm} nm) on {fiber_type} fiber"


class Required(StrEnum):
    """A part of a fiber's record that a hand-over may ask for."""

    TRACE = "trace"
    BOTH_DIRECTIONS = "both_directions"
    BOTH_WAVELENGTHS = "both_wavelengths"
    LAUNCH_CORD = "launch_cord"
    INSPECTION = "inspection"
    LOSS_READING = "loss_reading"
    POLARITY_TEST = "polarity_test"
    CALIBRATION = "calibration"


class Quantity(StrEnum):
    CONNECTOR_LOSS = "connector_loss_db"
    REFLECTANCE = "reflectance_db"
    SPLICE_AIM = "splice_aim_db"
    SPLICE_LOSS = "splice_loss_db"
    BEND_LOSS = "bend_loss_db"
    ATTENUATION = "attenuation_db_per_km"
    RETURN_LOSS = "return_loss_db"
    OPEN_END = "open_end_db"
    REACH = "reach_m"
    LENGTH_PERCENT = "length_tolerance_percent"
    LENGTH_SLACK = "length_tolerance_m"


class Glass(Struct, frozen=True):
    """A link's kind of fiber and connector, which decides the rows of a profile that apply."""

    mode: Mode | None
    fiber_type: str | None = None
    polish: str | None = None
    connector: str | None = None


class Limit(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    quantity: Quantity
    value: Annotated[float, Meta(ge=-1e6, le=1e6)]
    fiber: Literal["multimode", "single-mode"] | FiberType | None = None
    polish: Polish | None = None
    connector: Connector | None = None
    wavelength_nm: int | None = None
    source: Source
    confirmed: bool = True

    def __post_init__(self) -> None:
        negative = self.quantity in (Quantity.REFLECTANCE, Quantity.OPEN_END)
        if (self.value < 0) != negative:
            raise ValueError(f"{self.quantity} is written as a {'negative' if negative else 'positive'} number")

    def applies(self, glass: Glass, wavelength_nm: int | None) -> bool:
        return (
            self.fiber in (None, glass.mode, glass.fiber_type)
            and self.polish in (None, glass.polish)
            and self.connector in (None, glass.connector)
            and self.wavelength_nm in (None, wavelength_nm)
        )

    @property
    def case(self) -> str:
        conditions = (self.fiber, self.polish, self.connector, self.wavelength_nm and f"{self.wavelength_nm} nm")
        return " ".join(str(each) for each in conditions if each) or "any"

    def specificity(self) -> int:
        conditions = (self.fiber, self.polish, self.connector, self.wavelength_nm)
        return sum(each is not None for each in conditions) + (Mode.of_fiber(self.fiber) is not None)


class Profile(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, dict=True):
    name: str = ""
    description: str = ""
    based_on: str | None = None
    mpo_polish: Polish | None = None
    """The polish that the equipment's MPO receptacles have."""
    limits: tuple[Limit, ...] = ()
    base: "Profile | None" = None
    """The profile that decides whatever this one has no row for."""

    def values(self, glass: Glass, wavelength_nm: int | None = None) -> dict[Quantity, float]:
        """Each quantity's limit, from the row with the most conditions among those that apply."""
        known: dict[tuple[Glass, int | None], dict[Quantity, float]] = self.__dict__.setdefault("known", {})
        if (found := known.get((glass, wavelength_nm))) is None:
            rows = sorted((row for row in self.limits if row.applies(glass, wavelength_nm)), key=Limit.specificity)
            inherited = self.base.values(glass, wavelength_nm) if self.base else {}
            found = known[glass, wavelength_nm] = inherited | {row.quantity: row.value for row in rows}
        return found


class Channel(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    fiber: FiberType
    reach_m: Positive
    budget_db: Positive
    source: Source
    confirmed: bool = True


class Application(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str = ""
    aliases: tuple[str, ...] = ()
    generation: str | None = None
    """An InfiniBand generation whose usual optics these are, on their kind of fiber."""
    needs_rate: bool = False
    """Its name must include the rate, since one with none, such as `DR4`, means an older application."""
    lit_fibers: Annotated[tuple[Annotated[int, Meta(ge=1, le=MAX_FIBER)], ...], Meta(min_length=1)]
    wavelength_nm: int
    connector: Connector
    polish: Polish | None = None
    """Set only where every module of this kind has the same."""
    channels: Annotated[tuple[Channel, ...], Meta(min_length=1)]
    """The first stands in where a link's fiber type is not known."""
    lane_map: str | None = None
    """As in the `lane_maps` setting, but a fiber repeats where it carries several wavelengths or both directions."""

    def __post_init__(self) -> None:
        if self.lane_map and {fiber for half in parse_lane_map(self.lane_map) for fiber in half} != {*self.lit_fibers}:
            raise ValueError("lane_map must name each lit fiber, and no other")

    @property
    def mode(self) -> Mode:
        return Mode.of_fiber(self.channels[0].fiber) or Mode.of_wavelength(self.wavelength_nm)

    def channel(self, fiber_type: str | None) -> Channel | None:
        return next((each for each in self.channels if each.fiber == fiber_type), None)

    def budget_db(self, fiber_type: str | None) -> float:
        return (self.channel(fiber_type) or self.channels[0]).budget_db


class DeviceModel(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str = ""
    aliases: tuple[str, ...] = ()
    ports: dict[str, str] = {}
    """For each label on the chassis, the name that the fabric reports."""
    host_names: dict[str, tuple[str, ...]] = {}
    """For a label, its netdevs and its PCI address."""
    split_ready: bool | None = None
    """None for a device whose ports are not numbered along a front panel."""
    twin_cages: bool = True
    source: Source
    confirmed: bool = True

    def __post_init__(self) -> None:
        names = [name for label in self.ports for name in self._names(label)[1:]]
        if len(set(map(spelling, names))) < len(names):
            raise ValueError("two of its ports have the same name")
        if unknown := self.host_names.keys() - self.ports.keys():
            raise ValueError(f"{min(unknown)} is in `host_names` and not in `ports`")

    def _names(self, label: str) -> tuple[str, ...]:
        return label, self.ports[label], *self.host_names.get(label, ())

    def names_of(self, port: str) -> tuple[str, ...]:
        """Given any name of a listed port, all of them: its label, the fabric's name, and then the host's."""
        return next((names for names in map(self._names, self.ports) if spelling(port) in map(spelling, names)), ())

    def other_name(self, port: str) -> str | None:
        """The fabric's name for a label, or the label for any other name."""
        if names := self.names_of(port):
            return names[1] if spelling(port) == spelling(names[0]) else names[0]
        if self.split_ready is None:
            return None
        if (text := spelling(port)).isdigit():
            return Position.of_number(int(text), split_ready=self.split_ready).label(twin_cages=self.twin_cages)
        position = SwitchLabels([port], self.twin_cages).position(port)
        if not position or (position.leg > 1 and not self.split_ready):
            return None
        return str(position.number(split_ready=self.split_ready))


class WalkdownCheck(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One item of a rack's walkdown: a pass or a fail or, where it has a unit, a reading."""

    name: str = ""
    title: str
    aliases: tuple[str, ...] = ()
    unit: str | None = None
    at_least: float | None = None
    at_most: float | None = None
    under: float | None = None
    required: bool = True
    source: Source
    confirmed: bool = True

    @property
    def is_reading(self) -> bool:
        return (self.at_least, self.at_most, self.under) != (None, None, None)


@dataclass(frozen=True)
class Limits:
    profiles: dict[str, Profile]
    applications: tuple[Application, ...]
    walkdown: tuple[WalkdownCheck, ...]
    models: tuple[DeviceModel, ...] = ()

    def model(self, name: str) -> DeviceModel | None:
        """Finds a model in any spelling, with or without its maker. An entry's own name outranks another's alias."""
        key = squeeze(name).removeprefix("nvidia")
        named = [each for each in self.models if key == squeeze(each.name).removeprefix("nvidia")]
        return next(iter(named or (each for each in self.models if key in map(squeeze, each.aliases))), None)

    def profile(self, name: str) -> Profile:
        """Finds a profile by its name or the start of it, in any spelling. Raises InputError unless just one fits."""
        exact = [each for key, each in self.profiles.items() if squeeze(key) == squeeze(name)]
        found = exact or [each for key, each in self.profiles.items() if squeeze(key).startswith(squeeze(name) or "?")]
        if len(found) != 1:
            raise InputError(f"no profile is called {name!r}: choose from {', '.join(self.profiles)}")
        return found[0]

    def application(self, name: str) -> Application | None:
        """Looks up `400GBASE-DR4`, `400G DR4`, `OSFP-400G-DR4` or `dr4`. Raises InputError where several fit.

        A suffix that is not known makes another application, so `400G-LR4-Lite` is none of ours.
        """
        for each in self.applications:
            if name == each.name:
                return each
        found = [each for each in self.applications if _key(name) in map(_key, (each.name, *each.aliases))]
        typed = _parse_name(name)
        found = found or [each for each in self.applications if typed.means(each)]
        if len(found) > 1:
            raise InputError(f"{name!r} could be {' or '.join(each.name for each in found)}: write the one meant")
        return found[0] if found else None

    def stored_application(self, name: str | None) -> Application | None:
        """As `application`, but a stored name that has become ambiguous gives None, and its link keeps its budget."""
        try:
            return self.application(name) if name else None
        except InputError:
            return None

    def usual_application(self, generation: str, fiber_type: str | None) -> Application | None:
        """The usual optics for a plan that gives only a generation, such as `NDR` or `400G NDR InfiniBand`."""
        words = set(_parse_name(generation).words) - {"IB", "INFINIBAND"}
        mode = Mode.of_fiber(fiber_type)
        return next((each for each in self.applications if words == {each.generation} and each.mode is mode), None)


def squeeze(name: str) -> str:
    """
    >>> squeeze("TIA-568.3 ")
    'tia5683'
    """
    return "".join(filter(str.isalnum, name.casefold()))


def _spelled_out(name: str) -> str:
    """Writes a plus sign as a word, so that DR4+ stays apart from DR4 once punctuation is dropped."""
    return re.sub(r"(?<=R\d)\++", lambda signs: " PLUS" * len(signs[0]), name.upper().replace("_", " "))


def _key(name: str) -> str:
    return squeeze(_spelled_out(name))


class _ApplicationName(NamedTuple):
    rate: str | None
    words: tuple[str, ...]
    reach_m: float | None

    def means(self, application: Application) -> bool:
        own = _parse_name(application.name)
        rates = (own.rate,) if application.needs_rate else (None, own.rate)
        if not own.rate or self.rate not in rates or not set(own.words) <= set(self.words):
            return False
        # A maker's name or a part's prefix may come first, but whatever follows could be a suffix.
        first = min(map(self.words.index, own.words), default=0)
        after = " ".join(word for word in self.words[first:] if word not in own.words)
        if _PACKAGING.sub("", after).strip() or _VARIANTS.intersection(self.words).difference(own.words):
            return False
        if self.reach_m is None:
            return own.reach_m is None
        return any(channel.reach_m == self.reach_m for channel in application.channels)


def _parse_name(name: str) -> _ApplicationName:
    """
    >>> _parse_name("OSFP-400GBASE-DR4-2")
    _ApplicationName(rate='400G', words=('OSFP', 'DR4'), reach_m=2000.0)
    """
    # A twin-port module is two links, each of half its rate.
    text = _TWIN_PORT.sub(lambda twin: f"{int(twin[1]) // 2}G ", re.sub(r"\b1\.6 ?T", "1600G", _spelled_out(name)))
    rate = _RATE.search(text)
    rest = re.sub(r"\b([A-Z]R)[ -](\d)\b", r"\1\2", _RATE.sub(" ", text))
    reach_m = None
    if reach := _REACH.search(rest):
        number = float(reach[1] or reach[2])
        reach_m = number * 1000 if reach[3] == "KM" or (reach[1] and number < _SHORTEST_SUFFIX_M) else number
    words = re.findall(r"[A-Z0-9]+(?:\.\d)?", _REACH.sub(" ", rest))
    return _ApplicationName(rate and rate[1] + rate[2], tuple(words), reach_m)
