"""Incidents that rested on a re-test or a repair which has been withdrawn."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from sqlalchemy import Connection

from alerts.incidents.settings import AlertSettings
from alerts.incidents.transitions import leave
from alerts.incidents.trouble import present_trouble
from baseline_store.incidents.records import (
    claim_incidents,
    list_incidents,
    open_incidents,
    save_incidents,
)
from baseline_store.incidents.review import load_facts
from detector.model.incidents import MEASURED_KINDS, Exit, ExitReason
from detector.model.repair_proof import Proof


def drop_finding(
    connection: Connection, link_id: int, seen_at: datetime, by: str, note: str, settings: AlertSettings, now: datetime
) -> None:
    """Drops a fault that only a withdrawn trace showed, with no proof of repair or soak. Assess the link first."""
    claim_incidents(connection)
    for incident in open_incidents(connection, [link_id]):
        (member,) = (each for each in incident.present if each.link_id == link_id)
        (facts,) = load_facts(connection, [link_id], now, timedelta())
        trouble = present_trouble(facts, settings)
        if not member.fault or member.fault.seen_at != seen_at or (trouble and trouble.fault):
            continue
        member.fault = member.mended_at = None
        if not trouble and member.trouble.kind in MEASURED_KINDS:
            leave(member, Exit(now, ExitReason.RETEST_WITHDRAWN, by=by, note=note))
        incident.due_at = now
        save_incidents(connection, [incident], {link_id})


def unsettle_findings(connection: Connection, link_ids: Iterable[int], recorded_at: datetime) -> None:
    """Voids the exits that relied on a withdrawn repair, so that their findings can open an incident again."""
    claim_incidents(connection)
    for link_id in link_ids:
        for incident in list_incidents(connection, resolved=True, link_id=link_id):
            for member in incident.members:
                exit = member.exit
                if member.link_id == link_id and exit and exit.proof is Proof.LIGHT and exit.at >= recorded_at:
                    member.exit = Exit(exit.at, ExitReason.REPAIR_WITHDRAWN)
                    save_incidents(connection, [incident], {link_id})
