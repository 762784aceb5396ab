"""What the sentences of several kinds of reason share."""

from collections.abc import Callable, Sequence
from datetime import datetime

from detector.model.formatting import counted, describe_fibers, listed

TimeWriter = Callable[[datetime], str]
ACCEPT_REFERENCE = "accept it with `fiberdrift ports reference`"


def describe_lanes(lanes: Sequence[int]) -> str:
    return f"lane{'s' * (len(lanes) != 1)} {listed(lanes)}"


def describe_receiver(name: str, lanes: Sequence[int]) -> str:
    return f"receive {describe_lanes(lanes)} of {name}" if lanes else name


def describe_fibers_or_link(fibers: Sequence[int]) -> str:
    return describe_fibers(fibers) if fibers else "the link"


def describe_rate(gbps: float | None, width: int | None) -> str:
    return " on ".join(filter(None, (f"{gbps:g} Gb/s" if gbps else "", counted(width, "lane") if width else "")))
