"""Filling in history from a real Prometheus, whose past is made by promtool."""

import subprocess
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from detector.model.errors import ServiceError
from ingest.collect import history
from ingest.collect.remote import PrometheusServer
from ingest.collect.spool import Spool
from tests.support.inputs import context
from tests.support.processes import program
from tests.support.servers import Prometheus
from tests.support.site import Site

HOUR = timedelta(hours=1)
END_S = int(time.time()) // 3600 * 3600 - 4 * 3600
MOMENTS_S = range(END_S - 5 * 3600, END_S + 1, 3600)
SERIES = (
    'node_uname_info{instance="10.0.0.1:9100",nodename="gpu-041"}',
    'node_infiniband_link_downed_total{instance="10.0.0.1:9100",device="mlx5_2",port="1"}',
    'node_network_carrier{instance="10.0.0.1:9100",device="veth1"}',
    'transceiver_laser_bias_current_milliamperes{instance="leaf-08:9458",interface="swp1",laser_index="0"}',
    'PortRcvErrors{node_guid="2c9",port_num="2"}',
    'optic_rx_power_dbm{instance="leaf-08:9458"}',
)


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    lines = (f"{series} {count} {at_s - 20}\n" for series in SERIES for count, at_s in enumerate(MOMENTS_S, 1))
    (folder / "past.txt").write_text("".join(lines) + "# EOF\n")
    command = [program("promtool", package="Prometheus (Debian: prometheus)"), "tsdb", "create-blocks-from"]
    subprocess.run([*command, "openmetrics", "past.txt", "tsdb"], cwd=folder, check=True, capture_output=True)
    with Prometheus(folder, {}) as server:
        yield server


class Outlet:
    def __init__(self, most_polls=1000):
        self.polls, self.most_polls = [], most_polls

    def send(self, messages):
        if len(self.polls) >= self.most_polls:
            raise ServiceError("the broker is down")
        self.polls += messages


def fill_in(prometheus, folder, outlet, hours=12, path=""):
    now = datetime.now(UTC)
    with httpx.Client() as client, closing(Spool(folder, 2**20)) as spool:
        server = PrometheusServer(prometheus.url + path, client, 60)
        backfill = history.Backfill(server, now - hours * HOUR, HOUR, spool, context(now=now))
        list(backfill.send(outlet))
    return outlet.polls


def test_history_is_marked_and_comes_oldest_first_with_nothing_for_a_dead_exporter(prometheus, tmp_path):
    polls = fill_in(prometheus, tmp_path, Outlet())
    assert all(poll.backfill for poll in polls)
    assert [poll.at.timestamp() for poll in polls] == sorted([*MOMENTS_S] * 3)
    by_device = {poll.device: poll.ports for poll in polls}
    assert [sample.counters for sample in by_device["gpu-041"]] == [{"link_downed": 6}]
    assert by_device["leaf-08"][0].bias_ma == (6,)
    assert by_device["00000000000002c9"][0].counters == {"rcv_errors": 6}


def test_a_run_that_stopped_goes_on_with_nothing_lost_or_doubled(prometheus, tmp_path, monkeypatch):
    whole = fill_in(prometheus, tmp_path, Outlet())
    monkeypatch.setattr(history, "VALUES_A_PAGE", 2)
    first = Outlet(most_polls=4)
    with pytest.raises(ServiceError):
        fill_in(prometheus, tmp_path, first)
    assert 0 < len(first.polls) < len(whole)
    assert first.polls + fill_in(prometheus, tmp_path, Outlet(), path="/") == whole
    with pytest.raises(ServiceError):
        fill_in(prometheus, tmp_path, Outlet(most_polls=4))
    assert fill_in(prometheus, tmp_path, Outlet(), hours=14) == whole


def test_the_command_fills_in_and_ends(prometheus, tmp_path):
    with Site(tmp_path) as site:
        result = site.run("collect", "--prometheus", prometheus.url, "--since", "1d", "--step", "1h")
        assert "Filled in 18 samples since" in result.out
        assert "Refused" not in result.err
        assert "not known: optic_rx_power_dbm" in result.err
        assert "needs --prometheus" in site.run("collect", "--sysfs", "--since", "1d", expect=2).err
