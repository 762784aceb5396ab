"""What the series of node_exporter, of the InfiniBand and transceiver exporters and of UFM mean."""

import re
from functools import lru_cache

from detector.model.errors import InputError
from ingest.formats.base.values import parse_count, parse_number
from ingest.formats.ports import ethtool, ufm
from ingest.formats.ports.common.draft import PortDraft
from ingest.formats.ports.common.fields import (
    BIAS_MA,
    LANE_ERRORS,
    LOGICAL_STATE,
    MODULE_ALARM_C,
    MODULE_C,
    RX_DBM,
    RX_MW,
    SERIAL,
    TX_DBM,
    TX_MW,
    Field,
    counter,
    field_finder,
)
from ingest.formats.ports.common.modules import parse_milliamps

Labels = dict[str, str]

NOT_A_PORT = (
    "(lo|ib|veth|cali|cni|lxc|docker|br|virbr|bond|team|vlan|vx|tun|tap|wg|flannel|cilium|kube|ovs|dummy|usb).*"
    "|[^.]*[.].*|.*[0-9]v[0-9]+"
)
"""Interfaces with no cable of their own, and IPoIB, whose port has series of its own. Prometheus reads it too."""
BY_INTERFACE = ("node_ethtool_", "node_network_", "transceiver_")
"""The families of series that name a port by its interface."""
NAMING_SERIES = frozenset(
    (
        "node_uname_info",
        *(f"infiniband_{kind}_{info}" for kind in ("switch", "hca") for info in ("info", "uplink_info")),
    )
)
_INFINIBAND = "(?:node_infiniband|infiniband_switch|infiniband_hca|infiniband)"
_INFINIBAND_SERIES = re.compile(rf"{_INFINIBAND}_([a-z0-9_]+?)(?:_total)?")
_TRANSCEIVER, _ALARM = "transceiver(?:_exporter)?", "(?:_(?P<edge>low|high)_alarm_threshold)?"
_LOOKS_LIKE_OURS = re.compile(
    r"(?<![a-z])(?:(?:rx|tx|receive|transmit|laser|optical)_?(?:power|bias)|bias_?current|ber(?![a-z])|fec_)"
    r"|symbol_?err|link_?down|raw_(?:physical_)?errors",
    re.IGNORECASE,
)
_LEFT_ON_PURPOSE = re.compile(r"^fiberdrift_|_(?:warning_threshold_\w+|bool|created)$")


def _other_field(metric: str) -> Field | None:
    if metric.startswith("node_ethtool_"):
        # node_exporter spells out these two words of a statistic's name.
        name = metric.removeprefix("node_ethtool_").replace("received", "rx").replace("transmitted", "tx")
        return counter(ethtool.OTHER_DRIVERS.get(name.replace("_nic", ".nic"), name))
    if exported := _INFINIBAND_SERIES.fullmatch(metric):
        # The exporter with `switch` and `hca` in its names reads `perfquery -x`.
        return counter(exported[1], wide=metric.startswith(("infiniband_switch_", "infiniband_hca_")))
    return ufm.find_field(metric) if is_from_ufm(metric) else None


_CARRIER = Field("up", lambda value: None if (carrier := parse_number(value)) is None else carrier > 0)
_RATE = Field("rate_gbps", lambda bytes_per_s: (parse_number(bytes_per_s) or 0.0) * 8 / 1e9)
_BIAS = BIAS_MA._replace(parse=lambda value: parse_milliamps(parse_number(value)))
find_field = field_finder(
    {
        f"{_INFINIBAND}_state_id": LOGICAL_STATE,
        f"{_INFINIBAND}_(?:port_)?rate_bytes_per_second": _RATE,
        "node_network_carrier": _CARRIER,
        "node_network_carrier_down_changes_total": Field("link_downed"),
        "node_network_speed_bytes": _RATE,
        r"node_ethtool_(?:rx|received)_err_lane_(?P<lane0>\d{1,2})_phy": LANE_ERRORS,
        f"{_TRANSCEIVER}_laser_rx_power{_ALARM}_dbm": RX_DBM,
        f"{_TRANSCEIVER}_laser_tx_power{_ALARM}_dbm": TX_DBM,
        f"{_TRANSCEIVER}_laser_rx_power{_ALARM}_milliwatts": RX_MW,
        f"{_TRANSCEIVER}_laser_tx_power{_ALARM}_milliwatts": TX_MW,
        f"{_TRANSCEIVER}_laser_bias_current{_ALARM}_milliamperes": _BIAS,
        f"{_TRANSCEIVER}_module_temperature_degrees_celsius": MODULE_C,
        f"{_TRANSCEIVER}_module_temperature_high_alarm_threshold_degrees_celsius": MODULE_ALARM_C,
        f"{_TRANSCEIVER}_vendor_serial_number_info": SERIAL,
    },
    _other_field,
)


def set_series(draft: PortDraft, field: Field, value: str, labels: Labels) -> None:
    """Sets the field from a series. transceiver-exporter gives the lane and the serial number in labels."""
    if "laser_index" in labels and field.lane is not None:
        if (lane := parse_count(labels["laser_index"])) is None:
            raise InputError("has no laser_index")
        field = field._replace(lane=lane)
    draft.set(field, labels.get("vendor_serial_number") if field == SERIAL else value)


def is_from_ufm(metric: str) -> bool:
    return not (metric in NAMING_SERIES or _INFINIBAND_SERIES.fullmatch(metric) or metric.startswith(BY_INTERFACE))


@lru_cache(maxsize=4096)
def looks_like_ours(metric: str) -> bool:
    """Its name speaks of light, bias or link errors, so a user may expect it to be read."""
    return bool(_LOOKS_LIKE_OURS.search(metric)) and not _LEFT_ON_PURPOSE.search(metric)
