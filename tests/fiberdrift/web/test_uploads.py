import io
import zipfile

import httpx
import pytest

from baseline_store.stream.rejects import get_reject, list_rejects
from detector.model.errors import InputError
from detector.model.links import Link
from fiberdrift.pipeline.intake.replay import original_bytes, replay
from fiberdrift.runtime.settings import read_context
from fiberdrift.simulate import shoot_sor
from ingest.wire import codec
from tests.support.fabric import LINK, ROUTE, Fabric, poll
from tests.support.processes import free_port
from tests.support.web import DIRTY, client_of, trace_upload

RETESTS = "/api/v1/retests"


@pytest.fixture
def client(monitor):
    Fabric(monitor).map(LINK, fibers=(3, 11)).map(Link(name="single"), fibers=(2,))
    return client_of(monitor)


def kept(monitor):
    with monitor.database.read() as connection:
        rejects = [get_reject(connection, each.id) for each in list_rejects(connection)]
    assert len({each.origin for each in rejects}) == len(rejects)
    return {each.origin: original_bytes(each) for each in rejects}


def outcomes(answer):
    assert answer.status_code == 200, answer.text
    return [
        each["refused"] or (each["link"], each["retest"]["fiber"], each["retest"]["result"]["verdict"])
        for each in answer.json()
    ]


@pytest.mark.parametrize(
    ("name", "params", "place"),
    [
        ("L1-Fiber11.sor", {}, ("L1", 11)),
        ("trace001.sor", {"link": "L1", "fiber": 11}, ("L1", 11)),
        ("job7-Fiber3.sor", {"link": "L1"}, ("L1", 3)),
        ("single-Fiber2.sor", {"link": "L1", "fiber": 3}, ("L1", 3)),
        ("trace001.sor", {"link": "single"}, ("single", 2)),
        ("single.sor", {}, ("single", 2)),
    ],
)
def test_a_retest_finds_its_fiber(client, name, params, place):
    assert outcomes(client.post(RETESTS, params=params, files=[trace_upload(name, DIRTY)])) == [(*place, "drift")]


@pytest.mark.parametrize(
    ("names", "params", "words"),
    [
        (["trace001.sor"], {}, "no link is named trace001"),
        (["trace001.sor"], {"link": "L1"}, "choose the fiber"),
        (["L1.sor"], {}, "choose the fiber"),
        (["single-Fiber2.sor"], {"link": "L1"}, "its name says single"),
        (["a.sor", "b.sor"], {"link": "L1", "fiber": 3}, "cannot all be fiber 3"),
    ],
)
def test_a_retest_is_kept_but_never_filed_on_a_guess(monitor, client, names, params, words):
    files = [trace_upload(name) for name in names]
    answer = client.post(RETESTS, params=params, files=files)
    assert answer.status_code == 400 and words in answer.json()["error"]
    assert kept(monitor) == dict(file for _, file in files)
    with pytest.raises(InputError, match=words):
        replay(monitor, 1, read_context(monitor.settings, monitor.clock()))
    assert client.get("/api/v1/fleet").json()["links"] == 2
    assert client.get("/api/v1/links/L1").json()["retests"] == []


def test_a_slip_that_is_mended_leaves_no_reject(monitor, client):
    for seed in (41, 42):
        client.post(RETESTS, files=[trace_upload("0001.sor", seed=seed)])
    outcomes(client.post(RETESTS, params={"link": "single"}, files=[trace_upload("0001.sor", seed=42)]))
    assert kept(monitor) == {"0001.sor": shoot_sor(ROUTE, seed=41)}


def test_other_input_in_a_zip_is_not_passed_over_in_silence(monitor, client):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as members:
        members.writestr("L1-Fiber3.sor", shoot_sor(ROUTE, seed=40))
        members.writestr("losses.csv", "link,fiber,wavelength_nm,insertion_loss_db\nL1,3,850,0.9\n")
    clean, rest = outcomes(client.post(RETESTS, files=[("files", ("visit.zip", archive.getvalue()))]))
    assert clean == ("L1", 3, "ok") and "more than OTDR traces" in rest
    assert kept(monitor) == {"visit.zip": archive.getvalue()}


