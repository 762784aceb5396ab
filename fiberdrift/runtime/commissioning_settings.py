"""How a hand-over is matched and certified."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, ConfigDict, Field

from detector.model.bounds import PositiveInt, check_bounds
from detector.model.limits import Required
from detector.model.setups import Instrument, Setup
from ingest.formats.sor.names import compile_name_pattern
from ingest.wire.messages import MAX_LAUNCH_M

_CordM = Annotated[float, Field(ge=0, le=MAX_LAUNCH_M)]


def _as_words(value: object) -> object:
    """Splits text into a list of words, since an environment variable gives a list as text."""
    return re.findall(r"\w+", value) if isinstance(value, str) else value


@dataclass(frozen=True)
class InstrumentSetup:
    """How one instrument is connected when it takes a re-test."""

    __pydantic_config__ = ConfigDict(extra="forbid")

    instrument: str
    """Its serial number, model or maker as its files give them, where `*` stands for any text."""
    fixed: bool = False
    launch_m: _CordM | None = None
    receive_m: _CordM | None = None


@dataclass(frozen=True)
class CommissioningSettings:
    """How a hand-over is matched and certified."""

    name_pattern: str | None = None
    """How traces' files are named, where it is not the default way. For example `{link}_F{fiber}_{direction}_{nm}`."""
    profile: str = "default"
    """The limits that fibers are certified against. `fiberdrift limits` lists the profiles."""
    limits_dir: Path | None = None
    """A folder of edited limit tables, whose entries replace or add to the built-in ones."""
    required: Annotated[tuple[Required, ...], BeforeValidator(_as_words)] = (
        Required.BOTH_DIRECTIONS,
        Required.BOTH_WAVELENGTHS,
        Required.LAUNCH_CORD,
        Required.INSPECTION,
        Required.LOSS_READING,
    )
    """What each fiber's record must hold. `trace`, `polarity_test` and `calibration` can be added."""
    calibration_days: PositiveInt = 365
    """How long an instrument's calibration lasts."""
    setups: tuple[InstrumentSetup, ...] = ()
    """Each instrument's test cords, and whether it is a fixed test head. See [repairs](../baselines.md#repairs)."""

    def __post_init__(self) -> None:
        check_bounds(self)
        if self.name_pattern:
            compile_name_pattern(self.name_pattern)

    def setup_of(self, instrument: Instrument, launch_m: float | None) -> Setup:
        """Returns the set-up from the first entry that fits the instrument. A given `launch_m` overrides its own."""
        whole = " ".join(filter(None, (instrument.maker, instrument.model, instrument.serial)))
        names = [each.casefold() for each in (instrument.serial, instrument.model, instrument.maker, whole)]
        fitting = (each for each in self.setups if any(fnmatchcase(name, each.instrument.casefold()) for name in names))
        stated = next(fitting, InstrumentSetup(whole))
        return Setup(
            instrument=whole,
            launch_m=stated.launch_m if launch_m is None else launch_m,
            receive_m=stated.receive_m,
            is_mated_anew=not stated.fixed,
        )
