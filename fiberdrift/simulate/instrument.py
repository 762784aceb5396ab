"""A simulated OTDR, with the cords and the settings that a technician gave it."""

from dataclasses import dataclass

from detector.model.setups import Instrument


@dataclass(frozen=True)
class Otdr:
    """An OTDR and its cords. Times along the trace are one-way, and levels are one-way dB, as on its screen."""

    pulse_ns: int = 5
    spacing_ns: float = 0.4
    """The default is about 8 cm between samples."""
    range_m: float | None = None
    """Default: the route, its cords and some noise after them."""
    launch_m: float = 30.0
    receive_m: float = 30.0
    """With 0 there is no receive cord, and the route's far end is open."""
    cord_seed: int = 0
    """Another seed is another pair of reels, with their own backscatter."""
    launch_kink_db: float = 0.0
    """A fault halfway along the launch cord, which is no fault of the link."""
    receive_kink_db: float = 0.0
    declares_launch: bool = True
    """Whether the file states the launch cord."""
    group_index: float | None = None
    """The group index as typed into the instrument. Default: the fiber's true one."""
    header_error_m: float = 0.0
    """How much farther the samples lie than the header says."""
    lead_in_ns: float = 0.0
    """How much of the trace lies before the front panel."""
    level_db: float = -30.0
    """The level of the backscatter at the front panel."""
    dynamic_range_db: float = 13.0
    """From that backscatter down to the receiver's RMS noise."""
    headroom_db: float = 19.0
    """From that backscatter up to saturation."""
    rise_fraction: float = 0.06
    """The time constant of each of the receiver's two poles, over the pulse width."""
    tail_fraction: float = 5e-4
    """The height of the slow tail after a peak, over the peak's power."""
    tail_pulses: float = 0.9
    """The tail's time constant, in pulse widths."""
    speckle_db: float = 0.008
    """Noise on the backscatter itself, correlated over one pulse."""
    ripple_db: float = 0.003
    """Noise from polarisation and modes, correlated over `ripple_m`."""
    ripple_m: float = 8.0
    front_panel_db: float = -48.0
    """The reflectance of the instrument's own port."""
    remating_loss_db: float = 0.015
    """One standard deviation of an end connector's loss from one mating to the next."""
    remating_reflectance_db: float = 0.7
    identity: Instrument = Instrument("fiberdrift", "simulator", "0001")
