"""Each lane over time, and the links to fix first."""

import csv
import io

import pytest
from msgspec.structs import replace

from detector.model.assessment import Assessment, Condition, State
from detector.model.links import End, Link, Side
from fiberdrift.pipeline.intake.embedded import handle_messages
from fiberdrift.services.fleet.lane_series import link_series
from fiberdrift.services.fleet.link_detail import get_link_record
from fiberdrift.views.fleet import describe_time_left
from fiberdrift.views.link.lanes import lane_rows
from ingest.wire.messages import CoolingChange
from tests.support.fabric import HOST, LEAF, LINK, Fabric, at, light, poll
from tests.support.site import Site
from tests.support.web import client_of

STEP_MINUTES = 6 * 60


def read(monitor, polls):
    monitor.clock.now = polls[-1].at
    assert not handle_messages(monitor, polls)


def test_the_band_follows_temperature_and_not_a_slow_fall(monitor):
    Fabric(monitor).map(LINK, fibers=())
    polls = []
    for step in range(72):
        module_c, lost_db = 45 + 5 * (step % 3), max(step - 32, 0) * 0.06
        rx = -1.01 - 0.02 * (module_c - 45)
        raw_ber = 10 ** (-10 + 1.5 * lost_db)
        polls.append(light(step * STEP_MINUTES, rx=(rx, rx - lost_db), tx=(), module_c=module_c, raw_ber=raw_ber))
    read(monitor, polls)
    client = client_of(monitor)

    steady, fading, ber = client.get("/api/v1/series", params={"link": "L1", "days": 2}).json()["lanes"]
    assert [each["is_worse"] for each in (steady, fading, ber)] == [False, True, True]
    assert len(steady["points"]) == 9
    for good, bad in zip(steady["points"], fading["points"], strict=True):
        assert (good["low"] + good["high"]) / 2 == pytest.approx(good["value"], abs=0.03)
        assert (bad["low"] + bad["high"]) / 2 == pytest.approx(good["value"], abs=0.1)
    assert ber["points"][-1]["low"] < 1e-10 < ber["points"][-1]["high"] < ber["points"][-1]["value"]
    rows = list(lane_rows(link_series(monitor, get_link_record(monitor, "L1")), everything=False))
    assert (rows[1][:3], rows[1][-1]) == (("A", "Lane 2 Rx", "-3.5 dBm"), "worse")
    assert float(rows[1][3].removesuffix(" dB")) == pytest.approx(-2.34, abs=0.1)


def test_a_swap_a_repair_and_a_cooling_change_are_marked(monitor):
    Fabric(monitor).map(replace(LINK, a=replace(LINK.a, rack="R1")), fibers=())
    old = [light(step * 60) for step in range(8)]
    read(monitor, [*old, light(8 * 60, rx=(-3, -3, -3, -40), serial="<b>M2")])
    client = client_of(monitor)
    assert not handle_messages(monitor, [CoolingChange(rack="R1", at=at(90), from_c=24, to_c=32)])
    client.post("/api/v1/repairs", json={"link": "L1", "action": "cleaned", "at": at(200).isoformat()})

    series = link_series(monitor, get_link_record(monitor, "L1"))
    assert [(each.kind, each.at) for each in series.marks] == [
        ("cooling", at(90)),
        ("repair", at(200)),
        ("swap", at(480)),
    ]
    assert series.serials == {Side.A: "<b>M2"}
    # The old module stays in the plot, and the new one is not held against its band.
    assert [(each.value, each.low) for each in series.lanes[0].points[-2:]] == [(-1, None), (-3, None)]
    page = client.get("/links/L1").text
    assert "module M1 became &lt;b&gt;M2" in page
    assert "<b>no light</b>" in page


def test_the_list_leaves_out_links_that_need_no_repair_and_keeps_names_as_text(monitor):
    Fabric(monitor).map(replace(LINK, name="=L1"), replace(LINK, name="L2", a=None, b=None), fibers=())
    read(monitor, [poll(minute, end, up=not minute) for minute in range(12) for end in (HOST, LEAF)])
    client = client_of(monitor)
    (row,) = csv.DictReader(io.StringIO(client.get("/api/v1/fix-first.csv").content.decode("utf-8-sig")))
    assert (row["rank"], row["link"], row["state"], row["time_left"]) == ("1", "'=L1", "down", "down now")
    assert row["reason"]
    page = client.get("/").text
    assert page.index("Fix these first") < page.index("down now") < page.index('class="tiles"')


def test_present_errors_come_before_a_forecast():
    fading = Assessment(state=State.WATCH, days_left=(4.5, 16.2))
    assert describe_time_left(fading) == "errors in 4 to 17 days"
    assert describe_time_left(replace(fading, conditions=(Condition.ERRORS,))) == "errors now"
    assert describe_time_left(replace(fading, days_left=None)) == ""


def test_a_link_that_only_its_modules_have_measured_claims_no_more_than_they_show(tmp_path):
    with Site(tmp_path) as site:
        monitor = site.monitor()
        Fabric(monitor).map(LINK, fibers=())
        sample = light(0, errors=None, drops=None, fec_bins=(10**12, 10**9, 10**6, 10**3, *[0] * 12))
        assert not handle_messages(monitor, [replace(sample, at=monitor.clock())])
        page, shown = client_of(monitor).get("/links/L1").text, site.run("link", "show", "L1").out
        series = site.run("link", "show", "L1", "--json").records[0]["series"]
    assert series["serials"] == {"A": "M1"}
    assert [each["value"] for each in series["lanes"][0]["points"]] == [-1]
    for text in (page, shown):
        assert "leaves 12 to spare. The bins point to a ratio of 1e-48" in text
    assert "no counters are read" in page
    assert shown.count("untested") == 1


def test_a_change_in_a_zone_is_marked_on_every_link_of_its_racks(monitor):
    def link(name, rack, zone):
        return Link(name=name, a=End(name, "mlx5_0", rack), b=End("leaf", name), cooling_zone=zone)

    Fabric(monitor).map(link("L1", "R1", None), link("L2", "R1", "Z1"), link("L3", "R2", "Z2"), fibers=())
    assert not handle_messages(monitor, [CoolingChange(zone="z1", at=at(-5))])
    marks = [link_series(monitor, get_link_record(monitor, name)).marks for name in ("L1", "L2", "L3")]
    assert list(map(len, marks)) == [1, 1, 0]
