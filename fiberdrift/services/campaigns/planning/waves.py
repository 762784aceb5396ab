"""Divides the work into waves, so that each rack is visited once and no switch loses too many links at a time.

The plan is made anew at each reading, as links go down and hosts are drained.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from enum import StrEnum
from typing import NamedTuple

from alerts.render.campaigns import ENDS_UNKNOWN, HOSTS_UNKNOWN, describe_collateral, describe_shortage
from baseline_store.campaigns.links import LiveLink, down_link_ids, live_links
from baseline_store.campaigns.rows import drained, last_wave, rows_of, unplugged_by_others
from baseline_store.plant.links import links_by_id, name_key
from baseline_store.samples.twins import twins_of
from detector.model.campaigns import Campaign, CampaignState, RowState
from detector.model.grouping import grouped
from detector.model.twins import hosts_of_twins
from fiberdrift.runtime.batch import Batch
from fiberdrift.services.campaigns.planning.selection import RequiredTraces, hosts_of, risks_of

_ROUNDING = 1e-9
_MOST_LINKS_OF_A_HOST = 16


class WorkStatus(StrEnum):
    RUNNING = "running"
    """The link is in the wave whose maintenance window is open."""
    READY = "ready"
    NEEDS_DRAIN = "needs_drain"
    HELD = "held"
    """The link must wait, since its switch can spare no more links."""
    NOT_DONE = "not_done"
    """The campaign was cancelled."""
    DONE = "done"
    SKIPPED = "skipped"
    LEFT_OUT = "left_out"


TO_DO_NOW = (WorkStatus.RUNNING, WorkStatus.READY)


class WaveTask(NamedTuple):
    link_id: int
    rack: str
    host: str | None
    minutes: float
    risk: float


class LinkPool(NamedTuple):
    """Links of one switch that can carry each other's traffic."""

    switch: str
    upward: bool
    """True for the switch's uplinks. False for all its links to other switches, which is what limits a spine."""


class Uplinks:
    """Counts how many more of each switch's links may be unplugged."""

    def __init__(
        self,
        cables: Collection[LiveLink],
        out: Collection[int],
        share: float,
        twins: Mapping[int, Collection[int]] | None = None,
        unplugged_by: Mapping[int, int] | None = None,
    ) -> None:
        """`cables` is the whole live fabric, copper too, and `out` the links that are down or unplugged.

        `twins` gives the links that go down with each link, since they share a module. `unplugged_by` gives the
        campaign for each link that another campaign's wave has out.
        """
        self._twins = twins or {}
        between = [cable for cable in cables if len(cable.switches) == 2]
        leaves = {cable.switches[0] for cable in cables if len(cable.switches) == 1}
        tiers = _tiers(between, leaves)
        pools = {cable.link_id: _pools(cable, tiers) for cable in between}
        self._sizes = Counter(pool for each in pools.values() for pool in each)
        self._out = Counter(pool for link_id in out for pool in pools.get(link_id, ()))
        self._campaigns = grouped((pool, by) for id_, by in (unplugged_by or {}).items() for pool in pools.get(id_, ()))
        self._pools = {link_id: each for link_id, each in pools.items() if link_id not in out}
        self._share, self._knows_hosts = share, bool(leaves)

    def with_twins(self, link_ids: Iterable[int]) -> set[int]:
        return {each for link_id in link_ids for each in (link_id, *self._twins.get(link_id, ()))}

    def losses(self, link_ids: Iterable[int]) -> Counter[LinkPool]:
        """What each pool loses if these links are unplugged. A link that is already out costs nothing."""
        return Counter(pool for link_id in link_ids for pool in self._pools.get(link_id, ()))

    def room(self, pool: LinkPool) -> int:
        return max(1, int(self._sizes[pool] * self._share + _ROUNDING)) - self._out[pool]

    def obstacle(self, link_id: int) -> str | None:
        """Why the link cannot be unplugged in any wave, as things stand."""
        for pool, lost in self.losses(self.with_twins([link_id])).items():
            # A module's links cannot be parted, so one module may go while the whole pool is up.
            if self._out[pool] and self.room(pool) < lost:
                return describe_shortage(*pool, self._out[pool], self._sizes[pool], set(self._campaigns[pool]))
        return None

    def may_be_a_host(self, link_id: int) -> bool:
        """Whether an end has few enough links to be a host, in a cable map that marks none and so cannot say."""
        sizes = (self._sizes[pool] for pool in self.losses([link_id]) if not pool.upward)
        return not self._knows_hosts and any(size <= _MOST_LINKS_OF_A_HOST for size in sizes)

    def cut_off(self, link_id: int) -> str | None:
        """The switch that has no uplink but this one and its twins."""
        losses = self.losses(self.with_twins([link_id]))
        return next((pool.switch for pool, lost in losses.items() if pool.upward and self._sizes[pool] == lost), None)


