"""What each strand of a link is compared with: its own baseline, or failing that its trunks'."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime

from msgspec.structs import replace
from sqlalchemy import Connection

from baseline_store.plant.repairs import repairs_of_paths
from baseline_store.plant.trunks import trunk_runs
from baseline_store.traces.baselines import current_baselines
from detector.model.links import Link, Strand
from detector.model.optics import RepairAction
from detector.model.segments import CableRange
from detector.model.stored import Baseline, StoredRepair

_FIBERS_OF_UNKNOWN_OPTICS = range(1, 13)
"""The fibers that may be lit where the optics are unknown: any of an MPO-12."""


class References:
    def __init__(self, connection: Connection, links: Collection[Link], more_paths: Iterable[int] = ()) -> None:
        self._runs = trunk_runs(connection, links)
        path_ids = {*(link.path_id for link in links), *more_paths}
        self._current: defaultdict[int, dict[int, dict[Strand, Baseline]]] = defaultdict(dict)
        trunk_paths = (run.path_id for runs in self._runs.values() for run in runs)
        for (path_id, strand), baseline in current_baselines(connection, {*path_ids, *trunk_paths}).items():
            self._current[path_id].setdefault(strand.fiber, {})[strand] = baseline
        self.repairs = repairs_of_paths(connection, path_ids)

    def baseline(self, link: Link, path_id: int, strand: Strand, at: datetime) -> Baseline | None:
        """The baseline for a trace of this path at this time: its own, or else the newest of its trunks'."""
        if own := self._of(path_id, strand.fiber).get(strand):
            return own
        renewals = (each.at for each in self.repairs[path_id] if each.action is RepairAction.TRUNK_REPLACED)
        if path_id != link.path_id or any(at < each for each in renewals):
            return None
        return max(self.of_trunks(link, strand).values(), key=lambda each: each.id, default=None)

    def of_trunks(self, link: Link, strand: Strand) -> dict[int | None, Baseline]:
        """The trunks' baselines for this strand, by each trunk's index in the link's path."""
        found = ((run, run.strand(strand)) for run in self._runs.get(link.id, ()))
        return {
            run.use.index_in_path: each for run, own in found if (each := self._of(run.path_id, own.fiber).get(own))
        }

    def covered(self, link: Link, retested: Iterable[int] = ()) -> dict[Strand, Baseline]:
        """Every strand of the link that has something to be compared with."""
        if link.id not in self._runs and not self._current[link.path_id]:
            return {}
        fibers = list({*(link.lit_fibers or _FIBERS_OF_UNKNOWN_OPTICS), *retested})
        in_trunks = (
            (replace(strand, fiber=fiber), baseline)
            for run in self._runs.get(link.id, ())
            if self._current[run.path_id]
            for fiber, in_trunk in zip(fibers, run.use.strands(fibers), strict=True)
            for strand, baseline in self._of(run.path_id, in_trunk).items()
        )
        found = dict(sorted(in_trunks, key=lambda each: each[1].id))
        for strands in self._current[link.path_id].values():
            found |= strands
        return found

    def own(self, link: Link) -> list[Baseline]:
        return [baseline for strands in self._current[link.path_id].values() for baseline in strands.values()]

    def _of(self, path_id: int, fiber: int) -> dict[Strand, Baseline]:
        return self._current[path_id].get(fiber, {})


def replaced_cables(
    baseline: Baseline, repairs: Iterable[StoredRepair], until: datetime | None = None
) -> set[CableRange]:
    since = replacements_since(baseline, repairs)
    return {cables for each in since if (cables := each.cables) and (until is None or each.at <= until)}


def replacements_since(baseline: Baseline, repairs: Iterable[StoredRepair]) -> list[StoredRepair]:
    """The replacements after the baseline. A first revision goes by when it was stored, as OTDR clocks can be wrong."""
    return [
        each
        for each in repairs
        if each.cables
        and (baseline.effective_at < each.at if baseline.effective_at else baseline.stored_at <= each.recorded_at)
    ]
