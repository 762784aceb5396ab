"""`explain` on a simulated cluster, through the real readers."""

from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import event

from detector.model.errors import InputError
from fiberdrift.pipeline.intake.embedded import handle_messages
from fiberdrift.services.explain.jobs import explain_logs
from fiberdrift.simulate.fabric.cluster import make_cluster
from fiberdrift.simulate.fabric.job_log import Job
from fiberdrift.simulate.fabric.network import Network
from fiberdrift.simulate.fabric.reports import counter_files, light_files, retest_file
from ingest.files.host_lists import expand_hosts
from tests.support.clock import START
from tests.support.inputs import port_error

CLUSTER = make_cluster(hosts=4, rails=2, hosts_a_leaf=2, spines=1, uplinks=1)
CABLES = {cable.name: cable for cable in CLUSTER.cables}


class Night:
    def __init__(self, site):
        self.site, self.monitor, self.network = site, site.monitor(), Network(CLUSTER, START)
        (site.folder / "map.csv").write_bytes(CLUSTER.cable_map())
        site.run("links", "import", "map.csv")
        self.job = Job(CLUSTER.hosts)
        self.job.start(START)
        self.run(0, 6, 5)

    def run(self, *steps_minutes):
        files = []
        for minutes in steps_minutes:
            self.network.advance(minutes * 60)
            files += [*counter_files(self.network), *light_files(self.network)]
        self.send(*files)

    def send(self, *files):
        assert handle_messages(self.monitor, [message for file in files for message in file.messages()]) == []

    def soil(self, name):
        cable = CABLES[name]
        self.network.dirty(cable, 11, 0.8, self.network.margin_db(cable, 11) - 0.4)
        self.run(1, 2)
        return cable

    def explain(self, *arguments):
        if self.job.lines:
            (self.site.folder / "job.log").write_bytes(self.job.file().data)
        return self.site.run("explain", *arguments)

    def suspects(self, *arguments):
        return [each["link"] for each in self.explain(*arguments, "--json").records[0]["suspects"]]


@pytest.fixture
def night(site):
    return Night(site)


def test_a_job_log_leads_to_the_dirty_panel_even_after_it_was_cleaned(night):
    cable = CABLES["gpu-003-r2"]
    for name, data in CLUSTER.baselines([cable], [11]):
        (night.site.folder / name).write_bytes(data)
        night.site.run("baseline", "import", name)
    night.soil(cable.name)
    night.job.port_error(night.network.now, cable.a)
    night.run(3, 40)
    night.send(retest_file(night.network, cable, 11))
    night.network.clean(cable, 11)
    night.run(5)
    night.send(retest_file(night.network, cable, 11))
    night.run(200)

    out = night.explain("job.log").out
    assert out.startswith("Fiber is the likely cause: gpu-003:mlx5_1 ↔ leaf-04:1/1.\n4 hosts and 12 links")
    assert "Time zone assumed: UTC." in out
    assert "Receive lane 2 of gpu-003 has had errors since 03:12 UTC" in out
    assert "NCCL logged a port error there at 03:14 UTC." in out
    assert "(panel PP-L02)" in out
    assert night.suspects("--hosts", "gpu-[001-004]", "--at", "2026-03-02 03:05") == []
    assert night.suspects("--hosts", "gpu-[001-004]", "--at", "2026-03-02 07:20") == []


def test_it_covers_the_hosts_links_and_the_switch_links_between_them(night):
    night.soil("leaf-03-p3")
    assert night.suspects("--hosts", "gpu-[001,003]", "--at", "2026-03-02 03:14") == ["leaf-03-p3"]
    assert night.suspects("--hosts", "gpu-[001-002]", "--at", "2026-03-02 03:14") == []
    assert night.suspects("--hosts", "gpu-003", "--at", "2026-03-02 03:14") == []


def test_a_peer_that_logged_nothing_is_one_of_the_jobs_hosts(night):
    night.soil("gpu-003-r2")
    line = "gpu-001:9:9 [0] net_ib.cc:1 NCCL WARN NET/IB : Got completion from peer {}<37001> with error 12, len 0\n"
    (night.site.folder / "rank0.log").write_text(line.format("gpu-003") + line.format("192.0.2.9"))
    (answer,) = night.site.run("explain", "rank0.log", "--at", "2026-03-02 03:14", "--json").records
    assert (answer["hosts"], answer["suspects"][0]["link"]) == (["gpu-001", "gpu-003"], "gpu-003-r2")


def test_a_watchdog_line_reaches_back_to_when_the_job_stalled(night):
    cable = night.soil("gpu-001-r1")
    night.job.watchdog(night.network.now, timedelta(minutes=60))
    night.network.clean(cable, 11)
    night.run(10, 30, 30)
    assert night.suspects("job.log") == [cable.name]


