"""Link, boot and GPU messages in syslog, journalctl or dmesg."""

import re
from collections import defaultdict

from msgspec.structs import replace

from detector.model.samples import FiberEvidence, LogEvent
from ingest.formats.base.values import adapter_port
from ingest.formats.logs.rules import (
    ADAPTER_FAULT,
    GPU_FAULT,
    NVLINK_FAULT,
    OUT_OF_MEMORY,
    EventType,
    ParsedLine,
    first_match,
    rule,
)
from ingest.formats.logs.times import DMESG_MINUTE, ISO, SYSLOG

KEYWORDS = (
    *(" carrier", "Link ", "link becomes ready", "Port module event", "Linux version ", "Xid (", "fallen off the bus"),
    *("Cable error", "health compromised", "insufficient power", "Out of memory: Kill", "System is ", "reboot: "),
)
"""Every line that matters has one of these."""

_DOWN = EventType("link_down", "this port lost its link", FiberEvidence.STRONG)
_UP = EventType("link_up", "this port has its link again")
_MODULE_FAULT = EventType("module_fault", "the module: its heat, power or firmware")
_DEVICE = r"(?<![\w.:-])(?P<device>[A-Za-z][\w.-]{0,30}+)"
_PCI = r"(?P<device>[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.\d)"
_INTERFACE_AT_PCI = re.compile(r"(?<= )([0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.\d) ([A-Za-z][\w.-]{0,30}): Link ")
_RULES = (
    # A remapped row, corrected ECC errors and an NVSwitch's non-fatal errors leave a job running.
    rule(r"NVRM: Xid \([^)]{0,30}\): (?:63|92),|SXid \([^)]{0,30}\): \d{1,6}, Non-fatal", EventType("warning", "")),
    rule(r"SXid \(|Xid \([^)]{0,30}\): 74,", NVLINK_FAULT),
    rule(r"NVRM: Xid \(|fallen off the bus", GPU_FAULT),
    # In capitals, `Link DOWN` and `Link UP` are systemd-networkd's words for what an administrator set.
    rule(rf"{_DEVICE}: (?:lost carrier|Port: (?P<number>\d) Link down|(?:NIC )?Link (?:is )?d(?-i:own))", _DOWN),
    rule(rf"{_DEVICE}: (?:gained carrier|Port: (?P<number>\d) Link active|(?:NIC )?Link (?:is )?u(?-i:p)\b)", _UP),
    rule(rf"{_DEVICE}: link becomes ready", _UP),
    rule(rf"device \({_DEVICE}\): carrier: link connected", _UP),
    rule(rf"{_PCI}.{{0,80}}Cable unplugged", EventType("module_unplugged", "someone pulled the module")),
    rule(rf"{_PCI}.{{0,80}}Cable plugged", EventType("module_plugged", "a module was plugged in")),
    rule(rf"{_PCI}.{{0,120}}Cable error", _MODULE_FAULT),
    rule(r"module \d{1,3}, Cable error", _MODULE_FAULT),
    rule(rf"{_PCI}.{{0,80}}(?:health compromised|insufficient power)", ADAPTER_FAULT),
    rule(r"Linux version \d", EventType("boot", "the host started")),
    rule(
        r"System is (?:rebooting|powering down|halting)|reboot: (?:Restarting|Power down)",
        EventType("shutdown", "the host was shut down"),
    ),
    rule(r"Out of memory: Kill", OUT_OF_MEMORY),
)
# Containers bring links up and down all day, and disks and PCIe ports have links too.
_NOT_FABRIC = re.compile(
    r"veth|docker|br-|virbr|cali|cni|flannel|lxc|cilium|tun|tap|vxlan|lo$|wl|usb|ata\d|pcie|nvidia|dpc$"
)
_STAMP = re.sub(r"\?P<\w+>", "?:", f"(?:{ISO.pattern}|{SYSLOG.pattern})")
_FULL_STAMP = rf"^[A-Z][a-z]{{2}} {_STAMP}(?: [A-Z]{{3,5}}| [+-]\d\d)?"
_HOST = r"([A-Za-z0-9][\w.-]{0,252}+)"
_PROGRAM = r"[A-Za-z(][\w./()-]{0,60}(?:\[\d{1,9}\])?: "
_UPTIME = r"\[ {0,8}\d{1,9}\.\d{6}\]"
_HOST_SHAPES = (
    re.compile(rf"(?<!\[)(?:{_STAMP}|^\d{{10}}\.\d{{6}}) {_HOST} {_PROGRAM}"),  # syslog and journalctl
    re.compile(rf"{_FULL_STAMP} {_HOST} {_PROGRAM}"),  # journalctl -o short-full
    re.compile(rf"^<\d{{1,3}}>1 {_STAMP} {_HOST} "),  # RFC 5424
    re.compile(rf"^{_UPTIME} {_HOST} (?:kernel|systemd[\w-]{{0,20}}\[\d{{1,9}}\]): "),  # journalctl, by uptime
    re.compile(rf"^(?!kernel:|\d+:){_HOST}: (?:\[|{_STAMP})"),  # dmesg through pdsh
)
DMESG = re.compile(rf"^(?:{_UPTIME} |\[\w{{3}} {_STAMP}\] |{DMESG_MINUTE.pattern})", re.MULTILINE)
_LOOKS_LIKE_A_LOG = re.compile(rf"{DMESG.pattern}|^(?:{_STAMP}|{_FULL_STAMP}) {_HOST} {_PROGRAM}", re.MULTILINE)


def looks_like_a_log(head: str) -> bool:
    return bool(_LOOKS_LIKE_A_LOG.search(head))


def parse_line(line: str) -> ParsedLine | None:
    matched = first_match(_RULES, line)
    if not matched:
        return None
    found, event_type = matched
    device = found.groupdict().get("device")
    if device and _NOT_FABRIC.match(device):
        return None
    if device and (number := found.groupdict().get("number")):
        device = adapter_port(device, int(number))
    prefix = line[: found.start()]
    host = next((named[1] for shape in _HOST_SHAPES if (named := shape.search(prefix))), None)
    return ParsedLine("kernel", event_type, prefix, host, device)


def name_interfaces(events: list[LogEvent]) -> list[LogEvent]:
    """Replaces the PCI address in a module's lines, which no cable map has, by the interface of a link's lines."""
    interfaces = defaultdict(set)
    for event in events:
        if paired := _INTERFACE_AT_PCI.search(event.line):
            interfaces[event.host, paired[1]].add(paired[2])
    names = {address: min(found) for address, found in interfaces.items() if len(found) == 1}
    return [
        replace(event, device=names.get((event.host, event.device), event.device))
        if event.kind.startswith("module_")
        else event
        for event in events
    ]
