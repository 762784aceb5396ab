"""Storing surveyed traces: as baselines where they can be, and otherwise kept with the reason."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath

from msgspec.structs import asdict, replace

from alerts.render.findings import describe_finding
from alerts.render.remarks import describe_notes
from baseline_store.db.bulk import chunked
from baseline_store.plant.link_history import add_link_events
from baseline_store.plant.links import ensure_links, links_by_name, lock_links, name_key
from baseline_store.plant.trunks import ensure_trunks, links_in_trunks
from baseline_store.traces.baselines import NewBaseline, add_baselines, baseline_revisions, shared_acquisitions
from baseline_store.traces.files import KeptTrace, keep_traces, release_traces, store_files
from detector.certify.new_glass import LaunchedTrace
from detector.model.errors import RejectKind
from detector.model.grouping import grouped
from detector.model.limits import mode_mismatch
from detector.model.links import FieldChange, Strand
from detector.model.stored import Baseline, LinkEvent, LinkEventKind
from detector.model.trace_time import clock_time
from fiberdrift.runtime.batch import Batch
from fiberdrift.runtime.rules import rules_of
from fiberdrift.services.baselines.absorbing import absorbed_by_import
from fiberdrift.services.baselines.measuring import MeasuredTrace, PlacedTrace, UnplacedTrace
from fiberdrift.services.lookup.matching import MatchedStrand
from fiberdrift.services.retests.comparing import compare_waiting
from ingest.formats.sor.reader import read_sor
from ingest.wire.messages import Unreadable

_PATHS_AT_ONCE = 500


@dataclass(frozen=True)
class ImportOptions:
    by: str = ""
    reason: str = "commissioning"
    replace: bool = False
    """A strand that has a baseline gets a new revision."""
    force: bool = False
    """With `replace`, it gets one even where that absorbs an open finding."""
    launch_m: float | None = None
    name_pattern: str | None = None
    as_trunks: bool = False
    """The files' names are those of trunks, tested panel to panel."""
    new_links: bool = False
    """A name that is not in the cable map becomes a link."""
    dry_run: bool = False
    jobs: int = 1


@dataclass(frozen=True)
class FileRemark:
    file: str
    reason: str


@dataclass
class ImportReport:
    imported: int = 0
    replaced: int = 0
    """Those among the imported that are later revisions."""
    by_header: int = 0
    unchanged: int = 0
    other_files: int = 0
    link_path_ids: set[int] = field(default_factory=set)
    trunk_path_ids: set[int] = field(default_factory=set)
    unmatched: list[FileRemark] = field(default_factory=list)
    conflicts: list[FileRemark] = field(default_factory=list)
    unreadable: list[FileRemark] = field(default_factory=list)
    warnings: list[FileRemark] = field(default_factory=list)


