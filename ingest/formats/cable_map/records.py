"""The content of a cable map, before it is compared with the stored links."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from unicodedata import normalize

from detector.model.links import End, Link

_HOST_PORT = re.compile(
    r"mlx\d_|hca[-_ ]?\d|hfi1_\d|qib\d|bnxt_re|irdma|ionic_|rdma|roce|nic[-_ ]?\d|ib port|osfp ?\d+ ?p\d"
    r"|ib\d+$|ib[ops]\d|en[opsx]\d|eth\d+$|([0-9a-f]{4}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$",
    re.IGNORECASE,
)


def is_host_port(port: str) -> bool:
    """
    >>> [is_host_port(name) for name in ("mlx5_2", "HCA-3", "ibp11s0f0", "eth0", "1/23", "Eth1/2", "swp4")]
    [True, True, True, True, False, False, False]
    """
    return bool(_HOST_PORT.match(port))


def is_host_role(role: str | None) -> bool | None:
    """
    >>> [is_host_role(each) for each in ("Host", "GPU server", "Compute leaf switch", "Other")]
    [True, True, False, None]
    """
    words = set(re.findall(r"[a-z]+", normalize("NFKC", role or "").casefold()))
    if words & {"switch", "leaf", "spine", "core", "router", "tor"}:
        return False
    return True if words & {"host", "server", "compute", "gpu", "hca", "nic"} else None


@dataclass(frozen=True, slots=True)
class PlannedLink:
    link: Link
    """Its name is empty where the row gives none, and its budget is set only where the row overrides it."""
    stated: frozenset[str]
    """The fields that the row sets. An existing link keeps its others."""
    source: str
    """The file and worksheet, or the inventory, that it came from."""
    position: str
    """Where it is in its source, such as `row 7`."""
    since: datetime | None = None
    from_inventory: bool = False
    """From a system such as NetBox, which knows neither burn-in nor the end that baselines count from."""

    @property
    def place(self) -> str:
        return f"{self.source}: {self.position}"


@dataclass(frozen=True)
class Plan:
    rows: Sequence[PlannedLink]
    notes: Sequence[str] = ()
    shares_ports: bool = False
    """A repeated port is only a warning, since other tools' plans repeat one where devices have no names yet."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """Each cable's label, by the name that it went by while it had none."""


@dataclass(frozen=True, slots=True)
class DiscoveredEnd:
    end: End
    sockets: tuple[tuple[str, int], ...]
    """Each GUID and port number that it goes by. An XDR cable has a lane on each of four chips."""
    split_ready: bool | None = None
    """Whether the switch is in split-ready mode, or None if the file does not give its count of ports."""

    @property
    def is_named(self) -> bool:
        return self.end.device != self.sockets[0][0]


@dataclass(frozen=True, slots=True)
class DiscoveredCable:
    a: DiscoveredEnd
    b: DiscoveredEnd
    is_backplane: bool = False
    """It joins two boards of a director switch."""

    def turned(self) -> "DiscoveredCable":
        return DiscoveredCable(self.b, self.a, self.is_backplane)


@dataclass(frozen=True)
class Topology:
    cables: Sequence[DiscoveredCable]
    notes: Sequence[str] = ()