@pytest.mark.parametrize("fault", [Job.gpu_fault, Job.gpu_fell_off])
@pytest.mark.parametrize("minutes_later", [-3, 0])
def test_a_gpu_fault_is_the_headline_and_a_bad_link_is_listed_apart(night, fault, minutes_later):
    cable = night.soil("gpu-001-r1")
    fault(night.job, night.network.now + timedelta(minutes=minutes_later), "gpu-002")
    night.job.retries_exceeded(night.network.now + timedelta(seconds=30), cable.a)
    night.run(2, 2)
    (answer,) = night.explain("job.log", "--json").records
    assert answer["verdict"] == "The likely cause is on gpu-002, by the logs: a GPU fault."
    assert (answer["suspects"], [each["link"] for each in answer["background"]]) == ([], [cable.name])


def test_a_gpu_error_that_follows_a_port_error_does_not_clear_the_link(night):
    cable = night.soil("gpu-001-r1")
    night.job.port_error(night.network.now, cable.a)
    night.job.gpu_fault(night.network.now + timedelta(seconds=20), "gpu-002")
    night.run(2)
    assert night.suspects("job.log") == [cable.name]


def test_errors_that_began_after_the_job_stalled_did_not_stop_it(night):
    night.job.watchdog(night.network.now, timedelta(minutes=30))
    night.run(5, 5)
    cable = night.soil("gpu-001-r1")
    night.job.port_error(night.network.now, cable.a)
    night.run(10, 10)
    (answer,) = night.explain("job.log", "--json").records
    assert answer["verdict"] == "There is no optical evidence on the 12 links checked."
    assert [each["link"] for each in answer["background"]] == [cable.name]


def test_another_jobs_stored_lines_are_not_taken_for_this_logs(night):
    earlier = Job(CLUSTER.hosts)
    earlier.gpu_fault(night.network.now, "gpu-002")
    night.send(earlier.file())
    cable = night.soil("gpu-001-r1")
    night.job.retries_exceeded(night.network.now, cable.a)
    night.run(2)
    (answer,) = night.explain("job.log", "--json").records
    assert [each["link"] for each in answer["suspects"]] == [cable.name]
    assert "GPU" not in " ".join(answer["log_points_to"])
    assert answer["also"][0].startswith("In the hosts' stored logs: A GPU fault")


def test_the_kernels_stored_xid_explains_a_log_that_only_timed_out(night):
    syslog = Job(CLUSTER.hosts)
    syslog.gpu_fell_off(night.network.now, "gpu-002")
    night.send(syslog.file())
    night.job.watchdog(night.network.now)
    night.run(5, 10)
    assert "gpu-002" in night.explain("job.log", "--json").records[0]["verdict"]


@pytest.mark.parametrize("is_traced", [True, False])
def test_a_break_that_was_mended_before_the_watchdog_fired_is_found(night, is_traced):
    cable = CABLES["gpu-003-r2"]
    for name, data in CLUSTER.baselines([cable], [11]):
        (night.site.folder / name).write_bytes(data)
        night.site.run("baseline", "import", name)
    night.network.cut(cable, 11, 30.0)
    night.job.watchdog(night.network.now, timedelta(minutes=30))
    night.run(1, 3)
    if is_traced:
        night.send(retest_file(night.network, cable, 11))
    night.run(4)
    night.network.clean(cable, 11)
    night.site.run("repair", cable.name, "reseated", "--at", night.network.now.isoformat())
    night.run(1)
    night.send(retest_file(night.network, cable, 11))
    night.run(10, 20)
    (suspect,) = night.explain("job.log", "--json").records[0]["suspects"]
    assert (suspect["link"], suspect["state"], suspect["cause"]) == (cable.name, "down", "fiber")
    assert night.suspects("--hosts", "gpu-[001-004]", "--at", night.job.ended_at.isoformat()) == [cable.name]


@pytest.mark.parametrize(
    "error",
    [
        "RuntimeError: CUDA error: an illegal memory access was encountered",
        "RuntimeError: CUDA driver error: unknown error",
        "RuntimeError: cuDNN error: CUDNN_STATUS_EXECUTION_FAILED",
        "RuntimeError: Triton Error [CUDA]: an illegal memory access was encountered",
        "Cuda failure 700 'an illegal memory access was encountered'",
    ],
)
def test_an_undated_cuda_error_outranks_the_retries_that_follow_it(night, error):
    cable = night.soil("gpu-001-r1")
    night.job.retries_exceeded(night.network.now, cable.a)
    traceback, retries = f"[rank3]: {error}\n".encode(), night.job.file().data
    for log, verdict in ((traceback + retries, "The likely cause is in the job"), (retries + traceback, "Fiber is")):
        (night.site.folder / "job.out").write_bytes(log)
        assert night.site.run("explain", "job.out").out.startswith(verdict)


