import json
import os
import re
import subprocess

import pytest

from detector.model.assessment import State
from detector.model.errors import InputError
from detector.model.host_reasons import HostGround
from fiberdrift.services.scheduler.host_check import check_host, judge_host
from fiberdrift.services.upkeep.self_check import write_heartbeat
from tests.support.processes import free_port, program
from tests.support.schedulers import break_link, cabled_hosts
from tests.support.shared import ROOT
from tests.support.site import Site
from tests.support.web import CHECK_TOKEN, HOSTILE, TOKEN, client_of, configured, served

PLUGIN = ROOT / "deploy/node-problem-detector/fiberdrift-check"


def fitness(line, host, percent=None):
    return check_host(line.monitor, host, percent).fitness


def test_a_host_is_unfit_from_its_page_until_its_link_has_soaked(any_monitor):
    line = cabled_hosts(any_monitor, "gpu-1", "gpu-2")
    assert check_host(any_monitor, "GPU-1.hall.example").reason == "no page on 1 link"
    line.see("gpu-1", "errors")
    assert fitness(line, "gpu-1") == "unknown"
    assert line.wait(minutes=2) == ["opened 1 page errors"]
    answer = check_host(any_monitor, "gpu-1", 50)
    assert (answer.fitness, answer.incident) == ("unfit", 1)
    assert answer.reason == "incident 1: gpu-1:mlx5_2 ↔ leaf-gpu-1:1 paged as errors"
    assert fitness(line, "gpu-2") == "fit"
    line.see("gpu-1")
    line.wait(minutes=30)
    assert fitness(line, "gpu-1") == "unfit"
    assert line.wait(hours=3) == ["resolved 1 page errors"]
    assert fitness(line, "gpu-1") == "fit"


def test_a_ticket_leaves_a_host_fit(monitor):
    line = cabled_hosts(monitor, "gpu-1")
    assert line.see("gpu-1", "drift", line.finding()) == ["opened 1 ticket drift"]
    assert fitness(line, "gpu-1") == "fit"


def test_a_host_is_not_called_fit_while_someone_works_on_its_link(monitor):
    line = cabled_hosts(monitor, "gpu-1", "gpu-2")
    line.window("gpu-1", minutes=10)
    assert [fitness(line, host) for host in ("gpu-1", "gpu-2")] == ["unknown", "fit"]
    line.wait(minutes=11)
    assert fitness(line, "gpu-1") == "fit"


@pytest.mark.parametrize(
    ("seen", "expected"),
    [
        ({"conditions": "stale_feed"}, "unknown"),
        ({"conditions": "no_baseline", "has_counters": False}, "unknown"),
        ({"is_dark": True}, "unknown"),
        ({"conditions": "no_baseline"}, "fit"),
    ],
)
def test_fit_needs_evidence(monitor, seen, expected):
    line = cabled_hosts(monitor, "gpu-1")
    line.see("gpu-1", state=State.UNKNOWN, **seen)
    assert fitness(line, "gpu-1") == expected


def test_names_that_are_no_one_host_are_unknown(monitor):
    line = cabled_hosts(monitor, "gpu-1.east.example", "gpu-1.west.example")
    break_link(line, "gpu-1.east.example")
    names = ("gpu-1.east.example", "gpu-1.west.example", "gpu-1", "gpu-9", "leaf-gpu-1.east.example")
    assert [fitness(line, name) for name in names] == ["unfit", "fit", "unknown", "unknown", "unknown"]
    grounds = [HostGround.SEVERAL_DOMAINS, HostGround.NO_SUCH_HOST, HostGround.NO_SUCH_HOST]
    assert [judge_host(monitor, name).ground for name in names[2:]] == grounds
    with pytest.raises(InputError):
        check_host(monitor, " ")


def test_a_monitor_that_has_stopped_assessing_vouches_for_nothing(monitor):
    line = cabled_hosts(monitor, "gpu-1", "gpu-2")
    break_link(line, "gpu-2")
    write_heartbeat(monitor)
    monitor.clock.advance(minutes=4)
    assert {check_host(monitor, host).reason for host in ("gpu-1", "gpu-2")} == {
        "the monitor has stopped assessing links"
    }
    assert fitness(line, "gpu-2") == "unknown"


