"""Jobs and drained nodes, from Slurm's commands. Its JSON changes between versions, so formats are stated."""

import os
import re
import subprocess
from datetime import UTC, datetime

from detector.model.errors import InputError, ServiceError
from detector.model.explanation import JobRun
from ingest.files.host_lists import expand_hosts

_TIMEOUT_S = 20
_JOB_ID = re.compile(r"[0-9]{1,10}(?:[_+][0-9]{1,10})?")
_NO_NODES = ("", "None assigned", "(null)")
_STILL_RUNNING = ("RUNNING", "SUSPENDED", "CONFIGURING")
_FAILED = ("FAILED", "NODE_FAIL", "REQUEUED", "TIMEOUT", "OUT_OF_MEMORY")
_SACCT_FORMAT = ("--noheader", "--parsable2", "--format=JobID,State,Start,End,NodeList")


def find_job(job_id: str) -> JobRun:
    """The job's last run that failed, or else its last run."""
    if not _JOB_ID.fullmatch(job_id):
        raise InputError(f"{job_id[:40]!r} is not a Slurm job's id, such as 4242 or 4242_7")
    # Accounting keeps every run. A site that has none may keep a completion log, and the controller knows recent jobs.
    runs, answers = [], []
    for sources in (
        [("sacct", f"--jobs={job_id}", "--allocations", "--duplicates", *_SACCT_FORMAT)],
        [
            ("sacct", f"--jobs={job_id}", "--completion", *_SACCT_FORMAT),
            ("squeue", f"--jobs={job_id}", "--all", "--states=all", "--noheader", "--format=%i|%T|%S|%e|%N"),
        ],
    ):
        for command in sources:
            try:
                runs += read_job_runs(_run(*command))
            except ServiceError as error:
                answers.append(str(error))
        if runs:
            return _run_to_explain(job_id, runs)
    if answers and answers[-1].startswith("squeue") and "Invalid job id" not in answers[-1]:
        raise ServiceError(answers[-1])
    raise InputError(f"Slurm knows no job {job_id} that has started: give its hosts and its time")


def _run_to_explain(job_id: str, runs: list[JobRun]) -> JobRun:
    if len(tasks := sorted({run.id for run in runs if "_" in run.id})) > 1:
        raise InputError(f"job {job_id} is an array: name one task, such as {tasks[0]}")
    last = max(runs, key=lambda run: (run.state in _FAILED, run.started_at))
    # The parts of a heterogeneous job start together.
    hosts = (host for run in runs if run.started_at == last.started_at for host in run.hosts)
    return JobRun(job_id, last.state, last.started_at, last.ended_at, tuple(dict.fromkeys(hosts)))


def read_job_runs(text: str) -> list[JobRun]:
    """Jobs that have not started are left out.

    >>> read_job_runs("7|CANCELLED by 0|1772352000|1772355600|gpu-[1-2]")[0].hosts
    ('gpu-1', 'gpu-2')
    """
    runs = []
    for line in filter(str.strip, text.splitlines()):
        cells = [cell.strip() for cell in line.split("|")]
        if len(cells) != 5:
            raise InputError(f"Slurm printed {line[:80]!r}, where a job was expected")
        job_id, state, start, end, nodes = cells
        state = state.partition(" ")[0]
        if nodes not in _NO_NODES and state != "PENDING" and (started_at := _time(start)):
            # For a running job, squeue gives its time limit as its end.
            ended_at = None if state in _STILL_RUNNING else _time(end)
            runs.append(JobRun(job_id, state, started_at, ended_at, tuple(expand_hosts(nodes))))
    return runs


def _time(text: str) -> datetime | None:
    """Parses a time, or gives None for `Unknown` and the like. The completion log has local time, not Unix seconds."""
    try:
        return (
            datetime.fromtimestamp(int(text), UTC) if text.isdigit() else datetime.fromisoformat(text).astimezone(UTC)
        )
    except (ValueError, OverflowError, OSError):
        return None


def drained_nodes() -> list[str]:
    return read_drained_nodes(_run("sinfo", "--all", "--noheader", "--Node", "--format=%N|%T"))


def read_drained_nodes(text: str) -> list[str]:
    """A node that is still draining runs a job, and is left out. A mark after the state says more about the node.

    >>> read_drained_nodes("gpu-1|drained*\\ngpu-2|draining\\ngpu-3|idle")
    ['gpu-1']
    """
    rows = (line.strip().partition("|") for line in text.splitlines())
    return list(dict.fromkeys(node for node, _, state in rows if state.rstrip("*~#!%$@^-") == "drained"))


def _run(*command: str) -> str:
    # A user's own defaults for these commands would filter or reshape what they print.
    env = {name: value for name, value in os.environ.items() if not name.startswith(("SINFO_", "SQUEUE_", "SACCT_"))}
    try:
        done = subprocess.run(
            command,
            env=env | {"SLURM_TIME_FORMAT": "%s"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIMEOUT_S,
            check=False,
        )
    except OSError as error:
        raise ServiceError(f"{command[0]}: {error.strerror}. Run this where Slurm's commands work") from error
    except subprocess.TimeoutExpired as error:
        raise ServiceError(f"{command[0]}: no answer within {_TIMEOUT_S} s") from error
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or f"exited with {done.returncode}"
        raise ServiceError(f"{command[0]}: {cause.removeprefix(f'{command[0]}: ')}")
    return done.stdout
