"""A hand-over's sheets become records: all of them in one transaction, or none."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import TypeVar

from msgspec.structs import replace

from baseline_store.db.bulk import chunked
from baseline_store.plant.links import links_by_name, name_key
from baseline_store.plant.trunks import trunks_by_name
from baseline_store.traces.files import store_files
from baseline_store.traces.records import add_fiber_records, add_sheet, add_sign_offs, all_sign_offs, records_of_paths
from detector.model.errors import InputError
from detector.model.records import FiberRecord, Inspection, LossTest, PolarityTest, SignOff
from fiberdrift.runtime.batch import Batch
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.runtime.progress import ProgressTracker, untracked
from fiberdrift.services.certify.certify import Summarize, import_batch
from fiberdrift.services.lookup.labels import label_result, match_label, stored_labels
from fiberdrift.services.lookup.matching import LooseNames
from fiberdrift.services.lookup.scope import ScopeFinder
from ingest.files.archives import InputFile
from ingest.files.sheets.cells import SheetOptions
from ingest.files.sheets.reader import Row, refuse
from ingest.formats.limits import load_limits
from ingest.formats.records.fibers import OtherSheet, RecordRow
from ingest.formats.records.package import HandoverFiles
from ingest.formats.records.recognise import RecordSheet, read_records

NOUNS = {LossTest: "loss reading", PolarityTest: "polarity test", Inspection: "inspection", SignOff: "walkdown check"}
_ROWS_AT_ONCE = 2000
_IMAGES_AT_ONCE = 20


@dataclass(frozen=True)
class RecordOptions:
    sheets: SheetOptions = field(default_factory=SheetOptions)
    at: datetime | None = None
    """For rows that have no date."""
    by: str = "unknown"
    """Signs a walkdown whose sheet has no column for that."""
    skip_unknown: bool = False


@dataclass
class SheetReport:
    file: str
    records: Counter[str] = field(default_factory=Counter)
    new: int = 0
    images: int = 0
    notes: list[str] = field(default_factory=list)


@dataclass
class RecordsImport:
    batch: Batch
    package: HandoverFiles
    options: RecordOptions
    track: ProgressTracker = untracked
    reports: list[SheetReport] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)
    """Sheets in a folder or a zip that are of no known kind."""
    path_ids: set[int] = field(default_factory=set)

    def run(self) -> "RecordsImport":
        settings, now = self.batch.settings, self.batch.now
        checks = load_limits(settings.commissioning.limits_dir).walkdown
        sheets: list[tuple[InputFile, RecordSheet]] = []
        for file in self.package.sheets():
            try:
                sheets.append((file, read_records(file, self.options.sheets, checks, self.options.at or now, now)))
            except OtherSheet:
                if self.package.was_named(file.name):
                    raise
                self.passed_over.append(file.name)
        if not sheets:
            raise InputError("found no sheet of losses, polarity tests, inspections or walkdown checks")
        for file, sheet in sheets:
            self._store(file, sheet)
        return self

    def _store(self, file: InputFile, sheet: RecordSheet) -> None:
        connection, now = self.batch.connection, self.batch.now
        report = SheetReport(file.name, notes=sheet.notes)
        self.reports.append(report)
        places = self._places({each.name for each in sheet.fibers})
        if unknown := {each.name: each.row for each in sheet.fibers if each.name not in places}:
            sheet.fibers = self._labelled(sheet.fibers, unknown)
            places = self._places({each.name for each in sheet.fibers})
        self._check_known(report, [(row, "link", name) for name, row, _ in sheet.fibers if name not in places])
        racks = self._finder.racks if sheet.walkdown else {}
        self._check_known(report, [(row, "rack", e.rack) for row, e in sheet.walkdown if name_key(e.rack) not in racks])
        filed = [each for each in sheet.fibers if each.name in places]
        images = self._store_images(report, filed)
        sheet_id, is_new = add_sheet(connection, file.name, file.data, now)
        rows = (
            (places[name][0], _with_image(record, images))
            for name, _, record in self.track(filed, file.name, len(filed))
        )
        added, of_fibers_outranked = _add_results(
            rows,
            lambda some, again: add_fiber_records(connection, some, sheet_id, now, again),
            lambda paths: ((path, each) for path, own in records_of_paths(connection, paths).items() for each in own),
            is_new,
        )
        self.path_ids.update(path for path, _ in places.values())
        if any(isinstance(each.record, LossTest) for each in filed):
            changed = set(added)
            self.batch.touch(link for path, link in places.values() if link and path in changed)
        signed = [self._signed(row, entry) for row, entry in sheet.walkdown if name_key(entry.rack) in racks]
        new_sign_offs, of_racks_outranked = _add_results(
            ((name_key(each.rack), each) for each in signed),
            lambda some, again: add_sign_offs(connection, some, sheet_id, now, again),
            lambda _: ((name_key(each.rack), each) for each in all_sign_offs(connection)),
            is_new,
        )
        report.new = len(added) + len(new_sign_offs)
        report.records.update(NOUNS[type(each)] for each in (*(each.record for each in filed), *signed))
        if outranked := of_fibers_outranked + of_racks_outranked:
            report.notes.append(
                f"{file.name}: was imported before, and later sheets have changed {outranked:,} of its results, which "
                "stay changed: if it tells of a new test, give its rows a later date, or give --at"
            )

    @cached_property
    def _finder(self) -> ScopeFinder:
        return ScopeFinder(self.batch.connection)

    def _places(self, names: set[str]) -> dict[str, tuple[int, int | None]]:
        """Each name's path, and its link unless it is a trunk's."""
        connection = self.batch.connection
        links = links_by_name(connection, names)
        trunks = trunks_by_name(connection, names - links.keys())
        if rest := names - links.keys() - trunks.keys():
            loose = LooseNames(self._finder.links)
            links |= {name: link for name in rest if (link := loose.get(name))}
        places: dict[str, tuple[int, int | None]] = {name: (trunk.path_id, None) for name, trunk in trunks.items()}
        return places | {name: (link.path_id, link.id) for name, link in links.items()}

    def _labelled(self, records: Sequence[RecordRow], unknown: Mapping[str, Row]) -> list[RecordRow]:
        """A tester's name for a result may be a label and a fiber, as in C-7_01."""
        find, loose, splits = stored_labels(self.batch.connection, unknown), LooseNames(self._finder.links), {}
        with_fibers = {name for name, row, record in records if row["fiber"] or record.fiber not in (None, 1)}
        for name, row in unknown.items():
            if name in with_fibers:
                continue
            try:
                splits[name] = match_label(name, find) or match_label(name, loose.get)
            except InputError as error:
                raise row.error("link", f"{name!r}: {error}") from None
        return [
            RecordRow(split.label, each.row, label_result(each.record, split))
            if (split := splits.get(each.name))
            else each
            for each in records
        ]

    def _check_known(self, report: SheetReport, unknown: Sequence[tuple[Row, str, str]]) -> None:
        first = {name: (row, column) for row, column, name in reversed(unknown)}
        if first and self.options.skip_unknown:
            names = ", ".join(sorted(first)[:10]) + ", ..." * (len(first) > 10)
            report.notes.append(f"{report.file}: left out {len(unknown):,} records of unknown names: {names}")
            return
        cause = "is not in the cable map: import that first, or give --skip-unknown"
        in_order = sorted(first.items(), key=lambda item: item[1][0].number)
        refuse([str(row.error(column, f"{name!r} {cause}")) for name, (row, column) in in_order])

    def _store_images(self, report: SheetReport, filed: Sequence[RecordRow]) -> dict[str, str]:
        """Returns each image's digest, by its name as the sheet writes it."""
        found: dict[str, str | None] = {}
        for _, row, record in filed:
            if isinstance(record, Inspection) and record.image_name and record.image_name not in found:
                try:
                    found[record.image_name] = self.package.find_image(report.file, record.image_name)
                except ValueError as error:
                    raise row.error("image", f"{record.image_name!r} {error}") from None
        digests: dict[str, str] = {}
        for some in chunked(self.package.images({name for name in found.values() if name}), _IMAGES_AT_ONCE):
            stored = store_files(self.batch.connection, [image.data for image in some])
            digests |= zip((image.name for image in some), stored, strict=True)
        report.images = len(digests)
        if absent := [written for written, name in found.items() if name is None]:
            report.notes.append(
                f"{report.file}: {len(absent):,} of its images were not found, such as {absent[0]}: "
                "import it again along with their folder or zip"
            )
        return {written: digests[name] for written, name in found.items() if name}

    def _signed(self, row: Row, entry: SignOff) -> SignOff:
        if row.has("technician"):
            return entry
        return replace(entry, conditions=replace(entry.conditions, technician=self.options.by))


