from datetime import timedelta

import pytest
from msgspec.structs import replace

from detector.model.links import Link
from detector.model.optics import RepairAction
from fiberdrift.services.incidents import alerting
from fiberdrift.services.repairs.places import RepairReport
from fiberdrift.services.repairs.record import record_repair
from fiberdrift.simulate import dirty_connector, shoot_sor
from tests.support.fabric import LINK, ROUTE, Fabric, light, retest
from tests.support.web import DIRTY, client_of, trace_upload, troubled

SIGNED = {"by": "night-shift", "reason": "<b>a slip</b>"}


@pytest.fixture
def client(monitor):
    troubled(monitor)
    return client_of(monitor)


def record(client, name="L1"):
    return client.get(f"/api/v1/links/{name}").json()


def test_the_page_withdraws_a_retest_and_takes_its_file_for_another_fiber(client):
    assert 'href="/retests/2/withdraw"' in client.get("/links/L1").text
    upload = {
        "data": {"link": "L1", "fiber": 3},
        "files": {"files": ("a.sor", client.get("/api/v1/retests/2/file").content)},
    }
    assert "withdraw it first" in client.post("/upload", **upload).text
    assert client.post("/retests/2/withdraw", data={"by": " ", "reason": " "}).status_code == 400
    page = client.post("/retests/2/withdraw", data=SIGNED, follow_redirects=True).text
    assert "Withdrawn by night-shift" in page and "&lt;b&gt;a slip" in page
    assert "Inspect and clean" not in page, "its incident follows at once"
    assert "it was withdrawn" in client.post("/upload", **upload | {"data": {"link": "L1", "fiber": 11}}).text.lower()
    assert client.post("/upload", **upload).status_code == 303
    assert [each["fibers"] for each in record(client)["assessment"]["optics"]["findings"]] == [[3]]


def test_the_api_withdraws_and_restores(client):
    assert client.post("/api/v1/retests/9/withdraw", json=SIGNED).status_code == 404
    assert client.post("/api/v1/retests/2/withdraw", json=SIGNED).json()["retest"]["withdrawal"]["by"] == "night-shift"
    assert record(client)["assessment"]["optics"]["findings"] == []
    assert len(client.get("/api/v1/incidents").json()) == 1, "its errors still stand"
    assert client.post("/api/v1/retests/2/restore", json=SIGNED).json()["result"]["verdict"] == "drift"
    (repair,) = client.post("/api/v1/repairs", json={"link": "L1", "action": "cleaned"}).json()
    assert client.post(f"/api/v1/repairs/{repair['id']}/withdraw", json=SIGNED).status_code == 200
    assert record(client)["assessment"]["last_repair_at"] is None


def test_an_incident_that_a_wrong_repair_closed_comes_back(monitor, clock):
    fabric, client = Fabric(monitor).map(LINK), client_of(monitor)

    def open_after(*messages):
        fabric.send(*messages)
        alerting.catch_up(monitor)
        return len(client.get("/api/v1/incidents").json())

    assert open_after(*map(light, range(0, 30, 3)), retest(30, 11, dirty_connector(ROUTE, 42.3, 0.6))) == 1
    record_repair(monitor, fabric.link(), RepairReport(RepairAction.CLEANED))
    assert [open_after(light(minute)) for minute in range(35, 200, 5)][-1] == 0
    client.post("/repairs/1/withdraw", data=SIGNED)
    assert open_after() == 1


def test_the_page_asks_before_a_trunk_changes_other_links(monitor):
    Fabric(monitor).map(replace(LINK, trunk="T1"), Link(name="L2", trunk="T1"), fibers=())
    client, form = client_of(monitor), {"link": "L1", "action": "trunk_replaced"}
    assert 'href="/links/L2"' in client.post("/repairs", data=form).text
    assert record(client, "L2")["repairs"] == []
    client.post("/repairs", data=form | {"confirmed": "true"})
    (repair,) = record(client, "L2")["repairs"]
    assert "1 other link in trunk T1" in client.get(f"/repairs/{repair['id']}/withdraw").text
    client.post(f"/repairs/{repair['id']}/withdraw", data=SIGNED)
    assert record(client)["repairs"] == []


def test_the_upload_form_puts_a_slow_clock_right(monitor, clock):
    Fabric(monitor).map(LINK)
    client = client_of(monitor)
    clock.advance(days=3)
    client.post("/upload", files=[trace_upload("L1-Fiber11.sor", DIRTY, at=clock())])
    slow = [("files", ("L1-Fiber11.sor", shoot_sor(ROUTE, seed=78, at=clock.advance(hours=1) - timedelta(days=1))))]
    page = client.post("/upload", files=slow, follow_redirects=True).text
    assert "before the fault" in page and "with the right time under “Taken”" in page
    page = client.post("/upload", data={"at": "5m ago"}, files=slow, follow_redirects=True).text
    assert "Nothing is wrong with this link" in page and len(record(client)["retests"]) == 2
