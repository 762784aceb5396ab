"""One spelling for each of a port's many names."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from detector.model.links import End

_GUID = re.compile(r"0x[0-9a-f]{10,16}|[0-9a-f]{14,16}|[0-9a-f]{4}([:-][0-9a-f]{4}){3}|[0-9a-f]{2}([:-][0-9a-f]{2}){7}")
_DOMAIN = re.compile(r"(\.[a-z0-9_-]+)*\.[a-z]{2,}$")
_PCI = re.compile(r"(?:([0-9a-f]{4,8}):)?([0-9a-f]{2}:[0-9a-f]{2}\.[0-7])")
_NUMBER = re.compile(r"(?:port ?|p)?(\d{1,4})")
_CAGE = re.compile(r"(?:port ?|ib ?)?(\d{1,3})/(\d{1,3})(?:/(\d))?(?:/(\d))?|sw(\d{1,3})p(\d)")
_CUMULUS = re.compile(r"swp(\d{1,3})s(\d)")
_HOST_CAGE = re.compile(r"osfp[ _-]?(\d{1,2})[ _/-]?p(?:ort ?)?(\d)")
_ADAPTER = re.compile(r"(mlx\d_\w+|hca-\d+|hfi1_\d+|qib\d+)(?:[:/ ] ?(?:port ?|p)?(\d))?")
_HCA = re.compile(r"hca-([1-9]\d{0,2})(:\d)?")
_CHANNELS_OF_A_HALF = 4


def is_guid(name: str) -> bool:
    return bool(_GUID.fullmatch(name.strip().casefold()))


@lru_cache(maxsize=1 << 16)
def full_device(name: str) -> str:
    """
    >>> full_device(" GPU-041.Example.org. "), full_device("0x2C90300000001"), full_device("0002:c903:0000:0001")
    ('gpu-041.example.org', '0002c90300000001', '0002c90300000001')
    """
    text = " ".join(name.split()).casefold().rstrip(".")
    return re.sub(r"^0x|[:-]", "", text).zfill(16) if is_guid(text) else text


@lru_cache(maxsize=1 << 16)
def device_key(name: str) -> str:
    """A device's name without its domain. An address, or a name whose last part has digits, is kept whole.

    >>> device_key("GPU-041.hall2.example.org"), device_key("10.0.3.7"), device_key("r12.leaf3")
    ('gpu-041', '10.0.3.7', 'r12.leaf3')
    """
    full = full_device(name)
    return _DOMAIN.sub("", full) or full


def same_device(one: str, other: str) -> bool:
    """Whether two names are of one device. A short name stands for a full one, but two domains are two devices.

    >>> same_device("gpu-1", "GPU-1.east.example"), same_device("gpu-1.west.example", "gpu-1.east.example")
    (True, False)
    """
    if one == other:
        return True
    short, long = sorted((full_device(one), full_device(other)), key=len)
    return short == long or long.startswith(f"{short}.")


@lru_cache(maxsize=1 << 12)
def spelling(port: str) -> str:
    """A port's name in one standard form, without the case, padding and prefixes that do not change its meaning.

    >>> [spelling(name) for name in ("Port 07", "MLX5_2:1", "mlx4_0/2", "HCA_3", "3B:00.0", "IB1/23")]
    ['7', 'mlx5_2', 'mlx4_0:2', 'hca-3', '0000:3b:00.0', '1/23']
    """
    text = re.sub(r"^hca[ _]?(?=\d)", "hca-", " ".join(port.split()).casefold())
    if number := _NUMBER.fullmatch(text):
        return str(int(number[1]))
    if cage := _CAGE.fullmatch(text):
        return "/".join(str(int(part)) for part in cage.groups() if part)
    if cage := _HOST_CAGE.fullmatch(text):
        return f"osfp{int(cage[1])}p{cage[2]}"
    if adapter := _ADAPTER.fullmatch(text):
        return adapter[1] if adapter[2] in (None, "1") else f"{adapter[1]}:{adapter[2]}"
    if pci := _PCI.fullmatch(text):
        return f"{int(pci[1] or '0', 16):04x}:{pci[2]}"
    return full_device(text)


class Position(NamedTuple):
    """Where a port is on a switch's front panel."""

    port: int
    """Counted along the panel, so that a twin-port cage c holds ports 2c-1 and 2c."""
    leg: int = 1
    """Which part of a split port it is."""

    def __str__(self) -> str:
        return str(self.port) if self.leg == 1 else f"{self.port} leg {self.leg}"

    def label(self, *, twin_cages: bool) -> str:
        """
        >>> Position(23).label(twin_cages=True), Position(23, 2).label(twin_cages=False)
        ('1/12/1', '1/23/2')
        """
        place = f"1/{(self.port + 1) // 2}/{2 - self.port % 2}" if twin_cages else f"1/{self.port}"
        return place if self.leg == 1 else f"{place}/{self.leg}"

    @classmethod
    def of_number(cls, number: int, *, split_ready: bool) -> "Position":
        return cls((number + 1) // 2, 2 - number % 2) if split_ready else cls(number)

    def number(self, *, split_ready: bool) -> int:
        """The number that the fabric reports. The split-ready profile leaves one free after each port, split or not."""
        return 2 * (self.port - 1) + self.leg if split_ready else self.port


class SwitchLabels:
    """Reads a switch's labels in the light of its others, since `1/2/2` may start with a unit or with a cage."""

    def __init__(self, labels: Iterable[str], twin_cages: bool | None = None) -> None:
        spelled = [spelling(label) for label in labels]
        parts = [each for each in map(_parts, spelled) if each]
        pairs, triples = ([each for each in parts if len(each) == count] for count in (2, 3))
        # Only a switch with one port in each cage has a label such as 1/23.
        single = any(first == 1 and second > 2 for first, second in pairs) and all(each[0] == 1 for each in parts)
        shows_cages = any(each[0] != 1 or len(each) > 2 for each in parts) and not single
        self.twin_cages = shows_cages if twin_cages is None else twin_cages
        self._omits_unit = any(each[0] != 1 for each in parts) and all(each[1] <= 2 for each in triples)
        with_leg = 3 if self._omits_unit or not self.twin_cages else 4
        self.has_legs = any(len(each) >= with_leg for each in parts)
        breakouts = filter(None, map(_CUMULUS.fullmatch, spelled))
        self._finely_split = {int(each[1]) for each in breakouts if int(each[2]) > 1}

    def position(self, label: str) -> Position | None:
        """
        >>> [tuple(SwitchLabels([each]).position(each)) for each in ("1/23", "12/1", "sw12p1", "1/12/1", "1/12/1/2")]
        [(23, 1), (23, 1), (23, 1), (23, 1), (23, 2)]
        """
        text = spelling(label)
        if cumulus := _CUMULUS.fullmatch(text):
            # `swp7s1` is the second half of cage 7 only if the cage is split in two.
            cage = int(cumulus[1])
            is_half = self.twin_cages and cage not in self._finely_split
            return Position(2 * cage - 1 + int(cumulus[2])) if is_half else None
        parts = _parts(text)
        match (1, *parts) if len(parts) == 3 and self._omits_unit else parts:
            case (1, port) if port <= 2 or not self._omits_unit:
                return Position(port)
            case (1, port, 1 | 2 as leg) if not self.twin_cages:
                return Position(port, leg)
            case (cage, 1 | 2 as half) | (1, cage, 1 | 2 as half) if cage:
                return Position(2 * (cage - 1) + half)
            case (1, cage, 1 | 2 as half, 1 | 2 as leg) if cage:
                return Position(2 * (cage - 1) + half, leg)
        return None


def _parts(spelled: str) -> tuple[int, ...]:
    return tuple(map(int, spelled.split("/"))) if _CAGE.fullmatch(spelled) else ()


def leg_label(port: str, leg: int, of: int) -> str | None:
    """What a switch calls one leg of a port that is split. None where no convention says.

    >>> leg_label("swp7", 3, of=4), leg_label("1/12/1", 2, of=2), leg_label("1/12/1", 2, of=4)
    ('swp7s2', '1/12/1/2', None)
    """
    text = spelling(port)
    if _CUMULUS.fullmatch(f"{text}s{leg - 1}"):
        return f"{port}s{leg - 1}"
    return f"{text}/{leg}" if of == 2 and len(_parts(text)) in (2, 3) and "/" in port else None


def adapter_name(port: str) -> str:
    """The driver's name for an adapter: `HCA-3` is `mlx5_2` on most hosts. Any other name only gets its `spelling`."""
    hca = _HCA.fullmatch(text := spelling(port))
    return f"mlx5_{int(hca[1]) - 1}{hca[2] or ''}" if hca else text


@lru_cache(maxsize=1 << 12)
def usual_name(port: str) -> str:
    """What the port is most often called: a switch port by its number, an adapter by its driver's name.

    This knows nothing of the device, so it serves to find what a user typed, and not to match counters.

    >>> [usual_name(name) for name in ("HCA-3", "1/23", "12/1", "1/12/2", "sw12p1", "1/2/1/2", "Ethernet2/1")]
    ['mlx5_2', '23', '23', '24', '23', '3 leg 2', 'ethernet2/1']
    """
    position = SwitchLabels([port]).position(port)
    return str(position) if position else adapter_name(port)


@lru_cache(maxsize=1 << 12)
def may_be_port(reported: str, planned: str) -> bool:
    """Whether two names may be of one port, on an unknown device. Like names must agree, and a number is a switch's.

    >>> [may_be_port(name, "mlx5_2") for name in ("HCA-3", "mlx5_3", "ib0", "23", "1")], may_be_port("ib0", "1/23")
    ([True, False, True, False, True], False)
    """
    own, other = usual_name(reported), usual_name(planned)
    if re.sub(r"\d+", "", own) == re.sub(r"\d+", "", other):
        return own == other
    # An adapter that is known by its GUID has port 1.
    return not other[:1].isdigit() and (own == "1" or not own[:1].isdigit())


@lru_cache(maxsize=1 << 12)
def may_be_renumbered(one: str, other: str) -> bool:
    """Whether they may be one port on a split-ready switch, or on a host that counts its adapters in another order.

    >>> may_be_renumbered("3", "1/2"), may_be_renumbered("3", "2/1"), may_be_renumbered("HCA-3", "mlx5_10")
    (True, False, True)
    """
    low, high = sorted((spelling(one), spelling(other)), key=lambda name: (not name.isdecimal(), name))
    if low.isdecimal():
        position = SwitchLabels([high]).position(high)
        return position is not None and position.number(split_ready=True) == int(low)
    return low.startswith("hca-") and high.startswith("mlx")


def port_key(device: str, port: str) -> tuple[str, str]:
    """A key that is equal for the usual names of one port.

    >>> port_key("GPU-041.example.org", "HCA-3") == port_key("gpu-041", "mlx5_2")
    True
    """
    return device_key(device), usual_name(port)


def is_host_cage(port: str) -> bool:
    return bool(_HOST_CAGE.fullmatch(spelling(port)))


def end_key(end: End) -> tuple[str, str]:
    """As `port_key`, but equal for both names that the device's model gives the port."""
    by_alias = end.alias and (end.port.isdigit() or is_host_cage(end.port))
    return port_key(end.device, end.alias if end.alias and by_alias else end.port)


@lru_cache(maxsize=256)
def cages_of(*labels: str) -> Mapping[str, int]:
    """Of one device's labels, those that name a part of a cage, each with the cage's number.

    >>> cages_of("OSFP4P2", "swp7s1", "mlx5_0"), cages_of("1/2", "3/1"), cages_of("1/2", "1/3")
    ({'OSFP4P2': 4, 'swp7s1': 7}, {'1/2': 1, '3/1': 3}, {})
    """
    switch, cages = SwitchLabels(labels), {}
    # A modular switch's 2/1, 2/2 and 2/3 are ports on one card.
    has_cages = switch.twin_cages and all(switch.position(each) for each in labels if _parts(spelling(each)))
    for label in labels:
        if named := _HOST_CAGE.fullmatch(spelling(label)) or _CUMULUS.fullmatch(spelling(label)):
            cages[label] = int(named[1])
        elif has_cages and (position := switch.position(label)):
            cages[label] = (position.port + 1) // 2
    return cages


def first_channel(end: End, lane_count: int | None) -> int | None:
    """Where the port's lanes start among its module's eight channels, from 0. None where its label does not say.

    >>> [first_channel(End("any", port), 2) for port in ("OSFP4P2", "swp7s1", "1/7/2/2", "eth0")]
    [4, 2, 6, None]
    """
    for label in (spelling(name) for name in (end.port, end.alias) if name):
        if host := _HOST_CAGE.fullmatch(label):
            return _CHANNELS_OF_A_HALF * (int(host[2]) - 1) if int(host[2]) else None
        if not lane_count:
            # The port may be the whole of an eight-lane module.
            continue
        if cumulus := _CUMULUS.fullmatch(label):
            return int(cumulus[2]) * lane_count
        if _parts(label)[-1:] in ((1,), (2,)) and (position := SwitchLabels([label], True).position(label)):
            return _CHANNELS_OF_A_HALF * ((position.port - 1) % 2) + _CHANNELS_OF_A_HALF // 2 * (position.leg - 1)
    return None