class WorkPlan:
    """Gives each link of a campaign a status and a wave. Links are known by their ids."""

    def __init__(self, batch: Batch, campaign: Campaign) -> None:
        connection, settings = batch.connection, batch.settings.campaigns
        self.rows = {row.link_id: row for row in rows_of(connection, campaign.id)}
        self.links = links_by_id(connection, self.rows)
        self.twins = twins_of(connection, self.links.values())
        self.risks = risks_of(batch, self.rows.values())
        self.required = RequiredTraces(connection, list(self.links.values()), campaign.scope)
        self.drained = drained(connection, campaign.id, batch.now)
        by_name = sorted(self.links, key=lambda link_id: self.links[link_id].name)
        last = last_wave(connection, campaign.id)
        in_last = [link_id for link_id in by_name if last and self.rows[link_id].wave == last.number]
        running = set(in_last if last and last.ends_at > batch.now else ())
        self._uplinks = self._count_uplinks(batch, campaign, running)
        by_status = grouped((self._status(campaign, id_, running), self._task(id_)) for id_ in by_name)
        # The next wave starts in the last wave's first rack that has work left, where the technician still is.
        racks_left = {task.rack for task in by_status[WorkStatus.READY]}
        last_racks = (units[0][0].rack for units in group_by_rack(map(self._task, in_last)))
        first_rack = next((rack for rack in last_racks if rack in racks_left), None)
        self.next_wave = last.number + 1 if last else 1
        waves = pack_waves(group_by_rack(by_status[WorkStatus.READY], first_rack), self._uplinks, settings.wave_minutes)
        self.waves: dict[int, int | None] = {
            task.link_id: number for number, wave in enumerate(waves, self.next_wave) for task in wave
        }
        self.by_status = {
            status: list(self.waves)
            if status is WorkStatus.READY
            else [task.link_id for rack in group_by_rack(by_status[status]) for unit in rack for task in unit]
            for status in WorkStatus
        }
        """The links of each status, in the order of the work."""
        for status in (WorkStatus.RUNNING, WorkStatus.DONE):
            self.waves |= {link_id: self.rows[link_id].wave for link_id in self.by_status[status]}

    def hosts_taken_down(self, link_id: int) -> list[str]:
        """The hosts that lose a link, as the cable map spells them: its own, and those of links on its modules."""
        link = self.links[link_id]
        return [*(end.device for end in link.ends if end.is_host), *hosts_of_twins(self.twins[link_id])]

    def hosts_to_drain(self) -> tuple[str, ...]:
        hosts = (host for each in self.by_status[WorkStatus.NEEDS_DRAIN] for host in self.hosts_taken_down(each))
        return tuple(host for host in dict.fromkeys(hosts) if name_key(host) not in self.drained)

    def held_because(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.caution(each, WorkStatus.HELD) for each in self.by_status[WorkStatus.HELD]))

    def caution(self, link_id: int, status: WorkStatus) -> str:
        if status is WorkStatus.HELD:
            return self._uplinks.obstacle(link_id) or ""
        if status not in TO_DO_NOW:
            return ""
        if not (self.links[link_id].a and self.links[link_id].b):
            return ENDS_UNKNOWN
        if self._uplinks.may_be_a_host(link_id):
            return HOSTS_UNKNOWN
        twins = dict.fromkeys(twin.name for twin in self.twins[link_id])
        return describe_collateral(twins, self._uplinks.cut_off(link_id))

    def _count_uplinks(self, batch: Batch, campaign: Campaign, running: set[int]) -> Uplinks:
        connection = batch.connection
        twin_ids = {link_id: [twin.link_id for twin in twins] for link_id, twins in self.twins.items()}
        # The next wave follows the running one, whose links are down on purpose and will be back by then.
        on_purpose = running.union(*(twin_ids.get(link_id, ()) for link_id in running))
        elsewhere = unplugged_by_others(connection, campaign.id, batch.now)
        their_twins = twins_of(connection, links_by_id(connection, elsewhere).values())
        elsewhere |= {twin.link_id: elsewhere[link_id] for link_id, twins in their_twins.items() for twin in twins}
        out = (down_link_ids(connection) - on_purpose) | elsewhere.keys()
        return Uplinks(live_links(connection), out, batch.settings.campaigns.uplink_share, twin_ids, elsewhere)

    def _status(self, campaign: Campaign, link_id: int, running: set[int]) -> WorkStatus:
        if (state := self.rows[link_id].state) is not RowState.TODO:
            return WorkStatus(state.value)
        if campaign.state is not CampaignState.OPEN:
            return WorkStatus.NOT_DONE
        if link_id in running:
            return WorkStatus.RUNNING
        if not self.drained.issuperset(map(name_key, self.hosts_taken_down(link_id))):
            return WorkStatus.NEEDS_DRAIN
        return WorkStatus.HELD if self._uplinks.obstacle(link_id) else WorkStatus.READY

    def _task(self, link_id: int) -> WaveTask:
        link = self.links[link_id]
        end, host = link.end(self.required.side(link)), next(iter(hosts_of(link)), None)
        rack = name_key(end.rack or end.device) if end else ""
        return WaveTask(link_id, rack, host, self.rows[link_id].minutes, self.risks[link_id].score)