def _with_image(record: FiberRecord, digests: dict[str, str]) -> FiberRecord:
    if isinstance(record, Inspection) and record.image_name:
        return replace(record, image_sha256=digests.get(record.image_name))
    return record


Owner = TypeVar("Owner", bound=Hashable)
Record = TypeVar("Record", bound=FiberRecord | SignOff)


def _add_results(
    rows: Iterable[tuple[Owner, Record]],
    add: Callable[[list[tuple[Owner, Record]], bool], list[Owner]],
    stored: Callable[[set[Owner]], Iterable[tuple[Owner, Record]]],
    is_new_sheet: bool,
) -> tuple[list[Owner], int]:
    """Returns the owner of each new record, and how many results of a known sheet have been changed since.

    A repeated result is dropped, unless another came between: pass, fail and pass are three rows. `add` is told
    whether to store its rows even so, and `stored` gives the owners' records, oldest first.
    """
    every, added = list[tuple[Owner, Record]](), list[Owner]()
    for some in chunked(rows, _ROWS_AT_ONCE):
        every += some
        added += add(some, False)
    if len(added) == len(every):
        return added, 0
    in_order = sorted(every, key=lambda row: row[1].at), stored({owner for owner, _ in every})
    said, held = ({(owner, each.subject): each for owner, each in some} for some in in_order)
    back = [
        (key[0], record)
        for key, record in said.items()
        if (last := held[key]).at <= record.at and replace(last, at=record.at) != record
    ]
    return (added + add(back, True), 0) if is_new_sheet else (added, len(back))


def import_records(
    monitor: Monitor,
    package: HandoverFiles,
    options: RecordOptions,
    *,
    dry_run: bool = False,
    track: ProgressTracker = untracked,
    summarize: Summarize | None = None,
) -> RecordsImport:
    with import_batch(monitor, dry_run, summarize) as (batch, path_ids):
        done = RecordsImport(batch, package, options, track).run()
        path_ids.update(done.path_ids)
    return done
