"""/sys/class/infiniband, live or copied."""

import os
import re
import socket
from pathlib import Path

from detector.model.errors import InputError
from ingest.formats.base.reading import ReadContext, plain_text
from ingest.formats.base.values import adapter_port, clip, parse_guid, split_description
from ingest.formats.ports.common.counters import find_register
from ingest.formats.ports.common.draft import PortDraft
from ingest.formats.ports.common.fields import LOGICAL_STATE
from ingest.formats.ports.common.polls import build_polls
from ingest.wire.messages import Message

_PAGE_BYTES = 4096
_PCI_ADDRESS = re.compile(r"PCI_SLOT_NAME=(\S+)")


def find_adapters(folder: Path) -> list[Path]:
    """The adapters in /sys/class/infiniband, in a root of sysfs, or in one adapter's folder. Others have none."""
    if _ports(folder):
        return [folder]
    inner = folder / "class" / "infiniband"
    adapters = [child for child in _children(inner) or _children(folder) if _ports(child)]
    # A virtual function shares its physical function's port, and has no counters of its own.
    return [adapter for adapter in adapters if not os.path.lexists(adapter / "device" / "physfn")] or adapters


def is_foreign(path: Path, adapters: list[Path]) -> bool:
    """Whether something in a tree's folder is no part of it, such as a log that was saved beside the adapters."""
    if path.parent == adapters[0].parent:
        return not _ports(path)
    return path.parent not in adapters and path.is_file()


def read_sysfs(adapters: list[Path], context: ReadContext) -> list[Message]:
    host = _host(adapters, context)
    return build_polls(_read_port(port, host, context) for adapter in adapters for port in _ports(adapter))


def other_names(root: Path, name: str) -> tuple[str, ...]:
    """The other names of the port that has this adapter name, interface name or PCI address."""
    for adapter in find_adapters(root):
        for number in (int(port.name) for port in _ports(adapter)):
            names = (adapter_port(clip(adapter.name), number), *_aliases(adapter, number))
            if name in names or f"0000:{name}" in names:
                return tuple(other for other in names if other != name)
    return ()


def _host(adapters: list[Path], context: ReadContext) -> str:
    if adapters[0].resolve().is_relative_to("/sys"):
        return context.device(socket.gethostname())
    described = (split_description(_read(adapter / "node_desc"))[0] for adapter in adapters)
    guids = (parse_guid(_read(adapter / "node_guid")) for adapter in adapters)
    return context.device(next(filter(None, described), None) or next(filter(None, guids), None))


def _read_port(port: Path, host: str, context: ReadContext) -> PortDraft:
    adapter, number = port.parent.parent, int(port.name)
    draft = PortDraft("sysfs", host, adapter_port(clip(adapter.resolve().name), number), context.time, number)
    draft.guid = _guid(port)
    draft.aliases = _aliases(adapter, number)
    if state := re.match(r"\d\b", _read(port / "state")):
        draft.set(LOGICAL_STATE, state[0])
    if rate := re.match(r"(\d{1,5}(?:\.\d+)?) Gb(?:/sec \((\d\d?)X)?", _read(port / "rate")):
        draft.rate_gbps = float(rate[1])
        # For an Ethernet port the driver makes up a width that fits the speed.
        draft.width_lanes = int(rate[2]) if rate[2] and _read(port / "link_layer") == "InfiniBand" else None
    for folder, wide in (("counters", False), ("hw_counters", True)):
        values = {file.name: _read(file) for file in _children(port / folder) if find_register(file.name)}
        try:
            draft.read_counters(values, wide=wide)
        except InputError as error:
            raise InputError(f"{draft.port}: {error}") from None
    return draft


def _guid(port: Path) -> str | None:
    """On InfiniBand, the lower half of a port's first GID is its GUID."""
    gid = _read(port / "gids" / "0") if _read(port / "link_layer") == "InfiniBand" else ""
    return parse_guid(gid[20:]) or parse_guid(_read(port.parent.parent / "node_guid"))


def _aliases(adapter: Path, number: int) -> tuple[str, ...]:
    netdevs = _children(adapter / "device" / "net")
    names = [clip(netdev.name) for netdev in netdevs if _read(netdev / "dev_port") in ("", str(number - 1))]
    if number == 1:
        names += map(clip, _PCI_ADDRESS.findall(_read(adapter / "device" / "uevent")))
    described = split_description(_read(adapter / "node_desc"))[1]
    return (adapter_port(described, number), *names) if described else tuple(names)


def _ports(adapter: Path) -> list[Path]:
    return [
        port
        for port in _children(adapter / "ports")
        if re.fullmatch(r"[0-9]{1,3}", port.name) and any(map(os.path.exists, (port / "counters", port / "state")))
    ]


def _children(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


def _read(file: Path) -> str:
    """The attribute's text, or "" if the driver refuses to read it, as with the rate of a port that is down."""
    try:
        with file.open("rb") as stream:
            return plain_text(stream.read(_PAGE_BYTES)).strip()
    except OSError:
        return ""
