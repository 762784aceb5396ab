"""Certifying stored records, a few hundred links to each round of queries."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection

from baseline_store.db.bulk import chunked
from baseline_store.plant.links import name_key
from baseline_store.plant.repairs import recorded_repairs, without_corrected
from baseline_store.plant.trunks import Trunk, links_in_trunks, trunk_runs
from baseline_store.traces.baselines import baseline_revisions, event_tables, shared_acquisitions, traced_fibers
from baseline_store.traces.records import paths_with_records, records_of_paths
from detector.assess.optics.visits import is_of_old_glass, last_replaced_at
from detector.certify import Rules, Subject, SurveyedTrace, certify_link
from detector.model.certification import LinkResult
from detector.model.errors import InputError
from detector.model.grouping import grouped
from detector.model.links import Link, Medium
from detector.model.records import FiberRecord
from detector.model.stored import Baseline, StoredRepair
from fiberdrift.runtime.batch import Batch
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.runtime.rules import rules_of
from fiberdrift.runtime.settings import Settings
from fiberdrift.services.lookup.scope import Scope, Selection, select_scope

_PATHS_AT_ONCE = 400
FEW_OTHER_LINKS = 200
"""An import has the whole site certified if it leaves out no more links than this, which take about a second."""


class PathRecords(NamedTuple):
    """The baseline revisions, records and repairs of some paths, each by path id and oldest first."""

    revisions: defaultdict[int, list[Baseline]]
    records: Mapping[int, Sequence[FiberRecord]]
    repairs: defaultdict[int, list[StoredRepair]]


def load_path_records(connection: Connection, path_ids: Collection[int]) -> PathRecords:
    revisions = grouped((each.path_id, each) for each in baseline_revisions(connection, path_ids))
    return PathRecords(revisions, records_of_paths(connection, path_ids), recorded_repairs(connection, path_ids))


@dataclass(frozen=True)
class Certification:
    """A scope's results, computed as they are iterated, for which the connection must still be open."""

    connection: Connection
    scope: Scope
    subjects: Sequence[Subject]
    rules: Rules

    def __len__(self) -> int:
        return len(self.subjects)

    def __iter__(self) -> Iterator[LinkResult]:
        for chunk in chunked(self.subjects, _PATHS_AT_ONCE):
            yield from self.judge(chunk, load_path_records(self.connection, [each.link.path_id for each in chunk]))

    def judge(self, subjects: Sequence[Subject], stored: PathRecords) -> Iterator[LinkResult]:
        for subject in _with_records(self.connection, subjects, stored):
            # A trunk has no fibers of its own to report if its links cover all of its strands.
            if (result := certify_link(subject, self.rules)).fibers:
                yield result


@dataclass(frozen=True)
class ImportCertification:
    """The certification after an import, at a cost that grows with the import and not with the site."""

    results: Certification
    path_ids: Collection[int]
    links_left_out: int = 0
    without_records: Sequence[str] = ()
    """The names of the links that were left out and have no trace or record."""


Summarize = Callable[[ImportCertification], None]


@contextmanager
def open_certification(monitor: Monitor, selection: Selection, profile: str | None = None) -> Iterator[Certification]:
    """Opens the selection's certification. Results are computed as they are read, to save a whole site's memory."""
    with monitor.database.read() as connection:
        rules, scope = rules_of(monitor.settings, profile), select_scope(connection, *selection)
        # A script must never take an empty certification for a pass.
        if not (certification := certify_scope(connection, scope, rules)):
            hint = "copper and AOC links have none" if scope.links else "start with `links import` or `baseline import`"
            raise InputError(f"{scope.title} has no fiber to certify: {hint}")
        yield certification


@contextmanager
def import_batch(monitor: Monitor, dry_run: bool, summarize: Summarize | None) -> Iterator[tuple[Batch, set[int]]]:
    """The transaction of an import. The caller adds the paths that it touched to the set, to have them certified."""
    path_ids: set[int] = set()
    with monitor.batch(dry_run) as batch:
        yield batch, path_ids
        if summarize and dry_run:
            summarize(_certify_import(batch.connection, monitor.settings, path_ids))
    # A real import is certified after its commit, so that other writers need not wait.
    if summarize and not dry_run:
        with monitor.database.read() as connection:
            summarize(_certify_import(connection, monitor.settings, path_ids))


