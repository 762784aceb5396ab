"""Look up one link's whole record."""

from collections.abc import Iterator, Sequence
from datetime import tzinfo
from typing import Annotated

import typer
from msgspec.structs import asdict
from rich.text import Text

from alerts.render.assessment import DescribedAssessment, Wording
from alerts.render.certification import title_of
from alerts.render.findings import describe_budget, describe_finding, describe_loss_change, describe_trend
from detector.model.formatting import counted, describe_fibers
from fiberdrift.cli.common.options import ProfileOption
from fiberdrift.cli.common.output import JsonOption, colored, console, grid, print_json_lines, print_parts
from fiberdrift.cli.common.sweeping import sweep_or_warn
from fiberdrift.runtime.monitor import open_monitor
from fiberdrift.services.fleet.lane_series import LinkSeries, link_series, series_in_brief
from fiberdrift.services.fleet.link_record import LinkRecord, find_link_records
from fiberdrift.views.certification.summary import fiber_results, tally_of
from fiberdrift.views.fleet import describe_time_left
from fiberdrift.views.layout import Table
from fiberdrift.views.link.lanes import lane_rows
from fiberdrift.views.link.record import join_parts, plan_lines, record_sections, short_time
from fiberdrift.views.repairs import describe_backdated

app = typer.Typer(no_args_is_help=True)

_SHOWN_IN_FULL = 3
_NEWEST_SHOWN = 32
_MARKS_SHOWN = 5


@app.command()
def show(
    words: Annotated[
        list[str], typer.Argument(metavar="NAME...", help="A link, either end (gpu-041 mlx5_2), a device or a rack.")
    ],
    profile: ProfileOption = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Print every link that fits in full, with every re-test and reading.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Print a link's plan, state, lanes, certification, traces, readings, inspections and repairs."""
    with open_monitor() as monitor:
        sweep_or_warn(monitor)
        records = find_link_records(monitor, " ".join(words), profile)
        in_full = everything or len(records) <= _SHOWN_IN_FULL
        if as_json:
            print_json_lines(
                asdict(each) | {"series": series_in_brief(link_series(monitor, each)) if in_full else None}
                for each in records
            )
        elif in_full:
            for record in records:
                _print_record(record, link_series(monitor, record), monitor.settings.zone, everything)
        else:
            _print_list(records)


def _print_list(records: Sequence[LinkRecord]) -> None:
    rows = []
    for record in records:
        link, result = record.link, record.certification
        grade = colored(result.result) if result else Text(link.medium)
        if result and any(fiber.missing for fiber in result.fibers):
            grade.append(", incomplete", "dim")
        state = colored(record.assessment.state if record.assessment else "")
        rows.append((link.name, link.title if link.a else "", state, grade))
    console().print(grid(("Link", "Ends", "State", "Certification"), rows))
    console().print(f"\n{counted(len(records), 'link')}. Name one for its whole record, or add --all.")


def _print_record(record: LinkRecord, series: LinkSeries, zone: tzinfo, everything: bool) -> None:
    out = console()
    out.print(record.link.name, style="bold")
    notes = (("Note", note) for note in describe_backdated(record.backdated, zone))
    modules = ("Modules", join_parts(*(f"{serial} at end {side}" for side, serial in sorted(series.serials.items()))))
    for heading, text in (*plan_lines(record.link), modules, *_state(record.assessment, zone), *notes):
        if text:
            out.print(Text.assemble(f"  {heading:<11}", text))
    if trunk := record.trunk_certification:
        strands = describe_fibers(each.fiber for each in trunk.fibers)
        out.print(f"  {'Trunk':<11}{trunk.link.name} {strands}: {tally_of(trunk)}")
    if series.lanes:
        _print_lanes(series, zone, everything)
    if record.certification:
        out.print(f"\nCertification of {title_of(record.certification)}", style="bold")
        print_parts(*fiber_results(record.certification))
    for headers, rows, title in record_sections(record, zone):
        shown = rows if everything else rows[-_NEWEST_SHOWN:]
        if shown:
            cut = f" (the newest {len(shown)} of {len(rows):,}; --all prints the rest)" * (len(shown) < len(rows))
            out.print(f"\n{title}{cut}", style="bold")
            print_parts(Table(headers, shown))
    out.print()


def _print_lanes(series: LinkSeries, zone: tzinfo, everything: bool) -> None:
    out, first_at = console(), min(each.points[0].at for each in series.lanes)
    out.print(f"\nLight and bit errors since {short_time(first_at, zone)}", style="bold")
    print_parts(Table(("End", "Reading", "Last", "From baseline", "Over time", ""), [*lane_rows(series, everything)]))
    for mark in series.marks if everything else series.marks[-_MARKS_SHOWN:]:
        out.print(f"  {short_time(mark.at, zone)}  {mark.text}")


def _state(assessment: DescribedAssessment | None, zone: tzinfo) -> Iterator[tuple[str, str | Text]]:
    if assessment is None:
        return
    optics = assessment.optics
    detail = join_parts(
        assessment.since and f"since {short_time(assessment.since, zone)}",
        assessment.cause and f"cause {assessment.cause.replace('_', ' ')}",
        assessment.confidence and f"{assessment.confidence} confidence",
        optics.budget_left_db is not None and describe_budget(optics.budget_left_db),
    )
    yield "State", Text.assemble(colored(assessment.state), f", {detail}" if detail else "")
    yield "Time left", describe_time_left(assessment) if assessment.days_left else ""
    for finding in optics.findings:
        yield "Finding", join_parts(describe_finding(finding), describe_trend(finding), finding.severity)
    for change in optics.loss_changes:
        yield "Finding", join_parts(describe_loss_change(change), change.severity)
    for reason in assessment.sentences:
        yield "Reason", reason
    for margin in assessment.fec_margins:
        yield "FEC", Wording(zone).fec_margin(margin)
    yield "Next", assessment.advice or ""
