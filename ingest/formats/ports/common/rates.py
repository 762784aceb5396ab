"""A link's speed and width, as the tools name them."""

import re

# Per lane, in Gb/s: the nominal rate, and the rate on the wire with coding and FEC (IBTA volume 2, IEEE 802.3).
LANE_GBPS = {"SDR": 2.5, "DDR": 5, "QDR": 10, "FDR10": 10, "FDR": 14, "EDR": 25, "HDR": 50, "NDR": 100, "XDR": 200}
_LINE_GBPS = {10: 10.3125, 14: 14.0625, 25: 25.78125, 50: 53.125, 100: 106.25, 200: 212.5}
ETHERNET_SPEED = re.compile(r"(\d{1,4})G", re.IGNORECASE)


def width_lanes(width: str) -> int | None:
    stated = re.match(r"([1-9]\d?)x", width.lower())
    return int(stated[1]) if stated else None


def link_rates_gbps(speed: str, width: str) -> tuple[float, float] | None:
    """The nominal rate, and the rate on the wire.

    >>> link_rates_gbps("IB-NDR", "4x"), link_rates_gbps("100GbE", "4x")
    ((400.0, 425.0), (100.0, 103.125))
    """
    lanes = width_lanes(width) or 4
    if ethernet := ETHERNET_SPEED.match(speed):
        lane_gbps = int(ethernet[1]) / lanes
    elif not (lane_gbps := LANE_GBPS.get(speed.upper().removeprefix("IB-"), 0)):
        return None
    return float(lane_gbps * lanes), _LINE_GBPS.get(int(lane_gbps), lane_gbps) * lanes