class BaselineWriter:
    def __init__(
        self, batch: Batch, options: ImportOptions, report: ImportReport, names: Collection[tuple[str, bool]]
    ) -> None:
        """`names` holds every link and trunk that is to come, so that the links are locked in one order."""
        self._batch, self._options, self._report = batch, options, report
        connection, self._rules = batch.connection, rules_of(batch.settings)
        self._trunks = trunks = ensure_trunks(connection, (name for name, is_trunk in names if is_trunk), batch.now)
        self._in_trunks = links_in_trunks(connection, trunks.values())
        link_names = [name for name, is_trunk in names if not is_trunk]
        lock_links(
            connection, (each.id for each in (*links_by_name(connection, link_names).values(), *self._in_trunks))
        )
        self._links = ensure_links(connection, link_names, batch.now)
        typed = (link for link in self._in_trunks if self._rules.fiber_type(link))
        self._link_in_trunk = {name_key(use.name): link for link in typed for use in link.trunks}
        self._aliases: dict[str, LinkEvent] = {}
        self._stored: set[tuple[int, Strand]] = set()
        report.link_path_ids.update(link.path_id for link in self._links.values())
        report.trunk_path_ids.update(trunk.path_id for trunk in trunks.values())

    def store(self, traces: Sequence[MeasuredTrace]) -> None:
        connection, report = self._batch.connection, self._report
        readable = []
        for trace in traces:
            if isinstance(trace, UnplacedTrace) and not trace.is_readable:
                self._reject(trace)
            else:
                readable.append(trace)
        path_ids = {self._path_id(trace.place) for trace in traces if isinstance(trace, PlacedTrace)}
        revisions = grouped(((each.path_id, each.strand), each) for each in baseline_revisions(connection, path_ids))
        new, kept, placed = [], [], []
        for trace, digest in zip(readable, store_files(connection, [each.data for each in readable]), strict=True):
            if isinstance(trace, UnplacedTrace):
                report.unmatched.append(FileRemark(trace.name, trace.problem))
                kept.append(KeptTrace(trace.name, digest, trace.problem, self._batch.now))
                continue
            earlier = revisions[self._path_id(trace.place), trace.place.strand]
            if any(each.sha256 == digest for each in earlier):
                report.unchanged += 1
            elif earlier and (reason := self._why_not_replace(trace, earlier[-1])):
                report.conflicts.append(FileRemark(trace.name, reason))
                kept.append(KeptTrace(trace.name, digest, reason, self._batch.now))
                continue
            else:
                earlier.append(self._revision(trace, digest, earlier[-1].revision + 1 if earlier else 1))
                new.append(NewBaseline(earlier[-1], trace.events, trace.fit))
                self._note(trace, earlier[-1])
            placed.append(digest)
        add_baselines(connection, new)
        release_traces(connection, placed)
        keep_traces(connection, kept)

    def finish(self) -> None:
        connection = self._batch.connection
        add_link_events(connection, (replace(event, former_key=key) for key, event in self._aliases.items()))
        for path_ids in chunked(sorted({path_id for path_id, _ in self._stored}), _PATHS_AT_ONCE):
            if shared := shared_acquisitions(connection, path_ids):
                self._report.warnings += [
                    FileRemark(each.file_name, f"the same acquisition is filed as {shared[each.id]}")
                    for each in baseline_revisions(connection, path_ids)
                    if each.id in shared
                ]
        compare_waiting(self._batch, [*self._links.values(), *self._in_trunks])

    def _why_not_replace(self, trace: PlacedTrace, old: Baseline) -> str | None:
        name = trace.place.name
        if not self._options.replace or (old.path_id, old.strand) in self._stored:
            return f"{name} {old.strand} has a baseline already, from {old.file_name}"
        if self._options.force or trace.place.is_trunk:
            return None
        new = LaunchedTrace(read_sor(trace.data), self._options.launch_m)
        if finding := absorbed_by_import(self._batch, self._links[name], old, new):
            return f"it would absorb an open finding of {name} ({describe_finding(finding)}), which needs --force"
        return None

    def _path_id(self, place: MatchedStrand) -> int:
        return self._trunks[place.name].path_id if place.is_trunk else self._links[place.name].path_id

    def _reject(self, trace: UnplacedTrace) -> None:
        self._report.unreadable.append(FileRemark(trace.name, trace.problem))
        reason = f"{trace.name}: {trace.problem}"
        message = Unreadable(file_name=trace.name, reason=reason, data=trace.data, sent_at=self._batch.now)
        self._batch.reject(message, RejectKind.UNREADABLE, trace.name, reason)

    def _revision(self, trace: PlacedTrace, digest: str, number: int) -> Baseline:
        taken_at = clock_time(trace.header.instrument_at, self._batch.settings.otdr_timezone)
        return Baseline(
            path_id=self._path_id(trace.place),
            **asdict(trace.place.strand),
            sha256=digest,
            file_name=PurePath(trace.name).name,
            launch_m=self._options.launch_m,
            revision=number,
            stored_at=self._batch.now,
            effective_at=self._batch.now if number > 1 else None,
            stored_by=self._options.by,
            reason=self._options.reason,
            **trace.header._replace(instrument_at=taken_at)._asdict(),
        )

    def _note(self, trace: PlacedTrace, baseline: Baseline) -> None:
        report, place = self._report, trace.place
        report.imported += 1
        report.replaced += baseline.revision > 1
        report.by_header += place.by_header
        self._stored.add((baseline.path_id, place.strand))
        link = self._link_in_trunk.get(name_key(place.name)) if place.is_trunk else self._links[place.name]
        if link and place.spelled and not place.is_trunk:
            # Re-tests that are named in the same way then find the link too.
            change, now = FieldChange("name in files", "", place.spelled), self._batch.now
            self._aliases[name_key(place.spelled)] = LinkEvent.of(
                link, LinkEventKind.ALIASED, [change], now, self._options.by
            )
        if mismatch := mode_mismatch(self._rules.fiber_type(link) if link else None, baseline.header_nm):
            report.warnings.append(FileRemark(trace.name, f"{mismatch}: `baseline withdraw` takes it away"))
        elif baseline.header_nm != baseline.wavelength_nm:
            reason = f"named {baseline.wavelength_nm} nm, but taken at {baseline.header_nm} nm"
            report.warnings.append(FileRemark(trace.name, reason))
        if not trace.events.events:
            report.warnings.append(
                FileRemark(trace.name, " ".join(describe_notes(trace.events)) or "it shows no fiber")
            )
