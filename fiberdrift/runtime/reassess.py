"""From stored evidence to each link's stored assessment."""

from collections.abc import Collection, Iterable, Iterator
from datetime import datetime

from sqlalchemy import Connection

from baseline_store.db.bulk import chunked
from baseline_store.plant.elements import record_modules
from baseline_store.plant.links import lock_links
from baseline_store.samples.evidence import load_fabric_evidence
from baseline_store.samples.twins import twins_of
from baseline_store.status.assessments import save_assessments
from baseline_store.traces.evidence import load_optical_evidence
from detector.assess.evidence.context import Evidence
from detector.assess.link import assess, link_context
from detector.assess.twins import pulls_a_module, with_twins
from detector.model.elements import Element, ElementKind
from detector.model.fabric_evidence import FabricEvidence
from detector.model.links import Link, Side, Stage
from fiberdrift.runtime.first_traces import judge_baselines, judge_waiting_retests
from fiberdrift.runtime.learning import history_evidence
from fiberdrift.runtime.settings import Settings

_LINKS_AT_ONCE = 1000


def reassess(
    connection: Connection, link_ids: Iterable[int], settings: Settings, now: datetime, backfilled: Collection[int] = ()
) -> None:
    for ids in chunked(sorted(link_ids), _LINKS_AT_ONCE):
        # Evidence is read under the lock, so the last writer has seen what every other worker committed.
        links = lock_links(connection, ids)
        judge_baselines(connection, links, settings)
        optical, fabric = load_optical_evidence(connection, links), load_fabric_evidence(connection, links, now)
        if judged := judge_waiting_retests(connection, links, optical, settings):
            optical |= load_optical_evidence(connection, judged)
        history = history_evidence(connection, links, optical, fabric, backfilled, settings.fabric, now)
        evidence = (Evidence(link, optical[link.id], fabric[link.id], history[link.id]) for link in links)
        limits = settings.detector, settings.fabric, settings.alerts.recovered_within_db
        results = [(each.link, each.optical, assess(link_context(each, now, *limits))) for each in evidence]
        record_modules(connection, dict(each for link in links for each in _modules(link, fabric[link.id])))
        twins = twins_of(connection, [link for link, _, assessment in results if pulls_a_module(assessment)])
        results = [
            (link, traced, with_twins(assessment, link, twins[link.id]) if link.id in twins else assessment)
            for link, traced, assessment in results
        ]
        save_assessments(connection, results, now)


def _modules(link: Link, fabric: FabricEvidence) -> Iterator[tuple[tuple[int, Side], tuple[Element, datetime]]]:
    """The module at each end, with the time that it was put in. Where sources disagree, the newest comes last."""
    for port in sorted(fabric.ports, key=lambda each: each.light_at or each.seen_at):
        if (serial := port.health.module_serial) and (end := link.end(port.side)) and link.stage is not Stage.RETIRED:
            module = Element(ElementKind.MODULE, serial, end.rack, end.unit, str(end))
            yield (link.id, port.side), (module, port.health.swapped_at or port.seen_at)
