from dataclasses import dataclass


@dataclass(frozen=True)
class FabricSettings:
    """Limits on port errors and light levels."""
