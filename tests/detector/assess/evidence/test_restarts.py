"""A restart is excused for its 20 minutes and no longer, and trouble that is over stays on record."""

import pytest

from detector.model.actions import ActionKind
from detector.model.assessment import Condition, Episode
from detector.model.links import End, Link, Medium
from detector.model.samples import Counter, PortSample
from fiberdrift.pipeline.intake.embedded import handle_messages
from ingest.wire.messages import PortPoll
from tests.support.fabric import LEAF, LINK, Fabric, at, log, poll

HOSTS, LEAVES = [f"gpu-{n}" for n in range(4)], [f"leaf-{n}" for n in range(4)]


class Rails:
    """Each host has a link to each leaf."""

    def __init__(self, monitor, polled=HOSTS + LEAVES, trunk=None):
        self.fabric, self.polled = Fabric(monitor), polled
        self.links = [
            Link(
                name=f"{host}-{leaf}",
                a=End(host, f"mlx5_{rail}", is_host=True),
                b=End(leaf, str(port)),
                medium=Medium.AOC,
                trunk=trunk,
            )
            for port, host in enumerate(HOSTS, 1)
            for rail, leaf in enumerate(LEAVES)
        ]
        self.fabric.map(*self.links, fibers=())
        self.drops = {end: 0 for link in self.links for end in (link.a, link.b)}
        self.down = set()
        self.run(0)

    def run(self, *minutes, off=(), dark=()):
        """Devices that are `off` send nothing and lose their counts. Those that are `dark` report their links down."""
        for minute in minutes:
            samples = {device: [] for device in self.polled if device not in off}
            for link in self.links:
                is_up = not {link.a.device, link.b.device} & {*off, *dark}
                for end in (link.a, link.b):
                    self.drops[end] += not is_up and link.name not in self.down
                    self.drops[end] *= end.device not in off
                    counters = {Counter.SYMBOL_ERRORS: 0, Counter.LINK_DOWNED: self.drops[end]}
                    samples.get(end.device, []).append(PortSample(port=end.port, up=is_up, counters=counters))
                (self.down.discard if is_up else self.down.add)(link.name)
            self.fabric.monitor.clock.now = at(minute)
            polls = [PortPoll(device=d, source="sysfs", at=at(minute), ports=tuple(p)) for d, p in samples.items()]
            assert handle_messages(self.fabric.monitor, polls) == []
        return self

    def troubled(self):
        found = {link.name: self.fabric.assessment(name=link.name) for link in self.links}
        return {name: each for name, each in found.items() if each.past_trouble or each.state in ("down", "degraded")}


@pytest.mark.parametrize(
    ("polled", "device", "cause"),
    [
        (HOSTS + LEAVES, "leaf-0", "not_optical"),
        (HOSTS + LEAVES, "gpu-0", "not_optical"),
        (HOSTS, "leaf-0", "undetermined"),
        (LEAVES, "gpu-0", "undetermined"),
    ],
)
@pytest.mark.parametrize("trunk", [None, "T1"])
def test_a_device_that_stays_away_takes_its_links_down(monitor, polled, device, cause, trunk):
    rails = Rails(monitor, polled, trunk)
    assert not rails.run(1, 4, 20, off=[device]).troubled()
    found = rails.run(22, off=[device]).troubled().values()
    assert [(each.cause, each.silent_devices, each.since) for each in found] == [(cause, (device,), at(1))] * 4
    check = ActionKind.CHECK_DEVICES if cause == "not_optical" else ActionKind.CHECK_DEVICES_AND_CABLING
    assert all(Condition.PORT_DOWN in each.conditions and each.action.kind is check for each in found)


@pytest.mark.parametrize("last_back", [HOSTS[:2], LEAVES[:1]])
def test_hosts_and_a_leaf_may_reboot_together(monitor, last_back):
    rails = Rails(monitor)
    assert not rails.run(1, 4, off=[*HOSTS[:2], LEAVES[0]]).troubled()
    assert not rails.run(6, 9, 12, off=last_back).troubled()
    assert not rails.run(13, 30).troubled()


@pytest.mark.parametrize("polled", [HOSTS, HOSTS + LEAVES])
def test_a_host_may_see_its_ports_go_down_as_it_reboots(monitor, polled):
    rails = Rails(monitor, polled).run(1, dark=["gpu-0"])
    assert not rails.run(2, 5, 9, off=["gpu-0"]).troubled()
    assert not rails.run(10, 13, dark=["gpu-0"]).troubled()
    assert not rails.run(14).troubled()


def test_a_host_may_count_the_drop_of_a_leaf_that_went_just_before_it(monitor):
    rails = Rails(monitor).run(1, off=["leaf-0"]).run(2, 5, off=["leaf-0", "gpu-0"]).run(6, 9, off=["gpu-0"])
    assert not rails.run(10, 13, dark=["gpu-0"]).troubled()


def test_a_host_that_goes_on_without_its_links_is_not_rebooting(monitor):
    found = Rails(monitor).run(1, 2, 3, dark=["gpu-0"]).troubled()
    assert [(each.conditions, each.silent_devices) for each in found.values()] == [((Condition.PORT_DOWN,), ())] * 4


def test_past_reboots_do_not_become_past_trouble(monitor):
    rails = Rails(monitor)
    for start in (10, 50, 90):
        rails.run(start - 1).run(start, dark=["gpu-0"]).run(start + 2, off=["gpu-0"]).run(start + 6)
    assert not rails.run(110, 240, 250).troubled()


def test_links_that_were_never_up_stay_quiet_when_their_host_shuts_down(monitor):
    fabric = Fabric(monitor).map(LINK).send(log(0, "shutdown"), *(poll(m, LEAF, up=False) for m in (1, 25)))
    assert Condition.PORT_DOWN not in fabric.assessment().conditions


@pytest.mark.parametrize(
    ("counter", "counts", "episode"),
    [
        ("errors", (5000, 15000), Episode(Condition.ERRORS, at(5), at(10), errors=15000)),
        ("drops", (1, 2), Episode(Condition.FLAPPING, at(5), at(10), drops=2)),
        ("errors", (1, 2), None),
        ("drops", (1, 1), None),
    ],
)
def test_a_backlog_leaves_its_trouble_on_record(monitor, counter, counts, episode):
    fabric = Fabric(monitor).map(LINK)
    monitor.clock.now = at(140)
    handle_messages(
        monitor,
        [poll(0), poll(5, **{counter: counts[0]}), *(poll(m, **{counter: counts[1]}) for m in range(10, 141, 5))],
    )
    result = fabric.assessment()
    assert (result.state, result.past_trouble) == ("healthy", (episode,) if episode else ())
    assert fabric.send(poll(8 * 24 * 60, **{counter: counts[1]})).assessment().past_trouble == ()


def test_trouble_that_goes_on_is_not_past(monitor):
    result = Fabric(monitor).map(LINK).send(*(poll(m, errors=m * 10) for m in range(0, 300, 20))).assessment()
    assert (result.conditions, result.past_trouble) == ((Condition.ERRORS,), ())
