"""Say whether fiber is why a job failed, and which link."""

from collections.abc import Iterator
from datetime import tzinfo
from pathlib import Path
from typing import Annotated

import typer

from alerts.render.explanation import DescribedExplanation, describe_explanation
from detector.model.errors import InputError
from detector.model.formatting import counted, describe_time, some_of
from detector.model.grouping import grouped
from fiberdrift.cli.common.output import JsonOption, print_results, styled
from fiberdrift.runtime.monitor import open_monitor
from fiberdrift.runtime.settings import read_context
from fiberdrift.services.explain.jobs import explain_logs
from fiberdrift.services.explain.scheduled_jobs import explain_slurm_job, on_nodes
from ingest.files.host_lists import expand_hosts
from ingest.files.times import parse_duration
from ingest.formats.logs.pods import MAX_POD_LIST_BYTES, read_pods
from ingest.formats.reader import read_paths
from ingest.wire.messages import Unreadable

_SHOWN = 10


def explain(
    logs: Annotated[list[Path] | None, typer.Argument(metavar="[LOG]...", help="The job's output.")] = None,
    hosts: Annotated[str | None, typer.Option(help="A Slurm host list, such as 'gpu-\\[001-064]'.")] = None,
    job: Annotated[str | None, typer.Option(metavar="ID", help="Take the hosts and the time from Slurm.")] = None,
    pods: Annotated[
        typer.FileBinaryRead | None,
        typer.Option(metavar="FILE", help="The output of `kubectl get pods -o wide`; - is standard input."),
    ] = None,
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="When it failed. Default: by the log, else now.")
    ] = None,
    look_back: Annotated[
        str | None, typer.Option(metavar="DURATION", help="How long before that to look. Default: 35m, or by the log.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    names, back = expand_hosts(hosts or ""), parse_duration(look_back) if look_back else None
    with open_monitor() as monitor:
        context = read_context(monitor.settings, monitor.clock(), at, preview=True, expects_logs=True)
        readings = []
        for result in read_paths(logs or (), context):
            if isinstance(result, Unreadable):
                raise InputError(result.reason)
            readings.append(result)
        if pods:
            readings, names = on_nodes(read_pods(pods.name, pods.read(MAX_POD_LIST_BYTES + 1)), readings, names)
        if job is not None:
            answer = explain_slurm_job(monitor, job.strip(), readings, names, context.at, back)
        else:
            answer = explain_logs(monitor, readings, names, context.at, back)
    explanation = describe_explanation(answer, monitor.settings.zone, monitor.clock())
    print_results(as_json, [explanation], explanation_lines(explanation, monitor.settings.zone))


def explanation_lines(explanation: DescribedExplanation, zone: tzinfo) -> Iterator[str]:
    start, at, end = (moment.astimezone(zone) for moment in (explanation.start, explanation.at, explanation.end))
    yield explanation.verdict
    yield (
        f"{counted(len(explanation.hosts), 'host')} and {counted(explanation.links_checked, 'link')}, "
        f"around {describe_time(at)} (from {start:%H:%M} to {end:%H:%M}). Time zone assumed: {explanation.timezone}."
    )
    for rank, suspect in enumerate(explanation.suspects[:_SHOWN], 1):
        name = suspect.title if suspect.link in suspect.title else f"{suspect.title} ({suspect.link})"
        yield f"\n{rank}. {name}: {styled(suspect.state.value)}, cause {suspect.cause}, {suspect.confidence} confidence"
        yield from (f"   {sentence}" for sentence in filter(None, (*suspect.evidence, suspect.advice)))
    if len(explanation.suspects) > _SHOWN:
        yield f"\nAnd {len(explanation.suspects) - _SHOWN:,} more suspects: see --json."
    yield from _section("The logs point to", explanation.log_points_to)
    yield from _section("Also", explanation.also)
    others = [f"{each.link} ({each.state}): {' '.join(each.evidence[:1])}" for each in explanation.background]
    yield from _section("Links in trouble, which did not stop the job", others)
    by_reason = grouped((gap.reason, gap.link) for gap in explanation.lacking_data)
    lacks = [
        f"{counted(len(names), 'link')} with {reason}: {some_of(names, _SHOWN)}" for reason, names in by_reason.items()
    ]
    if unknown := list(explanation.unknown_hosts):
        lacks.append(f"{counted(len(unknown), 'host')} not in the cable map: {some_of(unknown, _SHOWN)}")
    yield from _section("Lacking data", lacks)


def _section(title: str, lines: list[str]) -> Iterator[str]:
    if lines:
        yield f"\n{title}:"
        yield from (f"   {line}" for line in lines[:_SHOWN])
    if len(lines) > _SHOWN:
        yield f"   And {len(lines) - _SHOWN:,} more: see --json."
