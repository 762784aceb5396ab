"""Each counter's meaning, its width, and its name in every tool."""

import re
from functools import lru_cache
from typing import NamedTuple

from detector.model.samples import Counter


class Register(NamedTuple):
    """One hardware counter. Several may add up to one `Counter`."""

    name: str
    counter: Counter
    maximum: int | None
    """Where InfiniBand's PortCounters attribute stops counting. None for a counter of 64 bits."""


# In each row: sysfs, perfquery and UFM, node_exporter, infiniband_exporter, UFM's stream, mlxlink, ethtool.
# Letter case, punctuation, a leading `port` and a trailing `counter` do not matter.
_REGISTERS: tuple[tuple[Counter, int | None, str], ...] = (
    (Counter.SYMBOL_ERRORS, 16, "symbol_error SymbolErrors phy_symbol_errors rx_pcs_symbol_err_phy"),
    (Counter.SYMBOL_ERRORS, None, "rx_symbol_err_phy"),
    (Counter.EFFECTIVE_ERRORS, None, "phy_effective_errors effective_errors EffectivePhysicalErrors"),
    (Counter.RAW_ERRORS, None, "phy_corrected_bits rx_corrected_bits_phy"),
    (Counter.LINE_BITS, None, "phy_received_bits rx_bits_phy"),
    (Counter.LINK_ERROR_RECOVERY, 8, "link_error_recovery LinkRecovers"),
    (Counter.LOCAL_LINK_INTEGRITY, 4, "local_link_integrity_errors LinkIntegrityErrors"),
    (Counter.RCV_ERRORS, 16, "rcv_errors errors_received receive_errors rx_crc_errors_phy"),
    (Counter.LINK_DOWNED, 8, "link_downed link_down link_down_ib link_down_events link_down_events_phy"),
    (Counter.MODULE_UNPLUG, None, "module_unplug"),
    (
        Counter.REMOTE_PHYSICAL_ERRORS,
        16,
        "rcv_remote_physical_errors receive_remote_physical_errors RcvRemotePhysErrors",
    ),
    (Counter.BUFFER_OVERRUNS, 4, "excessive_buffer_overrun_errors ExcBufOverrunErrors"),
    (Counter.XMIT_WAIT, 32, "xmit_wait transmit_wait"),
    (Counter.XMIT_DISCARDS, 16, "xmit_discards discards_transmitted transmit_discards XmtDiscards tx_discards_phy"),
    (Counter.OTHER_CONGESTION, 16, "VL15_dropped"),
    (Counter.OTHER_CONGESTION, 16, "rcv_switch_relay_errors receive_switch_relay_errors RcvSwRelayErrors"),
    (Counter.OTHER_CONGESTION, 8, "rcv_constraint_errors constraint_errors_received receive_constraint_errors"),
    (
        Counter.OTHER_CONGESTION,
        8,
        "xmit_constraint_errors constraint_errors_transmitted transmit_constraint_errors XmtConstraintErrors",
    ),
    (Counter.OTHER_CONGESTION, None, "rcv_discards discards_received rx_discards_phy"),
    (Counter.OTHER_CONGESTION, None, "rx_pause_ctrl_phy"),
    (Counter.OTHER_CONGESTION, None, "tx_pause_ctrl_phy"),
    (Counter.OTHER_CONGESTION, None, "np_ecn_marked_roce_packets np_ecn_marked_roce_packets_received"),
    (Counter.OTHER_CONGESTION, None, "np_cnp_sent np_cnp_packets_sent"),
    (Counter.OTHER_CONGESTION, None, "rp_cnp_handled rp_cnp_packets_handled"),
    (Counter.TRANSPORT_ERRORS, None, "local_ack_timeout_err local_ack_timeout_errors"),
    (Counter.TRANSPORT_ERRORS, None, "packet_seq_err packet_sequence_errors"),
    (Counter.TRANSPORT_ERRORS, None, "roce_adp_retrans roce_adp_retransmits"),
)


def _bare(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower()).removeprefix("port").removesuffix("counter")


_BY_NAME = {
    _bare(spelling): Register(spellings.split()[0], counter, 2**bits - 1 if bits else None)
    for counter, bits, spellings in _REGISTERS
    for spelling in spellings.split()
}


@lru_cache(maxsize=4096)
def find_register(name: str) -> Register | None:
    """
    >>> find_register("LinkDownedCounter")
    Register(name='link_downed', counter=<Counter.LINK_DOWNED: 'link_downed'>, maximum=255)
    """
    return _BY_NAME.get(_bare(name))