def test_the_first_hosts_to_page_fill_the_share_and_the_rest_are_held(monitor):
    line = cabled_hosts(monitor, *(f"gpu-{n}" for n in range(10)))
    for host in ("gpu-7", "gpu-3", "gpu-1"):
        break_link(line, host)
        line.wait(hours=1)
    assert [fitness(line, host, 20) for host in ("gpu-7", "gpu-3", "gpu-1")] == ["unfit", "unfit", "held"]
    assert [fitness(line, host, 1) for host in ("gpu-7", "gpu-3")] == ["unfit", "held"]
    assert fitness(line, "gpu-1") == "unfit"
    held = check_host(monitor, "gpu-1", 20).reason
    assert held.startswith("3 of 10 hosts are in pages, which is over 20%; incident 3: gpu-1:")


def test_the_routes_give_json_and_one_line(monitor):
    line = cabled_hosts(monitor, "gpu-1", port=HOSTILE)
    break_link(line, "gpu-1")
    client = client_of(monitor)
    answer = client.get("/api/v1/check?host=gpu-1").json()
    assert (answer["fitness"], HOSTILE in answer["reason"]) == ("unfit", True)
    text = client.get("/api/v1/check.txt?host=gpu-1")
    assert (text.text, text.headers["content-type"]) == (f"unfit: {answer['reason']}\n", "text/plain; charset=utf-8")


def test_the_check_token_opens_the_check_and_nothing_else(monitor):
    cabled_hosts(monitor, "gpu-1")
    client = client_of(monitor, "192.0.2.1", token=TOKEN, check_token=CHECK_TOKEN)
    assert client.get("/api/v1/check?host=gpu-1").status_code == 401
    assert client.post("/sign-in", data={"token": CHECK_TOKEN}).status_code == 403
    client.headers["Authorization"] = f"Bearer {CHECK_TOKEN}"
    api = client.get("/api/v1/openapi.json", headers={"Authorization": f"Bearer {TOKEN}"}).json()["paths"]
    calls = [(method, re.sub("{.*?}", "1", path)) for path, methods in api.items() for method in methods]
    calls += [("get", "/"), ("get", "/metrics"), ("post", "/api/v1/check")]
    answers = {call: client.request(*call, params={"host": "gpu-1"}).status_code for call in calls}
    admitted = {call: code for call, code in answers.items() if code not in (303, 401)}
    assert admitted == {("get", "/api/v1/check"): 200, ("get", "/api/v1/check.txt"): 200}
    with pytest.raises(InputError, match="the same as token"):
        client_of(monitor, token=TOKEN, check_token=TOKEN)


def test_the_command_and_the_plugin_ask_a_server_and_make_no_database(monitor, tmp_path):
    program("curl", package="curl")
    line = cabled_hosts(monitor, "gpu-1", "gpu-2")
    break_link(line, "gpu-2")
    (folder := tmp_path / "node").mkdir()
    (tmp_path / "token").write_text(f"{CHECK_TOKEN}\n")
    node, nobody = Site(folder), f"http://127.0.0.1:{free_port()}"
    node.env["FIBERDRIFT_CHECK_TOKEN"] = CHECK_TOKEN

    def plugin(server, host):
        env = {"FIBERDRIFT_SERVER": server, "NODE_NAME": host, "CHECK_TOKEN_FILE": str(tmp_path / "token")}
        done = subprocess.run([PLUGIN], env=os.environ | env, capture_output=True, text=True, check=False)
        return done.returncode, done.stdout

    with served(configured(monitor, token=TOKEN, check_token=CHECK_TOKEN), "192.0.2.1") as url:
        for code, host in enumerate(("gpu-1", "gpu-2", "gpu-9")):
            assert plugin(url, host) == (code, node.run("check", host, "--server", url, expect=code).out)
        assert "not as fiberdrift does" in node.run("check", "gpu-2", "--server", f"{url}/links", expect=3).err
    assert "no answer" in node.run("check", "gpu-2", "--server", nobody, expect=3).err
    assert [plugin(nobody, "gpu-2")[0], plugin("", "gpu-2")[0]] == [2, 2]
    assert "give --server" in node.run("check", "gpu-2", expect=2).err
    assert list(folder.iterdir()) == []
    (rule,) = json.loads((PLUGIN.parent / "fiberdrift-monitor.json").read_text())["rules"]
    assert rule["path"].endswith(f"/{PLUGIN.name}")


def test_a_bug_does_not_exit_as_unfit(site, monkeypatch):
    monkeypatch.setattr("fiberdrift.services.scheduler.host_check.check_host", lambda *_: 1 / 0)
    assert "ZeroDivisionError" in site.run("check", "gpu-1", expect=3).err
