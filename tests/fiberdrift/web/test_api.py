import csv
import io
import json
import re
import zipfile
from contextlib import closing
from dataclasses import replace as changed
from datetime import timedelta
from urllib.parse import quote

import httpx
import msgspec
import pytest
from fastapi import Response
from msgspec.structs import replace

from baseline_store.db.database import Database
from detector.model.links import End, Link, Stage
from fiberdrift.services.campaigns.running.lifecycle import tick
from fiberdrift.simulate import shifted_connector, shoot_sor
from fiberdrift.web.api import ROUTES, openapi
from fiberdrift.web.api.routing import JSON
from tests.support import hall
from tests.support.fabric import LINK, ROUTE, Fabric
from tests.support.web import DIRTY, HOSTILE, client_of, served, troubled

V1 = "/api/v1"


class Typed:
    """A client that checks every good answer against the type that its route declares."""

    def __init__(self, monitor):
        self.raw = client_of(monitor)

    def __call__(self, method, path, **more):
        answer = self.raw.request(method, V1 + path, **more)
        assert answer.status_code == 200, answer.text
        operation = next(
            each
            for each in ROUTES
            if each.methods == {method}
            and re.fullmatch(re.sub(r"\{\w+\}", r"\\d+", each.path).replace("{name:path}", ".+"), V1 + path)
        )
        documented = openapi()["paths"][operation.path_format][method.lower()]["responses"]["200"]
        assert documented["content"].keys() <= {answer.headers["content-type"].partition(";")[0], "*/*"}
        assert JSON in documented["content"] or answer.headers["content-type"] != JSON
        if (shape := operation.endpoint.__annotations__["return"]) is Response:
            return answer
        assert json.loads(msgspec.json.encode(msgspec.json.decode(answer.content, type=shape))) == answer.json()
        return answer.json()

    def get(self, path, **params):
        return self("GET", path, params=params)

    def post(self, path, **body):
        return self("POST", path, json=body)

    def names(self, **params):
        return [each["link"]["name"] for each in self.get("/links", **params)["links"]]


def test_the_fleet_its_racks_and_a_link(any_monitor):
    troubled(any_monitor).map(Link(name="spare"), fibers=())
    client = Typed(any_monitor)
    fleet = client.get("/fleet")
    assert (fleet["links"], fleet["with_baseline"], fleet["states"]["degraded"]) == (2, 1, 1)
    assert client.get("/racks")[0] == {"name": "R1", "state": "degraded", "states": {"degraded": 1}}
    record = client.get("/links/l1")
    assert record["assessment"]["optics"]["findings"][0]["landmark"] == "PP-3"
    assert sum(point["errors"] for point in client.get("/timeline", link="L1")["points"]) == 1000
    dirty = record["retests"][-1]
    assert client.get(f"/retests/{dirty['id']}") == dirty
    assert client.get(f"/baselines/{dirty['baseline_id']}/file").content == shoot_sor(ROUTE, seed=11)
    figure = client.get(f"/retests/{dirty['id']}/figure").json()
    assert [line["name"] for line in figure["data"]] == ["Baseline", "Re-test", "Added loss"]


def test_search_finds_a_link_by_any_of_its_names(any_monitor):
    other = Link(name="Über_100%", a=End("gpu-042", "mlx5_2", "R10"), b=End("leaf-09", "1", "R2"), trunk="T-7")
    troubled(any_monitor).map(other, Link(name="old", stage=Stage.RETIRED), fibers=())
    client = Typed(any_monitor)
    for text in ("l1", "gpu-041:mlx5_2", "GPU-041 mlx5", "leaf-08:1/23", "gpu-041.example.org HCA-3"):
        assert client.names(q=text) == ["L1"], text
    for text in ("t-7", "über", "%", "r_1"):
        assert client.names(q=text) == [other.name], text
    assert client.names() == client.names(q="r2") == ["L1", other.name]
    assert client.names(rack="r1") == client.names(state="degraded") == ["L1"]
    assert (client.names(q="old"), client.names(q="gpu-9 x"), client.names(q=":")) == (["old"], [], ["L1", other.name])
    assert (client.names(per_page=1, page=2), client.names(page=9)) == ([other.name], [])
    for path in ("/links?q=%00", "/links?rack=%00", "/links/%00", f"/incidents/{2**63 - 1}", "/links?page=1000000"):
        assert max(client.raw.get(root + path).status_code for root in ("", V1)) < 500, path


