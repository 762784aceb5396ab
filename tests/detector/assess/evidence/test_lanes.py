"""Which fibers carry which lane, and which of a module's channels are a port's own."""

import pytest
from msgspec.structs import replace

from detector.assess.evidence.lanes import feeding_fibers, lanes_fed_by, optical_lanes
from detector.model.fabric_settings import FabricSettings
from detector.model.links import End, Link, Side
from fiberdrift.services.plant.link_fields import Applications
from ingest.formats.limits import load_limits
from tests.support.fabric import LINK, Fabric, light, poll

DEFAULTS = FabricSettings()


def link_of(application):
    return Applications(load_limits()).complete(Link(name="L1", application=application), None)


@pytest.mark.parametrize(
    ("application", "host_lanes", "of", "fibers"),
    [
        ("400GBASE-DR4", [3, 4], 8, (11,)),
        ("400GBASE-DR4", [8], 8, (9,)),
        ("400GBASE-DR4", [3], 4, (10,)),
        ("400GBASE-SR8", [3], 8, (14,)),
        ("NDR200-SR2", [2], 2, (11,)),
        ("400GBASE-FR4", [1], 8, (2,)),
        ("400GBASE-SR4.2", [1], 8, (1, 2, 3, 4, 9, 10, 11, 12)),
        (None, [3], 8, (12, 11, 10, 9)),
    ],
)
def test_errors_on_host_lanes_lead_to_their_fibers(application, host_lanes, of, fibers):
    link = link_of(application)
    assert feeding_fibers(link, Side.A, DEFAULTS, optical_lanes(link, DEFAULTS, host_lanes, of)) == fibers


def test_an_applications_own_map_comes_before_the_setting():
    two_wavelengths = Link(name="L1", lit_fibers=(1, 2, 11, 12), lane_map="1,1,2,2/11,11,12,12")
    settings = FabricSettings(lane_maps=("1,2/12,11",))
    assert feeding_fibers(two_wavelengths, Side.A, settings, [1, 2]) == (11,)
    assert lanes_fed_by(two_wavelengths, 12, settings) == (Side.A, (3, 4))
    assert lanes_fed_by(link_of("400GBASE-SR4.2"), 12, settings) is None


@pytest.mark.parametrize(
    ("port", "application", "channel", "lanes"),
    [
        ("swp7s0", "400GBASE-DR4", 6, None),
        ("swp7s1", "400GBASE-DR4", 6, (2,)),
        ("swp7s1", "400GBASE-FR4", 6, (2,)),
        ("swp7s1", "400GBASE-DR4", 2, None),
        ("swp7s1", "100GBASE-DR", 2, (1,)),
        ("swp7s2", "NDR200-DR2", 6, (2,)),
        ("7/2", "400GBASE-DR4", 6, (2,)),
        ("OSFP1P1", None, 6, None),
        ("7/1", "800GBASE-DR8", 6, (6,)),
        ("7/1", None, 6, (6,)),
    ],
)
def test_a_port_answers_for_its_own_channels_of_a_module(monitor, port, application, channel, lanes):
    end = ("leaf-08", port)
    fabric = Fabric(monitor).map(replace(LINK, b=End(*end), application=application, lit_fibers=()), fibers=())
    dimmed = tuple(-4.2 if each == channel else -1.1 for each in range(1, 9))
    fabric.send(light(0, end, rx=(-1.1,) * 8), light(5, end, rx=dimmed))
    assert [reason.lanes for reason in fabric.assessment().reasons[:1]] == ([lanes] if lanes else [])


@pytest.mark.parametrize("at_first", [-1.1, -40])
@pytest.mark.parametrize(("own_dbm", "lanes"), [(-1.1, []), (-4.2, [(2,)])])
def test_a_netdev_that_is_up_does_not_answer_for_its_dark_neighbour(monitor, at_first, own_dbm, lanes):
    end = ("gpu-041", "eth3")
    fabric = Fabric(monitor).map(replace(LINK, a=End(*end), application="400GBASE-DR4"), fibers=())
    fabric.send(poll(0, end), light(0, end, rx=(at_first,) * 4 + (-1.1,) * 4, tx=(1,) * 8, up=None))
    fabric.send(poll(5, end), light(5, end, rx=(-40,) * 4 + (-1.1, own_dbm, -1.1, -1.1), tx=(1,) * 8, up=None))
    assessment = fabric.assessment()
    assert [reason.lanes for reason in assessment.reasons[:1]] == lanes
    assert (assessment.state == "healthy") == (not lanes)
