"""Loading what is known about links' glass, for many links at once."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import Connection

from baseline_store.baselines import Baseline, current_baselines
from baseline_store.retests import ComparedRetest, retests_of_paths
from detector.links import Link
from detector.optics import OpticalEvidence, Retest


def load_optical_evidence(connection: Connection, links: Sequence[Link]) -> dict[int, OpticalEvidence]:
    """Keyed by link id."""
    path_ids = [link.path_id for link in links]
    current = current_baselines(connection, path_ids)
    baselines: defaultdict[int, list[Baseline]] = defaultdict(list)
    for baseline in current.values():
        baselines[baseline.path_id].append(baseline)
    retests: defaultdict[int, list[Retest]] = defaultdict(list)
    for stored in retests_of_paths(connection, path_ids):
        retests[stored.path_id].append(_as_evidence(stored, current.get((stored.path_id, stored.strand))))
    return {
        link.id: OpticalEvidence(
            baselines=tuple(sorted(each.strand for each in baselines[link.path_id])),
            baseline_at=max((each.stored_at for each in baselines[link.path_id]), default=None),
            retests=tuple(retests[link.path_id]),
        )
        for link in links
    }


def _as_evidence(stored: ComparedRetest, baseline: Baseline | None) -> Retest:
    current = baseline is None or (
        stored.baseline_id == baseline.id and (baseline.effective_at is None or stored.at >= baseline.effective_at)
    )
    return Retest(
        id=stored.id,
        strand=stored.strand,
        at=stored.at,
        comparison=stored.result,
        current=current,
        temperature_c=stored.temperature_c,
    )
