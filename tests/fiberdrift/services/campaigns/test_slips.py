"""Repeats, typing errors and stale pages lose no work."""

import re
from datetime import timedelta

import pytest
from msgspec.structs import replace

from detector.model.campaigns import CampaignScope
from detector.model.links import End, Link, Stage
from fiberdrift.services.campaigns.reporting.report import closing_report
from fiberdrift.services.campaigns.reporting.summaries import list_campaigns
from fiberdrift.services.campaigns.running.actions import start_campaign
from fiberdrift.simulate import dirty_connector
from tests.support.hall import PANEL_M, ROUTE, Hall, hall_links
from tests.support.web import client_of


@pytest.fixture
def hall(monitor):
    return Hall(monitor, hall_links(racks=3))


@pytest.fixture
def client(hall):
    return client_of(hall.monitor)


def submit(client, path, **form):
    """Returns the page that a browser would show next."""
    answer = client.post(path, data=form, follow_redirects=True)
    assert answer.status_code == 200, answer.text
    return answer.text


def announce(client, name="R1", at="2h ago", **more):
    return submit(client, "/cooling", kind="rack", name=name, at=at, **more)


def form_on(page, action):
    """The hidden fields of the page's first form with that action."""
    fields = re.search(f'action="{action}"(.*?)</form>', page, re.DOTALL)[1]
    return dict(re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', fields))


@pytest.mark.parametrize("opened", [False, True])
@pytest.mark.parametrize("at", ["2h ago", "now"])
def test_announcing_again_changes_nothing(hall, client, at, opened):
    announce(client, at=at, from_c=18, to_c=27)
    if opened:
        submit(client, "/campaigns/1/open")
    before = list_campaigns(hall.monitor)
    hall.clock.advance(minutes=20)
    assert "Cooling change in rack R1" in announce(client, at=at, from_c=18, to_c=27)
    assert list_campaigns(hall.monitor) == before


@pytest.mark.parametrize("minutes_later", [1, 90])
@pytest.mark.parametrize("again", [{"rack": "R1"}, {"rack": "R1, R2"}, {"zone": "Z1"}])
def test_no_announcement_undoes_work(hall, client, again, minutes_later):
    hall.baseline("u1-1", "u1-2")
    announce(client)
    submit(client, "/campaigns/1/open")
    hall.clock.advance(minutes=1)
    hall.trace("u1-1", dirty_connector(ROUTE, PANEL_M, 0.8))
    hall.trace("u1-2")
    hall.clock.advance(minutes=minutes_later)
    hall.cooling(hours_ago=2, **again)
    for hours in (0, 25):
        hall.wait(hours=hours)
        report = closing_report(hall.monitor, 1)
        assert (report.campaign.state, report.campaign.progress.done) == ("open", 2)
        assert [each.link for each in report.rework] == ["u1-1"]
    cooling = [each for each in list_campaigns(hall.monitor) if each.origin == "cooling"]
    assert ["u2-1" in each.links for each in cooling] == ([False] if again == {"rack": "R1"} else [False, True])


def test_a_second_step_is_no_repeat(hall, client):
    announce(client, at="now", from_c=18, to_c=22)
    now = hall.clock.advance(minutes=30)
    assert "from 18 to 27 °C" in announce(client, at="now", from_c=22, to_c=27)
    assert hall.campaign().opens_at == now + timedelta(hours=24)


def test_corrected_temperatures_reach_the_page_and_the_report(hall, client):
    announce(client, from_c=18, to_c=72, note="CDU 1")
    submit(client, "/campaigns/1/open")
    assert "from 18 to 27 °C" in announce(client, to_c=27)
    hall.clock.advance(minutes=5)
    assert "from 19 to 27 °C" in announce(client, from_c=19, note="CDU 2")
    report = closing_report(hall.monitor, 1)
    assert (report.campaign.note, [(each.from_c, each.to_c) for each in report.racks]) == ("CDU 2", [(19, 27)])


@pytest.mark.parametrize("where", [{"rack": "R1, r3,"}, {"racks": ["R1", "R3"]}, {"rack": "R1", "zones": ["Z2"]}])
def test_one_change_in_several_places_is_one_campaign(hall, client, where):
    [campaign] = client.post("/api/v1/cooling", json=where).json()["campaigns"]
    assert len(campaign["links"]) == 16
    assert hall.wait() == ["waiting"]


def test_the_form_takes_a_list_and_a_forgotten_rack_joins_it(hall, client):
    assert client.post("/cooling", data={"kind": "rack", "name": "R1, R9"}).status_code == 400
    assert hall.wait() == []
    assert "racks R1, R2<" in announce(client, "R1, R2")
    hall.clock.advance(minutes=1)
    assert "racks R1, R2, R3<" in announce(client, "R1, R2, R3")
    assert hall.wait() == ["waiting"]


def test_a_racks_own_name_may_hold_a_comma(hall, client):
    hall.cable([Link(name="x", a=End("a", "1", "Hall 2, R1"), b=End("b", "1", "N1"))])
    announce(client, "hall 2, r1")
    assert hall.campaign().links == ("x",)


def test_the_command_makes_one_campaign_for_two_racks(site):
    Hall(site.monitor())
    for _ in range(2):
        said = site.run("cooling", "--rack", "R1", "--rack", "R2", "--at", "2h ago", "--to-c", "27").out
        assert said.startswith("Campaign 1, waiting: Cooling change in racks R1, R2, to 27 °C")
    assert len(site.run("campaign", "list", "--json").out.splitlines()) == 1


@pytest.mark.parametrize("corrected", [{"at": "5h ago"}, {"at": "130m ago"}, {"at": "1h ago"}, {"at": "2h ago"}])
def test_a_cancelled_change_can_be_announced_again_corrected(hall, client, corrected):
    announce(client, to_c=72)
    submit(client, "/campaigns/1/cancel", reason="mistyped")
    unchanged = client.post("/cooling", data={"kind": "rack", "name": "R1", "at": "2h ago"})
    assert (unchanged.status_code, "its campaign was cancelled" in unchanged.text) == (400, True)
    for _ in range(2):
        assert "to 27 °C" in announce(client, to_c=27, **corrected)
        assert hall.wait(minutes=1) == ["cancelled", "waiting"]


def test_skipping_a_switch_says_what_it_did_and_can_be_undone(hall, client):
    start_campaign(hall.monitor, CampaignScope(racks=("R1",)))
    page = submit(client, "/campaigns/1/skip", link="leaf-1", reason="locked")
    assert "8 links were skipped" in page and "the campaign has closed" in page
    assert "verdict none" in page
    submit(client, "/campaigns/1/unskip", link="u1-1")
    assert (hall.wait(), hall.campaign().progress.left, hall.campaign().closed_at) == (["open"], 1, None)
    submit(client, "/campaigns/1/unskip", **form_on(page, "/campaigns/1/unskip"))
    assert hall.campaign().progress.left == 8


def test_putting_back_the_last_link_keeps_the_results(hall, client):
    start_campaign(hall.monitor, CampaignScope(links=("u1-1", "u1-2")))
    hall.trace("u1-1")
    assert client.post("/api/v1/campaigns/1/skip", json={"links": ["u1-2"], "reason": "x"}).json()["state"] == "done"
    assert client.post("/api/v1/campaigns/1/unskip", json={"links": ["u1-1"]}).json()["state"] == "done"
    reopened = client.post("/api/v1/campaigns/1/unskip", json={"links": ["u1-2"]}).json()
    assert (reopened["state"], reopened["progress"]["done"], reopened["progress"]["left"]) == ("open", 1, 1)
    hall.trace("u1-2")
    assert hall.wait() == ["done"]


def test_a_blank_title_leaves_no_campaign_without_a_name_to_click(hall):
    assert start_campaign(hall.monitor, CampaignScope(racks=("R1",)), title=" ").title == "Re-test of rack R1"


def test_a_retired_link_is_not_put_back(hall, client):
    start_campaign(hall.monitor, CampaignScope(links=("u1-1",)))
    hall.cable([replace(hall.links["u1-1"], stage=Stage.RETIRED)])
    assert hall.wait(minutes=5) == ["done"]
    assert "retired" in client.post("/api/v1/campaigns/1/unskip").json()["error"]


@pytest.mark.parametrize("traced", [(), ("h1.1-0",)])
def test_a_host_with_skipped_links_is_not_called_tested(hall, client, traced):
    start_campaign(hall.monitor, CampaignScope(racks=("R1",)))
    submit(client, "/campaigns/1/drain", hosts="gpu-1-1")
    for name in traced:
        hall.trace(name)
    page = submit(client, "/campaigns/1/skip", link="gpu-1-1", reason="no access")
    assert "Tested" not in page and "have no result: gpu-1-1" in page
    work = client.get("/api/v1/campaigns/1/worklist").json()
    assert (work["hosts_tested"], work["hosts_not_tested"]) == ([], ["gpu-1-1"])


def test_a_stale_page_does_not_end_a_newer_wave(hall, client):
    start_campaign(hall.monitor, CampaignScope(racks=("R1",)))
    stale = form_on(submit(client, "/campaigns/1/start-wave"), "/campaigns/1/end-wave")
    submit(client, "/campaigns/1/end-wave", **stale)
    submit(client, "/campaigns/1/start-wave")
    assert "wave 1 is not running" in client.post("/campaigns/1/end-wave", data=stale).text.lower()
    assert client.post("/api/v1/campaigns/1/end-wave", json={"wave": 1}).status_code == 400
    assert hall.campaign().wave.number == 2


@pytest.mark.parametrize("ending", ["cancel", "skip", "trace"])
def test_a_closed_campaigns_wave_stays_in_sight_until_it_is_ended(hall, client, ending):
    start_campaign(hall.monitor, CampaignScope(links=("u1-1",)))
    submit(client, "/campaigns/1/start-wave")
    if ending == "trace":
        hall.trace("u1-1")
    else:
        submit(client, f"/campaigns/1/{ending}", link="u1-1", reason="no time")
    assert hall.wait() != ["open"]
    pages = ("/", "/campaigns", "/campaigns/1")
    assert all("wave 1 runs until" in client.get(path).text for path in pages)
    submit(client, "/campaigns/1/end-wave", **form_on(client.get("/campaigns/1").text, "/campaigns/1/end-wave"))
    assert not any("runs until" in client.get(path).text for path in pages)


def test_the_row_that_counts_steady_links_is_no_link(hall, client):
    for hour in range(16):
        if hour == 8:
            hall.cooling("R1")
        hall.clock.advance(hours=3)
        hall.poll("u1-1", rx_dbm=(-1.0, -1.0), module_c=45.0)
    hall.wait(days=1)
    hall.trace("u1-1")
    hall.wait()
    page = client.get("/campaigns/1").text
    assert '<td data-label="Link">1 that did not move</td>' in page
