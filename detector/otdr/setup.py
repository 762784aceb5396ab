"""What is known of a trace beyond its samples."""

from typing import NamedTuple

from msgspec import Struct

from detector.model.findings import EndReading


class TraceSetup(Struct, array_like=True, frozen=True, kw_only=True):
    """How one trace was shot, and of what. Whatever is left out is read from the trace."""

    launch_m: float | None = None
    """The launch cord's length, in place of the one that the file declares. 0 means none."""
    receive_m: float | None = None
    """The receive cord's length. 0 means none, so that the link runs to the fiber's end."""
    is_mated_anew: bool = True
    """False for a fixed test head, which unplugs nothing, so that its end connectors get no allowance for mating."""
    length_m: float | None = None
    """The link's planned length."""
    connectors_m: tuple[float, ...] = ()
    """Where the plant has connectors, from this trace's end of the link. They count even if they show no peak."""


class Part(NamedTuple):
    """The baseline shows only a part of what the re-test does: a trunk, or the glass that was not replaced."""

    has_near_end: bool = False
    """It starts at the link's own first connector, which is then compared too."""
    has_far_end: bool = False
    starts_m: tuple[float, ...] = ()
    """Where the plant expects it to begin, from the re-test's link start, likeliest first. No other is tried."""


class SameCords(NamedTuple):
    """What other comparisons read at the launch cord and at the receive cord. Those with other cords are ignored."""

    siblings: tuple[list[EndReading], list[EndReading]] = ([], [])
    """The readings of the other strands behind the same connectors."""
    opposite: tuple[list[EndReading], list[EndReading]] = ([], [])
    """The readings of the link's strands from the other end, where the same cords met its other end connector."""
    earlier: tuple[list[EndReading], list[EndReading]] = ([], [])
    """The readings of this strand's sound re-tests against this baseline, oldest first."""


LONE = SameCords()
