"""Storing that links' feeds have gone silent, without assessing each link anew."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import Connection

from baseline_store.plant.links import lock_ends
from baseline_store.samples.evidence import last_polls
from baseline_store.samples.unused_polls import refused_by_link
from baseline_store.status.assessments import amend_assessments, assessments_at_rest
from detector.assess.silence import after_silence
from detector.model.fabric_settings import FabricSettings


def note_silence(connection: Connection, link_ids: Sequence[int], settings: FabricSettings, now: datetime) -> set[int]:
    """Amends the silent links' stored assessments, and returns the links that need a full assessment instead."""
    links = lock_ends(connection, link_ids)
    last, refused = assessments_at_rest(connection, link_ids), refused_by_link(connection, link_ids)
    polls = last_polls(connection, link_ids, now - timedelta(seconds=settings.stale_after_s))
    amended = {
        link_id: assessment
        for link_id, ends in links.items()
        if link_id in last and link_id not in refused
        if (assessment := after_silence(last[link_id], ends, polls.get(link_id, ())))
    }
    amend_assessments(connection, amended, now)
    return set(link_ids) - amended.keys()
