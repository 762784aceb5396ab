"""Running totals across all workers. They outlive the rows that they count."""

from collections.abc import Mapping
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import Connection, select

from baseline_store.db.bulk import insert_into
from baseline_store.stream.tables import tallies


class Tally(StrEnum):
    MESSAGES = "messages"
    """By the message's type."""
    COMPARISONS = "comparisons"
    """By verdict."""
    REPEATS = "repeats"
    """Input that had been stored before, by the message's type."""
    REJECTS = "rejects"
    """By kind."""
    PORT_SAMPLES = "port_samples"
    """By source."""
    UNMATCHED = "unmatched"
    """Samples and log events that match no link, by source."""


class TallyTotal(NamedTuple):
    total: int
    last_at: datetime


def add_to_tallies(connection: Connection, counts: Mapping[tuple[Tally, str], int], now: datetime) -> None:
    """Adds to the totals. Call it last in a transaction: every worker locks these rows, always in one order."""
    rows = [
        {"name": name.value, "label": label, "total": count, "last_at": now}
        for (name, label), count in sorted(counts.items())
        if count
    ]
    if rows:
        insert = insert_into(connection, tallies)
        changes = {"total": tallies.c.total + insert.excluded.total, "last_at": insert.excluded.last_at}
        connection.execute(insert.on_conflict_do_update(index_elements=["name", "label"], set_=changes), rows)


def read_tallies(connection: Connection) -> dict[Tally, dict[str, TallyTotal]]:
    totals: dict[Tally, dict[str, TallyTotal]] = {name: {} for name in Tally}
    for row in connection.execute(select(tallies).where(tallies.c.name.in_(list(Tally)))):
        totals[Tally(row.name)][row.label] = TallyTotal(row.total, row.last_at)
    return totals
