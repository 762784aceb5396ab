"""What the fabric reports about a port, in one vocabulary for every source."""

from datetime import datetime, timedelta
from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct

from detector.model.links import Medium

NO_LIGHT_DBM = -40.0
"""The floor of a module's power monitor, which counts in steps of 0.1 µW (SFF-8636, CMIS)."""
CLOCKS_DIFFER = timedelta(minutes=5)
"""How far two records of one event may differ in time, from hosts' clocks, polling and a log's buffering."""
MEASURED_BER = 1e-15, 0.1
"""The range of a real BER. A port that is down or just cleared states a stand-in such as 0, 15e-255 or 0.5."""
MAX_LANES = 32
"""The most lanes, and the most FEC bins. Modules have up to 16 lanes, and RS(544,514) has 16 bins."""
MAX_PORTS = 4096
"""The most ports of one device: twice those of the largest director switch."""
MAX_PORT_NUMBER = 9999
MAX_ALIASES = 8
MAX_COUNT = 2**63 - 1
MAX_COUNTERS_AGE_S = 10**10
MAX_RATE_GBPS = 1e6
MAX_BIAS_MA = 600
"""CMIS counts bias in 16 bits, in steps of up to 8 µA."""
MAX_MODULE_C = 128
"""The range of a module's thermometer (SFF-8636, CMIS)."""

# These limits are checked when a message is decoded.
Time = Annotated[datetime, Meta(tz=True)]
Keyword = Annotated[str, Meta(max_length=64)]
_Label = Annotated[str, Meta(max_length=300)]
_Count = Annotated[int, Meta(ge=0, le=MAX_COUNT)]
_Rate = Annotated[float, Meta(ge=0, le=MAX_RATE_GBPS)]
_Celsius = Annotated[float, Meta(ge=-MAX_MODULE_C, le=MAX_MODULE_C)]
_Dbm = Annotated[float, Meta(ge=-100, le=100)]
_Milliamps = Annotated[float, Meta(ge=0, le=MAX_BIAS_MA)]
_Levels = Annotated[tuple[_Dbm | None, ...], Meta(max_length=MAX_LANES)]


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


class PowerUnit(StrEnum):
    """What a source that does not state its unit of optical power was taken to mean. The surest comes first."""

    DBM = "dbm"
    MW = "mw"
    ASSUMED_MW = "assumed_mw"
    """Its values would fit either unit."""


class ModuleLimits(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """The alarm levels that a module states for each of its lanes."""

    rx_low_dbm: _Dbm | None = None
    rx_high_dbm: _Dbm | None = None
    tx_low_dbm: _Dbm | None = None
    tx_high_dbm: _Dbm | None = None
    bias_low_ma: _Milliamps | None = None
    bias_high_ma: _Milliamps | None = None


class PortSample(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One reading of one port. Whatever the source does not give is left out, never zero."""

    port: _Label
    """The source's own name for it on its device: `mlx5_2`, `eth3`, `23`. Empty where nothing names it."""
    number: Annotated[int, Meta(ge=0, le=MAX_PORT_NUMBER)] | None = None
    """The port's number on its adapter or switch."""
    guid: Keyword | None = None
    """16 lower-case hex digits, with no `0x`."""
    aliases: Annotated[tuple[_Label, ...], Meta(max_length=MAX_ALIASES)] = ()
    up: bool | None = None
    rate_gbps: _Rate | None = None
    counters: dict[Counter, _Count] = {}
    stuck: Annotated[tuple[Counter, ...], Meta(max_length=len(Counter))] = ()
    """Counters at the maximum of their width, where they stay until someone clears them."""
    lane_errors: Annotated[tuple[_Count | None, ...], Meta(max_length=MAX_LANES)] = ()
    """Raw errors since the last clear, lane 1 first."""
    fec_bins: Annotated[tuple[_Count, ...], Meta(max_length=MAX_LANES)] = ()
    rx_dbm: _Levels = ()
    """Lane 1 first. No light is -40."""
    tx_dbm: _Levels = ()
    module_serial: _Label | None = None
    width_lanes: Annotated[int, Meta(ge=1, le=MAX_LANES)] | None = None
    """How many lanes the link has trained on."""
    lane_gbps: _Rate | None = None
    """One lane's rate, from a source that reports it apart from the width."""
    medium: Medium | None = None
    """What the module says that it is."""
    module_c: _Celsius | None = None
    module_alarm_c: _Celsius | None = None
    """The module's own high-temperature alarm level."""
    power_unit: PowerUnit | None = None
    """The unit from which the light levels were converted. None where the source states it."""
    changes_only: bool = False
    """The source leaves out the values that have not changed since its last sample. Such a FEC bin is 0."""
    unavailable: Annotated[tuple[Counter, ...], Meta(max_length=len(Counter))] = ()
    """With `changes_only`, the counters that are left out because the source has no value for them."""
    bias_ma: Annotated[tuple[_Milliamps | None, ...], Meta(max_length=MAX_LANES)] = ()
    """Each laser's bias current, lane 1 first."""
    limits: ModuleLimits | None = None
    raw_ber: Annotated[float, Meta(ge=0, le=1)] | None = None
    """The raw BER that the source states for the time before this sample. Counts of raw errors take precedence."""
    advice: _Label | None = None
    """The tool's own verdict on the link, such as mlxlink's "Bad signal integrity". In a change, "" withdraws it."""
    counters_age_s: Annotated[float, Meta(ge=0, le=MAX_COUNTERS_AGE_S)] | None = None
    """The time since the counters were cleared."""


class FiberEvidence(StrEnum):
    NONE = "none"
    WEAK = "weak"
    STRONG = "strong"


class LogEvent(Struct, frozen=True, kw_only=True):
    source: Keyword
    """`nccl`, `pytorch` or `kernel`."""
    kind: Keyword
    """Such as `port_error`, `retry_exceeded`, `watchdog_timeout`, `link_down`, `link_up`, `boot` or `gpu_fault`."""
    fiber_evidence: FiberEvidence
    at: Time
    at_is_assumed: bool = False
    """The line had no time, so it has that of `--at` or of its reading."""
    began_before_s: Annotated[float, Meta(ge=0, le=1e7)] = 0.0
    """How long before `at` the trouble may have begun: NCCL reports late."""
    host: _Label | None = None
    device: _Label | None = None
    peer: _Label | None = None
    """The other side's socket address or GID, which need not be that of its RDMA port."""
    points_to: _Label = ""
    """What the line suggests, in a few words."""
    line: Annotated[str, Meta(max_length=2000)] = ""
