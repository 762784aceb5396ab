"""What the tools would print about a network now."""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from fiberdrift.simulate.fabric.cluster import Cluster, Port, SimulatedCable
from fiberdrift.simulate.fabric.network import LANE_BITS_PER_S, LANES, Network, Transceiver
from fiberdrift.simulate.otdr import shoot_sor
from ingest.formats.base.reading import ReadContext
from ingest.formats.reader import read_bytes
from ingest.wire.messages import Message

_MONITOR_NOISE_DB = 0.06
_NO_LIGHT_DBM = -40.0


@dataclass(frozen=True)
class File:
    """A file, with the time, host and port that `send` would be given for it."""

    name: str
    data: bytes
    at: datetime
    host: str | None = None
    port: str | None = None

    def messages(self) -> list[Message]:
        context = ReadContext(now=self.at, zone=UTC, host=self.host, port=self.port, at=self.at)
        return list(read_bytes(self.name, self.data, context).messages)


def counter_files(network: Network) -> Iterator[File]:
    """A node_exporter scrape of each host that is on, and one infiniband_exporter scrape of the switches."""
    devices = defaultdict(list)
    for end in _running(network):
        devices[end.port.device].append(end)
    switches = []
    for device, ends in devices.items():
        if ends[0].port.is_host:
            text = "".join(line for end in ends for line in _host_series(end))
            yield File(f"{device}.prom", text.encode(), network.now, device)
        else:
            guid = f"0x{_guid(device)}"
            switches.append(f'infiniband_switch_info{{guid="{guid}",lid="1",switch="{device}"}} 1\n')
            switches += (line for end in ends for line in _switch_series(end, guid))
    if switches:
        yield File("switches.prom", "".join(switches).encode(), network.now)


def light_files(network: Network, cables: Iterable[SimulatedCable] | None = None) -> Iterator[File]:
    """`mlxlink -m -c --json` for each port."""
    wanted = None if cables is None else {port for cable in cables for port in (cable.a, cable.b)}
    for end in (end for end in _running(network) if wanted is None or end.port in wanted):
        output = {
            "Operational Info": {"State": "Active" if end.up else "Polling", "Speed": "IB-NDR", "Width": "4x"},
            "Module Info": {
                "Vendor Serial Number": end.serial,
                "Temperature [C]": f"{end.module_c:.0f} [-5..75]",
                "Rx Power Current [dBm]": f"{_monitor(network, network.rx_dbm(end))} [-8..5]",
                "Tx Power Current [dBm]": f"{_monitor(network, network.sent_dbm(end))} [-6..5]",
            },
            "Physical Counters and BER Info": {
                "Time Since Last Clear [Min]": f"{end.age_s / 60:.1f}",
                "Symbol Errors": str(end.symbol_errors),
                "Link Down Counter": str(end.drops),
                "Raw Physical Errors Per Lane": {"values": [str(int(count)) for count in end.lane_errors]},
            },
        }
        report = json.dumps({"result": {"output": output}, "status": {"code": 0, "message": "success"}})
        yield File("mlxlink.json", report.encode(), network.now, end.port.device, end.port.name)


def readings_sheet(network: Network, steps: Iterable[timedelta]) -> bytes:
    """Runs the network on by each step, and gives a row for each port after it."""
    lanes = [f"{signal}_dbm_{lane + 1}" for signal in ("rx", "tx") for lane in range(LANES)]
    rows = [",".join(("time,device,port,serial,module_c,raw_ber", *lanes))]
    for step in steps:
        errors_before = {port: sum(end.lane_errors) for port, end in network.ends.items()}
        network.advance(step.total_seconds())
        for port, end in network.ends.items():
            ber = (sum(end.lane_errors) - errors_before[port]) / (LANES * LANE_BITS_PER_S * step.total_seconds())
            light = ",".join(_monitor(network, levels) for levels in (network.rx_dbm(end), network.sent_dbm(end)))
            at = network.now.isoformat(timespec="seconds")
            rows.append(f"{at},{port.device},{port.name},{end.serial},{end.module_c:.1f},{ber:.2e},{light}")
    return "\n".join((*rows, "")).encode()


def topology_file(cluster: Cluster) -> bytes:
    """`ibnetdiscover --ports`, with each cable from one end."""

    def node(port: Port) -> tuple[str, str]:
        name = f"{port.device} {port.name}" if port.is_host else port.device
        kind, number = ("CA", 1) if port.is_host else ("SW", port.number)
        return f"{kind} {zlib.crc32(name.encode()) % 1000:5} {number:2} 0x{_guid(name)}", name

    ends = ((*node(cable.a), *node(cable.b)) for cable in cluster.cables)
    return "".join(f"{a} 4x NDR - {b} ( '{a_name}' - '{b_name}' )\n" for a, a_name, b, b_name in ends).encode()


def kernel_file(network: Network) -> File | None:
    """The hosts' syslog lines since the last call."""
    lines, network.kernel_lines = sorted(network.kernel_lines), []
    text = "".join(f"{at.isoformat(timespec='microseconds')} {host} {line}\n" for at, host, line in lines)
    return File("syslog", text.encode(), network.now) if text else None


def retest_file(network: Network, cable: SimulatedCable, fiber: int) -> File:
    data = shoot_sor(network.route(cable, fiber), seed=int(network.random.integers(2**31)), at=network.now)
    return File(f"{cable.name}-Fiber{fiber}.sor", data, network.now)


def _guid(name: str) -> str:
    return f"0002c903{zlib.crc32(name.encode()):08x}"


def _running(network: Network) -> Iterator[Transceiver]:
    return (end for end in network.ends.values() if end.port.device not in network.off)


def _monitor(network: Network, levels_dbm: list[float]) -> str:
    noisy = levels_dbm + network.random.normal(0, _MONITOR_NOISE_DB, len(levels_dbm))
    return ",".join(f"{max(level, _NO_LIGHT_DBM):.3f}" for level in noisy)


def _host_series(end: Transceiver) -> Iterator[str]:
    """A host port's node_exporter series. Each counter saturates at its width in bits."""
    values = {
        "state_id": 4 if end.up else 1,
        "symbol_error_total": min(end.symbol_errors, 2**16 - 1),
        "link_downed_total": min(end.drops, 2**8 - 1),
        "port_transmit_wait_total": min(end.waits, 2**32 - 1),
        "port_discards_transmitted_total": min(end.discards, 2**16 - 1),
    }
    return (f'node_infiniband_{name}{{device="{end.port.name}",port="1"}} {value}\n' for name, value in values.items())


def _switch_series(end: Transceiver, guid: str) -> Iterator[str]:
    """A switch port's infiniband_exporter series, which include no state."""
    values = {
        "symbol_error": end.symbol_errors,
        "link_downed": end.drops,
        "transmit_wait": end.waits,
        "transmit_discards": end.discards,
    }
    labels = f'{{guid="{guid}",port="{end.port.number}"}}'
    return (f"infiniband_switch_port_{name}_total{labels} {value}\n" for name, value in values.items())