def test_an_incident_is_listed_and_acknowledged(monitor):
    troubled(monitor)
    client = Typed(monitor)
    (incident,) = client.get("/incidents", link="L1")
    assert (incident["severity"], incident["state"], incident["links"]) == ("page", "open", ["L1"])
    client.post("/incidents/1/ack", by="night-shift")
    assert client.get("/incidents/1")["acknowledged_by"] == "night-shift"


def test_repair_maintenance_and_a_new_baseline(monitor, clock):
    troubled(monitor)
    client = Typed(monitor)
    assert client.post("/repairs", link="L1", action="cleaned", at_m=42.3)[0]["span_m"] == [42.3, 42.3]
    ends_at = (clock() + timedelta(hours=1)).isoformat()
    window = client.post("/maintenance", names=["gpu-041"], ends_at=ends_at, by="night-shift", reason="cleaning")
    assert client.get("/maintenance") == [window]
    assert client.post(f"/maintenance/{window['id']}/end")["state"] == "ended"
    (accepted,) = client.post("/baselines/accept", link="L1", by="night-shift", reason="stays", fibers=[11], force=True)
    assert (accepted["fiber"], accepted["revision"]) == (11, 2)


def test_explain_from_hosts_and_from_a_log(monitor):
    troubled(monitor)
    client = Typed(monitor)
    log = b"gpu-041:17:17 [0] misc/ibvwrap.cc:1 NCCL WARN NET/IB : mlx5_2:1 Got async event : port error\n"
    for answer in (client.get("/explain", hosts="gpu-[040-041]"), client("POST", "/explain", content=log)):
        assert (answer["suspects"][0]["link"], answer["suspects"][0]["cause"]) == ("L1", "fiber")


def test_a_cooling_change_runs_to_its_report(monitor, clock):
    site = hall.Hall(monitor, hall.hall_links(racks=1, hosts=1, ports=1, spines=1))
    site.baseline("h1.1-0", "u1-1")
    client = Typed(monitor)
    (waiting,) = client.post("/cooling", rack="r1", from_c=18, to_c=27)["campaigns"]
    assert (waiting["state"], waiting["links"]) == ("waiting", ["h1.1-0", "u1-1"])
    assert site.wait(hours=25) == ["open"]
    assert [row["link"] for row in client.get("/campaigns/1/worklist", status="needs_drain")["rows"]] == ["h1.1-0"]
    assert client.post("/campaigns/1/drain", hosts="gpu-1-[1-2]")["unknown"] == ["gpu-1-2"]
    client.post("/campaigns/1/skip", links=["h1.1-0"], reason="locked")
    client.raw.post("/campaigns/1/unskip", data={"link": "h1.1-0"})
    assert client.get("/campaigns/1")["progress"]["skipped"] == 0
    client.raw.post("/campaigns/1/skip", data={"link": "h1.1-0", "reason": "locked"})
    sheet = client.get("/campaigns/1/worklist.csv").content
    assert sheet.startswith(b"\xef\xbb\xbfwave,")
    (row,) = csv.DictReader(io.StringIO(sheet.decode("utf-8-sig")))
    assert row["file_names"] in client.raw.get("/campaigns/1/worklist").text
    client.post("/campaigns/1/start-wave", by="day-shift")
    clock.advance(minutes=5)
    shifted = shoot_sor(shifted_connector(hall.ROUTE, at_m=hall.PANEL_M, loss_db=0.6), seed=99)
    client("POST", "/retests", files={"files": (row["file_names"], shifted)})
    assert client.get("/campaigns", state="done")[0]["progress"]["done"] == 1
    assert [(move["link"], move["landmark"]) for move in client.get("/campaigns/1/report")["rework"]] == [
        ("u1-1", "PP-N1")
    ]
    assert "1 moved, 1 to rework" in client.raw.get("/campaigns/1/report").text


