"""Limits on port errors and light levels."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from detector.model.bounds import check_bounds

RECOVERED_WITHIN_DB = 0.3
"""Light that is this near its reference after a repair counts as recovered."""

_Count = Annotated[int, Meta(ge=0)]
_Positive = Annotated[float, Meta(gt=0, lt=1e9)]


@dataclass(frozen=True)
class FabricSettings:
    error_limit: _Count = 3
    """Physical errors that a port may count in one error window. UFM isolates a link past 3 in 125 minutes."""
    error_window_s: _Positive = 7500
    """How long errors, flaps and NCCL lines count against a link."""
    flap_limit: _Count = 1
    """Unexplained drops that a link may have in one error window. More is flapping."""
    daily_flap_limit: _Count = 2
    """The same for a day, since each drop kills a job however long the link then stays up."""
    weekly_flap_limit: _Count = 4
    """The same for a week."""
    raw_ber_warning: _Positive = 5e-6
    """Raw BER from which a port is watched, whatever its history (NVIDIA's warning level for NDR)."""
    raw_ber_limit: _Positive = 1e-5
    """Raw BER from which a port has errors (NVIDIA's error level for NDR)."""
    raw_ber_rise: Annotated[float, Meta(gt=1, lt=1e9)] = 10
    """How many times its own reference a lane's raw BER, or a port's top FEC bins, must be to count as drifting."""
    effective_ber_limit: _Positive = 5e-12
    """BER after FEC from which a port has errors, where the link retransmits (NVIDIA's warning level for NDR)."""
    unretried_ber_limit: _Positive = 5e-14
    """The same for a port with no symbol error counter, which is taken not to retransmit."""
    light_loss_db: _Positive = 1.0
    """In-service loss, against the reference, from which light is falling."""
    tx_fall_db: _Positive = 1.0
    """Fall in a lane's transmit power from which its laser is failing."""
    sibling_gap_db: _Positive = 2.0
    """After a module swap, how much more than its sibling lanes a lane may lose."""
    weak_lane_db: _Positive = 3.5
    """How far under the median of its sibling lanes a lane's light may be, whatever its history."""
    power_tolerance_db: _Positive = 4.0
    """How far past the budget far Tx minus near Rx may be, since each module measures only to about 3 dB."""
    down_after_s: _Positive = 120
    """How long a port must stay down to be down and not flapping."""
    reboot_s: _Positive = 1200
    """How long a device may take to restart."""
    stale_after_s: _Positive = 900
    """Silence after which a feed is stale."""
    lateness_s: _Positive = 600
    """How far behind its device's newest sample one is still judged at once. Older ones wait for a sweep."""
    lane_maps: tuple[str, ...] = ("1,2,3,4/12,11,10,9", "1,2,3,4,5,6,7,8/16,15,14,13,12,11,10,9", "1/2")
    """For each connector, the fibers that feed end B's lanes, a slash, then end A's. The first is the default."""

    def __post_init__(self) -> None:
        check_bounds(self)
        if not self.lane_maps:
            raise ValueError("lane_maps must hold at least one map")
        for text in self.lane_maps:
            to_b, to_a = parse_lane_map(text)
            if len({*to_b, *to_a}) < len(to_b) + len(to_a):
                raise ValueError(f"the lane map {text!r} names a fiber twice")


def parse_lane_map(text: str) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """
    >>> parse_lane_map("1, 2 / 12, 11")
    ((1, 2), (12, 11))
    """
    try:
        to_b, to_a = (tuple(map(int, half.split(","))) for half in text.split("/"))
    except ValueError:
        raise ValueError(f"{text!r} is not a lane map: write it like 1,2,3,4/12,11,10,9") from None
    return to_b, to_a
