"""The pages as a technician and on-call use them, slips included."""

import html
import re

import pytest
from msgspec.structs import replace

from alerts.render.assessment import Wording
from detector.model.campaigns import CampaignScope
from detector.model.links import End, Landmark, Link, Medium
from detector.model.reasons.notes import NewGlass
from fiberdrift.services.campaigns.running.actions import start_campaign, start_wave
from fiberdrift.services.incidents.maintenance import maintenance_windows
from fiberdrift.web.pages import campaigns
from tests.support.fabric import LINK, Fabric
from tests.support.hall import Hall
from tests.support.web import TOKEN, client_of, trace_upload, troubled

BROWSER = {"Accept": "text/html", "Referer": "http://127.0.0.1:9464/links/L1?hours=2"}
HOLD = {"link": "L1", "hours": "2", "reason": 'a "new" <cord>', "by": "night-shift"}


def text_of(answer):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", answer.text)).split())


def filled_in(answer):
    """The fields that a browser would send back untouched."""
    found = re.findall(r'type="(?:hidden|checkbox)" name="(\w+)" value="(.*?)"', answer.text)
    return {name: html.unescape(value) for name, value in found}


def submit(client, path, **form):
    return text_of(client.post(path, data=form, follow_redirects=True))


def cabled(number):
    a, b = End("gpu-1", f"mlx5_{number}", f"R{number}", True), End("leaf-1", f"1/{number}", "N1")
    return Link(name=f"L{number}", a=a, b=b, landmarks=(Landmark(f"PP-{number}", 3.0),))


def test_a_whole_name_wins_a_search(any_monitor):
    Fabric(any_monitor).map(*map(cabled, (1, 2, 10)), fibers=())
    client = client_of(any_monitor)
    title = cabled(1).title
    for text in (
        "gpu-1 mlx5_1",
        "GPU-1:mlx5_1",
        "leaf-1 port 1/1",
        "L1",
        title,
        f"L1 {title}",
        "rack R1",
        "panel pp-1",
    ):
        assert client.get("/links", params={"q": text}).headers["location"] == "/links/L1", text
    assert "3 links" in text_of(client.get("/links?q=PP-"))
    assert "0 links" in text_of(client.get("/links?q=R1&state=down"))
    for path in ("/", "/racks"):
        assert re.findall(r"<b>(R\d+)</b>", client.get(path).text) == ["R1", "R2", "R10"]


def test_a_rack_is_found_without_its_padding(monitor):
    ends = {"a-r1": "R02", "b": "R01"}
    links = (Link(name=name, a=End(name, "1", rack), b=End("leaf", name)) for name, rack in ends.items())
    Fabric(monitor).map(*links, fibers=())
    assert client_of(monitor).get("/links?q=rack R1").headers["location"] == "/links/b"


def test_a_links_page_names_the_hosts_to_drain(monitor):
    troubled(monitor)
    assert f"Hosts to drain first: {LINK.a.device}" in text_of(client_of(monitor).get("/links/L1"))


def test_chosen_fibers_are_accepted_and_then_no_longer_offered(monitor):
    troubled(monitor)
    client, form = client_of(monitor), {"link": "L1", "by": "a", "reason": "b", "force": "true"}
    before = text_of(client.get("/links/L1"))
    assert "Fiber 3 (ok) Fiber 11 (drift)" in before and "Remedy" in before
    assert "Tick the fibers" in submit(client, "/baselines/accept", **form, has_choice="true")
    assert "Accept them" in submit(client, "/baselines/accept", **form, fibers=11)
    accepted = text_of(client.get("/links/L1?retest=2"))
    assert "accepted as a baseline" in accepted and "Remedy" not in accepted
    after = submit(client, "/baselines/accept", **form, fibers=3)
    assert "Accept them" not in after and "Inspect and clean both" not in after


def test_marginal_glass_is_not_called_within_its_limits(monitor):
    sentence = Wording(monitor.settings.zone, monitor.clock()).sentence(NewGlass("marginal", (11,)))
    assert "marginal against its limits on fiber 11" in sentence and "within" not in sentence


def test_a_repair_must_be_on_the_link_and_in_its_time(monitor):
    Fabric(monitor).map(LINK)
    client, form = client_of(monitor), {"link": "L1", "action": "cleaned"}
    assert "L1 is 47 m long, so 5,000 m is not on it" in submit(client, "/repairs", **form, at_m=5000)
    assert "over a year before" in submit(client, "/repairs", **form, at="1999-03-01")
    for slip in ({"at_m": 5000}, {"at": "1999-03-01T00:00:00Z"}):
        assert client.post("/api/v1/repairs", json=form | slip).status_code == 400
    assert "cleaned at 20.0 m" in submit(client, "/repairs", **form, at_m=20, at="30d ago")
    assert "cleaned at PP-3 (42.3 m)" in submit(client, "/repairs", **form, at_m=42.3)


def test_a_trace_must_be_of_a_fiber_that_the_link_has(monitor):
    Fabric(monitor).map(LINK, replace(cabled(2), medium=Medium.COPPER), fibers=())
    client = client_of(monitor)
    for name, why in (("L1-Fiber99.sor", "L1 has no fiber 99"), ("L2-Fiber1.sor", "L2 is copper")):
        assert why in text_of(client.post("/upload", files=[trace_upload(name)]))
        assert why in client.post("/api/v1/files", files=[trace_upload(name, seed=5)]).text
    assert client.post("/upload", files=[trace_upload("L1-Fiber6.sor")]).status_code == 303


