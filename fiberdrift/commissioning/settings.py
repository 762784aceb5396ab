"""How a hand-over is matched and certified."""

from dataclasses import dataclass
from pathlib import Path

from detector.limits import Required


@dataclass(frozen=True)
class CommissioningSettings:
    """How a hand-over is matched and certified."""

    name_pattern: str | None = None
    """How traces' files are named, where that is not `<link>-Fiber<n>[_AB|_BA][_<nm>].sor`."""
    profile: str = "default"
    """The limits that fibers are certified against. `fiberdrift limits` lists the profiles."""
    limits_dir: Path | None = None
    """A folder of edited limit tables, whose entries replace or add to the built-in ones."""
    required: tuple[Required, ...] = (
        Required.BOTH_DIRECTIONS,
        Required.BOTH_WAVELENGTHS,
        Required.LAUNCH_CORD,
        Required.INSPECTION,
        Required.LOSS_READING,
    )
    """What each fiber's record must hold beside a trace. `polarity_test` and `calibration` can be added."""
    calibration_days: int = 365
    """How long an instrument's calibration lasts."""

    def __post_init__(self) -> None:
        if self.calibration_days < 1:
            raise ValueError("calibration_days must be at least 1")
