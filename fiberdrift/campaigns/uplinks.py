"""How many more of each switch's links may be unplugged."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from baseline_store.campaign_links import Cable

_ROUNDING = 1e-9
_MOST_LINKS_OF_A_HOST = 16


class Pool(NamedTuple):
    """Links that stand in for each other."""

    switch: str
    upward: bool
    """Its uplinks. Otherwise all its links to switches, which is what limits a spine."""


class Uplinks:
    def __init__(self, cables: Iterable[Cable], out: Collection[int], share: float) -> None:
        """`cables` is the whole live fabric, copper too, and `out` the links that are down or unplugged."""
        between: list[Cable] = []
        leaves: set[str] = set()
        for cable in cables:
            if len(cable.switches) == 2:
                between.append(cable)
            else:
                leaves.update(cable.switches)
        tiers = _tiers(between, leaves)
        pools = {cable.link_id: _pools(cable, tiers) for cable in between}
        self._sizes = Counter(pool for each in pools.values() for pool in each)
        self._out = Counter(pool for link_id in out for pool in pools.get(link_id, ()))
        self._pools = {link_id: each for link_id, each in pools.items() if link_id not in out}
        self._share, self._knows_hosts = share, bool(leaves)

    def pools_of(self, link_id: int) -> tuple[Pool, ...]:
        """What unplugging the link draws on. One that is out already costs nothing."""
        return self._pools.get(link_id, ())

    def room(self, pool: Pool) -> int:
        return max(1, int(self._sizes[pool] * self._share + _ROUNDING)) - self._out[pool]

    def obstacle(self, link_id: int) -> str | None:
        """Why the link cannot be unplugged in any wave, as things stand."""
        for pool in self.pools_of(link_id):
            if self.room(pool) <= 0:
                kind = "uplinks" if pool.upward else "switch links"
                return f"{pool.switch} has {self._out[pool]} of its {self._sizes[pool]} {kind} out already"
        return None

    def may_be_a_host(self, link_id: int) -> bool:
        """A host whose ports are plain numbers passes for a switch. Only its having few links gives it away."""
        sizes = (self._sizes[pool] for pool in self.pools_of(link_id) if not pool.upward)
        return not self._knows_hosts and any(size <= _MOST_LINKS_OF_A_HOST for size in sizes)

    def cut_off(self, link_id: int) -> str | None:
        """The switch whose only uplink this is."""
        return next((pool.switch for pool in self.pools_of(link_id) if pool.upward and self._sizes[pool] == 1), None)


def _tiers(between: Iterable[Cable], leaves: set[str]) -> dict[str, int]:
    """Each switch's hops from the nearest one with hosts."""
    neighbours: defaultdict[str, set[str]] = defaultdict(set)
    for cable in between:
        one, other = cable.switches
        neighbours[one].add(other)
        neighbours[other].add(one)
    tiers: dict[str, int] = {}
    tier, front = 0, leaves
    while front:
        tiers |= dict.fromkeys(front, tier)
        tier, front = tier + 1, {far for near in front for far in neighbours[near] if far not in tiers}
    return tiers


def _pools(cable: Cable, tiers: dict[str, int]) -> tuple[Pool, ...]:
    """Between switches of one tier, or of unknown ones, a link counts as an uplink of both."""
    lowest = min(tiers.get(switch, 0) for switch in cable.switches)
    upward = (Pool(switch, True) for switch in cable.switches if tiers.get(switch, 0) == lowest)
    return tuple(dict.fromkeys((*upward, *(Pool(switch, False) for switch in cable.switches))))
