"""The health check, `explain --job` and `campaign follow`, against one real Slurm."""

import os
import shutil
import subprocess
from types import SimpleNamespace
from unittest import mock

import pytest

from detector.model.campaigns import CampaignScope
from detector.model.links import End, Link
from fiberdrift.runtime.monitor import open_monitor
from fiberdrift.services.campaigns.running.actions import cancel_campaign, start_campaign
from tests.support.fabric import Fabric
from tests.support.processes import eventually, free_port
from tests.support.schedulers import Slurm, break_link, cabled_hosts, mend_link
from tests.support.shared import ROOT
from tests.support.web import CHECK_TOKEN, TOKEN, configured, served

HEALTH_CHECK = ROOT / "deploy/slurm/fiberdrift-health-check"
NODES = ("gpu-1", "gpu-2", "gpu-3", "gpu-4")
TYPED = '$(touch ran);`touch ran` * State=DOWN %s "q" \\n'


@pytest.fixture(scope="module")
def cluster():
    with Slurm(NODES[0], NODES[1:]) as started:
        yield started


@pytest.fixture
def slurm(cluster, site):
    site.env |= cluster.env
    yield cluster
    if drained := cluster.run("sinfo", "--noheader", "--states=drain", "--format=%N"):
        cluster.update(drained, "UNDRAIN")


def health_check(slurm, url, *nodes, percent=100):
    env = {"FIBERDRIFT_SERVER": url, "MAX_DRAINED_PERCENT": str(percent), "FIBERDRIFT_CHECK_SETTINGS": os.devnull}
    env["CHECK_TOKEN_FILE"] = str(slurm.folder / "check-token")
    for node in nodes:
        env["SLURMD_NODENAME"] = node
        subprocess.run([HEALTH_CHECK], env=os.environ | slurm.env | env, cwd=slurm.folder, check=True)
    return [slurm.reason(node) for node in nodes]


def test_slurmd_drains_its_node_on_a_page_and_then_a_job_on_it_is_explained(slurm, monitor, site):
    line = cabled_hosts(monitor, *NODES, port=TYPED)
    break_link(line, "gpu-1")
    (slurm.folder / "check-token").write_text(CHECK_TOKEN)
    with served(configured(monitor, token=TOKEN, check_token=CHECK_TOKEN), "192.0.2.1") as url:
        (settings := slurm.folder / "check.env").write_text(f"FIBERDRIFT_SERVER={url}\n")
        exports = f"SLURM_CONF={slurm.env['SLURM_CONF']} FIBERDRIFT_CHECK_SETTINGS={settings}"
        exports += f" CHECK_TOKEN_FILE={slurm.folder}/check-token"
        slurm.health_check.write_text(f"#!/bin/sh\n{exports} exec {HEALTH_CHECK}\n")
        slurm.health_check.chmod(0o755)
        node = slurm.start_node()
        eventually(lambda: slurm.reason("gpu-1") != "none", 30, lambda: node.log)
        typed = TYPED.replace('"', "'")
        assert slurm.reason("gpu-1") == f"fiberdrift: incident 1: gpu-1:mlx5_2 ↔ leaf-gpu-1:{typed} paged as break"
        mend_link(line, "gpu-1")
        assert health_check(slurm, url, "gpu-1") == ["none"]
    assert not list(slurm.folder.rglob("ran"))

    job = slurm.run("sbatch", "--parsable", "--nodelist=gpu-1", "--wrap=exit 1")
    slurm.wait_for(job, "FAILED")
    # Slurm's times are instants, whatever zone the monitor keeps.
    site.env["FIBERDRIFT_TIMEZONE"] = "Asia/Tokyo"
    (answer,) = site.run("explain", "--job", job, "--json").records
    end = subprocess.check_output(["date", "-u", "+%FT%TZ", "-d", slurm.run("squeue", "-htall", f"-j{job}", "-o%e")])
    assert (answer["hosts"], answer["links_checked"], answer["at"]) == (["gpu-1"], 1, end.decode().strip())
    assert answer["also"][0].endswith("as FAILED.")
    # With no squeue, only the completion log knows the job, as it is once the controller has forgotten it.
    (site.folder / "sacct").symlink_to(shutil.which("sacct"))
    with mock.patch.dict(site.env, PATH=str(site.folder)):
        assert site.run("explain", "--job", job, "--json").records[0]["at"] == answer["at"]
    assert "knows no job 999" in site.run("explain", "--job", "999", expect=2).err
    assert "not a Slurm job's id" in site.run("explain", "--job", "1,2", expect=2).err


def test_only_a_page_drains_and_only_its_own_drain_is_lifted(slurm, monitor):
    line = cabled_hosts(monitor, *NODES)
    line.see("gpu-2", "drift", line.finding())
    break_link(line, "gpu-3")
    break_link(line, "gpu-4")
    slurm.update("gpu-4", "DRAIN", "bad DIMM")
    nobody = f"http://127.0.0.1:{free_port()}"
    assert health_check(slurm, nobody, "gpu-3") == ["none"]
    with served(monitor) as url:
        trend, ours, theirs = health_check(slurm, url, "gpu-2", "gpu-3", "gpu-4")
        assert (trend, ours.startswith("fiberdrift: incident"), theirs) == ("none", True, "bad DIMM")
        mend_link(line, "gpu-3")
        mend_link(line, "gpu-4")
        assert health_check(slurm, nobody, "gpu-3") == [ours]
        assert health_check(slurm, url, "gpu-3", "gpu-4") == ["none", "bad DIMM"]


def test_draining_stops_at_the_stated_share(slurm, monitor):
    line = cabled_hosts(monitor, *NODES)
    break_link(line, "gpu-2")
    line.wait(hours=1)
    break_link(line, "gpu-3")
    with served(monitor) as url:
        assert [each != "none" for each in health_check(slurm, url, "gpu-3", "gpu-2", percent=25)] == [False, True]
        # Its drain is still in place, though the server no longer counts it.
        mend_link(line, "gpu-2")
        assert health_check(slurm, url, "gpu-3", percent=25) == ["none"]
        assert [each != "none" for each in health_check(slurm, url, "gpu-2", "gpu-3", percent=25)] == [False, True]


def test_a_campaign_follows_the_drained_nodes(slurm, site, monkeypatch):
    with open_monitor(site.settings()) as monitor:
        Fabric(monitor).map(*(Link(name=n, a=End(n, "mlx5_2", is_host=True), b=End("leaf", n)) for n in NODES))
        start_campaign(monitor, CampaignScope(site=True))
        slurm.update("gpu-[2-3]", "DRAIN", "re-test")
        assert site.run("campaign", "follow", 1, "--json").records[0]["hosts"] == ["gpu-2", "gpu-3"]
        site.run("campaign", "wave", "start", 1)
        slurm.update("gpu-2", "UNDRAIN")
        clock = SimpleNamespace(sleep=lambda _: cancel_campaign(monitor, 1, "hall closed"))
        monkeypatch.setattr("fiberdrift.cli.retest.campaign.time", clock)
        result = site.run("campaign", "follow", 1, "--every", "1m")
    assert result.out == "Slurm has drained 1 host with work in this campaign: gpu-3.\nNo longer drained: gpu-2.\n"
    assert "the running wave unplugs gpu-2" in result.err
    assert "has closed" in result.err