def test_a_large_campaign_has_a_page_without_its_rows(monitor):
    hall.Hall(monitor, hall.hall_links(racks=1, hosts=260))
    client = Typed(monitor)
    client.post("/campaigns", scope={"site": True})
    page = client.raw.get("/campaigns/1").text
    assert "0 of 524 done" in page and "Work list to print" in page and "h1.1-0" not in page


def test_a_step_in_temperatures_proposes_a_campaign(monitor, clock):
    hall.Hall(monitor)
    client = Typed(monitor)
    times = [clock() - timedelta(minutes=10 * (144 - number)) for number in range(144)]
    readings = [{"rack": "R1", "at": at.isoformat(), "temperature_c": 20 + 8 * (n > 72)} for n, at in enumerate(times)]
    assert client("POST", "/temperatures", json=readings)["accepted"] == 144
    assert client.post("/temperatures", rack="R1", temperature_c=28)["accepted"] == 1
    tick(monitor)
    assert client.get("/campaigns/1")["state"] == "proposed"
    assert client.post("/campaigns/1/confirm", at_once=True)["state"] == "open"
    assert client.post("/campaigns/1/cancel", reason="a job did it")["state"] == "cancelled"
    assert client.post("/campaigns", scope={"racks": ["R2"]}, due_days=2)["origin"] == "manual"


def test_a_file_name_stays_text_in_its_header(monitor):
    Fabric(monitor).map(LINK)
    message = {"type": "trace", "link": "L1", "fiber": 11, "wavelength_nm": 850, "sent_at": monitor.clock()}
    message |= {"file_name": '..\\..\\a"; x=\r\nSet-Cookie: ü.sor', "data": shoot_sor(DIRTY, seed=5)}
    client = Typed(monitor)
    assert client("POST", "/messages", content=msgspec.json.encode(message))["accepted"] == 1
    assert client.get("/retests/1/file").headers["content-disposition"] == (
        "attachment; filename=\"a__ x_Set-Cookie_ _.sor\"; filename*=UTF-8''a%22%3B%20x%3DSet-Cookie%3A%20%C3%BC.sor"
    )


def test_a_name_may_hold_anything(monitor):
    Fabric(monitor).map(replace(LINK, name=HOSTILE), fibers=())
    # Starlette's test client decodes a path twice.
    with served(monitor) as origin:
        assert httpx.get(f"{origin}{V1}/links/{quote(HOSTILE, safe='')}", timeout=60).json()["link"]["name"] == HOSTILE


