"""What the fabric reports about a port, in one vocabulary for every source."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct

NO_LIGHT_DBM = -40.0
"""The floor of a module's power monitor, which counts in steps of 0.1 µW (SFF-8636, CMIS)."""


class Counter(StrEnum):
    RAW_ERRORS = "raw_errors"
    """Bits corrected by FEC: above zero on a healthy link."""
    EFFECTIVE_ERRORS = "effective_errors"
    SYMBOL_ERRORS = "symbol_errors"
    LINK_ERROR_RECOVERY = "link_error_recovery"
    LOCAL_LINK_INTEGRITY = "local_link_integrity"
    RCV_ERRORS = "rcv_errors"
    LINK_DOWNED = "link_downed"
    MODULE_UNPLUG = "module_unplug"
    REMOTE_PHYSICAL_ERRORS = "remote_physical_errors"
    BUFFER_OVERRUNS = "buffer_overruns"
    XMIT_WAIT = "xmit_wait"
    XMIT_DISCARDS = "xmit_discards"
    OTHER_CONGESTION = "other_congestion"
    """Drops, pauses and marks that point at load or configuration, summed."""
    TRANSPORT_ERRORS = "transport_errors"
    """Timeouts and retransmissions from anywhere on the path, summed."""
    LINE_BITS = "line_bits"
    """Bits received on the wire, idle ones included: the denominator of a bit error rate."""


class PortSample(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One reading of one port. Whatever the source does not give is left out, never zero."""

    port: str
    """The source's own name for it on its device: `mlx5_2`, `eth3`, `23`. Empty where nothing names it."""
    number: int | None = None
    """The port's number on its adapter or switch."""
    guid: str | None = None
    """16 lower-case hex digits, with no `0x`."""
    aliases: tuple[str, ...] = ()
    up: bool | None = None
    rate_gbps: float | None = None
    counters: dict[Counter, int] = {}
    stuck: tuple[Counter, ...] = ()
    """Counters at the maximum of their width, where they stay until someone clears them."""
    lane_errors: tuple[int | None, ...] = ()
    """Raw errors since the last clear, lane 1 first."""
    fec_bins: tuple[int, ...] = ()
    rx_dbm: tuple[float | None, ...] = ()
    """Lane 1 first. No light is -40."""
    tx_dbm: tuple[float | None, ...] = ()
    module_serial: str | None = None


class FiberEvidence(StrEnum):
    NONE = "none"
    WEAK = "weak"
    STRONG = "strong"


class LogEvent(Struct, frozen=True, kw_only=True):
    source: str
    """`nccl`, `pytorch` or `kernel`."""
    kind: str
    """Such as `port_error`, `retry_exceeded`, `watchdog_timeout`, `link_down`, `link_up`, `boot` or `gpu_fault`."""
    fiber_evidence: FiberEvidence
    at: datetime
    at_is_assumed: bool = False
    """The line had no time, so it has that of `--at` or of its reading."""
    began_before_s: float = 0.0
    """How long before `at` the trouble may have begun: NCCL reports late."""
    host: str | None = None
    device: str | None = None
    peer: str | None = None
    """The other side's socket address or GID, which need not be that of its RDMA port."""
    points_to: str = ""
    """What the line suggests, in a few words."""
    line: str = ""
