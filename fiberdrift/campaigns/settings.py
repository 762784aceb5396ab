from dataclasses import dataclass


@dataclass(frozen=True)
class CampaignSettings:
    """How re-test campaigns are timed and planned."""