def test_a_form_sent_after_the_session_is_kept_and_said_to_be_unsaved(monitor):
    Fabric(monitor).map(LINK, fibers=())
    client = client_of(monitor, token=TOKEN)
    assert 'href="/sign-in?next=/links/L1%3Fhours%3D2"' in client.get("/links/L1?hours=2").text
    refused = client.post("/maintenance", data=HOLD, headers=BROWSER)
    assert "Your form was not saved" in refused.text
    mistyped = client.post("/sign-in", data=filled_in(refused) | {"token": "wrong"})
    signed_in = client.post("/sign-in", data=filled_in(mistyped) | {"token": TOKEN})
    assert filled_in(signed_in) == HOLD and 'href="/links/L1?hours=2"' in signed_in.text
    assert 'action="/maintenance"' in signed_in.text and not maintenance_windows(monitor)
    client.post("/maintenance", data=filled_in(signed_in))
    assert [each.reason for each in maintenance_windows(monitor)] == [HOLD["reason"]]


def test_an_unsaved_upload_keeps_its_fields_unless_it_is_too_large(monitor):
    client = client_of(monitor, token=TOKEN)
    refused = client.post("/upload", data={"fiber": "3"}, files=[trace_upload("1.sor")], headers=BROWSER)
    signed_in = client_of(monitor, token=TOKEN).post("/sign-in", data=filled_in(refused) | {"token": TOKEN})
    assert filled_in(signed_in) == {"fiber": "3"} and "Choose the files again" in signed_in.text
    large = client.post("/upload", files=[("files", ("1.zip", bytes(2**21)))], headers=BROWSER)
    assert "not saved" in large.text and "too large to keep" in large.text


def test_an_unsaved_form_is_never_sent_to_another_site(monitor):
    form = {"token": TOKEN, "unsaved": '{"action": "//other.example"}'}
    assert client_of(monitor, token=TOKEN).post("/sign-in", data=form).headers["location"] == "/"


def test_asking_again_keeps_the_chosen_log(monitor):
    Fabric(monitor).map(LINK, fibers=())
    client = client_of(monitor)
    log = b"gpu-041:1:2 [0] transport/net_ib.cc:100 NCCL WARN NET/IB : mlx5_2:1 Got async event : port error\n"
    first = client.post("/explain", data={"at": "now"}, files=[("files", ("job.log", log))])
    again = client.post("/explain", data=filled_in(first) | {"at": "now"})
    assert first.status_code == 200 and "Use job.log again" in first.text
    assert text_of(again) == text_of(first)


def test_a_page_past_the_end_is_the_last_one(monitor):
    troubled(monitor)
    client = client_of(monitor)
    for path in ("/incidents", "/links", "/plant/panel/PP-3"):
        assert text_of(client.get(f"{path}?page=9", follow_redirects=True)) == text_of(client.get(path)), path


@pytest.mark.parametrize(
    ("path", "form", "words"),
    [
        ("/maintenance", HOLD | {"hours": "0"}, "“Hours” must be more than 0."),
        ("/maintenance", HOLD | {"hours": "1,5"}, "“Hours” must be a number, such as 1.5."),
        ("/maintenance", HOLD | {"by": ""}, "“Your name” must be filled in."),
        ("/repairs", {"link": "L1", "action": "cleaned", "end": "C"}, "“At end” must be A or B."),
        ("/links?page=0", None, "“Page” must be at least 1 in this address."),
        ("/incidents/one", None, "There is no page at this address."),
        ("/repairs", None, "This address cannot be opened in that way."),
    ],
)
def test_errors_are_in_plain_words(monitor, path, form, words):
    assert words in text_of(client_of(monitor).request("POST" if form else "GET", path, data=form))


def test_schedules_are_added_shown_and_removed(monitor):
    Hall(monitor)
    client = client_of(monitor)
    page = submit(client, "/schedules", name="audit", kind="site", runs="@quarterly", timezone="UTC")
    assert re.search(r"audit @quarterly \(UTC\) the whole site \d{4}-(01|04|07|10)-01 00:00 UTC", page)
    page = submit(client, "/schedules", name="row", kind="racks", names="r1, r2", runs="30d")
    assert re.search(r"row every 30d.* racks R1, R2", page)
    assert "Names do not go with" in submit(client, "/schedules", name="x", kind="site", names="R1", runs="30d")
    assert "audit" not in submit(client, "/schedules/remove", name="audit")


@pytest.mark.parametrize("most_rows", [500, 1])
def test_a_drain_is_confirmed_and_listed_in_a_campaign_of_any_size(monitor, monkeypatch, most_rows):
    monkeypatch.setattr(campaigns, "_MOST_ROWS", most_rows)
    Hall(monitor)
    start_campaign(monitor, CampaignScope(racks=("R1",)))
    client = client_of(monitor)
    assert 'action="/campaigns/1/drain"' in client.get("/campaigns/1").text
    page = submit(client, "/campaigns/1/drain", hosts="gpu-1-1,gpu-2-1")
    assert "1 host marked as drained" in page and "no work on 1 host" in page and "Drained gpu-1-1 To drain" in page
    assert "To drain gpu-1-2" in text_of(client.get("/campaigns/1?plan=true"))
    assert "Drained none" in submit(client, "/campaigns/1/undrain", hosts="gpu-1-1")


def test_a_waiting_campaign_lists_its_links(monitor):
    Hall(monitor)
    assert "Links that it will cover h1.1-0" in submit(client_of(monitor), "/cooling", kind="rack", name="R1")


def test_a_held_wave_names_the_campaign_that_holds_it(monitor):
    Hall(monitor)
    for name in ("u1-1", "u1-2"):
        start_campaign(monitor, CampaignScope(links=(name,)))
    start_wave(monitor, 1)
    client = client_of(monitor)
    for page in (text_of(client.get("/campaigns/2")), submit(client, "/campaigns/2/start-wave")):
        assert "out already, with a wave running in campaign 1" in page