@pytest.mark.parametrize(
    "line",
    [
        "NVRM: Xid (PCI:0000:3b:00): 63, pid=4100, Row Remapper: New row marked for remapping",
        "NVRM: Xid (PCI:0000:3b:00): 92, pid=4100, High single-bit ECC error rate",
        "nvidia-nvswitch3: SXid (PCI:0000:c1:00.0): 28006, Non-fatal, Link 46 MC TS crumbstore MCTO (First)",
    ],
)
def test_an_xid_that_jobs_survive_clears_no_link(night, line):
    cable = night.soil("gpu-001-r1")
    now = night.network.now
    night.job.lines.append((now - timedelta(minutes=1), f"{now - timedelta(minutes=1):%FT%T%z} gpu-002 kernel: {line}"))
    night.job.retries_exceeded(now, cable.a)
    assert night.suspects("job.log") == [cable.name]


def test_with_no_optical_evidence_it_says_what_else_there_is(night):
    night.network.ends[CABLES["gpu-001-r1"].b].is_congested = True
    night.run(2)
    night.job.gpu_fault(night.network.now, "gpu-002")
    out = night.explain("job.log", "--hosts", "gpu-099").out
    assert out.startswith("The likely cause is on gpu-002, by the logs: a GPU fault.")
    assert "gpu_fault line on gpu-002, from 03:13:00 UTC" in out
    assert "Congestion showed in that hour on 1 link: gpu-001-r1." in out
    assert "12 links with no baseline" in out
    assert "1 host not in the cable map: gpu-099" in out


def test_a_time_with_no_samples_is_said_to_lack_them(night):
    night.run(300)
    (answer,) = night.explain("--hosts", "gpu-001", "--at", "2026-03-02 05:00", "--json").records
    assert answer["verdict"].endswith("but 2 of them had no counters.")
    assert answer["lacking_data"][0]["reason"].startswith("no counters at that time")
    assert answer["verdict_kind"] == "no_evidence"
    assert answer["lacking_data"][0]["missing"] == ["counters_at_that_time", "baseline"]


def test_links_that_were_mended_at_different_times_are_each_judged_before_their_own_visit(night):
    def explained():
        statements = []
        event.listen(night.monitor.database.engine, "before_execute", lambda *_: statements.append(1))
        answer = explain_logs(night.monitor, (), CLUSTER.hosts, night.network.now)
        return {each.link: each.state for each in answer.suspects}, len(statements)

    def break_and_mend(name):
        night.network.cut(CABLES[name], 11, 30.0)
        night.run(1, 3)
        night.network.clean(CABLES[name], 11)
        night.site.run("repair", name, "reseated", "--at", (night.network.now + timedelta(seconds=5)).isoformat())
        night.run(1, 1)

    break_and_mend("gpu-001-r1")
    _, statements_for_one = explained()
    break_and_mend("gpu-002-r2")
    break_and_mend("gpu-003-r1")
    states, statements = explained()
    assert states == dict.fromkeys(("gpu-001-r1", "gpu-002-r2", "gpu-003-r1"), "down")
    assert statements <= statements_for_one


def test_a_host_that_restarts_makes_no_suspect(night):
    night.network.power_off("gpu-002", cleanly=False)
    night.run(1, 4)
    night.network.power_on("gpu-002")
    night.run(2, 2)
    (answer,) = night.explain("--hosts", "gpu-[001-004]", "--at", "2026-03-02 03:12", "--json").records
    assert (answer["suspects"], answer["also"]) == ([], ["gpu-002 restarted or went off at about that time."])


def test_output_with_no_nccl_line_does_not_stop_the_answer(night):
    cable = night.soil("gpu-001-r1")
    (night.site.folder / "job.out").write_text("step 10 loss 2.3\nsrun: error: gpu-001: task 3: Killed\n")
    (night.site.folder / "job.err").touch()
    asked = ("job.out", "job.err", "--hosts", "gpu-001", "--at", night.network.now.isoformat())
    assert night.suspects(*asked) == [cable.name]
    assert "The log has no NCCL, PyTorch or kernel line that tells of a failure." in night.explain(*asked).out


def test_a_time_that_is_still_to_come_gets_no_verdict(site):
    ahead = f"{datetime.now(UTC) + timedelta(hours=8):%Y-%m-%d %H:%M:%S}"
    (site.folder / "job.log").write_text(f"[{ahead}] {port_error()}")
    assert "the log may be in another zone" in site.run("explain", "job.log", expect=2).err
    assert "is still to come" in site.run("explain", "--hosts", "gpu-041", "--at", ahead, expect=2).err
    assert "no link was checked" in site.run("explain", "job.log", "--at", "now").out


def test_it_asks_for_what_it_needs(site):
    assert "give a job's log, or its hosts" in site.run("explain", expect=2).err
    (site.folder / "scrape").write_bytes(next(counter_files(Network(CLUSTER, START))).data)
    assert "is no job or kernel log" in site.run("explain", "scrape", expect=2).err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("gpu-[1-", "do not pair up"),
        ("gpu-[[1]]", "do not pair up"),
        ("gpu-[9-1]", "not a range"),
        ("gpu-[]", "not a range"),
        ("gpu-[1-999999999]", "limit of 100,000"),
        ("a[1-999]b[1-999]", "limit of 100,000"),
    ],
)
def test_a_bad_host_list_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        expand_hosts(text)
