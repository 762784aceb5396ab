"""Changes to the cable map, in words and as JSON."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import tzinfo

from detector.model.formatting import counted, describe_time
from detector.model.links import Link
from detector.model.stored import LinkEvent, LinkEventKind
from fiberdrift.services.plant.cable_map import MapReport
from fiberdrift.services.plant.link_edits import Edit
from fiberdrift.views.layout import Table, titled_list


def describe_edit(edit: Edit) -> str:
    details = "; ".join([*map(str, edit.changes), *filter(None, [edit.reason])])
    return f"{edit.after.name} {edit.action or 'unchanged'}" + (f" ({details})" if details and edit.action else "")


def map_report_record(report: MapReport, dry_run: bool) -> dict[str, object]:
    changes = [{"link": each.after.name, "action": each.action, "changes": each.changes} for each in _changed(report)]
    lists = {"changes": changes, "miswires": report.miswires, "missing": [link.name for link in report.missing]}
    return {
        "links": len(report.links),
        "dry_run": dry_run,
        "counts": _counts(report),
        **lists,
        "unchecked": report.unchecked,
        "notes": report.notes,
    }


def map_report_lines(report: MapReport, dry_run: bool) -> Iterator[str]:
    counts, changed = _counts(report), _changed(report)
    tally = ", ".join(f"{counts[word]:,} {word}" for word in (*LinkEventKind, "unchanged") if counts[word])
    yield f"{'Dry run, nothing stored. ' * dry_run}{counted(len(report.links), 'link')}{': ' * bool(tally)}{tally}."
    yield from titled_list("Changes", [describe_edit(each) for each in changed])
    if counts[LinkEventKind.RECABLED]:
        yield "  A link in another trunk starts with no baselines. If the glass is the same, import the old sheet"
        yield "  to bring them back, and then this one with --keep-baselines."
    added = [each.after for each in report.links if each.action is LinkEventKind.ADDED]
    if len(added) < len(report.links) or report.miswires:
        yield from titled_list(
            "Added" if report.is_plan else "Added, being in no plan",
            [f"{link.name}  {link.title}" for link in added],
            rest="`links export` lists",
        )
    yield from titled_list("Miswires", report.miswires)
    yield from titled_list(
        "Ports that could not be checked, since the plan names them in another way", report.unchecked
    )
    title = (
        "Not in this file, and left alone unless you give --retire-missing"
        if report.is_plan
        else "In the map, but not seen"
    )
    yield from titled_list(title, [f"{link.name}  {link.title}" for link in report.missing])
    yield from titled_list("Notes", report.notes)


def history_records(link: Link, events: Sequence[LinkEvent]) -> Iterator[dict[str, object]]:
    for event in events:
        yield {
            "link": link.name,
            **{name: getattr(event, name) for name in ("at", "action", "changes", "by", "reason")},
        }


def history_table(link: Link, events: Sequence[LinkEvent], zone: tzinfo) -> Table:
    rows = []
    for event in events:
        details = "\n".join(each.after if event.action is LinkEventKind.ADDED else str(each) for each in event.changes)
        rows.append((describe_time(event.at, zone, named=False), event.action, details, event.by, event.reason))
    return Table(
        ("When", "What", "Change", "By", "Reason"), rows, f"{link.name}  {link.title}" if link.a else link.name
    )


def _counts(report: MapReport) -> Counter[str]:
    return Counter(str(each.action or "unchanged") for each in report.links)


def _changed(report: MapReport) -> list[Edit]:
    return [each for each in report.links if each.action not in (None, LinkEventKind.ADDED)]