def test_a_zip_gives_a_verdict_or_a_reason_for_each_file(monitor, client, clock):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as members:
        members.writestr("L1-Fiber3.sor", shoot_sor(ROUTE, seed=40))
        members.writestr("L1-Fiber4.sor", b"cut short")
    files = [("files", ("visit.zip", archive.getvalue())), trace_upload("L1-Fiber11.sor", DIRTY)]
    for _ in range(2):
        clock.advance(minutes=1)
        clean, damaged, dirty = outcomes(client.post(RETESTS, files=files))
        assert (clean, dirty) == (("L1", 3, "ok"), ("L1", 11, "drift")) and "L1-Fiber4.sor" in damaged
    assert len(client.get("/api/v1/links/L1").json()["retests"]) == 2
    assert list(kept(monitor).values()) == [b"cut short"]
    page = client.post("/upload", files=files).text
    assert "No change from the baseline" in page and "refused" in page


def test_files_go_in_as_a_body_or_as_a_form(client):
    trace = shoot_sor(DIRTY, seed=41)
    assert "?name=" in client.post("/api/v1/files", content=trace).json()["error"]
    assert client.post("/api/v1/files?name=L1-Fiber11.sor", content=trace).json()["accepted"] == 1
    receipt = client.post("/api/v1/files", files=[trace_upload("L1-Fiber3.sor"), ("any", ("x.txt", b"hi"))]).json()
    assert (receipt["accepted"], receipt["queued"], len(receipt["refused"])) == (1, False, 1)
    assert [each["result"]["verdict"] for each in client.get("/api/v1/links/L1").json()["retests"]] == ["drift", "ok"]


@pytest.mark.parametrize("join", [b"\n".join, lambda each: b" [" + b",".join(each) + b"]"])
def test_messages_go_in_as_lines_or_as_an_array(client, join):
    body = join([codec.encode(poll(minute, errors=100 * (minute + 5))) for minute in range(-5, 0)])
    assert client.post("/api/v1/messages", content=body).json()["accepted"] == 5
    assert "errors" in client.get("/api/v1/links/L1").json()["assessment"]["conditions"]


def test_with_kafka_a_verdict_needs_no_worker_and_other_input_is_queued(kafka_site):
    Fabric(kafka_site.monitor()).map(LINK, fibers=(3, 11))
    with httpx.Client(base_url=kafka_site.serve().url, timeout=60, follow_redirects=True) as client:
        page = client.post("/upload", data={"link": "L1", "fiber": "11"}, files=[trace_upload("0001.sor", DIRTY)])
        assert "Your re-test of fiber 11" in page.text and "(PP-3)" in page.text
        assert client.post("/api/v1/files", files=[trace_upload("L1-Fiber3.sor")]).json()["queued"]
        assert client.post("/api/v1/cooling", json={"rack": "R1"}).json() == {"queued": True, "campaigns": []}
        assert len(client.get("/api/v1/links/L1").json()["retests"]) == 1
        kafka_site.start("worker")
        kafka_site.settle()
        assert len(client.get("/api/v1/links/L1").json()["retests"]) == 2
        assert "cooling" in [each["origin"] for each in client.get("/api/v1/campaigns").json()]


def test_a_broker_that_is_down_is_a_503_and_pages_still_work(site):
    site.env |= {"FIBERDRIFT_KAFKA": f"127.0.0.1:{free_port()}", "FIBERDRIFT_BROKER__TIMEOUT_S": "1"}
    with client_of(site.monitor()) as client:
        answer = client.post("/api/v1/messages", content=codec.encode(poll(0)))
        assert (answer.status_code, answer.headers["retry-after"]) == (503, "5")
        assert client.get("/").status_code == 200
