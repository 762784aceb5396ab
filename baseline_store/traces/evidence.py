"""Loading the baselines, re-tests, loss readings and repairs of many links at once."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta, tzinfo

from sqlalchemy import Connection

from baseline_store.cooling.temperatures import link_temperatures
from baseline_store.traces.baselines import baseline_results, event_tables
from baseline_store.traces.records import loss_readings_of_paths
from baseline_store.traces.references import References
from baseline_store.traces.retests import latest_retests
from detector.model.findings import Comparison
from detector.model.links import Direction, Link
from detector.model.optics import OpticalEvidence, Retest
from detector.model.segments import joints_from_a_m
from detector.model.stored import Baseline, ComparedRetest, StoredRepair
from detector.model.trace_time import latest_time, trace_time

RETESTS_PER_STRAND = 24
"""How many re-tests shape a strand's trend: six years of quarterly ones. Older ones stay in the store."""
_JUST_BEFORE = timedelta(seconds=2)
"""Traces that are closer in time than this count as one batch, with no order."""


def load_optical_evidence(
    connection: Connection, links: Sequence[Link], otdr_zone: tzinfo | None = None
) -> dict[int, OpticalEvidence]:
    """Each link's optical evidence, by link id. `otdr_zone` affects only each re-test's `latest_at`."""
    by_path = {link.path_id: link for link in links}
    references = References(connection, links)
    readings = loss_readings_of_paths(connection, by_path)
    stored = latest_retests(connection, by_path, RETESTS_PER_STRAND)
    unmeasured = [each for each in stored if each.temperature_c is None]
    sensed = (
        link_temperatures(connection, [(by_path[each.path_id], each.at) for each in unmeasured]) if unmeasured else []
    )
    temperatures_c = {each.id: value for each, value in zip(unmeasured, sensed, strict=True)}
    results = baseline_results(connection, by_path)
    rows: defaultdict[int, list[ComparedRetest]] = defaultdict(list)
    retests: defaultdict[int, list[Retest]] = defaultdict(list)
    for each in stored:
        rows[each.path_id].append(each)
        baseline = references.baseline(by_path[each.path_id], each.path_id, each.strand, each.at)
        temperature_c = temperatures_c.get(each.id, each.temperature_c)
        retests[each.path_id].append(_as_evidence(each, baseline, temperature_c, otdr_zone))

    judged = {*retests, *(each.path_id for link in links for each in references.own(link) if each.id in results)}
    joints_m = _joints_m(connection, references, (link for link in links if link.path_id in judged))
    evidence = dict.fromkeys((link.id for link in links), OpticalEvidence())
    for link in links:
        covered = references.covered(link, (retest.strand.fiber for retest in retests[link.path_id]))
        if not (covered or retests[link.path_id] or link.path_id in readings or references.repairs[link.path_id]):
            continue
        evidence[link.id] = OpticalEvidence(
            baselines=tuple(sorted(covered)),
            baseline_at=max((each.stored_at for each in covered.values()), default=None),
            baseline_taken_at=max(map(taken_at, covered.values()), default=None),
            judged_baselines=tuple(
                _judged_baseline(each, results[each.id], rows[link.path_id], references.repairs[link.path_id])
                for each in covered.values()
                if each.id in results and each.path_id == link.path_id
            ),
            retests=tuple(retests[link.path_id]),
            loss_readings=tuple(readings[link.path_id]),
            repairs=tuple(references.repairs[link.path_id]),
            joints_m=joints_m.get(link.id, ()),
        )
    return evidence


def _joints_m(connection: Connection, references: References, links: Iterable[Link]) -> dict[int, tuple[float, ...]]:
    newest = {
        link.id: max(own, key=lambda each: (each.stored_at, each.direction == Direction.AB))
        for link in links
        if link.cabling and link.cabling.matings and (own := references.own(link))
    }
    tables = event_tables(connection, (each.id for each in newest.values()))
    return {link_id: tuple(joints_from_a_m(tables[each.id], each.direction)) for link_id, each in newest.items()}


def is_current(retest: ComparedRetest, baseline: Baseline | None) -> bool:
    """Whether the re-test was compared with this baseline, and is neither older than it nor the same trace."""
    if baseline is None:
        return True
    is_later = baseline.effective_at is None or retest.at >= baseline.effective_at
    return retest.baseline_id == baseline.id and is_later and not retest.has_samples_of(baseline)


def taken_at(baseline: Baseline) -> datetime:
    return trace_time(
        stated=baseline.effective_at, instrument=baseline.instrument_at, baseline=None, sent=baseline.stored_at
    )


def _judged_baseline(
    baseline: Baseline, result: Comparison, retests: Sequence[ComparedRetest], repairs: Sequence[StoredRepair]
) -> Retest:
    """A baseline's result against the limits, in the form of a re-test.

    An imported trace has no time that can be trusted, so it is dated before whatever was recorded after it.
    """
    own = [each for each in retests if each.fiber == baseline.fiber]
    sent_as = (each.at for each in own if each.strand == baseline.strand and each.has_samples_of(baseline))
    later = [each.at for each in repairs if each.recorded_at >= baseline.stored_at]
    later += (
        each.at
        for each in own
        if each.sent_at >= baseline.stored_at or (each.strand == baseline.strand and each.at >= taken_at(baseline))
    )
    at = baseline.effective_at or next(sent_as, None) or min([baseline.stored_at, *(at - _JUST_BEFORE for at in later)])
    return Retest(id=0, strand=baseline.strand, at=at, comparison=result, baseline_id=baseline.id)


def _as_evidence(
    stored: ComparedRetest, baseline: Baseline | None, temperature_c: float | None, otdr_zone: tzinfo | None
) -> Retest:
    return Retest(
        id=stored.id,
        strand=stored.strand,
        at=stored.at,
        comparison=stored.result,
        current=is_current(stored, baseline),
        temperature_c=temperature_c,
        baseline_id=stored.baseline_id,
        offer=stored.offer,
        is_mated_anew=not stored.setup or stored.setup.is_mated_anew,
        limits=stored.limits,
        latest_at=latest_time(at=stored.at, stated=stored.stated_at, sent=stored.sent_at, zone=otdr_zone),
    )
