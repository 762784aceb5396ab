"""From stored evidence to each link's stored assessment."""

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import Connection

from baseline_store.bulk import chunked
from baseline_store.links import lock_links
from baseline_store.optical_evidence import load_optical_evidence
from baseline_store.status import save_assessments
from detector.assess import Evidence, assess
from fiberdrift.settings import Settings

_LINKS_AT_ONCE = 1000


def reassess(connection: Connection, link_ids: Iterable[int], settings: Settings, now: datetime) -> None:
    for ids in chunked(sorted(link_ids), _LINKS_AT_ONCE):
        # Evidence is read under the lock, so the last writer has seen what every other worker committed.
        links = lock_links(connection, ids)
        optical = load_optical_evidence(connection, links)
        results = [
            (link, optical[link.id], assess(Evidence(link, optical[link.id]), now, settings.detector, settings.fabric))
            for link in links
        ]
        save_assessments(connection, results, now)
