"""Send re-tests, counters, logs or readings into the monitor. Exits 2 if any was refused; the rest go in."""

import sys
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec import structs

from detector.model.errors import InputError
from detector.model.formatting import counted
from fiberdrift.cli.common.options import Facts, LaunchOption, stated_facts, takes
from fiberdrift.cli.common.output import JsonOption, print_error, print_json, progress
from fiberdrift.pipeline.intake.route import open_intake
from fiberdrift.runtime.settings import load_settings, read_context
from ingest.formats.base.reading import ParsedFile
from ingest.formats.reader import messages_of, read_paths
from ingest.wire.messages import Message, PortPoll, TraceMessage

if TYPE_CHECKING:
    from fiberdrift.runtime.monitor import Monitor


@takes("stated", stated_facts)
def send(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files, folders or zips.", readable=False)],
    stated: Facts,
    launch_m: LaunchOption = None,
    temperature_c: Annotated[float | None, typer.Option(help="The temperature at which traces were taken.")] = None,
    as_json: JsonOption = False,
) -> None:
    if absent := next((path for path in paths if not path.exists()), None):
        raise InputError(f"{absent}: no such file or folder")
    settings, now = load_settings(), datetime.now(UTC)
    context = read_context(settings, now, launch_m=launch_m, temperature_c=temperature_c, **stated)
    files: Counter[str] = Counter()
    refusals: list[str] = []
    polled: set[tuple[str, str]] = set()
    traced: list[TraceMessage] = []

    def messages() -> Iterator[Message]:
        for result in progress(read_paths(paths, context), "Sending"):
            if isinstance(result, ParsedFile):
                files[result.format] += 1
                for note in result.notes:
                    print(note, file=sys.stderr)
            else:
                refusals.append(result.reason)
                print_error(result.reason)
            for message in messages_of(result):
                if isinstance(message, PortPoll):
                    polled.add((message.source, message.device))
                elif isinstance(message, TraceMessage):
                    traced.append(structs.replace(message, data=b""))
                yield message

    with open_intake(settings) as intake:
        rejects = intake.send(messages()) or ()
    for reject in rejects:
        if reject.kind != "unreadable":
            refusals.append(reject.reason)
            print_error(f"{reject.origin}: {reject.reason.removeprefix(f'{reject.origin}: ')}")
    if as_json:
        print_json({"files": files, "refused": len(refusals), "queued": bool(settings.kafka)})
    else:
        print(_summary(files, len(refusals), queued=bool(settings.kafka)))
        if (files["sor"] or traced or polled) and not settings.kafka:
            # The store is imported late here and below, since a sender that has a broker never needs it.
            from fiberdrift.runtime.monitor import open_monitor

            with open_monitor(settings) as monitor:
                if files["sor"] or traced:
                    _print_trace_notes(monitor, traced)
                if polled:
                    _print_unmatched(monitor, polled)
    if refusals:
        raise typer.Exit(2)


def _print_trace_notes(monitor: "Monitor", traces: list[TraceMessage]) -> None:
    from fiberdrift.services.baselines.accept import pending_offers
    from fiberdrift.services.retests.backdated import backdated_among
    from fiberdrift.views.repairs import describe_backdated

    if waiting := len(pending_offers(monitor)):
        print(f"Waiting to become baselines: {counted(waiting, 'trace')} of new glass. See `baseline offers`.")
    for link, backdated in backdated_among(monitor, traces):
        for note in describe_backdated(backdated, monitor.settings.zone):
            print(f"{link.name}: {note}")


def _print_unmatched(monitor: "Monitor", feeds: set[tuple[str, str]]) -> None:
    from fiberdrift.services.fleet.ports import unmatched_ports_of

    if strays := unmatched_ports_of(monitor, feeds):
        first = f"{':'.join(filter(None, (strays[0].device, strays[0].port)))}: {strays[0].problem}"
        print(f"Matched to no link: {counted(len(strays), 'port')} ({first}). See `ports --unmatched`.")


def _summary(files: Counter[str], refused: int, queued: bool) -> str:
    kinds = ", ".join(f"{count:,} {name}" for name, count in files.most_common())
    sent = f"{'Sent' if queued else 'Handled'} {counted(files.total(), 'file')}"
    return sent + (f" ({kinds})." if kinds else ".") + (f" Refused {refused:,}: see `rejects list`." if refused else "")