@pytest.mark.parametrize(
    ("request_line", "body", "status", "words"),
    [
        ("GET /links/nope", None, 404, "no link is named nope"),
        ("GET /links?state=bad", None, 400, "state: "),
        ("GET /incidents/7", None, 404, "no incident 7"),
        (f"GET /incidents/{10**30}", None, 400, "incident_id: "),
        ("GET /campaigns/7/report", None, 404, "no campaign 7"),
        (f"GET /campaigns/{2**63 - 1}", None, 404, "no campaign"),
        ("GET /retests/7/file", None, 404, "no re-test 7"),
        ("GET /explain?hosts=gpu-[1", None, 400, "brackets"),
        ("GET /nothing", None, 404, "Not Found"),
        ("POST /cooling", b'{"rack": "R9"}', 400, "no rack 'R9'"),
        ("POST /cooling", b"{}", 400, "either a rack or a zone"),
        ("POST /cooling", b'{"rack": "R1", "at": "2026-03-01T03:12:00"}', 400, "timezone"),
        ("POST /cooling", b'{"rack": "R1", "at": "0001-01-01T00:00:00+05:00"}', 400, ""),
        ("POST /cooling", b'{"rak": "R1"}', 400, "unknown field `rak`"),
        ("POST /campaigns", b'{"scope": {"links": ["L1"], "rack": ["R1"]}}', 400, "unknown field `rack`"),
        ("POST /files", b"[1.0] mlx5_core 0000:3b:00.0 ib0: Link down", 400, "give `host`"),
        ("POST /temperatures", b'{"rack": "R1", "temperature_c": 900}', 400, "temperature_c"),
        ("POST /temperatures", b'[{"rack": "R1", "temperature_c": "24"}]', 400, "temperature_c"),
        ("POST /cooling", b'{"rack": "R1", "at": 1772334720}', 400, "at: "),
        ("POST /campaigns/1/budget", b'{"hours": NaN}', 400, "does not fit"),
        ("POST /campaigns/1/cancel", rb'{"reason": "\ud800"}', 400, "does not fit"),
        ("POST /campaigns/7/end-wave", b"", 404, "no campaign 7"),
        ("POST /repairs", b"\xff{", 400, "does not fit"),
        ("POST /repairs", b'{"link": "L1", "action": "cleaned", "at": "0001-01-01T00:00:00+05:00"}', 400, ""),
        ("POST /maintenance", b'{"names":["L1"],"by":"a","reason":"b","ends_at":"9999-12-31T23:00:00-05:00"}', 400, ""),
        ("POST /messages", b"[" * 100_000, 400, "not JSON"),
        ("POST /messages", b'{"type": "poll"}', 400, "message 1: "),
        ("POST /files?name=notes.txt", b"hello", 400, "notes.txt: not a format"),
        ("POST /files?launch_m=nan", b"hello", 400, "launch_m"),
        ("POST /retests", b"", 400, "files: field required"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_requests_say_what_is_wrong(monitor, request_line, body, status, words):
    Fabric(monitor).map(LINK, fibers=())
    method, path = request_line.split()
    answer = client_of(monitor).request(method, V1 + path, content=body)
    assert answer.status_code == status and words in answer.json()["error"], answer.text


@pytest.mark.parametrize("label", ["application/json", "application/x-www-form-urlencoded", "text/plain"])
def test_a_body_is_read_as_json_however_it_is_labelled(monitor, label):
    Fabric(monitor).map(LINK, fibers=())
    body = b'{"rack": "R1", "temperature_c": 24}'
    answer = client_of(monitor).post(f"{V1}/temperatures", content=body, headers={"content-type": label})
    assert answer.json()["accepted"] == 1


def test_a_database_that_fails_is_a_503(monitor, tmp_path):
    with closing(Database(f"sqlite:///{tmp_path}/gone/fiberdrift.db")) as gone:
        client = client_of(changed(monitor, database=gone))
        answers = [client.get(path) for path in ("/", f"{V1}/fleet", "/metrics", "/healthz")]
    assert [answer.status_code for answer in answers] == [503] * 4
    assert "Try again in a moment" in answers[0].text


def test_openapi_describes_every_route_with_schemas_that_exist(monitor):
    answer = client_of(monitor).get(f"{V1}/openapi.json")
    document = answer.json()
    assert sum(map(len, document["paths"].values())) == len(ROUTES)
    assert set(re.findall(r'"#/components/schemas/([^"]+)"', answer.text)) <= document["components"]["schemas"].keys()
    cooling = document["paths"][f"{V1}/cooling"]["post"]
    assert cooling["requestBody"]["content"]["application/json"]["schema"]["$ref"].endswith("/NewCoolingChange")
    assert cooling["responses"]["200"]["content"]["application/json"]["schema"]["$ref"].endswith("/CoolingReceipt")


def test_an_option_is_named_as_a_parameter_inside_a_zip_and_a_sheet(monitor):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as members:
        members.writestr("my --host.log", "[1.0] mlx5_core 0000:3b:00.0 ib0: Link down")
        members.writestr("racks.csv", "rack,time,temperature\nR1,01/02/2026 10:00,24\n")
    error = client_of(monitor).post(f"{V1}/files?name=both.zip", content=archive.getvalue()).json()["error"]
    assert "my --host.log: does not say which host or switch it is from: give `host`" in error
    assert "give `date_order=dmy` or `date_order=mdy`" in error
