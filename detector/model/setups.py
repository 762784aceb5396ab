"""How a trace was shot. These records are stored, so new fields need defaults."""

from dataclasses import dataclass

from msgspec import Struct


@dataclass(frozen=True, slots=True)
class Instrument:
    maker: str = ""
    model: str = ""
    serial: str = ""


class Setup(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """The instrument and the test cords that a trace was shot with. The trace's direction says from which end."""

    instrument: str = ""
    """Its maker, model and serial number."""
    launch_m: float | None = None
    receive_m: float | None = None
    is_mated_anew: bool = True
    """False for a fixed test head, which unplugs nothing and so explains no drop of the link."""
