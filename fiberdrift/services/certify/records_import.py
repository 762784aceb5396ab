"""A hand-over's sheets become records: all of them in one transaction, or none."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache

from msgspec.structs import replace
from sqlalchemy import Connection

from baseline_store.db.bulk import chunked
from baseline_store.plant.links import links_by_name, name_key
from baseline_store.plant.trunks import Trunk, trunks_by_name
from baseline_store.traces.files import store_files
from baseline_store.traces.records import AnyRecord, add_records, add_sheet, records_of_paths, sign_offs_by_rack
from detector.model.errors import InputError
from detector.model.links import Link
from detector.model.records import Inspection, LossTest, PolarityTest, SignOff
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.runtime.progress import ProgressTracker, untracked
from fiberdrift.runtime.rules import rules_of
from fiberdrift.services.certify.certify import Summarize, import_batch
from fiberdrift.services.lookup.labels import label_result, match_label, stored_labels
from fiberdrift.services.lookup.matching import LooseNames
from fiberdrift.services.lookup.scope import ScopeFinder
from ingest.files.archives import InputFile
from ingest.files.sheets.cells import SheetOptions
from ingest.files.sheets.reader import Row, refuse
from ingest.formats.records.fibers import OtherSheet, RecordRow
from ingest.formats.records.package import HandoverFiles
from ingest.formats.records.recognise import read_records

NOUNS = {LossTest: "loss reading", PolarityTest: "polarity test", Inspection: "inspection", SignOff: "walkdown check"}
_IMAGES_AT_ONCE = 20


@dataclass(frozen=True)
class RecordOptions:
    sheets: SheetOptions = field(default_factory=SheetOptions)
    at: datetime | None = None
    """The date of rows that have none."""
    by: str = "unknown"
    """Who signs a walkdown whose sheet has no column for the technician."""
    skip_unknown: bool = False


@dataclass
class SheetReport:
    file: str
    records: Counter[str] = field(default_factory=Counter)
    new: int = 0
    images: int = 0
    notes: list[str] = field(default_factory=list)


def import_records(
    monitor: Monitor,
    package: HandoverFiles,
    options: RecordOptions,
    *,
    dry_run: bool = False,
    track: ProgressTracker = untracked,
    summarize: Summarize | None = None,
) -> tuple[list[SheetReport], list[str]]:
    """Stores the sheets' records. Returns a report for each, and the names of the sheets of no known kind."""
    checks, now = rules_of(monitor.settings).limits.walkdown, monitor.clock()
    sheets, passed_over = [], []
    for file in package.sheets():
        try:
            sheets.append((file, read_records(file, options.sheets, checks, options.at or now, now)))
        except OtherSheet:
            if package.was_named(file.name):
                raise
            passed_over.append(file.name)
    if not sheets:
        raise InputError("found no sheet of losses, polarity tests, inspections or walkdown checks")
    reports = []
    with import_batch(monitor, dry_run, summarize) as (batch, path_ids):
        finder = ScopeFinder(batch.connection)
        for file, sheet in sheets:
            reports.append(report := SheetReport(file.name, notes=sheet.notes))
            rows, places = _placed(batch.connection, finder, sheet.fibers)
            unknown = [(row, "link", name) for name, row, _ in rows if name not in places]
            unknown += ((row, "rack", e.rack) for row, e in sheet.walkdown if name_key(e.rack) not in finder.racks)
            _check_known(report, unknown, options.skip_unknown)
            rows = _with_images(batch.connection, package, report, [each for each in rows if each.name in places])
            records: list[tuple[int | str, AnyRecord]] = [(places[name].path_id, each) for name, _, each in rows]
            records += (
                (name_key(entry.rack), _signed(row, entry, options.by))
                for row, entry in sheet.walkdown
                if name_key(entry.rack) in finder.racks
            )
            changed = set(_store(batch.connection, file, records, report, now, track))
            path_ids.update(each.path_id for each in places.values())
            if any(isinstance(each.record, LossTest) for each in rows):
                batch.touch(each.id for each in places.values() if isinstance(each, Link) and each.path_id in changed)
    return reports, passed_over