def _certify_import(connection: Connection, settings: Settings, path_ids: set[int]) -> ImportCertification:
    scope, rules = select_scope(connection), rules_of(settings)
    others = [link for link in scope.links if link.medium is Medium.FIBER and link.path_id not in path_ids]
    if len(others) <= max(FEW_OTHER_LINKS, len(path_ids)):
        return ImportCertification(certify_scope(connection, scope, rules), path_ids=path_ids)
    links = [link for link in scope.links if link.path_id in path_ids]
    trunks = [trunk for trunk in scope.trunks if trunk.path_id in path_ids]
    results = certify_scope(connection, Scope(scope.title, links, trunks), rules)
    recorded = paths_with_records(connection, (link.path_id for link in others))
    without_records = [link.name for link in others if link.path_id not in recorded]
    return ImportCertification(results, path_ids, len(others), without_records)


def certify_scope(connection: Connection, scope: Scope, rules: Rules) -> Certification:
    """Lists what to certify: the fiber links and the trunks. Of a trunk with no record, only its spare strands."""
    recorded = paths_with_records(connection, (trunk.path_id for trunk in scope.trunks))
    tested = {name_key(trunk.name) for trunk in scope.trunks if trunk.path_id in recorded}
    trunks = [trunk for trunk in scope.trunks if trunk.path_id in recorded or trunk.strands]
    links = []
    for link in scope.links:
        if link.medium is Medium.FIBER and link.path_id not in recorded:
            trunk = next((use.name for use in link.trunks if name_key(use.name) in tested), None) if tested else None
            links.append(Subject(link=link, fibers=link.lit_fibers, lit=link.lit_fibers, tested_trunk=trunk))
    return Certification(connection, scope, [*links, *_trunk_subjects(connection, trunks, recorded)], rules)


def _with_records(connection: Connection, subjects: Sequence[Subject], stored: PathRecords) -> Iterator[Subject]:
    current = {path: {each.strand: each for each in own}.values() for path, own in stored.revisions.items() if own}
    tables = event_tables(connection, (each.id for own in current.values() for each in own))
    twins = shared_acquisitions(connection, current)
    for subject in subjects:
        path = subject.link.path_id
        repairs = without_corrected(stored.repairs[path])
        traces = [
            SurveyedTrace(
                each.strand,
                tables[each.id],
                each.file_name.rpartition("/")[2],
                also_filed_as=twins.get(each.id),
                header_nm=each.header_nm,
                outdated=is_of_old_glass(each.stored_at, repairs),
            )
            for each in current.get(path, ())
        ]
        yield replace(
            subject,
            traces=traces,
            records=stored.records.get(path, ()),
            replaced_at=last_replaced_at(repairs),
            reworked=[*repairs, *(each for each in stored.revisions[path] if each.revision > 1)],
        )


def _trunk_subjects(connection: Connection, trunks: Sequence[Trunk], recorded: Collection[int]) -> Iterator[Subject]:
    """Each trunk with the strands that no link's traces cover. `recorded` has the paths of those with a record."""
    through = links_in_trunks(connection, trunks)
    users = grouped((name_key(use.name), link) for link in through for use in link.trunks)
    runs = grouped(run for own in trunk_runs(connection, through).values() for run in own)
    traced = traced_fibers(connection, (*(link.path_id for link in through), *(trunk.path_id for trunk in trunks)))
    for trunk in trunks:
        links, placed = users[name_key(trunk.name)], runs[trunk.path_id]
        lit = {strand for use in placed for strand in use.strands(use.link.lit_fibers)}
        covered = {strand for use in placed for strand in use.strands(traced[use.link.path_id])}
        # Strands are numbered without gaps, so a gap is a strand that was skipped.
        highest = max((trunk.strands or 0, *lit, *traced[trunk.path_id]))
        fibers = set(range(1, highest + 1)) - covered
        if trunk.path_id not in recorded:
            # The strands that its links use are certified with those links.
            fibers -= lit
            if not fibers or not links or len(placed) < len(links):
                continue
        known = len(placed) == len(links) and all(link.lit_fibers for link in links)
        yield Subject(
            link=_as_link(trunk, links),
            trunk_only=True,
            fibers=sorted(fibers),
            covered=sorted(covered) if trunk.path_id in recorded else (),
            lit=sorted(lit) if known else (),
        )


def _as_link(trunk: Trunk, links: Sequence[Link]) -> Link:
    """The trunk as a link, with the fiber type, polish and connector that all of its links agree on."""
    described = Link(name=trunk.name, path_id=trunk.path_id)
    for name in ("fiber_type", "polish", "connector", "connector_kind"):
        if len(values := {getattr(link, name) for link in links} - {None}) == 1:
            described = replace(described, **{name: values.pop()})
    return described
