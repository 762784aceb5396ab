from dataclasses import dataclass


@dataclass(frozen=True)
class CommissioningSettings:
    """How a hand-over is matched and certified."""