def group_by_rack(tasks: Iterable[WaveTask], first_rack: str | None = None) -> list[list[list[WaveTask]]]:
    """Groups the tasks by rack and then by unit, riskiest first. A unit is a whole host, or one other link.

    `first_rack` comes first because the technician is already there.
    """
    units = grouped((task.host or task.link_id, task) for task in sorted(tasks, key=lambda task: -task.risk))
    racks = grouped((unit[0].rack, unit) for unit in units.values())
    return [racks[rack] for rack in sorted(racks, key=lambda rack: rack != first_rack)]


def pack_waves(racks: Iterable[list[list[WaveTask]]], uplinks: Uplinks, most_minutes: float) -> list[list[WaveTask]]:
    """Fills waves rack by rack, and a rack may share its last wave with the next. Pass no link that is held."""
    waves: list[list[WaveTask]] = []
    minutes: defaultdict[int, float] = defaultdict(float)
    taken: Counter[tuple[LinkPool, int]] = Counter()
    down: defaultdict[int, set[int]] = defaultdict(set)
    # Remembering the first wave that has room keeps the search from starting at wave 0 for every unit.
    first_with_room: Counter[LinkPool] = Counter()
    for rack in racks:
        first_with_time = max(0, len(waves) - 1)
        for unit in rack:
            unplugged = uplinks.with_twins(task.link_id for task in unit)
            pools = uplinks.losses(unplugged)
            needed = sum(task.minutes for task in unit)
            while minutes[first_with_time] and minutes[first_with_time] + needed > most_minutes:
                first_with_time += 1
            number = max((first_with_time, *(first_with_room[pool] for pool in pools)))
            if pools and number > first_with_time and unplugged <= down[number - 1]:
                # A link on the same module has just filled the wave before, and takes this one down in any case.
                number -= 1
            while (minutes[number] and minutes[number] + needed > most_minutes) or any(
                taken[pool, number] and taken[pool, number] + lost > uplinks.room(pool)
                for pool, lost in uplinks.losses(unplugged - down[number]).items()
            ):
                number += 1
            if number == len(waves):
                waves.append([])
            waves[number] += unit
            minutes[number] += needed
            losses = uplinks.losses(unplugged - down[number])
            down[number] |= unplugged
            for pool, lost in losses.items():
                taken[pool, number] += lost
                if taken[pool, number] >= uplinks.room(pool):
                    first_with_room[pool] = number + 1
    return waves


def _tiers(between: Iterable[LiveLink], leaves: set[str]) -> dict[str, int]:
    """Each switch's hops from the nearest one with hosts."""
    neighbours = grouped((cable.switches[near], cable.switches[1 - near]) for cable in between for near in (0, 1))
    tiers: dict[str, int] = {}
    tier, front = 0, leaves
    while front:
        tiers |= dict.fromkeys(front, tier)
        tier, front = tier + 1, {far for near in front for far in neighbours[near] if far not in tiers}
    return tiers


def _pools(cable: LiveLink, tiers: dict[str, int]) -> tuple[LinkPool, ...]:
    """The pools that a link is in. Between switches of the same tier, or of unknown tiers, it is an uplink of both."""
    lowest = min(tiers.get(switch, 0) for switch in cable.switches)
    upward = (LinkPool(switch, True) for switch in cable.switches if tiers.get(switch, 0) == lowest)
    return tuple(dict.fromkeys((*upward, *(LinkPool(switch, False) for switch in cable.switches))))
