"""Campaigns in words, the same in the terminal, on the pages and on paper."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta, tzinfo
from itertools import groupby

from alerts.render.campaigns import describe_scope
from alerts.render.findings import describe_budget
from detector.model.campaigns import CampaignState, RowState
from detector.model.findings import FindingKind
from detector.model.formatting import counted, describe_fibers, describe_time, some_of
from detector.model.grouping import grouped
from fiberdrift.services.campaigns.planning.waves import TO_DO_NOW, WorkStatus
from fiberdrift.services.campaigns.reporting.report import ClosingReport, FindingChange, LightResult, RackResult
from fiberdrift.services.campaigns.reporting.summaries import CampaignSummary
from fiberdrift.services.campaigns.reporting.worklist import OtdrSettings, WorkList, WorkRow
from fiberdrift.services.campaigns.running.schedules import ScheduleSummary
from fiberdrift.views.layout import Table


def time_or_blank(moment: datetime | None, zone: tzinfo) -> str:
    return describe_time(moment, zone) if moment else ""


def describe_hours(hours: float) -> str:
    return f"{hours * 60:.0f} min" if hours < 1 else f"{hours:,.1f} h"


def describe_state(campaign: CampaignSummary, zone: tzinfo) -> str:
    """What the campaign waits for, or how it ended."""
    match campaign.state:
        case CampaignState.PROPOSED:
            state = f"a step at {time_or_blank(campaign.first_change_at, zone)}: confirm or cancel it"
        case CampaignState.WAITING:
            opens_at = time_or_blank(campaign.opens_at, zone)
            state = f"opens once temperatures are steady or, with no readings, at {opens_at}"
        case CampaignState.OPEN:
            state = f"{'overdue since' if campaign.overdue else 'due'} {time_or_blank(campaign.due_at, zone)}"
        case _:
            state = _joined(": ", f"closed {time_or_blank(campaign.closed_at, zone)}", campaign.reason)
    wave = campaign.wave
    return f"{state}; wave {wave.number} runs until {time_or_blank(wave.ends_at, zone)}" if wave else state


def describe_temperatures(campaign: CampaignSummary) -> str:
    stated = (("from", campaign.from_c), ("to", campaign.to_c))
    words = [f"{word} {value_c:g}" for word, value_c in stated if value_c is not None]
    return f"{' '.join(words)} °C" if words else ""


def describe_progress(campaign: CampaignSummary) -> str:
    if not campaign.has_opened:
        return counted(len(campaign.links), "link") if campaign.links else ""
    progress = campaign.progress
    parts = [f"{progress.done:,} of {progress.done + progress.left + progress.skipped:,} done"]
    counts = {"put back": progress.put_back, "skipped": progress.skipped, "left out": progress.left_out}
    parts += [f"{count:,} {word}" for word, count in counts.items() if count]
    if campaign.state is CampaignState.OPEN:
        parts.append(f"{describe_hours(progress.hours_left)} to go")
    return ", ".join(parts)


def summary_lines(campaign: CampaignSummary, zone: tzinfo) -> Iterator[str]:
    yield _joined(", ", f"Campaign {campaign.id}, {campaign.state}: {campaign.title}", describe_temperatures(campaign))
    yield f"  {_joined('; ', describe_progress(campaign), describe_state(campaign, zone))}"


def detail_lines(campaign: CampaignSummary, work: WorkList | None, zone: tzinfo) -> Iterator[str]:
    reason = "" if campaign.closed_at else campaign.reason
    facts = {
        "Covers": f"{describe_scope(campaign.scope)} ({counted(len(campaign.links), 'link')})",
        "Note": campaign.note,
        "Started by": campaign.created_by,
        "Last change": time_or_blank(campaign.last_change_at, zone),
        "Opened": work and _joined(": ", time_or_blank(campaign.opens_at, zone), reason),
        "Budget": campaign.budget_hours and f"{campaign.budget_hours:g} h",
    }
    yield from summary_lines(campaign, zone)
    yield from (f"  {name}: {value}" for name, value in facts.items() if value)
    if work and (sentences := describe_work(work)):
        yield from ("", *sentences)


def campaigns_table(campaigns: Sequence[CampaignSummary], zone: tzinfo) -> Table:
    rows = [
        (str(each.id), each.state, each.title, describe_progress(each), describe_state(each, zone))
        for each in campaigns
    ]
    return Table(("ID", "State", "Campaign", "Progress", "Next"), rows)


def schedules_table(schedules: Sequence[ScheduleSummary], zone: tzinfo) -> Table:
    rows = [
        (
            each.name,
            describe_timing(each),
            describe_scope(each.scope),
            f"{each.budget_hours:g} h" if each.budget_hours else "",
            time_or_blank(each.next_run_at, zone),
            _joined(": ", time_or_blank(each.last_run_at, zone), each.last_result),
        )
        for each in schedules
    ]
    return Table(("Name", "When", "Covers", "Budget", "Next run", "Last run"), rows)


def work_lines(work: WorkList) -> Iterator[str]:
    """Two lines a link, since a table of all that a technician needs is wider than a terminal."""

    def heading(row: WorkRow) -> str:
        stage = (
            f"Wave {row.wave} ({row.status})" if row.status in TO_DO_NOW else row.status.replace("_", " ").capitalize()
        )
        return f"{stage}, rack {row.rack}" if row.rack else stage

    for title, rows in groupby(work.rows, heading):
        yield f"\n{title}"
        for row in rows:
            ends = f"{row.near} → {row.far}" if row.near and row.far else row.link
            yield f"  {ends}  {'; '.join(describe_traces(row))}  ({'; '.join(row.why)})"
            if row.setup or row.status in TO_DO_NOW:
                yield f"      {' '.join(describe_file_names(row))}  {describe_setup(row.setup)}"
            if row.note:
                yield f"      {'! ' * (row.status in TO_DO_NOW)}{row.note}"


def describe_work(work: WorkList) -> list[str]:
    """A sentence for each kind of work that is left."""

    def share(*statuses: WorkStatus) -> str:
        totals = [work.totals[status] for status in statuses]
        links, hours = sum(each.links for each in totals), sum(each.hours for each in totals)
        return f"{counted(links, 'link')} ({describe_hours(hours)})" if links else ""

    sentences = (
        ("To do now", share(WorkStatus.RUNNING, WorkStatus.READY), f"in {counted(work.waves, 'wave')}"),
        ("Waiting for a drain", share(WorkStatus.NEEDS_DRAIN), f"on {some_of(work.hosts_to_drain)}"),
        ("Held", share(WorkStatus.HELD), f"since {some_of(work.held_because)}"),
        ("Left out", share(WorkStatus.LEFT_OUT), f"beyond the budget of {work.campaign.budget_hours or 0:g} h"),
    )
    hosts = (
        ("Tested, and to be reworked while still drained", work.hosts_to_rework),
        ("Tested, and free to go back to work once plugged in", work.hosts_tested),
        ("Still drained, with links that were skipped or left out and have no result", work.hosts_not_tested),
    )
    finished = [f"{lead}: {some_of(names)}." for lead, names in hosts if names]
    return [f"{lead}: {links} {rest}." for lead, links, rest in sentences if links] + finished


def describe_setup(setup: OtdrSettings | None) -> str:
    if setup is None:
        return "no baseline"
    parts = [f"{setup.pulse_ns:g} ns", f"range {setup.range_m:,.0f} m"]
    parts += [f"{setup.averaging_s:g} s"] if setup.averaging_s else []
    launch = f"launch cord {setup.launch_m:g} m" if setup.launch_m else "launch cord not declared"
    return ", ".join([*parts, f"index {setup.group_index:.4f}", launch])


def describe_traces(row: WorkRow) -> list[str]:
    ways = grouped(((trace.direction, trace.wavelength_nm), trace.fiber) for trace in row.traces)
    return [f"{describe_fibers(fibers)}, {way[0]}→{way[1]}, {nm} nm" for (way, nm), fibers in ways.items()]


def describe_file_names(row: WorkRow) -> list[str]:
    """The row's file names. Those that differ only in the fiber's number are given once, as a pattern."""
    names: dict[str, list[str]] = {}
    for trace in row.traces:
        start, _, end = trace.file_name.rpartition(f"Fiber{trace.fiber}")
        names.setdefault(f"{start}Fiber<n>{end}", []).append(trace.file_name)
    return [pattern if len(each) > 1 else each[0] for pattern, each in names.items()]


def describe_timing(schedule: ScheduleSummary) -> str:
    if schedule.cron:
        return f"{schedule.cron} ({schedule.timezone})"
    days = timedelta(seconds=schedule.every_s or 0) / timedelta(days=1)
    return f"every {days:g}d ({schedule.timezone})" if days.is_integer() else f"every {days * 24:g}h"


def report_headline(report: ClosingReport) -> str:
    done, sentences = report.campaign.progress.done, ["No link has been re-tested."]
    if done or report.moves:
        tested = f"{done:,} of {counted(len(report.campaign.links), 'link')} re-tested"
        moved, rework = (len({change.link for change in changes}) for changes in (report.moves, report.rework))
        sentences = [f"{tested}: {_count(moved)} moved, {_count(rework)} to rework."]
        if uncompared := sum(row.state is RowState.DONE for row in report.not_compared):
            sentences.append(f"{uncompared:,} had no baseline to compare with.")
    if report.light:
        share = f"{_count(sum(each.moved for each in report.light))} of the {counted(len(report.light), 'link')}"
        sentences.append(f"Light or BER moved on {share} with readings before and after.")
    return " ".join(sentences)


def _count(links: int) -> str:
    return f"{links:,}" if links else "none"


def report_sections(report: ClosingReport) -> list[Table]:
    rework = [
        (*_where(each), _loss(each.after_db), each.severity, _margin(each), each.repair) for each in report.rework
    ]
    racks = [
        (
            rack.rack,
            _rack_temperatures(rack),
            f"{rack.tested:,} of {rack.links:,}",
            f"{rack.moved:,}",
            _db(rack.worst_db),
            "" if rack.db_per_c is None else f"{rack.db_per_c:+.3f} dB/°C",
        )
        for rack in report.racks
    ]
    connectors = [
        (each.place, each.rack or "", f"{len(each.links):,}", _db(each.mean_db), _db(each.worst_db))
        for each in report.connectors
    ]
    changes = [
        (*_where(each), _loss(each.before_db), _loss(each.after_db), _size_of_change(each), _present_state(each))
        for each in report.moves
    ]
    sections = (
        Table(("Link", "Fibers", "Place", "Added loss", "Severity", "Budget", "What to do"), rework, "To rework"),
        Table(("Rack", "Temperature", "Re-tested", "Moved", "Worst", "Per degree"), racks, "By rack"),
        Table(("Place", "Rack", "Links", "Mean change", "Worst"), connectors, "By connector"),
        Table(("Link", "Fibers", "Place", "Before", "After", "Change", "Now"), changes, "What moved"),
        Table(
            ("Link", "Receiver", "Light", "Raw BER", "Re-tested"),
            _light_rows(report.light),
            "Light across the change, with temperature taken out",
        ),
        Table(("Links", "Which", "Why"), _not_compared(report), "Not compared"),
    )
    return [section for section in sections if section.rows]


def _light_rows(results: Sequence[LightResult]) -> list[tuple[str, ...]]:
    """A row for each link that moved, and one for all the rest."""
    rows: list[tuple[str, ...]] = [
        (
            each.link,
            f"end {each.side}" + f", lane {each.lane}" * bool(each.lane),
            _db(each.change_db),
            f"rose {each.raw_ber_rise:,.0f}-fold" if each.raw_ber_rise else "",
            "yes" if each.retested else "no",
        )
        for each in results
        if each.moved
    ]
    if steady := [each for each in results if not each.moved]:
        most_db = max((abs(each.change_db) for each in steady if each.change_db is not None), default=None)
        light = "" if most_db is None else f"within {most_db:.2f} dB"
        retested = f"{sum(each.retested for each in steady):,} of {len(steady):,}"
        rows.append((f"{len(steady):,} that did not move", "", light, "", retested))
    return rows


def _not_compared(report: ClosingReport) -> list[tuple[str, ...]]:
    words = {RowState.TODO: "not done", RowState.SKIPPED: "skipped", RowState.LEFT_OUT: "left out by the budget"}
    links = grouped((_joined(": ", words.get(row.state), row.note), row.link) for row in report.not_compared)
    return [(f"{len(names):,}", some_of(names), why) for why, names in links.items()]


def _joined(separator: str, *parts: str | None) -> str:
    return separator.join(filter(None, parts))


def _where(change: FindingChange) -> tuple[str, str, str]:
    return change.link, describe_fibers(change.fibers), change.place


def _db(value_db: float | None) -> str:
    return "" if value_db is None else f"{value_db:+z.2f} dB"


def _loss(added_db: float | None) -> str:
    return "break" if added_db is None else _db(added_db) if added_db else "none"


def _size_of_change(change: FindingChange) -> str:
    reflection = f"reflection {change.reflectance_change_db:+.0f} dB" if change.reflectance_change_db else ""
    broken = "broke" if change.kind is FindingKind.BREAK and change.after_db is None else "mended"
    return _joined(", ", _db(change.change_db) or broken, reflection)


def _present_state(change: FindingChange) -> str:
    return "to rework" if change.rework else "gone" if change.after_db == 0 else "cleared or accepted since"


def _margin(change: FindingChange) -> str:
    return "" if change.budget_left_db is None else describe_budget(change.budget_left_db)


def _rack_temperatures(rack: RackResult) -> str:
    if rack.from_c is None or rack.to_c is None:
        return f"to {rack.to_c:g} °C" if rack.to_c is not None else "not known"
    return f"{rack.from_c:g} to {rack.to_c:g} °C ({rack.to_c - rack.from_c:+z.1f})"
