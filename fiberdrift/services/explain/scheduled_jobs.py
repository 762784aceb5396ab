"""Explaining a job by what its scheduler knows of it: Slurm's hosts and times, or the nodes of its pods."""

import dataclasses
from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from detector.assess.jobs.logs import LOOK_BACK
from detector.model.explanation import Explanation
from detector.model.samples import CLOCKS_DIFFER, LogEvent
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.services.explain.jobs import explain_logs
from ingest.collect.slurm import find_job
from ingest.formats.base.reading import ParsedFile
from ingest.formats.logs.pods import PodMap
from ingest.wire.messages import LogEvents


def explain_slurm_job(
    monitor: Monitor,
    job_id: str,
    readings: Sequence[ParsedFile] = (),
    hosts: Sequence[str] = (),
    at: datetime | None = None,
    look_back: timedelta | None = None,
) -> Explanation:
    """Explains a job with the hosts and the end that Slurm gives. `hosts` adds to them, and `at` replaces the end."""
    run = find_job(job_id)
    if not (at or look_back or readings):
        # What a link did before the job began did not stop it.
        look_back = min(LOOK_BACK, (run.ended_at or monitor.clock()) - run.started_at + CLOCKS_DIFFER)
    return replace(explain_logs(monitor, readings, (*run.hosts, *hosts), at or run.ended_at, look_back), job=run)


def on_nodes(pods: PodMap, readings: Sequence[ParsedFile], hosts: Sequence[str]) -> tuple[list[ParsedFile], list[str]]:
    """Replaces each pod by its node in the logs and the hosts. If they name no host, all the pods' nodes count."""

    def moved(event: LogEvent) -> LogEvent:
        return replace(
            event, host=event.host and pods.node_of(event.host), peer=event.peer and pods.node_of(event.peer)
        )

    logs = [
        dataclasses.replace(
            reading,
            hosts=tuple(map(pods.node_of, reading.hosts)),
            messages=[
                replace(each, events=tuple(map(moved, each.events))) if isinstance(each, LogEvents) else each
                for each in reading.messages
            ],
        )
        for reading in readings
    ]
    names_none = not hosts and not any(reading.hosts for reading in readings)
    return logs, pods.nodes if names_none else list(map(pods.node_of, hosts))