def _placed(
    connection: Connection, finder: ScopeFinder, rows: list[RecordRow]
) -> tuple[list[RecordRow], dict[str, Link | Trunk]]:
    """The rows under their links' names, and what each name stands for.

    A tester's name for a result may be a label and a fiber, as in C-7_01.
    """

    def places_of(names: set[str]) -> dict[str, Link | Trunk]:
        found: dict[str, Link | Trunk] = {**trunks_by_name(connection, names), **links_by_name(connection, names)}
        return found | {name: link for name in names - found.keys() if (link := loose().get(name))}

    loose = cache(lambda: LooseNames(finder.links))
    places, splits = places_of({each.name for each in rows}), {}
    with_fibers = {
        name for name, row, record in rows if name not in places and (row["fiber"] or (record.fiber or 1) > 1)
    }
    unknown = {name: row for name, row, _ in rows if name not in places and name not in with_fibers}
    find = stored_labels(connection, unknown)
    for name, row in unknown.items():
        try:
            splits[name] = match_label(name, find) or match_label(name, loose().get)
        except InputError as error:
            raise row.error("link", f"{name!r}: {error}") from None
    rows = [
        RecordRow(split.label, each.row, label_result(each.record, split)) if (split := splits.get(each.name)) else each
        for each in rows
    ]
    return rows, places | places_of({split.label for split in splits.values() if split})


def _check_known(report: SheetReport, unknown: Sequence[tuple[Row, str, str]], may_skip: bool) -> None:
    first = {name: (row, column) for row, column, name in reversed(unknown)}
    if first and may_skip:
        names = ", ".join(sorted(first)[:10]) + ", ..." * (len(first) > 10)
        report.notes.append(f"{report.file}: left out {len(unknown):,} records of unknown names: {names}")
        return
    cause = "is not in the cable map: import that first, or give --skip-unknown"
    in_order = sorted(first.items(), key=lambda item: item[1][0].number)
    refuse([str(row.error(column, f"{name!r} {cause}")) for name, (row, column) in in_order])


def _with_images(
    connection: Connection, package: HandoverFiles, report: SheetReport, rows: Sequence[RecordRow]
) -> list[RecordRow]:
    """Stores the images that the inspections name, and gives each inspection its image's digest."""
    found: dict[str, str | None] = {}
    for _, row, record in rows:
        if isinstance(record, Inspection) and record.image_name and record.image_name not in found:
            try:
                found[record.image_name] = package.find_image(report.file, record.image_name)
            except ValueError as error:
                raise row.error("image", f"{record.image_name!r} {error}") from None
    digests: dict[str | None, str] = {}
    for some in chunked(package.images({name for name in found.values() if name}), _IMAGES_AT_ONCE):
        digests |= zip((each.name for each in some), store_files(connection, [each.data for each in some]), strict=True)
    report.images = len(digests)
    if absent := [written for written, name in found.items() if name is None]:
        report.notes.append(
            f"{report.file}: {len(absent):,} of its images were not found, such as {absent[0]}: "
            "import it again along with their folder or zip"
        )
    return [
        each._replace(record=replace(record, image_sha256=digests.get(found[record.image_name])))
        if isinstance(record := each.record, Inspection) and record.image_name
        else each
        for each in rows
    ]


def _signed(row: Row, entry: SignOff, by: str) -> SignOff:
    return entry if row.has("technician") else replace(entry, conditions=replace(entry.conditions, technician=by))


def _store(
    connection: Connection,
    file: InputFile,
    records: Sequence[tuple[int | str, AnyRecord]],
    report: SheetReport,
    undated_at: datetime,
    track: ProgressTracker,
) -> list[int | str]:
    """Stores a sheet's records, and returns each new one's path id or rack. Consecutive repeats are dropped."""
    sheet_id, is_new = add_sheet(connection, file.name, file.data, undated_at)
    added = add_records(connection, track(records, file.name, len(records)), sheet_id, undated_at)
    returning = _changed_back(connection, records) if len(added) < len(records) else []
    if is_new:
        added += add_records(connection, returning, sheet_id, undated_at, again=True)
    elif returning:
        report.notes.append(
            f"{file.name}: was imported before, and later sheets have changed {len(returning):,} of its results, which "
            "stay changed: if it tells of a new test, give its rows a later date, or give --at"
        )
    report.new = len(added)
    report.records.update(NOUNS[type(each)] for _, each in records)
    return added


def _changed_back(
    connection: Connection, records: Sequence[tuple[int | str, AnyRecord]]
) -> list[tuple[int | str, AnyRecord]]:
    """The sheet's results that undo a different stored one, such as a pass that follows a pass and a fail."""
    # A stored result with a later date is never undone.
    of_paths = records_of_paths(connection, (owner for owner, _ in records if isinstance(owner, int)))
    held: dict[tuple[int | str, Hashable], AnyRecord] = {}
    for stored in (of_paths, sign_offs_by_rack(connection)):
        held |= {(owner, each.subject): each for owner, own in stored.items() for each in own}
    said = {(owner, each.subject): each for owner, each in sorted(records, key=lambda row: row[1].at)}
    return [
        (key[0], record)
        for key, record in said.items()
        if (last := held[key]).at <= record.at and replace(last, at=record.at) != record
    ]
