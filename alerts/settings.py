from dataclasses import dataclass


@dataclass(frozen=True)
class AlertSettings:
    """When to page, and where incidents go."""
